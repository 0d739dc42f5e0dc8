"""The whole machine beside 1,000 idle processes: CPU against pidstat, and bytes against Perfetto."""

import contextlib
import dataclasses
import os
import subprocess

import harness
import steady
import support
from support import perfetto_tools

PEER = "pidstat -t 1"
LOG_S = 60
MAX_ROUNDS = 9  # of which steady.compare() takes a third
PROCESS_STATS = """buffers { size_kb: 65536 } compression_type: COMPRESSION_TYPE_DEFLATE
data_sources { config { name: "linux.process_stats" process_stats_config {
  scan_all_processes_on_start: true record_thread_names: true proc_stats_poll_ms: 100 record_process_runtime: true } } }
"""


def compare_cpu(title: str, context: harness.Context) -> None:
    tools = {PEER: (support.require_tool("pidstat"), "-t", 1),
             "fenceline-record": (support.RECORDER, "-a", "-o", context.directory / "cpu.fln")}
    if os.geteuid() == 0:
        tools["the same, unprivileged"] = (support.require_tool("setpriv"), "--bounding-set=-all", "--inh-caps=-all",
                                           *tools["fenceline-record"])
    steady.compare(title, tools, PEER, dataclasses.replace(context, rounds=min(context.rounds, MAX_ROUNDS)),
                   window_s=5 * steady.FLUSH_S)


def compare_size(title: str, context: harness.Context) -> None:
    """Both record the same stretch of time, once."""
    seconds = 0.2 if context.trial else LOG_S
    ours, theirs = context.directory / "size.fln", context.directory / "size.pftrace"
    with perfetto_tools.Recording(theirs, "", PROCESS_STATS):
        harness.measure(support.RECORDER, "-a", "-d", f"{seconds}s", "-o", ours)
    size, peer = ours.stat().st_size, theirs.stat().st_size
    print(f"\n{title}: the log of {seconds} s\n  Perfetto          {peer:,} bytes\n"
          f"  fenceline-record  {size:,} bytes; {size / peer:.2f} of the peer", flush=True)


@contextlib.contextmanager
def idle_processes(count: int):
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen(["sleep", "3600"])).kill)
        yield


def run(context: harness.Context) -> None:
    count = 20 if context.trial else 1000
    title = f"The machine with {count:,} idle processes"
    with idle_processes(count):
        compare_cpu(title, context)
        compare_size(title, context)
