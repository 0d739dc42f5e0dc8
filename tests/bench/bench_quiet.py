"""The recorder's defaults around a command that does nothing, against perf stat at the same interval."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import harness
import steady
import support

TITLE = "Defaults around a quiet command"
PEER = "perf stat -I 100"
WINDOW_S = 2 * steady.FLUSH_S
SLEEPERS = 400


@contextmanager
def desktop(sleepers: int) -> Iterator[None]:
    """Other people's processes, which the recorder has to tell from those of the command."""
    script = f"for i in $(seq {sleepers}); do sleep 3600 & done; echo; while sleep 0.1; do :; done"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, start_new_session=True) as shell:
        try:
            shell.stdout.readline()
            yield
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


def run(context: harness.Context) -> None:
    support.require_tracefs()
    tools = {
        PEER: (support.require_tool("perf"), "stat", "-I", 100, "-o", context.directory / "perf.txt", "--"),
        "fenceline-record": (support.RECORDER, "-o", context.directory / "quiet.fln", "--"),
    }
    steady.compare_start(TITLE, {name: (*argv, "true") for name, argv in tools.items()}, PEER, context)
    quiet = {name: (*argv, *steady.QUIET_COMMAND) for name, argv in tools.items()}
    costs = steady.compare(TITLE, quiet, PEER, context, WINDOW_S)
    harness.report(f"{TITLE}: resident, with the tool's own children", "MiB",
                   {name: [cost.resident_bytes / 2**20 for cost in each] for name, each in costs.items()}, PEER)
    with desktop(5 if context.trial else SLEEPERS):
        steady.compare(f"The same while {SLEEPERS} other processes sleep and 10 start each second", quiet, PEER,
                       context, WINDOW_S)
