"""Several rows for one individual: reading them, and what each split may see."""

import json

import numpy as np
import pyarrow as pa
import pytest
from breeding import genotyped, herd, trial
from pyarrow import csv

import genoframe as gf
from genoframe.cli import run
from genoframe.study.periods import times_of
from support import judged, said

ANIMALS = herd(3, 40, 100)
PLOTS = trial(ANIMALS)
RUN = {"environment": "site", "covariates": "age", "repeats": 1, "n_jobs": 1}


def read(plots=PLOTS, rows=slice(None)):
    return gf.read(genotyped(ANIMALS, rows), records=plots)


def held_out(plots=PLOTS, recipe="gblup", **settings):
    return gf.evaluate(recipe, read(plots), "y", **RUN | settings)


def changed(mask, **more):
    return PLOTS | {"y": PLOTS["y"] + 4 * mask * np.cos(np.arange(len(mask))), **more}


def of_fold(evaluation, fold=1):
    table = evaluation.predictions
    return table["prediction"].to_numpy()[table["fold"].to_numpy() == fold]


def test_records_are_joined_kept_and_cut(tmp_path):
    plots = {"plot": np.arange(len(PLOTS["y"])), **PLOTS, "line": np.char.add(PLOTS["line"], ".bam")}
    data = read(plots, slice(100))
    assert data.samples.column_names == ["sample_id", "family"]
    assert set(data.sample_ids) - set(data.records["sample_id"].to_pylist()) == set(ANIMALS.ids[:100]) - set(
        PLOTS["line"]
    )
    for name in ("kept.parquet", "kept.arrow"):
        data.save(tmp_path / name)
        assert gf.read(tmp_path / name).records.equals(data.records)
    assert set(data.where(site="site1").records["site"].to_pylist()) == {"site1"}
    assert "a0000" not in data.take(slice(1, None)).records["sample_id"].to_pylist()
    pooled = gf.concat([read(rows=slice(50)), read(rows=slice(50, 100))])
    assert len(pooled.records) == len(PLOTS["y"])


def test_as_a_sample_sheet_they_are_sent_to_records():
    with pytest.raises(gf.GenoframeError, match="--records"):
        gf.read(genotyped(ANIMALS), PLOTS, target="y")


def test_neither_plot_numbers_nor_sires_are_taken_for_the_ids():
    data = gf.Dataset(ANIMALS.X[:9], list("123456789"))
    plots = {"plot": list("123456789"), "sire": list("987654321"), "entry": [1, 1, 2, 2, 3, 3, 4, 4, 20], "y": range(9)}
    assert gf.read(data, records=plots, target="y").records["sample_id"].to_pylist() == [*"11223344", "20"]
    with pytest.raises(gf.GenoframeError, match="--sheet-id y or --sheet-id entry"):
        gf.read(data, records=plots)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["gblup", "ridge", "forest"])
def test_a_held_out_line_changes_nothing_in_its_fold(recipe):
    before = held_out(recipe=recipe)
    assert all(set(fold.train).isdisjoint(fold.test) for fold in before.folds)
    after = held_out(changed(np.isin(PLOTS["line"], before.folds[0].test)), recipe)
    np.testing.assert_array_equal(of_fold(before), of_fold(after))
    assert not np.allclose(of_fold(before, 2), of_fold(after, 2))


def test_the_order_of_the_records_changes_nothing():
    order = np.random.default_rng(0).permutation(len(PLOTS["y"]))
    assert held_out({name: values[order] for name, values in PLOTS.items()}).predictions == held_out().predictions


@pytest.mark.parametrize("named", [True, False])
def test_sites_do_not_pass_for_merit(named):
    """Each family is grown at two sites of its own, which is all that sets its records apart."""
    rng, families = np.random.default_rng(0), np.unique(ANIMALS.family, return_inverse=True)[1]
    site = np.r_[families % 5, (families + 1) % 5]
    plots = {"line": np.tile(ANIMALS.ids, 2), "site": site, "y": 3.0 * site + rng.normal(size=len(site))}
    summary = judged(read(plots), "gblup", **{"environment": "site"} if named else {})
    assert summary["verdict"]["status"] == "nothing"


def test_forward_validation_never_sees_the_future():
    before = held_out(forward="year")
    first = {line: PLOTS["year"][PLOTS["line"] == line].min() for line in set(PLOTS["line"])}
    assert all(max(map(first.get, fold.train)) < min(map(first.get, fold.test)) for fold in before.folds)
    start = first[before.folds[0].test[0]]
    later = PLOTS["year"] >= start
    assert np.isin(PLOTS["line"][later], before.folds[0].train).any()
    np.testing.assert_array_equal(of_fold(before), of_fold(held_out(changed(later), forward="year")))
    assert abs(before.metrics["bias"]) < 1


