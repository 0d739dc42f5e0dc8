"""Builds single lines of ftrace text. Times are microseconds after BASE_US, and a task is NAME-TID.

A GPU job's three events come in the forms of three generations of the kernel:

    amdgpu's own events                ioctl, run, fence
    the DRM scheduler before 6.17      by_address, address_done
    the DRM scheduler from 6.17 on     by_fence, fence_done
"""

from pathlib import Path

APP, SCHED, IDLE = "game-100", "gfx-50", "<idle>-0"
BASE_US = 100_000_000


def line(us, event, task=IDLE, cpu=0):
    return f"{task:>16} [{cpu:03}] .... {(BASE_US + us) // 10**6}.{us % 10**6:06}: {event}"


def amdgpu(name, context, seqno, ring="gfx", job=None, address=None):
    return (f"{name}: sched_job={job or seqno}, timeline={ring}, context={context}, seqno={seqno}, "
            f"ring_name={address or ring}, num_ibs=1")


def ioctl(us, *job, task=APP, **more):
    return line(us, amdgpu("amdgpu_cs_ioctl", *job, **more), task)


def run(us, *job, **more):
    return line(us, amdgpu("amdgpu_sched_run_job", *job, **more), SCHED)


def fence(us, context, seqno, ring="gfx", driver="drm_sched", event="signaled", **where):
    return line(us, f"dma_fence_{event}: driver={driver} timeline={ring} context={context} seqno={seqno}", **where)


def by_address(us, name, address, job, task, ring="gfx"):
    return line(us, f"{name}: entity=00000000aaaaaaaa, id={job}, fence={address:016x}, ring={ring}, "
                    "job count:0, hw job count:0", task)


def address_done(us, address):
    return line(us, f"drm_sched_process_job: fence={address:016x} signaled")


def by_fence(us, name, context, seqno, task, dev="0000:03:00.0", ring="gfx", client=7):
    return line(us, f"drm_sched_job_{name}: dev={dev}, fence={context}:{seqno}, ring={ring}, job count:0, "
                    f"hw job count:0, client_id:{client}", task)


def fence_done(us, context, seqno):
    return line(us, f"drm_sched_job_done: fence={context}:{seqno} signaled")


def write_many_jobs(path: Path, count: int, slow: int = -1) -> Path:
    """Two processes take turns on a ring, each job for 50 us of 100. Job number `slow` takes 90."""
    with path.open("w") as out:
        for n in range(count):
            task, context = ("game-100", 1) if n % 2 else ("hog-200", 3)
            print(by_fence(100 * n, "queue", context, n, task), by_fence(100 * n + 5, "run", context, n, SCHED),
                  fence_done(100 * n + (90 if n == slow else 50), context, n), sep="\n", file=out)
    return path
