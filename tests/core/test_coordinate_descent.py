import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet

from kerneltd.core import CoordinateDescent
from reference import sparse as reference
from sparse_problems import KINDS, trajectory

pytestmark = pytest.mark.filterwarnings("error")


def problem(kind, seed=0):
    x, y, _ = trajectory(kind, seed)
    return x.T @ x, x.T @ y


@pytest.mark.parametrize("l2", [0.0, 30.0])
@pytest.mark.parametrize("l1", [0.1, 20.0])
def test_matches_scikit_learn_and_the_reference(l1, l2):
    x, y, _ = trajectory("plain")
    gram, linear = problem("plain")
    w = CoordinateDescent(gram, linear).solve(l1, l2)
    peer = ElasticNet((l1 + l2) / len(y), l1_ratio=l1 / (l1 + l2), fit_intercept=False, tol=1e-13)
    np.testing.assert_allclose(w, peer.fit(x, y).coef_, atol=1e-8)
    np.testing.assert_allclose(w, reference.coordinate_sweeps(gram, linear, l1, l2), atol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_is_optimal_from_cold_and_warm_starts(kind, seed):
    gram, linear = problem(kind, seed)
    warm = CoordinateDescent(gram, linear)
    for fraction in [0.3, 1e-2, 1e-4, 0.1]:
        l1 = fraction * warm.largest_l1
        for solver in (warm, CoordinateDescent(gram, linear)):
            assert reference.violation(gram, linear, solver.solve(l1), l1) <= 1e-8 * l1


@pytest.mark.parametrize("kind", ["plain", "duplicated", "constant", "wide"])
def test_no_penalty_gives_least_squares(kind):
    x, y, _ = trajectory(kind)
    w = CoordinateDescent(*problem(kind)).solve(0.0)
    np.testing.assert_allclose(x @ w, x @ np.linalg.lstsq(x, y, rcond=None)[0], atol=1e-7)


def test_kernel_features_take_few_sweeps():
    solver = CoordinateDescent(*problem("kernel"))
    solver.solve(1e-4 * solver.largest_l1)
    assert solver.iterations < 500


def test_a_solution_is_a_finished_start():
    gram, linear = problem("plain")
    solver = CoordinateDescent(gram, linear)
    solver.solve(1.0, start=CoordinateDescent(gram, linear).solve(1.0, tol=1e-12))
    assert solver.iterations == 0


@pytest.mark.parametrize("intercept", [False, True])
def test_largest_l1_is_where_the_first_weight_enters(intercept):
    solver = CoordinateDescent(*problem("plain"), scales=np.arange(1.0, 13), intercept=intercept)
    assert np.count_nonzero(solver.solve(1.001 * solver.largest_l1)) == intercept
    assert np.count_nonzero(solver.solve(0.999 * solver.largest_l1)) == intercept + 1


def test_scales_standardise():
    gram, linear = problem("plain")
    units = np.geomspace(1e-6, 1e6, 12)
    scaled = CoordinateDescent(gram * np.outer(units, units), linear * units, scales=units)
    expected = CoordinateDescent(gram, linear).solve(5.0, 2.0)
    np.testing.assert_allclose(scaled.solve(5.0, 2.0) * units, expected, atol=1e-9)


def test_the_iteration_cap_warns():
    solver = CoordinateDescent(*problem("kernel"))
    with pytest.warns(ConvergenceWarning, match="KKT residual"):
        solver.solve(1e-3, max_iter=1)
    assert solver.residual > 1e-10


@pytest.mark.parametrize("gram", [np.zeros((2, 2)), np.ones((2, 2))])
def test_an_unbounded_objective_warns_and_stays_finite(gram):
    with pytest.warns(ConvergenceWarning):
        assert np.isfinite(CoordinateDescent(gram, [1, -1]).solve(0.1, max_iter=200)).all()


@pytest.mark.parametrize(
    ("gram", "linear", "settings", "message"),
    [
        (np.ones((2, 3)), [1, 1], {}, "gram has shape"),
        (np.zeros((0, 0)), [], {}, "size of gram"),
        ([[1, np.nan], [np.nan, 1]], [1, 1], {}, "gram holds nan"),
        ([[np.inf, 0], [0, 1]], [1, 1], {}, "gram holds inf"),
        ([[1, 0.5], [0, 1]], [1, 1], {}, "symmetric"),
        ([[-1, 0], [0, 1]], [1, 1], {}, "semidefinite"),
        ([[1, 3], [3, 1]], [1, -1], {}, "semidefinite"),
        (np.eye(2), [1, 1, 1], {}, "linear has 3"),
        (np.eye(2), [1, np.inf], {}, "linear holds inf"),
        (np.eye(2), [1, 1], {"l1": -1}, "l1 is -1"),
        (np.eye(2), [1, 1], {"l1": np.nan}, "l1 is nan"),
        (np.eye(2), [1, 1], {"l2": -1}, "l2 is -1"),
        (np.eye(2), [1, 1], {"tol": -1}, "tol is -1"),
        (np.eye(2), [1, 1], {"max_iter": 0}, "max_iter is 0"),
        (np.eye(2), [1, 1], {"start": [0]}, "start has 1"),
    ],
)
def test_bad_input_is_refused(gram, linear, settings, message):
    with pytest.raises(ValueError, match=message):
        CoordinateDescent(gram, linear).solve(**({"l1": 0.1} | settings))
