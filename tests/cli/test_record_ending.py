"""When the command ended, and why: wall.time under a delayed recorder, and stops on purpose."""

import os
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

import support

DELAY_S = 0.4
WALL = "SELECT value, low, high FROM metrics WHERE name = 'wall.time'"
SHELL = ("sh", "-c", "echo $$; read _; exit 0")
MAIN_THREAD_FIRST = (sys.executable, "-c", f"""
import ctypes, os, sys, threading, time
print(os.getpid(), flush=True)
sys.stdin.read()
threading.Thread(target=lambda: (time.sleep({DELAY_S}), os._exit(0))).start()
ctypes.CDLL(None).pthread_exit(None)
""")


def stat_of(pid):
    """The name, the state and the parent."""
    head, _, tail = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")
    return head.partition("(")[2], tail.split()[0], int(tail.split()[1])


def timekeepers_of(parent):
    for path in Path("/proc").glob("[0-9]*"):
        try:
            name, _, its_parent = stat_of(path.name)
        except OSError:
            continue
        if (name, its_parent) == ("fenceline-timer", parent):
            yield int(path.name)


class Ending(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)
        self.log = self.dir / "run.fln"

    def start(self, argv=SHELL):
        """Returns the recorder, and the pid of a command that ends with its input."""
        process = subprocess.Popen([support.RECORDER, "--no-defaults", "-o", self.log, *argv],
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.addCleanup(process.__exit__, None, None, None)
        return process, int(process.stdout.readline())

    def end_unseen(self, stop_timekeeper, argv=SHELL):
        """Ends the command while the recorder is stopped. Returns the least and most that it ran."""
        before_ns = time.monotonic_ns()
        recorder, command = self.start(argv)
        running_ns = time.monotonic_ns()
        keepers = list(timekeepers_of(recorder.pid))
        if not keepers:
            self.skipTest("needs pidfd_open")
        support.wait_until(lambda: stat_of(keepers[0])[1] == "S", "the timekeeper to sleep")
        stopped = [recorder.pid, *(keepers if stop_timekeeper else [])]
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        try:
            support.wait_until(lambda: all(stat_of(pid)[1] == "T" for pid in stopped), "the stop")
            least_ns = time.monotonic_ns() - running_ns
            recorder.stdin.close()
            ending = [command, *([] if stop_timekeeper else keepers)]
            support.wait_until(lambda: all(stat_of(pid)[1] == "Z" for pid in ending), "the end")
            most_ns = time.monotonic_ns() - before_ns
            time.sleep(DELAY_S)
        finally:
            for pid in reversed(stopped):
                os.kill(pid, signal.SIGCONT)
        self.assertEqual(recorder.wait(), 0)
        return least_ns, most_ns

    def notes(self):
        return str(support.rows("SELECT * FROM notes", self.log))

    def test_wall_time_leaves_out_the_recorders_delay(self):
        least_ns, most_ns = self.end_unseen(stop_timekeeper=False)
        ((value, _, _),) = support.rows(WALL, self.log)
        self.assertTrue(least_ns <= value <= most_ns, (least_ns, value, most_ns))
        self.assertIn("longer than the command ran", self.notes())
        self.assertGreaterEqual(int(self.info()["overhang_ns"]), DELAY_S * 1e9)

    def test_the_end_is_seen_although_the_main_thread_ended_first(self):
        least_ns, most_ns = self.end_unseen(stop_timekeeper=False, argv=MAIN_THREAD_FIRST)
        ((value, low, _),) = support.rows(WALL, self.log)
        self.assertTrue(least_ns + DELAY_S * 1e9 <= value <= most_ns, (least_ns, value, most_ns))
        self.assertGreater(value if low is None else low, value - DELAY_S * 1e9)

    def test_an_end_that_nobody_saw_has_bounds_around_the_truth(self):
        least_ns, most_ns = self.end_unseen(stop_timekeeper=True)
        ((_, low, high),) = support.rows(WALL, self.log)
        self.assertLessEqual(low, most_ns)
        self.assertGreaterEqual(high, least_ns + DELAY_S * 1e9)
        self.assertIn("seen late", self.notes())

    def info(self):
        return dict(support.rows("SELECT key, value FROM run_info", self.log))

    def test_a_stop_by_duration_is_no_failure(self):
        support.record("--no-defaults", "-o", self.log, "-d", "50ms", "sleep", "100")
        self.assertEqual((self.info()["stopped_by"], self.info()["exit_status"]), ("--duration", "143"))
        report = support.fenceline("report", self.log).stdout
        self.assertIn("stopped by --duration", report)
        self.assertNotIn("exit status", report)
        self.assertNotIn("exited with status", report)

    def test_a_stop_by_signal_is_no_failure(self):
        recorder, _ = self.start()
        recorder.send_signal(signal.SIGTERM)
        self.assertEqual(recorder.wait(), 143)
        self.assertEqual(self.info()["stopped_by"], "SIGTERM")

    def test_a_status_of_the_commands_own_is_still_a_failure(self):
        for script, status in [("kill $$", 143),
                               ("trap 'exit 3' TERM; kill $PPID; while :; do sleep 0.01; done", 3)]:
            with self.subTest(script):
                support.record("--no-defaults", "-o", self.log, "sh", "-c", script, status=status)
                self.assertNotIn("stopped_by", self.info())
                self.assertIn(f"exited with status {status}", support.fenceline("report", self.log).stdout)

    def test_compare_objects_to_a_stop_only_beside_runs_that_ended(self):
        logs = [self.dir / f"{name}.fln" for name in ("stopped", "too", "whole")]
        for log, args in zip(logs, [("-d", "20ms", "sleep", "100")] * 2 + [("true",)]):
            support.record("--no-defaults", "-o", log, *args)
        alike, unlike = (support.fenceline("compare", "--base", base, "--new", logs[0], status=None).stdout
                         for base in logs[1:])
        self.assertNotIn("stopped by", alike)
        self.assertNotIn("ended with status", alike + unlike)
        self.assertIn("stopped by --duration", " ".join(unlike.split()))
