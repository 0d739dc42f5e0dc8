"""Runs benchmarks. Each is a file here, bench_NAME.py, with a function run(context)."""

import argparse
import importlib
import os
import platform
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(1, str(HERE.parent))

import harness  # noqa: E402
import support  # noqa: E402


def main() -> None:
    known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {' '.join(known)}; all by default")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--trial", action="store_true", help="tiny sizes and two rounds; the figures mean nothing")
    args = parser.parse_args()
    for name in args.names:
        if name not in known:
            parser.error(f"there is no benchmark '{name}'; choose from: {' '.join(known)}")
    if args.rounds < 2:
        parser.error("a spread needs --rounds of 2 or more")

    support.mount_tracefs_privately()
    rounds = 2 if args.trial else args.rounds
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} CPUs, "
          f"load {os.getloadavg()[0]:.2f}; {rounds} rounds" + ("; a trial" if args.trial else ""))
    for name in args.names or known:
        print(f"\n== {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="fenceline-bench-") as directory:
            try:
                importlib.import_module(f"bench_{name}").run(harness.Context(Path(directory), rounds, args.trial))
            except unittest.SkipTest as reason:
                print(f"skipped: {reason}")


if __name__ == "__main__":
    main()
