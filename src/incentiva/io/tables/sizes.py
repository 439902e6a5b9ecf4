"""The limit on a table's size, which counts what a file unpacks to."""

from incentiva.core.errors import IncentivaError

CELL_BYTES = 8  # what a cell of a typed file counts as, besides its text


def size_text(size: int) -> str:
    return f"{size / 1e9:.3g} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"


def check_unpacked(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise IncentivaError(
            f"{name} unpacks to more than {size_text(limit)}, the limit; split it, or leave out unused columns"
        )
