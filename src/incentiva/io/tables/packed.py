"""Take one table out of a gzip, bzip2, xz or zip file."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from pathlib import PurePosixPath

from incentiva.core.errors import IncentivaError
from incentiva.io.tables.formats import SUFFIXES, Format, damaged
from incentiva.io.tables.sizes import check_unpacked
from incentiva.io.tables.table import listed

# More than this is measured before it is kept, so that a refusal takes little memory.
_KEPT_UNMEASURED = 1 << 26
_TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".dat", ".xls", *SUFFIXES}
_FILES_SHOWN = 10


def unpack(name: str, content: bytes, kind: Format, limit: int) -> tuple[str, str, bytes]:
    """The table's name in messages, its own suffix, and its bytes."""
    packed = io.BytesIO(content)
    try:
        if kind is Format.ZIP:
            return _from_zip(name, packed, limit)
        stream = (gzip if kind is Format.GZIP else bz2 if kind is Format.BZIP2 else lzma).open(packed)
        with stream:
            return name, PurePosixPath(PurePosixPath(name).stem).suffix, _within_limit(name, stream, limit)
    except IncentivaError:
        raise
    except (EOFError, OSError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise damaged(name, kind, error) from None
    except NotImplementedError as error:
        raise IncentivaError(f"{name} cannot be unpacked here ({error}); unpack it first") from None


def _within_limit(name: str, stream: io.BufferedIOBase, limit: int) -> bytes:
    start = stream.read(_KEPT_UNMEASURED)
    check_unpacked(name, size := stream.seek(limit + 1), limit)  # which stops at the end, and keeps nothing
    if size == len(start):
        return start
    stream.seek(0)
    return stream.read(size)


def _from_zip(name: str, packed: io.BytesIO, limit: int) -> tuple[str, str, bytes]:
    with zipfile.ZipFile(packed) as archive:
        member = _only_table(name, archive)
        if member.flag_bits & 1:
            raise IncentivaError(f"{name} is protected by a password; unpack it first")
        check_unpacked(name, member.file_size, limit)
        with archive.open(member) as stream:
            path = PurePosixPath(member.filename)
            return f"{name}/{path.name}", path.suffix, stream.read(member.file_size + 1)


def _only_table(name: str, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """A table may come with a codebook, and with the hidden files that macOS adds."""
    paths = {member: PurePosixPath(member.filename) for member in archive.infolist() if not member.is_dir()}
    files = [member for member, path in paths.items() if not path.name.startswith(".")]
    tables = [member for member in files if paths[member].suffix.lower() in _TABLE_SUFFIXES]
    if not files:
        raise IncentivaError(f"{name} is empty")
    if len(candidates := tables or files) > 1:
        names = listed([member.filename for member in candidates], _FILES_SHOWN)
        raise IncentivaError(
            f"{name} has several files that could be the table ({names}); unpack the right one"
        )
    return candidates[0]
