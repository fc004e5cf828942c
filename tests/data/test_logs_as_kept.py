"""Buffers, unused cells, other libraries' quirks, and the mistakes that a log gives away."""

import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kerneltd as ktd
from kerneltd._base.parameters import thread_count
from kerneltd.wrappers import VectorUpdateModel
from streams import PROBES, kernel_lstd, walks


@pytest.mark.parametrize("environments, tail", [(3, (2,)), (3, ()), (1, (2,))])
def test_a_buffer_becomes_a_stream_for_each_environment(environments, tail):
    rng = np.random.default_rng(0)
    seen, rewards = rng.random((6, environments, *tail)), rng.random((5, environments))
    actions = rng.integers(3, size=rewards.shape)
    data = ktd.Transitions(seen[:-1], rewards, seen[1:], terminated=0 * actions, actions=actions)
    assert len(data.start_states) == environments
    for env in range(environments):
        own = data[data.stream == env]
        assert_array_equal(own.next_states, seen[1:, env].reshape(5, -1))
        assert_array_equal(own.rewards, rewards[:, env])
        assert_array_equal(own.actions, actions[:, env])


def test_a_buffer_of_the_wrong_shape_is_named():
    seen = np.zeros((5, 3, 2))
    with pytest.raises(ValueError, match=r"rewards has shape \(3, 5\).*5 steps of 3"):
        ktd.Transitions(seen, np.zeros((3, 5)), seen, terminated=np.zeros((5, 3)))


def test_returns_and_advantages_match_a_loop():
    data = walks(300, streams=3, signals=2)
    model, successors = kernel_lstd().fit(data), data.successors()
    after = 0.9 * ~data.terminated[:, None] * model.predict(data.next_states)
    returns, gains = data.rewards.copy(), data.rewards + after - model.predict(data.states)
    for row in np.flatnonzero(successors >= 0)[::-1]:
        returns[row] += 0.9 * returns[successors[row]]
        gains[row] += 0.9 * 0.6 * gains[successors[row]]
    assert_allclose(data.returns(0.9), returns)
    assert_allclose(model.advantages(data, 0.6), gains)
    assert_array_equal(data.start_states, np.delete(data.states, successors[successors >= 0], 0))


def test_only_cells_that_are_never_used_may_be_empty():
    frame = pd.DataFrame(dict(x=[0.0, 1, 2], y=[1, np.nan, 3], r=[1, 2, np.nan], end=[0, 1, 0]))
    assert ktd.Transitions.from_frame(frame, "x", "r", False).rewards.tolist() == [1, 2]
    assert len(ktd.Transitions.from_frame(frame, "x", "x", "end", next_state="y")) == 3
    for after in (frame.y, frame[["y"]], frame.y.tolist()):
        assert len(ktd.Transitions(frame.x, frame.x, after, terminated=frame.end)) == 3
        with pytest.raises(ValueError, match=r"missing value.*row 1"):
            ktd.Transitions(frame.x, frame.x, after, terminated=[1, 0, 0])
    with pytest.raises(ValueError, match=r"'y' has a missing value.*row 1"):
        ktd.Transitions.from_frame(frame, "x", "y", False)


def decays():
    """40 episodes of 20 steps, and the state that follows each."""
    rng = np.random.default_rng(0)
    return rng.uniform(1, 3, (40, 1)) * 0.9 ** np.arange(21), np.arange(800) % 20 == 19


@pytest.mark.parametrize("shift, words", [(0, "equals its state"), (-1, "row 19.*after a reset")])
def test_wrong_next_states_are_named(shift, words):
    paths, cut = decays()
    states = paths[:, :-1].ravel()
    data = ktd.Transitions(states, states, np.roll(states, shift), terminated=False, truncated=cut)
    with pytest.warns(ktd.FitWarning, match=words):
        ktd.LinearLSTD(0.9).fit(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["episodes", "pieces", "absorbing", "bandit", "tabular"])
def test_legitimate_logs_raise_no_warning(kind):
    (paths, cut), rng = decays(), np.random.default_rng(0)
    walk, labels = rng.standard_normal(801).cumsum(), rng.integers(5, size=801)
    states, after = {
        "episodes": (paths[:, :-1].ravel(), paths[:, 1:].ravel()),
        "pieces": (walk[:-1], walk[1:]),
        "absorbing": (np.repeat(paths[:, 0], 20),) * 2,
        "bandit": (walk[1:],) * 2,
        "tabular": (labels[:-1], labels[1:]),
    }[kind]
    data = ktd.Transitions(states, states, after, terminated=kind == "bandit", truncated=cut)
    ktd.LinearLSTD(0.9).fit(data)


def test_many_episodes_of_one_row_are_reported():
    frame = pd.DataFrame(dict(x=np.arange(50.0), user=np.maximum(np.arange(50), 19)))
    with pytest.warns(UserWarning, match="30 of 31 episodes.*row 20"):
        ktd.Transitions.from_frame(frame, "x", "x", False, episode="user")


def test_a_null_in_an_arrow_dictionary_stays_missing():
    table = pa.table(dict(x=[0.0, 1, 2], user=pa.array(["a", None, "b"]).dictionary_encode()))
    with pytest.raises(ValueError, match="'user' has a missing value in row 1"):
        ktd.Transitions.from_frame(table, "x", "x", False, episode="user")


def test_ids_of_128_bits_tell_episodes_apart():
    users = pl.Series([2**100, 2**100 + 1] * 2, dtype=pl.Int128)
    frame = pl.DataFrame(dict(x=[0.0, 1, 2, 3], user=users))
    data = ktd.Transitions.from_frame(frame, "x", "x", False, episode="user")
    assert data.next_states.ravel().tolist() == [2, 3]


@pytest.mark.parametrize("space", [gym.spaces.MultiDiscrete([3]), gym.spaces.Box(0, 2, (1,), int)])
def test_episodes_read_actions_as_collect_does(space):
    episode = dict(observations=[0.0, 1], rewards=[1], terminations=[True], actions=[[2]])
    assert ktd.Transitions.from_episodes([episode], action_space=space).actions.dtype == float


def test_an_array_as_gamma_is_named():
    with pytest.raises(ValueError, match="gamma must be a number"):
        ktd.KernelLSTD(np.array([0.9, 0.8])).fit(walks(20))


def test_no_n_jobs_follows_joblib():
    with joblib.parallel_config(n_jobs=2):
        assert thread_count(None) == 2
    assert thread_count(None) == 1


def test_centres_in_a_frame_are_saved_in_the_models_order(tmp_path):
    data = ktd.Transitions(**vars(walks(50)) | {"columns": ["a", "b"]})
    centers = pd.DataFrame(PROBES[:, ::-1], columns=["b", "a"])
    kernel_lstd(centers=centers).fit(data).save(tmp_path / "model.ktd")
    assert_array_equal(ktd.load(tmp_path / "model.ktd").fit(data).centers_, PROBES)


def test_an_environment_may_ignore_reset_mask():
    model = kernel_lstd(bandwidth=1.0)
    env = VectorUpdateModel(gym.make_vec("CartPole-v1", 2), model)
    env.reset(seed=0)
    observations, _ = env.reset(options={"reset_mask": np.array([True, False])})
    env.step(np.array([1, 1]))
    assert_allclose(model._model.sample()[0]["states"], observations)
