"""What counts as inside a time window, against sums over the whole run's tables and records built here."""

import json
import random
import unittest

import support
from support import logfile, records, timeline
from support.report_page import ReportPage
from support.timeline import GAME, HOG, OPTIONS, Timeline
from support.trace_text import SCHED, by_fence

S, MS = 10**9, 10**6


def edges(from_ns, to_ns=None):
    return ("--from", f"@{from_ns}", *(("--to", f"@{to_ns}") if to_ns else ()))


def select(db, sql, **parameters):
    return [tuple(row) for row in db.execute(sql, parameters)]


def metrics(db, columns="value"):
    rows = select(db, f"SELECT name, {columns} FROM metrics WHERE scope_kind = 'run'")
    return {row[0]: row[1] if len(row) == 2 else row[1:] for row in rows}


def overlap(start, end):
    return f"{start} <= :b AND ({start} >= :a OR {end} > :a)"


def counts(start, end):
    return f"{start} <= :b AND ({start} >= :a OR {end} >= :b)"


def part(start, end):
    return f"max(min({end}, :b) - max({start}, :a), 0)"


class Traces(unittest.TestCase):
    def test_rows_and_metrics_equal_sums_over_the_whole_run(self):
        game = timeline.game(timeline.PLAN)
        game.vblanks(36)
        path = game.save(self)
        whole = support.export(self, path, "--events", *OPTIONS)
        ((first, last),) = select(whole, "SELECT first_ns, last_ns FROM runs")
        job, stretch = ("submit_ns", "done_ns"), ("start_ns", "start_ns + duration_ns")
        tables = {"gpu_jobs": ("seqno, submit_ns, start_ns, done_ns, suspect, blocked_by, dependency_ns", job),
                  "frames": ("start_ns, duration_ns, suspect, late, gpu_ns, cpu_ns", stretch),
                  "cpu_slices": ("*", stretch), "thread_states": ("*", stretch),
                  **{name: ("*", ("ts_ns", "ts_ns")) for name in ("markers", "vblanks", "trace_events")}}
        sums = {"gpu.jobs": f"count(*) FROM gpu_jobs WHERE {counts(*job)}",
                "gpu.time": f"sum(exec_ns) FROM gpu_jobs WHERE {counts(*job)}",
                "gpu.latency.mean": f"avg(latency_ns) FROM gpu_jobs WHERE {counts(*job)}",
                "frame.count": f"count(*) FROM frames WHERE {counts(*stretch)}",
                "frame.late": f"sum(late) FROM frames WHERE {counts(*stretch)}",
                "frame.time.mean": f"avg(duration_ns) FROM frames WHERE {counts(*stretch)}",
                "wall.time": ":b - :a"}
        totals = {"events FROM runs": "count(*) FROM trace_events WHERE ts_ns BETWEEN :a AND :b",
                  "first_ns, last_ns, window_ns FROM runs": ":a, :b, :b - :a",
                  "total(cpu_ns) FROM thread_totals": f"total({part(*stretch)}) FROM cpu_slices",
                  "total(hw_queue_ns) FROM gpu_blocking": f"total(hw_queue_ns) FROM gpu_jobs WHERE {counts(*job)}",
                  "total(frames) FROM frame_causes": f"total(late) FROM frames WHERE {counts(*stretch)}"}
        generator = random.Random(17)
        for _ in range(15):
            a = generator.randrange(first + MS, last - 100 * MS)
            b = a + generator.randrange(25 * MS, 90 * MS)
            with self.subTest(a=a, b=b):
                db = support.export(self, path, "--events", *OPTIONS, *edges(a, b))
                for table, (columns, life) in tables.items():
                    self.assertCountEqual(
                        select(db, f"SELECT {columns} FROM {table}"),
                        select(whole, f"SELECT {columns} FROM {table} WHERE {overlap(*life)}", a=a, b=b), table)
                for name, sql in sums.items():
                    self.assertAlmostEqual(metrics(db)[name], select(whole, f"SELECT {sql}", a=a, b=b)[0][0], 3, name)
                for ours, theirs in totals.items():
                    self.assertEqual(select(db, f"SELECT {ours}"), select(whole, f"SELECT {theirs}", a=a, b=b), ours)
                self.assertAlmostEqual(
                    select(db, "SELECT value FROM metrics WHERE name = 'gpu.busy' AND scope = 'gfx'")[0][0],
                    select(whole, f"SELECT total({part('start_ns', 'done_ns')}) / (:b - :a) FROM gpu_jobs "
                           "WHERE timeline = 'gfx'", a=a, b=b)[0][0])
                for table, column in (("gpu_jobs", "behind_job_id"), ("gpu_dependencies", "job_id"),
                                      ("gpu_dependencies", "on_job_id"), ("frame_path", "job_id")):
                    self.assertEqual(select(db, f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL "
                                            "EXCEPT SELECT job_id FROM gpu_jobs"), [], table)

    def test_a_blocker_outside_keeps_its_name_and_loses_its_id(self):
        t = Timeline()
        t.job(GAME, 2000, 2010, 12000, after=t.job(HOG, 0, 10, 1000, ring="sdma0"))
        t.job(HOG, 500, 510, 9000)
        sql = ("SELECT j.job_id > 0, behind_job_id, blocked_by, on_job_id, on_seqno "
               "FROM gpu_jobs j JOIN gpu_dependencies USING (job_id)")
        self.assertEqual(support.rows(sql, t.save(self), "--from", "10ms"), [(1, None, "hog", None, 1)])

    def test_a_hung_job_that_covers_the_window_stays(self):
        t = Timeline()
        t.job(GAME, 0, 10, 500)
        t.add(1000, by_fence(1000, "queue", 101, 2, GAME))
        t.add(1000, by_fence(1000, "run", 101, 2, SCHED))
        t.vblanks(90)
        arguments = (t.save(self), "--from", "300ms", "--to", "401ms")
        db = support.export(self, *arguments)
        self.assertEqual(select(db, "SELECT seqno, status FROM gpu_jobs"), [(2, "no_done")])
        self.assertEqual([metrics(db)[name] for name in ("gpu.busy", "gpu.stuck", "gpu.incomplete")], [1, 400 * MS, 1])

    def test_spans_count_by_their_beginning(self):
        t = Timeline()
        for begin, end in ((0, 3000), (4000, 5000), (6000, 9000), (9500, 9900)):
            t.marker(begin, "B|100|load")
            t.marker(end, "E|100")
        db = support.export(self, t.save(self), "--from", "2ms", "--to", "7ms")
        self.assertEqual(select(db, "SELECT duration_ns FROM spans ORDER BY start_ns"), [(3 * MS,), (MS,), (3 * MS,)])
        self.assertEqual(select(db, "SELECT value FROM metrics WHERE name = 'span.time.total'"), [(4 * MS,)])

    def test_a_frame_keeps_its_relative_time_and_the_window_is_named(self):
        arguments = (timeline.game({20: "gpu"}).save(self), *OPTIONS)
        window = ("--from", "100ms", "--to", "280ms")
        for more in ((), window):
            report = json.loads(support.fenceline("report", *arguments, *more, "--json").stdout)
            explanation = json.loads(support.fenceline("explain", *arguments, *more, "--json").stdout)
            finding = next(finding for finding in report["findings"] if finding["kind"] == "late_frames")
            self.assertEqual({report["late_frames"][0]["worst_offset_ns"], explanation["frames"][0]["offset_ns"],
                              finding["subject"]["offset_ns"]}, {200_050_000})
        for command in ("report", "explain"):
            self.assertIn("from 100 ms to 280 ms of the", support.fenceline(command, *arguments, *window).stdout)
        self.assertIn("began 4.95 ms before the", support.fenceline("report", *arguments, "--from", "205ms").stdout)

    def test_the_page_shows_the_window_at_the_times_of_the_whole_run(self):
        page = ReportPage(self, timeline.game({20: "gpu"}).save(self), *OPTIONS, "--from", "100ms", "--to", "280ms")
        self.assertEqual(page.view_ns(), (100 * MS, 180 * MS))
        self.assertIn("window from 100 ms to 280 ms", page.texts("p.faint")[0])


