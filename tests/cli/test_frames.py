"""Frames and spans, on traces whose every time is chosen here. Times are microseconds."""

import json
import re
import unittest

import support
from support.timeline import BLAMED, GAME, HOG, OPTIONS, PERIOD, PLAN, Timeline, game
from support.trace_text import BASE_US, IDLE, SCHED, by_fence, line


class Frames(unittest.TestCase):
    def rows(self, timeline, sql, *options):
        return support.rows(sql, timeline.save(self), *options)

    def test_a_run_without_markers_says_where_to_look(self):
        self.assertIn("has no markers", support.fenceline("report", game({}, markers=False).save(self), *OPTIONS).stdout)
        self.assertNotIn("has no markers", support.fenceline("report", game({}).save(self), *OPTIONS).stdout)

    def test_each_planted_cause_is_found_by_markers(self):
        self.assertEqual(self.rows(game(PLAN), "SELECT frame_id - 1, cause, culprit FROM frames WHERE late", *OPTIONS),
                         [(number, *blamed) for number, blamed in zip(PLAN, BLAMED)])

    def test_and_by_vblanks_of_the_display_in_use(self):
        t = game(PLAN, markers=False)
        t.vblanks(38)
        t.vblanks(5, crtc=1, period=16_000)
        self.assertEqual(self.rows(t, "SELECT boundary, crtc, refresh_ns, budget_ns FROM frame_rules"),
                         [("vblank", 0, 10**7, 11 * 10**6)])
        self.assertEqual(self.rows(t, "SELECT process, duration_ns, cause, culprit FROM frames WHERE late"),
                         [("game", 2 * 10**7, *blamed) for blamed in BLAMED])

    def late(self, timeline, *options):
        return self.rows(timeline, "SELECT cause, culprit FROM frames WHERE late", *options)

    def test_the_culprit_had_the_cpu_longest_even_if_not_last_or_if_the_thread_moved(self):
        for moves in (False, True):
            t = game({3: "cpu"})
            t.switch(30_600, GAME, "R+", HOG)
            if moves:
                t.switch(36_000, IDLE, "R", "bystander-300", cpu=1)
            else:
                t.switch(36_000, HOG, "R", "bystander-300")
            t.switch(36_600, "bystander-300", "S", GAME, cpu=int(moves))
            self.assertEqual(self.late(t, *OPTIONS), [("cpu_contention", "hog")])

    def paced(self, odd_gpu_us, odd_frame_us):
        """Frames of 3 to 7 ms on the GPU, and then an odd one, which starts at 300 ms."""
        t = Timeline()
        for number, gpu_us in enumerate([3000, 5000, 7000] * 10 + [odd_gpu_us]):
            t.marker(number * PERIOD, "frame")
            t.job(GAME, number * PERIOD + 1000, number * PERIOD + 1010, number * PERIOD + 1010 + gpu_us)
        t.marker(300_000 + odd_frame_us, "frame")
        return t

    def test_a_little_more_work_explains_one_lost_period_unless_it_is_ordinary(self):
        for gpu_us, frame_us, cause in ((9500, 20_000, "gpu"), (7000, 20_000, "unknown"), (9500, 90_000, "unknown")):
            self.assertEqual(self.late(self.paced(gpu_us, frame_us), *OPTIONS), [(cause, None)])

    def test_a_wait_for_a_cpu_just_before_the_next_marker_is_contention(self):
        t = self.paced(5000, 18_000)
        t.switch(301_005, GAME, "S", HOG)
        t.add(310_000, line(310_000, "sched_waking: comm=game pid=100 prio=120 target_cpu=000", HOG))
        t.switch(317_990, HOG, "R", GAME)
        self.assertEqual(self.late(t, *OPTIONS), [("cpu_contention", "hog")])

    def test_a_late_vblank_makes_no_frame_late_unless_a_budget_says_so(self):
        t = game({}, markers=False)
        t.vblanks(31, skip=(12,))
        t.add(121_500, line(121_500, "drm_vblank_event: crtc=0, seq=12"))
        self.assertEqual(self.late(t), [])
        self.assertEqual(len(self.late(t, *OPTIONS[2:])), 1)

    def test_half_the_refresh_rate_is_not_blamed_on_a_cpu_that_was_not_seen_to_work(self):
        t = Timeline()
        t.vblanks(60)
        for at in range(100, 580_000, 2 * PERIOD):
            t.job(GAME, at, at + 10, at + 1000)
        self.assertEqual(set(self.late(t)), {("unknown", None)})

    def test_sleeping_through_a_period_is_the_cpus_fault_unless_a_vblank_ends_it(self):
        for woke_us, cause in ((310_005, "unknown"), (311_000, "cpu")):
            t = game({}, markers=False)
            t.vblanks(34)
            t.switch(300_100, GAME, "S", IDLE)
            t.switch(woke_us, IDLE, "R", GAME)
            t.job(GAME, woke_us + 2000, woke_us + 2010, woke_us + 7000)
            self.assertEqual(self.late(t), [(cause, None)])

    def test_the_parts_add_up(self):
        columns = ", ".join(f"{name}_ns / 1000" for name in ("duration", "cpu", "cpu_running", "cpu_waiting", "gpu",
                                                              "dependency", "gpu_contention", "queue", "idle"))
        self.assertEqual(self.rows(game(PLAN), f"SELECT {columns} FROM frames WHERE frame_id IN (2, 8, 16, 20)", *OPTIONS),
                         [(10000, 2000, 2000, 0, 5000, 0, 0, 10, 2990), (20000, 8000, 2000, 6000, 5000, 0, 0, 10, 6990),
                          (20000, 2000, 2000, 0, 5000, 0, 6010, 0, 6990), (20000, 2000, 2000, 0, 5000, 6000, 0, 10, 6990)])

    def test_a_clean_run_has_no_late_frame_even_with_the_interrupt_off_for_a_while(self):
        t = game({}, markers=False)
        t.vblanks(31, skip=(12, 13))
        self.assertEqual(self.rows(t, "SELECT count(*), sum(late) FROM frames"), [(26, 0)])

    def test_when_every_frame_is_late_the_largest_part_is_the_cause(self):
        self.assertEqual(self.rows(game({n: "gpu" for n in range(30)}), "SELECT cause, frames FROM frame_causes", *OPTIONS),
                         [("gpu", 30)])

    def test_a_frame_with_a_gap_is_suspect_and_not_late(self):
        t = game({3: "gpu"})
        t.add(35_000, "CPU:0 [LOST 3 EVENTS]")
        self.assertEqual(self.rows(t, "SELECT frame_id, late FROM frames WHERE suspect OR late", *OPTIONS), [(4, None)])
        self.assertIn("1 frame may lack events", support.fenceline("report", t.save(self), *OPTIONS).stdout)

    def test_who_executed_during_a_dependency_is_not_blamed_for_contention(self):
        t = game({})
        awaited = t.job("streamer-300", 300_110, 300_120, 310_000, ring="sdma0")
        t.job("bystander-400", 300_200, 300_210, 309_000)
        t.job(HOG, 308_000, 308_010, 317_000)
        t.job(GAME, 300_300, 310_010, 318_000, after=awaited)
        t.marker(320_100, "frame")
        self.assertEqual(self.rows(t, "SELECT dependency_ns, blocked_ns, blocked_by FROM gpu_jobs"
                                      " WHERE depends_on = 'streamer'"), [(9_700_000, 7_000_000, "hog")])
        self.assertEqual(self.rows(t, "SELECT holder FROM gpu_contention WHERE waiter = 'game'"), [("hog",)])

    def test_the_report_names_a_job_that_stayed_on_its_ring(self):
        for ring, stuck in (("comp_1", [("", 250e6), ("comp_1", 250e6), ("comp_1/hog", 250e6), ("hog", 250e6)]),
                            ("gfx", [("", 0)])):  # there, later jobs pass it
            t = game({})
            t.add(50_000, by_fence(50_000, "queue", 201, 1, HOG, ring=ring))
            t.add(50_100, by_fence(50_100, "run", 201, 1, SCHED, ring=ring))
            self.assertEqual(self.rows(t, "SELECT scope, value FROM metrics WHERE name = 'gpu.stuck' ORDER BY 1"), stuck)
            self.assertEqual("A job of hog was on comp_1 for the last 250 ms"
                             in support.fenceline("report", t.save(self)).stdout, ring == "comp_1")

    def test_metrics_of_more_frames_than_memory_holds(self):
        t, at = Timeline(), 0
        durations = [1000 + number * 7919 % 9000 for number in range(10_050)]
        for duration in durations + [0]:
            t.marker(at, "frame")
            t.marker(at + 1, "no frame")
            at += duration
        metrics = dict(self.rows(t, "SELECT name, value FROM metrics WHERE scope = 'game'", *OPTIONS[:3], "9ms"))
        durations.sort()
        self.assertEqual((metrics["frame.count"], metrics["frame.late"]), (10_050, sum(us > 9000 for us in durations)))
        self.assertEqual(metrics["frame.time.p99"], durations[9949] * 1000)
        self.assertAlmostEqual(metrics["frame.fps.low1"], 101e6 / sum(durations[-101:]))
        self.assertEqual(self.rows(t, "SELECT DISTINCT cause FROM frame_causes", *OPTIONS[:3], "9ms"), [("unknown",)])

    def test_the_report_states_its_rule(self):
        path = game(PLAN).save(self)
        text = support.fenceline("report", path, *OPTIONS).stdout
        self.assertIn('between markers that match "^frame". The budget is 11.0 ms', text)
        self.assertIn("game had 1 late frame waiting behind hog on the GPU; it took 20.0 ms", text)
        self.assertIn("give --frame-budget", support.fenceline("report", path, *OPTIONS[:2]).stdout)
        self.assertIn("none was found", support.fenceline("report", path, "--frame-marker", "typo").stdout)
        for options, words in ((["--frame-marker", "("], "regular expression"), (["--frame-budget", "16.7"], "16.7ms")):
            self.assertIn(words, support.fenceline("report", path, *options, status=2).stderr)

    def test_compare_names_the_part_of_the_frame_that_grew(self):
        def side(plan):
            return [game(plan, count).save(self) for count in (30, 31, 32)]

        result = support.fenceline("compare", "--base", *side({}), "--new", *side({n: "gpu_contention" for n in range(9)}),
                                   *OPTIONS, "--gate", "frame.time.p95", "--gate", "frame.late", "-f", "json", status=1)
        gates = {gate["metric"]: gate for gate in json.loads(result.stdout)["gates"]}
        self.assertEqual(gates["frame.time.p95"]["stage"]["name"], "gpu_contention")
        self.assertEqual((gates["frame.late"]["verdict"], gates["frame.late"]["process"]["name"]), ("regressed", "game"))

    def test_steamvr_has_no_late_frame_in_its_window(self):
        path = support.shared_data("amdgpu/steamvr.dat")
        text = support.run("zstd", "-dc", support.shared_data("amdgpu/steamvr.report.txt.zst")).stdout
        # In trace-cmd's listing of the capture, the window begins with the last CPU's first event.
        events = re.findall(r" \[(\d+)\] (\d+\.\d{9}): (.*)", text)
        start = max({cpu: time for cpu, time, _ in reversed(events)}.values())
        markers = sum(time >= start and "NewFrame idx=" in event for _, time, event in events)
        self.assertEqual(support.query("SELECT count(late) AS frames, sum(late) AS late FROM frames", path,
                                       "--frame-marker", "NewFrame idx=", "--frame-budget", "12ms"),
                         [{"frames": markers - 1, "late": 0}])


