import os
import shutil
import subprocess
import sys
from pathlib import Path

import incentiva

PROGRAM = """
from incentiva.bandits import UCB
from incentiva.compilation import on_compile
compiled = []
with on_compile(lambda: compiled.append(1)):
    bandit = UCB(2, 10)
    bandit.update(0, 1.0)
print(bandit.ranking.leader, bool(compiled))
"""


def python(program, **environment):
    command = [sys.executable, "-B", "-c", program]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


def test_code_is_kept_until_any_source_changes(tmp_path):
    package = tmp_path / "incentiva"
    shutil.copytree(Path(incentiva.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    files = set(package.rglob("*"))
    where = {"PYTHONPATH": str(tmp_path), "INCENTIVA_CACHE": str(tmp_path / "cache")}
    assert python(PROGRAM, **where) == "1 True"
    assert python(PROGRAM, **where) == "1 False"
    assert set(package.rglob("*")) == files, "an installation may be read-only"

    callee = package / "bandits" / "ranking.py"
    callee.write_text(callee.read_text().replace("self.winners[1], ", "77, "))
    assert python(PROGRAM, **where) == "77 True"


def test_damage_means_compiling_again(tmp_path):
    program = PROGRAM.replace("bool(compiled)", "len(compiled)")
    where = {"INCENTIVA_CACHE": str(tmp_path)}
    from_nothing = python(program, **where)
    whole = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert len(whole) > 1

    def overwritten(content, block):
        start = len(content) // 4
        return content[:start] + block + content[start + len(block) :]

    contents = list(whole.values())
    damaged = {
        "zeroed": [overwritten(content, bytes(512)) for content in contents],
        "flipped": [overwritten(content, bytes([content[len(content) // 4] ^ 1])) for content in contents],
        "truncated": [content[:-1] for content in contents],
        "emptied": [b""] * len(contents),
        "swapped": contents[1:] + contents[:1],
    }
    for damage, contents in damaged.items():
        for path, content in zip(whole, contents):
            path.write_bytes(content)
        assert python(program, **where) == from_nothing, damage
    assert python(program, **where) == "1 0"


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert python(PROGRAM, INCENTIVA_CACHE=str(tmp_path / "file" / "cache")) == "1 True"


def test_importing_and_asking_for_help_load_nothing_heavy():
    program = "import sys, incentiva.cli; print({'numpy', 'numba', 'rich'} & set(sys.modules))"
    assert python(program) == "set()"
