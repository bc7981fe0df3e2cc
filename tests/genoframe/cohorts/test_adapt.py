import numpy as np
import pytest

import genoframe as gf


def chances(model, data):
    return model.predict(data)["probability_case"].to_numpy(zero_copy_only=False)


def accuracy(model, data):
    return np.mean(np.array(model.predict(data)["prediction"].to_pylist()) == data.samples["label"].to_pylist())


@pytest.mark.slow
def test_it_makes_a_frozen_model_for_later_samples(model, cohort, tmp_path):
    before, gains = chances(model, later := cohort(2, 200, 1, noise=1.5)), []
    for laboratory in range(1, 5):
        here, later = model.adapt(cohort(1, 60, laboratory, noise=1.5)), cohort(2, 200, laboratory, noise=1.5)
        gains.append(accuracy(here, later) - accuracy(model, later))
        assert accuracy(here, later) > 0.9
    assert np.mean(gains) > 0.05
    assert np.array_equal(chances(model, cohort(2, 200, 1, noise=1.5)), before, equal_nan=True)
    here.save(tmp_path / "lab.gfm")
    again = gf.load(tmp_path / "lab.gfm")
    assert again.adaptation == here.adaptation
    np.testing.assert_allclose(chances(again, later.take([7])), chances(here, later)[7], rtol=1e-5)


def test_it_reads_neither_outcomes_nor_order(model, cohort):
    new, later = cohort(1, 40, 1), cohort(2, 20, 1)
    bare = gf.Dataset(new.X, new.samples.select(["sample_id"]), new.features)
    shuffled = bare.take(np.arange(40)[::-1], np.arange(1200)[::-1])
    assert np.array_equal(chances(model.adapt(new), later), chances(model.adapt(shuffled), later))


@pytest.mark.parametrize("n", [12, 40, 300])
def test_an_unshifted_cohort_changes_nothing(model, cohort, n):
    here, later = model.adapt(cohort(n, n)), cohort(2, 50)
    assert not here.adaptation.shifted
    np.testing.assert_allclose(chances(here, later), chances(model, later), atol=1e-4)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.85, 1])
@pytest.mark.parametrize("laboratory", [None, 2])
def test_the_mix_is_inferred(model, cohort, share, laboratory):
    new = cohort(3, 80, laboratory, (1 - share, share), noise=0.3)
    here = model.adapt(new)
    low, high = here.adaptation.intervals["case"]
    assert low - 0.01 <= share <= high + 0.01
    assert here.adaptation.prevalence["case"] == pytest.approx(share, abs=0.15)
    assert accuracy(here, new) > 0.9


def test_a_known_mix_is_taken(model, cohort):
    new = cohort(3, 60, 2, (0.9, 0.1), noise=2)
    here = model.adapt(new, prevalence=0.1)
    assert here.adaptation.prevalence == pytest.approx({"control": 0.9, "case": 0.1})
    assert chances(here, new).mean() == pytest.approx(0.1, abs=0.03)
    assert np.allclose(chances(model.adapt(new, prevalence={"control": 0.9}), new), chances(here, new))
    for wrong, message in ((1.5, "prevalence"), ({"case": 0.5, "control": 0.2}, "sum to 1"), ({"ill": 0.2}, "ill")):
        with pytest.raises(gf.GenoframeError, match=message):
            model.adapt(new, prevalence=wrong)


@pytest.mark.parametrize("form", ["ratios", "z-scores", "counts"])
def test_other_kinds_of_values_are_adapted_to(model, cohort, changed, form):
    new = cohort(4, 80, 3, (0.7, 0.3))
    ratios = new.X - new.X.mean(axis=0)
    counts = np.random.default_rng(0).poisson(2.0**new.X).astype("f4")
    given = changed(new, {"ratios": ratios, "z-scores": ratios / ratios.std(axis=0), "counts": counts}[form])
    here = model.adapt(given)
    assert accuracy(here, given) > 0.9
    if form != "counts":
        assert all("adapt" in reason for reason in model.predict(given)["no_call_reason"].to_pylist())
        assert here.predict(new)["prediction"].null_count == 80


