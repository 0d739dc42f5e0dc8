"""Takes the README's picture, docs/report.png: a late frame of the sample, with its path and explanation."""

import unittest

import support
from support.report_page import ReportPage


def main() -> None:
    owner = unittest.TestCase()
    try:
        report = ReportPage(owner, support.FIXTURES / "simulated-gpu.fln", "--frame-marker", "^frame ",
                            width=1280, height=960)
        number = next(i for i, text in enumerate(report.texts("#findings li"), 1) if "waiting behind" in text)
        report.page.click(f"#findings li:nth-child({number}) button")
        # The details name the input, and the picture should not hold the path of whoever took it.
        report.page.evaluate("""(command => { command.textContent = command.textContent.replace(/ \\S*\\//, " "); })(
            document.getElementById("events-command")), document.activeElement.blur(), scrollTo(0, 0)""")
        report.page.move(0, 0)
        report.page.screenshot(support.ROOT / "docs" / "report.png")
    finally:
        owner.doCleanups()


if __name__ == "__main__":
    main()
