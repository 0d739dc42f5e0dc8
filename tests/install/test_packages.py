"""Each way to get Fenceline gives programs that do the whole job once the sources are gone.

The sources are built from a git URL by clang, and from the archive by gcc, with warnings as errors.
To save time, only the .debs are optimised. Under root, an ordinary user does all of it.
"""

import json
import os
import re
import shutil
import unittest

import support

STRICT = "CFLAGS=-O0 -Werror"
JOBS = f"-j{os.cpu_count()}"
PATH = "/usr/bin:/bin"


def as_user(*argv, env=None, **options):
    """With none of the variables of the make that runs the tests."""
    return user.run(*argv, env={"PATH": PATH, "HOME": str(user.home), **(env or {})}, timeout=600, **options)


def make(tree, *arguments, **options):
    """No step may warn: that holds the linker to it too."""
    result = as_user("make", "-s", JOBS, *arguments, cwd=tree, **options)
    if result.stderr:
        raise AssertionError(result.stderr)
    return result.stdout.split()


def clone(name, **options):
    as_user("git", "clone", "-q", f"file://{user.home}/origin", name, **options)
    return user.home / name


def unpack(archive, name):
    as_user("mkdir", name)
    as_user("tar", "-xf", archive, "-C", name)
    (tree,) = (user.home / name).iterdir()
    return tree


def setUpModule():
    """Makes a repository of the tree as it is now, committed or not."""
    global user
    support.require_tool("git")
    user = support.OrdinaryUser(Owner)
    unittest.addModuleCleanup(Owner.doClassCleanups)
    origin = user.home / "origin"
    shutil.copytree(support.ROOT, origin, ignore=shutil.ignore_patterns(".git", "build", "__pycache__"))
    support.run("chown", "-R", user.uid, origin)
    as_user("sh", "-c", "git init -q && git add . && git -c user.name=Test -c user.email= commit -qm Sources",
            cwd=origin)


class Owner(unittest.TestCase):
    """Holds the directory that all classes share."""


def tree_of(folder):
    return sorted((str(path.relative_to(folder)), path.is_symlink()) for path in folder.rglob("*"))


class Route(unittest.TestCase):
    def check_hook(self, recorder, hook, include=None):
        """A program that is built with the header reports through the hook that came with the recorder."""
        work = as_user("mktemp", "-d", "-p", user.home).stdout.strip()
        source = "#include <fenceline.h>\nint main(void) { fenceline_frame(); fenceline_frame(); return 0; }"
        as_user("cc", "-I", include or user.home / "origin/record/hook", "-x", "c", "-", input=source, cwd=work)
        self.assertIn(": 2 frames, ", as_user(recorder, "--frames", "--", "./a.out", cwd=work).stderr)
        self.assertIn(f"manifest is {hook}/vulkan/", as_user(recorder, "--check").stdout)
        self.assertEqual(tree_of(hook), tree_of(support.BUILD / "hook"))
        for manifest in hook.glob("vulkan/*/*.json"):
            self.assertTrue((manifest.parent / json.loads(manifest.read_text())["layer"]["library_path"]).is_file())

    def check_whole_job(self, prefix):
        """The prefix is not on PATH, and the analyzer is called through a link."""
        work = as_user("mktemp", "-d", "-p", user.home).stdout.strip()
        as_user("ln", "-s", prefix / "bin/fenceline", work)
        demo = user.copy(support.FIXTURES / "simulated-gpu.fln")

        def fenceline(*arguments, status=0):
            return as_user("./fenceline", *arguments, cwd=work, status=status).stdout

        fenceline("record", "-o", "run.fln", "-n", "installed", "--", "sleep", "0.1")
        fenceline("verify", "run.fln")
        self.assertIn("encoder", fenceline("report", demo, "--html", "run.html"))
        page = as_user("cat", "run.html", cwd=work).stdout
        self.assertIn((support.ROOT / "analyze/web/common.js").read_text().splitlines()[-2], page)
        fenceline("export", "run.fln", demo, "--sqlite", "runs.db", "--csv", "tables")
        self.assertIn(",installed,", as_user("cat", "tables/runs.csv", cwd=work).stdout)
        holders = json.loads(fenceline("query", "@gpu-holders", "runs.db", "--format", "json"))
        self.assertLessEqual({"game", "encoder"}, {row["process"] for row in holders})
        fenceline("compare", "--new", "run.fln", "--budget", "wall.time<=600s", "--html", "gate.html")
        fenceline("compare", "--new", demo, "--budget", "gpu.jobs<=1", status=1)
        self.assertTrue((prefix / "share/doc/fenceline/schemas/compare.schema.json").is_file())
        self.check_hook(prefix / "bin/fenceline-record", prefix / "lib/fenceline", prefix / "include")
        self.assertFalse((prefix / "share/vulkan").exists())


