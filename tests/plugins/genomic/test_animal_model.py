"""The solver against dense textbook solutions."""

import numpy as np
import pytest
from breeding import genetic_values, genotyped, herd, output, trial
from scipy.linalg import block_diag, null_space
from scipy.optimize import minimize

import genoframe as gf
from genoframe_plugins.shared.mixed import animal_model
from reference import mixed_model


def kinship(X):
    Z = X - X.mean(axis=0)
    return Z @ Z.T / (Z**2).sum() * len(Z)


def same(labels):
    return 1.0 * (labels[:, None] == labels)


def gblup(data, **settings):
    return gf.train(gf.Pipeline([gf.create("gblup")]), data, **{"target": "y", "n_jobs": 1} | settings)


def test_weights_are_precisions():
    animals, rng = herd(2), np.random.default_rng(0)
    weights = rng.uniform(1, 20, 120)
    y, G = animals.value + 3 * rng.normal(size=120) / np.sqrt(weights), kinship(animals.X)
    model = gf.create("gblup").fit(animals.X, y, sample_weight=weights)
    variances, solved = mixed_model.dense_reml([G, np.diag(1 / weights)], np.ones((120, 1)), y)
    np.testing.assert_allclose([model.genetic_variance_, model.noise_variance_], variances, rtol=0.01)
    np.testing.assert_allclose(model.predict(animals.X), y - variances[1] * solved / weights, atol=0.005)


@pytest.mark.parametrize("name", ["gblup", "gaussian-kernel", "ridge", "lasso", "fused-lasso", "block-regression"])
def test_samples_of_no_weight_do_not_mislead(name):
    animals, rng = herd(2, 80, 50), np.random.default_rng(0)
    y, is_junk = animals.X[:, 7] + 0.3 * rng.normal(size=160), np.arange(160) % 2 == 0
    y[is_junk] = -4 * y[is_junk]
    model = gf.create(name).fit(animals.X, y, sample_weight=np.where(is_junk, 1e-3, 1))
    assert model.score(animals.X, animals.X[:, 7]) > 0.7


@pytest.mark.parametrize("worth_reducing", [0, 100])
def test_repeated_records_with_blocks_and_environments(monkeypatch, worth_reducing):
    monkeypatch.setattr(animal_model, "WORTH_REDUCING", worth_reducing)
    animals = herd(2, 32, 100)
    plots = trial(animals, interaction=0.9)
    data = gf.read(genotyped(animals), records=plots)
    model = gblup(data, environment="site", random="site:block", covariates="age", weight="w")

    lines, G = np.searchsorted(animals.ids, plots["line"]), kinship(animals.X)
    fixed = np.c_[plots["site"][:, None] == np.unique(plots["site"]), plots["age"]]
    genomic, blocks = G[np.ix_(lines, lines)], same(plots["site"]) * same(plots["block"])
    kernels = [genomic, same(lines), blocks, np.diag(1 / plots["w"])]
    variances, solved = mixed_model.dense_reml(kernels, fixed, plots["y"])
    np.testing.assert_allclose(output(model, "variances")["variance"], variances, atol=0.01)
    found = model.predict(data)
    np.testing.assert_allclose(found["breeding_value"], variances[0] * G[:, lines] @ solved, atol=0.01)

    kernels.insert(-1, genomic * same(plots["site"]))
    variances, solved = mixed_model.dense_reml(kernels, fixed, plots["y"])
    np.testing.assert_allclose(output(model, "interaction")["variance"], variances, atol=0.02)
    contrast = variances[-2] * G[:, lines] @ (solved * ((plots["site"] == "site1") * 1.0 - (plots["site"] == "site0")))
    difference = found["in_site1"].to_numpy() - found["in_site0"].to_numpy()
    np.testing.assert_allclose(difference - difference.mean(), contrast, atol=0.02)
    assert difference.mean() == pytest.approx(5, abs=1.5)


def test_the_pedigree_gives_the_tabular_relationships():
    animals = herd(5, 24, 10, n_sires=2)
    parents = [*animals.parents, (100, 100), (120, -1), (3, 121)]
    names = [f"a{row:04}" for row in range(len(parents))] + [None]
    pedigree = gf.Pedigree.of({names[row]: (names[sire], names[dam]) for row, (sire, dam) in enumerate(parents)})
    A, places = mixed_model.relationship_matrix(parents), pedigree.positions(names[:-1])
    np.testing.assert_allclose(pedigree.relationships(places), A)
    np.testing.assert_allclose(pedigree.diagonal[places], np.diag(A))
    assert np.diag(A).max() > 1.5


def test_single_step_solves_the_textbook_equations():
    animals, rng = herd(4, 40, 600), np.random.default_rng(0)
    y, sex = 10 + animals.value + rng.normal(size=160), rng.integers(2, size=160)
    y += 2 * sex
    has_calls, has_record = np.flatnonzero(rng.random(160) < 0.4), rng.random(160) < 0.7
    sheet = {"id": animals.ids[has_record], "y": y[has_record], "sex": sex[has_record]}
    data = gf.read(genotyped(animals, has_calls), sheet)
    found = gf.analyze(
        gf.Pipeline([gf.create("gblup")]), data, "y", pedigree=animals.pedigree, covariates="sex", folds=0
    )

    trained = animals.X[has_calls[has_record[has_calls]]]
    Z = animals.X[has_calls] - trained.mean(axis=0)
    inverse = mixed_model.single_step_inverse(mixed_model.relationship_matrix(animals.parents), has_calls, Z @ Z.T)
    H, fixed, incidence = np.linalg.inv(inverse), np.c_[np.ones(160), sex][has_record], np.eye(160)[has_record]
    variances = mixed_model.dense_reml([incidence @ H @ incidence.T, np.eye(len(fixed))], fixed, y[has_record])[0]
    np.testing.assert_allclose(ours := output(found.model, "variances")["variance"].to_numpy(), variances, rtol=0.02)
    values, errors = mixed_model.animal_blup(fixed, incidence, inverse, y[has_record], ours[1] / ours[0])
    table = found.breeding_values.sort_by("sample_id")
    assert table["sample_id"].to_pylist() == animals.ids.tolist()
    assert np.ptp(table["breeding_value"].to_numpy() - values) < 1e-6
    lacks = ~table["genotyped"].to_numpy()
    reliabilities = 1 - errors * ours[1] / (ours[0] * np.diag(H))
    np.testing.assert_allclose(table["reliability"].to_numpy()[lacks], reliabilities[lacks], atol=1e-3)


