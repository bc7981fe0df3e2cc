"""Probabilities at the training prevalence, the one decision rule, and verdicts that need no threshold."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

import genoframe as gf
from genoframe.testing import simulate_expression
from support import population, with_columns


def case_chances(table):
    return table["probability_case"].to_numpy()


def test_noise_with_a_rare_class_is_given_its_prevalence():
    model = gf.train("signature", population(300, 0, 1, share=0.05), "label")
    scoring = model.score(population(2000, 0, 2, share=0.05))
    assert case_chances(scoring.table).mean() == pytest.approx(0.05, abs=0.01)
    assert scoring.metrics["brier"] < 1.05 * 0.0475


@pytest.mark.parametrize("recipe", ["signature", "elastic-net", "genomic"])
def test_a_weak_signal_in_a_rare_class_is_found_and_called(recipe):
    found = gf.analyze(recipe, population(400, 0.45, 3, 30, share=0.12), "label", repeats=1, n_jobs=1)
    assert found.summary()["verdict"]["status"] == "signal"
    assert case_chances(found.evaluation.predictions).mean() == pytest.approx(0.12, abs=0.02)
    assert found.evaluation.metrics["sensitivity"] > 0.35


def test_noise_genes_do_not_beat_a_covariate_that_calls_nobody():
    data, rng = population(300, 0, 4, 40), np.random.default_rng(0)
    smoker = rng.random(300) < 0.35
    data = with_columns(data, smoker=smoker, label=np.where(rng.random(300) < 0.07 + 0.35 * smoker, "case", "control"))
    assert (
        gf.analyze("signature", data, "label", covariates="smoker", repeats=2).summary()["verdict"]["status"]
        == "covariates only"
    )


def test_genes_that_add_to_a_covariate_are_a_signal_also_for_several_classes():
    data = simulate_expression(120, n_classes=3)
    data = with_columns(data, age=data.samples["value"].to_numpy() + data.samples["age"].to_numpy() / 10)
    assert (
        gf.analyze("signature", data, "label", covariates="age", repeats=1).summary()["verdict"]["status"] == "signal"
    )


@pytest.mark.parametrize(("effect", "low", "high"), [(0, 0.1, 0.12), (4, 0.42, 0.5)])
def test_the_threshold_moves_from_the_prevalence_to_one_half(effect, low, high, tmp_path):
    gf.train("signature", population(200, effect, 5, share=0.1), "label").save(tmp_path / "model.gfm")
    model = gf.load(tmp_path / "model.gfm")
    table, threshold = model.predict(population(500, effect, 6, share=0.1)), model.rule.thresholds[1]
    assert low - 1e-9 <= threshold <= high
    assert f"{threshold:.3g}" in str(model.rule)
    assert (table["prediction"].to_numpy() == "case").tolist() == (case_chances(table) > threshold).tolist()


@pytest.mark.parametrize("step", [LinearSVC(), LogisticRegression(class_weight="balanced", max_iter=1000)])
def test_a_foreign_classifier_is_brought_to_the_prevalence(step):
    model = gf.train(step, population(300, 0.6, 7, 20, share=0.1), "label")
    assert case_chances(model.predict(population(2000, 0.6, 8, 20, share=0.1))).mean() == pytest.approx(0.1, abs=0.025)


@pytest.mark.slow
@pytest.mark.parametrize("step", [gf.create("univariate-filter", max_features=10), PLSRegression(2)])
def test_a_step_that_reads_the_outcome_is_repeated_for_the_calibration(step):
    pipeline = gf.Pipeline([step, gf.create("linear-svm")])
    model = gf.train(pipeline, population(60, 0, 9, 1000), "label")
    assert model.score(population(1000, 0, 10, 1000)).metrics["brier"] < 0.27


@pytest.mark.parametrize(
    "pipeline",
    [
        gf.Pipeline([LogisticRegression(max_iter=1000)], calibrate=False),
        gf.Pipeline([LogisticRegression(class_weight={"case": 30, "control": 1}, max_iter=1000)]),
        gf.Pipeline([FixedThresholdClassifier(LogisticRegression(max_iter=1000), threshold=0.8)]),
    ],
)
def test_calls_that_the_user_has_set_are_kept(pipeline):
    data = population(200, 0.5, 11, 20, share=0.2)
    model = gf.train(pipeline, data, "label")
    table, own = model.predict(data), model.pipeline.steps_[-1]
    assert (table["prediction"].to_numpy() == "case").tolist() == own.predict(data.X).astype(bool).tolist()
    assert np.allclose(case_chances(table), own.predict_proba(data.X)[:, 1]) == (not pipeline.calibrate)


@pytest.mark.parametrize(
    "pipeline", [DummyClassifier(), gf.Pipeline([DummyClassifier(strategy="uniform")], calibrate=False)]
)
def test_a_model_that_knows_nothing_is_not_flattered_when_one_is_left_out(pipeline):
    found = gf.evaluate(pipeline, population(30, 0, 12, 12), "label", splitter=LeaveOneOut(), n_jobs=1)
    assert found.metrics["auc"] <= 0.5
    assert not found.beats_chance


@pytest.mark.parametrize("pipeline", ["radial-svm", SVC(class_weight="balanced")])
def test_two_groups_of_unlike_prevalence_do_not_make_noise_a_signal(pipeline):
    labels, groups = np.repeat(["case", "control", "case"], [40, 50, 10]), np.arange(100) // 50
    studies = [with_columns(population(100, 0, seed, 30), label=labels, g=groups) for seed in range(6)]
    found = [gf.evaluate(pipeline, data, "label", group="g", n_jobs=1) for data in studies]
    assert np.mean([one.metrics["auc"] for one in found]) < 0.56
    assert not any(one.beats_chance for one in found)


@pytest.mark.parametrize(
    "step", [KNeighborsClassifier(9), GridSearchCV(SVC(), {"C": [1]}, cv=list(KFold(2).split(range(10))))]
)
def test_a_classifier_that_no_inner_fold_can_fit_keeps_its_own_calls_and_says_so(step):
    model = gf.train(step, with_columns(population(10, 1, 0, 12), label=["case", "control"] * 5), "label")
    assert model.rule.name == "predictor"
    assert "not calibrated" in model.outputs()[-1].text


def test_sites_that_differ_in_prevalence_hide_no_signal():
    data = population(240, 0.5, 13, 30)
    site = np.repeat([0, 1, 2, 0, 1, 2], [70, 40, 10, 10, 40, 70])
    found = gf.evaluate("signature", with_columns(data, site=site), "label", split_column="site")
    assert found.metrics["auc"] > 0.65
