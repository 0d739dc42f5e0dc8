"""Trace text as raw fields, as pasted from a web page, and with GPU events in unknown forms."""

import unittest

import support

JOBS = "SELECT * FROM gpu_jobs ORDER BY job_id"
JOB = "sched_job=7, timeline=gfx, context=31, seqno=512, ring_name=ffff888012345678, num_ibs=2"
EXAMPLE = (f"    game-900 [000] 12.5001: amdgpu_cs_ioctl:      {JOB}\n"
           f"     gfx-77  [001] 12.5002: amdgpu_sched_run_job: {JOB}\n"
           "  <idle>-0   [000] 12.5003: fence_signaled: driver=amd_sched timeline=gfx context=31 seqno=512\n")


class TextForms(unittest.TestCase):
    def write(self, text, encoding="utf-8"):
        path = support.temp_dir(self) / "trace.txt"
        path.write_bytes(text.encode(encoding))
        return path

    def test_raw_report_gives_the_jobs_of_its_capture(self):
        support.require_tool("trace-cmd")
        for name in ("6.12-c-twodev", "6.12-d-lost", "7.3-x-edge", "7.3-m-midrun"):
            capture = support.shared_data(f"scheduler/{name}.dat")
            raw = self.write(support.run("trace-cmd", "report", "-R", "-t", capture).stdout)
            for sql in (JOBS, "SELECT ts_ns, text FROM markers"):
                self.assertEqual(support.query(sql, raw), support.query(sql, capture), name)
            self.assertTrue(support.query(JOBS, raw))

    def test_raw_names_may_hold_blanks_or_be_numbers(self):
        path = self.write("a-1 1.500: amdgpu_cs_ioctl: timeline=0 context=5 seqno=6\n"
                          "a-1 1.600: amdgpu_cs_ioctl: timeline=my ring context=7 seqno=8\n")
        self.assertEqual(support.query("SELECT timeline, seqno FROM gpu_jobs ORDER BY 2", path),
                         [{"timeline": "0", "seqno": 6}, {"timeline": "my ring", "seqno": 8}])

    def test_raw_ring_addresses_tell_cards_apart(self):
        path = self.write("".join(
            f"a-1 1.50{n}: amdgpu_sched_run_job: sched_job_id=1 timeline=gfx context={5 + 2 * n} seqno=6 "
            f"ring_name=ffff91cb1ab1d1{n}0 num_ibs=1\n" for n in range(2)))
        self.assertEqual(support.query_value("SELECT count(DISTINCT device) FROM gpu_jobs", path), 2)

    def test_non_breaking_spaces(self):
        pasted = (EXAMPLE.replace(" ", "\xa0"), EXAMPLE.replace("  ", "\xa0 "), EXAMPLE.replace("  ", " \xa0"),
                  EXAMPLE.replace("    game", "\xa0" * 4 + "game"), EXAMPLE.replace(", ", ",\xa0"))
        for text in pasted:
            for encoding in ("utf-8", "cp1252", "utf-16"):
                self.assertEqual(support.query("SELECT thread, exec_ns FROM gpu_jobs", self.write(text, encoding)),
                                 [{"thread": "game", "exec_ns": 100_000}], (text, encoding))

    def test_other_characters_and_a_markers_own_spaces_are_kept(self):
        for line, text in (("a-1 1.500: tracing_mark_write: 5\xa0ms\n", "5\xa0ms"),
                           ("a-1\xa01.500: tracing_mark_write: voil\xe0\n", "voil\xe0")):
            self.assertEqual(support.query_value("SELECT text FROM markers", self.write(line)), text)

    def test_gpu_events_that_were_not_understood_leave_a_note(self):
        for line, noted in (("a-1 12.6000: amdgpu_cs_ioctl: some other form", 1),
                            ("a-1 12.6000: drm_sched_job_run: token=5 lane=2", 1),
                            ("a-1 12.6000: drm_sched_job_run: dev=0000:03:00.0, fence=5:6, ring=gfx, job count:0, "
                             "hw job count:1, client_id:6, a later kernel's field:1", 1),
                            ("a-1 126000: drm_sched_job_done: fence=5:6 signaled", 1),
                            ("a-1 12.6000: other_event: some other form", 0),
                            ("I enabled amdgpu_cs_ioctl: it printed this", 0)):
            self.assertEqual(support.query_value("SELECT count(*) > 0 FROM notes WHERE source = 'gpu_events'",
                                                 self.write(f"{EXAMPLE}{line}\n")), noted, line)
