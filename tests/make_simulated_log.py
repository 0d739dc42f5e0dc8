#!/usr/bin/env python3
"""Records tests/fixtures/simulated-gpu.fln anew: a game and a compositor share the stand-in's ring.

    make test-programs && sudo unshare --mount --uts tests/make_simulated_log.py

Its own host name and relative paths keep the machine's out of the log.
"""

import os
import shutil
import socket
import sys

import standin
import support

LOG = "simulated-gpu.fln"
GAME = "--name game --jobs 180 --rate 90 --duration-us 7000"
COMPOSITOR = "--name compositor --jobs 120 --rate 60 --duration-us 800"


def main():
    for kind in ("uts", "mnt"):
        if os.readlink(f"/proc/self/ns/{kind}") == os.readlink(f"/proc/{os.getppid()}/ns/{kind}"):
            sys.exit(__doc__)
    socket.sethostname("simulated")
    if not (support.TRACEFS / "instances").exists():
        support.run("mount", "-t", "tracefs", "tracefs", support.TRACEFS)

    os.chdir(support.BUILD)
    with standin.probes():
        support.run("./fenceline-record", "-o", LOG, "--name", "simulated-gpu", "--keep-root", "--",
                    "tests/standin_gpu", *f"{GAME} --next {COMPOSITOR}".split(), stderr=None)
    shutil.copyfile(LOG, support.FIXTURES / LOG)


if __name__ == "__main__":
    main()
