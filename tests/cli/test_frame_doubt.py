"""Frames whose jobs or boundaries are in doubt, and the limits of the frame tracker. Times are microseconds."""

import unittest

import support
from support.timeline import GAME, HOG, OPTIONS, PERIOD, Timeline, game
from support.trace_text import IDLE, SCHED, by_fence, fence_done

MS = 10**6
LATE = "SELECT duration_ns, cause, culprit FROM frames WHERE late"


class Case(unittest.TestCase):
    def rows(self, timeline, sql, options=OPTIONS):
        return support.rows(sql, timeline.save(self), *options)

    def metric(self, timeline, name, options=OPTIONS):
        (row,) = self.rows(timeline, "SELECT value, left_out, low, high FROM metrics"
                                     f" WHERE name = '{name}' AND scope = 'game'", options)
        return row

    def limits(self, timeline):
        return [text for text, in self.rows(timeline, "SELECT text FROM notes WHERE source = 'limit'"
                                                      " AND text LIKE '%frames%' AND (SELECT count(*) FROM frames)")]


def on_xe(hog_run, hog_done):
    """Nine frames with 2 ms on the GPU. In the tenth, the job is on the engine from 91 to 109 ms."""
    t = Timeline()
    for n in range(10):
        t.marker(n * PERIOD, "frame")
        t.job(GAME, n * PERIOD + 1000, n * PERIOD + 1000, n * PERIOD + (19_000 if n == 9 else 3000), ring="rcs12")
    t.marker(110_000, "frame")
    t.job(HOG, hog_run, hog_run, hog_done, ring="rcs7")
    return t


class SharedEngines(Case):
    def test_a_frame_is_not_blamed_on_its_own_work_if_another_process_may_have_had_the_engine(self):
        self.assertEqual(self.rows(on_xe(92_000, 109_500), LATE), [(20 * MS, "unknown", "hog")])
        self.assertIn("while sharing the GPU with hog",
                      support.fenceline("report", on_xe(92_000, 109_500).save(self), *OPTIONS).stdout)

    def test_unless_that_was_too_short_to_matter(self):
        self.assertEqual(self.rows(on_xe(108_500, 109_500), LATE), [(20 * MS, "gpu", None)])

    def test_a_process_that_had_the_engine_first_and_ended_first_held_the_frame_up(self):
        t = on_xe(90_500, 107_000)
        self.assertEqual(self.rows(t, LATE), [(20 * MS, "gpu_contention", "hog")])
        self.assertEqual(self.metric(t, "frame.time.max"), (20 * MS, None, None, None))
        # The odd job executed for 2 ms by the estimate, and for anything up to 18 ms in truth.
        self.assertEqual(self.metric(t, "frame.gpu.mean"), (2 * MS, None, 1_800_000, 3_600_000))
        self.assertEqual(self.metric(t, "frame.gpu_contention.mean"), (1_600_000, None, 0, 1_800_000))

    def test_an_engine_that_nobody_shared_leaves_no_doubt(self):
        self.assertEqual(self.metric(on_xe(5000, 6000), "frame.gpu.mean"), (3_600_000, None, None, None))

    def test_an_npu_is_not_gpu_time(self):
        t = game({})
        t.job(GAME, 37_500, 37_510, 39_900, ring="amdxdna_js")
        self.assertEqual(self.rows(t, "SELECT DISTINCT gpu_ns FROM frames"), [(5 * MS,)])

    def test_nor_is_a_buffer_move_that_the_driver_makes_for_the_process(self):
        t, mover = game({}), {"ring": "sdma0", "client": 2**64 - 9}
        t.add(37_500, by_fence(37_500, "queue", 3, 1, GAME, **mover))
        t.add(37_510, by_fence(37_510, "run", 3, 1, SCHED, **mover))
        t.add(39_900, fence_done(39_900, 3, 1))
        self.assertEqual(self.rows(t, "SELECT DISTINCT gpu_ns FROM frames"), [(5 * MS,)])


