"""Technical differences between classes."""

import numpy as np
import pytest

from support import dataset, judged, said

Y = np.arange(80) % 2


def depth(rng):
    return rng.poisson(np.exp(rng.normal(-1, 1.3, 2000)) * (1 + 2 * Y[:, None])).astype(float)


def dropouts(rng):
    return (
        rng.poisson(np.exp(rng.normal(3, 1, 600)), (80, 600)) * (rng.random((80, 600)) > 0.1 + 0.3 * Y[:, None]) * 1.0
    )


def intensity(rng):
    return rng.normal(8, 1, (80, 300)) + (0.6 * Y + rng.normal(0, 0.25, 80))[:, None]


def missingness(rng):
    X = rng.normal(8, 1, (80, 300))
    return np.where(np.where(Y, 7.7, 6)[:, None] > X, np.nan, X)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (depth, "sequencing depth"),
        (dropouts, "detected genes"),
        (intensity, "overall intensity"),
        (missingness, "missingness"),
    ],
)
def test_a_result_that_a_technical_measure_explains_is_confounded(make, name):
    summary = judged(dataset(make(np.random.default_rng(0)), y=Y))
    assert summary["verdict"]["status"] == "confounded"
    assert name in summary["verdict"]["headline"]


def batched(effect, agreement=0.8):
    rng = np.random.default_rng(0)
    batch = np.where(np.arange(80) < 80 * agreement, Y, 1 - Y)
    X = rng.normal(8, 1, (80, 200)) + np.outer(batch, rng.normal(0, 1, 200))
    X[:, :10] += effect * Y[:, None]
    return X, np.array(["A", "B"])[batch]


@pytest.mark.parametrize("name", ["batch", "Plate_ID", "sequencing run", "array_batch:ch1"])
def test_a_batch_column_is_checked_though_it_is_not_named(name):
    X, batch = batched(0)
    assert judged(dataset(X, y=Y, **{name: batch}))["verdict"]["status"] == "confounded"


def test_a_signal_within_uneven_batches_is_a_signal():
    X, batch = batched(1.5, 0.7)
    summary = judged(dataset(X, y=Y, batch=batch), batch="batch")
    assert summary["verdict"]["status"] == "signal"
    assert "Adjusted for 'batch'" in said(summary)


@pytest.mark.slow
@pytest.mark.parametrize("held_out_by", ["split_column", "group"])
def test_whole_held_out_studies_do_not_confound(held_out_by):
    rng, study = np.random.default_rng(0), np.arange(300) % 6
    y = (rng.random(300) < 0.2 + 0.12 * study).astype(int)
    X = rng.normal(8, 1, (300, 60)) + np.outer(y, np.arange(60) < 8)
    summary = judged(dataset(X, y=y, study=study), batch="study", **{held_out_by: "study"})
    assert (summary["verdict"]["status"], summary["warnings"]) == ("signal", [])


def test_the_verdict_says_what_normalisation_removed():
    data = dataset(np.random.default_rng(0).normal(8, 1, (80, 1200)) + 0.5 * Y[:, None], y=Y)
    summary, kept = judged(data), judged(data, normalize=False)
    assert summary["verdict"]["status"] == "nothing"
    assert "Normalisation removes that difference" in said(summary)
    assert kept["metrics"]["auc"] > 0.85
    assert "Normalisation removes" not in said(kept)


def test_many_strong_markers_are_no_technical_difference():
    X = np.random.default_rng(0).normal(8, 1, (80, 100)) + np.outer(Y, 2 * (np.arange(100) < 25))
    summary = judged(dataset(X, y=Y))
    assert (summary["verdict"]["status"], summary["warnings"]) == ("signal", [])
