"""A read of /proc that blocks is named."""

import os
import subprocess
import time
import unittest

import support

STAT = "4242 (stuck) D 1 " + "0 " * 48 + "\n"


class SlowProc(unittest.TestCase):
    def test_the_process_is_named(self):
        root = support.temp_dir(self)
        stat, log = root / "proc/4242/stat", root / "run.fln"
        stat.parent.mkdir(parents=True)
        os.mkfifo(stat)
        writers = []

        def is_being_read():
            try:
                writers.append(os.open(stat, os.O_WRONLY | os.O_NONBLOCK))
            except OSError:
                return False
            return True

        with subprocess.Popen([support.RECORDER, "--sysroot", root, "--all", "-d", "10ms", "-o", log],
                              stderr=subprocess.DEVNULL) as recorder:
            support.wait_until(is_being_read, "the read")
            stat.unlink()
            stat.write_text(STAT)
            time.sleep(0.6)
            os.write(writers[0], STAT.encode())
            os.close(writers[0])
        self.assertEqual(recorder.returncode, 0)
        self.assertIn("a read of /proc/4242/stat took", str(support.rows("SELECT * FROM notes", log)))
