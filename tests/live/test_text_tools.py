"""Text that this machine's kernel and perf print."""

import os
import sys
import unittest

import support

MARKERS = [f"frame: {i}" for i in range(5)]


class LiveText(unittest.TestCase):
    def setUp(self):
        support.require_tracefs()
        support.require_host_pids()
        self.directory = support.temp_dir(self)

    def make_instance(self):
        instance = support.TRACEFS / "instances" / f"text-test-{os.getpid()}"
        instance.mkdir()
        self.addCleanup(instance.rmdir)
        return instance

    def mark(self, instance, texts):
        with open(instance / "trace_marker", "wb", buffering=0) as marker:
            for text in texts:
                marker.write(text.encode())

    def save(self, text):
        path = self.directory / "trace.txt"
        path.write_text(text)
        return path

    def test_ftrace_text_is_read_with_and_without_flags(self):
        instance = self.make_instance()
        self.mark(instance, MARKERS)
        for flags in "10":
            (instance / "options" / "irq-info").write_text(flags)
            path = self.save((instance / "trace").read_text())
            self.assertEqual(support.query("SELECT tid, text FROM markers ORDER BY ts_ns", path),
                             [{"tid": os.getpid(), "text": text} for text in MARKERS])

    def test_kept_and_lost_events_add_up_to_those_written(self):
        instance = self.make_instance()
        (instance / "buffer_size_kb").write_text("8")
        self.mark(instance, MARKERS * 1000)
        total = "SELECT lost_events + (SELECT count(*) FROM markers) FROM runs"
        self.assertEqual(support.query_value(total, self.save((instance / "trace").read_text())),
                         5000)
        pipe = os.open(instance / "trace_pipe", os.O_RDONLY | os.O_NONBLOCK)
        with open(pipe, "rb") as reader:
            text = reader.read().decode()
        self.assertEqual(support.query_value(total, self.save(text)), 5000)

    def test_perf_script_gives_every_switch(self):
        perf, data = support.require_tool("perf"), self.directory / "perf.data"
        recorded = support.run(perf, "record", "-N", "-e", "sched:sched_switch", "-o", data, "--",
                               sys.executable, "-c",
                               "import time\nfor _ in range(20): time.sleep(0.001)", status=None)
        if recorded.returncode:
            self.skipTest(f"perf cannot record here: {recorded.stderr}")
        for options in ([], ["--ns", "-F", "comm,pid,tid,time,event,trace"]):
            text = support.run(perf, "script", "-i", data, *options).stdout
            switches = support.export(self, self.save(text), "--events").execute(
                "SELECT count(*) FROM trace_events WHERE tid = json_extract(fields, '$.prev_pid')")
            self.assertGreaterEqual(text.count("sched:sched_switch:"), 20)
            self.assertEqual(switches.fetchone()[0], text.count("sched:sched_switch:"))
