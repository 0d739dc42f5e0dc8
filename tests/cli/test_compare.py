"""compare, on traces whose job times are chosen here. Times are microseconds."""

import json
import math
import shutil
import statistics
from xml.etree import ElementTree

import support
from support.comparisons import NOISE, Sides, trace


class Verdicts(Sides):
    def test_the_same_workload_passes_on_the_usual_gates(self):
        result = self.verdict(self.side("new"), status=0)
        self.assertEqual(result["verdict"], "pass")
        self.assertEqual(set(result["by_name"]), {"gpu.exec.mean", "gpu.exec.p95", "gpu.latency.mean"})

    def test_a_slowdown_has_its_size_interval_process_and_stage(self):
        result = self.verdict(self.side("new", 1100), status=1)
        gate = result["by_name"]["gpu.latency.mean"]
        base, new = ([math.log((round(us * factor) + 500) / 2 + 200) for factor in NOISE] for us in (1000, 1100))
        change = statistics.mean(new) - statistics.mean(base)
        margin = 1.860 * math.sqrt((statistics.variance(base) + statistics.variance(new)) / 5)
        self.assertAlmostEqual(gate["change"], math.expm1(change))
        # The better end is corrected for three gates, so it lies further out.
        self.assertTrue(0 < gate["change_low"] < math.expm1(change - margin))
        self.assertAlmostEqual(gate["change_high"], math.expm1(change + margin), places=5)
        self.assertEqual((gate["process"]["name"], gate["stage"]["name"]), ("game", "exec"))
        self.assertAlmostEqual(gate["process"]["share"], 1)

    def test_a_longer_queue_is_put_down_to_the_queue(self):
        result = self.verdict(self.side("new", queue_us=400), status=1)
        self.assertEqual(result["gates"][0]["stage"]["name"], "sw_queue")
        self.assertEqual(result["by_name"]["gpu.exec.mean"]["verdict"], "pass")

    def test_a_ring_is_put_down_to_its_process(self):
        result = self.verdict(self.side("new", other_us=700), "--gate", "gpu.time@gfx", status=1)
        self.assertEqual(result["gates"][0]["process"]["name"], "shell")

    def test_faster_passes_unless_higher_is_better(self):
        new = self.side("new", 800)
        self.compare(new, status=0)
        self.compare(new, "--gate", "gpu.exec.mean better=higher", status=1)

    def test_a_sure_change_below_the_threshold_passes(self):
        new = self.side("new", 1015)
        self.compare(new, "--gate", "gpu.exec.mean@game", status=0)
        self.compare(new, "--gate", "gpu.exec.mean@game", "--threshold", "1%", status=1)

    def test_noise_is_inconclusive_and_says_how_many_runs_would_do(self):
        new = self.side("new", noise=[0.85, 1.15, 1, 0.9, 1.1])
        self.assertRegex(self.compare(new, status=3).stdout, r"About \d+ runs a side would settle it")
        self.compare(new, "--tolerance", "20%", status=0)

    def test_two_base_runs_are_too_few(self):
        text = self.compare(self.side("new", 2000), base=self.side("two", noise=[1, 1.001]), status=3).stdout
        self.assertIn("at least 3 are needed", text)

    def test_a_metric_that_is_zero_is_compared_by_differences(self):
        gate = self.verdict(self.side("new"), "--gate", "gpu.hw_queue.max", status=0)["gates"][0]
        self.assertEqual((gate["scale"], gate["base"], gate["change"]), ("difference", 0, None))

    def test_globs_choose_names_and_scopes(self):
        result = self.verdict(self.side("new"), "--gate", "gpu.exec.p9?@gfx/*", status=0)
        self.assertEqual(set(result["by_name"]), {f"gpu.exec.{p}@gfx/{process}" for p in ("p95", "p99")
                                                  for process in ("game", "shell")})

    def test_budgets_need_no_base(self):
        for budget, status in (("gpu.exec.max<=1.004ms", 0), ("gpu.exec.max <= 1003us", 3), ("gpu.exec.max<=999us", 1),
                               ("gpu.jobs@game>=10", 0), ("gpu.jobs@game>=11", 1), ("gpu.busy<=5%", 1),
                               ("gpu.busy<=80", 2), ("gpu.exec.max<=4", 2), ("gpu.jobs<=4ms", 2), ("gpu.nothing<=1", 3)):
            with self.subTest(budget):
                support.fenceline("compare", "--new", self.base, "--budget", budget, status=status)