class LeftOut(Case):
    def test_a_frame_with_a_gap_bounds_the_metrics(self):
        t = game({3: "gpu"})
        t.add(35_000, "CPU:0 [LOST 3 EVENTS]")
        self.assertEqual(self.metric(t, "frame.time.max"), (10 * MS, 1, 10 * MS, 20 * MS))
        self.assertEqual(self.metric(t, "frame.time.p50"), (10 * MS, 1, 10 * MS, 10 * MS))
        self.assertEqual(self.metric(t, "frame.late"), (0, 1, 0, 1))
        self.assertEqual(self.metric(t, "frame.count"), (29, 1, 29, 31))
        self.assertAlmostEqual(self.metric(t, "frame.time.mean")[3], 310 * MS / 30)
        self.assertAlmostEqual(self.metric(t, "frame.fps.low1")[2], 50)

    def test_a_pause_between_vblanks_may_have_been_a_hitch(self):
        t = Timeline()
        t.vblanks(100)
        for n in [*range(30), *range(59, 99)]:
            t.job(GAME, n * PERIOD + 100, n * PERIOD + 110, n * PERIOD + 1000)
        self.assertEqual(self.metric(t, "frame.time.max", ()), (10 * MS, 1, 10 * MS, 300 * MS))
        self.assertEqual(self.metric(t, "frame.time.p95", ()), (10 * MS, 1, 10 * MS, 10 * MS))
        self.assertRegex(support.fenceline("report", t.save(self)).stdout, "Missing +game had 1 pause")


class Limits(Case):
    def test_frames_keep_their_gpu_time_when_gpu_events_stop_and_markers_go_on(self):
        t = game({})
        for n in range(100_000):
            t.marker(310_000 + 100 * n, "frame")
        self.assertEqual(self.rows(t, "SELECT count(*), count(gpu_ns), sum(gpu_ns = 5000000), sum(gpu_ns) FROM frames"),
                         [(100_030, 100_030, 30, 150 * MS)])

    def test_a_job_that_ends_too_late_to_be_put_in_order_leaves_no_wrong_parts(self):
        t = game({})
        t.job(GAME, 300_500, 300_510, 8_000_000)
        for n in range(70_000):
            t.marker(310_000 + 100 * n, "frame")
        t.marker(9_000_000, "frame")
        # The job covers frames 32 to 70,030 from end to end.
        self.assertEqual(self.rows(t, "SELECT count(*) FROM frames WHERE frame_id BETWEEN 32 AND 70030"
                                      " AND gpu_ns != duration_ns"), [(0,)])
        self.assertEqual(self.rows(t, "SELECT DISTINCT gpu_ns FROM frames WHERE frame_id <= 30"), [(5 * MS,)])
        self.assertIn("have no parts and no cause", *self.limits(t))

    def preempted(self, holders):
        """The game waits for its CPU from 300.5 ms on, while each of `holders` has it for a time."""
        t, at, before = game({}), 300_500, GAME
        for task, us in holders:
            t.switch(at, before, "R", task)
            at, before = at + us, task
        t.switch(at, before, "R", GAME)
        t.marker(at + 10, "frame")
        return t

    def test_the_culprit_is_found_among_many_processes_and_many_switches(self):
        crowd = [(f"task{n}-{1000 + n}", 50) for n in range(200)]
        for holders in ([(HOG, 9000), *crowd], [holder for other in crowd for holder in ((HOG, 10), other)]):
            t = self.preempted(holders)
            self.assertEqual([row[1:] for row in self.rows(t, LATE)], [("cpu_contention", "hog")])

    def test_the_culprit_may_have_had_the_cpu_long_before_the_wait_ends(self):
        t = self.preempted([(HOG, 90_000), *[("a-300", 1), ("b-400", 1)] * 9000])
        self.assertEqual([row[1:] for row in self.rows(t, LATE)], [("cpu_contention", "hog")])
        self.assertEqual(self.limits(t), [])

    def test_a_path_of_too_many_steps_blames_no_bystander_and_leaves_a_note(self):
        t = self.preempted([(HOG, 900_000), *[("a-300", 1), ("b-400", 1)] * 33_000])
        self.assertEqual([row[1:] for row in self.rows(t, LATE)], [("cpu_contention", None)])
        self.assertEqual(self.rows(t, "SELECT count(*), sum(duration_ns) FROM frame_path WHERE frame_id = 31"),
                         [(65_536, 966_410_000)])
        self.assertIn("their beginning is unknown", *self.limits(t))

    def test_a_wait_of_seconds_keeps_its_cause_while_others_use_the_gpu(self):
        t = self.preempted([(HOG, 4_000_000)])
        t.switch(400_000, IDLE, "R", "other-300", cpu=1)
        for at in range(400_000, 4_000_000, 1000):
            t.marker(at, "frame", "other-300")
            t.job("other-300", at + 10, at + 20, at + 500)
        self.assertEqual([row[1:] for row in self.rows(t, LATE)], [("cpu_contention", "hog")])
