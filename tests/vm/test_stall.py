"""Triggers on real kernels: a ring that stops completing, and markers that no instance is sent."""

import unittest

import support
from vm import gpu, kernels

TRACEFS = "/sys/kernel/tracing"
MARKER = f"{TRACEFS}/trace_marker"
FLIGHT = "--keep-last 5s --after-trigger 100ms"
STALL = f"{FLIGHT} --trigger-gpu-stall 300ms"
HUNG = ["name=stuck,thread=render,jobs=5,rate=100,hang",
        "name=compute,ring=comp_1.0.0,jobs=100,rate=100"]
# Most of these wait far longer than the limit, but in the scheduler's queue.
DEEP = ["name=deep,jobs=100,rate=10000,us=10000"]
FRAMES = [f"name=game,jobs=400,rate=2000,marker={MARKER}"]
SETTINGS = f"cat {TRACEFS}/trace_clock {TRACEFS}/tracing_on"
SWITCH = f"{TRACEFS}/events/sched/sched_switch/enable"

SCRIPT = f"""
    fenceline-record {STALL} -o none.fln -- touch ran 2>no-gpu || echo $? >>no-gpu
    {gpu.scenario("hung", HUNG, options=STALL)}
    {gpu.scenario("both", HUNG, options=f"{STALL} --deps")}
    {gpu.scenario("deep", DEEP, options=STALL)}

    {SETTINGS} >before
    {gpu.scenario("marked", FRAMES, options=f"{FLIGHT} --take-markers --trigger-marker 'e.399$'")}
    {SETTINGS} >after
"""
TOP_LEVEL_SCRIPT = f"""
    echo 0 >{TRACEFS}/tracing_on
    {SETTINGS} >before-kill
    fenceline-record -o killed.fln --take-markers -- \
        sh -c '{SETTINGS} >during; kill -9 $PPID' || true
    while cat /proc/[0-9]*/stat | grep -q '(fenceline-guard) [^Z]'; do sleep 0.1; done
    {SETTINGS} >after-kill
    echo 1 >{TRACEFS}/tracing_on

    chgrp 1000 {TRACEFS} {MARKER}
    chmod g+x {TRACEFS}
    SUDO_UID=1000 SUDO_GID=1000 fenceline-record -o /tmp/sudo.fln --take-markers -- \
        sh -c 'echo "user $(id -u)" >{MARKER}'
    cat /tmp/sudo.fln >sudo.fln

    fenceline-record -o late.fln --take-markers -- \
        sh -c 'echo 1 >{SWITCH}; sleep 0.1; echo late >{MARKER}'
    echo theirs >{MARKER}
    fenceline-record -o busy.fln --take-markers -- touch ran 2>busy || echo $? >>busy
    fenceline-record -o beside.fln -- true
    grep -c 'tracing_mark_write: theirs' {TRACEFS}/trace >theirs
"""
COPY_SCRIPT = f"""
    echo 1 >{SWITCH}
    fenceline-record -o copied.fln -- sh -c 'echo ours >{MARKER}'
    grep -c 'tracing_mark_write: ours' {TRACEFS}/trace >theirs
"""


class Triggers:
    @classmethod
    def setUpClass(cls):
        cls.results = gpu.boot(cls, kernels.Kernel(cls.SERIES), SCRIPT + cls.MORE, cpus=cls.CPUS)

    def text(self, name):
        return (self.results / name).read_text()

    def triggers(self, name, kind):
        """Each once, though a later dump may reach back to it."""
        sql = f"SELECT * FROM triggers WHERE kind = '{kind}'"
        return list({row["ts_ns"]: row for dump in self.results.glob(f"{name}*.fln")
                     for row in support.query(sql, dump)}.values())

    def markers(self, name):
        return [row["text"] for row in
                support.query("SELECT text FROM markers ORDER BY ts_ns", self.results / name)]

    def test_a_hang_gives_one_trigger_that_names_the_job_and_its_process(self):
        for name in ("hung", "both"):
            with self.subTest(name):
                (job,) = [job for job in gpu.truth(self.results / f"{name}.csv").values()
                          if not job.done_ns]
                (trigger,) = self.triggers(name, "gpu_stall")
                for column in ("timeline", "context", "seqno", "pid", "process", "thread"):
                    self.assertEqual(trigger[column], getattr(job, column), column)
                self.assertGreaterEqual(trigger["ts_ns"] - job.run_ns, 300_000_000)
                report = support.fenceline("report", self.results / f"{name}.fln").stdout
                self.assertRegex(report, r"(?is)stall.{0,400}stuck")

    def test_a_deep_queue_is_no_stall(self):
        self.assertEqual(self.triggers("deep", "gpu_stall"), [])
        self.assertEqual(len(self.triggers("deep", "end")), 1)

    def test_watching_without_a_gpu_is_refused(self):
        self.assertRegex(self.text("no-gpu"), r"(?s)--trigger-gpu-stall: .*driver.*\n125\n$")
        self.assertFalse((self.results / "ran").exists())

    def test_taken_markers_are_recorded_and_trigger(self):
        self.assertEqual(self.markers("marked.fln"), [f"frame {n}" for n in range(1, 401)])
        (trigger,) = self.triggers("marked", "marker")
        self.assertEqual(trigger["detail"], "frame 399")
        jobs = sorted(gpu.truth(self.results / "marked.csv").values(), key=lambda job: job.seqno)
        self.assertTrue(jobs[397].submit_ns < trigger["since_ns"] < jobs[398].submit_ns)
        self.assertEqual(self.text("after"), self.text("before"))


class TriggersOn6_1(Triggers, unittest.TestCase):
    SERIES, CPUS, MORE = "6.1", 1, TOP_LEVEL_SCRIPT

    def test_the_top_level_is_given_back_after_a_kill(self):
        self.assertRegex(self.text("during"), r"\[mono\].*\n1\n")
        self.assertEqual(self.text("after-kill"), self.text("before-kill"))

    def test_a_user_who_was_given_the_marker_file_can_mark_under_sudo(self):
        self.assertEqual(self.markers("sudo.fln"), ["user 1000"])

    def test_a_later_tracers_events_stay_out_of_the_log(self):
        self.assertEqual(self.markers("late.fln"), ["late"])
        self.assertNotIn("sched_switch", str(support.query("SELECT name FROM event_counts",
                                                           self.results / "late.fln")))

    def test_another_tracers_buffer_is_left_alone(self):
        self.assertRegex(self.text("busy"), r"(?s)--take-markers: another tracer.*\n125\n$")
        self.assertEqual(self.text("theirs"), "1\n")


class TriggersOnCurrent(Triggers, unittest.TestCase):
    SERIES, CPUS, MORE = kernels.CURRENT, 1, COPY_SCRIPT

    def test_markers_are_copied_and_another_tracer_keeps_them(self):
        self.assertEqual(self.markers("copied.fln"), ["ours"])
        self.assertEqual(self.text("theirs"), "1\n")
