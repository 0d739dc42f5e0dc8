"""The benchmarks of polling work. Nothing here asserts a speed."""

import sys
import unittest

import support


class Trial(unittest.TestCase):
    def check(self, name, tables):
        output = support.run(sys.executable, support.ROOT / "tests" / "bench" / "run.py", "--trial", name).stdout
        if "skipped: " in output:
            self.skipTest(output.partition("skipped: ")[2].strip())
        self.assertEqual(output.count("\n  fenceline-record "), tables)

    def test_quiet(self):
        self.check("quiet", 4)

    def test_counters(self):
        self.check("counters", 5)

    def test_threads(self):
        self.check("threads", 2)

    def test_machine(self):
        self.check("machine", 2)
