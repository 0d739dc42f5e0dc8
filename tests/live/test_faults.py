"""The recorder killed, stopped, starved of room and flooded, with numbered markers as the truth."""

import contextlib
import os
import re
import signal
import subprocess
import threading
import time
import unittest
from pathlib import Path

import support

INSTANCES = support.TRACEFS / "instances"
# It answers each line, so a test can tell that it is alive and not blocked.
ECHO = ("sh", "-c", 'echo ready >&2; while read -r line; do echo "$line" >&2; done')


class Recording:
    """A recorder with ECHO as its command, and an instance that holds only the test's markers."""

    def __init__(self, test, output, *options, prefix=(), **popen):
        self.process = subprocess.Popen(
            [*prefix, support.RECORDER, "--keep-root", "-o", output, *options, "--", *ECHO],
            stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0, **popen)
        test.addCleanup(self._clean_up)
        self.expect("ready")
        self.instance = INSTANCES / f"fenceline-{self.process.pid}"
        self.sent = 0

    def _clean_up(self):
        with self.process:
            self.process.kill()

    def expect(self, text):
        lines = []
        while not lines or text not in lines[-1]:
            lines.append(self.process.stderr.readline().decode())
            if not lines[-1]:
                raise AssertionError(f"no {text!r} in {''.join(lines)}")

    def check_command_answers(self):
        self.process.stdin.write(b"still here\n")
        self.expect("still here")

    def stat(self, name):
        return sum(int(re.search(rf"^{name}: (\d+)", path.read_text(), re.M)[1])
                   for path in self.instance.glob("per_cpu/*/stats"))

    def silence(self):
        """Shuts out the rest of the machine. Returns how many of its events were lost by then."""
        (self.instance / "events/enable").write_text("0")
        copy = self.instance / "options/copy_trace_marker"
        if copy.exists():
            copy.write_text("0")
        support.wait_until(lambda: self.stat("entries") == 0, "the buffers to be drained")
        return self.stat("overrun")

    def send(self, count, noise_bytes=0):
        with open(self.instance / "trace_marker", "wb", buffering=0) as marker:
            for self.sent in range(self.sent + 1, self.sent + count + 1):
                marker.write(f"fault {self.sent} {os.urandom(noise_bytes).hex()}\n".encode())

    def guard(self):
        return int(support.run("pgrep", "-P", self.process.pid, "-x", "fenceline-guard").stdout)

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(support.TIMEOUT_S)


def numbers(log):
    rows = support.query("SELECT substr(text, 1, 16) AS head FROM markers "
                         "WHERE text LIKE 'fault %' ORDER BY ts_ns", log)
    return [int(row["head"].split()[1]) for row in rows]


def is_complete(log):
    return support.query_value("SELECT complete FROM runs", log)


def record_briefly():
    support.record("-o", "-", "--keep-root", "--", "true", stdout=subprocess.DEVNULL)


class FaultTest(unittest.TestCase):
    def setUp(self):
        support.require_tracefs()
        self.dir = support.temp_dir(self)
        self.log = self.dir / "run.fln"

    def require_namespaces(self, *options):
        if support.run(support.require_tool("unshare"), *options, "true", status=None).returncode:
            self.skipTest(f"needs unshare {' '.join(options)}")

    def check_accounts(self, recording, lost_before):
        """Some markers were lost, and each one is either in the log, once, or counted in a gap."""
        kept = numbers(self.log)
        lost = support.query_value("SELECT total(lost) FROM gaps WHERE source = 'trace'", self.log)
        self.assertGreater(lost, lost_before)
        self.assertEqual(len(set(kept)), len(kept))
        self.assertEqual(len(kept) + lost - lost_before, recording.sent)
        self.assertEqual(is_complete(self.log), 0)


