"""--stacks, on a program whose call chains and shares are known (tests/programs/call_chains.c)."""

import os
import re
import resource
import shutil
import subprocess
import unittest

import support
from support import logfile, workload
from support.stack_log import StackLog

MS = 1_000_000
SECRET = bytes(ord("A") + i * 7 % 26 for i in range(32))


class SamplingTest(unittest.TestCase):
    needs = "in user mode"

    def setUp(self):
        self.require(support, self.needs)
        self.dir = support.temp_dir(self)
        self.path = self.dir / "run.fln"
        self.program = support.program("call_chains")

    def require(self, user, what):
        for line in user.record("--check", status=None).stdout.splitlines():
            if line.strip().startswith(("stacks: no", f"{what}: no")):
                self.skipTest(line)

    def record(self, *args):
        support.record("--no-defaults", "-g", "-o", self.path, *args)
        return StackLog(self.path)

    def assert_time(self, log, functions, ms):
        """The clock of a sample also runs while a virtual CPU is held up, and a thread's does not."""
        self.assertTrue(0.7 * ms < log.weight(*functions) / MS < 1.5 * ms, (functions, log.weight(*functions) / MS))

    def start(self, *argv):
        """Starts a workload, and returns it once it waits."""
        process = subprocess.Popen(list(map(str, argv)), stdout=subprocess.PIPE)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        self.assertEqual(process.stdout.readline(), b"waiting\n")
        return process

    def record_running(self, *options, program=None, meanwhile=lambda: None, prefix=()):
        go, done = self.dir / "go", self.dir / "done"
        process = self.start(*prefix, "sh", "-c", '"$@"; touch "$0"; exec sleep 60', done, program or self.program,
                             "await", go, "split", 100, "thread", 100, "sleep", 300)
        meanwhile()
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            pid = int(children.read())
        script = 'touch "$0"; until [ -e "$1" ]; do sleep 0.05; done'
        log = self.record(*(options or ("-p", pid)), "--", "sh", "-c", script, go, done)
        log.samples = [sample for sample in log.samples if sample.pid == pid]
        self.assert_time(log, ("main", "split", "heavy", "spin"), 75)
        self.assert_time(log, ("worker", "light", "spin"), 100)
        return log


