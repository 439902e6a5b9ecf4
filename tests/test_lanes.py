"""The sums that are written in lanes, against NumPy, at sizes on each side of a whole number of lanes."""

import itertools

import numpy as np
import pytest

import incentiva as inc
from incentiva.bandits import OFUL
from incentiva.compilation import linalg
from incentiva.geometry import KnowledgeSet
from incentiva.geometry.pairs import widest_pair
from incentiva.principals.menus.base import prices_under

SHAPES = list(itertools.product([1, 2, 7, 8, 9, 16, 17, 41], [1, 3, 8, 9, 35]))


@pytest.mark.parametrize(("rows", "columns"), SHAPES)
def test_linear_algebra_agrees_with_numpy(rows, columns):
    rng = np.random.default_rng(rows * columns)
    matrix, vector, weights = (
        rng.normal(size=(rows, columns)),
        rng.normal(size=columns),
        rng.normal(size=rows),
    )
    square = matrix @ matrix.T + np.eye(rows)
    lower = np.tril(square)
    assert linalg.cholesky(lower)
    for found, expected in [
        (linalg.dot(vector, matrix[0]), vector @ matrix[0]),
        (linalg.apply(matrix, vector), matrix @ vector),
        (linalg.combine(weights, matrix), weights @ matrix),
        (linalg.multiply(square, matrix), square @ matrix),
        (linalg.transposed(matrix), matrix.T),
        (linalg.gram(matrix), np.tril(matrix @ matrix.T)),
        (linalg.column_norms(matrix), np.linalg.norm(matrix, axis=0)),
        (linalg.longest_row(matrix), np.linalg.norm(matrix, axis=1).max()),
        (linalg.extent(matrix), np.linalg.norm(matrix - matrix[0], axis=1).max()),
        (lower, np.linalg.cholesky(square)),
        (linalg.inverse_of_lower(lower), np.linalg.inv(lower)),
        (prices_under(vector, matrix), max(matrix @ vector) - matrix @ vector),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-11)


def test_arrays_may_have_gaps_or_hold_integers():
    target, whole = np.zeros(22), np.arange(33).reshape(11, 3)
    linalg.add_scaled(target[::2], 0.5, whole[:, 1])
    assert target[::2].tolist() == (whole[:, 1] / 2).tolist()
    assert not target[1::2].any()
    assert linalg.apply(whole.T, target[::2]).tolist() == (whole.T @ target[::2]).tolist()


@pytest.mark.parametrize(("options", "dim"), SHAPES)
def test_the_optimistic_choice_is_the_first_with_the_best_index(options, dim):
    rng, bandit = np.random.default_rng(options * dim), OFUL(dim, 100, beta=0.7)
    seen, rewards = rng.normal(size=(20, dim)), rng.normal(size=20)
    for action, reward in zip(seen, rewards):
        bandit.update(action, reward)
    inverse = np.linalg.inv(np.eye(dim) + seen.T @ seen)
    for _ in range(10):
        menu, prices = rng.normal(size=(options, dim)), 5 + rng.random(options)
        indices = menu @ inverse @ seen.T @ rewards + 0.7 * np.sqrt((menu @ inverse * menu).sum(1)) - prices
        assert bandit.select(menu, prices) == indices.argmax()
        assert bandit.select(np.tile(menu, (2, 1)), np.tile(prices, 2)) == indices.argmax()


@pytest.mark.parametrize(("options", "dim"), [shape for shape in SHAPES if shape[0] > 1])
def test_a_single_wide_pair_is_found_wherever_it_is(options, dim):
    rng, ellipsoid = np.random.default_rng(options * dim), KnowledgeSet(dim, 1.0, inc.Stream(0)).ellipsoid
    ellipsoid.axes[:] = rng.normal(size=(dim, dim))
    for _ in range(10):
        menu = rng.normal(size=(options, dim))
        widths = 2 * np.linalg.norm((menu[:, None] - menu) @ ellipsoid.axes.T, axis=2)
        pair = np.unravel_index(widths.argmax(), widths.shape)
        assert sorted(widest_pair(ellipsoid, menu, widths.max() * (1 - 1e-9))) == sorted(pair)
        assert widest_pair(ellipsoid, menu, widths.max() * (1 + 1e-9)) == (-1, -1)


def test_filling_an_array_gives_the_same_draws_as_one_at_a_time():
    filled, single, draws = inc.Stream(3), inc.Stream(3), np.empty(2000)
    filled.fill_normal(draws)
    assert draws.tolist() == [single.standard_normal() for _ in draws]
    filled.fill_uniform(draws)
    assert draws.tolist() == [single.random() for _ in draws]
