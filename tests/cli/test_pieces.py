"""Pieces of a recording, alone and joined, and the triggers in a flight recorder's dump."""

import gzip
import itertools
import json
import re
import resource
import unittest

import support
from support import logfile, rows
from support.pieces import DEFINITIONS, ENTRY, MS, S, event, piece


class Pieces(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.dir = support.temp_dir(cls)
        cls.blocks = [piece(0, 3), piece(3, 3), piece(6, 3, last=True)]
        (cls.dir / "all").mkdir()
        cls.paths = [cls.save(f"all/{i}.fln", blocks) for i, blocks in enumerate(cls.blocks)]

    @classmethod
    def save(cls, name, blocks):
        (cls.dir / name).write_bytes(b"".join(blocks))
        return cls.dir / name

    def assert_whole(self, *inputs):
        self.assertEqual(rows("SELECT first_ns, last_ns, complete FROM runs", *inputs),
                         [(100 * S, 109 * S, 1)])
        self.assertEqual(rows("SELECT seqno, latency_ns FROM gpu_jobs WHERE latency_ns", *inputs),
                         [(seqno, 4 * MS) for seqno in range(1, 9)])

    def gaps(self, *inputs):
        return rows("SELECT from_ns, to_ns, lost FROM gaps", *inputs)

    def test_each_piece_is_whole(self):
        for path in self.paths:
            self.assertIn("nothing missing", support.fenceline("verify", path).stdout)

    def test_concatenated_pieces_are_one_run(self):
        self.assert_whole(self.save("cat.fln", sum(self.blocks, [])))

    def test_pieces_are_joined_in_any_order(self):
        for order in itertools.permutations(self.paths):
            self.assert_whole(*order)

    def test_compressed_piece_is_joined(self):
        packed = self.save("1.fln.gz", [gzip.compress(self.paths[1].read_bytes())])
        self.assert_whole(self.paths[2], packed, self.paths[0])

    def test_every_command_joins(self):
        paths = self.paths[::-1]
        self.assertIn("whole, 27 events", support.fenceline("verify", *paths).stdout)
        report = json.loads(support.fenceline("report", "--json", *paths).stdout)
        self.assertEqual((report["totals"]["wall.time"], report["totals"]["cpu.time"]),
                         (9 * S, 5 * S))
        support.fenceline("convert", *paths, "-o", self.dir / "joined.fln")
        self.assert_whole(self.dir / "joined.fln")
        support.fenceline("export", *paths, "--sqlite", self.dir / "joined.db")
        self.assert_whole(self.dir / "joined.db")
        verdict = support.fenceline("compare", "--new", self.dir / "all", "--budget",
                                    "wall.time<=8s", status=1)
        self.assertNotIn("left out", verdict.stdout + verdict.stderr)

    def test_more_pieces_than_descriptors(self):
        paths = [self.save(f"many{i}.fln", piece(i, 1)) for i in range(24)]
        result = support.fenceline("verify", *paths, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (12, 12)))
        self.assertIn("whole, 72 events", result.stdout)

    def test_different_recordings_are_not_one_input(self):
        other = self.save("other.fln", [logfile.block(logfile.DATA, b"", run_id=b"x" * 16)])
        self.assertIn("does not continue",
                      support.fenceline("report", self.paths[0], other, status=2).stderr)

    def test_missing_piece_is_a_gap(self):
        self.assertEqual(self.gaps(self.paths[2], self.paths[0]), [(103 * S, 106 * S, None)])

    def test_piece_without_its_end_is_cut_off(self):
        self.assertEqual(self.gaps(self.save("cut.fln", self.blocks[1][:-1])),
                         [(106 * S, None, None)])
        self.assertEqual(self.gaps(self.save("cut.fln", self.blocks[0] + self.blocks[1][:2])),
                         [(104 * S, None, None)])

    def test_blocks_lost_before_a_piece_ends_are_a_gap(self):
        blocks = self.blocks[1]
        for rest in ([], [blocks[3][:-1]]):
            path = self.save("hole.fln", blocks[:3] + rest + blocks[4:])
            self.assertEqual(self.gaps(path), [(105 * S, 106 * S, None)])

    def test_repeats_and_shorter_copies_count_once(self):
        short = self.save("short.fln", self.blocks[1][:2])
        self.assert_whole(short, *self.paths, self.paths[0], self.paths[2])
        self.assertIn("short.fln is the same run", support.fenceline(
            "verify", short, self.paths[1]).stderr)

    def test_shorter_copy_in_a_pipe_gives_way(self):
        result = support.fenceline("query", "-f", "csv", "SELECT last_ns FROM runs", "-",
                                   self.paths[1], input=b"".join(self.blocks[1][:2]), text=False)
        self.assertEqual(result.stdout.split(), [b"last_ns", b"%d" % (106 * S)])
        self.assertIn(b"left out", result.stderr)

    def test_piece_has_figures_for_its_own_window(self):
        converted = self.dir / "converted.fln"
        support.fenceline("convert", self.paths[2], "-o", converted)
        for path in self.paths[2], converted:
            self.assertEqual(rows("SELECT started_at, window_ns, complete FROM runs", path),
                             [("2024-03-01T00:00:01Z", 3 * S, 1)])
            self.assertEqual(rows("SELECT name, value FROM metrics WHERE scope = '' AND name IN "
                                  "('cpu.time', 'wall.time') ORDER BY 1", path),
                             [("cpu.time", 200 * MS), ("wall.time", 3 * S)])

    def test_piece_says_that_it_lacks_the_cpu_time_before_its_first_sample(self):
        notes = "SELECT text FROM notes WHERE source = 'threads'"
        self.assertIn("lacks the first 1.00 s", support.query_value(notes, self.paths[2]))
        self.assertEqual(rows(notes, *self.paths), [])

    def test_folder_is_its_inputs(self):
        self.assert_whole(self.dir / "all")
        folder = support.temp_dir(self)
        for path in self.paths:
            (folder / path.name).write_bytes(path.read_bytes())
        for _ in range(2):  # the second time, the database lies among the inputs
            support.fenceline("export", folder, "--sqlite", folder / "runs.db")
        self.assert_whole(folder / "runs.db")

    def test_job_from_before_the_moved_start_is_suspect(self):
        blocks = list(self.blocks[1])
        (header, payload), = logfile.read_blocks(blocks[1])
        early = logfile.encode(event("submit", 103 * S - MS, 3))
        blocks[1] = logfile.block(logfile.DATA, early + payload, sequence=3, flags=ENTRY,
                                  horizon_ns=header.horizon_ns)
        self.assertEqual(rows("SELECT suspect_reason FROM gpu_jobs WHERE seqno = 3",
                              self.save("early.fln", blocks)), [("before_window",)])


