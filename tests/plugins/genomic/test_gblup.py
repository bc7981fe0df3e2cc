import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest
from bed_reader import to_bed
from scipy.spatial.distance import cdist

import genoframe as gf
from genoframe_plugins.shared.linear import relationship
from reference import mixed_model
from support import siblings


def centred(X, training):
    return np.nan_to_num(gf.as_floats(X) - np.nanmean(gf.as_floats(training).astype(float), axis=0))


def test_gblup_solves_hendersons_equations_at_the_reml_variances(population):
    X, y, _ = population(130, 150, missing=0.05)
    covariates = np.random.default_rng(0).normal(size=(130, 2))
    y += 3 * covariates[:, 0]
    model = gf.create("gblup", reliability="exact").fit(X[:100], y[:100], covariates=covariates[:100])

    Z, fixed = centred(X, X[:100]), np.column_stack([np.ones(130), covariates])
    scale = (Z[:100] ** 2).sum() / 100
    genetic, noise = mixed_model.reml([Z[:100] @ Z[:100].T / scale], fixed[:100], y[:100])
    assert model.heritability_ == pytest.approx(genetic / (genetic + noise), abs=2e-3)
    marker_variance = model.genetic_variance_ / scale
    slopes, effects, errors = mixed_model.marker_blup(
        Z[:100], fixed[:100], y[:100], marker_variance, model.noise_variance_
    )
    np.testing.assert_allclose(model.predict(X, covariates), fixed @ slopes + Z @ effects, atol=1e-9)
    details = model.predict_details(X)
    np.testing.assert_allclose(details["breeding_value"], Z @ effects, atol=1e-9)
    reliability = 1 - np.diag(Z @ errors @ Z.T) / (marker_variance * (Z**2).sum(axis=1))
    np.testing.assert_allclose(details["reliability"], reliability, atol=1e-9)


def test_heritability_and_its_error_are_calibrated():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (150, 80)).astype(np.int8)
    traits = [X @ rng.normal(size=80) * np.sqrt(0.5 / 33.6) + rng.normal(size=150) * np.sqrt(0.5) for _ in range(60)]
    models = [gf.create("gblup").fit(X, y) for y in traits]
    estimates = [model.heritability_ for model in models]
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.035)
    assert np.mean([model.heritability_error_ for model in models]) == pytest.approx(np.std(estimates), rel=0.3)


def test_gaussian_kernel_is_the_blup_of_its_kernels_and_finds_interactions():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.5, (200, 6)).astype(np.int8)
    y = 2.0 * (X[:, 0] - 1) * (X[:, 1] - 1) + X[:, 2] + rng.normal(size=200) * 0.5
    model, additive = (gf.create(name).fit(X[:120], y[:120]) for name in ("gaussian-kernel", "gblup"))
    assert model.score(X[120:], y[120:]) > additive.score(X[120:], y[120:]) + 0.3
    np.testing.assert_array_equal(model.coef_, additive.coef_)

    Z = centred(X, X[:120])
    distances = cdist(Z, Z[:120], "sqeuclidean")
    distances /= distances[:120].mean()
    kernels = [Z @ Z[:120].T / (Z[:120] ** 2).sum() * 120, np.exp(-distances), np.exp(-4 * distances)]
    problem = [kernel[:120] for kernel in kernels], np.ones((120, 1)), y[:120]
    best = mixed_model.restricted_likelihood(mixed_model.reml(*problem), *problem)
    assert mixed_model.restricted_likelihood(model.variances_, *problem) > best - 0.1
    joint = np.tensordot(model.variances_[:-1], kernels, 1)
    precision = np.linalg.inv(joint[:120] + model.variances_[-1] * np.eye(120))
    level = precision.sum(axis=0) @ y[:120] / precision.sum()
    np.testing.assert_allclose(model.predict(X), level + joint @ precision @ (y[:120] - level), atol=0.15)


