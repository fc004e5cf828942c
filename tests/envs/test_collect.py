import gymnasium as gym
import minari
import numpy as np
import pandas as pd
import polars as pl
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array
from minari.data_collector import EpisodeBuffer
from numpy.testing import assert_array_equal

from kerneltd import Transitions, collect
from kerneltd.wrappers import UpdateModel, VectorUpdateModel
from log_checks import assert_same_log

COLUMNS = ["x", "speed", "angle", "spin"]


def make_cartpole():
    """With `push_right`, some episodes terminate within this limit and some do not."""
    return gym.make("CartPole-v1", max_episode_steps=9)


def push_right(states):
    return np.ones(len(states), dtype=int)


def play(env, steps, seed):
    """The textbook loop, to compare with."""
    rows, (observation, _) = [], env.reset(seed=seed)
    for step in range(steps):
        next_observation, reward, terminated, truncated, _ = env.step(1)
        is_cut = truncated or (step == steps - 1 and not terminated)
        flat = [spaces.flatten(env.observation_space, o) for o in (observation, next_observation)]
        rows.append((flat[0], reward, flat[1], terminated, is_cut))
        observation = env.reset()[0] if terminated or truncated else next_observation
    *arrays, terminated, truncated = zip(*rows, strict=True)
    return Transitions(*arrays, terminated=terminated, truncated=truncated, actions=[1] * steps)


class Counter(gym.Env):
    """Counts to three, showing the count in a nested observation."""

    observation_space = spaces.Dict(
        count=spaces.Box(0, 9, (1, 2)),
        parts=spaces.Tuple([spaces.Discrete(4, start=1), spaces.MultiDiscrete([2, 4])]),
    )
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        return self.observe(), float(self.count), self.count == 3, False, {}

    def observe(self):
        count = self.count
        return {"count": np.float32([[count, 9]]), "parts": (count + 1, np.array([1, count]))}


class BufferedCounter(Counter):
    """Returns the same array every time."""

    observation_space = spaces.Box(0, 9, (1,), dtype=np.float64)

    def __init__(self):
        self.buffer = np.zeros(1)

    def observe(self):
        self.buffer[0] = self.count
        return self.buffer


class Recorder:
    def __init__(self):
        self.calls = []

    def update(self, state, reward, next_state, *, terminated, truncated, stream):
        self.calls.append((state, reward, next_state, terminated, truncated, stream))

    def log(self):
        *arrays, terminated, truncated, stream = zip(*self.calls, strict=True)
        return Transitions(*arrays, terminated=terminated, truncated=truncated, stream=stream)


ENVIRONMENTS = [make_cartpole, Counter, lambda: gym.make("FrozenLake-v1")]


@pytest.mark.parametrize("make", ENVIRONMENTS)
def test_a_single_environment_matches_the_textbook_loop(make):
    assert_same_log(collect(make(), push_right, 50, seed=3), play(make(), 50, seed=3))


@pytest.mark.parametrize("make", ENVIRONMENTS)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_matches_the_textbook_loop(make, mode):
    env = gym.vector.SyncVectorEnv([make] * 3, autoreset_mode=mode, copy=False)
    data = collect(env, push_right, 101, seed=3)
    parts = [play(make(), steps, seed) for steps, seed in [(34, 3), (34, 4), (33, 5)]]
    assert_same_log(data, Transitions.concatenate(parts), ignore=["stream"])
    assert data.stream.tolist() == [0] * 34 + [1] * 34 + [2] * 33


def test_fewer_steps_than_sub_environments():
    data = collect(gym.vector.SyncVectorEnv([Counter] * 3), push_right, 2)
    assert data.stream.tolist() == [0, 1] and data.truncated.all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make", [make_cartpole, Counter])
