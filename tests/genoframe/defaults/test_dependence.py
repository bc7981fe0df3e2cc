"""Samples that are not independent."""

import tracemalloc

import numpy as np
import pytest

import genoframe as gf
from genoframe.study.preparation import prepare
from support import dataset, judged, population, said, siblings


def groups_of(data, target="y", **settings):
    return prepare([gf.recipe("signature")], data, gf.Settings.of(target=target, **settings)).roles.units


def same_sets(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def arrays(rng, unit):
    tissue = rng.normal(8, 2, 600) + rng.normal(0, 0.5, (unit.max() + 1, 600))
    return tissue[unit] + rng.normal(0, 0.2, (len(unit), 600))


def lanes(rng, unit):
    rates = np.exp(rng.normal(2, 2, 3000) + rng.normal(0, 0.3, (unit.max() + 1, 3000)))
    return rng.poisson(rates[unit] * rng.uniform(0.5, 1, (len(unit), 1))).astype(float)


def cells(rng, unit):
    types = rng.normal(0, 0.7, (3, 400))[rng.integers(0, 3, len(unit))]
    return 8 + rng.normal(0, 0.5, (unit.max() + 1, 400))[unit] + types + rng.normal(size=types.shape)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "n_units", "size"), [(arrays, 40, 2), (arrays, 16, 4), (lanes, 40, 2), (cells, 10, 30)]
)
def test_samples_of_one_origin_are_found_from_the_data(make, n_units, size):
    unit = np.tile(np.arange(n_units), size)
    data = dataset(make(np.random.default_rng(0), unit), y=unit % 2)
    assert same_sets(groups_of(data), unit)
    assert judged(data)["verdict"]["status"] == "nothing"


@pytest.mark.parametrize(
    "name", ["patient", "DonorID", "subject_id", "FID", "case_submitter_id", "patient:ch1", "USUBJID", "donor_uuid"]
)
def test_an_unused_column_keeps_its_samples_together(name):
    unit = np.arange(60) // 3
    data = dataset(population(60, 0, 0).X, y=unit % 2, **{name: [f"p{code}" for code in unit]})
    assert same_sets(groups_of(data), unit)
    assert len(set(groups_of(data, group="sample_id"))) == 60


@pytest.mark.parametrize(
    "columns", [{"patient": ["yes", "no"] * 30}, {"patient_age": [40, 50, 60] * 20}, {"FID": ["0"] * 60}]
)
def test_other_columns_pair_nothing(columns):
    assert len(set(groups_of(dataset(population(60, 0, 0).X, y=np.arange(60) % 2, **columns)))) == 60


def test_many_tight_classes_are_no_donors():
    rng, y = np.random.default_rng(0), np.arange(80) % 8
    assert (
        len(set(groups_of(dataset(rng.normal(8, 1, (8, 300))[y] + rng.normal(size=(80, 300)), label=y), "label"))) == 80
    )


def test_a_tight_class_among_mixed_clusters_is_no_donor():
    rng, unit = np.random.default_rng(0), np.arange(64) // 8
    X = 8 + rng.normal(0, 0.5, (8, 400))[unit] + rng.normal(size=(64, 400))
    label = np.where(unit == 0, "rare", np.array(["a", "b"])[np.arange(64) % 2])
    assert np.bincount(groups_of(dataset(X, label=label), "label")).max() == 1
    # Where every cluster has one outcome they are donors, although one of them is a whole class.
    label = np.where(unit == 0, "rare", np.array(["a", "b"])[unit % 2])
    assert same_sets(groups_of(dataset(X, label=label), "label"), unit)


def test_two_donors_confound_two_classes():
    unit = np.arange(60) % 2
    data = dataset(cells(np.random.default_rng(0), unit), y=unit, donor=np.array(["d1", "d2"])[unit])
    assert judged(data)["verdict"]["status"] == "confounded"


@pytest.mark.slow
@pytest.mark.parametrize(("n_families", "size"), [(16, 10), (50, 3)])
def test_families_are_found_from_the_genotypes(n_families, size):
    X, family = siblings(n_families, size, 800)
    assert same_sets(groups_of(dataset(X, y=family % 2)), family)
    assert judged(dataset(X, y=family % 2), "gblup")["verdict"]["status"] == "nothing"


@pytest.mark.slow
@pytest.mark.parametrize(("is_named", "status"), [(True, "nothing"), (False, "confounded")])
def test_a_trait_of_family_environment_is_no_signal(is_named, status):
    (X, family), rng = siblings(10, 30, 400), np.random.default_rng(0)
    data = dataset(X, y=rng.normal(size=10)[family] + rng.normal(size=300), **{"family": family} if is_named else {})
    summary = judged(data, "gblup")
    assert summary["verdict"]["status"] == status
    assert "Families explain" in said(summary)
    assert not len(gf.train("block-regression", data, "y", n_jobs=1).pipeline.steps_[-1].blocks_)


def test_a_genetic_trait_in_families_is_a_signal_within_them():
    (X, _), rng = siblings(10, 40, 200), np.random.default_rng(0)
    summary = judged(dataset(X, y=X @ rng.normal(size=200) + 4 * rng.normal(size=400)), "gblup")
    assert summary["verdict"]["status"] == "signal"
    assert "Within families, r is" in said(summary)


@pytest.mark.slow
def test_the_checks_hold_no_matrix_of_all_pairs():
    rng, unit = np.random.default_rng(0), np.arange(20_000) // 2
    data = dataset(rng.normal(8, 1, (10_000, 60))[unit] + rng.normal(0, 0.1, (20_000, 60)), y=unit % 2)
    tracemalloc.start()
    groups = groups_of(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    assert np.mean(groups[::2] == groups[1::2]) > 0.99
