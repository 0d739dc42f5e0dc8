"""Lists the public names that the programs offer. Run as a program, it adds the new ones to interface.txt."""

import csv
import json
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import support
from support import logfile

PINNED = Path(__file__).with_name("interface.txt")
LOGS = support.FIXTURES / "v1"
FRAMES = ("--frame-marker", "^frame ")
# Their keys are the run's own data.
FREE_OBJECTS = ("labels", "info", "event_counts", "totals")


def _options(command: str, help_text: str) -> Iterator[str]:
    for line in re.findall(r"(?m)^ {2,6}(-\S.*?)(?: {2}.*)?$", help_text):
        # Only the first word of each spelling: the rest is its argument or its description.
        for spelling in re.match(r"(?:-[^\s,]+(?: [A-Z=]+)?, )*-[^\s,]+", line)[0].split(", "):
            yield f"option {command} {re.match(r'[-?A-Za-z]+', spelling)[0]}"


def _commands() -> Iterator[str]:
    yield from _options("fenceline-record", support.record("--help").stdout)
    yield from (f"option fenceline {option}" for option in ("-h", "--help", "-V", "--version")
                if support.fenceline(option, status=None).returncode == 0)
    listing = re.search(r"(?s)Commands:\n(.*?)\n\n", support.fenceline("--help").stdout)[1]
    for command in re.findall(r"(?m)^  (\S+)", listing):
        yield f"command {command}"
        if command != "record":
            yield from _options(command, support.fenceline(command, "--help").stdout)


def _keys(prefix: str, value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{prefix}[]", item)
    elif isinstance(value, dict) and not prefix.endswith(FREE_OBJECTS):
        for key, item in value.items():
            yield f"{prefix}.{key}"
            yield from _keys(f"{prefix}.{key}", item)


def _schema_keys(prefix: str, node: object) -> Iterator[str]:
    if isinstance(node, dict):
        yield from (f"{prefix} {key}" for key in node.get("properties", ()))
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _schema_keys(prefix, child)


def _json(*arguments: object) -> object:
    return json.loads(support.fenceline(*arguments, status=None).stdout)


def _tables(database: Path, folder: Path) -> Iterator[str]:
    with closing(sqlite3.connect(database)) as db:
        for table, column in db.execute("SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
                                        " WHERE t.type IN ('table', 'view') AND t.name NOT LIKE 'sqlite%'"):
            yield f"column {table} {column}"
        yield from (f"metric {name}" for (name,) in db.execute("SELECT name FROM metrics"))
    for path in folder.glob("*.csv"):
        with path.open(newline="") as file:
            yield from (f"csv {path.name} {place:02} {column}" for place, column in enumerate(next(csv.reader(file))))


def _queries(database: Path) -> Iterator[str]:
    for name, body in re.findall(r"(?m)^(@\S+)\n((?:  .*\n)+)", support.fenceline("query", "--list").stdout):
        yield from (f"parameter {name} {parameter}" for parameter in re.findall(r"(?m)^    (\w+)", body))
        needed = ("--param", "metric=gpu.jobs") if name in ("@trend", "@by-label") else ()
        header = support.fenceline("query", name, database, "--format", "csv", *needed).stdout.splitlines()[0]
        yield from (f"result {name} {column}" for column in header.split(","))


def _rarer_metrics() -> Iterator[str]:
    """Those that need hardware, or a frame that waits on a dependency."""
    series = [dict(type="series", id=n, name=name, instance=b"cpu0") for n, name in enumerate((b"instructions", b"cycles"))]
    records = [record for second in (1, 2) for record in (
        *(dict(type="counter", ts_ns=second * 10**9, series=n, raw=second, enabled_ns=second, running_ns=second) for n in (0, 1)),
        dict(type="sensor", ts_ns=second * 10**9, device=b"package-0", name=b"energy", unit=b"uJ", valid=1, value=second))]
    log = logfile.write(series, [*records, dict(type="end", ts_ns=3 * 10**9)])
    result = support.fenceline("query", "SELECT name FROM metrics", "-", support.FIXTURES / "simulated-gpu.fln", *FRAMES,
                               "--format", "json", input=log, text=False)
    yield from (f"metric {row['name']}" for row in json.loads(result.stdout))


def offered() -> set[str]:
    with tempfile.TemporaryDirectory(prefix="fenceline-test-") as directory:
        database, folder = Path(directory, "runs.db"), Path(directory, "csv")
        logs = [LOGS / f"{name}.fln" for name in ("packed", "plain", "dump")]
        support.fenceline("export", *logs, "--events", "--sqlite", database, "--csv", folder, *FRAMES)
        names = {*_commands(), *_rarer_metrics(), *_tables(database, folder), *_queries(database)}
        names.update(_keys("json runs ", _json("runs", database, "--format", "json")))
        for log in logs:
            names.update(_keys("json report ", _json("report", log, "--json", *FRAMES)))
    # The tests of each command hold its output against its schema.
    for command in ("compare", "history"):
        schema = json.loads((support.ROOT / "schemas" / f"{command}.schema.json").read_text())
        names.update(_schema_keys(f"json {command}", schema))
    return names


def pinned() -> set[str]:
    return set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{name}\n" for name in sorted(pinned() | offered())))
