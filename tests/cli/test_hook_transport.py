"""What the hook reports reaches the log or a gap, whatever the program or the recorder does."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

import support

REPORTER = support.program("reporter")
MARKS = "SELECT count(*) FROM markers"
GAPS = "SELECT lost, reason FROM gaps WHERE source = 'hook'"


class Case(unittest.TestCase):
    """Records as an ordinary user."""

    def setUp(self):
        self.user = support.OrdinaryUser(self)
        self.reporter = self.user.copy(REPORTER)
        self.log = self.user.home / "run.fln"

    def record(self, *steps, options=(), wrapper=(), **more):
        return self.user.record("--frames", "-o", self.log, *options, "--", *wrapper, self.reporter, *steps, **more)

    def rows(self, sql):
        return support.rows(sql, self.log)

    def assert_whole(self, marks):
        self.assertEqual(self.rows(f"SELECT ({MARKS}), (SELECT count(*) FROM ({GAPS}))"), [(marks, 0)])

    @contextlib.contextmanager
    def running(self, *steps, options=(), wrapper=()):
        """Gives the recorder's process, once the program has come to its first `meet`."""
        argv = [support.RECORDER, "--frames", "--no-defaults", "-o", self.log, *options, "--", *wrapper, REPORTER]
        with subprocess.Popen([*argv, *steps], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, bufsize=0) as recorder:
            try:
                self.assertEqual(recorder.stdout.readline(), b"here\n")
                yield recorder
            except BaseException:
                recorder.kill()
                raise

    def while_stopped(self, *steps, before=(), after=()):
        """The program takes `steps` while the recorder is stopped."""
        with self.running(*before, "meet", *steps, "meet", *after) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            recorder.stdin.write(b"\n")
            self.assertEqual(recorder.stdout.readline(), b"here\n")
            recorder.send_signal(signal.SIGCONT)
            recorder.stdin.write(b"\n")
            self.assertEqual(recorder.wait(), 0)

    def wait_for_marks(self, count):
        def last_line():
            return support.fenceline("query", MARKS, self.log, "--format", "csv", status=None).stdout.split()[-1:]

        support.wait_until(lambda: last_line() == [str(count)], "the markers")

    def require(self, *argv):
        if self.user.run(support.require_tool(argv[0]), *argv[1:], "true", status=None).returncode:
            self.skipTest(f"needs {' '.join(argv)}")
        return argv


class Program(Case):
    def test_threads_that_begin_at_once_lose_nothing(self):
        self.record("threads=32")
        self.assertEqual(self.rows("SELECT count(*) FROM markers GROUP BY tid"), [(100,)] * 32)
        self.assertEqual(self.rows(GAPS), [])

    def test_children_of_a_threaded_program_report_as_themselves(self):
        marks = int(self.record("marks=1", "children-beside-thread=30", "count").stdout)
        self.assert_whole(marks + 30)
        self.assertEqual(self.rows("SELECT count(DISTINCT tid) FROM markers"), [(32,)])

    def test_more_execs_than_the_recorder_has_places(self):
        self.record(*["marks=1", "exec"] * 270)
        self.assertEqual(self.rows(MARKS), [(270,)])

    def test_descriptors_may_be_replaced_at_any_time(self):
        for steps in (("close", "marks=5"), ("marks=2", "close", "marks=1", "exec", "marks=2")):
            with self.subTest(steps):
                self.assertEqual(self.record(*steps).stdout, "")
                self.assert_whole(5)

    def test_a_report_is_no_cancellation_point(self):
        self.assertEqual(self.record("cancel", "count").stdout, "1\n")
        self.assert_whole(1)

    def test_a_signal_handler_may_report_in_the_middle_of_a_report(self):
        marks = int(self.record("signals=50000", "count").stdout)
        self.assertEqual(self.rows(f"SELECT ({MARKS}) + (SELECT total(lost) FROM ({GAPS}))"), [(marks,)])

    def test_a_process_that_can_make_no_ring_runs_on_and_leaves_a_gap(self):
        result = self.record("file-limit=4096", "marks=3", "count")
        self.assertEqual(result.stdout, "3\n")
        self.assertIn("limits on file size", result.stderr)
        self.assertEqual([lost for lost, _ in self.rows(GAPS)], [None])

    def test_the_hook_adds_no_thread_and_keeps_no_descriptor(self):
        with self.running("marks=1", "meet") as recorder:
            (process,) = processes_of(recorder)
            self.assertEqual(len(os.listdir(process / "task")), 1)
            self.assertEqual(len(os.listdir(process / "fd")), 4)  # the standard three, and the inherited socket
            recorder.stdin.write(b"\n")

    def test_scribbling_costs_only_that_programs_entries(self):
        for seed in range(4):
            with self.subTest(seed):
                self.record("marks=1", f"scribble={seed}", "children=1")
                self.assertEqual(self.rows("SELECT count(*) FROM markers WHERE text = 'child'"), [(1,)])
                self.assertIn(len(self.rows(GAPS)), range(1, 200))

    def test_junk_on_the_inherited_socket_is_ignored(self):
        script = ('import os, sys\nfd = int(os.environ["FENCELINE_HOOK"].split(":")[2], 16)\n'
                  'for size in range(3000): os.write(fd, b"x" * (size % 300))\nos.execv(sys.argv[1], sys.argv[1:])')
        self.record("marks=1", wrapper=[support.require_tool("/usr/bin/python3"), "-c", script])
        self.assertEqual(self.rows(MARKS), [(1,)])
        self.assertLess(len(self.rows(GAPS)), 30)

    def test_an_abandoned_entry_is_a_gap_from_before_it(self):
        marked_ns = int(self.record("marks=1", "abandon", "time", "sleep=300").stdout)
        ((from_ns, reason),) = self.rows("SELECT min(from_ns), reason FROM gaps WHERE source = 'hook'")
        self.assertIn("a thread stopped", reason)
        self.assertLess(from_ns, marked_ns + own_offset_ns())


