"""Registers on a real kernel. Expected values are set by the script, or are QEMU's documented ones."""

import unittest

import support
from vm import kernels, rig

MTRR_BASE = 0x20e  # Of an unused range, so it keeps what is written.
EDU = "0000:00:04.0"
DISPLAY = "0000:00:05.0"
EDU_BY_ID = "config=0x11e8,vendor=0x1234"
BAR0_BITS = "0x041c040010"  # Bits 4 to 31 of the register at 0x10, in place.
BOCHS_ID = f"mmio/address={DISPLAY},bar=2,config1=0x500,width=32,name=bochs"


def write_msr(cpu, value):
    octal = "".join(f"\\{byte:03o}" for byte in value.to_bytes(8, "little"))
    return f"printf '{octal}' | dd of=/dev/cpu/{cpu}/msr bs=8 seek={MTRR_BASE} oflag=seek_bytes"


SCRIPT = f"""
    record() {{ name=$1; shift; fenceline-record --no-defaults -o $name.fln "$@"; }}
    refuse() {{
        name=$1; event=$2; shift 2
        "$@" sh -c "fenceline-record --no-defaults -o /tmp/$name.fln -e $event -- touch /tmp/ran" \\
            2>$name.error || echo $? >$name.status
        test ! -e /tmp/ran
    }}
    mkdir -p /etc
    echo user:x:1000:1000::/tmp:/bin/sh >/etc/passwd
    as_user() {{ su user -c "PATH=$PATH; $3"; }}
    edu=/sys/bus/pci/devices/{EDU}

    refuse no_module thread_msr/config=0x10
    modprobe msr
    {write_msr(0, 0x12345006)}
    {write_msr(1, 0x6789a006)}
    bar=$(head -c 18 $edu/resource)
    devmem $((bar + 4)) 32 0x12345678
    devmem $((bar + 0x80)) 64 0xfedcba9876543210
    record values -e thread_msr/config={MTRR_BASE},name=mtrr \\
        -e package_msr/config={MTRR_BASE},name=package \\
        -e pcicfg/{EDU_BY_ID},config1=2,width=16,name=config16 \\
        -e pcicfg/{EDU_BY_ID},config1=0,width=32,name=config32 \\
        -e pcicfg/address={EDU},config1=0,width=64,name=config64 \\
        -e mmio/{EDU_BY_ID},config1=0,config3={BAR0_BITS},width=32,name=membar \\
        -e mmio/{EDU_BY_ID},config1=2,config3={BAR0_BITS},width=16,name=membar16 \\
        -e mmio/address={EDU},bar=0,config1=4,width=32,name=bar \\
        -e mmio/address={EDU},bar=0,config1=0x80,width=64,name=bar64 -d 300ms
    head -c 8 $edu/config >header

    record offline -e thread_msr/config={MTRR_BASE} -- \\
        sh -c 'echo 0 >/sys/devices/system/cpu/cpu1/online'
    record claimed -e {BOCHS_ID} -- modprobe bochs
    refuse held {BOCHS_ID}
    refuse user_msr thread_msr/config=0x10 as_user
    refuse user_config pcicfg/{EDU_BY_ID},config1=0x40,width=32 as_user
    refuse user_mmio mmio/address={EDU},bar=0,width=32 as_user
    refuse beyond mmio/address={EDU},bar=0,config1=0x100000,width=32
    mount -t securityfs none /sys/kernel/security
    echo integrity >/sys/kernel/security/lockdown
    refuse locked_membar mmio/{EDU_BY_ID},config3={BAR0_BITS},width=32
    refuse locked_bar mmio/address={EDU},bar=0,width=32
"""


class Registers(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.results = rig.boot(cls, kernels.Kernel("6.12"), SCRIPT, modules=["msr", "bochs"],
                               qemu=["-device", "edu,addr=4", "-device", "bochs-display,addr=5"])
        cls.database = support.export(cls, cls.results / "values.fln")

    def readings(self, name):
        rows = self.database.execute(
            "SELECT instance, value FROM register_samples WHERE name = ?", (name,))
        return {(instance, value % 2**64) for instance, value in rows}

    def history(self, log, instance):
        rows = support.query(f"SELECT value FROM register_samples WHERE instance = '{instance}' "
                             "ORDER BY ts_ns", self.results / log)
        return rows[0]["value"], rows[-1]["value"]

    def test_each_cpu_gives_its_own_msr(self):
        self.assertEqual(self.readings("mtrr"), {("cpu0", 0x12345006), ("cpu1", 0x6789a006)})
        self.assertEqual(self.readings("package"), {("socket0", 0x12345006)})

    def test_configuration_space_at_each_width(self):
        header = int.from_bytes((self.results / "header").read_bytes(), "little")
        self.assertEqual(self.readings("config16"), {(EDU, 0x11e8)})
        self.assertEqual(self.readings("config32"), {(EDU, 0x11e81234)})
        self.assertEqual(self.readings("config64"), {(EDU, header)})

    def test_mmio_through_a_membar(self):
        self.assertEqual(self.readings("membar"), {(EDU, 0x010000ed)})
        self.assertEqual(self.readings("membar16"), {(EDU, 0x0100)})

    def test_mmio_through_a_bar(self):
        self.assertEqual(self.readings("bar"), {(EDU, 0x12345678 ^ 0xffffffff)})
        self.assertEqual(self.readings("bar64"), {(EDU, 0xfedcba9876543210)})

    def test_cpu_that_goes_offline_reads_null(self):
        self.assertEqual(self.history("offline.fln", "cpu1"), (0x6789a006, None))
        self.assertEqual(self.history("offline.fln", "cpu0"), (0x12345006, 0x12345006))

    def test_mapping_that_a_driver_takes_away_reads_null(self):
        self.assertEqual(self.history("claimed.fln", DISPLAY), (0x0500b0c5, None))

    def test_errors_name_the_remedy(self):
        remedies = {"no_module": "modprobe msr", "held": "iomem=relaxed",
                    "user_msr": "CAP_SYS_RAWIO", "user_config": "CAP_SYS_ADMIN",
                    "user_mmio": "sudo", "beyond": "beyond the 0x100000 bytes",
                    "locked_membar": "lockdown", "locked_bar": "lockdown"}
        for name, remedy in remedies.items():
            with self.subTest(name):
                self.assertEqual((self.results / f"{name}.status").read_text(), "125\n")
                self.assertIn(remedy, (self.results / f"{name}.error").read_text())
