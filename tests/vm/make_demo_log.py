"""Records the demo's bundled log: a game, a compositor and a compute job contend for one ring."""

import shutil
import unittest

import support
from vm import gpu, kernels

NAME = "simulated-gpu"
PROCESSES = [
    f"name=game,thread=render,jobs=180,rate=90,us=6000,vary=15,wait,marker={gpu.MARKERS}",
    "name=compositor,jobs=120,rate=60,us=800,vary=20,wait",
    "name=compute,jobs=8,rate=4,us=14000,vary=30,wait",
    "name=streaming,ring=sdma0,jobs=40,rate=20,us=1200,vary=50",
]


def main():
    owner = unittest.TestCase()
    try:
        results = gpu.boot(owner, kernels.Kernel("6.12"),
                           gpu.scenario(NAME, PROCESSES, options=f"--name {NAME} --deps"), cpus=1)
        shutil.copyfile(results / f"{NAME}.fln", support.FIXTURES / f"{NAME}.fln")
    finally:
        owner.doCleanups()


if __name__ == "__main__":
    main()
