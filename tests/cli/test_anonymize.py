"""convert --anonymize: no name survives, and no figure changes."""

import struct
import unittest

import support
from support import anonymous, logfile, profiles
from support.records import END, LAYOUT, event_format, field

STREAM = {"type": "stream", "id": 0, "cpu": 0, "instance": b"secret-instance"}
MS = 10**6


def entry(payload, delta=1000):
    return struct.pack("<I", delta << 5 | len(payload) // 4) + payload


def marker(ms, text):
    return {"type": "marker", "ts_ns": ms * MS, "tid": 7, "text": text}


class CaptureTest(anonymous.Case):
    def test_real_captures_lose_their_names_and_keep_their_figures(self):
        for name in ("scheduler/6.12-d-lost.dat",
                     "peers/presentmon.csv", "foreign/i915-default-h264enc.txt",
                     "foreign/text-tgid-markers.txt", "peers/perfetto.pftrace"):
            with self.subTest(name):
                self.check(support.shared_data(name))

    def test_a_window_keeps_its_figures(self):
        original, window = support.shared_data("scheduler/7.3-m-midrun.dat"), ("--from", "20ms", "--to", "200ms")
        self.assertEqual(anonymous.figures(self.anonymize(original, *window)), anonymous.figures(original, *window))


class MadeTest(anonymous.Case):
    def write(self, definitions, records):
        path = self.dir / "original.fln"
        path.write_bytes(logfile.write([LAYOUT, STREAM, *definitions], [*records, END]))
        return path

    def test_no_byte_of_a_page_or_format_comes_along(self):
        waking = event_format("sched_waking", 1, field("char comm[16]", 8, 16) + field("int pid", 24, 4) +
                              field("char secret_field[8]", 28, 8) + 'print fmt: "secret"\n', "secret_group")
        probe = event_format("secret_probe", 2, field("char path[8]", 8, 8))
        entries = (entry(struct.pack("<H2si16si8s8s", 1, b"", 7, b"game\0secret", 9, b"secret", b"secret")) +
                   struct.pack("<II8s", 5 << 5 | 29, 12, b"secret") +
                   entry(struct.pack("<H2si8s", 2, b"", 7, b"secret")) +
                   entry(struct.pack("<H2si8s", 1, b"", 7, b"secret")) +
                   entry(struct.pack("<H2si8s", 3, b"", 7, b"secret")))
        page = struct.pack("<QQ", MS, len(entries) | 3 << 30) + entries + struct.pack("<Q", 12) + b"secret"
        original = self.write([waking, probe], [{"type": "page", "ts_ns": 2 * MS, "data": page}])
        copy = self.anonymize(original, "--keep", "game")
        self.assert_absent([b"secret"], copy)
        self.assertIn("3 events that may hold anything (1 sched_waking, 1 secret_probe, 1 of other kinds)", self.said)
        self.assertEqual(support.rows("SELECT ts_ns, system, name, fields FROM trace_events", copy)[:2],
                         [(MS + 1000, "system_1", "sched_waking", '{"comm":"game","pid":9}'),
                          (MS + 2005, "dropped", "event_1", "{}")])
        self.assertEqual(support.rows("SELECT lost FROM gaps", copy), [(12,)])

    def test_addresses_of_32_bits_match_and_a_timeline_loses_its_process(self):
        fields = field("void * fence", 8, 4) + field("char name[16]", 12, 16)
        formats = [event_format(name, number, fields, "gpu_scheduler")
                   for number, name in enumerate(("drm_sched_job", "drm_run_job", "drm_sched_process_job"), 1)]
        steps = [(1, 0xc1234560), (1, 0xc1234580), (2, 0xc1234560), (2, 0xc1234580), (3, 0xc1234560), (3, 0xc1234580)]
        copy = self.anonymize(self.write(formats, [
            {"type": "event", "ts_ns": ms * MS, "data": struct.pack("<H2siI16s", number, b"", 7, fence, b"secret[7]")}
            for ms, (number, fence) in enumerate(steps, 1)]))
        self.assert_absent([b"secret", b"\x45\x23\xc1"], copy)
        self.assertEqual(support.rows("SELECT timeline, submit_ns, done_ns FROM gpu_jobs ORDER BY 2", copy),
                         [("timeline-1", MS, 5 * MS), ("timeline-1", 2 * MS, 6 * MS)])

    def test_a_big_endian_32_bit_page_keeps_its_events(self):
        waking = event_format("sched_waking", 1, field("char comm[16]", 8, 16) + field("int pid", 24, 4), "sched")
        payload = struct.pack(">H2xi16si", 1, 7, b"secret", 9)
        entries = struct.pack(">I", 7 << 27 | 5) + payload + struct.pack(">III", 30 << 27 | 1, 1, 7 << 27) + payload
        page = struct.pack(">QI", MS, len(entries) | 3 << 30) + entries + struct.pack(">I", 12)
        original = self.dir / "original.fln"
        original.write_bytes(logfile.write(
            [{"type": "layout", "big_endian": 1, "long_size": 4, "data_offset": 12}, STREAM, waking],
            [{"type": "page", "ts_ns": 200 * MS, "data": page}, {"type": "event", "ts_ns": 300 * MS, "data": payload},
             END]))
        copy = self.anonymize(original)
        self.assert_absent([b"secret"], copy)
        self.assertEqual(support.rows("SELECT ts_ns, tid, fields FROM trace_events", copy),
                         [(ts_ns, 7, '{"comm":"task-1","pid":9}') for ts_ns in (MS + 5, MS + 6 + 2**27, 300 * MS)])
        self.assertEqual(support.rows("SELECT lost FROM gaps", copy), [(12,)])

    def test_a_probe_loses_its_name_and_other_perf_events_keep_theirs(self):
        probes = [b"probe_secret:up", b"sdt_secret:START", b"secret:UPDATE", b"SECRET:draw", b"secret:f/max-stack=3/"]
        others = [b"cpu-clock:pppH", b"cycles:u", b"cycles:period=9", b"INST_RETIRED:ANY_P:u", b"skl::INST_RETIRED",
                  b"sched:sched_switch", b"cpu/event=0x3c/u"]
        samples = profiles.Samples()
        for ms, event in enumerate(probes + others, 1):
            samples.add(ms, "main", event=event)
        copy = self.anonymize(samples.write(self.dir / "original.fln"))
        self.assertEqual([record["event"] for record in logfile.read(copy.read_bytes()) if record["type"] == "sample"],
                         [b"event_%d" % number for number in range(1, len(probes) + 1)] + others)

    def test_a_swapchain_loses_its_address(self):
        copy = self.anonymize(self.write([], [
            {"type": "imported_frame", "ts_ns": 9 * MS * number, "pid": 7, "swapchain": address, "duration_ns": MS}
            for number, address in enumerate((0x2A70D2CAC00, 0x2A70D2CAD00, 0x2A70D2CAC00, None), 1)]))
        self.assertEqual([record["swapchain"] for record in logfile.read(copy.read_bytes()) if "swapchain" in record],
                         [0x100, 0x200, 0x100, None])

    def test_the_description_is_replaced(self):
        pairs = [("info", b"host"), ("info", b"name"), ("info", b"command"), ("info", b"secret_key"),
                 ("label", b"secret"), ("note", b"limit")]
        copy = self.anonymize(self.write(
            [*({"type": kind, "key": key, "value": b"secret"} for kind, key in pairs),
             {"type": "label", "key": b"commit", "value": b"abc"}, {"type": "info", "key": b"kernel", "value": b"6.1"}],
            [{"type": "gap", "ts_ns": 1, "source": b"hook", "to_ns": 2, "reason": b"secret"},
             {"type": "trigger", "ts_ns": 3, "kind": b"marker", "detail": b"secret"}]),
            "--keep", "commit", "--keep", "typo")
        self.assert_absent([b"secret"], copy)
        self.assertEqual(support.rows("SELECT name, host, command, kernel FROM runs", copy),
                         [("run-1", "host-1", "command-1", "6.1")])
        self.assertEqual(support.rows("SELECT key, value FROM run_labels ORDER BY 1", copy),
                         [("commit", "abc"), ("label-1", "value-1")])
        self.assertIn(("limit",), support.rows("SELECT source FROM notes", copy))
        self.assertIn('remains: kernel "6.1"', self.said)
        self.assertIn("--keep 'typo' matched nothing", self.said)

    def test_markers_keep_their_spans_and_frames(self):
        pairs = [(b"secret tick 1", b"frame 1"), (b"B|7|secret a", b"B|7|span-1"), (b"E|7|secret a", b"E"),
                 (b"S|7|secret b|secret", b"S|7|span-2|1"), (b"F|7|secret b|secret", b"F|7|span-2|1"),
                 (b"secret a (duration=-1.5secret)", b"span-1 (duration=-1.5)"), (b"C|7|secret|17", b"C|7|span-3|17"),
                 (b"secret b (begin_ctx=secret)", b"span-2 (begin_ctx=2)"), (b"(end_ctx=secret)", b" (end_ctx=2)"),
                 (b"B|secret", b"marker-1"), (b"B|7|secret tick", b"frame 2")]
        original = self.write([], [marker(ms, text) for ms, (text, _) in enumerate(pairs, 2)])
        copy = self.anonymize(original, "--frame-marker", "tick")
        self.assertEqual([record["text"] for record in logfile.read(copy.read_bytes()) if record["type"] == "marker"],
                         [text for _, text in pairs] + [b"B|7|span-4"])
        self.assertEqual(anonymous.figures(copy, "--frame-marker", "^frame [0-9]"),
                         anonymous.figures(original, "--frame-marker", "tick"))

    def test_stacks_keep_the_line_between_a_program_and_the_system(self):
        original = profiles.mixed().write(self.dir / "original.fln")
        copy = self.anonymize(original, "--keep", "decode")
        self.assert_absent([b"/opt", b"game", b"/usr", b"plugin", b"memcpy", b"walk", b"page_fault", b"67616d65"], copy)
        support.fenceline("export", copy, "--folded", self.dir / "folded")
        self.assertIn("decode;function-3", (self.dir / "folded").read_text())
        self.assertEqual({record["path"] for record in logfile.read(copy.read_bytes()) if record["type"] == "module"},
                         {b"folder-1/file-1", b"folder-2/libc.so.6", b"[kernel]", b"folder-3/file-2"})

    def test_a_long_name_is_kept_where_the_kernel_cut_it_and_no_stand_in_equals_a_kept_name(self):
        names = [b"a-long-program-", b"other", b"task-1"]
        original = self.write([], [{"type": "task", "ts_ns": 1, "tid": tid, "name": name}
                                   for tid, name in enumerate(names, 1)])
        copy = self.anonymize(original, "--keep", "a-long-program-name", "--keep", "task-1")
        self.assertEqual([record["name"] for record in logfile.read(copy.read_bytes()) if record["type"] == "task"],
                         [b"a-long-program-", b"task-2", b"task-1"])

    def test_the_original_is_never_replaced(self):
        original = self.write([], [marker(1, b"secret")])
        twin = self.dir / "twin.fln"
        twin.write_bytes(before := original.read_bytes())
        for output in (original, twin):
            support.fenceline("convert", original, "--anonymize", "-o", output, status=2)
            self.assertEqual(output.read_bytes(), before)
        first = self.anonymize(original).read_bytes()
        self.assertEqual(self.anonymize(original).read_bytes(), first)
        support.fenceline("convert", original, "-o", self.dir / "anonymous.fln", status=2)

    def test_keep_alone_is_refused(self):
        result = support.fenceline("convert", self.write([], []), "--keep", "x", "-o", self.dir / "x.fln", status=2)
        self.assertIn("need --anonymize", result.stderr)


if __name__ == "__main__":
    unittest.main()
