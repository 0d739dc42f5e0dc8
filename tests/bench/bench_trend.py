"""A metric's trend over many runs, against reading the same rows from a plain table."""

import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import harness
import support

TREND = ("@trend", "--param", "metric=gpu.exec.p95", "--param", "label=commit")
PLAIN = "SELECT * FROM plain"


def copy_seed(db: sqlite3.Connection, run_id: int, jobs: int) -> None:
    """Everything but the jobs is copied as it is; those are repeated up to the number asked for."""
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table' "
                               "AND name NOT GLOB 'sqlite_*'").fetchall():
        columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
        if table == "gpu_jobs":
            db.execute(f"WITH RECURSIVE ids(id) AS (VALUES (1) UNION ALL SELECT id + 1 FROM ids WHERE id < ?) "
                       f"INSERT INTO gpu_jobs SELECT ?, id, {', '.join(columns[2:])} FROM ids CROSS JOIN "
                       f"(SELECT * FROM seed.gpu_jobs WHERE status = 'complete' LIMIT 1)", (jobs, run_id))
        else:
            db.execute(f"INSERT INTO {table} SELECT ?, {', '.join(columns[1:])} FROM seed.{table}", (run_id,))


def build(seed: Path, path: Path, runs: int, jobs: int) -> None:
    shutil.copy(seed, path)
    support.fenceline("runs", path, "--all", "--remove")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("ATTACH ? AS seed", (str(seed),))
        for run_id in range(1, runs + 1):
            copy_seed(db, run_id, jobs)
        db.execute("UPDATE main.runs SET started_at = strftime('%Y-%m-%dT%H:%M:%SZ', started_at, run_id || ' hours')")
        db.execute("UPDATE main.run_labels SET value = printf('%07x', run_id) WHERE key = 'commit'")


def add_plain_table(path: Path, runs: int) -> None:
    rows = support.query(TREND[0], path, *TREND[1:])
    assert len(rows) == runs and all(row["value"] and row["label"] for row in rows)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE plain ({', '.join(rows[0])})")
        db.executemany(f"INSERT INTO plain VALUES ({', '.join(':' + name for name in rows[0])})", rows)
    assert support.query(PLAIN, path) == rows


def run(context: harness.Context) -> None:
    runs, sizes = (5, (2, 20)) if context.trial else (1000, (10, 10_000))
    seed = context.directory / "seed.db"
    support.fenceline("export", support.FIXTURES / "simulated-gpu.fln", "--sqlite", seed, "--label", "commit=0")
    query = partial(harness.measure, support.FENCELINE, "query", "--format", "csv")
    contenders = {}
    for jobs in sizes:
        path = context.directory / f"{jobs}.db"
        build(seed, path, runs, jobs)
        add_plain_table(path, runs)
        contenders.setdefault("plain table", partial(query, PLAIN, path))
        name = f"@trend, {runs * jobs:,} jobs stored ({path.stat().st_size / 2**20:,.0f} MiB)"
        contenders[name] = partial(query, *TREND, path)
    os.sync()
    harness.report_times(f"{runs:,} rows from fenceline query, cached, start-up included",
                         harness.interleave(contenders, context.rounds), peer="plain table")
