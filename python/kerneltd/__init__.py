"""Value functions from transitions by kernel least-squares TD."""

from .collection import collect
from .model_selection import EpisodeKFold
from .transitions import Transitions

__all__ = ["EpisodeKFold", "Transitions", "collect"]
