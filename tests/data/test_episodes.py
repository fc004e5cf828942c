import numpy as np
import pytest
from gymnasium import spaces

from kerneltd import Transitions

EPISODE = {"observations": np.array([0.0, 1.0, 2.0]), "rewards": [5, 6], "terminations": [0, 0]}


def test_an_unfinished_episode_is_truncated():
    data = Transitions.from_episodes([EPISODE, {**EPISODE, "terminations": [0, 1]}])
    assert data.next_states.ravel().tolist() == [1, 2, 1, 2]
    assert data.truncated.tolist() == [False, True, False, False]
    assert data.terminated.tolist() == [False, False, False, True]


def test_spaces_flatten_observations_and_actions():
    episode = {**EPISODE, "observations": [1, 2, 1], "actions": {"gear": [0, 1]}}
    data = Transitions.from_episodes(
        [episode],
        observation_space=spaces.Discrete(2, start=1),
        action_space=spaces.Dict(gear=spaces.Discrete(2)),
    )
    assert data.states.tolist() == data.actions.tolist() == [[1, 0], [0, 1]]


def test_an_observation_outside_its_space_is_refused():
    with pytest.raises(ValueError, match=r"episode 0: 2.* is not in Discrete\(2\)"):
        Transitions.from_episodes([EPISODE], observation_space=spaces.Discrete(2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observations": [0.0, 1.0]}, "2 observations for 2 rewards"),
        ({"observations": [0, 1, 2]}, "categories or amounts"),
        ({"observations": {"x": [0.0, 1.0, 2.0]}}, "pass observation_space"),
        ({"rewards": [1, np.nan]}, "rewards has a missing value.* in row 1"),
        ({"terminations": [1, 0]}, "after terminating in row 0"),
    ],
)
def test_a_bad_episode_is_named(changes, message):
    with pytest.raises(ValueError, match=f"episode 1: .*{message}"):
        Transitions.from_episodes([EPISODE, {**EPISODE, **changes}])
