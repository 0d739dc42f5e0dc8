"""Tracepoints from the running kernel, checked against the stand-in GPU's own log of its jobs."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
import unittest

import support
from support import standin

SEQNO_LIMIT = 2**32
STANDIN_TRACEPOINTS = [word for probe in standin.AMDGPU
                       for word in ("-t", probe.event.replace("/", ":"))]


def record_standin(owner, *args):
    """Returns the exported database and the stand-in's list of jobs."""
    support.require_host_pids()
    directory = support.temp_dir(owner)
    log, truth = directory / "run.fln", directory / "truth.csv"
    with standin.probes():
        support.record("-o", log, "--keep-root", "--", standin.PROGRAM, "--log", truth, *args)
    return support.export(owner, log), standin.read_jobs(truth)


def event_counts(log):
    return {row["name"]: row["count"]
            for row in support.query("SELECT name, count FROM event_counts", log)}


class Jobs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.db, cls.truth = record_standin(cls, "--name", "game", "--jobs", 500, "--rate", 1000,
                                           "--duration-us", 300, "--first-seqno", SEQNO_LIMIT - 250)
        cls.jobs = cls.db.execute("SELECT * FROM gpu_jobs ORDER BY submit_ns").fetchall()

    def test_every_job_is_found_once_across_the_seqno_wrap(self):
        self.assertEqual([job["seqno"] for job in self.jobs],
                         [*range(SEQNO_LIMIT - 250, SEQNO_LIMIT), *range(250)])
        self.assertEqual({(job["timeline"], job["context"], job["status"], job["suspect"])
                          for job in self.jobs},
                         {("gfx", self.truth[0]["context"], "complete", 0)})

    def test_jobs_belong_to_the_submitting_thread_and_its_process(self):
        self.assertEqual({(job["pid"], job["tid"], job["process"], job["thread"])
                          for job in self.jobs},
                         {(self.truth[0]["pid"], self.truth[0]["tid"], "game", "game:cs0")})

    def test_times_are_those_of_submit_run_and_the_finished_fence(self):
        """The scheduled and the hardware fence both signal before done_before."""
        self.assertEqual(len(self.jobs), len(self.truth))
        for job, truth in zip(self.jobs, self.truth):
            for step in ("submit", "run", "done"):
                self.assertTrue(
                    truth[f"{step}_before"] <= job[f"{step}_ns"] <= truth[f"{step}_after"],
                    f"{step} at {job[f'{step}_ns']} does not fit {truth}")

    def test_nothing_is_lost(self):
        self.assertEqual(tuple(self.db.execute("SELECT complete, lost_events FROM runs").fetchone()),
                         (1, 0))
        counts = dict(self.db.execute("SELECT name, count FROM event_counts").fetchall())
        self.assertEqual((counts["amdgpu_cs_ioctl"], counts["amdgpu_sched_run_job"],
                          counts["fence_signaled"]), (500, 500, 1500))


class Submitters(unittest.TestCase):
    def test_process_that_ends_between_two_polls_is_named(self):
        db, (truth,) = record_standin(self, "--name", "blink", "--jobs", 1)
        jobs = db.execute("SELECT pid, tid, process, thread FROM gpu_jobs").fetchall()
        self.assertEqual([tuple(job) for job in jobs],
                         [(truth["pid"], truth["tid"], "blink", "blink:cs0")])

    def test_process_that_was_already_running_is_named(self):
        log = support.temp_dir(self) / "run.fln"
        with standin.probes():
            with subprocess.Popen([standin.PROGRAM, "--name", "older", "--jobs", "150", "--rate", "100"]):
                time.sleep(0.3)
                support.record("-o", log, "--", "sleep", "0.4")
        owners = support.query("SELECT DISTINCT process, thread FROM gpu_jobs WHERE tid", log)
        self.assertEqual(owners, [{"process": "older", "thread": "older:cs0"}])

    def test_processes_that_share_a_ring_keep_their_own_jobs(self):
        db, truth = record_standin(self, "--name", "game", "--jobs", 60, "--next",
                                   "--name", "compositor", "--jobs", 40)
        jobs = db.execute("SELECT context, seqno, pid FROM gpu_jobs ORDER BY run_ns")
        self.assertEqual([tuple(job) for job in jobs],
                         [(job["context"], job["seqno"], job["pid"]) for job in truth])
        shares = db.execute("SELECT process, count(*) FROM gpu_jobs GROUP BY process")
        self.assertEqual(dict(shares.fetchall()), {"game": 60, "compositor": 40})


