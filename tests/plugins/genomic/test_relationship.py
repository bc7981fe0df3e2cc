import numpy as np
import pytest

import genoframe as gf
from genoframe_plugins.genomic import gblup
from genoframe_plugins.shared.linear import calls, relationship
from genoframe_plugins.shared.linear.model import linear_scores
from genoframe_plugins.shared.linear.relationship import column_products, cross_products, relationships
from reference.mixed_model import centred_products


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("odd_call", [None, gf.MISSING_CALL, 100])
@pytest.mark.parametrize("shape", [(1, 1), (2, 31), (7, 33), (100, 2100), (1030, 64)])
def test_products_of_calls_are_those_of_the_centred_matrix(shape, odd_call, order):
    rng = np.random.default_rng(0)
    X, new = (np.array(rng.integers(0, 3, (rows, shape[1])), np.int8, order=order) for rows in (shape[0], 5))
    X[0] = 2
    if odd_call:
        X[-1, -1] = odd_call
    means = gf.column_means(X)
    np.testing.assert_allclose(
        relationships(calls.compact(X), means, 2, None), centred_products(X, X, means), atol=1e-9
    )
    products, squares = cross_products(new, X, means, np.ones(shape[1], bool))
    np.testing.assert_allclose(products, centred_products(new, X, means), atol=1e-9)
    np.testing.assert_allclose(squares, centred_products(new, new, means).diagonal(), atol=1e-9)


def with_missing_calls(shape, share, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0, 1, shape[1]), shape).astype(np.int8)
    X[rng.random(shape) < share] = gf.MISSING_CALL
    return X


@pytest.mark.parametrize("share", [0, 0.005, 0.08, 0.3])
@pytest.mark.parametrize("shape", [(1, 1), (3, 127), (64, 126), (131, 500), (70, 2 * calls.BLOCK + 5)])
def test_packed_products_are_those_of_the_centred_matrix(shape, share, monkeypatch):
    monkeypatch.setattr(relationship, "LARGE", 0)
    X, rng = with_missing_calls(shape, share), np.random.default_rng(1)
    means, packed = gf.column_means(X), calls.compact(X)
    Z, found = gf.centred(X, means), relationships(packed, means, 2, None)
    np.testing.assert_allclose(found, Z @ Z.T, atol=1e-6 * shape[1])
    np.testing.assert_array_equal(found, relationships(packed, means, 1, None))
    weights, effects = rng.normal(size=(3, shape[0])), rng.normal(size=(shape[1], 2))
    np.testing.assert_allclose(column_products(packed, means, weights, 2), weights @ Z, atol=1e-9)
    np.testing.assert_allclose(linear_scores(packed, means, effects, 2), Z @ effects, atol=1e-9)


def test_the_largest_sums_fit_their_lanes(monkeypatch):
    monkeypatch.setattr(relationship, "LARGE", 0)
    X = np.tile(np.array([[2], [0], [2], [0]], np.int8), calls.BLOCK)
    found = relationships(calls.compact(X), np.ones(calls.BLOCK), 1, None)
    np.testing.assert_array_equal(found, calls.BLOCK * np.outer([1, -1, 1, -1], [1, -1, 1, -1]))


@pytest.mark.parametrize("heritability", [0.2, 0.7])
def test_the_iterative_solver_agrees_with_the_dense_one(heritability, monkeypatch):
    rng, X = np.random.default_rng(2), with_missing_calls((1000, 600), 0.01)
    genetic = gf.centred(X, gf.column_means(X)) @ rng.normal(size=600)
    weights, covariates = rng.uniform(0.5, 2, 1000), rng.normal(size=(1000, 2))
    noise = rng.normal(size=1000) * np.sqrt((1 - heritability) / weights)
    y = genetic / genetic.std() * heritability**0.5 + noise + covariates @ [3, -1] + 10
    dense = gblup.GBLUP().fit(X, y, covariates=covariates, sample_weight=weights)
    monkeypatch.setattr(gblup, "MOST_DIMENSIONS", 100)
    iterative = gblup.GBLUP().fit(X, y, covariates=covariates, sample_weight=weights)
    assert iterative.heritability_ == pytest.approx(dense.heritability_, abs=dense.heritability_error_)
    assert iterative.heritability_error_ == pytest.approx(dense.heritability_error_, rel=0.3)
    assert iterative.error_variance_ == pytest.approx(dense.error_variance_, rel=0.15)
    assert np.corrcoef(iterative.coef_, dense.coef_)[0, 1] > 0.999
    np.testing.assert_allclose(iterative.covariate_coef_, dense.covariate_coef_, atol=0.01)
    assert "reliability" not in iterative.predict_details(X)


def test_the_kernel_model_reports_its_variances_after_an_iterative_fit(population, monkeypatch):
    X, y, _ = population()
    monkeypatch.setattr(gblup, "MOST_DIMENSIONS", 100)
    model = gf.create("gaussian-kernel").fit(X, y)
    assert model.genetic_variance_ > 0
    assert model.variances_.tolist() == [model.genetic_variance_, 0, 0, model.noise_variance_]
