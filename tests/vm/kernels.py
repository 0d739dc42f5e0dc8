"""Debian's kernels, and modules built against them, kept in ${XDG_CACHE_HOME:-~/.cache}/fenceline.

Packages come from the sources that this machine's apt is configured with. The package lists are
private, and nothing is installed. A cache entry appears whole or not at all and then never changes,
so any number of runs can share the cache. It is safe to delete between runs.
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

import support

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fenceline"
SLOW_S = 900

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


def _apt(arch, program, *args, **options):
    state = CACHE / f"apt-{arch}"
    with _locked(state.name):
        (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
        (state / "apt.conf").write_text(APT_CONFIG.format(state=state, arch=arch))
        return support.run(tool(program), "-c", state / "apt.conf", *args, status=None,
                           timeout=SLOW_S, **options)


@functools.cache
def _look_up(arch, *args):
    """apt-cache's answer, from fresh lists; without a network, from the last ones."""
    _update(arch)
    return _apt(arch, "apt-cache", *args).stdout


@functools.cache
def _update(arch):
    _apt(arch, "apt-get", "update")


def _field(arch, package, name):
    text = _look_up(arch, "show", "--no-all-versions", package)
    found = re.search(f"^{name}: (.*)", text, re.MULTILINE)
    return found[1] if found else missing(f"the package {package}:{arch} in apt's sources")


def unpacked(arch, *packages):
    """One tree with the files of these packages' current versions, without their dependencies."""
    versions = [f"{package}={_field(arch, package, 'Version')}" for package in packages]

    def fill(tree):
        result = _apt(arch, "apt-get", "download", *versions, cwd=tree)
        if result.returncode:
            missing(f"to download {packages[0]}: {result.stderr.strip()}")
        for deb in list(tree.glob("*.deb")):
            support.run(tool("dpkg-deb"), "-x", deb, tree, timeout=SLOW_S)
            deb.unlink()

    digest = hashlib.sha256(" ".join([arch, *versions]).encode()).hexdigest()[:12]
    return _cached(f"{packages[0]}-{digest}", fill)


def module_name(path):
    return Path(path).name.split(".")[0].replace("-", "_")


class Kernel:
    """The newest kernel of a series, such as "6.12", for a Debian architecture."""

    def __init__(self, series, arch="amd64"):
        pattern = rf"^linux-image-({re.escape(series)}\.\d+(?:-\d+|\+[\w.+]+)-{arch})-unsigned$"
        releases = re.findall(pattern, _look_up(arch, "pkgnames", "linux-image-"), re.MULTILINE)
        if not releases:
            missing(f"Debian's Linux {series} for {arch} in apt's sources")
        self.arch = arch
        self.release = max(releases, key=lambda text: [int(n) for n in re.findall(r"\d+", text)])
        tree = unpacked(arch, f"linux-image-{self.release}-unsigned")
        self.image = tree / "boot" / f"vmlinuz-{self.release}"
        self.modules = {module_name(path): path for path in tree.rglob("*.ko*")}
        self.built_in = set(map(module_name, next(tree.rglob("modules.builtin")).read_text().split()))

    def build_module(self, directory):
        """The .ko file of a directory in this repository that has a Kbuild file."""
        package = f"linux-headers-{self.release}"
        depends = _field(self.arch, package, "Depends")
        compiler = re.search(r"gcc-\d+", depends)[0]
        tool(compiler)
        tree = unpacked(self.arch, package, *re.findall(r"linux-(?:headers|kbuild)-[^ ,]+", depends))
        headers = tree / "usr" / "src" / package
        (common,) = headers.parent.glob("*-common")
        relative = directory.relative_to(support.ROOT)

        def fill(top):
            shutil.copytree(directory, top / relative)
            # The headers' own Makefile names /usr/src, so the common one is called directly.
            support.run(tool("make"), "-C", headers, "-f", common / "Makefile", f"M={top / relative}",
                        f"KCPPFLAGS=-I{top}", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules",
                        env={"PATH": os.environ["PATH"]}, timeout=SLOW_S)

        digest = hashlib.sha256(tree.name.encode())
        for path in sorted(directory.iterdir()):
            digest.update(path.name.encode() + path.read_bytes())
        entry = _cached(f"module-{self.release}-{digest.hexdigest()[:12]}", fill)
        (module,) = (entry / relative).glob("*.ko")
        return module
