import json

import numpy as np
import pytest

import genoframe as gf
from genoframe.cli import run
from genoframe.testing import simulate_genotypes
from genoframe_plugins.survival import curves
from support import followed, judged, population, with_columns

RUN = {"target": "time", "event": "event", "n_jobs": 1}


def events_of(labels, name="status", event=None):
    data = with_columns(followed(60, 1, 0), **{name: labels * (60 // len(labels))})
    analysis = gf.analyze("signature", data, "time", event=event or name, folds=0)
    return analysis.study.y["event"][: len(labels)].tolist(), " ".join(note.text for note in analysis.notes)


@pytest.mark.parametrize(
    "labels",
    [
        [0, 1],
        [False, True],
        ["Alive", "Dead"],
        ["0:LIVING", "1:DECEASED"],
        ["no", "yes"],
        ["DiseaseFree", "Recurred/Progressed"],
        ["no relapse", "relapse"],
    ],
)
def test_the_event_is_read_and_the_reading_is_told(labels):
    found, notes = events_of(labels)
    assert found == [False, True]
    assert f"the event is {labels[1]}" in notes


@pytest.mark.parametrize(
    ("labels", "name"), [([1, 2], "status"), ([0, 1, 2], "status"), (["A", "D"], "status"), ([0, 1], "censored")]
)
def test_an_unclear_event_stops_until_it_is_named(labels, name):
    with pytest.raises(gf.GenoframeError, match=f"--event {name}="):
        events_of(labels, name)
    assert events_of(labels, name, f"{name}={labels[0]}")[0] == [True] + [False] * (len(labels) - 1)


def test_times_of_zero_count_and_missing_ones_are_candidates():
    data = followed(80, 1, 0)
    times, events = data.column("time").to_numpy().round(1).tolist(), data.column("event").to_pylist()
    data = with_columns(data, time=[None, 0, 0, *times[3:]], event=[1, None, *events[2:]])
    analysis = gf.analyze("signature", data, **RUN, repeats=1, horizon="1,0.5", risk_groups=3)
    assert analysis.candidates.column_names == [
        "sample_id",
        "prediction",
        "risk_group",
        "survival_1",
        "survival_0.5",
        "rank",
    ]
    assert len(analysis.study.y) == 78
    counts = [analysis.study.y["event"][test].sum() for _, test in analysis.evaluation.design.splits]
    assert np.ptp(counts) <= 1


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"time": np.arange(40) - 1.5}, {}, "negative for s00000"),
        ({"event": [0] * 39 + [1]}, {}, "1 event"),
        ({}, {"horizon": 99}, "same unit"),
        ({}, {"horizon": "5y"}, "own unit"),
    ],
)
def test_unusable_outcomes_are_explained(columns, settings, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.train("signature", with_columns(followed(40, 1, 0), **columns), **RUN, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ("signature", {}),
        ("signature", {"metagenes": True}),
        ("signature", {"panel": True}),
        ("elastic-net", {}),
        ("ridge", {}),
        ("lasso", {}),
        ("forest", {}),
        ("boosting", {}),
        ("bosio-iffs", {}),
    ],
)
def test_a_model_ranks_new_samples_and_its_probabilities_hold(recipe, options):
    model = gf.train(gf.recipe(recipe, **options), followed(250, 1, 0), **RUN, horizon=1)
    new = followed(2000, 1, 1)
    scoring, (y, _) = model.score(new), model.outcome.encode(new.samples)
    assert scoring.metrics["c_index"] > 0.66
    assert recipe != "signature" or len(model.signature) <= 30
    stated, is_high = scoring.table["survival_1"].to_numpy(), np.array(scoring.table["risk_group"]) == "high"
    assert is_high.mean() == pytest.approx(0.5, abs=0.1)
    for rows in (is_high, ~is_high):
        assert stated[rows].mean() == pytest.approx(curves.kaplan_meier(y[rows], np.ones(rows.sum())).at(1), abs=0.08)


