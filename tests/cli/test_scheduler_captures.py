"""Captures of the kernel's real DRM scheduler, against the simulated rings' own record."""

import csv
import unittest

import support

LOSSLESS = ("6.1-e-icount", "6.12-a-mixed", "6.12-b-schedonly-v6", "6.12-c-twodev", "6.12-e-icount")


class Captures(unittest.TestCase):
    def load(self, name):
        """The database, and the true jobs by (context, seqno)."""
        with open(support.shared_data(f"scheduler/{name}.truth.csv"), newline="") as file:
            rows = [{key: int(value) if value.isdigit() else value for key, value in row.items()}
                    for row in csv.DictReader(file)]
        db = support.export(self, support.shared_data(f"scheduler/{name}.dat"))
        return db, {(row["context"], row["seqno"]): row for row in rows}

    def test_every_job_appears_once_with_its_ring_and_thread(self):
        for name in LOSSLESS:
            with self.subTest(name):
                db, truth = self.load(name)
                found = db.execute("SELECT context, seqno, timeline, tid, thread, status, suspect FROM gpu_jobs")
                self.assertEqual(sorted(map(tuple, found)),
                                 sorted((*key, job["ring"], job["pid"], job["comm"], "complete", 0)
                                        for key, job in truth.items()))

    def test_two_gpus_are_apart(self):
        db, truth = self.load("6.12-c-twodev")
        jobs = db.execute("SELECT * FROM gpu_jobs").fetchall()
        pairs = {(job["device"], truth[job["context"], job["seqno"]]["dev"]) for job in jobs}
        self.assertEqual((len(pairs), len(dict(pairs))), (2, 2))
        self.assert_starts_follow_the_true_order(db, truth, jobs)

    def assert_starts_follow_the_true_order(self, db, truth, jobs):
        done = {(c, s): ns for c, s, ns in db.execute("SELECT context, seqno, done_ns FROM gpu_jobs")}
        before, last = {}, {}
        for key, job in sorted(truth.items(), key=lambda item: item[1]["hw_seqno"]):
            before[key] = last.get(job["hw_context"])
            last[job["hw_context"]] = key
        for job in jobs:
            previous = before[job["context"], job["seqno"]]
            if previous and done.get(previous) is None:  # lost, so it must have been over
                self.assertLess(truth[previous]["hw_end_ns"], job["run_ns"])
            self.assertEqual(job["start_ns"], max(job["run_ns"], done.get(previous) or 0))

    def test_execution_is_within_15_microseconds(self):
        for name in ("6.1-e-icount", "6.12-e-icount"):
            db, truth = self.load(name)
            for context, seqno, exec_ns in db.execute("SELECT context, seqno, exec_ns FROM gpu_jobs"):
                job = truth[context, seqno]
                self.assertAlmostEqual(exec_ns, job["hw_end_ns"] - job["hw_start_ns"], delta=15000)

    def test_after_losses_a_job_is_right_or_suspect(self):
        db, truth = self.load("6.12-d-lost")
        jobs = db.execute("SELECT * FROM gpu_jobs WHERE NOT suspect").fetchall()
        self.assertGreater(len(jobs), 0.8 * db.execute("SELECT count(*) FROM gpu_jobs").fetchone()[0])
        self.assert_starts_follow_the_true_order(db, truth, jobs)
        for job in jobs:
            true = truth[job["context"], job["seqno"]]
            self.assertEqual((job["timeline"], job["tid"], job["status"]), (true["ring"], true["pid"], "complete"))
            for ours, theirs in (("submit_ns", "submit_ns"), ("run_ns", "run_ns"), ("done_ns", "hw_end_ns")):
                self.assertAlmostEqual(job[ours], true[theirs], delta=5_200_000)  # the emulator's worst stall
        self.assertEqual(tuple(db.execute("SELECT count(*), complete FROM gaps, runs").fetchone()), (8, 0))

    def test_dependencies_are_the_true_ones(self):
        for name, events in (("6.12-a-mixed", 272), ("6.12-b-schedonly-v6", 201)):
            db, truth = self.load(name)
            rows = db.execute("SELECT a.context, a.seqno, b.context, b.seqno FROM gpu_dependencies AS d "
                              "JOIN gpu_jobs AS a USING (job_id) JOIN gpu_jobs AS b ON b.job_id = on_job_id").fetchall()
            self.assertEqual(len(rows), events)
            for context, seqno, *on in rows:
                self.assertEqual(on, [truth[context, seqno]["dep_context"], truth[context, seqno]["dep_seqno"]])

    def test_a_wait_for_a_job_ends_after_the_job(self):
        db, _ = self.load("6.12-a-mixed")
        waits = db.execute("SELECT count(*), sum(w.start_ns + duration_ns >= done_ns - 100000), sum(w.tid = j.tid) "
                           "FROM fence_waits AS w JOIN gpu_jobs AS j USING (job_id)").fetchone()
        self.assertEqual(tuple(waits), (564, 564, 564))
