"""The samples of `perf script` as an input, and the page that Android's systrace puts around a trace."""

import collections
import re
import sys
import unittest

import support

TEXT = """\
# ========
# cmdline : /usr/bin/perf record -g
#
my game 2  40/41  [001]    10.000100:       1000 cpu-clock:ppp:\x20
\tffffffff81000010 clear_page+0x10 ([kernel.kallsyms])
\t            11f5 mix+0x13 (inlined)
\t            11f5 std::function<void (int)>::operator()+0x13 (/opt/a game (deleted))
\t            1080 main+0x20 (/opt/a game (deleted))

cc    40/40  [000]    10.000200:       3000 cpu-clock:ppp:\x20
\t            2000 [unknown] (/opt/libx.so)
  x.c:12
\t            1080 main+0x20 (/opt/a game (deleted))
  main.c:3

cc    40/40  [000]    10.000300: sched:sched_switch: prev_comm=cc prev_pid=40 prev_prio=120 prev_state=S ==> \
next_comm=swapper/0 next_pid=0 next_prio=120
\t            3000 nap+0x1 (/opt/a game (deleted))
\t            1080 main+0x20 (/opt/a game (deleted))

swapper     0/0  [000]    10.000800: sched:sched_switch: prev_comm=swapper/0 prev_pid=0 prev_prio=120 prev_state=R \
==> next_comm=cc next_pid=40 next_prio=120
\tffffffff81000020 do_idle+0x1 ([kernel.kallsyms])

"""
FOLDED = ["cc;main;[libx.so] 3000", "cc;main;std::function<void (int)>::operator();mix;clear_page 1000"]
SELF = "SELECT function, sum(self_weight) AS weight FROM function_totals WHERE self_weight GROUP BY 1"


class Case(unittest.TestCase):
    def write(self, text):
        path = support.temp_dir(self) / "perf.txt"
        path.write_text(text)
        return path

    def folded(self, path, *options):
        result = support.fenceline("export", path, "--folded", "-", *options)
        self.assertEqual(result.stderr, "")
        return sorted(result.stdout.splitlines())


class Samples(Case):
    def test_stacks_among_tracepoints_also_after_convert(self):
        path = self.write(TEXT)
        log = path.with_name("run.fln")
        support.fenceline("convert", path, "-o", log)
        for source in path, log:
            self.assertEqual(self.folded(source), FOLDED)
            self.assertEqual(self.folded(source, "--folded-event", "blocked"), ["cc;main;nap 500000"])
            self.assertEqual(support.rows("SELECT name, count FROM event_counts", source), [("sched_switch", 2)])
        self.assertEqual(support.rows("SELECT module FROM stacks WHERE function = 'mix'", path),
                         [("/opt/a game (deleted)",)])

    def test_pasted_and_unsorted_text(self):
        for text in (TEXT.replace("\n", "\r\n"), TEXT.replace("\t", "    "), re.sub(" +\n", "\n", TEXT),
                     "\n\n".join(reversed(TEXT.split("\n\n"))) + "\n\n",
                     TEXT[:TEXT.index("\n  main.c")]):
            self.assertEqual(self.folded(self.write(text)), FOLDED)

    def test_each_choice_of_fields(self):
        for columns, event, weight, function in [
            ("a b 7 1.000001:        250 cycles:u:            401136 f+0x1 (/a)", "cycles:u", 250, "f"),
            ("7/7 [002] U 1.000000001: 250 cpu/event=0x3c,name=a:b/u: 401136 f", "cpu/event=0x3c,name=a:b/u", 250, "f"),
            ("a 7 1.000001: cpu-clock:            401136 f (/a+0x1136)", "cpu-clock samples", 1, "f"),
            ("a 7 1.000001:        250            401136 f", "unnamed event", 250, "f"),
            ("a 7 1.000001:            401136 f", "samples", 1, "f"),
            (":-1 -1 [000] 1.000001: 9 cycles: 401136 (/a)", "cycles", 9, None),
            ("a 7 1.000001:          5 irq:softirq_entry: vec=1\n\t10 f (/a)\n", "irq:softirq_entry", 5, "f"),
            (f"a 7 1.000001: 5 cycles:\n\t10 {'f' * 40000} (/a)\n", "cycles", 5, "f" * 4096),
        ]:
            with self.subTest(columns[:80]):
                self.assertEqual(support.rows("SELECT event, weight, function FROM stack_samples JOIN stacks "
                                              "USING (stack_id)", self.write(columns + "\n")),
                                 [(event, weight, function)])

    def test_a_cut_off_file_gives_what_it_holds_and_no_half_name(self):
        path = self.write(TEXT[:TEXT.index("in+0x20", TEXT.index("x.c:12"))])
        lines = support.fenceline("export", path, "--folded", "-").stdout.splitlines()
        self.assertCountEqual(lines, ["cc;[cut];[libx.so] 3000", FOLDED[1]])
        support.fenceline("verify", path, status=1)

    def test_compare_names_the_function_that_grew(self):
        folder = support.temp_dir(self)
        for side, extra in ("base", 0), ("new", 60):
            (folder / side).mkdir()
            for run in range(5):
                calls = ["steady"] * (100 + run) + ["grown"] * (20 + run + extra)
                (folder / side / f"{run}.txt").write_text("".join(
                    f"game 7 {1 + i / 1000:.6f}: 1000000 cpu-clock:\n\t10 {call} (/a)\n\n"
                    for i, call in enumerate(calls)))
        result = support.fenceline("compare", "--base", folder / "base", "--new", folder / "new",
                                   "--gate", "cpu.sampled", status=1)
        self.assertIn("CPU time grew in grown (+60.0 ms a run)", result.stdout)
        self.assertNotIn("steady", result.stdout)

    def test_lost_samples_are_a_gap(self):
        sample = "a 7 [000] 1.00000{}: 5 cycles: 10 f (/a)\n".format
        path = self.write(sample(1) + "a 7 [000] 1.000002: PERF_RECORD_LOST lost 12\n" + sample(3))
        self.assertEqual(support.rows("SELECT source, lost, to_ns - from_ns FROM gaps", path), [("stacks", 12, 2000)])

    def test_samples_without_times_are_refused_with_the_remedy(self):
        path = self.write("game\n\t10 f (/a)\n\n")
        self.assertIn("tid and time", support.fenceline("report", path, status=2).stderr)


