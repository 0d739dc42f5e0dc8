"""Records the compatibility fixtures of a new format version into tests/fixtures/NAME, which must not exist."""

import shutil
import sys
import unittest
from pathlib import Path

import support
from frozen import make_database
from support import logfile
from vm import gpu, kernels

SCRIPT = """
    modprobe simulated_gpu refresh_hz=60
    fenceline-record -o packed.fln --label kind=fixture --sched --deps --take-markers -- frame_scene 12 4 spans
    fenceline-record -o piece.fln --rotate-time 1s -i 500ms -- frame_scene 90 0
    fenceline-record -o dump.fln --keep-last 1s -i 500ms -- frame_scene 180 0
"""


def write_hardware_log(path: Path) -> None:
    """The records that the guest has no hardware for, in too few events to be packed."""
    definitions = [
        dict(type="note", key=b"registers", value=b"written, not read from hardware"),
        dict(type="series", id=0, kind=2, name=b"energy", source=b"package_msr", instance=b"socket0", socket=0,
             width_bits=32, family=b"package_msr"),
    ]
    records = [record for second in (1, 2, 3) for record in (
        dict(type="poll", ts_ns=second * 10**9, tsc=second * 2 * 10**9, unix_ns=second * 10**9),
        dict(type="register", ts_ns=second * 10**9, series=0, valid=1, raw=(2**32 - 150 + 100 * second) % 2**32),
        dict(type="sensor", ts_ns=second * 10**9, device=b"0000:03:00.0", name=b"gpu_clock", unit=b"Hz", valid=1,
             value=second * 10**9))]
    records += [dict(type="gap", ts_ns=3 * 10**9, source=b"sensors", to_ns=4 * 10**9, lost=1, reason=b"unplugged"),
                dict(type="end", ts_ns=4 * 10**9)]
    support.fenceline("convert", "-", "-o", path, input=logfile.write(definitions, records), text=False)


def main(name: str) -> None:
    directory = support.FIXTURES / name
    directory.mkdir()
    owner = unittest.TestCase()
    try:
        results = gpu.boot(owner, kernels.Kernel("6.12"), SCRIPT, cpus=1, programs=[support.program("frame_scene")])
        for log in results.glob("*.fln"):
            shutil.copyfile(log, directory / log.name)
    finally:
        owner.doCleanups()
    write_hardware_log(directory / "plain.fln")
    make_database.main(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
