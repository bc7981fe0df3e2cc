"""What adapting cannot learn it keeps, and a model that failed its validation says so."""

import logging

import numpy as np
import pytest
from scipy.special import logit

import genoframe as gf
from genoframe.stats.mixture import Trained, infer


def chances(model, data):
    return model.predict(data)["probability_case"].to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("laboratory", [None, 1])
def test_a_model_of_noise_keeps_the_training_share(cohort, seed, laboratory):
    model = gf.train("signature", cohort(seed, 70, None, (0.7, 0.3), 300, effect=0), "label")
    new = cohort(10 + seed, 150, laboratory, n_features=300, effect=0)
    here = model.adapt(new)
    low, high = here.adaptation.intervals["case"]
    assert low < 0.1 < 0.9 < high
    assert here.adaptation.prevalence["case"] == pytest.approx(0.3, abs=0.15)
    assert chances(here, new).mean() == pytest.approx(0.3, abs=0.15)
    assert any("give --prevalence" in note.text and note.warning for note in here.adaptation.notes)


NOISE = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: (rng.gamma(6, size=n) - 6) / np.sqrt(6),
    "long tails": lambda rng, n: rng.standard_t(6, n) / np.sqrt(1.5),
}


def covers(rng, separation, share, n_samples, noise):
    y = (np.arange(n_samples) < share * n_samples).astype(int)
    # Training saw the separation with an error, and the laboratory has another.
    trained = Trained(60, 0.4, 0.0, separation + rng.normal(0, 0.26), 1.0)
    scores = separation * rng.uniform(0.5, 1.1) * (y - 0.5) + NOISE[noise](rng, n_samples)
    error = rng.choice([0, 0.5, 2])
    low, high = infer(scores, trained, scores.mean() + rng.normal(0, error), error, np.full(n_samples, -1)).limits
    return low <= y.mean() <= high, high - low


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("separation", [0, 1, 2.5, 5])
def test_the_limits_hold(separation, noise):
    rng = np.random.default_rng(0)
    designs = [(share, n) for share in (0, 0.1, 0.5, 0.85, 1) for n in (12, 40, 300)] * 5
    held, widths = np.mean([covers(rng, separation, share, n, noise) for share, n in designs], axis=0)
    assert held >= 0.92
    assert widths < 0.5 or separation < 5


def test_scores_that_are_all_alike_say_nothing():
    found = infer(np.zeros(20), Trained(50, 0.3, 0.0, 0.0, 0.0), 0.0, 0.0, np.full(20, -1))
    assert found.limits == (0, 1)
    assert found.likely[0] < 0.3 < found.likely[1]


def censored(seed, offset=0.0, share=0.5):
    """Six markers that are mostly below the limit of detection in controls."""
    rng, y = np.random.default_rng(seed), np.arange(80) < share * 80
    level = np.r_[np.full(6, 17.2), np.random.default_rng(0).normal(21, 1, 94)]
    logs = level + rng.normal(0, 0.6, (80, 100)) + (y[:, None] - 0.5) * (np.arange(100) < 6)
    X = np.where(logs < 17.5, np.nan, 2 ** (logs + rng.normal(0, offset, 100)))
    samples = {"sample_id": [f"s{seed}-{row}" for row in range(80)], "label": np.where(y, "case", "control")}
    return gf.Dataset(X, samples, {"feature_id": [f"p{column}" for column in range(100)]})


@pytest.mark.parametrize("offset", [0, 0.7])
def test_values_below_detection_keep_their_meaning(offset, tmp_path):
    model = gf.train("signature", censored(1), "label", missing_values="low")
    model.adapt(new := censored(2, offset)).save(tmp_path / "lab.gfm")
    here = gf.load(tmp_path / "lab.gfm")
    assert here.adaptation.shifted == bool(offset)
    assert here.score(new).metrics["auc"] > 0.93
    assert here.score(new).metrics["accuracy"] > 0.85
    assert not model.adapt(censored(3, offset, share=0)).adaptation.lost_features


