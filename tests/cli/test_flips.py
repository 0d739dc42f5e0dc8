"""Page flips: against weston's client, and in the orders of events that drivers have. Times are microseconds."""

import csv
import unittest

import support
from support.timeline import PERIOD, Timeline
from support.trace_text import BASE_US, line

ATOMIC, PAGE_FLIP, QUEUE_SEQUENCE = 0xC03864BC, 0xC01864B0, 0xC018643C
A, B, NO_FILE = "00000000aaaaaaaa", "00000000bbbbbbbb", "0000000000000000"
NOTES = "SELECT text FROM notes WHERE source = 'flips'"
START = 50 * PERIOD  # long after the trace begins


class Display:
    """Vblank `n` is at START + n * PERIOD + `phase`, and its event 10 us later."""

    def __init__(self, timeline=None, first_seq=100, phase=0, crtc=0):
        self.t, self.first_seq, self.phase, self.crtc = timeline or Timeline(), first_seq, phase, crtc
        for n in range(-50, 10):
            self.event(n, 10, f"drm_vblank_event: crtc={crtc}, seq={self.seq(n)}, "
                              f"time={(BASE_US + self.at(n)) * 1000}, high-prec=true")

    def at(self, n):
        return START + n * PERIOD + self.phase

    def seq(self, n):
        return (self.first_seq + n) % 2**32

    def event(self, n, us, text, **where):
        self.t.add(self.at(n) + us, line(self.at(n) + us, text, **where))

    def ioctl(self, n, us=-5000, command=ATOMIC, pid=50):
        self.event(n, us, f"sys_ioctl(fd: d, cmd: {command:x}, arg: 7ffc9b998420)", task=f"shell-{pid + 1} ({pid:7})")

    def queue(self, n, us=-6000, file=A):
        self.event(n, us, f"drm_vblank_event_queued: file={file}, crtc={self.crtc}, seq={self.seq(n)}")

    def deliver(self, n, us=5, file=A):
        self.event(n, us, f"drm_vblank_event_delivered: file={file}, crtc={self.crtc}, seq={self.seq(n)}")

    def flip(self, n, us=5, file=A, **request):
        self.ioctl(n, **request)
        self.deliver(n, us, file)

    def row(self, n, us=0, pid=50):
        return (self.at(n) + us, self.seq(n), pid)


