"""Presses Tab in real shells, which know only the completions under a prefix."""

import os
import pty
import re
import select
import shlex
import subprocess
from pathlib import Path

import support

# In place of the programs, functions that print the line as it was completed.
ECHO = "fenceline() { echo \"<<$FUNCNAME $*>>\"; }; fenceline-record() { echo \"<<$FUNCNAME $*>>\"; }"


def _typed(argv: list[str], setup: str, lines: list[str], cwd: Path) -> list[str]:
    master, slave = pty.openpty()
    shell = subprocess.Popen(["setsid", "--ctty", *argv], stdin=slave, stdout=slave, stderr=slave, cwd=cwd,
                             env={"PATH": os.environ["PATH"], "HOME": str(cwd), "TERM": "xterm"})

    def enter(keys: str) -> str:
        os.write(master, f"{keys}\n".encode())
        screen = ""
        while not (echoed := re.search(r"(?s)<<(fenceline[^\n]*)>>.*READY", screen)):
            if not select.select([master], [], [], 30)[0]:
                raise AssertionError(f"{argv[0]} did not run {keys!r}: {screen!r}")
            screen += os.read(master, 4096).decode(errors="replace")
        return echoed[1].strip()

    try:
        enter(f"PS1=READY; {setup}; fenceline")
        return [enter(f"{line}\t") for line in lines]
    finally:
        shell.kill()
        shell.wait()
        os.close(master)
        os.close(slave)


def bash(prefix: Path, lines: list[str], cwd: Path) -> list[str]:
    script = shlex.quote(str(prefix / "share/bash-completion/completions/fenceline"))
    return _typed(["bash", "--norc", "--noprofile"], f". {script}; {ECHO}", lines, cwd)


def zsh(prefix: Path, lines: list[str], cwd: Path) -> list[str]:
    folder = shlex.quote(str(prefix / "share/zsh/site-functions"))
    setup = f"fpath=({folder} $fpath); autoload compinit; compinit -uD; {ECHO.replace('FUNCNAME', '0')}"
    return _typed([support.require_tool("zsh"), "-f"], setup, lines, cwd)


def fish(prefix: Path, lines: list[str], cwd: Path) -> list[str]:
    """fish says what Tab would offer. As in the others, a line is completed if that is one word."""
    script = "set -p fish_complete_path $argv[1]; for line in $argv[2..]; complete -C $line; echo END; end"
    result = support.run(support.require_tool("fish"), "-c", script, prefix / "share/fish/vendor_completions.d",
                         *lines, cwd=cwd, env={"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(cwd.parent)})
    if result.stderr:
        raise AssertionError(result.stderr)
    offers = [re.findall(r"(?m)^[^\t\n]+", block) for block in result.stdout.split("END\n")]
    return [f"{line.rpartition(' ')[0]} {words[0]}" if len(words) == 1 else line for line, words in zip(lines, offers)]
