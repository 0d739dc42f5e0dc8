"""The ways in which real traces mislead, each as a few lines of ftrace text. Times are microseconds."""

import re
import unittest
from collections import Counter

import support
from support.trace_text import APP, SCHED, address_done, by_address, by_fence, fence, fence_done, ioctl, line, run


class Trace(unittest.TestCase):
    def rows(self, sql, *lines):
        self.path = support.temp_dir(self) / "trace.txt"
        self.path.write_text("\n".join(lines) + "\n")
        return support.rows(sql, self.path)

    def jobs(self, columns, *lines):
        columns = re.sub(r"\b(\w+)_us\b", r"\1_ns / 1000", columns)
        return self.rows(f"SELECT {columns} FROM gpu_jobs ORDER BY job_id", *lines)


class Fences(Trace):
    def test_a_job_of_the_kernel_itself_is_joined_at_its_end_where_the_scheduler_has_no_run_event(self):
        ends = [lambda us: address_done(us, 0xa0), lambda us: fence(us, 9, 1)]
        for first, second in ends, ends[::-1]:
            self.assertEqual(self.jobs("process, seqno, sw_queue_us, status", by_address(0, "drm_sched_job", 0xa0, 5, "kworker-30"),
                                       run(10, 9, 1, job=5), first(100), second(101)), [("kworker", 1, 10, "complete")])

    def test_only_the_finished_fence_ends_a_job(self):
        self.assertEqual(self.jobs("sw_queue_us, exec_us", ioctl(0, 9, 5), run(10, 9, 5), fence(12, 8, 5, task=SCHED),
                                   fence(50, 0, 5, driver="amdgpu"), fence(55, 3, 1, driver="amdgpu tlb fence"),
                                   fence(60, 9, 5)), [(10, 50)])

    def test_context_and_seqno_zero_are_valid(self):
        self.assertEqual(self.jobs("context, seqno, exec_us", run(0, 0, 0), fence(30, 0, 0)), [(0, 0, 30)])

    def test_timelines_must_agree(self):
        self.assertEqual(self.jobs("timeline, status", run(0, 9, 1), fence(30, 9, 1, "sdma0")), [("gfx", "no_done")])

    def test_a_context_moves_between_rings(self):
        self.assertEqual(self.jobs("timeline, exec_us, behind_job_id", run(0, 9, 1, "sdma0"), run(5, 9, 2, "sdma1"),
                                   fence(100, 9, 1, "sdma0"), fence(150, 9, 2, "sdma1")),
                         [("sdma0", 100, None), ("sdma1", 145, None)])

    def test_ids_above_2_to_the_63_keep_their_bits_and_match_32_bit_signals(self):
        big = 2**63 + 9
        self.assertEqual(self.jobs("printf('%x', context), exec_us",
                                   by_fence(0, "queue", big, 1, APP, client=2**64 - 1),
                                   by_fence(5, "run", big, 1, SCHED, client=2**64 - 1), fence(45, 9, 1)),
                         [("8000000000000009", 40)])

    def test_both_families_give_one_job_with_the_drivers_times(self):
        new = "timeline=gfx, fence=9:1, ring_name=gfx, num_ibs=1"
        self.assertEqual(self.jobs("device, sw_queue_us, exec_us", line(0, f"amdgpu_cs_ioctl: {new}", APP),
                                   by_fence(2, "queue", 9, 1, APP), by_fence(8, "run", 9, 1, SCHED),
                                   line(10, f"amdgpu_sched_run_job: {new}", SCHED), fence_done(58, 9, 1),
                                   fence(60, 9, 1)), [("0000:03:00.0", 10, 50)])


