"""Noisy sites, replicated traits, empty covariates, progeny tests, sparse testing and case-control studies.

Expected values are from nlme 3.1.162, where Z holds the centred genotypes, scaled to a mean squared length of 1.
"""

import io

import numpy as np
import pyarrow as pa
import pytest
from breeding import genetic_values, output
from designs import dataset, daughters, sites, two_traits
from pyarrow import csv
from scipy.special import expit

import genoframe as gf

QUICK = {"repeats": 1, "n_jobs": 1}


def last(model):
    return model.pipeline.steps_[-1]


def predicted(model, data, column="breeding_value"):
    return model.predict(data)[column].to_numpy()


def r(first, second):
    return np.corrcoef(first, second)[0, 1]


def test_residual_variances_of_a_replicated_trial_agree_with_nlme():
    trial = sites([1, 1, 2, 4])
    model = gf.train("gblup", trial.data, "y", environment="site")
    # lme(y ~ site, d, ~1 | line, weights = varIdent(form = ~1 | site))
    assert last(model).residual_variances_["residual_variance"].to_pylist() == pytest.approx(
        [1.034, 1.296, 3.792, 16.94], rel=0.06
    )
    # The same with random = list(all = pdIdent(~Z - 1), line = ~1)
    assert last(model).genetic_variance_ == pytest.approx(1.063, rel=0.05)
    assert predicted(model, trial.data)[:5] == pytest.approx([-1.438, 0.273, 0.886, 2.406, -0.565], abs=0.07)


def test_residual_variances_of_single_records_agree_with_nlme():
    trial = sites([1, 1.5, 3], count=450, is_replicated=False)
    model = gf.train("gblup", trial.data, "y", environment="site")
    # lme(y ~ site, d, list(all = pdIdent(~Z - 1)), weights = varIdent(form = ~1 | site)), which does not shrink
    assert output(model, "environments")["residual_variance"].to_pylist() == pytest.approx(
        [1.052, 2.54, 8.273], rel=0.04
    )
    assert last(model).genetic_variance_ == pytest.approx(1.098, rel=0.01)
    assert predicted(model, trial.data)[:5] == pytest.approx([-0.484, 1.163, 1.421, 1.368, 0.144], abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["gblup", "ridge"])
def test_a_noisy_site_costs_no_more_than_with_its_true_weight(recipe):
    trial = sites([1, 1, 1, 5], n_snps=300)
    weighted = dataset(trial.X, trial.ids, trial.records | {"w": np.repeat([1, 1, 1, 0.04], 120)})
    model, best = (gf.train(recipe, weighted, "y", environment="site", weight=name) for name in (None, "w"))
    scores = [r(predicted(one, trial.data, "prediction"), trial.value) for one in (model, best)]
    assert scores[0] > scores[1] - 0.01
    assert not any(name.startswith("in_") for name in model.predict(trial.data).column_names)


def test_a_noisy_site_hides_no_interaction():
    trial = sites([1, 1, 1, 4], count=200, interaction=0.8)
    variances = output(gf.train("gblup", trial.data, "y", environment="site"), "interaction").to_pydict()
    assert variances["variance"][variances["component"].index("genotype by environment")] == pytest.approx(
        0.64, abs=0.2
    )


def test_small_herds_of_one_variance_are_not_told_apart():
    trial = sites([1] * 40, count=200, is_replicated=False)
    assert last(gf.train("gblup", trial.data, "y", environment="site")).residual_variances_ is None


def test_the_variances_of_small_herds_are_drawn_together():
    trial = sites([1, 3] * 25, count=250, is_replicated=False)
    found = output(gf.train("gblup", trial.data, "y", environment="site"), "environments")[
        "residual_variance"
    ].to_numpy()
    assert found[1::2].mean() > 2 * found[::2].mean()
    assert found.min() > 0.4


def test_a_site_where_nothing_lodged_is_not_taken_for_a_precise_one():
    trial = sites([2, 2, 2, 2])
    y = np.r_[np.arange(120) % 40 == 0, trial.records["y"][120:]]
    table = output(
        gf.train("gblup", dataset(trial.X, trial.ids, trial.records | {"y": y}), "y", environment="site"),
        "environments",
    )
    assert table["weight"][0].as_py() < 1.6


def test_replicated_traits_agree_with_nlme():
    trial = two_traits()
    model = gf.train("gblup", trial.data, ["a", "b"], environment="site")
    # With each site's records rotated by the eigenvectors of ZZ', whose eigenvalues are root^2:
    # lme(y ~ 0 + trait:site:one, d, list(i = pdBlocked(list(pdSymm(~0 + trait:root), pdSymm(~0 + trait)))),
    #     corCompSymm(form = ~1 | i/site), varIdent(form = ~1 | trait))
    step = last(model)
    assert step.genetic_covariance_.ravel() == pytest.approx([1.4678, 0.8883, 0.8883, 1.7612], abs=0.01)
    assert step.permanent_covariance_.ravel() == pytest.approx([0.3257, 0.0375, 0.0375, 0.4966], abs=0.002)
    assert step.residual_covariance_.ravel() == pytest.approx([2.0899, -1.0925, -1.0925, 2.1948], abs=0.002)
    assert predicted(model, trial.data, "breeding_value_a")[:3] == pytest.approx([-0.9354, -2.9293, -0.3368], abs=0.002)
    (note,) = (one.text for one in model.outputs() if "heritabilities" in getattr(one, "text", ""))
    assert all(
        words in note for words in ("a 0.38 (standard error", "single record", "mean over its records", "a 0.77")
    )


