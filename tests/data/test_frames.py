import io

import pandas as pd
import polars as pl
import pytest

from kerneltd import Transitions
from log_checks import assert_same_log

# Episode 1 terminates; the recording of episode 2 just stops.
CSV = """\
episode,step,x,a,r,done
1,0,0.5,0,1.5,false
2,0,10.5,1,4.5,false
1,1,1.5,2,2.5,false
2,1,11.5,0,5.5,false
1,2,2.5,1,3.5,true
2,2,12.5,2,6.5,false
"""
EXPECTED = Transitions(
    [0.5, 1.5, 2.5, 10.5, 11.5],
    [1.5, 2.5, 3.5, 4.5, 5.5],
    [1.5, 2.5, 2.5, 11.5, 12.5],
    terminated=[0, 0, 1, 0, 0],
    truncated=[0, 0, 0, 0, 1],
    actions=[0, 2, 1, 1, 0],
)


def read(text=CSV, **options):
    return pd.read_csv(io.StringIO(text), **options)


def assemble(frame, **changes):
    roles = {"state": "x", "reward": "r", "terminated": "done", "episode": "episode", "action": "a"}
    return Transitions.from_frame(frame, **{**roles, **changes})


@pytest.fixture(params=[lambda frame: frame, lambda frame: pl.DataFrame(frame.to_dict("list"))])
def convert(request):
    return request.param


def test_interleaved_episodes_are_paired(convert):
    data = assemble(convert(read()))
    assert_same_log(data, EXPECTED)
    assert data.columns == ("x",)


@pytest.mark.parametrize("time", ["step", "date"])
def test_time_orders_shuffled_rows(convert, time):
    frame = read().iloc[[5, 2, 1, 4, 0, 3]]
    frame["date"] = pd.to_datetime(frame["step"], unit="s", utc=True)
    assert_same_log(assemble(convert(frame), time=time), EXPECTED)


def test_flags_alone_separate_episodes():
    frame = read().sort_values(["episode", "step"])
    assert_same_log(assemble(frame, episode=None), EXPECTED)
    data = assemble(frame, episode=None, terminated=False, truncated="done")
    assert data.states.ravel().tolist() == [0.5, 1.5, 10.5, 11.5]
    assert data.truncated.tolist() == [False, True, False, True]


def test_a_stream_runs_one_episode_after_another():
    frame = pd.concat([read(), read()[:4]])
    data = assemble(frame, episode=None, stream="episode")
    assert data.stream.tolist() == [1] * 4 + [2] * 4
    assert data.episodes().tolist() == [0, 0, 0, 1, 2, 2, 2, 2]


def test_with_next_state_every_row_is_kept():
    data = assemble(read().eval("next_x = x + 1"), next_state="next_x", reward=["r", "step"])
    assert data.next_states.ravel().tolist() == [1.5, 2.5, 3.5, 11.5, 12.5, 13.5]
    assert data.truncated.tolist() == [False] * 5 + [True]
    assert data.rewards[1].tolist() == [2.5, 1]


@pytest.mark.parametrize(
    ("yes", "no"), [("TRUE", "False"), (" tRue ", "false "), (1, 0), ("1", "0")]
)
def test_flag_spellings(convert, yes, no):
    assert_same_log(assemble(convert(read().assign(done=[no] * 4 + [yes, no]))), EXPECTED)


def test_padding_does_not_split_an_episode(convert):
    frame = read().assign(episode=["z", "b", " z", "b ", "z", "b"])
    assert_same_log(assemble(convert(frame)), EXPECTED)


def test_a_european_csv_read_with_the_right_options():
    text = CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n")
    assert_same_log(assemble(read(text, sep=";", decimal=",")), EXPECTED)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CSV.replace(",", ";"), {}, "separator ';'"),
        (CSV.replace(",", ";").replace(".", ","), {"sep": ";"}, "'0,5' in row 0.*decimal="),
        (CSV.replace(",", ", "), {}, "' x' is padded"),
        (CSV.replace("x", "X"), {}, "Did you mean 'X'"),
        ("My log,,,,,\n,,,,,\n" + CSV, {}, "lines above its header"),
        (CSV + ",,,,,\n", {}, "row 6 is blank"),
        (CSV.replace("11.5", "broken"), {}, "column 'x' has the text 'broken' in row 3"),
        (CSV.replace("5.5", ""), {}, "column 'r' has a missing value.* in row 3"),
        (CSV.replace("true", ""), {}, "column 'done' has a missing value in row 4"),
        (CSV.replace("true", "maybe"), {}, "column 'done' has 'maybe' in row 4"),
        (CSV.replace("2,1,11", ",1,11"), {}, "column 'episode' has a missing value in row 3"),
        (CSV.replace("2,1,11", "2,0,11"), {}, "'step' has 0 in both row 1 and row 3"),
        (CSV.replace("2,1,11", "2,,11"), {}, "'step' has a missing value.* in row 3"),
        (CSV, {"dtype": {"step": str}}, "'step' has '0' in row 0; convert"),
        (CSV.replace("2.5,false", "2.5,true"), {}, "row 2 is terminated, but row 4 follows"),
        (CSV, {"nrows": 2}, "no transitions"),
        (CSV, {"nrows": 0}, "frame is empty"),
    ],
)
def test_a_damaged_csv_is_refused_with_the_cause(text, options, message):
    with pytest.raises(ValueError, match=message):
        assemble(read(text, **options), time="step")


def test_a_flag_on_every_row_of_an_episode_is_refused():
    with pytest.raises(ValueError, match="row 1 is truncated, but row 3 follows"):
        assemble(read().eval("cut = episode == 2"), truncated="cut")


def test_whole_float_actions_must_be_declared():
    frame = read(CSV + ",,,,,\n").dropna(how="all")
    with pytest.raises(ValueError, match="discrete or continuous"):
        assemble(frame)
    assert_same_log(assemble(frame.astype({"a": int})), EXPECTED)
    assert assemble(frame, action=["a"]).actions.tolist() == [[0], [2], [1], [1], [0]]
