"""Buffers, unused cells, other libraries' quirks, and the mistakes that a log gives away."""

import json
import pickle
from types import SimpleNamespace

import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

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


def raw_cartpole(mode):
    """A buffer filled as a user's own loop would, with each step's results as they came."""
    env = gym.make_vec("CartPole-v1", 2, "sync", vector_kwargs={"autoreset_mode": mode})
    seen, results = [env.reset(seed=0)[0]], []
    for actions in np.random.default_rng(0).integers(2, size=(400, 2)):
        observations, *outcome, _ = env.step(actions)
        seen.append(observations)
        results.append(outcome)
    rewards, terminated, _ = np.swapaxes(results, 0, 1)
    return np.array(seen), rewards, terminated


def test_autoreset_rows_are_named():
    seen, rewards, ended = raw_cartpole("NextStep")
    with pytest.warns(ktd.FitWarning, match=f"row {ended[:, 0].argmax() + 1}.*autoresets"):
        ktd.LinearLSTD(0.9).fit(ktd.Transitions(seen[:-1], rewards, seen[1:], terminated=ended))


@pytest.mark.filterwarnings("error")
def test_flags_on_first_rows_are_named():
    seen, rewards, ended = raw_cartpole("SameStep")
    model, late = ktd.LinearLSTD(0.9), np.roll(ended, 1, axis=0)
    model.fit(ktd.Transitions(seen[:-1], rewards, seen[1:], terminated=ended))
    model.fit(ktd.Transitions(seen[:-1], -ended, seen[1:], terminated=ended))
    frame = pd.DataFrame(seen[:-1, 0]).assign(r=1.0, first=late[:, 0])
    for data in (
        ktd.Transitions(seen[:-1], rewards, seen[1:], terminated=late),
        ktd.Transitions.from_frame(frame, [0, 1, 2, 3], "r", "first"),
    ):
        with pytest.warns(ktd.FitWarning, match=f"first row, such as row {late[:, 0].argmax()}"):
            model.fit(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4", "Blackjack-v1", "Pendulum-v1"])
def test_collected_logs_raise_no_warning(name):
    env = gym.make(name, max_episode_steps=30)
    data = ktd.collect(env, lambda states: [env.action_space.sample()], steps=600, seed=0)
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


def test_centres_in_a_frame_keep_their_names(tmp_path):
    data = ktd.Transitions(**vars(walks(50)) | {"columns": ["a", "b"]})
    centers = pd.DataFrame(PROBES[:, ::-1], columns=["b", "a"])
    kernel_lstd(centers=centers).fit(data).save(tmp_path / "model.ktd")
    assert_array_equal(ktd.load(tmp_path / "model.ktd").fit(data).centers_, PROBES)
    swapped = ktd.Transitions(**vars(data) | {"columns": ["b", "a"]})
    copy = clone(pickle.loads(pickle.dumps(ktd.load(tmp_path / "model.ktd"))))
    assert_array_equal(copy.fit(swapped).centers_, PROBES[:, ::-1])


def test_an_environment_may_ignore_reset_mask():
    model = kernel_lstd(bandwidth=1.0)
    env = VectorUpdateModel(gym.make_vec("CartPole-v1", 2), model)
    env.reset(seed=0)
    observations, _ = env.reset(options={"reset_mask": np.array([True, False])})
    env.step(np.array([1, 1]))
    assert_allclose(model._model.sample()[0]["states"], observations)


def test_an_autoreset_that_survives_a_reset_is_no_transition():
    inner = gym.make_vec("CartPole-v1", 1, "async", vector_kwargs={"shared_memory": False})
    model, ended = kernel_lstd(bandwidth=1.0), [False]
    env = VectorUpdateModel(inner, model)
    env.reset(seed=0)
    while not ended[0]:
        ended = env.step(np.array([1]))[2]
    steps = model.n_transitions_
    env.reset()
    earned = sum(env.step(np.array([1]))[1][0] for _ in range(3))
    env.close()
    assert model.n_transitions_ - steps == earned


def test_minari_keys_keep_their_stored_order(tmp_path):
    """Before 0.6, a loaded data set's space has its keys sorted."""

    class Dataset(list):
        observation_space = gym.spaces.Dict({key: gym.spaces.Box(0, 9) for key in "az"})
        storage = SimpleNamespace(data_path=tmp_path)

    stored = json.dumps({"type": "Dict", "subspaces": {"z": {}, "a": {}}})
    (tmp_path / "metadata.json").write_text(json.dumps({"observation_space": stored}))
    episode = {"observations": {"a": [1, 2], "z": [7, 8]}, "rewards": [0], "terminations": [1]}
    assert ktd.Transitions.from_episodes(Dataset([episode])).states.tolist() == [[7, 1]]