def test_a_trait_with_one_record_goes_with_a_replicated_one():
    trial = two_traits()
    once = pa.array(trial.records["b"], mask=np.arange(400) >= 100)
    data = dataset(trial.X, trial.ids, pa.table(trial.records | {"b": once}))
    step = last(gf.train("gblup", data, ["a", "b"], environment="site"))
    alone = [last(gf.train("gblup", data, name, environment="site")).heritability_ for name in "ab"]
    assert step.heritabilities_ == pytest.approx(alone, abs=0.06)


def test_each_of_several_traits_has_its_own_noisy_site():
    trial = two_traits()
    noisy = trial.records["b"] + 6 * np.random.default_rng(0).normal(size=400) * (np.arange(400) < 100)
    table = output(
        gf.train("gblup", dataset(trial.X, trial.ids, trial.records | {"b": noisy}), ["a", "b"], environment="site"),
        "environments",
    )
    assert set(table["trait"].to_pylist()) == {"b"}
    assert table["weight"][0].as_py() < 0.15


@pytest.mark.parametrize("form", ["number", "factor", "records", "sites"])
def test_records_with_an_empty_covariate_count_for_less(form):
    rng = np.random.default_rng(0)
    X, ids = rng.binomial(2, 0.4, (240, 150)).astype(np.int8), [f"a{row:03}" for row in range(240)]
    value, owners = genetic_values(X, rng), np.arange(480 if form == "records" else 240) % 240
    age, is_empty = rng.integers(4, size=len(owners)), rng.random(len(owners)) < 0.2
    column = np.array(list("abcd"))[age] if form == "factor" else age + rng.random(len(age)) / 100
    table = pa.table({"id": np.array(ids)[owners], "y": 4 * age + value[owners] + rng.normal(size=len(age))})
    table = table.append_column("age", pa.array(column, mask=is_empty))
    table = table.append_column("site", pa.array(np.array(["north", "south"])[owners % 2]))
    genotypes, key = gf.Dataset(X, ids), "records" if form == "records" else "samples"
    kept, dropped = (
        gf.train(
            "gblup",
            gf.read(genotypes, **{key: one}),
            "y",
            covariates="age",
            environment="site" if form == "sites" else None,
        )
        for one in (table, table.filter(~is_empty))
    )
    assert r(predicted(kept, genotypes), value) > r(predicted(dropped, genotypes), value) - 0.01
    assert last(kept).heritability_ == pytest.approx(last(dropped).heritability_, abs=0.06)


def test_no_accuracy_is_stated_where_families_explain_the_score():
    rng = np.random.default_rng(0)
    family = np.arange(200) // 20
    X = rng.binomial(2, rng.uniform(0.05, 0.95, (10, 200))[family]).astype(np.int8)
    samples = {
        "sample_id": [f"a{row:03}" for row in range(200)],
        "y": rng.normal(size=10)[family] + 1.5 * rng.normal(size=200),
    }
    summary = gf.analyze("gblup", gf.Dataset(X, samples), "y", **QUICK).summary()
    assert summary["verdict"]["status"] == "confounded"
    assert "accuracy" not in summary["metrics"]


BULLS = daughters()


def proofs(data=BULLS.data, run=gf.train, **settings):
    return run("gblup", data, "y", **{"environment": "herd", "pedigree": BULLS.pedigree} | settings)


def test_progeny_records_agree_with_a_sire_model_in_nlme():
    model = proofs()
    # lme(y ~ herd, d, list(all = pdIdent(~Z - 1))) with the sires' Z. Twice a sire's effect is his breeding value.
    values = predicted(model, BULLS.data)
    assert (values - values.mean())[[0, 1, 2, 30, 31]] == pytest.approx(
        [1.0723, 0.2353, -1.0538, -0.4044, 1.8278], abs=1e-3
    )
    assert last(model).genetic_variance_ == pytest.approx(4 * 0.28899 * 40 / 39, rel=0.002)
    assert last(model).noise_variance_ + 0.75 * last(model).genetic_variance_ == pytest.approx(1.3987, rel=0.002)


def test_proven_bulls_are_ranked_with_the_young_and_are_more_reliable():
    stream = io.BytesIO()
    csv.write_csv(pa.table(BULLS.pedigree), stream)
    stream.seek(0)
    table = proofs(run=gf.analyze, folds=0, pedigree=stream).breeding_values.sort_by("sample_id")
    assert table["sample_id"].to_pylist() == [*BULLS.ids, *BULLS.records["cow"]]
    reliabilities = table["reliability"].to_numpy()
    assert reliabilities[:30].min() > reliabilities[30:40].mean()
    assert r(table["observed"].to_numpy()[:30], BULLS.value[:30]) > 0.6


