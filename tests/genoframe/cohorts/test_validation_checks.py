"""`validate` makes the checks of training, and knows the training people."""

import json
import tomllib
import zipfile

import numpy as np
import pytest

import genoframe as gf
from genoframe.cli import run
from support import dataset, population, said, with_columns


def people(seed, n=60, p=400):
    return np.random.default_rng(seed).normal(size=(n, p))


def measured(values, seed, prefix="S", noise=0.4):
    """No feature is related to the label."""
    n, p = values.shape
    X = np.random.default_rng(p).normal(8, 1.5, p) + values + np.random.default_rng((seed, 1)).normal(0, noise, (n, p))
    return gf.Dataset(X, {"sample_id": [f"{prefix}{row}" for row in range(n)], "label": ["case", "control"] * (n // 2)})


def z_scores(data):
    return with_columns(data, (data.X - data.X.mean(axis=0)) / data.X.std(axis=0))


@pytest.fixture(scope="module")
def noise_model():
    return gf.train("signature", measured(people(0), 0), "label")


@pytest.fixture(scope="module")
def good_model():
    return gf.train("signature", population(80, 1.5, 0), "label")


@pytest.mark.parametrize(
    "again",
    [
        lambda model: measured(people(0), 1),
        lambda model: measured(people(0), 1, "GSM"),
        lambda model: z_scores(measured(people(0), 1, "GSM")),
        lambda model: with_columns(data := measured(people(0), 1, "GSM"), 2**data.X * np.arange(1, 61)[:, None]),
        lambda model: measured(people(0), 1).take(features=model.signature_columns),
        lambda model: measured(np.r_[people(0)[:30], people(1, 30)], 1, "GSM"),
    ],
    ids=["same ids", "new ids", "rescaled", "other depths", "only the signature", "half of them"],
)
def test_the_training_people_do_not_certify_noise(noise_model, again):
    with pytest.raises(gf.GenoframeError, match=r"people that the model was trained on.*--new-people"):
        gf.validate(noise_model, again(noise_model))


def test_a_few_training_people_are_left_out_and_no_stranger():
    model = gf.train("ridge", measured(people(0, 60, 2400), 0), "label")
    check = gf.validate(model, measured(np.r_[people(0, 60, 2400)[:10], people(1, 70, 2400)], 1, "GSM"))
    assert check.training_samples == [f"GSM{row}" for row in range(10)]


@pytest.mark.parametrize("seed", range(1, 4))
def test_strangers_under_the_same_ids_need_no_option(noise_model, good_model, seed):
    # The second pair also lists its classes in the same order.
    for model, strangers in ((noise_model, measured(people(seed), seed)), (good_model, population(80, 1.5, seed))):
        check = gf.validate(model, strangers)
        assert not check.training_samples
        assert not any("training" in text for text in check.summary()["warnings"])


def test_the_user_can_declare_them_other_people(noise_model):
    check = gf.validate(noise_model, measured(people(0), 1, noise=0.6), new_people=True)
    assert len(check.study.y) == 60
    assert any("--new-people" in text for text in check.summary()["warnings"])


def test_an_id_alone_does_not_show_who_trained_the_model(noise_model, tmp_path):
    noise_model.save(tmp_path / "model.gfm")
    with zipfile.ZipFile(tmp_path / "model.gfm") as archive:
        assert b'"S17"' not in archive.read("model.json")
    renamed = gf.train("signature", measured(people(0), 0, "T"), "label")._recognition
    own = gf.load(tmp_path / "model.gfm")._recognition
    assert np.array_equal(own.hashes, renamed.hashes)
    assert np.array_equal(own.resemblance.imprint, renamed.resemblance.imprint)
    # Only the tally depends on the ids, and with a member's id it gives no more of their values than a mean would.
    known, signs = own.resemblance, gf.model.resemblance._signs
    guesses = [
        np.corrcoef(known.tally * signs(f"s{row}", 256), people(0)[row, known.tallied])[0, 1] for row in range(60)
    ]
    assert np.mean(guesses) < 60**-0.5
    assert 8 * len(known.imprint) <= 60 * 400 / 4


def with_batches(batch_name, effect):
    """The model has learned a shift, which in the new samples goes with the batch."""
    shift, y = np.random.default_rng(0).normal(0, effect, 150), np.arange(60) % 2
    batch = np.r_[1 - y[:4], y[4:]]
    trained = dataset(population(60, 0, 1).X + np.outer(y, shift), label=y)
    new = dataset(population(60, 0, 2).X + np.outer(batch, shift), label=y, **{batch_name: np.where(batch, "B", "A")})
    return gf.train("signature", trained, "label"), new


@pytest.mark.parametrize(("name", "options"), [("batch", {}), ("ward", {}), ("ward", {"subgroup": "ward"})])
def test_a_batch_or_an_unused_column_confounds(name, options):
    summary = gf.validate(*with_batches(name, 0.8), **options).summary()
    assert summary["verdict"]["status"] == "confounded"
    assert f"'{name}' can explain" in said(summary)
    assert [one["name"] for one in summary["checks"]["confounders"] if one["confounded"]] == [name]


def test_a_column_that_follows_or_is_a_covariate_is_no_confounder():
    model, new = with_batches("ward", 0.8)
    assert gf.validate(model, new, follows_outcome="ward").verdict.status == "signal"
    assert gf.validate(model, new, covariates="ward").verdict.status == "covariates only"


def test_a_technical_measure_confounds(good_model):
    new = population(60, 0, 1)
    brighter = with_columns(new, new.X + 1.5 * (np.arange(60) < 30)[:, None])
    summary = gf.validate(gf.published({"gene": new.feature_ids[20:25]}), brighter, "label").summary()
    assert summary["verdict"]["status"] == "confounded"
    assert "overall intensity" in summary["verdict"]["headline"]


def test_a_true_signal_survives_a_harmless_batch(good_model):
    new = with_columns(population(60, 1.5, 1), batch=["A", "B", "C"] * 20)
    assert gf.validate(good_model, new, batch="batch").verdict.status == "signal"


@pytest.mark.parametrize("column", ["patient", "tube", None])
def test_replicates_do_not_narrow_the_intervals(good_model, column):
    patients, rows = population(14, 1, 3), np.repeat(np.arange(14), 6)
    X = patients.X[rows] + np.random.default_rng(0).normal(0, 0.05, (84, 150))
    columns = {column: [f"p{row}" for row in rows]} if column else {}
    copies = dataset(X, label=patients.samples["label"].take(rows), **columns)
    once = gf.validate(good_model, patients)
    check = gf.validate(good_model, copies, group="tube" if column == "tube" else None)
    assert check.summary()["checks"]["groups"] == 14
    for name in ("auc", "sensitivity", "specificity"):
        assert np.ptp(check.intervals[name]) == pytest.approx(np.ptp(once.intervals[name]), abs=0.06)
    widths = [np.subtract(*one.effects.cohorts["new"][:0:-1]).mean() for one in (once, check)]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("label", "rate"), [("case", "sensitivity"), ("control", "specificity")])
def test_one_class_gets_its_rate(good_model, label, rate, tmp_path):
    check = gf.validate(good_model, population(80, 1.5, 1).where({"label": [label]}))
    assert check.metrics[rate] > 0.8
    assert check.verdict.status == "not validated"
    assert f"{rate} could be tested: it is {check.describe(rate)}" in check.verdict.headline
    assert check.write(tmp_path)


def test_a_failed_test_is_called_failed(good_model):
    no_effect, reversed_effect = population(80, 0, 1), population(80, -1.5, 1)
    for data, words in (
        (no_effect, "does not predict"),
        (reversed_effect, "wrong way round"),
        (no_effect.where({"label": ["case"]}), "sensitivity is"),
    ):
        verdict = gf.validate(good_model, data).verdict
        assert verdict.status == "nothing"
        assert "failed this test" in verdict.headline
        assert words in verdict.headline


def test_a_threshold_that_misses_its_aim_is_called_failed():
    model = gf.train("signature", population(80, 2.5, 0), "label", threshold="sensitivity=0.9")
    verdict = gf.validate(model, population(120, 0.9, 1)).verdict
    assert verdict.status == "signal"
    assert "its locked threshold failed: its sensitivity" in verdict.headline


@pytest.mark.slow
def test_the_plan_is_written_and_repeats_the_run(good_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good_model.save("model.gfm")
    new = with_columns(population(40, 1.5, 1), patient=[f"p{row // 2}" for row in range(40)], sex=["F", "M"] * 20)
    gf.write_table(new.samples, "sheet.csv")
    gf.Dataset(new.X, new.samples.select([0]), new.features).save("new.parquet")
    assert (
        run(
            [
                "validate",
                "model.gfm",
                "new.parquet",
                "--samples",
                "sheet.csv",
                "--subgroup",
                "sex",
                "--metric",
                "f1",
                "--out",
                "a",
            ]
        )
        == 0
    )
    plan = tomllib.loads((tmp_path / "a/study.toml").read_text())
    assert (plan["model"], plan["samples"], plan["subgroup"]) == ("../model.gfm", ["../sheet.csv"], ["sex"])
    assert plan["sha256"].keys() == {"../model.gfm", "../new.parquet", "../sheet.csv"}
    assert run(["validate", "--plan", "a/study.toml", "--out", "b"]) == 0
    first, second = (json.loads((tmp_path / name / "summary.json").read_text()) for name in "ab")
    assert "groups by 'patient'" in [row["subject"] for row in first["decisions"]]
    assert [first[key] for key in ("intervals", "subgroups")] == [second[key] for key in ("intervals", "subgroups")]


@pytest.mark.parametrize(
    "keywords",
    [{"positive": "control"}, {"outcome": "number"}, {"horizon": "3"}, {"folds": "3"}, {"batch": "absent"}],
    ids=str,
)
def test_a_keyword_that_cannot_be_used_is_refused(good_model, keywords):
    with pytest.raises(gf.GenoframeError, match=next(iter(keywords)).replace("batch", "absent")):
        gf.validate(good_model, population(20, 1, 1), **keywords)


def test_one_of_several_classes_that_is_never_recognised_fails():
    rng, codes = np.random.default_rng(0), np.arange(90) % 3
    X = 8 + rng.normal(size=(90, 60)) + 2 * np.eye(3)[codes].repeat(20, axis=1) * (np.arange(60) % 4 == 0)
    model = gf.train("signature", dataset(X[:45], label=np.array(list("abc"))[codes[:45]]), "label")
    new = X[45:][codes[45:] == 2]
    assert gf.validate(model, dataset(new, label=["c"] * 15)).verdict.status == "not validated"
    assert "failed this test" in gf.validate(model, dataset(new, label=["a"] * 15)).verdict.headline


def test_numbers_that_are_only_in_the_right_order_are_said_to_be_off():
    model, new = gf.train("signature", population(80, 3, 0, number=True), "label"), population(60, 3, 1, number=True)
    assert "R squared" not in gf.validate(model, new).verdict.headline
    verdict = gf.validate(model, with_columns(new, label=np.array(new.samples["label"]) + 1.5)).verdict
    assert verdict.status == "signal"
    assert "further off than their mean" in verdict.headline
