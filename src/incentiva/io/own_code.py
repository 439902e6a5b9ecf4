"""Load the classes that a settings file names as "file.py:Name" or "package.module:Name"."""

import hashlib
import importlib
import re
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from incentiva.core.errors import IncentivaError, describe_failure
from incentiva.core.names import suggestion
from incentiva.io.files import user_path

_REFERENCE = re.compile(r"(?P<place>.+\.py|[\w.]+):(?P<name>[A-Za-z_]\w*)")
_KEYS_THAT_NAME_PARTS = {"type", "bandit", "agent", "rewards", "menus"}


def with_own_code(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A copy of a scenario's table, with what each reference names in its place.

    A `file` or a `start` is taken to be relative to `folder`.
    """
    loaded = {}
    for key, value in table.items():
        if isinstance(value, dict):
            value = with_own_code(value, folder)
        elif (
            key in _KEYS_THAT_NAME_PARTS and isinstance(value, str) and (found := _REFERENCE.fullmatch(value))
        ):
            value = _load(found["place"], found["name"], folder)
        elif key in ("file", "start") and isinstance(value, str):
            value = folder / user_path(value)
        loaded[key] = value
    return loaded


def anchored(table: Mapping[str, object], folder: Path) -> dict[str, object]:
    """A copy of a table whose references to files hold wherever it is read later."""
    copy = dict(table)
    for key, value in table.items():
        if isinstance(value, Mapping):
            copy[key] = anchored(value, folder)
        elif key in _KEYS_THAT_NAME_PARTS and is_reference(value) and ".py:" in str(value):
            copy[key] = str((folder / user_path(str(value))).absolute())
    return copy


def names_code(table: Mapping[str, object]) -> bool:
    return any(
        names_code(value)
        if isinstance(value, Mapping)
        else key in _KEYS_THAT_NAME_PARTS and is_reference(value)
        for key, value in table.items()
    )


def is_reference(value: object) -> bool:
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value))


def _load(place: str, name: str, folder: Path) -> Any:
    # As for a script, the scenario's folder is where its imports are looked for.
    sys.path.insert(0, str(folder))
    try:
        module = (
            _run_file(folder / user_path(place)) if place.endswith(".py") else importlib.import_module(place)
        )
    except Exception as error:
        raise IncentivaError(f"cannot load {place}: {describe_failure(error)}") from error
    finally:
        sys.path.remove(str(folder))
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise IncentivaError(f"{place} defines no {name!r}{suggestion(name, public)}")
    return getattr(module, name)


def _run_file(path: Path) -> types.ModuleType:
    source = path.read_bytes()
    # Named after its content, so that an edited file is never mistaken for the one loaded before.
    name = f"own_{path.stem}_{hashlib.sha256(source).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
