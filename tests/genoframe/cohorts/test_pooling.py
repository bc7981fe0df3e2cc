import json

import numpy as np
import pytest

import genoframe as gf


@pytest.fixture(scope="module")
def pooled(cohort, changed):
    linear, ratios = cohort(2, 50, 2, (0.8, 0.2)), cohort(3, 50, 3, (0.25, 0.75))
    others = {"linear": changed(linear, 2**linear.X), "ratios": changed(ratios, ratios.X - ratios.X.mean(axis=0))}
    return gf.concat({"logs": cohort(1, 50, 1), **others})


def test_cohorts_of_any_scale_and_mix_train_one_signature(pooled, cohort):
    model = gf.train("signature", pooled, "label", cohort="study")
    assert model.shares[:20].sum() > 0.85
    assert model.score(pooled).metrics["accuracy"] > 0.95
    assert model.score(cohort(4, 100, 4, noise=0.3)).metrics["mcc"] > 0.8


@pytest.mark.slow
def test_a_held_out_cohort_is_scored_as_predict_and_adapt_would(pooled, tmp_path):
    analysis = gf.analyze("signature", pooled, "label", cohort="study", checkpoint=tmp_path / "folds")
    found = analysis.evaluation
    assert found.design.description == "holding out each of the 3 cohorts"
    model = gf.train("signature", pooled.where(study=["logs", "ratios"]), "label", cohort="study")
    new = pooled.where(study="linear")
    assert found.cohorts["linear"].locked.metrics == pytest.approx(model.score(new).metrics)
    assert found.cohorts["linear"].adapted.metrics == pytest.approx(model.adapt(new).score(new).metrics)
    assert "forest" in analysis.figures
    analysis.write(tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["validation"]["cohorts"]["logs"]["called"] == 50
    resumed = gf.evaluate("signature", pooled, "label", cohort="study", checkpoint=tmp_path / "folds")
    assert resumed.predictions.equals(found.predictions)


@pytest.mark.parametrize("role", ["cohort", "group", "split_column"])
def test_no_calls_count_as_chance(pooled, role):
    found = gf.analyze("signature", pooled.where(study=["logs", "ratios"]), "label", **{role: "study"})
    assert found.evaluation.predictions["prediction"].null_count == 100
    assert found.evaluation.metrics["auc"] < 0.6
    assert found.summary()["verdict"]["status"] == ("signal" if role == "cohort" else "nothing")


def test_a_gene_that_works_in_one_cohort_alone_is_passed_over(cohort, changed):
    parts = [cohort(seed, 80, seed, effect=0.5) for seed in range(3)]
    X = parts[0].X.copy()
    X[:, 100:140] += 2.0 * (np.array(parts[0].samples["label"].to_pylist()) == "case")[:, None]
    pooled = gf.concat([changed(parts[0], X), *parts[1:]])
    told, untold = (gf.train("signature", pooled, "label", **{role: "study"}) for role in ("cohort", "batch"))
    assert told.shares[:20].sum() > 0.6
    assert told.shares[100:140].sum() < untold.shares[100:140].sum() - 0.05


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"splitter": "k-fold", "repeats": 1}])
def test_cohorts_that_differ_only_in_prevalence_are_no_signal(cohort, settings):
    statuses = []
    for seed in range(12):
        mixes = (0.85, 0.15), (0.2, 0.8)
        parts = [cohort(2 * seed + index, 50, 2 * seed + index, mix, 200, 0) for index, mix in enumerate(mixes)]
        found = gf.analyze("signature", gf.concat(parts), "label", cohort="study", **settings)
        statuses.append(found.summary()["verdict"]["status"])
    assert statuses.count("nothing") >= 11


def test_a_sample_in_two_cohorts_never_tests_itself(cohort, changed):
    first = cohort(1, 30, 1)
    second = gf.concat([cohort(2, 30, 1), first.take([0, 1])], "part")
    found = gf.evaluate("signature", gf.concat([first, changed(second, 2**second.X)]), "label", cohort="study")
    assert [len(fold.train) for fold in found.folds] == [30, 28]


@pytest.mark.slow
@pytest.mark.parametrize("mix", [None, (0.4, 0.3, 0.3)])
def test_regression_and_several_classes(cohort, mix):
    pooled = gf.concat([cohort(seed, 60, seed, mix, 300) for seed in range(3)])
    analysis = gf.analyze("signature", pooled, "label", cohort="study")
    assert analysis.evaluation.adapted.metrics["auc" if mix else "r"] > 0.8
    assert analysis.figures["forest"].svg()


def test_unusable_cohorts_are_refused(cohort):
    with pytest.raises(gf.GenoframeError, match="nothing can tell the outcome from the cohort"):
        gf.train("signature", gf.concat([cohort(1, 20, 1, (1, 0)), cohort(2, 20, 2, (0, 1))]), "label", cohort="study")
    with pytest.raises(gf.GenoframeError, match="have fewer"):
        gf.train("signature", gf.concat([cohort(1, 20, 1), cohort(2, 2, 2)]), "label", cohort="study")


def test_batches_are_adjusted_inside_the_folds(cohort):
    data = gf.concat([cohort(seed, 30, seed, effect=0.6, noise=2) for seed in range(3)], "run")
    plain, adjusted = (gf.evaluate("signature", data, "label", repeats=1, batch=batch) for batch in (None, "run"))
    assert adjusted.metrics["auc"] > max(0.85, plain.metrics["auc"] + 0.05)
    model = gf.train("signature", data, "label", batch="run")
    assert model.predict(cohort(9, 5, 1, noise=2))["prediction"].null_count == 0
