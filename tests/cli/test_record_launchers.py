"""Recording under a launcher: --follow, -o DIR/ and -p NAME."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

import support

STAMP = r"-\d{8}-\d{6}"
# It outlives its launcher in a session of its own, and reports the CPU time that it used.
GAME = """
import os, sys, time
if os.fork():
    os._exit(int(sys.argv[1]))
os.setsid()
if os.fork():
    os._exit(0)
time.sleep(0.2)
while time.process_time() < 0.15:
    pass
print(time.process_time_ns(), flush=True)
os._exit(int(sys.argv[2]))
"""


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return None


def runs(pid):
    return state_of(pid) not in ("Z", None)


class Launcher(unittest.TestCase):
    def setUp(self):
        self.dir = support.temp_dir(self)
        self.log = self.dir / "run.fln"

    def record(self, *args, **options):
        return support.record("--no-defaults", *args, cwd=self.dir, **options)

    def metric(self, name):
        return support.query_value(f"SELECT value FROM metrics WHERE name = '{name}' AND scope = ''", self.log)

    def notes(self):
        return "\n".join(str(row) for row in support.rows("SELECT * FROM notes", self.log))

    def info(self):
        return dict(support.rows("SELECT key, value FROM run_info", self.log))


class Follow(Launcher):
    DAEMON = ("sh", "-c", "setsid sh -c 'sleep 60 >&- 2>&- & echo $$ $!; exec >&- 2>&-; wait' &")

    def follow(self, launcher_status, game_status, status):
        return self.record("--follow", "-o", self.log, sys.executable, "-c", GAME, launcher_status, game_status,
                           status=status)

    def test_figures_cover_the_game(self):
        before_ns = time.monotonic_ns()
        result = support.fenceline("record", "--follow", "-o", self.log, "--", sys.executable, "-c", GAME, 0, 0)
        most_ns = time.monotonic_ns() - before_ns
        self.assertTrue(0.3e9 < self.metric("wall.time") < most_ns)
        self.assertTrue(int(result.stdout) * 0.99 <= self.metric("cpu.time") < most_ns)
        self.assertNotIn("outlived", result.stderr)

    def test_totals_cover_the_game_without_samples(self):
        used_ns = int(self.follow(0, 0, 0).stdout)
        self.assertGreaterEqual(self.metric("cpu.time"), used_ns * 0.99)

    def test_status_is_the_launchers_failure_or_else_the_games(self):
        self.follow(3, 7, 3)
        self.follow(0, 7, 7)
        self.assertRegex(self.notes(), "descendant .* status 7")

    def test_helper_that_was_told_to_end_is_no_failure(self):
        self.record("--follow", "sh", "-c", "sh -c 'sleep 0.1; kill $$' &")

    def test_chain_of_short_lived_processes_is_followed_to_its_end(self):
        script = "import os\nfor _ in range(100):\n if os.fork(): os._exit(0)\nos._exit(9)"
        self.record("--follow", "-i", "1ms", sys.executable, "-c", script, status=9)

    def test_inherited_child_is_not_waited_for(self):
        support.run("bash", "-c", 'exec "$0" --no-defaults --follow -o >(cat >"$1") true', support.RECORDER, self.log)
        self.assertEqual(self.info()["follow"], "1")

    def test_duration_ends_every_descendant(self):
        pids = self.record("--follow", "-d", "700ms", "-o", self.log, *self.DAEMON).stdout.split()
        self.assertEqual([runs(pid) for pid in pids], [False, False])
        self.assertEqual(self.info()["stopped_by"], "--duration")

    def test_ctrl_c_reaches_another_session(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        script = ("import os, signal, time\nif os.fork(): os._exit(0)\nos.setsid()\n"
                  "signal.signal(2, signal.SIG_DFL)\nprint(os.getpid(), flush=True)\ntime.sleep(60)")
        with subprocess.Popen(["setsid", "-c", support.RECORDER, "--no-defaults", "--follow", "-o", self.log,
                               sys.executable, "-c", script],
                              stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as recorder:
            os.close(theirs)
            pid = int(recorder.stdout.readline())
            os.write(ours, b"\x03")
            self.assertEqual(recorder.wait(), 128 + signal.SIGINT)
        self.assertFalse(runs(pid))
        self.assertEqual(self.info()["stopped_by"], "SIGINT")

    def test_without_it_survivors_are_named(self):
        result = self.record("-o", self.log, "sh", "-c", "sleep 60 >&- 2>&- & echo $!")
        pid = int(result.stdout)
        os.kill(pid, signal.SIGKILL)
        for text in result.stderr, self.notes():
            self.assertRegex(text, rf"\({pid}\) outlived sh.*--follow")

    def test_helpers_are_no_survivors(self):
        self.assertNotIn("outlived", support.record("-o", self.log, "true").stderr)

    def test_needs_a_command(self):
        self.assertIn("--follow", self.record("--follow", status=125).stderr)


class Directory(Launcher):
    def names(self, directory="logs"):
        return sorted(path.name for path in (self.dir / directory).iterdir())

    def test_is_created_and_the_closing_line_names_the_file(self):
        result = self.record("-o", "logs/a/", "true", env={**os.environ, "TZ": "UTC0"})
        (name,) = self.names("logs/a")
        self.assertIn(f"logs/a/{name}: ", result.stderr.splitlines()[-1])
        self.assertIn(name, [time.strftime("true-%Y%m%d-%H%M%S.fln", time.gmtime(time.time() - age))
                             for age in range(60)])

    def test_recorders_that_start_together_get_a_name_each(self):
        modes = [(), (), (), ("--keep-last", "1s"), ("--keep-last", "1s"), ("--rotate-time", "1m")] * 2
        recorders = [subprocess.Popen([support.RECORDER, "--no-defaults", "-o", "logs/", *mode, "true"],
                                      cwd=self.dir, stderr=subprocess.DEVNULL) for mode in modes]
        self.assertEqual({recorder.wait() for recorder in recorders}, {0})
        self.assertEqual(len({name.partition(".")[0] for name in self.names()}), len(modes))
        for name in self.names():
            self.assertRegex(name, rf"^true{STAMP}(-\d+)?(\.000001)?\.fln$")

    def test_existing_directory_needs_no_slash_and_tilde_is_home(self):
        environment = {**os.environ, "HOME": str(self.dir)}
        for option in "--output=~/logs/", "--output=~/logs", "--output=logs":
            self.record(option, "true", env=environment)
        self.assertEqual((self.names("."), len(self.names())), (["logs"], 3))
        self.assertIn("~other", self.record("-o", "~other/logs/", "true", status=125).stderr)

    def test_belongs_to_the_sudo_user(self):
        support.require_root()
        self.record("-o", "logs/a/", "-d", "1s", "--keep-root", "true",
                    env={**os.environ, "SUDO_UID": "4321", "SUDO_GID": "8765"})
        self.assertEqual([(path.stat().st_uid, path.stat().st_gid) for path in self.dir.rglob("*")],
                         [(4321, 8765)] * 3)

    def test_names(self):
        reaper = ["reaper", "SteamLaunch", "AppId=570", "--"]
        wrapper = ["steam-launch-wrapper", "--"]
        runtime = ["/s/SteamLinuxRuntime_sniper/_v2-entry-point", "--verb=waitforexitandrun", "--"]
        proton = ["/s/Proton - Experimental/proton", "waitforexitandrun"]
        for number, (argv, title) in enumerate([
            ([*wrapper, *reaper, *runtime, *proton, "/g/My Game.exe", "--", "other.exe"], "My_Game.exe-570"),
            ([*reaper, *wrapper, *runtime, "/s/scout-on-soldier-entry-point-v2", "--", "/g/run.sh"], "run.sh-570"),
            (["unknown", "-x", *reaper, *wrapper, "/g/GoatGame", "-w"], "GoatGame-570"),
            ([*reaper, *runtime, "/s/luxtorpeda.sh", "waitforexitandrun", "/g/hl2.exe"], "hl2.exe-570"),
            ([*reaper, *proton, "link2ea://launchgame/570?platform=steam"], "steam-570"),
            (["gamescope", "-W", "800", "--", "env", "A=/b", "wine", r"C:\g\Game.exe"], "Game.exe"),
            (["sh", "-c", "x"], "sh"), (["reaper"], "reaper"), (["./-.a\n$(b)\x1b"], "a_b"), (["./..."], "fenceline"),
            (["./ゲーム\u202e"], "ゲーム"), (["./" + "x" * 250], "x" * 64),
        ]):
            with self.subTest(argv):
                (self.dir / argv[0]).write_text("#!/bin/sh\n")
                (self.dir / argv[0]).chmod(0o755)
                self.record("-o", f"{number}/", "--", *argv, env={**os.environ, "PATH": str(self.dir)})
                self.assertRegex(self.names(str(number))[0], rf"^{re.escape(title)}{STAMP}\.fln$")

    def test_without_a_command(self):
        self.record("-o", "logs/", "-d", "10ms", "-p", os.getpid())
        self.record("-o", "logs/", "-d", "10ms", "-p", os.getpid(), "-n", "idle desk")
        self.assertRegex(" ".join(self.names()), rf"^fenceline{STAMP}\.fln idle_desk{STAMP}\.fln$")


class Names(Launcher):
    def start(self, name, first_word=None):
        path = self.dir / name
        if not path.exists():
            shutil.copy(shutil.which("sh"), path)
        return self.wait_for([first_word or path, "-c", "echo; read _"], executable=path)

    def wait_for(self, argv, **options):
        process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.addCleanup(process.__exit__, None, None, None)
        process.stdout.readline()
        support.wait_until(lambda: state_of(process.pid) == "S", "the process to sleep")
        return process.pid

    def recorded(self, *options):
        """The pids that names matched, and how many processes were sampled. An idle one has one sample."""
        text = self.record("-o", self.log, "-d", "20ms", *options).stderr
        matched = " ".join(re.findall(r" is (?:process|\d+ processes:) (.*)", text))
        return set(map(int, re.findall(r"\d+", matched))), int(re.search(r"(\d+) samples", text)[1])

    def test_names_and_ids_mix(self):
        name = f"game{os.getpid()}"
        first, second, other = self.start(name), self.start(name), self.start("other")
        self.assertEqual(self.recorded("-p", f"{name}, {other},{first}"), ({first, second}, 3))
        self.assertEqual(self.recorded("-p", f"{first}\n{second},", "-p", hex(other)), (set(), 3))

    def test_long_names_are_told_apart(self):
        stem = f"Game{os.getpid()}-Linux-Shipping"
        game, _ = self.start(stem), self.start(stem + "-Server")
        script = self.dir / f"{stem}.sh"
        script.write_text("#!/bin/sh -e\necho; read _\n")
        script.chmod(0o755)
        launcher = self.wait_for([script])
        self.assertEqual(self.recorded("-p", stem), ({game}, 1))
        self.assertEqual(self.recorded("-p", script.name), ({launcher}, 1))

    def test_wine_program(self):
        name = f"Game{os.getpid()}-Win64-Shipping.exe"
        game = self.start("wine-preloader", rf"Z:\My Games\{name}")
        self.assertEqual(self.recorded("-p", name.lower()), ({game}, 1))
        for typed in name[:-4], name.replace("Ship", "Shp"):
            self.assertIn(f"did you mean '{name}'", self.record("-p", typed, status=125).stderr)

    def test_recorder_does_not_match_itself(self):
        copy = shutil.copy(support.RECORDER, self.dir / f"rec{os.getpid()}")
        result = support.run(copy, "-p", copy.name, "-d", "10ms", cwd=self.dir, status=125)
        self.assertIn("no process is named", result.stderr)

    def test_sysroot(self):
        for pid, state in (41, "S"), (42, "Z"):
            (self.dir / f"root/proc/{pid}/task/{pid}").mkdir(parents=True)
            for folder in f"{pid}", f"{pid}/task/{pid}":
                (self.dir / f"root/proc/{folder}/stat").write_text(f"{pid} (a) b) {state}{' 1' * 40}\n")
        result = self.record("--sysroot", "root", "-p", "a) b", "-d", "10ms")
        self.assertIn("a) b is process 41\n", result.stderr)
