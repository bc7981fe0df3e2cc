"""Several assays of the same samples in one model."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import genoframe as gf
from genoframe import testing
from genoframe.testing.promises import check_promises


def assays(n_samples=80, seed=0, rna=0.9, protein=0.9):
    """Counts and log intensities with independent evidence of one outcome. Any seed draws from one population."""
    rng, levels = np.random.default_rng(seed), np.random.default_rng(99).uniform(5, 9, 120)
    value = rng.normal(size=n_samples)
    lasts = rng.exponential(np.exp(-1.5 * value))
    samples = {
        "sample_id": [f"p{seed}-{row:04}" for row in range(n_samples)],
        "label": np.where(value > 0, "case", "control"),
        "value": value,
        "time": np.minimum(lasts, 3),
        "event": (lasts < 3).astype(int),
    }
    genes, proteins = levels + rng.normal(0, 0.6, (n_samples, 120)), 15 + levels[:60] + rng.normal(size=(n_samples, 60))
    genes[:, :3] += 0.6 * rna * value[:, None]
    proteins[:, :3] += protein * value[:, None]
    counts = rng.poisson(2**genes * rng.uniform(0.5, 2, (n_samples, 1)))
    return {
        "rna": gf.Dataset(counts, samples, [f"G{k}" for k in range(120)]),
        "protein": gf.Dataset(proteins, samples, [f"P{k}" for k in range(60)]),
    }


def renamed(data, ids):
    return data.described(data.samples, ids, ())


def chances(model, data):
    return model.predict(data)["probability_case"].to_numpy()


@pytest.fixture(scope="module")
def model():
    return gf.train("signature", gf.combine(assays(150)), "label", n_jobs=1)


def test_samples_are_joined_by_id_and_come_apart_again(tmp_path):
    parts = assays(10)
    parts["protein"] = parts["protein"].take([7, 2, 3])
    gf.combine(parts).save(tmp_path / "both.parquet")
    both = gf.read(tmp_path / "both.parquet")
    assert (both.shape, both.assay) == ((10, 180), "combined")
    assert both.features["assay"].to_pylist() == ["rna"] * 120 + ["protein"] * 60
    again = gf.separate(both)["protein"]
    assert again.features.equals(parts["protein"].features)
    np.testing.assert_array_equal(again.X, parts["protein"].X[[1, 2, 0]])


def test_columns_that_differ_between_assays_are_both_kept():
    first, second = (
        gf.Dataset([[3.5], [4.5]], {"sample_id": ["a", "b"], "plate": plates, "sex": sexes})
        for plates, sexes in (([1, 2], ["F", None]), ([1, 1], [None, "M"]))
    )
    found = gf.combine({"x": first, "y": second}).samples.to_pydict()
    assert found == {"sample_id": ["a", "b"], "x:plate": [1, 2], "y:plate": [1, 1], "sex": ["F", "M"]}


def test_assays_of_other_samples_are_refused():
    with pytest.raises(gf.GenoframeError, match="shares no sample"):
        gf.combine({"rna": assays(5, 1)["rna"], "protein": assays(5, 2)["protein"]})


def test_the_signature_spans_the_assays_and_beats_each(model):
    assert {"G0", "P0"} <= set(model.signature["feature_id"].to_pylist())
    assert set(model.signature["assay"].to_pylist()) == {"rna", "protein"}
    new = assays(1500, seed=1)
    is_case = np.array(new["rna"].column("label")) == "case"
    together = roc_auc_score(is_case, chances(model, gf.combine(new)))
    assert all(roc_auc_score(is_case, chances(model, one)) < together - 0.01 for one in new.values())


@pytest.mark.parametrize("name", ["rna", "protein"])
def test_a_sample_that_lacks_an_assay_is_as_certain_as_it_may_be(model, name):
    new = assays(1500, seed=1)
    is_case, alone = np.array(new["rna"].column("label")) == "case", chances(model, new[name])
    assert alone.std() < chances(model, gf.combine(new)).std()
    assert np.polyfit(alone, is_case, 1)[0] == pytest.approx(1, abs=0.15)
    assert set(model.predict(new[name])["assays"].to_pylist()) == {name}


def test_the_weaker_assay_still_predicts_where_the_signature_ignores_it():
    recipe, parts = gf.recipe("signature", max_genes=2), assays(protein=4)
    trained = gf.train(recipe, gf.combine(parts), "label", n_jobs=1)
    assert set(trained.signature["assay"].to_pylist()) == {"protein"}
    new = assays(300, seed=1)["rna"]
    alone = gf.train(recipe, parts["rna"], "label", n_jobs=1)
    assert np.corrcoef(chances(trained, new), chances(alone, new))[0, 1] > 0.95


def test_a_prediction_depends_neither_on_the_other_samples_nor_on_storing(model, tmp_path):
    new = assays(9, seed=2)
    uneven = gf.combine({"rna": new["rna"].take(slice(6)), "protein": new["protein"].take(slice(3, None))})
    expected = np.r_[
        chances(model, new["rna"])[:3], chances(model, gf.combine(new))[3:6], chances(model, new["protein"])[6:]
    ]
    np.testing.assert_allclose(chances(model, uneven), expected, rtol=1e-5)
    model.save(tmp_path / "model.gfm")
    assert gf.load(tmp_path / "model.gfm").predict(uneven).equals(model.predict(uneven))


def test_units_and_names_of_the_assays_change_nothing(model):
    parts = assays(150)
    protein = parts["protein"]
    other = {"z": parts["rna"], "a": gf.Dataset(protein.X + 3, protein.samples, protein.features)}
    trained = gf.train("signature", gf.combine(other), "label", n_jobs=1)
    np.testing.assert_allclose(chances(trained, gf.combine(other)), chances(model, gf.combine(parts)), atol=1e-4)
    np.testing.assert_array_equal(
        chances(model, gf.combine({"x": parts["protein"], "y": parts["rna"]})), chances(model, gf.combine(parts))
    )


def test_assays_of_the_same_genes_are_told_apart_or_asked_about():
    parts = assays()
    parts["protein"] = renamed(parts["protein"], [f"G{k}" for k in range(60)])
    both = gf.combine(parts)
    trained = gf.train("signature", both, "label", n_jobs=1)
    assert "protein:G0" in trained.signature["feature_id"].to_pylist()
    assert set(trained.predict(parts["protein"])["assays"].to_pylist()) == {"protein"}
    wide = gf.Dataset(both.X, both.samples, both.feature_ids)
    assert trained.predict(wide).equals(trained.predict(both))

    parts["rna"] = parts["rna"].take(features=slice(60))
    trained = gf.train("signature", gf.combine(parts), "label", n_jobs=1)
    with pytest.raises(gf.GenoframeError, match="Name it as one of them"):
        trained.predict(parts["rna"])


def test_a_failed_assay_is_a_no_call_that_names_it(model):
    new = assays(3, seed=3)
    new["rna"].X[1] = 0
    reasons = model.predict(gf.combine(new))["no_call_reason"].to_pylist()
    assert reasons[0] is None
    assert reasons[1].startswith("in rna, ")


@pytest.mark.slow
@pytest.mark.parametrize("run", [{"target": "label"}, {"target": "value"}, {"target": "time", "event": "event"}])
def test_the_report_says_when_one_assay_is_enough(run, tmp_path):
    parts = assays(rna=0, protein=2)
    parts["rna"] = parts["rna"].take(slice(60))
    analysis = gf.analyze("signature", gf.combine(parts), **run, repeats=1, folds=3, n_jobs=1)
    found = json.loads(json.dumps(analysis.summary()))["validation"]["assays"]
    assert found["enough"] == "protein"
    assert (found["each"]["rna"]["n_samples"], found["each"]["protein"]["n_samples"]) == (60, 80)
    assert found["each"]["protein"]["gain_over_others"][0] > 0.15
    assert "one assay is enough: protein" in str(analysis.sections())


@pytest.mark.slow
def test_two_assays_that_each_add_are_not_called_enough():
    evaluation = gf.evaluate("signature", gf.combine(assays(500, rna=0.6, protein=0.6)), "value", repeats=1, n_jobs=1)
    assert all(one.gain_over_others[1] > 0 for one in evaluation.assays.values())


@pytest.mark.slow
def test_noise_scores_at_chance_though_only_the_cases_have_an_assay():
    parts = assays(120, rna=0, protein=0)
    is_case = np.array(parts["protein"].column("label")) == "case"
    parts["protein"] = parts["protein"].take(is_case | (np.arange(120) % 6 == 0))
    analysis = gf.analyze("signature", gf.combine(parts), "label", repeats=2, n_jobs=1)
    assert analysis.summary()["verdict"]["status"] in ("nothing", "confounded")


def test_a_repeat_in_one_assay_keeps_its_samples_together():
    parts = assays(40)
    parts["protein"].X[1] = parts["protein"].X[0]
    evaluation = gf.evaluate("signature", gf.combine(parts), "label", repeats=1, permutations=0, n_jobs=1)
    assert evaluation.study.repeated_ids == [["p0-0000", "p0-0001"]]


def with_genotypes():
    herd = testing.simulate_genotypes(60)
    rng = np.random.default_rng(1)
    X = 8 + rng.normal(size=(60, 30)) + np.outer(herd.column("value"), np.arange(30) < 2) / 4
    return herd, gf.Dataset(X, herd.samples)


def test_genotypes_can_be_one_of_the_assays_whichever_allele_they_count():
    herd, rna = with_genotypes()
    trained = gf.train("signature", gf.combine({"snps": herd, "rna": rna}), "value", n_jobs=1)
    assert "snps" in trained.signature["assay"].to_pylist()
    alleles = {"allele": herd.features["other_allele"], "other_allele": herd.features["allele"]}
    swapped = gf.Dataset(2 - herd.X, herd.samples, herd.features.to_pydict() | alleles)
    expected = trained.predict(gf.combine({"snps": herd, "rna": rna}))
    assert trained.predict(gf.combine({"snps": swapped, "rna": rna})).equals(expected)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["label", "value"])
@pytest.mark.parametrize("recipe", ["signature", "lasso", "forest"])
def test_the_promises_hold(recipe, target):
    herd, rna = with_genotypes()
    both = gf.combine({"snps": herd, "rna": rna.take(slice(50))})
    check_promises(gf.recipe(recipe), both, {"target": target})


def test_a_panel_is_refused():
    with pytest.raises(gf.GenoframeError, match="--panel"):
        gf.train(gf.recipe("signature", panel=True), gf.combine(assays()), "label")


def test_cohorts_of_several_assays_are_pooled():
    second = assays(40, seed=2)
    cohorts = {"first": gf.combine(assays(40, seed=1)), "second": gf.combine({"a": second["rna"]})}
    pooled = gf.concat(cohorts)
    assert pooled.shape == (80, 180)
    evaluation = gf.evaluate("signature", pooled, "label", cohort="study", n_jobs=1)
    assert evaluation.metrics["auc"] > 0.7


def test_each_assay_is_adapted_to_its_own_laboratory(model):
    new = assays(200, seed=4)
    protein = new["protein"]
    z_scores = (protein.X - protein.X.mean(axis=0)) / protein.X.std(axis=0)
    shifted = new | {"protein": gf.Dataset(z_scores, protein.samples, protein.features)}
    assert model.predict(gf.combine(shifted))["prediction"].null_count > 100
    adapted = model.adapt(gf.combine(shifted))
    is_case = np.array(new["rna"].column("label")) == "case"
    found = chances(adapted, gf.combine(shifted))
    assert roc_auc_score(is_case, found) > roc_auc_score(is_case, chances(model, gf.combine(new))) - 0.02
    assert np.mean((found - is_case) ** 2) < 0.2
    assert "once it is adapted" in adapted.predict(new["rna"])["no_call_reason"][0].as_py()
    with pytest.raises(gf.GenoframeError, match="have no protein"):
        model.adapt(gf.combine(new | {"protein": new["protein"].take(slice(150))}))
