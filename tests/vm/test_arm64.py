"""A cross-built recorder on an arm64 guest, whose emulated PMU counts instructions exactly."""

import os
import unittest

import support
import unwind
from vm import kernels, rig

ITERATIONS = 100_000_000
INSTRUCTIONS = 2 * ITERATIONS
# Without a C library, the loop is all that runs in user mode but for four instructions.
LOOP = f"""
    .globl _start
_start:
    ldr x0, ={ITERATIONS}
1:  subs x0, x0, #1
    b.ne 1b
    mov x8, #93  // exit
    svc #0
"""
SPIN = """
    __attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 20000000; i++); }
    __attribute__((noinline)) int outer(void) { spin(); return 0; }
    int main(void) { outer(); __asm__ volatile(""); }
"""
SCRIPT = r"""
    fenceline-record -o whole.fln -i 20ms -e instructions:u,cycles:u,cpu/event=0x08/u -- /loop
    printf 'instructions:u;\ncycles:u;\n' >groups
    # Waiting for the host's disk would be idle time in the first turn.
    fenceline-record -o /tmp/turns.fln -i 2ms --no-defaults --event-list groups -- /loop
    cp /tmp/turns.fln .
    /stepper /chain / >steps
    fenceline-record -o stacks.fln --no-defaults --stacks -- /spin
"""


class Arm64Test(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        compiler = kernels.tool("aarch64-linux-gnu-gcc", group="arm64")
        kernel = kernels.Kernel("6.12", "arm64")
        loop = support.temp_dir(cls) / "loop"
        support.run(compiler, "-nostdlib", "-static", "-x", "assembler", "-o", loop, "-", input=LOOP)
        chain, spin = loop.with_name("chain"), loop.with_name("spin")
        signed = (compiler, "-O2", "-static", "-fomit-frame-pointer", "-mbranch-protection=standard")
        support.run(*signed, "-o", chain, unwind.SOURCES / "chain.c")
        support.run(*signed, "-o", spin, "-x", "c", "-", input=SPIN)
        # The flags of a calling make, such as sanitizers, are for this machine's compiler.
        ours = ("MAKEFLAGS", "CFLAGS", "LDFLAGS")
        support.run("make", "-j2", "-C", support.ROOT, f"BUILD={support.BUILD}", "static-arm64",
                    "STATIC_TEST_PROGRAMS=tests/stepper",
                    env={name: value for name, value in os.environ.items() if name not in ours},
                    timeout=kernels.SLOW_S)
        files = {"loop": loop, "chain": chain, "spin": spin,
                 "stepper": support.BUILD / "static-arm64" / "tests" / "stepper"}
        cls.results = rig.boot(cls, kernel, SCRIPT, files=files, icount=True, cpus=1,
                               recorder=support.BUILD / "static-arm64" / "fenceline-record")

    def totals(self, log):
        rows = support.query("SELECT * FROM counter_totals", self.results / log)
        return {row["name"]: row for row in rows}

    def test_loop_is_counted_within_a_thousandth(self):
        totals = self.totals("whole.fln")
        for name in ("instructions:u", "cycles:u", "cpu/event=0x08/u"):
            self.assertAlmostEqual(totals[name]["value"], INSTRUCTIONS, delta=INSTRUCTIONS / 1000)

    def test_groups_that_take_turns_estimate_the_loop(self):
        totals = self.totals("turns.fln")
        for name in ("instructions:u", "cycles:u"):
            self.assertAlmostEqual(totals[name]["value"], INSTRUCTIONS, delta=INSTRUCTIONS / 50)
            self.assertAlmostEqual(totals[name]["counted"], 0.5, delta=0.1)

    def test_stack_is_whole_at_every_instruction(self):
        unwind.check_chain(self, (self.results / "steps").read_text().splitlines())

    def test_sampled_stacks_are_whole(self):
        folded = support.temp_dir(self) / "folded"
        support.fenceline("export", self.results / "stacks.fln", "--folded", folded)
        stacks = [line for line in folded.read_text().splitlines() if ";spin" in line]
        self.assertTrue(stacks)
        for stack in stacks:
            self.assertRegex(stack, ";_start;.*;main;outer;spin[ ;]")

    def test_log_is_whole_on_this_architecture(self):
        support.fenceline("verify", self.results / "whole.fln")
