"""What gates, reports and queries make of figures that leave jobs out. Times are microseconds."""

import json
import shutil
import sqlite3
from xml.etree import ElementTree

import support
from cli.test_engines import GAME, HOG, job, mark
from support import logfile
from support.comparisons import NOISE, Sides, serial
from support.report_page import ReportPage
from support.timeline import OPTIONS, game
from support.trace_text import line


def case(name):
    return support.shared_data(f"../cases/{name}.txt")


def save(path, *jobs):
    events = sorted((event for events in jobs for event in events), key=lambda event: event[0])
    path.write_text("".join(text + "\n" for _, text in events))
    return path


def budget(path, limit, status, *options):
    output = support.fenceline("compare", "--new", path, "--budget", limit, "--format", "json", *options, status=status)
    return json.loads(output.stdout)["budgets"][0]


def report(path):
    return json.loads(support.fenceline("report", "--json", path).stdout)


def query(name, path, *options):
    return json.loads(support.fenceline("query", name, path, "--format", "json", *options).stdout)


class Budgets(Sides):
    def test_overtaken_jobs_break_a_budget_on_latency(self):
        self.assertEqual(budget(case("overtaken"), "gpu.latency.p99<=8ms", 1)["median"], 28e6)

    def test_a_budget_goes_by_both_bounds(self):
        # Each of the two jobs executed for up to 7.95 ms, and their latency is 8 ms.
        for limit, status in (("gpu.exec.max<=8ms", 0), ("gpu.exec.max<=4ms", 3), ("gpu.exec.max>=4ms", 3),
                              ("gpu.exec.max>=9ms", 1), ("gpu.latency.max<=8ms", 0), ("gpu.latency.max<=7ms", 1)):
            with self.subTest(limit):
                self.assertEqual(budget(case("nouveau"), limit, status)["runs_in_doubt"], status == 3)

    def test_every_format_gives_the_bounds_and_the_reason(self):
        def printed(form):
            return support.fenceline("compare", "--new", case("nouveau"), "--budget", "gpu.exec.max<=4ms",
                                     "--allow", "missing", "--format", form, status=3).stdout

        for form in "table", "markdown", "junit", "html":
            self.assertRegex(printed(form), r"(?s)left out could break it.*to 7\.95 ms with 2 left out", form)
        self.assertEqual(ElementTree.fromstring(printed("junit"))[0].get("errors"), "1")
        self.assertEqual(json.loads(printed("json"))["budgets"][0]["new_bounds"],
                         [dict(low=0, high=7.95e6, left_out=2)])

    def test_a_recorders_delay_does_not_thin_out_busy_time(self):
        # The GPU works for 0.6 s of 1 s. If the command ran for 0.8 s, its share is 50% to 75%.
        text = save(self.home / "run.txt", job(GAME, "gfx", 11, 1, 0, 600_000), mark(1_000_000))
        log = self.home / "run.fln"
        support.fenceline("convert", text, "-o", log)
        budget(log, "gpu.busy<=70%", 0)
        records = list(logfile.read(log.read_bytes()))
        timed = [record for record in records if logfile.NUMBERS[record["type"]] >= logfile.FIRST_TIMED_TYPE]
        definitions = [record for record in records if record not in timed]
        log.write_bytes(logfile.write([*definitions, dict(type="info", key=b"overhang_ns", value=b"200000000")], timed))
        (bounds,) = budget(log, "gpu.busy<=70%", 3)["new_bounds"]
        self.assertAlmostEqual(bounds["low"], 0.5, places=3)
        self.assertAlmostEqual(bounds["high"], 0.75, places=3)
        budget(log, "gpu.busy<=80%", 0)

    def test_a_hang_breaks_a_budget(self):
        path = save(self.home / "hang.txt", job(GAME, "gfx", 11, 1, 0, 1000), job(GAME, "gfx", 11, 2, 5000, None),
                    mark(50_000))
        budget(path, "gpu.exec.max<=10ms", 1)

    def test_a_limit_that_the_input_reaches_rules_out_a_pass(self):
        too_long = [(2000, line(2000, "tracing_mark_write: " + "x" * 40_000, GAME))]
        jobs = job(GAME, "gfx", 11, 1, 0, 1000), job(GAME, "gfx", 11, 2, 5000, 6000)
        budget(save(self.home / "short.txt", *jobs), "gpu.exec.max<=10ms", 0)
        path = save(self.home / "long.txt", *jobs, too_long)
        self.assertIn("limit", budget(path, "gpu.exec.max<=10ms", 3)["explanation"])
        budget(path, "gpu.exec.max<=10ms", 0, "--allow", "limit,lost-events")
        budget(path, "gpu.exec.max<=100us", 1)