class Command(SamplingTest):
    def test_chains_and_shares_across_threads_forks_and_execs(self):
        log = self.record("--", "sh", "-c", '"$@"; :', "sh", self.program, "split", 240, "thread", 80, "fork", 80)
        for functions, ms in ((("main", "split", "heavy", "spin"), 180), (("main", "split", "light", "spin"), 60),
                              (("worker", "light", "spin"), 80), (("main", "forked", "light", "spin"), 80)):
            self.assert_time(log, functions, ms)
            self.assertFalse([sample for sample in log.running(*functions) if sample.is_cut])
        main, worker, child = (log.running(name, "light")[0] for name in ("split", "worker", "forked"))
        self.assertEqual((main.calls[0].function, main.event, main.tid), ("_start", "cpu-clock", main.pid))
        self.assertTrue(worker.pid == main.pid != child.pid and worker.tid != main.tid)
        self.assertEqual(log.repeats, 0)
        for _, payload in logfile.read_blocks(self.path.read_bytes()):
            self.assertNotIn(SECRET[:8], payload)

    def test_addresses_and_build_id_are_the_files(self):
        log = self.record("--", self.program, "split", 40)
        symbols = support.run(support.require_tool("nm"), "-S", self.program).stdout
        start, size = (int(word, 16) for word in re.search(r"(\w+) (\w+) t spin\n", symbols).groups())
        addresses = {call.address for sample in log.samples for call in sample.calls if call.function == "spin"}
        self.assertTrue(addresses and all(start <= address < start + size for address in addresses))
        notes = support.run(support.require_tool("readelf"), "-n", self.program).stdout
        (module,) = (m for m in log.known["module"].values() if m["path"].endswith(b"/call_chains"))
        self.assertIn(f"Build ID: {module['build_id'].decode()}\n", notes)

    def test_deep_stack_is_cut_and_generated_code_and_the_vdso_are_named(self):
        log = self.record("--", self.program, "deep", 30, "clock", 30, "jit", 400)
        self.assertEqual({(s.is_cut, s.calls[0].function) for s in log.running("heavy", "spin")}, {(True, "deep")})
        self.assertTrue(log.running("generated loop"))
        self.assertTrue([s for s in log.running("main", "read_clock") if s.calls[-1].module == "[vdso]"])

    def test_rate_changes_the_count_and_not_the_weight(self):
        log = self.record("--stack-rate", 200, "--", self.program, "split", 200)
        self.assertEqual({sample.weight for sample in log.running()}, {5 * MS})
        self.assert_time(log, ("split",), 200)

    def test_another_events_weights_add_up_to_its_count(self):
        log = self.record("--stack-event", "page-faults", "--", self.program, "faults", 100_000, "split", 20)
        self.assertEqual({sample.event for sample in log.running()}, {"page-faults"})
        if not log.gaps:
            self.assertAlmostEqual(log.weight("main", "touch"), 100_000, delta=10_000)

    def test_bad_requests_are_refused_before_the_command_runs(self):
        for options, message in ((("--stack-event", "no-such-event"), "--stack-event"),
                                 (("--stack-rate", "0"), "above zero"), (("--stack-rate", "1000000"), "too fast")):
            result = support.record("-o", self.path, *options, "--", "echo", "ran", status=125)
            self.assertIn(message, result.stderr)
            self.assertEqual(result.stdout, "")

    def test_program_that_is_overwritten_never_gets_the_new_files_names(self):
        copy, other = self.dir / "copy", self.dir / "other"
        shutil.copy(self.program, copy)
        other.write_bytes(self.program.read_bytes().replace(b"\0heavy\0", b"\0wrong\0"))
        # The recorder is stopped meanwhile, so that it meets the first samples after the change.
        script = 'kill -STOP $PPID; "$0" split 20; cat "$1" >"$0"; "$0" split 20; kill -CONT $PPID'
        log = self.record("--", "sh", "-c", script, copy, other)
        self.assertEqual(len({sample.pid for sample in log.running("wrong")}), 1)
        self.assertTrue([note for note in log.notes if f"{copy} was replaced" in note])

    def test_samples_lost_while_the_recorder_is_stopped_are_a_gap(self):
        script = 'kill -STOP $PPID; "$0" split 300; kill -CONT $PPID; sleep 0.1; "$0" thread 50'
        log = self.record("--stack-rate", 4000, "--", "sh", "-c", script, self.program)
        self.assertLess(log.weight("split"), 200 * MS)
        self.assertGreater(sum(gap["to_ns"] - gap["ts_ns"] for gap in log.gaps), 100 * MS)
        self.assertTrue(log.running("worker", "light", "spin"))

    def test_each_piece_describes_its_own_stacks(self):
        support.record("--no-defaults", "-g", "--rotate-time", "150ms", "-o", self.path, "--",
                       self.program, "split", 400)
        pieces = [StackLog(path) for path in sorted(self.dir.glob("run.*.fln"))]
        self.assertGreater(sum(bool(piece.running("heavy")) for piece in pieces), 1)
        self.assertGreater(sum(piece.weight("main", "split") for piece in pieces), 0.7 * 400 * MS)

    def test_dump_describes_its_own_stacks(self):
        log = self.record("--keep-last", "200ms", "--", self.program, "split", 20, "thread", 20, "sleep", 800,
                          "split", 40)
        self.assertTrue(log.running("main", "split", "light", "spin"))
        self.assertFalse(log.running("worker"))


class Running(SamplingTest):
    def test_process_and_the_threads_it_starts_later(self):
        self.record_running()

    def test_process_whose_file_was_replaced(self):
        copy = self.dir / "copy"
        shutil.copy(self.program, copy)
        self.record_running(program=copy, meanwhile=lambda: os.replace(shutil.copy("/bin/sh", self.dir), copy))


