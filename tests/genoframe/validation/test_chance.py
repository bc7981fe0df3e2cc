from dataclasses import replace

import numpy as np
import pytest
from verdict_designs import LDA, batches, shifted, with_covariate

import genoframe as gf
from genoframe.report.verdict import verdict
from genoframe.stats.permutation import PermutationTest, covariate_strata, donors
from genoframe.validation import chance
from support import dataset, said

QUICK = {"repeats": 1, "folds": 3, "n_jobs": 1}


def small(seed, effect, n_samples=24):
    return shifted(np.random.default_rng(seed), n_samples, effect, 60)


def first_in_doubt(draw):
    """A study whose intervals leave doubt, with the lowest limit near chance."""
    for seed in range(60):
        found = gf.evaluate(LDA(), data := draw(seed), "y", permutations=0, **QUICK)
        estimate, least = found.lead
        if chance.is_in_doubt(found) and least > -estimate / 6:
            return data
    raise AssertionError("No study was in doubt.")


@pytest.mark.slow
def test_a_signal_with_a_wide_interval_is_found_and_said_plainly():
    data = first_in_doubt(lambda seed: small(seed, 0.7))
    analysis = gf.analyze(LDA(), data, "y", **QUICK)
    summary, test = analysis.summary(), analysis.evaluation.permutation
    assert summary["intervals"]["auc"][0] <= 0.5
    assert summary["verdict"]["status"] == "signal"
    assert "how much better is uncertain" in said(summary)
    assert "interval still reaches chance" in said(summary)
    assert "Besag" in analysis.methods.validation
    stored = summary["validation"]["permutation"]
    assert stored["observed"] == summary["metrics"]["auc"]
    assert stored["p_value"] == (1 + np.sum(np.array(stored["shuffled"]) >= stored["observed"])) / 50 == test.p_value
    assert gf.analyze(LDA(), data, "y", permutations=0, **QUICK).summary()["verdict"]["status"] == "nothing"


@pytest.mark.parametrize("effect", [0, 3])
def test_no_shuffle_is_run_on_plain_noise_or_a_clear_signal(effect):
    assert gf.evaluate(LDA(), small(0, effect), "y", **QUICK).permutation is None


def test_a_large_study_is_not_shuffled(monkeypatch):
    monkeypatch.setattr(chance, "is_in_doubt", lambda _: True)
    assert gf.evaluate(LDA(), small(0, 0, chance.MOST_SAMPLES + 1), "y", **QUICK).permutation is None


def test_the_test_stops_early_at_the_same_shuffle_however_it_is_shared_out(monkeypatch):
    monkeypatch.setattr(chance, "is_in_doubt", lambda _: True)
    reports, tests = [], []
    for size, n_jobs in ((1, 1), (7, 2)):
        monkeypatch.setattr(chance, "BATCH_SIZE", size)
        settings = QUICK | {"n_jobs": n_jobs, "progress": lambda *report: reports.append(report)}
        tests.append(gf.evaluate(LDA(), small(0, 0), "y", **settings).permutation)
    assert tests[0].shuffled.tolist() == tests[1].shuffled.tolist()
    assert tests[0].n_as_good == 2
    assert len(tests[0].shuffled) < 20
    assert reports[-1][1] == reports[-1][2]


