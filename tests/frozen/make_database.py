"""Writes tests/fixtures/NAME/runs.db from that folder's logs, or from the first version's if it has none."""

import sys

import support


def main(name: str) -> None:
    directory = support.FIXTURES / name
    directory.mkdir(exist_ok=True)
    logs = directory if (directory / "packed.fln").exists() else support.FIXTURES / "v1"
    database = directory / "runs.db"
    database.unlink(missing_ok=True)
    for run in ("packed.fln", "--events", "--frame-marker", "^frame "), ("plain.fln",), ("dump.fln", "--metrics-only"):
        support.fenceline("export", *run, "--sqlite", database, cwd=logs)


if __name__ == "__main__":
    main(*sys.argv[1:])
