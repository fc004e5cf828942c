import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from kerneltd.core import NestedLasso
from reference import sparse as reference
from sparse_problems import KINDS, trajectory

pytestmark = pytest.mark.filterwarnings("error")

GAMMA = 0.9
#: Where the span of the features does not hang on rounding.
CLEAR_RANK = ["plain", "duplicated", "collinear", "constant", "wide"]


def empty(size):
    return NestedLasso(np.zeros((size, size)), np.zeros((size, size)), np.zeros(size))


@pytest.mark.parametrize("kind", CLEAR_RANK)
@pytest.mark.parametrize("l2", [0.0, 3.0])
def test_matches_scikit_learn_on_the_explicit_design(kind, l2):
    log = trajectory(kind)
    design, target = reference.nested_design(*log, GAMMA)
    solver = NestedLasso(*reference.sums(*log, GAMMA))
    assert solver.largest_l1 == pytest.approx(np.abs(design.T @ target).max())
    l1 = 0.02 * solver.largest_l1
    w = solver.solve(l1, l2)
    peer = ElasticNet(
        (l1 + l2) / len(target),
        l1_ratio=l1 / (l1 + l2),
        fit_intercept=False,
        tol=1e-13,
        max_iter=10**6,
    ).fit(design, target)
    np.testing.assert_allclose(design @ w, design @ peer.coef_, atol=1e-7)
    if l2 > 0 or kind in ("plain", "wide"):
        np.testing.assert_allclose(w, peer.coef_, atol=1e-7)


def test_refinement_keeps_a_weak_direction():
    features, rewards, next_features = trajectory("plain")
    mixing = np.eye(12)
    mixing[:2, 1] = 1, 2e-5
    log = features @ mixing, rewards + 3 * features[:, 1], next_features @ mixing
    design, target = reference.nested_design(*log, GAMMA)
    expected = reference.coordinate_sweeps(design.T @ design, design.T @ target, 1.0, 50.0)
    w = NestedLasso(*reference.sums(*log, GAMMA)).solve(1.0, 50.0)
    np.testing.assert_allclose(w, expected, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_online_equals_batch_at_every_length(kind):
    features, rewards, next_features = trajectory(kind)
    differences = features - GAMMA * next_features
    online = empty(features.shape[1])
    for t in range(min(len(rewards), 80)):
        online.add(features[t], differences[t], rewards[t])
        seen = features[: t + 1], rewards[: t + 1], next_features[: t + 1]
        batch = NestedLasso(*reference.sums(*seen, GAMMA))
        expected = seen[0] @ batch.solve(0.3, 0.1)
        # C holds a direction of relative size 1e-14 to only two digits.
        tolerance = (1e-9 if kind in CLEAR_RANK else 1e-2) * np.abs(expected).max()
        np.testing.assert_allclose(seen[0] @ online.solve(0.3, 0.1), expected, atol=tolerance)


def test_no_penalty_gives_lstd():
    covariance, a, b = reference.sums(*trajectory("plain"), GAMMA)
    w = NestedLasso(covariance, a, b).solve(0.0)
    np.testing.assert_allclose(w, np.linalg.solve(a, b), atol=1e-8)


@pytest.mark.parametrize(
    ("covariance", "a", "b", "message"),
    [
        (np.ones(2), np.eye(2), [1, 1], "covariance has shape"),
        ([[1, 3], [3, 1]], np.eye(2), [1, 1], "covariance must be positive semidefinite"),
        (np.eye(2), np.eye(3), [1, 1], "a has 3"),
        (np.eye(2), np.full((2, 2), np.nan), [1, 1], "a holds nan"),
        (np.eye(2), np.eye(2), [1], "b has 1"),
    ],
)
def test_bad_sums_are_refused(covariance, a, b, message):
    with pytest.raises(ValueError, match=message):
        NestedLasso(covariance, a, b)


def test_a_refused_transition_changes_nothing():
    solver = NestedLasso(np.eye(2), np.eye(2), [2, 0])
    for transition in [([1], [1, 1], 1), ([1, 1], [1, np.nan], 1), ([1, 1], [1, 1], np.inf)]:
        with pytest.raises(ValueError, match=r"features|difference|reward"):
            solver.add(*transition)
    np.testing.assert_allclose(solver.solve(0.5), [1.5, 0])
