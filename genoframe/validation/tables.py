"""The tables that an evaluation makes from the results of its splits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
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


def with_scores(table: pa.Table, study: Study, scores: Scores, others: dict[str, list[HeldOut]]) -> pa.Table:
    """The predictions, with what else their metrics and intervals are computed from. `others` are named scores."""
    everything = HeldOut.joined(scores.rounds)
    columns = {}
    for name, rounds in ({"score": scores.rounds} | others).items():
        values = HeldOut.joined(rounds).prediction.scores
        if values.ndim == 1:
            columns[name] = values
        else:
            columns |= {f"{name}_{part}": own.copy() for part, own in zip(_parts(study, values), values.T, strict=True)}
    if study.roles.weights is not None:
        columns["weight"] = everything.weights
    columns["jackknife_block"] = scores.sampling.blocks_of(everything.rows) + 1
    for name, values in columns.items():
        # An outcome's own column keeps its name.
        table = table.append_column(f"pooled_{name}" if name in table.column_names else name, pa.array(values))
    return table


def _parts(study: Study, scores: Array) -> Sequence[object]:
    """What each column of the scores is for."""
    names = study.outcome.labels or study.outcome.columns
    return names if len(names) == scores.shape[1] else range(1, scores.shape[1] + 1)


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
