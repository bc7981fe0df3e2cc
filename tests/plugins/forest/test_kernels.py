import numpy as np
import pytest

import genoframe as gf
from genoframe_plugins.forest._grow import Grower
from genoframe_plugins.forest.encoding import Encoded
from genoframe_plugins.forest.trees import Trees
from reference import forest as reference

KINDS = ["calls", "missing", "mixed"]
LAYOUTS = pytest.mark.parametrize("by_sample", [False, True])
OUTCOMES = pytest.mark.parametrize("n_classes", [0, 2, 4])


def awkward(kind, n, p, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0, 1, p), (n, p)).astype(float)
    X[:, 0], X[:, 1], X[:, 2] = 1, 2 * (X[:, 1] > 0), X[:, 3]
    if kind == "mixed":
        X[:, 4::3] = rng.normal(size=X[:, 4::3].shape).round(1)
    if kind != "calls":
        X[rng.random((n, p)) < 0.15] = np.nan
        X[:, -1] = np.nan
    y = rng.integers(n_classes, size=n).astype(float) if n_classes else 1e6 + rng.standard_cauchy(n)
    return X, y, np.bincount(rng.integers(n, size=n), minlength=n)


def grow(X, y, draws, n_classes, by_sample, max_features=None, min_leaf=1, vectors=True):
    encoded = Encoded(X, np.empty((len(X), 0)), by_sample)
    grower = Grower(encoded, y, n_classes, max_features or X.shape[1], 3, min_leaf, len(X), vectors)
    nodes, values = grower.grow(draws, 7)
    thresholds = encoded.thresholds(nodes["feature"], nodes["bin"])
    tree = Trees(np.zeros(1, np.int32), nodes["feature"], thresholds, nodes["child"], nodes["missing_second"], values)
    return Trees.join([tree]), grower


@pytest.mark.slow
@LAYOUTS
@OUTCOMES
@pytest.mark.parametrize(("kind", "min_leaf"), [("calls", 1), ("missing", 1), ("mixed", 1), ("missing", 4)])
def test_every_node_takes_the_best_split(kind, min_leaf, n_classes, by_sample):
    X, y, draws = awkward(kind, 45, 19, n_classes)
    trees, _ = grow(X, y, draws, n_classes, by_sample, min_leaf=min_leaf)
    pending = [(0, np.flatnonzero(draws))]
    while pending:
        node, rows = pending.pop()
        best = reference.best_gain(X[rows], y[rows], draws[rows], n_classes, min_leaf)
        child = trees.children[node]
        if trees.features[node] < 0:
            assert best is None or draws[rows].sum() < 3 or np.ptp(y[rows]) == 0
            targets = np.eye(n_classes)[y[rows].astype(int)] if n_classes else y[rows, None]
            assert np.allclose(trees.leaf_values[child], np.average(targets, 0, draws[rows]), rtol=1e-12)
            continue
        second = reference.goes_second(trees, node, X[rows, trees.features[node]])
        assert min(draws[rows[second]].sum(), draws[rows[~second]].sum()) >= min_leaf
        assert reference.gain(y[rows], draws[rows], n_classes, second) == pytest.approx(best, rel=1e-5, abs=1e-9)
        pending += [(child, rows[~second]), (child + 1, rows[second])]


@LAYOUTS
@OUTCOMES
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("max_features", [1, 17, 64, 299, 613])
def test_vector_and_plain_code_grow_the_same_tree(kind, n_classes, by_sample, max_features):
    X, y, draws = awkward(kind, 150, 613, n_classes)
    fast, plain = (grow(X, y, draws, n_classes, by_sample, max_features, vectors=on)[0] for on in (True, False))
    assert len(fast.features) > 20
    assert all(map(np.array_equal, fast, plain))


@pytest.mark.slow
@OUTCOMES
@pytest.mark.parametrize("kind", KINDS)
def test_losses_and_importances_match_whole_walks(kind, n_classes):
    X, y, draws = awkward(kind, 50, 8, n_classes)
    trees, grower = grow(X, y, draws, n_classes, by_sample=False)
    rows = np.flatnonzero(draws == 0)[::-1].copy()
    leaves, losses, features, added = grower.score(rows, np.ones(len(y)), 3, True)
    assert np.array_equal(trees.leaf_values[leaves], reference.predict(trees, X[rows]))
    assert losses.mean() == pytest.approx(reference.tree_error(trees, X[rows], y[rows], n_classes))
    assert added.any()
    for column in range(X.shape[1]):
        rises = reference.rises_by_rotation(trees, X[rows], y[rows], n_classes, column)
        assert np.isclose(added[features == column].sum() / len(rows), rises).any()


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_prediction_matches_a_plain_walk(dtype, order):
    X, y, _ = awkward("missing", 141, 9, 0)
    forest = gf.create("forest-regressor", n_estimators=3, random_state=0).fit(X[:60], y[:60])
    given = np.asarray(np.nan_to_num(X, nan=gf.MISSING_CALL) if dtype == np.int8 else X, dtype, order=order)
    assert np.allclose(forest.predict(given), reference.predict(Trees(**forest.trees_), X)[:, 0], rtol=1e-14)


def test_bins_hold_equal_shares_and_agree_with_their_edges():
    rng = np.random.default_rng(0)
    close = 1 + np.finfo(float).eps * rng.integers(4, size=3000)
    X = np.c_[rng.lognormal(0, 5, 3000), rng.normal(size=3000).round(1), close]
    X[:50] = np.nan
    encoded = Encoded(X, np.empty((len(X), 0)), by_sample=False)
    for x, bins, edges in zip(X.T, encoded.bins, encoded.edges, strict=True):
        assert np.array_equal(bins, np.where(np.isnan(x), 255, np.searchsorted(edges, x)))
        assert len(set(bins[50:])) == min(255, len(set(x[50:])))
    assert np.ptp(np.bincount(encoded.bins[0, 50:])) <= 1


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.float16, np.float32, np.float64, bool])
def test_genotypes_of_any_type_take_two_bits(dtype):
    X = awkward("calls", 30, 9, 0)[0].astype(dtype)
    assert Encoded(X, np.empty((30, 0)), by_sample=True).bins.size == 0


@LAYOUTS
@pytest.mark.parametrize("kind", ["calls", "missing"])
def test_vector_and_plain_code_agree_on_heavy_nodes(kind, by_sample):
    X, y, draws = awkward(kind, 700, 70, 0)
    draws[:3] = 255, 256, 9000
    fast, plain = (grow(X, y, draws, 0, by_sample, 40, vectors=on)[0] for on in (True, False))
    assert all(map(np.array_equal, fast, plain))
