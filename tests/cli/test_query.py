"""fenceline query: its inputs, functions, files and parameters, and every named query."""

import csv
import io
import json
import math
import random
import statistics
import unittest
from fractions import Fraction

import support
from support import logfile
from support.records import series
from support.trace_text import BASE_US, fence, ioctl, line, run

MS = 10**6
T0 = BASE_US * 1000
MIB_PER_LINE = b"6.103515625e-5"  # the kernel's scale for cas_count_read: 64 / 2**20


def rows(*args, columns=None):
    return [tuple(row[name] for name in columns.split()) if columns else tuple(row.values())
            for row in support.query(*args)]


def job(context, seqno, submit_us, run_us, done_us, task):
    events = [(run_us, run(run_us, context, seqno)), (done_us, fence(done_us, context, seqno))]
    return events + ([(submit_us, ioctl(submit_us, context, seqno, task=task))] if task else [])


class Query(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)

    def trace(self, name, stretch=1, more=()):
        """The game executes for 100 and 300 us, the desktop for 50 after waiting 70, nobody for 50."""
        jobs = [(9, 1, 0, 10, 110, "game-100"), (19, 1, 30, 40, 160, "desktop-200"),
                (9, 2, 200, 220, 520, "game-100"), (29, 1, 600, 600, 650, None)]
        events = [event for context, seqno, *times, task in jobs
                  for event in job(context, seqno, *(stretch * us for us in times), task)]
        path = self.dir / name
        path.write_text("".join(text + "\n" for _, text in sorted([*events, *more])))
        return path

    def log(self, name, definitions, records):
        records = sorted(records, key=lambda record: record["ts_ns"])
        definitions = [*definitions, {"type": "start", "ts_ns": records[0]["ts_ns"]}]
        records.append({"type": "end", "ts_ns": records[-1]["ts_ns"]})
        path = self.dir / name
        path.write_bytes(logfile.write(definitions, records))
        return path

    def database(self, *args):
        support.fenceline("export", *args, "--sqlite", self.dir / "runs.db")
        return self.dir / "runs.db"

    def refuse(self, *args, saying, **options):
        result = support.fenceline("query", *args, status=2, **options)
        self.assertIn(saying, result.stderr)
        self.assertEqual(result.stdout, "")


class Inputs(Query):
    JOBS = "SELECT run_id, name, sum(exec_ns) FROM gpu_jobs JOIN runs USING (run_id) GROUP BY 1"

    def test_logs_and_databases_go_together_and_stay_unchanged(self):
        db = self.database(self.trace("b", 2), self.trace("c", 3))
        before = db.read_bytes()
        self.assertEqual(rows(self.JOBS, self.trace("a"), db, self.trace("d", 4)),
                         [(n, name, n * 500_000) for n, name in enumerate("abcd", 1)])
        self.assertEqual(db.read_bytes(), before)

    def test_a_run_given_twice_counts_once(self):
        a, copy, b = self.trace("a"), self.trace("copy"), self.trace("b", 2)
        db = self.database(a, b)
        for inputs in ([a, copy, b], [a, db], [db, b], [db, db]):
            with self.subTest(inputs):
                result = support.fenceline("query", "SELECT count(*), sum(exec_ns) FROM gpu_jobs", *inputs, "-f", "csv")
                self.assertEqual(result.stdout.split()[-1], "8,1500000")
                self.assertIn("left out", result.stderr)

    def test_runs_stored_without_a_table_are_mentioned(self):
        self.database(self.trace("a"), "--metrics-only")
        db = self.database(self.trace("b", 2))
        for inputs in ([db], [db, self.trace("c", 3)]):
            for sql in ("@slowest-jobs", "@during-slowest", "@bandwidth", self.JOBS):
                self.assertIn("1 of 2 runs, stored as metrics only", support.fenceline("query", sql, *inputs).stderr)
            self.assertIn("--events", support.fenceline("query", "SELECT * FROM cpu_slices", *inputs).stderr)
            for sql in ("@gpu-holders", "@blockers"):
                self.assertEqual(support.fenceline("query", sql, *inputs).stderr, "")

    def test_csv_keeps_text_as_text_and_numbers_as_numbers(self):
        texts = ["=1+1", "+1", "-5", "@SUM(A1)", "\tx", "\rx"]
        sql = "SELECT -5 AS \"=a\", -0.25, 'a,\"b', " + ", ".join(f"'{text}'" for text in texts)
        output = support.fenceline("query", sql, self.trace("a"), "-f", "csv", text=False).stdout.decode()
        header, row = csv.reader(io.StringIO(output, newline=""))
        self.assertEqual(header[0], "'=a")
        self.assertEqual(row, ["-5", "-0.25", 'a,"b', *("'" + text for text in texts)])


