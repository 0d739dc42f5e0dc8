"""`report` and `export --sqlite` of a million events against `trace-cmd report`, and of ten million."""

from pathlib import Path

import harness
import large_inputs
import support

PEER = "trace-cmd report"
MAX_ROUNDS = 9  # the peer takes seconds


def _export(log: Path) -> tuple[object, ...]:
    """The command that exports `log`, to a database that does not exist yet."""
    database = log.with_suffix(".db")
    for path in database.parent.glob(f"{database.name}*"):
        path.unlink()
    return support.FENCELINE, "export", log, "--sqlite", database


def _measure_capture(name: str, source: Path, context: harness.Context) -> None:
    trace_cmd = support.require_tool("trace-cmd")
    small = large_inputs.make(source, 1 if context.trial else 1_000_000, context.directory / "small")
    factor = 2 if context.trial else 10
    large = large_inputs.make(source, factor * small.events, context.directory / "large")
    large.dat.unlink()

    usages = harness.interleave({
        PEER: lambda: harness.measure(trace_cmd, "report", "-i", small.dat),
        "report": lambda: harness.measure(support.FENCELINE, "report", small.log),
        "export": lambda: harness.measure(*_export(small.log)),
        "large report": lambda: harness.measure(support.FENCELINE, "report", large.log),
        "large export": lambda: harness.measure(*_export(large.log)),
    }, min(context.rounds, MAX_ROUNDS))
    cpu_ms = {key: [usage.cpu_s * 1e3 for usage in each] for key, each in usages.items()}

    for command, target in ("report", 20), ("export", 7):
        ours = f"fenceline {command}"
        harness.report(f"{name}, {small.events:,} events: how many times faster {command} is (target {target})",
                       "CPU ms", {ours: cpu_ms[command], PEER: cpu_ms[PEER]}, ours)
        fewer = f"{small.events:,} events"
        harness.report(f"{name}: {command} of {factor} times the events (target {factor * 1.1:g} at most)",
                       "CPU ms", {fewer: cpu_ms[command], f"{large.events:,} events": cpu_ms[f"large {command}"]},
                       fewer)
    peak_mib = harness.peak_rss_bytes(*_export(large.log)) / 2**20
    print(f"\n{name}: export of {large.events:,} events peaks at {peak_mib:.1f} MiB (target 64 at most)")


def run(context: harness.Context) -> None:
    for name, relative in large_inputs.CAPTURES.items():
        _measure_capture(name, support.shared_data(relative), context)
