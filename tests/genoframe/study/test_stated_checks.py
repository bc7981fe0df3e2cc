"""Groups, outliers and a pedigree's columns can be stated, and settings are used or refused."""

import numpy as np
import pytest

import genoframe as gf
from genoframe.study.plan import options_of
from genoframe.study.preparation import prepare
from support import dataset, population, siblings

RNG = np.random.default_rng(0)
X = population(60, 0, 0).X


def prepared(data, recipe="signature", **settings):
    return prepare([gf.recipe(recipe)], data, gf.Settings.of(target="y", **settings))


def stated(data, recipe="signature", **settings):
    """The study and the options of its decisions, once those have been seen to give the same with no guess."""
    study = prepared(data, recipe, **settings)
    found = options_of(one for one in study.origin.decisions if one.file is None)
    again = prepared(data, recipe, **settings | found)
    assert {one.option for one in again.origin.decisions if one.file is None} <= {"scale"}
    assert (again.sample_ids, again.roles.covariates) == (study.sample_ids, study.roles.covariates)
    np.testing.assert_array_equal(again.roles.units, study.roles.units)
    return study, found


def donors(name, size):
    rng, unit = np.random.default_rng(1), np.arange(240) // size
    values = rng.normal(8, 1, (240, 300))
    values[:, : 300 if name is None else 30] += rng.normal(0, 0.8, (240, 300 if name is None else 30))[unit]
    return dataset(values, y=unit % 2, **{name: [f"d{code}" for code in unit]} if name else {}), unit


@pytest.mark.parametrize("source", ["patient", "x7", "clusters", "relatives"])
def test_groups_are_stated_and_overruled(source):
    if source == "relatives":
        calls, unit = siblings(50, 3, 800)
        data = dataset(calls, y=unit % 2)
    else:
        data, unit = donors(None, 24) if source == "clusters" else donors(source, 4)
    study, found = stated(data)
    assert (found["keep_together"], len(set(study.roles.units))) == ([source, "none"], unit.max() + 1)
    assert len(set(prepared(data, keep_together="none").roles.units)) == len(unit)


def test_any_columns_can_be_kept_together():
    data = dataset(X, y=np.arange(60) % 2, cage=np.arange(60) // 3, litter=np.arange(60) // 2)
    assert prepared(data, keep_together=["cage", "litter"]).roles.units.tolist() == list(np.arange(60) // 6)
    with pytest.raises(gf.GenoframeError, match="Did you mean 'cage'"):
        prepared(data, keep_together="caeg")


@pytest.mark.parametrize(("name", "levels"), [("pT", [1, 2, 3, 4]), ("animal", list("abc")), ("case", ["yes", "no"])])
def test_a_name_alone_makes_no_persons(name, levels):
    study = prepared(dataset(X, y=np.arange(60) % 2, **{name: np.repeat(levels, 60 // len(levels))}))
    assert study.roles.groups is None
    assert f"'{name}'" in [one.name for one in study.confounders]


def test_outliers_are_stated_and_can_be_kept():
    data = dataset(X, y=np.r_[900, RNG.normal(5, 1, 59)], age=np.r_[RNG.uniform(30, 70, 59), 5500])
    study, found = stated(data, covariates="age")
    assert (found["drop_outliers"], len(study.y)) == (["y", "age", "none"], 59)
    kept = prepared(data, covariates="age", drop_outliers=["age", "none"])
    assert (len(kept.y), kept.roles.covariates["age"].null_count) == (60, 1)
    assert prepared(data, covariates="age", drop_outliers="none").roles.covariates["age"].null_count == 0


def test_the_codes_and_outliers_of_records_are_stated():
    genotypes = dataset(siblings(60, 1, 100)[0], weight=RNG.normal(50, 5, 60))
    herd = np.arange(180) % 7
    records = {"id": genotypes.sample_ids * 3, "herd": herd, "y": np.r_[5000, RNG.normal(20, 1, 179) + herd[1:]]}
    study, found = stated(gf.read(genotypes, records=records), "gblup", covariates=["herd", "weight"])
    assert (found["factors"], found["drop_outliers"], len(study.trial)) == (["herd", "none"], ["y", "none"], 179)


def test_a_pedigrees_columns_are_stated_and_settle_a_rivalry():
    data = dataset(siblings(60, 1, 100)[0], y=RNG.normal(size=60))
    ids, sires, dams = data.sample_ids, [f"S{i % 4}" for i in range(60)], [f"D{i % 9}" for i in range(60)]
    study, found = stated(data, "gblup", pedigree={"Tier": ids, "Vater": sires, "Mutter": dams})
    assert found["pedigree_columns"] == ["Tier", "Vater", "Mutter"]
    wide = {"Tier": ids, "Stall": ["a", "b"] * 30, "Vater": sires, "Mutter": dams}
    with pytest.raises(gf.GenoframeError, match="--pedigree-columns"):
        prepared(data, "gblup", pedigree=wide)
    for columns in (found["pedigree_columns"], ["1", "3", "4"]):
        other = prepared(data, "gblup", pedigree=wide, pedigree_columns=columns)
        np.testing.assert_array_equal(other.trial.pedigree.parents, study.trial.pedigree.parents)


@pytest.mark.parametrize(
    "settings", [{"top_fraction": 0.2}, {"drop_outliers": "age"}, {"pedigree_columns": list("abc")}]
)
def test_a_setting_with_no_use_is_refused(settings):
    with pytest.raises(gf.GenoframeError, match=f"--{next(iter(settings)).replace('_', '-')}"):
        prepared(dataset(X, y=np.arange(60) % 2), **settings)


def test_training_alone_refuses_the_top_fraction():
    with pytest.raises(gf.GenoframeError, match="'top_fraction' is a setting of validation"):
        gf.train("gblup", dataset(siblings(60, 1, 100)[0], y=RNG.normal(size=60)), "y", top_fraction=0.2)


@pytest.mark.parametrize(
    ("recipe", "option", "values"), [("neural-net", "hidden_layers", (4, 2)), ("stack", "members", ["knn", "ridge"])]
)
def test_a_recipes_list_may_be_a_sequence(recipe, option, values):
    as_text = gf.recipe(recipe, **{option: ",".join(map(str, values))})
    assert repr(gf.recipe(recipe, **{option: values}).steps) == repr(as_text.steps)
