"""Mapping where the other chromosomes say little about the samples' structure, or where there are none."""

import numpy as np
import pyarrow as pa
import pytest

import genoframe as gf
from genoframe_plugins.shared.mixed import structure


def inherited(rng, n_lines, n_chromosomes, n_markers):
    """Whether each doubled haploid has its first parent's allele, at markers 3 cM apart."""
    places = np.arange(n_chromosomes * n_markers)
    return np.cumsum(rng.random((n_lines, len(places))) < np.where(places % n_markers, 0.03, 0.5), axis=1) % 2 == 1


def markers(n_chromosomes, n_markers):
    places = np.arange(n_chromosomes * n_markers)
    ids, chromosomes = [f"m{place:03}" for place in places], (1 + places // n_markers).astype(str)
    return pa.table({"feature_id": ids, "chromosome": chromosomes, "cm": 3.0 * (places % n_markers)})


def nested_families(rng, n_chromosomes, n_markers):
    """Six families of 35 lines that have one parent in common."""
    family, parents = np.arange(210) // 35, 2 * (rng.random((7, n_chromosomes * n_markers)) < 0.4)
    X = np.where(inherited(rng, 210, n_chromosomes, n_markers), parents[family], parents[6])
    return X.astype(np.int8), family


def mapped(X, y, features=None):
    data = gf.Dataset(X, {"sample_id": [f"l{row:03}" for row in range(len(X))], "y": y}, features)
    return gf.map_trait(data, "y", blocks=False, n_jobs=1)


def coordinates(X, n_parts):
    return structure.structure_coordinates(X, X.mean(axis=0), np.split(np.arange(X.shape[1]), n_parts))[0]


def test_families_are_structure_and_a_cross_has_none():
    rng = np.random.default_rng(0)
    X, family = nested_families(rng, 4, 40)
    found = coordinates(X, 4)
    means = np.array([found[family == one].mean(axis=0) for one in family])
    assert means.var(axis=0).sum() > 0.7 * found.var(axis=0).sum()
    assert not coordinates(2.0 * inherited(rng, 150, 7, 30), 7).size
    assert not coordinates(rng.binomial(2, 0.3, (200, 900)), 3).size


def test_the_agreement_of_chance_is_that_of_random_projections():
    share, count = 0.1, 5
    edge = (np.sqrt(1 - share) + np.sqrt((count - 1) * share)) ** 2
    assert structure._chance_agreement((np.ones(50),) * count, 500) == pytest.approx(edge, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("n_chromosomes", "n_markers"), [(4, 40), (2, 40), (1, 60), (12, 8)])
def test_environments_of_unnamed_families_pass_for_no_snp(n_chromosomes, n_markers):
    rng, features, n_passed = np.random.default_rng(0), markers(n_chromosomes, n_markers), 0
    X, family = nested_families(rng, n_chromosomes, n_markers)
    for _ in range(30):
        y = rng.normal(size=6)[family] + rng.normal(size=210)
        p_values = gf.create("gblup", scan=True, reliability=False).fit(X, y, features=features).scan_["p_values"]
        n_passed += np.nanmin(p_values) < 0.05 / np.isfinite(p_values).sum()
    assert n_passed <= 5


def test_a_locus_is_found_beside_the_environments_of_unnamed_families():
    rng = np.random.default_rng(0)
    X, family = nested_families(rng, 2, 40)
    snp = int(X[:, :40].var(axis=0).argmax())
    found = mapped(X, rng.normal(size=6)[family] + X[:, snp] + rng.normal(size=210), markers(2, 40))
    (credible_set,) = found.loci["credible_set"].to_pylist()
    assert f"m{snp:03}" in credible_set.split()
    assert "population structure" in found.tables["variances"]["component"].to_pylist()


@pytest.mark.parametrize("has_map", [True, False])
def test_a_locus_of_a_cross_is_not_absorbed_where_no_chromosome_can_be_left_out(has_map):
    rng = np.random.default_rng(0)
    X, features = 2 * inherited(rng, 150, 1, 45).astype(np.int8), markers(1, 45)
    found = mapped(X, 0.8 * X[:, 20] + rng.normal(size=150), features if has_map else features.select([0]))
    assert found.scan["p_value"][0].as_py() < 1e-10
    assert ["m020" in one.split() for one in found.loci["credible_set"].to_pylist()] == [True]


@pytest.mark.parametrize(("n_snps", "n_loci"), [(1, 1), (10, 4), (50, 8)])
def test_every_locus_of_a_small_panel_is_found(n_snps, n_loci):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (300, n_snps)).astype(np.int8)
    found = mapped(X, X[:, :n_loci].sum(axis=1) + rng.normal(size=300), markers(1, n_snps).select([0]))
    assert sorted(found.loci["lead"].to_pylist()) == [f"m{snp:03}" for snp in range(n_loci)]
    assert found.summary()["scan"]["snps_under_threshold"] == n_loci
