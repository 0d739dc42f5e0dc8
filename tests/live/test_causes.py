"""Why frames were late, held against the hitches that tests/programs/hitches.c planted and measured.

To score a recording of that program: PYTHONPATH=tests python3 tests/live/test_causes.py LOG TRUTH
"""

import collections
import csv
import os
import subprocess
import sys
import unittest

import support
from support import display

KINDS = ("own", "worker", "lock", "pipe", "sleep", "disk", "rival", "chain")
ANSWER = ("cause", "culprit", "culprit_thread", "function")
Hitch = collections.namedtuple("Hitch", "kind frame_id expected found")


def judge(log, truth):
    """Each hitch that took two thirds of its frame, by the program's own measurement, with both answers."""
    frames = support.query("SELECT * FROM frames WHERE process = 'hitches'", log)
    hitches = []
    for row in csv.DictReader(truth.splitlines()):
        if 3 * int(row["held_ns"]) >= 2 * int(row["frame_ns"]):
            (frame,) = [each for each in frames if 0 <= int(row["ts_ns"]) - each["start_ns"] < each["duration_ns"]]
            hitches.append(Hitch(row["kind"], frame["frame_id"], tuple(row[name] or None for name in ANSWER),
                                 tuple(frame[name] for name in ANSWER)))
    return hitches


def table(hitches):
    """How many of each kind are right in each column, and then each answer that differs."""
    lines = ["", f"{'kind':8}{'hitches':>8}" + "".join(f"{name:>16}" for name in ANSWER)]
    for kind in KINDS:
        own = [hitch for hitch in hitches if hitch.kind == kind]
        right = [sum(hitch.found[i] == hitch.expected[i] for hitch in own) for i in range(len(ANSWER))]
        lines.append(f"{kind:8}{len(own):8}" + "".join(f"{count:16}" for count in right))
    lines += [f"frame {hitch.frame_id} ({hitch.kind}): {hitch.found}, not {hitch.expected}"
              for hitch in hitches if hitch.found != hitch.expected]
    return "\n".join(lines)


def prefer_children(owner):
    """Raises the priority that children inherit, if it may, so that other load spoils fewer hitches."""
    if os.geteuid() == 0:
        owner.addClassCleanup(os.setpriority, os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, 0))
        try:
            os.setpriority(os.PRIO_PROCESS, 0, -20)
        except PermissionError:
            pass


class Scene:
    COUNT, ARGUMENTS = 48, ()

    @classmethod
    def record(cls, recorder, program, folder):
        prefer_children(cls)
        result = recorder("--frames", "--stacks", "-o", "run.fln", "--", program, cls.COUNT, *cls.ARGUMENTS,
                          cwd=folder, status=None)
        if result.returncode == 77:
            raise unittest.SkipTest("needs /proc/thread-self/schedstat")
        if result.returncode or len(result.stdout.splitlines()) != 1 + cls.COUNT:
            raise AssertionError(f"the recording ended with status {result.returncode}:\n{result.stderr}")
        cls.hitches = judge(folder / "run.fln", result.stdout)
        if len(cls.hitches) < cls.COUNT / 2:
            raise unittest.SkipTest(f"needs a quieter machine: {len(cls.hitches)} of {cls.COUNT} hitches stood out")


class AsRoot(Scene):
    @classmethod
    def setUpClass(cls):
        support.require_tracefs()
        support.require_host_pids()
        cls.record(support.record, support.program("hitches"), support.temp_dir(cls))

    def test_95_percent_get_their_cause_culprit_thread_and_function(self):
        right = sum(hitch.found == hitch.expected for hitch in self.hitches)
        self.assertGreaterEqual(right, 0.95 * len(self.hitches), table(self.hitches))

    def test_no_kind_is_missed_throughout(self):
        for kind in KINDS:
            with self.subTest(kind):
                own = [hitch for hitch in self.hitches if hitch.kind == kind]
                if len(own) < 2:
                    self.skipTest("needs a temporary directory on a disk with direct I/O" if kind == "disk"
                                  else "needs a quieter machine")
                self.assertTrue(any(hitch.found == hitch.expected for hitch in own), own[0])


class OneThreadPlaysAndPresents(AsRoot, unittest.TestCase):
    pass


class AnotherThreadPresentsAFrameBehind(AsRoot, unittest.TestCase):
    ARGUMENTS = ("pipelined",)


class AsOrdinaryUser(Scene, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        user = support.OrdinaryUser(cls)
        cls.record(user.record, user.copy(support.program("hitches")), user.home)

    def test_an_answer_is_right_or_unknown(self):
        wrong = [hitch for hitch in self.hitches
                 if any(found not in (expected, None, "unknown")
                        for found, expected in zip(hitch.found, hitch.expected, strict=True))]
        self.assertFalse(len(wrong), table(wrong))

    def test_own_work_and_competition_get_their_cause(self):
        """Without wakers, a sleep on a timer looks like a wait for a disk or for a process that is not recorded."""
        plain = [hitch for hitch in self.hitches if hitch.kind in ("own", "rival")]
        self.assertEqual([hitch.found[0] for hitch in plain], [hitch.expected[0] for hitch in plain], table(plain))


class GlxgearsUnderLoad(unittest.TestCase):
    def test_fewer_than_one_late_frame_in_ten_is_unknown(self):
        support.require_tracefs()
        support.require_host_pids()
        glxgears = display.require("glxgears")
        # The display, the program and the load share two CPUs, however many the machine has.
        allowed = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, sorted(allowed)[:2])
        environment = display.x11(self, support.OrdinaryUser(self))
        for _ in range(4):
            load = self.enterContext(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            self.addCleanup(load.kill)
        log = support.temp_dir(self) / "run.fln"
        support.record("--frames", "-o", log, "--", "timeout", "--foreground", "2.5", glxgears, "-geometry", "64x64",
                       env=environment, status=124)
        causes = dict(support.rows("SELECT cause, count(*) FROM frames WHERE late AND process = 'glxgears' "
                                   "GROUP BY cause", log))
        self.assertTrue(causes, "no frame was late")
        self.assertLess(causes.get("unknown", 0), sum(causes.values()) / 10, causes)


if __name__ == "__main__":
    with open(sys.argv[2], encoding="utf-8") as file:
        print(table(judge(sys.argv[1], file.read())))
