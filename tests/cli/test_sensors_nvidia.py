"""NVIDIA's sensors, from the stand-in for NVML in tests/nvml."""

import os

import support
from cli.test_sensors import SensorCase
from support import logfile

ADDRESS, HIDDEN = "0000:cb:00.0", "0000:db:00.0"
LIBRARY = support.BUILD / "tests" / "nvml"
READINGS = {"gpu_busy": 100, "memory_busy": 3, "gpu_clock": 1_980_000_000, "memory_clock": 3_201_000_000,
            "power": 312_500_000, "temperature_gpu": 41_000, "vram_used": 9_000_000_000, "clock_reasons": 1,
            "throttled": 0, "throttled_power": 0, "throttled_thermal": 0, "throttled_other": 0, "processes": 2}


class Nvidia(SensorCase):
    def setUp(self):
        super().setUp()
        self.calls = self.log.with_name("calls")

    def card(self, address=ADDRESS, status="active"):
        device = self.write(f"sys/devices/{address}", {"uevent": f"DRIVER=nvidia\nPCI_SLOT_NAME={address}",
                                                       "power/runtime_status": status})
        (self.root / "sys/bus/pci/drivers/nvidia").mkdir(parents=True, exist_ok=True)
        (self.root / "sys/bus/pci/drivers/nvidia" / address).symlink_to(device)
        return device

    def environment(self, **settings):
        return {**os.environ, "LD_LIBRARY_PATH": str(LIBRARY), "NVML_CALLS": str(self.calls), **settings}

    def run_with(self, *command, options=("--frames",), before=(), **settings):
        return support.run(*before, support.RECORDER, "--sysroot", self.root, "-o", self.log, "-i", "20ms", *options,
                           "--", *(command or ("sleep", "0.1")), env=self.environment(**settings))

    def of_devices(self):
        return {(device, name): value for device, name, value in support.rows(
            "SELECT device, name, value FROM sensor_samples WHERE pid IS NULL AND value IS NOT NULL", self.log)}

    def assert_complete(self):
        self.assertEqual(self.of_devices(), {(ADDRESS, name): value for name, value in READINGS.items()})

    def test_readings_have_the_usual_units_and_idle_is_no_throttling(self):
        self.card()
        self.card(HIDDEN)
        self.run_with()
        self.assert_complete()
        calls = self.calls.read_text().splitlines()
        self.assertEqual(({call.split()[1] for call in calls}, calls.count("nvmlInit_v2 worker")), ({"worker"}, 1))
        self.assertNotIn("missing", self.notes())

    def test_a_gpu_with_a_drm_node_is_read_once(self):
        self.gpu(ADDRESS, {}, driver="nvidia")
        self.card()
        self.run_with()
        self.assert_complete()
        self.assertEqual(self.calls.read_text().count("ByPciBusId"), 1)

    def test_without_sysfs_the_library_gives_the_address(self):
        self.write("dev", {"nvidia3": "", "nvidiactl": ""})
        self.run_with()
        self.assert_complete()

    def test_processes_are_listed_once_each_and_named(self):
        self.card()
        self.write("proc", {"2/stat": "2 (kthreadd) S 0" + " 1" * 29, "4000002/comm": "trainer"})
        self.run_with()
        self.assertEqual(support.rows("SELECT DISTINCT pid, client, name, value FROM sensor_samples "
                                      "WHERE pid NOT NULL ORDER BY 1", self.log),
                         [(4000001, None, "memory_vram", 5_000_000_000), (4000002, None, "memory_vram", None)])
        tasks = [record for record in logfile.read(self.log.read_bytes()) if record["type"] == "task"]
        self.assertIn((4000002, b"trainer"), [(task["pid"], task["name"]) for task in tasks])

    def test_a_pid_namespace_gets_only_their_number(self):
        unshare = (support.require_tool("unshare"), "--pid", "--fork", "--mount-proc")
        if support.run(*unshare, "true", status=None).returncode:
            self.skipTest("may not make a pid namespace")
        self.card()
        self.run_with(before=unshare)
        self.assert_complete()
        self.assertEqual(support.rows("SELECT * FROM sensor_samples WHERE pid NOT NULL", self.log), [])

    def test_reasons_fall_into_kinds(self):
        self.card()
        for reasons, kinds in ((0x102, []), (0x5, ["power"]), (0x48, ["thermal"]), (0x8, ["other"]),
                               (0xa8, ["power", "thermal"])):
            with self.subTest(reasons=reasons):
                self.run_with(NVML_REASONS=str(reasons))
                self.assertCountEqual([name for (_, name), value in self.of_devices().items()
                                       if name.startswith("throttled") and value],
                                      ["throttled"] * bool(kinds) + [f"throttled_{kind}" for kind in kinds])
                report = support.fenceline("report", self.log).stdout
                self.assertEqual("by heat in 100%" in report, "thermal" in kinds)

    def test_nothing_is_loaded_without_a_driver_or_without_frames(self):
        self.assertNotIn("NVIDIA", self.run_with().stderr)
        self.card()
        self.run_with(options=())
        self.assertFalse(self.calls.exists())

    def test_a_suspended_gpu_is_left_alone_until_it_wakes(self):
        status = self.card(status="suspended") / "power/runtime_status"
        self.run_with()
        support.record("--check", "--sysroot", self.root, env=self.environment())
        self.assertFalse(self.calls.exists())
        self.run_with("sh", "-c", 'echo active >"$0"; sleep 0.3', status)
        self.assert_complete()

    def test_a_library_that_fails_leaves_one_note(self):
        self.card()
        self.card(HIDDEN)
        self.assertEqual(self.run_with(NVML_INIT="9").stderr.count("NVML did not start: Driver Not Loaded"), 1)
        self.assertEqual(self.of_devices(), {})

    def test_a_library_that_hangs_holds_nothing_up(self):
        self.card()
        self.run_with(NVML_INIT_MS=str(2000 * support.TIMEOUT_S))
        self.assertIn(f"NVML for {ADDRESS} is slow", self.notes())

    def test_check_lists_what_it_gives(self):
        self.card()
        self.card(HIDDEN)
        text = support.record("--check", "--sysroot", self.root, env=self.environment()).stdout
        self.assertIn(f"NVML for {ADDRESS}: gpu_busy memory_busy gpu_clock", text)
        self.assertIn(f"NVML for {HIDDEN}: unavailable: this process may not use it", text)
