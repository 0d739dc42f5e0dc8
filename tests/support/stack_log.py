"""The stack samples in one log, read by the tests' own decoder, which holds the log to its specification."""

from pathlib import Path
from typing import Any, NamedTuple

from support import logfile


class Call(NamedTuple):
    function: str
    module: str
    address: int
    is_kernel: bool


class Sample(NamedTuple):
    ts_ns: int
    pid: int
    tid: int
    event: str
    weight: int
    blocked: bool
    is_cut: bool
    calls: tuple[Call, ...]  # the outermost first

    def passes(self, *functions: str) -> bool:
        """Whether each of these functions called the next."""
        names = tuple(call.function for call in self.calls)
        return any(names[i:i + len(functions)] == functions for i in range(len(names)))


class StackLog:
    def __init__(self, path: Path) -> None:
        self.samples: list[Sample] = []
        self.gaps: list[dict[str, Any]] = []
        self.notes: set[str] = set()
        self.known: dict[str, dict[int, dict[str, Any]]] = {"module": {}, "location": {}, "stack": {}}
        self.repeats = 0
        watermark_ns = 0
        for _, payload in logfile.read_blocks(path.read_bytes()):
            for record in logfile.decode(payload):
                kind = record["type"]
                if kind in (*self.known, "sample") and record["ts_ns"] < watermark_ns:
                    raise ValueError(f"{record} is behind the watermark")
                if kind == "watermark":
                    watermark_ns = record["ts_ns"]
                elif kind in self.known:
                    self._define(record)
                elif kind == "sample":
                    self._add(record)
                elif kind == "gap" and record["source"] == b"stacks":
                    self.gaps.append(record)
                elif kind == "note" and record["key"] == b"stacks":
                    self.notes.add(record["value"].decode())

    def _define(self, record: dict[str, Any]) -> None:
        earlier = self.known[record["type"]].setdefault(record["id"], record)
        if {**earlier, "ts_ns": 0} != {**record, "ts_ns": 0}:
            raise ValueError(f"{record} has the id of {earlier}")
        self.repeats += earlier is not record and earlier["ts_ns"] <= record["ts_ns"]
        earlier["ts_ns"] = min(earlier["ts_ns"], record["ts_ns"])

    def _add(self, sample: dict[str, Any]) -> None:
        calls = []
        number = sample["stack"]
        while number is not None:
            stack = self.known["stack"][number]
            location = self.known["location"][stack["location"]]
            module = self.known["module"][location["module"]]
            if max(stack["ts_ns"], location["ts_ns"], module["ts_ns"]) > sample["ts_ns"]:
                raise ValueError(f"{sample} is earlier than its stack")
            calls.append(Call(location["function"].decode(), module["path"].decode(), location["address"],
                              bool(module["is_kernel"])))
            number = stack["caller"]
        self.samples.append(Sample(sample["ts_ns"], sample["pid"], sample["tid"], sample["event"].decode(),
                                   sample["weight"], bool(sample["blocked"]), bool(sample["is_cut"]),
                                   tuple(reversed(calls))))

    def running(self, *functions: str) -> list[Sample]:
        return [s for s in self.samples if not s.blocked and (not functions or s.passes(*functions))]

    def blocked(self, *functions: str) -> list[Sample]:
        return [s for s in self.samples if s.blocked and (not functions or s.passes(*functions))]

    def weight(self, *functions: str) -> int:
        return sum(sample.weight for sample in self.running(*functions))