def test_a_minari_data_set_matches_the_textbook_loop(make, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, episodes = make(), []
    for seed in (3, None, None, None):
        observations, outcomes = [env.reset(seed=seed)[0]], []
        while not outcomes or not any(outcomes[-1][1:]):
            observation, *outcome, _ = env.step(1)
            observations.append(observation)
            outcomes.append(outcome)
        space = env.observation_space
        batch = concatenate(space, observations, create_empty_array(space, len(observations)))
        rewards, terminations, truncations = map(list, zip(*outcomes, strict=True))
        episodes.append(
            EpisodeBuffer(
                observations=batch,
                actions=[1] * len(rewards),
                rewards=rewards,
                terminations=terminations,
                truncations=truncations,
            )
        )
    minari.create_dataset_from_buffers(
        "sample-v0",
        episodes,
        observation_space=space,
        action_space=env.action_space,
        data_format="arrow",
    )
    dataset = minari.load_dataset("sample-v0")
    assert_same_log(Transitions.from_episodes(dataset), play(make(), dataset.total_steps, seed=3))


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame])
def test_a_shuffled_frame_matches_the_textbook_loop(make_frame):
    log = play(make_cartpole(), 80, seed=3)
    assert log.terminated.any() and (log.truncated & ~log.terminated).any()
    next_columns = [f"next_{name}" for name in COLUMNS]
    cells = dict(zip(COLUMNS + next_columns, [*log.states.T, *log.next_states.T], strict=True))
    cells.update(r=log.rewards, a=log.actions, done=log.terminated, cut=log.truncated)
    cells.update(episode=log.episodes(), t=np.arange(80))
    order = np.random.default_rng(0).permutation(80)
    frame = make_frame({name: column[order] for name, column in cells.items()})
    roles = {"episode": "episode", "time": "t", "action": "a", "truncated": "cut"}

    data = Transitions.from_frame(frame, COLUMNS, "r", "done", next_state=next_columns, **roles)
    assert_same_log(data, log)

    paired = Transitions.from_frame(frame, COLUMNS, "r", "done", **roles)
    known = log[log.terminated | ~log.truncated]
    assert_same_log(paired, known, ignore=["next_states", "truncated"])
    assert_array_equal(paired.next_states[~known.terminated], known.next_states[~known.terminated])


def test_reused_buffers_and_a_policy_that_edits_its_input_do_no_harm():
    def vandal(states):
        states[:] = -1
        return [0]

    model = Recorder()
    data = collect(UpdateModel(BufferedCounter(), model), vandal, 4)
    for log in (data, model.log()):
        assert log.states.ravel().tolist() == [0, 1, 2, 0]
        assert log.next_states.ravel().tolist() == [1, 2, 3, 1]


@pytest.mark.parametrize("make", [gym.make, lambda name: gym.make_vec(name, 2)])
def test_continuous_actions_are_recorded(make):
    data = collect(make("Pendulum-v1"), lambda states: states[:, 1], 10, seed=0)
    assert_array_equal(data.actions, data.states[:, 1:2], strict=True)


def test_the_seed_covers_sampled_actions():
    def run(seed):
        env = make_cartpole()
        return collect(env, lambda states: [env.action_space.sample()], 40, seed=seed)

    assert_same_log(run(1), run(1))
    assert run(1).actions.tolist() != run(2).actions.tolist()


@pytest.mark.parametrize(
    ("policy", "steps", "message"),
    [
        (push_right, 0, "steps must be a positive integer"),
        (lambda states: 1, 5, "one action for each state"),
        (lambda states: [0, 2], 5, r"returned 2, which is not in Discrete\(2\)"),
        (lambda states: [0, 0.5], 5, "returned 0.5"),
        (lambda states: None, 5, "policy's output has a missing value"),
    ],
)
def test_bad_arguments_are_refused(policy, steps, message):
    with pytest.raises(ValueError, match=message):
        collect(gym.vector.SyncVectorEnv([Counter] * 2), policy, steps)


def test_the_wrapper_skips_automatic_resets():
    model = Recorder()
    env = UpdateModel(gym.wrappers.Autoreset(Counter()), model, stream=7)
    env.reset()
    assert [env.step(1)[1] for _ in range(7)] == [1, 2, 3, 0, 1, 2, 3]
    assert_same_log(model.log(), play(Counter(), 6, seed=0), ignore=["actions", "stream"])
    assert model.log().stream.tolist() == [7] * 6


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_wrapper_passes_on_true_transitions_only(mode):
    model = Recorder()
    env = gym.vector.SyncVectorEnv([make_cartpole] * 2, autoreset_mode=mode, copy=False)
    collect(VectorUpdateModel(env, model, first_stream=10), push_right, 120, seed=3)
    log = model.log()
    for index in range(2):
        expected = play(make_cartpole(), 60, seed=3 + index)[:50]
        assert_same_log(log[log.stream == 10 + index][:50], expected, ignore=["actions", "stream"])
