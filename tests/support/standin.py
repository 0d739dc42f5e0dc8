"""Makes tests/programs/standin_gpu.c emit a GPU driver's trace events, through uprobes.

    with standin.probes():
        support.record("-o", log, "--", standin.PROGRAM, "--jobs", 500, "--log", truth)
    jobs = standin.read_jobs(truth)

Probe names are global to the kernel, so one user at a time holds a lock.
"""

import contextlib
import csv
import errno
import fcntl
import os
import platform
import unittest
from typing import NamedTuple

import support

PROGRAM = support.program("standin_gpu")
EVENTS_PER_JOB = 5
LOCK = "/run/fenceline-standin.lock"
UPROBE_EVENTS = support.TRACEFS / "uprobe_events"
FIRST_ARGUMENT = {"x86_64": "%di", "aarch64": "%x0", "riscv64": "%a0"}

# Fetch arguments for the members of `struct event`; ARG is the register that points at it.
JOB_ID = "+0(ARG):u64"
CONTEXT = "+8(ARG):u32"  # the low half: all of these machines are little-endian
WIDE_CONTEXT = "+8(ARG):u64"
SEQNO = "+16(ARG):u32"
WIDE_SEQNO = "+16(ARG):u64"
TIMELINE = "+24(ARG):string"
DRIVER = "+40(ARG):string"
DEVICE = "+56(ARG):string"
CLIENT_ID = "+72(ARG):u64"
ON_SEQNO = "+80(ARG):u64"
COUNT = "+88(ARG)"


class Probe(NamedTuple):
    event: str  # SYSTEM/NAME
    function: str  # a name that `PROGRAM --probes` prints, with its file offset
    fields: str


_JOB_FIELDS = f"sched_job_id={JOB_ID} timeline={TIMELINE} context={CONTEXT} seqno={SEQNO}"
AMDGPU = (
    Probe("amdgpu/amdgpu_cs_ioctl", "submit", _JOB_FIELDS),
    Probe("amdgpu/amdgpu_sched_run_job", "run", _JOB_FIELDS),
    # The kernel itself owns the newer name, dma_fence/dma_fence_signaled.
    Probe("fence/fence_signaled", "fence",
          f"driver={DRIVER} timeline={TIMELINE} context={CONTEXT} seqno={SEQNO}"),
)

# The forms of Linux 6.17.
_FENCE = f"fence_context={WIDE_CONTEXT} fence_seqno={WIDE_SEQNO}"
_SCHEDULER_FIELDS = (f"name={TIMELINE} job_count={COUNT}:u32 hw_job_count={COUNT}:s32 "
                     f"dev={DEVICE} {_FENCE} client_id={CLIENT_ID}")
FENCE_KEYED_SCHEDULER = (
    Probe("gpu_scheduler/drm_sched_job_queue", "sched_queue", _SCHEDULER_FIELDS),
    Probe("gpu_scheduler/drm_sched_job_run", "sched_run", _SCHEDULER_FIELDS),
    Probe("gpu_scheduler/drm_sched_job_done", "sched_done", _FENCE),
    Probe("gpu_scheduler/drm_sched_job_add_dep", "sched_add_dep",
          f"{_FENCE} ctx={WIDE_CONTEXT} seqno={ON_SEQNO}"),
)
_WIDE_JOB_FIELDS = (f"timeline={TIMELINE} context={WIDE_CONTEXT} seqno={WIDE_SEQNO} "
                    f"ring={TIMELINE} num_ibs={COUNT}:u32")
FENCE_KEYED_AMDGPU = (
    Probe("amdgpu/amdgpu_cs_ioctl", "submit", _WIDE_JOB_FIELDS),
    Probe("amdgpu/amdgpu_sched_run_job", "run", _WIDE_JOB_FIELDS),
    AMDGPU[2],
)


def _tell_kernel(line):
    # Opening this file with O_TRUNC would delete everybody's probes.
    fd = os.open(UPROBE_EVENTS, os.O_WRONLY | os.O_APPEND)
    try:
        os.write(fd, f"{line}\n".encode())
    finally:
        os.close(fd)


def _remove(event):
    def removed():
        try:
            _tell_kernel(f"-:{event}")
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            return False
        return True

    support.wait_until(removed, f"other recordings to let go of {event}", timeout_s=60)


def _claim(event, program):
    """Frees the name if a killed test left it behind; skips if anything else owns it."""
    if any(line.startswith(f"p:{event} ") and f"/{program.name}:" in line
           for line in UPROBE_EVENTS.read_text().splitlines()):
        _remove(event)
    if (support.TRACEFS / "events" / event).exists():
        raise unittest.SkipTest(f"the stand-in needs the name {event}, which is taken")


@contextlib.contextmanager
def probes(wanted=AMDGPU, program=PROGRAM):
    """Defines the events for the length of a `with` block."""
    support.require_tracefs()
    register = FIRST_ARGUMENT.get(platform.machine())
    if not register or not UPROBE_EVENTS.exists():
        raise unittest.SkipTest(f"needs uprobe events, on one of {', '.join(FIRST_ARGUMENT)}")
    offsets = dict(line.split() for line in support.run(program, "--probes").stdout.splitlines())

    with open(LOCK, "a", encoding="ascii") as lock, contextlib.ExitStack() as defined:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for probe in wanted:
            _claim(probe.event, program)
            _tell_kernel(f"p:{probe.event} {program}:{offsets[probe.function]} "
                         + probe.fields.replace("ARG", register))
            defined.callback(_remove, probe.event)
        yield


def read_jobs(path):
    """The rows that `--log` wrote, by device and then submission, as dictionaries of integers."""
    with open(path, newline="", encoding="ascii") as log:
        return [{key: int(value) for key, value in row.items()} for row in csv.DictReader(log)]
