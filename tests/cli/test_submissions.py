"""Measured GPU time, and who shared the GPU. Made-up times are milliseconds."""

import csv
import hashlib
import json
import random
import unittest

import support
from perfetto import reader, samples
from support import browser, logfile

MS = 10**6
GPU, OTHER_GPU = b"0000:03:00.0", b"0000:0a:00.0"
GAME, HOG = 100, 200
MADE, TIMED, UNTIMED = range(3)


def submission_ns(pid, number, submit, start=None, done=None, device=GPU, queue=b"graphics"):
    common = {"type": "submission", "pid": pid, "tid": pid, "id": number, "device": device, "queue": queue}
    made = [{**common, "ts_ns": submit, "stage": MADE, "latency_ns": 0}]
    if start is None:
        return made
    return [*made, {**common, "ts_ns": done, "stage": TIMED, "latency_ns": done - submit, "duration_ns": done - start}]


def submission(pid, number, *times, **more):
    return submission_ns(pid, number, *(time * MS for time in times), **more)


def sensor(ms, name, value, pid=None, client=None, device=GPU):
    return {"type": "sensor", "ts_ns": ms * MS, "device": device, "name": name, "valid": value is not None,
            "value": value, "pid": pid, "client": client}


def present(ms, pid):
    return {"type": "present", "ts_ns": ms * MS, "pid": pid, "tid": pid, "api": b"glx",
            "swapchain": 1, "duration_ns": MS}


def save(owner, timed, path=None):
    names = [{"type": "task", "ts_ns": 0, "tid": pid, "pid": pid, "name": name}
             for pid, name in ((GAME, b"game"), (HOG, b"hog"))]
    timed = sorted(timed, key=lambda record: record["ts_ns"])
    path = path or support.temp_dir(owner) / "run.fln"
    data = b"".join(map(logfile.encode, [*names, *timed, {"type": "end", "ts_ns": timed[-1]["ts_ns"]}]))
    run_id = hashlib.sha256(data).digest()[:16]
    path.write_bytes(logfile.block(logfile.DEFINITIONS, b"", run_id=run_id)
                     + logfile.block(logfile.DATA, data, run_id=run_id))
    return path


def shared_with(owner, timed):
    return [name for (name,) in support.rows(
        "SELECT shared_with FROM gpu_submissions WHERE process = 'game' ORDER BY submit_ns", save(owner, timed))]


def metric(log, name, scope="game"):
    (row,) = support.rows("SELECT value, left_out, low, high FROM metrics "
                          f"WHERE name = '{name}' AND scope = '{scope}'", log)
    return row


def read_real(name):
    with open(support.shared_data(f"nvidia/{name}.csv"), newline="") as file:
        return [{key: int(value) for key, value in row.items()} for row in csv.DictReader(file)]


def replay(pid, jobs):
    return [record for job in jobs
            for record in submission_ns(pid, job["job"], job["submit_ns"], job["stamp_begin_ns"], job["stamp_end_ns"])]


def shader_ns(job):
    return job["shader_end_ns"] - job["shader_begin_ns"]


