"""The core's routines behind the search, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from kerneltd._base.native import native

RNG = np.random.default_rng(0)
STATES, CENTERS = RNG.standard_normal((203, 3)), RNG.standard_normal((17, 3))


@pytest.mark.parametrize("family", ["gaussian", "matern32", "matern52"])
@pytest.mark.parametrize("signals", [1, 2])
def test_the_metric_gradient_matches_finite_differences(family, signals):
    rng = np.random.default_rng(1)
    targets, weights = np.sin(STATES[:, :signals]), rng.uniform(0.5, 2, len(STATES))
    inverse, direction = np.eye(3) + 0.2 * rng.standard_normal((3, 3)), rng.standard_normal((3, 3))

    def kernel_at(step):
        return native.Kernel(family, np.linalg.inv((np.eye(3) + step * direction) @ inverse))

    def loss_at(step):
        design = np.column_stack([np.ones(len(STATES)), kernel_at(step)(STATES, CENTERS)])
        penalty = 0.3 * np.pad(kernel_at(step)(CENTERS, CENTERS), (1, 0))
        w = np.linalg.solve(design.T * weights @ design + penalty, design.T * weights @ targets)
        return (weights @ (targets - design @ w) ** 2).sum() + np.vdot(w, penalty @ w)

    loss, gradient = native.metric_gradient(kernel_at(0), CENTERS, STATES, targets, weights, 0.3, 1)
    assert loss == pytest.approx(loss_at(0), rel=1e-6)
    slope = (loss_at(1e-5) - loss_at(-1e-5)) / 2e-5
    assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("size", [1, 7, 9, 100, 530])
def test_solve_matches_numpy(size):
    rng = np.random.default_rng(size)
    matrix, rhs = rng.standard_normal((size, size)), rng.standard_normal((size, 3))
    basis = native.LinearBasis(size, False)
    expected = np.linalg.solve(matrix + 0.5 * np.eye(size), rhs)
    assert_allclose(basis.solve(matrix, basis.penalty(), 0.5, rhs), expected, atol=1e-8)


def test_an_action_basis_is_a_block_of_features_for_each_action():
    kernel, chances = native.Kernel(), np.random.default_rng(3).dirichlet([1, 1], len(STATES))
    basis = native.ActionBasis(
        native.KernelBasis(kernel, CENTERS, True, native.RidgeNorm.rkhs), 2, 0, 1 + len(CENTERS)
    )
    own = np.column_stack([np.ones(len(STATES)), kernel(STATES, CENTERS)])
    features = (own[:, :, None] * chances[:, None]).reshape(len(STATES), -1)
    inputs, weights = np.hstack([STATES, chances]), RNG.standard_normal((36, 3))
    assert_allclose(basis.predict(weights, inputs), features @ weights, atol=1e-12)
    groups = np.arange(len(STATES)) % 5
    sums = features.T @ (STATES[:, :1] * np.eye(5)[groups])
    assert_allclose(basis.sum_by_group(inputs, STATES[:, 0], groups, 5), sums, atol=1e-12)


def test_spreading_takes_the_farthest_weighted_point_each_time():
    priorities = np.random.default_rng(2).uniform(1, 3, len(STATES))
    taken = list(CENTERS[:2])
    for index in native.spread_centers(native.Kernel(), STATES, priorities, CENTERS[:2], 20):
        assert index == (priorities * cdist(STATES, taken).min(axis=1) ** 2).argmax()
        taken.append(STATES[index])
    assert len(taken) == 22


def test_nearest_distances_are_in_bandwidths():
    distances = native.nearest_centers(native.Kernel("gaussian", 2.0), CENTERS, STATES)[1]
    assert_allclose(distances, cdist(STATES, CENTERS).min(axis=1) / 2)


def test_sum_ahead_follows_successors():
    sums = native.sum_ahead(
        np.array([[1.0], [2], [4], [8]]), np.array([2, 3, -1, -1]), np.full(4, 0.5)
    )
    assert sums[:, 0].tolist() == [3, 6, 4, 8]