class Addresses(Trace):
    def test_a_reused_address_is_a_new_job(self):
        lines = [event for n in (0, 1) for event in (by_address(100 * n, "drm_sched_job", 0xf0, n + 1, APP),
                                                     by_address(100 * n + 5, "drm_run_job", 0xf0, n + 1, SCHED),
                                                     address_done(100 * n + 25 + n, 0xf0))]
        self.assertEqual(self.jobs("exec_us, context", *lines), [(20, None), (21, None)])

    def test_an_address_is_not_trusted_across_a_loss(self):
        self.assertEqual(self.jobs("status, suspect", by_address(0, "drm_sched_job", 0xf0, 1, APP),
                                   by_address(5, "drm_run_job", 0xf0, 1, SCHED), "CPU:0 [LOST 3 EVENTS]",
                                   address_done(900, 0xf0)), [("no_done", 1)])

    def test_a_kernel_job_is_one_job_where_the_scheduler_has_no_run_event(self):
        ring = "ffff971e9aa6bdd0"
        self.assertEqual(self.jobs("tid, sw_queue_us, exec_us, submit_event",
                                   by_address(0, "drm_sched_job", 0xf0, 4, APP, ring),
                                   run(10, 9, 1, job=4, address=ring), fence(60, 9, 1), address_done(61, 0xf0)),
                         [(100, 10, 50, "scheduler")])

    def test_gang_members_get_their_own_fences(self):
        made = [fence(i, 8 + i, 1, ring, event="init", task=APP) for i, ring in enumerate(["gfx", "gfx", "comp", "comp"])]
        self.assertEqual(self.jobs("timeline, context", *made, by_address(5, "drm_sched_job", 0xf0, 1, APP),
                                   by_address(6, "drm_sched_job", 0xf8, 1, APP, "comp")), [("gfx", 9), ("comp", 11)])


class Rings(Trace):
    def test_two_gpus_by_device(self):
        self.assertEqual(self.jobs("device, exec_us", by_fence(0, "run", 9, 1, SCHED, "a"), by_fence(5, "run", 11, 1, SCHED, "b"),
                                   fence_done(100, 9, 1), fence_done(150, 11, 1)), [("a", 100), ("b", 145)])

    def test_two_gpus_by_ring_address(self):
        self.assertEqual(self.jobs("device, exec_us", run(0, 9, 1, address="ffff971e9aa6bdd0"),
                                   run(5, 11, 1, address="ffff971e8aa6bdd0"), fence(100, 9, 1), fence(150, 11, 1)),
                         [("gpu0", 100), ("gpu1", 145)])

    def test_two_gpus_by_hardware_fence(self):
        self.assertEqual(self.jobs("device, exec_us", run(0, 9, 1), run(5, 11, 1), fence(99, 0, 7, driver="amdgpu"),
                                   fence(100, 9, 1), fence(149, 124, 7, driver="amdgpu"), fence(150, 11, 1)),
                         [("gpu0", 100), ("gpu1", 145)])

    def test_two_sequences_of_job_ids_show_two_gpus(self):
        self.assertEqual(self.jobs("suspect_reason", by_address(0, "drm_run_job", 0xf0, 9000, SCHED),
                                   by_address(5, "drm_run_job", 0xf8, 7, "gfx-51"), address_done(1000, 0xf0),
                                   address_done(1100, 0xf8)), [(None,), ("ambiguous_ring",)])

    def test_overtaking_without_a_clue_is_doubted(self):
        self.assertEqual(self.jobs("suspect_reason", run(0, 9, 1), run(5, 11, 1), fence(2000, 11, 1), fence(3000, 9, 1)),
                         [("out_of_order",)] * 2)

    def test_jobs_retired_by_one_interrupt_are_flagged(self):
        self.assertEqual(self.jobs("batched, behind_job_id", run(0, 9, 1), run(1, 9, 2), run(2, 9, 3), fence(500, 9, 1),
                                   fence(503, 9, 2), fence(900, 9, 3)), [(0, None), (1, 1), (0, 2)])

    def test_gang_members_run_side_by_side(self):
        self.assertEqual(self.jobs("hw_queue_us, exec_us", ioctl(0, 9, 1), ioctl(1, 11, 1, "comp"), run(10, 9, 1),
                                   run(11, 11, 1, "comp"), fence(110, 9, 1), fence(111, 11, 1, "comp")), [(0, 100)] * 2)


