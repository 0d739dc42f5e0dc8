"""Sensors, recorded from --sysroot trees that stand in for sysfs and /proc."""

import ctypes
import itertools
import os
import sys
import unittest

import support
from support import logfile

FIRST, SECOND = "0000:03:00.0", "0000:0a:00.0"
HWMON = "hwmon/hwmon4/"
AMDGPU = {
    "gpu_busy_percent": 97,
    "mem_info_vram_used": 17_000_000_000,
    HWMON + "freq1_input": 2_600_000_000,
    HWMON + "power1_input": 250_000_000,
    HWMON + "temp1_input": -5000,
}
IN_ACCESS = 1

# The recorded command. It overwrites files in one write, since sysfs never shows half a value.
CHANGER = """
import os, sys, time
for delay, path, text in zip(*[iter(sys.argv[1:])] * 3):
    time.sleep(float(delay))
    fd = os.open(path, os.O_WRONLY)
    os.write(fd, text.encode().ljust(os.fstat(fd).st_size, b"\\n"))
time.sleep(0.25)
"""


def fdinfo(client, *lines):
    return "".join(f"{line}\n" for line in ["pos:\t0", f"drm-client-id:\t{client}", *lines])


class SensorCase(unittest.TestCase):
    """Builds a tree, records it, and reads the result."""

    def setUp(self):
        directory = support.temp_dir(self)
        self.root = directory / "root[1]"
        self.log = directory / "run.fln"
        self.cards = 0
        (self.root / "proc").mkdir(parents=True)

    def write(self, directory, files):
        directory = self.root / directory
        for name, value in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(f"{value}\n")
        return directory

    def gpu(self, name, files, status="active", driver="amdgpu"):
        card = f"card{self.cards}"
        slot = f"\nPCI_SLOT_NAME={name}" if ":" in name else ""
        device = self.write(f"sys/devices/{name}", {
            "uevent": f"DRIVER={driver}{slot}", "power/runtime_status": status,
            f"drm/{card}/uevent": "", f"drm/renderD{128 + self.cards}/uevent": "",
            HWMON + "temp1_label": "edge", **files})
        for node, target in (card, device), (f"{card}-DP-1", device / "drm" / card):
            (self.root / "sys/class/drm" / node).mkdir(parents=True)
            (self.root / "sys/class/drm" / node / "device").symlink_to(target)
        self.cards += 1
        return device

    def client(self, pid, fd, text, node="renderD128", *, parent=1, start=1):
        stat = f"{pid} (game) S {parent}" + " 1" * 17 + f" {start}" + " 1" * 11
        process = self.write(f"proc/{pid}", {"stat": stat, f"fdinfo/{fd}": text})
        (process / "fd").mkdir(exist_ok=True)
        (process / "fd" / str(fd)).symlink_to(f"/dev/dri/{node}")
        return process / "fdinfo" / str(fd)

    def record(self, *changes, options=("-a",)):
        """Records while each (delay, path, text) is applied in turn."""
        return support.record("--sysroot", self.root, "-o", self.log, "-i", "20ms", *options, "--",
                              sys.executable, "-Sc", CHANGER, *itertools.chain(*changes))

    def readings(self):
        """Each sensor's successive different values, by (device, name[, client])."""
        found = {}
        for row in support.query("SELECT * FROM sensor_samples ORDER BY ts_ns", self.log):
            key = (row["device"], row["name"]) + ((row["client"],) if row["client"] else ())
            found.setdefault(key, []).append(row["value"])
        return {key: [value for value, _ in itertools.groupby(values)]
                for key, values in found.items()}

    def metrics(self):
        rows = support.query("SELECT * FROM metrics WHERE name LIKE 'sensor.%' AND scope = ''",
                             self.log)
        return {row["name"]: row["value"] for row in rows}

    def notes(self, source="sensors"):
        rows = support.rows(f"SELECT text FROM notes WHERE source = '{source}'", self.log)
        return "\n".join(text for (text,) in rows)

    def watch_reads(self, paths):
        """Returns a function that says whether anybody has read one of the files."""
        libc = ctypes.CDLL(None)
        fd = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if fd < 0:
            self.skipTest("needs inotify")
        events = os.fdopen(fd, "rb", buffering=0)
        self.addCleanup(events.close)
        for path in paths:
            self.assertGreater(libc.inotify_add_watch(fd, bytes(path), IN_ACCESS), 0)
        return lambda: bool(events.read(65536))


