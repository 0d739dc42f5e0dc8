"""Protobuf's wire format, for the tests. It shares no code with analyze/."""

import struct
from collections import defaultdict
from typing import Any

from support.logfile import uint

Message = defaultdict[int, list[Any]]


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at `at`, and where it ends."""
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def varints(data: bytes) -> list[int]:
    values, at = [], 0
    while at < len(data):
        value, at = varint(data, at)
        values.append(value)
    return values


def signed(value: int) -> int:
    return value - (value >> 63 << 64)


def double(data: bytes) -> float:
    return float(struct.unpack("<d", data)[0])


def decode(data: bytes) -> Message:
    """The values of each field: numbers for varints, and bytes for the rest."""
    fields: Message = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        if tag & 7 == 0:
            value, at = varint(data, at)
            fields[tag >> 3].append(value)
            continue
        size, at = varint(data, at) if tag & 7 == 2 else ({1: 8, 5: 4}[tag & 7], at)
        if at + size > len(data):
            raise ValueError("cut short")
        fields[tag >> 3].append(data[at:at + size])
        at += size
    return fields


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return uint(number << 3) + uint(value)
    return uint(number << 3 | 2) + uint(len(value)) + value
