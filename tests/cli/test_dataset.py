"""export --dataset, read by hand. tests/fleet reads it with the real engines."""

import concurrent.futures
import gzip
import os
import re
import unittest

import support
from support import sample_runs

LOG = support.FIXTURES / "simulated-gpu.fln"
CELL = re.compile(r'(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])')


def read_table(partition, table):
    """The header, then the rows. The csv module cannot tell NULL from empty text."""
    rows = [[]]
    text = gzip.decompress((partition / f"{table}.csv.gz").read_bytes()).decode()
    header, body = text.split("\n", 1)
    for match in CELL.finditer(body):
        quoted, bare, end = match.groups()
        if quoted is not None:
            rows[-1].append(quoted.replace('""', '"'))
        else:
            rows[-1].append((int if bare.lstrip("-").isdigit() else float)(bare) if bare else None)
        if end == "\n":
            rows.append([])
    return header.split(","), [tuple(row) for row in rows[:-1]]


class Dataset(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)
        self.dataset = self.dir / "farm" / "runs"

    def export(self, *args, **options):
        return support.fenceline("export", *args, "--dataset", self.dataset, **options)

    def snapshot(self):
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
                for path in self.dataset.rglob("*")}

    def test_it_holds_what_the_database_holds(self):
        database = support.export(self, LOG, "--events", "--dataset", self.dataset)
        (partition,) = self.dataset.iterdir()
        for table in sample_runs.table_names():
            cursor = database.execute(f"SELECT * FROM {table}")
            header, rows = read_table(partition, table)
            self.assertEqual(header, [column[0] for column in cursor.description][1:])
            self.assertCountEqual(rows, [tuple(row)[1:] for row in cursor], table)

    def test_text_and_wide_integers_are_exact(self):
        self.export(sample_runs.write_awkward(self.dir, 1))
        (partition,) = self.dataset.iterdir()
        self.assertCountEqual([value for _, value in read_table(partition, "run_labels")[1]],
                              sample_runs.AWKWARD_TEXTS)
        header, rows = read_table(partition, "register_samples")
        self.assertEqual([row[header.index("raw")] for row in rows],
                         [0, 2**53 + 1, 2**63 - 1, -2**63, -1])

    def test_the_run_id_is_the_documented_hash(self):
        self.export(sample_runs.write(self.dir, 7, start_ns=10))
        fnv = 14695981039346656037
        for byte in f"{sample_runs.uuid_of(7)} 10 11".encode():
            fnv = (fnv ^ byte) * 1099511628211 % 2**64
        self.assertEqual(os.listdir(self.dataset), [f"run_id={fnv % 2**63}"])

    def test_the_same_run_again_changes_nothing(self):
        self.export(LOG)
        before = self.snapshot()
        self.assertIn("already in the dataset", self.export(LOG, "--label", "a=b").stderr)
        self.assertEqual(self.snapshot(), before)

    def test_metrics_only_leaves_detail_tables_empty(self):
        self.export(LOG, "--metrics-only")
        (partition,) = self.dataset.iterdir()
        self.assertEqual(read_table(partition, "gpu_jobs")[1], [])
        self.assertTrue(read_table(partition, "metrics")[1])

    def test_parallel_writers_need_no_coordination(self):
        logs = [sample_runs.write(self.dir, number) for number in range(8)]
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            results = list(pool.map(lambda log: self.export(log, LOG), logs))
        self.assertEqual(sum("already" in result.stderr for result in results), 7)
        self.assertCountEqual([read_table(path, "runs")[1][0][1] for path in self.dataset.iterdir()],
                              [*(log.name for log in logs), "simulated-gpu"])

    def test_a_killed_export_publishes_nothing(self):
        """A CSV file that is a pipe stalls the export after the partition is written."""
        big = sample_runs.write(self.dir, 1, readings=range(50_000))
        pipe = self.dir / "register_samples.csv"
        os.mkfifo(pipe)
        with support.running_export(big, "--dataset", self.dataset, "--csv", self.dir) as process:
            with open(pipe, "rb") as reader:
                reader.read(10_000)
                process.kill()
                process.wait()
        self.assertEqual([name[0] for name in os.listdir(self.dataset)], ["."])
        self.export(big)
        (partition,) = self.dataset.glob("run_id=*")
        self.assertEqual(len(read_table(partition, "register_samples")[1]), 50_000)

    def test_a_failed_export_leaves_nothing(self):
        (self.dir / "gpu_jobs.csv").symlink_to("/dev/full")
        self.assertIn("No space", self.export(LOG, "--csv", self.dir, status=2).stderr)
        self.assertEqual(os.listdir(self.dataset), [])

    def test_a_file_is_no_dataset(self):
        self.dataset = sample_runs.write(self.dir, 1)
        self.assertIn("Not a directory", self.export(LOG, status=2).stderr)

    def test_the_definitions_are_up_to_date(self):
        schemas = support.ROOT / "schemas"
        for engine in ("spark", "duckdb"):
            fresh = support.run("awk", "-v", f"engine={engine}", "-f", schemas / "fleet.awk",
                                schemas / "tables.sql").stdout
            self.assertEqual((schemas / "fleet" / f"{engine}.sql").read_text(), fresh, "run make docs")
