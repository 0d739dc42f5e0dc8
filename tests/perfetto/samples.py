"""Inputs whose every figure is chosen here, and what their traces must hold."""

from pathlib import Path
from typing import Any

import support
from support import logfile

MS = 10**6
STEAMVR_OPTIONS = ("--frame-marker", "NewFrame idx=", "--frame-budget", "12ms")
# From the description of the capture: complete jobs, and their time in each stage.
STEAMVR_JOBS = {"vrcompositor": 426, "Xorg": 213, "unknown process": 2}
STEAMVR_SUMS = {("gpu.sw_queue", "vrcompositor"): 272_085_109, ("gpu.sw_queue", "Xorg"): 5_113_854,
                ("gpu.hw_queue", "vrcompositor"): 69_272_178, ("gpu.hw_queue", "Xorg"): 691_283_221,
                ("gpu.exec", "vrcompositor"): 1_084_214_850, ("gpu.exec", "Xorg"): 76_006_548,
                ("gpu.exec", "unknown process"): 82_814}

POLLED_COUNTERS = {
    "cycles, cpu cpu0 (1/s)": [(100 * MS, 5000.0), (300 * MS, 0.0)],
    "energy, mmio x (1/s)": [(100 * MS, 100.0), (200 * MS, 300.0), (300 * MS, 0.0)],
    "status, mmio x": [(100 * MS, 7.0), (300 * MS, 2.0**63)],
    "temperature, card0 (mC)": [(100 * MS, -5.0), (300 * MS, 40_000.0)],
    "on a CPU (%)": [(100 * MS, 25.0), (200 * MS, 0.0), (300 * MS, 50.0)],
}


def write_polled(directory: Path) -> Path:
    """Four polls, 100 ms apart, with something unread in the second; a gap and a trigger."""
    definitions = [{"type": "series", "id": number, "kind": kind, "name": name, "source": source,
                    "instance": instance, "width_bits": 64}
                   for number, (kind, name, source, instance) in enumerate(
                       [(0, b"cycles", b"cpu", b"cpu0"), (1, b"status", b"mmio", b"x"), (2, b"energy", b"mmio", b"x")])]
    records: list[dict[str, Any]] = [{"type": "task", "ts_ns": 100 * MS, "pid": 10, "tid": tid, "name": name}
                                     for tid, name in ((10, b"<img src=x>"), (11, b"bad\xff"))]
    polls = zip((100, 200, 300, 400), (0, 500, 500, 500), (0, 100, 100, 200), (7, None, 2**63, None),
                (0, 10, 40, 40), (-5, None, 40_000, None), (0, 25, 25, 75))
    for ms, cycles, running_ms, status, energy, temperature, cpu_ms in polls:
        records += [{"ts_ns": ms * MS, **record} for record in (
            {"type": "counter", "series": 0, "raw": cycles, "enabled_ns": (ms - 100) * MS, "running_ns": running_ms * MS},
            {"type": "register", "series": 1, "valid": int(status is not None), "raw": status},
            {"type": "register", "series": 2, "valid": 1, "raw": energy},
            {"type": "sensor", "device": b"card0", "name": b"temperature", "unit": b"mC",
             "valid": int(temperature is not None), "value": temperature},
            {"type": "thread", "pid": 10, "tid": 11, "start_ticks": 1, "since_ns": (ms - 100) * MS,
             "cpu_ns": cpu_ms * MS})]
        if ms == 200:
            records.append({"type": "gap", "ts_ns": 210 * MS, "source": b"sensors", "to_ns": 250 * MS, "reason": b"slow"})
    records += [{"type": "trigger", "ts_ns": 400 * MS, "kind": b"signal"}, {"type": "end", "ts_ns": 400 * MS}]
    path = directory / "polled.fln"
    path.write_bytes(logfile.write(definitions, records))
    return path


def export(owner: Any, *args: Any) -> Path:
    path: Path = support.temp_dir(owner) / "run.pftrace"
    support.fenceline("export", *args, "--perfetto", path)
    return path
