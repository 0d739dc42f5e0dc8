"""Makes a large input by repeating a real trace.dat, with its times, seqnos and job ids moved on.

    python3 tests/bench/large_inputs.py capture.dat 1000000 large    # writes large.dat and large.fln

The trace.dat is of version 6 and uncompressed. Only whole copies are made, so every count is an
exact multiple of the capture's. The capture must be little-endian.
"""

import argparse
import math
import re
import struct
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parent.parent))

import support  # noqa: E402

CAPTURES = {"steamvr": "amdgpu/steamvr.dat", "job-heavy": "scheduler/6.12-a-mixed.dat"}

_FORMAT = re.compile(rb"name: (\w+)\nID: (\d+)\nformat:\n(.*?)print fmt", re.DOTALL)
_FIELD = re.compile(rb"(\w+);\s*offset:(\d+);\s*size:(\d+);")
_GPU_EVENT = re.compile(rb"amdgpu_|amd_sched_|drm_|(dma_)?fence_")
# Fields that count up. A job's id and seqno are named differently from event to event.
_SEQUENCES = {b"seqno": "seqno", b"id": "job", b"sched_job_id": "job", b"seq": "vblank"}
_CPU_COUNT_OPTION = 8
_UNKNOWN_OPTION = 0x7fff
_PADDING, _TIME_EXTEND, _TIME_STAMP = 29, 30, 31
_DELTA_BITS = 27

Fields = dict[bytes, tuple[int, int]]  # the offset and size of each


@dataclass(frozen=True)
class LargeInput:
    dat: Path
    log: Path
    copies: int
    events: int


class _Capture:
    """An uncompressed trace.dat of version 6, and where the numbers that must move on are."""

    def __init__(self, content: bytes):
        _, big_endian, self.long_size, self.page_size = struct.unpack_from("<12sBBI", content)
        if big_endian:
            raise ValueError("only a little-endian capture can be repeated")
        self.header = bytearray(content)
        options = content.index(b"options  \0")
        (cpu_count,) = struct.unpack_from("<I", content, options - 4)
        self.table = self._mend_options(options + 10) + len(b"flyrecord\0")
        extents = [struct.unpack_from("<QQ", content, self.table + 16 * cpu) for cpu in range(cpu_count)]
        del self.header[min(offset for offset, size in extents if size):]
        self.cpus = [content[offset:offset + size] for offset, size in extents]
        self.formats: dict[int, Fields] = {
            int(number): {field: (int(offset), int(size)) for field, offset, size in _FIELD.findall(text)}
            for name, number, text in _FORMAT.findall(self.header) if _GPU_EVENT.match(name)}
        self.times: list[int] = []
        self._values: dict[tuple[str, int], list[int]] = defaultdict(list)
        self._places = [list(self._survey(data)) for data in self.cpus]

    def _mend_options(self, at: int) -> int:
        """Hides gpuvis's own option 8, which stops trace-cmd. Returns where the options end."""
        while True:
            option, size = struct.unpack_from("<HI", self.header, at)
            if not option:
                return at + 2
            if option == _CPU_COUNT_OPTION and size != 4:
                struct.pack_into("<H", self.header, at, _UNKNOWN_OPTION)
            at += 6 + size

    def _survey(self, data: bytes) -> Iterator[tuple[int, int, str]]:
        """Yields the offset, size and kind of every number in one CPU's pages that must move on."""
        for page in range(0, len(data), self.page_size):
            yield page, 8, "time"
            ts_ns, size = struct.unpack_from("<QI", data, page)
            at = page + 8 + self.long_size
            end = at + size % 2**30
            while at < end:
                word, extra = struct.unpack_from("<II", data, at)
                delta, kind = divmod(word, 32)
                if kind == _PADDING and not delta:
                    break
                if kind == _TIME_STAMP:
                    yield at + 4, 4, "high time"
                    ts_ns = (extra << _DELTA_BITS) + delta
                    at += 8
                elif kind == _TIME_EXTEND:
                    ts_ns += (extra << _DELTA_BITS) + delta
                    at += 8
                else:
                    ts_ns += delta
                    if kind != _PADDING:
                        self.times.append(ts_ns)
                        yield from self._survey_event(data, at + (4 if kind else 8))
                    at += 4 + (kind * 4 if 0 < kind < _PADDING else (extra + 3) // 4 * 4)

    def _survey_event(self, data: bytes, at: int) -> Iterator[tuple[int, int, str]]:
        fields = self.formats.get(struct.unpack_from("<H", data, at)[0], {})
        values = {name: int.from_bytes(data[at + offset:at + offset + size], "little")
                  for name, (offset, size) in fields.items()}
        owner = next((values[name] for name in (b"context", b"ctx", b"entity", b"crtc") if name in values), 0)
        for name, (offset, size) in fields.items():
            if name == b"time":
                yield at + offset, size, "time"
            elif name in _SEQUENCES and (name != b"id" or b"fence" in fields):
                self._values[_SEQUENCES[name], owner].append(values[name])
                yield at + offset, size, _SEQUENCES[name]

    def steps(self) -> Iterator[bytes]:
        """For each CPU, zeros with the amount that each number moves on by in that number's place."""
        high_time = ((max(self.times) - min(self.times)) >> _DELTA_BITS) + 1
        amounts = defaultdict(int, {"time": high_time << _DELTA_BITS, "high time": high_time})
        for (kind, _), values in self._values.items():
            amounts[kind] = max(amounts[kind], max(values) - min(values) + 1)
        for data, places in zip(self.cpus, self._places):
            step = bytearray(len(data))
            for at, size, kind in places:
                step[at:at + size] = amounts[kind].to_bytes(size, "little")
            yield bytes(step)


def is_version_7(dat: Path) -> bool:
    with dat.open("rb") as file:
        return file.read(12) == b"\x17\x08Dtracing7\0"


def _uncompressed(source: Path, scratch: Path) -> bytes:
    if not is_version_7(source):
        return source.read_bytes()
    support.run(support.require_tool("trace-cmd"), "convert", "-i", source, "-o", scratch,
                "--file-version", 6, "--compression", "none")
    return scratch.read_bytes()


def make(source: Path, events: int, stem: Path) -> LargeInput:
    """Writes STEM.dat and STEM.fln, with the fewest copies of `source` that hold `events` events."""
    dat, log = Path(f"{stem}.dat"), Path(f"{stem}.fln")
    capture = _Capture(_uncompressed(source, dat))
    copies = math.ceil(events / len(capture.times))
    offset = len(capture.header)
    for cpu, data in enumerate(capture.cpus):
        struct.pack_into("<QQ", capture.header, capture.table + 16 * cpu, offset, len(data) * copies)
        offset += len(data) * copies
    with dat.open("wb") as file:
        file.write(capture.header)
        for data, step in zip(capture.cpus, capture.steps()):
            # With a CPU's pages as one long integer, a single addition moves every number on.
            pages, increase = int.from_bytes(data, "little"), int.from_bytes(step, "little")
            for _ in range(copies):
                file.write(pages.to_bytes(len(data), "little"))
                pages += increase
    log.unlink(missing_ok=True)  # convert does not replace the log of another capture
    support.fenceline("convert", dat, "-o", log)
    return LargeInput(dat, log, copies, copies * len(capture.times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("capture", type=Path)
    parser.add_argument("events", type=int, help="at least this many")
    parser.add_argument("stem", type=Path, help="the outputs' name, without .dat or .fln")
    args = parser.parse_args()
    made = make(args.capture, args.events, args.stem)
    print(f"{made.copies} copies, {made.events:,} events: {made.dat}, {made.log}")


if __name__ == "__main__":
    main()
