"""A storm of sched_switch: what each event costs the recorder and the workload, against Perfetto, perf and the floor.

The workload has one CPU and the recorder another. Each recorder runs twice in a round, around a short
storm and a long one: the slope between them is its steady cost, and the rest is starting and stopping.
The long one has up to a million events, or the noise in starting perf would hide the slope; so there are
half as many rounds.
"""

import os
import re
import resource
import subprocess
import time
import unittest
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import harness
import support
from perfetto import wire
from support import perfetto_tools, pftrace

EVENT = "sched:sched_switch"
EVENTS_PER_LOOP = 2
FLOOR = "the floor: read and discard"
PERF = "perf record -z"
OURS = "fenceline-record"
UNTRACED = "untraced"
PERFETTO = "Perfetto, compact"
PERFETTO_DEFLATE = "Perfetto, compact and compressed"
# The kernel's buffer and its watermark are the recorder's. Perfetto's own buffer holds a second of the storm.
PERFETTO_FTRACE = (f'ftrace_events: "{EVENT.replace(":", "/")}" compact_sched {{ enabled: true }} '
                   "buffer_size_kb: 2048 drain_buffer_percent: 25")
PERFETTO_CONFIG = "buffers { size_kb: 32768 } write_into_file: true file_write_period_ms: 1000"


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


def two_cpus() -> list[int]:
    """The workload's and the recorder's."""
    return sorted(os.sched_getaffinity(0))[:2]


def storm(recorder: Sequence[object], workload: Workload) -> Storm:
    workload_cpu, recorder_cpu = two_cpus()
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


def read_perfetto(trace: Path) -> tuple[int, bool]:
    """The switches in a trace, and whether any were lost. The numbers are those of Perfetto's .proto files."""
    events, lost = 0, False
    for packet in map(wire.decode, pftrace.packets_of(trace.read_bytes())):
        for bundle in map(wire.decode, packet[1]):
            lost |= any(bundle[3])
            # Each compact switch has a varint for its time, in which only the last byte is below 128.
            events += sum(len(times.translate(None, bytes(range(128, 256))))
                          for compact in bundle[4] for times in wire.decode(compact)[1])
        for statistics, part, counters in (34, 2, (3, 4, 8)), (35, 1, (3, 18, 19)):  # the kernel's buffers, and its own
            buffers = [wire.decode(each) for whole in packet[statistics] for each in wire.decode(whole)[part]]
            lost |= any(any(buffer[counter]) for buffer in buffers for counter in counters)
    return events, lost


def reaped_cpu_s() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def with_perfetto(trace: Path, compression: str, workload: Workload) -> Storm | None:
    """Its CPU is that of traced, traced_probes and perfetto, which share the recorder's core."""
    trace.unlink(missing_ok=True)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, two_cpus()[1:])
    try:
        with perfetto_tools.Recording(trace, PERFETTO_FTRACE, f"{PERFETTO_CONFIG} {compression}"):
            os.sched_setaffinity(0, allowed)
            result = storm((), workload)
            others_s = reaped_cpu_s()
    finally:
        os.sched_setaffinity(0, allowed)
    result = replace(result, cpu_s=reaped_cpu_s() - others_s)
    events, lost = read_perfetto(trace)
    return counted(result, events, lost or events < workload.loops * workload.pairs, trace)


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


def report_costs(processes: int, runs: Mapping[str, list[list[Storm]]]) -> None:
    def figures(figure: str, scale: float) -> dict[str, list[float]]:
        return {name: [per_event(*pair, figure) * scale for pair in pairs] for name, pairs in runs.items()
                if getattr(pairs[0][-1], figure)}

    title = f"{processes} processes, nothing lost, {len(runs[OURS])} rounds"
    for peer, target in (PERFETTO, 0.6), (PERF, 0.65), (FLOOR, 2):
        if peer in runs:
            harness.report(f"{title}: the recorder's own steady CPU (target {target} of the peer)", "ns an event",
                           figures("cpu_s", 1e9), peer)
    for peer, target in (PERFETTO_DEFLATE, " (target 0.9 of the peer)"), (PERF, ""):
        if peer in runs:
            harness.report(f"{title}: the log{target}", "bytes an event", figures("size", 1), peer)


def run(context: harness.Context) -> None:
    support.require_tracefs()
    if len(os.sched_getaffinity(0)) < 2:
        raise unittest.SkipTest("needs two CPUs")
    sizes = [Workload(loops) for loops in ((100, 3_000) if context.trial else (16_000, 500_000))]
    recorders = {FLOOR: with_floor, PERF: partial(with_perf, context.directory / "perf.data"),
                 OURS: partial(with_ours, context.directory / "storm.fln")}
    if complaint := perfetto_tools.fetch():
        print(f"skipped Perfetto, which comes from Debian sid: {complaint}")
    else:
        for name, compression in (PERFETTO, ""), (PERFETTO_DEFLATE, "compression_type: COMPRESSION_TYPE_DEFLATE"):
            recorders[name] = partial(with_perfetto, context.directory / "storm.pftrace", compression)
    rounds = max(2, context.rounds // 2)
    runs = harness.interleave(
        {UNTRACED: lambda: [storm((), sizes[-1])],
         **{name: partial(without_loss, name, record, sizes) for name, record in recorders.items()}},
        rounds)

    report_costs(2, {name: runs[name] for name in recorders})
    harness.report("The recorder's own CPU: start and stop", "ms",
                   {name: [(short.cpu_s - short.events * per_event(short, long, "cpu_s")) * 1e3
                           for short, long in runs[name]] for name in recorders}, PERF)

    event_ns = {name: [storms[-1].loop_ns / EVENTS_PER_LOOP for storms in each] for name, each in runs.items()}
    for peer in (UNTRACED, FLOOR):
        harness.report("The workload's time", "ns a switch", event_ns, peer)
    added_ns = {name: [traced - bare for traced, bare in zip(event_ns[name], event_ns[UNTRACED])]
                for name in recorders}
    for peer in (FLOOR, PERF):
        harness.report("What tracing adds to the workload", "ns a switch", added_ns, peer)

    # Two processes in turn are the packer's best case.
    sizes = [Workload(loops, pairs=20) for loops in ((10, 300) if context.trial else (1_000, 15_000))]
    report_costs(40, harness.interleave({name: partial(without_loss, name, record, sizes)
                                         for name, record in recorders.items() if name != FLOOR}, rounds))
