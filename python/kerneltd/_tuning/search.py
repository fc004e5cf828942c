"""The recipe: learn the metric on a small model, then spend centres or try smoother kernels."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from .._progress import Progress
from ..transitions import Transitions
from .action_problem import SHARING, ActionValues
from .geometry import Geometry
from .metric import learn_metric
from .placement import Placement, novel_states
from .problem import FOLDS, StateValues
from .sampling import take_runs
from .scaling import Floats, Scaling
from .settings import Given, Settings
from .trial import Map, Trial, loss

#: Centres while learning the metric, while comparing kernels, and at most in the end.
PILOT_CENTERS, MIDDLE_CENTERS, FINAL_CENTERS = 128, 224, 600
#: A larger system is not cross-validated, and takes the settings of a smaller one.
LARGEST_VALIDATED = 700
#: A matrix of more columns than this costs too much to learn and to apply at each step.
MOST_METRIC_COLUMNS = 128
L2_GRID = [10 ** (half / 2) for half in range(-10, 7)]
#: With less, greedy actions chase extrapolated values; with more, the actions' differences blur.
CAUTIOUS_L2S = [0.01, 0.03, 0.1]
#: For each family, bandwidths to try as multiples of the learned one; the first is the start.
WIDTHS = {"matern32": (1.0, 0.25), "matern52": (1.0,), "gaussian": (1.5,)}
#: When the family is given there is time for more.
MORE_WIDTHS = {"matern32": (1.0, 0.25), "matern52": (1.0, 0.25), "gaussian": (0.4, 0.15, 1.5)}


def choose_settings(sample: Transitions, given: Given, policy: Floats | None = None) -> Settings:
    """Settings in the states' own units. With `policy`, for action values (see `ActionValues`)."""
    if len(sample) < 2 * FOLDS:
        return starting_settings(sample, given)
    scales = given.bandwidth is None
    scaling = Scaling.of(sample.states) if scales else Scaling.identity(sample.shape[1])
    centers = given.centers
    if centers is None and given.novelty is not None:
        centers = novel_states(sample.states, given.novelty, min(given.max_centers, FINAL_CENTERS))
    scaled_given = replace(given, centers=None if centers is None else scaling.apply(centers))
    scaled = scaling.apply_to_log(sample)
    if policy is None:
        problem = StateValues(scaled, given.gamma)
    else:
        problem = ActionValues(scaled, given.gamma, policy)

    pool = ThreadPoolExecutor(min(given.threads, FOLDS))
    try:
        with Progress("Choosing settings", 4, " stages") as progress:
            map_: Map = pool.map if given.threads > 1 else map
            found = Search(problem, scaled_given, map_).run(progress)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    geometry = Geometry(
        found.geometry.family,
        scaling.restore_bandwidth(found.geometry.bandwidth) if scales else given.bandwidth,
        scaling.restore(found.geometry.centers) if centers is None else centers,
    )
    return replace(found, geometry=geometry)


def choose_action_settings(data: Transitions, given: Given, policy: Floats) -> Settings:
    if given.is_complete:
        return starting_settings(data, given, sharing=0.0)
    sample, rows = take_runs(data)
    return choose_settings(sample, given, policy[rows])


def starting_settings(data: Transitions, given: Given, sharing: float = SHARING) -> Settings:
    """What is given, with a plain rule for the rest."""
    states = take_runs(data)[0].states
    family, bandwidth = given.family or "matern32", given.bandwidth
    if bandwidth is None:
        scaling = Scaling.of(states)
        width = MORE_WIDTHS[family][0] * np.sqrt(len(scaling.kept))
        bandwidth = scaling.restore_bandwidth(np.full(len(scaling.kept), width))
    geometry = Geometry(family, bandwidth, states[:0] if given.centers is None else given.centers)
    if given.centers is None:
        count = min(PILOT_CENTERS, given.max_centers)
        geometry = Placement(states, np.random.default_rng(0)).start(geometry, count)
    l2 = 0.01 if given.l2 is None else given.l2
    return Settings(geometry, l2, given.trace_decay or 0.0, sharing, spacing=0.1)


@dataclass(frozen=True)
class Candidate:
    trial: Trial
    l2: float
    targets: Floats


