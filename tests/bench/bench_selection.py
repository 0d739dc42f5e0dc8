"""compare against the newest runs of a long history, beside the same against a short one."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import harness
import support


def build(seed: Path, path: Path, runs: int) -> None:
    """Repeats the seed's run with one metric, in commits of five runs."""
    shutil.copy(seed, path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM metrics WHERE name != 'gpu.exec.mean' OR scope != ''")
        db.execute("WITH RECURSIVE n(i) AS (VALUES (2) UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
                   "INSERT INTO runs (run_id, uuid, started_at) SELECT i, 'run ' || i, "
                   "strftime('%Y-%m-%dT%H:%M:%SZ', started_at, i || ' hours') FROM n, runs WHERE run_id = 1", (runs,))
        columns = ", ".join(f"m.{row[1]}" for row in db.execute("PRAGMA table_info(metrics)").fetchall()[1:])
        db.execute(f"INSERT INTO metrics SELECT r.run_id, {columns} FROM runs r, metrics m WHERE r.run_id > 1")
        db.execute("INSERT INTO run_labels SELECT run_id, 'branch', 'main' FROM runs "
                   "UNION ALL SELECT run_id, 'commit', run_id / 5 FROM runs")


def run(context: harness.Context) -> None:
    seed = context.directory / "seed.db"
    support.fenceline("export", support.FIXTURES / "simulated-gpu.fln", "--sqlite", seed, "--metrics-only")
    contenders = {}
    for runs in (100, 200) if context.trial else (1000, 50_000):
        path = context.directory / f"{runs}.db"
        build(seed, path, runs)
        contenders[f"{runs:,} runs stored"] = partial(
            harness.measure, support.FENCELINE, "compare", "--base", path, "--base-label", "branch=main",
            "--base-last", "20", "--new", seed, "--gate", "gpu.exec.mean")
    harness.report_times("compare --base-label branch=main --base-last 20, cached, start-up included",
                         harness.interleave(contenders, context.rounds), peer=next(iter(contenders)))
