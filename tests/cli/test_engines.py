"""Queues that share an engine, and what doubt about a job's start does to the metrics. Times are microseconds."""

import random
import unittest

import support
from support.trace_text import SCHED, by_fence, fence_done, line

GAME, HOG = "game-100", "hog-200"


def job(task, ring, context, seqno, run_us, done_us, submit_us=None, **more):
    """The events of one job, each with its time. Without `done_us` it never ends."""
    submit_us = run_us if submit_us is None else submit_us
    events = [(submit_us, by_fence(submit_us, "queue", context, seqno, task, ring=ring, client=context, **more)),
              (run_us, by_fence(run_us, "run", context, seqno, SCHED, ring=ring, client=context, **more))]
    return events + ([] if done_us is None else [(done_us, fence_done(done_us, context, seqno))])


def mark(us):
    return [(us, line(us, "tracing_mark_write: here", GAME))]


class Trace(unittest.TestCase):
    def load(self, *jobs):
        path = support.temp_dir(self) / "trace.txt"
        events = sorted((event for events in jobs for event in events), key=lambda event: event[0])
        path.write_text("".join(text + "\n" for _, text in events))
        self.db = support.export(self, path)

    def rows(self, sql, *values):
        return [tuple(row) for row in self.db.execute(sql, values)]

    def metric(self, name, scope=""):
        rows = self.rows("SELECT value, left_out, low, high FROM metrics WHERE name = ? AND scope = ?", name, scope)
        return rows[0] if rows else None


class Cases(Trace):
    def case(self, name):
        self.db = support.export(self, support.shared_data(f"../cases/{name}.txt"))

    def test_jobs_that_overtake_each_other_keep_their_latency_and_the_gpu_is_busy(self):
        self.case("overtaken")
        self.assertEqual(self.metric("gpu.jobs")[0], 88)
        self.assertEqual(self.metric("gpu.latency.p99"), (28e6, None, None, None))
        self.assertAlmostEqual(self.metric("gpu.busy")[0], 0.9, delta=0.02)

    def test_a_client_waits_for_another_clients_queue(self):
        for name, engine in ("contention-xe", "rcs"), ("contention-panthor", "panthor-queue"):
            with self.subTest(name):
                self.case(name)
                found = self.rows("SELECT engine, exec_ns, blocked_by, suspect_reason FROM gpu_jobs WHERE tid = 600")
                self.assertEqual(found, [(engine, 2_000_000, "encoder", "firmware_scheduled")])

    def test_queues_of_one_name_have_their_split_in_doubt_and_their_latency_measured(self):
        self.case("nouveau")
        self.assertEqual(self.rows("SELECT suspect, latency_ns FROM gpu_jobs"), [(1, 8_000_000)] * 2)
        self.assertEqual(self.metric("gpu.latency.max"), (8e6, None, None, None))
        self.assertEqual(self.metric("gpu.exec.max"), (None, 2, 0, 7_950_000))


class Firmware(Trace):
    def test_a_queue_that_has_the_engine_to_itself_is_not_in_doubt(self):
        self.load(job(GAME, "rcs3", 11, 1, 0, 500), job(GAME, "rcs3", 11, 2, 100, 900),
                  job(HOG, "rcs4", 21, 1, 1000, 1200), job(HOG, "vcs5", 31, 1, 0, 1100),
                  job(HOG, "rcs3", 41, 1, 0, 700, dev="0000:0a:00.0"))
        self.assertEqual(self.rows("SELECT engine, exec_ns / 1000, suspect FROM gpu_jobs ORDER BY context, seqno"),
                         [("rcs", 500, 0), ("rcs", 400, 0), ("rcs", 200, 0), ("vcs", 1100, 0), ("rcs", 700, 0)])

    def test_only_the_time_when_both_had_a_job_on_the_engine_is_shared(self):
        # The hog is there from 1,000 to 1,500, and with two jobs from 6,000 to 7,000.
        self.load(job(GAME, "rcs3", 11, 1, 0, 9000), job(HOG, "rcs4", 21, 1, 1000, 1500),
                  job(HOG, "rcs4", 21, 2, 6000, 7000), job(HOG, "rcs5", 31, 1, 6200, 6400))
        self.assertEqual(self.rows("SELECT shared_ns FROM gpu_blocking WHERE waiter = 'game'"), [(1_500_000,)])

    def test_a_job_that_waited_while_others_shared_the_engine_is_in_doubt_and_later_ones_are_not(self):
        # Of the second job's wait, the hog may have had anything from 0 to 200.
        self.load(job(GAME, "rcs3", 11, 1, 0, 500), job(HOG, "rcs4", 21, 1, 50, 300),
                  job(GAME, "rcs3", 11, 2, 100, 900), job(GAME, "rcs3", 11, 3, 400, 1200))
        self.assertEqual(self.rows("SELECT suspect_reason, blocked_by FROM gpu_jobs WHERE seqno > 1 ORDER BY seqno"),
                         [("firmware_scheduled", "hog"), (None, None)])

    def test_a_job_that_ends_first_names_the_process_that_shared_its_engine(self):
        self.load(job(HOG, "rcs4", 21, 1, 0, 9000), job(GAME, "rcs3", 11, 1, 1000, 5000))
        self.assertEqual(self.rows("SELECT blocked_by, blocked_ns, suspect FROM gpu_jobs WHERE process = 'game'"),
                         [("hog", None, 1)])
        found = self.rows("SELECT holder, jobs, in_doubt, shared_ns FROM gpu_contention WHERE waiter = 'game'")
        self.assertEqual(found, [("hog", 1, 1, 4_000_000)])

    def test_two_software_rings_of_amdgpu_share_one_engine_and_keep_their_scopes(self):
        self.load(job(GAME, "gfx_low", 11, 1, 0, 9000), job(HOG, "gfx_high", 21, 1, 1000, 2000))
        self.assertEqual(self.rows("SELECT engine, blocked_by, suspect FROM gpu_jobs"),
                         [("gfx", "hog", 1), ("gfx", "game", 1)])
        self.assertEqual(self.metric("gpu.latency.max", "gfx_low")[0], 9e6)

    def test_the_number_of_clients_is_no_limit(self):
        self.load(*(job(GAME, f"panthor-queue-{n}-1-0", 2 * n + 1, 1, 100 * n, 100 * n + 50) for n in range(6000)))
        self.assertEqual(self.metric("gpu.time", "panthor-queue"), (6000 * 50e3, None, None, None))

    def test_an_npu_is_not_gpu_time(self):
        self.load(job(GAME, "gfx", 11, 1, 0, 1000), job(GAME, "amdxdna_js", 21, 1, 0, 9000, dev="0000:c5:00.1"),
                  job(GAME, "fdab0000.npu", 31, 1, 0, 8000, dev="fdab0000.npu"), mark(10_000))
        for scope in "", "game":
            found = [self.metric(name, scope)[0] for name in ("gpu.jobs", "gpu.time", "gpu.busy")]
            self.assertEqual(found, [1, 1e6, 0.1])
        self.assertEqual(self.metric("gpu.time", "amdxdna_js/game")[0], 9e6)

    def test_with_random_time_slices_every_figure_is_right_or_marked_and_inside_its_bounds(self):
        rng = random.Random(13)
        queues, jobs, truth = {11: [], 21: [], 31: []}, [], {}
        for now in range(0, 400_000, 100):
            for context, queue in queues.items():
                if rng.random() < 0.01:
                    truth[context, now] = 100 * rng.randint(1, 40)
                    queue.append([now, truth[context, now]])
            waiting = [context for context, queue in queues.items() if queue]
            if waiting:
                context = rng.choice(waiting)
                queues[context][0][1] -= 100
                if not queues[context][0][1]:
                    run_us = queues[context].pop(0)[0]
                    jobs.append(job(f"p{context}-{context}", f"rcs{context}", context, run_us, run_us, now + 100))
        self.load(*jobs)
        found = self.rows("SELECT context, seqno, exec_ns / 1000, suspect FROM gpu_jobs")
        self.assertEqual({suspect for *_, suspect in found}, {0, 1})
        late = min((queue[0][0] for queue in queues.values() if queue), default=400_000)
        for context, run_us, exec_us, suspect in found:
            if not suspect and run_us + exec_us <= late:
                self.assertEqual(exec_us, truth[context, run_us])
        _, _, low, high = self.metric("gpu.time")
        self.assertTrue(low <= 1000 * sum(truth[context, run_us] for context, run_us, *_ in found) <= high)


