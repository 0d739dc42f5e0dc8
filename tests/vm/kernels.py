"""Debian's kernels, and modules built against them, kept in ${XDG_CACHE_HOME:-~/.cache}/fenceline.

Packages come from the sources that this machine's apt is configured with. The current kernel comes
from the backports of the next Debian release, on the same mirror. The package lists are private,
and nothing is installed. A cache entry appears whole or not at all and then never changes, so any
number of runs can share the cache. It is safe to delete between runs.
"""

import contextlib
import fcntl
import functools
import hashlib
import os
import re
import shutil
import unittest
from pathlib import Path
from typing import NamedTuple

import support

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fenceline"
SLOW_S = 900
# Backports keep a series for a few months only. Once this one is gone, the newest stands in for it.
CURRENT = "7.3"
NEXT_RELEASE = "trixie"

# The hooks are cleared because they act on the machine's own package cache.
APT_CONFIG = """
Dir::State::Lists "{state}/lists";
Dir::State::status "/dev/null";
Dir::Cache "{state}";
Dir::Cache::pkgcache "pkgcache.bin";
APT::Architecture "{arch}";
#clear APT::Architectures;
APT::Architectures {{ "{arch}"; }};
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""
OWN_SOURCES_CONFIG = """
Dir::Etc::SourceList "{state}/sources.list";
Dir::Etc::SourceParts "/dev/null";
"""
SOURCE = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {mirror} {suite} main\n"
WRAPPER = """#!/bin/sh
libraries=$(dirname "$0")/{libraries}
exec "$libraries/{loader}" --library-path "$libraries" "$0.elf" "$@"
"""


class Archive(NamedTuple):
    """The packages for one architecture: of a Debian release, or else of this machine's sources."""

    arch: str
    release: str = ""


def missing(what):
    """Skips the test, except in CI, where the rig must run."""
    if os.environ.get("CI") == "true":
        raise AssertionError(f"needs {what}")
    raise unittest.SkipTest(f"needs {what}")


def tool(name, group="vm"):
    """The path of an installed program."""
    path = shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")
    return path or missing(f"{name}; see `.ci/install-packages {group}`")


