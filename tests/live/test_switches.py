"""Thread states from this kernel: through perf_event for an ordinary user, and through tracefs for root."""

import unittest

import support

MS = 10**6
PYTHON = "/usr/bin/python3"
# Works until it has had 0.2 s of CPU time, and then sleeps for 0.3 s.
WORK_AND_SLEEP = "import time\nwhile time.process_time() < 0.2: pass\ntime.sleep(0.3)"
# Stops the recorder, and switches far more often than a ring can hold.
STORM = """import os, signal, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
recorder, (ping, to_child), (pong, to_parent) = os.getppid(), os.pipe(), os.pipe()
if not os.fork():
    os.close(to_child)
    while os.read(ping, 1): os.write(to_parent, b'x')
    os._exit(0)
os.kill(recorder, signal.SIGSTOP)
for _ in range(10000): os.write(to_child, b'x'); os.read(pong, 1)
os.kill(recorder, signal.SIGCONT)
"""
# Runs a program as a container would: seccomp answers perf_event_open with EPERM.
WITHOUT_PERF = """import ctypes, os, struct, sys
call = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, call), (6, 0, 0, 0x50001), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


class OrdinaryUser(unittest.TestCase):
    def setUp(self):
        support.require_tool(PYTHON)
        self.user = support.OrdinaryUser(self)
        self.log = self.user.home / "run.fln"
        check = self.user.record("--check").stdout
        if "switches: available" not in check or "trace: available" in check:
            self.skipTest("needs a user who may use perf_event but not tracefs")

    def test_work_and_sleep(self):
        for options in (("--sched",), ("--sched", "--no-defaults"), ("--frames",), ("--stacks",)):
            with self.subTest(options):
                result = self.user.record("-o", self.log, *options, "--", PYTHON, "-c", WORK_AND_SLEEP)
                self.assertEqual("no wake-ups" in result.stderr, "--sched" in options)
                times = {state: (total, longest) for state, total, longest in support.rows(
                    "SELECT state, sum(duration_ns), max(duration_ns) FROM thread_states "
                    "WHERE process = 'python3' GROUP BY state", self.log)}
                self.assertGreater(times["running"][0], 150 * MS)
                self.assertGreater(times["sleeping"][1], 290 * MS)
                self.assertEqual(support.query_value("SELECT count(waker_tid) FROM thread_states", self.log), 0)

    def test_two_programs_on_one_cpu_are_preempted(self):
        script = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); os.fork()\n" + WORK_AND_SLEEP
        self.user.record("-o", self.log, "--sched", "--", PYTHON, "-c", script)
        self.assertGreater(support.query_value("SELECT sum(duration_ns) FROM thread_states WHERE state = 'runnable'",
                                               self.log), 100 * MS)

    def test_the_threads_of_a_running_process_in_pieces_and_in_a_dump(self):
        script = """import subprocess, sys, threading, time, os
def tick():
    while True: time.sleep(0.005)
threading.Thread(target=tick, daemon=True).start()
sys.exit(subprocess.call([*sys.argv[1:], "-p", str(os.getpid())]))"""
        recorder = self.user.copy(support.RECORDER)
        for name, options in (("piece", ("--rotate-time", "1s", "-d", "1.3s")),
                              ("dump", ("--keep-last", "1s", "-d", "0.3s"))):
            self.user.run(PYTHON, "-c", script, recorder, "--sched", "-o", f"{name}.fln", *options)
            logs = list(self.user.home.glob(f"{name}*.fln"))
            self.assertGreaterEqual(len(logs), 2 if name == "piece" else 1)
            for log in logs:
                with self.subTest(log.name):
                    self.assertGreater(support.query_value(
                        "SELECT count(*) FROM thread_states WHERE process = 'python3' AND tid != pid "
                        "AND state = 'sleeping' AND duration_ns > 4000000", log), 1)

    def test_lost_records_are_a_gap(self):
        self.user.record("-o", self.log, "--sched", "--", PYTHON, "-c", STORM)
        self.assertGreater(support.query_value("SELECT count(*) FROM gaps WHERE source = 'switches'", self.log), 0)
        self.assertEqual(support.query_value(
            "SELECT count(*) FROM thread_states, gaps WHERE source = 'switches' AND start_ns < to_ns "
            "AND start_ns + duration_ns > from_ns", self.log), 0)

    def test_where_perf_event_is_denied_one_line_gives_the_remedy(self):
        for option, status in (("--frames", 0), ("--sched", 125)):
            result = self.user.run(PYTHON, "-c", WITHOUT_PERF, self.user.copy(support.RECORDER), "-o", self.log,
                                   option, "true", status=status)
            said, = (text for text in result.stderr.splitlines() if "context switches" in text)
            self.assertIn("perf_event_paranoid", said)

    def test_the_whole_machine_is_refused_with_a_remedy(self):
        self.assertIn("name a command", self.user.record("-o", self.log, "--sched", "-d", "1s", status=125).stderr)


class Root(unittest.TestCase):
    def test_a_pipe_has_a_waker_and_a_timer_has_none(self):
        support.require_tracefs()
        support.require_host_pids()
        log = support.temp_dir(self) / "run.fln"
        support.record("-o", log, "--sched", "--", "sh", "-c", "sleep 0.4 | cat")
        longest = ("SELECT tid, waker_tid, max(duration_ns) FROM thread_states WHERE state = 'sleeping' AND "
                   "tid IN (SELECT tid FROM thread_totals WHERE thread = '{}')")
        (sleep, by_timer, _), = support.rows(longest.format("sleep"), log)
        (_, by_pipe, _), = support.rows(longest.format("cat"), log)
        self.assertIsNotNone(sleep)
        self.assertEqual((by_timer, by_pipe), (None, sleep))
        self.assertEqual(support.rows("SELECT text FROM notes WHERE source = 'switches'", log), [])
