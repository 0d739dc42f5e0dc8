"""The page's flame graphs, search and statistics of a range, against SQL on the same input."""

import json
import unittest

import support
from support import browser, profiles
from support.profiles import MS, PID, stuttering
from support.report_page import UNITS_NS
from support.timeline import OPTIONS, PLAN, game

ORIGIN = "(SELECT first_ns FROM runs)"
PERF_SCRIPT = "".join(f"cc 40/40 [000] 10.00{n}000: 1000000 cpu-clock:\n\t 2000 {name}+0x1 (/opt/cc)\n"
                      "\t 1080 main+0x20 (/opt/cc)\n\n" for n, name in enumerate(["<b>parse", "<b>parse", "emit"]))


def clipped(start, end, first, last):
    """SQL for how much of a row's time lies in a range of the page."""
    return f"max(min({end} - {ORIGIN}, {last}) - max({start} - {ORIGIN}, {first}), 0)"


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = support.temp_dir(cls)
        cls.stutter = (stuttering().write(cls.folder / "stutter.fln"), "--frame-budget", "20ms")
        timeline = game(PLAN)
        for us, text in ((31_000, "B|100|physics"), (34_000, "E|100"), (71_000, "B|100|physics"), (79_000, "E|100")):
            timeline.marker(us, text)
        cls.game = (timeline.save(cls), *OPTIONS)
        cls.page = browser.open_page(cls, cls.html(cls.game))

    @classmethod
    def html(cls, arguments):
        path = cls.folder / f"{arguments[0].name}.html"
        if not path.exists():
            support.fenceline("report", *arguments, "--html", path)
        return path

    def open(self, arguments, select=""):
        self.page.open(self.html(arguments), select and f"select={select}")
        self.addCleanup(lambda: self.assertEqual(self.page.errors, []))

    def assert_time(self, text, ns):
        number, unit = text.split()
        self.assertAlmostEqual(float(number) * UNITS_NS[unit], ns, delta=ns * 0.005, msg=text)

    def boxes(self, within):
        """The name and the percentage of the width of each call, row by row."""
        return [tuple(box) for box in self.page.evaluate(f"""
            [...document.querySelectorAll('{within} .boxes button')].map(b =>
                [b.textContent, Math.round(100 * b.offsetWidth / b.parentNode.offsetWidth)])""")]

    def point_at(self, within, name):
        number = [box[0] for box in self.boxes(within)].index(name) + 1
        selector = f"{within} .boxes button:nth-child({number})"
        self.page.move(*self.page.centre(selector))
        return selector

    def choose(self, selector, text):
        self.page.evaluate(f"(m => {{ m.value = {json.dumps(text)}; m.dispatchEvent(new Event('change')); }})"
                           f"(document.querySelector({json.dumps(selector)}))")

    def statistics(self, name):
        """Each row by its first cell, as a dictionary."""
        heading, *rows = self.page.evaluate(f"""[...document.querySelectorAll('[data-statistics="{name}"] tr')].map(
            row => [...row.cells].map(cell => cell.textContent))""")
        return {row[0]: dict(zip(heading, row, strict=True)) for row in rows}

    def search(self, text):
        self.page.evaluate(f"(i => {{ i.value = {json.dumps(text)}; i.dispatchEvent(new Event('input')); }})"
                           "(document.querySelector('#search input'))")
        return self.page.text("#search [role=status]")

    def test_events_and_sleeps_stay_apart_and_cut_stacks_are_marked(self):
        samples = profiles.mixed().add(11, "main miss", event=b"cache-misses", weight=10**9).add(12, "lost", is_cut=1)
        log = samples.add(13, "main nap", blocked=1, weight=None).write(self.folder / "mixed.fln")
        self.open((log,))
        self.point_at("#run-flame", "decode")
        ((weight, share),) = support.rows("SELECT total_weight, 100.0 * total_weight / weight FROM function_totals"
                                          " JOIN profiles USING (event) WHERE function = 'decode'", log)
        self.assertEqual(self.page.text("#run-flame .readout"),
                         f"decode in game: {weight / MS:.2f} ms, {share:.1f}%, 7 samples")
        self.assertIn(("[cut]", 9), self.boxes("#run-flame"))
        self.assertRegex(self.page.text("#run-flame"), r"only 11 samples(?s:.*)missing from 1 of 11 stacks")
        for profile, call in (("Running: cache-misses", "miss"), ("Asleep: cpu-clock", "nap")):
            self.choose("#run-flame select", profile)
            self.assertEqual(self.boxes("#run-flame"), [(name, 100) for name in ("all", "game", "main", call)])
        self.assertIn("the widths count samples", self.page.text("#run-flame"))

    def test_perf_script_gets_a_graph_that_zooms_by_mouse_and_keys(self):
        path = self.folder / "perf.txt"
        path.write_text(PERF_SCRIPT)
        self.open((path,))
        whole = [("all", 100), ("cc", 100), ("main", 100), ("<b>parse", 67), ("emit", 33)]
        self.assertEqual(self.boxes("#run-flame"), whole)
        self.page.click(self.point_at("#run-flame", "<b>parse"))
        self.assertEqual(self.boxes("#run-flame")[3:], [("<b>parse", 100)])
        self.page.move(0, 0)
        self.page.press("Escape")
        self.assertEqual(self.boxes("#run-flame"), whole)
        for key in ["ArrowDown"] * 3 + ["ArrowRight", "Enter"]:
            self.page.press(key)
        self.assertEqual(self.boxes("#run-flame")[3:], [("emit", 100)])
        self.assertEqual(self.page.text("#run-flame .readout"), "emit in cc: 1.00 ms, 33.3%, 1 sample")

    def test_late_frames_agree_with_late_functions(self):
        self.open(self.stutter)
        ((name, late, usual, frames, on_time),) = support.rows(
            "SELECT function, late_ns, on_time_ns, late_frames, on_time_frames FROM late_functions", *self.stutter)
        self.assertIn(f"in {frames} late frames, against {on_time} on time", self.page.text("#late-flame"))
        self.point_at("#late-flame", name)
        self.assertIn(f"all callers: {late / MS:.1f} ms in a late frame, {usual} ns in one on time. It clearly grew.",
                      self.page.text("#late-flame .readout"))
        red = self.page.evaluate("""[...document.querySelectorAll('#late-flame .boxes button')].filter(
            b => (([r, g, b]) => r - g > 0.05 && g - b < 0.02)(getComputedStyle(b).backgroundColor.match(/[0-9.]+/g))
        ).map(b => b.textContent)""")
        self.assertCountEqual(red, ["game", "main", "load", "decode", "decode", "memcpy"])

    def test_a_frame_has_its_own_samples_and_a_function_can_be_found(self):
        ((frame, count, weight),) = support.rows(
            "SELECT frame_id, count(*), sum(weight) FROM frames JOIN stack_samples ON ts_ns >= start_ns"
            " AND ts_ns < start_ns + duration_ns WHERE late GROUP BY 1 ORDER BY 1 LIMIT 1", *self.stutter)
        self.open(self.stutter, f"frame:{frame}&tab=Flame graph")
        self.assertEqual(self.page.text("#selected .readout"), f"all: {weight / MS:.1f} ms, 100.0%, {count} samples")
        self.choose("#selected select", f"worker ({PID + 1})")
        self.assertEqual(self.boxes("#selected"), [("all", 100), ("game", 100), ("mix", 100)])
        count = support.query_value("SELECT count(*) FROM stack_samples WHERE stack_id IN"
                                    " (SELECT stack_id FROM stacks WHERE function = 'load')", *self.stutter)
        self.assertEqual(self.search("LOAD"), f"{count} samples")

    def test_search_counts_and_steps(self):
        self.open(self.game)
        self.assertIn("--stacks", self.page.text("#run-flame"))
        hogs = support.rows("SELECT job_id, context, seqno FROM gpu_jobs WHERE process = 'hog' ORDER BY submit_ns",
                            *self.game)
        self.page.press("/")
        self.page.type(f"{hogs[1][1]}:{hogs[1][2]}")
        self.page.press("Enter")
        self.assertEqual(self.page.text("#selected h3"), f"Job {hogs[1][0]} of hog")
        self.assertEqual([self.search(text) for text in ("job 3", "seqno 3", "frame 29", "nothing", " ")],
                         ["1 job", "1 job", "1 frame, 1 marker", "No match", ""])
        self.choose("#search select", "thread")
        self.assertEqual(self.search("200"), f"{len(hogs)} jobs, 1 thread")
        self.choose("#search select", "span")
        self.assertEqual(self.search("phys"), "2 spans")
        lengths = []
        for shift in (False, False, False, True):
            self.page.press("Enter", shift=shift)
            lengths.append("8.00 ms" in self.page.text("#selected"))
        self.assertEqual(lengths, [False, True, False, True])
        self.assertEqual(self.page.text("#search [role=status]"), "2 of 2: 2 spans")

    def test_a_range_clips_its_statistics(self):
        first, last = 35 * MS, 195 * MS
        self.open(self.game, f"range:{first}:{last}")
        part = clipped("start_ns", "start_ns + duration_ns", first, last)
        ((whole, late, mean, cut),) = support.rows(
            f"SELECT sum(whole), sum(whole AND late), avg(iif(whole, duration_ns, NULL)), sum(NOT whole) FROM"
            f" (SELECT *, {part} = duration_ns AS whole FROM frames WHERE {part})", *self.game)
        frames = self.statistics("frames")["game"]
        self.assertEqual([frames["Whole"], frames["Late"], frames["Cut by an edge"]], [str(whole), str(late), str(cut)])
        self.assert_time(frames["Mean"], mean)
        busy, alive = clipped("start_ns", "done_ns", first, last), clipped("submit_ns", "done_ns", first, last)
        for table, column in (("Ring", "timeline"), ("GPU jobs of", "process")):
            sql = f"SELECT {column}, count(*), sum({busy}) FROM gpu_jobs WHERE {alive} GROUP BY 1"
            for name, jobs, ns in support.rows(sql, *self.game):
                self.assertEqual(self.statistics(table)[name]["Jobs"], str(jobs))
                self.assert_time(self.statistics(table)[name]["Busy"], ns)
        times = dict(support.rows(f"SELECT state, sum({part}) FROM thread_states WHERE tid = 100 GROUP BY 1",
                                  *self.game))
        for heading, state in (("Running", "running"), ("Waiting for a CPU", "runnable"), ("Asleep", "sleeping")):
            self.assert_time(self.statistics("threads")["game (100)"][heading], times[state])
        self.assert_time(self.statistics("cpus")["0"]["Seen busy"], support.query_value(
            f"SELECT sum({part}) FROM thread_states WHERE state = 'running' AND tid", *self.game))
        self.assert_time(self.statistics("spans")["physics"]["Open for"],
                         support.query_value(f"SELECT sum({part}) FROM spans", *self.game))

    def test_time_of_jobs_in_doubt_is_kept_apart(self):
        timeline = game({}, count=0)
        timeline.job("game-100", 1000, 1010, 9000)
        timeline.job("hog-200", 2000, 2010, 5000)
        path = timeline.save(self).rename(self.folder / "overtaken.txt")
        self.assertEqual(support.rows("SELECT DISTINCT suspect_reason FROM gpu_jobs", path), [("out_of_order",)])
        self.open((path,), f"range:0:{9 * MS}")
        self.assertEqual(self.statistics("Ring")["gfx"]["Busy"], "7.99 ms")
        hog = self.statistics("GPU jobs of")["hog"]
        self.assertEqual((hog["Busy"], hog["More, in doubt"]), ("0 ns", "up to 2.99 ms"))

    def test_a_real_capture_has_the_report_s_busy_time_as_a_bound_since_it_starts_late(self):
        trace = support.shared_data("amdgpu/steamvr.dat")
        self.open((trace,))
        self.page.press("r")
        busy = self.statistics("Ring")["gfx"]["Busy"]
        self.assertRegex(busy, "^at least ")
        self.assert_time(busy.removeprefix("at least "),
                         support.query_value("SELECT exec_ns FROM gpu_summary WHERE scope = 'gfx'", trace))

    def test_a_cpu_s_time_is_unknown_before_it_has_events(self):
        timeline = game({}, count=0)
        timeline.switch(0, "swapper/0-0", "R", "game-100")
        timeline.switch(20_000, "swapper/1-0", "R", "hog-200", cpu=1)
        timeline.switch(30_000, "hog-200", "S", "swapper/1-0", cpu=1)
        timeline.switch(40_000, "game-100", "S", "swapper/0-0")
        timeline.add(20_000 - 1, "CPU:1 [LOST 5 EVENTS]")
        arguments = (timeline.save(self).rename(self.folder / "lost.txt"),)
        for end, expected in ((10, ("unknown", "unknown")), (40, ("at least 10.0 ms", "at least 25.0%"))):
            self.open(arguments, f"range:0:{end * MS}")
            cpu = self.statistics("cpus")["1"]
            self.assertEqual((cpu["Seen busy"], cpu["Share"]), expected)

    def test_thinned_rows_give_bounds_except_where_detail_is_whole(self):
        timeline = game({3: "gpu"}, count=60)
        for number in range(51_000):
            timeline.marker(10 * number + 103, "tick")
        thinned = (timeline.save(self).rename(self.folder / "thinned.txt"), *OPTIONS)
        self.open(thinned, f"range:{35 * MS}:{45 * MS}")
        count = support.query_value(f"SELECT count(*) FROM markers WHERE ts_ns - {ORIGIN} BETWEEN {35 * MS}"
                                    f" AND {45 * MS - 1}", *thinned)
        self.assertEqual(self.statistics("moments")["markers"]["Count"], f"{count:,}")
        self.page.press("0")
        self.page.press("r")
        self.assertRegex(self.statistics("moments")["markers"]["Count"], "^at least ")
        self.assertEqual(self.statistics("frames")["game"]["Whole"], "60")
        self.assertEqual(self.search("tock"), "No match in the page")
        self.assertIn("only some of its markers", self.page.text("#search .caution"))