def processes_of(recorder):
    """The folders in /proc of the reporters that run under `recorder`."""
    def parent(folder):
        return int((folder / "stat").read_text().rpartition(")")[2].split()[1])

    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            pid = int(folder.name) if (folder / "comm").read_text() == "reporter\n" else 0
            while pid not in (0, recorder.pid):
                pid = parent(Path(f"/proc/{pid}"))
            if pid:
                found.append(folder)
    return found


def own_offset_ns():
    """What to add to this process's CLOCK_MONOTONIC to get the host's."""
    with contextlib.suppress(FileNotFoundError):
        _, seconds, ns = Path("/proc/self/timens_offsets").read_text().split()[:3]
        return -(int(seconds) * 10**9 + int(ns))
    return 0


class Recorder(Case):
    def test_a_full_ring_is_a_gap_with_an_exact_count(self):
        self.while_stopped("marks=20000")
        kept = 2**20 // 72 - 1  # entries of 72 bytes, after the thread's name
        self.assertEqual(self.rows(MARKS), [(kept,)])
        self.assertEqual(self.rows(GAPS), [(20000 - kept, "the hook's ring was full")])
        self.assertEqual(self.rows("SELECT from_ns >= (SELECT max(ts_ns) FROM markers) FROM gaps "
                                   "WHERE source = 'hook'"), [(1,)])

    def test_many_short_processes_wait_for_a_stopped_recorder(self):
        for before in ((), ("close",)):
            with self.subTest(before):
                self.while_stopped("children=60", before=before)
                self.assert_whole(60)
        self.assertEqual(self.rows("SELECT process, count(*) FROM presents GROUP BY 1"), [("reporter", 60)])

    def test_too_many_are_never_lost_in_silence(self):
        if int(Path("/proc/sys/net/unix/max_dgram_qlen").read_text()) > 10:
            self.skipTest("needs the kernel's default length for queues of datagrams")
        self.while_stopped("children=200", before=["close"])
        self.assertIn(self.rows(MARKS)[0][0], range(100, 200))
        self.assertRegex(self.rows(GAPS)[0][1], "some may be missing")

    def test_the_program_runs_on_when_the_recorder_is_killed(self):
        for before in ((), ("marks=1",), ("close",), ("marks=1", "close")):
            with self.subTest(before), self.running(*before, "meet", "marks=40000", "children=2", "meet") as recorder:
                recorder.kill()
                recorder.wait()
                recorder.stdin.write(b"\n\n")
                self.assertEqual(recorder.stdout.read(), b"here\n")

    def test_live_output_has_a_report_while_the_program_waits(self):
        with self.running("marks=3", "meet", options=["--live", "-i", "20ms"]) as recorder:
            self.wait_for_marks(3)
            recorder.stdin.write(b"\n")

    def test_every_piece_names_the_process(self):
        self.record(*["marks=1", "presents=1", "sleep=100"] * 6, options=["--no-defaults", "--rotate-time", "150ms"])
        pieces = sorted(self.user.home.glob("run.0*.fln"))
        self.assertGreater(len(pieces), 1)
        self.assertEqual(support.rows(MARKS, *pieces), [(6,)])
        for piece in pieces:
            self.assertEqual(support.rows("SELECT * FROM presents WHERE process IS NOT 'reporter'", piece), [])

    def test_a_later_piece_still_says_that_a_process_is_left_out(self):
        self.record("file-limit=4096", "marks=1", "sleep=500", options=["--no-defaults", "--rotate-time", "150ms"])
        self.assertTrue(support.rows(GAPS, max(self.user.home.glob("run.0*.fln"))))

    def test_frames_need_no_perf_event(self):
        self.record()
        result = self.user.run(self.reporter, "no-perf", self.user.copy(support.RECORDER), "--frames", "-o", self.log,
                               "--", self.reporter, "frames=7", "marks=2")
        self.assertIn(": 7 frames, ", result.stderr)
        self.assert_whole(2)

    def test_under_sudo_the_users_program_reports(self):
        support.require_root()
        support.record("--frames", "--no-defaults", "-o", self.log, "--", self.reporter, "marks=1", "close", "exec",
                       "marks=1", env={**os.environ, "SUDO_UID": str(support.NOBODY), "SUDO_GID": str(support.NOBODY)})
        self.assert_whole(2)


