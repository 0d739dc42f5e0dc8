"""The text of ftrace, trace-cmd report and perf script as an input."""

import collections
import json
import random
import re
import unittest

import support

JOB = "sched_job=7, timeline=gfx, context=31, seqno=512, ring_name=ffff888012345678, num_ibs=2"
EXAMPLE = [f"  game-900 12.5001: amdgpu_cs_ioctl:      {JOB}",
           f"   gfx-77  12.5002: amdgpu_sched_run_job: {JOB}",
           "<idle>-0   12.5003: fence_signaled: driver=amd_sched timeline=gfx context=31 seqno=512"]
FIGURES = "SELECT thread, sw_queue_ns, hw_queue_ns, exec_ns FROM gpu_jobs"
ONE_JOB = [{"thread": "game", "sw_queue_ns": 100000, "hw_queue_ns": 0, "exec_ns": 100000}]
COUNTS = "SELECT name, count FROM event_counts WHERE count"
GAPS = "SELECT source, cpu, from_ns, to_ns, lost FROM gaps ORDER BY source"

RING = "job count:1, hw job count:-1"
COUNTED = {"job_count": 1, "hw_job_count": -1}
FENCE = {"fence_context": 5, "fence_seqno": 6}
FIELDS = [
    ("amdgpu_cs_ioctl: timeline=gfx, fence=5:6, ring_name=dec, num_ibs=1",
     {"timeline": "gfx", "context": 5, "seqno": 6, "ring": "dec", "num_ibs": 1}),
    ('amdgpu_cs_ioctl: (0x55d0) timeline="a b" context=5 seqno=0x10',
     {"timeline": "a b", "context": 5, "seqno": 16}),
    ("amdgpu_cs_ioctl: some other form", {"text": "some other form"}),
    ("dma_fence_init: driver=amdgpu tlb fence timeline=t context=5 seqno=6",
     {"driver": "amdgpu tlb fence", "timeline": "t", "context": 5, "seqno": 6}),
    (f"drm_sched_job: entity=(null), id=3, fence=(____ptrval____), ring=ffff888012345678, {RING}",
     {"id": 3, **COUNTED}),
    (f"drm_run_job: entity=(nil), id=3, fence=(null), ring=(0xffff:gfx)[UNSAFE-MEMORY], {RING}",
     {"id": 3, **COUNTED}),
    ("drm_sched_job_wait_dep: job ring=gfx, id=3, depends fence=(null), context=5, seq=6",
     {"name": "gfx", "id": 3, "ctx": 5, "seqno": 6}),
    (f"drm_sched_job_queue: dev=0000:03:00.0, fence=5:6, ring=gfx, {RING}, client_id:9",
     {"dev": "0000:03:00.0", "name": "gfx", "client_id": 9, **FENCE, **COUNTED}),
    ("drm_sched_job_done: fence=5:6 signaled", FENCE),
    ("drm_sched_job_add_dep: fence=5:6 depends on fence=7:8", {"ctx": 7, "seqno": 8, **FENCE}),
    ("drm_sched_job_unschedulable: fence=5:6 depends on unsignalled fence=7:8",
     {"ctx": 7, "seqno": 8, **FENCE}),
    ("drm_vblank_event: crtc=1, seq=2, time=3, high-prec=true",
     {"crtc": 1, "seq": 2, "time": 3, "high_prec": 1}),
    ("print: 0xffffffff81000000: a: b", {"buf": "a: b"}),
    ("print: tracing_mark_write: a: b", {"buf": "a: b"}),
    ("tracing_mark_write: a: b", {"buf": "a: b"}),
    ("sched_switch: prev_comm=a b  prev_pid=1 prev_prio=-1 prev_state=R+ ==> next_comm=c "
     "next_pid=2 next_prio=9",
     {"prev_comm": "a b ", "prev_pid": 1, "prev_prio": -1, "prev_state": 256, "next_comm": "c",
      "next_pid": 2, "next_prio": 9}),
    ("sched_switch: kworker/0:1:3 [120] D ==> a:1 b:4 [9]",
     {"prev_comm": "kworker/0:1", "prev_pid": 3, "prev_prio": 120, "prev_state": 2,
      "next_comm": "a:1 b", "next_pid": 4, "next_prio": 9}),
    ("sched_wakeup: a:3 [120] success=1 CPU:010",
     {"comm": "a", "pid": 3, "prio": 120, "target_cpu": 10}),
    ("sched_wakeup: a:3 [120] CPU:010", {"comm": "a", "pid": 3, "prio": 120, "target_cpu": 10}),
    ("i915_request_out: dev=0, engine=2:1, ctx=5, seqno=6, completed?=1",
     {"dev": 0, "class": 2, "instance": 1, "ctx": 5, "seqno": 6, "completed": 1}),
    ("msm_gpu_submit_retired: id=1 pid=2 ring=3:-1 elapsed=5 ns mhz=6 start=7 end=8",
     {"id": 1, "pid": 2, "ringid": 3, "seqno": 2**32 - 1, "elapsed": 5, "clock": 6,
      "start_ticks": 7, "end_ticks": 8}),
    ("other_event: a=1", {"text": "a=1"}),
]


