"""Event spellings, through --dry-run and --list. Expected values are those of Linux's own tables,
Intel's manuals and the sysfs formats of the kernel's drivers."""

import collections
import csv
import json
import os
import tarfile
import unittest

from support import record, shared_data, temp_dir

SKX, SPR, ADL = "GenuineIntel-6-55-4", "GenuineIntel-6-8F-8", "GenuineIntel-6-97-2"
Line = collections.namedtuple("Line", "name pmu config config1 config2 mode group family")

TWO_GROUPS = [
    """INST_RETIRED.ANY CPU_CLK_UNHALTED.REF_TSC CPU_CLK_UNHALTED.THREAD DTLB_LOAD_MISSES.STLB_HIT
    L1D_PEND_MISS.PENDING_CYCLES_ANY MEM_INST_RETIRED.LOCK_LOADS UOPS_EXECUTED.X87
    UNC_CHA_DIR_LOOKUP.SNP UNC_CHA_DIR_LOOKUP.NO_SNP UNC_M_CAS_COUNT.RD UNC_M_CAS_COUNT.WR
    UNC_UPI_CLOCKTICKS UNC_UPI_TxL_FLITS.ALL_DATA UNC_UPI_TxL_FLITS.NON_DATA
    UNC_UPI_L1_POWER_CYCLES LD_BLOCKS.STORE_FORWARD UNC_CHA_CLOCKTICKS""".split(),
    """INST_RETIRED.ANY CPU_CLK_UNHALTED.REF_TSC CPU_CLK_UNHALTED.THREAD
    OFFCORE_REQUESTS_BUFFER.SQ_FULL MEM_LOAD_L3_HIT_RETIRED.XSNP_HIT
    MEM_LOAD_L3_HIT_RETIRED.XSNP_HITM MEM_LOAD_L3_HIT_RETIRED.XSNP_MISS UNC_CHA_DIR_UPDATE.HA
    UNC_CHA_DIR_UPDATE.TOR UNC_M2M_DIRECTORY_UPDATE.ANY UNC_M_CAS_COUNT.RD UNC_M_CAS_COUNT.WR
    UNC_M_PRE_COUNT.PAGE_MISS UNC_UPI_TxL0P_POWER_CYCLES UNC_UPI_RxL0P_POWER_CYCLES
    UNC_UPI_RxL_FLITS.ALL_DATA UNC_UPI_RxL_FLITS.NON_DATA""".split(),
]


class Case(unittest.TestCase):
    def setUp(self):
        self.root = temp_dir(self)
        self.options = ["--sysroot", self.root]
        self.env = {k: v for k, v in os.environ.items() if k != "FENCELINE_EVENT_DIR"}

    def write(self, path, content):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def record(self, *args, **options):
        return record(*self.options, *args, env=self.env, **options)

    def lines(self, *events, args=()):
        flags = [word for event in events for word in ("-e", event)]
        text = self.record("--dry-run", *flags, *args).stdout
        return [Line(*line.split("\t")) for line in text.splitlines()]

    def expect(self, cases):
        """Each event's lines, as 'PMU CONFIG CONFIG1 MODE' joined by commas."""
        for event, expected in cases.items():
            with self.subTest(event):
                got = [f"{x.pmu} {x.config} {x.config1} {x.mode}" for x in self.lines(event)]
                self.assertEqual(", ".join(got), expected)

    def refuse(self, cases):
        for event, message in cases.items():
            with self.subTest(event):
                self.assertIn(message, self.record("--dry-run", "-e", event, status=125).stderr)