class NeverSilent(Sides):
    def check(self, new, kind, **options):
        warnings = self.verdict(new, status=3, **options)["warnings"]
        self.assertEqual({warning["kind"] for warning in warnings if warning["blocking"]}, {kind})
        self.assertIn("Warning", self.compare(new, "--allow", kind, status=0, **options).stdout)

    def lose_events(self, path):
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(lines[:30] + ["CPU:0 [LOST 7 EVENTS]\n"] + lines[30:]))

    def test_lost_events_in_a_new_run(self):
        new = self.side("new")
        self.lose_events(new / "new1.txt")
        self.check(new, "lost-events")

    def test_a_base_run_that_lost_events_is_left_out(self):
        self.lose_events(self.base / "base1.txt")
        result = self.verdict(self.side("new"), status=0)
        self.assertEqual(len(result["base_runs"]), 4)
        self.assertIn("left out", result["warnings"][0]["text"])

    def test_a_capture_that_is_whole_inside_its_window_is_usable(self):
        support.fenceline("compare", "--new", support.shared_data("amdgpu/steamvr.dat"), "--budget", "gpu.jobs>=1")

    def test_a_metric_that_some_new_runs_lack(self):
        self.check(self.database(self.side("new"), "DELETE FROM metrics WHERE run_id = 2 AND name = 'gpu.exec.p95'"),
                   "missing")

    def test_a_process_that_went_away_and_a_misspelt_gate(self):
        new = self.side("new", game="renamed")
        for gate in ("gpu.exec.mean@game", "gpu.exce.mean"):
            self.assertIn("missing", self.compare(new, "--gate", gate, "--gate", "gpu.exec.mean", status=3).stdout)
            self.compare(new, "--gate", gate, "--allow", "missing", status=3)

    def test_the_same_run_on_both_sides(self):
        new = self.side("new")
        shutil.copy(self.base / "base0.txt", new)
        self.check(new, "same-run")
        self.compare(self.base, status=3)

    def test_copies_of_a_run_count_once(self):
        copies = self.side("copies", noise=[1])
        for name in "abc":
            shutil.copy(copies / "copies0.txt", copies / name)
        self.assertEqual(len(self.verdict(self.base, base=copies, status=3)["base_runs"]), 1)

    def test_another_machine(self):
        for kind, column in (("gpu", "gpu"), ("kernel", "kernel"), ("cpu", "cpu_model"), ("governor", "governor")):
            with self.subTest(kind):
                self.check(self.database(self.side(f"new-{kind}"), f"UPDATE runs SET {column} = 'b'"), kind,
                           base=self.database(self.side(f"old-{kind}"), f"UPDATE runs SET {column} = 'a'"))

    def test_a_command_that_failed(self):
        self.check(self.database(self.side("new"), "INSERT INTO run_info VALUES (1, 'exit_status', '139')"),
                   "failed-command")

    def test_a_command_that_was_stopped_fails_only_where_others_ended(self):
        def ended(name, status):
            return self.database(self.side(name), f"INSERT INTO run_info SELECT run_id, 'exit_status', {status} FROM runs")

        stopped = ended("new", 143)
        self.compare(stopped, base=ended("also", 143), status=0)
        self.check(stopped, "failed-command", base=ended("whole", 0))

    def test_pieces_of_one_recording_are_one_sample(self):
        pieces = self.database(self.side("pieces"), "UPDATE runs SET uuid = 'one'")
        self.assertEqual(len(self.verdict(self.base, base=pieces, status=3)["base_runs"]), 1)