class SharedEngine(Sides):
    def xe(self, name, shared=5, sure_us=2000, shared_us=2500):
        """Of the game's 20 jobs, `shared` are on the engine together with a compositor's."""
        (self.home / name).mkdir()
        for number, factor in enumerate(NOISE):
            start, jobs = 10_000 * next(serial), []
            for n in range(20):
                at = start + 10_000 * n
                jobs.append(job(GAME, "rcs3", 11, n + 1, at,
                                at + round(factor * (shared_us if n < shared else sure_us))))
                if n < shared:
                    jobs.append(job("kwin-300", "rcs4", 21, n + 1, at + 500, at + 1000))
            save(self.home / name / f"{number}.txt", *jobs)
        return self.home / name

    def gate(self, base, new, status, name="gpu.exec.mean@game"):
        return self.verdict(new, "--gate", name, base=base, status=status)["gates"][0]

    def test_equal_builds_pass_and_say_what_they_leave_out(self):
        base, new = self.xe("a"), self.xe("b")
        self.compare(new, base=base, status=0)
        self.assertIn("25% of the base's jobs", self.gate(base, new, 0)["explanation"])

    def test_a_slowdown_of_every_job_is_a_regression(self):
        self.gate(self.xe("a"), self.xe("b", sure_us=2200, shared_us=2700), 1)

    def test_a_slowdown_of_only_the_jobs_left_out_does_not_pass(self):
        base, new = self.xe("a"), self.xe("b", shared_us=5000)
        self.assertTrue(self.gate(base, new, 3)["in_doubt"])
        self.gate(base, new, 1, "gpu.latency.mean@game")

    def test_more_doubt_does_not_pass_but_leaves_latency_alone(self):
        base, new = self.xe("a", shared_us=2000), self.xe("b", shared=15, shared_us=2000)
        self.assertIn("That share grew", self.gate(base, new, 3)["explanation"])
        self.gate(base, new, 0, "gpu.latency.mean@game")

    def test_a_value_that_rose_only_by_what_it_leaves_out_passes(self):
        # Release 0.1.0 counted all 25 jobs with their whole latency, so its mean includes the compositor's short ones.
        base = self.database(self.xe("a"), "UPDATE metrics SET left_out = NULL, low = NULL, high = NULL, value ="
                             " (SELECT value FROM metrics AS m WHERE m.run_id = metrics.run_id AND m.scope = ''"
                             " AND m.name = 'gpu.latency.mean') WHERE name = 'gpu.exec.mean' AND scope = ''")
        self.assertIn("even at worst", self.gate(base, self.xe("b"), 0, "gpu.exec.mean")["explanation"])
        self.gate(base, self.xe("c", shared_us=5000), 3, "gpu.exec.mean")

    def test_a_figure_that_is_never_sure_is_no_default_gate_and_passes_no_named_one(self):
        base, new = self.xe("a", shared=20), self.xe("b", shared=20)
        self.assertEqual(set(self.verdict(new, base=base, status=0)["by_name"]), {"gpu.latency.mean"})
        self.assertIn("gate on gpu.latency", self.gate(base, new, 3)["explanation"])


