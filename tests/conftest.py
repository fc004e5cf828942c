"""Fixtures that several test files share."""

import pytest

from streams import LEARNERS


@pytest.fixture(params=LEARNERS)
def make_learner(request):
    """Builds a new estimator of each kind in turn."""
    return LEARNERS[request.param]
