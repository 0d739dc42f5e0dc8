"""Databases of many commits with chosen figures, written straight into the tables."""

import json
import random
import sqlite3
from contextlib import closing

import support
from support import sample_runs

MS = 1e6


def label(commit):
    return f"c{commit:03}"


def create(directory, name="history.db"):
    path = directory / name
    support.fenceline("export", sample_runs.write(directory, 1), "--sqlite", path)
    support.fenceline("runs", path, "--all", "--remove")
    return path


def add_run(db, labels, metrics, **columns):
    """Each metric is a time, under the key NAME or NAME@PROCESS. Runs start a minute apart."""
    run_id = db.execute("SELECT coalesce(max(run_id), 0) + 1 FROM runs").fetchone()[0]
    columns = {"run_id": run_id, "uuid": f"uuid-{run_id}", "name": f"run{run_id}", "kernel": "6.1", "damaged": 0,
               "command": "./game", "level": "summary", **columns}
    db.execute(f"INSERT INTO runs (started_at, {', '.join(columns)}) VALUES "
               f"(strftime('%Y-%m-%dT%H:%M:%SZ', '2026-01-01', :run_id || ' minutes'), :{', :'.join(columns)})",
               columns)
    db.executemany("INSERT INTO run_labels VALUES (?, ?, ?)", [(run_id, *pair) for pair in labels.items()])
    db.execute("INSERT INTO run_info VALUES (?, 'exit_status', '0')", (run_id,))
    for key, value in metrics.items():
        name, _, scope = key.partition("@")
        db.execute("INSERT INTO metrics (run_id, name, scope, value, unit, scope_kind) VALUES (?, ?, ?, ?, 'ns', ?)",
                   (run_id, name, scope, value, "process" if scope else "run"))


def fill(path, levels, *, runs=5, noise=0.005, seed=1):
    """A commit for each of `levels`, which scale the game's 80 ms. A shell takes 20 ms more."""
    draw = random.Random(seed)
    with closing(sqlite3.connect(path)) as db, db:
        for commit, level in enumerate(levels):
            for _ in range(runs):
                game, shell = 80 * MS * level * draw.gauss(1, noise), 20 * MS * draw.gauss(1, noise)
                add_run(db, {"commit": label(commit), "branch": "main"},
                        {"cpu.time": game + shell, "cpu.time@game": game, "cpu.time@shell": shell})
    return path


def change(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def runs_of(condition):
    """SQL for the runs of the commits whose label meets a condition, such as >= 'c010'."""
    return f"run_id IN (SELECT run_id FROM run_labels WHERE key = 'commit' AND value {condition})"


def history(path, *options, status=0):
    return json.loads(support.fenceline("history", path, *options, "--format", "json", status=status).stdout)