@pytest.mark.parametrize("correlation", [0.6, 1.0])
def test_two_traits_with_missing_values(correlation):
    animals, rng = herd(2, 40, 100), np.random.default_rng(3)
    second = correlation * animals.value + np.sqrt(1 - correlation**2) * genetic_values(animals.X, rng)
    Y = (np.c_[animals.value, second] + rng.normal(size=(80, 2)) @ [[0.7, -0.3], [0, 0.7]]) * [1, 30]
    Y[rng.random((80, 2)) < [0.1, 0.4]] = np.nan
    Y[np.isnan(Y).all(axis=1), 0] = 0
    data = genotyped(animals, a=Y[:, 0], b=Y[:, 1])
    model = gf.train(gf.Pipeline([gf.create("multi-trait-gblup")]), data, ["a", "b"])
    step, known, G = model.pipeline.steps_[-1], ~np.isnan(Y.T.ravel()), kinship(animals.X)

    contrasts = null_space(block_diag(np.ones((80, 1)), np.ones((80, 1)))[known].T)
    z = contrasts.T @ Y.T.ravel()[known]

    def covariance(genetic, residual):
        return contrasts.T @ (np.kron(genetic, G) + np.kron(residual, np.eye(80)))[np.ix_(known, known)] @ contrasts

    def deviance(*parts):
        return np.linalg.slogdet(V := covariance(*parts))[1] + z @ np.linalg.solve(V, z)

    def parts(flat):
        factors = np.tril(flat.reshape(2, 2, 2)) * [[1], [30]]
        return factors @ factors.swapaxes(1, 2)

    best = minimize(lambda flat: deviance(*parts(flat)), np.tile(np.eye(2), (2, 1)).ravel() * 0.7)
    ours = step.genetic_covariance_, step.residual_covariance_
    assert deviance(*ours) < best.fun + 0.05
    np.testing.assert_allclose((ours - parts(best.x)) / np.outer([1, 30], [1, 30]), 0, atol=0.03)
    values = np.kron(ours[0], G)[:, known] @ contrasts @ np.linalg.solve(covariance(*ours), z)
    found = model.predict(data)
    np.testing.assert_allclose(np.r_[found["breeding_value_a"], found["breeding_value_b"]], values, atol=1e-6)


def test_a_large_locus_is_spared_the_shrinkage_and_noise_has_none():
    animals, rng = herd(3, 100, 1000), np.random.default_rng(0)
    truth = 0.5 * animals.value + 1.5 * animals.X[:, 333]
    y = truth + rng.normal(size=300)
    plain, model = (gf.create("gblup", large_effects=on).fit(animals.X[:200], y[:200]) for on in (False, True))
    assert model.score(animals.X[200:], truth[200:]) > plain.score(animals.X[200:], truth[200:]) + 0.1
    assert abs(model.loci_["snps"][0] - 333) < 3
    noise = [gf.create("gblup", large_effects=True).fit(animals.X, rng.normal(size=300)).coef_ for _ in range(6)]
    assert np.median([(animals.X @ coef).var() for coef in noise]) < 0.02


@pytest.mark.parametrize("cuts", [[0.8], [-0.5, 0.6, 1.3]])
def test_the_liability_scale_recovers_the_heritability(cuts):
    rng = np.random.default_rng(0)
    X, found, slopes = rng.binomial(2, 0.4, (400, 40)).astype(np.int8), [], []
    for _ in range(12):
        value = 0.5**0.5 * genetic_values(X, rng)
        model = gf.create("gblup").fit(X, np.searchsorted(cuts, value + 0.5**0.5 * rng.normal(size=400)))
        found.append(model.liability_heritability_)
        slopes.append(np.polyfit(model.predict_details(X)["liability"], value, 1)[0])
    assert np.mean(found) == pytest.approx(0.5, abs=0.07)
    assert np.mean(slopes) == pytest.approx(1, abs=0.12)


def test_a_prevalence_allows_for_cases_having_been_sought_out():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.4, (12_000, 60)).astype(np.int8)
    is_ill = 0.15**0.5 * genetic_values(X, rng) + 0.85**0.5 * rng.normal(size=len(X)) > 1.645
    rows = np.r_[np.flatnonzero(is_ill)[:500], np.flatnonzero(~is_ill)[:500]]
    data = gf.Dataset(X[rows], {"sample_id": rows.astype(str), "y": np.where(is_ill[rows], "case", "control")})
    step = gf.train("gblup", data, "y", prevalence=0.05).pipeline.steps_[-1].regressor_.steps_[-1]
    assert step.liability_heritability_ == pytest.approx(0.15, abs=0.05)
