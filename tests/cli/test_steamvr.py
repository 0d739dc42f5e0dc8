"""A real AMD GPU's capture, against the figures that three other matchers agree on."""

import csv
import json
import unittest

import support


class Capture(unittest.TestCase):
    @classmethod
    def source(cls):
        return support.shared_data("amdgpu/steamvr.dat")

    @classmethod
    def setUpClass(cls):
        cls.input = cls.source()
        cls.csv = support.temp_dir(cls) / "new" / "csv"
        cls.db = support.export(cls, cls.input, "--csv", cls.csv, "--events")

    def rows(self, sql):
        return [tuple(row) for row in self.db.execute(sql)]

    def test_events(self):
        counts = dict(self.rows("SELECT name, count FROM event_counts"))
        self.assertEqual(sum(counts.values()), 53507)
        self.assertLessEqual({"sched_switch": 43806, "print": 6027, "dma_fence_signaled": 1976,
                              "amdgpu_cs_ioctl": 755, "amdgpu_sched_run_job": 693,
                              "drm_vblank_event": 247}.items(), counts.items())
        self.assertEqual(dict(self.rows("SELECT name, count(*) FROM trace_events GROUP BY 1")), counts)

    def test_window(self):
        self.assertEqual(self.rows("SELECT first_ns, covered_from_ns, last_ns, lost_events FROM runs"),
                         [(630659115986157, 630660288800428, 630662664769575, 0)])

    def test_jobs(self):
        self.assertEqual(self.rows("SELECT count(*) FROM gpu_jobs"), [(783,)])
        self.assertEqual(self.rows("SELECT count(*) FROM gpu_jobs, runs WHERE status != 'complete' AND suspect "
                                   "AND coalesce(submit_ns, run_ns) < covered_from_ns"), [(142,)])
        self.assertEqual(
            self.rows("SELECT timeline, process, pid, thread, tid, count(*), sum(sw_queue_ns), sum(hw_queue_ns), "
                      "sum(exec_ns) FROM gpu_jobs WHERE status = 'complete' GROUP BY 1, 2"),
            [("gfx", "Xorg", 1128, "amdgpu_cs:0", 1150, 213, 5113854, 691283221, 76006548),
             ("gfx", "vrcompositor", 25118, "RenderThread", 25155, 426, 272085109, 69272178, 1084214850),
             ("sdma1", None, None, None, None, 2, None, 0, 82814)])

    def test_xorg_waits_behind_the_compositor(self):
        self.assertEqual(self.rows("SELECT b.process, count(*) FROM gpu_jobs AS a JOIN gpu_jobs AS b "
                                   "ON b.job_id = a.behind_job_id WHERE a.process = 'Xorg' GROUP BY 1"),
                         [("vrcompositor", 213)])
        self.assertEqual(self.rows("SELECT holder, jobs, hw_queue_ns FROM gpu_contention WHERE waiter = 'Xorg'"),
                         [("vrcompositor", 213, 691283221)])

    def test_metrics(self):
        gfx = dict(self.rows("SELECT name, value FROM metrics WHERE scope = 'gfx'"))
        self.assertEqual(round(gfx["gpu.busy"], 3), 0.488)
        self.assertEqual([gfx[f"gpu.latency.{rank}"] for rank in ("p50", "p95", "p99", "max")],
                         [3609891, 5145049, 5170454, 5195838])

    def test_markers_and_vblanks(self):
        self.assertEqual(self.rows("SELECT count(*), sum(ts_ns >= covered_from_ns) FROM markers, runs "
                                   "WHERE text LIKE '%NewFrame idx=%'"), [(251, 213)])
        periods = [p for p, in self.rows("SELECT ts_ns - lag(ts_ns) OVER (ORDER BY ts_ns) FROM vblanks "
                                         "WHERE crtc = 1 ORDER BY 1")][1:]
        self.assertEqual(round(periods[len(periods) // 2] / 1e6, 2), 11.17)

    def test_csv_holds_what_the_database_holds(self):
        for table in ("gpu_jobs", "vblanks", "markers", "event_counts", "runs", "frames"):
            with open(self.csv / f"{table}.csv", newline="", encoding="utf-8") as file:
                header, *lines = csv.reader(file)
            stored = self.db.execute(f"SELECT * FROM {table}")
            self.assertEqual(header, [column[0] for column in stored.description])
            self.assertEqual(sorted(lines), sorted(["" if v is None else str(v) for v in row] for row in stored))

    def test_report(self):
        text = support.fenceline("report", self.input).stdout
        self.assertRegex(text, r"gfx +639 +48\.8% +3\.61 ms")
        self.assertRegex(text, r"Xorg +213 .* vrcompositor")
        self.assertRegex(text, r"RenderThread +25155 +vrcompositor +1\.55 s")
        self.assertLessEqual(len(text.splitlines()), 32)
        report = json.loads(support.fenceline("report", self.input, "--json").stdout)
        self.assertEqual(report["rings"][0]["latency_p95_ns"], 5145049)


class Converted(Capture):
    @classmethod
    def source(cls):
        log = support.temp_dir(cls) / "steamvr.fln"
        support.fenceline("convert", super().source(), "-o", log)
        return log
