"""Each learner against the reference, along a stream and in batches."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kerneltd as ktd
from reference import lstd, oskrlstd
from reference.kernels import Kernel
from streams import PAPER, PROBES, assert_agree, kernel_lstd, rows_of, update_each, walks


def follow(model, reference, data):
    """Yields after each row on which the two agree."""
    for row in rows_of(data):
        model.update(*row)
        reference.update(*row)
        assert_array_equal(model.centers_, reference.centers)
        expected = reference.predict(np.vstack([PROBES, row[2]]))
        assert_agree(np.array([*model.predict(PROBES), model.value(row[2])]), expected)
        yield


def paper_reference(as_published, eta, window=5):
    learner = oskrlstd.PublishedL2 if as_published else oskrlstd.ProjectedL2
    return learner(Kernel("gaussian", PAPER["bandwidth"]), 0.9, PAPER["novelty"], eta, window)


@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("window", [1, 5])
def test_l2_along_the_stream(as_published, window):
    model = ktd.OSKRLSTDL2(**PAPER, window=window, as_published=as_published)
    sizes = [
        model.n_centers_
        for _ in follow(model, paper_reference(as_published, 1, window), walks(200))
    ]
    assert sizes[-1] > 16


@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("threshold", [None, 0.1])
def test_l1_along_the_stream(as_published, threshold):
    settings = dict(xi=0.03, prune_threshold=threshold, tolerance=0.02)
    model = ktd.OSKRLSTDL1(**PAPER, **settings, as_published=as_published)
    reference = oskrlstd.L1(paper_reference(as_published, 0.8), **settings)
    for _ in follow(model, reference, walks(200)):
        assert model.n_subiterations_ == reference.rounds
    assert (reference.pruned > 0) == (threshold is not None)


@pytest.mark.parametrize("as_published", [False, True])
def test_a_window_as_long_as_the_log_solves_equation_15(as_published):
    data, kernel = walks(300), Kernel("gaussian", PAPER["bandwidth"])
    model = ktd.OSKRLSTDL2(**PAPER, window=300, as_published=as_published).fit(data)
    centers, eye = model.centers_, np.eye(model.n_centers_)
    expected = lstd.values(
        rows_of(data), lambda s: kernel(s, centers), PROBES, eye, False, gamma=0.9
    )
    assert_agree(model.predict(PROBES), expected)


@pytest.mark.parametrize("ridge", ["rkhs", "identity"])
@pytest.mark.parametrize(
    ("settings", "log"),
    [
        ({}, {}),
        ({"trace_decay": 0.8, "fit_intercept": False}, {"signals": 3}),
        ({"trace_decay": 1.0, "window": 3}, {"streams": 4}),
        ({"trace_decay": 0.8, "max_centers": 9}, {"streams": 2, "drift": 0.01}),
    ],
)
def test_kernel_lstd_along_the_stream(ridge, settings, log):
    textbook = dict(settings, ridge=ridge, safeguard=False)
    model, data = kernel_lstd(**textbook), walks(200, **log)
    reference = lstd.GrowingLSTD(
        Kernel("matern32", 0.6), 0.3, 0.1, ridge=ridge, gamma=0.9, **settings
    )
    oldest = {tuple(model.centers_[0]) for _ in follow(model, reference, data)}
    assert (len(oldest) > 1) == ("max_centers" in settings)
    assert_agree(kernel_lstd(**textbook).fit(data).predict(PROBES), reference.predict(PROBES))


@pytest.mark.parametrize("ridge", ["rkhs", "identity"])
@pytest.mark.parametrize("max_centers", [10, 100])
def test_forgetting_keeps_the_ridge_within_an_eighth(ridge, max_centers):
    settings = dict(ridge=ridge, max_centers=max_centers, trace_decay=0.5, forgetting=0.99)
    data, kernel, l2 = walks(600, streams=2), Kernel("matern32", 0.6), 0.01
    model = update_each(kernel_lstd(l2=l2, **settings), data)
    reference = lstd.GrowingLSTD(kernel, 0.3, l2, gamma=0.9, **settings)
    for row in rows_of(data):
        reference.update(*row)
    assert_array_equal(model.centers_, reference.centers)
    # The constant-ridge system's residual is the ridge's error times the weights.
    matrix, vector = reference.system()
    residual = matrix @ np.r_[model.intercept_, model.coef_] - vector
    gram = kernel.gram(model.centers_) if ridge == "rkhs" else np.eye(model.n_centers_)
    root = np.linalg.cholesky(gram)
    assert abs(residual[0]) < 1e-8
    bound = l2 / 8 * np.linalg.norm(root.T @ model.coef_)
    assert np.linalg.norm(np.linalg.solve(root, residual[1:])) <= bound


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("trace_decay", [0, 0.6, 1])
def test_linear_lstd_along_the_stream(fit_intercept, trace_decay):
    settings = dict(gamma=0.9, trace_decay=trace_decay, fit_intercept=fit_intercept)
    model, rows = ktd.LinearLSTD(l2=0.1, **settings), rows_of(walks(150, streams=3, signals=2))
    for t, row in enumerate(rows):
        model.update(*row)
        expected = lstd.values(rows[: t + 1], np.array, PROBES, 0.1 * np.eye(2), **settings)
        assert_agree(model.predict(PROBES), expected)


@pytest.mark.parametrize("seed", range(4))
def test_any_split_into_steps_and_batches_equals_fit(make_learner, seed):
    rng = np.random.default_rng(seed)
    data = walks(900, seed, streams=1 + seed, signals=1 + seed % 2)
    expected, pieces = make_learner().fit(data).predict(PROBES), make_learner()
    for rows in np.split(np.arange(900), np.sort(rng.choice(np.arange(1, 900), 12, False))):
        rng.choice([update_each, type(pieces).partial_fit])(pieces, data[rows])
    assert_agree(pieces.predict(PROBES), expected)
    assert_agree(update_each(make_learner(), data).predict(PROBES), expected)


@pytest.mark.parametrize(
    ("family", "bandwidth", "trace_decay", "ridge", "n_jobs"),
    [
        ("matern52", 0.3, 0.9, "rkhs", 1),
        ("matern52", 0.3, 0.9, "rkhs", 3),
        ("gaussian", 0.02, 0.0, "rkhs", 2),  # so narrow that rows are summed as sparse
        ("gaussian", 0.02, 0.1, "identity", 1),
        ("gaussian", 3.0, 0.5, "rkhs", 2),  # so wide that each row is whitened
    ],
)
def test_batches_on_fixed_centers(family, bandwidth, trace_decay, ridge, n_jobs):
    data, kernel = walks(3000, streams=2, signals=2), Kernel(family, bandwidth)
    centers = data.states[5::30]
    settings = dict(gamma=0.9, trace_decay=trace_decay)
    model = kernel_lstd(
        kernel=family, bandwidth=bandwidth, centers=centers, ridge=ridge, n_jobs=n_jobs, **settings
    )
    # Whitened features keep the reference itself accurate when the Gram matrix is singular.
    root = np.linalg.cholesky(kernel.gram(centers)) if ridge == "rkhs" else np.eye(100)

    def features(states):
        return np.linalg.solve(root, kernel(states, centers).T).T

    expected = lstd.values(rows_of(data), features, data.states, 0.1 * np.eye(100), **settings)
    assert_agree(model.fit(data[:1500]).partial_fit(data[1500:]).predict(data.states), expected)


def test_traces_carry_over_the_pieces_of_a_long_log():
    data, kernel = walks(66_000, streams=2, breaks=0), Kernel("matern32", 0.6)
    rows, settings = rows_of(data), dict(gamma=0.9, trace_decay=0.9)
    model = kernel_lstd(centers=PROBES, n_jobs=2, **settings).fit(data)
    expected = lstd.values(
        rows, lambda s: kernel(s, PROBES), PROBES, 0.1 * kernel.gram(PROBES), **settings
    )
    assert_agree(model.predict(PROBES), expected)
    expected = lstd.values(rows, np.array, PROBES, np.eye(2), **settings)
    assert_agree(ktd.LinearLSTD(l2=1, **settings).fit(data).predict(PROBES), expected)


@pytest.mark.parametrize(
    "make",
    [lambda: ktd.LinearLSTD(0.9, 1, 0.7), lambda: kernel_lstd(centers=PROBES, trace_decay=0.7)],
)
def test_merging_parts_equals_fitting_the_whole(make):
    data = walks(600, streams=2)
    merged = make().fit(data[data.stream == 0]).merge(make().fit(data[data.stream == 1]))
    assert_agree(merged.predict(PROBES), make().fit(data).predict(PROBES))
    assert merged.n_transitions_ == 600
    with pytest.raises(ValueError, match="gamma"):
        merged.merge(make().set_params(gamma=0.5).fit(data))
    with pytest.raises(ValueError, match="forget"):
        merged.merge(make().set_params(forgetting=0.9).fit(data))


@pytest.mark.parametrize("learn", [update_each, ktd.LinearLSTD.fit])
def test_singular_features_without_a_ridge(learn):
    def redundant(states):
        return np.column_stack([states, states[:, 0], np.zeros(len(states))])

    data = walks(300)
    wide = {name: redundant(getattr(data, name)) for name in ("states", "next_states")}
    model = learn(ktd.LinearLSTD(0.9, l2=0), ktd.Transitions(**(vars(data) | wide)))
    expected = lstd.values(rows_of(data), np.array, PROBES, np.zeros((2, 2)), gamma=0.9)
    assert_agree(model.predict(redundant(PROBES)), expected, 1e-6)


def test_fit_equals_small_pieces_under_a_wide_kernel_and_a_small_ridge():
    rng = np.random.default_rng(0)
    path = rng.integers(100, size=40_001)
    data = ktd.Transitions(
        path[:-1], rng.standard_normal(100)[path[:-1]], path[1:], terminated=False
    )
    settings = dict(bandwidth=150, l2=1e-5, trace_decay=0.8, centers=np.arange(100.0))
    pieces = kernel_lstd(**settings)
    for first in range(0, len(data), 300):
        pieces.partial_fit(data[first : first + 300])
    assert_agree(
        kernel_lstd(**settings).fit(data).predict(path[:99]), pieces.predict(path[:99]), 1e-6
    )


def test_a_singular_system_raises_an_error_and_can_learn_on():
    row = ktd.Transitions([1.0], [1.0], [4.0], terminated=False)  # A = 1 - 2, and the ridge is 1
    model = ktd.LinearLSTD(0.5, l2=1, fit_intercept=False)
    with pytest.raises(ValueError, match="singular"):
        model.fit(row)
    model.update(0.0, 0.0, 0.0, terminated=True)
    model.update(1.0, 1.0, 4.0, terminated=False)
    with pytest.raises(ValueError, match="singular"):
        model.value(1.0)
    model.update(2.0, 0.0, 0.0, terminated=True)
    assert model.value(1.0) == pytest.approx(1 / 4)
