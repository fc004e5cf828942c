"""How far a trace may follow the logged actions when another policy is evaluated."""

from dataclasses import replace

import numpy as np
from scipy.stats import multivariate_normal

from .._base.arrays import Floats
from .action_log import ActionLog
from .geometry import Geometry, regression

#: A wrong chance costs only variance, so the behaviour is modelled on few centres and rows.
CENTERS, ROWS = 64, 32_768


class Behaviour:
    """The chance, or density, of each logged action: as logged, or else estimated."""

    def __init__(self, log: ActionLog, geometry: Geometry) -> None:
        self._log, self._successors = log, log.data.successors()
        self._basis = replace(geometry, centers=geometry.centers[:CENTERS]).basis
        self._weights = self._regression(log.data.states, log.taken)

    def chances(self, states: Floats) -> Floats:
        """Those of each discrete action, as estimated."""
        shares = np.clip(self._basis.predict(self._weights, states), 1e-3, 1)
        return shares / shares.sum(axis=1, keepdims=True)

    def agreement(self, choices: Floats) -> Floats:
        """For each row, `min(1, π / b)` of its successor's action, or 0 if it has none."""
        log, following, chances = self._log, self._successors, self._log.data.probability
        rows, states = np.arange(len(choices)), log.data.states
        if log.is_discrete:
            chances = self.chances(states)[rows, log.indices] if chances is None else chances
            ratios = choices[rows, log.indices[following]] / chances[following]
            return np.minimum(1, ratios) * (following >= 0)
        ours = self._log_density(log.data.next_states, choices, log.taken[following])
        theirs = (
            self._log_density(states, log.taken, log.taken) if chances is None else np.log(chances)
        )
        return np.exp(np.minimum(0, ours - theirs[following])) * (following >= 0)

    def _regression(self, states: Floats, choices: Floats) -> Floats:
        rows = slice(None, None, 1 + len(states) // ROWS)
        return regression(self._basis, states[rows], choices[rows])

    def _log_density(self, states: Floats, draws: Floats, actions: Floats) -> Floats:
        """That of `actions`, if `draws` are normal around a function of their states."""
        mean = self._basis.predict(self._regression(states, draws), states)
        units = self._log.taken.std(axis=0) + 1e-100
        spread = np.atleast_2d(np.cov((draws - mean) / units, rowvar=False, ddof=0))
        normal = multivariate_normal(cov=spread + 1e-6 * (1 + spread.max()) * np.eye(len(units)))
        return np.atleast_1d(normal.logpdf((actions - mean) / units)) - np.log(units).sum()
