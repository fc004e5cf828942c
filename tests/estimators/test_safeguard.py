"""Default settings give no wild values, whatever the log and the route."""

import pickle
import warnings

import numpy as np
import pytest

import kerneltd as ktd
from streams import LEARNERS, PROBES, assert_agree, kernel_lstd, rows_of, update_each, walks

FIXED = dict(gamma=0.98, bandwidth=1.0, l2=1e-3, novelty=0.25)


def panel(step, start, length):
    """Trajectories of at most `length` steps from each row of `start`, one after another."""
    states, alive, rows = start, np.ones(len(start), bool), []
    for t in range(length):
        after, rewards, done = step(states)
        rows.append((states, rewards, after, done, ~done & (t == length - 1), alive))
        states, alive = after, alive & ~done
    *fields, kept = (np.concatenate(np.stack(c, 1)) for c in zip(*rows, strict=True))
    states, rewards, after, done, cut = (field[kept] for field in fields)
    return ktd.Transitions(states, rewards, after, terminated=done, truncated=cut)


def aging(seed=0, members=300):
    """An age that only grows, and a level that reverts: V = 50 + level / (1 - 0.98 / 2)."""
    rng = np.random.default_rng(seed)

    def step(s):
        level = s[:, 1] / 2 + 0.5 * rng.standard_normal(len(s))
        return np.c_[s[:, 0] + 0.3, level], 1 + s[:, 1], np.zeros(len(s), bool)

    return panel(step, np.c_[np.zeros(members), 0.6 * rng.standard_normal(members)], 10)


def aging_error(model, data):
    return np.sqrt(np.mean((model.predict(data.states) - 50 - data.states[:, 1] / 0.51) ** 2))


def in_parts(data):
    centers = kernel_lstd(**FIXED).fit(data).centers_
    return kernel_lstd(**FIXED, centers=centers), data[:1500], data[1500:]


def merged(data):
    model, first, second = in_parts(data)
    return model.fit(first).merge(in_parts(data)[0].fit(second))


def distributed(data):
    model, *parts = in_parts(data)
    return ktd.distributed.fit(model, parts)


