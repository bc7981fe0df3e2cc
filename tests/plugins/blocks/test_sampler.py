"""The chain against the exact posterior, and its fast paths against the plain ones."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.signal import lfilter

import genoframe as gf
from genoframe_plugins.blocks import _sampler, estimators, focus
from genoframe_plugins.blocks.chains import diagnose
from genoframe_plugins.blocks.design import LEAST_RECOMBINATION, build_design, padded
from genoframe_plugins.blocks.trait import Trait
from genoframe_plugins.shared.mixed.animal_model import AnimalModel, records_of
from genoframe_plugins.shared.mixed.kinship import kinship_of
from reference import block_posterior


def test_worked_bayes_factor():
    assert _sampler.bayes_factor(7, 2.3, 0.8, 1.7) == pytest.approx(0.217631393, abs=1e-9)


@pytest.mark.parametrize("case", [(7, -2.3, 0.8, 1.7), (900, 500, 0.5, 0.1), (1, 0, 1, 50), (2, 1, 1, 0.005)])
def test_bayes_factor_is_the_integral(case):
    assert _sampler.bayes_factor(*case) == pytest.approx(block_posterior.bayes_factor(*case), rel=1e-6)


@pytest.mark.parametrize(
    ("name", "effect", "adjusted", "related", "collapsed"),
    [
        ("block-regression", 1.6, False, True, 3),
        pytest.param("block-regression", 1.1, True, False, 0, marks=pytest.mark.slow),
        pytest.param("block-regression", 2.5, True, True, 5, marks=pytest.mark.slow),
        pytest.param("bernoulli-regression", 1.6, False, False, 2, marks=pytest.mark.slow),
    ],
)
def test_inclusion_probabilities_are_those_of_the_exact_posterior(
    population, monkeypatch, name, effect, adjusted, related, collapsed
):
    # The SNPs are tried seldom and unevenly, only some are collapsed, and the background grows stale.
    for constant, value in {"SNPS_TRIED": 1, "RATE_PER_PROBABILITY": 0.8, "MOST_COLLAPSED": collapsed}.items():
        monkeypatch.setattr(focus, constant, value)
    monkeypatch.setattr(Trait, "period", 2)
    X, _, _ = population(40, 5, seed=1)
    rng = np.random.default_rng(2)
    X[:, 3] = 2 - X[:, 1]
    covariates = X[:, [2]] + rng.normal(size=(40, 1)) if adjusted else None
    y = effect * X[:, 1] + 0.4 * X[:, 4] + rng.normal(size=40)
    X[[3, 17], 0] = gf.MISSING_CALL
    features = pa.table(
        {"feature_id": list("abcde"), "chromosome": list("11112"), "position": [100, 150, 900, 3000, 50]}
    )
    linked = name == "block-regression"
    options = {"recombination_rate": 0.4} if linked else {}
    # Four families, which the last SNP partly tells apart.
    families = np.argsort(np.argsort(X[:, 4] + rng.normal(size=40))) // 10
    shared = 0.5 * related * (families[:, None] == families)

    def known_background(model, *_):
        model = AnimalModel(model.kinship, model.records, {"shared": shared + 1})
        return model, model.refit(start=np.array([0, 1.0, 1.0]), tolerance=np.inf)

    monkeypatch.setattr(estimators, "background", known_background)
    model = gf.create(name, n_iter=25_000, random_state=0, **options).fit(X, y, features, covariates)

    starts = np.array([True, False, False, False, True]) | (not linked)
    stay = np.where(starts, 0, np.exp(-np.maximum(0.4 * np.array([0, 0.05, 0.75, 2.1, 0]), LEAST_RECOMBINATION)))
    values, covariance = gf.as_floats(X).astype(float), np.eye(40) + shared
    probabilities, effects = block_posterior.posterior(values, y, stay, starts, 10, covariates, covariance)
    assert ((probabilities > 0.1) & (probabilities < 0.9)).sum() >= 2
    np.testing.assert_allclose(model.inclusion_probabilities_, probabilities, atol=0.012)
    np.testing.assert_allclose(model.coef_, effects, atol=0.025)


@pytest.mark.parametrize(("polygenic", "weighted"), [(0, False), (2, False), (2, True)])
def test_the_trait_holds_the_mixed_models_likelihood(population, polygenic, weighted):
    (X, y, _), rng = population(150, 400), np.random.default_rng(0)
    records = records_of(y, rng.normal(size=(150, 2)), rng.uniform(0.1, 5, 150) if weighted else None, None)
    model = AnimalModel(kinship_of(X, gf.column_means(X), records, 1, None), records)
    fit = model.refit(start=np.array([polygenic, 1.0]), tolerance=np.inf)
    trait, precision = Trait.beside(model, fit, 3.0), model.precision(fit)
    found = np.eye(150) - (trait.root.T @ trait.root)[:150, :150]
    np.testing.assert_allclose(found, precision * found.trace() / precision.trace(), atol=1e-4)
    assert np.linalg.eigvalsh(found)[-1] > 0.97
    np.testing.assert_allclose(trait.outcome[:150], found @ y / 3, atol=1e-4)
    assert (trait.total, trait.freedom) == (pytest.approx(y @ found @ y / 9, rel=1e-3), 147)
    # Fixed effects alone cost the chains next to nothing.
    assert polygenic or len(trait.root) < 10


def run_chain(design, y, width, n_sweeps=70):
    trait, seed = Trait.alone((y - y.mean()) / y.std(), len(y)), np.arange(1, 5, dtype=np.uint64) << 40
    chain, chosen = _sampler.Chain(design, trait, seed, 10.0, 2, width), focus.Focus(design, trait)
    chosen.adapt(n_sweeps)
    trace, sums = np.empty((n_sweeps, 3)), np.zeros((len(design.means), 2))
    states = np.zeros((n_sweeps, -(-len(sums) // 8)), np.uint8)
    chain.run(trace, sums, chosen, np.zeros(n_sweeps), np.arange(n_sweeps), states)
    return trace, sums, states


@pytest.mark.parametrize(("n_samples", "missing"), [(9, 0), (127, 0.3), (128, 0), (129, 0.02), (2900, 0.01)])
def test_the_vector_code_changes_no_draw(population, n_samples, missing):
    X, y, features = population(n_samples, 203, missing=missing)
    y += X[:, ::20].clip(0).sum(axis=1) * 6 / np.sqrt(n_samples)
    y[0] += 10
    layout = gf.lay_out(features).keep(np.nanstd(gf.as_floats(X), axis=0) > 0)
    design = build_design(X, layout.order)
    design.link(layout, 0.5)
    plain = run_chain(design, y, 0)
    for width in (256, 512):
        fast = run_chain(design, y, width)
        for first, second in zip(fast, plain, strict=True):
            np.testing.assert_array_equal(first, second)
    assert fast[1][:, 0].any()
    np.testing.assert_array_equal(np.unpackbits(fast[2], axis=1).sum(axis=1), fast[0][:, 2])


@pytest.mark.parametrize("as_dosages", [False, True])
def test_design_holds_the_centred_columns_and_their_products(population, as_dosages):
    X, _, _ = population(131, 300, missing=0.1)
    values = gf.as_floats(X) * np.float32(0.9 if as_dosages else 1)
    design = build_design(values if as_dosages else X, np.arange(300))
    expected = np.nan_to_num(values - np.nanmean(values, axis=0)) * design.factors
    np.testing.assert_allclose(design.columns(slice(None)), padded(expected.T), atol=1e-5)
    gram = expected.T @ expected
    for offset in (0, 1, _sampler.BAND - 1):
        np.testing.assert_allclose(design.band[offset:, offset], gram.diagonal(offset), atol=1e-3)
    assert np.abs(design.partners[0] - np.arange(300)).mean() < 1.5


def test_a_locus_moves_between_two_copies_of_a_haplotype(population):
    X, _, features = population(400)
    X[:, 20:23] = X[:, 5:8]
    y = X[:, 5:8] @ [1.0, -1.0, 1.0] + np.random.default_rng(1).normal(size=400)
    features = features.set_column(2, "position", [500 * np.arange(1, 61)])
    model = gf.create("block-regression", n_iter=4000, recombination_rate=1, random_state=0).fit(X, y, features)
    assert model.converged_
    np.testing.assert_allclose(model.inclusion_probabilities_[[6, 21]], 0.5, atol=0.15)


def test_diagnosis_knows_an_autoregression_and_chains_apart():
    values = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(4, 20_000)))
    r_hat, size = diagnose(values)
    assert r_hat < 1.01
    assert size == pytest.approx(values.size * 0.2 / 1.8, rel=0.15)
    r_hat, size = diagnose(values + np.array([[0], [0], [0], [4]]))
    assert r_hat > 1.3
    assert size < 20
    assert diagnose(np.repeat([[0], [1]], 50, axis=1))[0] == np.inf
    assert diagnose(np.ones((2, 50)))[0] == 1
