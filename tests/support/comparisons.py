"""Builds the two sides of a comparison from traces with chosen job times, in microseconds."""

import itertools
import json
import sqlite3
import unittest

import support
from support.trace_text import fence, ioctl, run

NOISE = [1.000, 1.004, 0.996, 1.002, 0.998]
serial = itertools.count()


def trace(path, game_us=1000, queue_us=200, game="game", other_us=500):
    """The two processes take turns, so that neither waits for the other."""
    start = 10_000 * next(serial)
    lines = []
    for seqno in range(1, 11):
        for at, context, task, exec_us in ((0, 11, f"{game}-100", game_us), (4000, 21, "shell-200", other_us)):
            at += start + 8000 * seqno
            lines += [ioctl(at, context, seqno, task=task), run(at + queue_us, context, seqno),
                      fence(at + queue_us + round(exec_us), context, seqno)]
    path.write_text("\n".join(lines) + "\n")
    return path


class Sides(unittest.TestCase):
    def setUp(self):
        self.home = support.temp_dir(self)
        self.base = self.side("base")

    def side(self, name, game_us=1000, noise=NOISE, **options):
        (self.home / name).mkdir()
        for number, factor in enumerate(noise):
            trace(self.home / name / f"{name}{number}.txt", game_us * factor, **options)
        return self.home / name

    def compare(self, new, *options, status, base=None):
        return support.fenceline("compare", "--base", base or self.base, "--new", new, *options, status=status)

    def verdict(self, *arguments, **options):
        result = json.loads(self.compare(*arguments, "--format", "json", **options).stdout)
        result["by_name"] = {gate["metric"] + "@" * bool(gate["scope"]) + gate["scope"]: gate
                             for gate in result["gates"]}
        return result

    def database(self, folder, change="", *labels):
        path = self.home / f"{folder.name}.db"
        support.fenceline("export", *sorted(folder.iterdir()), "--sqlite", path, *labels)
        database = sqlite3.connect(path)
        database.executescript(change)
        database.close()
        return path
