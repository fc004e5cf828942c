"""From a log and what its user has fixed to a kernel model's settings, in the log's own units."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._base.progress import Progress
from .._data.sampling import sample, sample_rows
from .._data.transitions import Transitions
from .._lstd.action_problem import ActionProblem
from .._lstd.geometry import Geometry
from .._lstd.problem import FOLDS, Problem
from .fixed import FixedSettings
from .options import DEFAULT, SearchOptions
from .placement import Placement, novel_states
from .record import Attempt, Settings
from .scaling import Scaling
from .steps import Search
from .trial import Map


def learner_options(
    data: Transitions, fixed: FixedSettings
) -> tuple[native.KernelOptions, tuple[Attempt, ...]]:
    """The options of a learner of state values, and what the search tried."""
    options = fixed.options(data)
    if fixed.is_complete:
        return options, ()
    found = _search(sample(data, fixed.forgetting), fixed, DEFAULT)
    options.kernel, options.l2, options.trace_decay = (
        found.geometry.kernel,
        found.l2,
        found.trace_decay,
    )
    if fixed.centers is None and fixed.novelty is None:
        options.centers, options.novelty = found.geometry.centers, found.spacing
        options.admission = native.Admission.scaled_distance
    return options, found.attempts


def action_settings(
    data: Transitions, fixed: FixedSettings, policy: Floats, options: SearchOptions = DEFAULT
) -> Settings:
    """Settings for the values of `policy`; see `ActionProblem`."""
    if fixed.is_complete:
        return untested_settings(data, fixed)
    rows = sample_rows(data)
    return _search(data[rows], fixed, options, policy[rows])


def untested_settings(
    data: Transitions, fixed: FixedSettings, options: SearchOptions = DEFAULT
) -> Settings:
    """What is fixed, with a plain rule for the rest."""
    states = sample(data).states
    family, bandwidth = fixed.kernel or "matern32", fixed.bandwidth
    if bandwidth is None:
        scaling = Scaling.of(states)
        width = options.widths_alone[family][0] * np.sqrt(len(scaling.kept))
        bandwidth = scaling.restore_bandwidth(np.full(len(scaling.kept), width))
    geometry = Geometry(family, bandwidth, states[:0] if fixed.centers is None else fixed.centers)
    if fixed.centers is None:
        count = min(options.pilot_centers, fixed.max_centers)
        geometry = Placement(states, np.random.default_rng(0)).start(geometry, count)
    l2 = options.untested_l2 if fixed.l2 is None else fixed.l2
    return Settings(geometry, l2, fixed.trace_decay or 0.0, options.untested_spacing)


def _search(
    data: Transitions, fixed: FixedSettings, options: SearchOptions, policy: Floats | None = None
) -> Settings:
    if len(data) < 2 * FOLDS:
        return untested_settings(data, fixed, options)
    bandwidth, centers = fixed.bandwidth, fixed.centers
    scaling = Scaling.of(data.states) if bandwidth is None else Scaling.identity(data.shape[1])
    if centers is None and fixed.novelty is not None:
        most = min(fixed.max_centers, options.final_centers)
        centers = novel_states(data.states, fixed.novelty, most)
    scaled_fixed = replace(fixed, centers=None if centers is None else scaling.apply(centers))
    scaled = scaling.apply_to_log(data)
    if policy is None:
        problem = Problem(scaled, fixed.gamma)
    else:
        problem = ActionProblem(scaled, fixed.gamma, policy, fixed.sharing)

    pool = ThreadPoolExecutor(min(fixed.n_jobs, FOLDS))
    try:
        with Progress("Choosing settings", 4, " steps") as progress:
            map_: Map = pool.map if fixed.n_jobs > 1 else map
            found = Search(problem, scaled_fixed, options, map_).run(progress)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if bandwidth is None:
        bandwidth = scaling.restore_bandwidth(np.asarray(found.geometry.bandwidth))
    if centers is None:
        centers = scaling.restore(found.geometry.centers)
    return replace(found, geometry=replace(found.geometry, bandwidth=bandwidth, centers=centers))
