"""Traces that Debian's Perfetto records here, in each of its encodings."""

import fcntl
import os
import time
import unittest

from support import export, require_host_pids, temp_dir
from support.perfetto_tools import Recording

EVENTS = " ".join(f'ftrace_events: "{name}"' for name in (
    "sched/sched_switch", "sched/sched_waking", "ftrace/print", "task/task_newtask", "filelock/flock_lock_inode"))
SMALL = "buffers { size_kb: 8192 } "
ENCODINGS = {
    "plain": ("compact_sched { enabled: false } denser_generic_event_encoding: false", SMALL),
    "compact": ("compact_sched { enabled: true } denser_generic_event_encoding: true",
                SMALL + "compression_type: COMPRESSION_TYPE_DEFLATE"),
}


class PerfettoRecordings(unittest.TestCase):
    def record(self, ftrace, config, work):
        require_host_pids()
        path = temp_dir(self) / "trace"
        with Recording(path, ftrace, config) as recording, open(recording.instance / "trace_marker", "wb", 0) as out:
            work(out)
        return export(self, path, "--events")

    def test_every_encoding_gives_what_the_program_did(self):
        def work(out):
            for number in range(20):
                out.write(b"step %d" % number)
                time.sleep(0.001)
            fcntl.flock(out, fcntl.LOCK_SH)  # its event has no number in Perfetto, and so is generic

        for name, (ftrace, config) in ENCODINGS.items():
            with self.subTest(name):
                database = self.record(f"{EVENTS} {ftrace}", config, work)
                self.assertEqual(list(map(tuple, database.execute("SELECT tid, text FROM markers ORDER BY ts_ns"))),
                                 [(os.getpid(), f"step {number}") for number in range(20)])
                own = "SELECT count(*) FROM trace_events WHERE name = ? AND tid = ? AND json_extract(fields, ?) = ?"
                for event, field, value, least in (("flock_lock_inode", "$.ret", 0, 1),
                                                   ("sched_switch", "$.prev_pid", os.getpid(), 10)):
                    self.assertGreaterEqual(database.execute(own, (event, os.getpid(), field, value)).fetchone()[0],
                                            least)
                self.assertEqual(database.execute("SELECT kernel FROM runs").fetchone()[0], os.uname().release)
                self.assertEqual(database.execute("SELECT count(*) FROM gaps").fetchone()[0], 0)

    def test_an_overrun_in_the_kernel_is_a_gap(self):
        database = self.record('ftrace_events: "ftrace/print" buffer_size_kb: 16 drain_period_ms: 5000', SMALL,
                               lambda out: [out.write(b"x" * 200) for _ in range(5000)])
        self.assertLess(database.execute("SELECT count(*) FROM markers").fetchone()[0], 5000)
        self.assertGreater(database.execute("SELECT count(*) FROM gaps WHERE source = 'trace'").fetchone()[0], 0)
