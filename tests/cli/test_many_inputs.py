"""Inputs that are analysed in parallel, and the progress line."""

import os
import pty
import re
import resource
import select
import sqlite3
import subprocess
import unittest
import uuid
import zlib

import support
from support import logfile

SAMPLE = support.FIXTURES / "simulated-gpu.fln"
TEXT = "not an event\n task-7 [000] .... 1.000000: tracing_mark_write: hello\n"


def on_one_core():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def sample_as_run(number):
    """The sample log under another run id, with its headers' checksums made right again."""
    log, at = bytearray(SAMPLE.read_bytes()), 0
    while at < len(log):
        header = logfile.Header(*logfile.HEADER.unpack_from(log, at))
        fields = logfile.HEADER.pack(*header._replace(run_id=number.to_bytes(16, "big")))
        log[at:at + logfile.HEADER_SIZE] = fields + zlib.crc32(fields).to_bytes(4, "little")
        at += logfile.HEADER_SIZE + header.stored_size
    return bytes(log)


def write_runs(directory, count):
    paths = [directory / f"{number}.fln" for number in range(1, count + 1)]
    for number, path in enumerate(paths, 1):
        path.write_bytes(sample_as_run(number))
    return paths


class ManyInputs(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)

    def test_runs_are_numbered_in_the_order_given(self):
        logs = write_runs(self.dir, 12)[::-1]
        sql = "SELECT uuid FROM runs ORDER BY run_id"
        for rows in support.query(sql, *logs), support.export(self, *logs).execute(sql):
            self.assertEqual([uuid.UUID(row["uuid"]).int for row in rows], list(range(12, 0, -1)))

    def test_rows_are_those_of_one_core(self):
        logs = write_runs(self.dir, 6)
        for name, setup in ("one", on_one_core), ("all", None):
            support.fenceline("export", *logs, "--events", "--csv", self.dir / name,
                              preexec_fn=setup)
        self.assertIn(b"\n6,", (self.dir / "one" / "gpu_jobs.csv").read_bytes())
        for path in (self.dir / "one").iterdir():
            one, every = (sorted((self.dir / name / path.name).read_bytes().splitlines())
                          for name in ("one", "all"))
            self.assertTrue(every == one, path.name)

    def test_warnings_come_in_order_and_stop_at_the_first_error(self):
        logs = write_runs(self.dir, 8)
        for log in logs:
            log.write_bytes(log.read_bytes()[:-5])
        logs[2].write_text(TEXT)
        logs[5].write_bytes(b"")
        logs[6].write_bytes(b"PERFILE2" * 20)
        for command in ["query", "SELECT 1"], ["export", "--csv", self.dir / "out"]:
            lines = support.fenceline(*command, *logs, status=2).stderr.splitlines()
            expected = ["1.fln is damaged", "2.fln is damaged", "not an event", "4.fln is damaged",
                        "5.fln is damaged", "6.fln is empty"]
            self.assertEqual(len(lines), len(expected), lines)
            for line, words in zip(lines, expected):
                self.assertIn(words, line)

    def test_an_error_does_not_wait_for_a_later_pipe(self):
        good, bad = write_runs(self.dir, 2)
        bad.write_bytes(b"")
        os.mkfifo(self.dir / "pipe")
        result = support.fenceline("query", "SELECT 1", good, bad, self.dir / "pipe", status=2)
        self.assertIn("2.fln is empty", result.stderr)

    def test_more_inputs_than_descriptors(self):
        logs = write_runs(self.dir, 120)
        result = support.fenceline(
            "query", "SELECT count(*) FROM runs", *logs, "--format", "csv",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80)))
        self.assertEqual(result.stdout.split()[-1], "120")

    def test_no_worker_starts_where_address_space_is_short(self):
        if support.is_sanitized():
            self.skipTest("ASan needs more address space than the limit")
        calls = self.dir / "calls"
        support.run(support.require_tool("strace"), "-fo", calls, "-e", "clone,clone3,execve", "prlimit",
                    f"--as={130 << 20}", support.FENCELINE, "query", "SELECT 1", *write_runs(self.dir, 4))
        self.assertIn(support.FENCELINE.name, calls.read_text())
        self.assertNotIn("clone", calls.read_text())

    def test_query_needs_no_temporary_directory(self):
        result = support.fenceline("query", "SELECT count(*) FROM runs", *write_runs(self.dir, 4),
                                   "--format", "csv",
                                   env={**os.environ, "TMPDIR": str(self.dir / "absent")})
        self.assertEqual(result.stdout.split()[-1], "4")

    def test_rows_beyond_the_spools_plain_part_are_whole(self):
        name = "n" * 4000
        threads = [{"type": "thread", "ts_ns": 10 + i, "pid": 7, "tid": 7, "since_ns": 9 + i,
                    "cpu_ns": i} for i in range(1, 6001)]
        log = self.dir / "long.fln"
        log.write_bytes(logfile.write(
            [{"type": "start", "ts_ns": 1}],
            [{"type": "task", "ts_ns": 2, "pid": 7, "tid": 7, "name": name.encode()}, *threads,
             {"type": "end", "ts_ns": 7000}]))
        sql = ("SELECT count(*), sum(cpu_ns) FROM thread_samples"
               f" WHERE thread = '{name}' AND process = thread")
        direct = tuple(support.query(sql, log)[0].values())
        self.assertGreater(direct[0] * 2 * len(name), 32 << 20)
        self.assertEqual(tuple(support.export(self, log).execute(sql).fetchone()), direct)

    def test_a_database_whose_table_is_a_view_is_refused(self):
        path = self.dir / "runs.db"
        support.fenceline("export", SAMPLE, "--sqlite", path)
        database = sqlite3.connect(path)
        database.executescript(
            "CREATE TABLE kept AS SELECT * FROM runs; DROP TABLE runs;"
            "CREATE VIEW Runs AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)"
            " SELECT kept.* FROM n, kept")
        database.close()
        for command in ["runs"], ["report"], ["export", SAMPLE, "--sqlite"]:
            self.assertIn("its 'runs' is not an ordinary table",
                          support.fenceline(*command, path, status=2).stderr)


