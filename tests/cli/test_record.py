"""fenceline-record's options, exit statuses, output and handling of the command."""

import os
import pty
import pwd
import resource
import signal
import stat
import subprocess
import sys
import unittest

import support

# Every block begins with a zstd skippable frame, whose magic is 0x184D2A5?.
SKIPPABLE_MAGIC_TAIL = b"\x2a\x4d\x18"


class RecorderTest(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)
        self.log = self.dir / "fenceline.fln"

    def record(self, *args, **options):
        return support.record("--no-defaults", *args, cwd=self.dir, **options)

    def start(self, *args):
        """Starts the recorder on a command that prints a line once it is ready."""
        process = subprocess.Popen([support.RECORDER, "--no-defaults", *args], cwd=self.dir,
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.communicate)
        process.stdout.readline()
        return process

    def files(self):
        return sorted(path.name for path in self.dir.iterdir())

    def assert_log(self, data):
        self.assertEqual(data[1:4], SKIPPABLE_MAGIC_TAIL)


class Options(RecorderTest):
    def test_help_and_version_record_nothing(self):
        self.assertIn("Examples:", self.record("--help").stdout)
        self.assertRegex(self.record("--version").stdout, r"^fenceline-record \d+\.\d+")
        self.assertEqual(self.files(), [])

    def test_check_covers_every_source(self):
        text = self.record("--check").stdout.lower()
        for source in ("trace", "thread", "counter"):
            self.assertIn(source, text)

    def test_bad_option_gets_one_line_that_names_it(self):
        for args, named in [
            (["--bogus"], "--bogus"), (["-Z"], "-Z"), (["-o"], "--output"),
            (["--sched=1"], "--sched"), (["-o", ""], "--output"), (["-d", "soon"], "soon"),
            (["-d", "0"], "--duration"), (["-i", "1us"], "--interval"), (["-p", "1,no such"], "'no such'"),
            (["-p", "0"], "--pid"), (["-p", "1", "-a"], "--all"), (["-t", "sched"], "SYSTEM"),
            (["-l", "key"], "KEY=VALUE"), (["-l", "a=1", "-l", "a=2"], "twice"),
            (["--buffer-size", "big"], "big"), (["--sysroot", "absent"], "absent"),
            ([], "nothing to record"),
        ]:
            with self.subTest(args):
                (line,) = self.record(*args, status=125).stderr.splitlines()
                self.assertIn(named, line)
        self.assertEqual(self.files(), [])

    def test_options_after_the_command_are_its_own(self):
        self.assertEqual(self.record("echo", "-d", "x").stdout, "-d x\n")

    def test_unavailable_tracepoint_fails_before_the_command_starts(self):
        self.record("-t", "no_such:event", "--", "touch", "ran", status=125)
        self.assertEqual(self.files(), [])

    def test_ordinary_user_is_told_how_to_get_the_rest(self):
        support.require_root()
        lines = support.OrdinaryUser(self).record("--", "true").stderr.splitlines()
        self.assertEqual(len([line for line in lines if "sudo" in line]), 1)


class Command(RecorderTest):
    def test_exit_status_is_the_commands(self):
        self.record("--", "sh", "-c", "exit 7", status=7)
        self.record("--", "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)

    def test_command_that_cannot_start_gives_126_or_127(self):
        self.assertIn("no-such-program", self.record("--", "./no-such-program", status=127).stderr)
        self.record("--", self.dir, status=126)
        self.assertEqual(self.files(), [])

    def test_duration_ends_the_command_and_is_a_success(self):
        pid = self.record("-d", "200ms", "--", "sh", "-c", "echo $$; exec sleep 60").stdout
        self.assertRaises(ProcessLookupError, os.kill, int(pid), 0)

    def test_signal_is_passed_on_and_the_log_is_closed(self):
        process = self.start("--", "sh", "-c", "echo ready; exec sleep 60")
        process.terminate()
        self.assertEqual(process.wait(support.TIMEOUT_S), 128 + signal.SIGTERM)
        self.assertIn(b"recorder CPU", process.stderr.read())

    def test_command_inherits_signals_limits_and_descriptors_unchanged(self):
        def prepare():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_NOFILE, (256, 512))

        for probe in (["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"],
                      ["cat", "/proc/self/limits"], ["ls", "/proc/self/fd"]):
            with self.subTest(probe):
                self.assertEqual(self.record("--", *probe, preexec_fn=prepare).stdout,
                                 support.run(*probe, preexec_fn=prepare).stdout)


