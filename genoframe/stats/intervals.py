"""95% intervals, from a Bayesian bootstrap of the independent units.

Each draw weights the samples (or groups) at random and scores one repeat, so it varies with both the samples and the
splits. Two things are added. A few imagined right and wrong calls keep a perfect score from having no width. And the
weights vary more than in a plain bootstrap, because folds share training samples and so err together.
"""

from functools import partial

import numpy as np

from ..base.arrays import Array
from .metrics import Predictions, auc, brier, confusion_metrics, number_metrics

DRAWS = 2000
# The variance of a cross-validated score, as a multiple of what n independent predictions would have, is a + b / n.
# tests/statistics/test_coverage.py checks these by simulation.
VARIANCE_OF_CALLS = 1.08, 10
VARIANCE_OF_PROBABILITIES = 1.35, 26
VARIANCE_OF_NUMBERS = 1.8, 0
# The final model has more samples than any fold, and for a number that shows in a small study. The good side of each
# score, and both sides of the slope, are stretched by 1 + this / the number of samples.
LEARNING_SAMPLES = {"r": 20, "r2": 16, "rmse": 2, "slope": 28}
PRIOR_CALLS = 0.4
"""Imagined right calls, and as many wrong ones, for each class."""


def draw_metrics(rounds: list[Predictions], units: Array, seed: int, refitted: bool = True) -> dict[str, Array]:
    """Draws of each metric. The same seed, rounds and units give the same weights, so draws can be paired.

    `units` gives each sample's group. `refitted` is False for one model scored on samples that it never saw.
    """
    rng, by_round = np.random.default_rng(seed), []
    for held_out in rounds:
        n_draws = -(-(DRAWS if len(held_out.rows) < 5000 else DRAWS // 4) // len(rounds))
        weights = partial(_weights, units[held_out.rows], n_draws, rng, refitted)
        if held_out.n_classes:
            draws = _class_draws(held_out, weights(VARIANCE_OF_CALLS), weights(VARIANCE_OF_PROBABILITIES), rng)
        else:
            draws = number_metrics(held_out, weights(VARIANCE_OF_NUMBERS))
        by_round.append(draws)
    draws = {name: np.concatenate([part[name] for part in by_round]) for name in by_round[0]}
    return _allow_for_learning(draws, len(units)) if refitted and "r" in draws else draws


def _weights(units: Array, n_draws: int, rng: np.random.Generator, refitted: bool, terms: tuple[float, float]) -> Array:
    """Random weights under which each unit counts as about one observation, whatever its number of rows."""
    _, unit_of_row, sizes = np.unique(units, return_inverse=True, return_counts=True)
    variance = terms[0] + terms[1] / max(len(sizes), 20)
    return np.asarray(
        rng.gamma(1 / variance if refitted else 1, size=(n_draws, len(sizes)))[:, unit_of_row] / sizes.mean()
    )


def _class_draws(
    held_out: Predictions, call_weights: Array, weights: Array, rng: np.random.Generator
) -> dict[str, Array]:
    n_classes = held_out.n_classes
    present = np.isin(np.arange(n_classes), held_out.observed)
    # However many classes there are, the imagined calls weigh as they do for two.
    prior = np.where(np.eye(n_classes), 1, 1 / (n_classes - 1)) * PRIOR_CALLS * 2 / n_classes * present[:, None]
    confusion = held_out.confusion(call_weights)
    draws = confusion_metrics(confusion + rng.gamma(prior, size=confusion.shape), present)
    smallest = held_out.confusion(weights).sum(axis=2)[:, present].min(axis=1) * max(1, present.sum() / 2)
    for name, values, evidence in (
        ("auc", auc(held_out, weights), 4 * smallest),
        ("brier", brier(held_out, weights), 2 * weights.sum(axis=1)),
    ):
        high, low = rng.gamma(PRIOR_CALLS / 2, size=(2, len(weights)))
        draws[name] = (values * evidence + high) / (evidence + high + low)
    return draws


def _allow_for_learning(draws: dict[str, Array], n_samples: int) -> dict[str, Array]:
    for name, best in (("r", 1), ("r2", 1), ("rmse", 0)):
        shortfall = np.abs(draws[name] - best)
        if (typical := np.median(shortfall)) > 0:
            ratio = np.minimum(shortfall / typical, 1)
            draws[name] = best + (draws[name] - best) * ratio ** (LEARNING_SAMPLES[name] / n_samples)
    if (known := np.isfinite(draws["slope"])).any():
        middle = np.median(draws["slope"][known])
        draws["slope"] = middle + (draws["slope"] - middle) * (1 + LEARNING_SAMPLES["slope"] / n_samples)
    return draws


def interval(draws: Array, estimate: float) -> tuple[float, float]:
    """The middle 95% of the draws, stretched to hold the estimate."""
    draws = draws[np.isfinite(draws)]
    low, high = np.quantile(draws, [0.025, 0.975]) if len(draws) else (estimate, estimate)
    return float(min(low, estimate)), float(max(high, estimate))


def intervals(draws: dict[str, Array], metrics: dict[str, float]) -> dict[str, tuple[float, float]]:
    return {name: interval(draws[name], estimate) for name, estimate in metrics.items()}
