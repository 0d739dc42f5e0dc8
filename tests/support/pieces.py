"""Builds the pieces of a rotated recording, which has three GPU events in each second."""

import struct

from support import logfile

S = 10**9
MS = 10**6
ENTRY, PIECE_END = 1, 2
EVENTS = {"submit": (1, "amdgpu", "amdgpu_cs_ioctl"), "run": (2, "amdgpu", "amdgpu_sched_run_job"),
          "done": (3, "dma_fence", "dma_fence_signaled")}
FIELDS = (("unsigned short common_type", 0, 2), ("int common_pid", 4, 4),
          ("u64 sched_job_id", 8, 8), ("unsigned int context", 16, 4),
          ("unsigned int seqno", 20, 4), ("char timeline[16]", 24, 16), ("char driver[16]", 40, 16))
DEFINITIONS = [
    dict(type="info", key=b"started_at", value=b"2024-02-29T23:59:55Z"),
    dict(type="layout", big_endian=0, long_size=8, data_offset=16),
    dict(type="stream", id=0, cpu=0),
    *(dict(type="format", system=system.encode(), text=(
        f"name: {name}\nID: {number}\nformat:\n" + "".join(
            f"\tfield:{field};\toffset:{at};\tsize:{size};\tsigned:0;\n"
            for field, at, size in FIELDS)).encode()) for number, system, name in EVENTS.values()),
    dict(type="start", ts_ns=100 * S),
]


def event(what, ts_ns, seqno, tid=7, ring=b"gfx"):
    return dict(type="event", ts_ns=ts_ns, stream=0, data=struct.pack(
        "<HxxiQII16s16s", EVENTS[what][0], tid, seqno, 10 * tid, seqno, ring, b"amd_sched"))


def second(number, lag_ns):
    """A data block for one second, in which one job ends and the next is submitted."""
    at = (100 + number) * S
    return [dict(type="task", ts_ns=at, tid=7, pid=7, name=b"game"),
            event("run", at + MS, number), event("done", at + 3 * MS, number),
            event("submit", at + S - MS, number + 1),
            dict(type="thread", ts_ns=at + S, pid=7, tid=7, start_ticks=1, since_ns=at,
                 born=number == 0, cpu_ns=(number + 1) * 100 * MS),
            dict(type="watermark", ts_ns=at + S - lag_ns)]


def piece(first, count, last=False, lag_ns=0):
    """The blocks of a piece that holds `count` seconds. A recorder's watermarks lag behind its records."""
    definitions = b"".join(map(logfile.encode, DEFINITIONS))

    def block(kind, payload, sequence, flags=0):
        at = (100 + sequence) * S if sequence else 0
        return logfile.block(kind, payload, sequence=sequence, flags=flags, watermark_ns=max(at - lag_ns, 0),
                             horizon_ns=at, definitions_size=len(definitions))

    end_ns = (100 + first + count) * S
    ending = [dict(type="end", ts_ns=end_ns)]
    if last:
        ending.insert(0, dict(type="usage", ts_ns=end_ns, wall_ns=end_ns - 100 * S, user_ns=5 * S,
                              system_ns=0, exit_status=0))
    return [block(logfile.DEFINITIONS, definitions, first, ENTRY),
            *(block(logfile.DATA, b"".join(map(logfile.encode, second(number, lag_ns))), number,
                    ENTRY * (number == first)) for number in range(first, first + count)),
            block(logfile.DATA if last else PIECE_END, b"".join(map(logfile.encode, ending)),
                  first + count)]