def tick(cpu, ms):
    return f"app-7 [{cpu:03}] {1 + ms // 1000}.{ms % 1000:03}000: tick: x"


def at(ms):
    return (1000 + ms) * 10**6


class TextCase(unittest.TestCase):
    def write(self, lines, end="\n"):
        path = support.temp_dir(self) / "trace.txt"
        path.write_bytes(("\n".join(lines) + end).encode())
        return path

    def rows(self, sql, *args):
        return support.rows(sql, *args)


class WrittenByHand(TextCase):
    def test_three_lines_give_one_job(self):
        self.assertEqual(support.query(FIGURES, self.write(EXAMPLE)), ONE_JOB)

    def test_a_bug_report_gives_the_job_and_names_the_first_other_line(self):
        lines = ["\ufeff", "It stutters:", "```", *(f"> {line}" for line in EXAMPLE), "```", "Bye"]
        result = support.fenceline("query", FIGURES, "-", "--format", "json",
                                   input="\r\n".join(lines))
        self.assertEqual(json.loads(result.stdout), ONE_JOB)
        self.assertEqual(result.stderr.count(
            "2 lines were not understood; the first is line 2: It stutters:"), 1)

    def test_printed_keys_become_the_kernels_fields(self):
        path = self.write([f"a-1 [000] 1.{i:06}: {text}" for i, (text, _) in enumerate(FIELDS)])
        found = support.export(self, path, "--events").execute(
            "SELECT fields FROM trace_events ORDER BY ts_ns").fetchall()
        self.assertEqual([json.loads(row[0]) for row in found], [fields for _, fields in FIELDS])

    def test_a_last_line_without_its_end_counts_only_if_it_is_whole(self):
        self.assertEqual(support.query(FIGURES, self.write(EXAMPLE, end="")), ONE_JOB)
        cut = self.write([*EXAMPLE[:2], EXAMPLE[2][:-1]], end="")
        self.assertNotIn("fence_signaled", dict(self.rows(COUNTS, cut)))
        self.assertIn("line 3 has no line end", support.fenceline("verify", cut, status=1).stderr)

    def test_a_renamed_thread_keeps_its_earlier_name_for_earlier_jobs(self):
        later = [line.replace("12.5", "13.5").replace("512", "513").replace("game", "menu")
                 for line in EXAMPLE]
        self.assertEqual(self.rows("SELECT thread FROM gpu_jobs ORDER BY seqno",
                                   self.write(EXAMPLE + later)), [("game",), ("menu",)])

    def test_a_loss_lasts_from_its_cpus_previous_event_to_its_next(self):
        for loss in ("CPU:1 [LOST 9 EVENTS]", "CPU:1 [9 EVENTS DROPPED]",
                     "app 7 [001] 1.004000: PERF_RECORD_LOST lost 9"):
            path = self.write([tick(1, 1), tick(0, 2), loss, tick(0, 3), tick(1, 5), tick(0, 6)])
            self.assertEqual(self.rows(GAPS, path), [("trace", 1, at(1), at(5), 9)])

    def test_a_wrapped_buffer_starts_the_window_and_an_idle_one_does_not(self):
        path = self.write(["# entries-in-buffer/entries-written: 202/250   #P:3", tick(0, 0),
                           "##### CPU 1 buffer started ####", *(tick(1, 2 + i) for i in range(200)),
                           "##### CPU 2 buffer started ####", tick(2, 300)])
        self.assertEqual(self.rows("SELECT window_from_ns, lost_events FROM runs", path),
                         [(at(2), 48)])

    def test_limits_are_named(self):
        long = support.fenceline("report", self.write([tick(0, 0) + "x" * 40000, *EXAMPLE]))
        self.assertIn("line 1, longer than the limit", long.stderr)
        many = self.write([f"a-1 1.000000: event{i}: x" for i in range(5000)])
        self.assertIn("limit of 4096 kinds", support.fenceline("report", many, status=2).stderr)

    def test_lines_that_end_in_returns_alone_are_refused(self):
        for end in ("", "\r", "\r\n"):
            path = self.write(["\r".join(EXAMPLE)], end=end)
            self.assertIn("save it with line feeds",
                          support.fenceline("report", path, status=2).stderr)

    def test_text_without_events_is_refused(self):
        result = support.fenceline("report", self.write(["Dear all,"]), status=2)
        self.assertIn("line 1: Dear all,", result.stderr)