class AgainstPerf(Case):
    def test_self_weights_are_those_of_perf_report(self):
        perf = support.require_tool("perf")
        data = support.temp_dir(self) / "perf.data"
        if support.run(perf, "record", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock:u", "-c", 1000000, "-g", "-o",
                       data, sys.executable, "-c", "sum(range(5000000))", status=None).returncode:
            self.skipTest("perf cannot record here")
        report = support.run(perf, "report", "-i", data, "--stdio", "--no-children", "--no-inline", "-g", "none",
                             "-F", "period,sym").stdout
        expected = collections.Counter()
        for period, name in re.findall(r"^ *(\d+) +\[.\] (\S+)", report, re.M):
            expected[None if name.startswith("0x") else name] += int(period)
        self.assertTrue(expected)
        for options in [], ["-G"], ["--header", "--ns", "-F", "+pid,+misc"], ["-F", "tid,time,period,ip,sym"]:
            with self.subTest(options):
                path = self.write(support.run(perf, "script", "-i", data, "--no-inline", *options).stdout)
                self.assertEqual(dict(support.rows(SELF, path)), dict(expected))
                self.assertEqual(support.fenceline("verify", path).stderr, "")


class Systrace(Case):
    TRACE = "# tracer: nop\n  app-7 (  7) [000] ...1 1.000001: tracing_mark_write: B|7|<b></script>\n" \
            "{}  app-7 (  7) [000] ...1 1.000002: tracing_mark_write: E|7\n"
    SECTION = '  <script class="trace-data" type="application/text">\n{}  </script>\n'

    def page(self, trace):
        sections = "PROCESS DUMP\nUSER PID\n", trace, '{"traceEvents": []}'
        return self.write(f"<!DOCTYPE html>\n<html>\n<script>\n{'f();' * 10000}\n</script>\n<!-- BEGIN TRACE -->\n"
                          + "".join(map(self.SECTION.format, sections)) + "<!-- END TRACE -->\n</html>")

    def test_markup_raises_no_warning(self):
        trace = self.TRACE.format("")
        sql = "SELECT ts_ns, fields FROM trace_events"
        for path in self.page(trace), self.page(trace.replace("\n", "\\n\\\n")), self.write("TRACE:\n" + trace):
            self.assertEqual(support.fenceline("verify", path).stderr, "")
            self.assertEqual(support.rows(sql, path), support.rows(sql, self.write(trace)))

    def test_a_bad_line_inside_the_trace_still_does(self):
        self.assertIn("1 line was not understood",
                      support.fenceline("verify", self.page(self.TRACE.format("garbled\n"))).stderr)
