"""Writes small Perfetto traces, and takes real ones apart. The numbers are those of Perfetto's .proto files."""

import zlib

from perfetto import wire

from support import require_tool, run
from support.logfile import uint

DEFLATE, ZSTD = 50, 133


def message(*pairs):
    """From (field number, value) pairs, whose values are numbers, text or bytes."""
    return b"".join(wire.field(number, value.encode() if isinstance(value, str) else
                               value % 2**64 if isinstance(value, int) else value) for number, value in pairs)


def trace(*packets):
    return message(*((1, packet) for packet in packets))


def packets_of(data):
    """The plain packets of a trace, with those inside its deflated ones."""
    found = []
    for packet in wire.decode(data)[1]:
        packed = wire.decode(packet)[DEFLATE]
        found += packets_of(zlib.decompress(packed[0])) if packed else [packet]
    return found


def deflated(*packets):
    return message((DEFLATE, zlib.compress(trace(*packets))))


def zstd_packed(*packets):
    return message((ZSTD, run(require_tool("zstd"), "-c", input=trace(*packets), text=False).stdout))


def bundle(cpu, *fields, packet=()):
    """A packet with a bundle that has `fields`. `packet` has more fields for the packet itself."""
    return message((1, message((1, cpu), *fields)), (10, 2), *packet)


def event(ts_ns, tid, number, *fields):
    """A bundle's field for one plain event."""
    return 2, message((1, ts_ns), (2, tid), (number, message(*fields)))


def marker(ts_ns, text="m", tid=7):
    return event(ts_ns, tid, 3, (2, text + "\n"))


def switches(*rows):
    """A bundle's field for compact switches, each as (ts_ns, prev_state, next_pid, next_comm)."""
    times, states, tids, names = zip(*rows, strict=True)
    columns = {1: [now - before for before, now in zip((0, *times), times, strict=False)], 2: states, 3: tids,
               4: [120] * len(rows), 6: range(len(rows))}
    return 4, message(*((5, name) for name in names),
                      *((number, b"".join(map(uint, values))) for number, values in columns.items()))
