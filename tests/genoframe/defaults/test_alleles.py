"""Which allele a file counts, and which chromosome a number names."""

import numpy as np
import pyarrow as pa
import pytest

import genoframe as gf
from support import dataset, siblings

X = siblings(200, 1, 120)[0]
Y = X @ np.random.default_rng(0).normal(size=120)
IDS, COLUMNS = [f"m{index:03}" for index in range(120)], np.arange(120)


def features(counted, other):
    return {"feature_id": IDS, "allele": counted, "other_allele": other}


def predictions(model, data):
    return model.predict(data)["prediction"].to_numpy()


@pytest.mark.parametrize("n_samples", [1, 50])
@pytest.mark.parametrize(("coding", "total"), [(X, 2), (X - 1.0, 0), (np.minimum(X, 1), 1), (np.abs(X - 0.02), 2)])
def test_a_table_that_counts_the_other_allele_is_recoded(coding, total, n_samples):
    model = gf.train("gblup", dataset(coding[:150], IDS, y=Y[:150]), "y")
    new = coding[150:][:n_samples]
    np.testing.assert_allclose(predictions(model, dataset(total - new, IDS)), predictions(model, dataset(new, IDS)))


def test_a_single_family_is_not_taken_for_the_other_allele():
    model, family = gf.train("gblup", dataset(X, IDS, y=Y), "y"), dataset(siblings(1, 80, 120, seed=3)[0], IDS)
    np.testing.assert_array_equal(model.match(family).X, family.X)


@pytest.mark.parametrize("flipped", [COLUMNS >= 0, (COLUMNS % 4 < 2) & (np.abs(COLUMNS - 60) > 12)])
def test_ambiguous_snps_follow_the_others_and_their_frequencies(flipped):
    is_ambiguous = (COLUMNS % 2 == 0) & (np.abs(COLUMNS - 60) > 25)
    model = gf.train("gblup", dataset(X[:120], features(["A"] * 120, np.where(is_ambiguous, "T", "G")), y=Y[:120]), "y")
    others = np.where(is_ambiguous, np.where(flipped, "A", "T"), np.where(flipped, "C", "G"))
    np.testing.assert_array_equal(
        model.match(dataset(X[120:], features(np.where(flipped, "T", "A"), others))).X, X[120:]
    )


def test_chip_alleles_are_named_in_the_error():
    model = gf.train("gblup", dataset(X, features(["A"] * 120, ["G"] * 120), y=Y), "y")
    with pytest.raises(gf.GenoframeError, match="alleles are A and B"):
        model.predict(dataset(X, features(["A"] * 120, ["B"] * 120)))


def places(prefix, chromosomes):
    names = list(map(str, chromosomes))
    return pa.table(
        {"feature_id": [prefix + name for name in names], "chromosome": names, "position": [100] * len(names)}
    )


@pytest.mark.parametrize(
    ("wanted", "offered", "n_found"),
    [
        (range(1, 24), [*range(1, 23), "chrX"], 23),
        (range(1, 31), [*range(1, 30), "X"], 30),
        ([1, 25], [1, "X"], 1),
        (range(1, 30), [*range(1, 23), "X"], 22),
    ],
)
def test_a_number_is_x_only_after_the_last_autosome(wanted, offered, n_found):
    data = gf.Dataset(np.ones((1, len(offered)), np.int8), features=places("b", offered))
    assert gf.match_features(data, places("a", wanted), "genotypes").present.sum() == n_found


def test_a_cattle_map_keeps_its_chromosomes_apart():
    data = gf.Dataset(np.ones((1, 3), np.int8), features=places("a", [23, 25, "X"]))
    points = {"chromosome": ["23", "25", "X"] * 2, "position": [50] * 3 + [150] * 3, "cm": [0, 0, 0, 2, 4, 6]}
    assert gf.read(data, genetic_map=points).features["cm"].to_pylist() == [1, 2, 3]


@pytest.mark.parametrize(("min_depth", "calls"), [(None, [1, 0, 2]), (1, [1, gf.MISSING_CALL, 2])])
def test_calls_with_no_reads_are_noted_and_can_be_dropped(tmp_path, min_depth, calls):
    lines = ["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c", "1 5 m A G . . . GT:DP 0/1:9 0/0:0 1/1:."]
    (tmp_path / "g.vcf").write_text("\n".join(lines).replace(" ", "\t"))
    data = gf.read(tmp_path / "g.vcf", min_depth=min_depth)
    assert data.X[:, 0].tolist() == calls
    assert ("no reads" in " ".join(data.notes)) == (min_depth is None)


@pytest.mark.slow
@pytest.mark.parametrize("n_new", [1, 20, 90])
@pytest.mark.parametrize("seed", range(4))
def test_linked_markers_of_one_cross_are_never_recoded(seed, n_new):
    rng = np.random.default_rng(seed)
    crossovers = rng.random((240, 10, 100)) < np.r_[0.5, np.full(99, 0.01)]
    lines = (2 * (crossovers.cumsum(axis=2) % 2)).reshape(240, -1).astype(np.int8)
    model = gf.train("gblup", dataset(lines[:150], y=rng.normal(size=150)), "y")
    np.testing.assert_array_equal(model.match(dataset(lines[150:][:n_new])).X, lines[150:][:n_new])
