"""Measures programs against their peers.

A machine's speed drifts, so contenders take turns within each round, and a figure is the median of
the rounds' ratios to a peer.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import support

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    directory: Path  # empty, and removed afterwards
    rounds: int
    trial: bool  # use tiny sizes: this run only shows that the benchmark works


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float  # user and system, with the descendants that the program waited for


def measure(*argv: object) -> Usage:
    """Runs a program, which must succeed, and discards its output."""
    words = [str(arg) for arg in argv]
    with tempfile.TemporaryFile() as messages:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, used = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            messages.seek(0)
            raise RuntimeError(f"{words} exited with {child.returncode}:\n"
                               + messages.read().decode(errors="backslashreplace"))
    return Usage(wall_s, used.ru_utime + used.ru_stime)


def peak_rss_bytes(*argv: object) -> int:
    """Runs a program under GNU time.

    The kernel's peak survives exec, so a child of ours would never report less than Python's size.
    """
    with tempfile.NamedTemporaryFile("r") as result:
        measure(support.require_tool("time"), "--format=%M", f"--output={result.name}", *argv)
        return int(result.read()) * 1024


def interleave(contenders: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Each contender's result in each round, after one round to warm up. The order rotates."""
    names = list(contenders)
    results: dict[str, list[T]] = {name: [] for name in names}
    for number in range(rounds + 1):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(contenders[name]())
    return {name: values[1:] for name, values in results.items()}


def _with_spread(values: Sequence[float]) -> str:
    low, middle, high = statistics.quantiles(values, method="inclusive")
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def report(title: str, unit: str, figures: Mapping[str, Sequence[float]], peer: str | None) -> None:
    """Prints each contender's figures, one for each round, and their ratio to those of `peer`, if there is one."""
    rows = [("", f"{unit}: median (quartiles)", "ratio to the peer" if peer else "")]
    for name, values in figures.items():
        if peer is None:
            ratio = ""
        elif name == peer:
            ratio = "the peer"
        elif all(figures[peer]):
            ratio = _with_spread([value / base for value, base in zip(values, figures[peer])])
        else:
            ratio = "none: the peer measured 0"
        rows.append((name, _with_spread(values), ratio))
    widths = [max(map(len, column)) for column in zip(*rows)]
    print(f"\n{title}")
    for row in rows:
        print("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip(), flush=True)


def report_times(title: str, usages: Mapping[str, Sequence[Usage]], peer: str) -> None:
    report(title, "wall ms", {name: [u.wall_s * 1e3 for u in each] for name, each in usages.items()}, peer)
    report(title, "CPU ms", {name: [u.cpu_s * 1e3 for u in each] for name, each in usages.items()}, peer)
