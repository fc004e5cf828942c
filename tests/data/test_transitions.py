import pickle

import numpy as np
import pandas as pd
import pytest

from kerneltd import Transitions
from log_checks import ROW_FIELDS, assert_same_log


def make_log(**changes):
    arguments = {
        "states": [[0, 0], [1, 10], [2, 20]],
        "rewards": [[1], [2], [3]],
        "next_states": [[1, 10], [2, 20], [3, 30]],
        "terminated": [0, 0, 1],
        "actions": [0, 1, 0],
        "stream": [4, 4, 4],
    }
    return Transitions(**{**arguments, **changes})


def test_shapes_and_summary():
    data = make_log()
    assert len(data) == 3 and data.shape == (3, 2)
    assert data.rewards.tolist() == [1, 2, 3]
    assert data.truncated.tolist() == [False] * 3
    assert make_log(rewards=np.ones((3, 2))).rewards.shape == (3, 2)
    assert "3 rows, 2-column states, discrete actions, 1 terminated" in repr(data)


@pytest.mark.parametrize("derive", [lambda d: d, lambda d: d[::2], lambda d: d[[2, 0]]])
@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_arrays_are_read_only_and_contiguous_even_after_pickling(derive, protocol):
    data = derive(make_log(columns=["x", "v"]))
    copy = pickle.loads(pickle.dumps(data, protocol))
    assert_same_log(copy, data)
    assert copy.columns == ("x", "v")
    for array in (getattr(log, field) for log in (data, copy) for field in ROW_FIELDS):
        assert array.flags.c_contiguous and not array.flags.writeable
    with pytest.raises(AttributeError, match="read-only"):
        data.rewards = np.zeros(3)


def test_the_callers_array_is_shared_and_stays_writable():
    states = np.zeros((3, 2))
    assert np.shares_memory(make_log(states=states).states, states)
    assert states.flags.writeable


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"states": []}, "states is empty"),
        ({"rewards": [1, 2]}, "rewards has 2 rows; expected 3"),
        ({"rewards": [1, np.nan, 2]}, "rewards has a missing value.* in row 1"),
        ({"next_states": np.zeros((2, 2))}, "next_states has 2 rows"),
        ({"next_states": np.zeros((3, 3))}, "next_states has 3 columns; expected 2"),
        ({"terminated": [0, 0.5, 1]}, "terminated has 0.5 in row 1"),
        ({"terminated": None}, "terminated must be"),
        ({"truncated": [True]}, "truncated has 1 rows"),
        ({"actions": [0, np.inf, 1]}, "actions has an infinite value in row 1"),
        ({"stream": ["a", "b", None]}, "stream has a missing value in row 2"),
        ({"stream": [1, np.nan, 2]}, "stream has a missing value in row 1"),
        ({"columns": ["x"]}, "states has 2 columns; expected 1"),
        ({"columns": ["x", "x"]}, "repeated names"),
    ],
)
def test_bad_input_names_the_argument(changes, message):
    with pytest.raises(ValueError, match=message):
        make_log(**changes)


def test_next_states_are_aligned_by_name_when_they_share_names():
    states = pd.DataFrame({"x": [1], "v": [2]})
    for next_states in ({"v": [4], "x": [3]}, {"next_x": [3], "next_v": [4]}):
        data = Transitions(states, [0], pd.DataFrame(next_states), terminated=False)
        assert data.columns == ("x", "v")
        assert data.next_states.tolist() == [[3, 4]]


@pytest.mark.parametrize("rows", [slice(1, None), [1, 2], np.array([False, True, True])])
def test_selecting_rows(rows):
    data = make_log()
    assert data[rows].rewards.tolist() == [2, 3]
    assert_same_log(data[rows, ...], data[1:])
    assert_same_log(Transitions.concatenate([data[0], data[rows]]), data)


def test_misuse_as_an_array_is_explained():
    with pytest.raises(IndexError, match="rows only"):
        make_log()[:, 0]
    with pytest.raises(TypeError, match=r"\.states"):
        np.asarray(make_log())
    with pytest.raises(ValueError, match="empty"):
        make_log()[3:]


def test_concatenate_aligns_columns_and_fills_in_streams():
    first, second = make_log(columns=["x", "v"]), make_log(columns=["v", "x"], stream=None)
    joined = Transitions.concatenate([first, second])
    assert joined.states[4].tolist() == [10, 1] and joined.next_states[4].tolist() == [20, 2]
    assert joined.stream.tolist() == [4, 4, 4, 0, 0, 0]
    with pytest.raises(ValueError, match="different columns"):
        Transitions.concatenate([first, make_log(columns=["x", "y"])])
    with pytest.raises(ValueError, match=r"parts\[1\] has .*no actions"):
        Transitions.concatenate([first, make_log(actions=None)])


@pytest.mark.parametrize("n_streams", [None, 3])
def test_successors_and_episodes_match_a_plain_loop(n_streams):
    rng, n = np.random.default_rng(0), 300
    states, next_states = rng.random((2, n, 2)) < 0.85
    terminated, truncated = rng.random((2, n)) < 0.1
    stream = None if n_streams is None else rng.integers(-1, n_streams - 1, n)
    data = Transitions(
        states, np.zeros(n), next_states, terminated=terminated, truncated=truncated, stream=stream
    )
    successors, episodes, latest = [-1] * n, [], {}
    for row in range(n):
        label = 0 if stream is None else stream[row]
        before, latest[label] = latest.get(label), row
        is_open = before is not None and not (terminated[before] or truncated[before])
        if is_open and (next_states[before] == states[row]).all():
            successors[before] = row
            episodes.append(episodes[before])
        else:
            episodes.append(max(episodes, default=-1) + 1)
    assert data.successors().tolist() == successors
    assert data.episodes().tolist() == episodes
    assert data[:1].successors().tolist() == [-1] and data[:1].episodes().tolist() == [0]
