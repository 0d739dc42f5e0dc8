"""A gate against a database, whose runs were exported earlier and not all alike."""

import json
import unittest

import support
from support.timeline import OPTIONS, game


class History(unittest.TestCase):
    def test_older_base_runs_make_up_for_a_damaged_one(self):
        database = support.temp_dir(self) / "base.db"
        support.fenceline("export", *(game({}, count=30 + n).save(self) for n in range(5)), "--sqlite", database)
        support.run(support.require_tool("sqlite3"), database, "UPDATE runs SET damaged = 1 WHERE run_id = 5")
        result = support.fenceline("compare", "--base", database, "--base-last", 3, "--new", game({}, count=40).save(self),
                                   "--gate", "gpu.exec.p50", "--format", "json")
        self.assertEqual(len(json.loads(result.stdout)["base_runs"]), 3)

    def test_a_frame_gate_does_not_pass_under_another_rule(self):
        database = support.temp_dir(self) / "base.db"
        base = [game({}, count=30 + n).save(self) for n in range(3)]
        support.fenceline("export", *base, "--sqlite", database, "--metrics-only", *OPTIONS)
        compare = ("compare", "--base", database, "--new", game({}, count=40).save(self), "--frame-marker", "^frame")
        result = support.fenceline(*compare, "--frame-budget", "11ms", "--gate", "frame.time.p50")
        self.assertNotIn("keeps the frames", result.stderr)
        result = support.fenceline(*compare, "--frame-budget", "20ms", "--gate", "frame.time.p50", status=3)
        self.assertRegex(result.stdout, "frame rule differs.* 11.0 ms.* 20.0 ms")
        support.fenceline(*compare, "--frame-budget", "20ms", "--gate", "gpu.exec.p50")
