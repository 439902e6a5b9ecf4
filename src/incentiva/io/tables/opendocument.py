"""Prepare the sheets of an .ods file for Calamine, which fills the whole used range of each."""

import io
import re
import zipfile
from xml.sax.saxutils import unescape

import numpy as np

from incentiva.io.tables.worksheets import Prepared, repacked

CONTENT_PART = "content.xml"
_MOST_ROWS = 1 << 24  # of any spreadsheet program
_TABLE = re.compile(rb'<table:table\s[^>]*?table:name="([^"]*)".*?</table:table>', re.DOTALL)
_ROW = re.compile(rb"<table:table-row(?=[\s/>])([^>]*+)(?:(?<=/)>|>(.*?)</table:table-row>)", re.DOTALL)
_REPEATS = re.compile(rb'number-rows-repeated="([0-9]{1,9})"')
_LONG_RUN = re.compile(rb'number-rows-repeated="[0-9]{4}')


def without_long_gaps(content: bytes) -> Prepared:
    """Each run of empty rows becomes one row."""
    rows: dict[str, np.ndarray | None] = {}

    def shorten(table: re.Match[bytes]) -> bytes:
        runs: list[range] = [range(1)]

        def close_gap(row: re.Match[bytes]) -> bytes:
            repeats, first = _REPEATS.search(row[1]), runs[-1].stop
            count = int(repeats[1]) if repeats else 1
            is_filled = b"office:value" in (row[2] or b"") or b"<text:p" in (row[2] or b"")
            runs.append(range(first if is_filled else first + count - 1, first + count))
            return row[0] if is_filled else b"<table:table-row><table:table-cell/></table:table-row>"

        shortened = _ROW.sub(close_gap, table[0])
        title = unescape(table[1].decode(errors="replace"), {"&apos;": "'", "&quot;": '"'})
        is_possible = sum(map(len, runs)) <= _MOST_ROWS
        rows[title] = np.array([number for run in runs[1:] for number in run]) if is_possible else None
        return shortened

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not _LONG_RUN.search(xml := archive.read(CONTENT_PART)):
            return Prepared(content, rows)
        return Prepared(repacked(archive, {CONTENT_PART: _TABLE.sub(shorten, xml)}), rows)
