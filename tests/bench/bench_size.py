"""The size of `convert`'s log, against trace-cmd's zstd file of the same capture."""

import re
from pathlib import Path

import harness
import large_inputs
import support

# For each capture: the most bytes that its log may take, and that figure's origin.
TARGETS = {"steamvr": (265_000, ""), "job-heavy": (362_633 * 3 // 4, ", 0.75 of trace-cmd's events")}


def _trace_cmd_sizes(source: Path, directory: Path) -> tuple[int, int]:
    """The bytes of the whole zstd file, and of the events in it."""
    trace_cmd = support.require_tool("trace-cmd")
    compressed = source
    if not large_inputs.is_version_7(source):
        compressed = directory / "zstd.dat"
        readable = large_inputs.make(source, 1, directory / "once").dat
        support.run(trace_cmd, "convert", "-i", readable, "-o", compressed, "--file-version", 7,
                    "--compression", "zstd")
    summary = support.run(trace_cmd, "dump", "--summary", compressed).stdout
    return compressed.stat().st_size, sum(map(int, re.findall(r"(\d+) bytes flyrecord data", summary)))


def run(context: harness.Context) -> None:
    for name, relative in large_inputs.CAPTURES.items():
        source, log = support.shared_data(relative), context.directory / f"{name}.fln"
        support.fenceline("convert", source, "-o", log)
        size = log.stat().st_size
        events = support.query_value("SELECT sum(count) FROM event_counts", log)
        whole, events_only = _trace_cmd_sizes(source, context.directory)
        target, origin = TARGETS[name]
        print(f"\n{source.name}, {events:,} events")
        print(f"  fenceline convert       {size:9,} bytes, {size / events:.2f} for each event")
        print(f"  trace-cmd, whole file   {whole:9,} bytes; the log is {size / whole:.2f} of it")
        print(f"  trace-cmd, events only  {events_only:9,} bytes; the log is {size / events_only:.2f} of it")
        print(f"  target                  {target:9,} bytes{origin}: {'met' if size <= target else 'missed'}")
