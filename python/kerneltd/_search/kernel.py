"""From a log and what its user has fixed to a kernel model's settings, in the log's own units."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._base.progress import Progress
from .._data.logs import replaced, signal_count
from .._data.sampling import SAMPLE_ROWS, sample, sample_rows
from .._data.transitions import Transitions
from .._data.weights import as_observations, normalised, observation_weight, weights_of
from .._lstd.action_problem import ActionProblem, own_centers
from .._lstd.bandwidth import Preparation
from .._lstd.geometry import Geometry
from .._lstd.problem import ALL, FOLDS, Problem
from .._lstd.returns import Trajectories
from .columns import LEAST_SCREENED_ROWS, Screen
from .exact import states_recur
from .fixed import FixedSettings
from .options import DEFAULT, FOR_ACTIONS, SearchOptions
from .placement import Placement, novel_states
from .record import Settings, Validation
from .scaling import Scaling, reward_units
from .steps import Candidate, Search
from .trial import Map


def learner_options(
    data: Transitions, fixed: FixedSettings
) -> tuple[native.KernelOptions, Settings | None]:
    """The options of a learner of state values, and the result of the search, if one was needed."""
    options = fixed.options(data)
    if fixed.is_complete:
        return options, None
    endless = replace(fixed, gamma=options.endless_gamma, horizon=None)
    seen = sample(data, fixed.forgetting, _most_rows(data.shape[1] // 4))
    if signal_count(data) > DEFAULT.blended_signals:
        seen = _blended(seen, endless.gamma, DEFAULT.blended_signals)
    found = _weighted_search(seen, endless, DEFAULT)
    options.kernel, options.l2, options.trace_decay = (
        found.geometry.kernel,
        found.l2,
        found.trace_decay,
    )
    if fixed.horizon is None and fixed.forgetting == 1:
        options.exact_states = found.exact_states
    if fixed.centers is None and fixed.novelty is None:
        options.centers, options.novelty = found.geometry.centers, found.spacing
        options.admission = native.Admission.scaled_distance
    return options, found


def action_settings(
    data: Transitions, fixed: FixedSettings, policy: Floats, options: SearchOptions = FOR_ACTIONS
) -> Settings:
    """Settings for the values of `policy`; see `ActionProblem`."""
    if fixed.is_complete:
        found = untested_settings(data, fixed)
    else:
        rows = sample_rows(data)
        # Small off-policy models often look unsafe where the final one is not, which is guarded.
        found = _weighted_search(data[rows], replace(fixed, safeguard=False), options, policy[rows])
    geometry = found.geometry
    count = len(geometry.centers)
    if own_centers(count, policy.shape[1]) == count:
        return found
    # The first centres must span the states, as they alone tell the actions apart.
    order = native.spread_centers(
        geometry.kernel, geometry.centers, np.ones(count), geometry.centers[:0], count
    )
    return replace(found, geometry=replace(geometry, centers=geometry.centers[order]))


def untested_settings(
    data: Transitions, fixed: FixedSettings, options: SearchOptions = DEFAULT
) -> Settings:
    """What is fixed, with a plain rule for the rest."""
    states = sample(data, count=min(SAMPLE_ROWS, _most_rows(data.shape[1]))).states
    family, bandwidth = fixed.kernel or "matern32", fixed.bandwidth
    if bandwidth is None:
        scaling = Scaling.of(states, Preparation(fixed.encoding))
        width = options.widths_alone[family][0] * np.sqrt(len(scaling.kept))
        bandwidth = scaling.restore_bandwidth(np.full(len(scaling.kept), width))
    geometry = Geometry(family, bandwidth, states[:0] if fixed.centers is None else fixed.centers)
    if fixed.centers is None:
        count = min(options.pilot_centers, fixed.max_centers)
        geometry = Placement(states, np.random.default_rng(0)).start(geometry, count)
    l2 = options.untested_l2 * weights_of(data).mean() if fixed.l2 is None else fixed.l2
    sharing = options.sharings[0] if fixed.sharing is None else fixed.sharing
    return Settings(
        geometry, l2, fixed.trace_decay or 0.0, options.untested_spacing, sharing=sharing
    )


def _weighted_search(
    data: Transitions, fixed: FixedSettings, options: SearchOptions, policy: Floats | None = None
) -> Settings:
    """The search sees a mean weight of 1, so the weights' unit changes only that of `l2`."""
    unit, (data, rows) = observation_weight(data), as_observations(data)
    mean, data = weights_of(data).mean(), normalised(data)
    own = replace(fixed, l2=None if fixed.l2 is None else fixed.l2 / mean)
    pool = ThreadPoolExecutor(min(fixed.n_jobs, FOLDS))
    try:
        with Progress("Choosing settings", 4, " steps") as progress:
            log = _Log(data, None if policy is None else policy[rows])
            found = _Run(options, pool.map if fixed.n_jobs > 1 else map, progress).search(log, own)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    l2 = found.l2 * unit if fixed.l2 is None else fixed.l2
    if (validation := found.validation) and data.weight is not None:
        seen = replaced(validation.data, weight=weights_of(validation.data) * mean)
        validation = replace(validation, data=seen)
    return replace(found, l2=l2, exact_states=found.exact_states * unit, validation=validation)


