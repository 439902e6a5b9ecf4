"""The test E_t of equation (14), and the widest pair of equation (28)."""

from incentiva.compilation import inline, kernel
from incentiva.compilation.arrays import empty, scratch
from incentiva.compilation.lanes import (
    LANES,
    Lanes,
    each,
    greater,
    greatest_of,
    load,
    load_down,
    store,
    where_above,
)
from incentiva.compilation.linalg import column_norms, combine, four_images, largest, padded
from incentiva.core.contracts import Floats
from incentiva.geometry.ellipsoid import OuterEllipsoid

# In a menu of thousands, the widest of this many pairs is as good a question as the widest of all.
_ENOUGH_PAIRS = 500_000
# Up to this many actions, comparing them all is quicker than setting some aside.
_SMALL_MENU = 2 * LANES


@kernel
def widest_pair(ellipsoid: OuterEllipsoid, menu: Floats, tolerance: float) -> tuple[int, int]:
    """Of the pairs whose difference has a width of `tolerance` or more, the widest per unit of length.

    Returns (-1, -1) if there is none. Measured from the menu's middle, a pair is no wider than its two
    actions together, which rules out all pairs or nearly all once the set is small.
    """
    if len(menu) <= _SMALL_MENU:
        images = scratch(menu.shape[1], _SMALL_MENU)
        _write_images(images, ellipsoid.axes, menu, menu[0])
        if not _has_wide_pair(images, len(menu), tolerance / 2):
            return -1, -1
    return _widest_of_suspects(ellipsoid.axes, menu, tolerance / 2)


@kernel
def menu_width(ellipsoid: OuterEllipsoid, menu: Floats) -> float:
    """A certified bound on the uncertainty of any price on a menu.

    It is twice the sum of the two largest ‖axes @ (a - ā)‖, where ā is the mean of the actions a.
    """
    first = second = 0.0
    spans = column_norms(_centred_images(ellipsoid.axes, menu))
    for option in range(len(menu)):
        first, second = max(first, spans[option]), max(second, min(first, spans[option]))
    return 2 * (first + second)


@kernel
def _widest_of_suspects(axes: Floats, menu: Floats, half: float) -> tuple[int, int]:
    images = _centred_images(axes, menu)
    spans = column_norms(images)
    least_span, count, options = half - largest(spans), 0, empty(len(spans))
    if least_span > half / 2:
        return -1, -1
    for option in range(len(menu)):
        options[count] = option
        count += spans[option] >= least_span
    for spare in range(count, padded(count)):
        options[spare] = options[count - 1]
    suspects, columns = empty(len(images), padded(count)), empty(len(images), padded(count))
    for rank in range(padded(count)):
        for feature in range(len(images)):
            suspects[feature, rank] = images[feature, int(options[rank])]
    if not _has_wide_pair(suspects, count, half):
        return -1, -1

    for rank in range(padded(count)):
        for feature in range(len(images)):
            columns[feature, rank] = menu[int(options[rank]), feature]
    first, second, best, ratios = -1, -1, 0.0, scratch(LANES)
    for one in range(count - 1):
        if first >= 0 and one * count > _ENOUGH_PAIRS:
            break
        for start in range((one + 1) & -LANES, count, LANES):
            widths, lengths = (
                _squared_distances(suspects, one, start),
                _squared_distances(columns, one, start),
            )
            wide = where_above(
                lengths, 0.0, where_above(each(half * half), widths, 0.0, widths / lengths), 0.0
            )
            if greatest_of(wide) > best:
                store(wide, ratios, 0)
                for lane in range(LANES):
                    if ratios[lane] > best:
                        first, second, best = int(options[one]), int(options[start + lane]), ratios[lane]
    return first, second


@kernel
@inline
def _has_wide_pair(images: Floats, count: int, half: float) -> bool:
    """Whether two of the first `count` columns are `half` apart. The rest of their lanes must repeat one."""
    for first in range(0, count, LANES):
        widest = each(0.0)
        for one in range(0, min(first + LANES, count), 4):
            a = b = c = d = each(0.0)
            for row in range(len(images)):
                others = load(images, row, first)
                w, x = others - images[row, one], others - images[row, one + 1]
                y, z = others - images[row, one + 2], others - images[row, one + 3]
                a, b, c, d = a + w * w, b + x * x, c + y * y, d + z * z
            widest = greater(widest, greater(greater(a, b), greater(c, d)))
        if greatest_of(widest) >= half * half:
            return True
    return False


@kernel
@inline
def _squared_distances(columns: Floats, one: int, first: int) -> Lanes:
    squares = each(0.0)
    for row in range(len(columns)):
        gaps = load(columns, row, first) - columns[row, one]
        squares = squares + gaps * gaps
    return squares


@kernel
def _centred_images(axes: Floats, menu: Floats) -> Floats:
    images, shares = empty(len(axes), padded(len(menu))), empty(len(menu))
    shares.fill(1 / len(menu))
    _write_images(images, axes, menu, combine(shares, menu))
    return images


@kernel
def _write_images(images: Floats, axes: Floats, menu: Floats, origin: Floats) -> None:
    """A column axes @ (a - origin) for each action a. The last is repeated to the end of its lanes."""
    dim = len(axes)
    columns = scratch(dim, LANES)
    for first in range(0, len(menu), LANES):
        for feature in range(dim):
            store(load_down(menu, first, feature) - origin[feature], columns, feature, 0)
        for row in range(0, dim, 4):
            a, b, c, d = four_images(axes, row, columns)
            store(a, images, row, first)
            store(b, images, min(row + 1, dim - 1), first)
            store(c, images, min(row + 2, dim - 1), first)
            store(d, images, min(row + 3, dim - 1), first)
