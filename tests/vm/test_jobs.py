"""The recorder on real kernels, held against the simulated GPU's own record."""

import re
import unittest

import support
from vm import gpu, kernels

TOLERANCE_NS = 15_000
TICK_NS = 4_000_000  # Debian's kernels have HZ=250
GAME = "name=game,thread=render,jobs=200,rate=500,us=900,vary=60"
MIXED = [
    f"{GAME},marker={gpu.MARKERS}",
    "name=compositor,jobs=100,rate=240,us=700,vary=30,wait",
    "name=compute,ring=comp_1.0.0,jobs=100,rate=2000,us=2500,vary=50",
    "name=pager,ring=sdma0,kernel,jobs=50,rate=130,us=80",
]
TWO_GPUS = [
    GAME,
    "name=compositor,jobs=100,rate=240,us=700,vary=30",
    "name=second,device=1,jobs=200,rate=470,us=1500,vary=60",
    "name=third,device=1,jobs=50,rate=110,us=900",
]
DEPENDENT = [
    "name=compute,ring=comp_1.0.0,jobs=60,rate=200,us=3000,vary=40",
    "name=game,thread=render,after=compute,jobs=50,rate=170,us=800,wait",
    "name=compositor,after=game,jobs=30,rate=100,us=300,wait",
]
HUNG = ["name=stuck,jobs=5,rate=100,hang", "name=compute,ring=comp_1.0.0,jobs=20,rate=100"]
LATE = [DEPENDENT[0], f"{DEPENDENT[1]},late", f"{DEPENDENT[2]},late"]
# The kernel gives an exiting process's queue a second to drain, and then kills what is left.
KILLED = ["name=quitter,jobs=12,us=300000,quit", "name=survivor,ring=sdma0,jobs=30,rate=10"]
# Its queue grows, so some jobs that are submitted before the recording run during it.
EARLY = "name=early,thread=render,jobs=200,rate=100,us=15000"
AMDGPU_EVENTS = ("amdgpu_cs_ioctl", "amdgpu_sched_run_job")


def tick_between(a_ns, b_ns):
    """Whether the timer's interrupt fell between two times, or just before them."""
    return max(a_ns, b_ns) % TICK_NS <= abs(a_ns - b_ns) + TOLERANCE_NS


def save_formats(name):
    paths = [f"/sys/kernel/tracing/events/amdgpu/{event}/format" for event in AMDGPU_EVENTS]
    return f"cat {' '.join(paths)} >{name}.formats\n"


SCRIPT = f"""
    {gpu.scenario("mixed", MIXED)}
    {gpu.scenario("two", TWO_GPUS, parameters="devices=2")}
    {gpu.scenario("deps", DEPENDENT, options="--deps")}
    {gpu.scenario("hung", HUNG)}
"""
CURRENT_SCRIPT = f"""
    {gpu.scenario("late", LATE, options="--deps")}
    {gpu.scenario("killed", KILLED)}

    modprobe simulated_gpu
    gpu_load {EARLY} &
    sleep 1
    fenceline-record -o midrun.fln -d 3s
    wait
    cat /proc/simulated-gpu >midrun.csv
"""
DRIVER_SCRIPT = f"""
    modprobe simulated_gpu
    {save_formats("simulated")}
    rmmod simulated_gpu
    modprobe amdgpu
    {save_formats("real")}
    fenceline-record -o real.fln -- true
    ls /sys/kernel/tracing/instances >instances
"""