class Killed(FaultTest):
    def test_log_keeps_what_is_older_than_a_second_and_the_command_lives(self):
        recording = Recording(self, self.log)
        recording.send(100)
        time.sleep(1)
        # A busy machine may hold the recorder up: that is not the fault under test.
        if float(Path("/proc/loadavg").read_text().split()[0]) > 1:
            support.wait_until(lambda: len(numbers(self.log)) == 100, "the markers")
        recording.process.kill()
        recording.process.wait()
        recording.check_command_answers()
        self.assertEqual(numbers(self.log), list(range(1, 101)))
        self.assertEqual(is_complete(self.log), 0)
        support.fenceline("verify", self.log, status=1)

    def test_instance_goes_when_the_whole_process_group_is_killed(self):
        recording = Recording(self, self.log, "--sched", start_new_session=True)
        self.assertTrue(recording.instance.exists())
        os.killpg(recording.process.pid, signal.SIGKILL)
        support.wait_until(lambda: not recording.instance.exists(), "the instance to go")

    def test_reader_of_a_pipe_sees_the_end(self):
        recording = Recording(self, "-", stdout=subprocess.PIPE)
        recording.process.kill()
        self.assertEqual(support.fenceline("verify", "-", stdin=recording.process.stdout,
                                           status=None).returncode, 1)

    def test_events_are_disabled_though_a_workload_holds_the_instance(self):
        recording = Recording(self, self.log, "--sched")
        with open(recording.instance / "trace_marker", "wb"):
            recording.process.kill()
            support.wait_until(lambda: not (recording.instance / "set_event").read_text(),
                               "the events to be disabled")
        support.wait_until(lambda: record_briefly() or not recording.instance.exists(),
                           "the instance to go")

    def test_without_its_guard_tracing_stops_and_the_next_recorder_removes_the_instance(self):
        support.require_tool("pgrep")
        recording = Recording(self, self.log, "--sched")
        instance = recording.instance
        # While this is open, no other recorder on the machine can remove the instance.
        with open(instance / "trace_marker", "wb"):
            os.kill(recording.guard(), signal.SIGKILL)
            recording.process.kill()
            recording.process.wait()
            self.assertEqual((instance / "tracing_on").read_text(), "0\n")
            self.assertLess(int((instance / "buffer_size_kb").read_text()), 200)
        support.wait_until(lambda: record_briefly() or not instance.exists(), "the instance to go")

    def test_instances_of_others_are_left_alone(self):
        pid = os.getpid()
        # One has only the name of a recorder's instance, and one only its option.
        for name, option in ((f"fenceline-{pid}", "0"), (f"fenceline-{pid}-mine", "1")):
            with self.subTest(name):
                (INSTANCES / name).mkdir()
                self.addCleanup((INSTANCES / name).rmdir)
                (INSTANCES / name / "options/disable_on_free").write_text(option)
                record_briefly()
                self.assertTrue((INSTANCES / name).exists())


class Together(FaultTest):
    def test_two_recorders_keep_their_own_events_and_outlive_a_third(self):
        logs = [self.log, self.dir / "second.fln"]
        first, second = (Recording(self, log) for log in logs)
        first.process.send_signal(signal.SIGSTOP)  # It is still alive.
        record_briefly()
        first.process.send_signal(signal.SIGCONT)
        first.send(30)
        second.send(20)
        self.assertEqual(first.finish(), 0)
        second.send(20)
        self.assertEqual(second.finish(), 0)
        self.assertEqual([numbers(log) for log in logs], [list(range(1, 31)), list(range(1, 41))])

    def test_recorders_with_one_pid_in_two_namespaces(self):
        options = ("--pid", "--kill-child", "--mount-proc")
        self.require_namespaces(*options)
        logs = [self.log, self.dir / "second.fln"]
        recordings = [Recording(self, log, "-t", "task:task_rename", prefix=("unshare", *options))
                      for log in logs]
        support.run("true")
        for recording, log in zip(recordings, logs):
            self.assertEqual(recording.finish(), 0)
            self.assertGreater(support.query_value(
                "SELECT count FROM event_counts WHERE name = 'task_rename'", log), 0)


