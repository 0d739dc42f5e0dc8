"""What a tool that polls costs while it runs, apart from what it costs to start and stop.

The tool's CPU clock is read at both ends of a window, so no noisy start-up has to be subtracted.
"""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import harness

QUIET_COMMAND = ("sleep", "60")
# The recorder writes to its log every 0.8 s, so a window should be a multiple of that.
FLUSH_S = 0.8
SETTLE_S = 0.35


@dataclass(frozen=True)
class Cost:
    core_share: float
    resident_bytes: int  # the sum of each process's peak, so shared pages count more than once


def _status(pid: int, field: str) -> str:
    match = re.search(rf"^{field}:\s+(\S*)", Path(f"/proc/{pid}/status").read_text(errors="replace"), re.MULTILINE)
    return match[1] if match else ""


def _own_processes(tool: int) -> list[int]:
    """The tool and the copies of itself that it has forked, so not the command that it watches."""
    found = [tool]
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(FileNotFoundError, ProcessLookupError):
            if _status(pid, "PPid") == str(tool) and os.path.samefile(f"/proc/{pid}/exe", f"/proc/{tool}/exe"):
                found.append(pid)
    return found


def _cpu_s(pids: Sequence[int]) -> float:
    """Python lacks clock_getcpuclockid(); these are the ids that it gives on Linux."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def cpu_clock(tool: int) -> Callable[[], float]:
    """A function that gives the CPU time of a running tool, without that of its command."""
    return partial(_cpu_s, _own_processes(tool))


def _interrupt(tool: subprocess.Popen) -> None:
    """Insists, because a command that the tool has yet to start misses the signal."""
    while tool.poll() is None:
        os.killpg(tool.pid, signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            tool.wait(2)


def _watch(argv: Sequence[object], window_s: float) -> Cost:
    words = [str(arg) for arg in argv]
    with tempfile.TemporaryFile() as messages, subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=messages, start_new_session=True) as tool:
        try:
            time.sleep(min(SETTLE_S, window_s))
            pids = _own_processes(tool.pid)
            start_s, start_cpu_s = time.perf_counter(), _cpu_s(pids)
            time.sleep(window_s)
            if tool.poll() is not None:
                messages.seek(0)
                raise RuntimeError(f"{words} ended early:\n" + messages.read().decode(errors="backslashreplace"))
            share = (_cpu_s(pids) - start_cpu_s) / (time.perf_counter() - start_s)
            # A child that has ended has no memory.
            return Cost(share, sum(int(_status(pid, "VmHWM") or 0) for pid in pids) * 1024)
        finally:
            _interrupt(tool)


def compare(title: str, tools: Mapping[str, Sequence[object]], peer: str, context: harness.Context,
            window_s: float) -> dict[str, list[Cost]]:
    """Reports the CPU of tools that run until interrupted. Rounds are long, so there are a third as many."""
    window_s = 0.04 if context.trial else window_s
    costs = harness.interleave({name: partial(_watch, argv, window_s) for name, argv in tools.items()},
                               max(2, context.rounds // 3))
    harness.report(f"{title}: steady", "CPU ms a second",
                   {name: [cost.core_share * 1e3 for cost in each] for name, each in costs.items()}, peer)
    return costs


def compare_start(title: str, tools: Mapping[str, Sequence[object]], peer: str, context: harness.Context) -> None:
    """Reports the CPU of tools that end at once, with that of their children."""
    usages = harness.interleave({name: partial(harness.measure, *argv) for name, argv in tools.items()},
                                context.rounds)
    harness.report(f"{title}: start and stop", "CPU ms",
                   {name: [usage.cpu_s * 1e3 for usage in each] for name, each in usages.items()}, peer)
