"""Deciding whether states that recur get values of their own."""

from dataclasses import replace

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.distinct import distinct_rows
from .._data.sampling import SAMPLE_ROWS
from .._lstd.action_log import ActionLog
from .._lstd.action_problem import MOST_BLOCKS
from .fixed import FixedSettings
from .trial import Trial

#: The share of rows whose state is seen only once. It is also the chance that the next one is new.
MOST_ALONE = 0.1
#: Beside a table of many actions the kernel is only a prior, and more centres would be dear.
PRIOR_CENTERS = 96


def states_recur(states: Floats) -> bool:
    """Whether nearly every row's state is also another's."""
    some = states[:: 1 + len(states) // SAMPLE_ROWS]
    # A sample shows repeats more seldom than the log, but none at all settles it quickly.
    if len(distinct_rows(some)[0]) > len(some) * (1 - len(some) / len(states) / 4):
        return False
    return bool(np.sum(np.bincount(distinct_rows(states)[1]) == 1) <= MOST_ALONE * len(states))


def for_table(fixed: FixedSettings, log: ActionLog) -> tuple[FixedSettings, bool]:
    """Settings to suit, and whether pairs of a state and an action get values of their own."""
    is_tabular = log.is_discrete and fixed.is_free and states_recur(log.data.states)
    if is_tabular and len(log.labels) > MOST_BLOCKS:
        fixed = replace(fixed, max_centers=min(fixed.max_centers, PRIOR_CENTERS))
    return fixed, is_tabular


def held_out_table(trial: Trial, l2: float) -> tuple[Floats, Floats]:
    """Each row's value and next value, by a table and a kernel fitted to the other folds."""
    problem, found = trial.problem, []
    for fold, weights in zip(problem.folds, trial.fold_weights(l2), strict=True):
        table = native.StateTable(problem.inputs.shape[1], weights.shape[1], problem.gamma, 1.0)
        for other in problem.folds:
            if other != fold:
                table.count(problem.data[other])
        states = table.states()
        exact = native.ExactValues(states, table.solve(trial.basis.predict(weights, states)))
        sides = problem.inputs[fold], problem.next_inputs[fold]
        values = problem.values_and_next(trial.basis, weights, fold)
        found.append(list(map(exact.apply, sides, values, strict=True)))
    now, after = map(np.vstack, zip(*found, strict=True))
    return now, after
