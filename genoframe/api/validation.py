"""`validate`: test a trained model on external cohorts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..base.columns import numbered
from ..base.errors import GenoframeError
from ..data.dataset import Dataset
from ..model.model import Model
from ..model.observed import in_training_terms
from ..report.external import Validation
from ..study.roles import cohort_labels
from ..study.settings import metrics_by_name
from ..validation.external import try_on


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
        The outcome's further columns, such as `event`, if they have other names than in training. `recode` states
        a cohort's own labels or unit, as in "label@b:1=0,2=1" or, for all cohorts, "time:days=months".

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
    # Each cohort has the names of its file and of its label, by either of which `recode` may know it.
    cohorts, usual = {}, model.fit.coding.columns.get("cohort")
    for name, one in given.items():
        labels = cohort_labels(one.samples, cohort or (usual if usual in one.samples.column_names else None))
        if labels is None or (len(set(labels)) == 1 and len(given) > 1):
            cohorts[str(name)] = one, {str(name), *([] if labels is None else labels.tolist())}
        else:
            prefix = f"{name}: " if len(given) > 1 else ""
            for label in sorted(set(labels.tolist())):
                cohorts[f"{prefix}{label}"] = one.take(labels == label), {str(name), label}
    agreed = in_training_terms(model.outcome, model.provenance["settings"], cohorts, target, columns)
    attempts = {}
    for name, one in agreed.items():
        named = name if len(agreed) > 1 else None
        attempts[name] = try_on(model, one, target, prevalence, columns.get("recode"), named)
    return Validation(model, attempts, metrics_by_name(metrics))
