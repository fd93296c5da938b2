import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

from evalflow.errors import DataError
from evalflow.fitting.folds import forward_folds, random_folds
from evalflow.fitting.sample import Factor


def test_each_repeat_scores_every_row_once():
    folds = random_folds(23, 5, repeats=2, seed=0)
    assert [fold.name for fold in folds] == [str(number) for number in range(1, 11)]
    for repeat in folds[:5], folds[5:]:
        assert sorted(np.concatenate([fold.test for fold in repeat])) == list(range(23))
        assert sorted(len(fold.test) for fold in repeat) == [4, 4, 5, 5, 5]
    assert all(sorted([*fold.test, *fold.train()]) == list(range(23)) for fold in folds)
    assert list(folds[0].test) != list(folds[5].test)


def test_the_seed_decides_the_folds():
    first, again, other = (list(random_folds(50, 5, repeats=1, seed=seed)[0].test) for seed in (1, 1, 2))
    assert first == again != other


def test_each_fold_gets_its_share_of_each_class():
    classes = np.repeat([0, 1, 2], [85, 5, 10])
    for fold in random_folds(100, 5, repeats=3, seed=0, classes=classes):
        assert list(np.bincount(classes[fold.test])) == [17, 1, 2]


def test_clusters_stay_whole_and_a_rare_class_is_spread():
    cluster = np.random.default_rng(0).integers(0, 30, 600)
    classes = np.isin(np.arange(600), np.unique(cluster, return_index=True)[1][:5]).astype(int)
    factor = Factor(cluster, [str(level) for level in range(30)])
    for fold in random_folds(600, 5, repeats=3, seed=0, classes=classes, cluster=factor):
        assert not set(cluster[fold.test]) & set(cluster[fold.train()])
        assert classes[fold.test].sum() == 1


def test_forward_folds_are_scikit_learns_on_the_distinct_times():
    time = np.random.default_rng(0).permutation(np.repeat(np.arange(23), 3))
    for fold, (before, after) in zip(forward_folds(time, 4), TimeSeriesSplit(4).split(range(23)), strict=True):
        assert list(fold.train()) == list(np.flatnonzero(np.isin(time, before)))
        assert list(fold.test) == list(np.flatnonzero(np.isin(time, after)))


def test_too_few_units_are_refused():
    with pytest.raises(DataError, match="at least 5 rows"):
        random_folds(4, 5, repeats=1, seed=0)
    with pytest.raises(DataError, match="at least 6 distinct times"):
        forward_folds(np.arange(100) % 5, 5)