def test_a_shuffle_that_cannot_be_validated_leaves_the_verdict_to_the_intervals(monkeypatch):
    def halves(strata):
        if strata[::2].sum() != 5:
            raise gf.GenoframeError("These halves are uneven.")
        return [(np.arange(0, 20, 2), np.arange(1, 20, 2))]

    monkeypatch.setattr(chance, "is_in_doubt", lambda _: True)
    monkeypatch.setattr(chance, "ENOUGH_AS_GOOD", 50)
    data = dataset(small(0, 0, 20).X, y=np.arange(20) // 10, patient=np.arange(20))
    found = gf.evaluate(LDA(), data, "y", splitter=halves, group="patient", n_jobs=1)
    assert found.permutation is None
    assert any(note.warning and "halves are uneven" in note.text for note in found.notes)


def test_the_sequential_test_never_rejects_after_stopping():
    scores = np.r_[np.zeros(chance.MOST_SHUFFLES - 2), 1, 1]
    assert not PermutationTest("auc", 0.5, scores).rejects
    assert PermutationTest("auc", 0.5, np.r_[0, scores[:-1]]).rejects


@pytest.mark.slow
def test_with_covariates_the_test_is_of_partial_r_and_decides_what_the_features_add(monkeypatch):
    monkeypatch.setattr(chance, "is_in_doubt", lambda _: True)
    monkeypatch.setattr(chance, "MOST_SHUFFLES", 19)
    data = with_covariate(np.random.default_rng(0), 60, effect=1)
    found = gf.evaluate(LDA(), data, "y", covariates="z", **QUICK)
    test = found.permutation
    assert (test.metric, test.observed, test.p_value) == ("partial_r", pytest.approx(found.partial_r[0]), 0.05)
    found.partial_r = (test.observed, -0.1, 1)
    assert verdict(found, "y").status == "signal"
    found.permutations = {"partial_r": replace(test, shuffled=np.ones(2))}
    assert verdict(found, "y").status == "covariates only"


def test_shuffles_keep_what_the_covariates_predict():
    data = with_covariate(np.random.default_rng(0), 60)
    tests = gf.evaluate(LDA(), data, "y", covariates="z", permutations=6, **QUICK).permutations
    assert tests["auc"].shuffled.mean() > 0.7
    assert abs(tests["partial_r"].shuffled.mean()) < 0.2


def test_shuffles_keep_what_cohorts_predict_and_test_the_adapted_model_too():
    data = batches(np.random.default_rng(0), 60, (0.25, 0.5, 0.75))
    found = gf.evaluate("signature", data, "y", cohort="batch", permutations=2, n_jobs=1)
    assert "cohorts" in found.permutation.within
    assert found.permutation is found.adapted.permutation
    assert found.permutation.observed == found.adapted.metrics["auc"]


def test_a_comparison_sets_its_best_against_the_best_of_each_shuffle():
    found = gf.compare({"a": LDA(), "b": gf.create("lda")}, small(0, 0.5), "y", permutations=3, **QUICK)
    own = [one.permutation for one in found.evaluations.values()]
    assert found.nested.permutation.observed == max(test.observed for test in own)
    assert found.nested.permutation.shuffled.tolist() == np.max([test.shuffled for test in own], axis=0).tolist()
    assert "the best AUC among the recipes" in found.methods.validation


def test_groups_that_span_strata_keep_each_outcome_in_its_stratum():
    rng = np.random.default_rng(0)
    y, groups, strata = rng.normal(size=48), np.arange(48) // 4, rng.integers(0, 2, 48)
    for _ in range(10):
        order = donors(y, groups, strata, rng)
        assert sorted(order) == list(range(48))
        assert (strata[order] == strata).all()
        assert not np.ptp(groups[order].reshape(12, 4), axis=1).any()
        assert (order != np.arange(48)).mean() > 0.5


def test_covariate_strata_are_exact_for_few_values_and_follow_the_prediction_for_many():
    rng = np.random.default_rng(0)
    rare = (np.arange(100) >= 3) * 1.0
    assert covariate_strata(rng.normal(size=100), rare[:, None]).tolist() == rare.tolist()
    Z = rng.normal(size=(100, 3))
    strata = covariate_strata(Z[:, 1], Z)
    assert np.bincount(strata).tolist() == [10] * 10
    assert abs(np.corrcoef(strata, Z[:, 1])[0, 1]) > 0.9


def test_a_batch_that_decides_the_outcome_leaves_nothing_to_shuffle():
    data = small(0, 2)
    data = dataset(data.X, y=data.column("y"), batch=[f"b{row % 2}" for row in range(24)])
    found = gf.evaluate(LDA(), data, "y", batch="batch", permutations=19, **QUICK)
    assert not found.permutation.rejects
    assert verdict(found, "y").status != "signal"
