"""pcm-raw's layouts from a written log, its command line, and event-list files as people save them."""

import calendar
import json
import os
import subprocess
import unittest

import support
from support import logfile

SECOND = 10**9
WHEN = calendar.timegm((2021, 9, 27, 0, 7, 40)) * SECOND + 507_000_000
START = "2021-09-27,00:07:40.507"
TSC = 2102078418


def cpus(family, name, values, group=0, first=0, fixed=0):
    return [(family, name, f"cpu{first + n}", first + n, 0, group, fixed, value) for n, value in enumerate(values)]


def boxes(family, name, values, group=0):
    """Two boxes in each socket."""
    return [(family, name, f"socket{n // 2}/box{n % 2}", None, n // 2, group, 0, value) for n, value in enumerate(values)]


class Layouts(unittest.TestCase):
    def lines(self, flags, *events):
        """Each event is counted for one second, in its group's turn."""
        series = [one for event in events for one in event]
        definitions, records = [], [dict(type="poll", ts_ns=SECOND, group=0, tsc=0, unix_ns=0)]
        for number, (family, name, instance, cpu, socket, group, fixed, value) in enumerate(series):
            definitions.append(dict(type="series", id=number, kind=0, name=name.encode(), source=b"x", family=family.encode(),
                                    instance=instance.encode(), cpu=cpu, socket=socket, group=group, fixed=fixed))
            turn = max(group, 1)
            for ts, raw in ((turn, 0), (turn + 1, value)):
                records.append(dict(type="counter", ts_ns=ts * SECOND + 9, series=number, raw=raw or 0, enabled_ns=ts,
                                    running_ns=0 if value is None else ts))
        for group in sorted({one[5] for one in series}):
            turn = max(group, 1)
            records.append(dict(type="poll", ts_ns=(turn + 1) * SECOND, group=group, tsc=turn * TSC, unix_ns=WHEN))
        log = logfile.write(definitions, [*records, dict(type="end", ts_ns=9 * SECOND)])
        layout = ["--pcm-layout", flags] if flags else []
        return support.fenceline("export", "-", "--pcm-raw", "-", *layout, input=log, text=False,
                                 env={**os.environ, "TZ": "UTC"}).stdout.decode().splitlines()

    CORE = cpus("core", "EV_A", [11, 21])
    CHA = boxes("cha", "UNC_X", [7, 8])

    def test_default(self):
        self.assertEqual(self.lines("", self.CORE, cpus("core", "EV_B", [12, 22])),
                         [",,,SKT0CORE0,SKT0CORE0,SKT0CORE1,SKT0CORE1,", "Date,Time,ms,EV_A,EV_B,EV_A,EV_B,",
                          f"{START},1000,11,12,21,22,"])

    def test_unnamed_events_and_two_sockets(self):
        self.assertEqual(self.lines("", boxes("imc", "imcEvent0", [1, 2, 3, 4]))[:2],
                         [",,,SKT0CHAN0,SKT0CHAN1,SKT1CHAN0,SKT1CHAN1,", "Date,Time,ms," + "IMCEvent0," * 4])

    def test_transposed_rows_go_by_pmu_with_fixed_events_first(self):
        self.assertEqual(self.lines("tr", self.CORE, cpus("core", "Cycles", [5, 6], fixed=1), self.CHA),
                         [f"{START},UNC_X,1000,{TSC},7,8", f"{START},Cycles,1000,{TSC},5,6", f"{START},EV_A,1000,{TSC},11,21"])

    def test_extended(self):
        rows = [f"{START},UNC_X,1000,{TSC},7,8", f"{START},EV_A,1000,{TSC},,,11,21"]
        self.assertEqual(self.lines("tr,ext", self.CORE, self.CHA),
                         [",,,,,SKT_0C0,SKT_0C1,SKT0CORE0,SKT0CORE1", "Date,Time,Event,ms,InvariantTSC,cha,cha,core,core", *rows])
        self.assertEqual(self.lines("tr,ext,single-header", self.CORE, self.CHA),
                         ["Date,Time,Event,ms,InvariantTSC,cha_SKT0_C0,cha_SKT0_C1,core_SKT0_CORE0,core_SKT0_CORE1", *rows])

    def test_json(self):
        (line,) = self.lines("json", cpus("core", 'EV"A', [11, None]))
        self.assertEqual(json.loads(line), {"Date": "2021-09-27", "Time": "00:07:40.507", "Event": 'EV"A', "ms": 1000,
                                            "InvariantTSC": TSC, "core_SKT0_CORE0": 11, "core_SKT0_CORE1": None})

    def test_groups_force_rows_and_take_separators(self):
        lines = self.lines("s,tab", cpus("core", "EV_A", [1], group=1), boxes("cha", "UNC_X", [2], group=2))
        self.assertEqual([line.split("\t")[2:] or line for line in lines],
                         [["EV_A", "1000", str(TSC), "1"], "----------", ["UNC_X", "1000", str(TSC), "2"], "=========="])

    def test_the_other_kind_of_core_gets_empty_cells(self):
        self.assertEqual(self.lines("tr", self.CORE, cpus("atom", "EV_E", [31], first=2)),
                         [f"{START},EV_E,1000,{TSC},,,31", f"{START},EV_A,1000,{TSC},11,21,"])


class CommandLine(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)

    def test_flags_that_write_registers_are_refused(self):
        for flag in ("-r", "/reset", "-force-rtm-abort-mode"):
            self.assertIn("write to registers", support.fenceline("pcm-raw", flag, "-e", "cs", status=2).stderr)

    def test_a_dry_run_prints_the_encoding_and_touches_nothing(self):
        table, ran = self.dir / "out.csv", self.dir / "ran"
        result = support.fenceline("pcm-raw", "0.1", "--dry-run", "-e", "cs", "-tr", f"-csv={table}", "--", "touch", ran)
        # PERF_COUNT_SW_CONTEXT_SWITCHES is 3.
        self.assertEqual(result.stdout.split("\t")[1:3], ["software", "0x3"])
        self.assertEqual(list(self.dir.iterdir()), [])
        self.assertIn("NO_SUCH", support.fenceline("pcm-raw", "--dry-run", "-e", "NO_SUCH.EVENT", status=2).stderr)

    def test_a_mistake_keeps_the_earlier_table(self):
        table = self.dir / "out.csv"
        table.write_text("earlier")
        result = support.fenceline("pcm-raw", "-e", "NO_SUCH.EVENT", f"-csv={table}", status=2)
        self.assertIn("NO_SUCH.EVENT", result.stderr)
        self.assertEqual(table.read_text(), "earlier")

    def test_rounds_of_groups_count_each_cpus_clock(self):
        support.require_root()
        (self.dir / "list").write_text("cpu-clock\n;\npage-faults\n")
        rows = [line.split(",") for line in
                support.fenceline("pcm-raw", "0.1", "-el", self.dir / "list", "-i=2").stdout.splitlines()]
        self.assertEqual([row[2] for row in rows], ["cpu-clock", "page-faults"] * 2)
        for _, _, _, ms, _, *values in rows[::2]:
            self.assertEqual(len(values), os.sysconf("SC_NPROCESSORS_ONLN"))
            self.assertAlmostEqual(int(values[0]) / 1e6, int(ms), delta=25)

    def test_samples_come_as_they_are_taken(self):
        support.require_root()
        with subprocess.Popen([support.FENCELINE, "pcm-raw", "0.05", "-tr", "-e", "cpu-clock", "--", "cat"], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            self.assertIn(",cpu-clock,", process.stdout.readline())
            process.communicate("")
        self.assertEqual(process.returncode, 0)

    def test_a_program_without_a_delay_is_one_sample(self):
        support.require_root()
        (row,) = support.fenceline("pcm-raw", "-tr", "-e", "cpu-clock", "--", "sleep", "1.1").stdout.splitlines()
        self.assertGreaterEqual(int(row.split(",")[3]), 1100)


class EventLists(unittest.TestCase):
    def groups(self, content, *options):
        directory = support.temp_dir(self)
        (directory / "list").write_bytes(content)
        support.record("-o", directory / "log", "--no-defaults", *options, "--event-list", directory / "list", "--", "true")
        rows = support.query("SELECT DISTINCT event_group, name FROM series ORDER BY 1, 2", directory / "log")
        return [(row["event_group"], row["name"].removesuffix(":u")) for row in rows]

    def test_every_way_of_saving_gives_the_same_groups(self):
        text = "# first\ntask-clock,\n\tpage-faults ;  # why; not\n\n;\nminor-faults\u00a0"
        for content in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.replace("\n", "\r").encode(),
                        text.replace("\n", "\r\n").encode("utf-16"), text.replace("\n", "\r\n").encode("utf-16-be")):
            self.assertEqual(self.groups(content), [(1, "page-faults"), (1, "task-clock"), (2, "minor-faults")])

    def test_options_form_the_first_group_and_one_group_takes_no_turns(self):
        self.assertEqual(self.groups(b"page-faults;", "-e", "task-clock"), [(1, "task-clock"), (2, "page-faults")])
        self.assertEqual(self.groups(b"page-faults;"), [(0, "page-faults")])

    def test_errors_give_the_line(self):
        path = support.temp_dir(self) / "list"
        for content, saying in ((b"cs\n\nno-such-event\n", f"{path}:3"), (b"# nothing\n", "names no event")):
            path.write_bytes(content)
            self.assertIn(saying, support.record("--event-list", path, "--dry-run", status=125).stderr)
