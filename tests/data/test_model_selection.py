import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split

from kerneltd import EpisodeKFold, Transitions


def interleaved_log(n_episodes, length):
    """Each episode is a stream, and its number is its reward."""
    steps, stream = np.divmod(np.arange(n_episodes * length), n_episodes)
    return Transitions(steps, stream, steps + 1, terminated=False, stream=stream)


class MeanReward(BaseEstimator):
    def __init__(self, offset=0.0):
        self.offset = offset

    def fit(self, data, y=None):
        self.mean_ = data.rewards.mean() + self.offset
        return self

    def score(self, data, y=None):
        return -((data.rewards.mean() - self.mean_) ** 2)


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 0}])
def test_episodes_stay_whole_and_each_is_tested_once(options):
    data = interleaved_log(n_episodes=6, length=4)
    folds = list(EpisodeKFold(3, **options).split(data))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(24))
    for train, test in folds:
        assert (len(train), len(test)) == (16, 8)
        assert not set(data.stream[train]) & set(data.stream[test])
        assert data[train].episodes().max() == 3


def test_few_trajectories_are_cut_into_stretches():
    tests = [test.tolist() for _, test in EpisodeKFold(4).split(interleaved_log(2, 4))]
    assert tests == [[0, 2], [4, 6], [1, 3], [5, 7]]


def test_scikit_learn_takes_transitions():
    data = interleaved_log(n_episodes=3, length=4)
    scores = cross_val_score(MeanReward(), data, cv=EpisodeKFold(3))
    assert sorted(scores) == [-2.25, -2.25, 0]
    search = GridSearchCV(MeanReward(), {"offset": [-1, 0, 1]}, cv=EpisodeKFold(3)).fit(data)
    assert search.best_params_ == {"offset": 0} and search.best_estimator_.mean_ == 1
    assert [len(part) for part in train_test_split(data, shuffle=False)] == [9, 3]


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="at least 2"):
        EpisodeKFold(1)
    with pytest.raises(ValueError, match="more than the log's 2 rows"):
        next(EpisodeKFold().split(interleaved_log(1, 2)))
    with pytest.raises(ValueError, match="use GroupKFold"):
        next(EpisodeKFold(2).split(interleaved_log(2, 1), groups=[0, 1]))
