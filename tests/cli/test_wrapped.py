"""Inputs inside gzip, zstd, zip and UTF-16 give what the bare input gives."""

import gzip
import io
import json
import unittest
import zipfile
from unittest import mock

import support

SUMMARY = """SELECT uuid, complete, (SELECT count(*) FROM gpu_jobs) AS jobs,
    (SELECT sum(exec_ns) FROM gpu_jobs) AS exec_ns,
    (SELECT group_concat(DISTINCT thread) FROM gpu_jobs) AS threads FROM runs"""
LOG = (support.FIXTURES / "simulated-gpu.fln").read_bytes()
JOB = "sched_job={n}, timeline=gfx, context=7, seqno={n}, ring_name=gfx, num_ibs=1"
EVENTS = (f"amdgpu_cs_ioctl: {JOB}", f"amdgpu_sched_run_job: {JOB}",
          "dma_fence_signaled: driver=drm_sched timeline=gfx context=7 seqno={n}")
TEXT = "".join(f"  gé€😀-100 [000] .... {10 + n}.000{step}00: {event.format(n=n)}\n"
               for n in range(1, 400) for step, event in enumerate(EVENTS, 1))


class Pipe(io.BytesIO):
    """zipfile writes data descriptors when it cannot seek."""

    def seek(self, *_):
        raise OSError


def zipped(members, method=zipfile.ZIP_DEFLATED, stream=io.BytesIO):
    out = stream()
    with zipfile.ZipFile(out, "w", method) as archive:
        archive.comment = b"a comment"
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def zstd(data):
    return support.run(support.require_tool("zstd"), "-c", input=data, text=False).stdout


def gzipped(data):
    return gzip.compress(data, 1)


class Wrapped(unittest.TestCase):
    def file(self, data):
        path = support.temp_dir(self) / "input"
        path.write_bytes(data)
        return path

    def assert_same(self, bare, *wrapped):
        expected = support.query(SUMMARY, self.file(bare))
        self.assertGreater(expected[0]["jobs"], 0)
        for index, data in enumerate(wrapped):
            with self.subTest(index):
                self.assertEqual(support.query(SUMMARY, self.file(data)), expected)
                piped = support.fenceline("query", SUMMARY, "-", "--format", "json",
                                          input=data, text=False)
                self.assertEqual(json.loads(piped.stdout), expected)

    def assert_refused(self, data, message):
        self.assertRegex(support.fenceline("report", self.file(data), status=2).stderr, message)

    def assert_salvaged(self, data, reason):
        path = self.file(data)
        self.assertIn(reason, support.fenceline("verify", path, status=1).stdout)
        (run,) = support.query(SUMMARY, path)
        self.assertEqual(run["complete"], 0)
        self.assertGreater(run["jobs"], 0)
        return path

    def test_a_shared_capture_in_a_zip(self):
        capture = support.shared_data("amdgpu/steamvr.dat").read_bytes()
        self.assert_same(capture, zipped({
            "trace/": b"", "trace/README": b"It stutters.", "trace/steamvr.dat": capture,
            "__MACOSX/trace/._steamvr.dat": capture[:4096]}))

    def test_gzip(self):
        self.assert_same(LOG, gzipped(LOG), gzipped(LOG[:999]) + gzipped(LOG[999:]) + bytes(512))

    def test_zstd(self):
        self.assert_same(LOG, zstd(LOG), zstd(LOG[:999]) + zstd(LOG[999:]))

    def test_a_log_without_its_first_header_is_still_a_log(self):
        self.assertGreater(support.query(SUMMARY, self.file(LOG[72:] + LOG))[0]["jobs"], 0)

    def test_every_kind_of_zip(self):
        members = {"notes.gz": gzipped(b"notes"), "run.fln": LOG, "more.zip": zipped({"a": "b"})}
        kinds = [(method, stream) for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                 for stream in (io.BytesIO, Pipe)]
        archives = [zipped(members, *kind) for kind in kinds]
        with mock.patch("zipfile.ZIP64_LIMIT", 10):
            archives += [zipped(members, *kind) for kind in kinds]
        self.assertIn(b"PK\x06\x06", archives[-1])
        self.assert_same(LOG, *archives)

    def test_nested(self):
        inner = zipped({"README": b"hello", "run.fln.gz": gzipped(LOG)})
        self.assert_same(LOG, gzipped(zipped({"README": b"hello", "inner.zip": inner})))

    def test_utf16(self):
        forms = [(mark + TEXT).encode(order) for mark in ("", "\ufeff")
                 for order in ("utf-16-le", "utf-16-be")]
        self.assert_same(TEXT.encode(), *forms,
                         zipped({"a.txt": "hello".encode("utf-16"), "b.txt": forms[2]}))

    def test_cut_off_gives_what_it_holds(self):
        for data, reason in ((gzipped(LOG), "gzip data is cut off"),
                             (zipped({"a": LOG}), "zip archive is cut off"),
                             (zipped({"a": "b", "c": LOG}, stream=Pipe), "zip archive is cut off")):
            with self.subTest(reason):
                self.assert_salvaged(data[:len(data) * 3 // 4], reason)
        self.assert_salvaged(zipped({"a": LOG})[:-20], "directory is cut off")

    def test_cut_off_zstd(self):
        self.assert_salvaged(zstd(LOG)[:-2], "zstd data is cut off")

    def test_a_wrong_checksum_makes_every_job_suspect(self):
        archive = zipped({"trace": TEXT}, zipfile.ZIP_STORED).replace(b"20.000300", b"20.000900")
        path = self.assert_salvaged(archive, "zip archive is damaged")
        self.assertEqual(support.query_value("SELECT min(suspect) FROM gpu_jobs", path), 1)

    def test_refusals_say_why(self):
        deep = LOG
        for _ in range(6):
            deep = gzipped(deep)
        self.assert_refused(deep, "more than 5 times")
        self.assert_refused(zipped({"a.fln": LOG, "x": "y", "b.fln": LOG}), "a.fln, b.fln;")
        self.assert_refused(zipped({"a": "1", "b\x1b": "2"}), r"no recording[^\x1b]*$")
        self.assert_refused(zipped({}), "empty")
        self.assert_refused(zipped({"a": LOG}, zipfile.ZIP_BZIP2), "other than deflate")
        self.assert_refused(gzipped(LOG)[:12], "gzip data is cut off")

    def test_a_bomb_stops_at_the_limit(self):
        self.assert_refused(gzipped(gzipped(bytes(1 << 20)) * 300), "more than 256 MiB")
