"""Builds and records the programs of tests/hook/gl."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import support

SOURCES = support.ROOT / "tests" / "hook" / "gl"


def build(user: support.OrdinaryUser, output: str, sources: Sequence[str], *flags: str,
          compiler: Sequence[str] = ("cc",)) -> Path:
    """Builds a program, or a library if `output` ends in .so, in the user's home."""
    kind = ["-shared", "-fPIC"] if output.endswith(".so") else []
    support.run(*compiler, "-D_GNU_SOURCE", "-O1", f"-I{support.ROOT}", f"-L{user.home}", *kind, "-o",
                user.home / output, *(SOURCES / f"{name}.c" for name in sources), *flags, "-ldl", umask=0o022)
    return user.home / output


def record(user: support.OrdinaryUser, *command: object,
           env: dict[str, str]) -> tuple[subprocess.CompletedProcess[str], Path]:
    """Records a command with --frames, and returns the result and the log."""
    log = Path(tempfile.mktemp(".fln", dir=user.home))
    return user.record("--frames", "-o", log, "--", *command, env=env), log
