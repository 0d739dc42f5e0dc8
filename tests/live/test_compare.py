"""compare on real recordings, and the CI recipes that release 0.1.0 documented."""

import json
import os
import re
import shlex
import textwrap
import unittest

import support
from support import standin


class Recordings(unittest.TestCase):
    def test_a_workload_does_not_regress_against_itself_and_does_against_a_slower_build(self):
        home = support.temp_dir(self)
        builds = {"base": 10_000, "same": 10_000, "slower": 11_000}
        with standin.probes():
            for number in range(5):
                for build, duration_us in builds.items():
                    (home / build).mkdir(exist_ok=True)
                    support.record("-o", home / build / f"{number}.fln", "--", standin.PROGRAM,
                                   "--name", "game", "--jobs", 20, "--rate", 80, "--duration-us", duration_us,
                                   "--next", "--name", "compositor", "--jobs", 5, "--rate", 20, "--duration-us", 200)

        def compare(new, status):
            # The median, since a busy test machine stretches a few of the stand-in's sleeps.
            return json.loads(support.fenceline("compare", "--base", home / "base", "--new", home / new,
                                                "--gate", "gpu.exec.p50", "--format", "json", status=status).stdout)

        self.assertNotEqual(compare("same", None)["verdict"], "regressed")
        (gate,) = compare("slower", 1)["gates"]
        self.assertAlmostEqual(gate["change"], 0.10, delta=0.04)
        self.assertEqual(gate["process"]["name"], "game")


class Recipes(unittest.TestCase):
    """Runs the shell of each recipe, with the stand-in GPU for a benchmark."""

    def setUp(self):
        self.home = support.temp_dir(self)
        page = (support.FIXTURES / "v1" / "ci-recipes.md").read_text()
        self.blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.S)
        (self.home / "fenceline.conf").write_text(self.block("conf", ""))
        (self.home / "bin").mkdir()
        self.script("bin/sudo", 'exec "$@"')
        probes = standin.probes()
        probes.__enter__()
        self.addCleanup(probes.__exit__, None, None, None)

    def block(self, language, word):
        (text,) = [text for kind, text in self.blocks if kind == language and word in text]
        return text

    def script(self, name, text):
        (self.home / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.home / name).chmod(0o755)

    def job(self, recipe, duration_us, status, **variables):
        self.script("benchmark", shlex.join([str(standin.PROGRAM), "--name", "game", "--jobs", "9", "--rate", "200",
                                             "--duration-us", str(duration_us)]))
        (shell,) = re.findall(r"^( +)(?:- |run: )\|\n((?:\1 +.*\n)+)", recipe, re.M)
        path = f"{self.home}/bin:{support.BUILD}:{os.environ['PATH']}"
        support.run("sh", "-ec", textwrap.dedent(shell[1]), cwd=self.home, status=status,
                    env={**os.environ, "PATH": path, "HISTORY": str(self.home / "history.db"), **variables})

    def check(self, recipe, branch, **variables):
        self.job(recipe, 3000, 0, **{branch: "main"}, **variables)
        self.assertEqual(support.query_value("SELECT count(*) FROM runs", self.home / "history.db"), 5)
        self.job(recipe, 6000, 1, **{branch: "feature"}, **variables)
        self.assertEqual(support.query_value("SELECT count(*) FROM runs", self.home / "history.db"), 5)

    def test_github_actions(self):
        self.check(self.block("yaml", "runs-on"), "GITHUB_REF_NAME", GITHUB_SHA="abc",
                   GITHUB_STEP_SUMMARY=str(self.home / "summary.md"))
        self.assertIn("REGRESSED", (self.home / "summary.md").read_text())

    def test_gitlab_ci(self):
        self.check(self.block("yaml", "artifacts"), "CI_COMMIT_REF_NAME", CI_COMMIT_SHA="abc")
        self.assertIn("<failure", (self.home / "gate.xml").read_text())
