"""`report` and `export --sqlite` of a million events against `trace-cmd report`, by the clock.

Of ten million events: how the time grows, the time of the last second alone, and the peak memory. Those
take seconds each, so they have a third as many rounds.
"""

from pathlib import Path

import harness
import large_inputs
import support

PEER = "trace-cmd report"
REPORT_TARGETS = {"steamvr": 40, "job-heavy": 30}
MAX_ROUNDS = 9  # the peer takes seconds
STATES = "SELECT count(*) FROM thread_states"


def _export(log: Path) -> tuple[object, ...]:
    """The command that exports `log`, to a database that does not exist yet."""
    database = log.with_suffix(".db")
    for path in database.parent.glob(f"{database.name}*"):
        path.unlink()
    return support.FENCELINE, "export", log, "--sqlite", database


def _wall_ms(usages: list[harness.Usage]) -> list[float]:
    return [usage.wall_s * 1e3 for usage in usages]


def _measure_capture(name: str, source: Path, context: harness.Context) -> None:
    trace_cmd = support.require_tool("trace-cmd")
    small = large_inputs.make(source, 1 if context.trial else 1_000_000, context.directory / "small")
    factor = 2 if context.trial else 10
    large = large_inputs.make(source, factor * small.events, context.directory / "large")
    large.dat.unlink()
    last_second = f"@{support.query_value('SELECT last_ns FROM runs', large.log) - 10**9}"

    commands = {"report": lambda: harness.measure(support.FENCELINE, "report", small.log),
                "export": lambda: harness.measure(*_export(small.log))}
    with_peer = harness.interleave({PEER: lambda: harness.measure(trace_cmd, "report", "-i", small.dat), **commands},
                                   min(context.rounds, MAX_ROUNDS))
    usages = harness.interleave({
        **commands,
        "large report": lambda: harness.measure(support.FENCELINE, "report", large.log),
        "last second": lambda: harness.measure(support.FENCELINE, "report", large.log, "--from", last_second),
        "large export": lambda: harness.measure(*_export(large.log)),
    }, max(2, context.rounds // 3))
    cpu_ms = {key: [usage.cpu_s * 1e3 for usage in each] for key, each in usages.items()}

    for command, target in ("report", REPORT_TARGETS[name]), ("export", 15):
        ours = f"fenceline {command}"
        harness.report(f"{name}, {small.events:,} events: how many times faster {command} is (target {target})",
                       "wall ms", {ours: _wall_ms(with_peer[command]), PEER: _wall_ms(with_peer[PEER])}, ours)
        fewer = f"{small.events:,} events"
        harness.report(f"{name}: {command} of {factor} times the events (target {factor * 1.1:g} at most)",
                       "CPU ms", {fewer: cpu_ms[command], f"{large.events:,} events": cpu_ms[f"large {command}"]},
                       fewer)
    harness.report(f"{name}: report of the last second of {large.events:,} events (target 0.05 at most)", "wall ms",
                   {"the whole log": _wall_ms(usages["large report"]), "--from": _wall_ms(usages["last second"])},
                   "the whole log")

    peaks = {"report": (support.FENCELINE, "report", large.log), "export": _export(large.log)}
    if support.query_value(STATES, small.log):
        peaks["a query of all thread states"] = (support.FENCELINE, "query", STATES, large.log)
    print(f"\n{name}: peak memory for {large.events:,} events (target 48 MiB at most)")
    for title, argv in peaks.items():
        print(f"  {harness.peak_rss_bytes(*argv) / 2**20:5.1f} MiB  {title}", flush=True)


def run(context: harness.Context) -> None:
    for name, relative in large_inputs.CAPTURES.items():
        _measure_capture(name, support.shared_data(relative), context)