class Overload(FaultTest):
    def test_storm_during_draining_is_recorded_or_counted(self):
        recording = Recording(self, self.log, "--buffer-size", "16k")
        lost_before = recording.silence()
        while recording.sent < 100_000 or recording.stat("overrun") == lost_before:
            self.assertLess(recording.sent, 5_000_000, "the recorder keeps up")
            recording.send(20_000, noise_bytes=50)
        self.assertEqual(recording.finish(), 0)
        self.check_accounts(recording, lost_before)

    def test_losses_that_a_full_page_has_no_room_to_count_are_still_counted(self):
        recording = Recording(self, self.log, "--buffer-size", "16k")
        lost_before = recording.silence()
        recording.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recording.process.pid, os.WSTOPPED)
        # From number 1000 on these take 40 bytes each, and 102 fill a 4 KiB page to its last byte.
        recording.send(9999, noise_bytes=3)
        recording.process.send_signal(signal.SIGCONT)
        recording.silence()
        self.assertEqual(recording.finish(), 0)
        self.check_accounts(recording, lost_before)

    def test_stopped_recorder_reports_the_polls_and_events_that_it_missed(self):
        recording = Recording(self, self.log, "--buffer-size", "16k")
        lost_before = recording.silence()
        recording.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recording.process.pid, os.WSTOPPED)
        stopped_ns = time.monotonic_ns()
        recording.send(10_000)
        recording.check_command_answers()
        time.sleep(1.5)
        resumed_ns = time.monotonic_ns()
        recording.process.send_signal(signal.SIGCONT)
        recording.silence()
        self.assertEqual(recording.finish(), 0)
        self.check_accounts(recording, lost_before)
        # The gap may begin when the first missed poll was due, an interval after the stop.
        self.assertEqual(support.query_value(
            f"SELECT count(*) FROM gaps WHERE source = 'polls' AND "
            f"from_ns <= {stopped_ns + 100_000_000} AND to_ns >= {resumed_ns - 100_000_000}",
            self.log), 1)

    def test_threads_that_overflow_their_buffer_leave_a_gap(self):
        support.record("-o", self.log, "--keep-root", "-i", "1h", "--", support.program("burn"),
                       "churn", 6000, 0, stdout=subprocess.DEVNULL)
        self.assertEqual(support.query_value("SELECT count(*) FROM gaps WHERE source = 'threads'",
                                             self.log), 1)


class Output(FaultTest):
    def stall(self):
        """A recording to a pipe that nobody reads, flooded until it takes no more events in."""
        recording = Recording(self, "-", stdout=subprocess.PIPE)
        lost_before = recording.silence()
        taken, idle_rounds = -1, 0
        while idle_rounds < 8 or recording.stat("overrun") == lost_before:
            self.assertLess(taken, 100_000, "the recorder buffers without limit")
            recording.send(1000, noise_bytes=450)
            time.sleep(0.02)
            earlier, taken = taken, recording.stat("read events")
            idle_rounds = idle_rounds + 1 if taken == earlier else 0
        recording.check_command_answers()
        return recording, lost_before

    def test_stalled_reader_costs_only_events_that_are_counted(self):
        recording, lost_before = self.stall()
        reader = threading.Thread(
            target=lambda: self.log.write_bytes(recording.process.stdout.read()))
        reader.start()
        self.assertEqual(recording.finish(), 0)
        reader.join()
        self.check_accounts(recording, lost_before)

    def test_signal_ends_a_recorder_whose_reader_never_returns(self):
        recording, _ = self.stall()
        recording.process.terminate()
        self.assertEqual(recording.process.wait(30), 125)
        self.assertFalse(recording.instance.exists())

    def test_closed_pipe_ends_tracing_but_not_the_command(self):
        recording = Recording(self, "-", stdout=subprocess.PIPE)
        recording.process.stdout.close()
        recording.expect("cannot write to standard output")
        support.wait_until(lambda: not recording.instance.exists(), "the instance to go")
        recording.check_command_answers()
        self.assertEqual(recording.finish(), 125)

    def test_full_disk_ends_tracing_and_keeps_what_was_written(self):
        self.require_namespaces("--mount")
        disk = self.dir / "disk"
        disk.mkdir()
        mount = 'mount -t tmpfs -o size=256k small "$0" && exec "$@"'
        recording = Recording(self, disk / "run.fln",
                              prefix=("unshare", "--mount", "sh", "-c", mount, disk))
        inside = Path(f"/proc/{recording.process.pid}/root{disk}/run.fln")
        recording.silence()
        recording.send(10)
        support.wait_until(lambda: len(numbers(inside)) == 10, "the first markers")
        with contextlib.suppress(OSError):  # The instance may stop before the last is sent.
            recording.send(1500, noise_bytes=450)
        recording.expect("No space left on device")
        support.wait_until(lambda: not recording.instance.exists(), "the instance to go")
        recording.check_command_answers()
        self.log.write_bytes(inside.read_bytes())
        self.assertEqual(recording.finish(), 125)
        kept = numbers(self.log)
        self.assertEqual(kept[:10], list(range(1, 11)))
        self.assertEqual(len(set(kept)), len(kept))
        self.assertLessEqual(max(kept), recording.sent)
        self.assertEqual(is_complete(self.log), 0)
