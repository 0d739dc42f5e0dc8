"""Uses the page of `report --html` by what it shows: rows by their label, and places by their time."""

import re
import unittest

import support
from support import browser
from support.timeline import GAME, HOG, Timeline

MS = 10**6
UNITS_NS = {"s": 1e9, "ms": 1e6, "µs": 1e3, "ns": 1}


class ReportPage:
    def __init__(self, owner: browser.Owner, *arguments: object, width: int = 1400, height: int = 1400,
                 dark: bool = False) -> None:
        self.path = support.temp_dir(owner) / "report.html"
        support.fenceline("report", *arguments, "--html", self.path)
        self.page = browser.open_page(owner, self.path, width=width, height=height, dark=dark)

    def texts(self, selector: str) -> list[str]:
        return self.page.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def labels(self) -> list[str]:
        return self.texts(".lane:not(.axis) > div")

    def view_ns(self) -> tuple[float, float]:
        """Where the view begins and how long it is, the length to three digits."""
        length, unit, start = re.fullmatch(r"(\S+) (\S+) from (\S+) s", self.texts("#range")[0]).groups()
        return float(start) * 1e9, float(length) * UNITS_NS[unit]

    def _canvas(self, label: str) -> str:
        return f"document.querySelectorAll('.lane:not(.axis) canvas')[{self.labels().index(label)}]"

    def place(self, label: str, ns: float, track: int = 0) -> tuple[float, float]:
        """Where that time of that row is in the window. A row that is out of sight is scrolled to."""
        box = self.page.evaluate(f"""(async canvas => {{
            const {{ x, y }} = canvas.getBoundingClientRect();
            if (document.elementFromPoint(x + 1, y + {9 + 18 * track}) !== canvas) {{
                canvas.scrollIntoView({{ block: "center" }});
                await new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)));
            }}
            return canvas.getBoundingClientRect().toJSON();
        }})({self._canvas(label)})""")
        start, length = self.view_ns()
        return box["left"] + box["width"] * (ns - start) / length, box["top"] + 9 + 18 * track

    def pixel(self, label: str, ns: float, y: int = 3) -> list[int]:
        """Red, green, blue and opacity."""
        start, length = self.view_ns()
        return self.page.evaluate(f"(c => [...c.getContext('2d').getImageData(c.width * {(ns - start) / length}, {y},"
                                  f" 1, 1).data])({self._canvas(label)})")

    def facts(self, panel: str) -> dict[str, str]:
        return dict(zip(self.texts(f"{panel} dt"), self.texts(f"{panel} dd")), title="".join(self.texts(f"{panel} h3")))

    def hover(self, label: str, ns: float, track: int = 0) -> dict[str, str]:
        self.page.move(*self.place(label, ns, track))
        return self.facts("#tooltip")

    def open_tab(self, name: str) -> None:
        """Shows that panel of the details in #selected."""
        self.page.click(f'#details [data-panel="{name}"]')


class PageTest(unittest.TestCase):
    def open(self, *arguments, **window):
        report = ReportPage(self, *arguments, **window)
        self.addCleanup(lambda: self.assertEqual((report.page.errors, report.page.requests), ([], [])))
        return report


def two_jobs():
    """The game's job is 1 ms in the software queue, 3 ms behind the hog's, then executes for 4 ms."""
    t = Timeline()
    t.job(HOG, 0, 100, 5000)
    t.job(GAME, 1000, 2000, 9000)
    t.marker(10_000, "end")
    return t
