"""Small dense linear algebra. At these sizes a call to BLAS costs more than the sums, and starts threads."""

import math

import numpy as np

from incentiva.compilation import inline, kernel, vectorised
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
@vectorised
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@kernel
@inline
@vectorised
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@kernel
@inline
def copy_into(target: Floats, source: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]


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
    longest = 0.0
    for row in range(len(matrix)):
        longest = max(longest, dot(matrix[row], matrix[row]))
    return math.sqrt(longest)


@kernel
@inline
@vectorised
def extent(matrix: Floats) -> float:
    """The largest distance of a row from the first: at least half the largest between any two."""
    longest = 0.0
    for row in range(1, len(matrix)):
        squares = 0.0
        for column in range(matrix.shape[1]):
            squares += (matrix[row, column] - matrix[0, column]) ** 2
        longest = max(longest, squares)
    return math.sqrt(longest)


@kernel
def difference(left: Floats, right: Floats) -> Floats:
    result = np.empty(len(left))
    for index in range(len(left)):
        result[index] = left[index] - right[index]
    return result


@kernel
def apply(matrix: Floats, vector: Floats) -> Floats:
    """matrix @ vector"""
    result = np.empty(len(matrix))
    for row in range(len(matrix)):
        result[row] = dot(matrix[row], vector)
    return result


@kernel
def combine(weights: Floats, rows: Floats) -> Floats:
    """weights @ rows"""
    result = np.zeros(rows.shape[1])
    for row in range(len(rows)):
        add_scaled(result, weights[row], rows[row])
    return result


@kernel
@vectorised
def multiply(left: Floats, right: Floats) -> Floats:
    """left @ right. It is quickest when `right` has long rows."""
    inner, length = right.shape
    result = np.zeros((len(left), length))
    for row in range(len(left)):
        for k in range(0, inner - 3, 4):
            a, b, c, d = left[row, k], left[row, k + 1], left[row, k + 2], left[row, k + 3]
            for j in range(length):
                result[row, j] += (
                    a * right[k, j] + b * right[k + 1, j] + c * right[k + 2, j] + d * right[k + 3, j]
                )
        for k in range(inner - inner % 4, inner):
            add_scaled(result[row], left[row, k], right[k])
    return result


@kernel
def transposed(matrix: Floats) -> Floats:
    result = np.empty((matrix.shape[1], len(matrix)))
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            result[column, row] = matrix[row, column]
    return result


@kernel
@vectorised
def column_norms(matrix: Floats) -> Floats:
    squares = np.zeros(matrix.shape[1])
    for row in range(len(matrix)):
        for column in range(len(squares)):
            squares[column] += matrix[row, column] ** 2
    for column in range(len(squares)):
        squares[column] = math.sqrt(squares[column])
    return squares


@kernel
def gram(rows: Floats) -> Floats:
    """The lower triangle of rows @ rows.T"""
    result = np.zeros((len(rows), len(rows)))
    for row in range(len(rows)):
        for column in range(row + 1):
            result[row, column] = dot(rows[row], rows[column])
    return result


@kernel
def cholesky(matrix: Floats) -> bool:
    """Turn a lower triangle into its Cholesky factor. False if it is not safely positive definite."""
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column] - dot(matrix[row, :column], matrix[column, :column])
            if column < row:
                matrix[row, column] = rest / matrix[column, column]
            elif rest > _SMALLEST_PIVOT * matrix[row, row] > 0:
                matrix[row, row] = math.sqrt(rest)
            else:
                return False
    return True


@kernel
def inverse_of_lower(lower: Floats) -> Floats:
    inverse = np.zeros(lower.shape)
    for row in range(len(lower)):
        inverse[row, row] = 1 / lower[row, row]
        for earlier in range(row):
            add_scaled(inverse[row], -lower[row, earlier] / lower[row, row], inverse[earlier])
    return inverse
