"""Runs of one CI job count as one: --group-by, --base-groups and the default grouping by commit."""

from support.comparisons import Sides

GATE = ("--gate", "gpu.exec.mean@game")
WITHIN_JOB = (0.999, 1, 1.001)


class Groups(Sides):
    def jobs(self, name, offsets, label="commit", change=""):
        """A database of three runs for each offset, labelled j0, j1 and so on."""
        folder = self.home / name
        runs = self.side(name, noise=[offset * factor for offset in offsets for factor in WITHIN_JOB])
        for path in list(runs.iterdir()):
            path.rename(folder / f"{int(path.stem[len(name):]):02}.txt")
        return self.database(folder, f"UPDATE run_labels SET value = 'j' || ((run_id - 1) / 3); {change}",
                             "--label", f"{label}=0")

    def test_an_offset_like_those_of_the_base_jobs_is_no_regression(self):
        offsets, new = (1, 1.02, 0.98, 1.02, 0.98, 1), self.side("new", 1030)
        by_commit, by_job = self.jobs("commits", offsets), self.jobs("jobs", offsets, "job")
        self.assertEqual(self.verdict(new, *GATE, base=by_commit, status=3)["tested"], "groups")
        self.assertEqual(self.verdict(new, *GATE, "--group-by", "job", base=by_job, status=3)["tested"], "groups")
        self.assertEqual(self.verdict(new, *GATE, base=by_job, status=1)["tested"], "runs")
        self.compare(self.side("slow", 1100), *GATE, base=by_commit, status=1)

    def test_base_groups_keeps_the_newest(self):
        base, new = self.jobs("jobs", (2, 2, 1, 1.002, 0.998), "job"), self.side("new")
        result = self.verdict(new, *GATE, "--group-by", "job", "--base-groups", 3, base=base, status=0)
        self.assertEqual(len(result["base_runs"]), 9)
        self.assertAlmostEqual(result["gates"][0]["base"], 1e6, delta=1e3)

    def test_an_outlying_group_is_named_by_its_label(self):
        base, new = self.jobs("jobs", (1, 1.002, 1.5, 0.998, 1, 1.001)), self.side("new", 1100)
        self.assertIn("The base group with commit j2 is an outlier, and was set aside.",
                      self.compare(new, *GATE, base=base, status=1).stdout)
        self.assertTrue(self.verdict(new, *GATE, base=base, status=1)["gates"][0]["base_outlier"]["is_group"])

    def test_bounds_are_judged_by_groups_too(self):
        def bounds(high):
            return (f"UPDATE metrics SET low = value * 0.8, high = value * {high}, left_out = 2 "
                    "WHERE name = 'gpu.exec.mean'")

        base = self.jobs("jobs", (1, 1.002, 0.998, 1), change=bounds(1.2))
        for name, offset, high, status in (("equal", 1, 1.2, 0), ("slow", 1.1, 1.2, 1), ("unsure", 1, 1.6, 3)):
            with self.subTest(name):
                new = self.jobs(name, (offset,), change=bounds(high))
                self.assertEqual(self.verdict(new, *GATE, base=base, status=status)["tested"], "groups")