class RawEvents(Case):
    def setUp(self):
        super().setUp()
        self.options += ["--cpu-id", SKX]

    def test_control_bits_are_translated(self):
        self.expect({
            "core/config=0x4100c5": "cpu 0xc5 0x0 user",
            "/config=0x5200c5/": "cpu 0xc5 0x0 kernel",
            "CORE/Config=0x30203": "cpu 0x203 0x0 all",
            "core/config=0x4301bb,config1=1,config2=0x10001": "cpu 0x1b7 0x10001 all",
            "core/config=0x4301cd,config3=4": "cpu 0x1cd 0x4 all",
            "atom/config=0x4300c0": "cpu_atom 0xc0 0x0 all",
            "core/fixed,config=0x721": "cpu 0xc0 0x0 kernel, cpu 0x3c 0x0 user, "
                                       "cpu 0x200300 0x0 all",
            "cha/config=0x410135,config1=2,config2=0x3b": "uncore_cha 0x10135 0x3b00000002 all",
            "imc/fixed": "uncore_imc 0xff 0x0 all",
            "cpu/event=0xc5,umask=0/u": "cpu 0xc5 0x0 user",
            "r00c5:k": "cpu 0xc5 0x0 kernel",
        })

    def test_unnamed_events_are_numbered_within_group_and_unit(self):
        path = self.write("list", "core/fixed,config=0x33\ncore/config=0x4300c5\nimc/config=1\n"
                                  "core/config=0x4300c4;\ncore/config=0x4300c0\nubox/fixed\n")
        self.assertEqual([x.name for x in self.lines(args=["--event-list", path])],
                         ["InstructionsRetired", "Cycles", "coreEvent0", "imcEvent0", "coreEvent1",
                          "coreEvent0", "UncoreClocks"])

    def test_first_event_lends_its_extra_registers(self):
        lines = self.lines("core/config=0x4300c5,config1=0x10001", "core/config=0x4301b7")
        self.assertEqual([x.config1 for x in lines], ["0x0", "0x10001"])

    def test_mistakes_are_explained(self):
        self.refuse({
            "core/config=0xc5": "neither user nor kernel",
            "core/config=zz": "needs a decimal",
            "core/fixed": "0x333",
            "cha/name=x": "nothing to count",
            "uncore_cha/event=1/u": "cannot tell user",
            "cylces": "did you mean cycles?",
        })

    def test_registers_of_the_manual_are_understood(self):
        for event in [
            "package_msr/config=0x34,config1=0,name=SMI_COUNT",
            "thread_msr/config=0x10,config1=1,name=TSC_DELTA",
            "thread_msr/config=0x10,config1=0,name=TSC",
            "pcicfg/config=0xe20,config1=0x180,config2=0x0,width=32,name=CHANERR_INT",
            "mmio/config=0x3451,config1=0x22808,config2=1,config3=0x171D0000D0,"
            "config4=0x0c0b0000d8,width=64",
            'pmt/config=0x87b6fef1,config1=770,config2=0,config3=32,config4=63,name="T_(50.5C)"',
        ]:
            with self.subTest(event):
                text = self.record("--dry-run", "-e", event).stdout
                self.assertIn("\t" + event.split("/")[0], text)


class IntelLists(Case):
    def use(self, cpu, tree=None):
        if tree:
            with tarfile.open(shared_data("pmu/sysroots.tar.gz")) as archive:
                for member in archive:
                    if member.isfile() and member.name.startswith(tree + "/"):
                        self.write(member.name, archive.extractfile(member).read().decode())
        self.options = ["--sysroot", self.root / (tree or ""), "--cpu-id", cpu,
                        "--event-dir", shared_data("pmu/perfmon")]

    def test_every_encoding_of_the_kernels_tables(self):
        with open(shared_data("pmu/encodings.tsv")) as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        self.assertEqual(len(rows), 6402)
        for cpu, tree in (SKX, "skx"), (SPR, "spr"), (SKX, None), (SPR, None), (ADL, None):
            with self.subTest(cpu=cpu, tree=tree):
                self.use(cpu, tree)
                expected = {(r["event"], r["pmu"]): (r["config"], r["config1"])
                            for r in rows if r["cpu_id"] == cpu}
                path = self.write("list", "\n".join({name for name, _ in expected}))
                got = {(x.name, x.pmu): (x.config, x.config1)
                       for x in self.lines(args=["--event-list", path])}
                wrong = [(k, v, got.get(k)) for k, v in expected.items() if got.get(k) != v]
                self.assertEqual(wrong[:5], [], f"{len(wrong)} differ")

    def test_register_values_of_the_manual_equal_their_names(self):
        self.use(SKX, "skx")
        for raw, name in {
            "core/config=0x00000000004300c5": "BR_MISP_RETIRED.ALL_BRANCHES",
            "cha/config=0x0000000000400000": "UNC_CHA_CLOCKTICKS",
            "qpi/config=0x0000000000409702": "UNC_UPI_TxL_FLITS.NON_DATA",
            "iio/config=0x0000701000400183": "UNC_IIO_DATA_REQ_OF_CPU.MEM_WRITE.PART0",
        }.items():
            first, second = self.lines(f"{raw},name={name}", name)
            self.assertEqual(first[:6], second[:6])

    def test_two_groups_of_the_manual(self):
        self.use(SKX, "skx")
        path = self.write("list", "".join("# group\n" + "\n".join(g) + "\n;\n" for g in TWO_GROUPS))
        lines = self.lines(args=["--event-list", path])
        self.assertEqual([[x.name for x in lines if x.group == g] for g in "12"], TWO_GROUPS)
        self.assertEqual({x.family for x in lines},
                         {"core/fixed", "core", "cha", "imc", "xpi", "m2m"})

    def test_modifiers_and_default_filters(self):
        self.use(SKX, "skx")
        self.expect({
            "br_misp_retired.all_branches:sup:c2:E1:i1": "cpu 0x28400c5 0x0 kernel",
            "BR_MISP_RETIRED.ALL_BRANCHES:USER:u0x20:amt1": "cpu 0x2020c5 0x0 user",
            "UNC_CHA_CLOCKTICKS:t=3:tid=5": "uncore_cha 0x3080000 0x5 all",
            "UNC_CHA_LLC_LOOKUP.ANY": "uncore_cha 0x1134 0xfe0000 all",
        })
        self.refuse({
            "UNC_CHA_CLOCKTICKS:amt1": "no such field",
            "INST_RETIRED.ANY:c256": "does not fit",
            "INST_RETIRED.ANY:perf_metrics": "only with TOPDOWN.SLOTS",
            "INST_RETIRD.ANY": "did you mean INST_RETIRED.ANY?",
        })

    def test_free_running_counters_and_topdown(self):
        self.use(SPR)
        self.expect({
            "UNC_IIO_BANDWIDTH_OUT.PART1_FREERUN": "uncore_iio_free_running 0x31ff 0x0 all"})
        self.assertEqual([x.config for x in self.lines("TOPDOWN.SLOTS:perf_metrics")],
                         ["0x400", "0x8200", "0x8100", "0x8300", "0x8000"])
        self.use(ADL)
        self.expect({"UNC_MC1_WRCAS_COUNT_FREERUN": "uncore_imc_free_running_1 0x30ff 0x0 all"})

    def test_stepping_chooses_the_list(self):
        self.use("GenuineIntel-6-55-7")
        self.refuse({"UOPS_EXECUTED.X87": "cascadelakex"})


