"""Save and restore the fields of a `Compiled` object and its parts, as plain arrays."""

from collections.abc import Iterator, Mapping

import numpy as np

from incentiva.compilation.objects import Compiled, parts_of
from incentiva.core.parts import is_builtin


def is_plain(root: Compiled) -> bool:
    """Whether it is made of the package's own classes, whose fields say all there is to say."""
    values = [value for part in parts_of(root) for value in (part, *part.__getstate__().values())]
    return all(
        isinstance(value, int | float | np.ndarray | np.generic) or is_builtin(type(value))
        for value in values
    )


def _fields(part: Compiled, path: str, seen: set[int]) -> Iterator[tuple[str, Compiled, str]]:
    seen.add(id(part))
    for name, value in part.__getstate__().items():
        if not isinstance(value, Compiled):
            yield path + name, part, name
        elif id(value) not in seen:
            yield from _fields(value, f"{path}{name}.", seen)


def saved(root: Compiled) -> dict[str, np.ndarray]:
    return {path: np.array(getattr(part, name)) for path, part, name in _fields(root, "", set())}


def restore(root: Compiled, state: Mapping[str, np.ndarray]) -> None:
    """Compiled code trusts its fields, so a state of another shape is refused before anything is changed."""
    own = saved(root)
    if any(
        path not in state or (state[path].shape, state[path].dtype) != (a.shape, a.dtype)
        for path, a in own.items()
    ):
        raise ValueError(f"this is not the state of such a {type(root).__name__}")
    for path, part, name in _fields(root, "", set()):
        if own[path].ndim:
            getattr(part, name)[...] = state[path]
        else:
            setattr(part, name, state[path].item())
