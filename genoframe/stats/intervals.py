"""95% intervals for the score that the final model would get on new samples, from two jackknives.

One deletes a unit, a sample or a group, and shows how much the score depends on who was tested. The other deletes a
fold, and shows how much it depends on who was trained on. report/methods.py gives the text from which a reader can
repeat them. The constants were chosen on benchmarks/designs.py, and on other seeds of tests/scenarios.py than those
that judge them.

- The variance is that of the first jackknife, V, plus the larger of 0.75 times the same for the mean over the repeats,
  and 3 times what the second exceeds V by. RMSE and the metrics of predicted classes take 0 for 0.75, since they vary
  mostly by each sample's own luck. A fixed model, as in `validate`, has V alone.
- The final model has more samples than any fold's. So if a fold holds out the share f of n samples, the better side is
  stretched by (1 - f)^-1.5, and a bounded metric gains f / sqrt(n) there. With many thousands of samples and a learning
  curve that still rises, that may be too little.
- Margins are applied on the arcsine or the log scale, since a score near its best varies less.
- As in Wilson's interval, it holds the score with two more samples of any class (four, for predicted classes), all
  right or all wrong. For a number, the side to which the influences are skewed is widened instead.
- The AUC's reaches 0.5 wherever it would by the Mann-Whitney variance, since a few cases that all rank high by luck
  hide their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isfinite, isinf
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..base.arrays import Array, blocks
from .metrics import Metric, mean_where_defined, ratio
from .prediction import HeldOut

MOST_BLOCKS = 100
"""More units than this are deleted in random blocks, which keeps the cost linear in the samples."""
PSEUDO_COUNT = 4
"""The number of pseudo-observations added, about z squared, as in Wilson's and Agresti and Coull's intervals."""
STRETCH = 1.5
"""The better side is stretched by this power of the ratio of all samples to those that trained a fold's model."""
MODEL_VARIANCE = 3
"""This many times the variance that the folds' models add to their mean is allowed for the final model.

With five folds it would be 5 if the final model were as free as a new fold's, and 0 if it were their mean.
"""

Score = Callable[[int, Array], Array]
"""Gives the score of the round of that index under each of many weightings."""


@dataclass(frozen=True)
class Sampling:
    """How some held-out predictions came about."""

    units: Array
    """Each sample's group, or its own number."""
    extremes: Callable[[HeldOut], HeldOut | None]
    """`Outcome.extremes`, which gives pseudo-observations."""
    held_out_share: float = 0.0
    """The part of the samples that a fold's model was not trained on; 0 for the final model itself."""

    def interval(self, metric: Metric, rounds: Sequence[HeldOut]) -> tuple[float, float]:
        """The limits of a metric. They always hold its estimate, and stay within its range."""
        estimate, rounds = metric.measure(rounds), pooled(rounds)
        is_bounded = isfinite(metric.best) and isfinite(metric.worst)
        extremes: list[Any] = [self.extremes(one) if is_bounded else None for one in rounds]

        def merit(index: int, weightings: Array) -> Array:
            return metric.direction * _under(metric, rounds[index], weightings)

        margin, skew = self._margin(merit, rounds, metric.training_variance)
        # The final model has more samples than a fold's, so its score tends to lie on the good side.
        better = margin * (1 - self.held_out_share) ** -STRETCH
        worse = margin if isfinite(metric.best) else better
        limits = [estimate]
        # An unseen sample is often given the wrong class, but seldom the most extreme score.
        count = PSEUDO_COUNT if metric.needs == "values" else PSEUDO_COUNT // 2
        if extremes[0] is None:
            worse, better = worse + count * max(-skew, 0), better + count * max(skew, 0)
        else:
            padded = [_with_each(metric, *pair, count) for pair in zip(rounds, extremes, strict=True)]
            limits += mean_where_defined(padded).tolist()
        steps, gain = np.array([-worse, better]), self.gain(rounds[0].rows)
        limits += _stepped(metric, metric.measure(rounds), steps, gain).tolist()
        low, high = float(np.nanmin(limits)), float(np.nanmax(limits))
        return metric.widen(rounds, low, high) if metric.widen and self.held_out_share else (low, high)

    def difference(self, metric: Metric, rounds: Sequence[HeldOut], others: Sequence[HeldOut]) -> tuple[float, float]:
        """The limits of one method's score less another's. Both are scored on the same deletions."""
        estimate = metric.measure(rounds) - metric.measure(others)
        rounds, others = pooled(rounds), pooled(others)

        def contrast(index: int, weightings: Array) -> Array:
            return np.asarray(_under(metric, rounds[index], weightings) - _under(metric, others[index], weightings))

        # What the test samples do to both cancels, so training counts in full. Either may gain more from more samples.
        margin, skew = self._margin(contrast, rounds, 1.0)
        margin = margin / (1 - self.held_out_share)
        skew = PSEUDO_COUNT * skew
        span = abs(metric.best - metric.worst)
        low, high = np.clip([estimate - margin + min(skew, 0), estimate + margin + max(skew, 0)], -span, span)
        return float(low), float(high)

    def gain(self, rows: Array) -> float:
        """What the better limit gains on the arcsine scale, given the tested `rows`.

        A fold's model that distinct little predicts almost a constant. Its margin is then narrow, and stretching that
        cannot reach a final model that distinct more. On this scale a proportion has a margin of 1 / sqrt(n).
        """
        return float(self.held_out_share / np.sqrt(len(np.unique(rows))))

    def blocks_of(self, rows: Array) -> Array:
        """For each of all the tested `rows`, the block with which the jackknife deletes it, from 0."""
        # A single group has no variation to show, so its samples are the units.
        return _in_blocks(self.units[rows] if np.ptp(self.units[rows]) else rows)

    def _margin(self, score: Score, rounds: Sequence[HeldOut], training_variance: float) -> tuple[float, float]:
        """Student's t times the standard error; and what one more of the most influential units adds."""
        by_unit = np.array([_influences(score, index, self.blocks_of(one.rows)) for index, one in enumerate(rounds)])
        n_blocks, variance = by_unit.shape[1], _variance(by_unit)
        if self.held_out_share:
            by_fold = [_influences(score, index, _in_blocks(one.folds)) for index, one in enumerate(rounds)]
            # Each sample also trains. The variance of the mean over the repeats leaves out the luck of one split.
            from_samples = training_variance * _variance(by_unit.mean(axis=0))
            # What the samples leave of the folds' differences is their models'.
            from_models = MODEL_VARIANCE * (float(np.mean([*map(_variance, by_fold)])) - variance)
            variance += max(from_samples, from_models)
        skew = ratio((by_unit**3).sum(), (by_unit**2).sum(), 0.0)
        return float(stdtrit(max(n_blocks - 1, 1), 0.975) * np.sqrt(variance)), float(skew)