def test_values_missing_at_random_count_as_the_laboratorys_mean(model, cohort, changed):
    new = cohort(1, 80, 1, noise=2)
    gaps = changed(new, np.where(np.random.default_rng(0).random(new.X.shape) < 0.05, np.nan, new.X))
    assert model.adapt(gaps).score(gaps).metrics["accuracy"] > 0.95


@pytest.fixture(scope="module")
def failed(cohort):
    return gf.analyze("signature", cohort(0, 40, n_features=100, effect=0), "label", folds=3, repeats=1).model


@pytest.mark.parametrize("use", ["predict", "rank", "explain", "adapt"])
def test_a_failed_model_warns_whenever_it_is_used(failed, cohort, caplog, tmp_path, use):
    new = cohort(1, 20, n_features=100)
    failed.adapt(new).save(tmp_path / "lab.gfm")
    for model in (failed, gf.load(tmp_path / "lab.gfm")):
        caplog.clear()
        getattr(model, use)(new)
        warnings = [record.message for record in caplog.records if record.levelno == logging.WARNING]
        assert sum("failed its validation" in text for text in warnings) == 1
        assert model.training_verdict == "nothing"


def test_results_carry_the_warning(failed, model, cohort):
    new = cohort(1, 30, n_features=100)
    for notes in (failed.score(new).notes, gf.validate(failed, new).notes):
        assert any("failed its validation" in note.text and note.warning for note in notes)
    assert "failed its validation" in repr(failed)
    assert (model.training_verdict, model.verdict_notes) == (None, [])
    passed = gf.analyze("signature", cohort(0, 40, n_features=100), "label", folds=3, repeats=1).model
    assert (passed.training_verdict, passed.verdict_notes) == ("signal", [])


def test_classes_far_apart_get_a_moderate_threshold(cohort):
    """Matching the mean probability to a share that is slightly off would put the boundary inside one class."""
    model = gf.train("signature", cohort(0, 40, n_features=100, effect=4), "label")
    for laboratory in range(1, 5):
        here = model.adapt(new := cohort(laboratory, 40, laboratory, (0.6, 0.4), 100, effect=4))
        assert 0.1 < here.rule.thresholds[1] < 0.9
        assert here.score(new).metrics["brier"] < 0.01


def test_a_shifted_panel_keeps_its_order_of_the_samples(cohort, changed):
    panel = gf.train(gf.recipe("signature", panel=True, max_genes=12), cohort(0, n_features=100, effect=0.5), "label")
    new, rng = cohort(1, 60, n_features=100, effect=0.5), np.random.default_rng(0)
    means = new.X.mean(axis=0)
    new = changed(new, means + (new.X - means) * rng.uniform(0.7, 1.3, 100) + rng.normal(0, 0.3, 100))
    here = panel.adapt(new)
    assert here.adaptation.shifted
    assert np.corrcoef(logit(chances(here, new)), logit(chances(panel, new)))[0, 1] > 0.999


def test_an_offset_is_not_taken_for_a_more_extreme_mix(cohort, changed):
    panel = gf.train(gf.recipe("signature", panel=True, max_genes=12), cohort(0, n_features=100, effect=0.3), "label")
    for seed in range(1, 9):
        new = cohort(seed, 100, n_features=100, effect=0.3)
        new = changed(new, new.X + np.random.default_rng(seed).normal(0, 0.3, 100))
        assert abs(chances(panel.adapt(new), new).mean() - 0.5) < abs(chances(panel, new).mean() - 0.5) + 0.02


def test_the_cut_moves_toward_a_class_that_is_probably_absent():
    scores, trained = np.random.default_rng(0).normal(size=60), Trained(100, 0.5, 0.0, 2.0, 1.0)
    low, even, high = (infer(scores, trained, level, 0.5, np.full(60, -1)) for level in (-1.5, 0, 1.5))
    assert low.cut > low.middle + 0.5
    assert high.cut < high.middle - 0.5
    assert even.cut == pytest.approx(even.middle, abs=0.15)
