"""Small dense linear algebra. At these sizes a call to BLAS costs more than the sums, and starts threads."""

import math

import numpy as np

from incentiva.compilation import inline, kernel
from incentiva.compilation.arrays import empty, zeros
from incentiva.compilation.lanes import (
    LANES,
    Lanes,
    each,
    greater,
    greatest_of,
    load,
    load_down,
    load_part,
    roots,
    store_part,
    sum_of,
)
from incentiva.core.contracts import Floats

# A pivot below this share of its diagonal entry has lost most of its digits to cancellation.
_SMALLEST_PIVOT = 1e-10


@kernel
@inline
def squared(value: float) -> float:
    """Python's `value ** 2` can differ from this, and so from machine code, in the last bit."""
    return value * value


@kernel
@inline
def padded(length: int) -> int:
    """The next whole number of lanes."""
    return (length + LANES - 1) & -LANES


@kernel
@inline
def dot(left: Floats, right: Floats) -> float:
    totals = each(0.0)
    for first in range(0, len(left), LANES):
        totals = totals + load_part(left, first) * load_part(right, first)
    return sum_of(totals)


@kernel
@inline
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    for first in range(0, len(target), LANES):
        store_part(load_part(target, first) + factor * load_part(source, first), target, first)


@kernel
@inline
def copy_into(target: Floats, source: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@kernel
@inline
def copy_rows_into(target: Floats, source: Floats) -> None:
    for row in range(len(source)):
        for first in range(0, source.shape[1], LANES):
            store_part(load_part(source, row, first), target, row, first)


@kernel
def copied(matrix: Floats) -> Floats:
    result = empty(len(matrix), matrix.shape[1])
    copy_rows_into(result, matrix)
    return result


@kernel
@inline
def largest(values: Floats) -> float:
    top = -np.inf
    for index in range(len(values)):
        top = max(top, values[index])
    return top


@kernel
@inline
def longest_row(matrix: Floats) -> float:
    longest = each(0.0)
    for first in range(0, len(matrix), LANES):
        squares = each(0.0)
        for column in range(matrix.shape[1]):
            entries = load_down(matrix, first, column)
            squares = squares + entries * entries
        longest = greater(longest, squares)
    return math.sqrt(greatest_of(longest))


@kernel
@inline
def extent(matrix: Floats) -> float:
    """The largest distance of a row from the first: at least half the largest between any two."""
    longest = each(0.0)
    for first in range(1, len(matrix), LANES):
        squares = each(0.0)
        for column in range(matrix.shape[1]):
            gaps = load_down(matrix, first, column) - matrix[0, column]
            squares = squares + gaps * gaps
        longest = greater(longest, squares)
    return math.sqrt(greatest_of(longest))


@kernel
def difference(left: Floats, right: Floats) -> Floats:
    result = empty(len(left))
    for index in range(len(left)):
        result[index] = left[index] - right[index]
    return result


@kernel
@inline
def products(matrix: Floats, first: int, vector: Floats) -> Lanes:
    """One set of lanes of matrix @ vector, each summed in order. Those past the last row repeat it."""
    totals = each(0.0)
    for column in range(matrix.shape[1]):
        totals = totals + vector[column] * load_down(matrix, first, column)
    return totals


@kernel
@inline
def apply_into(result: Floats, matrix: Floats, vector: Floats) -> None:
    for first in range(0, len(matrix), LANES):
        store_part(products(matrix, first, vector), result, first)


@kernel
def apply(matrix: Floats, vector: Floats) -> Floats:
    """matrix @ vector"""
    result = empty(len(matrix))
    apply_into(result, matrix, vector)
    return result


@kernel
@inline
def combine_into(result: Floats, weights: Floats, rows: Floats) -> None:
    for first in range(0, rows.shape[1], LANES):
        totals = each(0.0)
        for row in range(len(rows)):
            totals = totals + weights[row] * load_part(rows, row, first)
        store_part(totals, result, first)


@kernel
def combine(weights: Floats, rows: Floats) -> Floats:
    """weights @ rows"""
    result = empty(rows.shape[1])
    combine_into(result, weights, rows)
    return result


@kernel
@inline
def multiply_into(result: Floats, left: Floats, right: Floats) -> None:
    # Two rows by two sets of lanes at a time, so that each number that is fetched is used twice.
    for first in range(0, right.shape[1], 2 * LANES):
        second = first + LANES
        for upper in range(0, len(left), 2):
            lower = upper + (upper + 1 < len(left))
            a = b = c = d = each(0.0)
            for inner in range(len(right)):
                near, far = load_part(right, inner, first), load_part(right, inner, second)
                above, below = left[upper, inner], left[lower, inner]
                a, b, c, d = a + above * near, b + above * far, c + below * near, d + below * far
            store_part(a, result, upper, first)
            store_part(b, result, upper, second)
            store_part(c, result, lower, first)
            store_part(d, result, lower, second)


@kernel
def multiply(left: Floats, right: Floats) -> Floats:
    """left @ right. It is quickest when `right` has long rows."""
    result = empty(len(left), right.shape[1])
    multiply_into(result, left, right)
    return result


@kernel
@inline
def four_images(matrix: Floats, row: int, columns: Floats) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four rows of matrix @ columns, which is one set of lanes wide. Those past the last row repeat it."""
    second = row + (row + 1 < len(matrix))
    third = second + (second + 1 < len(matrix))
    fourth = third + (third + 1 < len(matrix))
    a = b = c = d = each(0.0)
    for inner in range(len(columns)):
        entries = load(columns, inner, 0)
        a, b = a + matrix[row, inner] * entries, b + matrix[second, inner] * entries
        c, d = c + matrix[third, inner] * entries, d + matrix[fourth, inner] * entries
    return a, b, c, d


@kernel
def transposed(matrix: Floats) -> Floats:
    result = empty(matrix.shape[1], len(matrix))
    for first in range(0, len(matrix), LANES):
        for column in range(matrix.shape[1]):
            store_part(load_down(matrix, first, column), result, column, first)
    return result


@kernel
def column_norms(matrix: Floats) -> Floats:
    result = empty(matrix.shape[1])
    for first in range(0, matrix.shape[1], LANES):
        squares = each(0.0)
        for row in range(len(matrix)):
            entries = load_part(matrix, row, first)
            squares = squares + entries * entries
        store_part(roots(squares), result, first)
    return result


@kernel
def gram(rows: Floats) -> Floats:
    """The lower triangle of rows @ rows.T"""
    result = zeros(len(rows), len(rows))
    for row in range(len(rows)):
        for column in range(0, row + 1, 2):
            beside = column + (column < row)
            one = other = each(0.0)
            for first in range(0, rows.shape[1], LANES):
                entries = load_part(rows, row, first)
                one = one + entries * load_part(rows, column, first)
                other = other + entries * load_part(rows, beside, first)
            result[row, column], result[row, beside] = sum_of(one), sum_of(other)
    return result


@kernel
def cholesky(matrix: Floats) -> bool:
    """Turn a lower triangle into its Cholesky factor. False if it is not safely positive definite."""
    # Column by column, because the entries of one column do not wait for each other.
    for column in range(len(matrix)):
        for row in range(column, len(matrix)):
            rest = matrix[row, column]
            for earlier in range(column):
                rest -= matrix[row, earlier] * matrix[column, earlier]
            if column < row:
                matrix[row, column] = rest / matrix[column, column]
            elif rest > _SMALLEST_PIVOT * matrix[row, row] > 0:
                matrix[row, row] = math.sqrt(rest)
            else:
                return False
    return True


@kernel
def inverse_of_lower(lower: Floats) -> Floats:
    inverse = zeros(len(lower), len(lower))
    for row in range(len(lower)):
        scale = 1 / lower[row, row]
        for first in range(0, row, LANES):
            totals = each(0.0)
            for earlier in range(first, row):
                totals = totals - lower[row, earlier] * load_part(inverse, earlier, first)
            store_part(scale * totals, inverse, row, first)
        inverse[row, row] = scale
    return inverse
