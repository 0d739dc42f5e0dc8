"""Displays for the tests of graphics programs, drawn by Mesa in software.

    user = support.OrdinaryUser(self)
    user.record("--frames", "--", display.require("vkcube"), env=display.x11(self, user))

Each function that starts a display returns the whole environment for its clients. The display
runs as `user`, and lasts as long as `owner`: a test or its class.
"""

import os
import select
import shutil
import subprocess
import unittest
from pathlib import Path

import support

Owner = unittest.TestCase | type[unittest.TestCase]
Environment = dict[str, str]

VULKAN_DATA = Path("/usr/share/vulkan")
# These would send a client to the user's own desktop, or change what is loaded into it.
FOREIGN = ("DISPLAY", "WAYLAND_", "XDG_", "VK_", "MANGOHUD", "MESA_", "SDL_", "LD_PRELOAD")


def lack(what: str) -> Exception:
    """What to raise when something is not installed: a skip, but a failure in CI."""
    kind = AssertionError if os.environ.get("CI") == "true" else unittest.SkipTest
    return kind(f"needs {what}: .ci/install-packages graphics")


def require(name: str) -> str:
    """The path of a program of the graphics group."""
    path = shutil.which(name)
    if not path:
        raise lack(name)
    return path


def require_manifest(pattern: str) -> str:
    """The manifests of an installed Vulkan driver or layer, as a list for the loader."""
    paths = sorted(map(str, VULKAN_DATA.glob(pattern)))
    if not paths:
        raise lack(f"{VULKAN_DATA}/{pattern}")
    return ":".join(paths)


def offscreen(user: support.OrdinaryUser) -> Environment:
    """The environment for Mesa's software drivers, with no display."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
    return {**kept, "HOME": str(user.home), "XDG_RUNTIME_DIR": str(user.home), "LIBGL_ALWAYS_SOFTWARE": "1",
            "LP_NUM_THREADS": "1", "VK_ICD_FILENAMES": require_manifest("icd.d/lvp_icd*.json")}


def _start(owner: Owner, user: support.OrdinaryUser, *argv: str) -> subprocess.Popen[bytes]:
    identity = {"user": user.uid, "group": user.uid, "extra_groups": []} if os.geteuid() == 0 else {}
    server = subprocess.Popen(argv, env=offscreen(user), cwd=user.home, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **identity)

    def stop() -> None:
        with server:
            server.terminate()

    (owner.addClassCleanup if isinstance(owner, type) else owner.addCleanup)(stop)
    return server


def x11(owner: Owner, user: support.OrdinaryUser) -> Environment:
    """Starts Xvfb, which picks a free display and prints its number when it is ready."""
    server = _start(owner, user, require("Xvfb"), "-displayfd", "1", "-screen", "0", "640x480x24",
                    "-nolisten", "tcp", "-noreset")
    ready, _, _ = select.select([server.stdout], [], [], support.TIMEOUT_S)
    number = server.stdout.readline().decode().strip() if ready else ""
    if not number:
        raise AssertionError("Xvfb did not start")
    return {**offscreen(user), "DISPLAY": f":{number}"}


def wayland(owner: Owner, user: support.OrdinaryUser) -> Environment:
    """Starts a headless weston."""
    socket, log = user.home / "wayland-test", user.home / "weston.log"
    server = _start(owner, user, require("weston"), "--backend=headless-backend.so",
                    "--no-config", "--idle-time=0", "--width=256", "--height=256", f"--socket={socket.name}",
                    f"--log={log}")
    support.wait_until(lambda: socket.exists() or server.poll() is not None, "weston")
    if server.poll() is not None:
        raise AssertionError(f"weston did not start:\n{log.read_text(errors='replace')}")
    return {**offscreen(user), "WAYLAND_DISPLAY": socket.name}
