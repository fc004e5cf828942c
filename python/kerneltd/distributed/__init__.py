"""Fitting a log that is larger than memory, or than one machine. Needs Dask."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from .._base.native import native
from .._base.optional import require
from .._base.parameters import number
from .._data.logs import require_finite_horizon
from .._data.sampling import RUN_ROWS, SAMPLE_ROWS
from .._data.tables import match_names
from .._data.transitions import Transitions
from .._estimators.kernel import KernelLSTD
from .._estimators.linear import LinearLSTD
from . import _partitions
from ._partitions import Summable, Survey

__all__ = ["fit", "from_frame"]

#: How many models one task of the tree merges.
_BRANCHES = 4


def fit[Model: KernelLSTD | LinearLSTD](
    model: Model, partitions: Iterable[Any], *, scheduler: Any = None
) -> Model:
    """Fit `model` to all of `partitions`, with no need for them to be in memory together.

    Settings left at `"auto"` are chosen in this process, from up to 24,576 transitions drawn from
    across the log. The centres then stay fixed while workers sum each partition's statistics.
    Traces are cut between partitions, so the result equals one `fit` with the same settings and
    centres when the log is split between episodes.

    If it fails or is interrupted, the estimator stays as it was.

    Args:
        model: A `KernelLSTD` or `LinearLSTD` that does not forget. Its parameters do not change.
        partitions: `Transitions`, or `dask.delayed` objects or futures that give them. None stands
            for an empty partition. A delayed one is computed up to three times, and must
            give the same log each time.
        scheduler: As for `dask.compute`. By default the current `Client`, or else threads.

    Returns:
        `model`, as `fit` would leave it: `update` continues it, and may add centres.

    Raises:
        TypeError: If the estimator is of another kind, or a partition is not `Transitions`.
        ValueError: If the model forgets, partitions differ in their columns, all are empty, or
            `gamma` is 1 and none has a termination.
    """
    dask = require("dask", "dask")
    _require_summable(model)
    compute = partial(dask.compute, scheduler=scheduler)
    task = partial(dask.delayed, pure=False)
    parts = _as_list(partitions, dask)

    found = compute(*(task(_partitions.survey)(part, index) for index, part in enumerate(parts)))
    surveys = {index: survey for index, survey in enumerate(found) if survey is not None}
    _require_alike(surveys)
    sample = _sample(model, parts, surveys, task, compute)
    require_finite_horizon(model.gamma, sample)
    total, blank, notes = _blank_models(model, sample)

    shared = task(blank.to_bytes())
    sums = [task(_partitions.accumulate)(parts[i], shared, sample.columns) for i in surveys]
    while len(sums) > 1:
        groups = (sums[first : first + _BRANCHES] for first in range(0, len(sums), _BRANCHES))
        sums = [task(_partitions.merge)(*group) for group in groups]
    _partitions.merge_into(total, compute(sums[0])[0])
    total.coefficients()  # solves now, so that the first prediction does not
    with model._locked():
        model._adopt(total, notes | {"columns": sample.columns})  # type: ignore[arg-type]
    return model


def from_frame(frame: Any, **arguments: Any) -> list[Any]:
    """Partitions for `fit` from a Dask data frame, such as `dask.dataframe.read_parquet` gives.

    Each partition goes through `Transitions.from_frame` alone. So that rows are paired rightly,
    `episode` is read now, and if an episode lies in several partitions the frame is shuffled to
    gather it. That needs `time`; without it, or without `episode`, a partition must hold
    consecutive steps, and the transition that crosses into the next one is lost.

    Args:
        frame: A Dask data frame with one row a step.
        **arguments: Those of `Transitions.from_frame`: `state`, `reward`, `terminated` and so on.

    Returns:
        A `dask.delayed` object for each partition.
    """
    dask = require("dask", "dask")
    if not isinstance(frame, require("dask.dataframe", "dask").DataFrame):
        raise TypeError(
            f"frame must be a Dask data frame, not a {type(frame).__name__}; make one with "
            "dask.dataframe.read_parquet or dask.dataframe.from_pandas"
        )
    inspect.signature(Transitions.from_frame).bind(
        frame, **arguments
    )  # fails here, not on a worker
    episode = arguments.get("episode")
    if (
        episode is not None
        and arguments.get("time") is not None
        and not arguments.get("next_state")
    ):
        frame = _with_whole_episodes(frame, episode, dask)
    read = dask.delayed(_partitions.read_frame, pure=False)
    return [read(part, index, arguments) for index, part in enumerate(_delayed(frame))]


def _delayed(frame: Any) -> list[Any]:
    # The optimiser fuses small files into one partition, which would join their trajectories.
    return list(frame.to_delayed(optimize_graph=False))


def _with_whole_episodes(frame: Any, episode: Any, dask: Any) -> Any:
    (label,) = match_names(frame.columns, [episode], "frame")
    labels = dask.compute(*(part[label].unique() for part in _delayed(frame[[label]])))
    is_scattered = len(set().union(*labels)) < sum(map(len, labels))
    return frame.shuffle(label) if is_scattered else frame


def _require_summable(model: Any) -> None:
    if not isinstance(model, (KernelLSTD, LinearLSTD)):
        raise TypeError(
            f"model must be a KernelLSTD or LinearLSTD, which can merge, not {type(model).__name__}"
        )
    model._require_no_horizon("be summed over partitions")
    if number("forgetting", model.forgetting) != 1:
        raise ValueError(
            f"forgetting is {model.forgetting}, but must be 1: models that forget do not merge. "
            "Pass the partitions to partial_fit in order instead"
        )


def _as_list(partitions: Any, dask: Any) -> list[Any]:
    is_single = isinstance(partitions, (Transitions, str)) or not isinstance(partitions, Iterable)
    if is_single or dask.is_dask_collection(partitions):
        raise TypeError(
            f"partitions must be a list of Transitions, delayed objects or futures, not one "
            f"{type(partitions).__name__}; for a Dask data frame use "
            "kerneltd.distributed.from_frame"
        )
    return list(partitions)


def _require_alike(surveys: dict[int, Survey]) -> None:
    if not surveys:
        raise ValueError("there are no partitions, or all are empty")
    first = next(iter(surveys))
    named = next((index for index in surveys if surveys[index].columns), first)
    ours = surveys[named]
    for index, theirs in surveys.items():
        comparisons = {
            "state columns": (theirs.width, ours.width),
            "reward columns": (theirs.signals, ours.signals),
            "as its columns": (
                sorted(theirs.columns or ours.columns or ()),
                sorted(ours.columns or ()),
            ),
        }
        for what, (found, expected) in comparisons.items():
            if found != expected:
                raise ValueError(
                    f"partition {index} has {found} {what}, but partition {named} has {expected}"
                )


def _sample(
    model: KernelLSTD | LinearLSTD,
    parts: list[Any],
    surveys: dict[int, Survey],
    task: Callable[..., Any],
    compute: Callable[..., Any],
) -> Transitions:
    """What the settings are chosen from. It has the log's column names, if there are any."""
    quotas = dict.fromkeys(surveys, 0)
    if isinstance(model, KernelLSTD):
        quotas.update(zip(surveys, _quotas([s.rows for s in surveys.values()]), strict=True))
    named = next((index for index in surveys if surveys[index].columns), next(iter(surveys)))
    # Where a column has its extremes lie its rare values, and so any termination or rare reward.
    low, high = np.stack([survey.extremes for survey in surveys.values()], axis=1)
    holders = np.array(list(surveys))[np.r_[low.argmin(axis=0), high.argmax(axis=0)]]
    for index in (named, *holders):
        quotas[index] = max(quotas[index], 2)
    draws = [task(_partitions.draw)(parts[index], rows) for index, rows in quotas.items() if rows]
    return Transitions.concatenate(compute(*draws))


def _quotas(sizes: list[int]) -> list[int]:
    """Each partition's share of the sample, in whole runs unless partitions are shorter."""
    edges = np.cumsum([0, *sizes])
    if edges[-1] <= SAMPLE_ROWS:
        return sizes
    unit = min(RUN_ROWS, int(np.median(sizes)))
    return (unit * np.diff(edges * (SAMPLE_ROWS // unit) // edges[-1])).tolist()


def _blank_models(
    model: KernelLSTD | LinearLSTD, sample: Transitions
) -> tuple[Summable, Summable, dict[str, Any]]:
    """An empty model for the result, a twin with fixed centres for the workers, and the notes."""
    model._require_readable(sample)
    total, notes = model._start(sample, final=True)
    notes.pop("evidence", None)  # it is of the sample alone
    if isinstance(total, native.LinearLstd):
        return total, total, notes
    if total.size == 0:  # a given `novelty` admits centres only as data pass
        total.partial_fit(sample)
        total = native.KernelLstd(total.options())
    options = total.options()
    options.admission = native.Admission.never
    return total, native.KernelLstd(options), notes
