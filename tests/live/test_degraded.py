"""The recorder on a machine that lacks something: descriptors, a mount, or a permission."""

import os
import resource
import stat
import subprocess
import unittest

import support
from support.workload import BURN, MS

UNDER_SUDO = {**os.environ, "SUDO_UID": str(support.NOBODY), "SUDO_GID": str(support.NOBODY)}


class Degraded(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)
        self.log = self.dir / "run.fln"

    def record_after(self, script, *args, **options):
        """Records in a mount namespace of its own, which `script` has changed."""
        isolate = (support.require_tool("unshare"), "--mount", "sh", "-ec")
        if support.run(*isolate, script, status=None).returncode:
            self.skipTest(f"needs a mount namespace that allows: {script}")
        return support.run(*isolate, f'{script}; exec "$@"', "sh", support.RECORDER, "-o", self.log,
                           *args, **options)

    def test_running_out_of_descriptors_at_any_step_leaves_nothing_behind(self):
        support.require_tracefs()
        if support.is_sanitized():
            self.skipTest("the sanitizers need descriptors of their own")
        cpus = os.cpu_count()
        statuses = set()
        for files in (*range(4, 18), 18 + cpus, 20 + 2 * cpus, 24 + 3 * cpus, 100 + 16 * cpus):
            with self.subTest(files), subprocess.Popen(
                    [support.RECORDER, "-o", self.log, "--sched", "--", "true"], stderr=subprocess.PIPE,
                    preexec_fn=lambda n=files: resource.setrlimit(resource.RLIMIT_NOFILE, (n, n))) as process:
                stderr = process.communicate(timeout=support.TIMEOUT_S)[1]
                statuses.add(process.returncode)
                self.assertIn(process.returncode, (0, 125), stderr)
                self.assertFalse((support.TRACEFS / "instances" / f"fenceline-{process.pid}").exists())
                self.assertEqual(list(self.dir.iterdir()), [] if process.returncode else [self.log])
                self.log.unlink(missing_ok=True)
        self.assertEqual(statuses, {0, 125})

    def test_without_a_mounted_tracefs_events_are_recorded_and_markers_explained(self):
        support.require_tracefs()
        result = self.record_after(f"mount -t tmpfs none {support.TRACEFS}",
                                   "--sched", "-t", "ftrace:print", "--", "sleep", "0.01")
        self.assertIn("mount -t tracefs", result.stderr)
        self.assertGreater(support.query_value("SELECT count FROM event_counts WHERE name = 'sched_switch'",
                                               self.log), 0)

    def test_a_read_only_tracefs_stops_only_what_was_named(self):
        support.require_tracefs()
        script = f"mount -o remount,bind,ro {support.TRACEFS}"
        self.assertIn("mounted writable", self.record_after(script, "--sched", "true", status=125).stderr)
        self.assertIn("mounted writable", self.record_after(script, "true").stderr)

    def test_a_command_that_may_not_write_markers_is_told_of_keep_root(self):
        support.require_tracefs()
        if (support.TRACEFS / "trace_marker").stat().st_mode & stat.S_IWOTH:
            self.skipTest("everyone may write markers here")
        for args, told in [(("--check",), True), (("--check", "--keep-root"), False),
                           (("-t", "ftrace:print", "true"), True), (("true",), False),
                           (("-t", "ftrace:print", "--keep-root", "true"), False)]:
            with self.subTest(args):
                result = support.record("-o", self.log, *args, env=UNDER_SUDO)
                self.assertEqual("add --keep-root" in result.stdout + result.stderr, told)

    def test_a_schedstat_of_zeros_gives_way_to_ticks(self):
        support.require_root()
        zeros = self.dir / "zeros"
        zeros.write_text("0 0 0\n")
        result = self.record_after(f"mount --bind {zeros} /proc/$$/schedstat", "--", BURN, "main", "busy", 200)
        self.assertIn("whole ticks", result.stderr)
        (row,) = support.query("SELECT sum(cpu_ns) AS cpu, sum(wait_ns) AS wait FROM thread_samples", self.log)
        self.assertAlmostEqual(row["cpu"], 200 * MS, delta=40 * MS)
        self.assertIsNone(row["wait"])
