"""The page of `report --html`, in Chromium. Times in the traces written here are microseconds."""

import html
import json

import support
from support import logfile
from support.report_page import MS, PageTest, two_jobs
from support.timeline import GAME, HOG, OPTIONS, Timeline, game
from support.trace_text import by_fence, write_many_jobs


class Jobs(PageTest):
    def test_jobs_without_execution_times_have_one_table_in_place_of_two_empty_ones(self):
        page = self.open(support.shared_data("foreign/i915-default-h264enc.txt")).page
        self.assertRegex(page.text("#untimed-jobs"), r"process h264encode\s*180\s*60\.4")
        self.assertEqual(page.evaluate("document.querySelectorAll('#rings, #processes').length"), 0)

    def test_hovering_describes_a_job_and_outlines_it_in_both_rows(self):
        report = self.open(two_jobs().save(self))
        stages = [report.pixel("gfx", ms * MS, y=22)[3] for ms in (0.5, 1.5, 3, 8.5)]
        self.assertTrue(0 == stages[0] < stages[1] < stages[2] < stages[3] == 255, stages)
        self.assertNotEqual(report.pixel("gfx: execution", 4 * MS), report.pixel("gfx: execution", 8 * MS))

        edge = report.pixel("gfx: execution", 8 * MS, y=1)
        facts = report.hover("gfx", 3 * MS, track=1)
        self.assertEqual(
            [facts[key] for key in ("title", "Context, seqno", "Software queue", "Hardware queue", "Execution (est.)",
                                    "Latency", "Waited behind")],
            ["Job 2 of game", "101, 2", "1.00 ms", "3.00 ms", "4.00 ms", "8.00 ms", "job 1 of hog"])
        outline = report.pixel("gfx: execution", 8 * MS, y=1)
        self.assertNotEqual(outline, edge)
        self.assertEqual(report.pixel("gfx", 8 * MS, y=19), outline)
        self.assertEqual(report.hover("gfx: execution", 3 * MS)["title"], "Job 1 of hog")
        self.assertEqual(report.hover("gfx: execution", 9.5 * MS), {"title": ""})

    def test_zooming_keeps_the_time_under_the_pointer_and_dragging_moves(self):
        report = self.open(two_jobs().save(self))
        x, y = report.place("gfx", 6 * MS)
        report.page.wheel(x, y, -200, ctrl=True)
        self.assertAlmostEqual(report.view_ns()[0], 3 * MS, delta=20_000)
        self.assertEqual(report.view_ns()[1], 5 * MS)
        report.page.drag(x, y, report.place("gfx", 7 * MS)[0], y)
        self.assertAlmostEqual(report.view_ns()[0], 2 * MS, delta=20_000)
        report.page.press("0")
        self.assertEqual(report.view_ns(), (0, 10 * MS))

    def test_a_late_frame_is_a_finding_and_its_list_jumps_to_it(self):
        report = self.open(game({15: "gpu_contention"}).save(self), *OPTIONS)
        self.assertIn("game had 1 late frame waiting behind hog on the GPU; it took 20.0 ms",
                      report.texts("#findings li")[0])
        self.assertIn('markers that match "^frame". The budget is 11.0 ms', report.page.text("#findings"))
        report.page.click("#worst-frames button")
        start, length = report.view_ns()
        self.assertAlmostEqual(start + length / 2, 160.05 * MS, delta=1000)
        facts = report.facts("#selected")
        self.assertEqual((facts["Duration"], facts["Own GPU work"], facts["Late"]),
                         ("20.0 ms", "5.00 ms", "waiting behind hog on the GPU"))
        self.assertIn("29 jobs from 5.00 ms to 5.60 ms",
                      report.page.evaluate("[...document.querySelectorAll('.bars div')].map(bar => bar.title)"))

    def test_a_job_that_never_ends_is_a_finding_and_is_drawn_to_the_end(self):
        t = two_jobs()
        t.add(20_000, by_fence(20_000, "run", 7, 1, "gfx-50"))
        t.marker(900_000, "end")
        report = self.open(t.save(self))
        self.assertIn("on gfx for the last 880 ms of the run, and no end was seen", report.texts("#findings li")[0])
        self.assertEqual(report.hover("gfx", 800 * MS)["Context, seqno"], "7, 1")
        report.page.click("#findings button")
        self.assertEqual(report.facts("#selected")["Context, seqno"], "7, 1")

    def test_waits_behind_processes_of_one_name_add_up(self):
        t = Timeline()
        for n in range(4):
            t.job(f"hog-{200 + 2 * n}", 1000 * n, 1000 * n + 5, 1000 * n + 515)
            t.job(GAME, 1000 * n + 10, 1000 * n + 15, 1000 * n + 600)
        self.assertRegex(self.open(t.save(self)).page.text("#findings"), "of game waited behind .*hog, for 2.00 ms in all")

    def test_names_and_markers_stay_text(self):
        name, text = "<img src=x>", "</script><script>throw 1</script><!--<img src=y>"
        t = Timeline()
        t.job(f"{name}-200", 0, 100, 5000)
        t.job(GAME, 1000, 2000, 9000)
        for us, marker in (4000, text), (6000, f"B|200|{text}"), (8000, "E"), (10_000, "end"):
            t.marker(us, marker, task=f"{name}-200")
        path = t.save(self)
        report = self.open(path.rename(path.with_name(name)), "--frame-marker", "</script>", "--frame-budget", "1ms")
        self.assertIn(f"1 job of game waited behind {name}", report.page.text("#findings"))
        self.assertEqual(report.page.evaluate("document.title"), f"{name} - Fenceline")
        self.assertEqual(report.hover("gfx", 3 * MS)["title"], f"Job 1 of {name}")
        self.assertEqual(report.hover("Markers", 4 * MS)["Text"], text)
        self.assertEqual(report.hover(f"Spans: {name} (200)", 7 * MS)["title"], text)
        self.assertEqual(report.texts("img"), [])
        self.assertNotIn("<img", report.path.read_text())


