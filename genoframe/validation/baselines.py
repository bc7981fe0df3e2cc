"""What can be predicted without the measurements."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.linear_model import LogisticRegression, Ridge

from ..arrays import Array
from ..study.covariates import Covariates
from ..study.study import Study
from .folds import Result
from .metrics import Predictions

NO_INFORMATION = "no information"
COVARIATES_ALONE = "covariates alone"
BATCH_ALONE = "batch alone"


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


def net_of_covariates(study: Study, held_out: Predictions, baseline: Predictions) -> Predictions:
    """What least squares on the covariates leaves of a number and of its predictions."""
    coded = Covariates.fit(study.covariates).transform(study.covariates)
    design = np.column_stack([np.ones(len(study.y)), *([] if coded is None else [coded])])[held_out.rows]
    # Taking off the baseline first cancels each fold's own error in the covariates' effects.
    values = np.column_stack([held_out.observed, held_out.predicted - baseline.predicted])
    observed, predicted = (values - design @ np.linalg.lstsq(design, values)[0]).T
    return replace(held_out, observed=observed, predicted=predicted, levels=np.zeros(len(values)))
