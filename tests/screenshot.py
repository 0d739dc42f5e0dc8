"""Takes the README's picture, docs/report.png, of the demo log's page."""

import unittest

import support
from support.report_page import ReportPage

MS = 10**6


def main() -> None:
    owner = unittest.TestCase()
    try:
        report = ReportPage(owner, support.FIXTURES / "simulated-gpu.fln", "--frame-marker", "^frame ", height=1100)
        number = next(i for i, text in enumerate(report.texts("#findings li"), 1) if "waiting behind" in text)
        report.page.click(f"#findings li:nth-child({number}) button")
        report.page.press("Escape")
        report.page.evaluate("document.activeElement.blur(), scrollTo(0, 0)")
        start, length = report.view_ns()
        ring = next(label for label in report.labels() if label.startswith("gfx") and label.endswith("execution"))
        for ms in range(int(length / 2 / MS), int(length / MS)):
            if "encoder" in report.hover(ring, start + ms * MS).get("Others had its engine", ""):
                break
        report.page.screenshot(support.ROOT / "docs" / "report.png")
    finally:
        owner.doCleanups()


if __name__ == "__main__":
    main()
