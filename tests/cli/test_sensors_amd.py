"""amdgpu's gpu_metrics, and the sysfs trees of real GPUs.

The offsets and bit numbers are those of the kernel's kgd_pp_interface.h and amdgpu_smu.h.
"""

import json
import struct
import sys
import tarfile

import support
from cli.test_sensors import FIRST, SECOND, SensorCase

SIZES = {(1, 0): 80, (1, 1): 96, (1, 2): 104, (1, 3): 120, (1, 4): 288, (1, 5): 360, (1, 6): 1664,
         (1, 7): 2208, (1, 8): 3872, (2, 0): 120, (2, 1): 120, (2, 2): 128, (2, 3): 152,
         (2, 4): 168, (3, 0): 264}
REPLACER = """
import os, sys, time
time.sleep(0.15)
for path in sys.argv[1:]:
    os.write(os.open(path, os.O_WRONLY), open(path + ".next", "rb").read())
time.sleep(0.25)
"""


def table(version, *fields):
    """Each field is (offset, struct's code, value). The others are not supplied."""
    data = bytearray(b"\xff" * SIZES[version])
    struct.pack_into("=HBB", data, 0, len(data), *version)
    for offset, code, value in fields:
        struct.pack_into("=" + code, data, offset, value)
    return data


def tagged(ppt):
    """Version 1.9: two clocks (id 33, u16), a field that we skip, and the PPT counter (id 11)."""
    body = struct.pack("=iQHHQQQI", 3, 2 << 20 | 33 << 10 | 2, 900, 1, 6 << 20 | 8 << 10 | 1, 5,
                       4 << 20 | 11 << 10 | 1, ppt)
    return struct.pack("=HBB", 4 + len(body), 1, 9) + body


