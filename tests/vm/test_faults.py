"""One guest traces while a CPU and the GPU's driver go away, and then loses its power."""

import unittest

import support
from vm import gpu, kernels, rig

# The journal is told to wait ten minutes, so only the recorder's own syncing saves anything.
SCRIPT = f"""
    online=/sys/devices/system/cpu/cpu1/online
    mark() {{ taskset -c $1 sh -c 'echo "$0" >$(echo {gpu.MARKERS})' "$2"; }}
    start() {{
        rm -f /tmp/ready
        fenceline-record "$@" -- sh -c 'touch /tmp/ready; exec sleep 600' &
        until [ -e /tmp/ready ]; do sleep 0.1; done
    }}
    stop() {{ kill $!; wait $! || [ $? = 143 ]; }}

    start -o offline.fln --sched
    mark 1 before; echo 0 >$online; mark 0 during; sleep 0.5; echo 1 >$online; mark 1 after
    stop

    echo 0 >$online
    start -o late.fln
    echo 1 >$online; mark 1 late
    stop

    modprobe simulated_gpu
    start -o unloaded.fln
    gpu_load name=early,jobs=20,rate=200
    sleep 1
    kill -STOP $!
    gpu_load name=late,jobs=20,rate=200
    rmmod simulated_gpu
    kill -CONT $!
    sleep 0.5
    mark 0 after
    stop
    ls /sys/kernel/tracing/instances >instances

    modprobe virtio_blk; modprobe crc32c_generic; modprobe ext4
    mkdir /disk
    mount -t ext4 -o commit=600 /dev/vda /disk
    start -o /disk/cut.fln
    for n in 1 2 3 4 5; do mark 0 "old $n"; done
    sleep 6
    touch ready
    sleep 600
"""


class Faults(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        kernel = kernels.Kernel("6.12")
        image = support.temp_dir(cls) / "disk.img"
        support.run(kernels.tool("mke2fs"), "-q", "-t", "ext4", image, "16M")
        with rig.Guest(cls, kernel, SCRIPT, programs=[support.program("gpu_load")],
                       modules=[kernel.build_module(gpu.MODULE), "virtio_blk", "crc32c_generic",
                                "ext4"],
                       qemu=["-drive", f"file={image},format=raw,if=virtio"]) as guest:
            guest.wait_for("ready")
            guest.check_kernel()
        cls.results = guest.results
        support.run(kernels.tool("e2fsck"), "-y", "-E", "journal_only", image, status=None)
        support.run(kernels.tool("debugfs"), "-R", "dump cut.fln cut.fln", image, cwd=cls.results)

    def query(self, sql, name):
        return support.rows(sql, self.results / name)

    def markers(self, name):
        return [text for (text,) in self.query("SELECT text FROM markers ORDER BY ts_ns", name)]

    def test_cpu_that_goes_offline_loses_no_event(self):
        self.assertEqual(self.markers("offline.fln"), ["before", "during", "after"])
        self.assertEqual(self.query("SELECT * FROM gaps WHERE source = 'trace'", "offline.fln"), [])

    def test_cpu_that_comes_online_is_traced(self):
        self.assertEqual(self.markers("late.fln"), ["late"])

    def test_recording_outlives_the_driver(self):
        self.assertEqual(self.query("SELECT count(*) FROM gpu_jobs WHERE process = 'early' AND "
                                    "status = 'complete'", "unloaded.fln"), [(20,)])
        self.assertEqual(self.markers("unloaded.fln"), ["after"])
        self.assertEqual((self.results / "instances").read_text(), "")

    def test_events_that_go_with_the_driver_leave_a_gap(self):
        self.assertTrue(self.query("SELECT * FROM gaps WHERE source = 'trace'", "unloaded.fln"))

    def test_power_cut_keeps_what_is_a_few_seconds_old(self):
        self.assertEqual(self.markers("cut.fln"), [f"old {n}" for n in range(1, 6)])
        self.assertEqual(self.query("SELECT complete FROM runs", "cut.fln"), [(0,)])
