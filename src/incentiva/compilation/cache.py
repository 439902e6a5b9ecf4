"""Machine code on disk, keyed by every source that could have gone into it.

Numba's own cache watches only the file of the function that was called, and its index can be crossed by
two processes that compile at once. Here each signature has one file, which is written atomically.
"""

import contextlib
import hashlib
import os
import pickle
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import event, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

_PACKAGE = Path(__file__).parent.parent
# These folders sit above the compiled core: nothing in them is compiled, or imported by what is.
_NEVER_COMPILED = {"studies", "campaigns", "reports", "cli"}
_UNUSED_SECONDS = 30 * 24 * 3600


def _source_digest() -> str:
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {np.__version__}".encode())
    digest.update(repr(sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))).encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        relative = path.relative_to(_PACKAGE)
        if relative.parts[0] not in _NEVER_COMPILED:
            digest.update(relative.as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:24]


_DIGEST = _source_digest()
_ROOT = Path(os.environ.get("INCENTIVA_CACHE") or platformdirs.user_cache_dir("incentiva"))
_FOLDER = _ROOT / f"code-{_DIGEST}"


def is_builtin(thing: Any) -> bool:
    """Whether a class or function is covered by the digest."""
    return str(thing.__module__).startswith("incentiva.")


class DiskCache(NullCache):
    """The cache of one function. A folder that cannot be used only means compiling again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        # A user's source is not in the digest, so code that contains it is never stored.
        if not is_builtin(self._function) or any(getattr(kind, "has_own_code", False) for kind in signature):
            return None
        key = f"{self._function.__module__} {signature} {codegen.magic_tuple()}"
        return _FOLDER / f"{self._function.__qualname__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        path = self._path(sig, target_context.codegen())
        if path is None:
            return None
        try:
            stored = pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        # Loading needs only the runtime. Numba's tables of all it can compile take half a second more.
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *stored)

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self._path(sig, cres.codegen)
        # Sources edited since the import may differ from the code that was just compiled.
        if path is None or cres.library.has_dynamic_globals or _source_digest() != _DIGEST:
            return
        with contextlib.suppress(OSError):
            if not _FOLDER.exists():
                _FOLDER.mkdir(parents=True, exist_ok=True)
                _drop_old_code()
            draft = path.with_name(uuid.uuid4().hex)
            draft.write_bytes(serialize.dumps(cres._reduce()))
            draft.replace(path)


def _drop_old_code() -> None:
    for folder in _ROOT.glob("code-" + "[0-9a-f]" * len(_DIGEST)):
        if time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def on_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever a function has to be compiled, as opposed to loaded."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            notify()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
