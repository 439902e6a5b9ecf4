"""Store nested named tuples of arrays and plain values as two arrays of bytes, without a pickle."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_ALIGNMENT = 16


def packed(record: object) -> dict[str, np.ndarray]:
    content = bytearray()

    def describe(value: object) -> object:
        if isinstance(value, np.ndarray):
            content.extend(bytes(-len(content) % _ALIGNMENT))
            start = len(content)
            content.extend(value.tobytes())
            return {"array": [value.dtype.str, value.shape, start]}
        if isinstance(value, tuple | list):
            items = [describe(item) for item in value]
            return {type(value).__name__: items} if hasattr(value, "_fields") else items
        return value.item() if isinstance(value, np.generic) else value

    outline = json.dumps(describe(record)).encode()
    return {"outline": np.frombuffer(outline, np.uint8), "content": np.frombuffer(content, np.uint8)}


def unpacked(arrays: Mapping[str, np.ndarray], kinds: Iterable[type]) -> Any:
    """Only the named tuples among `kinds` can be made. Lists come back as tuples."""
    content, known = arrays["content"], {kind.__name__: kind for kind in kinds}

    def build(value: Any) -> object:
        if isinstance(value, list):
            return tuple(map(build, value))
        if not isinstance(value, dict):
            return value
        ((name, parts),) = value.items()
        if name == "array":
            dtype, shape, start = parts
            return np.frombuffer(content, dtype, int(np.prod(shape)), start).reshape(shape).copy()
        return known[name](*map(build, parts))

    return build(json.loads(arrays["outline"].tobytes()))
