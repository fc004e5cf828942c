from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from kerneltd import Transitions

SIGNAL = np.array([1.0, 2.0, 4.0, 8.0, 16.0])
SECONDS = np.array([0, 1, 2, 60, 61])


def test_each_reading_leads_to_the_next():
    data = Transitions.from_series(pd.DataFrame({"heat": SIGNAL}), SIGNAL)
    assert data.columns == ("heat",)
    assert data.states.ravel().tolist() == data.rewards.tolist() == [1, 2, 4, 8]
    assert data.next_states.ravel().tolist() == [2, 4, 8, 16]
    assert data.truncated.tolist() == [False, False, False, True]
    assert not data.terminated.any()


@pytest.mark.parametrize(
    ("time", "max_gap"),
    [
        (SECONDS, 1),
        (pd.to_datetime(SECONDS, unit="s"), timedelta(seconds=1)),
        (pd.to_datetime(SECONDS, unit="s", utc=True), timedelta(seconds=1)),
        (pd.Series(pd.to_datetime(SECONDS, unit="s", utc=True)), pd.Timedelta("1s")),
    ],
)
def test_readings_are_not_paired_across_a_gap(time, max_gap):
    data = Transitions.from_series(SIGNAL, SIGNAL[1:], time=time, max_gap=max_gap)
    assert data.states.ravel().tolist() == [1, 2, 8]
    assert data.next_states.ravel().tolist() == data.rewards.tolist() == [2, 4, 16]
    assert data.truncated.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"readings": [1.0]}, "two readings"),
        ({"rewards": SIGNAL[2:]}, "expected 5 rows"),
        ({"time": SECONDS}, "go together"),
        ({"time": [0, 1, 3, 2, 4], "max_gap": 2}, "has 2 in row 3 after 3"),
        ({"time": SECONDS, "max_gap": 0.5}, "no two readings"),
        ({"time": SECONDS.astype("datetime64[s]"), "max_gap": 2}, "must be a timedelta"),
    ],
)
def test_bad_series_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        Transitions.from_series(**{"readings": SIGNAL, "rewards": SIGNAL, **changes})
