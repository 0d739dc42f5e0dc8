"""All text that is not on a canvas has the contrast of WCAG 2's level AA, in both themes."""

import unittest

import support
from support import browser, every_page

LEAST = 4.5
# For each piece of visible text: what it says, its colour, and its element's and ancestors' backgrounds and opacities.
TEXTS = """(() => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const known = new Map();
    const rgba = color => {
        if (!known.has(color)) {
            pen.clearRect(0, 0, 1, 1);
            pen.fillStyle = color;
            pen.fillRect(0, 0, 1, 1);
            known.set(color, [...pen.getImageData(0, 0, 1, 1).data].map(part => part / 255));
        }
        return known.get(color);
    };
    const found = new Map();
    const add = (e, text, color) => {
        if (!text.trim() || !e.checkVisibility({visibilityProperty: true, opacityProperty: true})) return;
        if (e.closest(":disabled")) return;
        const layers = [];
        for (let at = e; at; at = at.parentElement)
            layers.push([rgba(getComputedStyle(at).backgroundColor), Number(getComputedStyle(at).opacity)]);
        found.set(JSON.stringify([color, layers]), [text, rgba(color), layers]);
    };
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const e = walker.currentNode.parentElement;
        add(e, walker.currentNode.data, getComputedStyle(e)[e instanceof SVGElement ? "fill" : "color"]);
    }
    for (const e of document.querySelectorAll("input[placeholder]")) {
        add(e, e.placeholder, getComputedStyle(e, "::placeholder").color);
        add(e, "what is typed", getComputedStyle(e).color);
    }
    return [...found.values()];
})()"""


def luminance(color):
    red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in color)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def seen(color, layers):
    """What a pixel of `color` comes to, over each layer from the innermost outwards."""
    *parts, cover = color
    parts = [part * cover for part in parts]
    for (*ground, alpha), opacity in layers:
        parts = [opacity * (part + (1 - cover) * alpha * below) for part, below in zip(parts, ground)]
        cover = opacity * (cover + (1 - cover) * alpha)
    assert cover > 0.999, "the page has no background of its own"
    return parts


def contrast(color, layers):
    darker, lighter = sorted(luminance(seen(ink, layers)) + 0.05 for ink in (color, (0, 0, 0, 0)))
    return lighter / darker


class Contrast(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = support.temp_dir(cls)
        cls.greys = cls.home / "greys.html"
        cls.greys.write_text('<body style="background: #fff"><p style="color: #767676">4.54</p>'
                             '<p style="color: #777">4.48</p><p style="color: #000; opacity: 0.5">3.98</p>')
        cls.page = browser.open_page(cls, cls.greys)

    def too_faint(self):
        texts = self.page.evaluate(TEXTS)
        self.assertGreater(len(texts), 2)
        return {text: round(ratio, 2) for text, *look in texts if (ratio := contrast(*look)) < LEAST}

    def check(self):
        for dark in False, True:
            self.page.set_dark(dark)
            with self.subTest(dark=dark):
                self.assertEqual(self.too_faint(), {})

    def test_the_measure_tells_the_lightest_grey_that_passes_from_the_next(self):
        self.page.open(self.greys)
        self.assertEqual(self.too_faint(), {"4.48": 4.48, "3.98": 3.98})

    def test_the_report(self):
        self.page.open(every_page.report(self.home))
        self.page.evaluate("document.querySelectorAll('details').forEach(e => e.open = true)")
        self.page.click("#findings li button")
        self.page.move(*self.page.centre("#rows .lane canvas"))
        self.check()
        for name in self.page.evaluate("[...document.querySelectorAll('[data-panel]')].map(e => e.dataset.panel)"):
            self.page.evaluate(f"document.querySelector('[data-panel=\"{name}\"]').click()")
            self.check()

    def test_the_comparison(self):
        self.page.open(every_page.comparison(self.home))
        self.page.click("#runs summary")
        self.page.click("#judged circle")
        for tone in "bad", "doubt", "good":
            self.page.evaluate(f"document.getElementById('verdict').className = '{tone}'")
            self.check()

    def test_the_history(self):
        self.page.open(every_page.history(self.home))
        self.page.move(*self.page.centre("svg"))
        for tone in "bad", "doubt", "good", "":
            self.page.evaluate(f"document.getElementById('verdict').className = '{tone}'")
            self.check()
