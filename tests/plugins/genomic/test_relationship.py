import numpy as np
import pytest

import genoframe as gf
from genoframe_plugins.genomic import gblup
from genoframe_plugins.shared.linear import _products, calls, relationship
from genoframe_plugins.shared.linear.model import linear_scores
from genoframe_plugins.shared.linear.relationship import column_products, cross_products, relationships
from genoframe_plugins.shared.mixed import animal_model, reml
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


@pytest.mark.parametrize("share", [0, 0.3])
@pytest.mark.parametrize(("shape", "count"), [((1, 1), 9), ((131, 500), 16), ((70, calls.TABULATED + 37), 40)])
def test_products_with_many_vectors_are_those_of_the_centred_matrix(shape, count, share):
    X, rng = with_missing_calls(shape, share), np.random.default_rng(1)
    means, packed = gf.column_means(X), calls.compact(X)
    Z, weights = gf.centred(X, means), rng.standard_normal((count, shape[0]), np.float32)
    np.testing.assert_allclose(calls.centred_columns(packed, means, slice(None), float), Z, atol=1e-15)
    np.testing.assert_allclose(column_products(packed, means, weights, 2), weights @ Z, atol=1e-4)
    effects, used = rng.normal(size=(shape[1], count)), rng.random(shape[1]) < 0.8
    found = calls.scores_and_squares(packed, means, effects, used)
    np.testing.assert_allclose(found, np.c_[Z @ effects, Z**2 @ used], rtol=1e-5, atol=3e-4)
    alone = calls.scores_and_squares(packed.take(slice(-1, None)), means, effects, used)
    np.testing.assert_array_equal(alone, found[-1:])


@pytest.mark.skipif(not _products.IS_AVAILABLE, reason="Only packed products are shared.")
@pytest.mark.parametrize("share", [0, 0.02])
def test_folds_share_products_and_learn_nothing_of_held_out_samples(share, monkeypatch):
    monkeypatch.setattr(relationship, "LARGE", 0)
    X, rng = with_missing_calls((150, calls.BLOCK + 300), share), np.random.default_rng(1)
    rows, columns = np.sort(rng.permutation(150)[:120]), rng.random(X.shape[1]) < 0.9
    changed = with_missing_calls(X.shape, 0.5, seed=2)
    changed[rows] = X[rows]
    means = gf.column_means(X[rows][:, columns])
    alone = relationships(calls.compact(X[rows][:, columns]), means, 1, None)
    for values in (X, changed):
        whole = calls.compact(values).sharing()
        np.testing.assert_array_equal(relationships(calls.compact(whole.take(rows, columns)), means, 2, None), alone)
        assert whole.once("raw products", lambda: None).shape == (150, 150)


def test_a_fit_to_all_samples_keeps_no_products(monkeypatch):
    monkeypatch.setattr(relationship, "LARGE", 0)
    whole = calls.compact(with_missing_calls((50, 200), 0.01)).sharing()
    relationships(calls.compact(whole.take()), gf.column_means(whole), 1, None)
    assert whole.once("raw products", lambda: None) is None


def related_trait(heritability, seed=3):
    """Six populations, so that the relationships have a few large eigenvalues."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0.05, 0.95, (6, 800)).repeat(50, axis=0)).astype(np.int8)
    genetic = X @ rng.normal(size=800)
    noise, covariates = rng.normal(size=300) * np.sqrt(1 - heritability), rng.normal(size=(300, 2))
    return X, genetic / genetic.std() * heritability**0.5 + noise + covariates @ [3, -1] + 10, covariates


@pytest.mark.parametrize(("heritability", "unit"), [(0.0, 1), (0.5, 1e-4), (0.5, 1e25), (0.9, 1), (1.0, 1)])
def test_a_rough_inverse_gives_the_exact_model(heritability, unit, monkeypatch):
    X, y, covariates = related_trait(heritability)
    exact = gblup.GBLUP().fit(X, y * unit, covariates=covariates)
    monkeypatch.setattr(animal_model, "LARGE", 100)
    rough = gblup.GBLUP().fit(X, y * unit, covariates=covariates)
    assert rough.heritability_ == pytest.approx(exact.heritability_, abs=0.05 * exact.heritability_error_)
    np.testing.assert_allclose(rough.predict(X, covariates) / unit, exact.predict(X, covariates) / unit, atol=0.01)
    assert rough.error_variance_ == pytest.approx(exact.error_variance_, rel=0.05)


@pytest.mark.parametrize(("heritability", "dtype"), [(0.5, np.float32), (1.0, np.float64)])
def test_single_precision_is_kept_only_where_it_solves_the_equations(heritability, dtype):
    X, y, covariates = related_trait(heritability)
    Z, basis = gf.centred(X, gf.column_means(X))[:, :150], np.linalg.qr(np.c_[np.ones(300), covariates])[0]
    y = Z.sum(axis=1) if heritability == 1 else y
    terms = [reml.Term(Z @ Z.T / 100), reml.Term(np.eye(300))]
    exact, fit = (reml.fit_mixed(terms, basis, y, dtype=one) for one in (np.float64, np.float32))
    assert fit.projection.dtype == dtype
    np.testing.assert_allclose(fit.variances, exact.variances, rtol=1e-3)
    if fit.draws is not None:
        np.testing.assert_allclose(basis.T @ fit.draws, 0, atol=1e-4)
        assert np.mean((Z.T @ fit.draws) ** 2) == pytest.approx(np.mean(np.diag(Z.T @ exact.projection @ Z)), rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_single_precision_fits_terms_that_are_nearly_equal(seed):
    X, y, covariates = related_trait(0.5, seed)
    Z, basis = gf.centred(X, gf.column_means(X)), np.linalg.qr(np.c_[np.ones(300), covariates])[0]
    kernel = (Z @ Z.T / 400).astype(np.float64)
    terms = [reml.Term(kernel), reml.Term(0.7 * kernel + 1e-5 * np.eye(300)), reml.Term(np.eye(300))]
    exact, fit = (reml.fit_mixed(terms, basis, y, dtype=one) for one in (np.float64, np.float32))
    assert fit.projection.dtype == np.float32
    assert fit.likelihood == pytest.approx(exact.likelihood, abs=0.02)
