"""The recorder's defaults around the stand-in GPU at 2,000 jobs a second, against perf and the floor.

The peers record the same job events, but neither threads nor counters.
"""

import harness
import steady
import support
from support import standin

RATE = 2000
PEER = "perf record -z"


def run(context: harness.Context) -> None:
    events = [probe.event.replace("/", ":") for probe in standin.AMDGPU]
    log = context.directory / "jobs.fln"
    # Below the quiet command, the stand-in is watched by a tool but not taken for a part of it.
    # A shell would have it ignore the interrupt that ends the round.
    command = ("--", "sh", "-c", f'env --default-signal=INT "$@" & exec {" ".join(steady.QUIET_COMMAND)}', "sh",
               standin.PROGRAM, "--jobs", 5 * RATE, "--rate", RATE, "--duration-us", 200)
    tools = {
        "the floor: read and discard": (support.program("trace_floor"), *events, *command),
        PEER: (support.require_tool("perf"), "record", "-z", "-a", "-e", ",".join(events), "--no-buildid",
               "--no-bpf-event", "--synth=no", "-o", context.directory / "perf.data", *command),
        "fenceline-record": (support.RECORDER, "--keep-root", "-o", log, *command),
    }
    with standin.probes():
        steady.compare(f"Defaults with {RATE:,} GPU jobs a second", tools, PEER, context, 2 * steady.FLUSH_S)
    (last,) = support.query("SELECT (SELECT count(*) FROM gpu_jobs) AS jobs, window_ns, lost_events FROM runs", log)
    print(f"  The last log has {last['jobs'] / last['window_ns'] * 1e9:,.0f} jobs a second, "
          f"and lost {last['lost_events']} events.")
