"""The critical path of frames, on traces whose every time is chosen here. Times are microseconds."""

import json
import random
import unittest

import support
from cli.test_frame_sources import HITCH, HITCHED, START, Log, moments, ns
from support.timeline import GAME, HOG, OPTIONS, PERIOD, PLAN, Timeline, game
from support.trace_text import BASE_US, IDLE, SCHED, by_fence, fence_done, line

LATE = "SELECT cause, reason, culprit, culprit_thread FROM frames WHERE late"
STEPS = f"""SELECT frame_path.start_ns / 1000 - {BASE_US}, frame_path.duration_ns / 1000, kind, thread
    FROM frame_path JOIN frames USING (frame_id) WHERE late ORDER BY 1"""
LOADER, DECODER, SERVER = "loader-101", "decoder-102", "server-300"
ODD = 20


class Threads(Timeline):
    """Each thread has a CPU of its own. Those from 100 to 199 are of the process `game`."""

    def __init__(self):
        super().__init__()
        self.cpus = {}

    def cpu(self, task):
        if task not in self.cpus:
            self.cpus[task] = len(self.cpus)
            tid = int(task.rsplit("-", 1)[1])
            self.add(-1, line(0, f"tracing_mark_write: B|{100 if tid < 200 else tid}|life", task, self.cpus[task]))
            self.switch(0, task, "S", IDLE, self.cpus[task])
        return self.cpus[task]

    def wake(self, us, task, waker=IDLE):
        name, tid = task.rsplit("-", 1)
        self.add(us, line(us, f"sched_waking: comm={name} pid={tid} prio=120 target_cpu={self.cpu(task):03}",
                          waker, self.cpu(task if waker == IDLE else waker)))

    def work(self, task, start, end, waker=IDLE, then="S"):
        self.wake(start, task, waker)
        self.switch(start, IDLE, "R", task, self.cpu(task))
        self.switch(end, task, then, IDLE, self.cpu(task))

    def frames(self, frame, count=30):
        """`frame(start, number)` adds a frame's events, and returns its duration."""
        at = 1000
        for number in range(count):
            self.marker(at, "frame")
            at += frame(at, number)
        self.work(GAME, at, at + 10)
        self.marker(at, "frame")
        return self


def limited(hitch):
    """A game with 2 ms of work and a limiter. In frame ODD, `hitch(t, start)` adds 30 ms of events instead."""
    t = Threads()

    def frame(at, number):
        if number == ODD:
            hitch(t, at)
        else:
            t.work(GAME, at, at + 2000)
        return 30_000 if number == ODD else PERIOD

    return t.frames(frame)


class Case(unittest.TestCase):
    def rows(self, source, sql=LATE, options=OPTIONS):
        return support.rows(sql, source.save(self), *options)


