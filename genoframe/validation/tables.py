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


def with_scores(
    table: pa.Table, study: Study, scores: Scores, others: dict[str, list[HeldOut]], is_scored: Array | None = None
) -> pa.Table:
    """The predictions, with what else their metrics and intervals are computed from. `others` are named scores.

    The table has a row for each prediction; or, with `is_scored`, that mask gives its rows of the study's samples.
    """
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
    places = np.arange(len(table)) if is_scored is None else np.flatnonzero(is_scored)[everything.rows]
    return _appended(table, columns, places)


def with_residuals(table: pa.Table, rounds: list[HeldOut], residuals: list[HeldOut]) -> pa.Table:
    """The predictions of the `rounds`, with the two `residuals` whose correlation is the partial r.

    With several classes or traits a prediction has several pairs, which are numbered.
    """
    everything, pairs = HeldOut.joined(rounds), HeldOut.joined(residuals)
    # A prediction is identified by its fold and its sample.
    keys, own = (one.folds * (everything.rows.max() + 1) + one.rows for one in (everything, pairs))
    order = np.argsort(keys)
    places = order[np.searchsorted(keys, own, sorter=order)]
    n_pairs, left = np.bincount(places).max(), np.arange(len(places))
    for number in range(1, n_pairs + 1):
        first = left[np.unique(places[left], return_index=True)[1]]
        suffix = f"_{number}" if n_pairs > 1 else ""
        columns = {"outcome_residual": pairs.observed[first], "score_residual": pairs.prediction.scores[first]}
        table = _appended(table, {name + suffix: values for name, values in columns.items()}, places[first])
        left = np.setdiff1d(left, first)
    return table


def _appended(table: pa.Table, columns: dict[str, Array], places: Array) -> pa.Table:
    """The table with more columns, whose values go in the rows at `places`. The other rows are left empty."""
    sources = np.full(len(table), -1)
    sources[places] = np.arange(len(places))
    for name, values in columns.items():
        column = pa.array(values).take(pa.array(sources, mask=sources < 0))
        # An outcome's own column keeps its name.
        table = table.append_column(f"pooled_{name}" if name in table.column_names else name, column)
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
    is_missing = np.isnan([fit.size_scores[:, 0] for fit in results]).any(axis=0)
    for place in np.flatnonzero(~is_missing):
        rounds = []
        for one, pairs in zip(scores.rounds, plan.by_round(results), strict=True):
            shorter = np.concatenate([fit.size_scores[place] for _, fit in pairs])
            rounds.append(replace(one, prediction=replace(one.prediction, scores=shorter)))
        if not np.isnan(value := metric.measure(rounds)):
            low, high = scores.sampling.interval(metric, rounds)
            rows.append({"size": int(SIZES[place]), metric.name: value, "low": low, "high": high})
    return pa.Table.from_pylist(rows) if len(rows) > 1 else None
