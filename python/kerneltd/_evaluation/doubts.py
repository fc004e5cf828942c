"""What `fit` warns of: results that a user would be wrong to take at face value."""

import warnings

import numpy as np

from .._base.arrays import Floats
from .._data.transitions import Transitions
from .._lstd.problem import FOLDS
from .._search.fixed import FixedSettings
from .._search.record import Validation

#: In a shorter log, a few rows are bound to matter and a chance pattern can look real.
LEAST_ROWS = 500
#: This few rewards decide a fit if they hold this share of the rewards' variance, and are this many
#: times as far out as any other.
FEW_ROWS, DECIDING_SHARE, DECIDING_SIZE = 5, 0.9, 10
#: Shares of a constant's squared error: a model above the first has learned nothing, and a column
#: whose bins' means come below the second had something to teach.
USELESS, USEFUL, BINS = 0.96, 0.88, 8


class FitWarning(UserWarning):
    """The fit went through, but its values are in doubt for the reason given."""


def warn(doubt: str | None) -> None:
    if doubt:
        warnings.warn(doubt, FitWarning, stacklevel=3)


def deciding_rows(data: Transitions) -> str | None:
    for rewards in data.rewards.reshape(len(data), -1).T if len(data) >= LEAST_ROWS else ():
        if data.weight is not None:
            rewards = np.where(data.weight > 0, rewards, np.median(rewards))
        mean = rewards.mean()
        largest = max(rewards.max() - mean, mean - rewards.min())
        # With no copy of the log, and with slack for the rounding of rewards that are all alike.
        scatter = (1 + 1e-9) * (rewards @ rewards) - len(rewards) * mean**2
        if FEW_ROWS * largest**2 <= DECIDING_SHARE * scatter:
            continue  # the usual case, settled without sorting
        usual = np.median(rewards)
        gaps = np.abs(rewards - usual)
        *rows, next_row = np.argsort(-gaps, kind="stable")[: FEW_ROWS + 1]
        rows = [row for row in rows if gaps[row] > DECIDING_SIZE * max(gaps[next_row], abs(usual))]
        if np.sum(gaps[rows] ** 2) > DECIDING_SHARE * np.sum(gaps**2):
            found = ", ".join(f"{rewards[row]:g} in row {row:,}" for row in rows)
            return (
                f"a few rewards decide this fit: {found}. They count in full, so correct any that "
                "is a mistake; if they are real, the log holds too few like them to be sure of"
            )
    return None


def missed_column(
    validation: Validation, fixed: FixedSettings, names: tuple[str, ...] | None
) -> str | None:
    """Whether the model is no better than a constant, though one column alone predicts returns."""
    states, targets = validation.data.states, validation.targets
    variances = targets.var(axis=0)
    is_useless = np.mean((validation.values - targets) ** 2, axis=0) > USELESS * variances
    for signal in np.flatnonzero(is_useless & (variances > 0) & (len(targets) >= LEAST_ROWS)):
        shares = [_binned_error(column[validation.rows], targets[:, signal]) for column in states.T]
        if (share := min(shares)) > USEFUL:
            continue
        column = shares.index(share)
        given = [
            name
            for name in ("l2", "bandwidth", "kernel", "novelty", "centers")
            if getattr(fixed, name) is not None
        ]
        if given:
            cause = f"The given {' or '.join(given)} may not suit this log: leave it to the search"
        elif states.shape[1] > 1:
            cause = f"The other {states.shape[1] - 1} columns hide it: fit again with fewer"
        else:
            cause = "The kernel could not follow it: raise max_centers, or transform the column"
        label = repr(names[column]) if names else column
        return (
            f"the fit is no better than a constant, although column {label} "
            f"alone explains {1 - share:.0%} of the returns' variance. {cause}"
        )
    return None


def _binned_error(column: Floats, targets: Floats) -> float:
    """The held-out squared error of the mean target in each quantile bin, over a constant's, in the
    fold where that is worst.
    """
    bins = np.searchsorted(np.quantile(column, np.arange(1, BINS) / BINS), column)
    targets, shares = targets - targets.mean(), []
    for rows in np.array_split(np.arange(len(column)), FOLDS):
        rest, others = np.delete(bins, rows), np.delete(targets, rows)
        means = np.bincount(rest, others, BINS) / (1 + np.bincount(rest, minlength=BINS))
        shares.append(
            np.sum((targets[rows] - means[bins[rows]]) ** 2) / (np.sum(targets[rows] ** 2) + 1e-300)
        )
    return float(max(shares))
