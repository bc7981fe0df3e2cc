"""What each feature and covariate adds to one sample's score.

For a linear model that is the weight times the difference from a typical training sample. For forests and boosting it
is the exact Shapley value against that sample, and for any other model of up to 300 features an estimate from six
orders of them. A larger kernel model of SNPs gives the terms of its additive part. A table may have 20 million rows.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array, as_floats, blocks
from ..base.columns import cells_of
from ..base.errors import GenoframeError, listing
from ..base.outputs import GUIDE, Figure, short
from ..base.threads import one_blas_thread
from ..data.dataset import Dataset
from ..learn.inputs import check_number
from ..learn.protocol import Properties
from ..stats import shapley
from .admission import check_samples
from .answers import Answers
from .linear import Scorer

BASELINE, OTHERS, REST = "(baseline)", "(other features)", "(not additive)"
MOST_FOR_ORDERS = 300
"""The most features for which Shapley values are estimated by adding the features in random orders."""
MOST_ROWS = 20_000_000
MOST_BARS, MOST_PANELS = 15, 6


def checked_top(scorer: Scorer, top: int | None, data: Dataset) -> int | None:
    """Refuse what cannot be explained, before any sample is predicted."""
    check_samples(data)
    if top is not None:
        top = check_number("top", top, 1, whole=True)
    outcome = scorer.fit.outcome
    if outcome.is_quantity and len(outcome.columns) > 1:
        raise GenoframeError(
            "A model of several traits has no single score to explain. See marker_effects.tsv for the effects on each "
            "trait."
        )
    if (top or len(scorer.used)) * data.shape[0] > MOST_ROWS:
        raise GenoframeError(f"The explanation would have over {MOST_ROWS:,} rows. Give fewer samples, or use --top.")
    return top


def explain(scorer: Scorer, answers: Answers, top: int | None) -> pa.Table:
    """The contributions to the scores of the samples that got a prediction."""
    fit = scorer.fit
    ids = np.array(answers.table["sample_id"].to_pylist())
    rows = np.flatnonzero(answers.called)
    if not len(rows):
        reason = answers.admission.reasons[0]
        raise GenoframeError(f"No sample gets a prediction, so none can be explained. For the first, {reason}.")
    scores = np.c_[answers.prediction.scores]
    has_several = scores.shape[1] > 1
    which = np.asarray(answers.prediction.values) if has_several else np.zeros(len(scores), int)
    tables = []
    for block in blocks(len(rows), len(fit.features)):
        part = rows[block]
        roles = answers.roles.take(part)
        with one_blas_thread():
            values = fit.prepared(answers.admission.X[part], roles)
            coded = fit.keywords(roles)["covariates"]
            covariates = np.zeros((len(part), scorer.n_covariates)) if coded is None else coded
            parts = _contributions(scorer, values, covariates, scores[part, which[part]], which[part])
        classes = [fit.outcome.labels[code] for code in which[part]] if has_several else None
        tables.append(_as_table(scorer, ids[part].tolist(), parts, classes, top))
    return pa.concat_tables(tables)


def _contributions(scorer: Scorer, values: Array, covariates: Array, scores: Array, which: Array) -> Array:
    """A column for each used feature and coded covariate, then the baseline, and what is left of the `scores`.

    `values` are prepared, and `which` is the position of each sample's score among several.
    """
    used, centre = scorer.used, scorer.centre
    values = as_floats(values)
    base = scorer(centre[None])[0, which]
    if (linear := scorer.linear) and (linear.is_exact or len(used) > MOST_FOR_ORDERS):
        parts = np.c_[np.nan_to_num(values[:, used] - centre[used]) * linear.slopes[used], covariates * linear.effects]
    elif (shapley_values := _of_trees(scorer, values, covariates, which)) is not None:
        # A calibration, or the change from probabilities to log odds, rescales all contributions by one factor.
        totals = shapley_values.sum(axis=1)
        changes = scorer(values, covariates)[np.arange(len(values)), which] - base
        factors = np.divide(changes, totals, out=np.ones(len(changes)), where=changes * totals > 1e-24)
        parts = shapley_values * factors[:, None]
    elif len(used) <= MOST_FOR_ORDERS:
        reference = np.r_[centre[used], np.zeros(covariates.shape[1])]
        rows = zip(np.c_[values[:, used], covariates], which, strict=True)
        parts = np.array([shapley.by_orders(partial(_score, scorer, one), row, reference) for row, one in rows])
    else:
        raise GenoframeError(
            f"A model of {len(used):,} features can be explained only if it is made of trees, or is linear and has a "
            f"single score. For others the limit is {MOST_FOR_ORDERS}. Train with the recipe signature, forest or "
            "boosting."
        )
    return np.column_stack([parts, base, scores - base - parts.sum(axis=1)])


def _score(scorer: Scorer, which: int, rows: Array) -> Array:
    """The score at position `which`, for rows of the used features followed by the coded covariates."""
    values = np.tile(scorer.centre, (len(rows), 1))
    values[:, scorer.used] = rows[:, : len(scorer.used)]
    return scorer(values, rows[:, len(scorer.used) :])[:, which]


def _of_trees(scorer: Scorer, values: Array, covariates: Array, which: Array) -> Array | None:
    """The Shapley values of the used features and the covariates. None unless the model's trees can give them."""
    pipeline = scorer.pipeline
    own = Properties(pipeline.steps_[-1]).forest
    if own is None or (forest := own()) is None:
        return None
    # The last row is the typical sample.
    covariates = np.r_[covariates, np.zeros((1, covariates.shape[1]))]
    given = scorer.predictor(np.r_[values, scorer.centre[None]], covariates).X
    width = pipeline.widths_[-1]
    X = np.c_[as_floats(given[:, :width]), covariates]
    # Of two classes, the score is the second's.
    has_one_score = scorer(scorer.centre[None]).shape[1] == 1
    shapley_values = shapley.of_trees(forest, X[:-1], X[-1], which - has_one_score)
    traced = pipeline.traced(shapley_values[:, :width], len(pipeline.steps_) - 1, pipeline.n_preparing)
    # Tracing through a step that mixes columns does not keep the sum of the contributions.
    if not np.allclose(traced.sum(axis=1), shapley_values[:, :width].sum(axis=1)):
        return None
    return np.asarray(np.c_[traced[:, scorer.used], shapley_values[:, width:]])


