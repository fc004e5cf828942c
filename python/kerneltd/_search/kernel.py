"""From a log and what its user has fixed to a kernel model's settings, in the log's own units."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._base.progress import Progress
from .._data.sampling import sample, sample_rows
from .._data.transitions import Transitions
from .._data.weights import as_observations, normalised, weights_of
from .._lstd.action_problem import ActionProblem
from .._lstd.bandwidth import prepared
from .._lstd.geometry import Geometry
from .._lstd.problem import FOLDS, Problem
from .fixed import FixedSettings
from .options import DEFAULT, SearchOptions
from .placement import Placement, novel_states
from .record import Settings, Validation
from .scaling import Scaling, normalising_warp, reward_units
from .steps import Search
from .trial import Map


def learner_options(
    data: Transitions, fixed: FixedSettings
) -> tuple[native.KernelOptions, Settings | None]:
    """The options of a learner of state values, and the result of the search, if one was needed."""
    options = fixed.options(data)
    if fixed.is_complete:
        return options, None
    endless = replace(fixed, gamma=options.endless_gamma, horizon=None)
    found = _weighted_search(sample(data, fixed.forgetting), endless, DEFAULT)
    options.kernel, options.l2, options.trace_decay = (
        found.geometry.kernel,
        found.l2,
        found.trace_decay,
    )
    if fixed.centers is None and fixed.novelty is None:
        options.centers, options.novelty = found.geometry.centers, found.spacing
        options.admission = native.Admission.scaled_distance
    return options, found


def action_settings(
    data: Transitions, fixed: FixedSettings, policy: Floats, options: SearchOptions = DEFAULT
) -> Settings:
    """Settings for the values of `policy`; see `ActionProblem`."""
    if fixed.is_complete:
        return untested_settings(data, fixed)
    rows = sample_rows(data)
    # Small off-policy models often look unsafe where the final one is not, so only that is guarded.
    return _weighted_search(data[rows], replace(fixed, safeguard=False), options, policy[rows])


def untested_settings(
    data: Transitions, fixed: FixedSettings, options: SearchOptions = DEFAULT
) -> Settings:
    """What is fixed, with a plain rule for the rest."""
    states = sample(data).states
    family, bandwidth = fixed.kernel or "matern32", fixed.bandwidth
    if bandwidth is None:
        scaling = Scaling.of(states, fixed.encoding)
        width = options.widths_alone[family][0] * np.sqrt(len(scaling.kept))
        bandwidth = scaling.restore_bandwidth(np.full(len(scaling.kept), width))
    geometry = Geometry(family, bandwidth, states[:0] if fixed.centers is None else fixed.centers)
    if fixed.centers is None:
        count = min(options.pilot_centers, fixed.max_centers)
        geometry = Placement(states, np.random.default_rng(0)).start(geometry, count)
    l2 = options.untested_l2 * weights_of(data).mean() if fixed.l2 is None else fixed.l2
    return Settings(geometry, l2, fixed.trace_decay or 0.0, options.untested_spacing)


def _weighted_search(
    data: Transitions, fixed: FixedSettings, options: SearchOptions, policy: Floats | None = None
) -> Settings:
    """The search sees a mean weight of 1, so the weights' unit changes only that of `l2`."""
    data, rows = as_observations(data)
    data, unit = normalised(data)
    own = replace(fixed, l2=None if fixed.l2 is None else fixed.l2 / unit)
    found = _search(data, own, options, None if policy is None else policy[rows])
    return replace(found, l2=found.l2 * unit if fixed.l2 is None else fixed.l2)


def _search(
    data: Transitions, fixed: FixedSettings, options: SearchOptions, policy: Floats | None = None
) -> Settings:
    if len(data) < 2 * FOLDS:
        return untested_settings(data, fixed, options)
    centers = fixed.centers
    if centers is None and fixed.novelty is not None:
        centers = novel_states(
            data.states, fixed.novelty, min(fixed.max_centers, options.final_centers)
        )

    def search_in(scaling: Scaling, map_: Map) -> Search:
        scaled = scaling.apply_to_log(data)
        problem = (
            Problem(scaled, fixed.gamma)
            if policy is None
            else ActionProblem(scaled, fixed.gamma, policy, fixed.sharing)
        )
        bandwidth = fixed.bandwidth
        if isinstance(
            bandwidth, np.ndarray
        ):  # without its warp and encoding, which `scaling` applies
            bandwidth = np.asarray(bandwidth)
        own = replace(
            fixed,
            bandwidth=bandwidth,
            encoding=(),
            centers=None if centers is None else scaling.apply(centers),
        )
        return Search(problem, own, options, map_)

    pool = ThreadPoolExecutor(min(fixed.n_jobs, FOLDS))
    try:
        with Progress("Choosing settings", 4, " steps") as progress:
            scalings = _scalings(data.states, fixed, options)
            searches = [search_in(s, pool.map if fixed.n_jobs > 1 else map) for s in scalings]
            starts = [
                search.start(step)
                for search, step in zip(searches, ("start", "warp"), strict=False)
            ]
            gamma = _visible_gamma(data, searches[0], options)
            if gamma < fixed.gamma:
                nearer = _search(data, replace(fixed, gamma=gamma), options, policy)
                return replace(nearer, validation=None)
            shared = np.mean([start.targets for start in starts], axis=0)
            losses = [start.trial.loss(start.l2, shared) for start in starts]
            best = int(np.argmin(losses))
            scaling, found = scalings[best], searches[best].run(starts[best], progress)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    bandwidth = fixed.bandwidth
    if bandwidth is None:
        bandwidth = scaling.restore_bandwidth(np.asarray(found.geometry.bandwidth))
    if centers is None:
        centers = scaling.restore(found.geometry.centers, data.states)
    checked, units = found.validation, reward_units(data)
    assert checked is not None
    return replace(
        found,
        geometry=replace(found.geometry, bandwidth=bandwidth, centers=centers),
        validation=Validation(
            data.states[searches[best].problem.order],
            checked.values * units,
            checked.targets * units,
            checked.weights,
        ),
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


def _scalings(states: Floats, fixed: FixedSettings, options: SearchOptions) -> list[Scaling]:
    """The plain one, and a warped one if any column has heavy tails or wild readings."""
    if fixed.bandwidth is not None:
        return [Scaling.identity(states.shape[1], fixed.bandwidth)]
    warp = normalising_warp(prepared(states, None, fixed.encoding), options.least_warp_misfit)
    warp[states.shape[1] :] = 0
    warps = [None, warp] if warp.any() else [None]
    return [Scaling.of(states, fixed.encoding, own) for own in warps]
