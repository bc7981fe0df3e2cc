"""Hybrids from their parents' genotypes."""

import json

import numpy as np
import pyarrow as pa
import pytest
from designs import dataset, factorial
from pyarrow import csv

import genoframe as gf
from genoframe.cli import run
from genoframe.model import combining_ability
from genoframe.study.hybrids import parents_of
from genoframe.validation.parents import parent_splits

TRIAL = factorial()
RUN = {"parents": ("female", "male"), "n_jobs": 1}


def analysed(data=TRIAL.data, **settings):
    return gf.analyze("gblup", data, "y", **RUN | {"folds": 0} | settings)


def crosses(females, males, **more):
    return dataset(TRIAL.X, TRIAL.ids, {"female": females, "male": males, **more})


def test_variances_and_predictions_agree_with_nlme(tmp_path):
    gf.train("gblup", TRIAL.data, "y", **RUN).save(tmp_path / "model.gfm")
    model = gf.load(tmp_path / "model.gfm")
    # nlme 3.1.162: lme(y ~ 1, d, list(all = pdBlocked(list(pdIdent(~A - 1), pdIdent(~D - 1), pdIdent(~H - 1))))), for
    # the centred and scaled allele counts A, heterozygosities D, and their sum H.
    variances = model.pipeline.steps_[-1].variance_components_["variance"].to_pylist()
    assert variances == pytest.approx([1.2481, 0.2306, 0.1513, 0.1226], rel=0.005)
    table = model.predict(crosses(["F000"] * 5, TRIAL.ids[20:25]))
    assert table["sample_id"][0].as_py() == "F000 x M000"
    assert table["prediction"].to_pylist() == pytest.approx([10.0968, 11.1939, 10.3566, 12.1473, 8.5714], abs=1e-3)
    assert model.formula is None


def test_untested_crosses_are_ranked_by_both_combining_abilities():
    analysis = analysed()
    assert len(analysis.candidates) == 300 - len(TRIAL.tested)
    assert (np.diff(analysis.candidates["prediction"]) <= 0).all()
    lines, table, _ = analysis.combining_ability
    general, truth = lines.sort_by("line")["gca"].to_numpy(), TRIAL.truth - TRIAL.truth.mean()
    assert [general[:20].sum(), general[20:].sum()] == pytest.approx([0, 0], abs=1e-6)
    assert np.corrcoef(general, np.r_[truth.mean(axis=1), truth.mean(axis=0)])[0, 1] > 0.95
    table = table.sort_by("sample_id")
    specific = (truth - truth.mean(axis=0) - truth.mean(axis=1)[:, None]).ravel()
    is_new = ~table["tested"].to_numpy()
    assert np.corrcoef(table["sca"].to_numpy()[is_new], specific[is_new])[0, 1] > 0.6


def test_of_too_many_crosses_the_best_are_still_found(monkeypatch):
    best = analysed().candidates["sample_id"][0]
    monkeypatch.setattr(combining_ability, "MOST_CROSSES", 100)
    candidates = analysed().candidates
    assert len(candidates) < 100
    assert candidates["sample_id"][0] == best


def test_a_diallel_has_each_pair_once():
    first, second = (side[::2] for side in np.triu_indices(14, 1))
    y = (TRIAL.X[first, :9] + TRIAL.X[second, :9]).sum(axis=1) + np.sin(first * second)
    records = {"female": TRIAL.ids[first], "male": TRIAL.ids[second], "y": y}
    analysis = analysed(dataset(TRIAL.X[:15], TRIAL.ids[:15], records))
    assert len(analysis.candidates) == 15 * 14 // 2 - len(first)
    assert set(analysis.combining_ability.lines["side"].to_pylist()) == {"both"}


def test_crosses_of_new_parents_are_predicted_less_well():
    trial = factorial(30, 30, 400, 0.3)
    found = gf.evaluate("gblup", trial.data, "y", **RUN, repeats=1)
    two, one, none = (found.metrics[f"r_{kind}"] for kind in ("two_parents", "one_parent", "no_parent"))
    assert two > one + 0.1 > none + 0.2
    assert np.ptp(found.intervals["r_no_parent"]) > 2 * np.ptp(found.intervals["r_two_parents"])
    parents = parents_of(found.study.samples, RUN["parents"])
    for train, test in parent_splits(found.study, parents, 5, 1):
        assert not np.isin(parents[test], parents[train]).all(axis=1).any()