class Output(RecorderTest):
    def test_log_is_for_its_owner_only(self):
        for _ in ("new", "replacement"):
            self.record("--", "true", umask=0)
            self.assertEqual(stat.S_IMODE(self.log.stat().st_mode), 0o600)

    def test_existing_file_is_kept_as_old(self):
        self.log.write_text("earlier")
        self.record("--", "true")
        self.assertEqual(self.files(), ["fenceline.fln", "fenceline.fln.old"])
        self.assertEqual((self.dir / "fenceline.fln.old").read_text(), "earlier")
        self.assert_log(self.log.read_bytes())

    def test_run_that_never_starts_leaves_earlier_logs_alone(self):
        old = self.dir / "fenceline.fln.old"
        self.log.write_text("earlier")
        old.write_text("earliest")
        self.record("--", "./no-such-program", status=127)
        self.record("-e", "no-such-event", "--", "true", status=125)
        self.assertEqual(self.files(), [self.log.name, old.name])
        self.assertEqual((self.log.read_text(), old.read_text()), ("earlier", "earliest"))

    def test_unusable_output_fails_before_the_command_starts(self):
        (self.dir / "link").symlink_to("target")
        for path in ("absent/log", "link", "/dev/full"):
            with self.subTest(path):
                result = self.record("-o", path, "--", "touch", "ran", status=125)
                (line,) = result.stderr.splitlines()
                self.assertIn(path, line)
        self.assertEqual(self.files(), ["link"])

    def test_pipe_carries_only_the_log(self):
        result = self.record("-o", "-", "--", "expr", "123456000", "+", "789", text=False)
        self.assert_log(result.stdout)
        self.assertNotIn(b"123456789", result.stdout)
        self.assertIn(b"123456789\n", result.stderr)
        self.assertEqual(self.files(), [])

    def test_fifo_is_written_as_it_is(self):
        os.mkfifo(self.log)
        reader = os.open(self.log, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        self.record("--", "true")
        self.assert_log(os.read(reader, 4))
        self.assertEqual(self.files(), [self.log.name])

    def test_terminal_is_refused(self):
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        self.assertIn("terminal", self.record("-o", "-", "true", stdout=slave, status=125).stderr)

    def test_closed_pipe_fails_the_run_but_lets_the_command_finish(self):
        command = [support.RECORDER, "--no-defaults", "-e", "task-clock", "-o", "-", "--",
                   sys.executable, "-c", "print(flush=True); input(); open('finished', 'w')"]
        with subprocess.Popen(command, cwd=self.dir, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stderr.readline()
            process.stdout.close()
            self.assertIn(b"cannot write to standard output", process.stderr.readline())
            process.stdin.write(b"\n")
        self.assertEqual(process.returncode, 125)
        self.assertEqual(self.files(), ["finished"])


class Sudo(RecorderTest):
    def setUp(self):
        super().setUp()
        support.require_root()
        self.user = pwd.getpwuid(support.NOBODY)
        self.env = {**os.environ, "SUDO_UID": str(self.user.pw_uid),
                    "SUDO_GID": str(self.user.pw_gid)}

    def test_command_and_log_are_the_invoking_users(self):
        user = self.user
        result = self.record("--", "sh", "-c", 'id -u; id -G; echo "$USER $HOME"', env=self.env)
        uid, groups, names = result.stdout.splitlines()
        self.assertEqual(int(uid), user.pw_uid)
        self.assertEqual(set(map(int, groups.split())),
                         set(os.getgrouplist(user.pw_name, user.pw_gid)))
        self.assertEqual(names, f"{user.pw_name} {user.pw_dir}")
        status = self.log.stat()
        self.assertEqual((status.st_uid, status.st_gid), (user.pw_uid, user.pw_gid))

    def test_keep_root_keeps_the_command_root(self):
        self.assertEqual(self.record("--keep-root", "id", "-u", env=self.env).stdout, "0\n")
        self.assertEqual(self.log.stat().st_uid, self.user.pw_uid)
