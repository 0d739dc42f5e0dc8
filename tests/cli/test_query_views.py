"""The views that join frames and spans to threads, counters and jobs, and the functions beside them."""

import csv
import io
import random
import re
import shutil
import sqlite3
import unittest
from collections import Counter
from contextlib import closing
from itertools import product

import support

LOG = support.FIXTURES / "simulated-gpu.fln"
END = 3000
KINDS = ("frame", "span")


def shared(start, end, other_start, other_end):
    return max(0, min(end, other_end) - max(start, other_start))


class Views(unittest.TestCase):
    """Two runs of random rows over the same times, in a migrated database that stock SQLite reads."""

    @classmethod
    def setUpClass(cls):
        cls.path = shutil.copy(support.FIXTURES / "v1" / "runs.db", support.temp_dir(cls))
        support.fenceline("runs", cls.path, "--all", "--metrics-only")
        cls.db = sqlite3.connect(cls.path)
        cls.addClassCleanup(cls.db.close)
        cls.db.execute("DELETE FROM counter_totals")
        cls.db.execute("DELETE FROM gaps")
        cls.rows, cls.periods = {}, {kind: [] for kind in KINDS}
        cls.add("gaps", run_id=1, source="trace", from_ns=1000, to_ns=1100)
        for run in 1, 2:
            cls.fill(run, random.Random(run))
        cls.db.commit()

    @classmethod
    def add(cls, table, **row):
        cls.rows.setdefault((table, row["run_id"]), []).append(row)
        return cls.db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})",
                              list(row.values())).lastrowid

    @classmethod
    def fill(cls, run, rng):
        for number in range(60):
            start, length, pid = rng.randrange(0, END, 10), rng.choice((10, 50, 99, 700)), rng.choice((1, 2))
            times = {"run_id": run, "start_ns": start, "duration_ns": length, "pid": pid}
            cls.add("frames", frame_id=number, **times)
            cls.periods["frame"].append((run, number, start, start + length, pid))
            cls.periods["span"].append((run, cls.add("spans", tid=pid + 10, **times), start, start + length, pid + 10))
        cls.add("spans", run_id=run, start_ns=5, tid=11)
        for length in [10**12, *rng.choices((1, 9, 10, 99, 100, 999, 1000), k=300)]:
            cls.add("cpu_slices", run_id=run, start_ns=rng.randrange(END), duration_ns=length, tid=rng.randrange(5))
        cls.add("counter_totals", run_id=run, name="cycles")
        for instance in "ab":
            now = 100
            while now < END:
                length = rng.choice([40] * 30 + [600])
                now += length
                cls.add("counter_samples", run_id=run, name="cycles", instance=instance, ts_ns=now, interval_ns=length,
                        value=rng.choice([None, *range(20)]), enabled_ns=length, running_ns=length // 4)
        for number in range(80):
            submit, pid = rng.randrange(0, END, 10), rng.choice((1, 2))
            start, length = submit + rng.randrange(50), rng.randrange(90)
            cls.add("gpu_jobs", run_id=run, job_id=number, pid=pid, tid=10 + rng.choice((1, 2)), submit_ns=submit,
                    run_ns=submit, start_ns=start, done_ns=start + length, exec_ns=length,
                    suspect=int(number % 16 == 0), purpose="move" if number % 19 == 1 else None)

    def read(self, view, columns):
        return self.db.execute(f"SELECT run_id, {view.split('_')[0]}_id, {columns} FROM {view}").fetchall()

    def test_threads_are_clipped_whatever_their_length(self):
        for kind in KINDS:
            expected = Counter()
            for run, number, start, end, _ in self.periods[kind]:
                for s in self.rows["cpu_slices", run]:
                    expected[run, number, s["tid"]] += shared(start, end, s["start_ns"],
                                                              s["start_ns"] + s["duration_ns"])
            self.assertCountEqual(self.read(f"{kind}_threads", "tid, cpu_ns"),
                                  [(*key, ns) for key, ns in expected.items() if ns])

    def test_counters_are_prorated_and_unknown_where_a_value_is_missing(self):
        for kind in KINDS:
            found = {row[:2]: row[2:] for row in self.read(f"{kind}_counters", "estimate, covered, running")}
            self.assertEqual({row[0] is None for row in found.values()}, {True, False})
            for run, number, start, end, _ in self.periods[kind]:
                parts = [(s, ns) for s in self.rows["counter_samples", run]
                         if (ns := shared(start, end, s["ts_ns"] - s["interval_ns"], s["ts_ns"]))]
                if not parts:
                    self.assertNotIn((run, number), found)
                    continue
                estimate, covered, running = found[run, number]
                share = sum(ns for s, ns in parts if s["value"] is not None) / (2 * (end - start))
                self.assertAlmostEqual(covered, share)
                self.assertAlmostEqual(running, 0.25)
                if share < 1:
                    self.assertIsNone(estimate)
                else:
                    self.assertAlmostEqual(estimate, sum(s["value"] * ns / s["interval_ns"] for s, ns in parts))

    def test_gpu_time_counts_overlaps_once_and_leaves_doubt_out(self):
        for kind, key in zip(KINDS, ("pid", "tid")):
            expected = []
            for run, number, start, end, owner in self.periods[kind]:
                own = [j for j in self.rows["gpu_jobs", run] if j[key] == owner and not j["purpose"]]
                submitted = [j for j in own if start <= j["submit_ns"] < end]
                sure = [j["exec_ns"] for j in submitted if not j["suspect"]]
                busy = {ns for j in own for ns in range(j["start_ns"], j["done_ns"]) if start <= ns < end}
                doubt = any(j["suspect"] and shared(start, end, j["run_ns"], j["done_ns"]) for j in own)
                expected.append((run, number, len(submitted), sum(sure) if sure or not submitted else None,
                                 len(submitted) - len(sure), None if doubt else len(busy)))
            self.assertCountEqual(self.read(f"{kind}_gpu", "jobs, exec_ns, left_out, busy_ns"), expected)

    def test_an_unfinished_job_is_ended_only_by_a_later_fence_of_its_own_context(self):
        self.addCleanup(self.db.rollback)
        self.db.execute("INSERT INTO frames (run_id, frame_id, pid, start_ns, duration_ns) VALUES (1, 99, 9, 500, 100)")
        job = ("REPLACE INTO gpu_jobs (run_id, job_id, pid, context, seqno, submit_ns, done_ns, suspect)"
               " VALUES (1, ?, 9, ?, ?, 10, ?, 0)")
        for context, own, other, busy_ns in (4, 1, 2, 0), (4, 2, 1, None), (4, None, 2, None), (None, None, None, None):
            self.db.executemany(job, [(100, context, own, None), (101, context, other, 20)])
            self.assertEqual(self.db.execute("SELECT start_ns, duration_ns, busy_ns FROM frame_gpu"
                                             " WHERE frame_id = 99").fetchall(), [(500, 100, busy_ns)])

    def test_choosing_a_run_spares_the_work_on_the_others(self):
        def steps(sql):
            calls = []
            self.db.set_progress_handler(lambda: calls.append(1), 100)
            self.db.execute(sql).fetchall()
            return len(calls)

        self.addCleanup(self.db.set_progress_handler, None, 0)
        for kind, subject in product(KINDS, ("threads", "counters", "gpu")):
            everything = f"SELECT * FROM {kind}_{subject}"
            self.assertLess(steps(f"{everything} WHERE run_id = 2"), 0.65 * steps(everything), everything)

    def test_a_span_that_touches_a_gap_is_suspect(self):
        self.assertCountEqual(self.read("span_gpu", "suspect"), [
            (run, number, run == 1 and start < 1100 and end > 1000)
            for run, number, start, end, _ in self.periods["span"]])

    def test_a_range_of_times_uses_an_index_with_or_without_run_id(self):
        inner = ("cpu_slices", "start_ns"), ("spans", "start_ns"), ("trace_events", "ts_ns")
        for (table, column), outer, run in product(inner, ("frames", "gpu_jobs", "spans", "frame_path"),
                                                   ("", "t.run_id = f.run_id AND")):
            plan = self.db.execute(f"EXPLAIN QUERY PLAN SELECT * FROM {table} t JOIN {outer} f"
                                   f" ON {run} t.{column} BETWEEN f.start_ns AND f.start_ns + 5").fetchall()
            self.assertRegex(str(plan), rf"{table}_by_time \(\S*run_id\S* AND {column}>\? AND {column}<\?\)")

    def test_the_manuals_joins_agree_on_a_capture_and_its_export(self):
        capture = support.shared_data("amdgpu/steamvr.dat")
        path = support.temp_dir(self) / "capture.db"
        support.fenceline("export", capture, "--events", "--sqlite", path)
        manual = (support.ROOT / "docs" / "queries.md").read_text()
        joins = re.findall(r"(?s)```sql\n-- (?:Who|How)[^\n]*\n(.*?)```", manual)
        self.assertEqual(len(joins), 2)
        for join in [*joins, "SELECT * FROM frame_gpu"]:
            found = Counter(support.rows(join, capture))
            self.assertTrue(found)
            self.assertEqual(found, Counter(support.rows(join, path)))

    def test_an_input_gets_only_the_indexes_for_its_ranges(self):
        built = "SELECT (SELECT count(*) FROM sqlite_master WHERE name GLOB 'markers_*'), count(*) FROM vblanks v"
        for condition, count in ("m.ts_ns BETWEEN v.seq AND v.seq + 5", 1), ("m.run_id = v.run_id AND tid = seq", 0):
            self.assertEqual(support.rows(f"{built} CROSS JOIN markers m ON {condition}", LOG)[0][0], count)
        self.assertEqual(support.rows("SELECT (SELECT count(*) FROM sqlite_master WHERE name GLOB 'job_*'), count(*)"
                                      " FROM vblanks JOIN gpu_jobs ON submit_ns BETWEEN ts_ns AND ts_ns + 5",
                                      LOG)[0][0], 1)


class Functions(unittest.TestCase):
    def test_overlap(self):
        found = support.rows("WITH n AS (SELECT value AS v FROM generate_series(0, 3))"
                             " SELECT overlap(a.v, b.v, c.v, d.v) FROM n a, n b, n c, n d"
                             " ORDER BY a.v, b.v, c.v, d.v", LOG)
        self.assertEqual(found, [(len({*range(a, a + b)} & {*range(c, c + d)}),)
                                 for a, b, c, d in product(range(4), repeat=4)])
        self.assertEqual(support.rows(f"SELECT overlap(1, NULL, 1, 2), overlap({2**62}, 3, {2**62 + 2}, 9),"
                                      " overlap(0, 1.5, 1, 1)", LOG), [(None, 1, 0.5)])

    def test_series(self):
        for arguments, values in (("1, 10, 4", [1, 5, 9]), ("3, 1, -1", [3, 2, 1]), ("3, 1", []), ("1, NULL", []),
                                  (f"{2**63 - 1}, {2**63 - 1}", [2**63 - 1]), ("run_id, 2e0", [1, 2])):
            self.assertEqual(support.rows(f"SELECT value FROM generate_series({arguments}), runs", LOG),
                             [(value,) for value in values])

    def test_regexp(self):
        self.assertEqual(support.rows(r"SELECT 'gfx_1' REGEXP '^(gfx|sdma)\w[0-9]+$', 'Gfx' REGEXP 'gfx',"
                                      " 'é' REGEXP '^.$', NULL REGEXP 'a'", LOG), [(1, 0, 1, None)])

    def test_mistakes_are_named(self):
        for sql, saying in ((r"'1' REGEXP '\d'", "[0-9]"), ("'1' REGEXP '('", "no POSIX extended pattern"),
                            ("overlap('a', 1, 1, 1)", "takes numbers"), ("* FROM generate_series(1)", "a stop"),
                            ("* FROM generate_series(1, 2, 0)", "other than 0"),
                            ("* FROM generate_series(1, 2, 0.5)", "whole numbers")):
            self.assertIn(saying, support.fenceline("query", f"SELECT {sql}", LOG, status=2).stderr)


class Reference(unittest.TestCase):
    def listed(self, *args):
        return list(csv.DictReader(io.StringIO(support.fenceline("query", *args, "--format", "csv").stdout)))

    def test_tables_are_those_of_a_database(self):
        listed = self.listed("--tables")
        with closing(support.export(self, LOG)) as db:
            stored = [tuple(row) for row in db.execute(
                "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
                " WHERE t.name NOT GLOB 'sqlite_*'")]
        self.assertCountEqual([(row["table"], row["column"]) for row in listed if row["column"]], stored)
        for row in listed:
            self.assertTrue(row["meaning"], row)
            self.assertEqual(row["unit"] == "ns", row["column"].endswith("_ns"), row)

    def test_names_select(self):
        self.assertEqual({row["table"] for row in self.listed("--tables", "span_*", LOG)},
                         {"span_threads", "span_counters", "span_gpu"})
        self.assertEqual([(row["name"], row["unit"], row["better"])
                          for row in self.listed("--metrics", "frame.fps", "counter.cycles")],
                         [("frame.fps", "fps", "more"), ("counter.*", "", "less")])
        self.assertIn("no table 'jobs'", support.fenceline("query", "--tables", "jobs", status=2).stderr)
