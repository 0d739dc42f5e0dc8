"""The exit status of tests/run.py, which CI relies on."""

import sys
import unittest

import support


class Runner(unittest.TestCase):
    def test_a_run_in_which_every_test_is_skipped_fails(self):
        # With no program on PATH, the rig skips before it downloads or boots anything.
        empty = str(support.temp_dir(self))
        result = support.run(sys.executable, support.ROOT / "tests" / "run.py", "--vm", "vm.test_hotplug",
                             env={"PATH": empty, "XDG_CACHE_HOME": empty}, status=1)
        self.assertRegex(result.stdout, r"No test ran.*\n0 passed, 0 failed, [1-9]\d* skipped")
