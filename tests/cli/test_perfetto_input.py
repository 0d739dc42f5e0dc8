"""Perfetto traces as inputs: a real one against its truth, and small made-up ones for each rule."""

import csv
import json
import unittest

from support import export, fenceline, query_value, rows, shared_data, temp_dir
from support.pftrace import bundle, deflated, event, marker, message, packets_of, switches, trace, zstd_packed

GAPS = "SELECT source, cpu, from_ns, to_ns, lost FROM gaps ORDER BY cpu, from_ns"
JOBS = "SELECT pid, tid, process, context, seqno, submit_ns, run_ns, start_ns, done_ns FROM gpu_jobs ORDER BY done_ns"
MARKERS = "SELECT ts_ns, text FROM markers ORDER BY ts_ns"


class Case(unittest.TestCase):
    def save(self, data):
        path = temp_dir(self) / "trace"
        path.write_bytes(data)
        return path

    def made(self, *packets):
        return self.save(trace(*packets))


class RealTrace(Case):
    def setUp(self):
        self.path = shared_data("peers/perfetto.pftrace")
        self.packets = packets_of(self.path.read_bytes())

    def truth(self, name):
        return list(csv.DictReader(shared_data(f"peers/perfetto.{name}.csv").read_text().splitlines()))

    def test_events_jobs_and_late_frames_are_the_true_ones(self):
        database = export(self, self.path, "--frame-marker", "frame ", "--events")
        counts = dict(map(tuple, database.execute("SELECT name, count(*) FROM trace_events GROUP BY 1")))
        self.assertEqual([sum(counts.values()), counts["sched_switch"], counts["sched_waking"], counts["print"]],
                         [2509, 825, 495, 81])
        jobs = database.execute(JOBS).fetchall()
        truth = sorted(self.truth("jobs"), key=lambda job: int(job["done_ns"]))
        self.assertEqual(len(jobs), 66)
        for job, true in zip(jobs, truth, strict=True):
            for key in ("pid", "tid", "process", "context", "seqno"):
                self.assertEqual(str(job[key]), true[key])
            for key in ("submit_ns", "run_ns", "start_ns", "done_ns"):
                self.assertAlmostEqual(job[key], int(true[key]), delta=100_000)
        late = database.execute("SELECT cause, coalesce(culprit, '') FROM frames WHERE late ORDER BY start_ns")
        self.assertEqual(list(map(tuple, late)), [(row["cause"], row["culprit"]) for row in self.truth("late-frames")])
        self.assertEqual(database.execute(GAPS).fetchall(), [])

    def test_plain_zstd_and_converted_give_the_same_jobs(self):
        log = temp_dir(self) / "run.fln"
        fenceline("convert", self.path, "-o", log)
        expected = rows(JOBS, self.path)
        for path in (log, self.made(*self.packets),
                     self.made(zstd_packed(*self.packets[:15]), zstd_packed(*self.packets[15:]))):
            self.assertEqual(rows(JOBS, path), expected)

    def test_a_cut_inside_a_compressed_packet_gives_the_jobs_before_it(self):
        done = "SELECT context, seqno, done_ns FROM gpu_jobs WHERE done_ns NOT NULL"
        path = self.save(self.path.read_bytes()[:11000])
        kept = set(rows(done, path))
        self.assertTrue(kept and kept < set(rows(done, self.path)))
        self.assertEqual([gap[0] for gap in rows(GAPS, path)], ["log"])

    def test_a_cut_between_packets_is_seen(self):
        self.assertEqual([gap[0] for gap in rows(GAPS, self.made(*self.packets[:15]))], ["log"])


