"""A compressed, archived or UTF-16 input gives what the bare input gives. An archive of several is a folder."""

import bz2
import gzip
import io
import json
import lzma
import os
import resource
import tarfile
import unittest
import zipfile
import zlib
from unittest import mock

import support
from support import rows, sample_runs
from support.pieces import piece
from support.wrappers import Pipe, gzipped, tarred, zipped, zstd

SUMMARY = """SELECT uuid, complete, (SELECT count(*) FROM gpu_jobs) AS jobs,
    (SELECT sum(exec_ns) FROM gpu_jobs) AS exec_ns,
    (SELECT group_concat(DISTINCT thread) FROM gpu_jobs) AS threads FROM runs"""
LOG = (support.FIXTURES / "simulated-gpu.fln").read_bytes()
JOB = "sched_job={n}, timeline=gfx, context=7, seqno={n}, ring_name=gfx, num_ibs=1"
EVENTS = (f"amdgpu_cs_ioctl: {JOB}", f"amdgpu_sched_run_job: {JOB}",
          "dma_fence_signaled: driver=drm_sched timeline=gfx context=7 seqno={n}")
TEXT = "".join(f"  gé€😀-100 [000] .... {10 + n}.000{step}00: {event.format(n=n)}\n"
               for n in range(1, 400) for step, event in enumerate(EVENTS, 1))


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

    def test_xz_and_bzip2(self):
        for bare in LOG, TEXT.encode():
            for pack in lzma.compress, bz2.compress:
                self.assert_same(bare, pack(bare), pack(bare[:999]) + pack(bare[999:]), pack(pack(bare)))

    def test_the_shared_xz_case(self):
        path = support.ROOT.parent / "shared" / "cases" / "packed.trace.xz"
        if not path.exists():
            self.skipTest("needs ../shared/cases/packed.trace.xz")
        self.assertEqual(rows("SELECT process, count(*) FROM gpu_jobs GROUP BY 1", path), [("game", 5)])

    def test_every_kind_of_tar(self):
        members = {"README": b"It stutters.", "d" * 90 + "/é.fln": LOG}
        archives = [tarred(members, kind) for kind in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT)]
        self.assert_same(LOG, *archives, *(pack(archives[0]) for pack in (gzipped, zstd, lzma.compress, bz2.compress)))

    def test_a_plain_input_does_not_load_libarchive(self):
        for data, loaded in (LOG, False), (gzipped(LOG), False), (lzma.compress(LOG), True):
            result = support.fenceline("verify", self.file(data), env={**os.environ, "LD_DEBUG": "files"})
            self.assertEqual("libarchive" in result.stderr, loaded)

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
        self.assert_same(LOG, *archives, zipped(members, zipfile.ZIP_BZIP2), zipped(members, zipfile.ZIP_LZMA))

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

    def test_a_zip_that_lost_only_part_of_its_directory_is_whole(self):
        self.assert_same(LOG, zipped({"a": LOG})[:-20])

    def test_cut_off_text_keeps_every_line_that_zlib_can_recover(self):
        packed = gzipped(TEXT.encode()[:30_000])[:-500]
        lines = zlib.decompressobj(31).decompress(packed).count(b"\n")
        path = self.assert_salvaged(packed, "gzip data is cut off")
        self.assertIn(support.query_value("SELECT events FROM runs", path), (lines, lines + 1))

    def test_cut_off_xz_bzip2_and_tar(self):
        text = TEXT.encode() * 3
        for data, reason in ((lzma.compress(text), "xz data is cut off"),
                             (bz2.compress(text, 1), "bzip2 data is cut off"),
                             (tarred({"a": text}), "tar archive is cut off"),
                             (gzipped(tarred({"a": text})), "gzip data is cut off")):
            with self.subTest(reason):
                self.assert_salvaged(data[:len(data) * 9 // 10], reason)

    def test_a_damaged_bzip2_stream_is_not_dropped_in_silence(self):
        self.assert_salvaged(bz2.compress(TEXT.encode()) + b"X" + bz2.compress(b"more")[1:], "bzip2 data")

    def test_cut_off_zstd(self):
        self.assert_salvaged(zstd(LOG)[:-2], "zstd data is cut off")

    def test_a_wrong_checksum_makes_every_job_suspect(self):
        archive = zipped({"trace": TEXT}, zipfile.ZIP_STORED).replace(b"20.000300", b"20.000900")
        path = self.assert_salvaged(archive, "zip archive is damaged")
        self.assertEqual(support.query_value("SELECT min(suspect) FROM gpu_jobs", path), 1)

    def test_a_wrong_checksum_around_an_archive_reaches_the_trace_in_it(self):
        packed = gzip.compress(tarred({"trace": TEXT.encode()}), 0).replace(b"20.000300", b"20.000900")
        path = self.assert_salvaged(packed, "gzip data is damaged")
        self.assertEqual(support.query_value("SELECT min(suspect) FROM gpu_jobs", path), 1)

    def test_refusals_say_why(self):
        deep = LOG
        for _ in range(6):
            deep = gzipped(deep)
        self.assert_refused(deep, "more than 5 times")
        self.assert_refused(zipped({"a.fln": LOG, "x": "y", "b.txt": TEXT}), "b.txt does not continue .*a.fln;")
        self.assert_refused(zipped({"a": "1", "b\x1b": "2"}), r"no recording[^\x1b]*$")
        self.assert_refused(zipped({}), "empty")
        encrypted = bytearray(zipped({"a": LOG}))
        encrypted[6] |= 1  # the local header's flag
        self.assert_refused(encrypted, r"a \(encrypted")
        self.assert_refused(b"7z\xbc\xaf\x27\x1c" + LOG, "7-Zip archive.*unpack it first")
        self.assert_refused(gzipped(LOG)[:12], "gzip data is cut off")
        self.assert_refused(lzma.compress(LOG)[:99], "xz data is cut off")
        self.assert_refused(bz2.compress(LOG)[:99], "bzip2 data is cut off, before any recording")
        self.assert_refused(lzma.compress(b""), "^fenceline: [^:]* is empty")

    def test_a_bomb_stops_at_the_limit(self):
        self.assert_refused(gzipped(gzipped(bytes(1 << 20)) * 300), "more than 256 MiB")
        self.assert_refused(lzma.compress(lzma.compress(bytes(1 << 20), preset=0) * 300), "more than 256 MiB")

    def test_the_limits_cover_all_the_files_of_an_archive(self):
        part = gzipped(bytes(1 << 20)) * 100
        self.assert_refused(gzipped(tarred(dict.fromkeys("abc", part))), "more than 256 MiB")
        self.assert_refused(zipped({str(n): b"" for n in range(10_001)}), "over 10000 files")
        self.assert_refused(tarred({"a": lzma.compress(lzma.compress(lzma.compress(gzipped(zstd(LOG)))))}), "5 times")


class Archives(unittest.TestCase):
    RUNS = "SELECT name, events, damaged FROM runs ORDER BY run_id"
    PIECES = {f"game.{n + 1}.fln": b"".join(piece(3 * n, 3, last=n == 2)) for n in (2, 0, 1)}

    def setUp(self):
        self.dir = support.temp_dir(self)

    def save(self, name, data):
        (self.dir / name).write_bytes(data)
        return self.dir / name

    def logs(self, *numbers):
        folder = support.temp_dir(self)
        return {f"runs/é{n}.fln": sample_runs.write(folder, n).read_bytes() for n in numbers}

    def test_each_recording_is_a_run_in_the_order_of_the_names(self):
        members = {**self.logs(10, 9), "runs/README": b"hello", "runs/text.gz": gzipped(TEXT.encode())}
        expected = [("text.gz", 3 * 399, 0), ("é9.fln", 0, 0), ("é10.fln", 0, 0)]
        for data in gzipped(tarred(members)), tarred(members, tarfile.PAX_FORMAT), zipped(members):
            path = self.save("runs", data)
            self.assertEqual(rows(self.RUNS, path), expected)
            self.assertEqual([tuple(row) for row in support.export(self, path).execute(self.RUNS)], expected)
            piped = support.fenceline("query", "SELECT count(*) FROM runs", "-", "-f", "csv", input=data, text=False)
            self.assertEqual(piped.stdout.split()[-1], b"3")
            self.assertIn(b"not a recording: runs/README", piped.stderr)

    def test_a_lone_recording_is_named_after_its_archive(self):
        path = self.save("bug.zip", zipped(self.logs(1)))
        self.assertEqual(rows("SELECT name FROM runs", path), [("bug.zip",)])

    def test_side_files_count_only_where_there_is_nothing_else(self):
        old, new = self.logs(1, 2).values()
        for members, number in ({"a.fln.old": old, "a.fln": new}, 2), ({"a.fln.old": old}, 1):
            self.assertEqual(rows("SELECT uuid FROM runs", self.save("a.tar", tarred(members))),
                             [(str(sample_runs.uuid_of(number)),)])

    def test_every_command_takes_a_folder_or_an_archive_of_pieces(self):
        (self.dir / "pieces").mkdir()
        for name, data in self.PIECES.items():
            self.save(f"pieces/{name}", data)
        support.fenceline("export", self.dir / "pieces", "--sqlite", self.dir / "pieces" / "runs.db")
        packed = {name + ".xz": lzma.compress(data) for name, data in self.PIECES.items()}
        for path in (self.dir / "pieces", self.save("a.tar.gz", gzipped(tarred(self.PIECES))),
                     self.save("a.zip", zipped(packed))):
            with self.subTest(path.name):
                self.assertIn("whole, 27 events", support.fenceline("verify", path).stdout)
                self.assertEqual(json.loads(support.fenceline("report", "--json", path).stdout)["run"]["events"], 27)
                support.fenceline("convert", path, "-o", self.dir / "joined.fln")
                self.assertEqual(rows("SELECT events, complete FROM runs", self.dir / "joined.fln"), [(27, 1)])
                support.fenceline("compare", "--new", path, "--budget", "wall.time>=9s")

    def test_pieces_are_joined_across_archives_and_folders(self):
        first, second, third = ({name: data} for name, data in sorted(self.PIECES.items()))
        self.save("a.tar", tarred({**first, **third}))
        self.save("b.zip", zipped(second))
        self.save("sources.tar.gz", gzipped(tarred({"main.c": b"int main;"})))
        self.assertEqual(rows("SELECT events, complete FROM runs", self.dir), [(27, 1)])
        self.assertIn("sources.tar.gz was left out", support.fenceline("verify", self.dir).stderr)

    def test_an_archive_that_stops_between_two_pieces_is_damaged(self):
        whole = tarred(dict(sorted(self.PIECES.items())))
        result = support.fenceline("verify", self.save("a.tar", whole[:whole.index(b"game.3.fln")]), status=1)
        self.assertIn("damaged, 18 events", result.stdout)
        self.assertIn("tar archive is cut off, so recordings may be missing", result.stderr)

    def test_a_cut_off_file_that_is_no_recording_does_not_damage_the_others(self):
        dmesg = gzipped(b"".join(b"line %d\n" % n for n in range(9999)))[:-99]
        path = self.save("a.tar.gz", gzipped(tarred({**self.PIECES, "dmesg.gz": dmesg})))
        self.assertIn("whole, 27 events", support.fenceline("verify", path).stdout)
        lost = {"game.1.fln": self.PIECES["game.1.fln"], "game.2.fln.gz": gzipped(self.PIECES["game.2.fln"])[:12]}
        self.assertIn("damaged, 9 events", support.fenceline("verify", self.save("b", tarred(lost)), status=1).stdout)

    def test_a_recording_that_a_cut_leaves_unreadable_does_not_cost_the_others(self):
        capture = support.shared_data("scheduler/7.3-a-mixed.dat").read_bytes()
        whole = tarred({"z.txt": TEXT.encode(), "a.dat": capture})
        path = self.save("a.tar", whole[:-len(capture) // 2])
        self.assertIn("a.tar/a.dat was left out", support.fenceline("verify", path, status=1).stderr)
        for others in [], [sample_runs.write(self.dir, 1)]:
            self.assertEqual(rows(self.RUNS, path, *others)[0], ("z.txt", 3 * 399, 1))

    def test_a_note_among_pieces_is_not_called_a_second_recording(self):
        for name, data in {**self.PIECES, "notes.txt": b"The game stutters in the second level.\n"}.items():
            self.save(name, data)
        self.assertRegex(support.fenceline("report", self.dir, status=2).stderr, "notes.txt.* not a Fenceline log")

    def test_more_files_and_archives_than_descriptors(self):
        for n in range(0, 40, 2):
            self.save(f"{n}.zip", zipped(self.logs(n, n + 1)))
        result = support.fenceline("query", "SELECT count(*) FROM runs", self.dir, "-f", "csv",
                                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16)))
        self.assertEqual(result.stdout.split()[-1], "40")

    def test_a_pipe_among_other_inputs_must_hold_one_recording(self):
        command = ("query", "SELECT count(*) FROM runs", "-f", "csv", self.save("a.fln", LOG), "-")
        self.assertEqual(support.fenceline(*command, input=tarred(self.logs(1)), text=False).stdout.split()[-1], b"2")
        result = support.fenceline(*command, input=tarred(self.logs(1, 2)), text=False, status=2)
        self.assertIn(b"holds several recordings", result.stderr)

    def test_a_tar_archive_without_magic(self):
        for name, data in self.PIECES.items():
            self.save(name, data)
        support.run(support.require_tool("tar"), "--format=v7", "-cf", "all.tar", *self.PIECES, cwd=self.dir)
        self.assertEqual(rows("SELECT events, complete FROM runs", self.dir / "all.tar"), [(27, 1)])

    def test_links_are_passed_over_and_holes_are_filled(self):
        """GNU tar stores a second name as a link, and with --sparse it leaves out runs of zeros."""
        log = self.save("a.fln", LOG)
        os.truncate(log, len(LOG) + (1 << 20))
        os.link(log, self.dir / "b.fln")
        os.symlink("a.fln", self.dir / "c.fln")
        support.run(support.require_tool("tar"), "--sparse", "-cf", "all.tar", "a.fln", "b.fln", "c.fln", cwd=self.dir)
        sql = "SELECT events, reason FROM runs JOIN gaps USING (run_id)"
        self.assertEqual(rows(sql, self.dir / "all.tar"), rows(sql, log))
