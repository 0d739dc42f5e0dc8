"""The benchmark harness works. Nothing here asserts a speed."""

import io
import itertools
import sys
import unittest
from contextlib import redirect_stdout

import support
from bench import harness


class Harness(unittest.TestCase):
    def test_contenders_take_turns_and_the_first_round_is_dropped(self):
        clock = itertools.count().__next__
        self.assertEqual(harness.interleave({"a": clock, "b": clock}, 2), {"a": [3, 4], "b": [2, 5]})

    def test_ratios_are_taken_within_each_round(self):
        with redirect_stdout(io.StringIO()) as output:
            harness.report("title", "ms", {"peer": [1, 10, 100], "ours": [4, 10, 200]}, "peer")
        self.assertRegex(output.getvalue(), r"ours +10.00 \(7.00 to 105.00\) +2.00 \(1.50 to 3.00\)")

    def test_a_failing_program_gives_no_figure(self):
        with self.assertRaisesRegex(RuntimeError, "exited with 3:\nwhy"):
            harness.measure("sh", "-c", "echo why >&2; exit 3")

    def test_peak_memory_is_the_programs_own(self):
        self.assertLess(harness.peak_rss_bytes("true"), 8 << 20)
        self.assertGreater(harness.peak_rss_bytes(sys.executable, "-c", "b'x' * (64 << 20)"), 64 << 20)

    def test_the_trend_benchmark_runs(self):
        result = support.run(sys.executable, support.ROOT / "tests" / "bench" / "run.py", "--trial", "trend")
        self.assertIn("@trend, 100 jobs stored", result.stdout)
