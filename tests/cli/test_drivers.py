"""What each driver's events really say, and the limits of the job matcher. Times are microseconds."""

import struct
import unittest

import support
from support import logfile
from support.records import END, LAYOUT, event_format, field
from support.trace_text import APP, SCHED, by_fence, fence, fence_done, line

STREAMER = "streamer-700"


def job(task, context, seqno, submit_us, run_us, done_us, **more):
    """The events of one job. A time of None leaves that event out."""
    more.setdefault("client", context)
    events = [] if submit_us is None else [by_fence(submit_us, "queue", context, seqno, task, **more)]
    events += [] if run_us is None else [by_fence(run_us, "run", context, seqno, SCHED, **more)]
    return events + ([] if done_us is None else [fence_done(done_us, context, seqno)])


def depends(us, waiter, on, unmet=False):
    name, kind = ("unschedulable", "unsignalled fence") if unmet else ("add_dep", "fence")
    return [line(us, f"drm_sched_job_{name}: fence={waiter} depends on {kind}={on}", APP)]


def point(us, task=STREAMER):
    return [fence(us, 900, 7, "unbound", "dma_fence_chain", "init", task=task)]


def request(us, name, seqno, more=""):
    return [line(us, f"i915_request_{name}: dev=0, engine=0:0, ctx=20, seqno={seqno}{more}", APP)]


RUN_FORMAT = event_format("drm_sched_job_run", 1, field("u64 fence_context", 8, 8) + field("u64 fence_seqno", 16, 8)
                          + field("u64 client_id", 24, 8))


def event(payload):
    return {"type": "event", "ts_ns": 2000, "stream": 0, "data": payload}


class Trace(unittest.TestCase):
    def load(self, *groups):
        path = support.temp_dir(self) / "trace.txt"
        lines = sorted((text for group in groups for text in group), key=lambda text: float(text.split()[3][:-1]))
        path.write_text("".join(text + "\n" for text in lines))
        self.db = support.export(self, path)
        return path

    def load_log(self, *records):
        path = support.temp_dir(self) / "run.fln"
        path.write_bytes(b"".join(logfile.write_blocks([LAYOUT, RUN_FORMAT], [*records, END])))
        self.db = support.export(self, path)

    def case(self, name, *options):
        self.db = support.export(self, support.shared_data(f"../cases/{name}.txt"), *options)

    def rows(self, sql, *values):
        return [tuple(row) for row in self.db.execute(sql, values)]

    def jobs(self, columns, where="1"):
        return self.rows(f"SELECT {columns} FROM gpu_jobs WHERE {where} ORDER BY job_id")

    def notes(self, source):
        return [text for text, in self.rows("SELECT text FROM notes WHERE source = ?", source)]


class I915(Trace):
    def test_a_fence_named_by_pci_address_ends_its_request(self):
        for name in "i915-stock", "i915-guc":
            with self.subTest(name):
                self.case(name)
                self.assertEqual(self.jobs("latency_ns, suspect"), [(3_000_000, 0)] * 3)

    def test_the_signal_that_follows_a_retirement_is_no_true_end(self):
        self.load(request(0, "add", 2), request(5, "in", 2), request(900_000, "retire", 2),
                  [fence(900_001, 20, 2, "signaled", "0000:00:02.0")])
        self.assertEqual(self.jobs("suspect_reason"), [("late_end",)])

    def test_one_out_ends_any_number_of_requests_numbered_in_twos(self):
        self.load(*(request(n, "add", n) + request(n + 1, "in", n) for n in range(2, 602, 2)),
                  request(1000, "out", 600, ", completed?=1"))
        self.assertEqual(self.jobs("status"), [("complete",)] * 300)


class Msm(Trace):
    def test_zeros_are_not_measured(self):
        self.case("msm-a5xx")
        self.assertEqual(self.jobs("exec_ns, exec_measured"), [(5_950_000, 0)] * 3)
        self.case("control-msm-a6xx")
        self.assertEqual(self.jobs("exec_ns, exec_measured"), [(5_000_000, 1)] * 3)

    def test_later_events_give_the_owner(self):
        self.case("msm-owner")
        self.assertEqual(self.rows("SELECT pid, count(*), sum(exec_ns) FROM gpu_jobs GROUP BY 1"),
                         [(300, 6, 6_000_000), (800, 6, 24_000_000)])

    def test_the_field_pid_is_a_thread(self):
        path = support.temp_dir(self) / "trace.txt"
        path.write_text("  game-600 (  600) [000] ..... 1.000000: tracing_mark_write: a\n"
                        "render-601 (  600) [000] ..... 1.000001: tracing_mark_write: b\n"
                        " ring0-150 (  150) [000] ..... 1.000002: msm_gpu_submit_flush: "
                        "id=1 pid=601 ring=0:1 ticks=1\n")
        self.db = support.export(self, path)
        self.assertEqual(self.jobs("pid, tid, process, thread"), [(600, 601, "game", "render")])