class Waits(Case):
    def test_a_chain_of_threads_leads_to_the_one_that_worked(self):
        def hitch(t, at):
            t.work(GAME, at, at + 1000)
            t.work(LOADER, at + 900, at + 1500, GAME)
            t.work(DECODER, at + 1400, at + 28_100, LOADER)
            t.work(LOADER, at + 28_000, at + 29_100, DECODER)
            t.work(GAME, at + 29_000, at + 30_000, LOADER)

        t = limited(hitch)
        self.assertEqual(self.rows(t), [("cpu", "work", None, "decoder")])
        self.assertEqual(self.rows(t, STEPS), [
            (201_000, 1000, "running", "game"), (202_000, 500, "running", "loader"),
            (202_500, 26_500, "running", "decoder"), (229_000, 1000, "running", "loader"),
            (230_000, 1000, "running", "game")])
        ((waiters, growth_ns),) = self.rows(t, "SELECT waiters, growth_ns FROM frame_path WHERE thread = 'decoder'")
        self.assertEqual(([waiter["thread"] for waiter in json.loads(waiters)], growth_ns),
                         (["game", "loader"], 26_500_000))

    def test_a_wait_takes_the_cause_of_what_held_the_other_thread_up(self):
        for task, state, expected in ((SERVER, None, ("dependency", "work", "server", "server")),
                                      (SERVER, "S", ("dependency", "sleep", "server", "server")),
                                      (LOADER, "S", ("cpu", "sleep", None, "loader")),
                                      (LOADER, "D", ("io", None, None, "loader")),
                                      (LOADER, "R", ("cpu_contention", None, "hog", "hog"))):
            def hitch(t, at, task=task, state=state):
                t.work(GAME, at, at + 1000)
                if state in ("S", "D"):
                    t.work(task, at + 900, at + 2000, GAME, then=state)
                t.work(task, at + (28_000 if state in ("S", "D") else 900), at + 29_100)
                if state == "R":
                    t.switch(at + 2000, task, "R", HOG, t.cpu(task))
                    t.switch(at + 28_000, HOG, "S", task, t.cpu(task))
                t.work(GAME, at + 29_000, at + 30_000, task)

            with self.subTest(task=task, state=state):
                self.assertEqual(self.rows(limited(hitch)), [expected])

    def test_a_short_wait_does_not_pass_the_frames_own_work_to_another_thread(self):
        def hitch(t, at):
            t.work(GAME, at, at + 29_000)
            t.work(LOADER, at - 5000, at + 29_200)
            t.work(GAME, at + 29_100, at + 30_000, LOADER)

        self.assertEqual(self.rows(limited(hitch)), [("cpu", "work", None, None)])

    def test_a_sleep_without_jobs_is_the_cause_and_is_in_a_part(self):
        t = limited(lambda t, at: t.work(GAME, at, at + 2000))
        self.assertEqual(self.rows(t), [("cpu", "sleep", None, None)])
        self.assertEqual(self.rows(t, "SELECT cpu_ns, idle_ns FROM frames WHERE late"), [(2 * 10**6, 28 * 10**6)])

    def test_without_wake_ups_a_sleep_may_be_anything(self):
        t = limited(lambda t, at: t.work(GAME, at, at + 2000))
        t.events = [event for event in t.events if "sched_waking" not in event[1]]
        self.assertEqual(self.rows(t), [("unknown", "no_wakers", None, None)])

    def test_a_limiter_that_waits_for_its_next_slot_is_not_to_blame(self):
        t = Threads()

        def frame(at, number):
            t.work(GAME, at, at + (10_500 if number == ODD else 8000))
            return PERIOD * (2 if number == ODD else 1)

        self.assertEqual(self.rows(t.frames(frame)), [("cpu", "work", None, None)])

    def test_the_workers_of_a_pool_count_as_one(self):
        t = Threads()

        def frame(at, number):
            worker, end = f"pool{number % 4}-{110 + number % 4}", at + (15_000 if number == ODD else PERIOD)
            t.work(GAME, at, at + 500)
            t.work(worker, at + 400, at + 9100, GAME)
            if number == ODD:
                t.work(GAME, at + 9000, at + 9200, worker)
                t.work(LOADER, at + 9150, end - 500, GAME)
            t.work(GAME, end - 1000, end, LOADER if number == ODD else worker)
            return end - at

        self.assertEqual(self.rows(t.frames(frame)), [("cpu", "work", None, "loader")])
        self.assertEqual(self.rows(t, "SELECT kind, cause, substr(thread, 1, 4), mean_ns FROM frame_bounds ORDER BY 4"),
                         [("running", "cpu", None, 1_500_000), ("running", "cpu", "pool", 8_500_000)])

    def test_a_hitch_that_was_nearly_over_when_the_frame_began_to_wait(self):
        """The loader works for 6 ms in each frame, unwaited for. Once, it first loses its CPU for 9 ms."""
        t = Threads()

        def frame(at, number):
            t.work(LOADER, at + 100, at + (15_100 if number == ODD else 6100))
            t.work(GAME, at, at + 8000)
            if number == ODD:
                t.switch(at + 200, LOADER, "R", HOG, t.cpu(LOADER))
                t.switch(at + 9200, HOG, "S", LOADER, t.cpu(LOADER))
                t.work(GAME, at + 15_000, at + 15_200, LOADER)
            return 15_200 if number == ODD else PERIOD

        self.assertEqual(self.rows(t.frames(frame)), [("cpu_contention", None, "hog", "hog")])