class RealGpu(unittest.TestCase):
    """The truth is what the shader read from the GPU's clock."""

    def setUp(self):
        self.jobs = {"game": read_real("two-processes-a"), "hog": read_real("two-processes-b")}
        self.log = save(self, replay(GAME, self.jobs["game"]) + replay(HOG, self.jobs["hog"]))

    def test_alone_the_figures_are_exact(self):
        jobs = read_real("alone")
        log = save(self, replay(GAME, jobs))
        value, *doubt = metric(log, "gpu.elapsed.mean")
        self.assertAlmostEqual(value, sum(map(shader_ns, jobs)) / len(jobs), delta=10_000)
        self.assertEqual((doubt, metric(log, "gpu.shared")[0]), ([None] * 3, 0))
        text = support.fenceline("report", log).stdout
        self.assertIn(f"elapsed in {len(jobs)} submissions of game. No other process is known", text)
        self.assertNotIn("no GPU jobs", text)

    def test_every_inflated_time_is_marked_and_the_bounds_hold_the_truth(self):
        for process, other in ("game", "hog"), ("hog", "game"):
            jobs = self.jobs[process]
            rows = support.rows(f"SELECT elapsed_ns, shared_with FROM gpu_submissions WHERE process = '{process}' "
                                "ORDER BY submit_ns", self.log)
            self.assertEqual(len(rows), len(jobs))
            since_ns = self.jobs[other][0]["submit_ns"]
            inflated = [name for (elapsed, name), job in zip(rows, jobs)
                        if elapsed > shader_ns(job) + 100_000 and job["stamp_end_ns"] > since_ns]
            self.assertEqual(set(inflated), {other})
            _, _, low, high = metric(self.log, "gpu.elapsed.total", process)
            self.assertTrue(low <= sum(map(shader_ns, jobs)) <= high)

    def test_a_process_that_is_starting_raises_doubt(self):
        """The second process cost the first one's job 36 some 350 us, before it had submitted anything."""
        log = save(self, replay(GAME, self.jobs["game"][36:37]) + replay(HOG, self.jobs["hog"][:1]))
        self.assertEqual((metric(log, "gpu.elapsed.max")[:2], metric(log, "gpu.shared")[0]), ((None, 1), 0))

    def test_reports_keep_elapsed_time_and_own_work_apart(self):
        report = json.loads(support.fenceline("report", "--json", self.log).stdout)
        self.assertEqual({row["process"]: (row["elapsed_ns"], row["shared_with"]) for row in report["submissions"]},
                         {name: (sum(job["stamp_end_ns"] - job["stamp_begin_ns"] for job in self.jobs[name]), other)
                          for name, other in (("game", "hog"), ("hog", "game"))})
        self.assertEqual([finding["tone"] for finding in report["findings"] if finding["kind"] == "gpu_shared"],
                         ["doubt"] * 2)
        self.assertRegex(support.fenceline("report", self.log).stdout, r"\ngame .* to .* hog\n")


