"""Every page loads, draws and answers a click in Firefox."""

import unittest

import support
from support import every_page
from support.firefox import Firefox

PAINTED = """[...document.querySelectorAll("canvas")].filter(c => c.width && c.height &&
    c.getContext("2d").getImageData(0, 0, c.width, c.height).data.some(Boolean)).length"""


class InFirefox(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = support.temp_dir(cls)
        cls.firefox = Firefox(cls)

    def setUp(self):
        self.earlier = len(self.firefox.errors)

    def errors(self):
        return self.firefox.errors[self.earlier:]

    def test_the_report(self):
        self.firefox.open(every_page.report(self.home))
        self.assertEqual(self.errors(), [])
        self.assertGreater(self.firefox.evaluate(PAINTED), 3)
        whole = self.firefox.text("#range")
        self.firefox.click("#findings li button")
        self.assertNotEqual(self.firefox.text("#range"), whole)
        self.assertRegex(self.firefox.text("#selected"), "[Jj]ob|[Ff]rame")
        for name in self.firefox.evaluate("[...document.querySelectorAll('[data-panel]')].map(e => e.dataset.panel)"):
            self.firefox.click(f'#details [data-panel="{name}"]')
        self.firefox.click("#rows .lane canvas")
        self.assertEqual(self.errors(), [])

    def test_the_comparison(self):
        self.firefox.open(every_page.comparison(self.home))
        self.assertEqual(self.firefox.text("h1"), "Regressed")
        self.firefox.click('#judged circle[data-run="new-1"]')
        self.assertEqual([self.firefox.text("#tooltip h3"), self.firefox.text("#tooltip p")], ["new1.txt", "1.104 ms"])
        self.assertEqual(self.errors(), [])

    def test_the_history(self):
        self.firefox.open(every_page.history(self.home))
        self.assertGreater(self.firefox.evaluate("document.querySelector('.runs').getBBox().width"), 1000)
        self.firefox.click("svg")
        self.assertRegex(self.firefox.text(".readout"), r"^commit c01[34]: 12\d ms, 5 runs")
        self.assertEqual(self.errors(), [])

    def test_an_error_would_be_seen(self):
        (self.home / "faulty.html").write_text("<!DOCTYPE html><script>absent()</script>")
        self.firefox.open(self.home / "faulty.html")
        support.wait_until(self.errors, "the error")
        self.assertIn("absent is not defined", self.errors()[0])