class Namespaces(Case):
    def sandbox(self):
        return self.require("bwrap", "--ro-bind", "/", "/", "--unshare-pid", "--unshare-net", "--proc", "/proc",
                            "--dev", "/dev", "--tmpfs", "/var/tmp")

    def test_a_sandboxed_programs_ids_are_the_outer_ones(self):
        private_tmp = ("--tmpfs", "/tmp", "--ro-bind", support.BUILD, support.BUILD)
        with self.running("marks=1", "threads=3", "meet", options=["--live", "-i", "20ms"],
                          wrapper=self.sandbox() + private_tmp) as recorder:
            (process,) = processes_of(recorder)
            tids = sorted(int(tid) for tid in os.listdir(process / "task"))
            self.wait_for_marks(301)
            recorder.stdin.write(b"\n")
        self.assertEqual(self.rows("SELECT DISTINCT tid FROM markers ORDER BY 1"), [(tid,) for tid in tids])

    def test_a_program_in_a_time_namespace_is_on_the_hosts_clock(self):
        unshare = self.require("unshare", "--user", "--map-root-user", "--fork", "--time", "--monotonic=5000")
        before_ns = time.monotonic_ns() + own_offset_ns()
        with self.running("meet", "marks=1", wrapper=unshare) as recorder:
            (process,) = processes_of(recorder)
            recorder.send_signal(signal.SIGSTOP)  # so that the program has gone when its ring is taken
            recorder.stdin.write(b"\n")
            support.wait_until(lambda: not process.exists(), "the program's end")
            recorder.send_signal(signal.SIGCONT)
        ((ts_ns,),) = self.rows("SELECT ts_ns FROM markers")
        self.assertTrue(before_ns < ts_ns < time.monotonic_ns() + own_offset_ns())

    def test_a_recorder_in_a_pid_namespace_uses_the_ids_of_its_proc(self):
        if support.is_sanitized():
            self.skipTest("the sanitizers need their own namespace's /proc")
        self.record()
        for proc in ((), ("--mount-proc",)):
            with self.subTest(proc):
                unshare = self.require("unshare", "--user", "--map-root-user", "--fork", "--pid", *proc)
                script = 'read pid rest </proc/self/stat; echo $pid; exec "$0" marks=1'
                result = self.user.run(*unshare, self.user.copy(support.RECORDER), "--frames", "-o", self.log, "--",
                                       "sh", "-c", script, self.reporter)
                self.assertEqual(self.rows("SELECT tid FROM markers"), [(int(result.stdout),)])