class StoredRuns(Sides):
    def released(self, suspect):
        """The database of release 0.1.0, with `suspect` jobs beside 10,000 sure ones of 1 ms in each run."""
        path = self.home / f"old{suspect}.db"
        shutil.copy(support.ROOT / "tests/fixtures/v1/runs.db", path)
        figures = {"gpu.jobs": 10_000, "gpu.suspect": suspect, "gpu.incomplete": 0,
                   **{f"gpu.exec.{name}": 1e6 for name in ("mean", "p50", "p95", "p99", "max")}}
        database = sqlite3.connect(path)
        database.execute("DELETE FROM metrics")
        for name, value in figures.items():
            database.execute("INSERT INTO metrics SELECT run_id, ?, '', ?, ?, 'run' FROM runs",
                             (name, value, "ns" if "exec" in name else "count"))
        database.commit()
        database.close()
        return path

    def test_a_run_of_the_first_release_passes_only_what_its_share_cannot_change(self):
        for suspect, statuses in (0, [0, 0, 0, 0]), (10, [0, 0, 0, 3]), (300, [3, 0, 3, 3]):
            path = self.released(suspect)
            for name, status in zip(("mean", "p95", "p99", "max"), statuses):
                with self.subTest(suspect=suspect, name=name):
                    budget(path, f"gpu.exec.{name}<=2ms", status, "--allow", "lost-events,failed-command")

    def test_jobs_at_the_edges_of_a_run_of_the_first_release_are_not_left_out(self):
        # The runs last from 1 s to 2 s, and a sure job took 1 ms.
        for run_ms, reason, status in (900, "before_window", 0), (1999.5, None, 0), (1500, None, 3):
            path = self.released(0)
            database = sqlite3.connect(path)
            database.executescript("UPDATE runs SET window_from_ns = 1e9, last_ns = 2e9; DELETE FROM gpu_jobs;"
                                   "UPDATE metrics SET value = 1 WHERE name = 'gpu.incomplete'")
            database.executemany("INSERT INTO gpu_jobs (run_id, job_id, timeline, run_ns, done_ns, status, suspect,"
                                 " suspect_reason) SELECT run_id, ?, 'gfx', ?, ?, ?, ?, ? FROM runs",
                                 [(1, 1.1e9, 1.101e9, "complete", 0, None),
                                  (2, run_ms * 1e6, None, "no_done", bool(reason), reason)])
            database.commit()
            database.close()
            with self.subTest(run_ms):
                budget(path, "gpu.exec.max<=2ms", status, "--allow", "lost-events,failed-command")

    def test_counting_jobs_that_the_base_left_out_is_no_regression(self):
        base = self.database(self.base, "UPDATE metrics SET left_out = 10, value = value / 2"
                                        " WHERE name GLOB 'gpu.latency.*'")
        gate = self.verdict(self.side("new"), base=base, status=3)["by_name"]["gpu.latency.mean"]
        self.assertIn("export the older runs again", gate["explanation"])

    def test_the_report_of_a_run_without_bounds_says_at_least(self):
        path = self.database(self.base, "UPDATE metrics SET left_out = 10 WHERE name GLOB 'gpu.*'")
        self.assertRegex(support.fenceline("report", path).stdout,
                         r"(?s)game may have held.*executed in at least.*\ngfx +20 +at least.*\ngame +10 +at least")

    def test_a_base_without_bounds_may_have_been_faster(self):
        new = self.side("new")
        base = self.database(self.base, "UPDATE metrics SET left_out = 10 WHERE name GLOB 'gpu.exec.*'")
        result = self.verdict(new, base=base, status=3)["by_name"]
        self.assertEqual([result[name]["verdict"] for name in ("gpu.exec.mean", "gpu.latency.mean")],
                         ["inconclusive", "pass"])

    def test_suspect_frames_of_the_first_release_could_break_a_budget(self):
        path = self.released(0)
        database = sqlite3.connect(path)
        database.execute("UPDATE runs SET covered_from_ns = window_from_ns + 1")
        for name, value in (("frame.count", 90), ("frame.suspect", 10),
                            *((f"frame.time.{name}", 1e7) for name in ("p50", "p95", "p99", "max"))):
            database.execute("INSERT INTO metrics SELECT run_id, ?, '', ?, ?, 'run' FROM runs",
                             (name, value, "ns" if "time" in name else "count"))
        database.commit()
        database.close()
        budget(path, "frame.time.p50<=11ms", 0, "--allow", "lost-events,failed-command")
        budget(path, "frame.time.p95<=11ms", 3, "--allow", "lost-events,failed-command")

    def noted(self, source):
        return self.database(self.side(source), f"INSERT INTO notes SELECT run_id, '{source}', 'the reason' FROM runs")

    def test_a_limit_rules_out_a_pass_and_is_missing(self):
        path = self.noted("limit")
        self.assertEqual({gate["verdict"] for gate in self.verdict(path, status=3)["gates"]}, {"inconclusive"})
        self.compare(path, "--allow", "limit", status=0)
        self.assertRegex(support.fenceline("report", path).stdout, r"\nMissing +A limit .*: the reason\.\n")

    def test_unknown_gpu_events_rule_out_only_what_they_could_affect(self):
        path = self.noted("gpu_events")
        self.compare(path, status=3)
        self.assertEqual(budget(path, "gpu.exec.max<=1s", 3)["verdict"], "inconclusive")
        budget(path, "wall.time<=10s", 0)
        self.assertRegex(support.fenceline("report", path).stdout, r"\nMissing +Some GPU events were not understood")


