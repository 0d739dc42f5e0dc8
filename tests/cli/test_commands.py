"""The analyzer's commands on bad input, bad options, unwritable outputs and hostile text."""

import csv
import io
import json
import sqlite3
import unittest

import support

LOG = support.FIXTURES / "simulated-gpu.fln"


class Failures(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)

    def refuse(self, *args, saying):
        result = support.fenceline(*args, status=2)
        self.assertEqual(len(result.stderr.splitlines()), 1, result.stderr)
        self.assertIn(saying, result.stderr)
        self.assertEqual(result.stdout, "")

    def file(self, name, content):
        (self.dir / name).write_bytes(content)
        return self.dir / name

    def test_unusable_inputs_create_no_output(self):
        for path in (self.dir / "missing", support.temp_dir(self), self.file("empty", b""),
                     self.file("foreign", b"\x7fELF" + bytes(500)), self.file("stub", LOG.read_bytes()[:40])):
            for command in (["report"], ["verify"], ["query", "SELECT 1"], ["convert", "-o", self.dir / "out"],
                            ["export", "--sqlite", self.dir / "out"]):
                self.refuse(*command, path, saying=str(path))
        self.assertFalse((self.dir / "out").exists())

    def test_bad_usage(self):
        self.refuse(saying="--help")
        self.refuse("explode", saying="explode")
        self.refuse("report", LOG, "--jsno", saying="--jsno")
        self.refuse("export", LOG, saying="--sqlite")
        self.refuse("export", LOG, "--sqlite", saying="needs a value")
        self.refuse("export", LOG, "--csv", self.dir, "--label", "main", saying="KEY=VALUE")
        self.refuse("query", "SELECT 1", LOG, "--format", "xml", saying="xml")
        self.refuse("query", "SELECT nothing_here FROM runs", LOG, saying="nothing_here")
        self.refuse("convert", LOG, "-o", LOG, saying="both an input and an output")

    def test_unwritable_outputs(self):
        self.refuse("export", LOG, "--sqlite", self.dir / "no" / "x.db", saying="x.db")
        self.refuse("export", LOG, "--csv", self.file("plain", b"") / "csv", saying="plain")
        self.refuse("convert", LOG, "-o", "/dev/full", saying="No space")
        with open("/dev/full", "wb") as full:
            self.assertIn("No space", support.fenceline("report", LOG, stdout=full, status=2).stderr)

    def test_a_failed_export_leaves_the_outputs_as_they_were(self):
        outputs = ["--sqlite", self.dir / "x.db", "--csv", self.dir]
        support.fenceline("export", LOG, *outputs)
        before = {path: path.read_bytes() for path in self.dir.iterdir()}
        self.refuse("export", LOG, "/nonexistent", *outputs, saying="/nonexistent")
        self.assertEqual({path: path.read_bytes() for path in self.dir.iterdir()}, before)

    def test_other_files_are_refused_as_databases_and_left_untouched(self):
        theirs, newer = self.dir / "theirs.db", self.dir / "newer.db"
        support.fenceline("export", LOG, "--sqlite", newer)
        for path, sql in ((theirs, "CREATE TABLE runs (x)"), (newer, "PRAGMA user_version = 999")):
            connection = sqlite3.connect(path)
            connection.executescript(sql)
            connection.close()
        for path, saying in ((theirs, "another program"), (newer, "upgrade"),
                             (self.file("notes.txt", b"precious\n" * 99), "not a database")):
            before = path.read_bytes()
            self.refuse("export", LOG, "--sqlite", path, saying=saying)
            self.assertEqual(path.read_bytes(), before)

    def test_query_only_reads(self):
        database = self.dir / "x.db"
        support.fenceline("export", LOG, "--sqlite", database)
        before = database.read_bytes()
        for sql in ("DELETE FROM runs", "DELETE FROM runs RETURNING 1", "PRAGMA user_version = 9",
                    f"ATTACH '{self.dir}/new' AS n", f"VACUUM INTO '{self.dir}/new'", "PRAGMA journal_mode = wal"):
            self.refuse("query", sql, database, saying="only reads")
        self.refuse("query", "SELECT 1; DELETE FROM runs", database, saying="one at a time")
        self.assertEqual([database], list(self.dir.iterdir()))
        self.assertEqual(database.read_bytes(), before)

    def test_convert_replaces_only_a_log(self):
        precious = self.file("precious", b"years of runs")
        self.refuse("convert", LOG, "-o", precious, saying="not a log")
        self.assertEqual(precious.read_bytes(), b"years of runs")

    def test_a_table_that_only_a_join_mentions_is_built(self):
        sql = "SELECT count(*) FROM runs JOIN gpu_jobs USING (run_id)"
        self.assertEqual(support.query_value(sql, LOG), support.export(self, LOG).execute(sql).fetchone()[0])

    def test_a_cut_log_gives_what_it_holds_with_a_warning(self):
        cut = self.file("cut.fln", LOG.read_bytes()[:-200])
        self.assertIn("damaged", support.fenceline("verify", cut, status=1).stdout)
        self.assertIn("whole", support.fenceline("verify", LOG).stdout)
        result = support.fenceline("query", "SELECT complete, events > 0 FROM runs", cut, "--format", "csv")
        self.assertEqual(result.stdout.split()[-1], "0,1")
        self.assertIn("cut off", result.stderr)


class HostileText(unittest.TestCase):
    NAME = "=cmd|'x'!A1,\"q\"\n\x1b[2J'); DROP TABLE runs; --"

    def test_it_stays_text_everywhere(self):
        directory = support.temp_dir(self)
        database = directory / "x.db"
        support.fenceline("export", LOG, "--sqlite", database, "--csv", directory, "--name", self.NAME,
                          "--label", b"bad=\xff")
        self.assertEqual(support.query_value("SELECT name FROM runs", database), self.NAME)
        report = json.loads(support.fenceline("report", database, "--json").stdout)
        self.assertEqual(report["labels"]["bad"], r"\xff")
        (row,) = csv.DictReader(io.StringIO((directory / "runs.csv").read_bytes().decode(), newline=""))
        self.assertEqual(row["name"], "'" + self.NAME)
        for command in (["report"], ["query", "SELECT name FROM runs"]):
            self.assertNotIn("\x1b", support.fenceline(*command, database).stdout)

    def test_numbers_stay_numbers_and_null_is_empty(self):
        result = support.fenceline("query", "SELECT -5, 0.1, NULL, '', '-5'", LOG, "--format", "csv")
        self.assertEqual(result.stdout.splitlines()[1], '-5,0.1,,"","\'-5"')