def test_relationships_by_tiles_are_the_whole_product(population):
    X, _, _ = population(1030, 2060, missing=0.02)
    means, Z = gf.column_means(X), centred(X, X)
    products = relationship.relationships(X, means, 1, None)
    np.testing.assert_allclose(products, Z @ Z.T, atol=5e-3)
    np.testing.assert_array_equal(relationship.relationships(X, means, 2, None), products)


@pytest.mark.slow
def test_gblup_never_holds_the_genotypes_as_floats():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (400, 250_000), np.int8)
    tracemalloc.start()
    gf.create("gblup").fit(X, rng.normal(size=400))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * X.nbytes


def test_without_reliability_the_model_holds_nothing_per_sample(population):
    X, y, _ = population()
    model = gf.create("gblup", reliability=False).fit(X, y)
    assert not any(len(X) in np.shape(value) for value in model.get_state().values())
    assert list(model.predict_details(X)) == ["breeding_value"]


def test_estimated_reliabilities_follow_the_exact_ones():
    X, _ = siblings(12, 50, 600)
    strangers = siblings(4, 10, 600, seed=1)[0]
    y = X @ np.random.default_rng(0).normal(size=600) / 15 + np.random.default_rng(1).normal(size=len(X))
    new, train = np.r_[X[::10], strangers], np.arange(len(X)) % 10 > 0
    exact, estimated = (
        gf.create("gblup", reliability=kind).fit(X[train], y[train]).predict_details(new)["reliability"]
        for kind in ("exact", True)
    )
    assert np.abs(estimated - exact).mean() < 0.06
    assert estimated[60:].mean() < 0.7 * estimated[:60].mean()


@pytest.mark.parametrize("program", ["plink1.9", "plink2"])
@pytest.mark.parametrize(("recipe", "last"), [("gblup", "X"), ("genomic", "26"), ("lasso", "scaffold_7")])
def test_plink_scores_are_ours(population, tmp_path, recipe, last, program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    X, y, features = population()
    X[:, ::3] = 2 - X[:, ::3]
    columns = {"sid": "feature_id", "allele_1": "allele", "allele_2": "other_allele"}
    properties = {key: features[name].to_pylist() for key, name in columns.items()}
    properties |= {"chromosome": ["1"] * 12 + ["24"] * 12 + [last] * 36, "sex": 1 + np.arange(len(X)) % 2}
    to_bed(tmp_path / "herd.bed", X, properties | {"bp_position": np.arange(60) + 1})
    data = gf.Dataset(X, {"sample_id": [f"s{row:03}" for row in range(len(X))], "y": y}, features)
    model = gf.train(gf.recipe(recipe), data, target="y", n_jobs=1)
    (weights,) = (output for output in model.outputs() if getattr(output, "name", "") == "plink_weights.txt")
    (tmp_path / weights.name).write_text(weights.text)
    command = [program, "--bfile", "herd", *weights.title.split(": plink ")[1].split(), "--memory", "700"]
    subprocess.run([*command, "--out", "out"], cwd=tmp_path, check=True, capture_output=True)
    (scores,) = (path for path in tmp_path.glob("out.*") if path.suffix in (".profile", ".sscore"))
    ours = model.rank(data).sort_by("sample_id")["breeding_value" if recipe == "genomic" else "prediction"]
    assert np.ptp(np.loadtxt(scores, skiprows=1, usecols=-1) - ours.to_numpy()) < 1e-4


@pytest.mark.slow
def test_genomic_on_wheat(shared_data):
    files = shared_data / "genotypes/wheat"
    wheat = gf.read(files / "wheat.genotypes.parquet", samples=files / "wheat.phenotypes.parquet")
    traits = [f"yield_env{number}" for number in (1, 2, 4, 5)]
    results = [gf.evaluate(gf.recipe("genomic"), wheat, trait, split_column="fold", n_jobs=1) for trait in traits]
    assert np.mean([result.metrics["r"] for result in results]) >= 0.505
