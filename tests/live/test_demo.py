"""`make demo` explains tests/programs/stutter.c, whose frame 30 waits for the loader, as far as each user may see."""

import shutil
import unittest

import support
from live.test_switches import PYTHON, WITHOUT_PERF
from support import workload

SCRIPT = support.ROOT / "tests" / "demo.sh"


def lay_out_build(user):
    """Makes the user's home look like a build directory."""
    for path in support.RECORDER, support.FENCELINE, SCRIPT:
        user.copy(path)
    shutil.copytree(support.BUILD / "hook", user.home / "hook", symlinks=True)
    (user.home / "tests").mkdir()
    shutil.copy(support.program("stutter"), user.home / "tests")


class Demo(unittest.TestCase):
    def setUp(self):
        self.user = support.OrdinaryUser(self)
        lay_out_build(self.user)

    def frame(self, frame_id):
        """Asked for by id, since a busy machine makes other frames late too."""
        return support.fenceline("explain", self.user.home / "demo" / "stutter.fln", "--frame-budget", "auto",
                                 "--frame", frame_id).stdout

    def test_root_sees_who_waited_for_whom(self):
        support.require_tracefs()
        support.require_host_pids()
        self.assertIn("of stutter took", support.run("sh", "demo.sh", ".", cwd=self.user.home).stdout)
        self.assertIn("render waited for thread loader", self.frame(30))
        self.assertRegex(self.frame(30), "loader ran.* in decode_texture < load_chunk < loader_main")

    def test_an_ordinary_user_sees_functions(self):
        workload.require_counters(self.user)
        self.assertIn("of stutter took", self.user.run("sh", "demo.sh", ".").stdout)
        self.assertRegex(self.frame(55), "render ran.* in collect_garbage < update_world")

    def test_without_perf_event_it_finds_the_frames_and_says_what_is_needed(self):
        support.require_tool(PYTHON)
        shown = self.user.run(PYTHON, "-c", WITHOUT_PERF, "/bin/sh", "demo.sh", ".").stdout
        self.assertIn("of stutter took", shown)
        self.assertIn("perf_event_paranoid", shown)


if __name__ == "__main__":
    unittest.main()