class Jobs(Case):
    def in_flight(self, delay, blame):
        """Each frame submits after 4 ms, waits for the job before, and then for the display."""
        t = Threads()
        t.vblanks(35)
        at, free = PERIOD, 0
        for number in range(30):
            submit, before = at + 4000, free
            t.marker(at + 5, "frame")
            t.work(GAME, at + 1, submit + 50)
            start, after = max(submit + 10, free), None
            if number == ODD:
                after = blame(t, submit, start + delay)
                start += delay
            free = start + 7000
            t.job(GAME, submit, start if after else submit + 10, free, after=after)
            if before > submit + 50:
                t.work(GAME, before + 5, before + 50)
            at = (max(submit, before + 50) // PERIOD + 1) * PERIOD
        return t

    def test_with_two_frames_in_flight_the_job_that_is_waited_for_is_not_what_grew(self):
        def contend(t, submit, until):
            t.job(HOG, submit - 100, submit - 90, until)

        def stream(t, submit, until):
            return t.job(HOG, submit - 100, submit - 90, until - 10, ring="sdma0")

        self.assertEqual(self.rows(self.in_flight(11_000, contend)), [("gpu_contention", None, "hog", None)])
        self.assertEqual(self.rows(self.in_flight(11_000, stream)), [("dependency", None, "hog", None)])

    def test_a_buffer_move_is_a_reason(self):
        def move(t, submit, until):
            mover = {"ring": "sdma0", "client": 2**64 - 9}
            t.add(submit - 100, by_fence(submit - 100, "queue", 3, 1, GAME, **mover))
            t.add(submit - 90, by_fence(submit - 90, "run", 3, 1, SCHED, **mover))
            t.add(until - 10, fence_done(until - 10, 3, 1))
            return 3, 1

        self.assertEqual(self.rows(self.in_flight(11_000, move)), [("dependency", "memory_move", "(driver)", None)])

    def test_a_fence_wait_leads_to_the_job_of_another_process(self):
        def hitch(t, at):
            t.work(GAME, at, at + 2000)
            fence = "driver=drm_sched timeline=gfx context=%d seqno=%d" % t.job(HOG, at, at + 10, at + 28_000)
            t.add(at + 1900, line(at + 1900, f"dma_fence_wait_start: {fence}", GAME))
            t.work(GAME, at + 28_400, at + 30_000)
            t.add(at + 28_410, line(at + 28_410, f"dma_fence_wait_end: {fence}", GAME))

        self.assertEqual(self.rows(limited(hitch)), [("dependency", None, "hog", None)])

    def test_a_gpu_that_works_beside_a_slow_thread_is_not_what_bounds_it(self):
        """As long as the ring is idle at each submission. A job of 20 ms leaves it no rest."""
        for gpu_us, cause in ((12_000, "cpu"), (20_000, "gpu")):
            t = Timeline()
            for at in range(0, 600_000, 20_000):
                t.marker(at, "frame")
                t.job(GAME, at + 19_900, at + 19_910, at + 19_910 + gpu_us)
            self.assertEqual(self.rows(t, "SELECT DISTINCT cause FROM frames WHERE frame_id > 1"), [(cause,)])
            self.assertEqual(self.rows(t, "SELECT cause FROM frame_bounds WHERE share > 0.9"), [(cause,)])

    def test_nor_is_it_in_the_shared_case(self):
        path = support.shared_data("../cases/cpu-bound.txt")
        self.assertEqual(support.rows("SELECT cause, frames FROM frame_causes", path, *OPTIONS[:3], "17ms"),
                         [("cpu", 29)])

    def test_what_bounds_a_run_survives_an_export_of_metrics(self):
        path = game({}).save(self)
        support.fenceline("export", path, *OPTIONS, "--metrics-only", "--sqlite", path.with_suffix(".db"))
        sql = "SELECT kind, mean_ns FROM frame_bounds WHERE cause = 'gpu'"
        self.assertEqual(support.rows(sql, path.with_suffix(".db")), [("gpu", 5 * 10**6)])

    def test_unknown_says_that_dependencies_were_not_recorded(self):
        self.assertEqual(self.rows(game({3: "unknown"})), [("unknown", "no_dependencies", None, None)])


class Samples(Case):
    """Logs of the hook. Times are milliseconds."""

    def sampled(self, hitch):
        """The game runs throughout, in `draw < main` but for the stacks of `hitch`, one for each millisecond."""
        log, ids = Log(HITCHED), {}
        log.add("switch", START - 1, cpu=0, prev_tid=0, next_tid=100, prev_state=0)
        for number, path in enumerate((b"/game", b"[kernel]")):
            log.add("module", 2, id=number, is_kernel=number, path=path, build_id=b"")

        def define(calls):
            if calls and calls not in ids:
                caller = define(calls[1:])
                ids[calls] = len(ids)
                log.add("location", 2, id=ids[calls], module=int("fault" in calls[0]), address=ids[calls],
                        function=calls[0].encode())
                log.add("stack", 2, id=ids[calls], caller=caller, location=ids[calls])
            return ids.get(calls)

        for ms in range(START, START + sum(HITCHED)):
            calls = hitch[ms - HITCH] if 0 <= ms - HITCH < len(hitch) else "draw main"
            if calls:
                log.add("sample", ms + 0.5, event=b"cpu-clock", weight=ns(1), blocked=0, is_cut=0,
                        stack=define(tuple(calls.split())))
        return self.rows(log, "SELECT frames.reason, frames.function, calls FROM frames JOIN frame_path"
                              " USING (frame_id) WHERE late", ())

    def test_the_function_is_the_innermost_with_most_of_the_growth(self):
        parse, inflate, scan = (f"{name} load main" for name in ("parse", "inflate", "scan"))
        self.assertEqual(self.sampled([parse] * 25 + [inflate] * 15), [("work", "parse", "parse < load < main")])
        self.assertEqual(self.sampled([parse] * 15 + [inflate] * 15 + [scan] * 10), [("work", "load", "load < main")])

    def test_a_few_samples_do_not_speak_for_the_rest(self):
        self.assertEqual(self.sampled(["parse main"] * 4 + [None] * 36), [("work", None, None)])

    def test_page_faults_are_a_reason(self):
        self.assertEqual(self.sampled(["handle_mm_fault fill main"] * 40), [("page_faults", "fill", "fill < main")])

    def polled(self, durations, extra):
        """The game needs a CPU for a fifth of the time, and `extra` adds 40 ms to one of its totals."""
        log = Log(durations)
        for ms in range(START, START + sum(durations) + 100, 100):
            totals = {"cpu_ns": ns(ms / 5), "wait_ns": 0}
            if extra and ms > HITCH:
                totals[extra] += ns(40)
            log.add("thread", ms, start_ticks=1, since_ns=ns(ms - 100) if ms > START else None, born=0, **totals)
        return self.rows(log, "SELECT cause, reason FROM frames WHERE late", ())

    def test_without_switches_the_polls_of_the_thread_tell(self):
        for extra, expected in (("cpu_ns", ("cpu", "work")), ("wait_ns", ("cpu_contention", None)),
                                (None, ("unknown", "no_switches"))):
            self.assertEqual(self.polled(HITCHED + [10] * 40, extra), [expected])

    def test_but_not_which_of_two_late_frames_between_them_had_the_time(self):
        self.assertEqual(self.polled([10] * 20 + [50, 10, 30] + [10] * 60, "cpu_ns"), [("unknown", "no_switches")] * 2)

    def test_a_throttled_gpu_with_a_lower_clock_is_a_reason(self):
        for percent, reason in ((100, "throttled"), (0, None)):
            log = Log(HITCHED)
            for ms, duration in zip(moments(HITCHED), HITCHED):
                log.submission(ms + 2, ms + 2, ms + duration - 2)
                for name, value in ((b"gpu_clock", 10**10 // duration), (b"throttled", percent * (ms == HITCH))):
                    log.add("sensor", ms + 1, pid=None, device=b"card0", name=name, unit=b"", valid=1, value=value)
            self.assertEqual(self.rows(log, "SELECT cause, reason FROM frames WHERE late", ()), [("gpu", reason)])


class Coverage(Case):
    """Every frame that is not suspect has steps, which follow each other from its start to its end."""

    FAULTS = """WITH steps AS (SELECT *, lag(start_ns + duration_ns) OVER (PARTITION BY frame_id ORDER BY start_ns) AS
        previous_ns FROM frame_path),
        sums AS (SELECT frame_id, min(start_ns) AS first_ns, sum(duration_ns) AS ns,
            sum(duration_ns <= 0 OR previous_ns != start_ns OR growth_ns > duration_ns) AS odd FROM steps GROUP BY 1)
        SELECT count(*), total(first_ns IS NOT start_ns OR ns != duration_ns OR odd > 0)
        FROM frames LEFT JOIN sums USING (frame_id) WHERE NOT suspect AND duration_ns"""

    def check(self, t, options):
        ((frames, faults),) = self.rows(t, self.FAULTS, options)
        self.assertGreater(frames, 5)
        self.assertEqual(faults, 0)

    def test_in_a_planned_run(self):
        self.check(game(PLAN), OPTIONS)

    def test_whatever_the_events_are(self):
        tasks = [GAME, LOADER, DECODER, SERVER, HOG]
        for seed in range(12):
            rng, t = random.Random(seed), Threads()
            running, fences = [IDLE] * 3, [None]
            t.vblanks(40)
            # A coarse clock makes many times equal. The last seed has more changes than fit in memory.
            for us in sorted(rng.randrange(1, 8000) * 50 for _ in range(40_000 if seed == 11 else 1500)):
                cpu, task, choice = rng.randrange(3), rng.choice(tasks), rng.random()
                if choice < 0.55 and (task not in running or choice < 0.01):
                    coming = rng.choice([task, task, IDLE])
                    t.switch(us, running[cpu], rng.choice("RSSD"), coming, cpu)
                    running[cpu] = coming
                elif choice < 0.9:
                    name, tid = task.split("-")
                    event = f"sched_waking: comm={name} pid={tid} prio=120 target_cpu=000"
                    t.add(us, line(us, event, running[cpu], cpu))
                elif choice < 0.97:
                    run = us + rng.randrange(20) * 50
                    fences.append(t.job(task, us, run, run + rng.randrange(40) * 50, rng.choice(["gfx", "sdma0"]),
                                        rng.choice(fences[-3:])))
                else:
                    t.marker(us, "frame", rng.choice([GAME, SERVER]))
            with self.subTest(seed):
                self.check(t, OPTIONS if seed % 3 else ())
