import collections
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from kerneltd._base.optional import require
from kerneltd._data.inputs import (
    as_actions,
    as_flag,
    as_reward,
    as_state,
    as_states,
    as_stream,
    as_streams,
    column_names,
)

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [[1, 2], [3, 4], [5, 6]]
BY_NAME = {"x": [1, 3, 5], "v": [2.0, 4.0, 6.0]}


@pytest.mark.parametrize(
    "values",
    [
        ROWS,
        np.array(ROWS, dtype=np.float32),
        np.array(ROWS, dtype=">f8"),
        np.array(ROWS, dtype=object),
        np.asfortranarray(ROWS, dtype=float),
        np.repeat(np.array(ROWS, dtype=float), 2, axis=1)[:, ::2],
        [[Decimal(cell) for cell in row] for row in ROWS],
        pd.DataFrame(BY_NAME),
        pd.DataFrame(BY_NAME).convert_dtypes(),
        pd.DataFrame(ROWS),
        pl.DataFrame(BY_NAME),
    ],
)
def test_states_become_contiguous_float64(values):
    states = as_states(values)
    assert states.tolist() == ROWS
    assert states.dtype == np.float64 and states.flags.c_contiguous


def test_clean_states_are_checked_without_a_copy_or_a_temporary():
    states = np.ones((200_000, 2))
    tracemalloc.start()
    checked = as_states(states)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert checked is states
    assert peak < states.size / 10


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series])
def test_a_vector_is_one_column_and_never_one_state(make):
    assert as_states(make([1, 2])).tolist() == [[1], [2]]
    with pytest.raises(ValueError, match=r"value\(state\)"):
        as_states(make([1, 2]), n_columns=2)


def test_zero_rows_are_allowed():
    assert as_states([], n_columns=3).shape == (0, 3)
    assert as_states(pd.DataFrame(BY_NAME)[:0], columns=("v", "x")).shape == (0, 2)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(make):
    frame = make({"note": ["a", "b", "c"], "v": BY_NAME["v"], "x": BY_NAME["x"]})
    assert column_names(frame) == ("note", "v", "x")
    assert as_states(frame, columns=("x", "v")).tolist() == ROWS
    assert as_state(frame[1:2], "state", columns=("x", "v")).tolist() == [3, 4]
    with pytest.raises(ValueError, match="no column 'y'"):
        as_states(frame, columns=("x", "y"))
    with pytest.raises(ValueError, match="no column 'x'"):
        as_states(frame["v"], columns=("x",))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1, 2], [3, np.nan]], r"has a missing value \(NaN\) in row 1, column 1"),
        ([1, 2, -np.inf], "has an infinite value in row 2"),
        ([1, -1.1e50], r"has -1.1e\+50 in row 1"),
        ([1, 1e300], r"has 1e\+300 in row 1"),
        ([10**400], "has a huge value"),
        ([[1, 2], [None, 4]], "has a missing value in row 1, column 0"),
        ([[1, 2], [3, "four"]], "has the text 'four' in row 1, column 1"),
        (["1", "2"], "has the text '1' in row 0"),
        ([1j], "is complex"),
        ([[1, 2], [3]], "is ragged"),
        (np.ma.masked_equal([1, 2], 2), "is a masked array"),
        (scipy.sparse.eye(2), "is a sparse matrix"),
        (np.zeros((2, 2, 2)), r"must have shape \(n, d\)"),
        (np.zeros((2, 0)), "has no columns"),
        (pd.DataFrame({"x": pd.array([1, None])}), "column 'x' has a missing value.* in row 1"),
        (pl.DataFrame({"x": [True, None]}), "column 'x' has a missing value in row 1"),
        (pd.DataFrame({"x": pd.to_datetime(["2020"])}), "column 'x' has type datetime"),
        (pd.DataFrame(ROWS, columns=["x", "x"]), "has repeated column names"),
        (pl.LazyFrame(BY_NAME), "is a lazy frame"),
    ],
)
def test_bad_states_are_refused_with_the_cause(values, message):
    with pytest.raises(ValueError, match=f"starts {message}"):
        as_states(values, "starts")


def test_the_largest_magnitude_is_accepted():
    assert as_states([1e50, -1e50]).tolist() == [[1e50], [-1e50]]


@pytest.mark.parametrize(
    "value",
    [
        [1, 2],
        [[1, 2]],
        [[1], [2]],
        np.float32([1, 2]),
        {"v": 2, "note": "a", "x": 1},
        pd.Series({"v": 2, "note": "a", "x": 1}),
        pd.Series([1, 2]),
        pl.Series([1, 2]),
        collections.namedtuple("Row", "Index v x")(0, 2, 1),
    ],
)
def test_one_state(value):
    assert as_state(value, "state", columns=("x", "v")).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        ([1, 2, 3], {"n_columns": 2}, "3 columns; expected 2"),
        (np.eye(2), {"n_columns": 4}, "one vector"),
        ({"x": 1}, {}, "no column names"),
        ({"x": 1}, {"columns": ("x", "v")}, "no column 'v'"),
        ([], {}, "empty"),
        ([1, np.nan], {}, r"state has a missing value \(NaN\) in entry 1"),
    ],
)
def test_a_bad_state_is_refused(value, options, message):
    with pytest.raises(ValueError, match=message):
        as_state(value, "state", **options)


def test_rewards():
    assert as_reward(2).tolist() == [2]
    assert as_reward([[1, 2]]).tolist() == [1, 2]
    with pytest.raises(ValueError, match="reward has a missing value"):
        as_reward(None)


def test_flags():
    assert all(as_flag(value, "done") is True for value in (True, np.True_, 1, 1.0, [True]))
    assert all(as_flag(value, "done") is False for value in (False, np.False_, 0, np.int8(0)))


@pytest.mark.parametrize("value", [None, np.nan, 0.5, 2, "False", "1", pd.NA, [True, False]])
def test_a_doubtful_flag_is_refused(value):
    with pytest.raises(ValueError, match="done must be True, False, 0 or 1"):
        as_flag(value, "done")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([True, False], np.int64([1, 0])),
        (pd.DataFrame({"a": [2, 0]}), np.int64([2, 0])),
        ([2.0, 0.0], np.float64([[2], [0]])),
        ([[1, 2], [3, 4]], np.float64([[1, 2], [3, 4]])),
    ],
)
def test_actions_are_discrete_or_continuous_by_type(values, expected):
    assert_array_equal(as_actions(values, "actions", 2), expected, strict=True)


def test_a_label_is_one_stream_however_it_arrives():
    labels = ["left", 7, 7.0, "7", 2**70]
    ids = [as_stream(label) for label in labels]
    assert ids[1:3] == [7, 7] and len(set(ids)) == 4
    assert as_streams(labels, "stream", 5).tolist() == ids
    assert as_streams(pl.Series(["left"]), "stream", 1).tolist() == ids[:1]
    dates = pd.Series(pd.to_datetime(["2020-01-02"]))
    assert as_streams(dates, "stream", 1).tolist() == [as_stream(dates[0])]


def test_a_fresh_process_hashes_alike_and_imports_nothing_optional():
    # scikit-learn imports pandas when it can, so pandas is hidden rather than looked for.
    script = (
        "import sys; sys.modules['pandas'] = None\n"
        "from kerneltd._data.inputs import as_stream\n"
        "print(as_stream('left'), 'gymnasium' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == [str(as_stream("left")), "False"]


def test_a_missing_extra_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[gym\]".*pip install gymnasium'):
        require("gymnasium", "gym")
