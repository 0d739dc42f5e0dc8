"""`history` of 10,000 runs, against reading the values that it needs from the same database."""

import random
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import harness
import support
from support import histories

GATES = ("gpu.latency.mean", "gpu.exec.mean", "gpu.exec.p95", "frame.time.p95", "cpu.time", "wall.time")
OTHERS = [f"gpu.{stage}.{figure}@{process}" for stage in ("latency", "exec", "queue")
          for figure in ("mean", "p50", "p95", "p99", "max") for process in ("game", "shell", "server", "video")]
READ = f"SELECT m.name, value FROM runs CROSS JOIN metrics m USING (run_id) WHERE m.name IN {GATES} AND scope=''"
STEPS = 10


def build(path: Path, commits: int, runs: int) -> list[str]:
    """Returns the commits at which every gate steps by 10%."""
    draw = random.Random(1)
    with closing(sqlite3.connect(path)) as db, db:
        for commit in range(commits):
            level = 1e7 * 1.1 ** (commit * STEPS // commits)
            for _ in range(runs):
                histories.add_run(db, {"commit": histories.label(commit)},
                                  dict.fromkeys(OTHERS, level) | {name: level * draw.gauss(1, 0.01) for name in GATES})
    return [histories.label(step * commits // STEPS) for step in range(1, STEPS)]


def run(context: harness.Context) -> None:
    total = 500 if context.trial else 10_000
    command = partial(harness.measure, support.FENCELINE)
    contenders = {}
    for runs in (5, 1):
        path = histories.create(context.directory, f"{runs}.db")
        planted = build(path, total // runs, runs)
        assert set(planted) <= {change["at"] for change in histories.history(path)["changes"]}
        contenders.setdefault("query of the same values", partial(command, "query", "--format", "csv", READ, path))
        contenders[f"history, {total // runs:,} commits"] = partial(command, "history", path)
    contenders["the same, as a page"] = partial(command, "history", path, "--format", "html")
    harness.report_times(f"{total:,} runs of {len(GATES) + len(OTHERS)} metrics, cached, start-up included",
                         harness.interleave(contenders, context.rounds), peer="query of the same values")
