"""Flips on QEMU's display with its real driver, held against what the kernel told flip_client.c."""

import unittest

import support
from vm import gpu, kernels, rig

# The kernel's own text comes from the main buffer, beside the recorder's instance.
# A request proves who made a first flip only if no earlier one can be missing, hence the sleep.
SCRIPT = """
    modprobe bochs
    fenceline-record --check >check
    T=/sys/kernel/tracing
    echo mono >$T/trace_clock
    echo 1 >$T/options/record-tgid
    echo 'drm:* syscalls:sys_enter_ioctl syscalls:sys_exit_ioctl' >$T/set_event
    fenceline-record -o run.fln -- sh -c 'sleep 0.3; exec flip_client' >truth.csv
    echo 0 >$T/tracing_on
    cat $T/trace >trace.txt
    basename $(readlink /sys/class/drm/card0/device) >device
"""


class Flips(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.results = rig.boot(cls, kernels.Kernel(kernels.CURRENT), SCRIPT, modules=["bochs"], icount=True, cpus=1,
                               programs=[support.program("flip_client")], qemu=["-device", "bochs-display"])

    def test_a_log_and_the_kernels_text_have_the_clients_flips_and_none_of_its_waits(self):
        truth = gpu.table(self.results / "truth.csv")
        self.assertEqual(len(truth), 20)
        for name, device in ("run.fln", (self.results / "device").read_text().strip()), ("trace.txt", None):
            with self.subTest(name):
                flips = support.query(f"SELECT * FROM flips WHERE seq BETWEEN {truth[0].seq} AND {truth[-1].seq} "
                                      f"AND ts_ns >= {truth[0].ts_ns} AND ts_ns < {truth[-1].ts_ns + 1000}",
                                      self.results / name)
                self.assertEqual([(f["seq"], f["ts_ns"] // 1000 * 1000, f["pid"], f["device"]) for f in flips],
                                 [(t.seq, t.ts_ns, t.pid, device) for t in truth])
                self.assertEqual(support.rows("SELECT text FROM notes WHERE source = 'flips'", self.results / name), [])

    def test_only_the_ioctls_that_end_in_an_event_are_recorded(self):
        self.assertEqual(support.query_value("SELECT count FROM event_counts WHERE name = 'sys_enter_ioctl'",
                                             self.results / "run.fln"), 40)

    def test_check_lists_the_events(self):
        self.assertRegex((self.results / "check").read_text(),
                         "flips: drm:drm_vblank_event_.*\n  requests for flips: syscalls:sys_enter_ioctl\n")
