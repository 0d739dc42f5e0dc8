"""MangoHud and PresentMon logs as inputs. The logs are written here, from times that are chosen here."""

import csv
import datetime
import itertools
import json
import random
import unittest

import support

MS = 10**6
HITCHED = [10] * 20 + [50] + [10] * 20
FRAMES = "SELECT duration_ns, late, suspect, boundary FROM frames ORDER BY start_ns"
LATE = "SELECT cause, reason FROM frames WHERE late"
LAYOUTS = ("default", "v1", "v2")
CLOCKS = {
    "InMs": lambda ms: f"{ms:.4f}",
    "InSeconds": lambda ms: f"{ms / 1000:.9f}",
    "QPC": lambda ms: str(2466961432001 + round(ms * 10000)),
    "slow QPC": lambda ms: str(2466961432001 + round(ms * 3579.545)),
    "DateTime": lambda ms: (datetime.datetime(2025, 12, 31, 23, 59, 58, 800000)
                            + datetime.timedelta(milliseconds=ms)).strftime("%Y-%-m-%-d %-H:%M:%S.%f000"),
}


def mangohud(durations, unit=1, every=None):
    """`every` is the log_interval, in ms."""
    rows = [["os", "cpu", "gpu", "ram", "kernel", "driver", "cpuscheduler"],
            ["Arch", "Ryzen", "Radeon", "16000000", "6.9.1", "Mesa", "schedutil"],
            ["fps", "frametime", "gpu_load", "gpu_temp", "gpu_core_clock", "ram_used", "elapsed"]]
    readings = list(zip(durations, itertools.accumulate(durations)))
    if every:
        readings = [([ms for ms, end in readings if end <= at][-1], at)
                    for at in range(every, int(sum(durations)), every)]
    return rows + [[f"{1000 / ms:g}", f"{ms * unit:g}", "80", "0", "1500", "1.5", str(round(at * MS))]
                   for ms, at in readings]


def presentmon(durations, layout="default", clock="InMs", **options):
    """A row for each present. `gpu` and `wait` map a frame's number to that time of its present, in ms."""
    name = clock.split()[-1]
    columns = {"default": ["Time" + ("" if name.startswith("In") else "In") + name, "MsBetweenPresents", "MsCPUBusy",
                           "MsCPUWait", "MsGPUBusy"],
               "v1": ["TimeInSeconds", "msBetweenPresents", "msInPresentAPI", "msGPUActive"],
               "v2": ["CPUStart" + ("Time" if name.startswith("In") else name), "CPUBusy", "CPUWait", "GPUBusy"]}
    rows = [["Application", "ProcessID", "SwapChainAddress", "FrameType", *columns[layout]]]
    at, last_wait = options.get("start", 1000) - 10, 1
    for number, ms in enumerate([10, *durations], -1):
        at += ms
        wait, gpu = options.get("wait", {}).get(number, 1), options.get("gpu", {}).get(number, 4)
        busy = ms - last_wait
        times = {"default": [ms, busy, wait, gpu], "v1": [ms, wait, gpu], "v2": [busy, wait, gpu]}[layout]
        rows.append(["game.exe", options.get("pid", "7"), options.get("chain", "0xA0"), "Application",
                     CLOCKS[clock](at - busy if layout == "v2" else at), *(f"{time:.4f}" for time in times)])
        last_wait = wait
    return rows


def text(rows):
    return "".join(",".join(row) + "\n" for row in rows)


def frames_of(durations):
    return [(round(ms * MS), int(ms == 50), 0, "imported") for ms in durations]


