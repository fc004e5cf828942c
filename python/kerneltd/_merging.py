"""Adding one model's statistics to another's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._estimator import Estimator

if TYPE_CHECKING:
    from typing_extensions import Self


class Mergeable(Estimator):
    def merge(self, other: Self) -> Self:
        """Take in what `other` has learned, as if this model had seen its data too.

        The result is exact when the data were split between episodes.

        Raises:
            ValueError: If the models differ in settings, centres or columns, or if they forget.
        """
        if not isinstance(other, Mergeable):
            raise TypeError(f"cannot merge a {type(other).__name__} into a {type(self).__name__}")
        with self._locked():
            ours, theirs = self._require_model(), other._require_model()
            if type(ours) is not type(theirs):
                raise TypeError(
                    f"cannot merge a {type(other).__name__} into a {type(self).__name__}"
                )
            if self._columns and other._columns and list(self._columns) != list(other._columns):
                raise ValueError(
                    f"cannot merge: the columns are {self._columns} here and {other._columns} there"
                )
            if ours.next_search or theirs.next_search:
                raise ValueError("cannot merge a cold stream; call freeze() to end its search")
            ours.merge(theirs)
        return self