@pytest.mark.parametrize("fate", ["absent", "constant"])
def test_lost_genes_give_their_weight_to_the_others(model, cohort, changed, fate):
    new, lost = cohort(5, 100, 1), model.signature_columns[::3]
    if fate == "absent":
        new = new.take(features=np.setdiff1d(np.arange(1200), lost))
        with pytest.raises(gf.GenoframeError, match="adapt"):
            model.predict(new)
    else:
        new = changed(new, np.where(np.isin(np.arange(1200), lost), 2, new.X))
    here = model.adapt(new)
    assert here.adaptation.lost_features == sorted(f"g{column:04}" for column in lost)
    assert accuracy(here, new) > 0.9


@pytest.mark.slow
def test_outcomes_recalibrate_and_are_then_never_scored(model, cohort):
    new, later = cohort(6, 80, 1, effect=0.25), cohort(7, 300, 1, effect=0.25)
    here = model.adapt(new, target="label")
    assert here.score(later).metrics["brier"] < min(0.25, model.adapt(new).score(later).metrics["brier"] + 0.005)
    assert here.score(new).metrics == {}
    renamed = gf.Dataset(new.X, new.samples.set_column(0, "sample_id", [[f"x{n}" for n in range(80)]]), new.features)
    assert here.score(gf.concat([renamed, later])).n_scored == 300
    assert here.adapt(later).score(new).metrics == {}
    with pytest.raises(gf.GenoframeError, match="has learned from 80"):
        gf.validate(here, new)


def test_what_cannot_be_adapted_is_refused(model, cohort):
    with pytest.raises(gf.GenoframeError, match="at least 10"):
        model.adapt(cohort(1, 9, 1))
    with pytest.raises(gf.GenoframeError, match="absent or constant"):
        model.adapt(cohort(1, 30, 1).take(features=np.setdiff1d(np.arange(1200), model.signature_columns)))


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["signature", "elastic-net"])
def test_several_classes_of_which_one_is_rare(cohort, recipe):
    model = gf.train(recipe, cohort(0, 90, None, (1 / 3,) * 3, 300), "label")
    here = model.adapt(new := cohort(1, 150, 1, (0.6, 0.1, 0.3), 300))
    assert here.adaptation.prevalence == pytest.approx({"control": 0.6, "case": 0.1, "other": 0.3}, abs=0.06)
    assert accuracy(here, new) > 0.93


def test_a_forest_gains_too(cohort):
    model, new = (
        gf.train("forest", cohort(0, 90, None, (1 / 3,) * 3, 300), "label"),
        cohort(1, 150, 1, (0.1, 0.1, 0.8), 300),
    )
    assert accuracy(model.adapt(new), new) > accuracy(model, new) + 0.05


def test_regression(cohort):
    model, new = gf.train("signature", cohort(0, 120, mix=None), "label"), cohort(1, 200, 1, None, noise=2)
    assert model.adapt(new).score(new).metrics["rmse"] < 0.6
    high = new.take(new.samples["label"].to_numpy() > 0)
    assert model.adapt(high.take(slice(0, 40)), target="label").score(high).metrics["rmse"] < 0.4
    with pytest.raises(gf.GenoframeError, match="only to classification"):
        model.adapt(new, prevalence=0.5)


def test_labelled_controls_alone_leave_cases_recognisable(model, cohort):
    assert accuracy(model.adapt(cohort(3, 30, 1, (1, 0)), "label"), cohort(1, 60, 1)) > 0.9


def test_another_mix_without_a_shift_changes_no_predicted_class(cohort):
    model, new = (
        gf.train("signature", cohort(0, 120, effect=0.5), "label"),
        cohort(1, 200, None, (0.95, 0.05), effect=0.5),
    )
    for start in (model, model.adapt(cohort(2, 40, 1), prevalence=0.9)):
        here = start.adapt(new)
        assert here.predict(new)["prediction"].equals(model.predict(new)["prediction"])
        assert chances(here, new).mean() < chances(model, new).mean()


@pytest.mark.parametrize("n_features", [6, 300])
def test_recalibration_samples_are_known_after_rounding_or_without_a_gene(cohort, changed, n_features):
    model, new = (
        gf.train("signature", cohort(0, n_features=n_features), "label"),
        cohort(1, 40, 1, n_features=n_features),
    )
    here, X = model.adapt(new, "label"), new.X.round(4)
    X[:, model.signature_columns[-1]] = np.nan
    assert here.score(changed(new, X)).n_scored == 0
    assert here.score(changed(new, cohort(2, 40, 1, n_features=n_features).X)).n_scored == 40