class Search:
    def __init__(self, problem: StateValues, given: Given, map_: Map) -> None:
        self._problem, self._given, self._map = problem, given, map_
        self._states = problem.data.states
        self._rng = np.random.default_rng(0)
        self._placement = Placement(self._states, self._rng)
        self._widths = WIDTHS if given.family is None else {given.family: MORE_WIDTHS[given.family]}
        self._family = next(iter(self._widths))
        self._width = self._widths[self._family][0]
        self._trace_decay = 0.85 * problem.takes_traces
        if given.trace_decay is not None:
            self._trace_decay = given.trace_decay

    def run(self, progress: Callable[[int], None]) -> Settings:
        given, columns = self._given, self._states.shape[1]
        bandwidth = np.full(columns, self._width * np.sqrt(columns))
        if given.bandwidth is not None:
            bandwidth = given.bandwidth
        geometry = Geometry(self._family, bandwidth, self._states[:0])
        best = self._learn_metric(geometry)
        progress(1)
        best = self._grow_to_middle(best)
        progress(2)
        # Where every centre is put to use, more centres gain more than a smoother kernel would.
        if not given.cautious and (len(self._states) < 5000 or not self._wants_centers(best)):
            best = self._try_alternatives(best)
        progress(3)
        geometry = best.trial.geometry
        if given.centers is not None or self._wants_centers(best):
            geometry, best = self._grow_to_final(best)
        l2 = self._largest_fair_l2(best) if given.cautious else best.l2
        return self._settings(geometry, l2, best.trial.trace_decay)

    def _learn_metric(self, geometry: Geometry) -> Candidate:
        count = self._affordable(PILOT_CENTERS)
        best = self._first(self._pilot(self._placement.start(geometry, count)), L2_GRID)
        if (
            self._given.bandwidth is not None
            or not 1 < self._states.shape[1] <= MOST_METRIC_COLUMNS
        ):
            return best
        for _ in range(5):
            targets, errors = self._regression(best)
            geometry = learn_metric(
                best.trial.geometry,
                self._states,
                targets,
                errors,
                3 * best.l2,
                self._rng,
                self._given.threads,
            )
            trial = self._pilot(self._placement.start(geometry, count, errors))
            challenger, gain = self._challenge(best, trial, L2_GRID, stride=2)
            if gain > 0:
                best = challenger
            if gain < 0.1:
                break
        return best

    def _grow_to_middle(self, best: Candidate) -> Candidate:
        geometry = best.trial.geometry
        if self._given.centers is not None:
            count = min(FINAL_CENTERS, LARGEST_VALIDATED // self._problem.copies)
            geometry = Placement(self._given.centers, self._rng).start(geometry, count)
        else:
            geometry = self._grown(geometry, MIDDLE_CENTERS, self._regression(best)[1])
        trial = self._trial(geometry, self._trace_decay)
        l2 = self._climb(trial, best.targets, self._l2s, best.l2, stride=2)[0]
        targets = trial.targets(l2)
        return Candidate(trial, self._climb(trial, targets, self._l2s, l2)[0], targets)

    def _try_alternatives(self, best: Candidate) -> Candidate:
        start = best.trial.geometry
        for family, widths in self._widths.items():
            factors = [width / self._width for width in widths]
            for factor in factors if self._given.bandwidth is None else [1.0]:
                if (family, factor) != (self._family, 1.0):
                    geometry = Geometry(family, start.bandwidth * factor, start.centers)
                    trial = self._trial(geometry, self._trace_decay)
                    best = self._better(best, trial)
        if self._given.trace_decay is None and self._trace_decay > 0:
            best = self._better(best, self._trial(best.trial.geometry, 0.3))
        return best

    def _grow_to_final(self, best: Candidate) -> tuple[Geometry, Candidate]:
        if self._given.centers is not None:
            return replace(best.trial.geometry, centers=self._given.centers), best
        # A budget above the default is taken as a wish for more centres, with room left to grow.
        count = max(FINAL_CENTERS, FINAL_CENTERS * self._given.max_centers // Given.max_centers)
        geometry = self._grown(best.trial.geometry, count, self._regression(best)[1])
        if self._problem.copies * len(geometry.centers) > LARGEST_VALIDATED:
            return geometry, best
        trial = self._trial(geometry, best.trial.trace_decay)
        # Validation is noisy and more centres seldom hurt, so only a clear loss turns them down.
        challenger, gain = self._challenge(best, trial, self._l2s)
        best = challenger if gain > -0.1 else best
        return best.trial.geometry, best

    def _largest_fair_l2(self, best: Candidate) -> float:
        losses = [loss(values, best.targets) for values in best.trial.held_out(self._l2s)]
        return max(
            l2 for l2, own in zip(self._l2s, losses, strict=True) if own <= 1.1 * min(losses)
        )

    def _settings(self, geometry: Geometry, l2: float, trace_decay: float) -> Settings:
        centers = geometry.centers
        spacing = 1.01 * geometry.distances(self._states).max()
        if len(centers) > 1:
            # Where every state is a centre, the gaps between them say what is new.
            half = len(centers) // 2
            gaps = replace(geometry, centers=centers[:half]).distances(centers[half:])
            spacing = max(spacing, float(np.median(gaps)) / 2)
        is_large = self._problem.copies * len(centers) > LARGEST_VALIDATED
        is_inherited = is_large and self._given.l2 is None
        return Settings(geometry, l2, trace_decay, SHARING, spacing or 0.1, is_inherited)

    @property
    def _l2s(self) -> list[float]:
        if self._given.l2 is not None:
            return [self._given.l2]
        return CAUTIOUS_L2S if self._given.cautious else L2_GRID

    def _affordable(self, count: int) -> int:
        """Fewer centres when each action has a copy of them, but never part of a small table."""
        copies, distinct = self._problem.copies, self._placement.distinct_states
        fewer = min(int(count / copies ** (1 / 3)), 4096 // copies)
        return max(1, distinct if distinct <= count and distinct * copies <= 4096 else fewer)

    def _grown(self, geometry: Geometry, count: int, errors: Floats | None) -> Geometry:
        if self._given.centers is not None:
            return replace(geometry, centers=self._given.centers)
        count = min(self._affordable(count), self._given.max_centers)
        if len(geometry.centers) > count:
            return self._placement.start(geometry, count, errors)
        return self._placement.add(geometry, count, errors)

    def _wants_centers(self, best: Candidate) -> bool:
        most = min(self._placement.distinct_states, self._given.max_centers)
        has_room = self._given.centers is None and len(best.trial.geometry.centers) < most
        return has_room and best.trial.usage(best.l2) > 0.6

    def _pilot(self, geometry: Geometry) -> Trial:
        """The metric is learned under the default penalty, whatever the model will have."""
        return Trial(self._problem, geometry, self._trace_decay, map_=self._map)

    def _trial(self, geometry: Geometry, trace_decay: float) -> Trial:
        ridge, fit_intercept = self._given.ridge, self._given.fit_intercept
        return Trial(self._problem, geometry, trace_decay, ridge, fit_intercept, self._map)

    def _regression(self, best: Candidate) -> tuple[Floats, Floats]:
        """Targets in units of their own spread, and each row's squared error."""
        targets, gaps = self._problem.regression(best.trial.geometry, best.trial.weights(best.l2))
        spread = targets.std(axis=0) + 1e-4
        errors = ((gaps / spread) ** 2).sum(axis=1)
        return targets / spread, np.where(errors > 1e-12, errors, 0.0)

    def _first(self, trial: Trial, l2s: list[float]) -> Candidate:
        l2 = 0.1
        for _ in range(2):
            targets = trial.targets(l2)
            l2 = self._climb(trial, targets, l2s, l2, stride=2)[0]
        return Candidate(trial, l2, targets)

    def _better(self, best: Candidate, trial: Trial) -> Candidate:
        challenger, gain = self._challenge(best, trial, self._l2s)
        return challenger if gain > 0 else best

    def _challenge(
        self, best: Candidate, trial: Trial, l2s: list[float], stride: int = 1
    ) -> tuple[Candidate, float]:
        """`trial` at its best `l2`, and the share of the loss that it saves.

        Targets lean towards the model that completed them, so both have an equal say.
        """
        l2 = self._climb(trial, best.targets, l2s, best.l2, stride)[0]
        targets = trial.targets(l2)
        shared = (best.targets + targets) / 2
        l2, own_loss = self._climb(trial, shared, l2s, l2, stride)
        gain = 1 - own_loss / loss(best.trial.held_out([best.l2])[0], shared)
        return Candidate(trial, l2, targets), gain - 1e-6

    @staticmethod
    def _climb(
        trial: Trial, targets: Floats, l2s: list[float], start: float, stride: int = 1
    ) -> tuple[float, float]:
        """The nearest local best along `l2s`, and its loss.

        A step down must gain more than a step up, since a small ridge is the riskier on new data.
        """
        here = int(np.abs(np.subtract(l2s, start)).argmin())
        while True:
            near = [i for i in (here, here + stride, here - stride) if 0 <= i < len(l2s)]
            losses = [loss(values, targets) for values in trial.held_out([l2s[i] for i in near])]
            handicaps = [1 + 1e-5 * (i > here) + 2e-3 * (i < here) for i in near]
            step = near[int(np.multiply(losses, handicaps).argmin())]
            if step == here:
                return l2s[here], losses[0]
            here = step