class Progress(unittest.TestCase):
    """The input is a named pipe, which the test feeds for as long as it likes."""

    def setUp(self):
        self.dir = support.temp_dir(self)
        self.pipe = self.dir / "pipe"
        os.mkfifo(self.pipe)

    def analyse(self, command, ends, enough):
        """Feeds a log that never ends properly until enough(output, blocks); returns all output."""
        ours, theirs = ends
        self.addCleanup(os.close, ours)
        child = subprocess.Popen([support.FENCELINE, *command, self.pipe], stdout=theirs,
                                 stderr=theirs, stdin=subprocess.DEVNULL)
        self.addCleanup(child.wait)
        self.addCleanup(child.kill)
        os.close(theirs)
        output, count = b"", 0
        with open(self.pipe, "wb", buffering=0) as pipe:
            pipe.write(logfile.write([{"type": "start", "ts_ns": 1}]))
            while not enough(output, count):
                self.assertLess(count, 400, output)
                count += 1
                pipe.write(logfile.block(
                    logfile.DATA,
                    logfile.encode({"type": "watermark", "ts_ns": count, "extra": os.urandom(20000)}),
                    sequence=count, watermark_ns=count, horizon_ns=count,
                    definitions_size=len(logfile.encode({"type": "start", "ts_ns": 1}))))
                if select.select([ours], [], [], 0.05)[0]:
                    output += os.read(ours, 4096)
        try:
            while data := os.read(ours, 4096):
                output += data
        except OSError:  # how a pty ends
            pass
        return output.decode()

    def test_a_terminal_gets_one_line_which_is_erased_before_other_output(self):
        for command in (["report"], ["verify"], ["export", "--sqlite", self.dir / "runs.db"],
                        ["convert", "-o", self.dir / "out.fln"]):
            with self.subTest(command[0]):
                output = self.analyse(command, pty.openpty(), lambda seen, _: b"so far" in seen)
                match = re.match(r"(\rfenceline: \w+, [\d.]+ MiB so far *)+\r( +)\r(.*damaged)",
                                 output)
                self.assertTrue(match, repr(output))
                self.assertGreaterEqual(len(match[2]), len(match[1]) - 1)

    def test_a_pipe_gets_nothing(self):
        output = self.analyse(["verify"], os.pipe(), lambda _, blocks: blocks == 16)
        self.assertIn("damaged", output)
        self.assertNotIn("\r", output)