def _as_table(scorer: Scorer, ids: list[str], parts: Array, classes: list[str] | None, top: int | None) -> pa.Table:
    """For each sample the baseline, then its parts from the largest down. A covariate's levels are summed."""
    features = scorer.fit.features.take(scorer.used)
    levels = scorer.fit.coding.covariates.levels
    owners = np.repeat(np.arange(len(levels)), [len(own) - 1 if own else 1 for own in levels.values()])
    n_used = len(features)
    own = np.c_[parts[:, :n_used], parts[:, n_used:-2] @ (owners[:, None] == np.arange(len(levels)))]
    names = [*cells_of(features, "feature_id"), *levels, BASELINE, OTHERS, REST]
    order = np.argsort(-np.abs(own), axis=1, kind="stable")
    ranked = np.take_along_axis(own, order, axis=1)
    count = min(top or own.shape[1], own.shape[1])
    baseline, not_additive = parts[:, -2], parts[:, -1]
    values = np.c_[baseline, ranked[:, :count], ranked[:, count:].sum(axis=1), not_additive]
    # Each value's position in `names`.
    places = np.c_[
        np.full(len(ids), len(names) - 3), order[:, :count], np.tile([len(names) - 2, len(names) - 1], (len(ids), 1))
    ]
    # The last two rows are shown only if some features are summed, and if more than rounding is left.
    kept = np.ones(values.shape, bool)
    kept[:, -2] = count < own.shape[1]
    kept[:, -1] = np.abs(not_additive) > 1e-9 * (1 + np.abs(values).sum(axis=1))
    samples = np.nonzero(kept)[0]
    columns = {
        "sample_id": pa.array(ids, pa.string()).take(samples),
        "feature_id": pa.array(names).take(places[kept]),
        "contribution": values[kept],
    }
    if "symbol" in features.column_names:
        symbols = [*cells_of(features, "symbol"), *[None] * (len(names) - n_used)]
        columns["symbol"] = pa.array(symbols, pa.string()).take(places[kept])
    if classes is not None:
        columns["class"] = pa.array(classes, pa.string()).take(samples)
    return pa.table(columns)


def waterfalls(table: pa.Table, meaning: str) -> Figure:
    """A waterfall from the baseline to the score, for each of the first samples."""
    ids = pc.unique(table["sample_id"]).to_pylist()[:MOST_PANELS]
    n_columns = min(len(ids), 2)
    n_rows = -(-len(ids) // n_columns)

    def draw(figure: Any) -> None:
        for place, name in enumerate(ids, 1):
            first, *rows = table.filter(pc.equal(table["sample_id"], name)).to_pylist()
            axes = figure.add_subplot(n_rows, n_columns, place)
            sizes = np.array([row["contribution"] for row in rows])
            ends = first["contribution"] + np.cumsum(sizes)
            axes.use_sticky_edges = False
            axes.locator_params("x", nbins=6)
            axes.barh(range(len(rows)), sizes, left=ends - sizes, color=np.where(sizes > 0, "C1", "C0"))
            axes.set_yticks(range(len(rows)), short(row.get("symbol") or row["feature_id"] for row in rows))
            axes.axvline(first["contribution"], **GUIDE)
            axes.axvline(ends[-1], color="black", linewidth=1)
            label = f"the log odds of {first['class']}" if "class" in first else meaning
            axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=short([label[0].upper() + label[1:]], 48)[0])
            axes.set_title(f"{short([name], 30)[0]}: from {first['contribution']:z.2f} to {ends[-1]:z.2f}")

    caption = (
        "The bars lead from the score of a typical training sample (dotted line) to the sample's own (solid line), "
        f"for {listing(ids)}."
    )
    return Figure("explanation", "Contributions to the score", draw, caption, (4.2 * n_columns, 3.6 * n_rows))
