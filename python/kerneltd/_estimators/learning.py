"""Learning a policy in an environment: explore, refit and try the result, in turn."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._base.arrays import Flags, Floats, Integers
from .._base.native import native
from .._base.progress import Progress
from .._data.logs import replaced, signal_count
from .._data.transitions import Transitions
from .._envs.collection import checked_seed, collect_episodes, is_vector
from .._evaluation.caution import novelty
from .._evaluation.improvement import ROUGH_ROUNDS, Improver
from .._lstd.action_log import ActionLog
from .._lstd.policies import NO_MASK, action_labels
from .._search.exact import for_table
from .._search.fixed import FixedSettings
from .._search.kernel import untested_settings
from .._search.options import DEFAULT
from .assessment import Assessment

#: A round explores for this share of the steps so far, and at least so many.
GROWTH, LEAST_STEPS = 0.08, 200
#: Trials take this many steps in each round, and this last share of all the steps.
TRIAL_STEPS, LAST_SHARE = 400, 0.2
#: The centres for so many rows. They grow as the root of any more, up to the usual number.
CENTERS, USUAL_ROWS = 128, 2000
#: The longest episode in an environment that states no limit.
LONGEST_EPISODE = 1000
#: The least and most share of random actions in a round. Errors are what show a policy its margins.
RANDOM_SHARES, BLIND_SHARE = (0.3, 0.6), 0.1
#: Each refit draws its ridge from this range times the root of the rows, and the trials choose.
L2S = 0.0013, 0.0055
#: The most promising policies that stay in the race beside the latest and the leader.
ENTRANTS = 5

Act = Callable[[Floats], Integers]
Keep = Callable[[native.Predictor, Assessment, int], bool]


@dataclass(eq=False)
class _Candidate:
    policy: native.Predictor
    source: Assessment
    returns: list[float] = field(default_factory=list)

    def act(self, states: Floats) -> Integers:
        return self.policy.act(states, NO_MASK, 1)


class _Race:
    """Policies compete on their episodes' returns: the one whose mean might be the highest is tried
    next, and the one whose mean is surely the highest leads.
    """

    def __init__(self) -> None:
        self._entrants: list[_Candidate] = []

    def enter(self, latest: _Candidate) -> None:
        """Each holds its log, so only the most promising stay."""
        tried = sorted((c for c in self._entrants if c.returns), key=self._bound(1), reverse=True)
        leader = [self.leader()] if tried and self.leader() not in tried[:ENTRANTS] else []
        self._entrants = [latest, *tried[:ENTRANTS], *leader]

    def most_promising(self, ceiling: float) -> _Candidate:
        """One that always earns the most there is cannot be beaten: it is tried until it fails."""
        flawless = [c for c in self._entrants if c.returns and min(c.returns) >= ceiling]
        return max(flawless or self._entrants, key=self._bound(-1 if flawless else 1))

    def leader(self) -> _Candidate:
        return max(self._entrants, key=self._bound(-1))

    def _bound(self, sign: int) -> Callable[[_Candidate], float]:
        """A standard error above or below each one's mean, by their pooled spread."""
        gaps = [r - np.mean(c.returns) for c in self._entrants for r in c.returns]
        freedom = sum(len(c.returns) - 1 for c in self._entrants if c.returns)
        spread = np.sqrt(np.sum(np.square(gaps)) / max(1, freedom))

        def bound(entrant: _Candidate) -> float:
            if not entrant.returns:
                return np.inf if sign > 0 else -np.inf
            # The last term breaks ties: towards the less tried, or to the more proven.
            return np.mean(entrant.returns) + sign * (spread + 1e-9) / np.sqrt(len(entrant.returns))

        return bound


