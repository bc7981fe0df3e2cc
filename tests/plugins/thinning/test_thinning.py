import numpy as np
import pytest
from matplotlib.figure import Figure

import genoframe as gf
from genoframe_plugins.thinning.experts import removal_order
from reference import thinning as reference

RULES = ["kuncheva", "aid"]


def study(n_samples=41, n_features=150, n_classes=2, seed=0, uneven=False):
    rng = np.random.default_rng(seed)
    y = np.minimum(np.arange(n_samples) * (n_classes + uneven) // n_samples, n_classes - 1)
    X = rng.normal(size=(n_samples, n_features))
    X[:, :12] += y[:, None] * np.resize([1.5, -1.5], 12)
    return X, y


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("n_experts", "n_samples"), [(1, 1), (2, 3), (3, 2), (10, 10), (64, 8), (65, 16), (30, 300), (1300, 12)]
)
@pytest.mark.parametrize("accuracy", [0.03, 0.6, 0.9, 1.0])
def test_the_order_of_removal(rule, n_experts, n_samples, accuracy):
    rng = np.random.default_rng(0)
    right = rng.random((n_experts, n_samples)) < accuracy ** rng.uniform(0.2, 2, n_samples)
    order = removal_order((~right).astype(np.uint8), np.arange(n_experts)[::-1].copy(), rule, 3)
    assert order.tolist() == reference.removal_order(right, np.zeros(n_experts), rule, 3)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_experts", [4, 1000])
def test_agrees_with_the_reference_over_a_tree(rule, n_classes, n_experts):
    genes, y = study(n_features=70, n_classes=n_classes, uneven=True)
    genes[:, 20], genes[:, 21], genes[:, 22] = 0.1, genes[:, 0], y
    tree = gf.create("treelets").fit(genes)
    X, features = tree.transform(genes), tree.describe(gf.numbered_features(70))
    model = gf.create("thinning", rule=rule, n_experts=n_experts).fit(X, y, features=features)
    expected = reference.survivors(X, y, features["height"].to_numpy(), rule)
    assert 20 not in expected
    assert model.columns_.tolist() == expected[:n_experts].tolist()
    new = tree.transform(study(30, 70, n_classes, seed=1)[0])
    new[:, 22] = np.arange(30) % n_classes
    assert model.predict(new).tolist() == reference.vote(X, y, model.columns_, new)


def test_of_two_equal_experts_the_higher_goes():
    X, y = study()
    for heights, survivor in (([0, 3], 0), ([3, 0], 1)):
        features = gf.numbered_features(2).append_column("height", [heights])
        assert gf.create("thinning", n_experts=1).fit(X[:, [0, 0]], y, features=features).columns_ == [survivor]


@pytest.mark.parametrize("rule", RULES)
def test_learns_and_weighs_in_the_right_direction(rule):
    X, y = study(80)
    model = gf.create("thinning", rule=rule, random_state=0).fit(X.astype(np.float32), y)
    assert model.score(*study(400, seed=1)) > 0.85
    weights = model.weigh()
    assert weights.used.sum() == len(model.columns_) <= 51
    assert (weights.values[0, :12] * np.resize([1, -1], 12) >= 0).all()
    table, picture = model.outputs()
    assert len(table.table) == len(model.columns_)
    picture.draw(figure := Figure())
    assert figure.axes[0].lines[0].get_ydata().tolist() == model.errors_.tolist()


def test_is_unsure_of_noise():
    X, _ = study(60, 500)
    model = gf.create("thinning", random_state=0).fit(X[:, 12:], np.arange(60) % 2)
    assert np.abs(model.predict_proba(study(200, 488, seed=1)[0]) - 0.5).mean() < 0.2


def test_threads_change_nothing():
    X, y = study()
    one, three = (gf.create("thinning", n_jobs=n, random_state=0).fit(X, y).predict_proba(X) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("groups", [None, np.zeros(6)])
def test_without_any_expert_it_names_the_commonest_class(groups):
    model = gf.create("thinning").fit(np.ones((6, 3)), list("abbbcb"), groups=groups)
    assert model.predict([[0, 5, 1]]) == ["b"]


def test_wrong_settings_are_named():
    with pytest.raises(gf.GenoframeError, match="Did you mean 'kuncheva'"):
        gf.create("thinning", rule="kunchev").fit(*study())
    with pytest.raises(gf.GenoframeError, match="n_experts must be a whole number of at least 1"):
        gf.create("thinning", n_experts=0).fit(*study())
