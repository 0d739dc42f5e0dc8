"""However the pieces of a recording are given or exported, no job counts twice."""

import csv
import gzip
import itertools
import shutil
import sqlite3
import unittest

import support
from support import rows, sample_runs
from support.pieces import MS, piece
from support.sample_runs import select

FIXTURES = [support.FIXTURES / "v1" / f"piece.00000{n}.fln" for n in (1, 2)]
EVENTS = 6  # in each piece


def read_table(dataset, table):
    """The rows of every partition, as dictionaries of text."""
    found = []
    for path in sorted(dataset.glob(f"run_id=*/{table}.csv.gz")):
        with gzip.open(path, "rt", newline="") as file:
            found += csv.DictReader(file)
    return found


class Pieces(unittest.TestCase):
    """Four pieces, whose watermarks lag behind their records as a recorder's do."""

    @classmethod
    def setUpClass(cls):
        cls.pieces = support.temp_dir(cls)
        for n in range(1, 5):
            (cls.pieces / f"{n}.fln").write_bytes(b"".join(piece(2 * n - 2, 2, last=n == 4, lag_ns=200 * MS)))

    def setUp(self):
        self.dir = support.temp_dir(self)
        self.db, self.dataset = self.dir / "runs.db", self.dir / "dataset"

    def files(self, numbers):
        return [self.pieces / f"{n}.fln" for n in numbers]

    def export(self, numbers, *args, **options):
        return support.fenceline("export", *self.files(numbers), *args, **options)

    def check_every_pair(self, count, combine):
        """`combine` takes stored pieces and new ones, and gives each run's events, or None if it was refused.

        The expected result comes from the sets of piece numbers.
        """
        sets = [set(each) for size in range(1, count + 1) for each in itertools.combinations(range(1, count + 1), size)]
        for stored, new in itertools.product(sets, sets):
            if stored <= new or new <= stored:
                expected = [EVENTS * len(stored | new)]
            else:
                expected = None if stored & new else sorted([EVENTS * len(stored), EVENTS * len(new)])
            with self.subTest(stored=stored, new=new):
                self.assertEqual(combine(stored, new), expected)

    def database_of(self, numbers):
        path = self.dir / f"{sorted(numbers)}.db"
        if not path.exists():
            self.export(numbers, "--sqlite", path)
        return path


