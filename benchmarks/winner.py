"""The bias of a comparison's row "take the winner", and how often its interval holds the winner's score on new samples.

The stretch of the bootstrap was chosen on other simulations, of two balanced classes with independent features.
"""

import argparse
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from common import print_table
from designs import classes, numbers
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer

import genoframe as gf

N_RECIPES, FRESH_SAMPLES = 5, 2000
DESIGNS: dict[str, tuple[Any, int, dict[str, str]]] = {
    "noise": (partial(classes, effect=0), 60, {}),
    "noise, 10 cases": (partial(classes, effect=0, shares=(0.9, 0.1)), 100, {}),
    "noise, 3 of each patient": (partial(classes, effect=0, copies=3), 90, {"group": "patient"}),
    "weak": (partial(classes, effect=0.6), 80, {}),
    "clear": (partial(classes, effect=1.3), 80, {}),
    "a skewed number": (partial(numbers, effect=0.4, skew=0.7), 80, {}),
}


def recipes(are_classes: bool) -> dict[str, gf.Pipeline]:
    """Each has 15 features of its own. Such unlike rivals give the winner the most luck."""
    last = gf.create("lda") if are_classes else Ridge(30)
    parts = [np.s_[:, start : 15 * N_RECIPES : N_RECIPES] for start in range(N_RECIPES)]
    return {str(k): gf.Pipeline([FunctionTransformer(itemgetter(part)), last]) for k, part in enumerate(parts)}


def errors(draw: Any, n_samples: int, settings: dict[str, str], seed: int) -> list[float]:
    data, fresh = draw(np.random.default_rng(seed), n_samples), draw(np.random.default_rng(10**6), FRESH_SAMPLES)
    rivals = recipes(draw.func is classes)
    for pipeline in rivals.values():
        pipeline.calibrate = False
    found = gf.compare(rivals, data, "y", repeats=1, permutations=0, n_jobs=1, seed=seed, **settings)
    metric, model = found.best.headline, rivals[found.winner].fit(data.X, data.column("y").to_numpy())
    scores = model.predict_proba(fresh.X)[:, 1] if draw.func is classes else model.predict(fresh.X)
    rows, y = np.arange(len(scores)), fresh.column("y").to_numpy()
    truth = metric.measure([gf.HeldOut(rows, y, gf.Prediction(scores, scores), np.ones(len(rows)), 0 * rows)])
    low, high = found.nested.intervals[metric.name]
    own, corrected = (one.metrics[metric.name] - truth for one in (found.best, found.nested))
    return [truth, own, corrected, low <= truth <= high, found.nested.is_above_chance]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    count, table = parser.parse_args().runs, []
    for number, (name, design) in enumerate(DESIGNS.items()):
        runs = np.array([errors(*design, 10_000 * number + seed) for seed in range(count)])
        means = runs.mean(axis=0)
        table.append([name, *means[:3], runs[:, 2].std() / np.sqrt(count), *means[3:]])
    header = ["design", "true AUC or r", "winner's bias", "corrected", "standard error", "coverage", "above chance"]
    print_table(f"Taking the winner of {N_RECIPES}, in {count} runs", header, table)
