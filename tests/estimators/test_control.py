"""KernelLSPI is cautious on a log, keeps to masks, judges itself fairly, and learns by acting."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import finite_mdps
import kerneltd as ktd
from kerneltd._base.native import native
from kerneltd._data.logs import replaced
from kerneltd._estimators.learning import _Candidate, _Race
from kerneltd._lstd.action_problem import action_basis
from kerneltd._lstd.action_system import ActionSystem
from kerneltd._lstd.geometry import Geometry

RIVER = finite_mdps.river()
PLACES = RIVER.coordinates


def bandit(states, actions, rewards):
    return ktd.Transitions(states, rewards, states, terminated=True, actions=actions)


def test_an_action_never_taken_in_a_state_is_not_chosen_there():
    """Selling (1) pays 3 and needs stock; restocking (0) costs 1 and needs room."""
    rng, stock, rows = np.random.default_rng(0), 0, []
    for _ in range(600):
        action = 0 if stock == 0 else 1 if stock == 3 else rng.integers(2)
        rows.append((stock, action, 4.0 * action - 1, stock + 1 - 2 * action))
        stock = rows[-1][-1]
    s, a, r, after = map(np.array, zip(*rows, strict=True))
    model = ktd.KernelLSPI(0.9).fit(ktd.Transitions(s, r, after, terminated=False, actions=a))
    assert model.act([0, 1, 2, 3]).tolist() == [0, 1, 1, 1]
    assert model.predict([0])[0, 0] == pytest.approx(1.7 / 0.19, rel=0.01)


def test_a_rare_action_needs_more_than_luck():
    rng = np.random.default_rng(0)
    states, actions = rng.standard_normal(1000), np.r_[[2] * 4, rng.integers(2, size=996)]
    rewards = np.where(actions == 2, 0.8, 0.4 * actions + rng.standard_normal(1000))
    assert (ktd.KernelLSPI(1).fit(bandit(states, actions, rewards)).act(states) == 1).mean() > 0.95


def test_actions_that_differ_by_a_constant_share_their_shape():
    rng = np.random.default_rng(0)
    states, actions = rng.standard_normal(3000), rng.integers(6, size=3000)
    rewards = np.sin(2 * states) + 0.3 * actions + rng.standard_normal(3000)
    model = ktd.KernelLSPI(1).fit(bandit(states, actions, rewards))
    assert model.sharing_ > 0.99
    assert_array_equal(model.act(states), 5)


@pytest.mark.parametrize("settings", [{}, {"kernel": "gaussian", "bandwidth": 1}])
def test_masks_hold_in_the_values_and_in_acting(settings):
    """With the way up barred at place 5, the prize at the top is out of reach from below."""

    def allowed(states):
        return np.column_stack([np.ones(len(states), bool), states[:, 0] != 5])

    log = RIVER.log(300, np.random.default_rng(0))
    log = log[allowed(log.states)[np.arange(len(log)), log.actions]]
    model = ktd.KernelLSPI(0.9, **settings).fit(log, allowed)
    assert model.act(PLACES, allowed(PLACES))[[0, 5, 7]].tolist() == [0, 0, 1]
    assert model.predict(PLACES[:1])[0, 0] == pytest.approx(1, abs=0.3)
    assert_array_equal(model.act(PLACES, [False, True]), 1)
    with pytest.raises(ValueError, match="rules out every action"):
        model.act(PLACES, [False, False])
    with pytest.raises(ValueError, match=r"expected \(8, 2\)"):
        model.act(PLACES, np.ones((8, 3), bool))
    with pytest.raises(ValueError, match="rules out action 1, which row"):
        model.fit(RIVER.log(50, np.random.default_rng(0)), allowed)


def test_values_settle_near_their_bounds_where_the_best_policy_never_ends():
    """The log has only short falls, so a policy that balances rests on extrapolation."""
    rng = np.random.default_rng(0)
    log = ktd.collect(gym.make("CartPole-v1"), lambda s: rng.integers(2, size=len(s)), 3000, seed=0)
    model = ktd.KernelLSPI(0.99, max_centers=100, l2=0.1).fit(log)
    options = model._require_model().options()
    options.bounds = native.Extent(0)
    unclipped = native.Predictor(options).predict(log.states, 1)
    assert model.converged_
    assert np.abs(unclipped).max() < 200  # the rewards allow 100


def test_held_values_are_rewards_at_an_end():
    rng = np.random.default_rng(0)
    (states, after), actions = rng.standard_normal((2, 200, 1)), rng.integers(2, size=200)
    held = np.where(after[:, 0] > 0.5, rng.random(200), np.nan)
    data = ktd.Transitions(
        states, states[:, 0], after, terminated=False, actions=actions, weight=rng.random(200)
    )
    ended = replaced(data, rewards=data.rewards + 0.9 * np.nan_to_num(held), terminated=held >= 0)
    basis = action_basis(Geometry("matern32", 1.0, states[:9]), 2, 0.5)
    ours, plain = (ActionSystem(log, 0.9, basis, 1, True) for log in (data, ended))
    for system in (ours, plain):
        system.start(np.eye(2)[actions[::-1]], 0.1)
    ours.set_policy(ours.policy, held)
    assert_allclose(ours.evaluate(), plain.evaluate(), atol=1e-8)


def test_the_learned_policys_value_is_free_of_optimism(tmp_path):
    """Every action is worth 0, but the best of ten always looks better than that."""
    found, claims = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        states, actions = rng.integers(4, size=800), rng.integers(10, size=800)
        data = bandit(states, actions, rng.standard_normal(800))
        model = ktd.KernelLSPI(1, kernel="gaussian", bandwidth=0.1, l2=0.01, sharing=0).fit(data)
        found.append(model.policy_value(np.arange(4)))
        claims.append(model.predict(np.arange(4)).max(axis=1).mean())
    values, lows, highs = np.transpose(found)
    assert abs(values.mean()) < 0.1 < 0.25 < np.mean(claims)
    assert np.sum((lows <= 0) & (highs >= 0)) >= 10
    model.save(tmp_path / "policy.ktd")
    assert_allclose(ktd.load(tmp_path / "policy.ktd").policy_value(np.arange(4)), found[-1])


@pytest.mark.parametrize("sharing", [0, 0.9])
def test_many_actions_share_their_later_centres_under_the_stated_prior(sharing):
    """Against dense algebra: each action has its own first features, and all share the rest."""
    rng, count, own = np.random.default_rng(0), 3, 4
    inner = Geometry("matern32", 1.0, rng.uniform(-2, 2, (9, 1))).basis
    basis, penalty = native.ActionBasis(inner, count, sharing, own), inner.penalty()
    weights = rng.standard_normal(basis.size)
    table = basis.by_action(weights)
    heads = np.linalg.solve(penalty[1:own, 1:own], penalty[1:own] @ table)
    precision = np.linalg.inv(sharing + (1 - sharing) * np.eye(count))
    norms = heads.T @ penalty[1:own, 1:own] @ heads
    expected = np.sum(precision * norms) + table[:, 0] @ penalty @ table[:, 0] - norms[0, 0]
    expected += count * table[0].var() / (1 - sharing)
    assert weights @ basis.penalty() @ weights == pytest.approx(expected)

    states, actions = rng.uniform(-2, 2, (2, 600, 1)), rng.integers(count, size=600)
    data = ktd.Transitions(
        states[0], states[0], states[1], terminated=actions == 0, actions=actions
    )
    statistics = native.ActionStatistics(basis, data, 0.9, False, 1)
    for policy in (np.eye(count)[actions[::-1]], rng.dirichlet(np.ones(count), 600)):
        statistics.set_policy(policy, 1)
    now, after = np.hstack([states[0], np.eye(count)[actions]]), np.hstack([states[1], policy])
    dense = basis.sums(replaced(data, states=now, next_states=after), 0.9, 0.0)
    assert_allclose(statistics.sums(), dense, atol=1e-9)
    assert_allclose(
        basis.predict(weights[:, None], after)[:, 0],
        (inner.predict(table, states[1]) * policy).sum(1),
    )


class Corridor(gym.Env):
    """Each step costs 1 until the far end, which a random walk seldom reaches in time."""

    observation_space, action_space = gym.spaces.Box(0, 30), gym.spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.random()
        return np.float32([self.place]), {}

    def step(self, action):
        self.place = max(0, self.place + 2 * action - 11)
        return np.float32([self.place]), -1.0, self.place >= 25, False, {}


def corridor():
    return gym.wrappers.TimeLimit(Corridor(), 50)


@pytest.mark.parametrize("make", [corridor, lambda: gym.vector.SyncVectorEnv([corridor] * 3)])
def test_learn_explores_its_way_to_a_distant_goal(make):
    model = ktd.KernelLSPI(0.99).learn(make(), 3000, seed=0)
    assert_array_equal(model.act(np.arange(0.5, 24)), 6)
    steps, totals, is_trial = model.learning_curve_.T
    assert (np.diff(steps) > 0).all()
    assert steps[-1] <= 3000
    assert totals[is_trial == 1].max() == -25


def test_learn_takes_exactly_its_steps_and_repeats_under_a_seed():
    class Counted(gym.Wrapper):
        taken = 0

        def step(self, action):
            self.taken += 1
            return super().step(action)

    envs = [Counted(gym.make("CartPole-v1")) for _ in range(2)]
    first, second = (ktd.KernelLSPI(0.99).learn(env, 777, seed=3) for env in envs)
    assert envs[0].taken == 777
    assert_array_equal(first.learning_curve_, second.learning_curve_)


def test_an_interrupted_learn_leaves_the_best_so_far():
    def interrupt(model, steps):
        if steps > 1000:
            raise KeyboardInterrupt

    model = ktd.KernelLSPI(0.99)
    with pytest.raises(KeyboardInterrupt):
        model.learn(gym.make("CartPole-v1"), 20_000, 0, interrupt)
    episodes = ktd.collect(gym.make("CartPole-v1"), model.act, 600, seed=0).episodes()
    assert episodes.max() < 12  # random play lasts about 22 steps


def test_a_flawless_policy_takes_every_trial_until_it_fails():
    race = _Race()
    flawless, uneven, untried = (_Candidate(None, None, r) for r in ([10.0], [2.0, 10.0], []))
    for entrant in (flawless, uneven, untried):
        race.enter(entrant)
    assert race.most_promising(ceiling=10) is flawless
    assert race.most_promising(ceiling=11) is untried
    flawless.returns.append(9.0)
    assert race.most_promising(ceiling=10) is untried


def test_learn_refuses_continuous_actions():
    with pytest.raises(ValueError, match="Discrete"):
        ktd.KernelLSPI(0.9).learn(gym.make("Pendulum-v1"), 100)
