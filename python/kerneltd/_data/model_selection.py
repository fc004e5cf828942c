"""Cross-validation on transitions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import BaseCrossValidator, GroupKFold

from .transitions import Transitions


class EpisodeKFold(BaseCrossValidator):
    """K-fold splits of `Transitions` that keep each episode on one side.

    Neighbouring transitions share a state and most of their return, so splitting an episode
    between training and test rows flatters a model. Episodes are those of `Transitions.episodes`.

    A log with fewer episodes than folds, such as one long trajectory, is cut into `n_splits`
    contiguous stretches of equal length instead, and `shuffle` has no effect. Rows always keep
    their order, so traces survive.

    Args:
        n_splits: The number of folds, at least 2.
        shuffle: Whether to deal episodes to folds at random. By default they are dealt so that
            folds have about the same number of rows.
        random_state: The seed for `shuffle`.
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None
    ) -> None:
        if not isinstance(n_splits, (int, np.integer)) or n_splits < 2:
            raise ValueError(f"n_splits must be an integer of at least 2, not {n_splits!r}")
        if random_state is not None and not shuffle:
            raise ValueError("random_state has no effect unless shuffle=True")
        self.n_splits: int = n_splits
        self.shuffle: bool = shuffle
        self.random_state: Any = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def split(
        self, X: Transitions, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Yield the training rows and the test rows of each fold.

        Args:
            X: The transitions.
            y: Ignored.
            groups: Must be None; scikit-learn's `GroupKFold` splits by groups of your own.
        """
        if not isinstance(X, Transitions):
            raise TypeError(f"EpisodeKFold splits Transitions, not a {type(X).__name__}")
        if groups is not None:
            raise ValueError("EpisodeKFold finds episodes itself; use GroupKFold to give groups")
        if len(X) < self.n_splits:
            raise ValueError(f"n_splits={self.n_splits} is more than the log's {len(X)} rows")
        episodes = X.episodes()
        if episodes.max() + 1 >= self.n_splits:
            folds = GroupKFold(self.n_splits, shuffle=self.shuffle, random_state=self.random_state)
            yield from folds.split(episodes, groups=episodes)
            return
        for stretch in np.array_split(np.argsort(episodes, kind="stable"), self.n_splits):
            is_test = np.zeros(len(X), dtype=np.bool_)
            is_test[stretch] = True
            yield np.flatnonzero(~is_test), np.flatnonzero(is_test)