class Encodings(Case):
    def test_compact_switches_take_the_outgoing_thread_from_the_last_unless_events_were_lost(self):
        path = self.made(bundle(0, switches((1000, 0, 5, "a"), (2000, 1, 6, "b"))),
                         bundle(1, switches((1500, 0, 9, "z"))),
                         bundle(0, switches((3000, 1, 5, "a"))),
                         bundle(0, (3, 1), switches((4000, 1, 6, "b"))))
        found = export(self, path, "--events").execute("SELECT ts_ns, tid FROM trace_events ORDER BY 1")
        self.assertEqual(list(map(tuple, found)), [(1000, None), (1500, None), (2000, 5), (3000, 6), (4000, None)])

    def test_both_generic_forms_give_the_same_fields(self):
        spelled = event(1000, 7, 327, (1, "mine"), (2, message((1, "a"), (4, -3))), (2, message((1, "b"), (3, "x"))))
        descriptor = message((1, "mine"), (2, message((1, "a"), (3, 1), (5, 3))),
                             (2, message((1, "b"), (3, 2), (5, 9))))
        path = self.made(bundle(0, spelled, event(2000, 7, 65540, (1, -3), (2, "x")),
                                (11, message((1, 65540), (2, descriptor), (3, "own")))))
        found = export(self, path, "--events").execute("SELECT name, fields FROM trace_events")
        self.assertEqual([(name, json.loads(fields)) for name, fields in found], [("mine", {"a": -3, "b": "x"})] * 2)

    def test_jobs_of_linux_6_17_and_a_process_tree_that_comes_last(self):
        job = [(1, "gfx_0.0.0"), (2, 0), (3, 0), (4, "0000:03:00.0"), (5, 40), (6, 2), (7, 9)]
        tree = message((1, message((1, 70), (3, "/opt/bin/game"), (3, "-x"))), (2, message((1, 71), (3, 70))))
        path = self.made(bundle(1, event(3000, 0, 592, (1, 40), (2, 2))),
                         bundle(0, event(1000, 71, 593, *job), event(2000, 8, 594, *job)), message((2, tree)))
        self.assertEqual(rows(JOBS, path), [(70, 71, "game", 40, 2, 1000, 2000, 2000, 3000)])

    def test_the_fence_events_from_before_linux_4_10_have_their_names_and_fields(self):
        path = self.made(bundle(0, *(event(n, 7, n, (1, 40), (2, "i915"), (3, 2), (4, "render")) for n in (316, 319))))
        found = rows("SELECT name, fields FROM trace_events ORDER BY ts_ns", path)
        fence = {"context": 40, "driver": "i915", "seqno": 2, "timeline": "render"}
        self.assertEqual([(name, json.loads(fields)) for name, fields in found],
                         [("fence_init", fence), ("fence_signaled", fence)])

    def test_another_clock_is_named_and_leads_to_the_time_of_day(self):
        clocks = message((1, message((1, 6), (2, 100 * 10**9))), (1, message((1, 1), (2, 86400 * 10**9))))
        path = self.made(message((6, clocks)), bundle(0, (5, 4), (6, 10**9), (7, 160 * 10**9), marker(3 * 10**9)))
        self.assertEqual(rows("SELECT value, started_at FROM runs, run_info WHERE key = 'clock'", path),
                         [("mono_raw", "1970-01-02T00:01:02Z")])

    def test_process_stats_are_readings_on_the_events_clock_and_within_their_time(self):
        def poll(ts_ns, rss_kb):
            return message((8, ts_ns), (9, message(*((1, message((1, pid), (3, rss_kb))) for pid in (70, 80)))))

        tree = message((1, message((1, 70))), (1, message((1, 80))), (2, message((1, 7), (3, 70))))
        path = self.made(*(bundle(0, (5, 4), (6, 0), (7, 50), marker(ts_ns)) for ts_ns in (1000, 2000, 3000)),
                         message((2, tree)), poll(500, 1), poll(1550, 2), poll(2550, 3), poll(9000, 4))
        self.assertEqual(rows("SELECT ts_ns, pid, name, value, unit FROM sensor_samples", path),
                         [(1500, 70, "process_rss", 2, "KiB"), (2500, 70, "process_rss", 3, "KiB")])

    def test_what_is_not_used_is_noted(self):
        path = self.made(bundle(0, marker(1000), event(2000, 7, 50)), bundle(0, marker(1500), packet=[(98, 4)]),
                         message((34, message((1, 2), (6, "amdgpu/nope")))))
        self.assertEqual(rows(MARKERS, path), [(1000, "m")])
        notes = query_value("SELECT group_concat(text) FROM notes", path)
        for words in ("perfetto_NUMBER: 1", "other machines, left out: 1", "could not enable amdgpu/nope"):
            self.assertIn(words, notes)