class Triggers(Case):
    def triggers(self, *steps, options=("--trigger-frame", "400ms")):
        self.record(*steps, options=["--keep-last", "10s", "--after-trigger", "60s", *options])
        return self.rows("SELECT kind, detail, since_ns FROM triggers WHERE kind != 'end'")

    def test_a_long_frame_is_a_trigger_but_starting_and_ending_are_not(self):
        ((kind, detail, since_ns),) = self.triggers("sleep=450", "frames=3", "marks=1", "sleep=450", "frames=3",
                                                    "sleep=450")
        self.assertEqual(kind, "frame")
        self.assertRegex(detail, r"^a frame of reporter \(pid \d+\) took ")
        self.assertLess(since_ns, self.rows("SELECT ts_ns FROM markers")[0][0])
        self.assertRegex(support.fenceline("report", self.log).stdout, r"\(frame\): a frame of reporter")

    def test_presents_are_frames_until_the_program_marks_its_own(self):
        triggers = self.triggers("marks=1", "presents=2", "sleep=450", "presents=1", "frames=1",
                                 *["sleep=150", "presents=1"] * 3, "frames=1")
        self.assertEqual([kind for kind, _, _ in triggers], ["frame"] * 2)
        self.assertEqual(triggers[0][2], self.rows("SELECT ts_ns FROM presents ORDER BY 1")[1][0])

    def test_a_frame_that_does_not_end_is_one_trigger(self):
        options = ["--keep-last", "1s", "--after-trigger", "60s", "--trigger-frame", "1s"]
        with self.running("frames=2", "meet", "frames=1", options=options) as recorder:
            support.wait_until(lambda: self.log.exists() and self.log.stat().st_size > 0, "the dump")
            recorder.stdin.write(b"\n")
        ((detail,),) = self.rows("SELECT detail FROM triggers WHERE kind = 'frame'")
        self.assertIn("had not ended after", detail)

    def test_frames_in_a_gap_are_no_trigger(self):
        options = ["--keep-last", "10s", "--trigger-frame", "400ms"]
        with self.running("meet", "frames=20000", *["sleep=10", "frames=1"] * 50, "meet", "sleep=200", "frames=2",
                          options=options) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            recorder.stdin.write(b"\n")
            recorder.stdout.readline()
            recorder.send_signal(signal.SIGCONT)
            recorder.stdin.write(b"\n")
        self.assertEqual(self.rows("SELECT kind FROM triggers"), [("end",)])
        self.assertTrue(self.rows(GAPS))

    def test_a_marker_is_a_trigger_without_root(self):
        triggers = self.triggers("marks=2", "children=1", options=["--trigger-marker", "^chi"])
        self.assertEqual([trigger[:2] for trigger in triggers], [("marker", "child")])

    def test_it_needs_frames_and_a_flight_recorder(self):
        for options, missing in ((["--frames"], "--keep-last"), (["--keep-last", "1s"], "--frames")):
            result = support.record(*options, "--trigger-frame", "1s", "true", status=125)
            self.assertIn(f"add {missing}", result.stderr)


class Silence(Case):
    def reason(self, *command):
        result = self.user.record("--frames", "-o", self.log, "--", *command, status=None)
        self.assertIn(": 0 presents, ", result.stderr)
        ((text,),) = self.rows("SELECT text FROM notes WHERE text LIKE 'no frames were seen%'")
        return text

    def compile(self, compiler, *flags):
        path = self.user.home / "game"
        if support.run(support.require_tool(compiler), *flags, "-x", "c", "-o", path, "-",
                       input="int main(void) { return 0; }", status=None).returncode:
            self.skipTest(f"needs {compiler} {' '.join(flags)}")
        return path

    def test_a_program_that_reports_gets_no_note(self):
        self.assertNotIn("no frames", self.record("marks=1").stderr)

    def test_a_program_that_ends_at_once(self):
        self.assertRegex(self.reason("true"), "already running.*draw nothing")

    def test_a_static_program(self):
        self.assertIn("game is linked statically", self.reason(self.compile("cc", "-static")))

    def test_a_32_bit_program_without_its_hook(self):
        self.record()
        shutil.rmtree(self.user.home / "hook/i686", ignore_errors=True)
        game = self.compile("i686-linux-gnu-gcc", "-Wl,--dynamic-linker=/usr/i686-linux-gnu/lib/ld-linux.so.2",
                            "-Wl,-rpath=/usr/i686-linux-gnu/lib")
        try:
            support.run(game)
        except OSError:
            self.skipTest("needs a kernel that runs 32-bit programs")
        self.assertIn("game is a 32-bit program", self.reason(game))
        self.assertIn("32-bit programs: unavailable", self.user.record("--check").stdout)

    def test_a_setgid_program(self):
        support.require_root()
        path = self.user.copy(shutil.which("true"))
        os.chown(path, 0, support.NOBODY - 1)
        path.chmod(0o2755)
        self.assertIn("true is setgid", self.reason(path))

    def test_a_program_with_capabilities(self):
        support.require_root()
        path = self.user.copy(shutil.which("true"))
        if support.run(support.require_tool("setcap"), "cap_sys_nice+p", path, status=None).returncode:
            self.skipTest("needs a file system that holds capabilities")
        self.assertIn("true has capabilities", self.reason(path))

    def test_flatpak_and_snap(self):
        for name in ("Flatpak", "Snap"):
            path = self.user.copy(shutil.which("true")).rename(self.user.home / name.lower())
            self.assertIn(f"{name} sandbox", self.reason(path))

    def test_a_launcher_that_leaves_its_program_running(self):
        self.assertRegex(self.reason("sh", "-c", "sleep 2 >/dev/null 2>&1 &"), "sh left .* running.*--follow")

    def test_check_finds_the_manifest_or_says_that_it_is_missing(self):
        self.assertIn(f"manifest is {self.user.home}/hook/vulkan/", self.user.record("--check").stdout)
        shutil.rmtree(self.user.home / "hook/vulkan")
        self.assertIn("Vulkan: unavailable", self.user.record("--check").stdout)