def test_a_bull_is_held_out_with_his_daughters():
    def first_bull(y):
        found = proofs(dataset(BULLS.X, BULLS.ids, BULLS.records | {"y": y}), gf.evaluate, splitter=halves, **QUICK)
        return found.predictions.sort_by("sample_id").to_pylist()[0]

    def halves(strata):
        return [(np.arange(10, len(strata)), np.arange(10))]

    before, after = first_bull(BULLS.records["y"]), first_bull(BULLS.records["y"] + 2 * (BULLS.sire == 0))
    assert after["prediction"] == pytest.approx(before["prediction"], abs=1e-9)
    assert after["observed"] - before["observed"] == pytest.approx(4, abs=0.4)


def test_records_that_nothing_links_to_the_samples_stop_the_run():
    with pytest.raises(gf.GenoframeError, match=r"None of the records' ids .*--pedigree"):
        proofs(pedigree=None)
    with pytest.raises(gf.GenoframeError, match="offspring"):
        proofs(pedigree=BULLS.pedigree | {"sire": [f"X{code}" for code in BULLS.sire]})


def test_sparse_testing_predicts_each_line_in_the_environment_it_is_held_out_of():
    trial = sites([0.7] * 4, count=80, interaction=1.0)
    sparse, elsewhere = (
        gf.evaluate("gblup", trial.data, "y", environment="site", folds=4, **{name: True}, **QUICK)
        for name in ("sparse_testing", "new_environments")
    )
    assert len(sparse.predictions) == 320
    assert all(set(fold.test) <= set(fold.train) for fold in sparse.folds)
    assert sparse.metrics["r"] > max(elsewhere.metrics["r"], sparse.metrics["r_own_records"]) + 0.1
    assert abs(sparse.metrics["bias"]) < 0.1
    assert sparse.metrics["slope"] == pytest.approx(1, abs=0.15)


@pytest.mark.slow
def test_sparse_testing_serves_comparisons_and_permutations():
    run = {"environment": "site", "sparse_testing": True, "folds": 2, **QUICK}
    data = sites([0.7] * 4, count=50, interaction=1.0).data
    assert gf.compare(["ridge", "gblup"], data, "y", **run).evaluations["gblup"].design.description.startswith("sparse")
    assert gf.evaluate("gblup", data, "y", permutations=4, **run).permutation.shuffled.max() < 0.3


def test_sparse_testing_finds_nothing_in_noise():
    trial = sites([1] * 4, count=80)
    noise = 3 * np.arange(4).repeat(80) + np.random.default_rng(0).normal(size=320)
    data = dataset(trial.X, trial.ids, trial.records | {"y": noise})
    assert not gf.evaluate("gblup", data, "y", environment="site", sparse_testing=True, **QUICK).beats_chance


@pytest.mark.parametrize("threshold", [None, 0.1, "sensitivity=0.8"])
def test_a_case_control_model_gives_the_risk_in_the_population(threshold, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (8000, 30)).astype(np.int8)
    is_case = rng.random(len(X)) < expit(genetic_values(X, rng) - 3.3)
    rows = np.r_[np.flatnonzero(is_case)[:200], np.flatnonzero(~is_case)[:200]]
    everyone = gf.Dataset(
        X, {"sample_id": [f"p{row}" for row in range(len(X))], "y": np.where(is_case, "case", "control")}
    )
    gf.train("gblup", everyone.take(rows), "y", prevalence=is_case.mean(), threshold=threshold).save(tmp_path / "m.gfm")
    model = gf.load(tmp_path / "m.gfm")
    table = model.predict(everyone)
    risks, is_called = table["probability_case"].to_numpy(), table["prediction"].to_numpy() == "case"
    assert risks.mean() == pytest.approx(is_case.mean(), rel=0.15)
    assert risks[risks > 0.1].mean() == pytest.approx(is_case[risks > 0.1].mean(), rel=0.25)
    assert model.formula is not None
    if threshold == 0.1:
        assert np.array_equal(is_called, risks > 0.1)
    else:
        plain = gf.train("gblup", everyone.take(rows), "y", threshold=threshold)
        assert plain.predict(everyone)["prediction"].equals(table["prediction"])


def test_a_small_panel_has_a_slope_near_one():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (3000, 100)).astype(np.int8)
    y = genetic_values(X[:, :20], rng) + rng.normal(size=len(X))
    data = gf.Dataset(X, {"sample_id": [f"a{row}" for row in range(len(X))], "y": y})
    model = gf.train(gf.recipe("genomic", max_genes=5), data.take(slice(600)), "y")
    assert len(model.signature) <= 5
    assert np.polyfit(predicted(model, data, "prediction")[600:], y[600:], 1)[0] == pytest.approx(1, abs=0.2)