def test_forward_validation_by_dates_withholds_a_group_that_spans_them():
    rng = np.random.default_rng(0)
    days = np.datetime64("2019-01-01") + rng.permutation(900)[:120].astype("timedelta64[D]")
    data = genotyped(ANIMALS, y=rng.normal(size=120), born=days.astype(str), litter=np.arange(120) // 2)
    found, place = gf.evaluate("gblup", data, "y", forward="born", group="litter", n_jobs=1), ANIMALS.ids.searchsorted
    assert len(found.folds) == 5
    for fold in found.folds:
        assert days[place(fold.train)].max() < days[place(fold.test)].min()
        assert set(place(fold.train) // 2).isdisjoint(place(fold.test) // 2)


@pytest.mark.parametrize(
    "texts",
    [
        ["2019/20", "2020/21", "2021/22"],
        ["13.12.2019", "2.1.2020", "1.2.2020"],
        ["12/13/2019", "2/1/2020", "3/1/2020"],
        ["2019-12-30 10:00", "2020-1-2", "2020-01-10"],
        ["30-Dec-2019", "2-Jan-2020", "1-Feb-2020"],
    ],
)
def test_times_as_people_write_them(texts):
    assert (np.diff(times_of(pa.table({"sample_id": list("abc"), "t": texts}), "t")) > 0).all()


@pytest.mark.parametrize(
    ("texts", "cause"), [(["1/2/2020", "2/1/2020"], "day or the month"), (["spring", "fall"], "not numbers or dates")]
)
def test_unclear_times_are_refused(texts, cause):
    with pytest.raises(gf.GenoframeError, match=cause):
        times_of(pa.table({"sample_id": list("ab"), "t": texts}), "t")


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"forward": "season"}])
def test_tested_lines_in_new_environments(more):
    season = {"season": np.unique(PLOTS["site"], return_inverse=True)[1]}
    before = held_out(PLOTS | season, new_environments=True, permutations=2, **more)
    table = before.predictions
    (site,) = set(table["environment"].to_numpy()[table["fold"].to_numpy() == 1])
    after = held_out(changed(PLOTS["site"] == site, **season), new_environments=True, **more)
    np.testing.assert_array_equal(of_fold(before), of_fold(after))
    assert not set(before.folds[0].train).isdisjoint(before.folds[0].test)
    assert before.metrics["r"] > 0.3 > before.permutation.shuffled.max()


def test_a_column_that_would_split_an_individual_is_refused():
    with pytest.raises(gf.GenoframeError, match="--new-environments"):
        held_out(split_column="year")
    with pytest.raises(gf.GenoframeError, match="need a mixed model"):
        held_out(recipe="ridge", random="block")


def test_within_families_nothing_is_left_of_a_trait_of_the_family():
    animals, rng = herd(2, 120, 200), np.random.default_rng(0)
    codes = np.unique(animals.family, return_inverse=True)[1]
    y = 2 * rng.normal(size=codes.max() + 1)[codes] + rng.normal(size=240)
    data = genotyped(animals, slice(120, None), y=y, cross=animals.family)
    summary = judged(data, "gblup", within="cross")
    assert summary["metrics"]["r"] > 0.5
    assert summary["intervals"]["r_within"][0] < 0
    assert summary["verdict"]["status"] == "confounded"
    assert "Within families, r is" in said(judged(genotyped(animals, slice(120, None), y=y), "gblup"))


def test_the_breeders_measures_are_what_their_names_say():
    found = gf.evaluate(
        "gblup", genotyped(ANIMALS, y=ANIMALS.value + np.cos(np.arange(120))), "y", repeats=1, top_fraction=0.25
    )
    (one,) = found.rounds
    top = [set(np.argsort(-values)[:30]) for values in (one.observed, one.prediction.scores)]
    assert found.metrics["top_overlap"] == pytest.approx(len(top[0] & top[1]) / 30)
    assert found.metrics["bias"] == pytest.approx(np.mean(one.prediction.values - one.observed))
    assert found.metrics["dispersion"] == pytest.approx(np.polyfit(one.prediction.scores, one.observed, 1)[0])
    truth = np.corrcoef(one.prediction.scores, ANIMALS.value[one.rows])[0, 1]
    assert found.intervals["accuracy"][0] < truth < found.intervals["accuracy"][1]


def test_repeated_cases_become_an_incidence():
    plots = PLOTS | {"y": np.where(PLOTS["truth"] + np.cos(np.arange(len(PLOTS["y"]))) > 0.5, "yes", "no")}
    model = gf.train("gblup", read(plots), "y", environment="site")
    assert np.corrcoef(model.predict(read(plots))["liability"], ANIMALS.value)[0, 1] > 0.7
    assert model.score(read(plots)).metrics["r"] > 0.5


@pytest.mark.slow
def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    csv.write_csv(pa.table(PLOTS), "plots.csv")
    genotyped(ANIMALS, slice(90)).save("old.parquet")
    genotyped(ANIMALS, slice(90, None)).save("new.parquet")
    options = "--records plots.csv --target y --environment site --covariates age --within family --repeats 1 --jobs 1"
    assert not run(f"train old.parquet {options} --weight w --random site:block --out o".split())
    assert {"breeding-values.tsv", "interaction.tsv"} <= {path.name for path in (tmp_path / "o").iterdir()}
    assert not run(["validate", "o/model.gfm", "new.parquet", "--records", "plots.csv", "--out", "v"])
    assert json.loads((tmp_path / "v/summary.json").read_text())["metrics"]["r"] > 0.3
    assert not run(f"compare old.parquet {options} --recipe gblup --recipe ridge --out c".split())
    assert (tmp_path / "c/comparison.tsv").read_text().startswith("recipe\tr_within")
