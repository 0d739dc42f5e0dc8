"""The promises of docs/compatibility.md. A failure here means that a change breaks somebody: fix the change."""

import re
import shutil
import sqlite3
import unittest
from collections import Counter
from contextlib import closing
from pathlib import Path

import support
from frozen import interface
from support import logfile

VERSIONS = sorted(support.FIXTURES.glob("v[0-9]*"))
V1 = support.FIXTURES / "v1"


def records_of(*logs):
    """By the second reader. Unlike logfile.read(), this takes a log that begins in the middle."""
    for log in logs:
        for _, payload in logfile.read_blocks(log.read_bytes()):
            yield from logfile.decode(payload)


def recordings(version):
    pieces = sorted(version.glob("piece*.fln"))
    return [[log] for log in sorted(version.glob("*.fln")) if log not in pieces] + ([pieces] if pieces else [])


class Programs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.offered = interface.offered()

    def test_every_released_name_is_still_offered(self):
        self.assertIn("option report --html", interface.pinned())
        self.assertEqual(sorted(interface.pinned() - self.offered), [])

    def test_every_name_is_pinned(self):
        self.assertEqual(sorted(self.offered - interface.pinned()), [], "run 'make pin'")

    def test_the_analyzers_exit_statuses(self):
        log, cut = V1 / "packed.fln", support.temp_dir(self) / "cut.fln"
        cut.write_bytes(log.read_bytes()[:-100])
        for status, *arguments in [(0, "verify", log), (1, "verify", cut), (0, "report", cut),
                                   (2, "report", cut.with_name("absent")), (2, "report", "--unheard-of"), (2, "unheard-of"),
                                   (2, "export", log, "--csv", "/dev/null/csv"),
                                   (0, "compare", "--new", log, "--budget", "gpu.exec.max<=1h"),
                                   (1, "compare", "--new", log, "--budget", "gpu.exec.max<=1us"),
                                   (3, "compare", "--new", log, "--base", V1 / "dump.fln")]:
            with self.subTest(arguments):
                support.fenceline(*arguments, status=status)

    def test_the_recorders_exit_statuses(self):
        directory = support.temp_dir(self)
        for status, *arguments in [(0, "true"), (7, "sh", "-c", "exit 7"), (128 + 15, "sh", "-c", "kill $$"),
                                   (126, "/dev/null"), (127, directory / "absent")]:
            with self.subTest(arguments):
                support.record("-o", directory / "run.fln", "--", *arguments, status=status)
        support.record("--unheard-of", status=125)


