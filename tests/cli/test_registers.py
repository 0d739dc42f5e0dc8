"""Registers, read from --sysroot trees. The recorded command changes them, as hardware would."""

import csv
import os
import sys
import time
import unittest

import support
from support import logfile

GPU = "0000:03:00.0"
GUID = 0x87b6fef1
STATUS = f"sys/bus/pci/devices/{GPU}/power/runtime_status"
GPU_CONFIG = f"pcicfg/address={GPU},config1=0x40,width=32,name=gpu"
POKE = """
import os, sys
for path, offset, data in zip(*[iter(sys.argv[1:])] * 3):
    os.pwrite(os.open(path, os.O_WRONLY), bytes.fromhex(data), int(offset))
"""


def word(value, bits=64):
    return value.to_bytes(bits // 8, "little")


class Machine(unittest.TestCase):
    """Four CPUs that alternate between two sockets, and a GPU."""

    def setUp(self):
        self.work = support.temp_dir(self)
        self.root, self.log = self.work / "root", self.work / "run.fln"
        (self.root / "proc").mkdir(parents=True)
        self.put("sys/devices/system/cpu/online", b"0-3\n")
        for cpu in range(4):
            self.put(f"sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id",
                     b"%d\n" % (1 - cpu % 2))
            self.put(f"dev/cpu/{cpu}/msr", bytes(4096))
        self.gpu = self.add_device(GPU, 0x1002, 0x73bf)
        self.put(STATUS, b"active\n")
        self.put(f"{self.gpu}/config", word(7, 32), 0x40)

    def put(self, path, data, offset=0):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
        with open(target, "r+b") as file:
            file.seek(offset)
            file.write(data)

    def add_device(self, address, vendor, device):
        path = f"sys/bus/pci/devices/{address}"
        self.put(f"{path}/vendor", b"0x%04x\n" % vendor)
        self.put(f"{path}/device", b"0x%04x\n" % device)
        self.put(f"{path}/config", word(vendor | device << 16 | 2 << 32).ljust(4096, b"\0"))
        return path

    def add_region(self, number, guid=GUID):
        self.put(f"sys/class/intel_pmt/telem{number}/guid", b"0x%x\n" % guid)
        self.put(f"sys/class/intel_pmt/telem{number}/telem", bytes(8192))
        return f"sys/class/intel_pmt/telem{number}/telem"

    def poke(self, *changes):
        """A command that writes each (path, data, offset)."""
        return [sys.executable, "-Sc", POKE, *(arg for path, data, offset in changes
                                               for arg in (self.root / path, offset, data.hex()))]

    def record(self, *events, command=("true",), options=("-i", "1h"), status=0):
        """By default there are two readings: one before the command and one after."""
        return support.record("--sysroot", self.root, "--no-defaults", "-o", self.log, *options,
                              *(arg for event in events for arg in ("-e", event)), "--", *command,
                              status=status, cwd=self.root)

    def values(self):
        """{(name, instance): [value, ...]}"""
        found = {}
        for row in support.query("SELECT * FROM register_samples ORDER BY ts_ns", self.log):
            value = row["value"] and row["value"] % 2**64
            found.setdefault((row["name"], row["instance"]), []).append(value)
        return found

    def metrics(self):
        rows = support.query("SELECT * FROM metrics WHERE name LIKE 'register.%'", self.log)
        return {row["name"]: row["value"] for row in rows}

    def records(self):
        return list(logfile.read(self.log.read_bytes()))


class Readings(Machine):
    def test_msr_examples_on_two_sockets(self):
        for cpu in range(4):
            self.put(f"dev/cpu/{cpu}/msr", word(30 + cpu), 0x34)
            self.put(f"dev/cpu/{cpu}/msr", word(1000), 0x10)
        named = "MSR_EVENT:msr=0x10:type=FREERUN:scope=package"
        self.record("package_msr/config=0x34,config1=0,name=SMI_COUNT",
                    "thread_msr/config=0x10,config1=1,name=TSC_DELTA",
                    "thread_msr/config=0x10,config1=0,name=TSC", named,
                    command=self.poke(*((f"dev/cpu/{cpu}/msr", word(1100 + cpu), 0x10)
                                        for cpu in range(4))))
        self.assertEqual(self.values(), {
            ("SMI_COUNT", "socket0"): [31, 31], ("SMI_COUNT", "socket1"): [30, 30],
            (named, "socket0"): [101], (named, "socket1"): [100],
            **{("TSC_DELTA", f"cpu{cpu}"): [100 + cpu] for cpu in range(4)},
            **{("TSC", f"cpu{cpu}"): [1000, 1100 + cpu] for cpu in range(4)}})
        self.assertEqual(self.metrics(), {"register.TSC_DELTA": 406, f"register.{named}": 201})

    def test_pcicfg_example_reads_each_intel_function(self):
        for address, vendor, value in (("0000:7f:0a.0", 0x8086, 5), ("0000:ff:0a.0", 0x8086, 6),
                                       ("0000:01:00.0", 0x1022, 9)):
            self.put(self.add_device(address, vendor, 0xe20) + "/config", word(value, 32), 0x180)
        self.record("pcicfg/config=0xe20,config1=0x180,config2=0x0,width=32,name=CHANERR_INT",
                    "pcicfg/config=0xe20,vendor=0x1022,config1=0x180,width=16,name=amd")
        self.assertEqual(self.values(), {("CHANERR_INT", "0000:7f:0a.0"): [5, 5],
                                         ("CHANERR_INT", "0000:ff:0a.0"): [6, 6],
                                         ("amd", "0000:01:00.0"): [9, 9]})

    def test_mmio_example_joins_both_membar_pieces(self):
        config = self.add_device("0000:7e:00.1", 0x8086, 0x3451) + "/config"
        self.put(config, word(0xe0000003, 32), 0xd0)
        self.put(config, word(0xfffff805, 32), 0xd8)
        address = (3 << 23 | 5 << 12) + 0x22808
        self.put("dev/mem", word(40), address)
        self.record("mmio/config=0x3451,config1=0x22808,config2=1,config3=0x171D0000D0,"
                    "config4=0x0c0b0000d8,width=64",
                    command=self.poke(("dev/mem", word(2**40 + 40), address)))
        self.assertEqual(self.values(), {
            ("mmio/deviceID 0x3451/offset 0x22808/membar_bits1 0x171d0000d0/"
             "membar_bits2 0xc0b0000d8/width 0x40/freerun", "0000:7e:00.1"): [2**40]})

    def test_pmt_example_reads_each_region_in_order(self):
        for number in (10, 2):
            self.put(self.add_region(number), word(number << 32 | 0xffffffff), 8 * 770)
        self.add_region(3, guid=1)
        name = "Temperature_histogram_range_5_(50.5-57.5C)_counter_for_core_0"
        self.record(f'pmt/config=0x87b6fef1,config1=770,config2=0,config3=32,config4=63,name="{name}"')
        self.assertEqual(self.values(), {(name, "telem2"): [2, 2], (name, "telem10"): [10, 10]})
        self.assertEqual([r["instance"] for r in self.records() if r["type"] == "series"
                          and r["family"] == b"pmt"], [b"telem2", b"telem10"])

    def test_changes_are_right_across_a_wrap(self):
        places = {"config16": (f"{self.gpu}/config", 0x82, 16),
                  "bar16": (f"{self.gpu}/resource5", 0x1002, 16),
                  "bar32": (f"{self.gpu}/resource5", 0x1004, 32),
                  "pmt48": (self.add_region(0), 9, 48),
                  "msr32": ("dev/cpu/1/msr", 0x611, 32), "msr64": ("dev/cpu/1/msr", 0x10, 64)}
        self.put(f"{self.gpu}/resource5", bytes(8192))
        for path, offset, bits in places.values():
            self.put(path, word(2**bits - 3, bits), offset)
        self.record(f"pcicfg/address={GPU},config1=0x82,config2=1,width=16,name=config16",
                    f"mmio/address={GPU},bar=5,config1=0x1002,config2=1,width=16,name=bar16",
                    f"mmio/address={GPU},bar=5,config1=0x1004,config2=1,width=32,name=bar32",
                    f"pmt/config={GUID},config1=1,config2=1,config3=8,config4=55,name=pmt48",
                    "package_msr/config=0x611,config1=1,width=32,name=msr32",
                    "package_msr/config=0x10,config1=1,name=msr64",
                    command=self.poke(*((path, word(4, bits), offset)
                                        for path, offset, bits in places.values())))
        self.assertEqual(self.metrics(), {f"register.{name}": 7 for name in places})

    def test_all_64_bits_reach_sqlite_and_csv(self):
        value = 0xfedcba9876543211
        self.put(f"{self.gpu}/config", word(value), 0x40)
        self.record(f"pcicfg/address={GPU},config1=0x40,width=64")
        row = support.export(self, self.log).execute("SELECT * FROM register_samples").fetchone()
        self.assertEqual((row["value"], row["raw"], row["raw_hex"]),
                         (value - 2**64, value - 2**64, hex(value)))
        support.fenceline("export", self.log, "--csv", self.work / "csv")
        with open(self.work / "csv" / "register_samples.csv", newline="") as file:
            row = next(csv.DictReader(file))
        self.assertEqual((row["value"], row["raw"]), (str(value), str(value)))

    def test_register_in_two_groups_counts_once(self):
        event = f"{GPU_CONFIG},config2=1"
        (self.work / "list").write_text(f"{event}\n;\n{event}\n")
        self.record(options=("--event-list", self.work / "list", "-i", "1h"),
                    command=self.poke((f"{self.gpu}/config", word(10, 32), 0x40)))
        self.assertEqual(self.values(), {("gpu", GPU): [3]})

    def test_live_readings_are_settled_before_the_next_poll(self):
        self.record(GPU_CONFIG, command=("sleep", "0.7"), options=("-i", "200ms", "--live"))
        records = self.records()
        polls = [at for at, record in enumerate(records) if record["type"] == "poll"]
        # The first and the last poll belong to the start and the stop, and the last but one may be cut short.
        self.assertGreater(len(polls), 3)
        for begin, end in zip(polls[1:-2], polls[2:-1]):
            (reading,) = (record for record in records[begin:end] if record["type"] == "register")
            self.assertGreater(max(record["ts_ns"] for record in records[begin:end] if record["type"] == "watermark"),
                               reading["ts_ns"])


class Trouble(Machine):
    def test_unreadable_register_stops_the_command_from_starting(self):
        (self.root / "dev/cpu/2/msr").unlink()
        os.truncate(self.root / self.gpu / "config", 64)
        self.add_region(0)
        cases = {"thread_msr/config=0x10": "modprobe msr", GPU_CONFIG: "CAP_SYS_ADMIN",
                 "pcicfg/config=0x73bf,width=32": "vendor=",
                 f"mmio/address={GPU},bar=1,width=32": "lspci -v",
                 f"mmio/address={GPU},config3=0x041c040010,width=32": "membar",
                 "pmt/config=1,config4=63": "modprobe pmt_telemetry",
                 f"pmt/config={GUID},config1=1024,config4=63": "beyond the region",
                 "package_msr/config=1,name=a/,package_msr/config=2,name=a/": "rename"}
        for event, remedy in cases.items():
            with self.subTest(event):
                result = self.record(event, command=("touch", "ran"), status=125)
                self.assertIn(remedy, result.stderr)
                self.assertFalse((self.root / "ran").exists())

    def test_bus_error_is_null(self):
        self.put(f"{self.gpu}/resource0", word(9))
        result = self.record(f"mmio/address={GPU},bar=0,width=32,name=r",
                             command=("truncate", "-s0", f"{self.gpu}/resource0"))
        self.assertEqual(self.values(), {("r", GPU): [9, None]})
        self.assertIn("bus error", result.stderr)

    def test_device_that_stops_answering_is_null(self):
        self.put(f"{self.gpu}/config", word(2**32 - 1, 32), 0x40)
        self.record(GPU_CONFIG, command=self.poke((f"{self.gpu}/config", b"\xff" * 256, 0)))
        self.assertEqual(self.values(), {("gpu", GPU): [2**32 - 1, None]})

    def test_suspended_device_is_not_touched(self):
        self.put(STATUS, b"suspended\n")
        (self.root / self.gpu / "config").unlink()  # Opening it would be an error.
        self.assertIn("runtime-suspended", self.record(GPU_CONFIG).stderr)
        self.assertEqual(self.values(), {("gpu", GPU): [None, None]})

    def test_first_read_that_never_ends_holds_up_nothing(self):
        (self.root / "dev/cpu/2/msr").unlink()
        os.mkfifo(self.root / "dev/cpu/2/msr")
        started = time.monotonic()
        self.record("thread_msr/config=0x10,config1=1,name=r", command=("sleep", "0.3"),
                    options=("-i", "30ms"))
        self.assertLess(time.monotonic() - started, 10)
        self.assertEqual({instance for _, instance in self.values()}, {"cpu0", "cpu1", "cpu3"})
        self.assertGreater(len(self.values()["r", "cpu3"]), 1)
        self.assertGreater(support.query_value(
            "SELECT count(*) FROM gaps WHERE source = 'registers'", self.log), 1)
        self.assertEqual(self.metrics(), {})

    def test_read_that_sticks_at_the_end_does_not_delay_the_last_sample_of_threads(self):
        (self.root / "proc").rmdir()
        (self.root / "proc").symlink_to("/proc")
        support.record("--sysroot", self.root, "-o", self.log, "-i", "1h", "-e", GPU_CONFIG, "--",
                       "sh", "-c", f"mkfifo fifo; mv fifo {STATUS}", cwd=self.root)
        kinds = [record["type"] for record in self.records() if record["type"] in ("thread", "gap")]
        self.assertEqual(kinds[-2:], ["thread", "gap"])

    def test_slow_read_is_a_gap_and_keeps_the_watermark(self):
        stall = (f"mkfifo fifo; ln fifo held; mv fifo {STATUS}; sleep 0.3; exec 3<>held; "
                 f"echo active >new; mv new {STATUS}; rm held; exec 3>&-; sleep 0.2")
        for mode in ((), ("--live",)):
            with self.subTest(mode):
                self.record(GPU_CONFIG, command=("sh", "-c", stall), options=("-i", "40ms", *mode))
                watermark, kinds = 0, []
                for record in self.records():
                    if record["type"] == "watermark":
                        watermark = record["ts_ns"]
                    elif record["type"] in ("register", "gap"):
                        self.assertGreaterEqual(record["ts_ns"], watermark)
                        kinds.append(record["type"])
                self.assertIn("gap", kinds)
                self.assertEqual(kinds[-1], "register")


class Changes(unittest.TestCase):
    """The analyzer alone, on a log with one block for each reading. None is a failed read."""

    def analyze(self, readings, drop=None):
        series = {"type": "series", "id": 0, "kind": 2, "name": b"r", "source": b"mmio",
                  "instance": b"x", "width_bits": 16}
        batches = [[{"type": "register", "ts_ns": 100 * at, "series": 0, "valid": raw is not None,
                     "raw": raw}, {"type": "watermark", "ts_ns": 100 * at + 1}]
                   for at, raw in enumerate(readings, 1)]
        blocks = logfile.write_blocks([series], *batches, [{"type": "end", "ts_ns": 10_000}])
        log = support.temp_dir(self) / "run.fln"
        log.write_bytes(b"".join(block for at, block in enumerate(blocks, -1) if at != drop))
        rows = support.query("SELECT value FROM register_samples ORDER BY ts_ns", log)
        totals = support.query("SELECT value FROM metrics WHERE name = 'register.r'", log)
        return [row["value"] for row in rows], [row["value"] for row in totals]

    def test_first_reading_is_only_a_base(self):
        self.assertEqual(self.analyze([0xfffe, 1, 1, 5]), ([3, 0, 4], [7]))

    def test_no_change_is_made_up_across_a_failed_read(self):
        self.assertEqual(self.analyze([1, 3, None, 10, 14]), ([2, None, None, 4], []))

    def test_no_change_is_made_up_across_damage(self):
        self.assertEqual(self.analyze([1, 3, 6, 10, 15], drop=2), ([2, None, 5], []))