class Databases(Pieces):
    def test_a_second_piece_replaces_the_stored_run(self):
        """The fixtures have 160 and 114 jobs."""
        support.fenceline("export", FIXTURES[0], "--sqlite", self.db)
        self.assertIn("replaces it", support.fenceline("export", *FIXTURES, "--sqlite", self.db).stderr)
        self.assertEqual(select(self.db, "SELECT run_id, count(*) FROM gpu_jobs GROUP BY 1"), [(1, 274)])
        before = self.db.read_bytes()
        for path in FIXTURES:
            self.assertIn("as part of run 1", support.fenceline("export", path, "--sqlite", self.db).stderr)
        self.assertEqual(self.db.read_bytes(), before)

    def test_every_choice_of_pieces_after_every_other(self):
        def combine(stored, new):
            shutil.copy(self.database_of(stored), self.db)
            result = self.export(new, "--sqlite", self.db, status=None)
            if result.returncode == 0:
                return [events for (events,) in select(self.db, "SELECT events FROM runs ORDER BY 1")]
            self.assertRegex(result.stderr, "overlaps run 1.*all the pieces together.*runs DB 1 --remove")
            self.assertEqual(self.db.read_bytes(), self.database_of(stored).read_bytes())
            return None
        self.check_every_pair(4, combine)

    def test_the_replacement_has_the_rows_of_a_single_export(self):
        for numbers in [1], [3], [1, 2, 3]:
            self.export(numbers, "--sqlite", self.db, "--events", "--name", "game")
        self.export([1, 2, 3], "--sqlite", self.dir / "once.db", "--events", "--name", "game")
        for table in sample_runs.table_names():
            self.assertCountEqual(*(select(path, f"SELECT * FROM {table}") for path in (self.db, self.dir / "once.db")))

    def test_the_replacement_keeps_labels_and_name_unless_they_are_given(self):
        self.export([1], "--sqlite", self.db, "-l", "branch=main", "-l", "state=early", "-l", "first=yes")
        self.export([2], "--sqlite", self.db, "-l", "branch=other", "-l", "second=yes")
        support.fenceline("runs", self.db, "1", "--rename", "soak")
        self.export([1, 2], "--sqlite", self.db, "-l", "state=done")
        self.assertEqual(dict(select(self.db, "SELECT key, value FROM run_labels")),
                         {"branch": "main", "state": "done", "first": "yes", "second": "yes"})
        self.assertEqual(select(self.db, "SELECT run_id, name FROM runs"), [(1, "soak")])
        self.export([1, 2, 3], "--sqlite", self.db, "--name", "final")
        self.assertEqual(select(self.db, "SELECT run_id, name FROM runs"), [(1, "final")])

    def test_a_whole_copy_replaces_a_cut_one_and_not_the_reverse(self):
        whole, cut = self.pieces / "1.fln", self.dir / "cut.fln"
        for lost_blocks in 1, 2:
            cut.write_bytes(b"".join(piece(0, 2, lag_ns=200 * MS)[:-lost_blocks]))
            self.db.unlink(missing_ok=True)
            for path in cut, whole, cut:
                support.fenceline("export", path, "--sqlite", self.db)
            self.assertEqual(select(self.db, "SELECT events, damaged FROM runs"), [(EVENTS, 0)])

    def test_a_converted_piece_is_part_of_its_recording(self):
        support.fenceline("convert", *self.files([2]), "-o", self.dir / "2.fln")
        self.export([1, 2, 3], self.dir / "2.fln", "--sqlite", self.db)
        support.fenceline("export", self.dir / "2.fln", "--sqlite", self.db)
        self.assertEqual(select(self.db, "SELECT events FROM runs"), [(3 * EVENTS,)])

    def test_exporting_again_repairs_a_database_that_counts_jobs_twice(self):
        """Release 0.1.0 kept both runs."""
        self.export([1], "--sqlite", self.db)
        database = sqlite3.connect(self.db)
        database.executescript("UPDATE runs SET uuid = 'hidden'")
        self.export([1, 2], "--sqlite", self.db)
        database.executescript("UPDATE runs SET uuid = (SELECT uuid FROM runs WHERE run_id = 2)")
        database.close()
        self.export([1, 2], "--sqlite", self.db)
        self.assertEqual(select(self.db, "SELECT run_id, events FROM runs"), [(1, 2 * EVENTS)])


