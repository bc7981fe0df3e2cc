"""Noise scores at chance, with uniform permutation p-values, also when patients are replicated."""

import numpy as np
import pytest
from scipy import stats

import genoframe as gf
from genoframe.report.verdict import verdict
from genoframe.testing import simulate_expression, simulate_genotypes
from support import with_columns

pytestmark = pytest.mark.slow
SELECTS = gf.Pipeline([gf.create("iffs", max_features=2, floating=False), gf.create("lda")])


def noise(seed, replicated, simulate=simulate_expression):
    """Labels belong to patients. With `replicated`, a patient's two samples are alike, but not taken for repeats."""
    data, rng = simulate(40, 40, effect=0, seed=seed), np.random.default_rng((seed, 1))
    patients = np.arange(40) // 2 if replicated else np.arange(40)
    X = np.where(rng.random((40, 40)) < 0.7, data.X[patients], data.X[::-1]) if replicated else data.X
    labels = rng.permutation(np.arange(patients.max() + 1) % 2)[patients]
    return with_columns(data, X, label=labels, patient=patients)


@pytest.mark.parametrize("replicated", [False, True])
def test_permutation_p_values_are_uniform(replicated):
    settings = {"group": "patient" if replicated else None, "folds": 2, "repeats": 1, "permutations": 9, "n_jobs": 1}
    results = [gf.evaluate(SELECTS, noise(seed, replicated), "label", seed=seed, **settings) for seed in range(120)]
    ranks = np.round([10 * result.permutation.p_value for result in results]).astype(int)
    assert ranks.min() == 1
    assert stats.chisquare(np.bincount(ranks, minlength=11)[1:]).pvalue > 0.01
    assert abs(np.mean([result.metrics["mcc"] for result in results])) < 0.05
    assert abs(np.mean([result.metrics["auc"] for result in results]) - 0.5) < 0.05
    assert np.mean([result.intervals["mcc"][0] > 0 for result in results]) <= 0.05


@pytest.mark.parametrize("name", [record.name for record in gf.current_registry().components("recipe")])
def test_every_recipe_scores_replicated_noise_at_chance(name, recipe_options):
    pipeline = gf.recipe(name, **recipe_options(name))
    simulate = (
        simulate_genotypes if "genomic" in gf.current_registry().get(name, "recipe").path else simulate_expression
    )
    settings = {"group": "patient", "folds": 2, "repeats": 1, "permutations": 0, "n_jobs": 1}
    results = [gf.evaluate(pipeline, noise(seed, True, simulate), "label", **settings) for seed in range(6)]
    # Six runs of twenty patients: three standard errors are 0.27. A leak of patients would score 0.6 or more.
    assert np.mean([result.metrics["mcc"] for result in results]) < 0.27


def awkward(seed, n_samples, share=0.5, number=False, covariate=None, proxies=False, n_sites=0):
    """No gene has an effect of its own. With `proxies`, some follow the covariate, which has one."""
    rng = np.random.default_rng((seed, 2))
    X, site = 8 + rng.normal(size=(n_samples, 60)), np.arange(n_samples) % max(n_sites, 1)
    z = (rng.random(n_samples) < 0.3) * 2.0 if covariate == "binary" else rng.normal(size=n_samples)
    X[:, :10] += proxies * z[:, None]
    X += (n_sites > 0) * 0.5 * rng.normal(size=(site.max() + 1, 60))[site]
    liability = {None: 0 * z, "curved": z + z**2}.get(covariate, z) + rng.logistic(size=n_samples)
    liability += (n_sites > 0) * rng.normal(size=site.max() + 1)[site]
    y = np.exp(liability / 2) if number else (liability > np.quantile(liability, 1 - share)) * 1
    data = with_columns(gf.Dataset(X), y=y, z=z, site=site)
    return data, {"covariates": covariate and "z", "group": "site" if n_sites else None}


FOREST = gf.create("forest-classifier", n_estimators=60, importance=False)
NULLS = {
    "two classes": ("signature", {"n_samples": 60}),
    "5% cases": ("signature", {"n_samples": 200, "share": 0.05}),
    "6 sites": ("signature", {"n_samples": 120, "n_sites": 6}),
    "a skewed number": ("ridge", {"n_samples": 80, "number": True}),
    "against smoking": ("signature", {"n_samples": 300, "share": 0.2, "covariate": "binary"}),
    "against a covariate that genes follow": ("signature", {"n_samples": 200, "covariate": "linear", "proxies": True}),
    "a forest against a curved effect": (FOREST, {"n_samples": 200, "share": 0.3, "covariate": "curved"}),
    "a number against a covariate": ("ridge", {"n_samples": 120, "number": True, "covariate": "linear"}),
}


@pytest.mark.parametrize("name", NULLS)
def test_noise_is_seldom_called_a_signal(name, n_simulations):
    pipeline, design = NULLS[name]
    studies = (awkward(seed, **design) for seed in range(n_simulations))
    found = [
        verdict(gf.evaluate(pipeline, data, "y", repeats=2, n_jobs=1, **roles), "y").status for data, roles in studies
    ]
    print(f"| {name} | {found.count('signal') / n_simulations:.3f} |")
    # With few runs, only an excess over 4% that luck cannot explain is one.
    assert stats.binom.sf(found.count("signal") - 1, n_simulations, 0.04) > 0.05
