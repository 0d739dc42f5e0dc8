"""A storm of sched_switch: what each event costs the recorder and the workload, against perf and the floor.

The workload has one CPU and the recorder another. Each recorder runs twice in a round, around a short
storm and a long one: the slope between them is its steady cost, and the rest is starting and stopping.
The long one has a million events, or the noise in starting perf would hide the slope; so there are half as many rounds.
"""

import os
import re
import subprocess
import time
import unittest
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import harness
import support

EVENT = "sched:sched_switch"
EVENTS_PER_LOOP = 2
FLOOR = "the floor: read and discard"
PERF = "perf record -z"
OURS = "fenceline-record"
UNTRACED = "untraced"


@dataclass(frozen=True)
class Storm:
    cpu_s: float  # the recorder's own, with its threads and without its command
    events: int = 0
    size: int = 0  # of the log
    loop_ns: float = 0  # the workload's time for each loop
    messages: str = ""


class Workload(NamedTuple):
    loops: int
    pairs: int = 1  # of processes, which wake each other through a pipe

    def argv(self) -> tuple[object, ...]:
        one = (support.require_tool("perf"), "bench", "sched", "pipe", "--loop", self.loops)
        return one if self.pairs == 1 else ("sh", "-c", f'for i in $(seq {self.pairs}); do "$@" & done; wait', "sh", *one)


def storm(recorder: Sequence[object], workload: Workload) -> Storm:
    workload_cpu, recorder_cpu = sorted(os.sched_getaffinity(0))[:2]
    argv = ("taskset", "-c", recorder_cpu, *recorder, "taskset", "-c", workload_cpu, *workload.argv())
    with subprocess.Popen([str(arg) for arg in argv], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, env={**os.environ, "LC_ALL": "C"}) as child:
        messages = child.stdout.read()
        # A process's CPU clock, whose id this is, can be read until the process is reaped.
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        cpu_s = time.clock_gettime(~child.pid << 3 | 2)
    if child.returncode:
        raise RuntimeError(f"{argv} exited with {child.returncode}:\n{messages}")
    return Storm(cpu_s, loop_ns=float(re.search(r"([\d.]+) usecs/op", messages)[1]) * 1e3, messages=messages)


def counted(result: Storm, events: int, lost: bool, log: Path | None = None) -> Storm | None:
    return None if lost else replace(result, events=events, size=log.stat().st_size if log else 0)


def with_floor(workload: Workload) -> Storm | None:
    result = storm((support.program("trace_floor"), EVENT, "--"), workload)
    events, lost = map(int, re.search(r"(\d+) events, (\d+) lost", result.messages).groups())
    return counted(result, events, lost > 0)


def with_perf(log: Path, workload: Workload) -> Storm | None:
    """It gets the same buffer as the others, and is spared the work that only symbols need."""
    log.unlink(missing_ok=True)
    result = storm(("perf", "record", "-z", "-a", "-e", EVENT, "-m", "2M", "--no-buildid", "--no-bpf-event",
                    "--synth=no", "-o", log, "--"), workload)
    statistics = support.run("perf", "report", "--stats", "-i", log).stdout
    return counted(result, int(re.search(r"SAMPLE events: +(\d+)", statistics)[1]),
                   bool(re.search(r" LOST events: +[1-9]", statistics)), log)


def with_ours(log: Path, workload: Workload) -> Storm | None:
    log.unlink(missing_ok=True)
    result = storm((support.RECORDER, "--no-defaults", "--keep-root", "-t", EVENT, "-o", log, "--"), workload)
    events = int(re.search(r"([\d,]+) events and", result.messages)[1].replace(",", ""))
    return counted(result, events, ", 0 lost, " not in result.messages, log)


def without_loss(name: str, record: Callable[[Workload], Storm | None], sizes: Sequence[Workload]) -> list[Storm]:
    """A run that lost events did less work, so it is reported and made again."""
    def whole(workload: Workload) -> Storm:
        for _ in range(5):
            if result := record(workload):
                return result
            print(f"{name} lost events, and runs again", flush=True)
        raise RuntimeError(f"{name} keeps losing events")

    return [whole(workload) for workload in sizes]


def per_event(short: Storm, long: Storm, figure: str) -> float:
    return (getattr(long, figure) - getattr(short, figure)) / (long.events - short.events)


def run(context: harness.Context) -> None:
    support.require_tracefs()
    if len(os.sched_getaffinity(0)) < 2:
        raise unittest.SkipTest("needs two CPUs")
    sizes = [Workload(loops) for loops in ((100, 3_000) if context.trial else (16_000, 500_000))]
    recorders = {FLOOR: with_floor, PERF: partial(with_perf, context.directory / "perf.data"),
                 OURS: partial(with_ours, context.directory / "storm.fln")}
    runs = harness.interleave(
        {UNTRACED: lambda: [storm((), sizes[-1])],
         **{name: partial(without_loss, name, record, sizes) for name, record in recorders.items()}},
        max(2, context.rounds // 2))

    cpu_ns = {name: [per_event(*pair, "cpu_s") * 1e9 for pair in runs[name]] for name in recorders}
    for peer in (PERF, FLOOR):
        harness.report("The recorder's own CPU, nothing lost: steady", "ns an event", cpu_ns, peer)
    harness.report("The recorder's own CPU: start and stop", "ms",
                   {name: [(short.cpu_s - short.events * per_event(short, long, "cpu_s")) * 1e3
                           for short, long in runs[name]] for name in recorders}, PERF)
    harness.report("The log", "bytes an event",
                   {name: [per_event(*pair, "size") for pair in runs[name]] for name in (PERF, OURS)}, PERF)

    event_ns = {name: [storms[-1].loop_ns / EVENTS_PER_LOOP for storms in each] for name, each in runs.items()}
    for peer in (UNTRACED, FLOOR):
        harness.report("The workload's time", "ns a switch", event_ns, peer)
    added_ns = {name: [traced - bare for traced, bare in zip(event_ns[name], event_ns[UNTRACED])]
                for name in recorders}
    for peer in (FLOOR, PERF):
        harness.report("What tracing adds to the workload", "ns a switch", added_ns, peer)

    # Two processes in turn are the packer's best case.
    sizes = [Workload(loops, pairs=20) for loops in ((10, 300) if context.trial else (1_000, 25_000))]
    runs = harness.interleave({name: partial(without_loss, name, recorders[name], sizes) for name in (PERF, OURS)},
                              max(2, context.rounds // 3))
    for figure, unit, scale in ("cpu_s", "ns an event", 1e9), ("size", "bytes an event", 1):
        harness.report("The same with 40 processes", unit,
                       {name: [per_event(*pair, figure) * scale for pair in each] for name, each in runs.items()},
                       PERF)
