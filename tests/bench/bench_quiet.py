"""The recorder's defaults around a command that does nothing, against perf stat at the same interval."""

import harness
import steady
import support

TITLE = "Defaults around a quiet command"
PEER = "perf stat -I 100"


def run(context: harness.Context) -> None:
    support.require_tracefs()
    tools = {
        PEER: (support.require_tool("perf"), "stat", "-I", 100, "-o", context.directory / "perf.txt", "--"),
        "fenceline-record": (support.RECORDER, "-o", context.directory / "quiet.fln", "--"),
    }
    steady.compare_start(TITLE, {name: (*argv, "true") for name, argv in tools.items()}, PEER, context)
    costs = steady.compare(TITLE, {name: (*argv, *steady.QUIET_COMMAND) for name, argv in tools.items()},
                           PEER, context, window_s=4 * steady.FLUSH_S)
    harness.report(f"{TITLE}: resident, with the tool's own children", "MiB",
                   {name: [cost.resident_bytes / 2**20 for cost in each] for name, each in costs.items()}, PEER)
