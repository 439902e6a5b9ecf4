"""What makes two studies the same one: their settings, data and code, and the package's own."""

import contextlib
import functools
import hashlib
import inspect
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType

import cloudpickle
import numpy as np

from incentiva.compilation.cache import package_digest
from incentiva.core.parts import is_builtin
from incentiva.io.files import user_path
from incentiva.studies.imports import imported_code
from incentiva.studies.study import Study

_DEEPEST = 12
_LONGEST_LISTED = 200


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def describe(thing: object, depth: int = 0) -> object:
    """`thing` as JSON values. What is too large to list stands as a digest."""
    inner = functools.partial(describe, depth=depth + 1)
    if isinstance(thing, str | int | float | None):
        return thing
    if isinstance(thing, np.ndarray | np.generic):
        return (
            thing.tolist()
            if thing.size <= _LONGEST_LISTED
            else f"array {thing.shape} {_digest(thing.tobytes())}"
        )
    if isinstance(thing, Path):
        return f"{thing.name} {_digest(thing.read_bytes())}"
    if depth > _DEEPEST or inspect.ismodule(thing) or inspect.ismethod(thing):
        return type(thing).__name__
    if isinstance(thing, Mapping):
        return _describe_mapping(thing, depth)
    if isinstance(thing, list | tuple):
        return list(map(inner, thing))
    if isinstance(thing, functools.partial):
        return inner([thing.func, thing.args, thing.keywords])
    if isinstance(thing, type) or inspect.isfunction(thing):
        return (
            thing.__qualname__ if is_builtin(thing) else f"{thing.__qualname__} {_code_digest(thing, depth)}"
        )
    state = thing.__getstate__()
    if not isinstance(state, dict):
        return _digest(cloudpickle.dumps(thing))
    # The package's private attributes are caches.
    public = {
        name: value for name, value in state.items() if not (is_builtin(type(thing)) and name.startswith("_"))
    }
    return {"type": inner(type(thing))} | _describe_mapping(public, depth + 1)


def _describe_mapping(mapping: Mapping[str, object], depth: int) -> dict[str, object]:
    return {
        str(key): describe(
            user_path(value) if key == "start" and isinstance(value, str) else value, depth + 1
        )
        for key, value in mapping.items()
    }


def _code_digest(code: type | FunctionType, depth: int) -> str:
    """Of its file, its compiled form, the plain values that it refers to, and all that its module imports."""
    members = (
        [m for cls in code.__mro__ if not is_builtin(cls) for m in vars(cls).values()]
        if isinstance(code, type)
        else [code]
    )
    parts: list[object] = [member for member in members if isinstance(member, int | float)]
    for function in (inspect.unwrap(member) for member in members if inspect.isfunction(member)):
        body = function.__code__
        used = [*body.co_consts, *map(function.__globals__.get, body.co_names), function.__defaults__]
        with contextlib.suppress(ValueError):  # A cell may be empty.
            used += [cell.cell_contents for cell in function.__closure__ or ()]
        plain = [value for value in used if isinstance(value, str | int | float | list | tuple | np.ndarray)]
        parts += [body.co_code.hex(), body.co_names, describe(plain, depth + 4)]
    with contextlib.suppress(OSError, TypeError, KeyError):
        parts.append(inspect.getsource(sys.modules[code.__module__]))
    if module := sys.modules.get(code.__module__):
        parts.append(imported_code(module))
    return _digest(json.dumps(parts).encode())


def fingerprint(study: Study, description: object) -> str:
    return _digest(json.dumps([description, study.points, package_digest()]).encode())