def sampled_log(path, warm_up_ms=90, work_ms=30):
    """Polls every 100 ms from 10 s to 16 s. In each of the first 20 intervals the work is `warm_up_ms`."""
    definitions = [records.series(0, b"cycles", b"cpu0"), records.series(1, b"joules", b"socket0", kind=2),
                   dict(type="info", key=b"command", value=b"game"), dict(type="start", ts_ns=10 * S)]
    data = [dict(type="gap", ts_ns=10 * S + 1, source=b"trace", cpu=0, to_ns=11 * S, lost=5, reason=b"full")]
    for poll in range(61):
        at, work = 10 * S + poll * 100 * MS, min(poll, 20) * warm_up_ms + max(poll - 20, 0) * work_ms
        data += [dict(type="counter", ts_ns=at, series=0, raw=work),
                 dict(type="register", ts_ns=at, series=1, valid=1, raw=work),
                 dict(type="sensor", ts_ns=at, device=b"gpu", name=b"energy", unit=b"uJ", valid=1, value=work * 10**6),
                 dict(type="sensor", ts_ns=at, device=b"gpu", name=b"temperature", unit=b"C", valid=1, value=poll),
                 dict(type="thread", ts_ns=at, pid=7, tid=7, start_ticks=1, since_ns=at - 100 * MS if poll else None,
                      cpu_ns=work * MS),
                 dict(type="watermark", ts_ns=at)]
    data += [dict(type="usage", ts_ns=16 * S, wall_ns=6 * S, user_ns=(work + 500) * MS, system_ns=0, exit_status=0),
             dict(type="end", ts_ns=16 * S)]
    path.write_bytes(logfile.write(definitions, data, run_id=path.stem.encode().ljust(16)))
    return path