class Learning:
    """`curve` gains a row for each episode, as `KernelLSPI.learning_curve_` describes."""

    def __init__(self, env: Any, steps: int, seed: int | None, parameters: dict[str, Any]) -> None:
        self._seed = checked_seed(env, steps, seed)
        space = env.single_action_space if is_vector(env) else env.action_space
        if space.shape != () or not hasattr(space, "n"):
            raise ValueError(f"learn needs a Discrete action space, not {space}")
        self._labels = action_labels(np.arange(int(space.start), int(space.start + space.n)))
        self._choices = np.arange(int(space.start), int(space.start + space.n))
        self._env, self._budget, self._parameters = env, int(steps), parameters
        self._longest = getattr(env.spec, "max_episode_steps", None) or LONGEST_EPISODE
        self._rng, self._taken = np.random.default_rng(seed), 0
        self._parts: list[Transitions] = []
        self.curve: list[tuple[int, float, bool]] = []

    def run(self, keep: Keep) -> None:
        """Calls `keep` with each new best policy, and stops if it returns True."""
        race, best = _Race(), None
        explore: Act = self._random
        with Progress("Learning", self._budget, " steps") as progress:
            while self._taken < self._budget:
                is_blind = False
                if self._taken <= (1 - LAST_SHARE) * self._budget or best is None:
                    self._play(explore, max(LEAST_STEPS, int(GROWTH * self._taken)), is_trial=False)
                    log = ActionLog(Transitions.concatenate(self._parts), self._labels)
                    # Until something tells the actions apart, no policy is worth a trial.
                    is_blind = np.ptp(log.data.rewards) == 0 and not log.data.terminated.any()
                    latest, explore = self._refit(log, is_blind)
                    race.enter(latest)
                if not is_blind:
                    self._hold_trials(race, log.data.rewards.max())
                if race.leader() is not best:
                    best = race.leader()
                    if keep(best.policy, best.source, self._taken):
                        return
                progress(self._taken)

    def _hold_trials(self, race: _Race, best_reward: float) -> None:
        stop = min(self._budget, self._taken + TRIAL_STEPS)
        while self._taken < stop:
            tried = race.most_promising(max(best_reward, best_reward * self._longest))
            tried.returns += self._play(tried.act, 1, is_trial=True)

    def _random(self, states: Floats) -> Integers:
        return self._rng.choice(self._choices, len(states))

    def _play(self, policy: Act, enough: int, is_trial: bool) -> list[float]:
        """The total rewards of the episodes that ran their course."""
        envs, left = getattr(self._env, "num_envs", 1), self._budget - self._taken
        if left == 0:
            return []
        most = min(left, enough + envs * self._longest)
        part = collect_episodes(self._env, policy, most, self._seed, min(enough, most))
        if signal_count(part) != 1:
            raise ValueError(f"env gives {signal_count(part)} rewards a step, but learn takes 1")
        self._parts.append(replaced(part, stream=None))
        episodes = part.episodes()
        lengths, totals = np.bincount(episodes), np.bincount(episodes, part.rewards)
        # Where the budget ran out, an episode that did not end by itself was cut short.
        is_whole = (lengths >= self._longest) | (np.bincount(episodes, part.terminated) > 0)
        is_whole |= most < left
        ends = self._taken + np.cumsum(lengths)[is_whole]
        self.curve += [
            (int(e), float(t), is_trial) for e, t in zip(ends, totals[is_whole], strict=True)
        ]
        self._seed, self._taken = None, self._taken + len(part)
        return totals[is_whole].tolist()

    def _refit(self, log: ActionLog, is_blind: bool) -> tuple[_Candidate, Act]:
        """The policy that the data now favour, and one that explores."""
        given = FixedSettings.for_actions(self._parameters, log.data, len(self._labels))
        given, is_tabular = for_table(given, log)
        count = min(CENTERS * max(1, len(log.data) / USUAL_ROWS) ** 0.5, DEFAULT.final_centers)
        settings = untested_settings(log.data, given, replace(DEFAULT, pilot_centers=int(count)))
        if given.l2 is None:
            settings = replace(
                settings, l2=np.exp(self._rng.uniform(*np.log(L2S))) * len(log.data) ** 0.5
            )
        source = Assessment(log, given, settings, self._anything)

        def improved(log: ActionLog) -> native.PredictorOptions:
            # Holding wild values blunts their ranking of the actions, and trials judge that anyway.
            fixed = replace(given, l2=settings.l2)
            improver = Improver(log, fixed, self._anything, is_tabular, holds=False)
            return improver.improve(settings, ROUGH_ROUNDS).options

        share = self._rng.uniform(*RANDOM_SHARES)
        if is_blind:  # it heads for the states that it knows least
            log = replace(
                log, data=replaced(log.data, rewards=novelty(settings.geometry, log.data))
            )
            share = BLIND_SHARE
        options = improved(log)
        latest = _Candidate(native.Predictor(options), source)
        if given.safeguard:  # an action now gains one standard error, where it lost two
            options.preferences = (3 * options.coefficients - options.preferences) / 2
            options.exact_preferences = options.exact
        guide = _Candidate(native.Predictor(options), source)

        def explore(states: Floats) -> Integers:
            is_random = self._rng.random(len(states)) < share
            if is_random.all():
                return self._random(states)
            actions = guide.act(states)
            return (
                np.where(is_random, self._random(states), actions) if is_random.any() else actions
            )

        return latest, explore

    def _anything(self, states: Floats) -> Flags:
        return np.tile(np.isin(self._labels, self._choices), (len(states), 1))
