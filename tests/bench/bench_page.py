"""The page of `report --html` with 200,000 jobs and 2 million thread states, against a run a hundredth as long, in
Chromium without a GPU."""

import random
import time
import unittest
from functools import partial
from pathlib import Path

import harness
import support
from support import browser

PEER = "2,000 jobs"
CPUS, THREADS, JOBS_IN_FRAME, FRAME_NS = 8, 40, 20, 8_000_000
# Each turn on a CPU makes three states: runnable, running and sleeping.
TURNS_IN_FRAME = 67
# The mean time from one frame to the next, while every frame zooms.
ZOOM = """(async () => {
  const timeline = document.getElementById("timeline"), keys = "w".repeat(15) + "s".repeat(15);
  const range = document.getElementById("range"), views = new Set(), began = performance.now();
  for (const key of keys) {
    timeline.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    await new Promise(requestAnimationFrame);
    views.add(range.textContent);
  }
  if (views.size < 10) throw new Error("the keys did not zoom");
  return (performance.now() - began) / keys.length;
})()"""


def frame_events(rng: random.Random, number: int, length: int) -> list[tuple[int, str, int, str]]:
    """Each is a time within the frame, a task, a CPU and a text. Times are random to the nanosecond, as real ones
    are, since round ones would make the file smaller."""
    events = [(0, "game-100", 0, f"tracing_mark_write: frame {number}")]
    slot = length // JOBS_IN_FRAME
    for n in range(JOBS_IN_FRAME):
        task, context = ("game-100", 1) if n % 2 else ("hog-200", 3)
        fence = f"fence={context}:{(number * JOBS_IN_FRAME + n) // 2 + 1}"
        job = f"dev=0000:03:00.0, {fence}, ring=gfx, job count:0, hw job count:0, client_id:{context}"
        submit, run, done = sorted(rng.sample(range(n * slot + 1, (n + 1) * slot), 3))
        events += [(submit, task, 0, f"drm_sched_job_queue: {job}"), (run, "gfx-50", 0, f"drm_sched_job_run: {job}"),
                   (done, "<idle>-0", 0, f"drm_sched_job_done: {fence} signaled")]
    slot = length // (TURNS_IN_FRAME // CPUS + 1)
    for n in range(TURNS_IN_FRAME):
        turn, cpu = divmod(n, CPUS)
        tid = 100 + cpu + CPUS * rng.randrange(THREADS // CPUS)
        name = "game" if tid == 100 else f"worker{tid}"
        woken, start, end = sorted(rng.sample(range(turn * slot + 1, (turn + 1) * slot), 3))
        switch = ("sched_switch: prev_comm={} prev_pid={} prev_prio=120 prev_state={} ==> "
                  "next_comm={} next_pid={} next_prio=120")
        events += [(woken, "<idle>-0", cpu, f"sched_waking: comm={name} pid={tid} prio=120 target_cpu={cpu:03}"),
                   (start, "<idle>-0", cpu, switch.format("swapper", 0, "R", name, tid)),
                   (end, f"{name}-{tid}", cpu, switch.format(name, tid, "S", "swapper", 0))]
    return sorted(events)


def write_game(path: Path, jobs: int) -> Path:
    """A run with ten thread states for each job, in which one frame in 50 is late."""
    rng, now = random.Random(1), 100 * 10**9
    with path.open("w") as out:
        for number in range(jobs // JOBS_IN_FRAME):
            length = rng.randrange(FRAME_NS * 9 // 10, FRAME_NS) * (3 if number % 50 == 25 else 1)
            for ns, task, cpu, text in frame_events(rng, number, length):
                out.write(f"{task:>16} [{cpu:03}] .... {(now + ns) // 10**9}.{(now + ns) % 10**9:09}: {text}\n")
            now += length
    return path


def run(context: harness.Context) -> None:
    owner = unittest.TestCase()
    pages = {}
    try:
        for count in (2_000, 4_000 if context.trial else 200_000):
            trace, path = write_game(context.directory / "trace.txt", count), context.directory / f"{count}.html"
            began = time.perf_counter()
            support.fenceline("report", trace, "--frame-marker", "^frame", "--frame-budget", "11ms", "--html", path)
            written = time.perf_counter()
            pages[f"{count:,} jobs"] = page = browser.open_page(owner, path, height=1400)
            loaded_ms = page.evaluate("performance.now()")
            states = page.evaluate("loadColumns('states').total")
            print(f"{count:,} jobs and {states:,} thread states: {path.stat().st_size / 1e6:.1f} MB; "
                  f"{written - began:.1f} s to analyze and write, {loaded_ms / 1000:.1f} s to load and draw")
        zooms = {name: partial(page.evaluate, ZOOM) for name, page in pages.items()}
        harness.report("Zooming", "ms a frame", harness.interleave(zooms, context.rounds), PEER)
    finally:
        owner.doCleanups()
