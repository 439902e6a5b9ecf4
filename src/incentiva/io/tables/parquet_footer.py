"""Measure a Parquet file by its footer. Polars does not tell the sizes, and unpacks whole row groups."""

import io

from incentiva.io.tables.sizes import CELL_BYTES

# The footer is in Thrift's compact encoding, which has these types.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
_FIXED_BYTES = {_TRUE: 0, _FALSE: 0, _BYTE: 1, _DOUBLE: 8}
_LONG_LIST = 15
# Field numbers, from the file through its row groups and their columns to each column's description.
_VALUES, _UNPACKED_BYTES = (4, 1, 3, 5), (4, 1, 3, 6)


def declared_size(content: bytes) -> int:
    """The larger of what its pages unpack to and what its values count as. Fails with ValueError."""
    length = int.from_bytes(content[-8:-4], "little")
    try:
        totals = _Footer(content[-8 - length : -8]).totals
    except (IndexError, OverflowError, RecursionError):
        raise ValueError("its footer is incomplete") from None
    return max(totals[_UNPACKED_BYTES], totals[_VALUES] * CELL_BYTES)


class _Footer:
    def __init__(self, content: bytes) -> None:
        self._read = io.BytesIO(content).read
        self.totals: dict[tuple[int, ...], int] = {_VALUES: 0, _UNPACKED_BYTES: 0}
        self._walk(_STRUCT, ())

    def _walk(self, kind: int, path: tuple[int, ...]) -> None:
        if kind in _FIXED_BYTES:
            if len(self._read(_FIXED_BYTES[kind])) < _FIXED_BYTES[kind]:
                raise IndexError
        elif kind in (_I16, _I32, _I64):
            number = self._unsigned() >> 1  # the lowest bit is the sign
            if path in self.totals:
                self.totals[path] += number
        elif kind == _BINARY:
            self._read(self._unsigned())
        elif kind in (_LIST, _SET):
            count, item = divmod(self._read(1)[0], 16)
            for _ in range(self._unsigned() if count == _LONG_LIST else count):
                self._walk(_BYTE if item in (_TRUE, _FALSE) else item, path)
        elif kind == _STRUCT:
            field = 0
            while head := self._read(1)[0]:
                step, item = divmod(head, 16)
                field = field + step if step else self._unsigned() >> 1
                self._walk(item, (*path, field))
        else:
            raise ValueError("its footer has an unknown field")

    def _unsigned(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            byte = self._read(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("its footer has too long a number")
