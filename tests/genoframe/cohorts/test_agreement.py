"""Cohorts must write the outcome alike, and `recode` states each one's own labels and unit."""

import numpy as np
import pytest

import genoframe as gf
from genoframe.cli import run
from genoframe.study.preparation import prepare
from support import with_columns

SURVIVAL = {"target": "time", "event": "status"}


def cohort(name, labels=(0, 1), codes=(0, 1), unit=1.0, hazard=1.0, follow=1.0, n=60):
    rng = np.random.default_rng(list(name.encode()))
    signal = rng.normal(size=n)
    X = np.linspace(5, 11, 40) + rng.normal(0, 0.5, (n, 40))
    X[:, :8] += signal[:, None]
    times, ends = rng.exponential(40 / hazard * np.exp(-0.8 * signal)), follow * rng.uniform(20, 120, n)
    samples = {
        "sample_id": [f"{name}{row:03}" for row in range(n)],
        "label": [labels[rank * len(labels) // n] for rank in signal.argsort().argsort()],
        "status": [codes[int(has_event)] for has_event in times <= ends],
        "time": np.minimum(times, ends) * unit,
        "weight": (70 + 12 * signal) * unit,
    }
    return gf.Dataset(X, samples, [f"G{column}" for column in range(40)])


def study(first, second, **keywords):
    data = gf.concat({"a": cohort("a", **first), "b": cohort("b", **second)})
    return prepare([gf.recipe("signature")], data, gf.Settings.of(**{"cohort": "study"} | keywords))


@pytest.mark.parametrize("keywords", [{}, {"cohort": None}, {"cohort": None, "group": "study"}, {"positive": "first"}])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((0, 1), (1, 2)),
        ((0, 1), ("no", "yes")),
        (("control", "case"), ("normal", "tumour")),
        (("control", "case"), ("control", "tumour")),
        ((0, 1, 2), (1, 2, 3)),
        ((False, True), (1, 2)),
    ],
)
def test_other_labels_stop_until_they_are_stated(first, second, keywords):
    if "positive" in keywords:
        keywords = {"positive": first[1]}
    with pytest.raises(gf.GenoframeError, match=r"differ in their values of 'label'.* in a; .* in b.*--recode label@"):
        study({"labels": first}, {"labels": second}, target="label", **keywords)
    changes = ",".join(f"{old}={new}" for old, new in zip(second, first, strict=True))
    stated = study({"labels": first}, {"labels": second}, target="label", recode=f"label@b:{changes}", **keywords)
    alike = study({"labels": first}, {"labels": first}, target="label", **keywords)
    assert stated.outcome == alike.outcome
    np.testing.assert_array_equal(stated.y, alike.y)


@pytest.mark.parametrize(
    ("first", "second", "keywords", "n_classes"),
    [
        ((0, 1), (1,), {}, 2),
        (("A", "B", "C"), ("A", "C"), {}, 3),
        (("healthy", "case"), ("latent", "case"), {"positive": "case"}, 2),
        (("A", "B"), ("B", "C"), {"recode": "none"}, 3),
    ],
)
def test_a_cohort_may_lack_a_class(first, second, keywords, n_classes):
    assert len(study({"labels": first}, {"labels": second}, target="label", **keywords).outcome.labels) == n_classes


@pytest.mark.parametrize("event", ["status", "status=1"])
@pytest.mark.parametrize("codes", [(1, 2), ("A", "D")])
def test_other_event_codes_stop_until_they_are_stated(codes, event):
    with pytest.raises(gf.GenoframeError, match=r"0, 1 in a; .* in b.*--recode status@b:"):
        study({}, {"codes": codes}, target="time", event=event)
    stated = study({}, {"codes": codes}, target="time", event=event, recode=f"status@b:{codes[0]}=0,{codes[1]}=1")
    np.testing.assert_array_equal(stated.y, study({}, {}, **SURVIVAL).y)


def test_event_words_need_not_be_the_same_unless_only_some_are_named():
    words = {"codes": ("Alive", "Dead")}
    for event in ("status", "status=1,Dead"):
        np.testing.assert_array_equal(study({}, words, target="time", event=event).y, study({}, {}, **SURVIVAL).y)
    with pytest.raises(gf.GenoframeError, match="differ in their values"):
        study({}, words, target="time", event="status=Dead")


