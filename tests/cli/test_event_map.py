"""A vendor's mapfile.csv, as spreadsheets save it."""

import csv
import io
import json
import unittest

import support

ROWS = [["Family-model", "Version", "Filename", "EventType", "Core Type"],
        ["GenuineIntel-6-55-[01234]", "V1", "/core.json", "core", ""]]
EVENTS = {"Events": [{"EventName": "MADE_UP.EVENT", "EventCode": "0x3c", "UMask": "0x01"}]}


class EventMapTest(unittest.TestCase):
    def resolve(self, rows, encoding="utf-8", status=0, **dialect):
        directory, text = support.temp_dir(self), io.StringIO()
        csv.writer(text, **dialect).writerows(rows)
        (directory / "mapfile.csv").write_bytes(text.getvalue().encode(encoding))
        (directory / "core.json").write_text(json.dumps(EVENTS))
        return support.record(
            "--sysroot", support.ROOT / "tests/fuzz/machine", "--cpu-id", "GenuineIntel-6-55-4",
            "--event-dir", directory, "-e", "MADE_UP.EVENT", "--dry-run", status=status)

    def test_every_dialect_gives_the_event(self):
        for delimiter in ",;\t":
            for quoting in csv.QUOTE_MINIMAL, csv.QUOTE_ALL:
                for end in "\n", "\r\n", "\r":
                    result = self.resolve(ROWS[::-1], "utf-8-sig", delimiter=delimiter,
                                          quoting=quoting, lineterminator=end)
                    self.assertIn("0x13c", result.stdout)

    def test_what_cannot_be_read_is_named(self):
        self.assertIn("UTF-16", self.resolve(ROWS, "utf-16", None).stderr)
        self.assertIn("columns in another order",
                      self.resolve([row[::-1] for row in ROWS], status=None).stderr)
