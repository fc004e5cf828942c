"""The real estimators inside scikit-learn's tools, on data frames and behind Gymnasium wrappers."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

import kerneltd as ktd
from kerneltd._data.logs import replaced
from kerneltd.wrappers import UpdateModel, VectorUpdateModel
from streams import LEARNERS, PROBES, assert_agree, kernel_lstd, walks

DATA = walks(400, breaks=0.05)
ESTIMATORS = LEARNERS | {
    "automatic": lambda: ktd.KernelLSTD(0.9, max_centers=16),
    "sparse": lambda: ktd.SparseLSTD(0.9),
}


@pytest.fixture(params=ESTIMATORS)
def model(request):
    return ESTIMATORS[request.param]()


def test_a_clone_has_the_parameters_but_not_the_data(model):
    parameters = model.get_params()
    twin = clone(model.fit(DATA))
    assert_equal(twin.get_params(), parameters)
    with pytest.raises(NotFittedError):
        twin.predict(PROBES)
    assert_agree(twin.fit(DATA).predict(PROBES), model.predict(PROBES))


@pytest.mark.parametrize("kind", [ktd.KernelLSTDQ, ktd.KernelLSPI])
def test_action_estimators_clone(kind):
    twin = clone(kind(0.9, centers=PROBES).set_params(l2=3.0))
    assert twin.l2 == 3.0
    assert_array_equal(twin.centers, PROBES)


def test_set_params_takes_effect_at_the_next_fit(model):
    model.fit(DATA).set_params(gamma=0.5)
    with pytest.raises(ValueError, match="gamma changed"):
        model.partial_fit(DATA)
    fresh = type(model)(**model.get_params())
    assert fresh.gamma == 0.5
    assert_agree(model.fit(DATA).predict(PROBES), fresh.fit(DATA).predict(PROBES))


@pytest.mark.parametrize("name", ["linear", "kernel", "l1", "automatic", "sparse"])
def test_cross_val_score_equals_a_loop(name):
    make, folds = ESTIMATORS[name], ktd.EpisodeKFold(2)
    expected = [make().fit(DATA[train]).score(DATA[test]) for train, test in folds.split(DATA)]
    assert_allclose(cross_val_score(make(), DATA, cv=folds, error_score="raise"), expected)


def test_grid_search_rejects_a_crushing_ridge():
    search = GridSearchCV(kernel_lstd(), {"l2": [1e6, 1.0]}, cv=ktd.EpisodeKFold(3)).fit(DATA)
    assert search.best_params_ == {"l2": 1.0}
    assert_agree(search.predict(PROBES), kernel_lstd(l2=1.0).fit(DATA).predict(PROBES))


def test_a_reordered_frame_gives_the_same_values(model):
    model.fit(replaced(DATA, columns=["x", "y"]))
    frame = pd.DataFrame(PROBES, columns=["x", "y"])
    assert_agree(model.predict(frame[["y", "x"]]), model.predict(PROBES), 1e-12)
    with pytest.raises(ValueError, match="'y'"):
        model.predict(frame.rename(columns={"y": "z"}))


def push_right(states):
    return np.ones(len(states), dtype=np.int64)


def test_the_wrapper_learns_what_collect_logs():
    model = kernel_lstd(trace_decay=0.7)
    env = UpdateModel(gym.make("CartPole-v1"), model)
    env.reset(seed=0)
    for _ in range(100):
        if any(env.step(1)[2:4]):
            env.reset()
    data = ktd.collect(gym.make("CartPole-v1"), push_right, 100, seed=0)
    expected = kernel_lstd(trace_decay=0.7).fit(data).predict(data.states)
    assert_agree(model.predict(data.states), expected)


def test_the_vector_wrapper_learns_what_collect_logs():
    def make():
        return gym.make_vec("CartPole-v1", 3, vectorization_mode="sync")

    centers = np.random.default_rng(0).standard_normal((10, 4))
    model = kernel_lstd(trace_decay=0.7, centers=centers, safeguard=False)
    env = VectorUpdateModel(make(), model)
    env.reset(seed=0)
    for _ in range(40):
        env.step(push_right(range(3)))
    assert model.n_transitions_ < 120  # some steps were resets
    data = ktd.collect(make(), push_right, model.n_transitions_, seed=0)
    assert_agree(model.predict(data.states), clone(model).fit(data).predict(data.states))


def test_a_pipeline_scores_under_metadata_routing():
    data = walks(200)
    with config_context(enable_metadata_routing=True):
        score = Pipeline([("model", kernel_lstd())]).fit(data).score(data)
    assert score == kernel_lstd().fit(data).score(data)
    with pytest.raises(ValueError, match="sample_weight"):
        kernel_lstd().fit(data).score(data, sample_weight=np.ones(200))