class Privileged(SamplingTest):
    needs = "of every process"

    def test_sleep_has_a_stack_and_preemption_has_none(self):
        cpu = min(os.sched_getaffinity(0))
        log = self.record("--", support.require_tool("taskset"), "-c", cpu, "sh", "-c",
                          '"$0" split 50 & "$0" split 50 sleep 20 faults 20000; wait', self.program)
        (sleep,) = log.blocked("main", "nap")
        self.assertEqual((sleep.weight, sleep.is_cut, sleep.calls[-1].is_kernel), (None, False, True))
        self.assertFalse(log.blocked("spin"))
        self.assertTrue([sample for sample in log.running("main", "touch") if sample.calls[-1].is_kernel])
        self.assertLess(max(call.address for s in log.samples for call in s.calls if call.is_kernel), 1 << 20)

    def test_storm_of_switches_is_capped_and_its_long_sleeps_keep_their_stacks(self):
        log = self.record("--", self.program, "storm", 200)
        self.assertGreaterEqual(len(log.blocked("main", "storm", "nap")), 5)
        seconds = (log.samples[-1].ts_ns - log.samples[0].ts_ns) / 1e9
        self.assertLess(len(log.blocked()), 200 + 3000 * seconds)

    def test_whole_machine_without_the_idle_task_or_the_recorders_sleeps(self):
        self.record_running("-a")
        everyone = StackLog(self.path)
        self.assertNotIn(0, {sample.pid for sample in everyone.samples})
        result = support.record("--no-defaults", "-g", "-a", "-o", self.path, "--", "sh", "-c", "echo $PPID; sleep 0.2")
        sleepers = {sample.pid for sample in StackLog(self.path).blocked()}
        self.assertTrue(sleepers and int(result.stdout) not in sleepers)

    def test_file_that_only_the_process_can_see(self):
        unshare = (support.require_tool("unshare"), "--mount")
        if support.run(*unshare, "true", status=None).returncode:
            self.skipTest("needs mount namespaces")
        hidden = self.dir / "hidden"
        hidden.mkdir()
        script = 'mount -t tmpfs none "$0" && cp "$1" "$0" && shift && exec "$@"'
        self.record_running(program=hidden / "call_chains", prefix=(*unshare, "sh", "-c", script, hidden, self.program))

    def test_recorder_in_pid_and_time_namespaces(self):
        unshare = (support.require_tool("unshare"), "--pid", "--fork", "--time", "--monotonic", 5000)
        if support.run(*unshare, "true", status=None).returncode:
            self.skipTest("needs pid and time namespaces")
        support.run(*unshare, support.RECORDER, "--no-defaults", "-g", "-o", self.path, "--",
                    self.program, "split", 100, "sleep", 5)
        log = StackLog(self.path)
        self.assert_time(log, ("main", "split"), 100)
        self.assertEqual(len(log.blocked("main", "nap")), 1)


class Ordinary(SamplingTest):
    def test_user_mode_is_sampled_and_the_rest_is_said_to_be_missing(self):
        user = support.OrdinaryUser(self)
        self.require(user, "in user mode")
        if workload.paranoia() < 2:
            self.skipTest("ordinary users may sample the kernel here")
        result = user.record("-g", "-o", "run.fln", "--", user.copy(self.program), "split", 200, "sleep", 10)
        log = StackLog(user.home / "run.fln")
        self.assert_time(log, ("main", "split", "heavy", "spin"), 150)
        self.assertFalse(log.blocked())
        self.assertTrue([note for note in log.notes if "user mode only" in note and note in result.stderr])
        self.assertEqual(support.query_value("SELECT value FROM run_info WHERE key = 'stack_mode'",
                                             user.home / "run.fln"), "user")
        self.assertIn("run with sudo", user.record("-g", "-a", "-d", "10ms", status=125).stderr)
        self.assertIn("in the kernel, and of blocked threads: no", user.record("--check", status=None).stdout)

    def test_every_source_fits_the_kernels_own_allowance_of_locked_memory(self):
        """With many CPUs, the usual ulimit adds next to nothing for each."""
        support.require_root()
        user = support.OrdinaryUser(self)
        self.require(user, "in user mode")
        user.home.chmod(0o777)
        # All of one user's processes share the allowance, so this takes an id that no other test has.
        result = user.record("-g", "--sched", "-o", "run.fln", "--", user.copy(self.program), "split", 40, user=64015,
                             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10)))
        log = user.home / "run.fln"
        self.assertNotIn("ulimit", result.stderr + str(support.rows("SELECT * FROM notes", log)))
        self.assertTrue(StackLog(log).running("main", "split", "heavy", "spin"))
