"""The call chain that chain.c is written to have, and the check of a stepper's output against it."""

import support

SOURCES = support.ROOT / "tests" / "unwind"
# Each of the program's functions, and the ones that call it, directly or through the C library.
CALLERS = {
    "main": {"_start"}, "start": {"main"}, "plain": {"start"}, "sized": {"plain"}, "aligned": {"sized"},
    "library_calls": {"start"}, "compare": {"library_calls"}, "interrupted": {"start"},
    "handler": {"interrupted"}, "leaf": {"aligned", "compare", "handler"},
}
OWN = "_start;main;start;plain;sized;aligned;leaf"
THROUGH_LIBRARY = ("_start;main;start;library_calls;compare;leaf", "_start;main;start;interrupted;handler;leaf")


def check_chain(test, lines, expected=(OWN, *THROUGH_LIBRARY), may_be_cut=()):
    """Every stack is whole and has only true calls, and each of the deepest ones was seen."""
    seen = set()
    for line in set(lines) - set(may_be_cut):
        test.assertTrue(line.startswith("_start;"), line)
        own = [name for name in line.split(";") if name in CALLERS or name == "_start"]
        test.assertEqual(own[:3], ["_start", "main", "start"], line)
        for caller, callee in zip(own, own[1:]):
            test.assertIn(caller, CALLERS[callee], line)
        seen.add(";".join(own))
    test.assertLessEqual(set(expected), seen)