class Choosing(Sides):
    def test_the_last_runs_of_a_branch_against_one_new_run(self):
        database = self.database(self.side("old", 500), "", "--label", "branch=main")
        support.fenceline("export", *self.base.iterdir(), "--sqlite", database, "--label", "branch=main")
        support.fenceline("export", *self.side("other", 3000).iterdir(), "--sqlite", database, "--label", "branch=x")
        new = trace(self.home / "one.txt")
        options = ("--base-label", "branch=main", "--base-last", "5")
        for _ in ("before the new run is stored", "after"):
            result = self.verdict(new, *options, base=database, status=0)
            self.assertEqual({run["name"] for run in result["base_runs"]}, {path.name for path in self.base.iterdir()})
            support.fenceline("export", new, "--sqlite", database, "--label", "branch=main")
        self.compare(database, "--new-label", "branch=x", *options, base=database, status=1)
        self.compare(new, "--base-label", "branch=none", base=database, status=2)
        self.compare(database, "--new-label", "branch=none", status=2)

    def test_a_folder_may_hold_other_files_but_no_broken_log(self):
        new = self.side("new")
        (new / "README").write_text("Nightly runs.\n")
        trace(new / "run.fln.old", 5000)
        self.assertIn("README", self.compare(new, status=0).stderr)
        (new / "broken.fln").write_text("")
        self.assertIn("broken.fln", self.compare(new, status=2).stderr)

    def test_a_file_holds_the_policy_and_options_override_it(self):
        new = self.side("new", 1080)
        text = "# Ours\ngate gpu.exec.mean@game  # main\nthreshold = 10%\nalpha: 0.01\nbudget gpu.jobs >= 20\n"
        config = self.home / "gate.conf"
        for data in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
            config.write_bytes(data)
            result = self.verdict(new, "--config", config, status=0)
            self.assertEqual((result["alpha"], len(result["gates"]), len(result["budgets"])), (0.01, 1, 1))
        self.compare(new, "--config", config, "--threshold", "2", status=1)
        config.write_text("gate gpu.exec.*@game threshold=10%\ngate gpu.exec.p95@game\n")
        failed = [gate["metric"] for gate in self.verdict(new, "--config", config, status=1)["gates"]
                  if gate["verdict"] != "pass"]
        self.assertEqual(failed, ["gpu.exec.p95"])
        config.write_text("\ntreshold 2%\n")
        self.assertIn("gate.conf: line 2", self.compare(new, "--config", config, status=2).stderr)

    def test_bad_usage_names_the_remedy(self):
        for options, words in ((["--threshold", "0.02"], "2%"), (["--alpha", "5"], "0.05"), (["--allow", "x"], "kernel"),
                               (["--tolerance", "1%"], "threshold"), (["--budget", "gpu.jobs"], "<="),
                               (["--format", "xml"], "junit"), (["--base-last", "0"], "above zero"),
                               (["--format", "json", "--format", "junit"], "junit=FILE"),
                               (["--format", f"json={self.base}/base0.txt"], "both an input")):
            with self.subTest(options):
                self.assertIn(words, self.compare(self.base, *options, status=2).stderr)


class Formats(Sides):
    def test_one_call_writes_every_format_and_names_stay_text(self):
        name = '<b>|*"&\x1b@x'
        files = {form: self.home / form for form in ("markdown", "json", "junit")}
        table = self.compare(self.side("new", 1100, game=name), "--gate", "gpu.exec.mean@*@x", "--gate", "gpu.jobs",
                             "--budget", "gpu.jobs>=1", *(f"--format={form}={path}" for form, path in files.items()),
                             base=self.side("old", game=name), status=1).stdout
        self.assertRegex(table, r"^REGRESSED: .*\n2 regressed")
        self.assertIn("+10.0%", table)
        self.assertNotIn("\x1b", table)

        markdown = files["markdown"].read_text()
        self.assertIn(r'\<b\>\|\*"\&', markdown)
        self.assertEqual({line.replace(r"\|", "").count("|") for line in markdown.splitlines()[6:12]}, {9})

        suite = ElementTree.parse(files["junit"]).find("testsuite")
        cases = {case.get("name"): case.find("failure") is not None for case in suite.findall("testcase")}
        self.assertEqual((len(cases), suite.get("tests"), suite.get("failures")), (5, "5", "2"))
        self.assertTrue(cases[r'gpu.exec.mean@<b>|*"&\x1b@x'])
        self.assertIn(name, [gate["scope"] for gate in json.loads(files["json"].read_text())["gates"]])

    def test_json_follows_its_schema(self):
        validator = support.require_tool("jsonschema")
        for base, status in ((self.base, 1), (self.side("few", noise=[1]), 3)):
            self.compare(self.side(f"new{status}", 1100), "--budget", "gpu.jobs>=1", "--gate", "gpu.*.mean", "--gate", "x",
                         "--format", f"json={self.home}/out.json", base=base, status=status)
            support.run(validator, "-i", self.home / "out.json", support.ROOT / "schemas" / "compare.schema.json")
