"""No output of any command replaces a recording."""

import bz2
import lzma
import unittest

import support
from support import rows, sample_runs
from support.pieces import piece
from support.trace_text import ioctl
from support.wrappers import gzipped, tarred, zipped, zstd

INPUT = support.FIXTURES / "v1" / "plain.fln"
LOG = (support.FIXTURES / "simulated-gpu.fln").read_bytes()
TEXT = "".join(ioctl(n, 1, n) + "\n" for n in range(1, 9))
RECORDINGS = {
    "log": LOG,
    "log with a damaged start": bytes(100_000) + LOG[9:],
    "trace.dat": (support.ROOT / "tests/fuzz/cases/tracedat/v6").read_bytes(),
    "text": TEXT.encode(),
    "text after much else": ("A line of dmesg.\n" * 20_000 + TEXT).encode(),
    "UTF-16": TEXT.encode("utf-16"),
    "gzip": gzipped(LOG),
    "cut-off gzip": gzipped(LOG)[:40],
    "xz": lzma.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "zip": zipped({"a.fln": LOG}),
    "tar": tarred({"a.fln": LOG}),
    "database": (support.FIXTURES / "v1" / "runs.db").read_bytes(),
    "perf.data": b"PERFILE2" + bytes(100),
}
COMPARE = "compare --new INPUT --budget wall.time<=1h --allow lost-events"
PCM_RAW = "pcm-raw -i=1 -e task-clock"
# Each writes to runs.csv, which is also one of the files of --csv.
COMMANDS = ["report INPUT --html runs.csv", "export INPUT --perfetto runs.csv", "export INPUT --csv .",
            "export INPUT --pcm-raw runs.csv", "convert INPUT -o runs.csv", f"{COMPARE} --html runs.csv",
            *(f"{COMPARE} --format {name}=runs.csv" for name in ("table", "markdown", "html", "json", "junit")),
            f"{PCM_RAW} -csv=runs.csv", f"{PCM_RAW} -json=runs.csv", f"{PCM_RAW} -out runs.csv"]


def arguments(command):
    return [INPUT if word == "INPUT" else word for word in command.split()]


class Overwrite(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)
        self.output = self.dir / "runs.csv"

    def save(self, name, data):
        (self.dir / name).write_bytes(data)
        return self.dir / name

    def assert_kept(self, data, *args):
        self.output.write_bytes(data)
        result = support.fenceline(*args, status=2, cwd=self.dir)
        self.assertEqual(self.output.read_bytes(), data)
        self.assertRegex(result.stderr, "runs.csv.*; ")

    def test_no_output_replaces_any_kind_of_recording(self):
        for kind, data in {**RECORDINGS, "zstd": zstd(TEXT.encode())}.items():
            for command in COMMANDS + ["export INPUT --sqlite runs.csv"] * (kind != "database"):
                with self.subTest(kind=kind, command=command):
                    self.assert_kept(data, *arguments(command))

    def test_a_recording_behind_a_link_is_kept(self):
        (self.dir / "page.html").symlink_to(self.save("a.fln.gz", RECORDINGS["gzip"]))
        support.fenceline("report", INPUT, "--html", self.dir / "page.html", status=2)
        self.assertEqual((self.dir / "a.fln.gz").read_bytes(), RECORDINGS["gzip"])

    def test_an_output_replaces_its_own_earlier_result(self):
        for command in COMMANDS:
            if command.startswith("pcm-raw"):
                continue  # it would record, which needs privileges
            with self.subTest(command):
                self.output.write_bytes(b"")
                for _ in range(2):
                    support.fenceline(*arguments(command), cwd=self.dir)
                self.assertGreater(self.output.stat().st_size, 0)

    def test_text_that_is_no_trace_is_replaced(self):
        for data in b"an old page\n", "an old page\n".encode("utf-16"):
            support.fenceline("report", INPUT, "--html", self.save("page.html", data))
            self.assertIn(b"<html", (self.dir / "page.html").read_bytes())

    def test_a_table_that_quotes_trace_text_is_replaced(self):
        for _ in range(2):
            support.fenceline("export", INPUT, "--csv", self.dir, "--label", f"seen=\n{TEXT}")

    def test_convert_replaces_a_log_only_with_all_of_it(self):
        first, second = (b"".join(piece(start, 3)) for start in (0, 3))
        both = self.save("both.fln", first + second)
        self.output.write_bytes(first)
        support.fenceline("convert", both, "-o", self.output)
        self.assertEqual(rows("SELECT events FROM runs", self.output), [(18,)])
        self.assert_kept(first + second, "convert", self.save("first.fln", first), "-o", self.output)
        self.assert_kept(second, "convert", self.dir / "first.fln", "-o", self.output)
        self.assert_kept(first + sample_runs.write(self.dir, 1).read_bytes(), "convert", both, "-o", self.output)

    def test_query_knows_every_kind_of_input_from_sql(self):
        for kind, data in RECORDINGS.items():
            with self.subTest(kind):
                result = support.fenceline("query", self.save("input", data), "SELECT 1", status=2)
                self.assertIn("the SQL comes first", result.stderr)