class Flips(unittest.TestCase):
    def check(self, display, expected, note=None):
        path = display.t.save(self)
        found = support.rows(f"SELECT ts_ns / 1000 - {BASE_US}, seq, pid FROM flips ORDER BY ts_ns", path)
        self.assertEqual([tuple(row) for row in found], sorted(expected))
        notes = " ".join(row[0] for row in support.rows(NOTES, path))
        self.assertRegex(notes, note or "^$")

    def test_a_flip_has_its_vblanks_time_whichever_event_comes_first(self):
        d = Display(first_seq=2**32 - 2)
        d.flip(1)
        d.flip(2, us=200, command=PAGE_FLIP)
        d.flip(4, us=-300, command=ATOMIC | 0xFFFFFFFF << 32)
        self.check(d, [d.row(1), d.row(2), d.row(4)])

    def test_asynchronous_flips_have_their_own_times(self):
        d = Display()
        for us in (300, 3000, 7000):
            d.ioctl(1, us - 100)
            d.deliver(1, us)
        self.check(d, [d.row(1, us) for us in (300, 3000, 7000)])

    def test_a_flip_without_a_vblank_has_the_time_of_its_delivery(self):
        d = Display()
        for n in (20, 21, 30):
            d.flip(n)
        self.check(d, [d.row(n, 5) for n in (20, 21, 30)])

    def test_a_queued_wait_is_no_flip(self):
        d = Display()
        for n, file in ((1, A), (2, B), (3, A)):
            d.queue(n, file=file)
            d.deliver(n, 4, file)
        d.flip(2)
        d.flip(3)
        d.queue(3, us=PERIOD + 2000)  # for a count that has passed
        d.deliver(4, 2002)
        d.queue(5, file=B)  # and then the client closes its file
        d.deliver(5, file=NO_FILE)
        self.check(d, [d.row(2), d.row(3)])

    def test_a_wait_whose_end_is_missing_swallows_no_flip(self):
        d = Display()
        d.queue(1)
        d.flip(3)
        self.check(d, [d.row(3)])

    def test_a_wait_for_a_sequence_is_no_flip(self):
        d = Display()
        d.flip(1)
        d.flip(2, command=QUEUE_SEQUENCE)
        d.flip(3)
        d.flip(3, us=6, command=QUEUE_SEQUENCE)
        d.flip(4, file=B, command=QUEUE_SEQUENCE, pid=70)
        self.check(d, [d.row(1), d.row(3)])

    def test_a_wait_that_cannot_be_told_from_a_flip_is_noted(self):
        d = Display()
        d.flip(1)
        d.flip(2, command=QUEUE_SEQUENCE)
        d.ioctl(2, -4000)
        d.deliver(3)
        self.check(d, [d.row(1), d.row(2)], "^1 of 2 flips may be only waits")

    def test_without_ioctls_flips_have_no_process_and_a_note(self):
        d = Display()
        d.deliver(1)
        d.deliver(2)
        d.deliver(3, file=NO_FILE)
        self.check(d, [d.row(n, pid=None) for n in (1, 2, 3)], "^2 of 3 flips .*sys_enter_ioctl")

    def test_two_cards_with_the_same_crtc_keep_their_times_and_processes(self):
        for first_seq in (100, 90_000):
            with self.subTest(first_seq=first_seq):
                one = Display()
                two = Display(one.t, first_seq, phase=3000)
                for n in range(1, 6):
                    one.flip(n)
                for n in range(3, 6):
                    two.flip(n, file=B, pid=70)
                rows = [one.row(n) for n in range(1, 6)] + [two.row(n, pid=70) for n in range(3, 6)]
                self.check(one, rows)

    def test_old_kernels_name_the_client_by_a_pid(self):
        t = Timeline()
        for us, text in ((100, "drm_vblank_event_queued: pid=9, crtc=0, seq=-5"),
                         (200, "drm_vblank_event_delivered: pid=9, crtc=0, seq=-5"),
                         (300, "drm_vblank_event_delivered: pid=0, crtc=1, seq=8"),
                         (310, "drm_vblank_event: crtc=1, seq=8")):
            t.add(us, line(us, text))
        self.assertEqual([tuple(row) for row in support.rows("SELECT ts_ns, crtc, seq FROM flips", t.save(self))],
                         [((BASE_US + 310) * 1000, 1, 8)])


class Weston(unittest.TestCase):
    def check(self, name, path):
        with open(support.shared_data(f"desktop/{name}.presented.csv"), encoding="ascii") as file:
            shown = {int(row["vblank_seq"]): int(row["presented_ns"]) for row in csv.DictReader(file)}
        first, last = support.rows("SELECT min(seq), max(seq) FROM vblanks", path)[0]
        flips = support.rows("SELECT seq, ts_ns FROM flips", path)
        self.assertEqual([seq for seq, _ in flips], [seq for seq in shown if first <= seq <= last])
        self.assertLess(max(abs(ts_ns - shown[seq]) for seq, ts_ns in flips), 2000)
        self.assertEqual(support.rows(NOTES, path), [])

    def test_every_flip_is_within_2_us_of_the_clients_record(self):
        for name in ("7.3-w-weston", "7.3-w-weston-realtime"):
            with self.subTest(name):
                self.check(name, support.shared_data(f"desktop/{name}.dat"))

    def test_so_it_is_in_trace_cmds_text(self):
        support.require_tool("trace-cmd")
        text = support.temp_dir(self) / "report.txt"
        for options in (["-t"], ["-t", "-R"]):
            with self.subTest(options):
                capture = support.shared_data("desktop/7.3-w-weston.dat")
                text.write_text(support.run("trace-cmd", "report", *options, capture).stdout)
                self.check("7.3-w-weston", text)
