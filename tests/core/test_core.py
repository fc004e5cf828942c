"""Each class of `kerneltd.core` against the reference or a dense solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kerneltd import core
from reference import kernels, oskrlstd
from streams import assert_agree

BANDWIDTHS = [0.7, [0.5, 1.0, 2.0], [[1.0, 0.3, 0.0], [-0.2, 0.8, 0.1], [0.0, 0.4, 1.5]]]


@pytest.mark.parametrize("family", kernels.PROFILES)
@pytest.mark.parametrize("bandwidth", BANDWIDTHS)
@pytest.mark.parametrize("origin", [0, 100])
def test_kernel_at_every_remainder_of_a_packet(family, bandwidth, origin):
    rng = np.random.default_rng(0)
    for count in range(1, 36):
        states, centers = (origin + 3 * rng.normal(size=(n, 3)) for n in (count % 9 + 1, count))
        expected = kernels.Kernel(family, bandwidth)(states, centers)
        assert_allclose(core.Kernel(family, bandwidth)(states, centers), expected, 1e-10, 1e-90)


def test_the_exponential_is_within_three_ulp():
    distances = np.arange(0, 21 * 2**12) / 2**12  # whose squares are exact
    values = core.Kernel()(distances, [0.0])[:, 0]
    exact = np.exp(-np.longdouble(distances**2) / 2)
    assert (np.abs(values - exact) <= 3 * np.spacing(values)).all()


@pytest.mark.parametrize("criterion", ["distance", "ald"])
def test_dictionary_through_growth_and_removal(criterion):
    rng = np.random.default_rng(0)
    kernel, centers = kernels.Kernel("matern52", 0.8), np.zeros((0, 2))
    dictionary = core.Dictionary(core.Kernel("matern52", 0.8), 2, 0.2, criterion)
    for t, state in enumerate(rng.normal(size=(150, 2))):
        far, free = kernels.is_far(state, centers, 0.2), kernel.distance_to_span(state, centers)
        assert dictionary.is_novel(state) == (far if criterion == "distance" else free > 0.2)
        if dictionary.is_novel(state):
            dictionary.add(state)
            centers = np.vstack([centers, state])
        if t % 10 == 9:
            dictionary.remove(index := rng.integers(len(centers)))
            centers = np.delete(centers, index, 0)
        assert_array_equal(dictionary.centers, centers)
        assert_agree(dictionary.cholesky, np.linalg.cholesky(kernel.gram(centers)))
        assert_agree(dictionary.features(state[None]), kernel(state[None], centers))
        assert_agree(dictionary.projection(state), kernel.projection(state, centers))


@pytest.mark.parametrize("length", [1, 5, 40])
def test_window_keeps_the_latest(length):
    window = core.SlidingWindow(length, 1)
    for t in range(60):
        window.push([t], 2 * t, [t + 1], t / 60)
        kept = range(max(0, t + 1 - length), t + 1)
        assert [list(np.hstack(s)) for s in window] == [[i, 2 * i, i + 1, i / 60] for i in kept]


@pytest.mark.parametrize(
    ("size", "steps", "look_every"), [(1, 200, 1), (6, 200, 47), (410, 90, 45)]
)
def test_statistics_and_inverse_under_random_changes(size, steps, look_every):
    rng = np.random.default_rng(size)
    matrix, vector = np.zeros((size, size)), np.zeros((size, 2))
    statistics, inverse = core.Statistics(size, 2), core.RecursiveInverse(np.eye(size), vector)
    for t in range(1, steps + 1):
        n, choice = len(matrix), rng.random()
        (u, noise), reward = rng.normal(size=(2, n)) / n**0.5, rng.normal(size=2)
        v = u + 0.3 * noise
        if choice < 0.15:
            statistics.border(u, -v, 2.0, reward)
            assert inverse.border(u, -v, 3.0, reward)
            matrix, vector = np.block([[matrix, u[:, None]], [-v, 2]]), np.vstack([vector, reward])
        elif choice < 0.22 and n > 1:
            statistics.remove(i := rng.integers(n))
            assert inverse.remove(i)
            matrix, vector = np.delete(np.delete(matrix, i, 0), i, 1), np.delete(vector, i, 0)
        else:
            statistics.add(u, v, reward)
            assert inverse.update(u, v, reward)
            matrix, vector = matrix + np.outer(u, v), vector + np.outer(u, reward)
        if t % look_every == 0:
            expected = np.linalg.inv(matrix + np.eye(len(matrix)))
            assert_agree(statistics.matrix, matrix)
            assert_agree(statistics.vector, vector)
            assert_agree(inverse.inverse, expected)
            assert_agree(inverse.solution, expected @ vector)


def test_statistics_fade_or_merge():
    u, v = np.random.default_rng(0).normal(size=(2, 200, 5))
    fading, halves = core.Statistics(5, forgetting=0.7), [core.Statistics(5), core.Statistics(5)]
    for t in range(200):
        fading.add(u[t], v[t], 1)
        halves[t % 2].add(u[t], v[t], 1)
    halves[0].merge(halves[1])
    assert_agree(halves[0].matrix, u.T @ v)
    assert_agree(fading.matrix, u.T * 0.7 ** np.arange(200)[::-1] @ v)


@pytest.mark.parametrize("seed", range(5))
def test_subiteration_and_pruning(seed):
    rng = np.random.default_rng(seed)
    inverse, mu = 0.1 * rng.normal(size=(9, 9)), rng.normal(size=9)
    alpha, rounds = core.Subiteration(0.8, 0.3, 10, 0.01).run(inverse, mu)
    expected, expected_rounds = oskrlstd.subiterate(inverse, mu, 0.8, 0.3, 10, 0.01)
    assert_agree(alpha, expected)
    assert rounds == expected_rounds
    assert list(core.Pruning(0.7).select(alpha)) == oskrlstd.weak_centers(expected, 0.7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: core.Kernel("gaussian", [[1, 1], [1, 1]]), "singular"),
        (lambda: core.Dictionary(core.Kernel(), 2, 0.1).remove(0), "index"),
        (lambda: core.Statistics(2).add([1], [1, 1], 1), "trace"),
        (lambda: core.Statistics(10**6), "limit"),
        (lambda: core.RecursiveInverse(np.zeros((2, 2)), np.zeros(2)), "singular"),
        (lambda: core.Pruning(1).select([np.nan, 1]), "weights"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