class KernelLists(Case):
    def setUp(self):
        super().setUp()
        self.env["FENCELINE_EVENT_DIR"] = str(self.root / "arch")
        self.write("arch/x86/mapfile.csv",
                   "AuthenticAMD-25-([245][[:xdigit:]]|[[:xdigit:]]),v1,a,core\n"
                   "AuthenticAMD-25-[[:xdigit:]]+,v1,b,core\n")
        self.write("arch/x86/a/core.json", [{"EventName": "wide", "EventCode": "0x1"}])
        self.write("arch/x86/b/core.json", [
            {"EventName": "wide", "EventCode": "0x28f", "UMask": "0x07",
             "BriefDescription": "Hits in the op cache\x1b"},
            {"EventName": "l3", "EventCode": "0xac", "UMask": "0x3f", "Unit": "L3PMC",
             "EnAllCores": "0x1", "SliceId": "0x3", "ThreadMask": "0x3"},
        ])
        self.write("arch/arm64/mapfile.csv", "# MIDR\n0x00000000410fd0c0,v1,arm/n1,core\n")
        self.write("arch/arm64/common.json", [{"EventName": "BR_MIS_PRED", "EventCode": "0x10"}])
        self.write("arch/arm64/arm/n1/branch.json", [{"ArchStdEvent": "BR_MIS_PRED"}])

    def test_amd_takes_the_first_matching_row_and_split_fields(self):
        self.options += ["--cpu-id", "AuthenticAMD-25-61-2"]
        self.expect({"WIDE:u": "cpu 0x20000078f 0x0 user",
                     "l3": "amd_l3 0x303800000003fac 0x0 all"})

    def test_list_searches_descriptions_of_the_cpu_in_cpuinfo(self):
        self.write("proc/cpuinfo", "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 97\n"
                                   "model name\t: x\nstepping\t: 2\n")
        self.assertIn("wide\tcpu\tHits in the op cache\\x1b\n",
                      self.record("--list", "OP CACHE").stdout)

    def test_arm_is_found_by_midr_and_inherits_standard_events(self):
        pmu = "sys/bus/event_source/devices/armv8_pmuv3_0/"
        for name, text in {"type": "8", "cpus": "0-1", "format/event": "config:0-15"}.items():
            self.write(pmu + name, text)
        self.write("sys/devices/system/cpu/cpu0/regs/identification/midr_el1",
                   "0x00000000413fd0c1\n")
        self.expect({"br_mis_pred": "armv8_pmuv3_0 0x10 0x0 all"})

    def test_damaged_list_matters_only_to_names_that_need_it(self):
        self.options += ["--cpu-id", "AuthenticAMD-25-61-2"]
        self.write("arch/x86/b/core.json", "[{")
        self.expect({"r00c5": "cpu 0xc5 0x0 all"})
        self.refuse({"wide": "core.json:1"})


class Libpfm(Case):
    def test_zen_needs_no_data_files(self):
        self.env["LIBPFM_FORCE_PMU"] = "amd64_fam19h_zen3"
        if "RETIRED_INSTRUCTIONS" not in self.record("--list", "retired_inst").stdout:
            self.skipTest("needs libpfm4 with Zen 3, and its headers at build time")
        self.expect({"retired_branch_instructions:USER": "cpu 0xc2 0x0 user"})
        self.refuse({"RETIRED_INSTRUCTONS": "did you mean RETIRED_INSTRUCTIONS?"})
