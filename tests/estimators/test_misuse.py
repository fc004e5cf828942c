"""Bad input, odd input, shared models and interruptions."""

import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import kerneltd as ktd
from streams import PROBES, assert_agree, kernel_lstd, rows_of, update_each, walks

STEP = dict(state=[0.1, 0.2], reward=1.0, next_state=[0.2, 0.3], terminated=False)


def test_a_bad_step_is_named_and_changes_nothing(make_learner):
    model = make_learner().fit(walks(50))
    before = pickle.dumps(model)
    for bad in (np.nan, np.inf, 1e200):
        for name, value in dict(state=[0, bad], reward=bad, next_state=np.array([bad, 0])).items():
            with pytest.raises(ValueError, match=f"^{name}"):
                model.update(**(STEP | {name: value}))
        with pytest.raises(ValueError, match="row 1"):
            model.predict([[0, 0], [bad, 0]])
        with pytest.raises(ValueError, match="state"):
            model.value([bad, 0])
    for name, value in dict(
        state=[1.0], reward=[1, 2], next_state=np.ones(3), terminated=2
    ).items():
        with pytest.raises(ValueError, match=f"^{name}"):
            model.update(**(STEP | {name: value}))
    with pytest.raises(ValueError, match="states has 3 columns"):
        model.partial_fit(walks(20, columns=3))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("huge", [dict(reward=1e50), dict(state=[1e50, -1e50])])
def test_the_largest_accepted_values_leave_finite_weights(make_learner, huge):
    model = make_learner().fit(walks(50))
    model.update(**(STEP | huge))
    model = pickle.loads(pickle.dumps(update_each(model, walks(200))))
    assert np.isfinite(model.predict(PROBES)).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gamma", 1.1),
        ("gamma", -0.1),
        ("gamma", np.nan),
        ("l2", -1),
        ("trace_decay", 2),
        ("bandwidth", 0),
        ("bandwidth", [1, 1, 1]),
        ("novelty", -1),
        ("window", 0),
        ("forgetting", 0),
        ("max_centers", 10**6),
        ("centers", np.zeros((16385, 2))),
    ],
)
def test_a_bad_setting_is_named(name, value):
    model = kernel_lstd(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit(walks(20))
    with pytest.raises(NotFittedError):
        model.predict(PROBES)
    assert model.value(PROBES[0]) == 0


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match="limit is 16384"):
        ktd.LinearLSTD(0.9).fit(walks(2, columns=100_000))


def test_gamma_1_holds_the_intercept_until_a_termination():
    data = walks(100, breaks=0)
    with pytest.raises(ValueError, match="terminated"):
        kernel_lstd(gamma=1).fit(data)
    models = [kernel_lstd(gamma=1).partial_fit(data), update_each(kernel_lstd(gamma=1), data)]
    for model in models:
        assert model.intercept_ == 0
        model.update(**(STEP | {"terminated": True}))
        assert model.intercept_ != 0
    assert_agree(*(model.predict(PROBES) for model in models))


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        np.float32,
        np.int64,
        lambda x: np.array(x, ">f8"),
        lambda x: np.array([x]),
        lambda x: np.repeat(x, 2)[::2],
        lambda x: np.array(x[::-1])[::-1],
        lambda x: list(np.float32(x)),
    ],
)
def test_every_type_of_state_learns_alike(convert):
    plain, odd = (kernel_lstd(trace_decay=0.5).fit(walks(50)) for _ in range(2))
    plain.update(np.array([1.0, -1.0]), -1.0, np.array([0.0, 1.0]), False, True, 3)
    odd.update(convert([1.0, -1.0]), np.float32(-1), convert([0.0, 1.0]), 0, np.True_, np.int64(3))
    assert odd.value(convert([2.0, 1.0])) == plain.value(np.array([2.0, 1.0]))


def test_a_changed_setting_stops_learning_until_it_is_put_back(make_learner):
    model = make_learner().fit(walks(50)).set_params(gamma=0.5)
    with pytest.raises(ValueError, match="gamma changed"):
        pickle.loads(pickle.dumps(model)).update(**STEP)
    with pytest.raises(ValueError, match="gamma changed"):
        model.partial_fit(walks(5))
    model.set_params(gamma=0.9).update(**STEP)
    assert model.n_transitions_ == 51


def test_threads_sharing_a_model_lose_nothing():
    data, shared = walks(4000, streams=4), kernel_lstd(centers=PROBES, trace_decay=0.5)

    def work(stream):
        own = data[data.stream == stream]
        for first in range(0, len(own), 100):
            (update_each if stream % 2 else type(shared).partial_fit)(
                shared, own[first : first + 100]
            )
            pickle.loads(pickle.dumps(shared)).predict(shared.centers_)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    expected = kernel_lstd(centers=PROBES, trace_decay=0.5).fit(data)
    assert_agree(shared.predict(PROBES), expected.predict(PROBES))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_leaves_a_model_that_has_learned_a_prefix(n_jobs):
    data = walks(1000)
    long = data[np.arange(2_000_000) % 1000]
    settings = dict(centers=data.states[::4], trace_decay=0.5, n_jobs=n_jobs)
    model, began = kernel_lstd(**settings).fit(data), time.process_time()

    def interrupt_once_busy():
        while time.process_time() < began + 0.2:
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    # A test run in the background starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Thread(target=interrupt_once_busy).start()
        model.partial_fit(long)
    signal.signal(signal.SIGINT, previous)
    assert model.n_transitions_ < len(long)
    expected = kernel_lstd(**settings).fit(data[np.arange(model.n_transitions_) % 1000])
    for learner in (model, expected):
        learner.update(*rows_of(data)[0])
    assert_agree(model.predict(PROBES), expected.predict(PROBES))


def test_steps_take_unpickled_arrays_quickly_and_swapped_ones_rightly():
    model, state = ktd.LinearLSTD(0.5), np.array([1.0, 2.0])
    model.update(state, 3.0, state, True)
    assert model._quick_value(pickle.loads(pickle.dumps(state))) == pytest.approx(3, abs=1e-3)
    assert model.value(state.astype(">f8")) == model.value(state)
