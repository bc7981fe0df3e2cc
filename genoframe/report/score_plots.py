"""The figures of a score that is no probability and has no threshold, as a published signature's is."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.boundary import returned_outputs
from ..base.outputs import Figure, Output, short
from ..base.protocols import call
from ..learn.predictor import Predictor
from ..learn.weighted_sum import WeightedSum
from ..outcomes import class_plots
from ..outcomes.protocol import Outcome
from ..stats.prediction import HeldOut


def score_outputs(outcome: Outcome, held_out: HeldOut, roles: dict[str, Any], by_cohort: bool) -> list[Output]:
    """The outcome's figures for a bare score.

    `roles` are the keywords of `Outcome.outputs`. Scores that compare only within a cohort are drawn `by_cohort`.
    """
    cohorts = list(dict.fromkeys(roles["cohort"].tolist()))
    if by_cohort and len(cohorts) > 1 and (outcome.labels or not outcome.problem.needs_scores):
        return [
            Figure(f"{one.name}-{number}", f"{one.title}: {name}", one.draw, one.caption, one.size)
            for number, name in enumerate(cohorts, 1)
            for one in score_outputs(outcome, held_out.take(roles["cohort"] == name), roles, False)
            if isinstance(one, Figure)
        ]
    scores, y = held_out.prediction.scores, held_out.observed
    if outcome.labels:
        names = getattr(outcome, "named_classes", outcome.labels)
        return [class_plots.roc([held_out], names, roles["groups"], None)] if np.ptp(y) else []
    if not outcome.problem.needs_scores:
        return [_scatter(scores, y if outcome.is_quantity else outcome.residuals(y), outcome.name)]
    # An outcome such as survival divides the scores into groups. Its probabilities are fitted here, and not shown.
    rule = call(outcome.decision_rule, y, held_out.weights, 0.0, scores=scores, cohort=roles["cohort"])
    identity = WeightedSum(np.ones(1), 0.0).fit(scores[:, None])
    grouped = replace(held_out, prediction=outcome.predict(Predictor(identity, scores[:, None]), rule))
    found = returned_outputs(outcome, "outputs", call(outcome.outputs, [grouped], **roles))
    return [_recaptioned(output) for output in found if "calibration" not in getattr(output, "name", "")]


def _recaptioned(output: Output) -> Output:
    """The output, with a figure's first sentence replaced: its groups come from these samples, not from training."""
    if not isinstance(output, Figure):
        return output
    caption = f"The samples, divided into groups of equal size by their score. {output.caption.partition('. ')[2]}"
    return Figure(output.name, output.title, output.draw, caption, output.size)


def _scatter(scores: Array, observed: Array, name: str) -> Figure:
    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.scatter(scores, observed, s=12, alpha=0.6, linewidths=0, rasterized=len(scores) > 500)
        axes.set(xlabel="Score", ylabel=f"Observed {short([name])[0]}")

    return Figure("observed-score", "Observed against the score", draw, "One point per sample.", (4.4, 3.6))
