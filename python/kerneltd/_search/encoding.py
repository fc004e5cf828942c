"""Learning the numbers that stand for a log's categories and empty cells."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import gmres

from .._base.arrays import Floats
from .._base.native import native
from .._data.cells import empty_columns
from .._data.transitions import Transitions
from .._lstd.bandwidth import Preparation, Rule
from .._lstd.returns import Trajectories, pieces

#: Up to this many levels each have a column. More are placed by their effects on the value.
FEW_LEVELS = 8
#: The distance between a marked and an unmarked state, in standard deviations of other columns.
MARK = 2.0
#: Besides its effect on each signal's level, the ways in which a category may change the slopes.
SLOPE_CODES = 2
#: The standard errors by which two halves of the log must agree for a code to be kept.
LEAST_AGREEMENT = 3.0
#: The effects are those of a model with a line and a parabola in each of this many columns.
MOST_COLUMNS = 32


def learn_encoding(data: Transitions, gamma: float) -> list[Rule]:
    gaps = empty_columns(data.states, data.next_states)
    rules = [_plain_rule(data, column) for column in sorted({*data.categorical, *gaps})]
    many = [rule for rule in rules if len(rule.levels) > FEW_LEVELS]
    codes = dict(zip((rule.column for rule in many), _codes(data, gamma, rules, many), strict=True))
    return [rule._replace(codes=codes.get(rule.column, rule.codes)) for rule in rules]


def _plain_rule(data: Transitions, column: int) -> Rule:
    cells = data.states[:, column]
    if column not in data.categorical:
        present = cells[cells != native.EMPTY]
        fill = float(np.median(present)) if len(present) else 0.0
        return Rule(column, False, fill, np.array([native.EMPTY]), np.array([[MARK], [0.0]]))
    levels, counts = np.unique(cells, return_counts=True)
    if len(levels) > FEW_LEVELS:
        return Rule(column, True, 0.0, levels, np.zeros((len(levels) + 1, 0)))
    marks = np.vstack([np.eye(len(levels)), counts / len(cells)])  # an unseen level is the mean
    return Rule(column, True, 0.0, levels, marks * MARK / np.sqrt(2))


def _codes(data: Transitions, gamma: float, rules: list[Rule], many: list[Rule]) -> list[Floats]:
    """Each level's effects in an additive model, as far as two halves of the log agree on them."""
    if not many:
        return []
    paths = Trajectories(data, gamma)
    amounts = _standardised(*map(Preparation(rules).apply, (data.states, data.next_states)))
    now, after = (
        sparse.hstack(
            [*(_marks(rule, states) for rule in many), x, x**2, np.ones((len(x), 1))], "csr"
        )
        for states, x in zip((data.states, data.next_states), amounts, strict=True)
    )
    steps = now - sparse.diags(paths.discounts) @ after
    half = pieces(data, len(data) // 8) % 2 == 0
    weights = [paths.weights / paths.weights.mean() * rows for rows in (half, ~half, True)]
    effects = [_additive_values(paths, now, steps, own) for own in weights]
    errors = paths.rewards - steps @ effects[-1]
    causes = amounts[0]
    if data.actions is not None and data.actions.ndim == 1:
        labels, uses = np.unique(data.actions, return_counts=True)
        commonest = np.sort(labels[np.argsort(-uses, kind="stable")[:MOST_COLUMNS]])
        taken = 1.0 * (data.actions[:, None] == commonest)
        causes = np.hstack([causes, _standardised(taken)[0]])
    products = causes * (errors / (errors.std(axis=0) + 1e-300)).sum(axis=1, keepdims=True)

    codes, first = [], 0
    for rule in many:
        marks = now[:, first : first + len(rule.levels)].T
        counts = [marks @ own for own in weights]
        levels = [own[first : first + len(rule.levels)] for own in effects]
        slopes = [
            marks @ (w[:, None] * products) / (n[:, None] + 1)
            for w, n in zip(weights, counts, strict=True)
        ]
        shared = slopes[0].T @ (np.minimum(*counts[:2])[:, None] * slopes[1])
        directions = np.linalg.eigh(shared + shared.T)[1][:, ::-1][:, :SLOPE_CODES]
        estimates = [np.hstack([a, b @ directions]) for a, b in zip(levels, slopes, strict=True)]
        columns = [
            _shrunk(np.array(estimates)[..., j], counts) for j in range(estimates[0].shape[1])
        ]
        kept = np.array([column for column in columns if column.any()]).reshape(
            -1, len(rule.levels)
        )
        codes.append(np.vstack([kept.T, np.zeros(len(kept))]))
        first += len(rule.levels)
    return codes


def _standardised(states: Floats, *others: Floats) -> list[Floats]:
    spread = states.std(axis=0)
    kept = np.flatnonzero(spread > 0)[:MOST_COLUMNS]
    mean = states[:, kept].mean(axis=0)
    return [np.clip((s[:, kept] - mean) / spread[kept], -4, 4) for s in (states, *others)]


def _marks(rule: Rule, states: Floats) -> sparse.csr_matrix:
    """`(rows, levels)`, with a 1 for each row's level if it is known."""
    cells = states[:, rule.column]
    places = np.minimum(np.searchsorted(rule.levels, cells), len(rule.levels) - 1)
    entries = 1.0 * (rule.levels[places] == cells), places, np.arange(len(cells) + 1)
    return sparse.csr_matrix(entries, (len(cells), len(rule.levels)))


def _additive_values(
    paths: Trajectories, now: sparse.csr_matrix, steps: sparse.csr_matrix, weights: Floats
) -> Floats:
    """LSTD on sparse features, with a ridge that is worth about one row."""
    ridge = max(float(np.mean(1 - paths.discounts)), 1e-3)
    weighted = now.T @ sparse.diags(weights)
    matrix = weighted @ steps + ridge * sparse.identity(now.shape[1])
    scales = sparse.diags(1 / (np.abs(matrix.diagonal()) + ridge))
    solutions = [
        gmres(matrix, rhs, M=scales, atol=0, restart=200, maxiter=5)[0]
        for rhs in (weighted @ paths.rewards).T
    ]
    return np.transpose(solutions)


def _shrunk(estimates: Floats, counts: list[Floats]) -> Floats:
    """From estimates on two halves and on the whole, the whole's, pulled towards their mean as far
    as they are noise and scaled to unit spread. All 0 if the halves do not agree.
    """
    first, second, whole = estimates - np.average(estimates, 1, counts[2])[:, None]
    pairs = counts[0] * counts[1] / counts[2]
    products = pairs * first * second
    if (
        not products.sum()
        > LEAST_AGREEMENT * np.sqrt(np.sum((pairs * (first - second) ** 2) ** 2) / 48) + 1e-300
    ):
        return 0 * whole
    signal = products.sum() / pairs.sum()
    noise = np.sum(pairs * (first - second) ** 2) / np.count_nonzero(pairs)
    trust = signal / (signal + noise / counts[2])
    # The fit rescales a code freely, so where most levels are unsure it would undo their shrinking.
    if np.average(trust, weights=counts[2] * trust) < 0.5:
        trust[trust < 0.5] = 0
    code = trust * whole
    return code / (np.sqrt(np.average(code**2, weights=counts[2])) + 1e-300)