class Tracing(unittest.TestCase):
    def setUp(self):
        support.require_tracefs()
        self.log = support.temp_dir(self) / "run.fln"

    def record(self, *args, **options):
        return support.record("-o", self.log, "--keep-root", *args, **options)

    def test_named_tracepoints_are_recorded_and_may_be_globs(self):
        with standin.probes():
            self.record("--no-defaults", "-t", "amdgpu:amdgpu_*", "--", standin.PROGRAM, "--jobs", 7)
        counts = event_counts(self.log)
        self.assertEqual((counts["amdgpu_cs_ioctl"], counts["amdgpu_sched_run_job"]), (7, 7))
        self.assertNotIn("fence_signaled", counts)

    def test_unknown_tracepoint_is_refused_before_the_command_starts(self):
        result = self.record("-t", "sched:no_such_event", "--", "echo", "started", status=125)
        self.assertIn("no_such_event", result.stderr)
        self.assertEqual(result.stdout, "")

    def test_sched_adds_context_switches(self):
        sleeper = (sys.executable, "-c", "import time\nfor _ in range(50): time.sleep(0.001)")
        self.record("--", *sleeper)
        self.assertNotIn("sched_switch", event_counts(self.log))
        self.record("--sched", "--", *sleeper)
        counts = event_counts(self.log)
        self.assertGreaterEqual(counts["sched_switch"], 50)
        self.assertGreaterEqual(counts.get("sched_waking", 0) + counts.get("sched_wakeup", 0), 50)

    def test_markers_keep_their_text_and_writer(self):
        if not (support.TRACEFS / "options" / "copy_trace_marker").exists():
            self.skipTest("this kernel does not copy markers to instances")
        support.require_host_pids()
        text = "frame 1, \"it's\" <b>"
        script = f'echo $$; echo "$1" >{support.TRACEFS}/trace_marker'
        pid = int(self.record("--", "sh", "-c", script, "sh", text).stdout)
        self.assertEqual(support.query(f"SELECT text FROM markers WHERE tid = {pid}", self.log),
                         [{"text": text}])

    def test_instance_is_removed_and_top_level_tracing_is_untouched(self):
        settings = ("cat", "set_event", "tracing_on", "current_tracer", "trace_clock",
                    "trace_options", "buffer_size_kb")
        before = support.run(*settings, cwd=support.TRACEFS).stdout
        during = self.record("--sched", "--", *settings, cwd=support.TRACEFS).stdout
        self.assertEqual(during, before)
        self.assertEqual(support.run(*settings, cwd=support.TRACEFS).stdout, before)

        script = f"ls -d {support.TRACEFS}/instances/fenceline-$PPID"
        instance = self.record("--", "sh", "-c", script).stdout.strip()
        self.assertFalse(os.path.exists(instance))

    def test_recorded_and_lost_events_add_up_to_those_sent(self):
        jobs = 4000
        burst = shlex.join([str(standin.PROGRAM), "--jobs", str(jobs), "--rate", "0",
                            "--duration-us", "0"])
        # Stopping the recorder makes the overflow certain. It always traces thread births and
        # renames, the whole machine's: turn those off, and ask the kernel how many there were.
        script = (f"kill -STOP $PPID; cd {support.TRACEFS}/instances/fenceline-$PPID; "
                  f"echo 0 >events/task/enable; cat per_cpu/*/stats; {burst}; kill -CONT $PPID")
        with standin.probes():
            stats = self.record("--no-defaults", *STANDIN_TRACEPOINTS, "--buffer-size", "16k", "--",
                                "sh", "-c", script).stdout
        earlier = sum(map(int, re.findall(r"^(?:entries|overrun|read events): (\d+)$", stats, re.M)))
        (run,) = support.query("SELECT complete, lost_events FROM runs", self.log)
        self.assertGreater(run["lost_events"], 0)
        self.assertEqual(run["complete"], 0)
        self.assertEqual(sum(event_counts(self.log).values()) + run["lost_events"],
                         earlier + jobs * standin.EVENTS_PER_JOB)


class Pipe(unittest.TestCase):
    def pipe(self, command, *analyzer_args):
        """Returns the analyzer's standard output and the recorder's standard error."""
        with subprocess.Popen([support.RECORDER, "-o", "-", "--keep-root", "--", "sh", "-c", command],
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
            output = support.fenceline(*analyzer_args, stdin=recorder.stdout).stdout
            messages = recorder.stderr.read().decode()
        self.assertEqual(recorder.returncode, 0, messages)
        return output, messages

    def test_output_of_the_command_stays_out_of_the_log(self):
        output, messages = self.pipe("echo $((6 * 7))apples", "query",
                                     "SELECT complete FROM runs", "-", "--format", "json")
        self.assertEqual(json.loads(output), [{"complete": 1}])
        self.assertIn("42apples", messages)

    def test_report_reads_jobs_from_a_pipe(self):
        # The name is put together by the shell, so that the command line does not hold it.
        command = f"echo noise; {shlex.quote(str(standin.PROGRAM))} --jobs 73 --name game$((6 * 7))"
        with standin.probes():
            report, _ = self.pipe(command, "report", "-")
        self.assertRegex(report, r"game42.*\b73\b")
