"""Comparing logs."""

from numpy.testing import assert_array_equal

ROW_FIELDS = ("states", "rewards", "next_states", "terminated", "truncated", "actions", "stream")


def assert_same_log(actual, expected, ignore=()):
    for field in ROW_FIELDS:
        if field not in ignore:
            assert_array_equal(
                getattr(actual, field), getattr(expected, field), err_msg=field, strict=True
            )
