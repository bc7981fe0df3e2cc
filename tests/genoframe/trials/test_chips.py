"""Scoring from another or a thinner chip."""

import numpy as np
import pytest
from breeding import genotyped, herd

import genoframe as gf
from genoframe.matrix.dense import DenseMatrix
from genoframe_plugins.genotypes.linkage import RIDGE, Linkage, impute

ANIMALS, RNG = herd(4, 100, 600), np.random.default_rng(0)
DATA = genotyped(ANIMALS, y=ANIMALS.value + RNG.normal(size=400))
HALF = RNG.random(600) < 0.5


def column(model, data, name="prediction"):
    return model.predict(data)[name].to_numpy()


@pytest.mark.parametrize(
    ("recipe", "is_mapped"), [("gblup", True), ("gblup", False), ("genomic", True), ("forest", True)]
)
def test_half_the_snps_give_the_same_values_unshrunken(tmp_path, recipe, is_mapped):
    names = {"feature_id": RNG.permutation(600).astype(str)}
    data = DATA if is_mapped else DATA.described(DATA.samples, names, ())
    gf.train(recipe, data.take(slice(300)), "y").save(tmp_path / "model.gfm")
    model, new = gf.load(tmp_path / "model.gfm"), data.take(slice(300, None))
    full, thin = column(model, new), column(model, new.take(features=HALF))
    assert np.corrcoef(full, thin)[0, 1] > 0.95
    assert np.polyfit(thin, full, 1)[0] == pytest.approx(1, abs=0.15)


def test_reliability_falls_with_the_chip_and_too_thin_a_one_is_refused():
    model, new = gf.train("gblup", DATA.take(slice(300)), "y"), DATA.take(slice(300, None))
    means = [column(model, new.take(features=slice(None, None, step)), "reliability").mean() for step in (1, 3, 12)]
    assert means[0] > means[1] > means[2]
    with pytest.raises(gf.GenoframeError, match="account for only"):
        model.predict(new.take(features=[0, 1, 2]))


def test_a_sample_of_another_chip_in_a_merged_file_is_scored_as_it_is_alone():
    model, new = gf.train("gblup", DATA.take(slice(300)), "y"), DATA.take(slice(300, 310))
    merged = new.take()
    merged.X[:3, ~HALF] = gf.MISSING_CALL
    alone = np.r_[column(model, new.take(slice(3), HALF)), column(model, new.take(slice(3, None)))]
    np.testing.assert_allclose(column(model, merged), alone, atol=1e-6)
    explained = model.explain(new.take([0], HALF))["contribution"].to_numpy().sum()
    assert explained == pytest.approx(alone[0], abs=1e-5)


def test_the_model_of_the_markers_is_their_regressions_and_imputes_its_conditional_mean():
    X = ANIMALS.X[:, :150]
    linkage = Linkage.of(DenseMatrix(X), ANIMALS.features[:150])
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    for marker in (1, 40, 149):
        used = linkage.lags[marker] > 0
        parents = Z[:, marker - linkage.lags[marker][used].astype(int)]
        slopes = np.linalg.solve(parents.T @ parents / 400 + RIDGE * np.eye(used.sum()), parents.T @ Z[:, marker] / 400)
        np.testing.assert_allclose(linkage.slopes[marker][used], slopes, atol=1e-4)
    covariance, present = np.linalg.inv((linkage.whitening.T @ linkage.whitening).toarray()), HALF[:150]
    expected = Z[:, present] @ np.linalg.solve(covariance[present][:, present], covariance[present][:, ~present])
    found = impute(linkage, np.where(present, X, np.nan), present, np.ones((1, 150)), (-9, 9)).X
    np.testing.assert_allclose(((found - X.mean(axis=0)) / X.std(axis=0))[:, ~present], expected, atol=1e-4)