class Spans(unittest.TestCase):
    def spans(self, *markers):
        t = Timeline()
        for marker in markers:
            t.marker(*marker)
        return support.rows(
            f"SELECT name, start_ns / 1000 - {BASE_US}, duration_ns / 1000, depth FROM spans ORDER BY 2", t.save(self))

    def test_atrace_nests_within_each_thread(self):
        self.assertEqual(self.spans((0, "E"), (1, "B|100|outer"), (2, "B|100|a|b"), (3, "B|200|other", HOG), (5, "E|100"),
                                    (9, "E"), (10, "B|not a span"), (11, "Exit")),
                         [("outer", 1, 8, 0), ("a|b", 2, 3, 1), ("other", 3, None, 0)])

    def test_atrace_pairs_by_cookie_across_threads(self):
        self.assertEqual(self.spans((1, "S|100|load|7"), (2, "S|100|load|8"), (4, "F|100|load|7", HOG), (9, "F|100|load|8")),
                         [("load", 1, 3, None), ("load", 2, 7, None)])

    def test_gpuvis_pairs_by_context_or_states_a_length(self):
        self.assertEqual(self.spans((1, "draw (x) (begin_ctx=4)"), (6, "done (end_ctx=4)"), (20, "back (lduration=-8000)"),
                                    (30, "ahead (duration=0.5)"), (31, "no (duration=soon)")),
                         [("draw (x)", 1, 5, None), ("back", 12, 8, None), ("ahead", 30, 500, None)])
