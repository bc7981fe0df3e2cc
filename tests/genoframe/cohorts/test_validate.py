import json

import numpy as np
import pytest

import genoframe as gf
from genoframe.cli import run


def test_locked_and_adapted_side_by_side(model, cohort, tmp_path):
    check = gf.validate(model, new := cohort(1, 80, 1))
    assert check.metrics == pytest.approx(model.score(new).metrics)
    assert check.intervals == model.score(new).intervals
    assert check.adapted.metrics == pytest.approx(model.adapt(new).score(new).metrics)
    assert {"roc", "calibration", "forest"} <= check.figures.keys()
    assert {"report.html", "summary.json", "predictions.tsv"} <= {path.name for path in check.write(tmp_path)}
    assert json.loads((tmp_path / "summary.json").read_text())["verdict"]["status"] == "signal"


def test_training_samples_are_named_and_not_scored(model, cohort):
    mixed = gf.concat([cohort(1, 30), cohort(0, 120).take([3, 4])])
    ids = [f"new{row:02}" for row in range(32)]
    fewer = np.union1d(model.signature_columns, np.arange(900))
    check = gf.validate(
        model, gf.Dataset(mixed.X, mixed.samples.set_column(0, "sample_id", [ids]), mixed.features).take(features=fewer)
    )
    assert check.training_samples == ids[30:]
    assert check.cohorts["new"].n_samples == 30


def test_lost_effects_are_named(model, cohort, changed):
    new, (dead, turned, absent) = cohort(1, 150), model.signature_columns[:3]
    X = new.X.copy()
    X[:, dead], X[:, turned], X[:, absent] = np.sort(X[:, dead]), 2 * X[:, turned].mean() - X[:, turned], np.nan
    fates = {row["feature_id"]: row["fate"] for row in gf.validate(model, changed(new, X)).lost_features.to_pylist()}
    assert [fates[f"g{column:04}"] for column in (dead, turned, absent)] == ["lost", "reversed", "not measured"]


def test_cohorts_that_the_locked_or_the_adapted_model_cannot_take(model, cohort, changed):
    new = cohort(1, 60, 1)
    lacking = cohort(2, 60, 2).take(features=np.setdiff1d(np.arange(1200), model.signature_columns[::3]))
    check = gf.validate(
        model, {"ratios": changed(new, new.X - new.X.mean(axis=0)), "lacking": lacking, "small": cohort(3, 6)}
    )
    assert [found.n_called for found in check.cohorts.values()] == [0, 0, 6]
    assert check.cohorts["ratios"].locked.metrics["auc"] == 0.5
    assert check.cohorts["small"].adapted is None
    assert check.adapted.metrics["auc"] > 0.95
    assert "once it is adapted" in gf.validate(model, lacking).summary()["verdict"]["headline"]
    assert len(check.predictions) == 126


def test_no_effect_is_no_signal(model, cohort):
    assert gf.validate(model, cohort(1, 80, 1, effect=0)).summary()["verdict"]["status"] == "nothing"


@pytest.mark.slow
@pytest.mark.parametrize("mix", [None, (0.4, 0.3, 0.3)])
def test_regression_and_several_classes(cohort, mix, tmp_path):
    check = gf.validate(gf.train("signature", cohort(0, 90, None, mix, 300), "label"), cohort(1, 60, 1, mix, 300))
    assert check.adapted.metrics["auc" if mix else "r"] > 0.8
    assert check.write(tmp_path)


@pytest.mark.slow
def test_the_commands(cohort, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("duke", "unc", "lab", "later")):
        cohort(seed, 40, min(seed, 2), n_features=300).save(f"{name}.parquet")

    def said(command):
        capsys.readouterr()
        assert run([*command.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    trained = said("train duke.parquet unc.parquet --target label --out run")
    assert list(trained["validation"]["cohorts"]) == ["duke", "unc"]
    assert said("adapt run/model.gfm lab.parquet --prevalence 50% --out lab.gfm")["prevalence"]["case"] == 0.5
    assert said("predict lab.gfm later.parquet --out calls.tsv")["metrics"]["accuracy"] > 0.85
    assert list(said("validate run/model.gfm lab.parquet later.parquet --out check")["cohorts"]) == ["lab", "later"]
    for command in (
        "adapt run/model.gfm lab.parquet --out lab.gfm",
        "adapt run/model.gfm lab.parquet --out run/model.gfm --force",
        "adapt run/model.gfm lab.parquet --out new.gfm --prevalence many",
        "validate run/model.gfm lab.parquet --out run",
        "train duke.parquet duke.parquet --target label --out twice",
    ):
        assert run(command.split()) == 2


@pytest.mark.slow
@pytest.mark.parametrize("n_features", [80, 1200])
@pytest.mark.parametrize("change", [lambda X: X.round(3), lambda X: 3 * 2**X])
def test_training_samples_are_known_in_another_form(cohort, changed, n_features, change):
    model = gf.train("signature", noise := cohort(0, n_features=n_features, effect=0), "label")
    check = gf.validate(model, gf.concat([changed(noise, change(noise.X)), cohort(1, 400, n_features=n_features)]))
    assert check.training_samples == noise.sample_ids


def test_a_model_that_cannot_know_its_samples_says_so(cohort):
    check = gf.validate(gf.train("signature", data := cohort(0, n_features=5), "label"), data)
    assert any("recognise its training samples" in text for text in check.summary()["warnings"])
    assert check.predictions["in_training"].null_count == 80