@pytest.mark.parametrize("n_testers", [1, 2])
@pytest.mark.parametrize("names", [("line", "tester"), ("female", "male")])
def test_lines_may_be_crossed_to_a_few_testers(n_testers, names):
    trial = factorial(40, n_testers, share=1)
    records = dict(zip([*names, "y"], trial.records.values(), strict=True))
    found = gf.evaluate("gblup", dataset(trial.X, trial.ids, records), "y", parents=names, repeats=1, n_jobs=1)
    assert "r_one_parent" in found.metrics
    assert ("r_two_parents" in found.metrics) == (n_testers == 2)


def test_the_coding_and_the_order_of_the_files_change_nothing():
    def ranking(X, ids, rows=slice(None)):
        return analysed(dataset(X, ids, {name: cells[rows] for name, cells in TRIAL.records.items()})).candidates

    first = ranking(TRIAL.X, TRIAL.ids)
    for other in (ranking(2 - TRIAL.X[::-1], TRIAL.ids[::-1], slice(None, None, -1)), ranking(TRIAL.X // 2, TRIAL.ids)):
        assert other["sample_id"].equals(first["sample_id"])
        assert other["prediction"].to_numpy() == pytest.approx(first["prediction"].to_numpy(), abs=1e-4)


def test_parents_may_be_heterozygous_or_lack_calls_and_plots_may_repeat():
    X, rng = TRIAL.X.copy(), np.random.default_rng(0)
    X[rng.random(X.shape) < 0.02], X[rng.random(X.shape) < 0.02] = 1, gf.MISSING_CALL
    records = {name: np.tile(cells, 2) for name, cells in TRIAL.records.items()}
    site = np.arange(2).repeat(len(TRIAL.tested))
    records |= {
        "site": np.array(["north", "south"])[site],
        "y": records["y"] + 5 * site + rng.normal(0, 0.3, len(site)),
    }
    table = analysed(dataset(X, TRIAL.ids, records)).combining_ability.crosses.sort_by("sample_id")
    assert np.corrcoef(table["prediction"], TRIAL.truth.ravel())[0, 1] > 0.9


def test_a_parent_without_genotypes_is_named():
    data = dataset(TRIAL.X[1:], TRIAL.ids[1:], TRIAL.records)
    assert any(note.warning and "no genotypes: F000" in note.text for note in analysed(data).notes)
    with pytest.raises(gf.GenoframeError, match="no column 'mother'"):
        analysed(parents=("mother", "male"))
    with pytest.raises(gf.GenoframeError, match="two columns"):
        analysed(parents="female")


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--records", "--samples"])
def test_numbered_parents_run_from_the_command_line(option, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    numbers = {name: 500 + row for row, name in enumerate(TRIAL.ids)}
    dent, flint = ([numbers[name] for name in TRIAL.records[side]] for side in ("female", "male"))
    markers = {f"m{column}": TRIAL.X[:, column] for column in range(TRIAL.X.shape[1])}
    csv.write_csv(pa.table({"": [*map(str, numbers.values())], **markers}), "lines.csv")
    names = [f"H{row}" for row in range(len(dent))]
    csv.write_csv(pa.table({"hybrid": names, "dent": dent, "flint": flint, "y": TRIAL.records["y"]}), "hybrids.csv")
    csv.write_csv(pa.table({"dent": [500, 501], "flint": [520, 534]}), "new.csv")
    train = f"train lines.csv {option} hybrids.csv --target y --recipe gblup --repeats 1 --jobs 1"
    assert run(f"{train} --parents dent,flint --out run".split()) == 0
    assert "with no tested parent" in " ".join(
        json.loads((tmp_path / "run/summary.json").read_text())["verdict"]["sentences"]
    )
    assert run(["train", "--plan", "run/study.toml", "--folds", "0", "--out", "again"]) == 0
    assert (tmp_path / "again/candidates.tsv").read_text() == (tmp_path / "run/candidates.tsv").read_text()
    assert run(["predict", "run/model.gfm", "lines.csv", "--records", "new.csv", "--out", "new.tsv"]) == 0
    assert [line.split("\t")[0] for line in (tmp_path / "new.tsv").read_text().splitlines()[1:]] == [
        "500 x 520",
        "501 x 534",
    ]
    capsys.readouterr()
    if option == "--records":
        assert run(f"{train} --out none".split()) == 2
        assert "--parents dent,flint" in " ".join(capsys.readouterr().err.split())


def test_a_model_is_validated_on_later_crosses():
    early, late = (
        dataset(TRIAL.X, TRIAL.ids, {name: cells[rows] for name, cells in TRIAL.records.items()})
        for rows in (slice(0, None, 2), slice(1, None, 2))
    )
    model = gf.train("gblup", early, "y", **RUN)
    assert gf.validate(model, late).metrics["r"] == pytest.approx(model.score(late).metrics["r"])
    assert model.score(late).metrics["r"] > 0.7
    assert model.rank(late)["sample_id"][0].as_py().count(" x ") == 1