class Evidence(unittest.TestCase):
    THREE = (*submission(GAME, 1, 1000, 1000, 1010), *submission(GAME, 2, 2000, 2000, 2010),
             *submission(GAME, 3, 6000, 6000, 6010))

    def test_a_submission_that_ends_much_later(self):
        self.assertEqual(shared_with(self, [*self.THREE, *submission(HOG, 1, 900, 2005, 5000)]), [None, "hog", None])

    def test_another_gpu_does_not_count(self):
        self.assertEqual(shared_with(self, [*self.THREE, *submission(HOG, 1, 1, 1, 7000, device=OTHER_GPU)]),
                         [None] * 3)

    def test_presents(self):
        self.assertEqual(shared_with(self, [*self.THREE, present(1020, GAME), present(2020, HOG)]), [None, "hog", None])

    def test_a_present_beside_two_gpus_only_raises_doubt(self):
        timed = [*self.THREE, present(2020, HOG), sensor(1, b"gpu_busy", 0, device=OTHER_GPU)]
        self.assertEqual(shared_with(self, timed), [None] * 3)
        self.assertEqual(metric(save(self, timed), "gpu.elapsed.total"), (20 * MS, 1, 20 * MS, 30 * MS))

    def test_engine_time_that_grew(self):
        readings = [sensor(ms, b"engine_gfx", value, HOG, 7)
                    for ms, value in ((500, 9), (1500, 9), (4000, 10), (7000, 10))]
        readings += [sensor(ms, b"engine_gfx", ms, GAME, 8) for ms in (500, 7000)]
        self.assertEqual(shared_with(self, [*self.THREE, *readings]), [None, "hog", None])

    def test_processes_that_nvml_lists_or_only_counts(self):
        polls = range(50, 7000, 100)
        counts = [sensor(ms, b"processes", 1 + (1900 < ms < 3000)) for ms in polls]
        listed = [sensor(ms, b"memory_vram", None, pid) for ms in polls for pid in (GAME, HOG)
                  if pid == GAME or 1900 < ms < 3000]
        self.assertEqual(shared_with(self, [*self.THREE, *counts, *listed]), [None, "hog", None])
        self.assertEqual(shared_with(self, [*self.THREE, *counts]), [None, "(unknown)", None])

    def test_kernel_jobs(self):
        """Submissions are laid over the jobs of a log that was recorded, and between them."""
        source = support.FIXTURES / "simulated-gpu.fln"
        job = support.query("SELECT * FROM gpu_jobs WHERE exec_ns > 100 AND pid NOT NULL ORDER BY done_ns DESC",
                            source)[0]
        times = job["done_ns"] - 50, job["done_ns"] - 50, job["done_ns"] - 10
        device = (job["device"] or "Some GPU").encode()
        added = (submission_ns(4000001, 1, *times, device=device)
                 + submission_ns(4000001, 2, *(time + 1000 * MS for time in times), device=device))
        recorded = [record for record in logfile.read(source.read_bytes())
                    if record["type"] not in ("watermark", "end")]
        log = support.temp_dir(self) / "both.fln"
        log.write_bytes(logfile.write([record for record in recorded if logfile.NUMBERS[record["type"]] < 32],
                                      [record for record in recorded if logfile.NUMBERS[record["type"]] >= 32] + added))
        self.assertEqual(support.rows("SELECT shared_with FROM gpu_submissions ORDER BY submit_ns", log),
                         [(job["process"],), (None,)])

    def test_thousands_of_turns_a_second_are_no_overlap(self):
        starts = range(1000 * MS, 5000 * MS, 100_000)
        log = save(self, [submission_ns((GAME, HOG)[turn % 2], turn, start, start, start + 90_000)[1]
                          for turn, start in enumerate(starts)])
        self.assertEqual((metric(log, "gpu.submissions")[0], metric(log, "gpu.shared")[0]), (20_000, 0))

    def test_overlaps_agree_with_a_search_of_all_pairs(self):
        draw, spans = random.Random(1), {}
        for pid in GAME, HOG:
            starts = sorted(draw.sample(range(1, 100_000), 600))
            spans[pid] = [(start, start + draw.choice([1, 5, 40, 300])) for start in starts]
        spans[GAME].append((100_000, 200_000))
        spans[HOG] += [(100_500, 100_501), *((ms, ms + 1) for ms in range(200_001, 201_000, 2))]
        timed = [record for pid, own in spans.items() for number, (start, done) in enumerate(own)
                 for record in submission(pid, number, start, start, done)]
        self.assertEqual(shared_with(self, timed),
                         ["hog" if any(begin < done and start < end for begin, end in spans[HOG]) else None
                          for start, done in spans[GAME]])


