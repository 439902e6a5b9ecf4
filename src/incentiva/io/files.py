"""The one way to write a file: a reader, or a crash, finds all of it or none."""

import contextlib
import functools
import os
import stat
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import platformdirs

from incentiva.core.errors import IncentivaError

FilePath = str | os.PathLike[str]
CACHE_FOLDER = Path(
    os.environ.get("INCENTIVA_CACHE") or platformdirs.user_cache_dir("incentiva")
).expanduser()
_DRAFT_SUFFIX = ".incentiva-draft"
# No command holds a draft for this long, so an older one was left by a process that was killed.
_ABANDONED_SECONDS = 600


def user_path(path: FilePath) -> Path:
    """A path as a user means it. Shells leave the ~ of --out=~/x.csv, and Python has no shell."""
    return Path(os.path.expanduser(path))


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into one that names `path`."""
    try:
        yield
    except OSError as error:
        hint = "; if it is open in Excel, close it" if isinstance(error, PermissionError) else ""
        raise IncentivaError(f"{path} cannot be written: {error.strerror or error}{hint}") from None


class Draft:
    """New content for `path`, on disk but out of sight until it is published.

    All that can run out of space or lack a permission happens when it is made. On Linux it has no name until
    then, so a kill leaves nothing behind.
    """

    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self._target = Path(os.path.realpath(path))  # so that a link stays a link
        self._name = self._target.with_name(f".{uuid.uuid4().hex}{_DRAFT_SUFFIX}")
        with writing(path), contextlib.ExitStack() as self._cleanup:
            old_mode = self._old_mode()
            self._cleanup.callback(self._name.unlink, missing_ok=True)
            self._file = self._cleanup.enter_context(open(self._create(old_mode or 0o666), "wb", buffering=0))
            if old_mode is not None and os.chmod in os.supports_fd:
                os.chmod(self._file.fileno(), old_mode)
            rest = memoryview(content)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
            self._cleanup = self._cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            self._cleanup.close()

    def publish(self) -> None:
        with writing(self.path):
            if not self._name.exists():
                # Python follows the link in /proc only when it is given a folder, which here goes unused.
                descriptor = self._file.fileno()
                os.link(f"/proc/self/fd/{descriptor}", self._name, src_dir_fd=descriptor)
            self._file.close()
            self._name.replace(self._target)
        sync_folder(self._target.parent)

    def _old_mode(self) -> int | None:
        try:
            mode = self._target.stat().st_mode
        except FileNotFoundError:
            if not self._target.parent.is_dir():
                raise OSError("its folder does not exist") from None
            return None
        if not stat.S_ISREG(mode):
            raise OSError("it is a folder" if stat.S_ISDIR(mode) else "it is not an ordinary file")
        return stat.S_IMODE(mode)

    def _create(self, mode: int) -> int:
        _sweep(self._target.parent)
        if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
            with contextlib.suppress(OSError):  # Not every file system has files without a name.
                return os.open(self._target.parent, os.O_TMPFILE | os.O_WRONLY, mode)
        return os.open(self._name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), mode)


def write_file(path: Path, content: bytes) -> None:
    """Replace a file that is Incentiva's own. One that a user names goes through `outputs`."""
    with Draft(path, content) as draft:
        draft.publish()


def sync_folder(folder: Path) -> None:
    """Make a new name outlast a power cut, where the system has a way to."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@functools.cache
def _sweep(folder: Path) -> None:
    with contextlib.suppress(OSError):
        for draft in folder.glob(f".*{_DRAFT_SUFFIX}"):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()
