"""Everything that a user's module imports, at any depth, so that a change in any of it is noticed."""

import ast
import functools
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple

_INSTALLED = (*map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")), sys.base_prefix)


class _Import(NamedTuple):
    name: str
    #: Inside a function, so that it may or may not have run yet.
    is_late: bool


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED) or "-packages" in file


def imported_code(root: ModuleType) -> dict[str, str]:
    """A digest for each module that `root` leads to. Another installed package stands as its version."""
    package, file = root.__name__.partition(".")[0], _file_of(root.__name__, [])
    folders = [str(file.parent)] if file else []
    waiting = list(_imports_of(file, root.__package__ or "", False) if file else _held_by(root))
    found: dict[_Import, str] = {}
    while waiting:
        name, is_late = each = waiting.pop()
        top = name.partition(".")[0]
        if each in found or top == "incentiva" or top in sys.builtin_module_names:
            continue
        loaded = None if is_late else sys.modules.get(name)
        if (path := _file_of(name, folders)) is None:
            continue
        found[each] = hashlib.sha256(path.read_bytes()).hexdigest()
        if is_installed(str(path)) and top != package:
            found[each] += str(vars(loaded).get("__version__")) if loaded else ""
            continue
        # Python keeps running the code that it first imported, whatever the file now says.
        found[each] += _in_memory(loaded) if loaded else ""
        waiting += _imports_of(path, name if path.stem == "__init__" else name.rpartition(".")[0], is_late)
    return {f"{name} {is_late}": digest for (name, is_late), digest in sorted(found.items())}


def _file_of(name: str, folders: list[str]) -> Path | None:
    """Without importing anything."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None:
        places = [*folders, *sys.path]
        for part in name.split("."):
            if (spec := PathFinder.find_spec(part, places)) is None:
                return None
            file, places = spec.origin, list(spec.submodule_search_locations or ())
    return Path(file) if file and Path(file).is_file() else None


def _held_by(module: ModuleType) -> Iterator[_Import]:
    """A notebook has no file to read, but its names show where they came from.

    Installed packages are left out, or importing one in a later cell would make it another study.
    """
    for value in list(vars(module).values()):
        name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        if isinstance(name, str) and name != module.__name__ and not is_installed(str(_file_of(name, []))):
            yield _Import(name, False)


def _imports_of(path: Path, package: str, is_late: bool) -> Iterator[_Import]:
    for level, name, in_function in _statements(path.read_bytes()):
        parts = [*(package.rsplit(".", level - 1)[0].split(".") if level else ()), *name.split(".")]
        parts = [part for part in parts if part and part != "*"]
        yield from (_Import(".".join(parts[: end + 1]), is_late or in_function) for end in range(len(parts)))


@functools.lru_cache(maxsize=1024)
def _statements(source: bytes) -> list[tuple[int, str, bool]]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # A compiled extension, or a file that is being edited.
        return []
    late = {inner for node in nodes if isinstance(node, ast.FunctionDef) for inner in ast.walk(node)}
    return [
        (getattr(node, "level", 0), f"{getattr(node, 'module', None) or ''}.{alias.name}", node in late)
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


def _in_memory(module: ModuleType) -> str:
    """Of its functions, methods and constants."""
    classes = [v for v in vars(module).values() if isinstance(v, type) and v.__module__ == module.__name__]
    members = [v for owner in (module, *classes) for name, v in vars(owner).items() if name != "__file__"]
    outlines = [_outline(inspect.unwrap(v).__code__ if inspect.isfunction(v) else v) for v in members]
    return hashlib.sha256(repr([each for each in outlines if each is not None]).encode()).hexdigest()


def _outline(value: object) -> object:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _outline(value.co_consts)
    if isinstance(value, tuple):
        return [_outline(item) for item in value]
    return value if isinstance(value, int | float | str) else None
