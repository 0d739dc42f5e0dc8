"""Counters every 10 ms, against perf stat with the same events and targets."""

import harness
import steady
import support

# Software events, because every machine has them.
EVENTS = "cpu-clock,context-switches,cpu-migrations,page-faults"
PEER = "perf stat -I 10"
OURS = "fenceline-record"


def run(context: harness.Context) -> None:
    support.require_root()
    perf = (support.require_tool("perf"), "stat", "-I", 10, "-e", EVENTS, "-o", context.directory / "perf.txt")
    ours = (support.RECORDER, "--no-defaults", "-i", "10ms", "-e", EVENTS, "-o", context.directory / "counters.fln")
    burn = support.program("burn")

    def around(*command: object) -> dict[str, tuple[object, ...]]:
        return {PEER: (*perf, "--", *command), OURS: (*ours, "--", *command)}

    def on_each_cpu(*command: object) -> dict[str, tuple[object, ...]]:
        """The recorder keeps each CPU's counts apart, which perf does with -A."""
        return {PEER: (*perf, "-a", "-A", "--", *command), OURS: (*ours, "-a", "--", *command)}

    floor = {"only waking every 10 ms": (burn, "tick", 1, 10, "idle", 0, 60_000)}
    steady.compare_start("4 counters of a command", around("true"), PEER, context)
    steady.compare_start("4 counters on each CPU", on_each_cpu("true"), PEER, context)
    for target, tools in (("of a sleeping command", around(*steady.QUIET_COMMAND) | floor),
                          ("of a busy command", around(burn, "main", "busy", 60_000)),
                          ("on each CPU", on_each_cpu(*steady.QUIET_COMMAND))):
        steady.compare(f"4 counters {target}", tools, PEER, context, window_s=steady.FLUSH_S)