class Doubt(unittest.TestCase):
    def test_an_untimed_submission_has_a_row_and_ends_before_the_next(self):
        (made,) = submission(GAME, 2, 20)
        log = save(self, [*submission(GAME, 1, 1, 2, 6), made, {**made, "stage": UNTIMED},
                          *submission(GAME, 3, 21, 30, 32), *submission(GAME, 4, 40)])
        rows = support.rows("SELECT submit_ns, start_ns, done_ns, elapsed_ns FROM gpu_submissions ORDER BY 1", log)
        self.assertEqual(rows, [(MS, 2 * MS, 6 * MS, 4 * MS), (20 * MS, None, None, None),
                                (21 * MS, 30 * MS, 32 * MS, 2 * MS), (40 * MS, None, None, None)])
        self.assertEqual(metric(log, "gpu.elapsed.total"), (6 * MS, 1, 6 * MS, 18 * MS))
        self.assertIn("2 submissions have no GPU timestamps", support.fenceline("report", log).stdout)

    def test_ids_start_again_after_an_exec(self):
        log = save(self, [*submission(GAME, 1, 1), *submission(GAME, 1, 10, 11, 12), *submission(GAME, 1, 20, 21, 24)])
        self.assertEqual(support.rows("SELECT submit_ns, elapsed_ns FROM gpu_submissions ORDER BY 1", log),
                         [(MS, None), (10 * MS, MS), (20 * MS, 3 * MS)])

    def test_a_gap_may_hide_another_process(self):
        gap = {"type": "gap", "ts_ns": 15 * MS, "to_ns": 22 * MS, "source": b"hook", "lost": 3}
        log = save(self, [*submission(GAME, 1, 1, 2, 6), gap, submission(GAME, 2, 20, 21, 30)[1]])
        self.assertEqual(metric(log, "gpu.elapsed.max"), (4 * MS, 1, 4 * MS, 9 * MS))

    def test_too_many_under_way_still_get_a_row_each_and_a_note(self):
        log = save(self, [submission_ns(GAME, number, 1 + number)[0] for number in range(66_000)])
        self.assertEqual(support.rows("SELECT count(*), (SELECT count(*) FROM notes WHERE source = 'limit') "
                                      "FROM gpu_submissions", log), [(66_000, 1)])

    def test_a_gate_blames_the_build_but_not_for_a_neighbour(self):
        def side(elapsed_ns, shared):
            folder = support.temp_dir(self)
            for run in range(5):
                timed = []
                for number in range(20):
                    start = (number + 1) * 10 * MS
                    is_shared = number < shared
                    length = elapsed_ns + run * 1000 + is_shared * 3 * MS
                    timed += submission_ns(GAME, number, start, start, start + length)
                    timed += submission_ns(HOG, number, start, start + 1, start + 3 * MS) * is_shared
                save(self, timed, folder / f"{run}.fln")
            return folder

        base = side(MS, 0)
        for elapsed_ns, shared, verdict in ((MS + 1, 0, "pass"), (2 * MS, 0, "regressed"), (MS, 10, "inconclusive"),
                                            (MS, 20, "inconclusive")):
            with self.subTest(elapsed_ns=elapsed_ns, shared=shared):
                result = support.fenceline("compare", "--base", base, "--new", side(elapsed_ns, shared),
                                           "--format", "json", status=None)
                self.assertEqual(json.loads(result.stdout)["verdict"], verdict)


class Outputs(unittest.TestCase):
    def setUp(self):
        span = {"type": "span", "ts_ns": 9 * MS, "duration_ns": 2 * MS, "pid": GAME, "tid": GAME, "kind": 1,
                "name": b"glLinkProgram", "cpu_ns": MS}
        self.log = save(self, [*submission(GAME, 1, 1, 2, 6), *submission(HOG, 1, 3, 4, 5), *submission(GAME, 2, 11),
                               present(12, GAME), span])

    def test_perfetto(self):
        trace = reader.Trace(samples.export(self, self.log).read_bytes())
        found = {kind: sorted((item.name, item.ts // MS, item.dur // MS) for item in trace.of(kind))
                 for kind in ("gpu.elapsed", "present", "span")}
        self.assertEqual(found, {"gpu.elapsed": [("elapsed (shared with game)", 4, 1),
                                                 ("elapsed (shared with hog)", 2, 4)],
                                 "present": [("present", 11, 1)], "span": [("glLinkProgram", 7, 2)]})
        self.assertEqual([(span.args["kind"], span.args["cpu_ns"]) for span in trace.of("span")], [("compile", MS)])
        self.assertCountEqual([(submit.ts // MS, work.ts // MS) for submit, work in trace.flows], [(1, 2), (3, 4)])
        self.assertIn("submit to graphics (untimed)", [item.name for item in trace.of("gpu.queue_submit")])

    def test_perfetto_has_the_flips_of_a_real_desktop(self):
        source = support.shared_data("desktop/7.3-w-weston.dat")
        flips = reader.Trace(samples.export(self, source).read_bytes()).of("flip")
        self.assertGreaterEqual(len(flips), 224)
        self.assertCountEqual([(flip.ts,) for flip in flips], support.rows("SELECT ts_ns FROM flips", source))

    def test_page(self):
        path = self.log.with_suffix(".html")
        support.fenceline("report", self.log, "--html", path)
        page = browser.open_page(self, path)
        self.assertRegex(page.text("#submissions"), r"game\s+2\s+4(\.0*)? ms\s+0( ns)? to 4(\.0*)? ms.*hog")
        self.assertEqual(page.errors, [])
