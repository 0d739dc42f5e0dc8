"""Queues with xe's names that share an engine in time slices, held against the module's record.

No event shows the slices, so the test is that each figure is either right or marked as in doubt.
"""

import collections
import math
import sqlite3
import statistics
import unittest
from pathlib import Path
from types import SimpleNamespace
from typing import Callable, Iterator

import support
from vm import gpu, kernels

TOLERANCE_NS = 15_000
SCENES = {
    # The game has the engine to itself before and after the encoder, and the copies always do.
    "pair": ("slice_us=1000 depth=64", [
        "name=game,thread=render,jobs=120,rate=240,us=2000,vary=40",
        "name=encoder,delay=100,jobs=12,rate=45,us=9000,vary=30,wait",
        "name=copy,ring=sdma0,jobs=40,rate=100,us=3000,vary=50",
    ]),
    # The game's jobs also queue behind each other, in hardware and in software.
    "backlog": ("slice_us=700 depth=2", [
        "name=game,jobs=150,rate=600,us=1500,vary=60",
        "name=encoder,jobs=12,rate=50,us=2500,vary=50,wait",
    ]),
    "deep": ("slice_us=700 depth=64", [
        "name=game,jobs=150,rate=1000,us=1500,vary=60",
        "name=encoder,jobs=12,rate=50,us=2500,vary=50,wait",
    ]),
    # The last process begins after the first has gone, and so gets the name of its queue.
    "crowd": ("slice_us=500 depth=64", [
        "name=first,jobs=20,rate=300,us=1200,vary=50",
        "name=game,delay=5,jobs=80,rate=240,us=1500,vary=50",
        "name=compositor,delay=10,jobs=40,rate=130,us=900,vary=30,wait",
        "name=last,delay=200,jobs=20,rate=170,us=2100,vary=50",
    ]),
}


def percentile(percent: int) -> Callable[[list[int]], float]:
    return lambda values: sorted(values)[math.ceil(len(values) * percent / 100) - 1]


STATISTICS: dict[str, Callable[[list[int]], float]] = {
    "mean": statistics.fmean, "p50": percentile(50), "p95": percentile(95), "p99": percentile(99),
    "max": percentile(100),
}


def true_jobs(results: Path, scene: str) -> list[SimpleNamespace]:
    """The module's jobs, each with its stages, and with how long each other process held it up."""
    jobs = gpu.truth(results / f"{scene}.csv")
    turns = [(jobs[turn.context, turn.seqno], turn.from_ns, turn.to_ns)
             for turn in gpu.table(results / f"{scene}.turns.csv")]
    for job in jobs.values():
        job.exec_ns = sum(to_ns - from_ns for other, from_ns, to_ns in turns if other is job)
        job.sw_queue_ns = job.run_ns - job.submit_ns
        job.hw_queue_ns = job.done_ns - job.run_ns - job.exec_ns
        job.latency_ns = job.done_ns - job.submit_ns
        job.held_ns = collections.Counter()
        for other, from_ns, to_ns in turns:
            overlap_ns = min(to_ns, job.done_ns) - max(from_ns, job.submit_ns)
            if overlap_ns > 0 and other.engine == job.engine and other.pid != job.pid:
                job.held_ns[other.process] += overlap_ns
    return list(jobs.values())