class Samples(unittest.TestCase):
    def setUp(self):
        self.folder = support.temp_dir(self)
        self.log = sampled_log(self.folder / "run.fln")

    def test_intervals_count_by_their_share(self):
        db = support.export(self, self.log, "--from", "2.05s", "--to", "5.02s")
        figures, work = metrics(db, "value, low, high"), 29.7 * 30
        for name, expected in {"counter.cycles": work, "register.joules": work, "sensor.energy.total": work,
                               "cpu.time": work * MS, "wall.time": 2970 * MS, "sensor.temperature.mean": 35.5}.items():
            self.assertAlmostEqual(figures[name][0], expected, 3, name)
            self.assertEqual(figures[name][1:], (None, None), name)
        self.assertEqual(select(db, "SELECT count(*), sum(value) FROM counter_samples"), [(31, 31 * 30)])
        self.assertEqual(select(db, "SELECT count(*) FROM notes WHERE text LIKE '%are estimates%'"), [(1,)])
        self.assertEqual(select(db, "SELECT key FROM run_info WHERE key LIKE 'command\\_%' ESCAPE '\\'"), [])
        self.assertEqual(select(db, "SELECT value FROM run_info WHERE key = 'window_origin_ns'"), [(str(10 * S),)])
        self.assertEqual(select(db, "SELECT complete, lost_events, (SELECT count(*) FROM gaps) FROM runs"), [(1, 0, 0)])

    def test_stacks_submissions_and_presents(self):
        data = [dict(type="gap", ts_ns=10 * S, source=b"stacks", to_ns=10 * S + MS, lost=1, reason=b"full")]
        for n in range(10):
            at, call = 10 * S + n * 10 * MS, dict(pid=7, tid=7, age_ns=0)
            submission = dict(type="submission", id=n, device=b"gpu", queue=b"q", **call)
            data += [dict(type="present", ts_ns=at + 2 * MS, duration_ns=2 * MS, api=b"vulkan", swapchain=1, **call),
                     dict(ts_ns=at, stage=0, latency_ns=0, **submission),
                     dict(ts_ns=at + 6 * MS, stage=1, duration_ns=(n + 1) * 1000, latency_ns=6 * MS, **submission),
                     dict(type="sample", ts_ns=at, pid=7, tid=7, event=b"cpu-clock", weight=n),
                     dict(type="watermark", ts_ns=at + 9 * MS)]
        self.log.write_bytes(logfile.write([], data + [dict(type="end", ts_ns=11 * S)]))
        db = support.export(self, self.log, "--from", "21ms", "--to", "51ms")
        self.assertEqual(select(db, "SELECT (SELECT count(*) FROM presents), (SELECT count(*) FROM gpu_submissions), "
                                "(SELECT count(*) FROM stack_samples), (SELECT weight FROM profiles)"),
                         [(4, 4, 3, 3 + 4 + 5)])
        self.assertEqual([metrics(db)[name] for name in ("gpu.elapsed.total", "cpu.sampled")], [15_000, 12])

    def test_a_total_that_is_mostly_shares_has_bounds(self):
        figures = metrics(support.export(self, self.log, "--from", "3.05s", "--to", "3.25s"), "value, low, high")
        for name, unit in {"counter.cycles": 1, "register.joules": 1, "sensor.energy.total": 1, "cpu.time": MS}.items():
            self.assertEqual([round(figure / unit, 6) for figure in figures[name]], [60, 30, 90], name)

    def test_a_window_around_the_command_has_its_totals(self):
        figures = metrics(support.export(self, self.log, *edges(S, 20 * S)))
        self.assertEqual((figures["cpu.time"], figures["wall.time"]), (3500 * MS, 6 * S))

    def test_a_comparison_drops_the_warm_up_and_still_sees_the_rest(self):
        def side(name, warm_up_ms, work_ms):
            return [sampled_log(self.folder / f"{name}{run}.fln", warm_up_ms, work_ms) for run in range(5)]

        base, warm, slow = side("base", 40, 30), side("warm", 95, 30), side("slow", 40, 40)
        for new, window, verdict in ((warm, "1.05s", "regressed"), (warm, "2.05s", "pass"),
                                     (slow, "2.05s", "regressed")):
            result = support.fenceline("compare", "--base", *base, "--new", *new, "--from", window, "--format", "json",
                                       status=None)
            self.assertEqual(json.loads(result.stdout)["verdict"], verdict, window)
