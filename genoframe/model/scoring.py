"""Compares a model's predictions with the known outcomes of new samples."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.errors import counted
from ..base.outputs import Note
from ..outcomes.choice import choose_metrics
from ..outcomes.protocol import Outcome
from ..stats.intervals import Sampling
from ..stats.prediction import HeldOut
from ..stats.scores import Scores
from ..study.settings import metrics_by_name
from .answers import Answers


@dataclass(frozen=True)
class Scoring:
    """What `Model.score` returns: predictions, and their metrics if the samples have the outcome.

    Parameters
    ----------
    table : pyarrow.Table
        The table that `Model.predict` gives.
    notes : list of Note
        Remarks and warnings, such as on absent features, no-calls and samples that were not scored.
    n_called : int
        The number of samples that got a prediction.
    n_scored : int
        The number of samples on which the metrics were computed.
    metrics : dict of str to float
        Each metric by name. Empty if fewer than two samples could be scored.
    intervals : dict of str to (float, float)
        The 95% confidence interval of each metric.
    titles : dict of str to str
        The title of each metric, for display.
    is_fit : bool
        True if the scored samples are training samples, so that the metrics do not show how well the model predicts.
    """

    table: pa.Table
    notes: list[Note]
    n_called: int
    n_scored: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    is_fit: bool = False


def scored(scoring: Scoring, outcome: Outcome, answers: Answers, y: Array, known: Array, metrics: Any) -> Scoring:
    """The scoring, with the metrics of the samples in the mask `known`."""
    rows = np.flatnonzero(known)
    # In the order of the ids, so that the order of the file changes no interval.
    rows = rows[np.argsort(np.array(answers.table["sample_id"].to_pylist())[rows])]
    roles = answers.roles.take(rows)
    held_out = HeldOut(np.arange(len(rows)), y[rows], answers.prediction.take(rows), roles.weights_or_ones, 0 * rows)
    chosen = choose_metrics(outcome, metrics_by_name(metrics), y[rows], roles.weights is not None)
    scores = Scores([held_out], chosen, Sampling(roles.units, outcome.extremes))
    titles = {name: chosen[name].title for name in scores.metrics}
    return replace(scoring, n_scored=len(rows), metrics=scores.metrics, intervals=scores.intervals, titles=titles)


def new_among(
    known: Array, trained: Array, recalibrated: Array, can_tell: bool, notes: list[Note]
) -> tuple[Array, bool]:
    """A mask of the samples to score, and whether it includes training samples because under two others are left."""
    if count := int((known & recalibrated).sum()):
        text = f"Not scored, because their outcomes were used to adapt the model: {counted(count, 'sample')}."
        notes.append(Note(text, warning=True))
    if not can_tell:
        text = "The model cannot recognise its training samples. The metrics are valid only if none is among these."
        notes.append(Note(text))
    known = known & ~recalibrated
    trained = trained & known
    if not trained.any():
        return known, False
    overlap = f"The model was trained on {trained.sum():,} of the {known.sum():,} samples with an outcome"
    if (known & ~trained).sum() >= 2:
        notes.append(Note(f"{overlap}, so the metrics are computed on the others."))
        return known & ~trained, False
    advice = "these metrics show its fit, not how well it predicts. Report the metrics of its validation instead."
    notes.append(Note(f"{overlap}, so {advice}", warning=True))
    return known, True
