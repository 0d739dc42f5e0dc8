"""No source writes a record before the watermark, not even with --live, where it follows each poll."""

import subprocess
import unittest

import support
from support import logfile
from support.workload import BURN, require_counters


class Watermarks(unittest.TestCase):
    def setUp(self):
        # An ordinary user has no trace, which would hold the watermark back and so hide a fault.
        self.user = support.OrdinaryUser(self)
        require_counters(self.user)
        self.log = self.user.home / "run.fln"
        self.burn = self.user.copy(BURN)

    def checked_records(self, kind):
        """Checks the times of all records, and returns those of one type."""
        records, watermark_ns = list(logfile.read(self.log.read_bytes())), 0
        for record in records:
            self.assertGreaterEqual(record.get("ts_ns", watermark_ns), watermark_ns, record["type"])
            if record["type"] == "watermark":
                watermark_ns = record["ts_ns"]
        self.assertGreater(watermark_ns, 0)
        return [record for record in records if record["type"] == kind]

    def test_counters_of_a_thread_that_sleeps_and_wakes(self):
        script = '"$0" idle 0 300 main a 20 idle 0 100 & exec "$1" -o run.fln -p $! -i 20ms -d 400ms $2'
        for mode in ("", "--live"):
            with self.subTest(mode):
                self.user.run("sh", "-c", script, self.burn, self.user.copy(support.RECORDER), mode)
                self.assertTrue(self.checked_records("counter"))

    def test_the_gap_for_threads_that_overflow_their_buffer(self):
        require_counters(self.user, "short-lived threads")
        # The recorder is stopped while the threads come and go, so the overflow is certain.
        script = 'sleep 0.2; kill -STOP $PPID; "$0" churn 6000 0; kill -CONT $PPID'
        self.user.record("-o", self.log, "--live", "-i", "50ms", "--", "sh", "-c", script, self.burn,
                         stdout=subprocess.DEVNULL)
        self.assertIn(b"threads", [gap["source"] for gap in self.checked_records("gap")])
