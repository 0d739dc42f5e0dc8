"""Threads that a trace shows as <...>. Times are microseconds."""

import unittest

import support
from support.timeline import GAME, Timeline
from support.trace_text import IDLE, line

OWNERS = "SELECT pid, tid, process, thread FROM gpu_jobs ORDER BY submit_ns"


class ThreadNames(unittest.TestCase):
    def test_a_switch_or_a_wake_up_names_a_thread(self):
        t = Timeline()
        t.switch(0, IDLE, "R", "game-500")
        t.add(1, line(1, "sched_waking: comm=encoder pid=600 prio=120 target_cpu=001"))
        t.job("<...>-500", 100, 200, 6000)
        t.job("<...>-600", 1000, 1200, 9000)
        path = t.save(self)
        self.assertEqual(support.rows("SELECT process, exec_ns, blocked_by FROM gpu_jobs", path),
                         [("game", 5_800_000, None), ("encoder", 3_000_000, "game")])
        self.assertNotIn("no owner", support.fenceline("report", path).stdout)

    def test_such_a_name_follows_a_change_and_never_replaces_a_recorded_one(self):
        t = Timeline()
        for at, name in ((0, "sh"), (1000, "tool")):
            t.switch(at, IDLE, "R", f"{name}-500")
            t.job("<...>-500", at + 10, at + 20, at + 30)
        t.switch(2000, IDLE, "R", "other-100")
        t.job(GAME, 2010, 2020, 2030)
        self.assertEqual([row[3] for row in support.rows(OWNERS, t.save(self))], ["sh", "tool", "game"])

    def test_an_atrace_marker_gives_the_process_which_has_a_scope_even_without_a_name(self):
        t = Timeline()
        for at, task in ((0, "<...>-4101"), (1000, "<...>-4102")):
            t.marker(at, "B|4100|draw", task)
            t.job(task, at + 10, at + 20, at + 30)
        t.marker(2000, "B|soon|draw", "<...>-4103")
        t.job("<...>-4103", 2010, 2020, 2030)
        path = t.save(self)
        self.assertEqual(support.rows(OWNERS, path),
                         [(4100, 4101, "pid 4100", None), (4100, 4102, "pid 4100", None), (None, 4103, None, None)])
        self.assertRegex(support.fenceline("report", path).stdout, r"(?m)^pid 4100 +2 ")

    def test_a_name_that_comes_just_after_the_submit_replaces_the_id(self):
        t = Timeline()
        t.marker(0, "B|4100|draw", "<...>-4101")
        t.job("<...>-4101", 10, 20, 3000)
        t.switch(15, IDLE, "R", "game-4100")
        self.assertEqual(support.rows(OWNERS, t.save(self)), [(4100, 4101, "game", None)])

    def test_frames_of_a_process_that_is_known_only_by_its_id(self):
        t = Timeline()
        t.marker(0, "drawFrame", "<...>-4100")
        for ms in (16, 33, 50, 83, 100):
            t.marker(ms * 1000, "B|4100|drawFrame", "<...>-4100")
        operands = (t.save(self), "--frame-marker", "drawFrame", "--frame-budget", "20ms")
        self.assertEqual(support.rows("SELECT pid, count(*), sum(late) FROM frames GROUP BY 1", *operands),
                         [(4100, 5, 1)])
        self.assertRegex(support.fenceline("report", *operands).stdout, r"(?m)^pid 4100 +5 +1 ")
