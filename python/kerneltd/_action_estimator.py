"""What the estimators of action values share."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._fitted import Fitted
from ._inputs import as_actions
from ._kernel_parameters import KernelSettings, given_by
from ._logs import require_finite_horizon, require_transitions, signal_count
from ._native import native
from ._policies import Labels, action_indices
from ._tuning.scaling import Floats
from ._tuning.settings import Given, Settings
from .predictor import Predictor
from .transitions import Transitions


class ActionEstimator(Fitted, KernelSettings):
    def __init__(
        self,
        gamma: float,
        *,
        kernel: str = "auto",
        bandwidth: ArrayLike = "auto",
        l2: float | str = "auto",
        centers: ArrayLike | None = None,
        max_centers: int = 1024,
        n_jobs: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.l2 = l2
        self.centers = centers
        self.max_centers = max_centers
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

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write a file with the weights alone, which `kerneltd.load` reads as a `Predictor`."""
        model = native.from_bytes(self._require_model().to_bytes())
        names = self._columns if model.columns == self.n_features_in_ else None
        Predictor._around(model, {}, {"columns": names}).save(path)

    @property
    def actions_(self) -> Labels:
        """The discrete actions, in the order of `predict`'s columns."""
        if not (labels := self._require_model().actions):
            raise AttributeError("the actions are continuous")
        return np.array(labels)

    @property
    def centers_(self) -> NDArray[np.float64]:
        """The centres, in the states' own units, followed by any continuous actions' columns."""
        return self._require_model().centers

    def _kernel_and_l2(self) -> tuple[Any, float]:
        return self._require_model().kernel, self._notes["l2"]

    def _logged_actions(self, data: Transitions) -> NDArray[Any]:
        require_transitions(data)
        if data.actions is None:
            raise ValueError("data has no actions; pass actions=... to Transitions")
        if signal_count(data) != 1:
            raise ValueError(f"rewards has {signal_count(data)} columns, but action values take 1")
        require_finite_horizon(self.gamma, data)
        return data.actions

    def _given(self, data: Transitions) -> Given:
        given = given_by(self, data, trace_decay=0.0)
        native.KernelOptions(
            columns=data.shape[1],
            gamma=given.gamma,
            l2=given.l2 or 0,
            max_centers=given.max_centers,
        ).validate()
        return given

    def _adopt_values(
        self, settings: Settings, coefficients: Floats, labels: list[int], notes: dict[str, Any]
    ) -> None:
        geometry = settings.geometry
        model = native.Predictor(geometry.kernel, geometry.centers, coefficients, labels)
        self._adopt(model, notes | {"l2": settings.l2})
