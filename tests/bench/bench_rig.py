"""The storm of bench_storm against trace-cmd record, in one boot of an emulated machine with one CPU.

The guest's clock counts instructions, one to a nanosecond: by the host's clock, the noise of starting
exceeds the whole steady cost. So caches and the price of a system call play no part, and the ratio for
CPU is only a guide. A control group gathers the CPU time of each recorder's processes.
"""

import shlex
import unittest
from functools import partial
from pathlib import Path

import harness
import support
from bench_storm import EVENT, OURS, Storm, Workload, per_event
from vm import kernels, rig

PEER = "trace-cmd record"
# Each gets the same clock, buffer and compressor.
RECORDERS = {
    PEER: f"trace-cmd record -e {EVENT} -C mono -b 2048 --compression zstd -o /tmp/log",
    OURS: f"fenceline-record --no-defaults -t {EVENT} -o /tmp/log --",
}
SET_UP = """
mount -t cgroup2 none /sys/fs/cgroup
# trace-cmd would compress the kernel's symbols into every file.
head -n 1 /proc/kallsyms >/tmp/kallsyms
mount --bind /tmp/kallsyms /proc/kallsyms
measure() {
    number=$1
    shift
    mkdir /sys/fs/cgroup/$number
    /enter /sys/fs/cgroup/$number "$@"
    cat /sys/fs/cgroup/$number/cpu.stat >$number.cpu
    mv /tmp/log $number.log
}
"""
ENTER = '#!/bin/sh\necho $$ >"$1/cgroup.procs"\nshift\nexec "$@"\n'


def read_storm(results: Path, number: int) -> Storm:
    log = results / f"{number}.log"
    (counts,) = support.query("SELECT events, lost_events FROM runs", log)
    if counts["lost_events"] != 0:
        raise RuntimeError(f"run {number} in the guest lost events")
    times = dict(line.split() for line in (results / f"{number}.cpu").read_text().splitlines())
    return Storm(int(times["usage_usec"]) / 1e6, counts["events"], log.stat().st_size)


def run(context: harness.Context) -> None:
    if context.trial:
        raise unittest.SkipTest("a boot takes too long for a trial")
    programs = [support.require_tool("perf"), support.require_tool("trace-cmd")]
    rounds = max(2, context.rounds // 7)
    lines: list[str] = []

    def plan(recorder: str) -> list[int]:
        """Adds a short storm and a long one to the script, and returns their numbers."""
        for loops in (1_000, 9_000):
            command = shlex.join(map(str, ("perf", *Workload(loops).argv()[1:])))
            lines.append(f"measure {len(lines)} {recorder} /enter /sys/fs/cgroup {command}")
        return [len(lines) - 2, len(lines) - 1]

    numbers = harness.interleave({name: partial(plan, recorder) for name, recorder in RECORDERS.items()}, rounds)
    kernel, owner = kernels.Kernel("6.12"), unittest.TestCase()
    try:
        results = rig.boot(owner, kernel, SET_UP + "\n".join(lines), programs=programs, files={"enter": ENTER},
                           cpus=1, icount=True, timeout_s=60 + 60 * rounds)
        runs = {name: [[read_storm(results, number) for number in pair] for pair in pairs]
                for name, pairs in numbers.items()}
    finally:
        owner.doCleanups()
    for title, unit, figure, scale in (("The recorder's own CPU", "instructions", "cpu_s", 1e9),
                                       ("The log", "bytes", "size", 1)):
        harness.report(f"{title}, steady, on Linux {kernel.release} emulated by QEMU, {rounds} rounds",
                       f"{unit} an event",
                       {name: [per_event(*pair, figure) * scale for pair in each] for name, each in runs.items()},
                       PEER)
