"""The analyzer skips work that no wanted table needs. That must not change the tables that are wanted."""

import contextlib
import sqlite3
import unittest

import support
from support import profiles


class Alone(unittest.TestCase):
    def check(self, *arguments):
        path = support.temp_dir(self) / "all.db"
        support.fenceline("export", *arguments, "--events", "--sqlite", path)
        with contextlib.closing(sqlite3.connect(path)) as db:
            tables = [name for (name,) in db.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")]
            counts = {table: db.execute(f"SELECT count(*) FROM {table}").fetchone() for table in tables}
        filled = [table for table in tables if counts[table] != (0,)]
        self.assertIn("frames", filled)
        for table in filled:
            with self.subTest(table):
                self.assertEqual(support.rows(f"SELECT count(*) FROM {table}", *arguments), [counts[table]])

    def test_tables_of_jobs_and_threads(self):
        self.check(support.FIXTURES / "simulated-gpu.fln", "--frame-marker", "^frame", "--frame-budget", "20ms")

    def test_tables_of_stacks(self):
        self.check(profiles.stuttering().write(support.temp_dir(self) / "stutter.fln"), "--frame-budget", "20ms")
