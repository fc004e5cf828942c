"""Pictures of a value function and of how it was learned. Needs Matplotlib.

Each function draws on `ax`, or else on a new figure, and returns the Axes. None changes the model.
"""

from ._curves import dictionary_curve, l1_path, learning_curve
from ._policies import comparison, returns_curve
from ._values import value_function

__all__ = [
    "comparison",
    "dictionary_curve",
    "l1_path",
    "learning_curve",
    "returns_curve",
    "value_function",
]
