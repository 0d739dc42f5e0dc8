"""Writes one page of each kind, with as many kinds of element on it as one input gives."""

from pathlib import Path

import support
from support import histories
from support.comparisons import NOISE, trace


def report(home: Path) -> Path:
    path = home / "report.html"
    support.fenceline("report", support.FIXTURES / "simulated-gpu.fln", "--frame-marker", "^frame ", "--html", path)
    return path


def comparison(home: Path) -> Path:
    """It has a warning, and a finding with each verdict."""
    path = home / "comparison.html"
    for side, game_us in ("base", 1000), ("new", 1100):
        (home / side).mkdir()
        for number, factor in enumerate(NOISE):
            trace(home / side / f"{side}{number}.txt", game_us * factor)
    support.fenceline("compare", "--base", home / "base", "--new", home / "new", "--gate", "gpu.exec.mean@*e*",
                      "--gate", "absent", "--budget", "gpu.exec.mean@game<=1101us", "--html", path, status=1)
    return path


def history(home: Path) -> Path:
    """It has a step each way and a change of machine."""
    path = home / "history.html"
    db = histories.fill(histories.create(home), [1] * 8 + [1.25] * 8 + [1.1] * 14)
    histories.change(db, "UPDATE runs SET kernel = '6.2' WHERE run_id > 120")
    support.fenceline("history", db, "--since", "c000", "--html", path, status=None)
    return path