class TimeSlices(unittest.TestCase):
    SERIES, OPTIONS = kernels.CURRENT, ""
    databases: dict[str, sqlite3.Connection]
    jobs: dict[str, list[SimpleNamespace]]

    @classmethod
    def setUpClass(cls) -> None:
        script = "".join(gpu.scenario(name, processes, parameters=parameters, options=cls.OPTIONS)
                         for name, (parameters, processes) in SCENES.items())
        results = gpu.boot(cls, kernels.Kernel(cls.SERIES), script, cpus=1)
        cls.databases = {name: support.export(cls, results / f"{name}.fln") for name in SCENES}
        cls.jobs = {name: true_jobs(results, name) for name in SCENES}

    def pairs(self, *scenes: str) -> Iterator[tuple[sqlite3.Row, SimpleNamespace, str]]:
        """Each job's row, its truth, and both as text. The module lists them as they were submitted."""
        for scene in scenes or SCENES:
            rows = self.databases[scene].execute("SELECT * FROM gpu_jobs ORDER BY submit_ns")
            for row, job in zip(rows, self.jobs[scene], strict=True):
                yield row, job, f" in {scene}\nexported {dict(row)}\ntruth {job}"

    def test_the_scenes_have_preempted_jobs_and_a_queue_name_that_is_used_again(self) -> None:
        for scene, jobs in self.jobs.items():
            preempted = [job for job in jobs if job.done_ns - job.start_ns > job.exec_ns]
            self.assertGreater(len(preempted), 10, scene)
        self.assertEqual({job.process for job in self.jobs["crowd"] if job.timeline == "rcs0"},
                         {"first", "last"})

    def test_every_job_has_its_queue_engine_owner_and_latency(self) -> None:
        for row, job, context in self.pairs():
            self.assertEqual(row["status"], "complete", context)
            for column in ("timeline", "engine", "pid", "tid", "process", "thread"):
                self.assertEqual(row[column], getattr(job, column), column + context)
            for column in ("submit_ns", "run_ns", "done_ns", "sw_queue_ns", "latency_ns"):
                self.assertAlmostEqual(row[column], getattr(job, column), delta=TOLERANCE_NS,
                                       msg=column + context)

    def test_a_job_is_timed_right_or_is_suspect(self) -> None:
        for row, job, context in self.pairs():
            if row["suspect"]:
                self.assertEqual(row["suspect_reason"], "firmware_scheduled", context)
                continue
            for column in ("start_ns", "hw_queue_ns", "exec_ns"):
                self.assertAlmostEqual(row[column], getattr(job, column), delta=TOLERANCE_NS,
                                       msg=column + context)

    def test_blocked_time_is_right_unknown_or_suspect(self) -> None:
        for row, job, context in self.pairs():
            if not row["suspect"] and row["blocked_ns"] is not None:
                self.assertAlmostEqual(row["blocked_ns"], job.held_ns.total(),
                                       delta=2 * TOLERANCE_NS, msg=context)

    def test_a_job_that_met_no_other_process_is_not_in_doubt(self) -> None:
        alone: collections.Counter[str] = collections.Counter()
        for row, job, context in self.pairs("pair"):
            if not any(other.engine == job.engine and other.pid != job.pid and
                       other.submit_ns < job.done_ns + TOLERANCE_NS and
                       job.submit_ns < other.done_ns + TOLERANCE_NS for other in self.jobs["pair"]):
                alone[job.process] += 1
                self.assertEqual((row["suspect"], row["blocked_ns"], row["blocked_by"]),
                                 (0, 0, None), context)
        self.assertEqual(alone["copy"], 40)
        self.assertGreater(alone["game"], 20)

    def test_the_other_of_two_processes_is_named(self) -> None:
        named = set()
        for row, job, context in self.pairs("pair", "backlog", "deep"):
            if job.held_ns.total() > TOLERANCE_NS:
                self.assertEqual([row["blocked_by"]], list(job.held_ns), context)
                named.add((job.process, row["blocked_by"]))
        self.assertEqual(named, {("game", "encoder"), ("encoder", "game")})

    def test_in_a_crowd_the_named_process_was_on_the_engine_meanwhile(self) -> None:
        for row, job, context in self.pairs("crowd"):
            met = {other.process for other in self.jobs["crowd"] if other.pid != job.pid and
                   other.run_ns < job.done_ns + TOLERANCE_NS and
                   job.submit_ns < other.done_ns + TOLERANCE_NS}
            if row["blocked_by"] or job.held_ns.total() > TOLERANCE_NS:
                self.assertIn(row["blocked_by"], met, context)

    def test_contention_is_marked_and_its_bound_holds(self) -> None:
        for scene in ("pair", "deep", "crowd"):
            lost_ns: collections.Counter[tuple[str, str]] = collections.Counter()
            for job in self.jobs[scene]:
                # Only the time on the engine is bounded, so the software queue's is taken off.
                lost_ns.update({(job.process, holder): max(ns - job.sw_queue_ns, 0)
                                for holder, ns in job.held_ns.items()})
            rows = {(row["waiter"], row["holder"]): row for row in
                    self.databases[scene].execute("SELECT * FROM gpu_blocking WHERE timeline = 'rcs'")}
            for pair, ns in (+lost_ns).items():
                self.assertEqual(rows[pair]["in_doubt"], 1, (scene, pair))
                self.assertGreaterEqual(rows[pair]["shared_ns"] + rows[pair]["jobs"] * TOLERANCE_NS,
                                        ns, (scene, pair))

    def check_metric(self, scene: str, scope: str, name: str, true: float, error: float) -> bool:
        """Checks that the metric is right, or has bounds that hold. Returns whether it has bounds."""
        (row,) = self.databases[scene].execute("SELECT * FROM metrics WHERE name = ? AND scope = ?",
                                               (name, scope))
        context = f"in {scene}, {dict(row)} is {true}"
        if row["low"] is None:
            self.assertIsNone(row["left_out"], context)
            self.assertAlmostEqual(row["value"], true, delta=error, msg=context)
            return False
        self.assertTrue(row["low"] - error <= true <= row["high"] + error, context)
        self.assertGreater(row["left_out"], 0, context)
        return True

    def test_each_metric_is_right_or_has_bounds_that_contain_the_truth(self) -> None:
        for scene, everything in self.jobs.items():
            scopes = collections.defaultdict(list)
            for job in everything:
                for scope in ("", job.engine, job.process, f"{job.engine}/{job.process}"):
                    scopes[scope].append(job)
            for scope, jobs in scopes.items():
                self.assertFalse(self.check_metric(scene, scope, "gpu.jobs", len(jobs), 0))
                self.check_metric(scene, scope, "gpu.time", sum(job.exec_ns for job in jobs),
                                  len(jobs) * TOLERANCE_NS)
                for stage in ("latency", "sw_queue", "hw_queue", "exec"):
                    values = [getattr(job, f"{stage}_ns") for job in jobs]
                    for name, statistic in STATISTICS.items():
                        bounded = self.check_metric(scene, scope, f"gpu.{stage}.{name}",
                                                    statistic(values), TOLERANCE_NS)
                        self.assertEqual(bounded, stage in ("hw_queue", "exec") and
                                         jobs != scopes.get("copy"), (scene, scope, stage, name))

    def test_an_engines_busy_time_is_right_and_that_of_a_process_has_bounds(self) -> None:
        for scene, jobs in self.jobs.items():
            ((window_ns,),) = self.databases[scene].execute("SELECT window_ns FROM runs")
            for row in self.databases[scene].execute("SELECT * FROM metrics WHERE name = 'gpu.busy' "
                                                     "AND scope_kind IN ('timeline', 'process')"):
                times = [job.exec_ns for job in jobs if row["scope"] in (job.engine, job.process)]
                true, error = sum(times) / window_ns, len(times) * TOLERANCE_NS / window_ns
                context = f"in {scene}, {dict(row)} is {true}"
                self.assertGreaterEqual(row["value"], true - error, context)
                self.assertLessEqual(row["value"] if row["low"] is None else row["low"], true + error,
                                     context)
                if row["scope_kind"] == "timeline":
                    self.assertIsNone(row["low"], context)


class TimeSlicesWithOlderEvents(TimeSlices):
    # Before Linux 6.17 the recorder prefers amdgpu's events, which the module has even when it is
    # like xe. This option adds the scheduler's.
    SERIES, OPTIONS = "6.12", "--deps"
