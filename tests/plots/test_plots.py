"""What the pictures show, read back from their artists."""

import io
import pickle

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import kerneltd as ktd
from kerneltd import plots
from kerneltd._data.logs import replaced
from streams import LEARNERS, PROBES, kernel_lstd, walks

AWKWARD = ["$x^{$", "_a", "$x^{"]
DATA = walks(300)


@pytest.fixture
def ax():
    return Figure().subplots()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def drawn_text(ax):
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return svg.getvalue()


def test_a_map_has_the_values_the_right_way_round(ax):
    model = kernel_lstd().fit(replaced(DATA, columns=["x", "y"]))
    limits = [(-1, 1), (0, 6)]
    assert plots.value_function(model, ["y", "x"], limits=limits, resolution=5, ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("y", "x")
    mesh = ax.collections[0]
    points = np.asarray(mesh.get_coordinates()).reshape(-1, 2)
    assert_allclose(mesh.get_array().ravel(), model.predict(points[:, ::-1]))
    assert_array_equal(ax.lines[0].get_xydata(), model.centers_[:, ::-1])
    assert legend_of(ax) == ["centres", "far from the data"]


def test_a_slice_holds_the_other_columns(ax):
    data = walks(301, columns=3, signals=2)
    model = kernel_lstd().fit(data)
    plots.value_function(model, 1, at={2: 0.25}, signal=1, ax=ax)
    x, values = ax.lines[0].get_data()
    states = np.column_stack([np.full_like(x, np.median(data.states[:, 0])), x, 0 * x + 0.25])
    assert_allclose(values, model.predict(states)[:, 1])
    assert "column 2 = 0.25" in ax.get_title(loc="left")


def test_the_veil_lies_where_coverage_is_low(ax):
    plots.value_function(kernel_lstd().fit(DATA), 0, limits=(-0.2, 9), ax=ax)
    veiled = np.concatenate([path.vertices[:, 0] for path in ax.collections[0].get_paths()])
    assert 0.5 < veiled.min() < 3 and veiled.max() == 9


def test_the_most_relevant_columns_are_the_default(ax):
    data = walks(600, columns=3)
    data = replaced(data, rewards=data.states[:, 1] - data.states[:, 2])
    plots.value_function(kernel_lstd(bandwidth=2.0).fit(data), resolution=4, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("column 1", "column 2")


def test_every_learner_is_drawn_and_unchanged(make_learner, ax):
    model = make_learner().fit(DATA)
    before = pickle.dumps(model)
    plots.value_function(model, states=PROBES, resolution=8, ax=ax)
    plots.learning_curve(model, DATA, PROBES, np.zeros(20), points=2, ax=ax)
    assert pickle.dumps(model) == before


def test_an_export_is_drawn_on_a_new_figure(tmp_path):
    matplotlib.use("agg")
    model = kernel_lstd().fit(walks(100, columns=1))
    model.export(tmp_path / "small.ktd")
    ax = plots.value_function(ktd.load(tmp_path / "small.ktd"))
    plt.close(ax.figure)
    x, values = ax.lines[0].get_data()
    assert x[0] < model.centers_.min() and model.centers_.max() < x[-1]
    assert_allclose(values, model.predict(x))


def test_curves_match_models_fitted_to_each_prefix(ax):
    truth, held_out = PROBES[:, 0], walks(100, seed=1)
    plots.learning_curve(kernel_lstd(), DATA, PROBES, truth, points=3, ax=ax)
    plots.learning_curve(kernel_lstd(), DATA, held_out, points=3, ax=ax)
    plots.dictionary_curve(kernel_lstd(), DATA, points=3, ax=ax)
    measures = [
        lambda model: np.sqrt(np.mean((model.predict(PROBES) - truth) ** 2)),
        lambda model: model.score(held_out),
        lambda model: model.n_centers_,
    ]
    for line, measure in zip(ax.lines, measures, strict=True):
        counts, heights = line.get_data()
        assert len(counts) == 3 and counts[-1] == len(DATA)
        assert_allclose(heights, [measure(kernel_lstd().fit(DATA[: int(n)])) for n in counts])


def test_the_path_names_the_first_features_to_enter(ax):
    data = walks(300, columns=4)
    data = replaced(data, rewards=3 * data.states[:, 2] + data.states[:, 0])
    model = ktd.SparseLSTD(0.5, l1=2.0, method="nested", refit=False).fit(data)
    before = pickle.dumps(model)
    plots.l1_path(model, data, l1=[300, 100, 10, 0], named=2, ax=ax)
    assert legend_of(ax) == ["column 2", "column 0", "2 more", "l1_ = 2"]
    assert_allclose(ax.lines[1].get_ydata(), model.path(data, [300, 100, 10, 0]).coef[:, 2])
    assert pickle.dumps(model) == before


def test_users_text_is_shown_as_written():
    data = replaced(walks(200, columns=3), columns=AWKWARD)
    model = kernel_lstd().fit(data)
    axes = [Figure().subplots() for _ in range(4)]
    plots.value_function(model, [0, 1], resolution=4, ax=axes[0])
    plots.value_function(model, 2, resolution=4, ax=axes[1])
    plots.l1_path(ktd.SparseLSTD(0.9), data, l1=[1, 1e-6], ax=axes[2])
    for name in AWKWARD:
        plots.dictionary_curve(model, data, points=2, label=name, ax=axes[3])
    assert legend_of(axes[3]) == AWKWARD
    for ax in axes:
        svg = drawn_text(ax)
        assert all(f"{name}<" in svg or f"{name} = " in svg for name in AWKWARD)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": "speed"}, "no column 'speed'"),
        ({"columns": [0, 0]}, "two different"),
        ({"limits": (0, 1)}, "each of the 2 columns"),
        ({"columns": 0, "limits": (1, 0)}, "rising"),
        ({"columns": 0, "at": {1: np.nan}}, "finite"),
        ({"signal": 1}, "signal is 1"),
        ({"resolution": 1}, "at least 2"),
    ],
)
def test_bad_views_are_refused(arguments, message, ax):
    with pytest.raises(ValueError, match=message):
        plots.value_function(kernel_lstd().fit(DATA), ax=ax, **arguments)


