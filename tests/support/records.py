"""Builds the records that many hand-made logs need, as the dictionaries that logfile.py writes."""

LAYOUT = {"type": "layout", "long_size": 8, "data_offset": 16}
END = {"type": "end", "ts_ns": 10**12}


def field(declaration, offset, size):
    return f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n"


def event_format(name, number, fields="", system="test"):
    """The definition of a tracepoint that has the common fields and then `fields`, from field()."""
    text = (f"name: {name}\nID: {number}\nformat:\n{field('unsigned short common_type', 0, 2)}"
            f"{field('int common_pid', 4, 4)}\n{fields}")
    return {"type": "format", "system": system.encode(), "text": text.encode()}


def series(number, name, instance, **more):
    return {"type": "series", "id": number, "kind": 0, "name": name, "instance": instance, "width_bits": 64,
            "source": b"pmu", **more}
