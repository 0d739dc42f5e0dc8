"""The unwinder and its names, at every instruction of programs whose calls are known."""

import lzma
import os
import platform
import re
import shutil
import unittest

import support
from unwind import CALLERS, OWN, SOURCES, check_chain

x86_64_only = unittest.skipUnless(platform.machine() == "x86_64", "needs x86-64")


class Case(unittest.TestCase):
    def setUp(self):
        self.root = support.temp_dir(self)
        self.program = self.root / "program"

    def build(self, *flags, compiler="cc", sources=("chain.c",)):
        support.run(support.require_tool(compiler), "-O2", "-fomit-frame-pointer", *flags, "-o", self.program,
                    *(SOURCES / source for source in sources))

    def stacks(self, *count):
        result = support.run(support.BUILD / "tests" / "stepper", self.program, self.root, *count, status=None)
        if result.returncode == 77:
            self.skipTest(result.stderr.strip())
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout.splitlines()


class Unwinding(Case):
    def test_every_way_of_building(self):
        for flags in ("-pie -fPIE", "-no-pie", "-static", "-O0 -fno-omit-frame-pointer"):
            with self.subTest(flags):
                self.build(*flags.split())
                check_chain(self, self.stacks())

    def test_gold(self):
        support.require_tool("ld.gold")
        self.build("-fuse-ld=gold")
        check_chain(self, self.stacks())

    def test_lld(self):
        support.require_tool("ld.lld")
        self.build("-fuse-ld=lld")
        # lld gives no rules for the few instructions that bind a function at its first call.
        check_chain(self, self.stacks(), may_be_cut=["CUT;?"])
        self.build("-fuse-ld=lld", "-Wl,-z,now")
        check_chain(self, self.stacks())

    @x86_64_only
    def test_stack_that_is_realigned_through_a_register(self):
        self.build("-mforce-drap", "-mincoming-stack-boundary=3", compiler="gcc")
        check_chain(self, self.stacks())

    def test_compressed_debug_frame(self):
        self.build("-g", "-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
        self.assertIn(".debug_frame", support.run("readelf", "-SW", self.program).stdout)
        check_chain(self, self.stacks())

    @x86_64_only
    def test_32_bit_program(self):
        if not os.path.exists("/lib/ld-linux.so.2"):
            self.skipTest("needs a 32-bit C library")
        self.build(compiler="i686-linux-gnu-gcc")
        # The C library's start files and assembly have functions without rules.
        check_chain(self, self.stacks(), may_be_cut=["CUT;?", "CUT;__x86.get_pc_thunk.bx"])

    def test_loader_is_whole_from_its_first_instruction(self):
        self.build()
        stacks = self.stacks(3000)
        self.assertGreater(len(stacks), 3)
        self.assertEqual([stack for stack in stacks if stack.startswith("CUT")], [])

    @x86_64_only
    def test_frame_pointer_is_followed_only_where_it_is_the_functions_own(self):
        self.build("-fno-omit-frame-pointer", sources=("unruled_main.c", "unruled.S"))
        stacks = {re.sub("^_start;.*;main;", "main;", stack) for stack in self.stacks() if "frame" in stack}
        self.assertEqual(stacks, {"main;outer;framed", "main;outer;framed;leaf", "CUT;framed",
                                  "CUT;frameless", "CUT;frameless;leaf"})


class Names(Case):
    def strip(self, *flags):
        """Builds the program without symbols, and returns the file that has them."""
        debug = self.root / "program.debug"
        self.build("-DWITHOUT_LIBRARY", *flags)
        support.run("objcopy", "--only-keep-debug", self.program, debug)
        support.run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", self.program)
        return debug

    def install(self, debug, path):
        """Moves a file to an absolute path of the process's."""
        target = self.root / str(path).lstrip("/")
        target.parent.mkdir(parents=True)
        shutil.move(debug, target)
        return target

    def assert_nameless(self):
        stacks = self.stacks()
        self.assertFalse({name for stack in stacks for name in stack.split(";")} & {*CALLERS, "CUT"})
        self.assertTrue(any(stack.endswith(";?" * 6) for stack in stacks))

    def test_debug_file_by_build_id_below_the_process_root(self):
        debug = self.strip("-Wl,--build-id=0x0123456789abcdef")
        self.install(debug, "/usr/lib/debug/.build-id/01/23456789abcdef.debug")
        check_chain(self, self.stacks(), [OWN])

    def test_debug_file_by_link_must_have_the_checksum(self):
        debug = self.install(self.strip("-Wl,--build-id=none"), f"/usr/lib/debug{self.root}/program.debug")
        check_chain(self, self.stacks(), [OWN])
        debug.write_bytes(debug.read_bytes() + b"\0")
        self.assert_nameless()

    def test_debug_file_of_another_build_is_ignored(self):
        other = self.strip("-Wl,--build-id=0x1111").read_bytes()
        debug = self.strip("-Wl,--build-id=0x2222")
        check_chain(self, self.stacks(), [OWN])
        debug.write_bytes(other)
        self.assert_nameless()

    def test_fifo_in_place_of_a_debug_file_does_not_block(self):
        debug = self.strip()
        debug.unlink()
        os.mkfifo(debug)
        self.assert_nameless()

    def test_mini_debug_info(self):
        debug = self.strip()
        debug.write_bytes(lzma.compress(debug.read_bytes()))
        support.run("objcopy", f"--add-section=.gnu_debugdata={debug}", self.program)
        debug.unlink()
        check_chain(self, self.stacks(), [OWN])

    def test_function_without_a_symbol_does_not_take_its_neighbours(self):
        self.build("-DWITHOUT_LIBRARY")
        support.run("objcopy", "--strip-symbol=sized", self.program)
        self.assertTrue(any(stack.endswith(";main;start;plain;?;aligned;leaf") for stack in self.stacks()))

    def test_cxx(self):
        self.build(compiler="c++", sources=("names.cc",))
        chain = ";main;(anonymous namespace)::load;game::Pool<int>::operator()"
        self.assertTrue(any(stack.endswith(chain) for stack in self.stacks()))
