"""Methylation on its three scales, and on arrays of two generations."""

import tracemalloc

import numpy as np
import pytest
from scipy.special import expit

import genoframe as gf
from genoframe.testing import simulate_expression

SCALES = {
    "beta values": lambda betas: betas,
    "percentages": lambda betas: 100 * betas,
    "M-values": lambda betas: np.log2(betas / (1 - betas)),
}


def array(scale="beta values", seed=0, n_probes=60):
    data = simulate_expression(60, n_probes, seed=seed)
    betas = expit(data.X - data.X.mean(axis=0) + np.resize([0, 0, 0, 0, 0, -3, 3], n_probes))
    return gf.Dataset(SCALES[scale](betas), data.samples, [f"cg{j:08}" for j in range(n_probes)])


def risks(model, data):
    return model.predict(data)["probability_B"].to_numpy()


@pytest.fixture(scope="module")
def model():
    return gf.train("signature", array(), "label", n_jobs=1)


@pytest.mark.parametrize("trained_on", SCALES)
def test_the_scales_are_interchangeable(model, trained_on):
    other = gf.train("signature", array(trained_on), "label", n_jobs=1)
    for scale in SCALES:
        np.testing.assert_allclose(risks(other, array(scale, 1)), risks(model, array(seed=1)), atol=1e-4)


def test_cohorts_on_different_scales_are_pooled_as_betas():
    pooled = gf.concat({scale: array(scale) for scale in SCALES})
    np.testing.assert_allclose(pooled.X, np.tile(array().X, (3, 1)), atol=1e-6)


def test_betas_that_overshoot_stay_betas(model):
    data = array()
    X = data.X.copy()
    X[:, 5], X[:, 6] = -0.002, 1.002
    data = gf.Dataset(X, data.samples, data.features)
    assert gf.train("signature", data, "label").pipeline.steps_[0].transformer_.scale_ == "beta values"
    assert not np.isnan(risks(model, data)).any()


def test_epic_v2_probes_match_and_their_replicates_are_averaged(model):
    new = array(seed=1)
    ids = [f"{name}_TC21" for name in new.feature_ids] + [f"{name}_BC12" for name in new.feature_ids[:5]]
    offsets = 0.04 * (np.arange(60) < 5)
    second = gf.Dataset(np.c_[new.X + offsets, new.X[:, :5] - 0.04], new.samples, ids)
    np.testing.assert_allclose(risks(model, second), risks(model, new), atol=1e-5)
    assert gf.train("signature", second, "label").score(new).metrics["auc"] > 0.9


def test_cpgs_do_not_match_by_their_genes():
    data = array()
    genes = [f"GENE{j}" for j in range(60)]
    first, second = (
        gf.Dataset(data.X, data.samples, {"feature_id": [f"cg{j + start:08}" for j in range(60)], "symbol": genes})
        for start in (0, 100)
    )
    with pytest.raises(gf.GenoframeError, match="None of the model's CpGs"):
        gf.train("signature", first, "label").predict(second)


def test_intensities_are_refused(model):
    data = array()
    intensities = gf.Dataset(data.X * 5000, data.samples, data.features)
    assert model.predict(intensities)["prediction"].null_count == 60
    with pytest.raises(gf.GenoframeError, match="--assay generic"):
        gf.train("signature", intensities, "label")


@pytest.mark.slow
def test_training_makes_no_copy_of_a_wide_matrix():
    data = simulate_expression(200, 5)
    X = np.random.default_rng(0).random((200, 270_000), np.float32)
    X[::9, ::11] = np.nan
    data = gf.Dataset(X, data.samples, [f"cg{j:08}" for j in range(X.shape[1])][::-1])
    tracemalloc.start()
    gf.train("signature", data, "label", n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * X.nbytes


def test_a_very_wide_matrix_has_the_moments_of_its_array():
    rng = np.random.default_rng(0)
    X, rows, columns = rng.random((6, 270_000)), np.array([4, 0, 2, 5]), rng.permutation(270_000)[3:]
    moments = gf.as_matrix(X).take(rows, columns).moments()
    np.testing.assert_allclose(moments.variances, X[rows][:, columns].var(axis=0), atol=1e-12)


@pytest.mark.parametrize("strategy", ["mean", "median"])
def test_a_lazily_imputed_matrix_is_the_imputed_array(strategy):
    X = np.random.default_rng(0).gamma(2, 1, (20, 6))
    X[::3, 1], X[:, 2], X[1:, 3] = np.nan, np.nan, np.nan
    step = gf.create("impute", strategy=strategy).fit(X)
    lazy, expected = step.transform(gf.as_matrix(X)), step.transform(X)
    np.testing.assert_array_equal(lazy, expected)
    for rows in (slice(None), slice(None, None, -1), slice(5)):
        np.testing.assert_allclose(lazy.take(rows).moments(), gf.as_matrix(expected[rows]).moments(), atol=1e-12)
