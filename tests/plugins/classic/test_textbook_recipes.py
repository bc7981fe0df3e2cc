import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import genoframe as gf
from genoframe_plugins.recipes.textbook import RECIPES

pytestmark = pytest.mark.filterwarnings("error")

NAMES = [record.name for record in RECIPES]


def recipe(name):
    if name == "boosting":
        pytest.importorskip("xgboost")
    return gf.recipe(name, **({"members": "knn, linear-svm"} if name in ("vote", "stack") else {}))


def dataset(X, y):
    return gf.Dataset(X, {"sample_id": [f"s{i:02}" for i in range(len(y))], "y": y})


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_tiny_genotypes_with_gaps_and_either_allele(name, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (20, 10)).astype(float)
    labels = ["rare", *np.where(X[1:, 0] > 0, "carrier", "free")]
    X[rng.random(X.shape) < 0.05] = np.nan
    data, mirrored = dataset(X, labels), dataset(2 - X, labels)
    model = gf.train(recipe(name), data, target="y", n_jobs=1)
    expected = model.predict(data)
    assert gf.train(recipe(name), mirrored, target="y", n_jobs=1).predict(mirrored).equals(expected)
    model.save(tmp_path / "model.gfm")
    loaded = gf.load(tmp_path / "model.gfm")
    assert loaded.predict(data).equals(expected)
    assert loaded.signature.equals(model.signature)
    assert len(list(loaded.outputs())) == len(list(model.outputs())) > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if name != "shrunken-centroids"])
def test_recipes_serve_a_number(make_data, name):
    X, y = make_data(n=40, p=6, n_classes=0)
    data = dataset(X, y)
    predictions = gf.train(recipe(name), data, target="y", n_jobs=1).predict(data)["prediction"]
    assert np.corrcoef(predictions, y)[0, 1] > 0.7


def test_without_xgboost_models_still_predict_and_training_says_what_to_install(make_data, monkeypatch, tmp_path):
    X, y = make_data(n=30, p=6)
    data = dataset(X, np.array(["a", "b"])[y])
    model = gf.train(recipe("boosting"), data, target="y", n_jobs=1)
    model.save(tmp_path / "model.gfm")
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert_array_equal(gf.load(tmp_path / "model.gfm").predict(data)["prediction"], model.predict(data)["prediction"])
    for attempt in (lambda: gf.recipe("boosting"), lambda: gf.create("boosting").fit(X, y)):
        with pytest.raises(gf.GenoframeError, match=r'pip install "genoframe\[xgboost\]"'):
            attempt()
    assert all(gf.recipe(name).predicts(gf.TWO_CLASSES) for name in NAMES if name != "boosting")


def test_options_are_checked():
    assert gf.recipe("neural-net", hidden_layers="16, 8").steps_for(gf.TWO_CLASSES)[-1].hidden_layers == [16, 8]
    with pytest.raises(gf.GenoframeError, match="such as 8 or 16,8"):
        gf.recipe("neural-net", hidden_layers="16x8")
    with pytest.raises(gf.GenoframeError, match="Did you mean 'forest'"):
        gf.recipe("vote", members="knn,forrest")
    assert not gf.recipe("vote", members="knn,shrunken-centroids").predicts(gf.NUMBER)


@pytest.mark.slow
def test_the_vote_tells_the_colorectal_subtypes_apart(shared_data):
    files = shared_data / "formats"
    data = gf.read(files / "COREAD_CMS13_gex.csv", samples=files / "COREAD_CMS13_subtypes.csv")
    result = gf.evaluate(gf.recipe("vote"), data, target="cms_label", repeats=2, n_jobs=1)
    assert result.metrics["accuracy"] >= 0.88