@pytest.mark.parametrize(("unit", "change"), [(365.25 / 12, "days=months"), (1 / 12, "years=months"), (10, "/10")])
def test_another_unit_of_time_stops_until_it_is_stated(unit, change):
    with pytest.raises(gf.GenoframeError, match=r"may differ in unit.*--recode time@"):
        study({}, {"unit": unit}, **SURVIVAL)
    stated = study({}, {"unit": unit}, **SURVIVAL, recode=[f"time@b:{change}"])
    np.testing.assert_allclose(stated.y["time"], study({}, {}, **SURVIVAL).y["time"])


@pytest.mark.parametrize("other", [{"follow": 0.07, "n": 200}, {"hazard": 3}, {"hazard": 0.02}])
def test_another_follow_up_or_prognosis_is_no_other_unit(other):
    assert len(study({}, other, **SURVIVAL).roles.cohorts) == 2


@pytest.mark.parametrize("unit", [1000, 0.01, 2.54])
def test_a_number_in_another_unit_stops_until_it_is_stated(unit):
    with pytest.raises(gf.GenoframeError, match="may differ in unit"):
        study({}, {"unit": unit}, target="weight")
    stated = study({}, {"unit": unit}, target="weight", recode=f"weight@b:/{unit}")
    np.testing.assert_allclose(stated.y, study({}, {}, target="weight").y)
    assert len(study({}, {"unit": unit}, target="weight", recode="none").y) == 120


def test_cohorts_may_differ_in_their_mean():
    heavy = cohort("b")
    data = gf.concat([cohort("a"), with_columns(heavy, weight=heavy.column("weight").to_numpy() + 150)])
    assert gf.train("signature", data, "weight", cohort="study").provenance["n_samples"] == 120


@pytest.mark.parametrize(
    ("recode", "message"),
    [
        ("label@c:1=0", "cohort 'c'"),
        ("lable@b:1=0", "no column 'lable'"),
        ("label@b:7=0", "has only 0, 1"),
        ("label:1=0", "cannot read"),
        ("label@b:1=0,1=1", "twice"),
        ("weight@b:/10", "outcome's columns"),
    ],
)
def test_a_mistaken_recoding_is_refused(recode, message):
    with pytest.raises(gf.GenoframeError, match=message):
        study({}, {}, target="label", recode=recode)


def test_new_samples_are_held_to_the_training_terms(tmp_path):
    days = {"unit": 365.25 / 12, "codes": (1, 2)}
    pooled = gf.concat({"a": cohort("a"), "b": cohort("b", **days)})
    recode = ["time@b:days=months", "status@b:1=0,2=1"]
    gf.train("signature", pooled, **SURVIVAL, cohort="study", horizon=36, recode=recode).save(tmp_path / "model.gfm")
    model = gf.load(tmp_path / "model.gfm")
    expected, new = pytest.approx(model.score(cohort("new")).metrics), cohort("new", unit=365.25 / 12)

    as_b, converted = (with_columns(cohort("new", **own), study=["b"] * 60) for own in (days, {}))
    assert model.score(as_b).metrics == pytest.approx(model.score(converted, recode="time:x1,status:1=1").metrics)
    assert model.score(new, recode="time:days=months").metrics == expected
    assert gf.validate(model, {"x": new}, recode="time@x:days=months").metrics == expected
    assert model.adapt(new, "time", recode="time:days=months").adaptation.n_outcomes == 60

    unscored = model.score(new)
    assert (unscored.n_called, unscored.metrics) == (60, {})
    with pytest.raises(gf.GenoframeError, match=r"cohort y.*training unit.*--recode time@y:"):
        gf.validate(model, {"x": cohort("x"), "y": new})
    with pytest.raises(gf.GenoframeError, match="differ in their values of 'status'"):
        gf.validate(model, {"x": cohort("x"), "y": cohort("y", codes=(1, 2))}, event="status=1")


