"""--stacks on python3 and sqlite3, against `perf record --call-graph dwarf -z`.

For the shares, both sample one run of the program, so that they differ only by chance and by their faults. For cost
and size, each has runs of its own.
"""

import collections
import re
import subprocess
import sys
import time
import unittest
from pathlib import Path

import harness
import support
from support import logfile
from support.stack_log import StackLog

RATE_HZ = 997
PYTHON = """
import json, re, sys, time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
while time.process_time() < float(sys.argv[1]):
    text = json.dumps([{"id": i, "name": str(i * 7919)} for i in range(2000)])
    sorted(json.loads(text), key=lambda row: row["name"])
    re.findall(r"[1-5]+9", text)
    fib(18)
"""
SQL = """
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
    SELECT i, i * 7919 % 1000 AS k, hex(i * 104729) AS name FROM n;
CREATE INDEX by_name ON t(name);
SELECT k, count(*), max(name) FROM t GROUP BY k ORDER BY 3 LIMIT 1;
SELECT count(*) FROM t a JOIN t b USING (name) WHERE a.name LIKE '%31%';
DROP TABLE t;
"""
SQL_ROUNDS_PER_S = 38
ROUNDS = 2
PERF_OPTIONS = ("record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", RATE_HZ, "-z")
# These are in every whole stack, and perf 6.1 stops short of them.
BEFORE_MAIN = {"start", "start_main", "start_call_main"}

Argv = tuple[object, ...]


def workload(name: str, seconds: float, directory: Path) -> Argv:
    if name == "python3":
        return (sys.executable, "-c", PYTHON, seconds)
    script = directory / f"{seconds}.sql"
    script.write_text(SQL * int(1 + seconds * SQL_ROUNDS_PER_S))
    return (support.require_tool(name), ":memory:", f".read {script}")


def ours(log: Path) -> Argv:
    return (support.RECORDER, "--no-defaults", "--keep-root", "--stack-rate", RATE_HZ, "-o", log, "--")


def perf(data: Path, method: str = "dwarf") -> Argv:
    return (support.require_tool("perf"), *PERF_OPTIONS, "--call-graph", method, "-o", data, "--")


def shares(stacks: list[list[str]], dead_ends: set[str]) -> collections.Counter[str]:
    """Each function's share by itself and with its calls, in hundredths of a percent. The innermost comes first."""
    unwound = [stack for stack in stacks if stack and stack[0] not in dead_ends]
    own = collections.Counter(stack[0] for stack in stacks if stack and stack[0])
    total = collections.Counter(f"{name} with its calls" for stack in unwound for name in set(stack) if name)
    return collections.Counter({name: round(10_000 * count / len(among))
                                for counts, among in ((own, stacks), (total, unwound))
                                for name, count in counts.items()})


def plain(symbol: str) -> str:
    """What a function's aliases and parts have in common, as in __GI___libc_free and free, or f.cold and f."""
    if symbol == "[unknown]" or symbol.endswith("@plt"):
        return ""
    name = re.sub(r"^(_|GI_|libc_)+|(_impl|_alias_\d)?([.@].*)?$", "", symbol).replace("memmove", "memcpy")
    return "" if name in BEFORE_MAIN else name


def compare_shares(name: str, argv: Argv, directory: Path) -> None:
    log, data = directory / "shares.fln", directory / "shares.data"
    # With its default of 8 KiB, perf cuts up to a fifth of these stacks.
    harness.measure(*perf(data, "dwarf,32768"), *ours(log), *argv)
    samples = StackLog(log).running()
    text = support.run("perf", "script", "-i", data, "--pid", samples[0].pid, "--no-inline", "-F", "pid,ip,sym").stdout
    theirs = [re.findall(r"^\t\s*[0-9a-f]+ (.*)$", sample, re.MULTILINE) for sample in text.strip().split("\n\n")]
    theirs = [[plain(symbol) for symbol in stack] for stack in theirs]
    # perf 6.1 may find no caller for a function of the C library. Its samples there say nothing about callers.
    dead_ends = {stack[0] for stack in theirs if len(stack) == 1}
    expected = shares(theirs, dead_ends)
    found = shares([[plain(call.function) for call in reversed(sample.calls)] for sample in samples], dead_ends)
    worst = sorted(expected | found, key=lambda function: -abs(expected[function] - found[function]))[:3]
    whole = sum(not sample.is_cut for sample in samples) / len(samples)
    print(f"\n{name}: {len(samples):,} samples, and {len(theirs):,} of perf's")
    print(f"  whole stacks: {whole:.2%} (target: 99%)")
    print(f"  perf's stacks that have no caller: {sum(len(stack) == 1 for stack in theirs) / len(theirs):.1%}")
    print(f"  the largest differences among {len(expected | found):,} shares (target: 3 points):")
    for function in worst:
        print(f"    {function}: {found[function] / 100:.1f}%, and {expected[function] / 100:.1f}% for perf")


def cpu_ns(pid: int) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def cost_us(argv: Argv, log: Path, seconds: float) -> tuple[float, float]:
    """The recorder's CPU time for a sample: in the middle half of the run, and with its start and its end."""
    with subprocess.Popen(list(map(str, (*ours(log), *argv))), stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as recorder:
        time.sleep(seconds / 4)
        from_ns, before_ns = time.monotonic_ns(), cpu_ns(recorder.pid)
        time.sleep(seconds / 2)
        to_ns, after_ns = time.monotonic_ns(), cpu_ns(recorder.pid)
    samples = StackLog(log).samples
    (end,) = (record for record in logfile.read(log.read_bytes()) if record["type"] == "end")
    within = sum(from_ns <= sample.ts_ns < to_ns for sample in samples)
    return (after_ns - before_ns) / max(within, 1) / 1e3, end["recorder_cpu_ns"] / len(samples) / 1e3


def run(context: harness.Context) -> None:
    seconds = 0.1 if context.trial else 1.9
    log, data = context.directory / "cost.fln", context.directory / "cost.data"
    if "in user mode: yes" not in support.record("--check", status=None).stdout:
        raise unittest.SkipTest("needs perf events, and a recorder that can unwind")
    for name in ("python3", "sqlite3"):
        argv = workload(name, seconds, context.directory)
        compare_shares(name, workload(name, 1.5 * seconds, context.directory), context.directory)
        costs = []
        sizes: dict[str, list[float]] = {"perf": [], "fenceline-record": []}
        for _ in range(ROUNDS):
            costs.append(cost_us(argv, log, seconds))
            harness.measure(*perf(data), *argv)
            sizes["perf"].append(data.stat().st_size / 1024)
            sizes["fenceline-record"].append(log.stat().st_size / 1024)
        steady, overall = (" and ".join(f"{cost:.1f}" for cost in column) for column in zip(*costs))
        print(f"  recorder's CPU for a sample: {steady} us (target: 8); with its start, {overall} us")
        harness.report(f"{name}: the log's size (target: 0.2)", "KiB", sizes, "perf")
