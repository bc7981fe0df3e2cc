from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

import genoframe as gf
from genoframe_plugins.metagenes import merges
from genoframe_plugins.metagenes.gene_sets import as_collection
from genoframe_plugins.metagenes.knowledge import COMBINATIONS, MEASURES, Guide, distribution
from reference import treelets as reference


def as_sets(membership):
    return {f"set{k}": [f"x{gene}" for gene in np.flatnonzero(column)] for k, column in enumerate(membership.T)}


def guide_of(membership, measure, combine="pdf"):
    return Guide(as_collection(as_sets(membership)), gf.numbered_features(len(membership)), measure, combine)


@pytest.mark.parametrize(
    ("measure", "value"), [("goodall", 0.3), ("smirnov", 5 / 6), ("anderberg", 0.75), ("noisy-or", -np.log(1 - 0.6))]
)
def test_worked_values(measure, value):
    # The last two sets, of no gene and of all, must not count.
    membership = np.array([[1, 1, 0, 0, 1], [1, 0, 0, 0, 1], [0, 1, 1, 0, 1], [0, 0, 1, 0, 1], [0, 0, 1, 0, 1]])
    assert guide_of(membership, measure).between([0], [1]).item() == pytest.approx(value)
    assert reference.shared_sets(measure, membership[0], membership[1], membership) == pytest.approx(value)


def reference_join(X, membership, measure, combine):
    """The joint similarity, from all pairs of genes. With so few, every pair's value is a knot of the curves."""
    genes = np.flatnonzero(np.ptp(X, axis=0))
    shared = [reference.shared_sets(measure, *membership[[i, j]], membership) for i, j in combinations(genes, 2)]
    top = 1 if measure == "anderberg" else max(shared) or 1
    correlations = np.corrcoef(X[:, genes].T)[np.triu_indices(len(genes), 1)]

    def share_below(value, sample, lowest, highest):
        sample = np.round(sample, 11)
        knots = np.unique(np.r_[lowest, sample[sample < highest - 1e-10]])
        shares = (sample <= knots[:, None]).sum(axis=1) / (len(sample) + 1)
        return np.interp(value, [*knots, highest], [*shares, 1])

    def join(correlation, x, y):
        value = reference.shared_sets(measure, x, y, membership)
        if combine == "pdf":
            return (share_below(correlation, correlations, -1, 1) + share_below(value, shared, 0, top)) / 2
        return ((correlation + 1) / 2 + (1 - np.exp(-value) if measure == "noisy-or" else value / top)) / 2

    return join


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("combine", COMBINATIONS)
@pytest.mark.parametrize(("n_genes", "cached_rows"), [(3, 256), (22, 256), (22, 4)])
def test_every_merge_joins_the_most_similar_pair(monkeypatch, measure, combine, n_genes, cached_rows):
    monkeypatch.setattr(merges, "CACHED_ROWS", cached_rows)
    rng = np.random.default_rng(cached_rows)
    X = rng.normal(size=(15, n_genes)) + rng.normal(size=(15, 1)) * rng.random(n_genes)
    X[:, 1] = 3
    membership = (rng.random((n_genes, 9)) < np.linspace(0, 0.6, 9)).astype(float)
    membership[-4:-1], membership[2] = 0, membership[0]
    membership[:, -1] = 1
    tree = gf.create("treelets", gene_sets=as_sets(membership), measure=measure, combine=combine).fit(X)
    replay = reference.Replay(X, membership=membership, join=reference_join(X, membership, measure, combine))
    reference.assert_is_the_tree(replay, tree.children_, tree.weights_)
    expected = [replay.similarity(i, j) for i, j in tree.children_[:-1]]
    np.testing.assert_allclose(tree.similarities_[:-1], expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("combine", COMBINATIONS)
def test_a_tree_larger_than_the_cache_is_exact(monkeypatch, measure, combine):
    monkeypatch.setattr(merges, "CACHED_ROWS", 32)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 200)) + rng.normal(size=(12, 1)) * rng.random(200)
    X[:, 180:] = X[:, :1]
    membership = ((rng.random((200, 20)) < 0.1) & (rng.random((200, 1)) < 0.6)).astype(float)
    genes = np.arange(200)
    of_correlation, of_measure = guide_of(membership, measure, combine).curves(merges._standardise(X, genes)[0], genes)

    def join(correlation, x, y):
        shared = reference.shared_sets(measure, x, y, membership)
        return (np.interp(correlation, *of_correlation) + np.interp(shared, *of_measure)) / 2

    tree = gf.create("treelets", gene_sets=as_sets(membership), measure=measure, combine=combine).fit(X)
    reference.assert_is_the_tree(reference.Replay(X, membership=membership, join=join), tree.children_, tree.weights_)


def test_the_distribution_keeps_rising_beyond_the_sample():
    knots = distribution(np.random.default_rng(0).uniform(0, 0.5, 100_000), -1, 1)
    np.testing.assert_allclose(np.interp([0.1, 0.4, 0.4995], *knots), [0.2, 0.8, 0.999], atol=5e-3)
    assert (np.diff(np.interp([0.49, 0.499, 0.6, 0.9, 1], *knots)) > 0).all()


def test_the_largest_value_is_that_of_all_pairs():
    guide, genes = guide_of(np.random.default_rng(0).random((300, 40)) < 0.2, "smirnov"), np.arange(300)
    assert guide.largest(genes) == pytest.approx(np.triu(guide.between(genes, genes), 1).max())


def test_symbols_join_probes_to_sets_and_coverage_is_told():
    features = pa.table({"feature_id": list("abcd"), "symbol": ["TP53", None, "MYC /// MDM2", "ACTB"]})
    X = np.random.default_rng(0).normal(size=(20, 4))
    X[:, 1] += X[:, 0]
    tree = gf.create("treelets", gene_sets={"p53": ["TP53", "MDM2", "ATM"]}, combine="average")
    assert tree.fit(X, features=features).children_[0].tolist() == [0, 2]
    assert "covering 2 of its 4 features" in next(tree.outputs(features)).text


@pytest.mark.parametrize(
    ("members", "columns", "cause"),
    [
        (["7157", "4609"], {"symbol": ["TP53", "MYC"]}, "Entrez"),
        (["ENSG00000141510"], {"symbol": ["TP53", "MYC"]}, "Ensembl"),
        (["TP53", "MYC"], {"symbol": ["Trp53", "Myc"]}, "upper and lower case"),
        (["TP53", "MYC"], {}, "--annotation"),
        (["TP53", "MYC"], {"symbol": ["CDC28", None]}, "species"),
        ([], {}, "hold no genes"),
    ],
)
@pytest.mark.parametrize("name", ["treelets", "enrichment"])
def test_sets_that_match_nothing_are_refused_with_the_cause(name, members, columns, cause):
    features = pa.table({"feature_id": ["1000_at", "1001_at"], **columns})
    with pytest.raises(gf.GenoframeError, match=cause):
        gf.create(name, gene_sets={"set": members}).fit(np.eye(2), features=features)
