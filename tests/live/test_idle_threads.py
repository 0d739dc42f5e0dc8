"""With -a, idle threads are not read. Those that wake must still match the kernel's own totals."""

import os
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

import support
from support.workload import BURN, MS

# Each line that it reads makes it run for that many milliseconds, or start a thread if that is 0.
SLEEPER = """
import sys, threading, time
print(flush=True)
for line in sys.stdin:
    if not int(line):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    end = time.thread_time() + int(line) / 1000
    while time.thread_time() < end:
        pass
    print(time.monotonic_ns(), flush=True)
"""
STORM = """
import os
there, back = os.pipe(), os.pipe()
child = not os.fork()
for _ in range(6000):
    os.write((back if child else there)[1], b"x")
    os.read((there if child else back)[0], 1)
"""
QUIET_S = 0.3


def kernel_ns(pid):
    support.wait_until(lambda: ") S " in Path(f"/proc/{pid}/stat").read_text(), "the sleep")
    time.sleep(0.02)
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


class IdleThreadTest(unittest.TestCase):
    prefix = ()

    def start(self, *argv, **options):
        process = self.enterContext(subprocess.Popen(list(map(str, argv)), text=True, **options))
        self.addCleanup(process.kill)
        return process

    def record(self, interval):
        self.log = support.temp_dir(self) / "run.fln"
        self.recorder = self.start(*self.prefix, support.RECORDER, "-a", "-i", interval, "-o", self.log, "--",
                                   "sh", "-c", "echo; read x; true", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.DEVNULL)
        self.recorder.stdout.readline()
        time.sleep(QUIET_S)

    def finish(self, pid):
        self.recorder.stdin.close()
        self.assertEqual(self.recorder.wait(support.TIMEOUT_S), 0)
        return support.query(f"SELECT * FROM thread_samples WHERE pid = {pid}", self.log)

    def check_sleeper(self, interval, before_waking):
        sleeper = self.start(sys.executable, "-c", SLEEPER, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        sleeper.stdout.readline()
        before_ns = kernel_ns(sleeper.pid)
        self.record(interval)
        before_waking()
        for ms in 1, 30, 0:
            print(ms, file=sleeper.stdin, flush=True)
            sleeper.stdout.readline()
        used_ns = kernel_ns(sleeper.pid) - before_ns
        tids = set(map(int, os.listdir(f"/proc/{sleeper.pid}/task")))
        time.sleep(QUIET_S)
        # It is gone before the last poll, which reads everything. SIGKILL makes it run once more.
        sleeper.send_signal(signal.SIGKILL)
        sleeper.wait()
        rows = self.finish(sleeper.pid)
        self.assertEqual({row["tid"] for row in rows}, tids)
        own = sorted((row["ts_ns"], row["cpu_ns"]) for row in rows if row["tid"] == sleeper.pid)
        self.assertIn(used_ns, [sum(ns for _, ns in own[:count + 1]) for count in range(len(own))])

    def test_process_that_wakes_and_exits_keeps_every_nanosecond(self):
        self.check_sleeper("20ms", lambda: None)

    def test_the_same_after_more_switches_than_a_ring_holds(self):
        self.check_sleeper("100ms", lambda: support.run(sys.executable, "-c", STORM))

    def test_thread_that_wakes_and_stays_busy_has_a_sample_at_each_poll(self):
        go = support.temp_dir(self) / "go"
        burn = self.start(BURN, "await", go, 300, "main", "busy", 200, "idle", 0, 60000, stdout=subprocess.PIPE)
        self.record("20ms")
        go.touch()
        while not burn.stdout.readline()[:1].isdigit():
            pass
        rows = self.finish(burn.pid)
        self.assertGreaterEqual(len(rows), 4)
        for row in rows:
            self.assertLess(row["cpu_ns"], row["interval_ns"] + 50 * MS)


class UnprivilegedTest(IdleThreadTest):
    def setUp(self):
        support.require_root()
        self.prefix = (support.require_tool("setpriv"), "--bounding-set=-all", "--inh-caps=-all")
