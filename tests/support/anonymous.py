"""Checks an anonymized log against its original, with the second reader of logs."""

import collections
import json
import re
import unittest
from pathlib import Path
from typing import Any

import support
from support import logfile

_NAMED = {"task": ["name"], "marker": ["text"], "label": ["key", "value"], "stream": ["instance"],
          "module": ["path", "build_id"], "trigger": ["detail"]}
# Shorter names occur by chance in binary data.
_SHORTEST = 5
_SHORTEST_FUNCTION = 10  # shorter ones, such as "rename", are parts of our own words
# These are also words of the format, of event formats or of stand-ins.
_OUR_WORDS = re.compile(rb"fenceline.*|trace|frame( \d+)?|vblank|\[.*\]|handle_mm_fault|(asm_)?exc_page_fault|"
                        rb"do_mem_abort|E\|\d+|sched\w*|(comp|sdma|gfx|ring)[\d._]*")


def figures(path: Path, *options: str) -> dict[str, Any]:
    """What must not change: the metrics, jobs, frames and gaps, each without its names."""
    queries = {"metrics": "SELECT name, scope_kind, value, unit FROM metrics",
               "jobs": "SELECT submit_ns, run_ns, done_ns, pid, tid, context, seqno, timeline FROM gpu_jobs",
               "frames": "SELECT start_ns, duration_ns, cause FROM frames",
               "gaps": "SELECT source, cpu, from_ns, to_ns, lost FROM gaps"}
    columns = {name: sql.removeprefix("SELECT ").split(" FROM ") for name, sql in queries.items()}
    sql = " UNION ALL ".join(f"SELECT '{name}' AS part, json_array({listed}) AS row FROM {table}"
                             for name, (listed, table) in columns.items())
    found = support.rows(sql, path, *options)
    return {name: collections.Counter(row for part, row in found if part == name) for name in queries}


def names_in(path: Path, scratch: Path) -> set[bytes]:
    plain = scratch / "plain.fln"
    plain.unlink(missing_ok=True)
    support.fenceline("convert", path, "-o", plain)
    names = set()
    for record in logfile.read(plain.read_bytes()):
        names.update(record[key] for key in _NAMED.get(record["type"], []))
        if record["type"] == "location" and len(record["function"]) >= _SHORTEST_FUNCTION:
            names.add(record["function"])
        if record["type"] == "info" and record["key"] in (b"host", b"command", b"name"):
            names.add(record["value"])
    for (fields,) in support.rows("SELECT DISTINCT fields FROM trace_events WHERE fields GLOB '*comm\":*'"
                                  " OR name = 'print'", path):
        names.update(text.strip().encode() for key, text in json.loads(fields).items() if key.endswith(("comm", "buf")))
    return {name for name in names if len(name) >= _SHORTEST and not _OUR_WORDS.fullmatch(name)}


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.dir = support.temp_dir(self)
        self.said = ""

    def anonymize(self, original: Path, *options: str) -> Path:
        copy = self.dir / "anonymous.fln"
        self.said = support.fenceline("convert", original, "--anonymize", "-o", copy, *options).stderr
        return copy

    def assert_absent(self, names: Any, copy: Path) -> None:
        """Looks both in the zstd frames as they are and in the records that they unpack to."""
        frames = support.run("zstd", "-dc", input=copy.read_bytes(), text=False).stdout
        records = b"".join(payload for _, payload in logfile.read_blocks(copy.read_bytes()))
        self.assertEqual([name for name in names if name in frames or name in records], [])

    def check(self, original: Path) -> None:
        (self.dir / "anonymous.fln").unlink(missing_ok=True)
        copy, names = self.anonymize(original), names_in(original, self.dir)
        self.assertTrue(names)
        self.assert_absent(names, copy)
        self.assertEqual(figures(copy), figures(original))
