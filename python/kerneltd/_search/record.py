"""What the search returns: its choice, and what it tried on the way."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Integers
from .._data.transitions import Transitions
from .._lstd.geometry import Geometry
from .._lstd.problem import Problem


class Attempt(NamedTuple):
    """One model that the search cross-validated.

    Attributes:
        step: The step of the search that tried it.
        kernel: Its kernel.
        width: Its bandwidth, as a multiple of the learned metric's.
        centers: Its number of centres.
        trace_decay: Its λ.
        l2: Its best ridge.
        gain: The share of the held-out loss that it saved on the best before it, if compared.
        kept: Whether it became the best.
    """

    step: str
    kernel: str
    width: float
    centers: int
    trace_decay: float
    l2: float
    gain: float | None
    kept: bool


class Attempts(tuple[Attempt, ...]):
    """The search's attempts in order. It prints as a table."""

    def __repr__(self) -> str:
        line = "{:14}{:10}{:>6}{:>9}{:>7}{:>9}{:>8}  {}"
        lines = [line.format("step", "kernel", "width", "centres", "λ", "l2", "gain", "")]
        for step, kernel, width, centers, trace_decay, l2, gain, kept in self:
            numbers = f"{width:.2g}", centers, f"{trace_decay:.3g}", f"{l2:.2g}"
            outcome = "" if gain is None else f"{gain:+.1%}", "kept" * kept
            lines.append(line.format(step, kernel, *numbers, *outcome))
        return "\n".join(map(str.rstrip, lines)) if self else "no search was run"


@dataclass(frozen=True)
class Validation:
    """The chosen model's held-out `values` beside their `targets`, for each of `data[rows]`."""

    data: Transitions
    rows: Integers
    values: Floats
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, problem: Problem, values: Floats, targets: Floats) -> Validation:
        return cls(problem.source, problem.order, values, targets, problem.weights)

    def held_out(self) -> Floats:
        """The values in the order of `data`."""
        return self.values[np.argsort(self.rows)]

    def errors(self) -> tuple[float, float]:
        """The RMSE of the values, and of the best constant."""
        guesses = self.values, np.average(self.targets, 0, self.weights)
        squares = [np.average((g - self.targets) ** 2, 0, self.weights).mean() for g in guesses]
        return float(np.sqrt(squares[0])), float(np.sqrt(squares[1]))


@dataclass(frozen=True)
class Settings:
    geometry: Geometry
    l2: float
    trace_decay: float
    #: In bandwidths, how far a later state must be from every centre to become one.
    spacing: float
    #: False if `l2` was chosen for a smaller model, as this one costs too much to validate.
    l2_is_own: bool = True
    #: As in the core's options: 0, or the weight of one observation.
    exact_states: float = 0.0
    #: For action values, the correlation between two actions.
    sharing: float = 0.0
    attempts: tuple[Attempt, ...] = ()
    validation: Validation | None = None
