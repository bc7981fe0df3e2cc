"""The error rate and the power of the test of subgroups, on simulated predictions.

    python benchmarks/subgroups.py [N_SIMULATIONS]

In each design but the last two, the model is equally good and equally calibrated in all subgroups. The peer is the
usual test: a chi-squared test of the headline metric, on its jackknife variances over samples.
"""

import sys

import numpy as np
from scipy.special import chdtrc, expit

import genoframe as gf
from genoframe.stats.intervals import Sampling
from genoframe.validation.subgroups import calibration_metrics, differences

# Each subgroup's number of independent units; and what else differs from two classes with an AUC of about 0.83.
DESIGNS = {
    "two halves": ([40, 40], {}),
    "one small": ([70, 8], {}),
    "eight small": ([10] * 8, {}),
    "nearly perfect": ([50, 12], {"spread": 6}),
    "noise": ([20, 20, 20], {"spread": 0.01}),
    "rare cases": ([100, 40], {"level": -2.5}),
    "one of one class": ([40, 30, 10], {"one_class": True}),
    "5 replicates each": ([14, 10], {"copies": 5}),
    "pairs across subgroups": ([30, 30], {"is_paired": True}),
    "three classes": ([45, 20], {"kind": "three"}),
    "number, skewed": ([40, 8, 15], {"kind": "number"}),
    "number, replicates": ([12, 12], {"kind": "number", "copies": 4}),
    "survival": ([50, 12, 25], {"kind": "survival"}),
    "POWER: chance in one of 60 + 60": ([60, 60], {"is_broken": True}),
    "POWER: the same, survival": ([60, 60], {"kind": "survival", "is_broken": True}),
}


def simulated(rng, sizes, kind="two", spread=2.0, level=0.0, copies=1, **flags):
    """The outcome, its values, the predictions, and each sample's subgroup and unit."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    units = np.arange(len(labels)) % sizes[0] if flags.get("is_paired") else np.arange(len(labels))
    truth, luck = level + spread * rng.normal(size=len(labels))[units], rng.random(len(labels))[units]
    told = np.where(flags.get("is_broken", False) & (labels == 1), rng.permutation(truth), truth)
    if flags.get("is_paired"):
        luck = np.where(rng.random(len(labels)) < 0.5, luck, rng.random(len(labels)))
    if kind == "two":
        outcome, y = gf.Classification("y", ("a", "b")), (luck < expit(truth)).astype(int)
        if flags.get("one_class"):
            # Healthy donors, who are like any other controls.
            pool = spread * rng.normal(size=500)
            told[labels == 2], y[labels == 2] = pool[rng.random(500) > expit(pool)][: sizes[2]], 0
        prediction = gf.Prediction(told, (told > level).astype(int), np.c_[expit(-told), expit(told)])
    elif kind == "three":
        odds = np.exp(1.5 * rng.normal(size=(len(labels), 3)))
        chances, outcome = odds / odds.sum(axis=1, keepdims=True), gf.Classification("y", ("a", "b", "c"))
        y = (luck[:, None] > chances.cumsum(axis=1)[:, :2]).sum(axis=1)
        prediction = gf.Prediction(outcome.score(chances), chances.argmax(axis=1), chances)
    elif kind == "number":
        outcome, y, prediction = gf.Regression("y"), truth - 2 * np.log(luck) - 2, gf.Prediction(told, told)
    else:
        outcome = gf.current_registry().get("survival", "outcome").load()("time", horizons=(0.7,))
        times, ends = -np.log(luck) * np.exp(-truth / 2), rng.uniform(0.3, 4, len(labels))
        y = np.zeros(len(labels), [("event", bool), ("time", float)])
        y["event"], y["time"] = times <= ends, np.minimum(times, ends)
        prediction = gf.Prediction(told, (told > 0).astype(int), np.exp(-0.7 * np.exp(told / 2))[:, None])
    rows = np.repeat(np.arange(len(labels)), copies)
    return outcome, y[rows], prediction.take(rows), labels[rows], units[rows]


def usual_p(metric, held_out, labels):
    found = []
    for label in np.unique(labels):
        own = held_out.take(labels == label)
        value, *deleted = metric.under(own, 1 - np.eye(len(own.rows) + 1, len(own.rows), -1))
        if not np.isnan([value, *deleted]).any():
            found.append((value, 1 / max(np.var(deleted) * (len(deleted) - 1), 1e-12)))
    if len(found) < 2:
        return 1.0
    values, weights = np.array(found).T
    return chdtrc(len(found) - 1, weights @ (values - np.average(values, weights=weights)) ** 2)


def p_values(rng, sizes, options):
    outcome, y, prediction, labels, units = simulated(rng, sizes, **options)
    held_out = gf.HeldOut(np.arange(len(y)), y, prediction, np.ones(len(y)), np.zeros(len(y), int))
    scores = gf.Scores([held_out], {one.name: one for one in outcome.metrics}, Sampling(units, outcome.extremes))
    found = differences(scores, outcome, y, labels.astype(str), list(calibration_metrics(outcome, prediction)))
    return min(found.values(), default=1.0), usual_p(scores.headline, held_out, labels)


def main(count="300"):
    print(f"{'share with p < 0.05':34}{'ours':>7}{'usual':>7}")
    for seed, (name, (sizes, options)) in enumerate(DESIGNS.items(), 1):
        rng = np.random.default_rng(seed)
        shares = np.mean(np.array([p_values(rng, sizes, options) for _ in range(int(count))]) < 0.05, axis=0)
        print(f"{name:34}{shares[0]:7.3f}{shares[1]:7.3f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
