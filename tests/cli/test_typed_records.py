"""A log can hold markers and context switches as records of their own, with no ftrace format."""

import unittest

import support
from support import logfile

MS = 10**6


def switch(ms, leaving, coming):
    return {"type": "switch", "ts_ns": ms * MS, "cpu": 0, "prev_tid": leaving, "next_tid": coming, "prev_state": 0}


class TypedRecords(unittest.TestCase):
    def test_they_give_what_tracepoints_give(self):
        """The game writes a marker every 10 ms, but once it loses its CPU to another process for 8 ms."""
        records = [{"type": "task", "ts_ns": 0, "tid": tid, "pid": tid, "name": name}
                   for tid, name in ((100, b"game"), (200, b"hog"))]
        records += [switch(1, 0, 100), switch(32, 100, 200), switch(40, 200, 100)]
        records += [{"type": "marker", "ts_ns": ms * MS, "tid": 100, "text": b"frame"} for ms in (10, 20, 30, 48, 58)]
        log = support.temp_dir(self) / "typed.fln"
        log.write_bytes(logfile.write([{"type": "start", "ts_ns": MS}], [*records, {"type": "end", "ts_ns": 60 * MS}]))

        self.assertEqual(support.rows("SELECT count(*), min(pid), min(text) FROM markers", log), [(5, 100, "frame")])
        self.assertEqual(support.rows("SELECT thread, duration_ns FROM cpu_slices", log),
                         [("game", 31 * MS), ("hog", 8 * MS)])
        self.assertEqual(support.rows("SELECT cause, culprit, cpu_waiting_ns FROM frames WHERE late", log,
                                      "--frame-marker", "frame", "--frame-budget", "11ms"),
                         [("cpu_contention", "hog", 8 * MS)])
