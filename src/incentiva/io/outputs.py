"""Write what a user asked for, without destroying anything that Incentiva cannot reproduce."""

import contextlib
import hashlib
import itertools
import logging
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Protocol, Self

from incentiva.core.errors import IncentivaError
from incentiva.io.files import CACHE_FOLDER, Draft, sync_folder, write_file, writing

Notify = Callable[[str], None]
_REPLACED = "replaced"
# An output never takes the extension of another kind of file.
_TELLING_SUFFIXES = {
    ".csv",
    ".tsv",
    ".xlsx",
    ".html",
    ".htm",
    ".db",
    ".sqlite",
    ".sqlite3",
    ".toml",
    ".npz",
    ".py",
}
_LOG = logging.getLogger("incentiva")
_SQLITE_SIGNATURE = b"SQLite format 3\0"
_SQLITE_COMPANIONS = ("-wal", "-shm", "-journal")


class Origin(Protocol):
    """What files are made from, if it keeps all that went into the earlier ones."""

    @property
    def mark(self) -> str:
        """Names its present state."""

    def holds(self, mark: str) -> bool:
        """Whether it still has everything that it had at `mark`."""


class Outputs:
    """Some files, none of which appears before all are safely on disk.

    A file in the way is replaced if it is the same, or if it is exactly as Incentiva wrote it from an origin that
    still holds its data. Any other is moved to replaced/1, replaced/2 and so on beside it.
    """

    def __init__(self, notify: Notify = _LOG.warning) -> None:
        self._notify = notify
        self._cleanup = contextlib.ExitStack()
        self._drafts: list[Draft] = []
        self._in_the_way: list[Path] = []
        self._receipts: dict[Path, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def add(self, path: Path, content: bytes, origin: Origin | None = None) -> None:
        _refuse_database(path)
        self._drafts.append(self._cleanup.enter_context(Draft(path, content)))
        digest = hashlib.sha256(content).hexdigest()
        if origin:
            self._receipts[path] = f"{digest} {origin.mark}"
        if path.exists() and (old_digest := _digest(path)) != digest:
            written, mark = _receipt(path)
            if not (origin and written == old_digest and origin.holds(mark)):
                if os.path.isfile(blocker := Path(os.path.realpath(path)).with_name(_REPLACED)):
                    raise IncentivaError(
                        f"{path} must be moved aside, but {blocker} is a file: rename either"
                    )
                self._in_the_way.append(path)

    def publish(self) -> None:
        real = sorted(
            Path(os.path.realpath(path)) if path.is_symlink() else path for path in self._in_the_way
        )
        for folder, group in itertools.groupby(real, lambda path: path.parent):
            paths = list(group)
            aside, names = set_aside(paths, folder), ", ".join(path.name for path in paths)
            self._notify(
                f"Moved the earlier {names} to {aside}, because Incentiva could not make that again."
            )
        for draft in self._drafts:
            draft.publish()
        for path, receipt in self._receipts.items():
            # Without its receipt, a file is only moved aside when it need not be.
            with contextlib.suppress(OSError, IncentivaError):
                _receipt_file(path).parent.mkdir(parents=True, exist_ok=True)
                write_file(_receipt_file(path), receipt.encode())


def save(files: dict[Path, bytes], notify: Notify = _LOG.warning, origin: Origin | None = None) -> None:
    with Outputs(notify) as outputs:
        for path, content in files.items():
            outputs.add(path, content, origin)
        outputs.publish()


def check_output(path: Path, suffixes: Collection[str]) -> None:
    """Refuse, before any work is done, a place that cannot be written or the name of another kind of file."""
    _refuse_database(path)
    with Draft(path, b""):
        pass
    if path.suffix.lower() in _TELLING_SUFFIXES - set(suffixes):
        raise IncentivaError(
            f"{path} names another kind of file: choose one that ends in {' or '.join(suffixes)}"
        )


def make_folder(folder: Path) -> None:
    with writing(folder):
        if folder.exists() and not folder.is_dir():
            raise OSError("it is a file, where a folder is needed")
        folder.mkdir(parents=True, exist_ok=True)


def set_aside(paths: Iterable[Path], folder: Path) -> Path:
    """Move files to a new aside in `folder`, and return the aside."""
    replaced = folder / _REPLACED
    make_folder(replaced)
    with writing(replaced):
        for number in itertools.count(1):
            with contextlib.suppress(FileExistsError):
                (aside := replaced / str(number)).mkdir()
                break
    for path in paths:
        with writing(path):
            path.rename(aside / path.name)
    sync_folder(aside)
    return aside


def _refuse_database(path: Path) -> None:
    """Even moving one aside would break whoever uses it."""
    real = os.path.realpath(path)
    for name in {real, *map(real.removesuffix, _SQLITE_COMPANIONS)}:
        if os.path.isfile(name) and _is_database(name):
            raise IncentivaError(f"{path} is a database, and has been left as it is: choose another name")


def _is_database(name: str) -> bool:
    # Closing a file drops this process's locks on it, so a database that may be in use is not opened.
    if os.path.exists(f"{name}-shm"):
        return True
    with writing(Path(name)), open(name, "rb") as file:
        return file.read(len(_SQLITE_SIGNATURE)) == _SQLITE_SIGNATURE


def _digest(path: Path) -> str:
    with writing(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _receipt_file(path: Path) -> Path:
    return CACHE_FOLDER / "receipts" / hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:32]


def _receipt(path: Path) -> tuple[str, str]:
    """The digest of what Incentiva last wrote to `path`, and its origin's mark. Both are empty if unknown."""
    try:
        digest, _, mark = _receipt_file(path).read_text("ascii").partition(" ")
    except (OSError, ValueError):
        return "", ""
    return digest, mark
