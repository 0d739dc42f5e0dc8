"""The page of `report --html` with 200,000 jobs, against the same with 2,000, in Chromium without a GPU."""

import time
import unittest
from functools import partial

import harness
from support.report_page import ReportPage
from support.trace_text import write_many_jobs

PEER = "2,000 jobs"
# The mean time from one frame to the next, while every frame zooms.
ZOOM = """(async () => {
  const timeline = document.getElementById("timeline"), keys = "w".repeat(15) + "s".repeat(15);
  const began = performance.now();
  for (const key of keys) {
    timeline.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - began) / keys.length;
})()"""


def run(context: harness.Context) -> None:
    owner = unittest.TestCase()
    pages = {}
    try:
        for count in (2_000, 4_000 if context.trial else 200_000):
            trace = write_many_jobs(context.directory / "trace.txt", count)
            began = time.perf_counter()
            pages[f"{count:,} jobs"] = report = ReportPage(owner, trace)
            print(f"{count:,} jobs: {report.path.stat().st_size / 1e6:.1f} MB; {time.perf_counter() - began:.1f} s "
                  "to analyze, start the browser and show the page")
        zooms = {name: partial(report.page.evaluate, ZOOM) for name, report in pages.items()}
        harness.report("Zooming", "ms a frame", harness.interleave(zooms, context.rounds), PEER)
    finally:
        owner.doCleanups()
