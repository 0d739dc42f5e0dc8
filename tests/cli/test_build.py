"""What make rebuilds."""

import os
import unittest

import support


class Rebuilding(unittest.TestCase):
    def test_a_changed_header_is_seen_however_the_folder_is_named(self):
        support.require_tool("make")
        absolute = support.temp_dir(self).resolve()
        relative = os.path.relpath(absolute, support.ROOT)

        def make(build, *options):
            return support.run("make", f"BUILD={build}", f"{build}/obj/format/base/map.o", *options,
                               cwd=support.ROOT, env={"PATH": os.environ["PATH"]}).stdout

        make(relative, "CFLAGS=-O0")
        for build in (relative, absolute):
            self.assertNotIn("map.c", make(build, "--dry-run"))
            self.assertIn("map.c", make(build, "--dry-run", "--what-if=format/base/map.h"))