class Failures(Trace):
    def test_a_job_that_a_reset_runs_again_stays_one_job(self):
        self.assertEqual(self.jobs("reruns, exec_us, latency_us", ioctl(0, 9, 1), run(10, 9, 1), run(900_000, 9, 1),
                                   fence(900_040, 9, 1)), [(1, 40, 900_040)])

    def test_a_killed_job_did_not_execute_and_delays_nobody(self):
        self.assertEqual(self.jobs("status, exec_us", run(0, 11, 1), ioctl(5, 9, 1), fence(50, 8, 1), fence(51, 9, 1),
                                   fence(100, 11, 1)), [("complete", 100), ("no_run", None)])

    def test_a_cancelled_job_did_not_execute_and_delays_nobody(self):
        self.assertEqual(self.jobs("suspect_reason, exec_us", run(0, 11, 1), run(50, 9, 1), fence(52, 9, 1, task=SCHED),
                                   fence(100, 11, 1)), [(None, 100), ("cancelled", None)])

    def test_a_cancelled_job_shows_without_hardware_fences(self):
        self.assertEqual(self.jobs("suspect_reason", by_fence(10, "run", 9, 1, SCHED),
                                   line(12, "drm_sched_job_done: fence=9:1 signaled", SCHED)), [("cancelled",)])

    def test_a_run_that_is_missing_without_a_gap_is_noticed(self):
        self.assertEqual(self.jobs("suspect, exec_us", ioctl(0, 9, 2), ioctl(9, 9, 3), run(30, 9, 3), fence(900, 9, 2),
                                   fence(1000, 9, 3)), [(1, None), (1, 100)])

    def test_an_event_in_two_instances_counts_once(self):
        self.assertEqual(self.jobs("status, reruns", ioctl(0, 9, 1), ioctl(1, 9, 1), run(30, 9, 1), run(31, 9, 1),
                                   fence(90, 9, 1), fence(91, 9, 1)), [("complete", 0)])

    def test_a_hung_job_is_kept(self):
        self.assertEqual(self.jobs("status, process, exec_ns", ioctl(0, 9, 1), run(10, 9, 1)), [("no_done", "game", None)])

    def test_a_job_behind_one_that_was_lost_is_suspect(self):
        self.assertEqual(self.jobs("suspect_reason", run(0, 9, 1), fence(10, 9, 1), "CPU:0 [LOST 1 EVENTS]",
                                   line(99, "tracing_mark_write: x"), ioctl(100, 9, 3), ioctl(101, 9, 4), run(110, 9, 3),
                                   run(111, 9, 4), fence(500, 9, 2), fence(600, 9, 3), fence(700, 9, 4))[1:],
                         [("lost_events",), (None,)])

    def test_times_out_of_order_give_no_negative_figure(self):
        self.assertEqual(self.jobs("suspect_reason, sw_queue_ns, exec_ns", run(0, 9, 1), ioctl(3, 9, 1), fence(50, 9, 1)),
                         [("clock", None, None)])


class Waits(Trace):
    def test_a_dependency_is_listed_once_whichever_fence_names_it(self):
        self.assertEqual(self.rows("SELECT job_id, on_job_id, on_context, wait_ns FROM gpu_dependencies",
                                   by_fence(0, "queue", 9, 1, APP, ring="sdma0"), by_fence(10, "queue", 11, 1, APP),
                                   line(11, "drm_sched_job_add_dep: fence=11:1 depends on fence=9:1", APP),
                                   line(12, "drm_sched_job_unschedulable: fence=11:1 depends on unsignalled fence=8:1", SCHED),
                                   by_fence(20, "run", 9, 1, SCHED, ring="sdma0"), fence_done(70, 9, 1),
                                   by_fence(75, "run", 11, 1, SCHED), fence_done(200, 11, 1)), [(2, 1, 9, 60_000)])

    def test_a_wait_finds_its_job_under_a_placeholder_name(self):
        self.assertEqual(self.rows("SELECT tid, duration_ns, job_id FROM fence_waits", run(0, 9, 1),
                                   fence(5, 9, 1, event="wait_start", task=APP), fence(50, 9, 1),
                                   fence(55, 9, 1, "signaled-timeline", "detached-driver", "wait_end", task=APP)),
                         [(100, 50_000, 1)])

    def test_contention_shares_a_wait_among_those_who_executed(self):
        self.assertEqual(self.rows("SELECT holder, hw_queue_ns FROM gpu_contention WHERE waiter = 'game' ORDER BY 1",
                                   ioctl(0, 3, 1, task="a-1"), run(0, 3, 1), ioctl(1, 5, 1, task="b-2"), run(1, 5, 1),
                                   ioctl(30, 9, 1), run(40, 9, 1), fence(100, 3, 1), fence(400, 5, 1), fence(450, 9, 1)),
                         [("a", 60_000), ("b", 300_000)])


