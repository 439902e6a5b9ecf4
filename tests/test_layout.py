"""Imports run one way through the package."""

import ast
from pathlib import Path

import incentiva

PACKAGE = Path(incentiva.__file__).parent
ROWS = [
    {"core"},
    {"io"},
    {"compilation", "tables"},
    {"primitives"},
    {"bandits", "geometry", "choice"},
    {"fitting"},
]
ROWS += [
    {"principals", "agents"},
    {"simulation", "evaluation"},
    {"studies", "campaigns"},
    {"reports"},
    {"api"},
    {"service"},
    {"cli"},
]
ROWS += [{"__init__", "__main__"}]


def imports_by_folder():
    found = {}
    for path in PACKAGE.rglob("*.py"):
        folder = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("incentiva."):
                found.setdefault(folder, set()).update({node.module.split(".")[1]} - {folder})
    return found


def row(folder):
    return next(index for index, folders in enumerate(ROWS) if folder in folders)


def test_a_folder_imports_only_from_rows_above_it():
    found = imports_by_folder()
    assert [(one, other) for one in found for other in found[one] if row(other) >= row(one)] == []


def test_every_public_name_exists_and_is_in_the_reference():
    reference = (Path(__file__).parent.parent / "docs" / "api.md").read_text("utf-8")
    assert [
        name for name in incentiva.__all__ if getattr(incentiva, name) is None or f"`{name}" not in reference
    ] == []
