"""What a recorder that runs as root must not do for others, and what each capability allows."""

import os
import shutil
import stat
import unittest

import support


class PrivilegeTest(unittest.TestCase):
    def setUp(self):
        support.require_root()
        self.dir = support.temp_dir(self)
        self.log = self.dir / "run.fln"


class PlantedLinks(PrivilegeTest):
    def setUp(self):
        super().setUp()
        self.victim = self.dir / "victim"
        self.victim.write_text("precious")
        self.victim.chmod(0o644)

    def record(self, *args, **options):
        """As under sudo, where the log is also given away."""
        env = {**os.environ, "SUDO_UID": str(support.NOBODY), "SUDO_GID": str(support.NOBODY)}
        result = support.record("-o", self.log, *args, "--", "true", env=env, **options)
        status = self.victim.stat()
        self.assertEqual((self.victim.read_bytes(), status.st_uid, stat.S_IMODE(status.st_mode)),
                         (b"precious", 0, 0o644))
        return result

    def test_link_to_a_file_a_fifo_or_nothing_is_refused(self):
        fifo = self.dir / "fifo"
        os.mkfifo(fifo)
        reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        for target in ("victim", "fifo", "absent"):
            with self.subTest(target):
                self.log.unlink(missing_ok=True)
                self.log.symlink_to(target)
                self.assertIn("symbolic link", self.record(status=125).stderr)
        self.assertEqual(os.read(reader, 1), b"")
        self.assertFalse((self.dir / "absent").exists())

    def test_hard_link_is_not_written_through(self):
        os.link(self.victim, self.log)
        self.record()
        self.assertFalse(self.log.samefile(self.victim))

    def test_link_in_place_of_the_old_log_is_not_followed(self):
        self.log.write_text("earlier")
        (self.dir / "run.fln.old").symlink_to("victim")
        self.record()
        self.assertEqual((self.dir / "run.fln.old").read_text(), "earlier")


class Inheritance(PrivilegeTest):
    def test_command_gets_no_descriptor_with_every_source_open(self):
        support.require_tracefs()
        probe = ("ls", "/proc/self/fd")
        for mode in ((), ("--keep-last", "1s")):
            with self.subTest(mode):
                result = support.record("-o", self.log, "--keep-root", "--sched", "-a", *mode,
                                        "--", *probe)
                self.assertEqual(result.stdout, support.run(*probe).stdout)

    def test_dumps_are_for_their_owner_only(self):
        support.record("-o", self.log, "--keep-last", "1s", "--", "true", umask=0)
        self.assertEqual({stat.S_IMODE(path.stat().st_mode) for path in self.dir.iterdir()}, {0o600})


class BorrowedIdentity(PrivilegeTest):
    def test_setuid_and_setgid_copies_refuse_to_run(self):
        # The copies belong to nobody and root runs them, so they never grant anything.
        def run_copy(program, mode, *args, **options):
            copy = shutil.copy(program, self.dir / f"{mode:o}-{os.path.basename(program)}")
            os.chown(copy, support.NOBODY, support.NOBODY)
            os.chmod(copy, mode)
            return support.run(copy, *args, **options)

        for mode, which in ((0o4750, "-u"), (0o2750, "-g")):
            with self.subTest(which):
                if int(run_copy(support.require_tool("id"), mode, which).stdout) != support.NOBODY:
                    self.skipTest("set-id bits have no effect here")
                # LeakSanitizer cannot inspect a set-id process, and changes its exit status.
                result = run_copy(support.RECORDER, mode, "-o", self.log, "--", "echo", "ran",
                                  status=None)
                self.assertIn("refusing to run setuid or setgid", result.stderr)
                self.assertNotEqual(result.returncode, 0)
                self.assertEqual(result.stdout, "")
                self.assertFalse(self.log.exists())
