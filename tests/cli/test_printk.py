"""The events of trace_printk() in a trace.dat, against `trace-cmd report`."""

import re
import struct
import unittest

import support

MESSAGES = """SELECT json_extract(fields, '$.function') || ': ' || json_extract(fields, '$.buf') AS message
              FROM trace_events WHERE name IN ('bprint', 'bputs') ORDER BY ts_ns, cpu"""
KALLSYMS = b"c0001000 T first\nc0002000 t second\t[gpu]\nc0003000 T last\n"
COMMON = [("unsigned short common_type", 0, 2), ("unsigned char common_flags", 2, 1),
          ("unsigned char common_preempt_count", 3, 1), ("int common_pid", 4, 4)]
# A format, and its arguments with their codes for struct; L is the kernel's long, and s a string.
PRINTED = [
    (r"plain %d of %u, 100%%\n", [("i", -5), ("I", 4000000000)]),
    ("%s|%d|%s|%6s|", [("s", b"ab"), ("i", 7), ("s", b"l"), ("s", b"r")]),
    ("%d %lld %llx %lu %zu", [("i", 1), ("q", -2**63), ("Q", 2**64 - 2), ("L", 2**32 - 1), ("L", 9)]),
    ("%08x %#x %5d|%5d|%05d %o %X", [("I", 255), ("I", 16), ("i", -3), ("i", 3), ("i", -3), ("I", 8), ("I", 171)]),
    ("%*d|%.*s|", [("i", 4), ("i", 2), ("i", 1), ("s", b"xy")]),
    ("%ps %pS %ps %p", [("L", 0xc0002010), ("L", 0xc0001004), ("L", 0x10), ("L", 0xc0dec0de)]),
    ("from %pI4 at %pM, %d", [("s", b"192.0.2.1"), ("s", b"00:00:5e:00:53:01"), ("i", 3)]),
    (r"a \"word\"\tand a tab", []),
]


def describe(fields):
    return "".join(f"\tfield:{name};\toffset:{at};\tsize:{size};\tsigned:0;\n" for name, at, size in fields)


def trace_dat(messages, order, long_size, release="6.1.0"):
    """A version 6 file with one event for each message. The arguments are packed as by vbin_printf()."""
    long_code = "I" if long_size == 4 else "Q"

    def pack(codes, *values):
        return struct.pack(order + codes.replace("L", long_code), *values)

    def sized(code, data):
        return pack(code, len(data)) + data

    def event_format(name, number, last, printed):
        fields = describe([("unsigned long ip", 8, long_size), *last])
        return sized("Q", f"name: {name}\nID: {number}\nformat:\n{describe(COMMON)}\n{fields}\n"
                          f'print fmt: "%ps: %s", (void *)REC->ip, REC->{printed}\n'.encode())

    events = table = b""
    for address, (text, arguments) in enumerate(messages, 0xc0100000):
        table += f'{address:#x} : "{text}"\n'.encode() if text else b""
        event = pack("HBBiLL", 14 if arguments is None else 6, 0, 0, 1, 0xc0001008, address)
        for code, value in arguments or []:
            packed = value + b"\0" if code == "s" else pack(code, value)
            event += bytes(0 if code == "s" else -len(event) % min(len(packed), 4)) + packed
        event += bytes(-len(event) % 4)
        words = len(event) // 4
        events += pack("I", 1000 << 5 | words if order == "<" else words << 27 | 1000) + event

    after = 8 + long_size
    page = describe([("u64 timestamp", 0, 8), ("local_t commit", 8, long_size), ("int overwrite", 8, 1),
                     ("char data", after, 4096 - after)])
    head = (b"\x17\x08Dtracing6\0" + pack("BBI", order == ">", long_size, 4096)
            + b"header_page\0" + sized("Q", page.encode()) + b"header_event\0" + sized("Q", b"") + pack("I", 2)
            + event_format("bprint", 6, [("const char * fmt", after, long_size), ("u32 buf", after + long_size, 0)],
                           "fmt")
            + event_format("bputs", 14, [("const char * str", after, long_size)], "str")
            + pack("I", 0) + sized("I", KALLSYMS) + sized("I", table) + sized("Q", b"1 init\n") + pack("I", 1)
            + b"options  \0" + pack("H", 5) + sized("I", f"Linux host {release} any\0".encode()) + pack("H", 0)
            + b"flyrecord\0" + pack("QQ", 4096, 4096))
    return head.ljust(4096, b"\0") + (pack("QL", 10**9, len(events)) + events).ljust(4096, b"\0")


def trace_cmd(*args):
    return support.run(support.require_tool("trace-cmd"), *args).stdout


def reference(path):
    return re.findall(r": b(?:print|puts): +(.*)", trace_cmd("report", "-i", path))


def decoded(path):
    return [message for (message,) in support.rows(MESSAGES, path)]


class Printk(unittest.TestCase):
    def write(self, *args):
        path = support.temp_dir(self) / "trace.dat"
        path.write_bytes(trace_dat(*args))
        return path

    def test_a_real_capture_reads_as_trace_cmd_prints_it_also_after_convert(self):
        path = support.shared_data("foreign/v6-32bit-bprint.dat")
        log = support.temp_dir(self) / "run.fln"
        support.fenceline("convert", path, "-o", log)
        expected = reference(path)
        self.assertEqual(len(expected), 501)
        self.assertEqual(decoded(path), expected)
        self.assertEqual(decoded(log), expected)

    def test_each_word_size_and_byte_order(self):
        for order in "<>":
            for long_size in 4, 8:
                with self.subTest(order=order, long_size=long_size):
                    path = self.write(PRINTED, order, long_size)
                    expected = reference(path)
                    self.assertEqual(len(expected), len(PRINTED))
                    self.assertEqual(decoded(path), expected)

    def test_version_7_keeps_its_tables_in_sections(self):
        path = self.write(PRINTED, "<", 8)
        converted = path.with_name("v7.dat")
        trace_cmd("convert", "-i", path, "-o", converted, "--file-version", 7, "--compression", "any")
        self.assertEqual(decoded(converted), reference(path))

    def test_narrow_arguments_are_packed_as_the_kernels_release_does(self):
        for release, codes in ("6.13.2", "Bhbi"), ("6.14.0", "Biii"):
            path = self.write([("%c %hd %hhd %d", list(zip(codes, [65, -2, -3, 4])))], ">", 8, release)
            self.assertEqual(decoded(path), ["first: A -2 -3 4"])

    def test_what_trace_cmd_misprints(self):
        """It does not follow the flag -, nor the byte order of the address in bputs."""
        for order in "<>":
            path = self.write([("%-4.2s|%-3d|", [("s", b"long"), ("i", 1)]),
                               (r"only text, 5%d\n", None)], order, 4)
            self.assertEqual(decoded(path), ["first: lo  |1  |", "first: only text, 5%d"])

    def test_what_is_missing_is_said(self):
        path = self.write([("%d then %d", [("i", 1)]), (None, [])], "<", 8)
        self.assertEqual(decoded(path), ["first: 1 then [TRUNCATED]", "first: (NO FORMAT FOUND at c0100001)"])
