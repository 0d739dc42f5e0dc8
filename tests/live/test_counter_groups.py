"""Groups that take turns, uncore boxes and descriptor limits, on this kernel's software PMU."""

import os
import resource
import unittest
from pathlib import Path

import support
from support.workload import BURN, MS, record_running, require_counters

CPU_WIDE = "whole CPUs"
SOFTWARE_TYPE = 1


class Case(unittest.TestCase):
    def setUp(self):
        require_counters(support)
        self.directory = support.temp_dir(self)
        self.log = self.directory / "run.fln"

    def event_list(self, text):
        path = self.directory / "events.txt"
        path.write_text(text)
        return "--event-list", path

    def record(self, *args, **options):
        return support.record("-o", self.log, "--no-defaults", *args, **options)

    def totals(self):
        rows = support.query("SELECT * FROM counter_totals", self.log)
        return {row["name"].removesuffix(":u"): row for row in rows}


class TurnTest(Case):
    def test_turns_agree_with_perf_stat(self):
        """perf counts the same run, from inside the recorded command."""
        support.require_root()
        perf = support.require_tool("perf")
        events = ["task-clock", "cpu-clock"]
        if Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
            events.append("msr/tsc/")
        groups = self.event_list("".join(f"{event}\n" for event in events) + ";\nfaults;\n")
        output = self.directory / "perf.csv"
        self.record("-i", "5ms", *groups, "--", perf, "stat", "-x,", "-o", output,
                    "-e", ",".join(events), BURN, "thread", "a", 1500, "main", "b", 1500)
        totals = self.totals()
        for line in output.read_text().splitlines()[-len(events):]:
            value, unit, name = line.split(",")[:3]
            expected = float(value) * (MS if unit == "msec" else 1)
            self.assertAlmostEqual(totals[name]["value"], expected, delta=expected * 0.02)
            self.assertAlmostEqual(totals[name]["counted"], 0.5, delta=0.05)

    def test_an_event_in_every_group_misses_nothing_and_counts_nothing_twice(self):
        groups = self.event_list("task-clock;\ntask-clock;\ntask-clock;\n")
        self.record("-i", "50ms", *groups, "--", BURN, "thread", "a", 250, "main", "b", 250)
        self.assertAlmostEqual(self.totals()["task-clock"]["value"], 500 * MS, delta=25 * MS)

    def test_only_the_first_group_counts_from_exec(self):
        self.record("-i", "1h", *self.event_list("task-clock;\nfaults;\n"), "--", BURN, "main", "a", 50)
        totals = self.totals()
        self.assertAlmostEqual(totals["task-clock"]["value"], 50 * MS, delta=15 * MS)
        self.assertIsNone(totals["faults"]["value"])

    def test_each_cpu_is_stopped_between_its_turns(self):
        require_counters(support, CPU_WIDE)
        self.record("-d", "600ms", "-i", "50ms", *self.event_list("cpu-clock;\nfaults;\ncs;\n"))
        rows = support.query("SELECT max(raw) AS raw, sum(value) AS value, sum(interval_ns) AS time "
                             "FROM counter_samples WHERE name = 'cpu-clock' GROUP BY cpu", self.log)
        self.assertEqual(len(rows), os.sysconf("SC_NPROCESSORS_ONLN"))
        for row in rows:
            self.assertAlmostEqual(row["time"], 200 * MS, delta=60 * MS)
            self.assertAlmostEqual(row["value"] / row["time"], 1, delta=0.05)
            self.assertAlmostEqual(row["raw"] / row["time"], 1, delta=0.1)

    def test_given_process_takes_turns(self):
        groups = self.event_list("cpu-clock;\ncpu-clock\nminor-faults;\n")
        record_running(self, self.log, ("-i", "20ms", *groups), ("idle", 1, 0), ("thread", "new", 300))
        totals = self.totals()
        self.assertAlmostEqual(totals["cpu-clock"]["value"], 300 * MS, delta=30 * MS)
        self.assertAlmostEqual(totals["minor-faults"]["counted"], 0.5, delta=0.15)

    def test_default_counts_throughout_though_a_group_names_it(self):
        support.record("-o", self.log, "-i", "20ms", *self.event_list("task-clock;\nminor-faults;\n"),
                       "--", BURN, "main", "a", 200)
        total = support.query_value(
            "SELECT sum(value) FROM counter_samples WHERE name LIKE 'task-clock%'", self.log)
        self.assertAlmostEqual(total, 200 * MS, delta=20 * MS)

    def test_error_gives_file_and_line(self):
        option, path = self.event_list("faults;\n# a comment\ncylces\n")
        result = self.record(option, path, "--", "true", status=125)
        self.assertIn(f"{path}:3", result.stderr)


class UncoreTest(Case):
    """The boxes have the software PMU's type, and their event 0 is its clock."""

    def setUp(self):
        super().setUp()
        require_counters(support, CPU_WIDE)
        if not {0, 1} <= os.sched_getaffinity(0):
            self.skipTest("needs CPUs 0 and 1")

    def record_boxes(self, sockets, cpumask, *args):
        files = {"devices/system/cpu/online": "0-1"}
        for cpu, socket in enumerate(sockets):
            files[f"devices/system/cpu/cpu{cpu}/topology/physical_package_id"] = socket
        for box in (10, 2):
            for name, text in (("type", SOFTWARE_TYPE), ("cpumask", cpumask),
                               ("format/event", "config:0-7"), ("events/ticks", "event=0")):
                files[f"bus/event_source/devices/uncore_imc_{box}/{name}"] = text
        for name, text in files.items():
            path = self.directory / "sys" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
        self.record("--sysroot", self.directory, "-e", "uncore_imc/ticks/", *args)
        return support.query("SELECT instance, socket, 1.0 * sum(value) / sum(interval_ns) AS rate "
                             "FROM counter_samples GROUP BY instance ORDER BY min(ts_ns)", self.log)

    def test_boxes_go_by_socket_then_number_and_ignore_the_command(self):
        rows = self.record_boxes((1, 0), "0-1", "--", "sleep", 0.3)
        self.assertEqual([(row["instance"], row["socket"]) for row in rows],
                         [("socket0/box2", 0), ("socket0/box10", 0),
                          ("socket1/box2", 1), ("socket1/box10", 1)])
        for row in rows:
            self.assertAlmostEqual(row["rate"], 1, delta=0.05)

    def test_only_the_cpumask_is_opened(self):
        rows = self.record_boxes((0, 0), "1", "-d", "100ms")
        self.assertEqual([row["instance"] for row in rows], ["socket0/box2", "socket0/box10"])

    def test_two_dies_of_a_socket_stay_apart(self):
        rows = self.record_boxes((0, 0), "0-1", "-d", "100ms")
        self.assertEqual([row["instance"] for row in rows],
                         [f"socket0/box{box}/cpu{cpu}" for box in (2, 10) for cpu in (0, 1)])


class DescriptorTest(Case):
    EVENTS = 256 * 12  # twelve events on each of 256 CPUs

    def record_many(self, limits, **options):
        return self.record(*self.event_list("faults;\n" * self.EVENTS), "--", "sh", "-c", "ulimit -Sn",
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits),
                           **options)

    def test_limit_is_raised_but_not_for_the_command(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if hard < self.EVENTS + 100:
            self.skipTest("needs a higher hard limit on open files")
        self.assertEqual(self.record_many((1024, hard)).stdout, "1024\n")

    def test_hard_limit_is_named_with_its_remedy(self):
        result = self.record_many((256, 256), status=125)
        self.assertIn("Too many open files", result.stderr)
        self.assertIn("ulimit -Hn", result.stderr)
