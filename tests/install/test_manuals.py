"""Help, manual pages and completions, as `make install` leaves them; and what `make uninstall` leaves."""

import re
import sys
import unittest

import support
from install import shells

COMMANDS = ("record", "report", "export", "query", "compare", "runs", "convert", "verify", "pcm-raw")


def make(*arguments, **options):
    return support.run("make", "-C", support.ROOT, f"BUILD={support.BUILD}", *arguments, **options)


def options_of(command):
    rows = re.findall(r"(?m)^ +(-.*?)  ", support.fenceline(command, "--help").stdout)
    return [name for row in rows for name in re.findall(r"(?:^|, )(-[-\w]+)", row)]


class Help(unittest.TestCase):
    def test_both_programs_give_the_version_of_the_makefile(self):
        version = re.search(r"VERSION := (.*)", (support.ROOT / "Makefile").read_text())[1]
        for flag in ("--version", "-V"):
            self.assertEqual(support.fenceline(flag).stdout, f"fenceline {version}\n")
            self.assertEqual(support.record(flag).stdout, f"fenceline-record {version}\n")

    def test_every_command_has_help_with_examples(self):
        self.assertIn("\nExamples:\n  ", support.fenceline("--help").stdout)
        for command in COMMANDS:
            text = support.fenceline(command, "--help").stdout
            self.assertRegex(text, rf"\nExamples:\n  (sudo )?fenceline.{command} ")
            self.assertEqual(support.fenceline("help", command).stdout, text)

    def test_help_for_an_unknown_command_is_an_error(self):
        self.assertIn("no command 'raport'", support.fenceline("help", "raport", status=2).stderr)

    def test_pages_and_completions_follow_the_help(self):
        support.run(sys.executable, support.ROOT / ".packaging/manuals.py", support.BUILD, "--check")


class Uninstall(unittest.TestCase):
    def test_only_what_was_installed_is_removed(self):
        stage = support.temp_dir(self) / "a stage's root"
        place = (f"DESTDIR={stage}", "PREFIX=/opt/my tools")
        stranger = stage / "opt/my tools/bin/fenceline-mine"
        make("install", *place, umask=0o077)
        for path in stage.rglob("*"):
            self.assertEqual(path.stat().st_mode & 0o066, 0o044, path)
        stranger.touch()
        make("uninstall", *place)
        self.assertEqual([path for path in stage.rglob("*") if not path.is_dir() or "fenceline" in path.name],
                         [stranger])

    def test_a_prefix_that_cannot_be_written_names_the_remedy(self):
        (blocked := support.temp_dir(self) / "file").touch()
        self.assertIn("choose another PREFIX", make("install", f"PREFIX={blocked}", status=2).stderr)


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = support.temp_dir(cls) / "my prefix"
        make("install", f"PREFIX={cls.prefix}")
        cls.cwd = cls.prefix.parent / "work"
        (cls.cwd / "tables").mkdir(parents=True)
        (cls.cwd / "table.fln").touch()

    def test_pages_are_clean_and_hold_every_option(self):
        mandoc = support.require_tool("mandoc")
        for command in COMMANDS:
            page = self.prefix / "share/man/man1" / ("fenceline-record.1" if command == "record" else "fenceline.1")
            self.assertEqual(support.run(mandoc, "-Tlint", "-Wwarning", page).stdout, "")
            text = re.sub(".\b", "", support.run(mandoc, "-Tascii", page).stdout)
            if command != "record":
                text = re.search(rf"(?ms)^   fenceline {command} .*?Examples:", text)[0]
            for option in options_of(command):
                self.assertRegex(text, rf" {option}\b")

    def test_the_manual_finds_its_pictures_and_schemas(self):
        docs = self.prefix / "share/doc/fenceline"
        for name in ("README.md", "docs/report.png", "schemas/compare.schema.json", "schemas/fleet/duckdb.sql"):
            self.assertEqual((docs / name).read_bytes(), (support.ROOT / name).read_bytes())

    def test_the_unit_is_the_documented_one(self):
        unit = (self.prefix / "lib/systemd/system/fenceline-record.service").read_text()
        self.assertIn(f"```ini\n{unit}```", (support.ROOT / "docs/flight-recorder.md").read_text())

    def check_completion(self, shell):
        cases = {
            "fenceline rep": "fenceline report",
            "fenceline --vers": "fenceline --version",
            "fenceline report table.": "fenceline report table.fln",
            "fenceline report --htm": "fenceline report --html",
            "fenceline report --sql": "fenceline report --sql",
            "fenceline export --csv tab": "fenceline export --csv tables",
            "fenceline export --name table.": "fenceline export --name table.",
            "fenceline query @gpu-h": "fenceline query @gpu-holders",
            "fenceline query --show @tre": "fenceline query --show @trend",
            "fenceline compare --format ju": "fenceline compare --format junit",
            "fenceline compare --format=ma": "fenceline compare --format=markdown",
            "fenceline record -o table.": "fenceline record -o table.fln",
            "fenceline-record --keep-l": "fenceline-record --keep-last",
            "fenceline-record -- sha256su": "fenceline-record -- sha256sum",
        }
        for command in COMMANDS:
            options = options_of(command)
            for option in options:
                if len(option) > 3 and sum(other.startswith(option[:-1]) for other in options) == 1:
                    cases[f"fenceline {command} {option[:-1]}"] = f"fenceline {command} {option}"
        self.assertGreater(len(cases), 90)
        completed = [line.rstrip("/=") for line in shell(self.prefix, list(cases), self.cwd)]
        self.assertEqual({typed: line for typed, line in zip(cases, completed, strict=True) if line != cases[typed]}, {})

    def test_bash_completes(self):
        self.check_completion(shells.bash)

    def test_zsh_completes(self):
        self.check_completion(shells.zsh)

    def test_fish_completes(self):
        self.check_completion(shells.fish)
