"""Runs the shell of docs/ci.md in a small repository, whose benchmark sleeps."""

import os
import re
import textwrap
import unittest

import support

PAGE = (support.ROOT / "docs" / "ci.md").read_text()
MAKEFILE = "benchmark: benchmark.sh\n\tinstall benchmark.sh benchmark\n"


def block(language, word=""):
    (text,) = [text for text in re.findall(rf"(?s)```{language}\n(.*?)```", PAGE) if word in text]
    return text


def scripts(recipe):
    """That for a merge request, and that for the main branch."""
    return [textwrap.dedent(text) for _, text in re.findall(r"(?m)^( +)(?:- |run: )\|\n((?:\1 +.*\n)+)", recipe)]


class Recipes(unittest.TestCase):
    def setUp(self):
        self.home = support.temp_dir(self)
        self.history = self.home / "history.db"
        (self.home / "fenceline.conf").write_text(block("conf"))
        (self.home / "Makefile").write_text(MAKEFILE)
        self.shell("git init -q")

    def shell(self, script, status=0, **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "MAKE"))}
        return support.run("sh", "-ec", script, cwd=self.home, status=status, env={
            **inherited, "PATH": f"{support.BUILD}:{os.environ['PATH']}", "HISTORY": str(self.history),
            "GIT_CONFIG_GLOBAL": os.devnull, "GITHUB_STEP_SUMMARY": str(self.home / "summary.md"), **variables}).stdout

    def commit(self, seconds):
        (self.home / "benchmark").unlink(missing_ok=True)
        (self.home / "benchmark.sh").write_text(f"#!/bin/sh\nexec sleep {seconds}\n")
        return self.shell("git add Makefile benchmark.sh; git -c user.name=t -c user.email=t@example.org "
                          "commit -q --allow-empty -m change; git rev-parse HEAD").strip()

    def check(self, recipe, commit_variable, base_variable):
        merge_request, main = scripts(recipe)
        base = self.commit(0.005)
        self.shell(main, **{commit_variable: base})
        self.assertTrue((self.home / "history.html").exists())
        self.commit(0.15)
        self.shell(merge_request, status=1, **{base_variable: base})
        self.assertEqual(support.query_value("SELECT count(*) FROM runs", self.history), 5)

    def test_github_actions(self):
        self.check(block("yaml", "runs-on"), "GITHUB_SHA", "BASE_SHA")
        self.assertIn("REGRESSED", (self.home / "summary.md").read_text())

    def test_gitlab_ci_and_a_comparison_with_its_history(self):
        self.check(block("yaml", "artifacts"), "CI_COMMIT_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA")
        self.assertIn("<failure", (self.home / "gate.xml").read_text())
        self.assertIn("REGRESSED", self.shell(block("sh"), status=1))
