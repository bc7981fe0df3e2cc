import numpy as np
import pytest
from scipy import stats

import genoframe as gf
from genoframe.stats.class_metrics import AUC, BRIER, SENSITIVITY
from genoframe.stats.intervals import Sampling
from genoframe.stats.number_metrics import R

CLASSES = gf.Classification("y", ("no", "yes"))


def held_out(y, scores, folds=None):
    chances, rows = stats.norm.cdf(scores), np.arange(len(y))
    prediction = gf.Prediction(scores, (scores > 0) * 1, np.c_[1 - chances, chances])
    return [gf.HeldOut(rows, y, prediction, np.ones(len(y)), 0 * rows if folds is None else folds)]


def sampling(n_samples, share=0.0, units=None):
    return Sampling(np.arange(n_samples) if units is None else units, CLASSES.extremes, share)


def test_for_one_model_and_many_samples_auc_has_delongs_interval():
    rng = np.random.default_rng(0)
    y = np.arange(100) % 2
    scores = y * 0.5 + rng.normal(size=100)
    wins = scores[y == 1, None] > scores[y == 0]
    error = np.sqrt(wins.mean(axis=0).var(ddof=1) / 50 + wins.mean(axis=1).var(ddof=1) / 50)
    limits = sampling(100).interval(AUC, held_out(y, scores))
    assert limits == pytest.approx(wins.mean() + np.array([-1.96, 1.96]) * error, abs=0.01)


def test_none_right_of_nine_has_wilsons_limit():
    y = (np.arange(300) < 9) * 1
    wilson = stats.binomtest(0, 9).proportion_ci(method="wilson")
    assert sampling(300).interval(SENSITIVITY, held_out(y, -np.ones(300))) == pytest.approx((0, wilson.high), abs=0.01)


def test_copies_within_a_group_add_no_certainty():
    rng = np.random.default_rng(0)
    y = rng.normal(size=30)
    scores = y + rng.normal(size=30)
    once = Sampling(np.arange(30), lambda _: None).interval(R, held_out(y, scores))
    copied = Sampling(np.arange(30).repeat(5), lambda _: None).interval(R, held_out(y.repeat(5), scores.repeat(5)))
    assert copied == pytest.approx(once)


def test_folds_that_disagree_widen_the_interval():
    y, folds = np.ones(200, int), np.arange(200) % 5
    alike, unlike = np.where(np.arange(200) < 120, 1.0, -1.0), np.where(folds < 3, 1.0, -1.0)
    widths = [np.ptp(sampling(200, 0.2).interval(SENSITIVITY, held_out(y, one, folds))) for one in (alike, unlike)]
    assert widths[1] > 3 * widths[0]


def test_the_final_model_may_beat_a_model_that_predicted_almost_a_constant():
    y = np.arange(40) % 2
    flat = held_out(y, 1e-3 * np.random.default_rng(0).normal(size=40))
    fixed, trained = (sampling(40, share).interval(BRIER, flat) for share in (0.0, 1 / 3))
    assert trained[0] < 0.21 < fixed[0]
    assert trained[1] == pytest.approx(fixed[1])


def test_a_few_cases_that_rank_alike_do_not_exclude_chance():
    y, scores = (np.arange(80) < 6) * 1, np.r_[np.full(6, 0.8), np.linspace(0, 1, 74)]
    assert sampling(80, 0.2).interval(AUC, held_out(y, scores, np.arange(80) % 5))[0] <= 0.5


def test_a_difference_on_one_sample_is_not_sure():
    y = np.arange(40) % 2
    scores = y - 0.5
    spoilt = np.r_[9, scores[1:]]
    low, high = sampling(40).difference(AUC, held_out(y, scores), held_out(y, spoilt))
    assert low < 0 < high
    assert sampling(40).difference(AUC, held_out(y, spoilt), held_out(y, spoilt)) == (0, 0)
