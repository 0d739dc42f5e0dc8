"""Builds logs of stack samples. A stack is written from the outermost call: "main work libc:memcpy"."""

from support import logfile

MS = 10**6
PID = 100
MODULES = {"game": "/opt/game/bin/game", "libc": "/usr/lib/x86_64-linux-gnu/libc.so.6", "kernel": "[kernel]",
           "plugin": "/opt/game/libplugin.so"}


class Samples:
    """Describes each module, location and stack before the first sample that needs it."""

    def __init__(self, modules=None, process=b"game"):
        self.modules = {**MODULES, **(modules or {})}
        self.records = [{"type": "task", "ts_ns": 0, "tid": tid, "pid": PID, "name": name}
                        for tid, name in ((PID, process), (PID + 1, b"worker"))]
        self._ids = {}
        self._last_id = 0

    def forget(self):
        """As a recorder whose tables are full: everything is described again, under new ids."""
        self._ids.clear()

    def _describe(self, kind, ts_ns, **fields):
        key = (kind, *fields.values())
        if key not in self._ids:
            self._ids[key] = self._last_id = self._last_id + 1
            self.records.append({"type": kind, "ts_ns": ts_ns, "id": self._last_id, **fields})
        return self._ids[key]

    def add(self, ms, calls, **more):
        """`calls` is text, or a list of (module, function)."""
        ts_ns, stack = round(ms * MS), None
        if isinstance(calls, str):
            calls = [call.split(":") if ":" in call else ("game", call) for call in calls.split()]
        for name, function in calls:
            module = self._describe("module", ts_ns, is_kernel=name == "kernel", path=self.modules[name].encode(),
                                    build_id=name.encode().hex().encode())
            location = self._describe("location", ts_ns, module=module, address=4096 + sum(function.encode()),
                                      function=function.encode())
            stack = self._describe("stack", ts_ns, caller=stack, location=location)
        self.records.append({"type": "sample", "ts_ns": ts_ns, "pid": PID, "tid": PID, "event": b"cpu-clock",
                             "weight": MS, "stack": stack, **more})
        return self

    def write(self, path, *definitions, **header):
        end = {"type": "end", "ts_ns": max(record["ts_ns"] for record in self.records) + MS}
        path.write_bytes(logfile.write([*definitions, {"type": "start", "ts_ns": 1}], [*self.records, end], **header))
        return path


def mixed():
    """10 ms: 4 in decode, 3 in its memcpy, 2 in a plugin without symbols, and 1 in a recursion."""
    samples = Samples()
    stacks = ["main load decode"] * 4 + ["main load decode libc:memcpy kernel:page_fault"] * 3
    for ms, calls in enumerate(stacks + ["main load plugin:"] * 2 + ["main walk walk walk"], 1):
        samples.add(ms, calls)
    return samples


def stuttering():
    """Of 40 frames that draw for 10 ms, every tenth also decodes for 30. Another thread is always busy."""
    samples, ms = Samples(), 1
    for frame in range(41):
        samples.records.append({"type": "frame", "ts_ns": ms * MS, "pid": PID, "tid": PID})
        for calls in ["draw"] * 10 + ["load decode libc:memcpy", "load decode", "decode"] * 10 * (frame % 10 == 5):
            samples.add(ms, f"main {calls}").add(ms, "mix", tid=PID + 1)
            ms += 1
    # The second late frame lost samples, so it is left out.
    samples.records = [r for r in samples.records if r["type"] != "sample" or not 195 * MS < r["ts_ns"] < 210 * MS]
    samples.records.append({"type": "gap", "ts_ns": 195 * MS, "to_ns": 210 * MS, "source": b"stacks", "lost": 28})
    samples.records.sort(key=lambda record: record["ts_ns"])
    return samples