class Functions(Query):
    def over(self, expressions, values):
        table = ", ".join(f"({'NULL' if value is None else repr(value)})" for value in values)
        return rows(f"WITH t (x) AS (VALUES {table}) SELECT {expressions} FROM t", self.trace("a"))

    def test_percentiles_are_exact_nearest_ranks(self):
        values = [2**63 - 1 - n for n in range(2999)] + [-2**63]
        random.Random(1).shuffle(values)
        percents = ["0", "0.001", "1.1", "50", "95", "99.9", "100"]
        expected = [sorted(values)[max(math.ceil(Fraction(p) * 30), 1) - 1] for p in percents]
        self.assertEqual(self.over(", ".join(f"percentile(x, {p})" for p in percents), values), [tuple(expected)])

    def test_null_is_skipped_and_too_few_values_give_null(self):
        self.assertEqual(self.over("median(x)", [4, None, 1.5, 3, 2.5]), [(2.5,)])
        self.assertEqual(self.over("median(x), percentile(x, 5), stddev(x)", [None]), [(None, None, None)])
        self.assertEqual(self.over("median(x), stddev(x)", [7]), [(7, None)])

    def test_stddev_is_of_a_sample_however_large_the_values(self):
        values = [2, 4, 4, 4, 5, 5, 7, 9]
        for offset in (0, 0.5, 2**62):
            self.assertAlmostEqual(self.over("stddev(x)", [offset + v for v in values])[0][0], statistics.stdev(values))

    def test_moving_windows(self):
        values = [5, 1, 9, 9, 2, 7, 3]
        self.assertEqual(self.over("median(x) OVER (ROWS 2 PRECEDING)", values),
                         [(statistics.median_low(values[max(i - 2, 0):i + 1]),) for i in range(len(values))])

    def test_bad_arguments(self):
        for call, saying in [("percentile(1, 101)", "0 to 100"), ("percentile(1, NULL)", "0 to 100"),
                             ("percentile(1, job_id)", "same p"), ("median(status)", "text")]:
            self.refuse(f"SELECT {call} FROM gpu_jobs", self.trace("a"), saying=saying)


