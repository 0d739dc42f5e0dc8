"""compare's page, in a browser. The game's jobs take 1 ms times the factor of their run."""

import json

import support
from support import browser
from support.comparisons import NOISE, Sides, trace

GATE = "--gate", "gpu.exec.mean@game"
IMAGE = "<img src=x>"
ENDING = "</script><img src=x><!--<script>"


class Page(Sides):
    @classmethod
    def setUpClass(cls):
        blank = support.temp_dir(cls) / "blank.html"
        blank.write_text("")
        cls.page = browser.open_page(cls, blank)

    def open(self, *arguments):
        path = self.home / "verdict.html"
        support.fenceline("compare", *arguments, "--html", path, status=None)
        self.page.resize(1400, 900)
        self.page.move(0, 0)
        self.page.open(path)
        self.addCleanup(lambda: self.assertEqual((self.page.errors, self.page.requests), ([], [])))

    def each(self, selector, expression="e.textContent"):
        return self.page.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def places(self, selector):
        return self.each(selector, "(box => box.x + box.width / 2)(e.getBoundingClientRect())")

    def hover_each(self, selector):
        """The name and value that each dot shows."""
        shown = []
        for x, y in self.each(selector, "(b => [b.x + b.width / 2, b.y + b.height / 2])(e.getBoundingClientRect())"):
            self.page.move(x, y)
            shown.append((self.page.text("#tooltip h3"), self.page.text("#tooltip p")))
        return shown

    def test_the_verdict_comes_first_and_every_run_is_a_dot_at_its_value(self):
        self.open("--base", self.base, "--new", self.side("new", 1100, noise=[1, 1.01, 0.99]), *GATE)
        self.assertTrue(self.page.text("main").startswith("Regressed"))
        self.assertIn("3 new runs against 5 in the base", self.page.text("#verdict"))
        self.assertRegex(self.page.text("#judged .explanation"), r"^\+10\.0% \(90% interval \+\d")
        values = [1000 * factor for factor in NOISE] + [1100, 1111, 1089]
        places = self.places("#judged circle")
        self.assertEqual(len(places), len(values))
        scale = (places[5] - places[0]) / 100
        self.assertGreater(scale, 1)
        limits = self.places("#judged line.threshold") + self.places("#judged line.tolerance")
        for value, place in zip(values + [1020, 1050], places + limits, strict=True):
            self.assertAlmostEqual(place, places[0] + scale * (value - 1000), delta=0.5)

    def test_a_dot_names_its_own_run_when_others_lack_the_metric(self):
        new = self.side("new", 1100, noise=[1, 1, 1.01, 1.02])
        trace(new / "new1.txt", game="other")
        trace(self.base / "base0.txt", game="other")
        self.open("--base", self.base, "--new", new, *GATE)
        self.assertCountEqual(self.hover_each("#judged circle"), [
            ("base1.txt", "1.004 ms"), ("base2.txt", "996 µs"), ("base3.txt", "1.002 ms"), ("base4.txt", "998 µs"),
            ("new0.txt", "1.1 ms"), ("new2.txt", "1.111 ms"), ("new3.txt", "1.122 ms")])
        self.assertIn("Missing from 1 of 5 base runs and 1 of 4 new runs", self.page.text("#judged article"))
        self.assertIn("--allow missing", self.page.text("#warnings li"))
        self.assertGreater(len(self.each("#information .hovered")), 1)
        self.page.move(1, 1)
        self.assertEqual(self.each("#tooltip, .hovered"), [])

    def rows(self):
        return {row[0]: row[1:] for row in self.each("#sides tr", "[...e.cells].map(c => c.textContent)")}

    def test_what_was_compared_and_what_regressed_are_on_the_first_screen(self):
        base = self.database(self.base, "UPDATE runs SET command = './game'",
                             "-l", "commit=1a2b", "-l", "branch=main", "-l", "rig=desk")
        new = self.side("new", 1100)
        self.open("--base", base, "--base-label", "branch=main", "--base-last", "4", "--new",
                  self.database(new, "UPDATE runs SET command = './game --fast'", "-l", "commit=3c4d", "-l", "rig=desk"),
                  *GATE, "--budget", "gpu.jobs>=21")
        self.assertEqual(self.rows(), {
            "": ["base, 4 runs", "new, 5 runs"], "Input": [str(base), str(self.home / "new.db")],
            "Selection": ["branch=main, the newest 4 runs", "-"], "Command": ["./game", "./game --fast"],
            "branch": ["main", "-"], "commit": ["1a2b", "3c4d"], "Every run": ["rig=desk"]})
        self.assertRegex(self.page.text("#regressed"), r"^Regressed: gpu.exec.mean@game \(\+10.\d%\), gpu.jobs >= 21$")
        self.page.resize(1280, 720)
        self.assertLess(self.each("#judged article", "e.getBoundingClientRect().bottom")[0], 720)

    def test_keys_alone_read_every_run(self):
        new = self.side("new", 1100, noise=[1, 1.01])
        self.open("--base", self.base, "--new", new, *GATE)
        self.assertEqual(self.rows()["Input"], [str(self.base), str(new)])

        def after(key):
            self.page.press(key)
            return self.page.text("#tooltip h3"), self.page.text("#tooltip p")

        self.assertEqual([after(key) for key in ["Tab"] + ["ArrowRight"] * 7], [
            ("base0.txt", "1 ms"), ("base1.txt", "1.004 ms"), ("base2.txt", "996 µs"), ("base3.txt", "1.002 ms"),
            ("base4.txt", "998 µs"), ("new0.txt", "1.1 ms"), ("new1.txt", "1.111 ms"), ("new1.txt", "1.111 ms")])
        self.assertEqual([after(key)[0] for key in ("Home", "End", "ArrowUp", "ArrowDown", "ArrowLeft")],
                         ["base0.txt", "new1.txt", "base0.txt", "new0.txt", "base4.txt"])
        for _ in range(12):
            self.page.press("Tab")
        self.assertEqual(after("Tab")[0], "base4.txt")
        self.assertTrue(self.each("#tooltip", "(b => b.top >= 0 && b.bottom <= innerHeight)(e.getBoundingClientRect())")[0])
        self.page.press("Escape")
        self.assertEqual(self.each("#tooltip"), [])

    def test_a_run_that_has_only_bounds_can_be_read_too(self):
        unsure = "UPDATE metrics SET value = NULL, left_out = 10, low = 1e6, high = 2e6 WHERE name = 'gpu.exec.mean'"
        self.open("--base", self.base, "--new", self.database(self.side("new", noise=[1]), unsure), *GATE)
        self.page.evaluate("document.querySelector('#judged svg').focus()")
        self.page.press("End")
        self.assertRegex(self.page.text("#tooltip"), r"^new0.txt\s+No sure value\s+It can be 1 ms to 2 ms")

    def test_a_budget_is_drawn_between_the_runs_that_keep_and_break_it(self):
        self.open("--new", self.base, "--budget", "gpu.exec.mean@game<=1001us")
        (limit,) = self.places("line.budget")
        self.assertEqual([place > limit for place in self.places("circle")], [factor > 1.001 for factor in NOISE])
        self.assertEqual(self.page.text("h1"), "Inconclusive")
        self.assertIn("2 of 5 runs broke the budget", self.page.text(".explanation"))

    def test_a_broken_budget_comes_before_a_gate_that_passed(self):
        self.open("--base", self.base, "--new", self.side("new"), *GATE, "--budget", "gpu.jobs>=21")
        self.assertEqual(self.each("#judged .subject"), ["gpu.jobs >= 21", "gpu.exec.mean@game"])
        self.assertEqual(self.each(".badge"), ["regressed", "pass"])

    def test_metrics_that_are_zero_or_on_one_side_only_are_drawn(self):
        self.open("--base", self.base, "--new", self.side("new", game="other", noise=[1]),
                  "--gate", "gpu.hw_queue.max", "--gate", "gpu.exec.mean@*e*")
        dots = dict(self.each("#judged article",
                              "[e.querySelector('.subject').textContent, e.querySelectorAll('circle').length]"))
        self.assertEqual([dots[name] for name in ("gpu.hw_queue.max", "gpu.exec.mean@game", "gpu.exec.mean@other")],
                         [6, 5, 1])
        self.assertNotRegex(self.page.text("main"), "NaN|undefined|null")

    def test_hundreds_of_metrics_come_in_batches_largest_change_first_and_can_be_filtered(self):
        add = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
                 INSERT INTO metrics (run_id, name, scope, scope_kind, unit, value)
                 SELECT run_id, 'counter.c' || i, '', '', 'count', {} + run_id % 7 FROM runs, n"""
        base = self.database(self.side("many", noise=NOISE * 40), add.format("1000"))
        self.open("--base", base, "--new", self.database(self.side("new"), add.format("1000 + 10 * i")))
        self.assertEqual(self.each("#information .subject"), [f"counter.c{300 - i}" for i in range(30)])
        self.assertEqual(len(self.each("#information circle")), 30 * 205)
        self.page.click("#information button")
        self.assertEqual(self.each("#information .subject"), [f"counter.c{300 - i}" for i in range(60)])
        self.page.click("#information input")
        for key in "C17":
            self.page.press(key)
        self.assertEqual(self.each("#information .subject"), [f"counter.c{i}" for i in [*range(179, 169, -1), 17]])
        self.assertEqual(self.each("#information button", "e.hidden"), [True])

    def test_names_stay_text(self):
        base = self.database(self.side("old", game=IMAGE))
        new = self.database(self.side("new", 1100, game=IMAGE),
                            f"UPDATE runs SET name = '{ENDING}' || x'ff', kernel = '{IMAGE}'", "--label", f"a={ENDING}")
        self.open("--base", base, "--new", new, "--new-label", f"a={ENDING}", "--gate", f"gpu.exec.mean@{IMAGE}",
                  "--gate", "gpu.exec.mean", "--gate", ENDING)
        self.assertEqual(self.page.text("#judged .subject"), f"gpu.exec.mean@{IMAGE}")
        self.assertIn(f"in process {IMAGE}", self.page.text("#judged"))
        self.assertIn("</script>", self.page.text("#warnings"))
        self.page.move(*self.page.centre("#judged circle.new"))
        self.assertIn(ENDING, self.page.text("#tooltip"))
        self.page.click("#runs summary")
        self.assertIn(ENDING, self.page.text("#runs"))
        self.assertEqual(self.each("img"), [])


class File(Sides):
    def test_the_shorthand_writes_the_same_page_and_keeps_the_table_and_status(self):
        new, path = self.side("new", 1100), self.home / "verdict.html"
        self.assertTrue(self.compare(new, "--html", path, status=1).stdout.startswith("REGRESSED"))
        self.assertEqual(self.compare(new, "--format", "html", status=1).stdout, path.read_text())

    def test_without_scripts_the_page_holds_the_table(self):
        page = self.compare(self.side("new", 1100), "--format", "html", status=1).stdout
        self.assertRegex(page, r'<pre id="plain">\nREGRESSED: [^<]*gpu\.exec\.mean[^<]*</pre>')

    def test_the_page_does_not_replace_an_input(self):
        run = self.base / "base0.txt"
        before = run.read_text()
        self.compare(self.side("new"), "--html", run, status=2)
        self.assertEqual(run.read_text(), before)
