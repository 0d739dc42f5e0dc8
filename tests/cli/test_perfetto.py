"""export --perfetto, read back by tests/perfetto/reader.py. Made-up times are microseconds."""

import csv
import os
import pty
import random
import unittest
from collections import Counter

import support
from perfetto import reader, samples
from support import sample_runs
from support.timeline import BLAMED, GAME, HOG, OPTIONS, PLAN, Timeline, game
from support.trace_text import BASE_US, IDLE, SCHED, by_fence

DEMO = support.FIXTURES / "simulated-gpu.fln"


def load(owner, *args):
    return reader.Trace(samples.export(owner, *args).read_bytes())


def stretches(slices):
    return [(item.name, item.ts // 1000 - BASE_US, item.dur // 1000) for item in slices]


class SteamVR(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.trace = load(cls, support.shared_data("amdgpu/steamvr.dat"), *samples.STEAMVR_OPTIONS)

    def test_stages_add_up_to_the_known_totals(self):
        self.assertEqual(Counter(job.name for job in self.trace.of("gpu.exec")), samples.STEAMVR_JOBS)
        self.assertEqual({(stage, name): sum(item.dur for item in self.trace.of(stage) if item.name == name)
                          for stage, name in samples.STEAMVR_SUMS}, samples.STEAMVR_SUMS)

    def test_xorg_waits_behind_the_compositor(self):
        names = {job.args["job_id"]: job.name for job in self.trace.of("gpu.exec")}
        self.assertEqual([names[wait.args["behind_job_id"]] for wait in self.trace.of("gpu.hw_queue")
                          if wait.name == "Xorg"], ["vrcompositor"] * 213)

    def test_flows_lead_from_the_submitting_thread_to_its_job(self):
        self.assertEqual([submit.args["seqno"] == job.args["seqno"] for submit, job in self.trace.flows], [True] * 755)
        threads = [(job.name, self.trace.tracks[submit.track]) for submit, job in self.trace.flows
                   if job.category == "gpu.exec"]
        self.assertEqual(Counter((name, thread.pid, thread.tid, thread.name) for name, thread in threads),
                         {("vrcompositor", 25118, 25155, "RenderThread"): 426, ("Xorg", 1128, 1150, "amdgpu_cs:0"): 213})

    def test_nothing_is_left_out(self):
        self.assertEqual([len(self.trace.of(kind)) for kind in ("gpu.incomplete", "marker", "vblank", "frame")],
                         [142, 6027, 247, 250])
        self.assertEqual(max(gap.ts + gap.dur for gap in self.trace.of("gap")), 630660288800428)


class Jobs(unittest.TestCase):
    def test_two_gpus_have_their_own_tracks(self):
        with open(support.shared_data("scheduler/6.12-c-twodev.truth.csv"), newline="") as file:
            truth = {(int(row["context"]), int(row["seqno"])): row for row in csv.DictReader(file)}
        trace = load(self, support.shared_data("scheduler/6.12-c-twodev.dat"))
        jobs = {(job.args["context"], job.args["seqno"]): job for job in trace.of("gpu.exec")}
        self.assertEqual({key: job.name for key, job in jobs.items()}, {key: row["comm"] for key, row in truth.items()})
        pairs = {(trace.tracks[job.track].name, (truth[key]["dev"], truth[key]["ring"])) for key, job in jobs.items()}
        self.assertEqual((len(dict(pairs)), len({ring for _, ring in pairs})), (len(pairs), len(pairs)))

    def test_overlapping_jobs_keep_their_own_ends(self):
        t = Timeline()
        t.job(GAME, 0, 30, 100)
        t.job(HOG, 10, 40, 200)
        t.job(GAME, 20, 50, 300)
        trace = load(self, t.save(self))
        self.assertEqual([stretches(trace.of(stage)) for stage in ("gpu.sw_queue", "gpu.hw_queue", "gpu.exec")],
                         [[("game", 0, 30), ("hog", 10, 30), ("game", 20, 30)], [("hog", 40, 60), ("game", 50, 150)],
                          [("game", 30, 70), ("hog", 100, 100), ("game", 200, 100)]])
        self.assertEqual([trace.tracks[submit.track].name for submit, _ in trace.flows],
                         ["thread 100 (game)", "thread 200 (hog)", "thread 100 (game)"])

    def test_a_job_without_an_end_gets_no_length(self):
        t = Timeline()
        t.add(0, by_fence(0, "queue", 2**64 - 1, 1, GAME))
        t.add(10, by_fence(10, "run", 2**64 - 1, 1, SCHED))
        t.marker(500, "later")
        trace = load(self, t.save(self))
        (job,) = trace.of("gpu.incomplete")
        self.assertEqual((stretches([job]), trace.of("gpu.exec")), ([("game (no_done)", 10, 0)], []))
        self.assertEqual((job.args["context"], job.args.keys() & {"done_ns", "exec_ns", "pid"}), (2**64 - 1, set()))


class Timelines(unittest.TestCase):
    def test_late_frames_are_named_by_cause_and_culprit(self):
        frames = load(self, game(PLAN).save(self), *OPTIONS).of("frame")
        late = {number: f"late: {cause}" + (f" ({culprit})" if culprit else "")
                for number, (cause, culprit) in zip(PLAN, BLAMED)}
        self.assertEqual([frame.name for frame in frames], [late.get(number, "frame") for number in range(30)])

    def test_spans_use_no_more_lanes_than_overlap(self):
        t, draw = Timeline(), random.Random(1)
        spans = [(f"s{n}", n * 10, draw.randrange(100)) for n in range(500)]
        for name, start, length in spans:
            t.marker(start, f"S|100|{name}|1")
            t.marker(start + length, f"F|100|{name}|1")
        found = load(self, t.save(self)).of("span")
        self.assertCountEqual(stretches(found), spans)
        self.assertLessEqual(len({span.track for span in found}), 10)

    def test_spans_that_begin_together_keep_their_names(self):
        t = Timeline()
        for us, text in ((0, "B|100|outer"), (0, "B|100|inner"), (5, "E"), (9, "E"), (20, "B|100|open")):
            t.marker(us, text)
        self.assertCountEqual(stretches(load(self, t.save(self)).of("span")),
                              [("outer", 0, 9), ("inner", 0, 5), ("open (end unknown)", 20, 0)])

    def test_markers_stay_text(self):
        t, texts = Timeline(), ["</script>", "%s%n", "žluťoučký 🐎", "x" * 20_000]
        for us, text in enumerate(texts):
            t.marker(us, text)
        self.assertEqual([marker.name for marker in load(self, t.save(self)).of("marker")], texts)

    def test_cpu_slices_need_events(self):
        t = Timeline()
        t.switch(0, IDLE, "R", GAME)
        t.switch(30, GAME, "S", IDLE)
        t.switch(40, IDLE, "R", HOG)
        t.switch(45, HOG, "S", IDLE)
        self.assertEqual(load(self, t.save(self)).of("cpu"), [])
        self.assertEqual(stretches(load(self, t.save(self), "--events").of("cpu")), [("game", 0, 30), ("hog", 40, 5)])


class Polled(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.trace = load(cls, samples.write_polled(support.temp_dir(cls)))

    def test_changes_are_rates_and_unknowns_are_absent(self):
        self.assertEqual(self.trace.counters, samples.POLLED_COUNTERS)

    def test_odd_names_reach_the_descriptors(self):
        self.assertCountEqual([(track.pid, track.tid, track.name) for track in self.trace.tracks.values() if track.pid],
                              [(10, None, "<img src=x>"), (10, 11, "bad\\xff")])

    def test_gaps_and_triggers_are_shown(self):
        self.assertEqual([(item.name, item.ts, item.dur) for item in self.trace.of("gap") + self.trace.of("trigger")],
                         [("gap: sensors", 210 * samples.MS, 40 * samples.MS), ("trigger: signal", 400 * samples.MS, 0)])


class Command(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)
        self.out = self.dir / "out"

    def refusal(self, *args, **options):
        return support.fenceline("export", *args, status=2, **options).stderr

    def test_pipes_and_other_outputs_change_nothing(self):
        piped = support.fenceline("export", "-", "-n", "x", "--perfetto", "-", input=DEMO.read_bytes(), text=False)
        self.assertEqual(piped.stdout, samples.export(self, DEMO, "-n", "x", "--sqlite", self.out).read_bytes())
        self.assertTrue(reader.Trace(piped.stdout).flows)

    def test_two_runs_are_refused_and_nothing_changes(self):
        self.out.write_text("old")
        self.assertIn("a file of its own", self.refusal(DEMO, sample_runs.write(self.dir, 1), "--perfetto", self.out,
                                                        "--csv", self.dir / "csv"))
        self.assertEqual((self.out.read_text(), list(self.dir.glob("csv/*"))), ("old", []))

    def test_metrics_only_is_refused(self):
        self.assertIn("choose one", self.refusal(DEMO, "--perfetto", self.out, "--metrics-only"))
        self.assertFalse(self.out.exists())

    def test_an_input_is_not_overwritten(self):
        self.out.write_bytes(DEMO.read_bytes())
        self.assertIn("both an input and an output", self.refusal(self.out, "--perfetto", self.out))
        self.assertEqual(self.out.read_bytes(), DEMO.read_bytes())

    def test_a_terminal_is_refused(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        self.assertIn("redirect", self.refusal(DEMO, "--perfetto", "-", stdout=theirs))

    def test_a_full_disk_is_reported(self):
        self.assertIn("No space left", self.refusal(DEMO, "--perfetto", "/dev/full"))