class Text(Query):
    SQL = "-- it's a comment\nSELECT\u00a0'é\u00a0😀' AS a, /*/ ' */\n\tcount(*) AS n FROM gpu_jobs; -- done\n"

    def test_files_as_people_save_them(self):
        path, trace = self.dir / "saved.sql", self.trace("a")
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
            for end in ("\n", "\r\n", "\r"):
                path.write_bytes(self.SQL.replace("\n", end).encode(encoding))
                for source in (path, "-"):
                    with self.subTest((encoding, end, source)):
                        result = support.fenceline("query", "--file", source, trace, "-f", "json",
                                                   input=path.read_bytes(), text=False)
                        self.assertEqual(json.loads(result.stdout), [{"a": "é\u00a0😀", "n": 4}])

    def test_unusable_files(self):
        path, trace = self.dir / "saved.sql", self.trace("a")
        self.refuse("--file", path, trace, saying="saved.sql")
        self.refuse("--file", "-", "-", saying="both")
        self.refuse("--file", "-", trace, saying="empty")
        self.refuse("--file", self.database(trace), trace, saying="not text")
        path.write_bytes("-- é\nSELECT 'é'".encode("cp1252"))
        self.refuse("--file", path, trace, saying="line 2 is not UTF-8")

    def test_parameters_are_values_and_keep_their_spelling(self):
        given = {"-7": -7, "0.5": 0.5, "007": "007", "1.10": "1.10", "12e45": "12e45", "": "", "a='b';--": "a='b';--"}
        sql = "SELECT " + ", ".join(f":p{i}" for i in range(len(given)))
        self.assertEqual(rows(sql, self.trace("a"), *(f"--param=p{i}={text}" for i, text in enumerate(given))),
                         [tuple(given.values())])
        self.assertIn("is text", support.fenceline("query", "SELECT :n", self.trace("a"), "-p", "n=1e6").stderr)

    def test_mistakes(self):
        for args, saying in [("@trend", "--param metric="), ("@trends", "@slowest-jobs"),
                             ("@slowest-jobs -p limt=1", "limit"), ("@slowest-jobs -p limit=ten", "whole number"),
                             ("@slowest-jobs -p by=time", "hw_queue"), ("@slowest-jobs -p limit", "NAME=VALUE"),
                             ("@slowest-jobs -p limit=1 -p limit=2", "twice"), ("SELECT(?)", ":NAME")]:
            self.refuse(*args.split(), self.trace("a"), saying=saying)

    def test_every_query_is_listed_documented_and_shown(self):
        listing = support.fenceline("query", "--list").stdout
        self.assertRegex(listing, r"metric .*required")
        for path in (support.ROOT / "schemas" / "queries").glob("*.sql"):
            self.assertIn(f"@{path.stem}\n  {path.read_text().splitlines()[0][3:]}\n", listing)
            self.assertIn(f"`@{path.stem}`", (support.ROOT / "docs" / "queries.md").read_text())
            self.assertEqual(support.fenceline("query", "--show", f"@{path.stem}").stdout, path.read_text())

    def test_a_saved_query_keeps_its_defaults(self):
        sql = support.fenceline("query", "--show", "@slowest-jobs").stdout
        result = support.fenceline("query", "--file", "-", self.trace("a"), "-f", "json", input=sql)
        self.assertEqual([row["latency_ns"] for row in json.loads(result.stdout)], [320_000, 130_000, 110_000])


def counts(number, step_ns, changes, running=1):
    return [{"type": "counter", "ts_ns": T0 + i * step_ns, "series": number, "raw": sum(changes[:i]),
             "enabled_ns": i * step_ns, "running_ns": int(i * step_ns * running)} for i in range(len(changes) + 1)]


