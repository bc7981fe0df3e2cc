"""Proteomes and metabolomes, whose missing values lie below the limit of detection."""

import numpy as np
import pytest

import genoframe as gf

ACCESSIONS = [f"P{10000 + j}" for j in range(120)]


def runs(seed=0, n_samples=90, ids=ACCESSIONS, undetected=np.nan, assay=None):
    """Linear intensities from three sites. The six markers are mostly below the limit in controls."""
    rng, labels = np.random.default_rng(seed), np.arange(n_samples) % 2
    logs = np.r_[[17.2] * 6, np.linspace(16.5, 25, 114)] + rng.normal(0, 0.6, (n_samples, 120))
    logs[:, :6] += 1.2 * labels[:, None] - 0.6
    samples = {"sample_id": [f"s{i:03}" for i in range(n_samples)], "label": np.where(labels, "case", "control")}
    samples["site"] = np.repeat(list("ABC"), n_samples // 3)
    return gf.Dataset(np.where(logs < 17.5, undetected, 2**logs), samples, ids, assay=assay)


def changed(data, X):
    return gf.Dataset(X, data.samples, data.features, assay=data.assay)


def risks(model, data):
    return model.predict(data)["probability_case"].to_numpy()


@pytest.mark.parametrize("assay", ["proteomics", "metabolomics", "expression"])
def test_pooled_cohorts_keep_the_detection_limit(assay):
    model = gf.train("signature", runs(assay=assay), "label", cohort="site")
    new = runs(1, assay=assay)
    assert model.score(gf.Dataset(new.X, new.samples.drop_columns("site"), new.features)).metrics["auc"] > 0.95


@pytest.mark.parametrize("undetected", [np.nan, 0])
@pytest.mark.parametrize("assay", ["proteomics", "metabolomics"])
def test_an_adapted_model_keeps_the_detection_limit(assay, undetected):
    model = gf.train("signature", runs(undetected=undetected, assay=assay), "label")
    new = runs(1, undetected=undetected, assay=assay)
    new = changed(new, new.X * 2 ** np.random.default_rng(0).normal(0, 0.7, 120))
    adapted = model.adapt(new)
    assert adapted.adaptation.shifted
    assert adapted.score(new).metrics["auc"] > 0.9


def test_zeros_blanks_and_logarithms_give_one_result():
    def versions(data):
        logs = np.log2(data.X)
        return [changed(data, X) for X in (data.X, np.nan_to_num(data.X), logs, np.nan_to_num(logs))]

    expected = risks(gf.train("signature", runs(), "label"), runs(1))
    for training in versions(runs()):
        model = gf.train("signature", training, "label")
        for new in versions(runs(1)):
            np.testing.assert_allclose(risks(model, new), expected, atol=1e-4)


def test_values_scaled_to_their_medians_are_linear_and_their_logarithms_are_not():
    data = runs(assay="metabolomics")
    ratios = np.random.default_rng(0).lognormal(0, 0.7, data.shape)
    for X, is_linear in ((ratios, True), (np.log2(ratios), False), (np.log2(ratios) + 6, False)):
        assert gf.create("log-intensities").fit(X).is_linear_ == is_linear


def test_log_ratios_are_treated_as_they_are_for_expression():
    data = runs()
    ratios = np.log2(data.X) - np.nanmean(np.log2(data.X), axis=0)
    found = [
        risks(gf.train("signature", one, "label"), one)
        for one in (gf.Dataset(ratios, data.samples, ACCESSIONS, assay=name) for name in ("proteomics", "expression"))
    ]
    np.testing.assert_array_equal(*found)


def test_what_a_whole_cohort_lacks_is_no_sign_of_a_detection_limit():
    data = runs()
    X = np.linspace(5, 15, 120) + np.random.default_rng(0).normal(size=data.shape)
    X[:30, :40] = np.nan
    model = gf.train("signature", gf.Dataset(X, data.samples), "label", cohort="site")
    assert model.pipeline.steps_[0].lows_ is None


def test_a_run_in_which_nothing_was_detected_gets_no_call():
    new = runs(1, 3)
    table = gf.train("signature", runs(), "label").predict(changed(new, new.X * [[1], [0], [np.nan]]))
    assert table["prediction"].is_valid().to_pylist() == [True, False, False]


@pytest.mark.parametrize(
    ("ids", "others"),
    [
        (ACCESSIONS, [f"sp|{name}|X_HUMAN;sp|Q{name[1:]}|Y_HUMAN" for name in ACCESSIONS]),
        ([f"{name};Q{name[1:]}" for name in ACCESSIONS], [f"Q{name[1:]}" for name in ACCESSIONS]),
        ([f"HMDB{j:05}" for j in range(120)], [f"HMDB{j:07}" for j in range(120)]),
        ([f"{j}-Hydroxybutyric acid" for j in range(120)], [f"{j}_HYDROXYBUTYRIC_ACID" for j in range(120)]),
    ],
)
def test_ids_match_as_other_programs_write_them(ids, others):
    model = gf.train("signature", runs(ids=ids), "label")
    np.testing.assert_array_equal(risks(model, runs(1, ids=others)), risks(model, runs(1, ids=ids)))
