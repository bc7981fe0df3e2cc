"""Stated probabilities are true ones, for every classifier and recipe. `pytest -s` prints the figures."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import genoframe as gf
from support import population

pytestmark = pytest.mark.slow
PREVALENCES = (0.05, 0.15, 0.5)
# Smaller than the defaults, to save time; what turns scores into probabilities is the same.
SMALL = {"forest": {"trees": 100}, "block-regression": {"sweeps": 100}, "bernoulli-regression": {"sweeps": 100}}
FOREIGN = {
    "balanced": LogisticRegression(class_weight="balanced", max_iter=2000),
    "bayes": GaussianNB(),
    "svc": LinearSVC(),
}
RECORDS = gf.current_registry().components("classifier", "coder", "recipe")


def stated(pipeline, share, effect, seed, n_samples=200):
    """The probabilities that a model gives to fresh samples, and which of those are cases."""
    training, fresh = (population(n, effect, one, 40, share) for n, one in ((n_samples, seed), (2000, 10**6)))
    table = gf.train(pipeline, training, "label", n_jobs=1).predict(fresh)
    chances = table["probability_case"].to_numpy()
    called = ~np.isnan(chances)
    return chances[called], (fresh.samples["label"].to_numpy() == "case")[called]


@pytest.mark.parametrize("record", [*RECORDS, *FOREIGN], ids=lambda one: getattr(one, "path", one).split(".")[-1])
def test_the_mean_probability_is_the_training_prevalence(record, recipe_options):
    if isinstance(record, str):
        pipeline = FOREIGN[record]
    elif record.kind == "recipe":
        pipeline = gf.recipe(record.name, **recipe_options(record.name), **SMALL.get(record.name, {}))
    else:
        pipeline = gf.create(record.name)
    # One fit's mean is off by up to 0.03 by chance, so the quick learners get more seeds.
    seeds = range(12 if isinstance(record, str) else 3)
    gaps = {
        (share, effect): np.mean([stated(pipeline, share, effect, seed)[0].mean() for seed in seeds]) - share
        for share in PREVALENCES
        for effect in (0, 0.8)
    }
    print(f"{getattr(record, 'name', record)}: the largest gap is {max(map(abs, gaps.values())):.3f}")
    assert {key: gap for key, gap in gaps.items() if abs(gap) > 0.03} == {}


@pytest.mark.parametrize("n_samples", [60, 200])
@pytest.mark.parametrize("share", PREVALENCES)
def test_on_noise_the_default_is_nearly_as_good_as_a_constant(share, n_samples):
    runs = [stated("signature", share, 0, seed, n_samples) for seed in range(30)]
    ratio = np.mean([np.mean((chances - cases) ** 2) / cases.var() for chances, cases in runs])
    print(f"{share:.0%} cases in {n_samples}: the Brier score is {ratio:.3f} times a constant's")
    assert ratio < 1.05


@pytest.mark.parametrize(
    "name", ["signature", "elastic-net", "forest", "bosio-iffs", "bosio-thinning", "vote", "genomic"]
)
def test_among_samples_told_a_probability_about_that_share_are_cases(name):
    pipeline = gf.recipe(name, **SMALL.get(name, {}))
    chances, cases = np.hstack([stated(pipeline, 0.2, 0.8, seed) for seed in range(8)])
    bins = np.digitize(chances, [0.05, 0.2, 0.4, 0.7])
    filled = np.flatnonzero(np.bincount(bins) > len(bins) / 50)
    gaps = [cases[bins == one].mean() - chances[bins == one].mean() for one in filled]
    print(f"{name}: share of cases less stated probability, by bin: {np.round(gaps, 2)}")
    assert np.abs(gaps).max() < 0.1