def kernel_stats(phase, *counts):
    return message((34, message((1, phase), (2, message((1, 0), *counts)))))


def service_stats(number):
    return message((35, message((1, message((number, 1))))))


class Losses(Case):
    def test_each_sign_of_loss_gives_its_gap(self):
        first = bundle(0, (10, 0), marker(1000), marker(2000), packet=[(42, 1), (87, 1)])
        last = bundle(0, marker(5000))
        between, throughout = ("trace", 0, 2000, 5000), ("trace", 0, 1000, None)
        damaged = bytearray(deflated(bundle(0, marker(3000))))
        damaged[-1] ^= 1
        for name, packets, gaps in [
            ("none", [bundle(0, (10, 2000), marker(5000))], []),
            ("another writer's", [message((10, 3), (42, 1)), last], []),
            ("marked", [bundle(0, (3, 1), marker(5000)), kernel_stats(1, (3, 4)), kernel_stats(2, (3, 9))],
             [(*between, 5)]),
            ("counted", [last, kernel_stats(1, (3, 4)), kernel_stats(2, (3, 9))], [(*throughout, 5)]),
            ("dropped", [last, kernel_stats(1), kernel_stats(2, (4, 1), (8, 2))], [(*throughout, 3)]),
            ("packets", [bundle(0, marker(5000), packet=[(42, 1)])], [(*between, None)]),
            ("a bundle", [bundle(0, (10, 3000), marker(5000))], [(*between, None)]),
            ("parse error", [bundle(0, (8, b""), marker(3000)), last], [(*between, None)]),
            ("full", [last, service_stats(18)], [("trace", None, 5000, None, None)]),
            ("writer", [last, service_stats(19)], [("trace", None, 1000, None, None)]),
            ("damage", [bytes(damaged), last], [("log", 0, 2000, 5000, None)]),
        ]:
            with self.subTest(name):
                self.assertEqual(rows(GAPS, self.made(first, *packets)), gaps)

    def test_a_wrapped_buffer_is_covered_from_the_last_bundle_that_was_dropped(self):
        path = self.made(bundle(0, (10, 900), marker(1000), marker(9000), packet=[(42, 1)]),
                         bundle(1, (10, 4000), marker(8000)), bundle(2, (10, 0), marker(7000)), service_stats(3))
        self.assertEqual(query_value("SELECT window_from_ns FROM runs", path), 4000)
        self.assertEqual(rows(GAPS, path), [("start", 1, 1000, 4000, None)])


class Recognition(Case):
    def test_an_export_is_replaced_and_passed_over_but_no_recorded_trace_is(self):
        path = self.made(bundle(0, marker(1000)))
        exported = path.with_name("out.pftrace")
        for _ in range(2):
            fenceline("export", path, "--perfetto", exported)
        self.assertEqual(rows(MARKERS, path.parent), [(1000, "m")])
        self.assertIn("export --perfetto", fenceline("report", exported, status=2).stderr)
        without_ftrace = self.made(message((3, 0), (10, 1), (11, message((23, "paint")))))
        self.assertIn("linux.ftrace", fenceline("report", without_ftrace, status=2).stderr)
        for other in (self.made(deflated(bundle(0, marker(5)))), without_ftrace):
            self.assertIn("is a recording", fenceline("export", path, "--perfetto", other, status=2).stderr)

    def test_text_that_begins_with_line_feeds_stays_text(self):
        line = b"  game-7 [000] ..... 1.000000: tracing_mark_write: m\n"
        for start in (b"\n", b"\n\n", b"\n# tracer: nop\n", b"\n\r\n", b"\n" * 600):
            self.assertEqual(rows(MARKERS, self.save(start + line)), [(10**9, "m")])

    def test_limits_are_named(self):
        for packet, words in [(bundle(8192, marker(1)), "limit of 8192 CPUs"),
                              (zstd_packed(bytes(65 << 20)), "limit of 64 MiB")]:
            self.assertIn(words, fenceline("report", self.made(packet), status=2).stderr)
