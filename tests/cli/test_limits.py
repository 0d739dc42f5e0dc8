"""Inputs past the limits in docs/limits.md, and small ones that could cost much; and damage."""

import gzip
import json
import re
import resource
import struct
import unittest
import zlib

import support
from support import logfile
from support.records import END, LAYOUT, event_format, field

MIB = 1 << 20
MEMORY_CAP = 1024 * MIB
CPU_CAP_S = 60


def submit(timeline="gfx", context=1, seqno=1, thread="game-9"):
    return (f"{thread} 1.500000: amdgpu_cs_ioctl: sched_job={seqno}, timeline={timeline}, context={context}, "
            f"seqno={seqno}, ring_name=r, num_ibs=1\n")


def repeated_block(records, count):
    """A log of `count` data blocks that all hold `records`, compressed only once."""
    definitions, block = logfile.write_blocks([LAYOUT], records)
    header = logfile.Header(*logfile.HEADER.unpack_from(block))
    heads = (logfile.HEADER.pack(*header._replace(sequence=n)) for n in range(count))
    return definitions + b"".join(
        head + struct.pack("<I", zlib.crc32(head)) + block[logfile.HEADER_SIZE:] for head in heads)


def tracedat(cpus, chunk_size, chunks=1, lists=0):
    """A version 7 trace.dat whose CPUs all claim the same compressed pages, and `lists` further
    lists of options that unpack to 60 MiB each."""
    def sized(data):
        return struct.pack("<Q", len(data)) + data

    def section(number, data, compressed=False):
        return struct.pack("<HHI", number, compressed, 0) + sized(data)

    def option(number, data):
        return struct.pack("<HI", number, len(data)) + data

    def chunk(data):
        packed = logfile._zstd(data)
        return struct.pack("<II", len(packed), len(data)) + packed

    page = struct.pack("<QQII", 1000, 8, 1, 1).ljust(4096, b"\0")
    pages = chunk(page * 4 + struct.pack("<Q", 1000).ljust(4096, b"\0") * (chunk_size // 4096 - 4))
    layout = field("u64 timestamp", 0, 8) + field("local_t commit", 8, 8) + field("char data", 16, 4080)
    start = b"\x17\x08\x44tracing7\0\0\x08" + struct.pack("<I", 4096) + b"zstd\0001\0"
    info_at = len(start) + 8
    body = section(16, b"header_page\0" + sized(layout.encode()) + b"header_event\0" + sized(b""))
    pages_at = info_at + len(body)
    body += section(3, struct.pack("<I", chunks) + pages * chunks, True)
    options_at = info_at + len(body)
    table = b"".join(struct.pack("<IQQ", cpu, pages_at + 16, len(pages) * chunks) for cpu in range(cpus))
    options = option(16, struct.pack("<Q", info_at)) + option(
        3, struct.pack("<Q", pages_at) + b"\0mono\0" + struct.pack("<II", 4096, cpus) + table)
    for n in range(lists + 1):
        next_at = options_at + (n + 1) * MIB // 4 if n < lists else 0
        done = option(0, struct.pack("<Q", next_at))
        made = section(0, chunk(done + bytes(60 * MIB)), True) if n else section(0, options + done)
        body += made.ljust(MIB // 4 if next_at else 0, b"\0")
    return start + struct.pack("<Q", options_at) + body


class Limits(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        support.require_tool("zstd")
        cls.sanitized = support.is_sanitized()

    def cap(self):
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_S, CPU_CAP_S))
        if not self.sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    def analyze(self, content, status, command="verify"):
        path = support.temp_dir(self) / "input"
        path.write_bytes(content if isinstance(content, bytes) else "".join(content).encode())
        return support.fenceline(command, path, status=status, preexec_fn=self.cap)

    def refuse(self, content, saying):
        (line,) = self.analyze(content, 2).stderr.splitlines()
        self.assertIn(saying, line)

    def test_oversized_block_is_damage(self):
        blocks = logfile.write_blocks([LAYOUT], [END])
        blocks.insert(1, logfile.block(logfile.DATA, bytes(16 * MIB + 1)))
        self.assertIn("damaged", self.analyze(b"".join(blocks), 1).stdout)

    def test_long_line_is_skipped_and_reported(self):
        result = self.analyze([submit(), submit(timeline="x" * MIB), submit(seqno=2)], None)
        self.assertIn(" 2 events", result.stdout)
        self.assertIn("line 2", result.stderr)

    def test_name(self):
        def log(size):
            return logfile.write([], [{"type": "task", "ts_ns": 1, "tid": 1, "name": b"x" * size}, END])

        self.analyze(log(4096), 0)
        self.refuse(log(4097), "limit of 4096 bytes")

    def test_all_text_together(self):
        gaps = ([{"type": "gap", "ts_ns": 1, "source": b"sensors", "reason": bytes([65 + n]) * 15 * MIB},
                 {"type": "watermark", "ts_ns": 2}] for n in range(18))
        (line,) = self.analyze(logfile.write([], *gaps), 2, "report").stderr.splitlines()
        self.assertIn("limit of 256 MiB", line)

    def test_formats(self):
        self.refuse(logfile.write([LAYOUT, *(event_format("e", n) for n in range(16385))], [END]),
                    "limit of 16384 event formats")
        self.refuse((f"a-1 1.500000: event{n}: x\n" for n in range(4097)), "limit of 4096 kinds of event")

    def test_cpus(self):
        self.refuse((f"a-1 [{n:03}] 1.500000: event: x\n" for n in range(8193)), "limit of 8192 CPU buffers")
        self.refuse(tracedat(8193, 16384), "limit of 8192 CPU buffers")
        self.assertIn("whole", self.analyze(tracedat(8192, 16384), 0).stdout)

    def test_jobs_in_flight(self):
        self.refuse((submit(seqno=n) for n in range(500001)), "limit of 500000 GPU jobs")

    def test_jobs_of_one_fence(self):
        self.refuse((submit(timeline=f"ring{n}") for n in range(257)), "limit of 256 GPU jobs share")

    def test_rings(self):
        def jobs(count):
            for n in range(count):
                fence = f"timeline=ring{n}, context={2 * n + 1}, seqno=1"
                yield f"gfx-7 1.500000: amdgpu_sched_run_job: sched_job=1, {fence}, ring_name={2**63 + n:x}, num_ibs=1\n"
                yield f"a-0 1.600000: dma_fence_signaled: driver=drm_sched {fence.replace(',', '')}\n"

        self.analyze(jobs(4096), 0)
        self.refuse(jobs(4097), "limit of 4096 GPU rings")

    def test_scopes(self):
        self.refuse((submit(seqno=n, thread=f"p{n}-{n + 1}") for n in range(66000)), "limit of 131072 scopes")

    def test_sensors(self):
        readings = [{"type": "sensor", "ts_ns": 1, "device": b"d", "name": b"s%d" % n, "unit": b"%", "valid": 1}
                    for n in range(65537)]
        self.refuse(logfile.write([], readings), "limit of 65536 sensors")

    def test_log_without_watermarks_needs_no_more_memory(self):
        event = {"type": "event", "ts_ns": 1, "data": bytes(MIB)}
        self.assertIn("damaged", self.analyze(repeated_block([event] * 15, 100), 1).stdout)

    def test_tracedat_bombs(self):
        self.refuse(tracedat(12, 60 * MIB) + bytes(MIB), "limit of 512 MiB")
        self.refuse(tracedat(1, 60 * MIB, chunks=40), "limit of 1000 times")
        self.refuse(tracedat(1, 16384, lists=5), "limit of 256 MiB")

    def test_wrapping(self):
        content = submit().encode()
        for _ in range(6):
            content = gzip.compress(content)
        self.refuse(content, "more than 5 times")


def marker(ts_ns, text, tid=5):
    return {"type": "marker", "ts_ns": ts_ns, "tid": tid, "text": text}


class NotedLimits(unittest.TestCase):
    """A limit that changes a result leaves a note, and one that changes nothing leaves none."""

    def setUp(self):
        support.require_tool("zstd")
        self.path = support.temp_dir(self) / "input"

    def ask(self, sql):
        """The first row of `sql`, and then the number of notes about limits."""
        return tuple(support.rows(
            f"SELECT *, (SELECT count(*) FROM notes WHERE source = 'limit') FROM ({sql})", self.path)[0])

    def test_many_open_spans_keep_their_durations(self):
        count = 70_000
        self.path.write_text("".join(f"a-5 {seconds}.000: tracing_mark_write: {letter}|5|load|{n}\n"
                                     for seconds, letter in ((1, "S"), (3, "F")) for n in range(count)))
        self.assertEqual(self.ask("SELECT count(*), sum(duration_ns) FROM spans"), (count, count * 2 * 10**9, 0))

    def test_only_the_oldest_spans_are_given_up(self):
        def span(letter, n):
            return b"%s|5|%s|%d" % (letter, b"x" * MIB, n)

        begins = [[marker(1 + n, span(b"S", n))] for n in range(66)]
        for ended, durations, notes in ((65, 34, 0), (0, None, 1)):
            self.path.write_bytes(logfile.write([], *begins, [marker(100, span(b"F", ended)), END]))
            self.assertEqual(self.ask("SELECT count(*), sum(duration_ns) FROM spans"), (66, durations, notes))

    def test_long_line(self):
        for line, notes in ((submit(timeline="x" * MIB), 1), ("x" * MIB + "\n", 0)):
            self.path.write_text(submit() + line)
            self.assertEqual(self.ask("SELECT count(*) FROM gpu_jobs"), (1, notes))

    def test_records_that_left_the_merge_early(self):
        waiting = [{"type": "event", "ts_ns": 10, "data": bytes(MIB)}] * 15
        head = repeated_block(waiting, 18)
        for ts_ns, notes in ((20, 0), (5, 1)):
            last = logfile.write_blocks([LAYOUT], *[[]] * 18, [marker(ts_ns, b"m")])[-1]
            self.path.write_bytes(head + last)
            self.assertEqual(self.ask("SELECT count(*) FROM markers"), (1, notes))

    def test_stalls(self):
        for kind, count, notes in ((b"gpu_stall", 1024, 0), (b"gpu_stall", 1025, 1), (b"marker", 1025, 0)):
            trigger = {"type": "trigger", "ts_ns": 9, "kind": kind, "since_ns": 1}
            self.path.write_bytes(logfile.write([], [*[trigger] * count, END]))
            self.assertEqual(self.ask("SELECT count(*) FROM triggers"), (count, notes))


class ReportMemory(unittest.TestCase):
    def report(self, content, *options):
        def cap():
            if not sanitized:
                resource.setrlimit(resource.RLIMIT_DATA, (64 * MIB, 64 * MIB))

        sanitized = support.is_sanitized()
        path = support.temp_dir(self) / "input"
        path.write_bytes(content)
        return support.fenceline("report", path, *options, preexec_fn=cap).stdout

    def test_triggers(self):
        support.require_tool("zstd")
        triggers = [{"type": "trigger", "ts_ns": 9, "kind": b"marker"}] * 5000
        log = repeated_block([*triggers, {"type": "watermark", "ts_ns": 10}], 12)
        self.assertIn("59,997 more triggers", self.report(log))
        self.assertEqual(len(json.loads(self.report(log, "--json"))["triggers"]), 60_000)

    def test_repeated_notes(self):
        support.require_tool("zstd")
        notes = [{"type": "note", "key": b"trace", "value": b"again"}] * 200_000
        log = logfile.write(notes, [END])
        self.assertEqual(self.report(log, "--json").count('"text": "again"'), 1)

    def test_process_names(self):
        def job(n):
            fence = f"timeline=gfx, context={2 * n + 1}, seqno=1"
            return (f"p{n}-{n + 9} {n}.100: amdgpu_cs_ioctl: sched_job={n}, {fence}, ring_name=r, num_ibs=1\n"
                    f"gfx-7 {n}.200: amdgpu_sched_run_job: sched_job={n}, {fence}, ring_name=r, num_ibs=1\n"
                    f"a-0 {n}.300: dma_fence_signaled: driver=drm_sched {fence.replace(',', '')}\n")

        metrics = json.loads(self.report("".join(map(job, range(1, 1501))).encode(), "--json"))["metrics"]
        self.assertEqual(sum(m["name"] == "gpu.jobs" and m["scope_kind"] == "process" for m in metrics), 1500)


class Damage(unittest.TestCase):
    def test_verify_says_where_and_convert_writes_the_rest(self):
        support.require_tool("zstd")
        directory = support.temp_dir(self)
        batches = [[{"type": "sensor", "ts_ns": n, "device": b"d", "name": b"s", "valid": 1, "value": n},
                    {"type": "watermark", "ts_ns": n}] for n in (1, 2, 3)]
        blocks = logfile.write_blocks([LAYOUT], *batches, [END])
        start = len(blocks[0] + blocks[1])
        end = start + len(blocks[2])
        log = bytearray(b"".join(blocks))
        log[end - 8] ^= 1
        (directory / "in").write_bytes(log)

        said = support.fenceline("verify", directory / "in", status=1).stdout
        self.assertEqual(re.findall(r"bytes (\d+) to (\d+)", said), [(str(start), str(end - 1))])
        support.fenceline("convert", directory / "in", "-o", directory / "out")
        records = list(logfile.read((directory / "out").read_bytes()))
        self.assertEqual([r["value"] for r in records if r["type"] == "sensor"], [1, 3])
        self.assertEqual([r["source"] for r in records if r["type"] == "gap"], [b"log"])