def request(us, name, seqno, engine="0:0", more="", task=APP):
    return line(us, f"i915_request_{name}: dev=0, engine={engine}, ctx=20, seqno={seqno}{more}", task)


class OtherDrivers(Trace):
    def test_i915_requests_that_share_a_port_end_together(self):
        self.assertEqual(self.jobs("device, timeline, exec_us, batched", request(0, "add", 1), request(1, "in", 1),
                                   request(5, "add", 2), request(6, "in", 2), request(7, "in", 2),
                                   request(50, "out", 2, more=", completed?=0"), request(101, "out", 2, more=", completed?=1")),
                         [("card0", "rcs0", 100, 0), ("card0", "rcs0", 0, 1)])

    def test_i915_virtual_engine_and_signal(self):
        self.assertEqual(self.jobs("timeline, exec_us", request(0, "add", 1, "2:65534"), request(10, "in", 1, "2:1"),
                                   fence(60, 20, 1, "game[100]", "i915"), request(900, "retire", 1, "2:1")), [("vcs1", 50)])

    def test_real_i915_captures(self):
        path = support.shared_data("foreign/i915-lowlevel-h264encode.txt")
        text = path.read_text()
        ran = set(re.findall(r"request_in: .* ring=(\d), ctx=(\d+), seqno=(\d+)", text))
        rows = support.query("SELECT timeline, count(*) AS n FROM gpu_jobs WHERE run_ns GROUP BY 1", path)
        self.assertEqual({row["timeline"]: row["n"] for row in rows}, Counter(f"ring{job[0]}" for job in ran))
        self.assertEqual(support.query_value("SELECT count(*) FROM gpu_jobs WHERE submit_ns", path), text.count("request_add:"))
        self.assertGreater(support.query_value("SELECT count(*) FROM gpu_jobs WHERE NOT suspect AND done_ns", path), 950)
        self.assertEqual(support.query("SELECT count(*) AS n, count(exec_ns) AS timed, min(suspect OR done_ns IS NULL) AS doubted FROM gpu_jobs",
                                       support.shared_data("foreign/i915-default-h264enc.txt")),
                         [{"n": 198, "timed": 0, "doubted": 1}])

    MSM = (line(0, "msm_gpu_submit: id=7 pid=100 ring=0 bos=3 cmds=1", APP),
           line(20, "msm_gpu_submit_flush: id=7 pid=100 ring=0:41 ticks=5", SCHED),
           line(500, "msm_gpu_submit_retired: id=7 pid=100 ring=0:41 elapsed=300000 ns mhz=800 start=1 end=2"))

    def test_msm_execution_is_the_measured_one(self):
        self.assertEqual(self.jobs("timeline, hw_queue_us, exec_us, exec_measured", *self.MSM), [("ring0", 180, 300, 1)])

    def test_an_impossible_msm_time_is_doubted(self):
        lines = [text.replace("elapsed=300000", "elapsed=900000000") for text in self.MSM]
        self.assertEqual(self.jobs("suspect_reason", *lines), [("clock",)])

    def test_msm_and_the_scheduler_give_one_job(self):
        submit, flush, retired = self.MSM
        self.assertEqual(self.jobs("latency_us, exec_us", submit, by_address(3, "drm_sched_job", 0xf0, 1, APP, "ring0"),
                                   by_address(18, "drm_run_job", 0xf0, 1, SCHED, "ring0"), flush, address_done(330, 0xf0),
                                   retired), [(330, 300)])
