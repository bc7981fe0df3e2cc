import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import genoframe as gf

samples = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=2, max_size=60)


@given(samples, st.integers(2, 7), st.integers(0, 99))
def test_folds_test_each_sample_once_and_keep_groups_whole(pairs, folds, seed):
    y, groups = np.transpose(pairs)
    splits = gf.kfold(y, groups, folds, seed)
    assert len(splits) == (min(folds, len(set(groups))) if len(set(groups)) > 1 else 0)
    if splits:
        assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
        for train, test in [*splits, gf.holdout(y, groups, 0.3, seed)]:
            assert min(len(train), len(test)) > 0
            assert not set(groups[train]) & set(groups[test])


@given(samples, st.integers(2, 7))
def test_folds_share_each_class_evenly(pairs, folds):
    y = np.transpose(pairs)[0]
    counts = np.array([np.bincount(y[test], minlength=4) for _, test in gf.kfold(y, None, folds)])
    assert np.ptp(counts, axis=0).max() <= 1


def test_grouped_folds_differ_between_seeds():
    groups = np.repeat(np.arange(12), np.arange(12) + 4)
    partitions = {frozenset(tuple(test) for _, test in gf.kfold(groups * 0.0, groups, 3, seed)) for seed in range(5)}
    assert len(partitions) == 5


@given(samples, st.integers(2, 7), st.integers(0, 99))
def test_single_samples_are_dealt_as_groups_of_like_samples_are(pairs, folds, seed):
    y = np.transpose(pairs)[0]
    singly, doubled = gf.kfold(y, None, folds, seed), gf.kfold(y.repeat(2), np.arange(len(y)).repeat(2), folds, seed)
    assert [test.tolist() for _, test in singly] == [(test[::2] // 2).tolist() for _, test in doubled]
