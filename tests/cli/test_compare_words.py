"""What compare says: its opening sentence, suggestions, figures that make sense, and --config."""

import json
import re
from xml.etree import ElementTree

import support
from support.comparisons import Sides

GATE = ("--gate", "gpu.latency.mean")


class Headline(Sides):
    def test_every_format_opens_with_the_folders_the_metric_the_process_and_the_stage(self):
        new = self.side("<new>", 1100)
        paths = {name: self.home / name for name in ("markdown", "html", "json", "junit")}
        table = self.compare(new, *GATE, *(f"--format={name}={path}" for name, path in paths.items()), status=1).stdout
        # Latency is 200 us of queue and the mean of 500 us and the game's time.
        sentence = (f"gpu.latency.mean is 5.3% higher in {new} than in {self.base} (1.00 ms against 950 us), "
                    "mostly in process game and stage exec.")
        self.assertEqual(table.splitlines()[0], f"REGRESSED: {sentence}")
        self.assertEqual(paths["markdown"].read_text().splitlines()[2].replace("\\", ""), sentence)
        self.assertEqual(next(iter(json.loads(paths["json"].read_text()).items())), ("headline", sentence))
        self.assertIn("REGRESSED: gpu.latency.mean is 5.3% higher", paths["html"].read_text())
        suite = ElementTree.parse(paths["junit"]).getroot()[0]
        self.assertEqual(suite[0][0].get("value"), sentence)
        self.assertTrue(suite.find("testcase/failure").get("message").startswith(sentence))

    def test_commits_name_the_sides(self):
        base = self.database(self.base, "UPDATE run_labels SET value = 'v' || run_id", "--label", "commit=0")
        new = self.database(self.side("new", 1100), "", "--label", "commit=" + "0123456789" * 4)
        self.assertIn("in commit 01234567 than in commits v1 to v5",
                      self.verdict(new, *GATE, base=base, status=1)["headline"])

    def test_the_other_verdicts(self):
        same, noisy = self.side("same"), self.side("noisy", noise=[0.8, 1.25, 1, 0.9, 1.1])
        for new, options, status, words in (
                (same, GATE, 0, "No gate is worse beyond its tolerance"),
                (noisy, GATE, 3, "neither show a regression nor rule one out"),
                (same, ("--gate", "gpu.nothing"), 3, "because gpu.nothing is missing from every run"),
                (same, ("--budget", "gpu.exec.max<=900us"), 1, "gpu.exec.max <= 900 us is broken in 5 of 5 runs")):
            with self.subTest(words):
                self.assertIn(words, self.verdict(new, *options, status=status)["headline"])


