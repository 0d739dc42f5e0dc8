"""The report page's layout, and moving and selecting in it by pointer, keys, buttons and address."""

import json
import re
import sqlite3
import unittest
from contextlib import closing

import support
from support.report_page import MS, ReportPage
from support.timeline import GAME, HOG, OPTIONS, PLAN, game

# The trace's first event, from which the page counts, in microseconds.
ORIGIN_US = 50


def scene():
    """A game with six late frames, two spans that begin together, and more rows than fit in a window."""
    t = game(PLAN)
    for us, text in (1000, "B|100|outer"), (1000, "B|100|inner"), (1500, "E|100"), (1900, "E|100"):
        t.marker(us, text, GAME)
    for ring in range(16):
        t.job(HOG, 100_000, 100_100, 104_000, ring=f"comp_{ring}")
    return t


class NavigationTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        trace = scene().save(cls)
        cls.report = ReportPage(cls, trace, *OPTIONS, width=1280, height=720)
        cls.page = cls.report.page
        database = trace.with_name("run.db")
        support.fenceline("export", trace, *OPTIONS, "--sqlite", database)
        with closing(sqlite3.connect(database)) as db:
            cls.jobs = [row[0] for row in db.execute("SELECT job_id FROM gpu_jobs ORDER BY submit_ns, job_id")]
            cls.frames = db.execute("SELECT frame_id, late, duration_ns FROM frames ORDER BY frame_id").fetchall()

    def setUp(self):
        self.page.open(self.report.path)

    def tearDown(self):
        self.assertEqual((self.page.errors, self.page.requests), ([], []))

    def box(self, selector):
        return self.page.evaluate(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def title(self):
        return "".join(self.report.texts("#selected h3")[:1])

    def after(self, key, **modifiers):
        self.page.press(key, **modifiers)
        return self.title()

    def wait_for_address(self, part):
        self.page.evaluate(f"""new Promise(function poll(done) {{
            location.hash.includes({json.dumps(part)}) ? done() : setTimeout(poll, 20, done); }})""")

    def test_the_first_screen_has_findings_and_rows_in_a_laptop_and_a_phone(self):
        self.addCleanup(self.page.resize, 1280, 720)
        for width, height, rows in (1280, 720, 240), (420, 800, 180):
            self.page.resize(width, height)
            axis, findings = self.box(".axis canvas"), self.box("#findings ul")
            self.assertGreater(self.box("#details")["top"] - axis["bottom"], rows)
            self.assertLessEqual(self.box("#findings li")["bottom"], findings["bottom"])
            self.assertGreater(axis["width"], 0.6 * width)
            self.assertEqual(self.page.evaluate("[scrollY, document.documentElement.scrollWidth]"), [0, width])
        self.assertGreater(self.box("#findings li:last-child")["bottom"], findings["bottom"])
        self.page.click("#more-findings")
        self.assertLessEqual(self.box("#findings li:last-child")["bottom"], self.box("#findings ul")["bottom"])

    def test_a_double_click_just_above_the_details_zooms(self):
        self.page.open(self.report.path, f"view={90 * MS},{120 * MS}")
        ring = [label for label in self.report.labels() if re.fullmatch(r"comp_\d+", label)][-1]
        x, y = self.report.place(ring, 102 * MS)
        self.page.evaluate(f"scrollBy(0, {y - 595})")
        x, y = self.report.place(ring, 102 * MS)
        self.assertGreater(y, 570)
        self.page.double_click_at(x, y)
        self.assertEqual(self.report.view_ns(), (round((102_000 - ORIGIN_US - 8000) * 1e3), 16 * MS))
        self.assertGreater(self.box("#details")["top"], y)

    def test_w_zooms_onto_the_clicked_job_and_leaves_no_tooltip(self):
        self.page.click_at(*self.report.place("gfx", 14 * MS))
        self.page.evaluate("document.activeElement.blur()")
        self.page.move(*self.report.place("gfx", 205 * MS))
        whole = self.report.view_ns()[1]
        self.page.type("wWwWwW")
        start, length = self.report.view_ns()
        self.assertAlmostEqual(length / whole, 1.5 ** -6, delta=0.001)
        self.assertTrue(start < 12.1 * MS and 17.1 * MS < start + length, (start, length))
        self.assertTrue(self.page.evaluate("document.getElementById('tooltip').hidden"))

    def test_keys_leave_text_boxes_shortcuts_and_the_help_alone(self):
        whole = self.report.view_ns()
        self.page.press("w", ctrl=True)
        self.page.press("?")
        self.assertIn("late frame", self.page.text("#help[open]"))
        self.page.press("w")
        self.page.press("Escape")
        self.page.evaluate("document.querySelector('.controls input').focus()")
        self.page.type("wj?")
        self.assertEqual(self.page.evaluate("document.activeElement.value"), "wj?")
        self.assertEqual((self.report.view_ns(), self.title(), self.report.texts("#help[open]")), (whole, "", []))

    def test_steps_follow_the_order_of_the_database(self):
        late = [f"Frame {number} of game (100)" for number, is_late, _ in self.frames if is_late]
        self.assertEqual([self.after("l") for _ in range(len(PLAN) + 1)], late + late[-1:])
        self.assertEqual(self.page.text("#status"), "There is no late frame after this.")
        self.assertEqual((self.after("L"), self.after("L", shift=False)), (late[-2], late[-1]))
        last = max(number for number, is_late, _ in self.frames if is_late)
        self.page.click('[aria-label="Next frame"]')
        self.assertEqual(self.title(), f"Frame {last + 1} of game (100)")
        self.page.click('[aria-label="Previous late frame"]')
        self.assertEqual(self.title(), late[-1])
        self.page.press("Escape")
        self.page.press("0")
        self.assertEqual([int(self.after(key).split()[1]) for key in "jjjJ"], [self.jobs[i] for i in (0, 1, 2, 1)])

    def test_the_keyboard_alone_reaches_every_row_and_reads_it_out(self):
        self.page.press("f")
        self.assertRegex(self.report.texts("#spoken")[0], r"^Frame \d+ of game .*Duration: 10.0 ms")
        focus = self.page.evaluate("(e => [e.id, getComputedStyle(e).outlineStyle])(document.activeElement)")
        self.assertEqual(focus, ["timeline", "solid"])
        # Each step is checked before the next, without waiting for the page to be drawn.
        reached, covered, rows = self.page.evaluate("""{
            const reached = new Set(), covered = [], find = selector => document.querySelector(selector);
            const rows = [...document.querySelectorAll("#rows .lane")].filter(row => row.offsetParent);
            for (const key of ["ArrowUp", "ArrowDown"].flatMap(key => rows.map(() => key))) {
                document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
                const row = find(".current"), { top } = row.getBoundingClientRect();
                reached.add(row);
                const [axis, details] = [".axis", "#details"].map(part => find(part).getBoundingClientRect());
                if (top < axis.bottom - 1 || top > details.top) covered.push(row.textContent);
            }
            [reached.size, covered, rows.length] }""")
        self.assertEqual((reached, covered), (rows, []))
        self.assertGreater(rows, 20)
        self.page.press("Enter")
        self.page.press("ArrowLeft")
        self.assertEqual(self.page.evaluate("document.activeElement.textContent"), "Legend")
        self.assertIn("software queue", self.page.text("#legend:not([hidden])"))

    def test_steps_along_a_row_reach_spans_that_begin_together(self):
        self.page.open(self.report.path, f"view=0,{4 * MS}")
        spans = next(label for label in self.report.labels() if label.startswith("Spans"))
        self.page.click_at(*self.report.place(spans, 3 * MS))
        self.assertEqual([self.after(key) for key in "...,"], ["outer", "inner", "inner", "outer"])

    def test_a_range_is_selected_by_dragging_or_by_marks(self):
        self.page.open(self.report.path, f"view=0,{100 * MS}")
        (x0, y), (x1, _) = (self.report.place("gfx", ms * MS) for ms in (20, 70))
        self.page.drag(x1, y, x0, y, shift=True)
        self.assertEqual((self.title(), self.report.view_ns()),
                         ("50.0 ms, from 0.020000 s to 0.070000 s", (0, 100 * MS)))
        y = self.box(".axis canvas")["top"] + 10
        self.page.drag(x0, y, (x0 + x1) / 2, y)
        self.page.press("z")
        self.assertEqual((self.title().split(",")[0], self.report.view_ns()[1]), ("25.0 ms", 25 * MS))
        self.page.press("Escape")
        self.page.type("0fmfffm")
        self.assertEqual(self.title().split(",")[0], f"{sum(row[2] for row in self.frames[:4]) / MS:.1f} ms")

    def test_the_address_survives_a_reload_and_goes_back(self):
        self.page.type("lz")
        self.wait_for_address("view=")
        first = self.title(), self.report.view_ns()
        self.page.type("jz")
        self.wait_for_address("select=job:")
        second = self.title(), self.report.view_ns()
        self.page.reload()
        self.assertEqual((self.title(), self.report.view_ns()), second)
        self.page.back()
        self.assertEqual((self.title(), self.report.view_ns()), first)
        self.page.forward()
        self.assertEqual((self.title(), self.report.view_ns()), second)

    def test_a_stale_or_mangled_address_shows_the_whole_run_and_says_so(self):
        whole = self.report.view_ns()
        for fragment, lacks in (("view=9e9,1&select=job:99999", "view or the selection"), ("view=5,1", "view"),
                                (f"view=0,{'9' * 400}", "view"), (f"view={10**12},{10**13}", "view"),
                                (f"select=range:{10**12}:{10**13}", "selection"), ("select=%E0%&tab=x", "selection")):
            self.page.evaluate(f"new Promise(done => {{ onhashchange = () => done(); location.hash = '{fragment}'; }})")
            self.assertEqual((self.report.view_ns(), self.title(), self.page.text("#status")),
                             (whole, "", f"This page does not have the {lacks} that its address names."))
