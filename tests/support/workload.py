"""Runs tests/programs/burn.c for the thread and counter tests."""

import subprocess
import unittest
from pathlib import Path

import support

BURN = support.program("burn")
MS = 1_000_000


def own_clocks(output):
    """What each burning thread said it had used: nanoseconds by tid."""
    return dict(map(int, line.split()) for line in output.splitlines() if line[:1].isdigit())


def paranoia():
    try:
        return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    except OSError as error:
        raise unittest.SkipTest("needs a kernel with perf events") from error


def require_counters(user, what="software"):
    """Skips unless `user` (an OrdinaryUser, or the support module) may open such counters."""
    for line in user.record("--check", status=None).stdout.splitlines():
        if line.strip().startswith(f"{what}: no"):
            raise unittest.SkipTest(line)


def record_running(test, log, options, before, after):
    """Attaches to burn once it has done the steps `before`, and records the steps `after`."""
    go = log.with_suffix(".go")
    done = log.with_suffix(".done")
    never = log.with_suffix(".never")
    argv = [BURN, *before, "await", go, 5, *after, "await", never, 50]
    with open(done, "w") as output:
        process = subprocess.Popen(list(map(str, argv)), stdout=output)
    test.addCleanup(process.wait)
    test.addCleanup(process.kill)
    support.wait_until(lambda: "waiting" in done.read_text(), "the workload")
    script = 'touch "$0"; until [ "$(grep -c waiting "$1")" = 2 ]; do sleep 0.05; done'
    support.record("-o", log, "-p", process.pid, *options, "--", "sh", "-c", script, go, done)
    return process.pid, own_clocks(done.read_text())
