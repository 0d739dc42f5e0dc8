"""Perfetto's own trace processor must load each export without complaint, and find the truth in it."""

import unittest

import support
from perfetto import processor, reader, samples
from support import profiles
from support.timeline import BLAMED, OPTIONS, PLAN, game

# Severity is no guide: packets that it cannot read count as "info". So all but its timers must be 0.
COMPLAINTS = "SELECT name, value FROM stats WHERE value AND name NOT GLOB '*_duration_ns'"
BAD_SLICES = "SELECT name FROM slice WHERE dur < 0 OR depth > 0"


class Processor(unittest.TestCase):
    def ask(self, path, *statements):
        complaints, bad_slices, *answers = processor.query(path, COMPLAINTS, BAD_SLICES, *statements)
        self.assertEqual((complaints, bad_slices), ([], []))
        return answers

    def test_a_trace_with_a_fault_draws_a_complaint(self):
        path = samples.export(self, support.FIXTURES / "simulated-gpu.fln")
        path.write_bytes(path.read_bytes() + b"\x0a\x05\x50\x01\xe2\x03\x00")  # a track without a uuid
        self.assertEqual(processor.query(path, COMPLAINTS), [[("track_event_tokenizer_errors", 1)]])

    def test_samples_have_their_stacks(self):
        log = profiles.mixed().add(11, "decode", is_cut=1).write(support.temp_dir(self) / "run.fln")
        (leaves,) = self.ask(
            samples.export(self, log),
            "SELECT f.name, m.name, depth, tid, count(*) FROM perf_sample JOIN thread USING (utid)"
            " JOIN stack_profile_callsite c ON c.id = callsite_id JOIN stack_profile_frame f ON f.id = frame_id"
            " JOIN stack_profile_mapping m ON m.id = mapping GROUP BY 1, 2, 3, 4")
        program, plugin = profiles.MODULES["game"], profiles.MODULES["plugin"]
        self.assertEqual(leaves, [("[libplugin.so]", plugin, 2, 100, 2), ("decode", program, 1, 100, 1),
                                  ("decode", program, 2, 100, 4), ("page_fault", "/[kernel]", 4, 100, 3),
                                  ("walk", program, 3, 100, 1)])

    def test_steamvr_has_the_known_jobs(self):
        sums, counts, flows, behind, ends = self.ask(
            samples.export(self, support.shared_data("amdgpu/steamvr.dat"), "--events", *samples.STEAMVR_OPTIONS),
            "SELECT category, name, sum(dur) FROM slice WHERE dur AND category GLOB 'gpu.*' AND name NOT GLOB '*(*'"
            " GROUP BY 1, 2",
            "SELECT category, count(*) FROM slice GROUP BY 1",
            "SELECT job.name, process.name, pid, thread.name, tid, count(*) FROM flow"
            " JOIN slice submit ON submit.id = slice_out JOIN slice job ON job.id = slice_in"
            " JOIN thread_track ON thread_track.id = submit.track_id JOIN thread USING (utid) JOIN process USING (upid)"
            " WHERE job.category = 'gpu.exec' GROUP BY 1, 2, 3, 4, 5",
            "SELECT extract_arg(arg_set_id, 'debug.blocked_by'), count(*) FROM slice"
            " WHERE category = 'gpu.exec' AND name = 'Xorg' GROUP BY 1",
            "SELECT start_ts, (SELECT count(*) FROM flow) FROM trace_bounds")
        self.assertEqual({(stage, name): total for stage, name, total in sums}, samples.STEAMVR_SUMS)
        self.assertEqual([dict(counts)[kind] for kind in ("gpu.exec", "gpu.incomplete", "marker", "vblank", "frame")],
                         [641, 142, 6027, 247, 250])
        self.assertCountEqual(flows, [("vrcompositor", "vrcompositor", 25118, "RenderThread", 25155, 426),
                                      ("Xorg", "Xorg", 1128, "amdgpu_cs:0", 1150, 213)])
        self.assertEqual((behind, ends), ([("vrcompositor", 213)], [(630659115986157, 755)]))

    def test_counters_have_the_chosen_values(self):
        values, owners = self.ask(
            samples.export(self, samples.write_polled(support.temp_dir(self))),
            "SELECT name, ts, value FROM counter JOIN counter_track ON counter_track.id = track_id",
            "SELECT process.name, thread.name FROM thread_counter_track JOIN thread USING (utid) JOIN process USING (upid)")
        self.assertCountEqual(values, [(name, *point) for name, points in samples.POLLED_COUNTERS.items() for point in points])
        self.assertEqual(owners, [("<img src=x>", "bad\\xff")])

    def test_late_frames_have_the_planted_causes(self):
        self.assertEqual(self.ask(samples.export(self, game(PLAN).save(self), *OPTIONS),
                                  "SELECT extract_arg(arg_set_id, 'debug.cause'), extract_arg(arg_set_id, 'debug.culprit')"
                                  " FROM slice WHERE name GLOB 'late*' ORDER BY ts"), [BLAMED])

    def test_it_reads_what_the_reader_of_the_tests_does(self):
        for name in (None, "scheduler/6.12-c-twodev.dat", "scheduler/6.12-d-lost.dat", "foreign/text-tgid-markers.txt"):
            with self.subTest(name):
                path = samples.export(self, support.shared_data(name) if name else support.FIXTURES / "simulated-gpu.fln",
                                      "--events")
                trace = reader.Trace(path.read_bytes())
                self.assertEqual(self.ask(path, "SELECT count(*), sum(dur), (SELECT count(*) FROM flow),"
                                                " (SELECT count(*) FROM counter) FROM slice"),
                                 [[(len(trace.slices), sum(item.dur for item in trace.slices), len(trace.flows),
                                    sum(map(len, trace.counters.values())))]])