def _blended(data: Transitions, gamma: float, count: int) -> Transitions:
    """Random sums of the signals, whose squared errors stand for those of all, each in its unit."""
    paths = Trajectories(data[:SAMPLE_ROWS], gamma)
    units = paths.sum_ahead(paths.rewards).std(axis=0) + 1e-3 * reward_units(data)
    blends = np.random.default_rng(0).choice([-1, 1], (len(units), count)) / units[:, None]
    return replaced(data, rewards=data.rewards @ blends)


def _most_rows(columns: int) -> int:
    return int(np.clip(DEFAULT.most_cells // max(1, columns), 4096, DEFAULT.most_rows))


class _Log(NamedTuple):
    data: Transitions
    #: For action values, the probabilities at each next state.
    policy: Floats | None
    #: Whether it has been found to need the safeguard.
    is_open: bool = False

    def sampled(self, count: int) -> _Log:
        if len(self.data) <= count:
            return self
        rows = sample_rows(self.data, count)
        return self._replace(
            data=self.data[rows], policy=None if self.policy is None else self.policy[rows]
        )

    def problem(self, scaling: Scaling, fixed: FixedSettings) -> Problem:
        scaled = scaling.apply_to_log(self.data)
        if self.policy is not None:
            sharing = DEFAULT.sharings[0] if fixed.sharing is None else fixed.sharing
            return ActionProblem(scaled, fixed.gamma, self.policy, sharing)
        problem = Problem(scaled, fixed.gamma)
        problem.trusts_tails = not self.is_open
        return problem


@dataclass(frozen=True)
class _Run:
    """Chooses the coordinates in which a `Search` runs, and translates its result back."""

    options: SearchOptions
    map_: Map
    progress: Progress

    def search(
        self, log: _Log, fixed: FixedSettings, preparation: Preparation | None = None
    ) -> Settings:
        options, columns = self.options, log.data.shape[1]
        if len(log.data) < 2 * FOLDS:
            return untested_settings(log.data, fixed, options)
        if preparation is None:
            preparation = self._preparation(log, fixed)
        width = preparation.width(columns)
        whole = log.sampled(_most_rows(width))
        short = whole.sampled(min(SAMPLE_ROWS, _most_rows(4 * width)))
        states, centers = short.data.states, fixed.centers
        if centers is None and fixed.novelty is not None:
            centers = novel_states(
                states, fixed.novelty, min(fixed.max_centers, options.final_centers)
            )

        scalings = [Scaling.identity(columns, preparation)]
        if fixed.bandwidth is None:
            warped = Scaling.of(states, preparation, options.least_warp_misfit)
            scalings = (
                [Scaling.of(states, preparation), warped] if warped.draws_in_tails else [warped]
            )
        searches = [
            self._in(scaling, short, replace(fixed, centers=centers)) for scaling in scalings
        ]
        starts = [
            search.start(step) for search, step in zip(searches, ("start", "warp"), strict=False)
        ]
        gamma = min(fixed.gamma, _visible_gamma(short.data, searches[0], options))
        if gamma < fixed.gamma or (searches[0].is_unsafe and not log.is_open):
            found = self.search(
                log._replace(is_open=True), replace(fixed, gamma=gamma), preparation
            )
            return found if gamma == fixed.gamma else replace(found, validation=None)
        best = _best_of(starts)
        scaling, search = scalings[best], searches[best]
        more = whole.problem(scaling, fixed) if whole is not short else None
        recurs = fixed.is_free and log.policy is None and states_recur(whole.data.states)
        found = search.run(starts[best], self.progress, more, recurs)

        bandwidth = fixed.bandwidth
        if bandwidth is None:
            bandwidth = scaling.restore_bandwidth(found.geometry.bandwidth)
        if centers is None:
            centers = scaling.restore(found.geometry.centers, states)
        checked, units = found.validation, reward_units(whole.data)
        assert checked is not None
        validation = Validation(
            whole.data,
            search.problem.order,
            checked.values * units,
            checked.targets * units,
            checked.weights,
        )
        geometry = replace(found.geometry, bandwidth=bandwidth, centers=centers)
        return replace(found, geometry=geometry, validation=validation)

    def _in(self, scaling: Scaling, log: _Log, fixed: FixedSettings) -> Search:
        own = replace(
            fixed,
            # Without its preparation, which `scaling` applies.
            bandwidth=np.asarray(fixed.bandwidth)
            if isinstance(fixed.bandwidth, np.ndarray)
            else fixed.bandwidth,
            centers=None if fixed.centers is None else scaling.apply(fixed.centers),
        )
        return Search(log.problem(scaling, fixed), own, self.options, self.map_)

    def _preparation(self, log: _Log, fixed: FixedSettings) -> Preparation:
        """Of a wide log it keeps only the useful columns, if a small model of those is better."""
        if fixed.bandwidth is not None:
            return replace(Preparation.of(fixed.bandwidth), trend=None)
        everything = Preparation(fixed.encoding)
        width = everything.width(log.data.shape[1])
        if width <= self.options.wide_columns or len(log.data) < LEAST_SCREENED_ROWS:
            return everything
        log, fixed = (
            log.sampled(min(SAMPLE_ROWS, _most_rows(4 * width))),
            replace(fixed, centers=None),
        )
        scaling = Scaling.of(log.data.states, everything)
        search = self._in(scaling, log, fixed)
        problem, screen = search.problem, Screen(search.problem)
        level = np.broadcast_to(problem.constant_value(), problem.rewards.shape)
        errors = problem.td_errors(level, level)
        chosen: list[int] = []
        # A metric of many columns can learn noise, so pilots are judged on rows that it never saw.
        half = problem.folds[FOLDS // 2].start
        pilots, preparations = [search.pilot(search.start("start"), slice(half))], [everything]
        for _ in range(self.options.screen_rounds):
            if not (added := screen.new_columns(errors, chosen)):
                break
            chosen += added
            kept = sorted(
                {*scaling.kept[chosen].tolist(), *(rule.column for rule in fixed.encoding)}
            )
            preparations.append(replace(everything, kept=kept))
            narrow = self._in(Scaling.of(log.data.states, preparations[-1]), log, fixed)
            pilots.append(narrow.pilot(narrow.start("start"), slice(half)))
            errors = pilots[-1].td_errors()
        return preparations[_best_of(pilots, slice(half, None))]


def _best_of(candidates: list[Candidate], rows: slice = ALL) -> int:
    """They must be of the same rows."""
    shared = np.mean([candidate.targets for candidate in candidates], axis=0)
    return int(
        np.argmin([candidate.trial.loss(candidate.l2, shared, rows) for candidate in candidates])
    )


def _visible_gamma(data: Transitions, search: Search, options: SearchOptions) -> float:
    """The discount whose horizon the log's trajectories show, whatever the order of their rows.

    A log of single steps has no trajectories to go by, so it is trusted unless the fit is wild.
    """
    if not search.is_unsafe:
        return 1.0
    _, labels = np.unique(
        np.vstack([data.states, data.next_states[~data.terminated]]), axis=0, return_inverse=True
    )
    arrivals = np.bincount(labels.ravel(), np.where(np.arange(labels.size) < len(data), -1, 1))
    open_ends = float(np.maximum(arrivals, 0).sum()) / len(data)
    if open_ends > options.single_steps_share and not search.is_wild:
        return 1.0
    step = max(options.least_search_gamma, 1 - options.open_end_discounting * open_ends)
    if data.duration is None:
        return step
    return float(step ** (1 / data.duration[~data.terminated].mean()))
