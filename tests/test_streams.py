import numba
import numpy as np
import pytest
from scipy import stats

import incentiva as inc
from incentiva.primitives.streams import Purpose, child_seeds


@numba.njit
def normals(stream, count):
    return np.array([stream.standard_normal() for _ in range(count)])


def test_bits_are_those_of_numpys_sfc64():
    stream, reference = inc.Stream(7), np.random.SFC64()
    reference.state = reference.state | {"state": {"state": stream.state[:4].copy()}}
    assert [stream.bits() for _ in range(50)] == reference.random_raw(50).tolist()


def test_normal_draws_are_normal_into_the_tails():
    draws = normals(inc.Stream(1), 4_000_000)
    edges = np.r_[-np.inf, np.linspace(-4.2, 4.2, 85), np.inf]
    expected = np.diff(stats.norm.cdf(edges)) * len(draws)
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > 0.001


@pytest.mark.parametrize(("a", "b"), [(0.4, 2.0), (5.0, 1.0)])
def test_beta_draws(a, b):
    stream = inc.Stream(2)
    assert stats.kstest([stream.beta(a, b) for _ in range(5000)], stats.beta(a, b).cdf).pvalue > 0.001


def test_purposes_and_neighbouring_seeds_are_unrelated():
    draws = [normals(inc.Stream(seed, purpose), 20_000) for seed in (0, 1, 2) for purpose in Purpose]
    assert np.abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 0.03
    assert len(set(np.concatenate([child_seeds(seed, 0, 10_000) for seed in range(10)]))) == 100_000
