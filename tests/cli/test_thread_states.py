"""Thread states from switches and wake-ups, against cases worked out by hand and a real capture's text."""

import collections
import re
import unittest

import support
from support import logfile
from support.trace_text import BASE_US, IDLE, line

A, B = "a-7", "b-9"
STATES = (f"SELECT start_ns / 1000 - {BASE_US}, duration_ns / 1000, state, waker_tid FROM thread_states "
          "WHERE tid = 7 ORDER BY start_ns")
MS = 10**6


def switch(us, before, state, after, cpu=0):
    (a, a_tid), (b, b_tid) = before.rsplit("-", 1), after.rsplit("-", 1)
    arrow = "" if isinstance(state, int) else "==> "
    return line(us, f"sched_switch: prev_comm={a} prev_pid={a_tid} prev_prio=120 prev_state={state} {arrow}"
                    f"next_comm={b} next_pid={b_tid} next_prio=120", before, cpu)


def wake(us, event="waking", by=B, cpu=1, flags="d..2.", target=0):
    text = line(us, f"sched_{event}: comm=a pid=7 prio=120 target_cpu={target:03}", by, cpu)
    return text.replace(" .... ", f" {flags} " if flags else " ")


class Traces(unittest.TestCase):
    def rows(self, *lines, sql=STATES):
        path = support.temp_dir(self) / "trace.txt"
        path.write_text("".join(text + "\n" for text in lines))
        return support.rows(sql, path)

    def sleep(self, *wakes, state="S"):
        """What lies between 10, when the thread leaves its CPU, and 30, when it is back."""
        return self.rows(switch(10, A, state, IDLE), *wakes, switch(30, IDLE, "R", A))

    def test_the_state_that_a_thread_is_left_in(self):
        """The numbers are prev_state as it is before and after Linux 4.14."""
        cases = {"runnable": ("R", "R+", 0x100, 0x1000), "sleeping": ("S", "I", "T", "D|N", 0x402, 0x84),
                 "io": ("D", "D|K", 0x82), None: ("X", "Z", "x", 0x40)}
        for expected, states in cases.items():
            for state in states:
                with self.subTest(state):
                    self.assertEqual(self.sleep(state=state), [(10, 20, expected, None)] if expected else [])

    def test_only_a_thread_that_surely_woke_it_is_the_waker(self):
        latency = "       b-9       1d.{}2 100.000020: sched_waking: a:7 [120] CPU:000"
        cases = [([wake(20)], 9), ([latency.format(".")], 9), ([latency.format("h")], None),
                 *(([wake(20, flags=flags)], None) for flags in ("d.h2.", "dNs3", "d.H2.", "d..h1..", "d.Z1.", "")),
                 ([wake(20, by=IDLE)], None),
                 ([wake(20), wake(25, "wakeup", by="c-11", cpu=0)], 9),
                 ([wake(20, "wakeup")], 9),
                 ([wake(20, "wakeup", cpu=0, flags="d.h2.")], None),
                 ([wake(20, "wakeup", cpu=0, by="migration/0-15")], None)]
        for wakes, waker in cases:
            with self.subTest(wakes):
                self.assertEqual(self.sleep(*wakes), [(10, 10, "sleeping", waker), (20, 10, "runnable", None)])

    def test_a_waking_before_the_thread_has_left_its_cpu(self):
        begin = (switch(1, IDLE, "R", A), wake(9), switch(10, A, "S", IDLE))
        back, ran = switch(30, IDLE, "R", A), (1, 9, "running", None)
        self.assertEqual(self.rows(*begin, back), [ran, (10, 20, "runnable", None)])
        self.assertEqual(self.rows(*begin, wake(20, by="c-11"), back),
                         [ran, (10, 10, "sleeping", 11), (20, 10, "runnable", None)])

    def test_a_reused_id_is_another_thread(self):
        trace = (switch(1, IDLE, "R", A), switch(10, A, "X", IDLE), wake(20, "wakeup_new"),
                 switch(23, IDLE, "R", A), switch(30, A, "S", IDLE), wake(31))
        self.assertEqual(self.rows(*trace), [(1, 9, "running", None), (20, 3, "runnable", None),
                                             (23, 7, "running", None), (30, 1, "sleeping", 9)])
        self.assertEqual(self.rows(*trace, sql="SELECT cpu_ns, wait_ns FROM thread_totals ORDER BY cpu_ns"),
                         [(7000, 3000), (9000, 0)])

    def test_a_switch_that_a_filter_hid_gives_no_time(self):
        self.assertEqual(self.rows(switch(1, IDLE, "R", A), switch(50, B, "S", IDLE)), [])

    def test_in_a_filtered_trace_the_last_thread_to_arrive_does_not_run_to_the_end(self):
        """perf, without -a, sees only the switches in which its command leaves."""
        trace = (switch(1, A, "S", B), switch(50, A, "S", B), switch(9000, A, "S", IDLE, cpu=1))
        self.assertEqual(self.rows(switch(0, A, "R", IDLE, cpu=1), *trace, sql="SELECT tid FROM thread_totals"), [])

    def test_wake_ups_alone_give_no_states(self):
        self.assertEqual(self.rows(wake(1), wake(50)), [])

    def test_without_wake_ups_the_wait_is_unknown_and_a_note_says_why(self):
        trace = (switch(1, IDLE, "R", A), switch(10, A, "R", IDLE), switch(20, IDLE, "R", A), switch(25, A, "S", IDLE))
        self.assertEqual(self.rows(*trace, sql="SELECT cpu_ns, wait_ns FROM thread_totals"), [(14_000, None)])
        self.assertEqual(self.rows(*trace, sql="SELECT count(*) FROM notes WHERE text LIKE '%no wake-ups%' AND "
                                               "EXISTS (SELECT 1 FROM thread_states)"), [(1,)])

    def test_lost_switch_records_are_in_no_state(self):
        def change(ms, cpu, leaving, coming):
            return {"type": "switch", "ts_ns": ms * MS, "cpu": cpu, "prev_tid": leaving, "next_tid": coming,
                    "prev_state": 1}

        gap = {"type": "gap", "ts_ns": 10 * MS, "source": b"switches", "cpu": 0, "to_ns": 20 * MS, "lost": 4,
               "reason": b""}
        log = support.temp_dir(self) / "lost.fln"
        log.write_bytes(logfile.write([{"type": "start", "ts_ns": MS}], [
            change(2, 0, None, 7), change(3, 1, None, 9), gap, change(25, 0, 7, None), change(28, 1, 9, None),
            {"type": "end", "ts_ns": 30 * MS}]))
        self.assertEqual(support.rows(f"SELECT tid, start_ns / {MS}, duration_ns / {MS}, state FROM thread_states "
                                      "ORDER BY 1, 2", log),
                         [(7, 2, 8, "running"), (7, 25, 5, "sleeping"),
                          (9, 3, 7, "running"), (9, 20, 8, "running"), (9, 28, 2, "sleeping")])
        self.assertEqual(support.rows("SELECT count(*) FROM cpu_slices WHERE tid = 7", log), [(0,)])


