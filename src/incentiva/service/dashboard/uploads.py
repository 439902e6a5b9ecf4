"""An uploaded file. Between its check and its confirmation it travels in the page, so no server keeps it."""

import base64
import contextlib
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from incentiva.core.errors import IncentivaError
from incentiva.io.tables import size_limit

MOST_MEGABYTES = 20
MOST_BYTES = MOST_MEGABYTES * 10**6
TOO_LARGE = f"The limit for a file is {MOST_MEGABYTES} MB. Split it, and upload the parts one at a time."
#: Of a form that carries a file: base64 adds a third.
MOST_FORM_BYTES = MOST_BYTES * 3 // 2
# Starlette takes a megabyte in a field.
_PART = 500_000
# File systems take 255 bytes, and a character has up to four.
_LONGEST_NAME = 60


def safe_name(name: str) -> str:
    """One that every file system takes, and that leads to no other folder."""
    return re.sub(r'[\x00-\x1f\x7f/\\:*?"<>|]', "_", name)[-_LONGEST_NAME:].strip(". ") or "file"


class Upload(NamedTuple):
    name: str
    content: bytes

    def packed(self) -> list[str]:
        text = base64.urlsafe_b64encode(zlib.compress(self.content, 1)).decode()
        return [text[first : first + _PART] for first in range(0, len(text), _PART)]

    @staticmethod
    def unpacked(name: str, parts: Sequence[str]) -> "Upload":
        """One that is too large is cut off just past the limit."""
        unpacker = zlib.decompressobj()
        with contextlib.suppress(ValueError, zlib.error):
            content = unpacker.decompress(base64.urlsafe_b64decode("".join(parts)), MOST_BYTES + 1)
            if unpacker.eof or len(content) > MOST_BYTES:
                return Upload(name, content)
        raise IncentivaError("The file did not arrive whole. Choose it again.")

    @contextlib.contextmanager
    def as_file(self) -> Iterator[Path]:
        """Under its own name, as far as that is safe, because messages name it and its ending tells its format."""
        with tempfile.TemporaryDirectory(prefix="incentiva-upload-") as folder:
            (path := Path(folder, safe_name(self.name))).write_bytes(self.content)
            with size_limit(MOST_BYTES):
                yield path
