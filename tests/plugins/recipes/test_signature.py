import numpy as np
import pytest

import genoframe as gf
from genoframe.testing import simulate_expression
from support import with_columns


@pytest.mark.parametrize("metagenes", [False, True])
@pytest.mark.parametrize(("target", "n_classes", "limit"), [("label", 2, 4), ("label", 4, 16), ("value", 2, 4)])
def test_the_gene_limit_holds(target, n_classes, limit, metagenes):
    data = simulate_expression(80, 120, n_classes, effect=0.7)
    model = gf.train(gf.recipe("signature", max_genes=4, metagenes=metagenes), data, target)
    assert 1 <= len(model.signature) <= limit


def test_raw_intensities_with_gaps_score_a_brighter_cohort():
    cohort = simulate_expression(100, 1200)
    X = 2 ** (cohort.X + np.linspace(0, 6, 1200))
    X[np.random.default_rng(0).random(X.shape) < 0.03] = np.nan
    model = gf.train("signature", with_columns(cohort, X).where(split="train"), "label")
    assert model.score(with_columns(cohort, 12 * X).where(split="test")).metrics["mcc"] > 0.6
    assert "linear intensities" in model.outputs()[0].text


def test_a_panel_model_needs_only_its_signature():
    data = simulate_expression(60, 1200)
    whole, panel = (gf.train(gf.recipe("signature", panel=on), data, "label") for on in (False, True))
    assert (len(whole.inputs), len(panel.inputs)) == (1200, len(panel.signature))
    assert panel.predict(data.take(features=panel.signature_columns)).equals(panel.predict(data))
    assert "--panel" in whole.predict(data.take(features=whole.signature_columns))["no_call_reason"][0].as_py()


def test_the_demo_data_give_a_good_signature():
    data = gf.read(gf.DEMO_DATA)
    analysis = gf.analyze("signature", data, "label", repeats=2, n_jobs=1)
    assert analysis.evaluation.metrics["mcc"] >= 0.7
    assert "ABL1" in analysis.model.signature["symbol"].to_pylist()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("singh_prostate_shifted", 0.7), ("golub_leukemia", 0.8)])
def test_a_second_cohort_is_scored_one_sample_at_a_time(shared_data, name, least):
    data = gf.read(shared_data / "expression" / f"{name}.parquet", target="label")
    model, test = gf.train("signature", data.where(split="train"), "label"), data.where(split="test")
    scoring = model.score(test)
    assert scoring.n_scored == 34
    assert scoring.metrics["mcc"] >= least
    for row, together in enumerate(scoring.table.to_pylist()):
        assert model.predict(test.take([row])).to_pylist() == [pytest.approx(together, abs=1e-9)]


def test_a_panel_calls_its_own_genes_alone_and_in_a_brighter_assay():
    data = gf.read(gf.DEMO_DATA)
    model = gf.train(gf.recipe("signature", panel=True, max_genes=8), data, "label")
    assay = data.take(features=np.isin(data.feature_ids, model.signature["feature_id"].to_pylist()))
    plain, brighter, unlogged = (model.score(with_columns(assay, X)) for X in (assay.X, assay.X + 2, 2**assay.X))
    assert len(model.signature) <= 8
    assert (plain.n_called, brighter.n_called, unlogged.n_called) == (79, 79, 79)
    assert brighter.table["prediction"].equals(plain.table["prediction"])


def test_a_small_array_bridges_a_shift():
    data = gf.read(gf.DEMO_DATA).take(features=np.arange(600))
    model = gf.train("signature", data.take(np.arange(50)), "label")
    plain, shifted = (model.predict(with_columns(data, data.X + shift))["probability_BCR/ABL"] for shift in (0, 0.7))
    assert np.abs(np.subtract(shifted, plain)).mean() < 0.04


def test_a_total_over_classes_counts_the_genes_inside_metagenes():
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    X = 8 + rng.normal(size=(90, 60))
    for code in range(3):
        X[:, 20 * code : 20 * code + 20] += 1.2 * (y == code)[:, None] + 0.5 * rng.normal(size=(90, 1))
    data = gf.Dataset(X, {"sample_id": [f"s{row}" for row in range(90)], "kind": list("abc") * 30})
    recipe = gf.recipe("signature", max_genes=18, metagenes=True, in_total=True)
    assert 3 < len(gf.train(recipe, data, "kind").signature) <= 18
