"""Small logs with chosen identities and figures, for the tests of export."""

import sqlite3
import uuid

import support
from support import logfile

AWKWARD_TEXTS = ["", " ", " padded ", '"', '""', 'say "hi"', '"a","b"', "a,b", "two\nlines", "a\r\nb",
                 "cr\r", "\n", "\\", '\\"', "\\N", "NULL", "null", "=1+1", "-5", "'", "#x", "\t",
                 "007", "žluťoučký 🐎"]
READINGS = [0, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1]


def uuid_of(number):
    return uuid.UUID(int=number)


def write(directory, number, *, start_ns=1000, wall_ns=None, labels=None, readings=(1,)):
    """A log whose uuid is `number`, with the metric wall.time and one register."""
    definitions = [{"type": "label", "key": key.encode(), "value": value.encode()}
                   for key, value in (labels or {}).items()]
    definitions.append({"type": "series", "id": 0, "kind": 1, "name": b"r", "source": b"mmio",
                        "instance": b"x", "width_bits": 64})
    records = [{"type": "register", "ts_ns": start_ns + at, "series": 0, "valid": 1, "raw": raw}
               for at, raw in enumerate(readings)]
    end_ns = start_ns + (wall_ns or len(readings))
    records += [{"type": "usage", "ts_ns": end_ns, "wall_ns": wall_ns}, {"type": "end", "ts_ns": end_ns}]
    payload = b"".join(map(logfile.encode, definitions))
    header = {"run_id": uuid_of(number).bytes, "definitions_size": len(payload)}
    path = directory / f"{number}-{start_ns}-{end_ns}.fln"
    path.write_bytes(logfile.block(logfile.DEFINITIONS, payload, **header) +
                     logfile.block(logfile.DATA, b"".join(map(logfile.encode, records)), **header))
    return path


def write_awkward(directory, number):
    return write(directory, number, readings=READINGS,
                 labels={f"k{at}": text for at, text in enumerate(AWKWARD_TEXTS)})


def table_names():
    """The tables of schemas/tables.sql, as SQLite reads it."""
    database = sqlite3.connect(":memory:")
    database.executescript((support.ROOT / "schemas" / "tables.sql").read_text())
    names = [name for (name,) in database.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")]
    database.close()
    return names


def select(path, sql, *parameters):
    database = sqlite3.connect(path)
    try:
        return database.execute(sql, parameters).fetchall()
    finally:
        database.close()
