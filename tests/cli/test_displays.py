"""Which display a vblank belongs to, and which of its two times cuts frames. Times are microseconds."""

import csv
import unittest

import support
from support.timeline import GAME, PERIOD, Timeline, game
from support.trace_text import BASE_US, line

FRAMES = "SELECT start_ns, duration_ns, late, gpu_ns FROM frames"
LIMITS = "SELECT text FROM notes WHERE source = 'limit'"


def vblank(t, us, seq, crtc=0, lag_us=0, offset_us=0):
    """Scan-out begins at `us`, on a clock that is `offset_us` ahead of the trace's."""
    stamp = (BASE_US + us + offset_us) * 1000
    t.add(us + lag_us, line(us + lag_us, f"drm_vblank_event: crtc={crtc}, seq={seq}, time={stamp}, high-prec=true"))


def shown(first_seq=5000, **more):
    """A game with one late frame, on a display of 100 Hz."""
    t = game({7: "gpu"}, markers=False)
    for n in range(33):
        vblank(t, n * PERIOD, (first_seq + n) % 2**32, **more)
    return t


class Displays(unittest.TestCase):
    def rows(self, timeline, sql=FRAMES, *options):
        return support.rows(sql, timeline.save(self), *options)

    def test_a_second_card_with_the_same_crtc_changes_no_frame(self):
        alone = self.rows(shown())
        self.assertEqual([row[1] for row in alone], [10**7] * 6 + [2 * 10**7] + [10**7] * 22)
        # Its count is far ahead, far behind, close, the same, or overtaken on the way.
        for first_seq, period in ((90_000, PERIOD), (7, PERIOD), (5003, PERIOD), (5000, PERIOD), (5008, 24_000)):
            with self.subTest(first_seq=first_seq):
                t = shown()
                for n in range(300_000 // period):
                    vblank(t, 4000 + n * period, first_seq + n)
                self.assertEqual(self.rows(t), alone)

    def test_a_count_may_wrap_and_an_interrupt_may_repeat(self):
        t = shown(2**32 - 10)
        vblank(t, 20 * PERIOD, 10, lag_us=300)
        self.assertEqual(self.rows(t), self.rows(shown()))

    def test_frames_go_on_after_the_count_leaps(self):
        t = game({}, markers=False)
        for n in range(31):
            vblank(t, n * PERIOD, n + 2**24 * (n > 12))
        # The frames from vblanks 1 to 12, and 14 to 30.
        self.assertEqual(self.rows(t, "SELECT count(*), sum(late) FROM frames"), [(11 + 16, 0)])

    def test_frames_are_cut_at_scan_out_only_where_the_clocks_agree(self):
        uneven = [6000, 10_000, 14_000]
        for offset_us, durations in ((0, [10_000]), (3 * 10**6, uneven), (-50_000, uneven)):
            t = Timeline()
            for n in range(20):
                vblank(t, n * PERIOD, n, lag_us=4010 if n == 9 else 10, offset_us=offset_us)
                t.job(GAME, n * PERIOD + 5000, n * PERIOD + 5010, n * PERIOD + 8000)
            self.assertEqual(self.rows(t, "SELECT DISTINCT duration_ns / 1000 FROM frames ORDER BY 1"),
                             [(us,) for us in durations])
            self.assertEqual(self.rows(t, "SELECT scanout_ns - ts_ns FROM vblanks WHERE seq = 9"),
                             [((offset_us - 4010) * 1000,)])

    def test_a_vblank_without_a_time_stamp_has_no_scan_out(self):
        t = Timeline()
        t.vblanks(1)
        vblank(t, PERIOD, 1, offset_us=-BASE_US - PERIOD)
        self.assertEqual(self.rows(t, "SELECT scanout_ns FROM vblanks"), [(None,), (None,)])

    def test_too_many_displays_leave_a_note_if_they_may_be_the_one_in_use(self):
        for count, notes in ((1, 0), (5, 1)):
            t = Timeline()
            for crtc in range(32):
                t.vblanks(2, crtc=crtc)
            for n in range(count):
                vblank(t, (n + 2) * PERIOD, n, crtc=32)
            self.assertEqual(len(self.rows(t, LIMITS + " AND (SELECT count(*) FROM frame_rules)")), notes)

    def test_scan_out_is_when_a_wayland_client_was_told_that_its_frame_was_shown(self):
        scanouts = {ns // 1000 for ns, in support.rows("SELECT scanout_ns FROM vblanks",
                                                       support.shared_data("desktop/7.3-w-weston.dat"))}
        with support.shared_data("desktop/7.3-w-weston.presented.csv").open() as file:
            presented = {int(row["presented_ns"]) // 1000 for row in csv.DictReader(file)}
        presented = {us for us in presented if min(scanouts) <= us <= max(scanouts)}
        self.assertGreater(len(presented), 200)
        self.assertLessEqual(presented, scanouts)

    def test_late_interrupts_do_not_change_the_refresh_period(self):
        (period,), = support.rows("SELECT refresh_ns FROM frame_rules",
                                  support.shared_data("desktop/7.3-w-weston-realtime.dat"))
        with support.shared_data("desktop/7.3-w-weston-realtime.presented.csv").open() as file:
            self.assertAlmostEqual(period, int(next(csv.DictReader(file))["refresh_ns"]), delta=200)