@pytest.mark.parametrize(
    ("target", "other", "recode"),
    [("label", {"labels": (1, 2)}, "label:1=0,2=1"), ("weight", {"unit": 1000}, "weight:/1000")],
)
def test_validation_stops_at_other_labels_or_another_unit(target, other, recode):
    model = gf.train("signature", cohort("a"), target)
    with pytest.raises(gf.GenoframeError, match=f"--recode {target}:"):
        gf.validate(model, cohort("new", **other))
    stated = gf.validate(model, cohort("new", **other), recode=recode)
    assert stated.metrics == pytest.approx(gf.validate(model, cohort("new")).metrics)


@pytest.mark.slow
@pytest.mark.parametrize("files", [["a.tsv", "b.tsv"], ["both.tsv", "--cohort", "site"]])
def test_the_command_stops_and_takes_the_statement(files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cohorts = {"a": cohort("a"), "b": cohort("b", codes=(1, 2), unit=1 / 12)}
    for name, data in (cohorts | {"both": gf.concat(cohorts, "site")}).items():
        gf.write_table(data.to_arrow().drop_columns(["label", "weight"]), f"{name}.tsv")
    command = ["train", *files, "--target", "time", "--event", "status", "--folds", "0", "--jobs", "1", "--out", "o"]
    for shown, stated in (("status@b:", "status@b:1=0,2=1"), ("time@", "time@b:years=months")):
        assert run(command) != 0
        assert shown in capsys.readouterr().err
        command += ["--recode", stated]
    assert run(command) == 0
    assert gf.load("o/model.gfm").outcome.median_time == pytest.approx(study({}, {}, **SURVIVAL).outcome.median_time)
    gf.write_table(cohort("new", codes=(1, 2), unit=1 / 12).to_arrow().drop_columns(["label", "weight"]), "new.tsv")
    check = ["validate", "o/model.gfm", "new.tsv", "--out", "v"]
    assert run([*check, "--recode", "status:1=0,2=1"]) != 0
    assert run([*check, "--recode", "status:1=0,2=1,time:years=months"]) == 0


def test_a_score_from_0_beside_one_from_1_stops_until_it_is_stated():
    scores = {"labels": range(5)}, {"labels": range(1, 6)}
    with pytest.raises(gf.GenoframeError, match="from 0 to 4 in the cohort a, and from 1 to 5 in b"):
        study(*scores, target="label", outcome="number")
    assert study(*scores, target="label", outcome="number", recode="label@b:1=0,2=1,3=2,4=3,5=4").y.max() == 4
    assert study(scores[0], {"labels": range(1, 5)}, target="label", outcome="number").y.max() == 4


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("status", {}, {"codes": (1, 2)}),
        ("status", {}, {"codes": "FM"}),
        ("status", {"codes": "FM"}, {"codes": ("female", "male")}),
        ("weight", {}, {"unit": 1000}),
    ],
)
def test_a_covariate_in_other_codes_or_units_stops(name, first, second):
    with pytest.raises(gf.GenoframeError, match=f"covariate '{name}' .*--recode {name}:none"):
        study(first, second, target="label", covariates=name)
    assert len(study(first, second, target="label", covariates=name, recode=f"{name}:none").y) == 120
    with pytest.raises(gf.GenoframeError, match="differ in their values of 'label'"):
        study(first, second | {"labels": (1, 2)}, target="label", covariates=name, recode=f"{name}:none")


@pytest.mark.parametrize(
    ("first", "second"), [("ABC", "BCD"), ("AB", "C"), ((1, 2, 3), (2, 3, 4)), ("ABCDEFG", "HIJKLMN")]
)
def test_cohorts_may_have_levels_of_their_own(first, second):
    assert len(study({"labels": first}, {"labels": second}, target="weight", covariates="label").y) == 120


@pytest.mark.slow
def test_a_few_times_are_no_evidence_of_another_unit():
    outcome, times = study({}, {}, **SURVIVAL).outcome, study({"n": 2000}, {"n": 2000}, **SURVIVAL).y
    few = times[np.argsort(times["time"])[250::500]]
    for unit, n_copies, is_doubted in ((6, 1, False), (6, 20, True), (12, 1, True)):
        y = np.tile(few, n_copies)
        y["time"] *= unit
        y["event"] = np.arange(len(y)) % 3 > 0
        assert (outcome.unit_ratio(y) != 1) == is_doubted
