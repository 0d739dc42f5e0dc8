"""A sensor whose read blocks holds up nothing else."""

import fcntl
import os
import signal
import subprocess
import time

import support
from cli.test_sensors import AMDGPU, FIRST, HWMON, SensorCase, fdinfo


class SlowSensorTest(SensorCase):
    def block(self, path):
        """Makes every open of the file wait for a lease. Closing the result gives it up."""
        self.addCleanup(signal.signal, signal.SIGIO, signal.signal(signal.SIGIO, signal.SIG_IGN))
        lease = os.fdopen(os.open(path, os.O_RDONLY))
        self.addCleanup(lease.close)
        try:
            fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            self.skipTest(f"needs file leases: {error}")
        return lease

    def times(self, name):
        return [ts for (ts,) in support.rows(
            f"SELECT ts_ns FROM sensor_samples WHERE name = '{name}' AND value IS NOT NULL"
            " ORDER BY 1", self.log)]

    def test_the_run_goes_on_and_ends_while_reads_are_blocked(self):
        device = self.gpu(FIRST, {**AMDGPU, "gpu_metrics": ""})
        self.block(device / HWMON / "power1_input")
        self.block(device / "gpu_metrics")
        self.block(self.client(70, 5, fdinfo(1, "drm-engine-gfx:\t5 ns")))
        self.record()
        self.assertEqual(self.readings()[FIRST, "power"], [None])
        self.assertGreater(len(self.times("temperature_edge")), 2)
        self.assertNotIn("sensor.energy.total", self.metrics())
        for name in f"power of {FIRST} (power1_input)", f"gpu_metrics of {FIRST}", "DRM clients":
            self.assertIn(f"{name} is slow", self.notes())

    def test_a_late_reading_has_the_time_at_which_it_returned(self):
        lease = self.block(self.gpu(FIRST, AMDGPU) / HWMON / "power1_input")
        with subprocess.Popen(
                [support.RECORDER, "--sysroot", self.root, "-o", self.log, "-i", "20ms", "--",
                 "sh", "-c", "sleep 0.4; echo; cat; sleep 0.3"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
            recorder.stdout.readline()
            released_ns = time.monotonic_ns()
            lease.close()
            recorder.communicate()
        self.assertEqual(recorder.returncode, 0)
        self.assertGreater(self.times("power")[0], released_ns)
        self.assertGreater(sum(ts < released_ns for ts in self.times("temperature_edge")), 2)
        self.assertEqual(self.readings()[FIRST, "power"], [None, 250_000_000])
        self.assertNotIn("sensor.energy.total", self.metrics())
        self.assertIn("cover less than 95% of the run", self.notes())
        support.fenceline("verify", self.log)
