"""`validate`, and the Validation that it returns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base.columns import numbered
from ..base.errors import GenoframeError
from ..base.outputs import Section
from ..base.writing import local_folder
from ..data.dataset import Dataset
from ..display.presentable import Presentable
from ..model.model import Model
from ..model.observed import renamed
from ..report.external import external_sections, external_summary, write_external
from ..study.roles import cohort_labels
from ..study.settings import metrics_by_name
from ..validation.external import ValidationRecord, try_on


class Validation(ValidationRecord, Presentable):
    """What `validate` returns: how well a trained model predicts new cohorts.

    The locked model is the model as it was given. The adapted model is its copy after `Model.adapt` on each cohort,
    without that cohort's outcomes.

    Parameters
    ----------
    model : Model
        The model under test.
    attempts : dict of str to Attempt
        Each cohort with its predictions.
    metrics : dict
        Metrics beside the outcome's own.

    Attributes
    ----------
    metrics : dict of str to float
        The locked model's metrics, over all new samples that have the outcome. A no-call is scored as a prediction with
        no information.
    intervals : dict of str to (float, float)
        The 95% confidence interval of each metric.
    adapted : Scores or None
        The adapted model's `metrics` and `intervals`. A cohort that could not be adapted to keeps its locked
        predictions. None if no cohort could.
    cohorts : dict of str to CohortScores
        For each cohort: `n_samples`, `n_called`, and the `locked` and `adapted` scores.
    predictions : pyarrow.Table
        Each sample's cohort, outcome and predictions. The adapted model's columns start with `adapted_`.
    effects : Effects or None
        For expression, each feature's correlation with the outcome in training and in each cohort; see its `table`.
    lost_features : pyarrow.Table
        The features whose effect is lost or reversed in a cohort, or that a cohort does not measure.
    training_samples : list of str
        The ids of the samples that the model was trained or recalibrated on. They are left out of all metrics.
    gain : (float, float, float) or None
        With covariates, the first metric minus that of the covariates alone, and its confidence limits.
    partial_r : (float, float, float) or None
        With covariates, the correlation of score and outcome after adjusting for them, and its confidence limits.
    notes : list of Note
        Remarks and warnings on each cohort.
    model : Model
        The locked model.
    figures : dict of str to Figure
        The report's figures by name.
    """

    def sections(self) -> list[Section]:
        return external_sections(self)

    def summary(self) -> dict[str, Any]:
        """Give the results as plain values.

        Returns
        -------
        dict
            The contents of summary.json, such as `verdict`, `metrics`, `intervals`, `adapted` and `cohorts`.
        """
        return external_summary(self)

    def write(self, folder: str | os.PathLike[str], command: str | None = None) -> list[Path]:
        """Write report.html, summary.json, predictions.tsv, and the report's other tables and figures.

        Parameters
        ----------
        folder : path
            A local folder, which is made if need be. Any earlier results in it are moved aside, not overwritten.
            A folder that holds a model.gfm is refused.
        command : str, optional
            A command line for the report to show as the way to repeat the run.

        Returns
        -------
        list of Path
            The files written, with report.html first.
        """
        return write_external(self, local_folder(folder), command)


def validate(
    model: Model,
    data: Dataset | Mapping[str, Dataset] | Sequence[Dataset],
    target: str | None = None,
    *,
    cohort: str | None = None,
    metrics: Any = None,
    prevalence: Any = None,
    **columns: str,
) -> Validation:
    """Validate a trained model on external cohorts, as `genoframe validate` does.

    The model is scored as it is (locked) and, for expression, also after adapting it to each cohort without that
    cohort's outcomes. Samples that it was trained on are recognised and left out.

    Parameters
    ----------
    model : Model
        From `train`, `analyze` or `load`.
    data : Dataset, or list or dict of Dataset
        One or more cohorts that have the outcome. A dict gives them names.
    target : str, optional
        The outcome's column, if it has another name than in training.
    cohort : str, optional
        A column that divides the samples into cohorts. The default is the one used in training, if the data have it.
    metrics : str, Metric, list or dict, optional
        Metrics to report beside the outcome's own: names, `Metric` objects or scikit-learn scorers.
    prevalence : float or dict, optional
        The known class proportions of every cohort, which are passed to `Model.adapt`. By default they are estimated.
    **columns : str
        The outcome's further columns, such as `event`, if they have other names than in training.

    Returns
    -------
    Validation
        The metrics of the locked and the adapted model, overall and by cohort. Its `write` makes the report.

    Raises
    ------
    GenoframeError
        If fewer than two new samples have the outcome, or a cohort lacks too many features even for adapting.

    See Also
    --------
    Model.score : Only the metrics of the samples that get a prediction, with no adapting and no report.

    Examples
    --------
    >>> data = gf.read(gf.DEMO_DATA)
    >>> model = gf.train("signature", data.take(slice(0, 50)), target="label")
    >>> check = gf.validate(model, data.take(slice(50, None)))
    >>> check.metrics["auc"] > 0.8, check.adapted.metrics["auc"] > 0.8
    (True, True)
    >>> check.summary()["verdict"]["status"]
    'signal'
    """
    if not isinstance(model, Model):
        raise GenoframeError(f"validate takes a Model, not a {type(model).__name__}. Use gf.train or gf.load.")
    if isinstance(data, Sequence):
        data = dict(zip(numbered("cohort", len(data)), data, strict=True))
    given = dict(data) if isinstance(data, Mapping) else {"new": data}
    if not given or not all(isinstance(one, Dataset) for one in given.values()):
        raise GenoframeError("validate takes a Dataset, or a dict or a list of them. Use gf.read or gf.Dataset.")
    cohorts, usual = {}, model.fit.coding.columns.get("cohort")
    for name, one in given.items():
        labels = cohort_labels(one.samples, cohort or (usual if usual in one.samples.column_names else None))
        if labels is None or (len(set(labels)) == 1 and len(given) > 1):
            cohorts[str(name)] = one
        else:
            prefix = f"{name}: " if len(given) > 1 else ""
            cohorts |= {f"{prefix}{label}": one.take(labels == label) for label in sorted(set(labels))}
    attempts = {
        name: try_on(model, renamed(model.outcome, one, columns), target, prevalence) for name, one in cohorts.items()
    }
    return Validation(model, attempts, metrics_by_name(metrics))
