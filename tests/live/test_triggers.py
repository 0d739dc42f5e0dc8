"""The triggers that the recorder finds in the trace: stalled jobs and markers."""

import os
import unittest

import support
from support import standin

BOTH_FAMILIES = standin.FENCE_KEYED_SCHEDULER + standin.FENCE_KEYED_AMDGPU
FLIGHT = ("--keep-last", "30s", "--after-trigger", "0", "--keep-root")


class Triggers(unittest.TestCase):
    def setUp(self):
        self.directory = support.temp_dir(self)
        self.log, self.truth = self.directory / "run.fln", self.directory / "truth.csv"

    def triggers(self, kind):
        sql = f"SELECT DISTINCT ts_ns, detail, since_ns FROM triggers WHERE kind = '{kind}'"
        rows = {row["ts_ns"]: row for dump in self.directory.glob("*.fln")
                for row in support.query(sql, dump)}
        return [rows[ts_ns] for ts_ns in sorted(rows)]

    def watch(self, probes, limit, *load, options=()):
        with standin.probes(probes):
            support.record("-o", self.log, *FLIGHT, *options, "--trigger-gpu-stall", limit, "--",
                           standin.PROGRAM, "--log", self.truth, *load)
        return standin.read_jobs(self.truth)

    def test_a_stalled_job_triggers_while_nothing_else_happens(self):
        (job,) = self.watch(standin.AMDGPU, "100ms", "--jobs", 1, "--duration-us", 1_500_000,
                            options=["--no-defaults"])
        (trigger,) = self.triggers("gpu_stall")
        self.assertEqual(trigger["detail"], "ring gfx, context 101, seqno 1")
        self.assertTrue(job["run_before"] <= trigger["since_ns"] <= job["run_after"])
        self.assertTrue(job["run_before"] + 100_000_000 <= trigger["ts_ns"] < job["done_before"])

    def test_both_families_and_two_stuck_jobs_give_one_trigger(self):
        # The second job is overdue too when the first ends, but then needs less than the limit.
        self.watch(BOTH_FAMILIES, "600ms", "--jobs", 1, "--duration-us", 1_000_000,
                   "--next", "--jobs", 3, "--rate", 10,
                   options=["-t", "amdgpu:*", "-t", "fence:*"])
        self.assertEqual(len(self.triggers("gpu_stall")), 1)

    def test_a_deep_queue_is_no_stall(self):
        jobs = self.watch(standin.AMDGPU, "1s", "--jobs", 1500, "--rate", 0, "--duration-us", 1000)
        self.assertGreater(jobs[-1]["done_before"] - jobs[-1]["submit_after"], 1_000_000_000)
        self.assertEqual(self.triggers("gpu_stall"), [])
        self.assertEqual(len(self.triggers("end")), 1)

    def test_only_a_matching_marker_triggers(self):
        support.require_tracefs()
        if not (support.TRACEFS / "options" / "copy_trace_marker").exists():
            self.skipTest("this kernel does not copy markers to instances")
        word = f"hitch-{os.getpid()}"
        script = f'for text; do echo "$text" >{support.TRACEFS}/trace_marker; done'
        support.record("-o", self.log, *FLIGHT, "--no-defaults", "--trigger-marker",
                       f"^({word}|never) [0-9]+$", "--", "sh", "-c", script, "sh",
                       f"no {word} 1", f"{word} 22", f"{word} 3x")
        (trigger,) = self.triggers("marker")
        self.assertEqual(trigger["detail"], f"{word} 22")
        self.assertEqual(trigger["since_ns"], support.query_value(
            f"SELECT ts_ns FROM markers WHERE text = '{word} 22'", self.log))

    def test_a_bad_pattern_is_refused_before_the_command_runs(self):
        support.require_tracefs()
        result = support.record("-o", self.log, *FLIGHT, "--trigger-marker", "(", "--",
                                "echo", "ran", status=125)
        self.assertIn("--trigger-marker: '(' is not an extended regular expression", result.stderr)
        self.assertEqual(result.stdout, "")

    def test_a_trigger_that_needs_tracing_is_refused_without_it(self):
        user = support.OrdinaryUser(self)
        for trigger in (("--trigger-gpu-stall", "1s"), ("--trigger-marker", "x")):
            result = user.record("--sysroot", user.home, "--keep-last", "1s", *trigger, "--",
                                 "echo", "ran", status=125)
            self.assertIn("tracefs is not mounted", result.stderr)
            self.assertEqual(result.stdout, "")
