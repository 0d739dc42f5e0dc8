"""Real OpenGL programs on Mesa give exactly their frames, to an ordinary user.

Each program is told how many frames to draw: glmark2 and the SDL program by an argument, and glxgears
by a preloaded library that counts its swaps and ends it.
"""

import re
import unittest

import support
from support import display, gl

FRAMES = 20
GLXGEARS = ("glxgears", "-geometry", "64x64")


def glmark2(name):
    return display.require(name), "--size", "64x64", "--benchmark", f"build:model=cube:nframes={FRAMES}"


def require_package(module):
    if support.run("pkg-config", "--exists", module, status=None).returncode:
        raise display.lack(f"{module}.pc")


class Counting(unittest.TestCase):
    def check(self, api, *command, **variables):
        result, log = gl.record(self.user, *command, env={**self.env, **variables})
        self.assertNotIn("ld.so", result.stderr)
        self.assertEqual(support.rows("SELECT api, count(*), count(DISTINCT swapchain) FROM presents GROUP BY api",
                                      log), [(api, FRAMES, 1)], result.stderr)
        return result, log


class X11(Counting):
    @classmethod
    def setUpClass(cls):
        display.require("glxgears")
        cls.user = support.OrdinaryUser(cls)
        cls.env = {**display.x11(cls, cls.user), "SWAP_LIMIT": str(FRAMES)}
        limiter = gl.build(cls.user, "libinterposer.so", ["interposer"])
        cls.limited = ("sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{limiter}" exec "$@"', "sh")

    def test_glxgears(self):
        self.check("glx", *self.limited, *GLXGEARS)

    def test_glmark2_with_glx_and_its_shaders(self):
        _, log = self.check("glx", *glmark2("glmark2"))
        names = {name for name, in support.rows("SELECT name FROM spans WHERE kind = 'compile'", log)}
        self.assertEqual(names, {"glCompileShader", "glGetShaderiv", "glLinkProgram", "glGetProgramiv"})

    def test_glmark2_with_egl(self):
        self.check("egl", *glmark2("glmark2-es2"))

    def test_sdl(self):
        require_package("sdl2")
        program = gl.build(self.user, "sdl_frames", ["sdl_frames"], "-lSDL2")
        self.check("glx", program, FRAMES, SDL_RENDER_DRIVER="opengl")
        self.check("egl", program, FRAMES, SDL_RENDER_DRIVER="opengles2", SDL_VIDEO_X11_FORCE_EGL="1")

    def test_mangohud_as_the_command(self):
        mangohud = display.require("mangohud")
        _, log = self.check("glx", *self.limited, mangohud, *GLXGEARS)
        self.assertEqual(support.rows("SELECT name FROM spans WHERE kind = 'compile'", log), [],
                         "glxgears has no shaders, so these are MangoHud's")
        self.check("glx", mangohud, "--dlsym", *glmark2("glmark2"))

    def test_mangohud_around_the_recorder(self):
        if support.is_sanitized():
            self.skipTest("MangoHud's dlsym breaks a recorder that has AddressSanitizer")
        printed = self.user.run(display.require("mangohud"), "--dlsym", "env", "-0", env=self.env).stdout
        variables = dict(item.split("=", 1) for item in printed.split("\0") if item)
        self.check("glx", *glmark2("glmark2"), **variables)

    def test_a_library_that_is_put_ahead_of_the_hook_is_named(self):
        result, _ = gl.record(self.user, display.require("mangohud"), "sh", "-c",
                              "LD_PRELOAD=${LD_PRELOAD##*:}:$LD_PRELOAD sleep 0", env=self.env)
        self.assertRegex(result.stderr, r"libMangoHud\w*\.so is ahead of the hook in LD_PRELOAD")

    def test_zink_counts_once(self):
        result, _ = self.check("glx", *glmark2("glmark2"), GALLIUM_DRIVER="zink", MESA_LOADER_DRIVER_OVERRIDE="zink")
        self.assertRegex(result.stdout, "GL_RENDERER: +zink")

    def test_bubblewrap_with_its_own_pids(self):
        sandbox = (display.require("bwrap"), "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid",
                   "--unshare-net")
        refusal = self.user.run(*sandbox, "true", status=None)
        if refusal.returncode:
            self.skipTest(refusal.stderr)
        self.check("glx", *sandbox, *self.limited, *GLXGEARS)


class Wayland(Counting):
    def test_an_egl_client_gives_the_buffers_that_it_attaches(self):
        self.user = support.OrdinaryUser(self)
        self.env = display.wayland(self, self.user)
        result, _ = self.check("egl", *glmark2("glmark2-es2-wayland"), WAYLAND_DEBUG="client")
        self.assertEqual(len(re.findall(r"wl_surface[@#]\d+\.attach\(wl_buffer", result.stderr)), FRAMES)


class Prototypes(unittest.TestCase):
    def test_the_declarations_are_those_of_the_real_headers(self):
        for module in "egl", "glx", "glesv2":
            require_package(module)
        support.run("cc", "-fsyntax-only", f"-I{support.ROOT}", gl.SOURCES / "prototypes.c")