class FrameLogs(unittest.TestCase):
    def setUp(self):
        self.folder = support.temp_dir(self)

    def save(self, content, name="log.csv"):
        content = text(content) if isinstance(content, list) else content
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def rows(self, sql, content):
        return [tuple(row) for row in support.rows(sql, self.save(content))]

    def refusal(self, content):
        return support.fenceline("report", self.save(content), status=2).stderr

    def test_every_layout_and_clock_gives_the_same_frames(self):
        for layout, clock in itertools.product(LAYOUTS, CLOCKS):
            with self.subTest(layout=layout, clock=clock):
                self.assertEqual(self.rows(FRAMES, presentmon(HITCHED, layout, clock, wait={5: 3})), frames_of(HITCHED))

    def test_real_layouts_give_the_frames_that_the_columns_state(self):
        with open(support.shared_data("peers/presentmon.csv"), encoding="utf-8-sig") as file:
            stated = [round(float(row["MsBetweenPresents"]) * MS) for row in csv.DictReader(file)
                      if row["SwapChainAddress"] == "0x2A70D2CAC00"]
        sql = "SELECT duration_ns, start_ns, gpu_ns FROM frames WHERE process = 'PresentBench.exe' ORDER BY start_ns"
        default, v1, v2 = (support.rows(sql, support.shared_data(f"peers/presentmon{suffix}.csv"))
                           for suffix in ("", "-v1", "-v2"))
        self.assertEqual([row[0] for row in default], stated[1:])
        self.assertEqual(v2, default)
        self.assertEqual(v1[:-1], default)

    def test_real_mangohud_log(self):
        path = support.shared_data("peers/mangohud-0.6.8.csv")
        stated = [int(line.split(",")[1]) * 1000 for line in path.read_text().splitlines()[3:]]
        self.assertEqual([row[0] for row in support.rows(FRAMES, path)], stated)

    def test_a_cause_needs_the_columns_to_show_it(self):
        cases = [({}, ("cpu", "no_switches")), ({"gpu": {20: 48}}, ("gpu", None)), ({"gpu": {19: 52}}, ("gpu", None)),
                 ({"gpu": {19: 52}, "wait": {19: 41}}, ("gpu", None)), ({"wait": {19: 41}}, ("unknown", "present")),
                 ({"gpu": {20: 30}}, ("unknown", None))]
        for layout, (options, expected) in itertools.product(LAYOUTS, cases):
            with self.subTest(layout=layout, options=options):
                self.assertEqual(self.rows(LATE, presentmon(HITCHED, layout, **options)), [expected])
        self.assertEqual(self.rows(LATE, [row[:-1] for row in presentmon(HITCHED)]), [("unknown", None)])
        self.assertEqual(self.rows(LATE, mangohud(HITCHED)), [("unknown", None)])

    def test_the_report_claims_no_more_than_the_log_shows(self):
        self.assertIn("game.exe had 1 late frame on the CPU's side, where it may have worked, slept or waited",
                      support.fenceline("report", self.save(presentmon(HITCHED))).stdout)
        self.assertIn("The program had 1 late frame", support.fenceline("report", self.save(mangohud(HITCHED))).stdout)

    def test_presentmon_sensors(self):
        # PresentMon's units are percent, degrees, megahertz, bytes and watts.
        cells = {"GPUUtilization": "97", "GPUTemperature": "61.5", "GPUFrequency": "2400", "GPUPower": "180.25",
                 "GPUMemoryFrequency": "1750", "GPUMemorySizeUsed": "3221225472", "CPUUtilization": "12",
                 "CPUFrequency": "4200", "CPUPower": "NA", "CPUTemperature": "0"}
        header, *rows = presentmon(HITCHED)
        self.assertEqual(
            dict(self.rows("SELECT DISTINCT name, value FROM sensor_samples",
                           [header + list(cells), *(row + list(cells.values()) for row in rows)])),
            {"gpu_busy": 97, "temperature_gpu": 61500, "gpu_clock": 2400 * 10**6, "power": 180250000,
             "memory_clock": 1750 * 10**6, "vram_used": 3 << 30, "cpu_busy": 12, "cpu_clock": 4200 * 10**6})

    def test_generated_frames_are_left_out(self):
        header, *real = presentmon(HITCHED)
        rows = [header]
        for row in real:
            made = [*row[:3], "Intel XeSS-FG", f"{float(row[4]) - 4:.4f}", f"{float(row[5]) - 4:.4f}", "0", "0", "0"]
            rows += [made, [*row[:5], "4.0", *row[6:]]]
        self.assertEqual(self.rows(FRAMES, rows), frames_of(HITCHED))

    def test_a_later_swapchain_continues_and_one_beside_it_does_not(self):
        rows = (presentmon([10] * 30) + presentmon([12] * 9, start=2000, chain="0xB0")[1:]
                + presentmon([20] * 5, chain="0xC0")[1:])
        self.assertEqual(self.rows(FRAMES, rows), frames_of([10] * 30 + [12] * 9))

    def test_rows_of_an_idle_process_may_come_much_later(self):
        rows = presentmon([10] * 500) + presentmon([20] * 5, pid="8")[1:]
        self.assertEqual(self.rows("SELECT pid, count(*), sum(suspect) FROM frames GROUP BY 1", rows),
                         [(7, 500, 0), (8, 5, 0)])
        self.assertEqual(self.rows("SELECT text FROM notes", rows), [])

    def test_missing_rows_make_a_suspect_frame(self):
        for rows in (mangohud([10] * 40), *(presentmon([10] * 40, layout) for layout in LAYOUTS)):
            del rows[20:22]
            self.assertEqual(self.rows("SELECT duration_ns, late FROM frames WHERE suspect", rows), [(30 * MS, None)])

    def test_mangohud_frames_sensors_and_machine(self):
        for unit in (1, 1000):
            self.assertEqual(self.rows(FRAMES, mangohud(HITCHED, unit)), frames_of(HITCHED))
        self.assertEqual(self.rows("SELECT DISTINCT name, value FROM sensor_samples ORDER BY 1", mangohud(HITCHED)),
                         [("gpu_busy", 80), ("gpu_clock", 1500 * MS), ("ram_used", 3 << 29)])
        self.assertEqual(self.rows("SELECT gpu, kernel, governor FROM runs", mangohud(HITCHED)),
                         [("Radeon", "6.9.1", "schedutil")])

    def test_the_time_since_booting_is_no_frame(self):
        rows = mangohud(HITCHED)
        rows.insert(3, ["0.000557781", "1792817.5", *rows[3][2:-1], "5"])
        self.assertEqual(self.rows(FRAMES, rows), frames_of(HITCHED))

    def test_samples_give_only_the_mean(self):
        # 600 frames in 8 s. The plain mean of the samples would be 15 ms.
        for every in (5, 100):
            rows = mangohud([5] + [10] * 400 + [20] * 200, every=every)
            metrics = dict(self.rows("SELECT name, value FROM metrics WHERE name GLOB 'frame.*'", rows))
            self.assertEqual(set(metrics), {"frame.fps", "frame.time.mean"})
            self.assertAlmostEqual(metrics["frame.fps"], 75, delta=1)
        self.assertIn("samples of frames", support.fenceline("report", self.save(rows)).stdout)

    def compare(self, new_ms, every, *options, status):
        noise = random.Random(1)
        for (side, ms), run in itertools.product((("base", 10), ("new", new_ms)), range(4)):
            durations = [round(ms + noise.uniform(-0.05, 0.05), 3) for _ in range(200)]
            self.save(mangohud(durations, every=every), f"{side}/{side}_{run}.csv")
            self.save("0.1% Min FPS,1% Min FPS,97% Percentile FPS\n1,2,3\n", f"{side}/game_{run}_summary.csv")
        return support.fenceline("compare", "--base", self.folder / "base", "--new", self.folder / "new", *options,
                                 status=status)

    def test_folders_compare_beside_their_summaries(self):
        self.compare(10, None, status=0)
        self.compare(12, None, status=1)
        self.assertIn("MangoHud summary",
                      support.fenceline("report", self.folder / "new/game_0_summary.csv", status=2).stderr)

    def test_samples_pass_no_gate_that_needs_every_frame(self):
        self.compare(12, 100, "--gate", "frame.time.mean", status=1)
        self.compare(10, 100, status=3)
        self.compare(10, 100, "--gate", "frame.time.p99", status=3)

    def test_a_spreadsheet_changes_nothing(self):
        durations = [10.25] * 20 + [50] + [10.5] * 20
        for rows in (mangohud(durations), presentmon(durations)):
            plain = text(rows)
            forms = ["\ufeff" + plain.replace("\n", "\r\n"), plain.encode("utf-16"), plain.rstrip(),
                     plain.replace(",", ";").replace(".", ","), plain.replace(",", "\t"),
                     text([f'"{cell}"' for cell in row] for row in rows),
                     "My benchmark,,\n" + plain.replace("\n", ",,\n") + ",,,,\n"]
            for number, form in enumerate(forms):
                with self.subTest(tool=rows[0][0], form=number):
                    self.assertEqual(self.rows(FRAMES, form), frames_of(durations))

    def test_a_spreadsheet_that_lost_something_is_named(self):
        rows = presentmon(HITCHED, clock="QPC")
        self.assertIn("sort them by TimeInQPC", self.refusal(rows[:1] + rows[:0:-1]))
        self.assertIn("2.46697E+12, which has been rounded",
                      self.refusal(rows[:1] + [[*row[:4], f"{int(row[4]):.5E}", *row[5:]] for row in rows[1:]]))
        rows = mangohud(HITCHED)
        self.assertIn("sort them by elapsed", self.refusal(rows[:3] + sorted(rows[3:], key=lambda row: -float(row[1]))))

    def test_a_cut_off_log_gives_what_it_holds(self):
        for rows, cut in itertools.product((mangohud(HITCHED), presentmon(HITCHED)), (8, 20)):
            path = self.save(text(rows)[:-cut])
            self.assertEqual([tuple(row) for row in support.rows(FRAMES, path)], frames_of(HITCHED[:-1]))
            support.fenceline("verify", path, status=1)

    def test_limits(self):
        rows = presentmon([10])
        self.assertIn("limit of 256 columns", self.refusal([rows[0] + ["x"] * 256, *rows[1:]]))
        self.assertIn("limit of 4096 swapchains",
                      self.refusal(rows[:1] + [[*rows[1][:2], hex(n), *rows[1][3:]] for n in range(4097)]))

    def test_convert_export_and_the_guard(self):
        path = self.save(presentmon(HITCHED))
        support.fenceline("convert", path, "-o", self.folder / "run.fln")
        self.assertEqual(support.rows("SELECT * FROM frames", self.folder / "run.fln"),
                         support.rows("SELECT * FROM frames", path))
        self.assertEqual(json.loads(support.fenceline("report", path, "--json").stdout)["totals"]["frame.late"], 1)
        self.assertIn("is a recording",
                      support.fenceline("report", self.folder / "run.fln", "--html", path, status=2).stderr)
        support.fenceline("export", path, "--csv", self.folder / "tables")
        self.assertIn("holds no recording", support.fenceline("report", self.folder / "tables", status=2).stderr)
