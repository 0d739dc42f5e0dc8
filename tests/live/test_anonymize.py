"""convert --anonymize, on a real OpenGL program that is recorded with its frames and stacks."""

import unittest

import support
from support import anonymous, display


class LiveTest(anonymous.Case):
    def test_frames_and_stacks_lose_their_names_and_keep_their_figures(self):
        user = support.OrdinaryUser(self)
        log = user.home / "run.fln"
        user.record("--frames", "--stacks", "-l", "customer=secret", "-o", log, "--", display.require("glmark2"),
                    "--size", "64x64", "--benchmark", "build:model=cube:nframes=60", env=display.x11(self, user))
        self.assertEqual(support.query_value("SELECT count(*) FROM presents", log), 60)
        self.check(log)


if __name__ == "__main__":
    unittest.main()
