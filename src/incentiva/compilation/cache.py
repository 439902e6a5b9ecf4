"""Machine code on disk, keyed by every source that could have gone into it.

Numba's own cache watches only the file of the function that was called, and its index can be crossed by
two processes that compile at once. Here each signature has one file, which is written atomically and sealed.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numba
import numpy as np
from numba.core import event, serialize, types
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from incentiva.compilation.linking import pack_draft, unpack_draft
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import is_builtin
from incentiva.io.files import CACHE_FOLDER, write_file

_PACKAGE = Path(__file__).parent.parent
_SEAL_BYTES = hashlib.sha256().digest_size
_UNUSED_SECONDS = 30 * 24 * 3600
_IMPORT = re.compile(rb"^\s*(?:from|import) (incentiva\.[\w.]+)", re.MULTILINE)
_TOOLCHAIN = repr(
    [sys.version, numba.__version__, np.__version__]
    + sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
)
# Read once, as the package is imported: this is the code that runs, whatever is saved over it later.
_SOURCES = {path: path.read_bytes() for path in _PACKAGE.rglob("*.py")}


@functools.cache
def package_digest() -> str:
    """The same wherever the same code is installed."""
    ordered = sorted(_SOURCES, key=lambda path: path.relative_to(_PACKAGE).as_posix())
    return hashlib.sha256(b"\0".join(_SOURCES[path].replace(b"\r", b"") for path in ordered)).hexdigest()


@functools.cache
def _files_behind(module: str) -> frozenset[Path]:
    """The files of a module and of all that it imports, at any depth. A package counts as a whole."""
    found: set[Path] = set()
    waiting = [module]
    while waiting:
        place = _PACKAGE.joinpath(*waiting.pop().split(".")[1:])
        for path in {*place.glob("*.py"), place.with_suffix(".py")} & _SOURCES.keys() - found:
            found.add(path)
            waiting += [name.decode() for name in _IMPORT.findall(_SOURCES[path])]
    return frozenset(found)


@functools.cache
def _files_behind_all(modules: frozenset[str]) -> list[Path]:
    return sorted(frozenset().union(*map(_files_behind, modules)), key=str)


def _seal(path: Path, code: bytes) -> bytes:
    """Damaged machine code would be run as it is. The name is included, so that a swap is damage too."""
    return hashlib.sha256(path.name.encode() + code).digest()


class DiskCache(NullCache):
    """The cache of one function. A damaged file, or a folder that cannot be used, only means compiling again."""

    _pack = staticmethod(CompileResult._reduce)
    _unpack = staticmethod(CompileResult._rebuild)

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def _sources(self, signature: tuple[types.Type, ...]) -> list[Path]:
        """Every file that the code depends on, or none if one of them is a user's, which is not watched."""
        owners = [self._function, *(cls for kind in signature for cls in getattr(kind, "classes", ()))]
        if not all(map(is_builtin, owners)):
            return []
        return _files_behind_all(frozenset(owner.__module__ for owner in owners))

    def _path(self, signature: tuple[types.Type, ...], codegen: Codegen, sources: list[Path]) -> Path:
        key = f"{_TOOLCHAIN} {codegen.magic_tuple()} {type(self).__name__} {self._function.__module__} {signature}"
        digest = hashlib.sha256(b"\0".join([key.encode(), *(_SOURCES[path] for path in sources)]))
        return CACHE_FOLDER / f"{self._function.__qualname__}-{digest.hexdigest()[:32]}.incentiva-code"

    def load_overload(self, sig: tuple[types.Type, ...], target_context: BaseContext) -> CompileResult | None:
        if not (sources := self._sources(sig)):
            return None
        path = self._path(sig, target_context.codegen(), sources)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        if seal != _seal(path, code):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        # Loading needs only the runtime. Numba's tables of all it can compile take half a second more.
        rtsys.initialize(target_context)
        return self._unpack(target_context, *pickle.loads(code))

    def save_overload(self, sig: tuple[types.Type, ...], cres: CompileResult) -> None:
        sources = self._sources(sig)
        with contextlib.suppress(OSError, IncentivaError):
            # A file that was edited and then imported late is not the one in the key.
            edited = any(path.read_bytes() != _SOURCES[path] for path in sources)
            if sources and not edited and not cres.library.has_dynamic_globals:
                _prepare_folder()
                path, code = self._path(sig, cres.codegen, sources), serialize.dumps(self._pack(cres))
                write_file(path, _seal(path, code) + code)


class DraftCache(DiskCache):
    """Keeps a function's drafts, which programs with other parts, a user's included, can then link."""

    _pack = staticmethod(pack_draft)
    _unpack = staticmethod(unpack_draft)


@functools.cache
def _prepare_folder() -> None:
    CACHE_FOLDER.mkdir(parents=True, exist_ok=True)
    for path in CACHE_FOLDER.glob("*.incentiva-code"):
        if time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def on_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever a function has to be compiled, as opposed to loaded."""

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            notify()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
