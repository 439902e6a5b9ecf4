import itertools

import clarabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial import Delaunay, HalfspaceIntersection

import incentiva as inc
from incentiva.geometry import BinarySearch
from incentiva.geometry.pairs import widest_pair


def hidden_point(rng, dim, norm):
    point = rng.normal(size=dim)
    return norm * point / np.linalg.norm(point)


def ask(search, secret, direction, value=None):
    value = search.guess(direction) if value is None else value
    assert search.tell(direction, value, above=direction @ secret > value)


def solver_width(search, direction):
    """The exact width of the set, solved around its centroid and at its own scale."""
    (normals, offsets), centre = search.half_spaces, search.centroid
    scale = search.width(direction) / np.linalg.norm(direction)
    dim = len(centre)
    matrix = sparse.csc_matrix(np.vstack([normals, np.zeros(dim), -np.eye(dim)]))
    bounds = np.r_[offsets - normals @ centre, 1, centre] / scale
    cones = [clarabel.NonnegativeConeT(len(offsets)), clarabel.SecondOrderConeT(dim + 1)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    total = 0.0
    for sign in (1, -1):
        solver = clarabel.DefaultSolver(
            sparse.csc_matrix((dim, dim)), sign * direction, matrix, bounds, cones, settings
        )
        solution = solver.solve()
        assert "Solved" in str(solution.status)
        total -= solution.obj_val * scale
    return total


@given(st.integers(1, 8), st.sampled_from([0, 0.6, 1]), st.integers(1, 8), st.integers(0, 10**6))
def test_widths_are_never_below_a_cone_solvers(dim, norm, span, seed):
    rng = np.random.default_rng(seed)
    secret, search = hidden_point(rng, dim, norm), BinarySearch(dim, seed=seed)
    basis = rng.normal(size=(min(span, dim), dim))
    for _ in range(rng.integers(1, 10 * len(basis))):
        ask(search, secret, rng.normal(size=len(basis)) @ basis)
    for direction in (rng.normal(size=dim), basis[0]):
        exact = solver_width(search, direction)
        assert exact * (1 - 1e-6) <= search.width(direction) <= exact * (4 + 3 * dim)


@given(
    st.integers(1, 6), st.sampled_from([0, 0.6, 1]), st.sampled_from([1e-6, 1, 1e6]), st.integers(0, 10**6)
)
def test_the_point_stays_in_the_set_after_every_cut_however_deep(dim, norm, radius, seed):
    rng = np.random.default_rng(seed)
    secret, search = hidden_point(rng, dim, norm * radius), BinarySearch(dim, radius=radius, seed=seed)
    for _ in range(15 * dim):
        direction = rng.normal(size=dim)
        # Some questions are put very close to the answer, far from the centroid.
        closeness = rng.choice([1, 1, 0.01])
        ask(
            search,
            secret,
            direction,
            direction @ secret + closeness * (search.guess(direction) - direction @ secret),
        )
        assert search.contains(secret)
        assert abs(direction @ (search.centroid - secret)) <= search.width(direction)


@pytest.mark.parametrize(("dim", "height"), [(2, 4 / (3 * np.pi)), (3, 3 / 8)])
def test_the_centroid_of_half_a_ball(dim, height):
    search = BinarySearch(dim, samples=20_000, seed=0)
    search.tell(np.eye(dim)[0], 0, above=True)
    assert search.centroid == pytest.approx(height * np.eye(dim)[0], abs=0.015)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_centroid_of_a_polytope(dim):
    rng = np.random.default_rng(dim)
    secret, search = hidden_point(rng, dim, 0.3), BinarySearch(dim, samples=20_000, seed=0)
    for _ in range(10 * dim):
        ask(search, secret, rng.normal(size=dim))
    normals, offsets = search.half_spaces
    corners = HalfspaceIntersection(np.c_[normals, -offsets], secret).intersections
    simplices = corners[Delaunay(corners).simplices]
    volumes = np.abs(np.linalg.det(simplices[:, 1:] - simplices[:, :1]))
    exact = np.average(simplices.mean(axis=1), axis=0, weights=volumes)
    assert np.all(np.abs(search.centroid - exact) < 0.01 * np.ptp(corners, axis=0))


def test_a_thin_wedge_is_cut_through_the_middle_of_its_projection():
    def wedge(thinness):
        # The triangle (0, 0), (0.9, 0), (0.9, 9e-7) has its centroid at x = 0.6, and its shadow at 0.45.
        search = BinarySearch(2, thinness=thinness, samples=20_000, seed=0)
        for direction, value in [([1, 0], 0.9), ([0, -1], 0), ([-1e-6, 1], 0)]:
            assert search.tell(direction, value, above=False)
        return search

    plain, cylinder = wedge(0), wedge(1e-4)
    assert len(plain.thin_directions) == 0 and plain.guess([1, 0]) == pytest.approx(0.6, abs=0.01)
    assert np.abs(cylinder.thin_directions) == pytest.approx(np.array([[0, 1]]), abs=1e-5)
    assert cylinder.guess([1, 0]) == pytest.approx(0.45, abs=0.02)


def test_directions_become_thin_one_by_one_and_the_search_goes_on():
    rng = np.random.default_rng(0)
    secret, search = hidden_point(rng, 4, 0.5), BinarySearch(4, thinness=1e-5, seed=0)
    basis = np.linalg.qr(rng.normal(size=(4, 4)))[0]
    for count, direction in enumerate(basis, start=1):
        for _ in range(40):
            if search.width(direction) > 1e-6:
                ask(search, secret, direction)
        thin = search.thin_directions
        assert thin @ thin.T == pytest.approx(np.eye(count))
        assert np.linalg.norm(thin @ direction) == pytest.approx(1)
    assert search.cylinder_centroid == pytest.approx(secret, abs=1e-5)


def test_a_contradiction_changes_nothing():
    search = BinarySearch(3, seed=0)
    search.tell([1, 0, 0], 0.5, above=True)
    centroid = search.centroid
    for direction, value in [([1, 0, 0], 0.499), ([0, 1, 0], -0.87), ([0, 0, 0], -1)]:
        assert not search.tell(direction, value, above=False)
    assert np.array_equal(search.centroid, centroid) and len(search.half_spaces[0]) == 1
    assert search.tell([0, 1, 0], -0.86, above=False)
    with pytest.raises(inc.IncentivaError, match="3 numbers"):
        search.guess([1, 0])


@given(st.integers(0, 10**6), st.floats(0.01, 3))
def test_the_widest_pair_agrees_with_trying_every_pair(seed, tolerance):
    rng = np.random.default_rng(seed)
    secret, search = hidden_point(rng, 3, 0.5), BinarySearch(3, seed=seed)
    for _ in range(12):
        ask(search, secret, rng.normal(size=3))
    search.width(secret)
    ellipsoid, menu = search._set.ellipsoid, rng.normal(size=(rng.integers(1, 12), 3))
    wide = {}
    for first, second in itertools.combinations(range(len(menu)), 2):
        step = menu[first] - menu[second]
        if 2 * ellipsoid.half_width(step) >= tolerance:
            wide[first, second] = ellipsoid.half_width(step) / np.linalg.norm(step)
    assert tuple(sorted(widest_pair(ellipsoid, menu, tolerance))) == max(wide, key=wide.get, default=(-1, -1))
