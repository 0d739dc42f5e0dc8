"""Recording in time and pid namespaces, and under tracefs options that others have set."""

import os
import subprocess
import sys
import time
import unittest

import support

BURN = "import time\nwhile time.process_time() < 0.3: pass"
MARK = f"echo fenceline-test-$$ > {support.TRACEFS}/trace_marker"


class Case(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)
        self.log = self.dir / "run.fln"

    def unshare(self, *options):
        argv = (support.require_tool("unshare"), "--fork", *options)
        if support.run(*argv, "true", status=None).returncode:
            self.skipTest(f"needs unshare {' '.join(options)}")
        return argv

    def rows(self, sql):
        return support.rows(sql, self.log)


class TimeNamespace(Case):
    def test_every_time_is_on_the_hosts_clock(self):
        support.require_tracefs()
        for offset_s in (60, -1):
            with self.subTest(offset_s):
                unshare = self.unshare("--time", f"--monotonic={offset_s}", "--boottime=500")
                before_ns = time.monotonic_ns()
                support.run(*unshare, support.RECORDER, "-o", self.log, "--sched", "sleep", "0.2")
                after_ns = time.monotonic_ns()
                ((first_ns, last_ns),) = self.rows("SELECT first_ns, last_ns FROM runs")
                self.assertTrue(before_ns < first_ns < last_ns < after_ns)
                self.assertEqual(self.rows("SELECT value FROM run_info WHERE key LIKE 'time_namespace%'"),
                                 [(str(offset_s * 10**9),)])

    def test_a_trace_is_refused_if_the_offset_is_hidden(self):
        support.require_tracefs()
        if support.is_sanitized():
            self.skipTest("the sanitizers need /proc")
        result = support.run(*self.unshare("--time", "--monotonic=60", "--mount"), "sh", "-ec",
                             'mount -t tmpfs none /proc; exec "$@"', "sh", support.RECORDER,
                             "-o", self.log, "--sched", "true", status=125)
        self.assertIn("time namespace", result.stderr)


class PidNamespace(Case):
    def setUp(self):
        super().setUp()
        if support.is_sanitized():
            self.skipTest("the sanitizers need their own namespace's /proc")
        self.burner = self.dir / "burner"
        self.burner.symlink_to(sys.executable)

    def cpu_by_process(self):
        return dict(self.rows("SELECT scope, value FROM metrics WHERE name = 'cpu.time' AND scope != ''"))

    def test_with_the_hosts_proc_time_goes_to_the_command(self):
        script = f"{self.burner} -c '{BURN}\ntime.sleep(0.2)'; true"
        support.run(*self.unshare("--pid"), support.RECORDER, "-o", self.log, "-i", "20ms", "sh", "-c", script)
        cpu = self.cpu_by_process()
        self.assertLessEqual(set(cpu), {"sh", "burner"})
        self.assertGreater(cpu["burner"], 0.28e9)

    def test_with_the_hosts_proc_a_given_pid_is_the_namespaces(self):
        script = (f"{self.burner} -c 'print(flush=True)\nwhile True: pass' > {self.dir}/ready & "
                  f"until test -s {self.dir}/ready; do sleep 0.01; done; "
                  f"{support.RECORDER} -o {self.log} -d 500ms -p $!")
        support.run(*self.unshare("--pid"), "sh", "-c", script)
        self.assertEqual(set(self.cpu_by_process()), {"burner"})

    def test_an_id_that_means_two_threads_is_noted(self):
        support.require_tracefs()
        support.require_host_pids()
        # The recorded shell gets the id that this test has on the host, and wakes this test.
        script = (f"echo {os.getpid() - 1} > /proc/sys/kernel/ns_last_pid; "
                  "sh -c 'echo; read _; sleep 0.3'; true")
        with subprocess.Popen([*self.unshare("--pid", "--mount-proc"), support.RECORDER, "-o", self.log,
                               "--sched", "sh", "-c", script], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            process.stdout.readline()
            process.communicate()
        self.assertIn("another in the trace", str(self.rows("SELECT * FROM notes WHERE source = 'limit'")))


class Options(Case):
    def setUp(self):
        super().setUp()
        support.require_tracefs()

    def with_markers_off(self, *args):
        """The option only seems to be off, and only to the recorder."""
        (self.dir / "off").write_text("0\n")
        return support.run(*self.unshare("--mount"), "sh", "-ec",
                           f'mount --bind {self.dir}/off {support.TRACEFS}/options/markers; exec "$@"',
                           "sh", support.RECORDER, *args)

    def test_markers_that_are_off_are_not_offered_and_leave_a_note(self):
        self.assertRegex(self.with_markers_off("--check").stdout, "markers: unavailable.*options/markers")
        self.with_markers_off("-o", self.log, "true")
        self.assertIn("options/markers", str(self.rows("SELECT * FROM notes")))

    def test_an_instance_that_someone_stops_leaves_a_gap(self):
        support.record("-o", self.log, "sh", "-c",
                       f"echo 0 > {support.TRACEFS}/instances/fenceline-$PPID/tracing_on")
        self.assertEqual(self.rows("SELECT complete FROM runs"), [(0,)])
        self.assertIn("tracing_on", str(self.rows("SELECT reason FROM gaps")))

    def test_markers_are_copied(self):
        if not (support.TRACEFS / "options" / "copy_trace_marker").exists():
            self.skipTest("needs copy_trace_marker")
        pid = support.record("-o", self.log, "sh", "-c", f"{MARK}; echo $$").stdout.strip()
        self.assertIn((f"fenceline-test-{pid}",), self.rows("SELECT text FROM markers"))
