"""Builds whole traces of GPU jobs, markers, switches and vblanks, as text. Times are microseconds."""

import support
from support.trace_text import IDLE, SCHED, by_fence, fence_done, line

GAME, HOG = "game-100", "hog-200"
PERIOD = 10_000
OPTIONS = ("--frame-marker", "^frame", "--frame-budget", "11ms")


class Timeline:
    """Takes events in any order, and saves them in the order of their times."""

    def __init__(self):
        self.events, self.seqno = [], 0

    def add(self, us, text):
        self.events.append((us, text))

    def marker(self, us, text, task=GAME):
        self.add(us, line(us, f"tracing_mark_write: {text}", task))

    def job(self, task, submit, run, done, ring="gfx", after=None):
        self.seqno += 1
        fence = (int(task.rsplit("-", 1)[1]) + 1, self.seqno)
        self.add(submit, by_fence(submit, "queue", *fence, task, ring=ring))
        if after:
            event = "drm_sched_job_add_dep: fence=%d:%d depends on fence=%d:%d" % (fence + after)
            self.add(submit, line(submit, event, task))
        self.add(run, by_fence(run, "run", *fence, SCHED, ring=ring))
        self.add(done, fence_done(done, *fence))
        return fence

    def switch(self, us, before, state, after, cpu=0):
        (a, a_tid), (b, b_tid) = before.rsplit("-", 1), after.rsplit("-", 1)
        self.add(us, line(us, f"sched_switch: prev_comm={a} prev_pid={a_tid} prev_prio=120 prev_state={state} ==> "
                              f"next_comm={b} next_pid={b_tid} next_prio=120", before, cpu=cpu))

    def vblanks(self, count, crtc=0, period=PERIOD, skip=()):
        for seq in set(range(count)) - set(skip):
            self.add(seq * period, line(seq * period, f"drm_vblank_event: crtc={crtc}, seq={seq}"))

    def save(self, test):
        path = support.temp_dir(test) / "trace.txt"
        path.write_text("".join(text + "\n" for _, text in sorted(self.events, key=lambda event: event[0])))
        return path


def game(plan, count=30, markers=True):
    """A game that waits for the display: 2 ms of CPU, then 5 ms of GPU. `plan` adds 6 ms to some frames."""
    t, at = Timeline(), 100
    t.switch(50, IDLE, "R", GAME)
    for number in range(count):
        extra = plan.get(number)
        if markers:
            t.marker(at, f"frame {number}")
        submit = at + 2000 + 6000 * (extra in ("cpu", "cpu_contention"))
        if extra == "cpu_contention":
            t.switch(at + 500, GAME, "R+", HOG)
            t.switch(at + 6500, HOG, "R", GAME)
        run, start, after = submit + 10, submit + 10, None
        if extra == "gpu_contention":
            start += 6000
            t.job(HOG, submit - 100, submit - 90, start)
        if extra in ("dependency", "unknown"):
            run = start = start + 6000
        if extra == "dependency":
            after = t.job(HOG, submit - 100, submit - 90, submit + 6000, ring="sdma0")
        done = start + 5000 + 6000 * (extra == "gpu")
        t.job(GAME, submit, run, done, after=after)
        at = (done // PERIOD + 1) * PERIOD + 100
        t.switch(submit + 5, GAME, "S", IDLE)
        t.switch(at - 50, IDLE, "R", GAME)
    if markers:
        t.marker(at, "frame")
    return t


# A plan for game() with one late frame of each cause, and the cause and culprit of each.
PLAN = {3: "cpu", 7: "cpu_contention", 11: "gpu", 15: "gpu_contention", 19: "dependency", 23: "unknown"}
BLAMED = [("cpu", None), ("cpu_contention", "hog"), ("gpu", None), ("gpu_contention", "hog"), ("dependency", "hog"),
          ("unknown", None)]