class RealCaptures(TextCase):
    TIMES = ("submit_ns", "run_ns", "start_ns", "done_ns")
    JOBS = ("SELECT timeline, context, seqno, tid, status, suspect, submit_ns, run_ns, start_ns, "
            "done_ns FROM gpu_jobs ORDER BY context, seqno, submit_ns, run_ns, done_ns")

    def assert_same_jobs(self, text, binary, tolerance_ns):
        found, expected = support.query(self.JOBS, text), support.query(self.JOBS, binary)
        self.assertEqual(len(found), len(expected))
        self.assertGreater(len(found), 600)
        for job, wanted in zip(found, expected):
            for key, value in wanted.items():
                delta = tolerance_ns if key in self.TIMES else None
                self.assertAlmostEqual(job[key], value, delta=delta, msg=f"{key} of {wanted}")

    def unpack(self, relative):
        return support.run(support.require_tool("zstd"), "-dc",
                           support.shared_data(relative)).stdout.splitlines()

    def test_ftrace_text_gives_the_jobs_of_its_trace_dat(self):
        self.assert_same_jobs(self.write(self.unpack("scheduler/6.12-a-mixed.trace.txt.zst")),
                              support.shared_data("scheduler/6.12-a-mixed.dat"), 500)

    def test_a_report_gives_the_jobs_of_its_trace_dat_in_any_order(self):
        lines = self.unpack("amdgpu/steamvr.report.txt.zst")
        binary = support.shared_data("amdgpu/steamvr.dat")
        self.assert_same_jobs(self.write(lines), binary, 0)
        random.Random(1).shuffle(lines)
        self.assert_same_jobs(self.write(lines), binary, 0)

    def test_each_layout_of_trace_cmd_report_gives_the_same_jobs(self):
        binary = support.shared_data("scheduler/6.12-a-mixed.dat")
        for options, tolerance_ns in (([], 500), (["-t", "-l"], 0)):
            report = support.run(support.require_tool("trace-cmd"), "report", *options, binary)
            self.assert_same_jobs(self.write([report.stdout]), binary, tolerance_ns)

    def test_other_peoples_text_has_the_events_that_a_regex_finds(self):
        for path in support.shared_data("foreign").glob("*.txt"):
            with self.subTest(path.name):
                names = re.findall(r"(?m)^[^#].*? \d+\.\d{6}: (\w+):", path.read_text())
                expected = collections.Counter(
                    "print" if name == "tracing_mark_write" else name for name in names)
                self.assertEqual(dict(self.rows(COUNTS, path)), expected)