class GpuMetricsTest(SensorCase):
    def add(self, name, data):
        path = self.gpu(name, {}) / "gpu_metrics"
        path.write_bytes(data)
        return path

    def of(self, device):
        return {key[1]: values for key, values in self.readings().items() if key[0] == device}

    def findings(self):
        report = json.loads(support.fenceline("report", "--json", self.log).stdout)
        return [f["text"] for f in report["findings"] if f["kind"] == "gpu_throttled"]

    def test_flags_of_each_version(self):
        cases = {  # the offsets of the clock and of throttle_status, and the reasons
            (1, 0): (40, 68, None), (1, 1): (40, 68, None), (1, 2): (40, 68, None),
            (1, 3): (40, 68, None), (1, 4): (240, 40, None), (1, 5): (312, 104, None),
            (2, 0): (68, 112, None), (2, 1): (64, 108, [1 << 32]), (2, 2): (64, 108, None),
            (2, 3): (64, 108, None), (2, 4): (64, 108, None)}
        for version, (clock, status, _) in cases.items():
            self.add(f"v{version[0]}.{version[1]}",
                     table(version, (clock, "H", 900), (status, "I", 1 << 5)))
        self.record()
        readings = self.readings()
        for version, (_, _, reasons) in cases.items():
            device = f"v{version[0]}.{version[1]}"
            self.assertEqual([readings.get((device, name)) for name in
                              ("gpu_clock", "throttled", "throttle_reasons", "power")],
                             [[900_000_000], [100], reasons, None], device)
        self.assertIn("7 more GPUs were throttled too.", self.findings())

    def test_a_counter_shows_throttling_only_when_it_grows(self):
        cases = {"v1.9": (tagged(7), tagged(8), 1 << 0)}
        for version, offset, bit in ((1, 6), 40, 0), ((1, 7), 52, 32), ((1, 8), 60, 34), (
                (3, 0), 236, 5):
            cases[f"v{version[0]}.{version[1]}"] = (
                table(version, (offset, "I", 7)), table(version, (offset, "I", 8)), 1 << bit)
        paths = [self.add(name, before) for name, (before, _, _) in cases.items()]
        for path, (_, after, _) in zip(paths, cases.values()):
            path.with_suffix(".next").write_bytes(after)
        support.record("--sysroot", self.root, "-o", self.log, "-i", "20ms", "--",
                       sys.executable, "-Sc", REPLACER, *paths)
        readings = self.readings()
        for name, (_, _, bits) in cases.items():
            self.assertEqual(readings[name, "throttle_reasons"][-2:], [bits, 0], name)
        self.assertEqual(readings["v1.9", "gpu_clock"], [900_000_000])

    def test_the_report_says_why_a_steam_deck_was_throttled(self):
        self.add(FIRST, table((2, 4), (108, "I", 0b100010), (120, "Q", 1 << 5 | 1 << 32)))
        self.record()
        self.assertEqual(self.findings(), [
            "The GPU reported being throttled in 100% of its readings: by its power limit in 100%,"
            " by heat in 100%."])
        self.assertEqual(self.metrics()["sensor.throttled_current.mean"], 0)
        self.assertNotIn("sensor.throttle_reasons.mean", self.metrics())

    def test_an_unknown_or_damaged_table_gives_a_note_and_no_figures(self):
        self.add(FIRST, struct.pack("=HBB", 120, 4, 0) + bytes(116))
        self.add(SECOND, table((1, 3), (112, "Q", 1))[:-1])
        self.record()
        self.assertEqual(self.readings(), {})
        self.assertIn(f"{FIRST} has an unknown layout (version 4.0)", self.notes())
        self.assertIn(f"{SECOND} is damaged", self.notes())

    def test_real_tables(self):
        """The expected values were read from the files with od."""
        self.add(FIRST, support.shared_data("sensors/gpu_metrics-apu.bin").read_bytes())
        self.add(SECOND, support.shared_data("sensors/gpu_metrics-card.bin").read_bytes())
        self.record()
        for device, expected in {
            FIRST: {"power_cpu": 9_235_000, "power_soc": 1_083_000, "power_gfx": 6_161_000,
                    "temperature_edge": 81_750, "throttle_reasons": 96, "throttled_power": 100,
                    "throttled_thermal": 0},
            SECOND: {"gpu_busy": 64, "power": 33_000_000, "gpu_clock": 2_173_000_000,
                     "memory_clock": 1_000_000_000, "temperature_junction": 49_000, "throttled": 0},
        }.items():
            found = self.of(device)
            self.assertEqual({name: found[name][0] for name in expected}, expected)

    def test_the_trees_of_real_gpus(self):
        top = support.temp_dir(self)
        with tarfile.open(support.shared_data("sensors/lact-sysroots.tar.gz")) as archive:
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)
            archive.extractall(top)
        trees = sorted(top.iterdir())
        self.assertEqual(len(trees), 26)
        for tree in trees:
            with self.subTest(tree.name):
                self.log = tree / "run.fln"
                support.record("--sysroot", tree, "-o", self.log, "--", "true")
                self.check_tree(tree)

    def check_tree(self, tree):
        found = {name: values[-1] for (_, name), values in self.readings().items()}
        for name, file in ("gpu_busy", "gpu_busy_percent"), ("power", "power1_average"), (
                "gpu_clock", "freq1_input"), ("vram_used", "mem_info_vram_used"):
            texts = [path.read_text().strip("\0\n") for path in tree.glob(f"sys/devices/**/{file}")]
            if texts and texts[0]:
                self.assertEqual(found[name], int(texts[0]), name)
        self.assertNotEqual(found.get("energy"), 0)
        if "energy" in found:
            self.assertNotIn("sensor.energy.total", self.metrics())
        if not any(tree.glob("sys/devices/**/gpu_metrics")):
            self.assertNotIn("throttled", found)
        elif tree.name == "rx7600s":
            self.assertEqual(found["throttle_reasons"], 1 << 36)
            self.assertIn("the report of heat may be false", self.findings()[0])
        else:
            self.assertEqual((found["throttled"], self.findings()), (0, []))