def pooled(rounds: Sequence[HeldOut]) -> Sequence[HeldOut]:
    """Rounds that test different samples, as Monte Carlo splits do, are taken as one."""
    tested = np.unique(rounds[0].rows)
    return rounds if all(np.array_equal(np.unique(one.rows), tested) for one in rounds) else [HeldOut.joined(rounds)]


def _under(metric: Metric, held_out: HeldOut, weightings: Array, original: Array | None = None) -> Array:
    """The metric under each weighting, with every class scaled to the weight that it has among the `original` rows.

    A study's mix of classes is mostly chosen, and is that for which the Brier score and predictive values are stated.
    """
    if metric.estimator_type != "classifier":
        return metric.under(held_out, weightings)
    codes = np.unique(held_out.observed, return_inverse=True)[1]
    members = np.eye(codes.max() + 1)[codes] * held_out.weights[:, None]
    totals = members.sum(axis=0) if original is None else original @ members
    now = weightings @ members
    class_factors = ratio(np.broadcast_to(totals, now.shape), now, 0.0)
    return metric.under(held_out, weightings * class_factors[:, codes])


def _stepped(metric: Metric, estimate: float, steps: Array, gain: float) -> Array:
    """The worse and the better limit, after steps on a scale on which the variance changes little with the score.

    Only the steps are carried to that scale, by its slope at the estimate. A jackknife on the scale itself blows up
    near a perfect score. A metric with two ends has the arcsine scale, on which its better limit also gets the `gain`.
    """
    best, worst, sign = metric.best, metric.worst, metric.direction
    if isinf(best):
        return np.asarray(np.clip(estimate + sign * steps, min(best, worst), max(best, worst)))
    if isinf(worst):
        loss = abs(estimate - best) + 1e-300
        # The exponent is capped at 700, near where a float overflows.
        return np.asarray(best - sign * loss * np.exp(np.minimum(-steps, 700 * loss) / loss))
    share = np.clip((estimate - worst) / (best - worst), 0, 1)
    slope = 1 / (2 * abs(best - worst) * np.sqrt(max(share * (1 - share), 1e-12)))
    angles = np.clip(np.arcsin(np.sqrt(share)) + slope * steps + np.array([0, gain]), 0, np.pi / 2)
    return np.asarray(worst + (best - worst) * np.sin(angles) ** 2)


def _in_blocks(labels: Array) -> Array:
    """Each row's jackknife block, from 0: one for each label, or `MOST_BLOCKS` random sets of labels."""
    distinct, codes = np.unique(labels, return_inverse=True)
    if len(distinct) <= MOST_BLOCKS:
        return codes
    return (np.random.default_rng(0).permutation(len(distinct)) % MOST_BLOCKS)[codes]


def _influences(score: Score, index: int, block_of_row: Array) -> Array:
    """How much each block's rows raise the score, centred. A deletion that leaves it undefined counts as none."""
    # Block -1 is empty, and gives the score of all the rows.
    deleted = np.arange(-1, block_of_row.max() + 1)[:, None]
    whole, *parts = np.concatenate(
        [score(index, block_of_row != deleted[some]) for some in blocks(len(deleted), len(block_of_row))]
    )
    changes = np.nan_to_num(whole - np.array(parts))
    return np.asarray(changes - changes.mean())


def _variance(influences: Array) -> float:
    """The jackknife variance from centred influences, averaged over the rows if there are several."""
    return float((influences**2).mean() * (influences.shape[-1] - 1))


def _with_each(metric: Metric, held_out: HeldOut, extremes: HeldOut, count: int) -> Array:
    """The metric with `count` copies of each of the `extremes` added in turn."""
    copies = np.arange(len(extremes.rows)).repeat(count)
    both = HeldOut.joined([held_out, extremes.take(copies)])
    owner = np.r_[np.full(len(held_out.rows), -1), copies]
    turns = np.arange(len(extremes.rows))[:, None]
    return np.concatenate(
        [
            _under(metric, both, (owner < 0) | (owner == turns[some]), owner < 0)
            for some in blocks(len(turns), len(owner))
        ]
    )
