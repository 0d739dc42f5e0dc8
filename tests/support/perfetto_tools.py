"""Debian's own Perfetto, which only sid has: fetches it, and records with it apart from the machine's tracing.

Nothing is installed: the programs run from an unpacked tree in the cache, through that tree's own loader.
"""

import contextlib
import functools
import os
import select
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import TIMEOUT_S, TRACEFS, require_tool, require_tracefs, run

TREE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fenceline" / "perfetto-sid"
PACKAGES = ("perfetto", "libc6", "libstdc++6", "libgcc-s1", "zlib1g")
SOURCE = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian sid main\n"


@functools.cache
def fetch():
    """Downloads and unpacks the packages, with apt lists of its own. Returns apt's complaint, if that fails."""
    if TREE.exists():
        return None
    apt, dpkg = require_tool("apt-get"), require_tool("dpkg")
    TREE.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=TREE.parent) as name:
        work = Path(name)
        (work / "lists" / "partial").mkdir(parents=True)
        (work / "sources.list").write_text(SOURCE)
        settings = {"Dir::Etc::SourceList": work / "sources.list", "Dir::Etc::SourceParts": "-", "Dir::Cache": work,
                    "Dir::State::Lists": work / "lists", "Dir::State::status": os.devnull, "Acquire::Languages": "none"}
        options = [f"-o{key}={value}" for key, value in settings.items()]
        for step in ["update"], ["download", *PACKAGES]:
            done = run(apt, *options, *step, cwd=work, status=None)
            if done.returncode:
                return done.stderr
        for package in work.glob("*.deb"):
            run(dpkg, "-x", package, work / "tree")
        (work / "tree").rename(TREE)
    return None


def command(program):
    """The words that start `program`, such as "bin/perfetto"."""
    # This skips in CI too: sid changes daily, and a day on which it is broken is no fault of ours.
    if complaint := fetch():
        raise unittest.SkipTest(f"needs Perfetto from Debian sid, and apt says: {complaint}")
    loader = next(TREE.glob("usr/lib/*/ld-linux*"))
    return [loader, "--library-path", f"{loader.parent}:{TREE}/usr/lib/perfetto", TREE / "usr" / program]


class Recording:
    """Records into `output` for the length of a `with` block, in a tracefs instance and with sockets of its own.

    `ftrace` is text for the ftrace_config, and `config` for the rest of the TraceConfig, its buffers included.
    `instance` is the instance's folder, and `processes` has traced, traced_probes and perfetto.
    """

    def __init__(self, output, ftrace, config="buffers { size_kb: 8192 }"):
        self._output, self._ftrace, self._config = output, ftrace, config
        self._stack = contextlib.ExitStack()
        self.instance = TRACEFS / "instances" / f"fenceline-perfetto-{os.getpid()}-{id(self):x}"
        self.processes = []

    def __enter__(self):
        require_tracefs()
        command("bin/perfetto")
        with contextlib.ExitStack() as stack:
            private = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fenceline-perfetto-")))
            self.instance.mkdir()
            stack.callback(self.instance.rmdir)
            (private / "config").write_text(
                f'{self._config} data_sources {{ config {{ name: "linux.ftrace" '
                f'ftrace_config {{ instance_name: "{self.instance.name}" {self._ftrace} }} }} }}')
            self._start(stack, private, command("sbin/traced"), "TRACED_NOTIFY_FD")
            self._start(stack, private, command("sbin/traced_probes"), "TRACED_PROBES_NOTIFY_FD")
            self._start(stack, private, [*command("bin/perfetto"), "--txt", "-c", private / "config",
                                         "-o", self._output], None)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def _start(self, stack, private, argv, variable):
        """Returns once the program says that it is ready, on a descriptor named by `variable` or else by an option."""
        ready, notify = os.pipe()
        stack.callback(os.close, ready)
        environment = {**os.environ, "PERFETTO_PRODUCER_SOCK_NAME": str(private / "producer"),
                       "PERFETTO_CONSUMER_SOCK_NAME": str(private / "consumer")}
        if variable:
            environment[variable] = str(notify)
        else:
            argv = [*argv, "--notify-fd", str(notify)]
        with open(private / "log", "a") as log, open(notify, "wb"):
            process = subprocess.Popen(argv, env=environment, pass_fds=[notify], stdin=subprocess.DEVNULL,
                                       stdout=log, stderr=log)
        stack.callback(_stop, process)
        self.processes.append(process)
        if not select.select([ready], [], [], TIMEOUT_S)[0] or not os.read(ready, 1):
            raise AssertionError(f"{argv} did not start:\n{(private / 'log').read_text()}")


def _stop(process):
    process.send_signal(signal.SIGINT)
    try:
        process.wait(TIMEOUT_S)
    finally:
        process.kill()
