"""Who ran during each frame, over 1,663 frames and 1.8 million slices, against the export that stores them."""

from pathlib import Path

import harness
import support
from support.trace_text import line

PEER = "export --events"
MAX_ROUNDS = 3  # a round takes half a minute
FRAME_US = 16_000
CPUS = 4
VIEW = "SELECT frame_id, thread, cpu_ns FROM frame_threads"
BY_HAND = ("SELECT frame_id, count(*) FROM frames f JOIN cpu_slices s"
           " ON s.start_ns >= f.start_ns AND s.start_ns < f.start_ns + f.duration_ns GROUP BY 1")


def _switch(us: int, cpu: int, old: int, new: int) -> str:
    return line(us, f"sched_switch: prev_comm=t{old} prev_pid={old} prev_prio=120 prev_state=S ==> "
                f"next_comm=t{new} next_pid={new} next_prio=120", f"t{old}-{old}", cpu) + "\n"


def _write(path: Path, frames: int) -> None:
    """Four CPUs switch among ten threads each. On a fifth, one slice lasts for the whole run."""
    per_frame = 271
    with path.open("w") as out:
        out.write(_switch(0, CPUS, 0, 999))
        for frame in range(frames + 1):
            out.write(line(frame * FRAME_US, "tracing_mark_write: frame", "t999-999", CPUS) + "\n")
            for step in range(per_frame):
                us, turn = frame * FRAME_US + step * FRAME_US // per_frame, frame * per_frame + step
                out.writelines(_switch(us, cpu, 100 + 10 * cpu + turn % 10, 100 + 10 * cpu + (turn + 1) % 10)
                               for cpu in range(CPUS))
        out.write(_switch((frames + 1) * FRAME_US, CPUS, 999, 0))


def run(context: harness.Context) -> None:
    sqlite3 = support.require_tool("sqlite3")
    text, log, stored, fresh = (context.directory / name for name in ("run.txt", "run.fln", "stored.db", "fresh.db"))
    _write(text, 3 if context.trial else 1663)
    support.fenceline("convert", text, "-o", log, timeout=600)
    text.unlink()
    source = (log, "--frame-marker", "frame")

    def export(database: Path) -> harness.Usage:
        database.unlink(missing_ok=True)
        return harness.measure(support.FENCELINE, "export", *source, "--events", "--sqlite", database)

    export(stored)
    ((frames, slices),) = support.rows("SELECT (SELECT count(*) FROM frames), count(*) FROM cpu_slices", stored)
    usages = harness.interleave({
        PEER: lambda: export(fresh),
        "frame_threads, on the log": lambda: harness.measure(support.FENCELINE, "query", VIEW, *source, "-f", "csv"),
        "frame_threads, in sqlite3": lambda: harness.measure(sqlite3, stored, VIEW),
        "a range without run_id, on the log": lambda: harness.measure(support.FENCELINE, "query", BY_HAND, *source),
        "a range without run_id, in sqlite3": lambda: harness.measure(sqlite3, stored, BY_HAND),
    }, min(context.rounds, MAX_ROUNDS))
    harness.report_times(f"{frames:,} frames and {slices:,} slices (target 5 at most)", usages, PEER)
