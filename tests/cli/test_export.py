"""Many runs in one database: repeats, levels, and exports that race or are killed."""

import concurrent.futures
import csv
import os
import unittest

import support
from support import sample_runs
from support.sample_runs import select

LOG = support.FIXTURES / "simulated-gpu.fln"


class ExportCase(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)
        self.db = self.dir / "runs.db"

    def export(self, *args, **options):
        return support.fenceline("export", *args, "--sqlite", self.db, **options)

    def count(self, table):
        return select(self.db, f"SELECT count(*) FROM {table}")[0][0]


class Repeats(ExportCase):
    def test_the_same_run_again_changes_nothing(self):
        self.assertEqual(self.export(LOG).stderr, "")
        before = self.db.read_bytes()
        copy = self.dir / "copy.fln"
        copy.write_bytes(LOG.read_bytes())
        for args in ([LOG], [copy], [LOG, "--label", "a=b", "--name", "other"], [LOG, "--events"]):
            self.assertRegex(self.export(*args).stderr, "already in .* as run 1.*fenceline runs")
            self.assertEqual(self.db.read_bytes(), before)

    def test_an_input_named_twice_is_stored_once(self):
        log = sample_runs.write(self.dir, 1, readings=[1, 2, 3])
        self.assertIn("same run", self.export(log, log).stderr)
        self.assertEqual((self.count("runs"), self.count("register_samples")), (1, 3))

    def test_csv_numbers_runs_as_the_database_does(self):
        logs = [sample_runs.write(self.dir, number) for number in range(3)]
        self.export(logs[0], logs[1])
        self.export(logs[2], logs[1], "--csv", self.dir)
        with open(self.dir / "runs.csv", newline="") as file:
            self.assertEqual([(row["run_id"], row["name"]) for row in csv.DictReader(file)],
                             [("3", logs[2].name), ("2", logs[1].name)])


class MetricsOnly(ExportCase):
    def test_it_has_the_same_metrics_and_no_detail(self):
        self.export(LOG, "--metrics-only")
        full = support.export(self, LOG)
        for table in ("metrics", "gpu_blocking", "thread_totals", "counter_totals", "event_counts"):
            sql = f"SELECT * FROM {table}"
            self.assertCountEqual(select(self.db, sql), map(tuple, full.execute(sql)), table)
        self.assertGreater(self.count("metrics"), 0)
        self.assertEqual((self.count("gpu_jobs"), self.count("thread_samples")), (0, 0))
        self.assertEqual(select(self.db, "SELECT level FROM runs"), [("summary",)])

    def test_it_contradicts_events(self):
        self.assertIn("choose one", self.export(LOG, "--metrics-only", "--events", status=2).stderr)


class Races(ExportCase):
    def test_parallel_exports_lose_nothing(self):
        """The first round creates the database. Every export also brings one run that all share."""
        for numbers in (range(1, 9), range(9, 17)):
            logs = [sample_runs.write(self.dir, n, readings=[n] * 2000) for n in numbers]
            with concurrent.futures.ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda log: self.export(log, LOG), logs))
            self.assertEqual(self.count("runs"), numbers[-1] + 1)
        self.assertEqual(
            select(self.db, "SELECT uuid, raw, count(*) FROM runs JOIN register_samples USING (run_id)"
                   " GROUP BY 1, 2 ORDER BY 2"),
            [(str(sample_runs.uuid_of(n)), n, 2000) for n in range(1, 17)])
        self.assertEqual(select(self.db, "PRAGMA integrity_check"), [("ok",)])

    def test_an_export_that_awaits_its_input_holds_no_lock(self):
        first, slow, other = (sample_runs.write(self.dir, number) for number in range(3))
        pipe = self.dir / "pipe"
        os.mkfifo(pipe)
        with support.running_export(first, pipe, "--sqlite", self.db) as waiting:
            with open(pipe, "wb") as writer:
                self.export(other)
                writer.write(slow.read_bytes())
            self.assertEqual(waiting.wait(support.TIMEOUT_S), 0)
        self.assertEqual(self.count("runs"), 3)

    def test_a_killed_export_leaves_the_database_as_it_was(self):
        """A CSV file that is a pipe stalls the export between inserting and committing."""
        self.export(LOG)
        before = self.db.read_bytes()
        big = sample_runs.write(self.dir, 1, readings=range(100_000))
        pipe = self.dir / "register_samples.csv"
        os.mkfifo(pipe)
        with support.running_export(big, "--sqlite", self.db, "--csv", self.dir) as process:
            with open(pipe, "rb") as reader:
                reader.read(10_000)
                process.kill()
                process.wait()
        self.assertGreater(self.db.stat().st_size, len(before), "the kill came too early")
        self.assertEqual(support.query_value("SELECT count(*) FROM runs", self.db), 1)
        self.assertEqual(self.db.read_bytes(), before)
        self.export(big)
        self.assertEqual(self.count("runs"), 2)

    def test_two_outputs_cannot_share_a_path(self):
        result = support.fenceline("export", LOG, "--sqlite", self.db, "--perfetto", f"{self.dir}/./{self.db.name}",
                                   status=2)
        self.assertIn("--sqlite and --perfetto would both go to", result.stderr)