class Noise(Sides):
    def test_an_outlier_is_named(self):
        new = self.side("new", 1100, noise=[1, 1.002, 1.4, 0.998, 1.001])
        self.assertIn("new run new2.txt is an outlier", self.compare(new, "--gate", "gpu.exec.mean", status=1).stdout)

    def test_drift_is_reported(self):
        steps = [1.01**i + 0.001 * (-1)**i for i in range(25)]
        result = self.verdict(self.side("new", noise=steps[20:]), "--gate", "gpu.exec.mean@game",
                              base=self.database(self.side("old", noise=steps[10:20])), status=3)
        self.assertIn("drifting", result["headline"])
        self.assertAlmostEqual(result["gates"][0]["drift"], 1.01**9 - 1, delta=0.01)

    def test_the_summary_says_whether_runs_were_grouped(self):
        new, config = self.side("new"), self.home / "fenceline.conf"
        config.write_text("group-by job\ngate gpu.exec.mean\n")
        for groups, tested, words in ((3, "groups", "same job count as one"), (2, "runs", "only 2 values of job")):
            base = self.database(self.side(f"in{groups}"), f"UPDATE run_labels SET value = run_id % {groups}",
                                 "--label", "job=0")
            result = self.verdict(new, "--config", config, base=base, status=0)
            self.assertEqual(result["tested"], tested)
            self.assertIn(words, result["summary"])

    def test_wild_runs_give_no_absurd_figure(self):
        base = self.side("wild", noise=[0.002, 1, 3])
        options = (self.side("new", noise=[1]), "--gate", "gpu.exec.mean@game")
        table = self.compare(*options, base=base, status=3).stdout
        self.assertIn("no bound", table)
        self.assertLess(max(abs(float(figure)) for figure in re.findall(r"([+-][\d.]+)%", table)), 1000)

    def test_a_count_cannot_fall_by_more_than_all_of_it(self):
        base = self.database(self.base, "UPDATE metrics SET value = 9 * (run_id = 1) + (run_id = 2) "
                                        "WHERE name = 'gpu.incomplete'")
        result = self.verdict(self.side("new", noise=[1]), "--gate", "gpu.incomplete", base=base, status=None)
        self.assertEqual(result["gates"][0]["change_low"], -1)
        for form in "table", "markdown", "junit", "html":
            text = self.compare(self.home / "new", "--gate", "gpu.incomplete", "--format", form, base=base, status=None)
            self.assertEqual(min(map(float, re.findall(r"(-[\d.]+)%", text.stdout) or [-100])), -100, form)

    def test_a_share_cannot_rise_above_the_whole(self):
        busy = "UPDATE metrics SET value = {}, low = NULL, high = NULL WHERE name = 'gpu.busy'"
        base = self.database(self.base, busy.format("iif(run_id = 3, 0.85, iif(run_id % 2, 0.8, 0.99))"))
        new = self.database(self.side("new", noise=[1]), busy.format(0.98))
        (gate,) = self.verdict(new, "--gate", "gpu.busy", base=base, status=3)["gates"]
        self.assertAlmostEqual(gate["base"] * (1 + gate["change_high"]), 1)
        self.assertIsNone(gate["detectable_change"])


class Suggestions(Sides):
    def test_a_misspelt_name_or_scope(self):
        new = self.side("new")
        for option, typed, meant in (("--gate", "gpu.exce.mean", "gpu.exec.mean"), ("--gate", "CPU.time", "cpu.time"),
                                     ("--gate", "gpu.exec.p9?@gamee", "gpu.exec.p9?@game"),
                                     ("--budget", "gpu.job>=1", "gpu.jobs")):
            with self.subTest(typed):
                self.assertIn(f"did you mean {meant}?", self.compare(new, option, typed, status=3).stdout)

    def test_none_for_a_metric_that_was_not_recorded_or_resembles_nothing(self):
        new = self.side("new")
        for typed in ("cpu.time", "throughput"):
            self.assertNotIn("did you mean", self.compare(new, "--gate", typed, status=3).stdout)


class Config(Sides):
    def frames(self, *options):
        result = support.fenceline("compare", "--new", support.FIXTURES / "simulated-gpu.fln", "--format", "json",
                                   "--budget", "frame.late>=0", *options)
        return json.loads(result.stdout)["budgets"][0]["new_values"]

    def test_it_takes_the_frame_options_and_the_command_line_overrides_them(self):
        config = self.home / "fenceline.conf"
        config.write_text('frame-marker "^frame "\nframe-budget 1ms\n')
        tight, loose = (self.frames("--frame-marker", "^frame ", "--frame-budget", time) for time in ("1ms", "1s"))
        self.assertNotEqual(tight, loose)
        self.assertEqual(self.frames("--config", config), tight)
        self.assertEqual(self.frames("--config", config, "--frame-budget", "1s"), loose)

    def test_quotes_keep_a_markers_blanks(self):
        config = self.home / "fenceline.conf"
        config.write_text('frame-marker "^frame  "\nbudget frame.late>=0\n')
        support.fenceline("compare", "--new", support.FIXTURES / "simulated-gpu.fln", "-c", config, status=3)