class Triggers(unittest.TestCase):
    RUN_NS = 101 * S
    STUCK = "SELECT timeline, seqno, pid, process, finished, done_ns, reruns FROM triggers"

    def dump(self, *later, kind=b"gpu_stall", since_ns=RUN_NS):
        """Job 5 is stuck. Job 6 waits behind it, and job 9 is stuck too, on another ring."""
        path = support.temp_dir(self) / "dump.fln"
        path.write_bytes(logfile.write(DEFINITIONS, [
            dict(type="task", ts_ns=100 * S, tid=7, pid=7, name=b"game"),
            dict(type="task", ts_ns=100 * S, tid=8, pid=8, name=b"other"),
            event("submit", self.RUN_NS - 900, 5), event("submit", self.RUN_NS - 800, 6),
            event("submit", self.RUN_NS - 700, 9, 8, b"sdma0"),
            event("run", self.RUN_NS, 5), event("run", self.RUN_NS + 2000, 9, 8, b"sdma0"),
            event("run", self.RUN_NS + 5000, 6),
            dict(type="trigger", ts_ns=103 * S, kind=kind, detail=b"said \x1b so", since_ns=since_ns),
            *later, dict(type="end", ts_ns=110 * S)]))
        return path

    def test_job_that_never_finishes(self):
        path = self.dump()
        self.assertEqual(rows(self.STUCK, path), [("gfx", 5, 7, "game", 0, None, 0)])
        text = support.fenceline("report", path).stdout
        self.assertRegex(text, r"Trigger .*gpu_stall.*\nStuck job .*of game had been on gfx for 2.00 s .*pid 7.*70:5")
        self.assertIn("no end in this log", text)
        self.assertEqual(re.findall(r"A job of (\w+) was on (\w+)", text), [("other", "sdma0")])
        report = json.loads(support.fenceline("report", "--json", path).stdout)
        self.assertEqual([row["process"] for row in report["triggers"]], ["game"])
        self.assertEqual(report["run"]["level"], "summary")

    def test_job_that_a_reset_ends(self):
        self.assertEqual(rows(self.STUCK, self.dump(event("done", 104 * S, 5))),
                         [("gfx", 5, 7, "game", 1, 104 * S, 0)])

    def test_job_that_a_reset_runs_again(self):
        path = self.dump(event("run", 104 * S, 5), event("run", 104 * S + 9, 6),
                         event("done", 105 * S, 5))
        self.assertEqual(rows(self.STUCK, path), [("gfx", 5, 7, "game", 1, 105 * S, 1)])
        self.assertIn("run again after a reset, and ended 2.00 s after the trigger",
                      support.fenceline("report", path).stdout)

    def test_without_a_job_the_detail_is_shown(self):
        for path in self.dump(since_ns=100 * S), self.dump(kind=b"marker"):
            self.assertEqual(rows(self.STUCK, path), [(None,) * 7])
            self.assertRegex(support.fenceline("report", path).stdout, r"Trigger .*said \\x1b so")
