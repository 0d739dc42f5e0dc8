"""What the file of `report --html` holds, as its script reads it, against SQL on the same input."""

import contextlib
import sqlite3
import unittest

import support
from support import browser
from support.timeline import OPTIONS, PLAN, game

STATES = ["running", "runnable", "sleeping", "io"]
MIXED = 4
# Each stretch of some tracks, with its time in each state.
STRETCHES = """(tracks => tracks.flatMap(({states: s}) => Array.from(s.at, (at, i) =>
    [s.tid[i], at, s.end[i], s.state[i], s.cpu[i], s.waker[i], ...[0, 1, 2, 3].map(k => s.timeIn(i, k))])))"""


def select(database, sql):
    with contextlib.closing(sqlite3.connect(database)) as db:
        return [list(row) for row in db.execute(sql)]


class PageData(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = support.temp_dir(cls)
        cls.trace = game(PLAN).save(cls)
        cls.database = cls.export("whole.db", cls.trace, *OPTIONS, "--events")
        blank = cls.folder / "blank.html"
        blank.write_text("")
        cls.page = browser.open_page(cls, blank)

    @classmethod
    def export(cls, name, *arguments):
        support.fenceline("export", *arguments, "--sqlite", cls.folder / name)
        return cls.folder / name

    def load(self, *arguments):
        """Opens the report's page, and returns a function that evaluates scripts with its `run`."""
        path = self.folder / "report.html"
        support.fenceline("report", *arguments, "--html", path)
        self.page.open(path)
        self.assertEqual(self.page.errors, [])
        self.page.evaluate("void (globalThis.run = loadRun())")
        return self.page.evaluate

    def exact_states(self, database, origin, where="1"):
        rows = select(database, f"SELECT tid, start_ns - {origin}, duration_ns, state, coalesce(cpu, -1), "
                                f"coalesce(waker_tid, -1) FROM thread_states WHERE {where}")
        return sorted([tid, at, at + ns, STATES.index(state), cpu, waker, *(ns * (state == s) for s in STATES)]
                      for tid, at, ns, state, cpu, waker in rows)

    def check_states(self, value, database):
        origin = value("run.clockOf(0)")
        expected = self.exact_states(database, origin)
        self.assertGreater(len(expected), 20)
        self.assertEqual(sorted(value(f"{STRETCHES}(run.threadStates)")), expected)
        self.assertEqual(sorted(value(f"{STRETCHES}(run.cpuStates)")), [row for row in expected if row[3] == 0])

    def test_a_trace_gives_states_paths_markers_and_explanations(self):
        value = self.load(self.trace, *OPTIONS)
        self.check_states(value, self.database)
        self.assertEqual(value("run.thinning"), {"remarks": [], "thinned": [], "whole": []})
        self.assertEqual(value("run.input"), {"names": [str(self.trace)], "is_database": False})
        self.assertEqual(
            value("run.frames.rows.flatMap(run.pathOf)"
                  ".map(s => [s.frame_id, run.clockOf(s.at), s.duration_ns, s.kind])"),
            select(self.database, "SELECT frame_id, '' || start_ns, duration_ns, kind FROM frame_path "
                                  "ORDER BY 1, start_ns"))
        self.assertEqual(value("run.frames.rows.map(f => f.marker)"), [f"frame {n}" for n in range(30)])
        late = value("run.frames.rows.filter(f => f.late).map(f => [f.frame_id, run.explanationOf(f)])")
        self.assertEqual(len(late), len(PLAN))
        for frame_id, lines in late:
            printed = support.fenceline("explain", self.database, "--frame", frame_id).stdout
            self.assertEqual(lines, printed.splitlines())

    def test_a_window_keeps_the_times_of_the_whole_recording(self):
        window = ("--from", "100ms", "--to", "250ms")
        value = self.load(self.trace, *OPTIONS, *window)
        self.assertEqual([[int(value("run.clockOf(0)"))]], select(self.database, "SELECT first_ns FROM runs"))
        self.check_states(value, self.export("window.db", self.trace, *OPTIONS, *window, "--events"))

    def test_narrow_marks_come_together_in_their_pixel(self):
        marks = [[0, 1], [2, 8], [8, 9], [10, 12], [12, 40], [45, 45], [45, 45], [99, 100]]
        visits = self.load(self.trace)(f"""(() => {{
            const view = Object.assign(new TimeView(), {{ to: 100, width: 10 }}), seen = [];
            new Track({marks}.map(([from, to], row) => ({{ from, to, row }}))).visit(view,
                mark => seen.push([mark.row]), (mark, x, covered, next) => seen.push([mark.row, x, covered, next]));
            return seen;
        }})()""")
        self.assertEqual(visits, [[1, 0, 0.8, 10], [3, 1, 0.2, 12], [4], [5, 4, 0, 99], [7, 9, 0.1, None]])

    def test_steamvr_has_its_cpus(self):
        trace = support.shared_data("amdgpu/steamvr.dat")
        self.check_states(self.load(trace), self.export("steamvr.db", trace, "--events"))

    def test_a_database_without_states_says_how_to_get_them(self):
        value = self.load(self.export("detail.db", self.trace, *OPTIONS))
        self.assertEqual(value("[run.threadStates, run.input.is_database]"), [[], True])
        self.assertIn("export that with --events", self.page.text("#remarks"))

    def test_numbers_of_every_size_are_exact(self):
        database = self.export("numbers.db", self.trace)
        numbers = [0, 2**31, 2**51 - 1, 1, 2**51, 2**63 - 1, 127, 128]
        with contextlib.closing(sqlite3.connect(database)) as db, db:
            db.executemany("INSERT INTO vblanks (run_id, ts_ns, crtc, seq) SELECT 1, first_ns + ?, 0, ? FROM runs",
                           enumerate(numbers + [-n for n in numbers]))
        self.assertEqual(self.load(database)("run.vblanks.rows.map(v => String(v.seq))"),
                         [str(n) for n in numbers + [-n for n in numbers]])

    def test_samples_stacks_presents_flips_and_submissions_are_on_the_page_s_scale(self):
        database = self.export("others.db", self.trace)
        with contextlib.closing(sqlite3.connect(database)) as db, db:
            db.executescript("""
                INSERT INTO stacks (run_id, stack_id, depth, function) VALUES (1, 4, 1, 'main'), (1, 4, 0, 'draw');
                INSERT INTO stack_samples (run_id, ts_ns, tid, weight, stack_id)
                    SELECT 1, first_ns + 5, 7, 9, 4 FROM runs;
                INSERT INTO presents (run_id, ts_ns, duration_ns) SELECT 1, first_ns + 6, 2 FROM runs;
                INSERT INTO flips (run_id, ts_ns, crtc) SELECT 1, first_ns + 7, 3 FROM runs;
                INSERT INTO gpu_submissions (run_id, submit_ns, start_ns, done_ns, elapsed_ns)
                    SELECT 1, first_ns + 8, first_ns + 10, first_ns + 15, 5 FROM runs""")
        self.assertEqual(self.load(database)("""[
            ...run.stackSamples.rows.map(s => [s.at, s.weight, run.stackOf(s.stack_id).map(c => c.function)]),
            ...run.presents.rows.map(p => [p.at, p.duration_ns]), ...run.flips.rows.map(f => [f.at, f.crtc]),
            ...run.submissions.rows.map(s => [s.at, s.start, s.done])]"""),
                         [[5, 9, ["draw", "main"]], [6, 2], [7, 3], [8, 2, 7]])

    def test_thinning_keeps_true_totals_and_everything_around_the_worst_frames(self):
        database = self.export("large.db", self.trace, *OPTIONS, "--events")
        with contextlib.closing(sqlite3.connect(database)) as db, db:
            db.executescript("""
                DROP INDEX thread_states_by_length;
                DELETE FROM thread_states;
                WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
                INSERT INTO thread_states (run_id, start_ns, duration_ns, tid, state, cpu)
                SELECT 1, first_ns + i * 350, 350 - i % 7, 7, iif(i % 3, 'sleeping', 'running'), 0 FROM n, runs;
                INSERT INTO vblanks (run_id, ts_ns, crtc, seq)
                SELECT 1, start_ns, 0, rowid FROM thread_states WHERE rowid % 19 = 0""")
        value = self.load(database)
        origin, thinning = int(value("run.clockOf(0)")), value("run.thinning")
        self.assertEqual(thinning["thinned"], ["states", "vblanks"])
        self.assertRegex(self.page.text("#remarks"),
                         r"of 1,000,001 thread states.*Nothing was thinned .* from 0\.\d+ s to")
        [[start, end]] = select(database, f"SELECT start_ns - {origin}, start_ns + duration_ns - {origin} FROM frames "
                                          "ORDER BY duration_ns DESC LIMIT 1")
        self.assertTrue(any(whole["from"] < start and end < whole["to"] for whole in thinning["whole"]))

        [[running, sleeping]] = select(database, "SELECT sum(duration_ns * (state = 'running')), "
                                                 "sum(duration_ns * (state = 'sleeping')) FROM thread_states")
        total = "(({states: s}, k) => s.at.reduce((sum, _, i) => sum + s.timeIn(i, k), 0))"
        self.assertEqual(value(f"[{total}(run.threadStates[0], 0), {total}(run.threadStates[0], 2), "
                               f"{total}(run.cpuStates[0], 0)]"), [running, sleeping, running])
        self.assertLess(value("run.threadStates[0].states.count"), 750_000)
        # Of the stretches that claim to be exact, none is longer than a state, and no other is in a whole stretch.
        self.assertEqual(value(f"""(({{states: s}}) => s.at.filter((at, i) => s.state[i] === {MIXED}
            ? run.thinning.whole.some(w => at <= w.to && s.end[i] >= w.from) : s.end[i] - at > 350).length)
            (run.threadStates[0])"""), 0)
        inside = " OR ".join(f"ts_ns - {origin} BETWEEN {w['from']} AND {w['to']}" for w in thinning["whole"])
        kept = "run.vblanks.rows.filter(v => run.thinning.whole.some(w => v.at >= w.from && v.at <= w.to))"
        self.assertEqual(value(f"{kept}.map(v => [v.seq])"),
                         select(database, f"SELECT seq FROM vblanks WHERE {inside} ORDER BY ts_ns"))

    def test_other_thinned_rows_keep_their_sums_and_span_markers_displace_no_others(self):
        database = self.export("many.db", self.trace, *OPTIONS)
        with contextlib.closing(sqlite3.connect(database)) as db, db:
            db.executescript("""
                CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
                SELECT i, first_ns + 5000 + i * 1500 AS ns FROM n, runs;
                INSERT INTO stacks (run_id, stack_id, depth, function) VALUES (1, 4, 0, 'main');
                INSERT INTO stack_samples (run_id, ts_ns, pid, tid, process, event, weight, blocked, stack_id)
                    SELECT 1, ns, 7, 7, 'p', 'cpu-clock', 1 + i % 5, 0, 4 FROM n;
                DELETE FROM n WHERE i % 4;
                INSERT INTO markers (run_id, ts_ns, pid, tid, text)
                    SELECT 1, ns, pid, tid, iif(i % 8, 'E|7', 'B|7|work') FROM n, (SELECT * FROM markers LIMIT 1);
                INSERT INTO spans (run_id, start_ns, duration_ns, pid, tid, name)
                    SELECT 1, ns, iif(i = 1004, 5000, 100), 7, 7, 'work' FROM n;
                INSERT INTO counter_samples (run_id, ts_ns, interval_ns, name, value)
                    SELECT 1, ns + 6000, 6000, 'cycles', i % 7 FROM n;
                INSERT INTO frames (run_id, frame_id, pid, process, start_ns, duration_ns, late, suspect)
                    SELECT 1, 1000 + i, 7, 'p', ns, iif(i = 1004, 5000, 100), 0, 0 FROM n""")
        value = self.load(database)
        self.assertEqual(value("run.thinning.thinned"), ["frames", "samples", "spans", "markers", "counters"])
        self.assertEqual(value("run.markers.rows.filter(m => !m.of_span).map(m => [m.text])"),
                         select(self.database, "SELECT text FROM markers ORDER BY ts_ns"))
        for section in ("frames", "spans", "markers", "counters"):
            self.assertLess(value(f"run.{section}.rows.length"), 50_000)
        for section in ("frames", "spans"):
            self.assertEqual(value(f"run.{section}.rows.filter(row => row.duration_ns === 5000).length"), 1)
        self.assertEqual(
            [value("""[run.stackSamples.rows.reduce((sum, s) => sum + s.weight, 0),
                Math.round(run.counters.rows.reduce((sum, c) => sum + c.value * (c.to - c.from) / 1e9, 0))]""")],
            select(database, "SELECT (SELECT sum(weight) FROM stack_samples), sum(value) FROM counter_samples"))