class Named(Query):
    def test_gpu_holders(self):
        self.assertEqual(rows("@gpu-holders", self.trace("a"), self.trace("b", 2),
                              columns="run process jobs exec_ns share"),
                         [(name, process, jobs, us * 1000 * stretch, us / 500) for name, stretch in (("a", 1), ("b", 2))
                          for process, jobs, us in (("game", 2, 400), (None, 1, 50), ("desktop", 1, 50))])

    def test_blockers(self):
        self.assertEqual(rows("@blockers", self.trace("a"), self.trace("b", 2),
                              columns="run waiter holder jobs hw_queue_ns sw_queue_ns"),
                         [("a", "desktop", "game", 1, 70_000, 10_000), ("b", "desktop", "game", 1, 140_000, 20_000)])

    def test_slowest_jobs(self):
        a, b = self.trace("a"), self.trace("b", 2)
        self.assertEqual(rows("@slowest-jobs", a, b, "-p", "limit=2", columns="run latency_ns"),
                         [("a", 320_000), ("a", 130_000), ("b", 640_000), ("b", 260_000)])
        self.assertEqual(rows("@slowest-jobs", a, "-p", "limit=1", "-p", "by=hw_queue", columns="process blocked_by"),
                         [("desktop", "game")])
        self.assertEqual(rows("@slowest-jobs", a, "-p", "process=game", "-p", "by=exec", columns="exec_ns"),
                         [(300_000,), (100_000,)])

    def test_suspect_jobs_are_set_apart(self):
        lost = [(5000, line(5000, "tracing_mark_write: before")), (5001, "CPU:0 [LOST 9 EVENTS]")]
        trace = self.trace("a", more=job(9, 3, 1000, 1010, 9000, "game-100") + lost)
        self.assertEqual(rows("@slowest-jobs", trace, columns="latency_ns")[0], (320_000,))
        self.assertEqual(rows("@gpu-holders", trace, columns="process exec_ns suspect_jobs")[0], ("game", 400_000, 1))

    def test_a_real_capture(self):
        capture = support.shared_data("amdgpu/steamvr.dat")
        self.assertEqual(rows("@gpu-holders", capture, columns="process jobs exec_ns"),
                         [("vrcompositor", 426, 1084214850), ("Xorg", 213, 76006548), (None, 2, 82814)])
        self.assertEqual(rows("@blockers", capture, columns="waiter holder jobs hw_queue_ns")[0],
                         ("Xorg", "vrcompositor", 213, 691283221))
        self.assertEqual(rows("@slowest-jobs", capture, columns="latency_ns")[0], (5195838,))
        self.assertEqual(rows("SELECT median(latency_ns), percentile(latency_ns, 95), percentile(latency_ns, 99) "
                              "FROM gpu_jobs WHERE timeline = 'gfx' AND NOT suspect", capture),
                         [(3609891, 5145049, 5170454)])

    def test_trend(self):
        self.database(self.trace("a"), "--metrics-only", "-l", "commit=0123", "-l", "branch=main")
        self.database(self.trace("b", 2), "-l", "commit=beef", "-l", "branch=next")
        db = self.database(self.threads())
        trend = ("@trend", db, "-p", "metric=gpu.exec.max")
        self.assertEqual(rows(*trend, columns="label value"), [("0123", 300_000), ("beef", 600_000), (None, None)])
        self.assertEqual(rows(*trend, "-p", "scope=desktop", "-p", "label=branch", "-p", "only=branch=next",
                              columns="label value unit"), [("next", 100_000, "ns")])

    def test_trend_puts_an_undated_run_after_those_added_before_it(self):
        dated = support.FIXTURES / "simulated-gpu.fln"
        self.assertEqual(rows("@trend", self.trace("a"), dated, self.trace("b", 2), "-p", "metric=gpu.jobs",
                              columns="run_id"), [(1,), (2,), (3,)])

    def test_trend_reads_only_runs_labels_and_metrics_by_key(self):
        sql = "EXPLAIN QUERY PLAN " + support.fenceline("query", "--show", "@trend").stdout
        db = support.export(self, self.trace("a"))
        plan = [row["detail"] for row in db.execute(sql, dict.fromkeys(["metric", "scope", "label", "only"], ""))]
        self.assertLessEqual({step.split()[1] for step in plan if step.startswith("SCAN") and "subquery" not in step.lower()}, {"r", "runs"})
        self.assertIn("run_id=? AND name=? AND scope=?", " ".join(plan))

    def threads(self):
        records = []
        for tid, name, ms in ((10, b"main", 200), (11, b"render", 900), (12, b"audio", 50)):
            records.append({"type": "task", "ts_ns": T0, "tid": tid, "pid": 10, "name": name})
            records += [{"type": "thread", "ts_ns": T0 + i * 500 * MS, "pid": 10, "tid": tid, "start_ticks": 1,
                         "user_ns": i * ms * MS // 2, "system_ns": 0, "cpu_ns": i * ms * MS // 2, "wait_ns": 0}
                        for i in range(3)]
        return self.log("threads.fln", [], records)

    def test_hottest_threads(self):
        self.assertEqual(rows("@hottest-threads", self.trace("a"), self.threads(), "-p", "limit=2",
                              columns="run_id process thread cpu_ns load"),
                         [(2, "main", "render", 900 * MS, 0.9), (2, "main", "main", 200 * MS, 0.2)])

    def test_counters_and_clocks_during_the_slowest_jobs(self):
        converted = self.dir / "jobs.fln"
        support.fenceline("convert", self.trace("a"), "-o", converted)
        records = [r for r in logfile.read(converted.read_bytes()) if r["type"] not in ("start", "end", "watermark")]
        timed = [r for r in records if "ts_ns" in r]
        definitions = [r for r in records if "ts_ns" not in r]
        definitions += [series(0, b"misses", b"cpu0", cpu=0), series(1, b"misses", b"cpu1", cpu=1)]
        timed += counts(0, 200_000, [200, 1000, 4000, 0]) + counts(1, 200_000, [200] * 4)
        timed += [{"type": "sensor", "ts_ns": T0 + us * 1000, "device": b"0000:03:00.0", "name": b"gpu_clock",
                   "unit": b"Hz", "valid": 1, "value": mhz * 10**6}
                  for us, mhz in ((130, 2000), (300, 500), (500, 700), (700, 1800))]
        # From 220 to 520 us cpu0 has 180 us at 5 a microsecond and 120 at 20; cpu1 always has 1.
        self.assertEqual(rows("@during-slowest", self.trace("b", 2), self.log("all.fln", definitions, timed),
                              "-p", "by=exec", "-p", "limit=2",
                              columns="time_ns name value run_mean unit resolution_ns"),
                         [(300_000, "gpu_clock", 600e6, 1250e6, "Hz", 0),
                          (300_000, "misses", 12e6, 7.5e6, "count/s", 200_000),
                          (100_000, "gpu_clock", 2000e6, 1250e6, "Hz", 20_000),
                          (100_000, "misses", 2e6, 7.5e6, "count/s", 200_000)])

    def test_bandwidth(self):
        events = [  # name, socket, box, share of the time counted, more
            (b"UNC_M_CAS_COUNT.RD", 0, 0, 1, {}), (b"UNC_M_CAS_COUNT.RD", 0, 1, 0.5, {}),
            (b"UNC_M_CAS_COUNT.RD", 1, 0, 1, {}), (b"UNC_M_CAS_COUNT.RD", 1, 1, 0, {}),
            (b"cas_count_write", 0, 0, 1, {"unit": b"MiB", "scale": MIB_PER_LINE}),
            (b"flits", 0, 0, 1, {}), (b"energy", 0, 0, 1, {"unit": b"Joules", "scale": b"0.5"})]
        definitions = [series(n, name, b"socket%d/box%d" % (socket, box), socket=socket, **more)
                       for n, (name, socket, box, _, more) in enumerate(events)]
        log = self.log("uncore.fln", definitions, [record for n, event in enumerate(events) for record in counts(
            n, 250 * MS, [int(lines * event[3]) for lines in (100_000, 400_000)], event[3])])
        self.assertEqual(rows("@bandwidth", log, columns="event socket boxes bytes_per_s"),
                         [("UNC_M_CAS_COUNT.RD", 0, 2, 128_000_000), ("UNC_M_CAS_COUNT.RD", 1, 2, None),
                          ("cas_count_write", 0, 1, 64_000_000)])
        self.assertEqual(rows("@bandwidth", log, "-p", "event=[a-z]*", "-p", "bytes=8", columns="event bytes_per_s"),
                         [("cas_count_write", 64_000_000), ("flits", 8_000_000)])

    def test_each_says_when_it_has_nothing(self):
        empty = self.log("empty.fln", [], [{"type": "watermark", "ts_ns": T0}])
        for path in (support.ROOT / "schemas" / "queries").glob("*.sql"):
            more = ["-p", "metric=gpu.exec.p95"] if path.stem in ("trend", "by-label") else []
            result = support.fenceline("query", f"@{path.stem}", empty, *more, "-f", "json")
            self.assertEqual(json.loads(result.stdout), [])
            self.assertIn("no rows: ", result.stderr)
