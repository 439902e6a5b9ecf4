"""Where a campaign's files may be written, and which of them it may replace."""

import contextlib
import hashlib
import os
from pathlib import Path

import polars as pl

from incentiva.campaigns.storage.database import Database
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.core.errors import IncentivaError
from incentiva.io.files import FilePath, user_path
from incentiva.io.outputs import Origin, check_output, make_folder
from incentiva.io.tables.writing import TABLE_SUFFIXES, check_table_name, frame_bytes


class _Origin:
    """A file replaces only one of its own kind, from the same database."""

    def __init__(self, ledger: Ledger, role: str) -> None:
        self._ledger, self._prefix = ledger, hashlib.sha256(os.fsencode(role)).hexdigest()
        self.mark = self._prefix + ledger.mark

    def holds(self, mark: str) -> bool:
        return mark.startswith(self._prefix) and self._ledger.holds(mark.removeprefix(self._prefix))


class CampaignFiles:
    def __init__(self, database: Database) -> None:
        self._database = database

    def origin(self, ledger: Ledger, kind: str) -> Origin:
        return _Origin(ledger, f"{kind} of {self._database.file or self._database.name}")

    def checked(self, out: FilePath, suffixes: tuple[str, ...], source: object = None) -> Path:
        target = user_path(out)
        if str(out).endswith(os.sep):
            raise IncentivaError(f"{out} cannot be written: it names a folder")
        for role, path in (("the database", self._database.file), ("the input", source)):
            with contextlib.suppress(OSError):
                if isinstance(path, str | Path) and target.samefile(user_path(path)):
                    raise IncentivaError(f"{out} is {role}, and would be overwritten: choose another name")
        check_output(target, suffixes)
        return target

    def table(self, out: FilePath, source: object = None) -> Path:
        check_table_name(target := self.checked(out, TABLE_SUFFIXES, source))
        return target

    def payout(self, out: FilePath, number: int) -> Path:
        return self.table(os.fspath(out).replace("{number}", str(number)))

    def exported(self, out: FilePath, tables: dict[str, pl.DataFrame]) -> dict[Path, bytes]:
        first = user_path(out)
        if not first.suffix or first.is_dir():
            make_folder(first)
            first /= "ledger.csv"
        paths = [first if name == "offers" else first.with_stem(f"{first.stem}-{name}") for name in tables]
        return {self.table(path): frame_bytes(path, table) for path, table in zip(paths, tables.values())}
