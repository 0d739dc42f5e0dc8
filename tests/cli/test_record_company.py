"""Several recorders in one folder: none loses, replaces or deletes another's files."""

import os
import signal
import subprocess
import unittest

import support

# It says that it runs, and then waits for the end of its input.
WAITER = ("--", "sh", "-c", "echo ready; read _; exit 0")


class Company(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)

    def launch(self, name, *args):
        process = subprocess.Popen([support.RECORDER, "--no-defaults", "-n", name, *args, *WAITER],
                                   cwd=self.dir, text=True, stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(lambda: process.returncode is None and process.communicate())
        return process

    def start(self, name, *args):
        process = self.launch(name, *args)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def finish(self, process):
        stderr = process.communicate(timeout=support.TIMEOUT_S)[1]
        self.assertEqual(process.returncode, 0, stderr)
        return stderr

    def record(self, *args, **options):
        return support.record("--no-defaults", *args, cwd=self.dir, **options)

    def names(self):
        """The name of the run in each file."""
        return {path.name: support.query_value("SELECT name FROM runs", path) for path in self.dir.iterdir()}

    def test_the_default_name_is_numbered_while_it_is_in_use(self):
        recorders = [self.start(name) for name in "abc"]
        self.assertIn("writes fenceline.3.fln", [self.finish(process) for process in recorders][2])
        self.assertEqual(self.names(), {"fenceline.fln": "a", "fenceline.2.fln": "b", "fenceline.3.fln": "c"})

    def test_recorders_that_start_together_each_keep_a_log(self):
        self.record("-n", "earlier", "true")
        recorders = [self.launch(name) for name in "abcdef"]
        for process in recorders:
            process.stdout.readline()
        for process in recorders:
            self.finish(process)
        self.assertEqual(sorted(self.names().values()), [*"abcde", "earlier", "f"])

    def test_a_given_name_that_is_in_use_is_refused_before_the_command_starts(self):
        first = self.start("a", "-o", "x.fln.old")
        for output in ("x.fln.old", self.dir / "x.fln.old", "x.fln"):
            with self.subTest(output):
                result = self.record("-o", output, "echo", "ran", status=125)
                self.assertIn("another recorder", result.stderr)
                self.assertEqual(result.stdout, "")
        self.finish(first)
        self.assertEqual(self.names(), {"x.fln.old": "a"})

    def test_a_killed_recorder_frees_its_name(self):
        first = self.start("a", "-o", "x.fln")
        first.kill()
        first.wait()
        self.record("-n", "b", "-o", "x.fln", "true")
        first.communicate()
        self.assertEqual(support.query_value("SELECT name FROM runs", self.dir / "x.fln"), "b")

    def test_a_device_can_be_shared(self):
        for process in [self.start(name, "-o", os.devnull) for name in "ab"]:
            self.finish(process)

    def test_flight_recorders_keep_each_others_dumps(self):
        recorders = [self.start(name, "--keep-last", "1s", "-o", "x.fln") for name in "abc"]
        self.record("-o", "x.fln", "true", status=125)
        for process in recorders:
            self.finish(process)
        self.assertEqual(self.names(), {"x.fln": "a", "x.2.fln": "b", "x.3.fln": "c"})

    def test_a_rotating_recorder_deletes_only_its_own_pieces(self):
        first = self.start("a", "-o", "x.fln", "--rotate-time", "1h")
        # Every piece repeats the labels, so a few pieces fill the second recorder's allowance.
        second = self.start("b", "-o", "x.fln", "--rotate-time", "100ms", "--rotate-size", "64K",
                            "--max-disk", "128K", "-l", "filler=" + os.urandom(30000).hex())
        support.wait_until(lambda: max(path.name for path in self.dir.iterdir()) >= "x.000009.fln",
                           "the second recorder's pieces")
        self.record("-o", "x.000001.fln", "true", status=125)
        second.send_signal(signal.SIGTERM)
        self.assertIn("another recorder is rotating", second.communicate()[1])
        self.finish(first)
        names = self.names()
        self.assertEqual(names.pop("x.000001.fln"), "a")
        self.assertEqual(set(names.values()), {"b"})
        self.assertNotIn("x.000002.fln", names)