ROUTES = {
    "search": lambda data: ktd.KernelLSTD(0.98).fit(data),
    "fit": lambda data: kernel_lstd(**FIXED).fit(data),
    "steps": lambda data: update_each(kernel_lstd(**FIXED), data),
    "shuffled": lambda data: kernel_lstd(**FIXED).fit(
        data[np.random.default_rng(0).permutation(len(data))]
    ),
    "merge": merged,
    "dask": distributed,
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_growing_column_does_not_feed_on_itself(route):
    for seed in range(3):
        data = aging(seed)
        model = ROUTES[route](data)
        assert aging_error(model, data) < 8  # the mean reward's noise alone gives about 1
        assert model.summary().safeguarded


def test_textbook_lstd_is_wild_on_those_logs():
    logs = map(aging, range(3))
    assert max(aging_error(kernel_lstd(**FIXED, safeguard=False).fit(d), d) for d in logs) > 16


def test_the_summary_says_how_much_lies_beyond_the_log():
    beyond = np.mean(0.98 ** np.arange(1, 11))
    assert kernel_lstd(**FIXED).fit(aging()).summary().beyond == pytest.approx(beyond, abs=0.05)


@pytest.mark.parametrize("seed", range(24))
def test_random_processes_stay_within_their_rewards(seed):
    rng = np.random.default_rng(seed)
    gamma = rng.choice([0.9, 0.99, 0.999, 1.0])
    hazard = 0.03 if gamma == 1 else rng.choice([0, 0.03])
    persistence, growth, effects = rng.uniform(0.5, 1, 3), rng.random(3) < 0.5, rng.normal(size=3)

    def step(s):
        noise = rng.standard_normal(s.shape)
        after = np.where(growth, s + 0.2 * noise**2, persistence * s + 0.3 * noise)
        return after, 2 + np.tanh(s @ effects), rng.random(len(s)) < hazard

    length = rng.choice([2, 5, 20])
    data = panel(step, rng.standard_normal((1500 // length, 3)), length)
    if seed % 2:
        data = data[rng.permutation(len(data))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ktd.FitWarning)
        model = ktd.KernelLSTD(gamma).fit(data)
    far = model.predict(10 * rng.standard_normal((200, 3)))
    assert far.min() >= 1
    assert gamma == 1 or far.max() <= 3 / (1 - gamma)
    # Every reward is from 1 to 3, and the hazard is the same everywhere. With a few dozen
    # terminations and growing columns, the level is known only roughly.
    steps = 1 / (1 - gamma * (1 - hazard))
    assert 0.5 * steps < model.predict(data.states).mean() < (7 if hazard else 3) * steps


def test_a_stream_into_new_states_does_better_than_clipping():
    places = 0.02 * np.arange(3000)
    rewards = 1 + np.sin(places) / 2
    truth = np.correlate(rewards, 0.98 ** np.arange(2000))
    data = ktd.Transitions(places[:600], rewards[:600], places[1:601], terminated=False)

    def mean_error(model):
        errors = []
        for t, row in enumerate(rows_of(data), start=2):
            model.update(*row)
            errors.append(np.abs(np.clip(model.predict(places[:t]), 25, 75) - truth[:t]).mean())
        return np.mean(errors)

    assert mean_error(kernel_lstd(**FIXED)) < 0.9 * mean_error(
        kernel_lstd(**FIXED, safeguard=False)
    )


def test_files_and_exports_keep_the_bounds_and_the_prior(tmp_path):
    data, states = aging(), 5 * np.random.default_rng(0).standard_normal((100, 2))
    model = kernel_lstd(**FIXED).fit(data)
    model.export(tmp_path / "values.ktd")
    model.save(tmp_path / "model.ktd")
    assert_agree(ktd.load(tmp_path / "values.ktd").predict(states), model.predict(states))
    both = [update_each(each, aging(1, 3)) for each in (model, ktd.load(tmp_path / "model.ktd"))]
    assert_agree(*(each.predict(states) for each in both))


@pytest.mark.parametrize("kind", ["kernel", "fixed", "evicting"])
@pytest.mark.parametrize("reads", [False, True])
def test_a_stream_that_is_being_corrected_resumes_exactly(kind, reads):
    kept, loaded = LEARNERS[kind](), LEARNERS[kind]()
    for t, row in enumerate(rows_of(walks(600, streams=2, drift=0.004))):
        for model in (kept, loaded):
            model.update(*row)
            if reads or t % 70 == 69:
                model.value(row[2])
        if t % 70 == 69:
            loaded = pickle.loads(pickle.dumps(loaded))
    assert_agree(loaded.predict(PROBES), kept.predict(PROBES))


def test_a_healthy_log_gets_textbook_lstd():
    rng = np.random.default_rng(0)

    def step(s):
        after = 0.7 * s + 0.4 * rng.standard_normal(s.shape)
        return after, np.sin(s[:, 0]), rng.random(len(s)) < 0.05

    data = panel(step, 0.5 * rng.standard_normal((200, 2)), 300)
    states = data.states[:200]
    expected = kernel_lstd(safeguard=False).fit(data).predict(states)
    for model in (kernel_lstd().fit(data), update_each(kernel_lstd(), data)):
        assert not model.summary().safeguarded
        assert_agree(model.predict(states), expected)


@pytest.mark.parametrize("estimator", [ktd.KernelLSTDQ, ktd.KernelLSPI])
def test_action_values_are_safeguarded(estimator):
    data = aging()
    actions = np.random.default_rng(0).integers(2, size=len(data))
    log = ktd.Transitions(**vars(data) | {"actions": actions})
    policy = [lambda states: np.full((len(states), 2), 0.5)] * (estimator is ktd.KernelLSTDQ)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the actions are alike, so the greedy one need not settle
        values = estimator(0.98).fit(log, *policy).predict(data.states)
    assert np.abs(values.mean(axis=0) - 50).max() < 12
