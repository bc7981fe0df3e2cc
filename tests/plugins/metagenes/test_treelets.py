import re

import numpy as np
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

import genoframe as gf
from genoframe_plugins.metagenes import merges
from reference import treelets as reference


def modules(n_samples, n_genes, seed=0):
    """Noise, small modules, and one cluster of a third of the genes."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_samples, n_genes // 10 + 1))
    module = np.where(rng.random(n_genes) < 1 / 3, 0, rng.integers(factors.shape[1], size=n_genes))
    X = factors[:, module] * rng.uniform(-0.5, 2, n_genes) + rng.normal(size=(n_samples, n_genes))
    return X * rng.uniform(0.3, 3, n_genes) + rng.normal(size=n_genes)


def awkward_inputs():
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(12, 50))
    return {
        "one gene": noise[:, :1],
        "two genes": noise[:, :2],
        "three genes": noise[:, :3],
        "one sample": noise[:1, :6],
        "two samples": noise[:2, :30],
        "odd samples": noise[:7],
        "modules": modules(20, 90),
        "float32": modules(33, 60).astype(np.float32),
        "fortran": np.asfortranarray(noise),
        "ties": rng.integers(2, size=(5, 70)).astype(float),
        "repeated": np.tile(noise[:, :3], 25),
        "nearly repeated": noise[:, :1] + 3e-3 * noise,
        "opposite": np.c_[noise[:, :1], -noise[:, :1], -2 * noise[:, :1]],
        "constants": np.c_[np.full((12, 5), 0.1), noise[:, :9], np.zeros((12, 14))],
        "one varies": np.c_[np.ones((12, 3)), noise[:, :1]],
        "all constant": np.ones((4, 5)),
        "far from zero": noise + 1e6,
        "mixed scales": noise * np.logspace(-6, 1, 50),
    }


@pytest.mark.parametrize("similarity", ["correlation", "euclidean"])
@pytest.mark.parametrize("name", awkward_inputs())
def test_every_merge_joins_the_most_similar_pair(name, similarity):
    X = awkward_inputs()[name]
    tree = gf.create("treelets", similarity=similarity).fit(X)
    replay = reference.Replay(X, similarity == "euclidean")
    reference.assert_is_the_tree(replay, tree.children_, tree.weights_)
    np.testing.assert_allclose(tree.transform(X), np.transpose(replay.values), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(tree.trace(np.eye(len(replay.values))), replay.loadings, atol=1e-12)
    expected = np.array([replay.similarity(i, j) for i, j in tree.children_])
    np.testing.assert_allclose(tree.similarities_, np.where(np.isinf(expected), -1, expected), atol=1e-5)


@pytest.mark.parametrize("cached_rows", [4, 256])
@pytest.mark.parametrize("n_samples", [6, 60])
def test_a_tree_larger_than_the_cache_is_exact(monkeypatch, cached_rows, n_samples):
    monkeypatch.setattr(merges, "CACHED_ROWS", cached_rows)
    X = modules(n_samples, 700)
    tree = gf.create("treelets").fit(X)
    assert reference.largest_shortfall(X, tree.children_, tree.weights_) < 1e-6


@pytest.mark.slow
def test_the_tree_of_real_data_is_exact(shared_data):
    X = gf.read(shared_data / "expression/alon_colon.parquet", target="label").X
    tree = gf.create("treelets").fit(X)
    assert reference.largest_shortfall(X, tree.children_, tree.weights_) < 1e-6


@pytest.mark.parametrize(
    ("covariance", "weights"),
    [([[2, 0.7], [0.7, 1]], [0.889168, 0.457582]), ([[1, -0.7], [-0.7, 2]], [-0.457582, 0.889168])],
)
def test_worked_weights(covariance, weights):
    white = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    X = white @ np.linalg.cholesky(covariance).T
    tree = gf.create("treelets").fit(X)
    np.testing.assert_allclose(tree.weights_, [weights], atol=1e-6)
    assert tree.transform(X)[:, 2].var() == pytest.approx(2.360233, abs=1e-6)


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(merges, "PRODUCTS_WORTH_THREADS", 0)
    X = modules(15, 1500)
    alone, together = (gf.create("treelets", n_jobs=n_jobs).fit(X) for n_jobs in (1, 3))
    np.testing.assert_array_equal(alone.children_, together.children_)
    np.testing.assert_array_equal(alone.weights_, together.weights_)


@pytest.mark.parametrize("similarity", ["correlation", "euclidean"])
def test_thousands_of_repeats_and_constants(similarity):
    gene = np.random.default_rng(0).normal(size=(10, 1))
    X = np.c_[np.tile(gene, 4000), np.zeros((10, 3000))]
    tree = gf.create("treelets", similarity=similarity).fit(X)
    sizes = tree.describe(gf.numbered_features(7000))["n_members"].to_numpy()
    assert sorted(sizes[tree.children_[-1]]) == [3000, 4000]
    np.testing.assert_allclose(tree.transform(X)[:, -1], gene[:, 0] * np.sqrt(4000))
    assert tree.to_newick().count("(") == 6999


def test_progress_reaches_the_end():
    calls = []
    gf.create("treelets").fit(modules(8, 2500), progress=lambda *call: calls.append(call))
    done = [call[1] for call in calls]
    assert len(done) > 2
    assert done == sorted(done)
    assert done[-1] == calls[-1][2]


@pytest.fixture
def small():
    a, b, c = np.random.default_rng(0).normal(size=(3, 30))
    features = pa.table({"feature_id": ["a", "it's (b)", "c_at"], "symbol": ["A", None, "$C^$"]})
    return gf.create("treelets").fit(np.c_[a, b, 2 * a + 0.01 * c]), features


def test_describe(small):
    tree, features = small
    table = tree.describe(features).to_pydict()
    assert table["feature_id"][3:] == ["metagene_3", "metagene_4"]
    assert table["symbol"] == ["A", None, "$C^$", None, None]
    assert table["height"] == [0, 0, 0, 1, 2]
    assert table["n_members"] == [1, 1, 1, 2, 3]
    assert [sorted(genes) for genes in table["members"]] == [[0], [1], [2], [0, 2], [0, 1, 2]]


def test_exports(small):
    tree, features = small
    assert tree.to_newick(features) == "('it''s (b)':2,(a:1,'c_at':1)'metagene_3':1)'metagene_4';\n"
    members = tree.members("metagene_3", features).to_pydict()
    assert members["feature_id"] == ["c_at", "a"]
    assert members["weight"] == pytest.approx(np.array([2, 1]) / np.sqrt(5), abs=1e-2)
    linkage = tree.to_linkage()
    assert hierarchy.is_valid_linkage(linkage)
    assert hierarchy.cut_tree(linkage, 2).ravel().tolist() == [0, 1, 0]
    with pytest.raises(gf.GenoframeError, match="no node"):
        tree.members(5)


def test_outputs_cover_the_metagenes_in_use(small):
    tree, features = small
    table, picture, newick = tree.outputs(features, np.array([0, 1, 0, 1, 0], bool))
    assert table.table["metagene"].to_pylist() == ["metagene_3"] * 2
    picture.draw(figure := Figure())
    figure.draw_without_rendering()
    assert re.search(r"\+0.45  A \(a\)", figure.axes[0].get_yticklabels()[0].get_text())
    assert newick.text == tree.to_newick(features)


def test_outputs_stay_small_when_every_metagene_is_used():
    tree = gf.create("treelets").fit(modules(20, 2000))
    outputs = list(tree.outputs(used=np.ones(3999, bool)))
    assert len(outputs) == 8
    assert "of the 1,999 metagenes" in outputs[0].caption
    root = next(item for item in tree.outputs(used=np.arange(3999) == 3998) if isinstance(item, gf.Figure))
    root.draw(figure := Figure())
    assert len(figure.axes[0].get_yticks()) == 24


@pytest.mark.parametrize("children", [[[0, 2], [1, 9]], [[0, 3], [1, 2]], [[0, 0], [1, 3]], [[0, 1]]])
def test_a_damaged_tree_is_refused(small, children):
    with pytest.raises(gf.GenoframeError, match="damaged"):
        gf.create("treelets").set_state(small[0].get_state() | {"children_": np.array(children)})


def test_a_wrong_setting_is_named():
    with pytest.raises(gf.GenoframeError, match="Did you mean 'euclidean'"):
        gf.create("treelets", similarity="euclid").fit(np.eye(3))
