"""Measurements other than expression."""

import numpy as np
import pytest

import genoframe as gf
from support import dataset, judged, population, with_columns

Y = np.arange(60) % 2


@pytest.mark.parametrize("top", [1, 100])
def test_hypomethylation_is_not_normalised_away(top):
    rng = np.random.default_rng(0)
    logits = np.where(np.arange(1500) % 2, 2 - 0.5 * Y[:, None], -2) + rng.normal(0, 0.6, (60, 1500))
    data = dataset(top / (1 + np.exp(-logits)), y=Y)
    assert gf.detect_scale(data.X) == "beta values"
    assert judged(data)["metrics"]["auc"] > 0.95
    assert gf.train("signature", data, "y").predict(with_columns(data, logits))["prediction"].null_count == 60


@pytest.mark.parametrize(("ploidy", "jitter"), [(4, 0), (4, 0.05), (6, 0)])
def test_polyploid_dosages_are_genotypes(ploidy, jitter):
    rng = np.random.default_rng(0)
    X = (rng.binomial(ploidy, rng.uniform(0.1, 0.9, 200), (60, 200)) + rng.normal(size=(60, 200)) * jitter).clip(
        0, ploidy
    )
    ids = [f"m{index}" for index in range(200)]
    data = dataset(
        X, {"feature_id": ids, "allele": ["A"] * 200, "other_allele": ["G"] * 200}, y=X[:, :9].sum(axis=1) + 0.5
    )
    other = dataset(ploidy - X, {"feature_id": ids, "allele": ["G"] * 200, "other_allele": ["A"] * 200})
    model = gf.train("genomic", data, "y", outcome="number")
    assert data.kind == "genotypes"
    np.testing.assert_allclose(model.predict(other)["prediction"], model.predict(data)["prediction"], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("spread", [0, 2])
def test_proteins_below_detection_are_low(spread, is_linear):
    rng = np.random.default_rng(0)
    X = rng.normal(25, 1, (60, 200)) + spread * np.r_[np.zeros(5), rng.normal(size=195)]
    X[:, :5] -= 6 * Y[:, None]
    X[X < 22] = np.nan
    data = dataset(2**X if is_linear else X, y=Y)
    assert judged(data)["metrics"]["auc"] > 0.98
    assert gf.train("signature", data, "y").predict(data)["prediction"].to_pylist() == Y.tolist()


def test_values_missing_at_random_are_not_low():
    data = population(60, 1, 0)
    data.X[np.random.default_rng(0).random(data.X.shape) < 0.1] = np.nan
    assert gf.train("signature", data, "label").pipeline.steps_[0].lows_ is None
    assert gf.train("signature", data, "label", missing_values="low").pipeline.steps_[0].lows_ is not None


def test_the_scale_can_be_named_and_is_never_dropped():
    data = population(60, 1, 0)
    assert gf.train("signature", data, "label", scale="linear").pipeline.steps_[0].offset_ > 0
    with pytest.raises(gf.GenoframeError, match="takes the setting 'scale'"):
        gf.train(gf.create("lda"), data, "label", scale="log")
    with pytest.raises(gf.GenoframeError, match="no scale 'logs'"):
        gf.train("signature", data, "label", scale="logs")


@pytest.mark.parametrize(
    ("rows", "merged"), [("10,0;5,700", [15, 700]), ("10.5,0;5,700.5", [15.5, 700.5]), ("7.5,8;9,6.5", [9, 8])]
)
def test_a_repeated_id_is_summed_among_counts(tmp_path, rows, merged):
    lines = ["gene,a,b", *(f"TP53,{row}" for row in rows.split(";")), "MYC,3,4", "EGFR,3,4"]
    (tmp_path / "data.csv").write_text("\n".join(lines))
    assert gf.read(tmp_path / "data.csv").X[:, 0].tolist() == merged
