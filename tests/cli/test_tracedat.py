"""Real trace.dat files against trace-cmd's reading of them, and inputs that cannot be used."""

import collections
import json
import random
import re
import unittest

import support

COUNTS = "select name, count from event_counts"
WINDOW = "select first_ns, covered_from_ns, last_ns from runs"
STEAMVR = "amdgpu/steamvr.dat"
LOSSY = "scheduler/6.12-d-lost.dat"
LOSSLESS = [
    "foreign/v6-32bit-bprint.dat",
    "scheduler/6.1-e-icount.dat",
    "scheduler/6.12-a-mixed.dat",
    "scheduler/6.12-b-schedonly-v6.dat",
    "scheduler/6.12-c-twodev.dat",
    "scheduler/6.12-e-icount.dat",
]
EVENT_LINE = re.compile(r"\[\d+\].*? (\d+)\.(\d{9}): +(\w+):")


def counts(path):
    return {row["name"]: row["count"] for row in support.query(COUNTS, path)}


def trace_cmd(*args, **options):
    return support.run(support.require_tool("trace-cmd"), *args, **options)


def reference(path):
    """Counts by name, event times and the whole text, from `trace-cmd report`."""
    text = trace_cmd("report", "-t", "-R", "-i", path).stdout
    events = EVENT_LINE.findall(text)
    return (collections.Counter(name for _, _, name in events),
            [int(seconds + fraction) for seconds, fraction, _ in events], text)


class RealCaptures(unittest.TestCase):
    def test_lossless_captures_match_trace_cmd_and_are_covered_throughout(self):
        for name in LOSSLESS:
            with self.subTest(name):
                path = support.shared_data(name)
                expected, times, _ = reference(path)
                self.assertEqual(counts(path), expected)
                self.assertEqual(support.query(WINDOW, path), [
                    {"first_ns": min(times), "covered_from_ns": min(times), "last_ns": max(times)}])
                self.assertEqual(support.query("select * from gaps", path), [])

    def test_losses_are_those_that_trace_cmd_prints(self):
        path = support.shared_data(LOSSY)
        expected, _, text = reference(path)
        self.assertEqual(counts(path), expected)
        marks = re.findall(r"CPU:(\d+) \[(\d*) ?EVENTS DROPPED\]", text)
        self.assertCountEqual(
            support.query("select cpu, lost from gaps", path),
            [{"cpu": int(cpu), "lost": int(lost) if lost else None} for cpu, lost in marks])

    def test_gpuvis_capture_is_covered_from_its_last_cpus_first_event(self):
        path = support.shared_data(STEAMVR)
        found = counts(path)
        self.assertEqual(sum(found.values()), 53507)
        for name, count in {"sched_switch": 43806, "print": 6027, "dma_fence_signaled": 1976,
                            "amdgpu_cs_ioctl": 755, "amdgpu_sched_run_job": 693,
                            "drm_vblank_event": 247}.items():
            self.assertEqual(found[name], count, name)
        self.assertEqual(support.query(WINDOW, path), [
            {"first_ns": 630659115986157, "covered_from_ns": 630660288800428,
             "last_ns": 630662664769575}])
        self.assertEqual(support.query("select source, cpu from gaps order by cpu", path),
                         [{"source": "start", "cpu": cpu} for cpu in range(3)])

    def test_every_version_and_compression_reads_alike(self):
        source = support.shared_data("scheduler/6.12-b-schedonly-v6.dat")
        expected, _, _ = reference(source)
        supported = trace_cmd("list", "-c", status=None).stdout
        for version, compression in (6, "none"), (7, "none"), (7, "zstd"), (7, "zlib"):
            with self.subTest(version=version, compression=compression):
                if compression != "none" and compression not in supported:
                    self.skipTest(f"needs a trace-cmd with {compression}")
                path = support.temp_dir(self) / "converted.dat"
                trace_cmd("convert", "-i", source, "-o", path, "--file-version", version,
                          "--compression", compression)
                self.assertEqual(counts(path), expected)

    def test_a_pipe_gives_the_same_run_as_the_file(self):
        path = support.shared_data(LOSSY)
        sql = "select uuid, (select sum(count) from event_counts) as events from runs"
        piped = support.fenceline("query", sql, "-", "--format", "json",
                                  input=path.read_bytes(), text=False)
        self.assertEqual(json.loads(piped.stdout), support.query(sql, path))

    def test_a_cut_off_capture_gives_what_it_holds(self):
        path = support.temp_dir(self) / "cut.dat"
        path.write_bytes(support.shared_data(STEAMVR).read_bytes()[:-200_000])
        self.assertTrue(40000 < sum(counts(path).values()) < 53507)
        self.assertEqual(support.query("select cpu from gaps where source = 'log'", path),
                         [{"cpu": 3}])
        support.fenceline("verify", path, status=1)

    def test_a_log_whose_first_bytes_are_damaged_is_recognised(self):
        log = support.temp_dir(self) / "run.fln"
        support.fenceline("convert", support.shared_data(STEAMVR), "-o", log)
        log.write_bytes(bytes(32) + log.read_bytes()[32:])
        support.fenceline("verify", log, status=1)


class UnusableInputs(unittest.TestCase):
    def assert_refused(self, path, words):
        (line,) = support.fenceline("verify", path, status=2).stderr.splitlines()
        self.assertIn(str(path), line)
        self.assertIn(words, line)
        self.assertIn("; ", line)

    def test_a_missing_file_and_a_directory(self):
        directory = support.temp_dir(self)
        self.assert_refused(directory / "absent", "No such file")
        self.assert_refused(directory, "holds no recording")

    def test_each_foreign_file_is_named_for_what_it_is(self):
        path = support.temp_dir(self) / "input"
        for content, words in [
            (b"", "is empty"),
            (b"\x17\x08", "too short"),
            (b"\x17\x08Dtracing6\0\0\x08\0\x10\0\0header_p", "cut off"),
            (b"\x17\x08Dtracing8\0\0\x08\0\x10\0\0", "version 8"),
            (b"SQLite format 3\0" + bytes(500), "SQLite database"),
            (b"PERFILE2" + bytes(500), "perf script -i perf.data"),
            (random.Random(1).randbytes(200_000), "not a Fenceline log"),
        ]:
            with self.subTest(words):
                path.write_bytes(content)
                self.assert_refused(path, words)
