"""Which of the archive's kernels the rig takes. No guest is booted."""

import unittest
from unittest import mock

from vm import kernels

NAMES = "linux-6.12.9\nlinux-6.1.0\nlinux-7.3.10\nlinux-7.3.8\nlinux-7.10.1\nlinux-7.4.2\nother-8.0.0\n"


class Choice(unittest.TestCase):
    def choose(self, series: str, current: str) -> object:
        with mock.patch.object(kernels, "CURRENT", current):
            return kernels.newest(NAMES, "linux-(.*)", series)

    def test_a_series_gives_its_newest_release(self) -> None:
        self.assertEqual(self.choose("6.1", current="7.3"), "6.1.0")
        self.assertEqual(self.choose("7.3", current="7.3"), "7.3.10")

    def test_only_the_current_series_is_replaced_once_it_is_gone(self) -> None:
        self.assertEqual(self.choose("7.2", current="7.2"), "7.10.1")
        self.assertIsNone(self.choose("6.6", current="7.2"))