class StoredData(unittest.TestCase):
    def test_the_first_version_has_both_encodings_and_every_kind_of_record(self):
        for name, encodings in ("plain", {0}), ("packed", {0, 1}):
            self.assertEqual({header.encoding for header, _ in logfile.read_blocks((V1 / f"{name}.fln").read_bytes())},
                             encodings)
        # A lone `event` is what trace text becomes; test_text.py converts some.
        self.assertEqual({record["type"] for record in records_of(*V1.glob("*.fln"))} | {"event"},
                         {name for number, name in logfile.NAMES.items() if number <= 44})

    def test_every_log_opens_whole(self):
        for logs in (logs for version in VERSIONS for logs in recordings(version)):
            with self.subTest(logs[0]):
                support.fenceline("verify", *logs)
                records = list(records_of(*logs))
                db = support.export(self, *logs, "--events")
                self.assertEqual([tuple(row) for row in db.execute("SELECT damaged FROM runs")], [(0,)])
                self.assertEqual(Counter(map(tuple, db.execute("SELECT ts_ns, name FROM trace_events"))), self.events(records))
                # The first reading of a free-running register is only the base for the next.
                for kind, table, column, first in (("register", "register_samples", "raw", 1),
                                                   ("sensor", "sensor_samples", "value", 0), ("trigger", "triggers", "ts_ns", 0)):
                    self.assertEqual([value for (value,) in db.execute(f"SELECT {column} FROM {table} ORDER BY ts_ns")],
                                     [record[column] for record in records if record["type"] == kind][first:])

    def test_every_log_keeps_its_totals_names_and_jobs(self):
        for logs in (logs for version in VERSIONS for logs in recordings(version) if logs[0].name != "plain.fln"):
            with self.subTest(logs[0]):
                of = {kind: [] for kind in logfile.NUMBERS}
                for record in records_of(*logs):
                    of[record["type"]].append(record)
                db = support.export(self, *logs)

                def rows(sql):
                    return {tuple(row) for row in db.execute(sql)}

                def pairs(kind):
                    return {(record["key"].decode(), record["value"].decode()) for record in of[kind]}

                self.assertEqual(rows("SELECT key, value FROM run_labels"), pairs("label"))
                self.assertLessEqual({pair for pair in pairs("info") if pair[0] in ("host", "kernel", "command")},
                                     rows("SELECT 'host', host FROM runs UNION SELECT 'kernel', kernel FROM runs"
                                          " UNION SELECT 'command', command FROM runs"))
                self.assertEqual(rows("SELECT ts_ns, raw FROM counter_samples WHERE ts_ns = (SELECT max(ts_ns) FROM counter_samples)"),
                                 {(record["ts_ns"], record["raw"]) for record in of["counter"]
                                  if record["ts_ns"] == of["counter"][-1]["ts_ns"]})
                if logs[0].name == "dump.fln":
                    continue  # It begins in the middle of the threads' lives, and of jobs.
                self.assertEqual(db.execute("SELECT count(*) FROM gpu_jobs WHERE submit_ns NOT NULL").fetchone()[0],
                                 sum(count for (_, name), count in self.events(sum(of.values(), [])).items() if name == "amdgpu_cs_ioctl"))
                born = {record["tid"] for record in of["thread"] if record["born"]}
                last_ns = {record["tid"]: record["cpu_ns"] for record in of["thread"] if record["tid"] in born and record["cpu_ns"]}
                self.assertTrue(last_ns)
                self.assertLessEqual(set(last_ns.items()), rows("SELECT tid, cpu_ns FROM thread_totals"))
                names = {record["tid"]: record["name"].decode() for record in sorted(of["task"], key=lambda r: r["ts_ns"])}
                self.assertLessEqual({(tid, names[tid]) for tid in last_ns}, rows("SELECT tid, thread FROM thread_totals"))

    def events(self, records):
        names = {int(re.search(rb"ID: (\d+)", record["text"])[1]): re.search(rb"name: (\w+)", record["text"])[1].decode()
                 for record in records if record["type"] == "format"}
        layout = next((record for record in records if record["type"] == "layout"), None)
        return Counter((ts_ns, names[int.from_bytes(payload[:2], "little")]) for record in records
                       if record["type"] == "page" for ts_ns, payload in logfile.page_events(layout, record["data"]))

    def test_every_database_opens_whole_and_takes_another_run(self):
        for version in VERSIONS:
            copy = shutil.copy(version / "runs.db", support.temp_dir(self))
            with closing(sqlite3.connect(f"file:{version / 'runs.db'}?immutable=1", uri=True)) as db:
                db.row_factory = sqlite3.Row
                stored = {name: [dict(row) for row in db.execute(f"SELECT * FROM {name}")] for (name,) in db.execute(
                    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'").fetchall()}
            self.assertEqual(len(stored["runs"]), 3)
            for run in stored["runs"]:
                support.fenceline("report", copy, "--run", run["run_id"], "--html", "-")
            self.assertEqual(Path(copy).read_bytes(), (version / "runs.db").read_bytes(), "reading changes nothing")

            support.fenceline("export", support.FIXTURES / "simulated-gpu.fln", "--sqlite", copy)
            self.assertEqual(support.query_value("SELECT count(*) FROM runs", copy), 4)
            for table, rows in stored.items():
                columns = ", ".join(rows[0]) if rows else "*"
                with self.subTest(table):
                    found = support.query(f"SELECT {columns} FROM {table} WHERE run_id <= 3", copy)
                    self.assertEqual(Counter(tuple(row.values()) for row in found),
                                     Counter(tuple(row.values()) for row in rows))

    def test_a_migrated_database_has_the_columns_of_a_new_one(self):
        def columns(path):
            with closing(sqlite3.connect(path)) as db:
                return db.execute("SELECT m.name, c.* FROM sqlite_master m, pragma_table_info(m.name) c ORDER BY 1, 2").fetchall()

        directory = support.temp_dir(self)
        shutil.copy(V1 / "runs.db", directory / "old.db")
        for name in "old.db", "new.db":
            support.fenceline("export", support.FIXTURES / "simulated-gpu.fln", "--sqlite", directory / name)
        self.assertEqual(columns(directory / "old.db"), columns(directory / "new.db"))

    def test_a_changed_schema_has_a_new_version(self):
        def schema(db):
            objects = db.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL")
            return (db.execute("PRAGMA user_version").fetchone()[0],
                    {name: " ".join(re.sub("--.*", "", sql).split()) for name, sql in objects})

        version, current = schema(support.export(self, V1 / "plain.fln"))
        released = {}
        for folder in VERSIONS:
            with closing(sqlite3.connect(f"file:{folder / 'runs.db'}?immutable=1", uri=True)) as db:
                released.update([schema(db)])
        self.assertIn(version, released, "run 'make fixtures' or 'make fixture-database'")
        self.assertEqual(current, released[version], "write a migration: see schemas/migrations/README.md")
