"""Value functions from transitions by kernel least-squares TD."""

from .transitions import Transitions

__all__ = ["Transitions"]