def test_the_signature_finds_a_spread_signal_among_wider_genes():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=2100)
    X = rng.normal(size=(2100, 600)) * np.where(np.arange(600) < 560, 1, 6)
    X[:, :150] += 0.4 * risk[:, None]
    y = np.rec.fromarrays([rng.random(2100) < 0.7, rng.exponential(np.exp(-0.7 * risk))], names=["event", "time"])
    model = gf.create("stepwise-cox", random_state=0).fit(X[:100], y[:100])
    assert np.mean(model.order_ < 150) > 0.5
    assert model.score(X[100:], y[100:]) > 0.61


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["genomic", "forest"])
def test_genotypes_predict_survival(recipe):
    data = simulate_genotypes(200)
    times = np.random.default_rng(0).exponential(np.exp(-data.column("value").to_numpy() / 2))
    data = with_columns(data, time=np.minimum(times, 0.2), event=times < 0.2)
    # The label is a cut of the very value that sets the times, so it could explain the result.
    data = gf.Dataset(data.X, data.samples.drop_columns("label"), data.features)
    assert judged(data, recipe, "time", event="event")["verdict"]["status"] == "signal"


def test_genes_that_only_mark_a_covariate_add_nothing():
    age = population(200, 2, 0, number=True).column("label")
    summary = judged(with_columns(followed(200, 1, 0), age=age), "signature", "time", event="event", covariates="age")
    assert summary["verdict"]["status"] == "covariates only"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stepwise-cox", "penalized-cox", "survival-forest", "survival-boosting"])
def test_cohorts_are_strata(name):
    data, study = followed(120, 1, 0, 30), np.arange(120) % 3
    y = gf.train("signature", data, **RUN).outcome.encode(data.samples)[0]
    (apart := y.copy())["time"] *= 8.0**study
    first, second = (gf.create(name, random_state=0).fit(data.X, one, cohort=study) for one in (y, apart))
    np.testing.assert_allclose(first.predict(data.X), second.predict(data.X))


def test_whole_cohorts_are_held_out_and_adapted_to():
    data, study = followed(240, 1, 0), np.arange(240) % 3
    X = data.X + np.random.default_rng(0).normal(size=(3, 150))[study]
    found = gf.evaluate("signature", with_columns(data, X, study=study), **RUN, cohort="study")
    assert found.adapted.beats_chance
    assert min(one.adapted.metrics["c_index"] for one in found.cohorts.values()) > 0.62


def test_adapting_mends_a_laboratory_and_outcomes_mend_its_baseline():
    model, new = gf.train("signature", followed(200, 1, 0), **RUN, horizon=1), followed(400, 1, 1)
    shifted = new.X + np.random.default_rng(0).normal(0, 1, 150)
    new = with_columns(
        new, shifted, time=new.column("time").to_numpy() * 2, died=np.where(new.column("event"), "Dead", "Alive")
    )
    assert np.mean(np.array(model.adapt(new).predict(new)["risk_group"]) == "high") == pytest.approx(0.5, abs=0.1)
    stated = model.adapt(new, "time", event="died").predict(new)["survival_1"].to_numpy()
    assert stated.mean() == pytest.approx(
        curves.kaplan_meier(model.outcome.encode(new.samples)[0], np.ones(400)).at(1), abs=0.04
    )


def test_a_fading_effect_fails_the_check_of_proportional_hazards():
    data, signal = followed(300, 0, 0), population(300, 2, 0, number=True).column("label").to_numpy()
    rng = np.random.default_rng(0)
    early = rng.exponential(np.exp(-4 * signal))
    times = np.where(early < 0.4, early, 0.4 + rng.exponential(size=300))
    analysis = gf.analyze("signature", with_columns(data, time=times, event=times > 0), **RUN, repeats=1)
    assert any("effect fades" in getattr(item, "text", "") for section in analysis.sections() for item in section.items)


