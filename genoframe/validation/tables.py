"""The tables that an evaluation makes from the results of its splits."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..model.answers import called_columns
from ..stats.prediction import HeldOut, Prediction
from ..stats.scores import Scores
from ..study.study import Study
from .design import Design
from .folds import SIZES, Result


def prediction_table(
    study: Study, plan: Design, rounds: list[HeldOut], results: list[Result], adapted: list[Result] | None
) -> pa.Table:
    """A row for each held-out prediction, beside that of the model `adapted` to the sample's cohort, if any."""
    everything, outcome = HeldOut.joined(rounds), study.outcome
    places = np.concatenate([[(repeat, fold)] * len(test) for repeat, fold, _, test in plan.numbered_splits()])
    columns = {
        "sample_id": pa.array(study.sample_ids).take(everything.rows),
        "repeat": places[:, 0].copy(),
        "fold": places[:, 1].copy(),
    }
    if (cohort := study.roles.cohort) is not None:
        columns["cohort"] = cohort[everything.rows]
    if (environments := study.roles.environments) is not None:
        columns["environment"] = environments[everything.rows]
    refused = np.concatenate([np.isin(np.arange(len(fit.prediction)), fit.refused) for fit in results])
    columns |= outcome.decode(everything.observed)
    columns |= called_columns(outcome, Prediction.joined([fit.prediction for fit in results]), ~refused)
    if all(fit.shift.size == 1 for fit in results):
        columns["shift"] = np.concatenate([fit.shift.repeat(len(fit.prediction)) for fit in results])
    if adapted:
        after = outcome.table(Prediction.joined([fit.prediction for fit in adapted]))
        columns |= {f"adapted_{name}": values for name, values in after.items()}
    return pa.table(columns)


def size_table(scores: Scores, plan: Design, results: list[Result]) -> pa.Table | None:
    """The headline metric and its limits for each list size that every fold could make. None for fewer than two."""
    if not all(len(fit.size_scores) for fit in results):
        return None
    rows, metric = [], scores.headline
    for place in np.flatnonzero(~np.isnan([fit.size_scores[:, 0] for fit in results]).any(axis=0)):
        rounds = []
        for one, pairs in zip(scores.rounds, plan.by_round(results), strict=True):
            shorter = np.concatenate([fit.size_scores[place] for _, fit in pairs])
            rounds.append(replace(one, prediction=replace(one.prediction, scores=shorter)))
        if not np.isnan(value := metric.measure(rounds)):
            low, high = scores.sampling.interval(metric, rounds)
            rows.append({"size": int(SIZES[place]), metric.name: value, "low": low, "high": high})
    return pa.Table.from_pylist(rows) if len(rows) > 1 else None
