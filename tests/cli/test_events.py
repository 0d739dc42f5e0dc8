"""`fenceline events`. Expected lines come from trace-cmd, from the kernel's own text, or from what a test wrote."""

import re
import signal
import subprocess
import unittest
from collections import Counter

import support
from support import logfile, pftrace
from support import trace_text as text

MS = 1_000_000
LINE = re.compile(r" *(\d+)\.(\d{9}) \[(\d+|---)\] (.*?) +(\w+):(.*)")
STATE = re.compile(r"sched_switch: .* prev_state=(\S+)")


def events(*arguments, **options):
    return support.fenceline("events", *arguments, **options)


def listed(*arguments):
    """Each event's time, CPU, thread, name and fields."""
    lines = [LINE.fullmatch(line).groups() for line in events(*arguments).stdout.splitlines()]
    return [(int(seconds + ns), cpu, thread, name, fields.strip()) for seconds, ns, cpu, thread, name, fields in lines]


def times_us(*arguments):
    return [event[0] // 1000 for event in listed(*arguments)]


def switch(us, previous, state, following):
    (prev_comm, prev_pid), (next_comm, next_pid) = previous.split("-"), following.split("-")
    return text.line(us, f"sched_switch: prev_comm={prev_comm} prev_pid={prev_pid} prev_prio=120 prev_state={state} "
                         f"==> next_comm={next_comm} next_pid={next_pid} next_prio=120", previous)


class RealCaptures(unittest.TestCase):
    def test_every_event_is_as_trace_cmd_prints_it(self):
        support.require_tool("trace-cmd")
        path = support.shared_data("desktop/7.3-w-weston.dat")
        printed = support.run("trace-cmd", "report", "-R", "-t", "-i", path).stdout
        theirs = re.findall(r"(?m)-(\d+) +\[(\d+)\] (?:\S+ +)? *(\d+)\.(\d{9}): (\w+): *(.*)$", printed)
        first_ns = support.query_value("SELECT first_ns FROM runs", path)

        def pids(fields):
            return tuple(re.findall(r"\b(?:\w+_)?(?:pid|comm|seqno|crtc)=\S+", fields))

        self.assertGreater(len(theirs), 1000)
        self.assertEqual(
            Counter((first_ns + ns, cpu, thread.rsplit("-", 1)[1], name, pids(fields))
                    for ns, cpu, thread, name, fields in listed(path) if name != "gap"),
            Counter((int(seconds + ns), cpu, tid, name, pids(fields))
                    for tid, cpu, seconds, ns, name, fields in theirs))

    def test_states_follow_the_table_of_each_kernel(self):
        support.require_tool("trace-cmd")
        path = support.shared_data("desktop/7.3-w-weston.dat")
        # Without its plugins, trace-cmd follows the format's own `print fmt`.
        theirs = Counter(STATE.findall(support.run("trace-cmd", "report", "-N", "-i", path).stdout))
        self.assertLessEqual({"R+", "I", "Z"}, set(theirs))
        self.assertEqual(Counter(STATE.findall(events(path, "--name", "sched_switch").stdout)), theirs)

        # Linux 4.11 has x where later kernels have P. The counts are trace-cmd's, whose plugin drops the +.
        printed = events(support.shared_data("amdgpu/steamvr.dat"), "--name", "sched_switch").stdout
        self.assertEqual(Counter(STATE.findall(printed.replace("R+", "R"))), dict(D=5, R=20957, S=22799, x=45))

    def test_a_gap_at_the_start_is_at_time_zero(self):
        printed = events(support.shared_data("amdgpu/steamvr.dat"), "--name", "gap").stdout
        self.assertEqual([line.split()[0] for line in printed.splitlines()], ["0.000000000"] * 3)


class OtherTools(unittest.TestCase):
    def test_a_perfetto_trace_has_all_its_events(self):
        self.assertEqual(len(listed(support.shared_data("peers/perfetto.pftrace"))), 2509)

    def test_a_perfetto_trace_has_the_states_of_its_kernels_release(self):
        path = support.temp_dir(self) / "trace"
        for release, letters in ("4.9.337-perf", ["x", "K"]), ("4.14.0", ["P", "I"]), ("6.1.0", ["P", "I"]):
            system = pftrace.message((45, pftrace.message((1, pftrace.message((3, release))))))
            switches = pftrace.switches((1000, 0x40, 5, "a"), (2000, 0x80, 6, "b"))
            path.write_bytes(pftrace.trace(system, pftrace.bundle(0, switches)))
            self.assertEqual(re.findall(r"prev_state=(\S+)", events(path).stdout), letters)

    def test_a_frame_of_a_mangohud_log_is_listed_at_its_end(self):
        first = listed(support.shared_data("peers/mangohud-0.6.8.csv"))[0]
        self.assertEqual((first[0], first[3]), (96_426_000, "imported_frame"))


class Filters(unittest.TestCase):
    def setUp(self):
        self.path = support.temp_dir(self) / "trace.txt"
        self.path.write_text("\n".join([
            text.line(0, "tracing_mark_write: frame 1", text.APP),
            text.by_fence(2000, "queue", 1, 1, text.APP),
            switch(2500, text.APP, "R+", "hog-200"),
            text.by_fence(3000, "run", 1, 1, text.SCHED),
            text.fence_done(5000, 1, 1),
            text.line(5900, "sched_waking: comm=game pid=100 prio=120 target_cpu=000", "hog-200"),
            switch(6100, "hog-200", "D", text.APP),
            text.line(10_000, "tracing_mark_write: frame 2", text.APP),
            text.by_fence(12_000, "queue", 1, 2, text.APP),
            text.line(20_000, "tracing_mark_write: frame 3", text.APP),
            switch(30_000, "hog-200", "I", text.SCHED), ""]))

    def test_names(self):
        self.assertEqual(times_us(self.path, "--name", "*_run", "--name", "sched:*wak*"), [3000, 5900])
        self.assertEqual(STATE.findall(events(self.path).stdout), ["R+", "D", "I"])
        self.assertIn("none of the 11 events", events(self.path, "--name", "nothing").stderr)

    def test_a_process_has_the_events_that_wake_it_or_switch_to_it(self):
        for option in ("--process", "--thread"):
            for value in ("game", "ga*", "100"):
                self.assertEqual(times_us(self.path, option, value, "--name", "sched_*"), [2500, 5900, 6100])

    def test_a_window_keeps_the_times_of_the_whole_run(self):
        self.assertEqual(times_us(self.path, "--from", "2.4ms", "--to", "5.5ms"), [2500, 3000, 5000])

    def test_around_a_job(self):
        self.assertEqual(times_us(self.path, "--around-job", "1"), [2000, 2500, 3000, 5000, 5900])
        self.assertEqual(times_us(self.path, "--around-job", "1", "--margin", "0"), [2000, 2500, 3000, 5000])
        self.assertEqual(times_us(self.path, "--around-job", "2"), [12_000, 20_000, 30_000])

    def test_around_a_frame(self):
        self.assertEqual(times_us(self.path, "--around-frame", "2", "--frame-marker", "^frame"),
                         [10_000, 12_000, 20_000])

    def test_refusals_name_the_cause(self):
        database = self.path.with_name("run.db")
        support.fenceline("export", self.path, "--sqlite", database)
        for arguments, cause in (((self.path, "--around-job", "9"), "its highest job_id is 2"),
                                 ((self.path, "--around-frame", "1"), "has no frames"),
                                 ((self.path, "--around-job", "x"), "takes a job_id"),
                                 ((self.path, "--margin", "1ms"), "--margin needs"),
                                 (("-", "--around-job", "1"), "save it as a file"),
                                 ((database,), "trace_events")):
            self.assertIn(cause, events(*arguments, status=2, input=self.path.read_text()).stderr)

    def test_a_reader_that_leaves_ends_it_quietly(self):
        text.write_many_jobs(self.path, 2000)
        # Python ignores SIGPIPE, as service managers do, and the command inherits that.
        with subprocess.Popen([support.FENCELINE, "events", self.path], restore_signals=False,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.readline()
            process.stdout.close()
            self.assertEqual((process.stderr.read(), process.wait()), (b"", -signal.SIGPIPE))


class WithoutRoot(unittest.TestCase):
    def setUp(self):
        call = dict(pid=10, tid=11, age_ns=0)
        self.path = support.temp_dir(self) / "run.fln"
        self.path.write_bytes(logfile.write([], [
            dict(type="task", ts_ns=MS, pid=10, tid=10, name=b"game"),
            dict(type="task", ts_ns=MS, pid=10, tid=11, name=b"render\x1b[2J"),
            dict(type="frame", ts_ns=MS, **call, duration_ns=None),
            dict(type="present", ts_ns=2 * MS, **call, duration_ns=None, api=b"vulkan", swapchain=1),
            dict(type="span", ts_ns=3 * MS, **call, duration_ns=500, kind=1, name=b"sky", depth=0, cpu_ns=None),
            dict(type="marker", ts_ns=5 * MS, tid=10, text=b"two\nlines\xff", age_ns=MS),
            dict(type="gap", ts_ns=6 * MS, source=b"hook", cpu=None, to_ns=7 * MS, lost=3, reason=b"full"),
            dict(type="switch", ts_ns=8 * MS, cpu=1, prev_tid=10, next_tid=None, prev_state=1),
            dict(type="end", ts_ns=9 * MS)]))

    def test_the_hooks_events_are_listed_and_text_stays_text(self):
        self.assertEqual(listed(self.path), [
            (0, "---", r"render\x1b[2J-11", "frame", ""),
            (1 * MS, "---", r"render\x1b[2J-11", "present", "api=vulkan swapchain=1"),
            (2 * MS, "---", r"render\x1b[2J-11", "span_end", "kind=compile depth=0 duration_ns=500 name=sky"),
            (3 * MS, "---", "game-10", "marker", r"text=two\x0alines\xff"),
            (5 * MS, "---", "-", "gap", "source=hook lost=3 duration_ns=1000000 reason=full"),
            (7 * MS, "001", "game-10", "switch", "prev_comm=game prev_pid=10 prev_state=sleeping")])

    def test_a_process_includes_its_threads_and_a_hidden_gap_is_a_warning(self):
        self.assertEqual(times_us(self.path, "--process", "game"), [0, 1000, 2000, 3000, 7000])
        self.assertEqual(times_us(self.path, "--thread", "game"), [3000, 7000])
        self.assertIn("lost events", events(self.path, "--process", "10").stderr)