@pytest.mark.slow
def test_the_commands_run_from_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("a", 0), ("b", 1)):
        data = followed(90, 1.5, seed, 60)
        status = np.array(data.column("event")) + 1
        gf.write_table(
            with_columns(data, **{f"status_{name}": status, "age": np.arange(90) % 40})
            .to_arrow()
            .drop_columns("event"),
            f"{name}.tsv",
        )
    common = ["a.tsv", "--target", "time", "--event", "status_a=2", "--repeats", "1", "--jobs", "1"]
    assert run(["train", *common, "--covariates", "age", "--permutations", "19", "--out", "o"]) == 0
    assert run(["compare", *common, "--folds", "3", "--out", "c"]) == 0
    assert run(["validate", "o/model.gfm", "b.tsv", "--event", "status_b=2", "--out", "v"]) == 0
    trained, validated = (json.loads((tmp_path / name / "summary.json").read_text()) for name in "ov")
    assert trained["validation"]["p_values"] == {"partial_r": 0.05, "c_index": 0.05, "log_rank": 0.05}
    assert validated["metrics"].keys() == {"c_index", "uno_c", "auc", "brier"}
    assert validated["verdict"]["status"] == "signal"
    assert "Adjusted for the covariates" in (tmp_path / "o/hazard-ratios.tsv").read_text()
    assert "by permutation" in (tmp_path / "o/report.html").read_text()


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        (["no", "yes"], "disease_free"),
        (["alive", "Dead, tumor free"], "status"),
        (["none", "relapse unknown"], "status"),
    ],
)
def test_words_that_may_mean_either_are_refused(labels, name):
    with pytest.raises(gf.GenoframeError, match="not clear"):
        events_of(labels, name)


def test_a_word_and_its_answer():
    assert events_of(["relapse: no", "relapse: yes"])[0] == [False, True]


def test_new_samples_keep_the_meaning_of_the_event_and_the_unit():
    data, new = (with_columns(followed(90, 1, seed), end=["Alive", "Dead", "Relapse"] * 30) for seed in (0, 1))
    model = gf.train("signature", data, "time", event="end=Relapse")
    check = gf.validate(model, with_columns(new, end=["Censored", "Dead", "Relapse"] * 30))
    assert check.rounds[0].observed["event"].sum() == 30
    with pytest.raises(gf.GenoframeError, match="not clear"):
        gf.validate(model, with_columns(new, censored=[0, 1] * 45), event="censored")
    with pytest.raises(gf.GenoframeError, match="training unit"):
        model.adapt(with_columns(new, time=30 * new.column("time").to_numpy()), target="time")


def test_validate_does_not_credit_the_features_with_a_covariate():
    def cohort(seed):
        rng = np.random.default_rng(seed)
        grade = rng.normal(size=150)
        samples = {"grade": grade, "time": rng.exponential(np.exp(-1.5 * grade)), "event": rng.random(150) < 0.8}
        return gf.Dataset(rng.normal(8, 1, (150, 40)), {"sample_id": [f"{seed}_{i}" for i in range(150)], **samples})

    model = gf.train("signature", cohort(0), "time", event="event", covariates=["grade"])
    assert gf.validate(model, cohort(1)).summary()["verdict"]["status"] == "covariates only"


def test_one_event_proves_nothing():
    model, new = gf.train("signature", followed(90, 1, 0), "time", event="event"), followed(30, 1, 1)
    scores = model.predict(new)["prediction"].to_numpy()
    lucky = with_columns(new, time=np.exp(-0.1 * scores) * model.outcome.median_time, event=scores == scores.max())
    check = gf.validate(model, lucky)
    assert check.metrics["c_index"] == 1
    assert check.summary()["verdict"]["status"] == "nothing"


def test_stated_survival_holds_under_heavy_ties():
    data = followed(300, 1, 0)
    times = np.digitize(data.column("time"), np.quantile(data.column("time"), [0.4, 0.75]))
    data = with_columns(data, time=times, event=[1] * 300)
    stated = gf.train("signature", data, "time", event="event", horizon=1).predict(data)["survival_1"].to_numpy()
    assert stated.mean() == pytest.approx(0.25, abs=0.04)
