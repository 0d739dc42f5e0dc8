"""A process of 1,000 threads, a few of which wake now and then, against pidstat at the same interval."""

import os
import subprocess

import harness
import steady
import support

PEER = "pidstat -t"
WAKING = 10
WAKE_PERIOD_MS = 50


def run(context: harness.Context) -> None:
    count = 20 if context.trial else 1000
    pidstat = support.require_tool("pidstat")
    steps = ("tick", WAKING, WAKE_PERIOD_MS, "idle", count - WAKING - 1, 3_600_000)
    with subprocess.Popen([support.program("burn"), *map(str, steps)]) as workload:
        try:
            support.wait_until(lambda: len(os.listdir(f"/proc/{workload.pid}/task")) == count, "the threads")
            peer = (pidstat, "-t", "-p", workload.pid)
            ours = (support.RECORDER, "-p", workload.pid, "-i", "1s", "-o", context.directory / "threads.fln")
            title = f"{count:,} threads each second"
            steady.compare_start(title, {PEER: peer, "fenceline-record": (*ours, "-d", "1ms")}, PEER, context)
            steady.compare(title, {PEER: (*peer, 1), "fenceline-record": ours}, PEER, context, window_s=5 * steady.FLUSH_S)
        finally:
            workload.kill()
