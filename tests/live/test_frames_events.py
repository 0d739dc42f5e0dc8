"""Which tracepoints the recorder adds for --frames and for flips."""

import unittest

import support

ENABLED = ("sh", "-c", f"cat {support.TRACEFS}/instances/fenceline-$PPID/set_event")


class Events(unittest.TestCase):
    def setUp(self):
        support.require_tracefs()
        support.require_host_pids()
        self.dir = support.temp_dir(self)

    def record(self, *options):
        return support.record("-o", self.dir / "run.fln", "--keep-root", *options, "--", *ENABLED)

    def test_frames_add_scheduling_without_complaint_unless_defaults_are_off(self):
        result = self.record("--frames")
        self.assertIn("sched:sched_switch", result.stdout)
        self.assertNotIn("trace: no GPU job", result.stderr)
        self.assertNotIn("--deps", result.stderr)
        self.assertNotIn("sched:sched_switch", self.record("--frames", "--no-defaults", "-t", "task:*").stdout)

    def test_ioctls_are_traced_only_with_a_display(self):
        if not (support.TRACEFS / "events/syscalls/sys_enter_ioctl").exists():
            self.skipTest("this kernel has no events for system calls")
        (self.dir / "sys").mkdir()
        for name in ("proc", "sys/kernel", "sys/devices"):
            (self.dir / name).symlink_to(f"/{name}")
        for connector, status, expected in (("DP-1", "disconnected", False), ("Writeback-1", "unknown", False),
                                            ("DP-2", "connected", True)):
            folder = self.dir / f"sys/class/drm/card0-{connector}"
            folder.mkdir(parents=True)
            (folder / "status").write_text(f"{status}\n")
            with self.subTest(connector):
                self.assertEqual("sys_enter_ioctl" in self.record("--sysroot", self.dir).stdout, expected)