class SteamVR(unittest.TestCase):
    def test_every_thread_has_the_time_that_the_text_of_trace_cmd_gives(self):
        capture = support.shared_data("amdgpu/steamvr.dat")
        text = support.run(support.require_tool("zstd"), "-dc",
                           support.shared_data("amdgpu/steamvr.report.txt.zst")).stdout
        events = [(int(cpu), int(s + ns), re.fullmatch(r"sched_switch: .* ==> .*:(\d+) \[-?\d+\]", rest))
                  for cpu, s, ns, rest in re.findall(r"\[(\d{3})\] (\d+)\.(\d{9}): (.*)", text)]
        start = max(min(ts for cpu, ts, _ in events if cpu == each) for each in range(4))
        end = max(ts for _, ts, _ in events)
        expected = collections.Counter()
        for each in range(4):
            turns = [(ts, int(match[1])) for cpu, ts, match in events if cpu == each and match]
            for (since, tid), (until, _) in zip(turns, [*turns[1:], (end, 0)], strict=True):
                if tid and until > max(since, start):
                    expected[tid] += until - max(since, start)
        self.assertGreater(len(expected), 50)
        self.assertEqual(dict(support.rows("SELECT tid, sum(cpu_ns) FROM thread_totals GROUP BY tid", capture)),
                         dict(expected))
        self.assertEqual(support.query("@hottest-threads", capture)[0]["tid"], expected.most_common(1)[0][0])

    def test_it_has_no_cpu_metric_that_a_history_from_the_first_release_would_lack(self):
        self.assertEqual(support.rows("SELECT name FROM metrics WHERE name GLOB 'cpu.*' OR name GLOB 'thread.*'",
                                      support.shared_data("amdgpu/steamvr.dat")), [])
