import doctest
import importlib
import pkgutil

import genoframe_example
import numpy as np
import pytest
from genoframe_example.splitter import neighbours

import genoframe as gf
from genoframe.testing import check_component, check_reader, check_recipe


@pytest.mark.parametrize("name", ["arcsine", "gene-pairs", "fold-change", "nearest-median", "ordinal"])
def test_component(name):
    check_component(name)


def test_recipe():
    check_recipe("pairs")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("cytometry", "assay"),
        ("ordered", "outcome"),
        ("concordance", "metric"),
        ("neighbours", "splitter"),
        ("fold-scores", "section"),
        ("top-genes", "command"),
    ],
)
def test_other_kind(name, kind):
    check_component(name, kind)


def test_weights_on_pairs_are_traced_to_their_genes():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(20, 6)), rng.normal(size=(2, 6 + 3))
    pairs = gf.create("gene-pairs", n_genes=3).fit(X)
    np.testing.assert_allclose(X @ pairs.trace(weights).T, pairs.transform(X) @ weights.T)


def test_reader(tmp_path):
    path = tmp_path / "samples.json"
    path.write_text('{"s1": {"TP53": 7.5, "MYC": 9.25}, "s2": {"TP53": 6.5}}')
    data = gf.read(path)
    assert (data.sample_ids, data.feature_ids) == (["s1", "s2"], ["MYC", "TP53"])
    np.testing.assert_array_equal(data.X, [[9.25, 7.5], [np.nan, 6.5]])
    check_reader("json", example=path)
    path.write_text("[7.5]")
    with pytest.raises(gf.GenoframeError, match=r"samples\.json: Each sample"):
        gf.read(path)


def test_neighbours_are_found_by_number_and_a_sample_with_no_row_is_left_out():
    rows = [*map(str, range(1, 13)), None]
    trained_on = {rows[test[0]]: {rows[index] for index in train} for train, test in neighbours(rows, "row").splits}
    assert list(trained_on) == rows[:-1]
    assert set(rows) - trained_on["10"] == {"9", "10", "11", None}


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(genoframe_example.__path__)])
def test_docstring_examples(name):
    assert not doctest.testmod(importlib.import_module(f"genoframe_example.{name}")).failed