class Clients(Trace):
    def test_a_move_is_not_the_work_of_the_game(self):
        self.case("amdgpu-kernel-jobs")
        self.assertEqual(self.jobs("client_id, purpose"), [(-9, "move"), (6, None)])
        self.assertEqual(self.rows("SELECT value FROM metrics WHERE name = 'gpu.jobs' AND scope = 'game'"), [(1,)])

    def test_reserved_ids(self):
        """The numbers are those of amdgpu_job.h."""
        wanted = {18446744073709551615: "page_tables", 18446744073709551612: "page_tables",
                  18446744073709551609: "copy",
                  18446744073709551606: "clear", 18446744073709551604: "tlb_flush", 18446744073709551598: "shader",
                  18446744073709551597: "other", 0: "other", 1: None}
        self.load(*(job(APP, 3, n, 100 * n, 100 * n + 1, 100 * n + 50, client=client)
                    for n, client in enumerate(wanted)))
        self.assertEqual([purpose for purpose, in self.jobs("purpose")], list(wanted.values()))

    def test_other_jobs_of_its_client_give_the_owner_but_not_the_thread(self):
        self.load(job(APP, 3, 1, None, 0, 50), job(APP, 3, 2, 60, 70, 90), job(APP, 5, 1, None, 100, 150))
        self.assertEqual(self.jobs("process, tid, blocked_ns", "submit_ns IS NULL"),
                         [("game", None, None), (None, None, None)])

    def test_fdinfo_gives_the_owner(self):
        self.load_log({"type": "task", "ts_ns": 1000, "tid": 600, "pid": 600, "name": b"game"},
                      {"type": "sensor", "ts_ns": 1000, "device": b"0000:03:00.0", "name": b"engine_gfx", "unit": b"ns",
                       "valid": 1, "value": 5, "pid": 600, "client": 6},
                      event(struct.pack("<HxxiQQQ", 1, 50, 3, 1, 6)))
        self.assertEqual(self.jobs("pid, process, tid, client_id"), [(600, "game", None, 6)])

    def test_a_client_that_two_processes_use_gives_no_owner(self):
        self.load(job(APP, 3, 1, None, 0, 50), job(APP, 3, 2, 60, 70, 90), job(STREAMER, 3, 3, 100, 110, 150))
        self.assertEqual(self.jobs("process"), [(None,), ("game",), ("streamer",)])

    def test_a_killed_job_ends_with_its_signal_and_does_not_count(self):
        self.load(job(APP, 3, 1, 0, 5, 100), [fence(6, 2, 1)],
                  job(APP, 3, 2, 10, None, None), [fence(200, 2, 2), fence(201, 3, 2)])
        self.assertEqual(self.jobs("status, suspect"), [("complete", 0), ("no_run", 0)])
        self.assertEqual(self.rows("SELECT value FROM metrics WHERE name = 'gpu.jobs' AND scope = ''"), [(1,)])


