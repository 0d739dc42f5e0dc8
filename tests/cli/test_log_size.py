"""Logs of real captures are small and lose nothing, and the large inputs made of them are sound."""

import collections
import csv
import struct
import sys
import unittest

import support
from bench import large_inputs
from support import logfile

STEAMVR = large_inputs.CAPTURES["steamvr"]
JOB_HEAVY = large_inputs.CAPTURES["job-heavy"]


def events_of_dat(content):
    """Each CPU's times and payloads in a trace.dat of version 6, from a 64-bit kernel."""
    layout = {"big_endian": False, "long_size": 8, "data_offset": 16}
    (cpu_count,) = struct.unpack_from("<I", content, content.index(b"options  \0") - 4)
    table = content.index(b"flyrecord\0") + 10
    extents = struct.iter_unpack("<QQ", content[table:table + 16 * cpu_count])
    return {cpu: [event for at in range(offset, offset + size, 4096)
                  for event in logfile.page_events(layout, content[at:at + 4096])]
            for cpu, (offset, size) in enumerate(extents)}


def events_of_log(content):
    events, cpus, layout = collections.defaultdict(list), {}, None
    for record in logfile.read(content):
        if record["type"] == "layout":
            layout = record
        elif record["type"] == "stream":
            cpus[record["id"]] = record["cpu"]
        elif record["type"] == "page":
            events[cpus[record["stream"]]] += logfile.page_events(layout, record["data"])
    return events


class Size(unittest.TestCase):
    def assert_small_and_whole(self, source, plain, max_bytes, event_count):
        support.require_tool("zstd")
        log = support.temp_dir(self) / "run.fln"
        support.fenceline("convert", source, "-o", log)
        self.assertLessEqual(log.stat().st_size, max_bytes)
        events = events_of_log(log.read_bytes())
        self.assertEqual(sum(map(len, events.values())), event_count)
        self.assertTrue(events == events_of_dat(plain.read_bytes()), "a time or a payload changed")

    def test_steamvr_fits_265_000_bytes(self):
        source = support.shared_data(STEAMVR)
        self.assert_small_and_whole(source, source, 265_000, 53_507)

    def test_a_job_heavy_capture_fits_three_quarters_of_trace_cmds_events(self):
        source, plain = support.shared_data(JOB_HEAVY), support.temp_dir(self) / "plain.dat"
        support.run(support.require_tool("trace-cmd"), "convert", "-i", source, "-o", plain,
                    "--file-version", 6, "--compression", "none")
        self.assert_small_and_whole(source, plain, 0.75 * 362_633, 21_060 + 20_970)


class LargeInputs(unittest.TestCase):
    def assert_three_copies(self, relative, events, jobs, complete):
        made = large_inputs.make(support.shared_data(relative), 3 * events, support.temp_dir(self) / "large")
        text = support.run(support.require_tool("trace-cmd"), "report", "-i", made.dat).stdout
        self.assertEqual(text.count("\n"), 1 + 3 * events)
        self.assertEqual(support.query(
            "SELECT count(*) AS jobs, count(DISTINCT context || ' ' || seqno) AS fences,"
            " sum(status = 'complete') AS complete, (SELECT sum(count) FROM event_counts) AS events"
            " FROM gpu_jobs", made.log),
            [{"jobs": 3 * jobs, "fences": 3 * jobs, "complete": 3 * complete, "events": 3 * events}])

    def test_steamvrs_jobs_scale_exactly(self):
        self.assert_three_copies(STEAMVR, 53_507, 783, 641)

    def test_the_simulators_jobs_scale_exactly(self):
        with support.shared_data(JOB_HEAVY.replace(".dat", ".truth.csv")).open() as truth:
            jobs = len(list(csv.DictReader(truth)))
        self.assert_three_copies(JOB_HEAVY, 21_060 + 20_970, jobs, jobs)

    def test_the_benchmarks_run(self):
        support.shared_data(STEAMVR)
        support.require_tool("trace-cmd")
        support.require_tool("time")
        result = support.run(sys.executable, support.ROOT / "tests" / "bench" / "run.py", "--trial",
                             "size", "analyzer")
        self.assertIn("steamvr.dat, 53,507 events", result.stdout)
        self.assertIn("job-heavy: peak memory for 84,060 events", result.stdout)
