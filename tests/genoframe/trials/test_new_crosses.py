"""Crosses that a model has not seen: of sister lines, in a sample sheet, and of parents that are not inbred."""

import numpy as np
import pyarrow as pa
import pytest
from designs import dataset, factorial
from pyarrow import csv

import genoframe as gf
from genoframe.cli import run

TRIAL = factorial(n_snps=1200)
RUN = {"parents": ("female", "male"), "n_jobs": 1}


@pytest.fixture(scope="module")
def model():
    return gf.train("gblup", TRIAL.data, "y", **RUN)


def changed(X, share):
    return np.where(np.random.default_rng(0).random(X.shape) < share, 2 - X, X)


def test_crosses_of_a_sister_line_are_scored(model):
    X, ids = np.r_[TRIAL.X, changed(TRIAL.X[:1], 0.01)], np.r_[TRIAL.ids, ["sister"]]
    data = dataset(X, ids, {"female": ["sister"] * 15, "male": TRIAL.ids[20:], "y": 10 + TRIAL.truth[0]})
    assert model.score(data).n_scored == 15
    assert not gf.validate(model, data).training_samples


@pytest.mark.parametrize("kind", ["genotyped again", "reciprocal", "renamed"])
def test_trained_crosses_are_still_known(model, kind):
    X, ids, (females, males, y) = changed(TRIAL.X, 0.002), TRIAL.ids, TRIAL.records.values()
    if kind == "reciprocal":
        females, males = males, females
    if kind == "renamed":
        X, (ids, females, males) = TRIAL.X, (np.char.add("new", names) for names in (ids, females, males))
    scoring = model.score(dataset(X, ids, {"female": females, "male": males, "y": y}))
    assert (scoring.is_fit, scoring.n_scored) == (True, len(y))


@pytest.mark.parametrize("kind", ["factorial", "one tester", "genotyped hybrids"])
def test_crosses_may_be_given_as_a_sample_sheet(model, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new = np.setdiff1d(np.arange(300), TRIAL.tested)
    new = new[new % 15 == 0] if kind == "one tester" else new[:30]
    sheet = {"female": TRIAL.ids[new // 15], "male": TRIAL.ids[20 + new % 15], "y": 10 + TRIAL.truth.flat[new]}
    expected = model.predict(dataset(TRIAL.X, TRIAL.ids, sheet))["prediction"].to_pylist()
    X, ids = TRIAL.X, TRIAL.ids
    if kind == "genotyped hybrids":
        X, ids = TRIAL.crosses[new], [f"H{row:03}" for row in new]
        sheet = {"id": ids, **sheet}
    csv.write_csv(pa.table({"id": ids, **dict(zip(TRIAL.data.feature_ids, X.T, strict=True))}), "snps.csv")
    csv.write_csv(pa.table(sheet), "new.csv")
    model.save("model.gfm")
    given = ["model.gfm", "snps.csv", "--samples", "new.csv", "--out"]
    assert run(["predict", *given, "found.csv"]) == 0
    assert csv.read_csv("found.csv")["prediction"].to_pylist() == pytest.approx(expected, abs=1e-3)
    if kind == "factorial":
        assert run(["validate", *given, "check"]) == 0


@pytest.mark.parametrize(("share", "is_noted"), [(0, False), (0.05, False), (0.5, True)])
def test_a_run_says_when_the_parents_are_not_inbred(share, is_noted):
    small = factorial()
    X = np.where(np.random.default_rng(0).random(small.X.shape) < share, np.int8(1), small.X)
    notes = gf.analyze("gblup", dataset(X, small.ids, small.records), "y", folds=0, **RUN).notes
    assert any("assumes inbred parents" in note.text for note in notes) == is_noted
