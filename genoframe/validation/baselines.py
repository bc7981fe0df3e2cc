"""What can be predicted without the measurements."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.linear_model import LogisticRegression, Ridge

from ..base.arrays import Array
from ..stats.metrics import Predictions
from ..study.covariates import Covariates
from ..study.study import Study
from .folds import Result

NO_INFORMATION = "no information"
COVARIATES_ALONE = "covariates alone"
BATCH_ALONE = "batch alone"
FEWEST_LEFT = 5
"""Degrees of freedom, for a correlation net of the covariates."""


def baselines(study: Study) -> dict[str, Callable[[Array, Array], Result]]:
    """Those that apply to the study, each as a function of the training and the test samples."""
    tables = {NO_INFORMATION: pa.table({})}
    if study.covariates.num_columns:
        tables[COVARIATES_ALONE] = study.covariates
    if study.batch is not None:
        tables[BATCH_ALONE] = pa.table({"batch": [f"batch {code}" for code in study.batch]})
    return {name: partial(_predict, study, table) for name, table in tables.items()}


def _predict(study: Study, table: pa.Table, train: Array, test: Array) -> Result:
    """A lightly penalised linear model of the table's columns. With none, the commonest class or the mean."""
    y, n_classes = study.y[train], len(study.outcome.classes)
    design = Covariates.fit(table.take(train)).transform(table) if table.num_columns else None
    probabilities = np.zeros((len(test), n_classes))
    if design is not None and len(np.unique(y)) > 1:
        model: Any = (LogisticRegression(max_iter=5000) if n_classes else Ridge(alpha=0.1)).fit(design[train], y)
        predictions = model.predict(design[test])
        if n_classes:
            probabilities[:, model.classes_] = model.predict_proba(design[test])
    else:
        # Taken from all samples: each fold's own shares would run against its held-out samples, and score below chance.
        probabilities[:] = [np.mean(study.y == code) for code in range(n_classes)]
        predictions = probabilities.argmax(axis=1) if n_classes else np.full(len(test), y.mean())
    return Result(predictions, probabilities, np.empty(0, np.int32), np.empty((0, len(test))), np.array(0.0))


def net_of_covariates(study: Study, held_out: Predictions, fits: list[Result]) -> Predictions | None:
    """What least squares on the covariates leaves of a number, and of one repeat's predictions without them.

    Predictions with them would not do: each fold's error in their effects runs against its held-out samples.
    """
    neutral = [fit.neutral_predictions if len(fit.neutral_predictions) else fit.predictions for fit in fits]
    values = np.column_stack([held_out.observed, np.concatenate(neutral) - held_out.levels])
    # Folds differ by a constant, which can be taken off if they are large enough to show it.
    folds = np.arange(len(fits)).repeat([len(part) for part in neutral]) * (len(values) >= 5 * len(fits))
    coded = Covariates.fit(study.covariates).transform(study.covariates)
    design = np.column_stack([folds[:, None] == np.unique(folds), *([] if coded is None else [coded[held_out.rows]])])
    slopes, _, rank, _ = np.linalg.lstsq(design.astype(float), values)
    if len(values) - rank < FEWEST_LEFT:
        return None
    observed, predicted = (values - design @ slopes).T
    return replace(held_out, observed=observed, predicted=predicted, levels=np.zeros(len(values)))
