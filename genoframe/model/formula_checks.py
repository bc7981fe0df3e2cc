"""Tries a model's formula on training samples, as a reader would compute it, against the model's own answers."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ..base.arrays import Array, as_floats, column_means
from ..base.columns import cells_of
from ..io.ids import positions
from ..matrix.protocol import Matrix
from ..study.fit import Fit
from ..study.roles import Roles
from .answers import answer, trusted
from .formula import SHRUNKEN_SCORE, Formula, formula_of
from .linear import Scorer
from .spreadsheet import UnknownFormula, compute

N_TRIED, FEWEST_TRIED = 32, 4
MOST_VALUES = 1 << 19
"""With more values than this, fewer samples are tried."""
CERTAIN = 15.0
"""Beyond these log odds, a probability has too few digits to give them back."""


class FormulaChecks(NamedTuple):
    """For which samples the formula gave the model's scores. It is stored, since it needs the training samples."""

    complete: bool = True
    with_missing_values: bool = False
    in_batches: bool = True
    """Whether the scores are the same when the samples' batches and cohorts are named."""

    @classmethod
    def of(cls, fit: Fit, matrix: Matrix, roles: Roles) -> Self:
        unlabelled = replace(fit, ignores_batches=True)
        if (formula := formula_of(Scorer(unlabelled), takes_missing=True)) is None:
            return cls()
        count = int(np.clip(MOST_VALUES // matrix.shape[1], FEWEST_TRIED, N_TRIED))
        rows = np.arange(0, len(matrix), -(-len(matrix) // count))
        if (strata := roles.joint_strata()) is not None:
            rows = np.union1d(rows, np.unique(strata, return_index=True)[1][:N_TRIED])
        roles, in_batches = roles.take(rows).without_covariates(), True
        if roles.batch is not None or roles.cohort is not None:
            in_batches = _agree(fit, *(_scores(one, matrix.take(rows), roles) for one in (fit, unlabelled)))
        if formula.units is None:
            return cls(in_batches=in_batches)
        X = np.array(as_floats(matrix[rows]))
        columns = positions(_ids(formula), cells_of(fit.features, "feature_id"))
        complete = np.where(np.isnan(X), column_means(X).astype(X.dtype), X)
        # Each sample loses one of the weighted features, in turn.
        X[np.arange(len(X)), columns[np.arange(len(X)) % len(formula.weights)]] = np.nan

        def holds(values: Array) -> bool:
            found, applies = published_scores(formula, values[:, columns])
            return _agree(fit, found[applies], _scores(unlabelled, values, roles)[applies])

        try:
            return cls(holds(complete), holds(X), in_batches)
        except UnknownFormula:
            return cls(complete=False)

    def objection(self, fit: Fit) -> str | None:
        """What the model does that its formula would not, as sentences."""
        if not self.complete:
            return "its weights did not reproduce its predictions for the training samples."
        has_labels = "batch" in fit.coding.columns or not fit.laboratory
        if not self.in_batches and has_labels and not fit.ignores_batches:
            return (
                "it first corrects each sample for its batch or cohort. In Python, model.for_new_batches() is the "
                "model for samples from elsewhere, and has a formula."
            )
        return None


def _ids(formula: Formula) -> list[str]:
    return [*cells_of(formula.features, "feature_id"), *cells_of(formula.others, "feature_id")]


def _scores(fit: Fit, X: Array | Matrix, roles: Roles) -> Array:
    return answer(fit, trusted(X), roles).prediction.scores


def _agree(fit: Fit, found: Array, expected: Array) -> bool:
    """Whether two sets of scores are the same, but for rounding."""
    if fit.outcome.labels:
        found, expected = found.clip(-CERTAIN, CERTAIN), expected.clip(-CERTAIN, CERTAIN)
    return not len(found) or bool(np.allclose(found, expected, 1e-5, 1e-4 * np.ptp(expected) + 1e-12))


def published_scores(formula: Formula, values: Array) -> tuple[Array, Array]:
    """The scores at the covariates' means, and a mask of the samples that the formula applies to.

    `values` are measurements of its `features` and then of its `others`.
    """
    assert formula.units
    units, count, is_missing = formula.units, len(formula.weights), np.isnan(values)
    transformed = np.where(is_missing, np.nan, compute(units.formula, {"value": values.astype(float)}))
    # The logarithm of 0 is an error in a spreadsheet too.
    transformed[np.isinf(transformed)] = np.nan
    deviations = transformed - units.means

    def mean(part: Array) -> Array:
        return column_means(np.where(is_missing, np.nan, part).T)

    statistics = {
        "missing": is_missing[:, :count].sum(axis=1),
        "missing_share": is_missing[:, :count] @ formula.shares,
        "measured": (~is_missing).sum(axis=1),
        "lowest": np.fmin.reduce(transformed, axis=1),
        "highest": np.fmax.reduce(transformed, axis=1),
        "spread": mean(transformed**2) - mean(transformed) ** 2,
        "level": mean(deviations),
        "distance": mean(deviations**2),
        "profile": mean(units.means**2) - mean(units.means) ** 2,
        "noise": mean(units.variances),
    }
    applies = compute(formula.completeness, statistics) & compute(formula.check, statistics)
    shifts = np.zeros(len(values))
    if formula.is_reference.any():
        references = deviations[:, :count][:, formula.is_reference]
        shifts = np.where(np.isnan(references).all(axis=1), np.nan, column_means(references.T))
    filled = np.where(is_missing, formula.fills + shifts[:, None], transformed)
    scores = formula.intercept + filled[:, :count] @ formula.weights
    scores += sum(term.weight * term.mean for term in formula.covariates)
    if outliers := formula.outliers:
        squares = (outliers.scales * filled[:, None] - outliers.centres) ** 2
        outlying = np.maximum((squares @ outliers.weights.T).min(axis=1).max(axis=1) - 1, 0)
        scores = compute(SHRUNKEN_SCORE, formula.constants | {"score": scores, "outlying": outlying})
    return scores, applies & ~np.isnan(filled).any(axis=1)
