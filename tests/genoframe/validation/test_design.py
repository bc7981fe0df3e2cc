"""Splitters from plugins and from scikit-learn, and the checks that all splits pass."""

import numpy as np
import pytest
from sklearn import model_selection as peers

import genoframe as gf
from genoframe.testing import simulate_expression
from support import register


def run(splitter, data=None, **settings):
    return gf.evaluate(gf.create("stepwise-lda"), data or simulate_expression(), "label", splitter=splitter, **settings)


def held_out(found):
    return [[int(name[1:]) for name in fold.test] for fold in found.folds]


def test_a_scikit_learn_splitter_gives_its_own_folds_and_repeats():
    splitter = peers.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1)
    found = run(splitter)
    assert held_out(found) == [test.tolist() for _, test in splitter.split(found.study.y, found.study.y)]
    assert [fold.repeat for fold in found.folds] == [1, 1, 1, 2, 2, 2]
    assert found.design.description == "2 x RepeatedStratifiedKFold"


def test_an_unseeded_one_gets_the_runs_seed_and_a_grouped_one_the_groups():
    splitter = peers.GroupShuffleSplit(4, test_size=0.25)
    first, second = (run(splitter, group="patient") for _ in range(2))
    assert first.folds == second.folds
    assert splitter.random_state is None
    assert first.intervals["auc"][0] < first.metrics["auc"]


def test_predefined_folds_follow_the_datasets_own_order():
    turned = simulate_expression().take(np.arange(48)[::-1])
    assert held_out(run(peers.PredefinedSplit([0] * 10 + [-1] * 38), turned)) == [list(range(38, 48))]


def halves(strata, seed):
    order = np.random.default_rng(seed).permutation(len(strata))
    yield order[::2], order[1::2]


def test_a_plugins_splitter_is_repeated_and_keeps_repeated_samples_from_training(genoframe_registry):
    register(genoframe_registry, "splitter", "halves", halves)
    data = simulate_expression()
    data.X[1] = data.X[0]
    found = run("halves", data, repeats=6, permutations=2)
    assert len({str(test) for test in held_out(found)}) == 6
    assert not any({"s0000", "s0001"} & set(fold.train) and {"s0000", "s0001"} & set(fold.test) for fold in found.folds)


@pytest.mark.parametrize(
    ("splitter", "settings", "message"),
    [
        (peers.KFold(3, shuffle=True), {"group": "patient"}, "KFold puts samples of one 'patient' on both sides"),
        (peers.LeavePGroupsOut(30), {}, "cannot split these samples"),
        (peers.KFold(3), {"test_size": 0.2}, "no use for 'test_size'"),
        (peers.KFold, {}, "cannot be used"),
        ("by-column", {}, "needs 'split_column'"),
        (lambda strata: [(np.arange(30), np.arange(20, 48))], {}, "a sample twice"),
        (lambda strata: [(np.arange(30), [48])], {}, "outside 0 to 47"),
        (lambda strata: [(strata == 0, strata == 1)], {}, "pairs of arrays"),
        (lambda strata: [], {}, "no split"),
    ],
)
def test_unusable_splits_are_refused(splitter, settings, message):
    with pytest.raises(gf.GenoframeError, match=message):
        run(splitter, **settings)


def test_a_setting_that_the_splitter_overrules_is_named():
    assert "'folds' and 'repeats' had no effect" in run(peers.KFold(3), folds=4, repeats=2).notes[-1].text
