"""The expected values are those of R's survival 3.5.3, by the calls in the comments."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import genoframe as gf
from genoframe_plugins.shared.survival.likelihood import OUTCOME, Likelihood
from genoframe_plugins.survival import curves, metrics
from reference import survival as reference


def test_cox_is_coxph(tied):
    X, y, weights, strata = tied
    model = gf.create("cox").fit(X, y)
    # coxph(Surv(t, e) ~ a + b + c)
    np.testing.assert_allclose(model.coef_, [1.41629480104, 0.02710635854, -0.01533016420], atol=1e-7)
    np.testing.assert_allclose(model.standard_errors_, [0.3471431244, 0.2160701286, 0.3307636392], atol=1e-7)
    # coxph(Surv(t, e) ~ a + b + c + strata(s), weights = w)
    model = gf.create("cox").fit(X, y, sample_weight=weights, cohort=strata)
    np.testing.assert_allclose(model.coef_, [1.5796817999, -0.1209097854, 0.2689082794], atol=1e-7)


def test_metrics_are_rs(tied):
    X, y, weights, _ = tied
    prediction = gf.Prediction(X[:, 0], None, 1 / (1 + np.exp(X[:, :1])))
    found = [
        one.function(y, prediction, np.ones((1, 60)))[0]
        for one in (metrics.C_INDEX, metrics.UNO_C, *metrics.at_horizon(6.0))
    ]
    # concordance(Surv(t, e) ~ a, reverse = TRUE), also with timewt = "n/G2"; then the mean squared error and the
    # share of concordant pairs under the weights of rttright(Surv(t, e) ~ 1, times = 6.5)
    np.testing.assert_allclose(found, [0.7038834951, 0.7127886806, 0.1676057874, 0.8816668197], atol=1e-9)
    # concordance(Surv(t, e) ~ a, weights = w, reverse = TRUE)
    assert metrics.C_INDEX.function(y, prediction, weights[None])[0] == pytest.approx(0.7136402897, abs=1e-9)


def test_censoring_that_ties_with_events_changes_no_weighted_metric():
    """Each patient appears with every year of censoring, so the weights must undo it exactly."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=50)
    times = np.ceil(rng.exponential(4 * np.exp(-scores))).clip(max=6)
    rows, ends = np.tile(np.arange(50), 6), np.arange(1, 7).repeat(50)
    full = np.rec.fromarrays([times < 6, times], dtype=OUTCOME)
    censored = np.rec.fromarrays([(times[rows] <= ends) & (times[rows] < 6), np.minimum(times[rows], ends)], OUTCOME)
    prediction = gf.Prediction(scores, None, 1 / (1 + np.exp(scores[:, None])))
    for metric in metrics.at_horizon(4.0):
        expected = metric.function(full, prediction, np.ones((1, 50)))
        assert metric.function(censored, prediction.take(rows), np.ones((1, 300))) == pytest.approx(expected)


def test_curves_and_tests_are_rs(tied):
    X, y, _, strata = tied
    ones = np.ones(60)
    # survdiff(Surv(t, e) ~ I(c + 2 * s))
    assert curves.log_rank(y, X[:, 2] + 2 * strata, ones) == pytest.approx((1.47981611, 3))
    # cox.zph(coxph(Surv(t, e) ~ a))
    assert curves.proportional_hazards(X[:, 0], Likelihood(y))[1] == pytest.approx(0.01040474081, abs=1e-7)
    # survfit(Surv(t, e) ~ 1, conf.type = "log-log")
    found = [curve.at(6) for curve in (curves.kaplan_meier(y, ones), *curves.limits(y, ones))]
    np.testing.assert_allclose(found, [0.5366393286, 0.3912178583, 0.6617883056], atol=1e-5)
    # residuals(coxph(Surv(t, e) ~ 1))
    np.testing.assert_allclose(Likelihood(y).residuals()[:3], [0.9488402113, -0.3667212437, 0.7634982206])


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(-2, 2), st.integers(1, 3)), max_size=25))
def test_the_kernel_and_the_likelihood_follow_their_definitions(rows):
    rows = np.array([*rows, (True, 0, 1, 1), (False, 5, 0, 2)], float)
    y, scores, weights = np.array([*map(tuple, rows[:, :2])], OUTCOME), rows[:, 2], rows[:, 3]
    assert metrics.C_INDEX.function(y, gf.Prediction(scores), weights[None])[0] == pytest.approx(
        reference.harrell(y, scores, weights)
    )
    assert Likelihood(y).terms(scores).log_likelihood == pytest.approx(reference.efron(y, scores))


def test_a_weight_counts_as_copies_do(tied):
    X, y, _, _ = tied
    prediction, rows = gf.Prediction(X[:, 0], None, 1 / (1 + np.exp(X[:, :1]))), np.r_[:60, :20]
    for metric in (metrics.UNO_C, *metrics.at_horizon(6.0)):
        weighted = metric.function(y, prediction, np.bincount(rows)[None] * 1.0)
        assert weighted == pytest.approx(metric.function(y[rows], prediction.take(rows), np.ones((1, 80))))


@pytest.mark.parametrize("n_features", [8, 90])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_penalized_cox_is_at_its_optimum_with_free_covariates(tied, l1_ratio, n_features):
    covariates, y, weights, strata = tied
    X = np.random.default_rng(0).normal(size=(60, n_features)) + covariates[:, :1]
    model = gf.create("penalized-cox", l1_ratio=l1_ratio, alpha=0.1).fit(
        X, y, weights, covariates=covariates, cohort=strata
    )
    gradient = Likelihood(y, weights, strata).terms(model.predict(X, covariates)).gradient / weights.sum()
    slopes, used = gradient @ X - 0.1 * (1 - l1_ratio) * model.coef_, model.coef_ != 0
    assert used.any()
    np.testing.assert_allclose(slopes[used], 0.1 * l1_ratio * np.sign(model.coef_[used]), atol=1e-6)
    assert (np.abs(slopes[~used]) < 0.1 * l1_ratio + 1e-6).all()
    np.testing.assert_allclose(gradient @ covariates, 0, atol=1e-3)
