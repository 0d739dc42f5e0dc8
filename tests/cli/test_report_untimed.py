"""The report of a capture in which no job has an execution time."""

import json
import unittest

import support
from support import trace_text as text


class Untimed(unittest.TestCase):
    def test_i915_without_run_events_shows_counts_rates_and_the_remedy(self):
        path = support.shared_data("foreign/i915-default-h264enc.txt")
        added = [line for line in path.read_text().splitlines() if "i915_request_add:" in line]
        count = sum("h264encode-" in line for line in added)
        report = support.fenceline("report", path).stdout
        # The capture's first and last lines are 2.982494 s apart.
        self.assertRegex(report, rf"h264encode +process +{count} +{count / 2.982494:.1f} ")
        self.assertRegex(report, "No job has an execution time.*CONFIG_DRM_I915_LOW_LEVEL_TRACEPOINTS")
        self.assertNotRegex(report, r"(?m) -( |$)")
        sections = json.loads(support.fenceline("report", "--json", path).stdout)
        self.assertEqual(sum(row["seen"] for row in sections["untimed_jobs"] if row["kind"] == "ring"), len(added))
        self.assertEqual((len(sections["rings"]), len(sections["processes"])), (2, 3))

    def test_submits_alone_have_no_columns_of_latency(self):
        lines = [text.by_fence(100_000 * n, "queue", 1, n + 1, text.APP) for n in range(6)]
        report = support.fenceline("report", "-", input="\n".join([*lines, ""])).stdout
        self.assertRegex(report, r"(?m)^game +process +6 +12\.0 +0$")
        self.assertIn("run and end events", report)

    def test_one_timed_job_keeps_the_usual_tables(self):
        path = text.write_many_jobs(support.temp_dir(self) / "trace.txt", 1)
        self.assertEqual(json.loads(support.fenceline("report", "--json", path).stdout)["untimed_jobs"], [])
