"""The catalogue of metrics is true, and zero is a value."""

import fnmatch
import re
import sqlite3
import unittest
from contextlib import closing

import support
from support.timeline import OPTIONS, PLAN, Timeline, game


def catalogue():
    """Each name or glob of schemas/metrics.txt, in order, with its unit."""
    for name, unit in re.findall(r"(?m)^([a-z]\S*) (\S+)", (support.ROOT / "schemas/metrics.txt").read_text()):
        stem, forms = re.fullmatch(r"([^{]*)(?:\{(.*)\})?", name).groups("")
        yield from ((stem + form, unit) for form in forms.split(","))


class Catalogue(unittest.TestCase):
    def test_every_metric_is_in_it_with_its_unit(self):
        inputs = [game(PLAN).save(self), *(support.FIXTURES / "v1" / name for name in ("packed.fln", "plain.fln"))]
        metrics = support.rows("SELECT DISTINCT name, unit FROM metrics", *inputs, *OPTIONS)
        self.assertGreater(len(metrics), 40)
        for name, unit in metrics:
            listed = next((listed for glob, listed in catalogue() if fnmatch.fnmatchcase(name, glob)), None)
            self.assertIn(listed, (unit, "-"), name)

    def test_the_manual_is_generated_from_it(self):
        generated = support.run("awk", "-f", "schemas/metrics.awk", "schemas/metrics.txt", cwd=support.ROOT).stdout
        self.assertTrue(generated == (support.ROOT / "docs/metrics.md").read_text(), "run 'make docs'")


class Zero(unittest.TestCase):
    def budget(self, run, budget, status):
        support.fenceline("compare", "--new", run, "--budget", budget, *OPTIONS, status=status)

    def runs(self, plan):
        return [game(plan, count).save(self) for count in (30, 32, 34)]

    def test_a_cause_that_took_no_time_meets_its_budget(self):
        for cause in ("gpu_contention", "cpu_contention"):
            self.budget(game({}).save(self), f"frame.{cause}.mean<=1ms", status=0)

    def test_a_cause_that_could_not_be_measured_does_not(self):
        self.budget(game({}).save(self), "frame.dependency.mean<=1ms", status=3)
        only_markers = Timeline()
        for number in range(5):
            only_markers.marker(number * 10_000, "frame")
        self.budget(only_markers.save(self), "frame.gpu_contention.mean<=1ms", status=3)

    def test_from_nothing_to_3_ms_is_a_regression(self):
        contended = self.runs(dict.fromkeys(range(0, 34, 2), "gpu_contention"))
        support.fenceline("compare", "--base", *self.runs({}), "--new", *contended, *OPTIONS,
                          "--gate", "frame.gpu_contention.mean", status=1)

    def test_a_run_that_an_older_release_stored_without_it_lacks_it(self):
        database = support.temp_dir(self) / "old.db"
        support.fenceline("export", game({}).save(self), "--sqlite", database, *OPTIONS)
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute("DELETE FROM metrics WHERE name = 'frame.gpu_contention.mean'")
        self.budget(database, "frame.gpu_contention.mean<=1ms", status=3)

    def test_a_process_with_no_stuck_job_has_none(self):
        self.budget(game({}).save(self), "gpu.stuck@game<=1ms", status=0)
        self.budget(game({}).save(self), "gpu.stuck@nobody<=1ms", status=3)
