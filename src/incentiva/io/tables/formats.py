"""Tell a file's format by its first bytes, and hold its name to that."""

import io
import re
import zipfile
from enum import Enum

from incentiva.core.errors import IncentivaError


class Format(Enum):
    TEXT = "text"
    JSON = "JSON"
    WORKBOOK = "a workbook"
    PARQUET = "Parquet"
    STATA = "Stata data"
    GZIP = "a gzip file"
    BZIP2 = "a bzip2 file"
    XZ = "an xz file"
    ZIP = "a zip file"


PACKED = (Format.GZIP, Format.BZIP2, Format.XZ, Format.ZIP)
# Not .xls, which many systems put on tab-separated text.
SUFFIXES = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), Format.WORKBOOK),
    **dict.fromkeys((".parquet", ".pq"), Format.PARQUET),
    ".json": Format.JSON,
    ".dta": Format.STATA,
    ".gz": Format.GZIP,
    ".bz2": Format.BZIP2,
    ".xz": Format.XZ,
    ".zip": Format.ZIP,
}
# Each is long enough that no row of column names begins with it.
_SIGNATURES = {
    rb"\xd0\xcf\x11\xe0": Format.WORKBOOK,
    rb"PAR1[\x00-\x08\x0e-\x1f]|PARE.*\x00": Format.PARQUET,
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": Format.STATA,
    rb"\x1f\x8b": Format.GZIP,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": Format.BZIP2,
    rb"\xfd7zXZ\x00": Format.XZ,
    rb"PK(\x03\x04|\x05\x06)": Format.ZIP,
}
_UNPACK = "unpack it first, or pack the table with gzip, bzip2, xz or zip"
_EXPORT = "export the table as CSV, Parquet or Stata"
_NOT_READ = {
    rb"\x28\xb5\x2f\xfd": ("a Zstandard file", _UNPACK),
    rb"\x04\x22\x4d\x18": ("an LZ4 file", _UNPACK),
    rb"\x1f\x9d": ("a Unix .Z file", _UNPACK),
    rb"\x5d\x00\x00.\x00": ("an LZMA file", _UNPACK),
    rb"7z\xbc\xaf": ("a 7-Zip archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb".{257}ustar(\x00|  \x00)": ("a tar archive", _UNPACK),
    rb"\$FL[23]@": ("an SPSS file", _EXPORT),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": ("a SAS file", _EXPORT),
    rb"(RD[XA][23]\n)?X\n\x00\x00\x00[\x02\x03]": ("an R data file", _EXPORT),
    rb"ARROW1\x00|FEA1\x00": ("an Arrow or Feather file", _EXPORT),
    rb"SQLite format 3\x00": ("an SQLite database", _EXPORT),
}
_START_BYTES = 512
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}


def format_of(name: str, suffix: str, content: bytes) -> Format:
    if not content:
        raise IncentivaError(f"{name} is empty")
    start, named = content[:_START_BYTES], SUFFIXES.get(suffix.lower(), Format.TEXT)
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return Format.WORKBOOK if kind is Format.ZIP and _is_workbook(content, named) else kind
    for signature, (what, remedy) in _NOT_READ.items():
        if re.match(signature, start, re.DOTALL):
            raise IncentivaError(f"{name} holds {what}, which cannot be read; {remedy}")
    if named in (Format.TEXT, Format.JSON):
        return named
    if re.search(rb"[\x00-\x08]", start):
        raise IncentivaError(f"{name} is damaged or is not {named.value}; get the file again, or {_EXPORT}")
    raise IncentivaError(
        f"{name} is not {named.value}, but text that begins {start.decode(errors='replace')[:40]!r}; "
        "if that is the table, rename it to .csv"
    )


def _is_workbook(content: bytes, named: Format) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return named is Format.WORKBOOK  # which decides the words of the refusal


def damaged(name: str, kind: Format, cause: BaseException | str) -> IncentivaError:
    detail = str(cause).partition("\n")[0][:200]
    return IncentivaError(f"{name} is {kind.value}, but cut short or damaged ({detail}); get the file again")