class Findings(PageTest):
    def show(self, report, words):
        """Clicks the Show of the finding that has these words, and gives what is then selected."""
        number = next(n for n, text in enumerate(report.texts("#findings li"), 1) if words in text)
        report.page.click(f"#findings li:nth-child({number}) button")
        return report.facts("#selected")

    def test_the_page_has_the_sentences_of_the_json_and_shows_their_subjects(self):
        t = game({15: "gpu_contention"})
        t.add(35_000, "CPU:0 [LOST 3 EVENTS]")
        path = t.save(self)
        report = self.open(path, *OPTIONS)
        listed = json.loads(support.fenceline("report", path, *OPTIONS, "--json").stdout)["findings"]
        self.assertEqual(report.page.evaluate("[...document.querySelectorAll('#findings li')]"
                                              ".map(li => [li.className, li.firstChild.data])"),
                         [[finding["tone"], finding["text"]] for finding in listed])
        self.assertEqual(self.show(report, "late frame")["Began at"], "0.150050 s")
        # The job waits 10 us in the software queue and 6 ms on the ring, while the hog's executes.
        self.assertEqual(self.show(report, "waited behind")["Others had its engine"], "6.01 ms, mostly hog")
        # On that CPU, the last event before the loss is at 32,110 us and the next at 37,110.
        gap = self.show(report, "3 events lost")
        self.assertEqual((gap["title"], gap["From"], gap["To"]), ("Missing", "0.032060 s", "0.037060 s"))

    def test_a_trigger_can_be_shown(self):
        self.assertIn("the command ended", self.show(self.open(support.FIXTURES / "v1/dump.fln"), "triggered")["Why"])

    def test_a_thinned_run_keeps_the_frame_that_a_finding_names(self):
        """The game's two late frames are not among the longest of all, and thinning would keep one of the pair."""
        t, at = Timeline(), -8_000_000
        for number in range(50_002):
            t.marker(at, "frame", task="busy-300")
            at += 50_000 if number < 60 else 100
        t.events += game({2: "gpu", 3: "cpu"}, count=8).events
        report = self.open(t.save(self), *OPTIONS)
        self.assertIn("the longest of each 2", report.page.text("#remarks"))
        self.assertEqual([self.show(report, words)["Late"] for words in ("own GPU work", "own CPU time")],
                         ["from its own GPU work", "from its own CPU time"])


class Samples(PageTest):
    def test_threads_counters_registers_sensors_and_gaps_share_the_axis(self):
        def at(second, kind, **fields):
            return dict(type=kind, ts_ns=(100 + second) * 10**9, **fields)

        series = [(0, b"loads", b"cpu0"), (0, b"loads", b"cpu1"), (1, b"state", b"cpu0"), (2, b"energy", b"cpu0")]
        definitions = [dict(type="series", id=n, kind=kind, name=name, instance=instance, source=b"x", width_bits=64)
                       for n, (kind, name, instance) in enumerate(series)]
        records = [at(0, "task", tid=7, pid=7, name=b"worker")]
        for s in range(5):
            records += [at(s, "counter", series=n, raw=(n + 1) * 100 * s * s, enabled_ns=s, running_ns=s) for n in (0, 1)]
            records += [at(s, "register", series=2, valid=1, raw=2**63 + s), at(s, "register", series=3, valid=1, raw=40 * s),
                        at(s, "thread", pid=7, tid=7, cpu_ns=s * 250 * MS, since_ns=(99 + s) * 10**9 if s else None),
                        at(s, "sensor", device=b"gpu", name=b"busy", unit=b"percent", valid=1, value=10 * s)]
        records += [at(4, "gap", source=b"sensors", to_ns=105 * 10**9, lost=3, reason=b"unplugged"), at(5, "end")]
        log = support.temp_dir(self) / "run.fln"
        log.write_bytes(logfile.write(definitions, records))

        report = self.open(log)
        self.assertEqual([report.hover(label, 2500 * MS)["Value"]
                          for label in ("CPU: worker (7)", "loads", "energy cpu0", "busy gpu")],
                         ["25.0% of a CPU", "1,500 /s", "40 /s", "20 percent"])
        self.assertEqual(report.hover("state cpu0", 2500 * MS)["Exactly"], "0x8000000000000002")
        self.assertEqual(report.hover("Missing", 4500 * MS)["Lost"], "3")
        self.assertEqual([report.pixel(label, 4500 * MS)[3] > 0 for label in ("busy gpu", "loads")], [True, False])