class SensorTest(SensorCase):
    def test_values_keep_their_size_and_sign_and_missing_files_give_no_rows(self):
        self.gpu(FIRST, AMDGPU)
        self.record()
        self.assertEqual(self.readings(), {
            (FIRST, "gpu_busy"): [97], (FIRST, "vram_used"): [17_000_000_000],
            (FIRST, "gpu_clock"): [2_600_000_000], (FIRST, "power"): [250_000_000],
            (FIRST, "temperature_edge"): [-5000]})
        self.assertEqual(self.metrics()["sensor.gpu_clock.mean"], 2.6e9)

    def test_a_failed_read_is_null_and_is_tried_again(self):
        device = self.gpu(FIRST, {"gpu_busy_percent": "?"})
        (device / HWMON / "freq1_input").mkdir()
        self.record((0.1, device / "gpu_busy_percent", 40))
        self.assertEqual(self.readings(),
                         {(FIRST, "gpu_busy"): [None, 40], (FIRST, "gpu_clock"): [None]})
        self.assertEqual(self.metrics(), {"sensor.gpu_busy.mean": 40, "sensor.gpu_busy.max": 40})

    def test_a_suspended_gpu_is_never_read(self):
        awake, asleep = self.gpu(FIRST, AMDGPU), self.gpu(SECOND, AMDGPU, "suspended")
        client = self.client(70, 5, fdinfo(1, "drm-engine-gfx:\t5 ns"), "renderD129")
        awake_was_read = self.watch_reads(awake / name for name in AMDGPU)
        asleep_was_read = self.watch_reads([client, *(asleep / name for name in AMDGPU)])
        self.record()
        check = support.record("--sysroot", self.root, "--check").stdout
        self.assertTrue(awake_was_read())
        self.assertFalse(asleep_was_read())
        self.assertEqual(self.readings()[SECOND, "gpu_clock"], [None])
        self.assertIn(f"{SECOND} (amdgpu, suspended): gpu_busy vram_used gpu_clock", check)

    def test_reading_follows_the_power_state(self):
        status = self.gpu(FIRST, AMDGPU, "suspended") / "power/runtime_status"
        self.record((0.1, status, "active"), (0.2, status, "suspending"))
        self.assertEqual(self.readings()[FIRST, "gpu_busy"], [None, 97, None])

    def test_an_idle_gpu_is_left_alone_until_somebody_uses_it(self):
        idle = {**AMDGPU, "gpu_busy_percent": 0}
        device = self.gpu(FIRST, {**idle, "power/control": "auto"})
        self.gpu(SECOND, {**idle, "power/control": "on"})
        self.gpu("0000:0b:00.0", {**AMDGPU, "power/control": "auto"})
        self.record((2.3, device / "mem_info_vram_used", 5))
        readings = self.readings()
        self.assertEqual(readings[FIRST, "gpu_busy"], [0, None, 0])
        self.assertEqual(readings[SECOND, "gpu_busy"], [0])
        self.assertEqual(readings["0000:0b:00.0", "gpu_busy"], [97])

    def test_each_of_several_gpus_has_its_own_metrics(self):
        self.gpu(FIRST, {"drm/card0/gt_act_freq_mhz": 2250}, driver="i915")
        self.gpu(SECOND, {"tile0/gt0/freq0/act_freq": 2400}, driver="xe")
        self.gpu("fb000000.gpu", {"devfreq/fb000000.gpu/cur_freq": 800_000_000}, "unsupported")
        self.record()
        self.assertEqual({name: value for name, value in self.metrics().items() if "max" in name}, {
            f"sensor.gpu_clock.{FIRST}.max": 2.25e9, f"sensor.gpu_clock.{SECOND}.max": 2.4e9,
            "sensor.gpu_clock.fb000000.gpu.max": 8e8})

    def test_a_client_counts_once_and_its_time_never_steps_back(self):
        def usage(gfx_ns, vram_kib):
            return fdinfo(7, f"drm-engine-gfx:\t{gfx_ns} ns", f"drm-memory-vram: \t{vram_kib} KiB",
                          "drm-engine-dec:\t5 ns", "drm-engine-dec:\t6 ns")

        self.gpu(FIRST, {})
        self.gpu(SECOND, {})
        path = self.client(70, 5, usage(900, 8))
        for twin in self.client(70, 6, ""), self.client(71, 5, "", "card0"):
            twin.unlink()
            os.link(path, twin)
        self.client(72, 5, fdinfo(7, "drm-engine-gfx:\t3 ns"), "renderD129")
        self.record((0.1, path, usage(800, 4)), (0.2, path, usage(950, 4)), (0.2, path, "pos:\t0"))
        self.assertEqual(self.readings(), {
            (FIRST, "engine_gfx", 7): [900, 950, None], (FIRST, "engine_dec", 7): [11, None],
            (FIRST, "memory_vram", 7): [8192, 4096, None], (SECOND, "engine_gfx", 7): [3]})
        self.assertEqual(support.query(
            "SELECT 1 FROM sensor_samples GROUP BY ts_ns, device, name HAVING count(*) > 1",
            self.log), [])
        self.assertEqual(self.metrics(), {})

    def test_only_watched_processes_are_clients(self):
        self.gpu(FIRST, {})
        watched = os.getpid()  # the counters source needs a process that exists
        for pid, client in (watched, 1), (watched + 1, 2):
            self.client(pid, 5, fdinfo(client, "drm-engine-gfx:\t3 ns"))
        (self.root / f"proc/{watched}/task/{watched}").mkdir(parents=True)
        self.record(options=("-p", watched))
        self.assertEqual(support.query("SELECT DISTINCT pid, client FROM sensor_samples", self.log),
                         [{"pid": watched, "client": 1}])

    def test_an_inherited_client_belongs_to_its_oldest_holder(self):
        self.gpu(FIRST, {})
        child = os.getpid()
        parent = child + 1  # pids have wrapped
        text = fdinfo(31, "drm-engine-gfx:\t9 ns")
        self.client(child, 14, text, parent=parent, start=900)
        self.client(parent, 14, text, start=800)
        self.client(parent, 15, fdinfo(32, "drm-engine-gfx:\t1 ns"), start=800)
        (self.root / f"proc/{child}/task/{child}").mkdir(parents=True)
        for options, clients in (("-a",), [31, 32]), (("-p", child), [31]):
            self.log.unlink(missing_ok=True)
            self.record(options=options)
            self.assertEqual(
                support.rows("SELECT DISTINCT pid, client FROM sensor_samples ORDER BY 2", self.log),
                [(parent, client) for client in clients])

    def test_engine_capacity_and_evicted_memory_are_kept(self):
        self.gpu(FIRST, {})
        self.client(70, 5, fdinfo(7, "drm-engine-capacity-video:\t2", "amd-evicted-vram:\t3 KiB",
                                  "amd-requested-vram:\t5 KiB"))
        self.record()
        self.assertEqual(self.readings(), {
            (FIRST, "capacity_video", 7): [2], (FIRST, "evicted_vram", 7): [3072],
            (FIRST, "requested_vram", 7): [5120]})
        self.assertEqual(self.notes("limit"), "")

    def test_a_client_with_too_many_values_leaves_a_note(self):
        self.gpu(FIRST, {})
        self.client(70, 5, fdinfo(7, *(f"drm-engine-e{i}:\t1 ns" for i in range(65))))
        self.record()
        self.assertEqual(len(self.readings()), 64)
        self.assertIn("process 70 are left out", self.notes("limit"))

    def test_an_adreno_has_the_clock_and_power_state_of_its_own_device(self):
        self.gpu("ae01000.display-controller", {}, "suspended", driver="msm_dpu")
        chip = self.write("sys/devices/3d00000.gpu", {
            "devfreq/3d00000.gpu/cur_freq": 680_000_000, "power/runtime_status": "active"})
        self.write("sys/bus/platform/drivers/adreno", {"uevent": ""})
        (self.root / "sys/bus/platform/drivers/adreno/3d00000.gpu").symlink_to(chip)
        self.record()
        self.assertEqual(self.readings(),
                         {("ae01000.display-controller", "gpu_clock"): [680_000_000]})

    def test_power_falls_back_to_the_file_that_works(self):
        device = self.gpu(FIRST, {HWMON + "power1_input": 7})
        (device / HWMON / "power1_average").mkdir()
        self.gpu(SECOND, {HWMON + "power1_input": 7, HWMON + "power1_average": 6})
        self.record()
        self.assertEqual(self.readings(), {(FIRST, "power"): [7], (SECOND, "power"): [6]})

    def test_energy_comes_from_the_counter_that_moves(self):
        for card in 0, 5:
            with self.subTest(card=card):
                self.setUp()
                device = self.gpu(FIRST, {HWMON + "energy1_input": card,
                                          HWMON + "energy2_input": 41_000_000_000}, driver="xe")
                self.record((0.1, device / HWMON / "energy2_input", 41_200_000_000))
                self.assertEqual(self.metrics(), {"sensor.energy.total": 200})

    def test_energy_that_stands_still_is_unknown(self):
        self.gpu(FIRST, {HWMON + "energy1_input": 5}, driver="xe")
        self.record()
        self.assertEqual(self.metrics(), {})
        self.assertIn(f"the energy of {FIRST} is unknown", self.notes())

    def test_rapl_energy_is_continuous_across_its_wrap(self):
        limit = 262_143_328_850
        zone = self.write("sys/class/powercap/intel-rapl:0", {
            "name": "package-0", "energy_uj": limit - 1_000_000, "max_energy_range_uj": limit})
        self.write("sys/class/powercap/intel-rapl:0:0", {"name": "core", "energy_uj": 9})
        self.record((0.1, zone / "energy_uj", 2_000_000))
        self.assertEqual(self.readings()["package-0", "cpu_energy"],
                         [limit - 1_000_000, limit + 2_000_000])
        self.assertEqual(self.metrics(), {"sensor.cpu_energy.package-0.total": 3})
        self.assertIn("package-0/core is unknown: its cpu_energy sensor stood still", self.notes())

    def test_many_cpus_take_turns(self):
        for cpu in range(256):
            self.write(f"sys/devices/system/cpu/cpufreq/policy{cpu}", {"scaling_cur_freq": 4200000})
        self.record()
        self.assertEqual(support.query_value(
            "SELECT count(*) = count(DISTINCT ts_ns) AND count(DISTINCT device) > 2"
            " FROM sensor_samples", self.log), 1)
        self.assertEqual(self.metrics(),
                         {"sensor.cpu_clock.mean": 4.2e9, "sensor.cpu_clock.max": 4.2e9})

    def test_gpu_energy_is_the_integral_of_power_unless_readings_are_missing(self):
        for watts, joules in ((100, 200, 100, 100), 400), ((100, None, 100, 100), None):
            self.log.write_bytes(logfile.write([], [
                dict(type="sensor", ts_ns=(1 + second) * 10**9, device=b"gpu", name=b"power",
                     unit=b"uW", valid=int(power is not None), value=(power or 0) * 10**6)
                for second, power in enumerate(watts)]))
            self.assertEqual(self.metrics().get("sensor.energy.total"), joules)

    def test_power_that_has_no_rows_for_part_of_the_run_is_not_taken_for_all_of_it(self):
        """The run lasts 100 s at 10 W, as the load's rows show."""
        for first, last, joules in (0, 50, None), (50, 100, None), (2, 98, 1000):
            with self.subTest(first=first, last=last):
                self.log.write_bytes(logfile.write([], [
                    dict(type="sensor", ts_ns=(1 + second) * 10**9, device=b"gpu", name=name,
                         unit=unit, valid=1, value=value)
                    for second in range(101)
                    for name, unit, value in ((b"gpu_busy", b"%", 50), (b"power", b"uW", 10**7))
                    if name != b"power" or first <= second <= last]))
                energy = self.metrics().get("sensor.energy.total")
                self.assertEqual(energy and round(energy), joules)
                self.assertEqual("cover less than 95%" in self.notes(), joules is None)

    def test_a_machine_without_sensors_hears_nothing_of_them(self):
        self.assertNotIn("sensors:", self.record().stderr)
        self.assertEqual(self.readings(), {})
        check = support.record("--sysroot", self.root, "--check").stdout
        self.assertIn("sensors: none found", check)

    def test_no_defaults_leaves_sensors_out(self):
        self.gpu(FIRST, AMDGPU)
        self.record(options=("--no-defaults",))
        self.assertEqual(self.readings(), {})
