"""Prepare the sheets of an .xlsx file for Calamine, which sees no formulas and fills the whole used range."""

import io
import posixpath
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from incentiva.io.tables.cells import NOT_CALCULATED

WORKBOOK_PART = "xl/workbook.xml"
_SMALL_RANGE = 1_000_000  # cells, which take 40 MB
_SPARSE = 3  # places for each filled cell, beyond which closing the gaps pays
_HOPELESS = 50  # and beyond which what is left is no table
_PLACE = rb"\$?([A-Z]{1,3})\$?([0-9]{1,7})"
_OWN_PLACE = re.compile(rb"""(?<=\sr=["'])""" + _PLACE)


class Prepared(NamedTuple):
    content: bytes
    # For each sheet whose gaps were closed, its rows' own numbers. None if it is too scattered even so.
    rows: dict[str, np.ndarray | None]


def prepared(content: bytes, titles: Collection[str]) -> Prepared:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        book = ElementTree.fromstring(archive.read(WORKBOOK_PART))
        # Libraries that cannot calculate ask Excel to, and Excel withdraws the request when it saves.
        unsure = any(part.get("fullCalcOnLoad") in ("1", "true") for part in book.iterfind("{*}calcPr"))
        changed, rows = {}, {}
        for title, part in _sheet_parts(archive, book):
            if title in titles:
                sheet = _Markup(original := archive.read(part))
                sheet.mark_uncalculated(unsure)
                if sheet.may_be_sparse() and (places := sheet.places()) is not None:
                    rows[title] = sheet.close_gaps(places)
                if sheet.xml is not original:
                    changed[part] = sheet.xml
        return Prepared(repacked(archive, changed) if changed else content, rows)


def repacked(archive: zipfile.ZipFile, changed: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        for part in dict.fromkeys(archive.namelist()):
            copy.writestr(part, changed.get(part) or archive.read(part))
    return content.getvalue()


def _sheet_parts(archive: zipfile.ZipFile, book: ElementTree.Element) -> Iterator[tuple[str, str]]:
    parts = {part.lower(): part for part in archive.namelist()}
    links = ElementTree.fromstring(archive.read(parts["xl/_rels/workbook.xml.rels"]))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        path = posixpath.normpath(posixpath.join("/xl", targets.get(link, "")))
        if part := parts.get(path[1:].lower()):
            yield sheet.get("name", ""), part


def _position(letters: bytes, digits: bytes) -> tuple[int, int]:
    """The row and the column, from 1."""
    column = 0
    for letter in letters:
        column = 26 * column + letter - ord("A") + 1
    return int(digits), column


def _letters(column: int) -> bytes:
    before, last = divmod(column - 1, 26)
    return (_letters(before) if before else b"") + bytes([ord("A") + last])


def _place_of(cell: re.Match[bytes]) -> tuple[int, int]:
    """Zeros for a cell that merely follows the one before."""
    found = _OWN_PLACE.search(cell["attributes"])
    return _position(*found.groups()) if found else (0, 0)


class _Markup:
    """One sheet's XML. It is searched and not parsed, so that an ordinary sheet costs next to nothing."""

    def __init__(self, xml: bytes) -> None:
        self.xml = xml
        root = re.search(rb"<(\w+:|)worksheet\b", xml)
        self._prefix = root[1] if root else b""
        self._cell = self._pattern(rb"<~c(?P<attributes>(?:\s[^>]*+)?)(?<!/)>(?P<body>.*?)</~c>")

    def _pattern(self, pattern: bytes) -> re.Pattern[bytes]:
        """In which ~ stands for the prefix that the sheet's tags have, if any."""
        return re.compile(pattern.replace(b"~", self._prefix), re.DOTALL)

    def mark_uncalculated(self, unsure: bool) -> None:
        """A formula has no result, or the 0 that stands in for one where no formula in its column has another."""
        formula = self._pattern(rb"<~f\b(?:[^>]*/>|[^<]*</~f>)")
        suspect = self._pattern(
            formula.pattern + rb"(?!\s*<~v>" + (rb"(?!0<)" if unsure else b"") + rb"[^<])"
        )
        if not suspect.search(self.xml):
            return
        result = self._pattern(rb"<~v\b[^>]*>([^<]*)")
        spill = re.compile(rb"""\sref=["']%s:%s""" % (_PLACE, _PLACE))
        lacking: set[int] = set()
        stand_ins: dict[int, int] = {}
        calculated: set[int] = set()
        spills: dict[int, int] = {}  # the last row that an array formula fills in each column
        for cell in self._cell.finditer(self.xml):
            found = formula.search(cell["body"])
            if not (found or spills):
                continue
            row, column = _place_of(cell)
            if not found and row > spills.get(column, -1):
                continue
            if found and b"array" in found[0] and (area := spill.search(found[0])):
                last_row, last_column = _position(*area.groups()[2:])
                spills |= dict.fromkeys(range(column, last_column + 1), last_row)
            saved = result.search(cell["body"])
            if not saved or not (saved[1].strip() or re.search(rb"""\st=["']str""", cell["attributes"])):
                lacking.add(cell.start())
            elif unsure and saved[1] in (b"0", b""):
                stand_ins[cell.start()] = column
            else:
                calculated.add(column)
        lacking.update(start for start, column in stand_ins.items() if column not in calculated)
        marked = b'<~c%s t="str"><~v>%s</~v></~c>'.replace(b"~", self._prefix)

        def mark(cell: re.Match[bytes]) -> bytes:
            if cell.start() not in lacking:
                return cell[0]
            return marked % (re.sub(rb"""\st=["']\w*.""", b"", cell["attributes"]), NOT_CALCULATED.encode())

        if lacking:
            self.xml = self._cell.sub(mark, self.xml)

    def may_be_sparse(self) -> bool:
        declared = self._pattern(rb"<~dimension ref=.[A-Z0-9$]+:" + _PLACE).search(self.xml)
        if not declared:
            return True
        rows, columns = _position(*declared.groups())
        filled = self.xml.count(b"</%sc>" % self._prefix)
        return rows * columns > max(_SMALL_RANGE, _SPARSE * filled)

    def places(self) -> np.ndarray | None:
        """The row and the column of each filled cell, unless there is no need or no way to move them."""
        places = np.fromiter(map(_place_of, self._cell.finditer(self.xml)), np.dtype((np.int64, 2)))
        if not len(places) or not places.all():
            return None
        return places if places.max(axis=0).prod() > max(_SMALL_RANGE, _SPARSE * len(places)) else None

    def close_gaps(self, places: np.ndarray) -> np.ndarray | None:
        """Leave one empty row or column of each run, as that may set a title apart. Returns the rows' numbers."""
        rows, columns = (np.setdiff1d(np.union1d(used, used - 1), [0]) for used in places.T)
        if len(rows) * len(columns) > max(_SMALL_RANGE, _HOPELESS * len(places)):
            return None
        letters = [_letters(column + 1) for column in range(len(columns))]
        moved = zip(np.searchsorted(columns, places[:, 1]), np.searchsorted(rows, places[:, 0]) + 1)

        def move(cell: re.Match[bytes]) -> bytes:
            column, row = next(moved)
            return _OWN_PLACE.sub(b"%s%d" % (letters[column], row), cell[0], 1)

        self.xml = self._pattern(rb"<~dimension\b[^>]*/>").sub(b"", self._cell.sub(move, self.xml), 1)
        return rows
