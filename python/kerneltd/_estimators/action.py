"""What the estimators of action values share."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._base.arrays import Integers
from .._base.native import native
from .._data.inputs import as_actions
from .._data.logs import require_finite_horizon, require_transitions, signal_count
from .._data.transitions import Transitions
from .._data.weights import counted
from .._lstd.policies import action_indices
from .fitted import Fitted
from .kernel_attributes import KernelAttributes
from .predictor import export


def counted_with_actions(data: Transitions, gamma: float) -> Transitions:
    """The rows that count, of a log that action values can be learned from."""
    require_transitions(data)
    data = counted(data)
    if data.actions is None:
        raise ValueError("data has no actions; pass actions=... to Transitions")
    if signal_count(data) != 1:
        raise ValueError(f"rewards has {signal_count(data)} columns, but action values take 1")
    require_finite_horizon(gamma, data)
    return data


class ActionEstimator(KernelAttributes, Fitted[native.Predictor]):
    _TRANSIENT = (*Fitted._TRANSIENT, "_labels")
    _IN_FORMAT_1 = (("sharing", 0.9), ("safeguard", False))

    def __init__(
        self,
        gamma: float,
        *,
        kernel: str = "auto",
        bandwidth: ArrayLike = "auto",
        l2: float | str = "auto",
        centers: ArrayLike | None = None,
        max_centers: int = 1024,
        sharing: float | str = 0.9,
        safeguard: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.l2 = l2
        self.centers = centers
        self.max_centers = max_centers
        self.sharing = sharing
        self.safeguard = safeguard
        self.n_jobs = n_jobs

    def predict(self, states: ArrayLike, actions: ArrayLike | None = None) -> NDArray[np.float64]:
        """Action values: a column for each of `actions_`, or with `actions` one value a row."""
        table = self._require_model().predict(self._as_states(states), self._threads)
        if actions is None:
            return table
        chosen = action_indices(
            as_actions(actions, "actions", len(table)), self.actions_, "actions"
        )
        return table[np.arange(len(table)), chosen]

    def export(self, path: str | os.PathLike[str], dtype: DTypeLike = "float64") -> float:
        """Write the weights alone, as `KernelLSTD.export` does. `dtype` does not affect `act`."""
        model = native.Predictor(self._require_model().options())
        names = self._columns if model.columns == self.n_features_in_ else None
        return export(model, names, path, dtype)

    @property
    def actions_(self) -> Integers:
        """The discrete actions, in the order of `predict`'s columns."""
        if not self._is_discrete:
            raise AttributeError("the actions are continuous")
        return self._labels.copy()

    @property
    def l2_(self) -> float:
        """The ridge in use."""
        self._require_model()
        return float(self._notes["l2"])

    @property
    def _is_discrete(self) -> bool:
        self._require_model()
        return len(self._labels) > 0

    def _adopt(self, model: native.Predictor, notes: dict[str, Any]) -> None:
        super()._adopt(model, notes)
        self._labels = np.array(model.options().actions, dtype=np.int64)
