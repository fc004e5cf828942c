"""The parameters and fitted settings that estimators with a search have in common."""

from typing import Any

import numpy as np

from ._inputs import as_states
from ._kernel_estimator import make_kernel
from ._native import native
from ._parameters import choice, integer, is_auto, number, thread_count
from ._tuning.settings import Given
from .transitions import Transitions

FAMILIES = ("gaussian", "matern32", "matern52")


def given_by(estimator: Any, data: Transitions, **more: Any) -> Given:
    """The settings that the user has fixed, checked against `data`."""
    fields: dict[str, Any] = {}
    if not is_auto(estimator.kernel):
        fields["family"] = choice("kernel", estimator.kernel, ("auto", *FAMILIES))
    if not is_auto(estimator.bandwidth):
        fields["bandwidth"] = make_kernel("gaussian", estimator.bandwidth).bandwidth
        if np.ndim(fields["bandwidth"]) and len(fields["bandwidth"]) != data.shape[1]:
            raise ValueError(
                f"bandwidth has {len(fields['bandwidth'])} entries, but needs {data.shape[1]}"
            )
    if not is_auto(estimator.l2):
        fields["l2"] = number("l2", estimator.l2)
    if estimator.centers is None:
        fields["max_centers"] = integer("max_centers", estimator.max_centers)
    else:
        centers = as_states(
            estimator.centers, "centers", n_columns=data.shape[1], columns=data.columns
        )
        if not 0 < len(centers) <= native.MAX_SIZE:
            raise ValueError(
                f"centers has {len(centers)} rows, but needs at least 1 and the limit is "
                f"{native.MAX_SIZE}"
            )
        fields["centers"] = centers
    gamma = number("gamma", estimator.gamma)
    return Given(gamma, threads=thread_count(estimator.n_jobs), **fields, **more)


class KernelSettings:
    @property
    def kernel_(self) -> str:
        """The kernel in use."""
        return str(self._kernel_and_l2()[0].family)

    @property
    def bandwidth_(self) -> Any:
        """The bandwidth in use, in a form that can be passed back as `bandwidth`."""
        return self._kernel_and_l2()[0].bandwidth

    @property
    def l2_(self) -> float:
        """The ridge in use."""
        return self._kernel_and_l2()[1]

    def _kernel_and_l2(self) -> tuple[Any, float]:
        raise NotImplementedError