class Doubt(Trace):
    def test_overtaking_on_a_ring_leaves_measured_figures_in_the_metrics(self):
        self.load(job(HOG, "gfx", 21, 1, 100, 9000, submit_us=0), job(GAME, "gfx", 11, 1, 1000, 2000), mark(10_000))
        self.assertEqual(self.rows("SELECT DISTINCT suspect_reason FROM gpu_jobs"), [("out_of_order",)])
        found = [self.metric(name)[0] for name in ("gpu.jobs", "gpu.latency.max", "gpu.sw_queue.max", "gpu.busy")]
        self.assertEqual(found, [2, 9e6, 1e5, 0.89])

    def test_a_job_that_never_ends_is_busy_time_and_bounds_the_worst_execution(self):
        self.load(job(GAME, "gfx", 11, 1, 0, 1000), job(GAME, "gfx", 11, 2, 5000, None),
                  job(HOG, "gfx", 21, 1, 6000, None), mark(50_000))
        self.assertEqual(self.metric("gpu.exec.max"), (1e6, 1, 45e6, 45e6))
        self.assertEqual(self.metric("gpu.busy")[0], 0.92)
        self.assertIsNone(self.metric("gpu.busy", "hog"), "it only waited")

    def test_a_job_that_has_only_just_begun_when_the_run_ends_leaves_the_figures_exact(self):
        self.load(job(GAME, "gfx", 11, 1, 0, 1000), job(GAME, "gfx", 11, 2, 5000, None), mark(5500))
        self.assertEqual(self.metric("gpu.exec.max"), (1e6, None, None, None))

    def test_a_hung_queue_is_stuck_although_other_queues_go_on(self):
        self.load(job(HOG, "rcs4", 21, 1, 0, None), job(GAME, "rcs3", 11, 1, 1000, 2000), mark(500_000))
        self.assertEqual(self.metric("gpu.stuck")[0], 500e6)


class LongWaits(Trace):
    def queued_behind(self, count):
        """The game's job waits in its queue while two other processes take turns, each job for 5 us of 10."""
        others = (job(HOG if n % 2 else "other-300", "gfx", 21 + 10 * (n % 2), n, 10 * n + 10, 10 * n + 15)
                  for n in range(count))
        self.load(job(GAME, "gfx", 11, 1, 10 * count + 10, 10 * count + 90, submit_us=0), *others)
        return self.rows("SELECT blocked_ns FROM gpu_jobs WHERE process = 'game'")[0][0]

    def test_a_wait_behind_thousands_of_jobs_is_exact(self):
        self.assertEqual(self.queued_behind(10_000), 10_000 * 5000)
        self.assertEqual(self.rows("SELECT text FROM notes WHERE source = 'limit'"), [])

    def test_a_wait_that_outlasts_the_history_is_unknown_and_noted(self):
        self.assertIsNone(self.queued_behind(140_000))
        self.assertEqual(self.rows("SELECT count(*) FROM notes WHERE source = 'limit'"), [(1,)])
