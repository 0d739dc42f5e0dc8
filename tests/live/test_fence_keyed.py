"""The job events of Linux 6.17 and later, and the recorder's choice among them, with uprobes."""

import re
import unittest

import support
from support import standin

BOTH_FAMILIES = standin.FENCE_KEYED_SCHEDULER + standin.FENCE_KEYED_AMDGPU
DEVICES = ("0000:03:00.0", "0000:04:00.0")
TWO_GPUS = ("--jobs", 40, "--duration-us", 2000, "--chain",
            "--next", "--jobs", 60, "--device", 1, "--wide", "--chain")
JOB_EVENTS = {"drm_sched_job_queue": 100, "drm_sched_job_run": 100, "drm_sched_job_done": 100}


def fields_of(path):
    """Name, size and whether it is a string, for each field that is the event's own."""
    found = re.findall(r"field:(.*) (\w+);\s+offset:\d+;\s+size:(\d+);", path.read_text())
    return [(name, int(size), "__data_loc" in kind) for kind, name, size in found
            if not name.startswith(("common_", "__probe"))]


class FenceKeyed(unittest.TestCase):
    def record(self, probes, *options):
        directory = support.temp_dir(self)
        log, truth = directory / "run.fln", directory / "truth.csv"
        with standin.probes(probes):
            support.record("-o", log, "--keep-root", *options, "--",
                           standin.PROGRAM, "--log", truth, *TWO_GPUS)
        self.db, self.truth = support.export(self, log), standin.read_jobs(truth)

    def gpu_event_counts(self):
        names = {probe.event.split("/")[1] for probe in BOTH_FAMILIES}
        return {name: count for name, count in
                self.db.execute("SELECT name, count FROM event_counts") if name in names}

    def assert_jobs_are_true(self):
        jobs = self.db.execute("SELECT * FROM gpu_jobs ORDER BY device, seqno").fetchall()
        self.assertEqual(len(jobs), len(self.truth))
        previous_done = {}
        for job, truth in zip(jobs, self.truth):
            device = DEVICES[truth["device"]]
            self.assertEqual((job["device"], job["timeline"], job["seqno"], job["status"]),
                             (device, "gfx", truth["seqno"], "complete"))
            # SQLite's integers are signed, and hold the same 64 bits.
            self.assertEqual(job["context"] % 2**64, truth["context"])
            for step in ("submit", "run", "done"):
                self.assertTrue(truth[f"{step}_before"] <= job[f"{step}_ns"]
                                <= truth[f"{step}_after"], (step, dict(job), truth))
            self.assertEqual(job["start_ns"], max(job["run_ns"], previous_done.get(device, 0)))
            previous_done[device] = job["done_ns"]

    def test_probes_have_the_fields_of_a_real_kernel(self):
        real = support.shared_data("formats/perfetto")
        with standin.probes(standin.FENCE_KEYED_SCHEDULER):
            for probe in standin.FENCE_KEYED_SCHEDULER:
                name = probe.event.split("/")[1]
                expected = fields_of(real / f"curated-{name}.format")
                self.assertTrue(expected)
                self.assertEqual(fields_of(support.TRACEFS / "events" / probe.event / "format"),
                                 expected)

    def test_the_schedulers_events_keep_two_gpus_apart(self):
        self.record(BOTH_FAMILIES)
        self.assertEqual(self.gpu_event_counts(), {**JOB_EVENTS, "fence_signaled": 300})
        self.assert_jobs_are_true()

    def test_both_families_give_one_job(self):
        self.record(BOTH_FAMILIES, "-t", "amdgpu:*", "-t", "fence:fence_signaled")
        self.assertEqual(self.gpu_event_counts(), {
            **JOB_EVENTS, "amdgpu_cs_ioctl": 100, "amdgpu_sched_run_job": 100,
            "fence_signaled": 300})
        self.assert_jobs_are_true()

    def test_amdgpu_without_job_ids_is_enough(self):
        self.record(standin.FENCE_KEYED_AMDGPU)
        found = self.db.execute("SELECT context, seqno FROM gpu_jobs WHERE status = 'complete'")
        self.assertCountEqual([(context % 2**64, seqno) for context, seqno in found],
                              [(job["context"], job["seqno"]) for job in self.truth])

    def test_deps_link_each_job_to_the_one_before(self):
        self.record(standin.FENCE_KEYED_SCHEDULER, "--deps")
        self.assertEqual(self.gpu_event_counts(), {**JOB_EVENTS, "drm_sched_job_add_dep": 98})
        found = self.db.execute("""
            SELECT job.context, job.seqno, on_context, on_seqno, other.context, other.seqno
            FROM gpu_dependencies AS link JOIN gpu_jobs AS job ON job.job_id = link.job_id
            LEFT JOIN gpu_jobs AS other ON other.job_id = link.on_job_id""")
        self.assertCountEqual(
            [tuple(value and value % 2**64 for value in row) for row in found],
            [(job["context"], job["seqno"]) + (job["context"], job["seqno"] - 1) * 2
             for job in self.truth if job["seqno"] > 1])

    def test_check_shows_the_choice(self):
        with standin.probes(BOTH_FAMILIES):
            text = support.record("--check").stdout
        chosen = re.search(r"GPU jobs: (.*)", text)[1]
        for name in JOB_EVENTS:
            self.assertIn(f"gpu_scheduler:{name}", chosen)
        self.assertNotIn("amdgpu:", chosen)
        self.assertRegex(text, r"--deps: .*gpu_scheduler:drm_sched_job_add_dep")


class OlderScheduler(unittest.TestCase):
    def test_a_gpu_of_another_driver_adds_the_scheduler(self):
        root = support.temp_dir(self)
        (root / "sys/class/drm/card1/device").mkdir(parents=True)
        (root / "sys/kernel").symlink_to(support.TRACEFS.parent)
        submit = standin.Probe("gpu_scheduler/drm_sched_job", "sched_queue",
                               f"name={standin.TIMELINE}")
        with standin.probes((*standin.AMDGPU, submit)):
            alone = support.record("--check", "--sysroot", root).stdout
            (root / "sys/class/drm/card1/device/driver").symlink_to("../drivers/nouveau")
            beside = support.record("--check", "--sysroot", root).stdout
        self.assertNotRegex(alone, "GPU jobs: .*drm_sched_job")
        self.assertRegex(beside, "GPU jobs: .*drm_sched_job")


class Filters(unittest.TestCase):
    def signal_filter(self, *options):
        event = "events/dma_fence/dma_fence_signaled"
        with standin.probes():
            if not (support.TRACEFS / event).exists():
                self.skipTest("needs the kernel's dma_fence events")
            return support.record(
                "-o", support.temp_dir(self) / "run.fln", "--keep-root", *options, "--", "sh", "-c",
                f"cat {support.TRACEFS}/instances/fenceline-$PPID/{event}/filter").stdout

    def test_the_kernel_takes_the_filter(self):
        text = self.signal_filter()
        self.assertIn('driver == "amdgpu"', text)
        self.assertNotIn("parse_error", text)

    def test_a_named_event_is_recorded_whole(self):
        self.assertEqual(self.signal_filter("-t", "dma_fence:dma_fence_signaled"), "none\n")