def test_unsuitable_models_and_tests_are_refused(ax):
    linear = LEARNERS["linear"]().fit(DATA)
    with pytest.raises(NotFittedError):
        plots.value_function(kernel_lstd(), ax=ax)
    with pytest.raises(ValueError, match="states= or limits="):
        plots.value_function(linear, ax=ax)
    with pytest.raises(ValueError, match=r"hold the columns \['column 1'\]"):
        plots.value_function(linear, 0, limits=(0, 1), ax=ax)
    with pytest.raises(TypeError, match="not a LinearLSTD"):
        plots.dictionary_curve(linear, DATA, ax=ax)
    with pytest.raises(ValueError, match="with their values"):
        plots.learning_curve(linear, DATA, PROBES, ax=ax)
    with pytest.raises(ValueError, match=r"expected \(20,\)"):
        plots.learning_curve(linear, DATA, PROBES, [1.0], ax=ax)


def test_standard_errors_are_drawn_as_a_band_or_a_map():
    x = np.random.default_rng(0).standard_normal((501, 2))
    model = ktd.KernelLSTD(0.5).fit(ktd.Transitions(x[:-1], x[:-1, 0], x[1:], terminated=False))
    ax = ktd.plots.value_function(model, 0, at=[0, 0], limits=(-1, 1), std=True, coverage=False)
    value, error = model.predict([[1, 0]], return_std=True)
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        (value + 2 * error)[0]
    )
    ax = ktd.plots.value_function(model, limits=[(-1, 1)] * 2, std=True, resolution=3)
    assert ax.collections[0].get_array()[1, 2] == pytest.approx(error[0])


def test_a_comparison_is_drawn_best_first_with_names_as_text():
    actions = np.arange(200) % 2
    rewards = actions + np.random.default_rng(0).standard_normal(200)
    data = ktd.Transitions(0 * rewards, rewards, 0 * rewards, terminated=True, actions=actions)
    result = ktd.compare(data, {f"$a_{a}$": lambda s, a=a: np.full(len(s), a) for a in (1, 0)}, 1)
    ax = ktd.plots.comparison(result, against="$a_0$")
    assert ax.lines[0].get_xdata().tolist() == [0, result.difference("$a_1$", "$a_0$").value]
    top = ax.get_yticklabels()[-1]
    assert top.get_text().startswith("$a_1$")
    assert not top.get_parse_math()


def test_the_returns_curve_has_every_episode():
    model = ktd.KernelLSPI(0.9).learn(pytest.importorskip("gymnasium").make("CartPole-v1"), 500, 0)
    lines = ktd.plots.returns_curve(model).lines
    assert sorted(np.concatenate([line.get_xdata() for line in lines])) == list(
        model.learning_curve_[:, 0]
    )