class SteamVr(PageTest):
    def test_xorg_waits_behind_the_compositor_and_no_frame_is_late(self):
        report = self.open(support.shared_data("amdgpu/steamvr.dat"), "--frame-marker", "NewFrame idx=",
                           "--frame-budget", "12ms")
        findings = report.page.text("#findings")
        self.assertIn("213 jobs of Xorg waited behind vrcompositor", findings)
        self.assertRegex(findings, r"None of \d+ frames was late")
        self.assertGreater(report.pixel("gfx: execution", 500 * MS)[3], 0, "the uncovered part is shaded")
        report.page.click("#findings button")
        self.assertRegex(report.facts("#selected")["Waited behind"], r"job \d+ of vrcompositor")


class Large(PageTest):
    def test_a_large_run_is_thinned_says_so_keeps_its_slowest_job_and_is_drawn_by_the_pixel(self):
        report = self.open(write_many_jobs(support.temp_dir(self) / "trace.txt", 250_002, slow=777))
        self.assertIn("of 250,002 jobs, the slowest of each 2", report.page.text("#remarks"))
        self.assertIn("125,001 jobs", report.page.text("#latency"))
        self.assertEqual(report.page.evaluate("groupBy(loadRun().jobs.rows, job => job.process).map(g => g.length > 62000)"),
                         [True, True])
        report.page.evaluate("""{ const pen = CanvasRenderingContext2D.prototype, fill = pen.fillRect; window.fills = 0;
                                  pen.fillRect = function (...box) { fills++; fill.apply(this, box); }; null }""")
        report.page.click(".controls button")
        self.assertTrue(0 < report.page.evaluate("fills") < 20_000)
        report.page.click("#worst-jobs button")
        self.assertEqual(report.facts("#selected")["Context, seqno"], "1, 777")


class Files(PageTest):
    def test_a_database_gives_the_chosen_run_and_says_when_it_has_no_jobs(self):
        database = support.temp_dir(self) / "runs.db"
        support.fenceline("export", two_jobs().save(self), "--sqlite", database)
        support.fenceline("export", game({3: "gpu"}).save(self), *OPTIONS, "--sqlite", database, "--metrics-only")
        self.assertEqual(self.open(database, "--run", 1).hover("gfx", 3 * MS)["title"], "Job 1 of hog")
        report = self.open(database)
        self.assertIn("stored as metrics only", report.page.text("#no-timeline"))
        self.assertIn("game held the GPU most", report.page.text("#findings"))
        self.assertEqual(report.texts("#findings button"), [])

    def test_without_scripts_the_page_holds_the_text_report(self):
        trace = two_jobs().save(self)
        page = support.fenceline("report", trace, "--html", "-").stdout
        self.assertTrue(page.endswith("</html>\n"))
        shown = html.unescape(page.partition('<pre id="plain">\n')[2].partition("</pre>")[0])
        self.assertEqual(shown, support.fenceline("report", trace).stdout)

    def test_no_input_or_earlier_page_is_lost(self):
        trace = two_jobs().save(self)
        text, page = trace.read_text(), trace.with_name("page.html")
        self.assertIn("both an input and an output", support.fenceline("report", trace, "--html", trace, status=2).stderr)
        log = trace.with_name("other.fln")
        support.fenceline("convert", trace, "-o", log)
        for command in ("report", "--html"), ("export", "--perfetto"), ("export", "--pcm-raw"):
            self.assertIn("is a recording", support.fenceline(*command, log, trace, status=2).stderr)
        support.fenceline("verify", log)
        page.write_text("earlier")
        support.fenceline("report", trace.with_name("absent"), "--html", page, status=2)
        self.assertEqual((trace.read_text(), page.read_text()), (text, "earlier"))
        self.assertIn("give --html a file", support.fenceline("report", trace, "--html", "-", "--json", status=2).stderr)