class Jobs:
    SCRIPT = SCRIPT
    INTERRUPTED_TOLERANCE_NS = TOLERANCE_NS

    @classmethod
    def setUpClass(cls):
        cls.kernel = kernels.Kernel(cls.SERIES)
        cls.results = gpu.boot(cls, cls.kernel, cls.SCRIPT, cpus=cls.CPUS)

    def load(self, name, count):
        """The export, and (row, truth) of each job, having checked that each is there once."""
        database = support.export(self, self.results / f"{name}.fln")
        truth = gpu.truth(self.results / f"{name}.csv")
        rows = database.execute("SELECT * FROM gpu_jobs").fetchall()
        self.assertEqual(len(truth), count)
        self.assertCountEqual([(row["context"], row["seqno"]) for row in rows], truth)
        return database, [(row, truth[row["context"], row["seqno"]]) for row in rows]

    def check_jobs(self, pairs):
        interrupted = []
        for row, job in pairs:
            context = f"\nexported {dict(row)}\ntruth {job}"
            self.assertEqual((row["timeline"], row["status"], row["suspect"]),
                             (job.timeline, "complete", 0), context)
            times = {"run_ns": job.run_ns, "done_ns": job.done_ns,
                     "exec_ns": job.done_ns - job.start_ns}
            # Only the scheduler's events, if they were recorded, show the driver's own submissions.
            if not job.by_kernel or row["submit_ns"] is not None:
                times["submit_ns"] = job.submit_ns
                for column in ("pid", "tid", "process", "thread"):
                    self.assertEqual(row[column], getattr(job, column), column + context)
            for column, expected in times.items():
                self.assertAlmostEqual(row[column], expected, delta=self.INTERRUPTED_TOLERANCE_NS,
                                       msg=column + context)
            off = [column for column, expected in times.items() if abs(row[column] - expected) > TOLERANCE_NS]
            # Jobs come at a fixed rate, so a tick that meets one meets many.
            if off and not any(tick_between(row[column], times[column]) for column in off if column != "exec_ns"):
                interrupted.append(context)
        # A late end is also the next job's late start, so one interrupt can move two jobs.
        self.assertLessEqual(len(interrupted), max(2, len(pairs) // 100), "".join(interrupted))

    def test_every_job_has_its_ring_owner_and_times(self):
        database, pairs = self.load("mixed", 450)
        self.check_jobs(pairs)
        self.assertGreater(sum(job.start_ns > job.run_ns for _, job in pairs), 100)
        self.assertEqual(tuple(database.execute("SELECT kernel, complete FROM runs").fetchone()),
                         (self.kernel.release, 1))
        self.assertEqual(len({row["device"] for row, _ in pairs}), 1)

    def test_markers_have_their_thread(self):
        database, pairs = self.load("mixed", 450)
        (tid,) = {job.tid for _, job in pairs if job.process == "game"}
        markers = database.execute("SELECT tid, text FROM markers ORDER BY ts_ns")
        self.assertEqual(list(map(tuple, markers)), [(tid, f"frame {n}") for n in range(1, 201)])

    def test_two_gpus_with_the_same_ring_names_stay_apart(self):
        _, pairs = self.load("two", 550)
        self.check_jobs(pairs)
        self.assertEqual(len({row["device"] for row, _ in pairs}), 2)
        self.assertEqual(len({(row["device"], job.device) for row, job in pairs}), 2)

    def test_a_hung_job_has_no_end(self):
        _, pairs = self.load("hung", 25)
        self.assertEqual([(row["process"], row["status"], row["exec_ns"])
                          for row, job in pairs if not job.done_ns], [("stuck", "no_done", None)])
        self.check_jobs([(row, job) for row, job in pairs if job.done_ns])

    def check_dependencies(self, name):
        database, pairs = self.load(name, 140)
        self.check_jobs(pairs)
        jobs = {row["job_id"]: job for row, job in pairs}
        ids = {(job.context, job.seqno): job_id for job_id, job in jobs.items()}
        true = {(job_id, ids[job.after_context, job.after_seqno])
                for job_id, job in jobs.items() if job.after_context}
        # The scheduler need not mention a dependency that is already met when it looks.
        unmet = {(job_id, on) for job_id, on in true
                 if jobs[on].done_ns > jobs[job_id].submit_ns + 200_000}
        found = list(map(tuple, database.execute("SELECT job_id, on_job_id FROM gpu_dependencies")))
        self.assertGreater(len(unmet), 20)
        self.assertEqual(len(found), len(set(found)))
        self.assertLessEqual(unmet, set(found))
        self.assertLessEqual(set(found), true)

    def test_dependencies_name_the_right_jobs(self):
        self.check_dependencies("deps")

    def test_fence_waits_have_their_thread_job_and_time(self):
        database, pairs = self.load("deps", 140)
        waited = {row["job_id"]: job for row, job in pairs if job.wait_tid}
        waits = database.execute("SELECT * FROM fence_waits").fetchall()
        self.assertEqual(len(waited), 81)
        self.assertCountEqual([(wait["job_id"], wait["tid"]) for wait in waits],
                              [(job_id, job.wait_tid) for job_id, job in waited.items()])
        for wait in waits:
            job = waited[wait["job_id"]]
            self.assertAlmostEqual(wait["start_ns"], job.wait_start_ns, delta=TOLERANCE_NS)
            self.assertAlmostEqual(wait["start_ns"] + wait["duration_ns"], job.wait_end_ns,
                                   delta=TOLERANCE_NS)


class RealDriver(unittest.TestCase):
    """On the newest kernel where the recorder uses amdgpu's own events."""

    @classmethod
    def setUpClass(cls):
        cls.results = gpu.boot(cls, kernels.Kernel("6.12"), DRIVER_SCRIPT, modules=["amdgpu"],
                               icount=False)

    def test_the_real_drivers_events_are_enabled_and_bound(self):
        database = support.export(self, self.results / "real.fln")
        enabled = {name for name, in database.execute("SELECT name FROM event_counts")}
        self.assertLessEqual({*AMDGPU_EVENTS, "dma_fence_signaled"}, enabled)
        self.assertEqual([text for text, in database.execute("SELECT text FROM notes")
                          if "lacks the fields" in text], [])

    def test_the_simulated_events_have_the_real_formats(self):
        simulated, real = (re.sub(r"ID: \d+", "", (self.results / f"{name}.formats").read_text())
                           for name in ("simulated", "real"))
        self.assertEqual(simulated, real)

    def test_no_instance_is_left_behind(self):
        self.assertEqual((self.results / "instances").read_text(), "")


class JobsOn6_1(Jobs, unittest.TestCase):
    SERIES, CPUS = "6.1", 1


class JobsOn6_12(Jobs, unittest.TestCase):
    SERIES, CPUS = "6.12", 2


class JobsOnCurrent(Jobs, unittest.TestCase):
    """Adds what only the scheduler's events of Linux 6.17 and later can show."""

    SERIES, CPUS = kernels.CURRENT, 2
    SCRIPT = SCRIPT + CURRENT_SCRIPT
    # The scheduler's events are outside the driver, so an interrupt can come between one and the rig's own note.
    INTERRUPTED_TOLERANCE_NS = 500_000

    def test_devices_have_their_addresses(self):
        _, pairs = self.load("two", 550)
        self.assertEqual({(job.device, row["device"]) for row, job in pairs},
                         {(0, "0000:03:00.0"), (1, "0000:04:00.0")})

    def test_jobs_have_their_client_and_the_drivers_own_have_a_purpose(self):
        database, pairs = self.load("mixed", 450)
        self.assertEqual([(row["client_id"], row["purpose"]) for row, _ in pairs],
                         [(job.client_id, "move" if job.by_kernel else None) for _, job in pairs])
        counts = database.execute("SELECT scope, value FROM metrics WHERE name = 'gpu.jobs' AND "
                                  "scope_kind = 'process'")
        self.assertEqual(dict(map(tuple, counts)), {"game": 200, "compositor": 100, "compute": 100, "(driver)": 50})

    def test_dependencies_that_the_driver_adds_late_name_the_right_jobs(self):
        self.check_dependencies("late")

    def test_jobs_that_are_killed_in_their_queue_never_ran(self):
        database, pairs = self.load("killed", 42)
        killed = [row for row, job in pairs if not job.run_ns]
        self.assertGreater(len(killed), 3)
        self.assertEqual({(row["process"], row["status"], row["exec_ns"]) for row in killed},
                         {("quitter", "no_run", None)})
        self.check_jobs([(row, job) for row, job in pairs if job.run_ns])
        metrics = dict(map(tuple, database.execute("SELECT name, value FROM metrics WHERE scope = ''")))
        self.assertEqual((metrics["gpu.jobs"], metrics["gpu.incomplete"], metrics["gpu.stuck"]),
                         (42 - len(killed), len(killed), 0))

    def test_a_job_that_was_submitted_before_the_recording_has_its_clients_process(self):
        truth = gpu.truth(self.results / "midrun.csv")
        rows = support.query("SELECT * FROM gpu_jobs WHERE submit_ns IS NULL AND run_ns IS NOT NULL",
                             self.results / "midrun.fln")
        self.assertGreater(len(rows), 10)
        for row in rows:
            job = truth[row["context"], row["seqno"]]
            self.assertEqual((row["pid"], row["process"], row["blocked_ns"]),
                             (job.pid, "early", None), row)