class Datasets(Pieces):
    def test_every_choice_of_pieces_after_every_other(self):
        def combine(stored, new):
            original = self.dir / str(sorted(stored))
            if not original.exists():
                self.export(stored, "--dataset", original)
            shutil.rmtree(self.dataset, ignore_errors=True)
            shutil.copytree(original, self.dataset)
            result = self.export(new, "--dataset", self.dataset, status=None)
            self.assertEqual(list(self.dataset.glob(".*")), [])
            if result.returncode == 0:
                return sorted(int(run["events"]) for run in read_table(self.dataset, "runs"))
            self.assertRegex(result.stderr, "overlaps .*run_id=.*remove that directory")
            self.assertEqual(read_table(self.dataset, "runs"), read_table(original, "runs"))
            return None
        self.check_every_pair(3, combine)

    def test_the_replacement_keeps_labels_and_name(self):
        labels = {f"k{n}": text for n, text in enumerate(sample_runs.AWKWARD_TEXTS)}
        support.fenceline("export", FIXTURES[0], "--dataset", self.dataset, "--name", 'a, "b"',
                          *(f"--label={key}={text}" for key, text in labels.items()))
        before = {row["key"]: row["value"] for row in read_table(self.dataset, "run_labels")}
        support.fenceline("export", *FIXTURES, "--dataset", self.dataset, "-l", "k0=new")
        self.assertEqual({row["key"]: row["value"] for row in read_table(self.dataset, "run_labels")},
                         {**before, **labels, "k0": "new"})
        self.assertEqual([run["name"] for run in read_table(self.dataset, "runs")], ['a, "b"'])
        self.assertEqual(len(read_table(self.dataset, "gpu_jobs")), 274)

    def test_a_large_dataset_is_searched_through_its_index(self):
        self.export([1], "--dataset", self.dataset)
        other = self.dir / "other"
        support.fenceline("export", sample_runs.write(self.dir, 1), "--dataset", other)
        for number in range(100):
            (self.dataset / f"run_id={number}").symlink_to(next(other.iterdir()))
        self.export([1, 2], "--dataset", self.dataset)
        calls = self.dir / "calls"
        support.run(support.require_tool("strace"), "-fo", calls, "-e", "openat", "-E", "ASAN_OPTIONS=detect_leaks=0",
                    support.FENCELINE, "export", *self.files([1, 2, 3]), "--dataset", self.dataset)
        self.assertNotRegex(calls.read_text(), r"run_id=\d\d?/")
        (self.dataset / ".index").write_text("not an index\n")
        self.export([1, 2, 3, 4], "--dataset", self.dataset)
        self.assertEqual([run["events"] for run in read_table(self.dataset, "runs") if run["events"] != "0"],
                         [str(4 * EVENTS)])

    def test_a_refusal_by_the_database_leaves_the_dataset_alone(self):
        self.export([1, 2], "--sqlite", self.db)
        self.export([2], "--dataset", self.dataset)
        self.export([2, 3], "--sqlite", self.db, "--dataset", self.dataset, status=2)
        self.assertEqual([run["events"] for run in read_table(self.dataset, "runs")], [str(EVENTS)])


class MixedInputs(Pieces):
    def test_a_query_over_a_database_and_every_choice_of_pieces(self):
        def combine(stored, new):
            query = ("query", "SELECT events FROM runs ORDER BY 1", "-f", "csv")
            results = [support.fenceline(*query, *inputs, status=None)
                       for inputs in ([self.database_of(stored), *self.files(new)],
                                      [*self.files(new), self.database_of(stored)])]
            self.assertEqual(results[0].stdout, results[1].stdout)
            if results[0].returncode == 0:
                return [int(events) for events in results[0].stdout.split()[1:]]
            self.assertIn("overlaps", results[0].stderr)
            return None
        self.check_every_pair(3, combine)

    def test_a_replaced_run_leaves_no_jobs_behind(self):
        support.fenceline("export", FIXTURES[0], "--sqlite", self.db)
        self.assertEqual(rows("SELECT count(*) FROM gpu_jobs", self.db, *FIXTURES), [(274,)])

    def test_csv_of_a_pipe_and_files_counts_each_job_once(self):
        for inputs in ["-", *FIXTURES], [*FIXTURES, "-"]:
            support.fenceline("export", *inputs, "--csv", self.dir, input=FIXTURES[0].read_bytes(), text=False)
            with open(self.dir / "gpu_jobs.csv", newline="") as file:
                self.assertEqual([job["run_id"] for job in csv.DictReader(file)], ["1"] * 274)

    def test_compare_judges_the_longest_and_refuses_an_overlap(self):
        compare = ("compare", "--budget", "wall.time>=6s", "--new")
        support.fenceline(*compare, *self.files([1, 2, 3]), self.database_of([2]))
        self.assertIn("overlaps", support.fenceline(*compare, *self.files([1, 2]), self.database_of([2, 3]),
                                                    status=2).stderr)