class FromGit(Route):
    @classmethod
    def setUpClass(cls):
        compiler = f"CC={support.require_tool('clang')}"
        tree = clone("checkout")
        # As on a target: pkg-config knows no SQLite, and its header is of no use.
        lacking = support.temp_dir(cls)
        lacking.chmod(0o755)
        (lacking / "sqlite3.h").write_text("#error SQLite is not installed\n")
        (lacking / "sqlite3.pc").write_text("Name: none\nDescription:\nVersion: 0\nRequires: no-sqlite\n")
        for path in lacking.iterdir():
            path.chmod(0o644)
        absent = {"CPATH": str(lacking), "PKG_CONFIG_PATH": str(lacking)}
        make(tree, "install-record", compiler, STRICT, "PREFIX=~/target", env=absent)
        cls.refusal = as_user("make", "all", cwd=tree, env=absent, status=2).stderr
        make(tree, "install", compiler, STRICT, "PREFIX=~/from git")
        shutil.rmtree(tree)

    def test_installed_programs_do_the_whole_job(self):
        self.check_whole_job(user.home / "from git")

    def test_the_recorder_installs_without_sqlite(self):
        self.assertEqual(os.listdir(user.home / "target/bin"), ["fenceline-record"])
        as_user("target/bin/fenceline-record", "-o", "target.fln", "--", "true")
        self.assertIn("make setup", self.refusal)
        self.check_hook(user.home / "target/bin/fenceline-record", user.home / "target/lib/fenceline")


class FromArchive(Route):
    @classmethod
    def setUpClass(cls):
        origin = user.home / "origin"
        cls.archive = origin / make(origin, "dist")[0]
        tree = unpack(cls.archive, "unpacked")
        make(tree, "install", "CC=gcc", STRICT, "PREFIX=/opt/fenceline", f"DESTDIR={user.home}/stage")
        cls.debs = []
        if shutil.which("dpkg-shlibdeps"):
            paths = make(tree, "deb", "CC=gcc", "CFLAGS=-g0 -Werror", env={"DEBEMAIL": "me@example.org"})
            cls.debs = [user.copy(tree / path) for path in paths]
        make(tree, "static", "CC=gcc", STRICT)
        cls.static = user.copy(tree / "build/static/fenceline-record")
        as_user("cp", "-a", tree / "build/static/hook", user.home)
        # The commands that docs/licences.md gives for passing on objects, and for linking them again.
        pack, cls.relink = re.findall(r"(?s)```sh\n(.*?)```", (tree / "docs/licences.md").read_text())[:2]
        as_user("sh", "-ec", pack, cwd=tree)
        user.copy(tree / "build/fenceline-record-objects.tar.gz")
        shutil.rmtree(tree)

    def test_installed_programs_do_the_whole_job(self):
        self.check_whole_job(user.home / "stage/opt/fenceline")

    def test_the_same_sources_give_the_same_archive(self):
        for tree in (clone("again", umask=0o077), unpack(self.archive, "repacked")):
            again = tree / make(tree, "dist", env={"TZ": "Asia/Tokyo"})[0]
            self.assertTrue(again.read_bytes() == self.archive.read_bytes(), f"{again} differs")

    def test_unpacked_debs_do_the_whole_job(self):
        support.require_tool("dpkg-shlibdeps")
        for deb in self.debs:
            as_user("dpkg-deb", "-x", deb, "debs")
        self.check_whole_job(user.home / "debs/usr")

    def test_only_the_analyzer_depends_on_sqlite(self):
        support.require_tool("dpkg-shlibdeps")
        recorder, analyzer = (as_user("dpkg-deb", "--field", deb).stdout for deb in self.debs)
        self.assertRegex(recorder, r"(?s)Package: fenceline-record\n.*Depends: [^\n]*libtracefs.*Recommends: libpfm4")
        self.assertNotIn("sqlite", recorder)
        self.assertRegex(analyzer, r"Depends: .*libsqlite3.*libarchive13.*fenceline-record \(= ")
        self.assertIn("Maintainer: Local build <me@example.org>", analyzer)
        for deb in self.debs:
            owners = {line.split()[1] for line in as_user("dpkg-deb", "--contents", deb).stdout.splitlines()}
            self.assertEqual(owners, {"root/root"})

    def test_the_static_recorder_needs_no_library(self):
        self.assertNotIn("INTERP", as_user("readelf", "--segments", self.static).stdout)
        as_user(self.static, "-o", "static.fln", "--", "true")
        as_user("stage/opt/fenceline/bin/fenceline", "verify", "static.fln")

    def test_the_static_recorder_finds_the_hook_beside_it(self):
        self.check_hook(self.static, user.home / "hook")

    def test_the_static_recorder_can_be_linked_again(self):
        work = as_user("mktemp", "-d", "-p", user.home).stdout.strip()
        as_user("sh", "-ec", f"cp ../fenceline-record-objects.tar.gz .\n{self.relink}", cwd=work)
        as_user("./fenceline-record", "-o", "run.fln", "--", "true", cwd=work)

    def test_the_static_recorder_finds_the_user_of_sudo_in_the_files(self):
        support.require_root()
        if support.run("unshare", "-m", "true", status=None).returncode:
            self.skipTest("needs a mount namespace")
        etc = support.temp_dir(self)
        (etc / "passwd").write_text("root:x:0:0::/root:/bin/sh\nplayer:x:4001:4002::/home/player:/bin/sh\n")
        (etc / "group").write_text("own:x:4002:player\nvideo:x:4003:a,player\nother:x:4004:players\n")
        script = 'mount --bind passwd /etc/passwd && mount --bind group /etc/group && exec "$@"'
        result = support.run("unshare", "-m", "sh", "-c", script, "sh", self.static, "--no-defaults", "-e", "task-clock",
                             "--", "sh", "-c", "echo $USER $HOME; id -G", cwd=etc,
                             env={"PATH": PATH, "SUDO_UID": "4001", "SUDO_GID": "4002"})
        self.assertEqual(result.stdout, "player /home/player\n4002 4003\n")