@contextlib.contextmanager
def _locked(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _cached(name, fill):
    """The cache's directory `name`, which fill(directory) makes if it is not there yet."""
    entry, partial = CACHE / name, CACHE / f"{name}.partial"
    with _locked(name):
        if not entry.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(entry)
    return entry


def _mirror(arch):
    """Where this machine gets Debian's main archive. The security archive has another label."""
    _update(Archive(arch))
    found = _apt(Archive(arch), "apt-get", "indextargets", "--format", "$(REPO_URI)",
                 "Origin: Debian", "Label: Debian").stdout.split()
    return found[0] if found else missing("a Debian mirror in apt's sources")


def _state(archive):
    return CACHE / "-".join(filter(None, ["apt", *archive]))


def _apt(archive, program, *args, **options):
    state = _state(archive)
    config = APT_CONFIG + (OWN_SOURCES_CONFIG if archive.release else "")
    with _locked(state.name):
        (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
        (state / "apt.conf").write_text(config.format(state=state, arch=archive.arch))
        return support.run(tool(program), "-c", state / "apt.conf", *args, status=None,
                           timeout=SLOW_S, **options)


@functools.cache
def _look_up(archive, *args):
    """apt-cache's answer, from fresh lists; without a network, from the last ones."""
    _update(archive)
    return _apt(archive, "apt-cache", *args).stdout


@functools.cache
def _update(archive):
    if archive.release:
        mirror, state = _mirror(archive.arch), _state(archive)
        with _locked(state.name):
            state.mkdir(exist_ok=True)
            (state / "sources.list").write_text("".join(
                SOURCE.format(mirror=mirror, suite=archive.release + suffix)
                for suffix in ("", "-backports")))
    _apt(archive, "apt-get", "update")


def _field(archive, package, name):
    text = _look_up(archive, "show", "--no-all-versions", package)
    found = re.search(f"^{name}: (.*)", text, re.MULTILINE)
    return found[1] if found else missing(f"the package {package}:{archive.arch} in apt's sources")


def _run_with_own_libc(tree):
    """A later release's modpost and objtool need its C library, so a script starts each with that."""
    for program in list(tree.glob("usr/lib/linux-kbuild-*/**/*.real-*")):
        (loader,) = tree.glob("usr/lib/*-linux-gnu/ld-linux-*")
        program.rename(f"{program}.elf")
        program.write_text(WRAPPER.format(libraries=os.path.relpath(loader.parent, program.parent),
                                          loader=loader.name))
        program.chmod(0o755)


def unpacked(arch, *packages, release=""):
    """One tree with the files of these packages' current versions, without their dependencies."""
    archive = Archive(arch, release)
    versions = [f"{package}={_field(archive, package, 'Version')}" for package in packages]

    def fill(tree):
        result = _apt(archive, "apt-get", "download", *versions, cwd=tree)
        if result.returncode:
            missing(f"to download {packages[0]}: {result.stderr.strip()}")
        for deb in list(tree.glob("*.deb")):
            support.run(tool("dpkg-deb"), "-x", deb, tree, timeout=SLOW_S)
            deb.unlink()
        if release:
            _run_with_own_libc(tree)

    digest = hashlib.sha256(" ".join([arch, *versions]).encode()).hexdigest()[:12]
    return _cached(f"{packages[0]}-{digest}", fill)


def module_name(path):
    return Path(path).name.split(".")[0].replace("-", "_")


def newest(names, pattern, series):
    """The newest release of a series among package names; the pattern's group is the release."""
    releases = re.findall(f"^{pattern}$", names, re.MULTILINE)
    wanted = [release for release in releases if release.startswith(f"{series}.")]
    return max(wanted or (releases if series == CURRENT else []), default=None,
               key=lambda text: [int(n) for n in re.findall(r"\d+", text)])


class Kernel:
    """The newest kernel of a series, such as "6.12" or CURRENT, for a Debian architecture."""

    def __init__(self, series, arch="amd64"):
        self.arch = arch
        self._archive = Archive(arch, NEXT_RELEASE if series == CURRENT else "")
        # Later releases have the kernel and its modules in packages of their own.
        packages = (["linux-binary-unsigned-{}", "linux-modules-{}", "linux-base-{}"]
                    if self._archive.release else ["linux-image-{}-unsigned"])
        self.release = newest(_look_up(self._archive, "pkgnames", "linux-"),
                              packages[0].format(rf"(\d+\.\d+\.\d+(?:-\d+|\+[\w.+]+)-{arch})"), series)
        if not self.release:
            missing(f"Debian's Linux {series} for {arch} in apt's sources")
        tree = self._unpacked(*(package.format(self.release) for package in packages))
        self.image = next(tree.rglob("vmlinuz*"))
        self.modules = {module_name(path): path for path in tree.rglob("*.ko*")}
        self.built_in = set(map(module_name, next(tree.rglob("modules.builtin")).read_text().split()))

    def _unpacked(self, *packages):
        return unpacked(self.arch, *packages, release=self._archive.release)

    def build_module(self, directory):
        """The .ko file of a directory in this repository that has a Kbuild file."""
        package = f"linux-headers-{self.release}"
        depends = _field(self._archive, package, "Depends")
        packages = re.findall(r"linux-(?:base|headers|kbuild)-[^ ,]+", depends)
        settings = ["CONFIG_DEBUG_INFO_BTF_MODULES="]
        if self._archive.release:
            # This machine's compiler is older than the kernel's, and lacks one of its options.
            packages.append("libc6")
            settings += [f"CC={tool('gcc')}", "CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT="]
        else:
            tool(re.search(r"gcc-\d+", depends)[0])
        tree = self._unpacked(package, *packages)
        headers = tree / "usr" / "src" / package
        (common,) = headers.parent.glob("*-common")
        relative = directory.relative_to(support.ROOT)

        def fill(top):
            shutil.copytree(directory, top / relative)
            # The headers' own Makefile names /usr/src, so the common one is called directly.
            support.run(tool("make"), "-j2", "-C", headers, "-f", common / "Makefile", f"M={top / relative}",
                        f"KBUILD_OUTPUT={headers}", f"KCPPFLAGS=-I{top}", *settings, "modules",
                        env={"PATH": os.environ["PATH"]}, timeout=SLOW_S)

        digest = hashlib.sha256(tree.name.encode())
        for path in sorted(directory.iterdir()):
            digest.update(path.name.encode() + path.read_bytes())
        entry = _cached(f"module-{self.release}-{digest.hexdigest()[:12]}", fill)
        (module,) = (entry / relative).glob("*.ko")
        return module
