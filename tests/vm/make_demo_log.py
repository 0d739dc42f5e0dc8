"""Records the README's bundled log: three seconds of frame_scene.c, with a late frame of each cause."""

import shutil
import unittest

import support
from vm import gpu, kernels

NAME = "simulated-gpu"
SCRIPT = f"""
    modprobe simulated_gpu refresh_hz=60
    fenceline-record -o {NAME}.fln --name {NAME} --sched --deps --take-markers -- \
        frame_scene 180 30 spans
"""


def main() -> None:
    owner = unittest.TestCase()
    try:
        results = gpu.boot(owner, kernels.Kernel("6.12"), SCRIPT, cpus=1,
                           programs=[support.program("frame_scene")])
        shutil.copyfile(results / f"{NAME}.fln", support.FIXTURES / f"{NAME}.fln")
    finally:
        owner.doCleanups()


if __name__ == "__main__":
    main()
