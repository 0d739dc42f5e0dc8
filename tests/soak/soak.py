"""Leaves two flight recorders on while threads come and go, and fails if either grows.

    python3 -m soak.soak SECONDS

One follows the workload as its command; the other records the whole machine. The first third of
the run is for tables and the ring to fill. The last third's peaks are held against the second's.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import support

SAMPLES = 300
RSS_SLACK_KB = 512
DESCRIPTOR_SLACK = 16  # a few threads' files
# About 100 threads and 2 processes a second. Some end between two polls, and some outlive several.
WORKLOAD = """
import itertools, subprocess, threading, time
for n in itertools.count():
    threading.Thread(target=time.sleep, args=(0.3 if n % 10 == 0 else 0,)).start()
    if n % 50 == 0:
        subprocess.run(["sh", "-c", "sleep 0.2 &"], check=True)
    time.sleep(0.01)
"""
MODES = {"command": ("--", sys.executable, "-c", WORKLOAD), "machine": ("--all",)}


def measure(name, recorder):
    """Resident memory in KiB, and open descriptors."""
    if recorder.poll() is not None:
        sys.exit(f"{name}: the recorder exited with {recorder.returncode}")
    status = Path(f"/proc/{recorder.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]), len(os.listdir(f"/proc/{recorder.pid}/fd"))


def is_flat(name, samples):
    third = len(samples) // 3
    flat = True
    for column, (what, slack) in enumerate((("KiB", RSS_SLACK_KB),
                                            ("descriptors", DESCRIPTOR_SLACK))):
        values = [sample[column] for sample in samples]
        thirds = [values[i * third:(i + 1) * third] for i in range(3)]
        # The machine's own threads hold descriptors for a while; a leak raises the floor.
        pick = max if what == "KiB" else min
        first, second, last = map(pick, thirds)
        grew = last > second + slack
        print(f"{name}: {pick.__name__} {what} in each third: {first}, {second}, {last}: "
              f"{'GROWS' if grew else 'flat'}")
        flat &= not grew
    return flat


def soak(seconds, directory):
    recorders = {name: subprocess.Popen([support.RECORDER, "--keep-last", "10s", "--sched",
                                         "--after-trigger", "0", "-o", directory / f"{name}.fln",
                                         *args]) for name, args in MODES.items()}
    samples = {name: [] for name in MODES}
    try:
        for _ in range(SAMPLES):
            time.sleep(seconds / SAMPLES)
            for name, recorder in recorders.items():
                samples[name].append(measure(name, recorder))
        for name, recorder in recorders.items():
            recorder.send_signal(signal.SIGUSR1)
            support.wait_until(lambda: any(directory.glob(f"{name}*")), f"a dump from {name}")
    finally:
        for recorder in recorders.values():
            recorder.terminate()
            recorder.wait()

    passed = True
    for name in MODES:
        dump = min(directory.glob(f"{name}*"))
        threads = support.query_value("SELECT count(DISTINCT tid) FROM thread_samples", dump)
        print(f"{name}: the dump has {threads} threads")
        passed &= is_flat(name, samples[name]) and threads > 0
    return passed


def main(seconds):
    if os.geteuid() != 0:
        sys.exit("the soak traces the scheduler, which needs root")
    support.mount_tracefs_privately()
    with tempfile.TemporaryDirectory(prefix="fenceline-soak-") as directory:
        return 0 if soak(float(seconds), Path(directory)) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
