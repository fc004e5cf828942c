"""The recipe: learn the metric on a small model, try smoother kernels, and then add capacity."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from .._base.arrays import Floats
from .._lstd.action_problem import MOST_BLOCKS, weight_count
from .._lstd.geometry import Geometry
from .._lstd.problem import ALL, Problem
from .exact import held_out_table
from .fixed import FixedSettings
from .metric import Examples, learn_metric
from .options import DEFAULT, SearchOptions
from .placement import Placement
from .record import Attempt, Settings, Validation
from .ridge import validated_l2
from .trend import Networks
from .trial import Map, Trial


@dataclass(frozen=True)
class Candidate:
    geometry: Geometry
    trial: Trial
    l2: float
    targets: Floats

    def td_errors(self) -> Floats:
        problem, weights = self.trial.problem, self.trial.weights(self.l2)
        return problem.td_errors(*problem.values_and_next(self.trial.basis, weights, slice(None)))


class Search:
    """Each step takes the best candidate so far, and returns it or a better one."""

    def __init__(
        self, problem: Problem, fixed: FixedSettings, options: SearchOptions, map_: Map
    ) -> None:
        self.problem, self._fixed, self._options, self._map = problem, fixed, options, map_
        self._states = problem.data.states
        self._rng = np.random.default_rng(0)
        self._placement = Placement(self._states, self._rng)
        self._widths = options.widths
        if fixed.kernel is not None:
            self._widths = {fixed.kernel: options.widths_alone[fixed.kernel]}
        self._chooses_trace_decay = fixed.trace_decay is None and problem.takes_traces
        # The metric is learned under the default ridges, whatever the model will have.
        self._l2s, self._handicaps = DEFAULT.l2s, DEFAULT.l2_handicaps
        self._attempts: list[Attempt] = []
        self._safeguard = cache(problem.safeguard)
        #: Whether a trial has needed the safeguard, and whether badly.
        self.is_unsafe = self.is_wild = False

    def pilot(self, start: Candidate, rows: slice = ALL) -> Candidate:
        """A small model whose metric is learned from `rows`."""
        return self._learn_metric(self._try_full_traces(start), rows)

    def run(
        self, start: Candidate, progress: Callable[[int], None], whole: Problem | None, recurs: bool
    ) -> Settings:
        """`whole` is more of the log, if there is more. `recurs` is whether its states do."""
        best = self.pilot(start)
        progress(1)
        self._l2s = self._options.l2s if self._fixed.l2 is None else [self._fixed.l2]
        self._handicaps = self._options.l2_handicaps
        best = self._grow_to_middle(best)
        progress(2)
        # Where every centre is put to use, more centres gain more than a smoother kernel would.
        is_long = len(self._states) >= self._options.short_log_rows
        has_time = self._options.tries_alternatives and not (is_long and self._wants_centers(best))
        if has_time:
            best = self._try_kernels(best)
        best = self._shorten_traces(best, has_time)
        progress(3)
        larger = self._largest(best) if whole else None
        if whole:
            self.problem, self._safeguard = whole, cache(whole.safeguard)
            best = self._settle("all rows", best.geometry, best)
        may_add = (
            self._fixed.is_free
            and self.problem.is_on_policy
            and self.problem.rewards.shape[1] <= self._options.most_signals
        )
        table_gain, table = self._try_table(best) if may_add and recurs else (0.0, None)
        # A trend adds nothing to a centre for each state, or to a table that clearly wins.
        is_table = self._placement.distinct_states <= len(best.geometry.centers)
        needs_trend = may_add and not is_table and table_gain < self._options.clear_table_gain
        found = self._try_trend(best) if needs_trend else None
        if found is None:
            best = self._grow_to_final(best, larger)
            own = Validation.of(self.problem, best.trial.held_out([best.l2])[0], best.targets)
            found = self._settings(best.geometry, best.l2, best.trial, table or own)
        return replace(found, exact_states=float(table is not None), attempts=(*self._attempts,))

    def _settings(
        self, geometry: Geometry, l2: float, trial: Trial, validation: Validation
    ) -> Settings:
        is_own = not self._is_too_large(geometry)
        return Settings(
            geometry,
            l2,
            trial.trace_decay,
            self._spacing(geometry),
            is_own,
            sharing=self.problem.sharing,
            validation=validation,
        )

    def start(self, step: str) -> Candidate:
        family, widths = next(iter(self._widths.items()))
        columns, bandwidth = self._states.shape[1], self._fixed.bandwidth
        if bandwidth is None:
            bandwidth = np.full(columns, widths[0] * np.sqrt(columns))
        count = self._affordable(self._options.pilot_centers)
        geometry = self._placement.start(Geometry(family, bandwidth, self._states[:0]), count)
        l2 = self._options.first_l2
        decay = (
            self._options.first_trace_decay
            if self._chooses_trace_decay
            else self._fixed.trace_decay
        )
        trial = self._trial(geometry, decay or 0.0, l2, check=True)
        for _ in range(2):  # the targets depend on l2, and the best l2 on the targets
            targets = trial.targets(l2)
            l2 = self._choose_l2(trial, targets, l2, stride=2)[0]
        return self._note(step, Candidate(geometry, trial, l2, targets))

    def _try_full_traces(self, best: Candidate) -> Candidate:
        """Where states are not Markov, short traces mislead every later step, so this is first."""
        if not self._chooses_trace_decay:
            return best
        allowance = -self._options.least_trace_gain
        return self._challenge("trace_decay", best, best.geometry, 1.0, allowance=allowance)[0]

    def _learn_metric(self, best: Candidate, rows: slice) -> Candidate:
        options, columns = self._options, self._states.shape[1]
        if self._fixed.bandwidth is not None or not 1 < columns <= options.most_metric_columns:
            return best
        count = self._affordable(options.pilot_centers)
        for _ in range(options.metric_rounds):
            targets, errors = self._regression(best)
            l2, threads = options.metric_ridge * best.l2, self._fixed.n_jobs
            examples = (
                cells[rows] for cells in (self._states, targets, self.problem.weights, errors)
            )
            geometry = learn_metric(best.geometry, Examples(*examples), l2, self._rng, threads)
            geometry = self._placement.start(geometry, count, errors)
            best, gain = self._challenge("metric", best, geometry, best.trial.trace_decay, stride=2)
            if gain < options.least_metric_gain:
                break
        return best

    def _grow_to_middle(self, best: Candidate) -> Candidate:
        fixed, options = self._fixed, self._options
        geometry = replace(best.geometry, ridge=fixed.ridge, fit_intercept=fixed.fit_intercept)
        if fixed.centers is not None:
            blocks = min(self.problem.blocks, MOST_BLOCKS)
            count = min(options.final_centers, options.most_validated_weights // blocks)
            geometry = Placement(fixed.centers, self._rng).start(geometry, count)
        else:
            geometry = self._grown(geometry, options.middle_centers, self._regression(best)[1])
        return self._settle("centres", geometry, best)

    def _settle(self, step: str, geometry: Geometry, best: Candidate) -> Candidate:
        """A model that takes the place of `best` with no contest."""
        trial = self._trial(geometry, best.trial.trace_decay, best.l2, check=True)
        is_same_log = best.trial.problem is self.problem
        targets = best.targets if is_same_log else trial.targets(best.l2)
        l2 = self._choose_l2(trial, targets, best.l2, stride=2)[0]
        targets = trial.targets(l2)
        l2 = self._choose_l2(trial, targets, l2)[0]
        return self._note(step, Candidate(geometry, trial, l2, targets))

    def _try_kernels(self, best: Candidate) -> Candidate:
        start = best.geometry
        for family, widths in self._widths.items():
            factors = [width / self._widths[start.family][0] for width in widths]
            for factor in factors if self._fixed.bandwidth is None else [1.0]:
                if (family, factor) != (start.family, 1.0):
                    bandwidth = start.bandwidth * factor
                    geometry = replace(start, family=family, bandwidth=bandwidth, width=factor)
                    best = self._challenge("kernel", best, geometry, best.trial.trace_decay)[0]
        return best

    def _shorten_traces(self, best: Candidate, has_time: bool) -> Candidate:
        """Full traces must hold their place in the better model. Others need time to spare."""
        options = self._options

        def challenge(decay: float, allowance: float = 0) -> Candidate:
            geometry = best.geometry
            return self._challenge("trace_decay", best, geometry, decay, allowance=allowance)[0]

        if self._chooses_trace_decay and best.trial.trace_decay == 1:
            best = challenge(options.first_trace_decay, options.least_trace_gain)
            if best.trial.trace_decay == 1:
                return challenge(options.long_trace_decay)
        for decay in options.short_trace_decays if self._chooses_trace_decay and has_time else ():
            best = challenge(decay)
            if best.trial.trace_decay != decay:
                break
        return best

    def _try_trend(self, best: Candidate) -> Settings | None:
        problem, options = self.problem, self._options
        # Networks learn from returns along trajectories.
        if len(problem.data) < options.short_log_rows or not problem.has_trajectories:
            return None
        networks = Networks(best.geometry, best.trial, best.l2, self._map)
        values, targets, _ = self._compare(best, *networks.held_out())
        kernel = best.trial.held_out([best.l2])[0]
        blend = problem.loss((values + kernel) / 2, targets)
        if not self._keeps(
            "trend", best, 1 - blend / best.trial.loss(best.l2, targets), -options.trend_allowance
        ):
            return None
        # The best blend of the two, allowing for the networks' being half trained.
        ahead, missed = (problem.weights[:, None] ** 0.5 * (v - kernel) for v in (values, targets))
        share = float(np.clip(1.5 * np.vdot(ahead, missed) / np.vdot(ahead, ahead), 0.5, 1))
        l2 = options.trend_ridge * best.l2
        geometry = networks.finish(l2, best.trial.trace_decay, share)
        return self._settings(geometry, l2, best.trial, Validation.of(problem, values, targets))

    def _try_table(self, best: Candidate) -> tuple[float, Validation | None]:
        """Its gain, and its validation if it is kept. It loses where states are not Markov."""
        values, targets, gain = self._compare(best, *held_out_table(best.trial, best.l2))
        is_kept = self._keeps("exact states", best, gain, -self._options.table_allowance)
        return gain, Validation.of(self.problem, values, targets) if is_kept else None

    def _compare(self, best: Candidate, now: Floats, after: Floats) -> tuple[Floats, Floats, float]:
        """Held-out values of another kind, targets that they share with `best`, and their gain."""
        shared = (best.targets + now + self.problem.advantages(now, after, 1)) / 2
        own = self.problem.loss(now, shared)
        return now, shared, 1 - own / best.trial.loss(best.l2, shared)

    def _keeps(self, step: str, best: Candidate, gain: float, least: float) -> bool:
        self._note(step, best, gain, gain > least)
        return gain > least

    def _largest(self, best: Candidate) -> Geometry:
        fixed = self._fixed
        if fixed.centers is not None:
            return replace(best.geometry, centers=fixed.centers)
        # A budget above the default is taken as a wish for more centres, with room left to grow.
        count = self._options.final_centers * max(1, fixed.max_centers / FixedSettings.max_centers)
        return self._grown(best.geometry, int(count), self._regression(best)[1])

    def _grow_to_final(self, best: Candidate, larger: Geometry | None) -> Candidate:
        """`larger` was placed beforehand if the log is long, and so too dear to validate it on."""
        if self._fixed.centers is not None:
            return replace(best, geometry=self._largest(best))
        if not self._wants_centers(best):
            return best
        geometry = larger or self._largest(best)
        if larger or self._is_too_large(geometry):
            return self._note("more centres", replace(best, geometry=geometry))
        decay, allowance = best.trial.trace_decay, self._options.growth_allowance
        return self._challenge("more centres", best, geometry, decay, allowance=allowance)[0]

    def _spacing(self, geometry: Geometry) -> float:
        """How far a later state must be from every centre to lie outside what they cover."""
        centers = geometry.centers
        spacing = 1.01 * float(geometry.distances(self._states).max())
        if len(centers) > 1:
            # Where every state is a centre, the gaps between them say what is new.
            half = len(centers) // 2
            gaps = replace(geometry, centers=centers[:half]).distances(centers[half:])
            spacing = max(spacing, float(np.median(gaps)) / 2)
        return spacing or self._options.untested_spacing

    def _is_too_large(self, geometry: Geometry) -> bool:
        weights = weight_count(len(geometry.centers), self.problem.blocks) - self.problem.blocks
        return weights > self._options.most_validated_weights

    def _affordable(self, count: int) -> int:
        """Fewer centres when each action has a block of them, but never part of a small table."""
        blocks, distinct = min(self.problem.blocks, MOST_BLOCKS), self._placement.distinct_states
        most = count if blocks == 1 else self._options.most_action_weights // blocks
        fewer = min(int(count / blocks ** (1 / 3)), most)
        return max(1, distinct if distinct <= min(count, most) else fewer)

    def _grown(self, geometry: Geometry, count: int, errors: Floats) -> Geometry:
        count = min(self._affordable(count), self._fixed.max_centers)
        place = self._placement.start if len(geometry.centers) > count else self._placement.add
        return place(geometry, count, errors)

    def _wants_centers(self, best: Candidate) -> bool:
        count = len(best.geometry.centers)
        most = min(self._placement.distinct_states, self._fixed.max_centers)
        if self._fixed.centers is not None or count >= most:
            return False
        return best.trial.degrees_of_freedom(best.l2) > self._options.busy_share * (1 + count)

    def _regression(self, best: Candidate) -> tuple[Floats, Floats]:
        """Targets for a function of the state, in units of their spread; and squared errors."""
        problem, weights = self.problem, best.trial.weights(best.l2)
        values, next_values = problem.values_and_next(best.trial.basis, weights, slice(None))
        gaps = problem.advantages(values, next_values, self._options.regression_trace_decay)
        targets = problem.state_values(best.geometry, weights, values) + gaps
        spread = targets.std(axis=0) + 1e-4
        errors = problem.weights * ((gaps / spread) ** 2).sum(axis=1)
        return targets / spread, np.where(errors > 1e-12, errors, 0.0)

    def _trial(
        self, geometry: Geometry, trace_decay: float, l2: float, check: bool = False
    ) -> Trial:
        """Once a trial that is checked has needed the safeguard, all later ones get it."""
        trial = Trial(self.problem, self.problem.basis(geometry), trace_decay, self._map)
        if self._fixed.safeguard and (check or self.is_unsafe):
            reliance = trial.guard(self._safeguard(trace_decay), l2, always=self.is_unsafe)
            if not self.is_unsafe:
                self.is_unsafe, self.is_wild = reliance.is_unsafe, reliance.is_wild
        return trial

    def _choose_l2(
        self, trial: Trial, targets: Floats, start: float, stride: int = 1
    ) -> tuple[float, float]:
        return validated_l2(trial, targets, self._l2s, self._handicaps, start, stride)

    def _challenge(
        self,
        step: str,
        best: Candidate,
        geometry: Geometry,
        trace_decay: float,
        stride: int = 1,
        allowance: float = 0.0,
    ) -> tuple[Candidate, float]:
        """The better of `best` and a challenger, and the share of the loss that the latter saves.

        Targets lean towards the model that completed them, so both have an equal say.
        """
        trial = self._trial(geometry, trace_decay, best.l2)
        l2 = self._choose_l2(trial, best.targets, best.l2, stride)[0]
        targets = trial.targets(l2)
        shared = (best.targets + targets) / 2
        l2, own_loss = self._choose_l2(trial, shared, l2, stride)
        gain = 1 - own_loss / best.trial.loss(best.l2, shared)
        kept = gain > 1e-6 - allowance
        challenger = self._note(step, Candidate(geometry, trial, l2, targets), gain, kept)
        return challenger if kept else best, gain

    def _note(
        self, step: str, tried: Candidate, gain: float | None = None, kept: bool = True
    ) -> Candidate:
        geometry, decay = tried.geometry, tried.trial.trace_decay
        self._attempts.append(
            Attempt(
                step,
                geometry.family,
                geometry.width,
                len(geometry.centers),
                decay,
                tried.l2,
                gain,
                kept,
            )
        )
        return tried
