"""Every page's examples run, in order, in an empty folder.

A block whose first line is a comment with a file name is saved under that name. Other Python blocks are
run, and so are the `incentiva` and `python` commands in shell blocks.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|toml|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, command):
    shutil.copytree(ROOT / "examples", "examples")
    names = {"__name__": "example"}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if file := re.match(r"# (\S+\.(py|toml))\n", text):
            Path(file[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "sh":
            for program, line in re.findall(r"^(incentiva|python) (.*)", text, re.MULTILINE):
                if program == "python":
                    subprocess.run([sys.executable, *shlex.split(line, comments=True)], check=True)
                    continue
                arguments, _, target = line.partition(" > ")
                printed = command(*shlex.split(arguments, comments=True))
                if target:
                    Path(target.split()[0]).write_text(printed, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_runs_the_readmes_test_command():
    line = next(line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if "bin/pytest" in line)
    assert line in (ROOT / ".ci" / "run").read_text()