class Reports(Sides):
    def test_execution_in_doubt_is_a_range_and_nobody_surely_leads(self):
        text = support.fenceline("report", case("nouveau")).stdout
        self.assertIn("may have held the GPU most: 0.0% to 100.0% of execution", text)
        self.assertRegex(text, r"0 ns to 7\.95 ms +0\.0% to 100\.0%")
        self.assertEqual({(row["exec_ns"], row["exec_low_ns"], row["exec_high_ns"]) for row in query("@gpu-holders",
                                                                                                     case("nouveau"))},
                         {(None, 0, 7_950_000)})

    def test_contention_without_an_estimate_still_names_the_process(self):
        path = save(self.home / "xe.txt", job(HOG, "rcs4", 21, 1, 0, 9000), job(GAME, "rcs3", 11, 1, 1000, 5000))
        self.assertIn(("doubt", "1 job of game may have waited behind hog. They shared an engine for 4.00 ms, "
                                "and which of them executed is in doubt."),
                      [(finding["tone"], finding["text"]) for finding in report(path)["findings"]])
        self.assertIn(("game", "hog", 1, 4_000_000),
                      [(row["waiter"], row["holder"], row["in_doubt"], row["shared_ns"]) for row in query("@blockers",
                                                                                                          path)])

    def test_frames_that_were_left_out_may_have_been_late(self):
        path = self.home / "frames.db"
        support.fenceline("export", game({}).save(self), *OPTIONS, "--sqlite", path)
        database = sqlite3.connect(path)
        database.executescript("UPDATE metrics SET left_out = 1, low = value, high = value + 3"
                               " WHERE name IN ('frame.count', 'frame.late')")
        database.close()
        self.assertRegex(support.fenceline("report", path).stdout,
                         r"(?s)left out may have been.*\ngame +30 to 33 +0 to 3 ")

    def test_an_overtaken_job_is_among_the_slowest_by_latency_but_not_by_execution(self):
        self.assertEqual(query("@slowest-jobs", case("overtaken"))[0]["latency_ns"], 28e6)
        self.assertEqual({row["suspect_reason"] for row in query("@slowest-jobs", case("overtaken"), "-p", "by=exec")},
                         {None})

    def test_a_wait_for_an_npu_is_no_wait_for_the_gpu(self):
        npu = dict(dev="0000:c5:00.1")
        path = save(self.home / "npu.txt", job(GAME, "gfx", 31, 1, 0, 1000),
                    job(HOG, "amdxdna_js", 21, 1, 0, 5000, **npu), job(GAME, "amdxdna_js", 11, 1, 1000, 9000, **npu))
        self.assertEqual(query("@blockers", path), [])
        self.assertEqual([row["timeline"] for row in query("@slowest-jobs", path)], ["gfx"])
        self.assertEqual(support.rows("SELECT DISTINCT timeline, off_gpu FROM gpu_blocking", path), [("amdxdna_js", 1)])
        found = report(path)
        self.assertEqual(found["contention"], [])
        self.assertEqual([(row["process"], row["exec_ns"], row["waited_behind"]) for row in found["processes"]],
                         [("game", 1e6, None)])

    def test_the_queues_of_many_clients_share_one_row(self):
        path = save(self.home / "many.txt",
                    *(job(GAME, f"panthor-queue-{n}-1-0", 2 * n + 1, 1, 100 * n, 100 * n + 50) for n in range(100)))
        support.fenceline("export", path, "--perfetto", self.home / "trace.pb")
        self.assertEqual((self.home / "trace.pb").read_bytes().count(b": execution"), 1)
        page = ReportPage(self, path)
        self.assertEqual(page.hover("panthor-queue: execution", 5_025_000)["Queue"], "panthor-queue-50-1-0")

    def test_a_job_of_the_driver_is_not_shown_as_its_submitters(self):
        path = self.home / "move.db"
        support.fenceline("export", save(self.home / "move.txt", job(GAME, "sdma0", 11, 1, 0, 8000)), "--sqlite", path)
        database = sqlite3.connect(path)
        database.executescript("UPDATE gpu_jobs SET purpose = 'move'")
        database.close()
        self.assertEqual(query("@slowest-jobs", path)[0]["process"], "(driver)")
        self.assertEqual(query("@slowest-jobs", path, "-p", "process=game"), [])
        self.assertEqual(ReportPage(self, path).hover("sdma0: execution", 4_000_000)["title"], "Job 1 of (driver)")

    def test_the_totals_give_the_drivers_jobs_to_the_driver(self):
        path = case("amdgpu-kernel-jobs")
        for rows in report(path)["processes"], query("@gpu-holders", path):
            self.assertEqual([(row["process"], row["exec_ns"]) for row in rows],
                             [("(driver)", 7_950_000), ("game", 1_950_000)])

    def test_the_page_shows_ranges(self):
        page = ReportPage(self, case("nouveau")).page
        self.assertIn("0 ns to 7.95 ms", page.text("#processes"))
        self.assertIn("in doubt", page.text("#worst-jobs"))
        self.assertEqual(page.errors, [])
