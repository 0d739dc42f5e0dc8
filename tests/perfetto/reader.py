"""Reads TrackEvent traces by Perfetto's rules, and raises ValueError where they would be misread."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from perfetto import wire

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4


@dataclass
class Track:
    name: str | None
    parent: int | None
    pid: int | None
    tid: int | None


@dataclass
class Slice:
    track: int
    category: str
    name: str
    ts: int
    dur: int = 0
    args: dict[str, Any] = field(default_factory=dict)


def _last(message: wire.Message, number: int) -> Any:
    return message[number][-1] if message[number] else None


def _text(message: wire.Message, number: int) -> Any:
    return message[number][-1].decode() if message[number] else None


class Trace:
    """`slices` has instants too, in time order; `counters` has (time, value) lists by track name."""

    def __init__(self, data: bytes) -> None:
        self.tracks: dict[int, Track] = {}
        self.slices: list[Slice] = []
        self.flows: list[tuple[Slice, Slice]] = []
        self.counters: dict[str | None, list[tuple[int, float]]] = defaultdict(list)
        self._names: dict[int, str] = {}
        self._open: dict[int, Slice] = {}
        self._flowing: dict[bytes, Slice] = {}
        events = []
        for packet in map(wire.decode, wire.decode(data)[1]):
            for entry in map(wire.decode, wire.decode(b"".join(packet[12]))[3]):
                self._names[entry[1][0]] = _text(entry, 2)
            for descriptor in map(wire.decode, packet[60]):
                self._describe(descriptor)
            events += [(packet[8][0], event) for event in map(wire.decode, packet[11])]
        for ts, event in sorted(events, key=lambda pair: pair[0]):
            self._take(ts, event)
        if self._open or self._flowing:
            raise ValueError(f"never ended: {self._open} {self._flowing}")

    def _describe(self, descriptor: wire.Message) -> None:
        process, thread = (wire.decode(b"".join(descriptor[number])) for number in (3, 4))
        if descriptor[5] and descriptor[5][0] not in self.tracks:
            raise ValueError("unknown parent")
        self.tracks[descriptor[1][0]] = Track(_text(descriptor, 2) or _text(process, 6) or _text(thread, 5),
                                              _last(descriptor, 5), _last(process, 1) or _last(thread, 1),
                                              _last(thread, 2))

    def _take(self, ts: int, event: wire.Message) -> None:
        (kind,), (track,) = event[9], event[11]
        if kind == COUNTER:
            self.counters[self.tracks[track].name].append((ts, wire.double(event[44][0])))
            return
        if kind == END:
            ended = self._open.pop(track)
            ended.dur = ts - ended.ts
            return
        begun = Slice(track, _text(event, 22), _text(event, 23), ts)
        for annotation in map(wire.decode, event[4]):
            (begun.args[self._names[annotation[1][0]]],) = [
                convert(value) for number, convert in ((3, int), (4, wire.signed), (5, wire.double), (6, bytes.decode))
                for value in annotation[number]]
        if track in self._open:
            raise ValueError(f"{begun} overlaps {self._open[track]}")
        if kind == BEGIN:
            self._open[track] = begun
        self.slices.append(begun)
        self._flowing.update((flow, begun) for flow in event[47])
        self.flows += [(self._flowing.pop(flow), begun) for flow in event[48]]

    def of(self, category: str) -> list[Slice]:
        return [item for item in self.slices if item.category == category]