class Dependencies(Trace):
    WAITER = job(APP, 31, 1, 2000, 20_050, 21_000, ring="other") + depends(2001, "31:1", "900:7")

    def waited(self):
        return self.jobs("dependency_ns, depends_on", "context = 31")[0]

    def test_a_point_belongs_to_the_job_of_its_ioctl(self):
        """The thread submits two jobs around the point, and the driver decides which is meant."""
        seqnos = {"sdma0": 2, "bcs3": 2, "nouveau_sched": 2, "ring0": 1, "panthor-queue-1-0-0": 1, "pvr-queue": 1}
        for ring, seqno in seqnos.items():
            with self.subTest(ring):
                self.load(job(STREAMER, 41, 1, 1000, 1005, 10_000, ring=ring), point(1010),
                          job(STREAMER, 41, 2, 1020, 1025, 20_000, ring=ring), self.WAITER)
                self.assertEqual(self.rows("SELECT on_context, on_seqno FROM gpu_dependencies"), [(41, seqno)])
                self.assertEqual(self.waited(), ((10_000 * seqno - 2000) * 1000, "streamer"))

    def test_a_point_of_another_thread_or_ioctl_has_no_job(self):
        for made in point(1490, "other-5"), point(1490, APP), point(0):
            self.load(made, job(STREAMER, 41, 1, 1500, 1505, 20_000), self.WAITER)
            self.assertEqual(self.waited(), (18_050_000, None))

    def test_an_unknown_fence_is_a_cause_without_a_culprit(self):
        for name, culprit in ("dependency-timeline-syncobj", None), ("control-dependency-direct", "streamer"):
            self.case(name, "--frame-marker", "frame", "--frame-budget", "12ms")
            self.assertEqual(self.rows("SELECT cause, culprit FROM frames WHERE late"), [("dependency", culprit)])

    def test_a_busy_ring_explains_the_wait_better(self):
        self.load(job(STREAMER, 41, 1, 0, 5, 20_000, ring="other"), self.WAITER)
        self.assertEqual(self.waited(), (None, None))

    def test_only_an_unmet_fence_holds_a_job_back_where_the_kernel_says_which(self):
        self.load(self.WAITER, depends(2002, "31:1", "900:7", unmet=True))
        self.assertEqual(self.waited(), (18_050_000, None))
        self.load(self.WAITER, job(APP, 51, 1, 0, 10, 20), depends(1, "51:1", "800:1", unmet=True))
        self.assertEqual(self.waited(), (None, None))


class Limits(Trace):
    def test_a_hang_with_30000_jobs_behind_it_is_kept(self):
        end = 70_000_000
        path = self.load(job(APP, 3, 1, 0, 5, end + 5),
                         *(job(APP, 3, n, 2000 * n, end + 100 * n, end + 100 * n + 50) for n in range(2, 30_002)))
        self.assertEqual(self.rows("SELECT status, count(*), max(exec_ns) FROM gpu_jobs GROUP BY 1"),
                         [("complete", 30_001, end * 1000)])
        self.assertEqual(self.notes("limit"), [])
        support.fenceline("compare", "--new", path, "--budget", "gpu.exec.max<=10ms", status=1)

    def test_a_job_given_up_after_a_gap_leaves_a_note_only_if_it_ends_after_all(self):
        lines = job(APP, 3, 1, 0, 5, None) + ["CPU:0 [LOST 5 EVENTS]"]
        lines += [text for n in range(20_001) for text in job(APP, 5, n, 61_000_000 + n, None, None)]
        path = support.temp_dir(self) / "trace.txt"
        for last, notes in (fence_done(70_000_000, 5, 0), 0), (fence_done(70_000_000, 3, 1), 1):
            path.write_text("\n".join([*lines, last, ""]))
            self.db = support.export(self, path)
            self.assertEqual(len(self.notes("limit")), notes)

    def test_too_many_dependencies_leave_a_note(self):
        for count, notes in (1024, 0), (1025, 1):
            self.load(job(APP, 3, 1, 0, 10, 20), *(depends(1, "3:1", f"900:{n}") for n in range(count)))
            self.assertEqual(len(self.notes("limit")), notes)

    def test_a_job_that_is_often_named_is_remembered_and_a_forgotten_one_leaves_a_note(self):
        many = [job(APP, 3, n, 100 * n, 100 * n + 5, 100 * n + 50) for n in range(1, 70_001)]
        self.load(*many, *(depends(100 * n + 1, f"3:{n}", "3:1") for n in range(2, 70_001, 9999)),
                  depends(7_000_001, "3:70000", "3:9"))
        self.assertEqual(self.rows("SELECT on_seqno, count(*), count(on_job_id) FROM gpu_dependencies GROUP BY 1"),
                         [(1, 8, 8), (9, 1, 0)])
        self.assertEqual(len(self.notes("limit")), 1)


class UnknownForms(Trace):
    def test_events_that_were_not_understood_leave_a_note(self):
        for text in "i915_request_add: device=0, number=4", "drm_sched_job_begin: job=4":
            self.load([line(0, text, APP), line(1, text, APP)])
            self.assertTrue(any(text.partition(":")[0] in note for note in self.notes("gpu_events")))

    def test_payloads_that_are_too_short_leave_one_note(self):
        self.load_log(*[event(struct.pack("<HxxiQ", 1, 50, 3))] * 2)
        self.assertEqual(len(self.notes("gpu_events")), 1)

    def test_formats_of_events_that_never_occurred_leave_none(self):
        self.db = support.export(self, support.shared_data("amdgpu/steamvr.dat"))
        self.assertEqual(self.notes("gpu_events"), [])
