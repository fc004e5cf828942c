"""The main estimator."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._base.native import native
from .._base.parameters import boolean, integer
from .._data.logs import (
    aligned,
    has_sample,
    history_with,
    replaced,
    require_transitions,
    signal_count,
)
from .._data.transitions import Transitions
from .._evaluation import diagnostics, doubts
from .._evaluation.diagnostics import Summary
from .._evaluation.digest import Digest
from .._evaluation.intervals import Interval
from .._evaluation.state_errors import Evidence, StateErrors, current_errors
from .._lstd.bandwidth import bandwidth_of
from .._search.compression import compressed_centers
from .._search.fixed import FixedSettings
from .._search.kernel import learner_options
from .._search.record import Attempt, Attempts
from .kernel_attributes import KernelAttributes
from .online import OnlineEstimator
from .predictor import export

#: A cold stream keeps every transition, and searches each time their number doubles, up to here.
LAST_SEARCH = 32768
#: Early settings are the least reliable and the cheapest, so below this it also searches half way.
EARLY_ROWS = 2048
#: The transitions that a settled model keeps for `policy_value` and the diagnostics.
SAMPLE_ROWS = 8192
#: `fit` leaves intervals to be worked out when asked for, unless that means holding more than this.
MOST_KEPT_CELLS = 2**20


class KernelLSTD(OnlineEstimator[native.KernelLstd], KernelAttributes):
    """Kernel LSTD(λ) that chooses its own settings from the data.

    Any setting that is given is kept, and those left `"auto"` are searched for. Fed only by
    `update` or `partial_fit`, the model is a *cold stream*: it pauses to search again whenever its
    count of transitions reaches a power of two, up to 32,768, and early on half way too. With
    `kernel`, `bandwidth`, `l2`, `trace_decay` and one of `novelty` and `centers` given, it never
    searches.

    Args:
        gamma: The discount, in [0, 1].
        horizon: If given, a value is the sum over only this many steps, so `gamma` may be 1 with no
            termination. Such a model learns by `fit` alone, from a log with no durations.
        kernel: `"gaussian"`, `"matern32"` or `"matern52"`.
        bandwidth: In the states' own units: a number, one for each column, or a matrix `B` that
            gives the distance `|B^-1 (x - y)|`.
        l2: The ridge, against sums over transitions. It does not apply to the intercept.
        trace_decay: λ, from 0 (one-step targets) to 1 (Monte-Carlo returns).
        novelty: A state farther than this from every centre, in its own units, becomes one.
            With `"auto"` the search places the centres, and later states are added when they lie
            outside the region that those cover.
        centers: `(n, d)` centres that fix the dictionary, so that `novelty` and `max_centers` play
            no part.
        max_centers: The budget, at most 16,384. Once it is spent, the least useful centre makes
            room for a new one. The search places up to 600, or 59% of a larger budget.
        window: A new centre's terms are exact for this many of the latest transitions.
        ridge: What `l2` penalises: the value function's `"rkhs"` norm, or with `"identity"` the
            sum of the squared weights.
        fit_intercept: Whether to add a constant feature.
        forgetting: Each step multiplies all earlier data by this, for a memory of about
            `1 / (1 - forgetting)` steps.
        safeguard: Whether to keep values within what the rewards allow, and to stop the model from
            feeding on its own extrapolation where the log ends. False is textbook LSTD.
        n_jobs: Threads for batches and the search: None is 1 unless joblib says more; -1 is all.
    """

    _IN_FORMAT_1 = (("safeguard", False), ("horizon", None))

    def __init__(
        self,
        gamma: float,
        *,
        horizon: int | None = None,
        kernel: str = "auto",
        bandwidth: ArrayLike = "auto",
        l2: float | str = "auto",
        trace_decay: float | str = "auto",
        novelty: float | str = "auto",
        centers: ArrayLike | None = None,
        max_centers: int = 1024,
        window: int = 5,
        ridge: str = "rkhs",
        fit_intercept: bool = True,
        forgetting: float = 1.0,
        safeguard: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.horizon = horizon
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.l2 = l2
        self.trace_decay = trace_decay
        self.novelty = novelty
        self.centers = centers
        self.max_centers = max_centers
        self.window = window
        self.ridge = ridge
        self.fit_intercept = fit_intercept
        self.forgetting = forgetting
        self.safeguard = safeguard
        self.n_jobs = n_jobs

    def predict(
        self, states: ArrayLike, horizon: int | None = None, return_std: bool = False
    ) -> Any:
        """The values of `(n, d)` states: `(n,)`, or `(n, k)` for `k` reward signals.

        Args:
            states: An array or a data frame.
            horizon: For a model fitted with a horizon, a shorter one to sum over.
            return_std: Whether to return each value's standard error too. A value is a mean, so
                this is the error of that mean, and not the spread of single outcomes around it.
        """
        model = self._require_model()
        if horizon is not None and horizon != self._horizon:
            if return_std:
                raise ValueError("return_std is for the fitted horizon; fit again with this one")
            return self._values(model.predictor().at_horizon(integer("horizon", horizon)), states)
        values = self._values(model, states)
        if not boolean("return_std", return_std):
            return values
        errors = self._errors().standard_errors(model, self._as_states(states))
        return values, errors.reshape(values.shape)

    def _doubt(self, data: Transitions) -> str | None:
        return doubts.deciding_rows(data) or self._notes.get("doubt")

    def policy_value(self, start_states: ArrayLike, confidence: float = 0.95) -> Interval:
        """The mean value of `start_states`, as `(value, low, high)`.

        It is the mean of `predict`, corrected where the log's own returns clearly differ. The
        interval allows for the log's noise, the model's approximation and any future beyond the
        log. It leaves out the noise of `start_states` themselves.
        """
        states = self._as_states(start_states, "start_states")
        return self._errors().estimate(self._require_model(), states).interval(confidence)

    def summary(self) -> Summary:
        """How good the fit is, by cross-validation on the sample that the model keeps."""
        model = self._require_model()
        return diagnostics.summarise(
            model,
            self._digest,
            Attempts(map(Attempt._make, self._notes.get("search", ()))),
            self._notes.get("validated"),
        )

    def coverage(self, states: ArrayLike) -> NDArray[np.float64]:
        """From 1 among the data to 0 far from them. Below 0.5 the model is extrapolating."""
        return diagnostics.coverage(self._require_model(), self._digest, self._as_states(states))

    def compress(self, data: Transitions, max_centers: int) -> KernelLSTD:
        """A new model of at most `max_centers` fixed centres, fitted to `data`, for deployment.

        The L1 solver picks among this model's centres. Its other settings stay.
        """
        require_transitions(data)
        model = self._require_model()
        data = aligned(data, model, self._columns)
        self._require_kinds(data)
        centers = compressed_centers(model, data, integer("max_centers", max_centers))
        parameters = self._parameters_of(model)
        parameters.update(centers=centers, n_jobs=self.n_jobs)
        return KernelLSTD(**parameters).fit(data)

    def merge(self, other: KernelLSTD) -> Self:
        """Take in what `other` has learned, as if this model had seen its data too.

        The result is exact when the data were split between episodes.

        Raises:
            ValueError: If the models differ in settings, centres or columns, or if they forget.
        """
        with self._locked():
            self._require_model().merge(self._mergeable(other))
        return self

    def export(self, path: str | os.PathLike[str], dtype: DTypeLike = "float64") -> float:
        """Write a small file that predicts but cannot learn: just the kernel, centres and weights.

        `kerneltd.load` reads it as a `Predictor`, and so does `kerneltd::Predictor::load`.

        Args:
            path: An existing file is replaced atomically.
            dtype: With `"float32"` the file predicts in single precision, which is quicker.

        Returns:
            The most that `dtype` moves the value of a centre. It is typical of states near them.

        Raises:
            ValueError: If that is over 0.1% of the values' range, as large weights can make it.
        """
        return export(self._require_model().predictor(), self._columns, path, dtype)

    @property
    def n_centers_(self) -> int:
        """The size of the dictionary, which is cheap to read at every step."""
        return self._require_model().size

    @property
    def l2_(self) -> float:
        """The ridge in use."""
        return self._require_model().options().l2

    @property
    def trace_decay_(self) -> float:
        """The λ in use."""
        return float(self._require_model().options().trace_decay)

    @property
    def novelty_(self) -> float | None:
        """The admission distance, in bandwidths if `novelty` is `"auto"`. None if fixed."""
        options = self._require_model().options()
        return None if options.admission == native.Admission.never else float(options.novelty)

    @property
    def relevance_(self) -> NDArray[np.float64]:
        """Each column's share in the value's variation over the data. The shares sum to 1."""
        return diagnostics.relevance(self._require_model(), self._digest)

    @property
    def searching_(self) -> bool:
        """Whether this is a cold stream that will pause again."""
        return bool(self._require_model().next_search)

    @property
    def _digest(self) -> Digest | None:
        """What is known of the transitions that were saved without their data."""
        self._require_model()
        return Digest(**self._notes["digest"]) if "digest" in self._notes else None

    def _errors(self) -> StateErrors:
        model = self._require_model()
        with self._locked():
            known = StateErrors(**self._notes["errors"]) if "errors" in self._notes else None
            errors = current_errors(model, known, self._notes.get("evidence"))
            self._notes["errors"] = vars(errors)
            self._notes.pop("evidence", None)
        return errors

    def _saved_notes(self, keep_data: bool) -> dict[str, Any]:
        model = self._require_model()
        drops_sample = not (keep_data or model.next_search) and has_sample(model)
        if drops_sample or "evidence" in self._notes:
            self._errors()
        if not drops_sample:
            return self._notes
        digest = diagnostics.digest_of(model, self._digest, self._notes.get("validated"))
        return self._notes | {"digest": vars(digest)}

    def _trained(self, data: Transitions, final: bool) -> tuple[native.KernelLstd, dict[str, Any]]:
        model, notes = super()._trained(data, final)
        if (evidence := notes.get("evidence")) and evidence.data.states.size > MOST_KEPT_CELLS:
            notes["errors"] = vars(StateErrors.of(model, notes.pop("evidence")))
        return model, notes

    def _require_readable(self, data: Transitions) -> None:
        """It takes every log."""

    def _start(self, data: Transitions, final: bool) -> tuple[native.KernelLstd, dict[str, Any]]:
        fixed = FixedSettings.of(self._parameters(), data)
        options, found = learner_options(data, fixed)
        is_cold = not (final or fixed.is_complete) and len(data) < LAST_SEARCH
        options.sample_rows = LAST_SEARCH if is_cold else SAMPLE_ROWS
        model = native.KernelLstd(options)
        model.next_search = _next_search(len(data)) if is_cold else 0
        notes: dict[str, Any] = {"search": found.attempts if found else ()}
        if found and found.validation:
            # Otherwise the search saw endless sums, or blends of the signals.
            if fixed.horizon is None and signal_count(found.validation.data) == model.signals:
                notes["validated"] = len(data), *found.validation.errors()
                if fixed.forgetting == 1 and not is_cold:
                    notes["evidence"] = Evidence.of(found.validation, data)
            notes["doubt"] = doubts.missed_column(found.validation, fixed, data.columns)
        return model, notes

    def _search_again(self, data: Transitions) -> tuple[native.KernelLstd, dict[str, Any]]:
        history = history_with(self._require_model(), data)
        labelled = sorted({*history.categorical, *self._kinds.categorical})
        history = replaced(history, columns=self._columns, categorical=labelled)
        return self._trained(history, final=False)

    @staticmethod
    def _parameters_of(model: native.KernelLstd) -> dict[str, Any]:
        options = model.options()
        names = (
            "gamma",
            "l2",
            "trace_decay",
            "max_centers",
            "fit_intercept",
            "forgetting",
            "safeguard",
        )
        parameters = {name: getattr(options, name) for name in names}
        parameters |= {"kernel": options.kernel.family, "bandwidth": bandwidth_of(options.kernel)}
        parameters |= {"ridge": options.ridge.name, "window": options.window or 5}
        parameters["horizon"] = options.horizon or None
        if options.admission == native.Admission.never:
            parameters["centers"] = np.array(options.centers)
        elif options.admission == native.Admission.distance:
            parameters["novelty"] = options.novelty
        return parameters


def _next_search(rows: int) -> int:
    power = 1 << rows.bit_length()
    half_way = 3 * power // 4
    return half_way if rows < half_way < EARLY_ROWS else power
