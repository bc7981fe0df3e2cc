"""`validate`: test a trained model on external cohorts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arguments import as_list
from ..base.columns import folded, numbered, stacked_tables, with_column
from ..base.decisions import Decision, deciding
from ..base.errors import GenoframeError
from ..data.dataset import Dataset
from ..data.origin import IN_MEMORY, Origin, stamps_of, stated
from ..model.model import Model
from ..model.observed import in_training_terms, restated
from ..model.published import PublishedModel
from ..outcomes.protocol import Outcome
from ..outcomes.regression import Regression
from ..report.external import Validation, ValidationPlan
from ..study.agreement import agreed_outcome
from ..study.preparation import outcome_of
from ..study.roles import cohort_labels
from ..study.settings import OF_VALIDATE, SETTINGS, Settings
from ..validation.against import Rival, refuse_outcome_by_cohort, refuse_several_scores
from ..validation.external import Request, try_on, try_published
from ..validation.external_study import external_study, reworded
from ..validation.subgroups import subgroup_labels
from .published import as_published

Cohorts = dict[str, tuple[Dataset, set[str]]]
"""Each cohort's data, with the names of its file and of its label, by either of which `recode` may know it."""


def validate(
    model: Model,
    data: Dataset | Mapping[str, Dataset] | Sequence[Dataset],
    target: str | None = None,
    *,
    cohort: str | None = None,
    metrics: Any = None,
    prevalence: Any = None,
    group: str | None = None,
    batch: str | None = None,
    covariates: str | Sequence[str] = (),
    follows_outcome: str | Sequence[str] = (),
    against: Any = None,
    subgroup: str | Sequence[str] = (),
    scale: str | None = None,
    outcome: str | None = None,
    new_people: bool = False,
    **columns: Any,
) -> Validation:
    """Validate a model on external cohorts, as `genoframe validate` does.

    The model is scored as it is (locked) and, for expression, also after adapting it to each cohort without that
    cohort's outcomes. Samples that it was trained on are recognised and left out. The others get the checks of
    training, for repeats, groups and confounders.

    Parameters
    ----------
    model : Model
        From `train`, `analyze`, `load` or `published`.
    data : Dataset, or list or dict of Dataset
        One or more cohorts that have the outcome. A dict gives them names.
    target : str, optional
        The outcome's column, if it has another name than in training. A published signature needs it.
    cohort : str, optional
        A column that divides the samples into cohorts. The default is the one used in training, if the data have it.
    metrics : str, Metric, list or dict, optional
        Metrics to report beside the outcome's own: names, `Metric` objects or scikit-learn scorers.
    prevalence : float or dict, optional
        The known class proportions of every cohort, which are passed to `Model.adapt`. By default they are estimated.
    group : str, optional
        A column such as patient, whose samples count as one in the intervals. The default is the one used in training,
        and then any that the checks find. "sample_id" declares the samples independent.
    batch : str, optional
        A column to test as a confounder, by default the one used in training. It changes no prediction.
    covariates : str or list of str, optional
        Known predictors beside the model's own covariates. The verdict then asks what the score adds to them.
    follows_outcome : str or list of str, optional
        Columns that follow from the outcome, and so are no confounders.
    against : path, URI, table or Model, optional
        A published signature, to be set beside the model on the same samples.
    subgroup : str or list of str, optional
        Columns such as sex or site, by which the results are also given, with a test of their difference.
    scale : {"counts", "linear", "log", "beta", "ct"}, optional
        What the values are, for the checks and for a signature's z-scores. A trained model goes by its own setting.
    outcome : str, optional
        For a published signature, as in `Settings`.
    new_people : bool, default False
        Declare that no sample is of a training person, however alike they are. Copies are still left out.
    **columns : str
        The outcome's further columns, such as `event`, if they have other names than in training. `recode` states
        a cohort's own labels or unit, as in "label@b:1=0,2=1" or, for all cohorts, "time:days=months". For a
        published signature these are the outcome's keywords, such as `positive`, `event` and `horizon`. The other
        settings of the checks, such as `factors`, are as in `Settings`.

    Returns
    -------
    Validation
        The metrics of the locked and the adapted model, overall and by cohort. Its `write` makes the report.

    Raises
    ------
    GenoframeError
        If fewer than two new samples have the outcome, a cohort lacks too many features even for adapting, or it seems
        to consist of the training people.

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
        raise GenoframeError(
            f"validate takes a Model, not a {type(model).__name__}. Use gf.train, gf.load or gf.published."
        )
    if isinstance(data, Sequence):
        data = dict(zip(numbered("cohort", len(data)), data, strict=True))
    given = dict(data) if isinstance(data, Mapping) else {"new": data}
    if not given or not all(isinstance(one, Dataset) for one in given.values()):
        raise GenoframeError("validate takes a Dataset, or a dict or a list of them. Use gf.read or gf.Dataset.")
    options = {name: value for name, value in columns.items() if value is not None}
    keywords = {"cohort": cohort, "group": group, "batch": batch, "covariates": covariates, "scale": scale}
    keywords |= {"follows_outcome": follows_outcome, "against": against, "subgroup": subgroup, "outcome": outcome}
    keywords |= {name: options.pop(name) for name in OF_VALIDATE if name in options}
    if others := sorted(options.keys() & SETTINGS.keys() - {"positive"}):
        raise GenoframeError(f"'{others[0]}' is a setting of training, which validate does not take. Leave it out.")
    asked = options | {
        "target": target,
        "prevalence": _prevalence_as_typed(prevalence),
        "new_people": new_people or None,
    }
    outliers = as_list(keywords.get("drop_outliers"))
    request = Request(target, prevalence, keywords.get("recode") or None, scale, new_people, outliers)
    cohorts = _cohorts(model, given, cohort)
    signature = None if against is None else as_published(against)
    with deciding() as made:
        if isinstance(model, PublishedModel):
            _refuse_for_published(request, options)
            settings = Settings.of(target=target, metrics=metrics, **keywords, **options)
            judged, agreed = _signature_outcome(cohorts, settings)
            attempts = {
                name: try_published(model, judged, one, request, name if len(agreed) > 1 else None)
                for name, one in agreed.items()
            }
        else:
            _refuse_for_trained(model, outcome, options.pop("positive", None))
            recode = {"recode": request.recode} if request.recode else {}
            agreed = in_training_terms(model.outcome, model.provenance["settings"], cohorts, target, options | recode)
            settings = Settings.of(target=target or model.outcome.name, metrics=metrics, **keywords, **options)
            judged = model.outcome
            attempts = {
                name: try_on(model, one, request, name if len(agreed) > 1 else None) for name, one in agreed.items()
            }
        study = external_study(model, judged, attempts, settings)
        rival = None
        for published in (model, signature):
            if isinstance(published, PublishedModel):
                refuse_several_scores(judged, study.y)
                refuse_outcome_by_cohort(published, study)
        if signature:
            scored = np.concatenate([one.scored for one in attempts.values()])
            rival = Rival.of(signature, [one.data for one in attempts.values()], scale).take(scored)
    for column in settings.subgroup:
        subgroup_labels(study.samples, column)
    asked |= {name: getattr(settings, name) for name in keywords}
    asked["metrics"] = [one if isinstance(one, str) else IN_MEMORY for one in settings.metrics.values()]
    plan = ValidationPlan(_origin(list(given.values()), asked, made))
    return Validation(model, attempts, replace(study, origin=plan.origin), settings, plan, rival)


def _cohorts(model: Model, given: Mapping[str, Dataset], cohort: str | None) -> Cohorts:
    """The given Datasets, divided by the column `cohort` or else by the column of cohorts used in training."""
    cohorts = {}
    usual = model.fit.coding.columns.get("cohort")
    for name, one in given.items():
        labels = cohort_labels(one.samples, cohort or (usual if usual in one.samples.column_names else None))
        if labels is None or (len(set(labels)) == 1 and len(given) > 1):
            cohorts[str(name)] = one, {str(name), *([] if labels is None else labels.tolist())}
        else:
            prefix = f"{name}: " if len(given) > 1 else ""
            for label in sorted(set(labels.tolist())):
                cohorts[f"{prefix}{label}"] = one.take(labels == label), {str(name), label}
    return cohorts


def _refuse_for_trained(model: Model, outcome: str | None, positive: Any) -> None:
    """Stop at options that would change the outcome that a model was trained on."""
    if outcome is not None or (positive is not None and folded(str(positive)) != folded(model.positive or "")):
        raise GenoframeError(
            f"The model's outcome was settled in training ({model!r}). --outcome and --positive are for a published "
            "signature; leave them out."
        )


def _refuse_for_published(request: Request, options: Mapping[str, Any]) -> None:
    """Stop if a published signature is given no target, or an option that only a trained model can use."""
    if request.target is None:
        raise GenoframeError("A published signature does not say what it predicts. Name that column with --target.")
    if request.prevalence is not None or "threshold" in options:
        raise GenoframeError(
            "A published signature gives a score, and no probability or class. Leave out the prevalence or threshold."
        )
    if request.new_people:
        raise GenoframeError("A published signature does not know its training people. Leave out --new-people.")


def _signature_outcome(cohorts: Cohorts, settings: Settings) -> tuple[Outcome, dict[str, Dataset]]:
    """For a published signature: the outcome that the cohorts agree on, and each cohort's data in its terms."""
    options = {name: value for name, value in settings.outcome_options.items() if isinstance(value, str)}
    names = set[str]().union(*(own for _, own in cohorts.values()))
    agreed = {}
    for key, (data, own) in cohorts.items():
        masks = {name: np.full(data.shape[0], name in own) for name in sorted(names)}
        recode = options | {"recode": settings.recode}
        agreed[key] = restated(Regression(settings.target), {}, data, None, recode, masks)
    first = next(iter(agreed.values()))
    if first.records and settings.target in first.records.column_names:
        return outcome_of(first, replace(settings, cohort=None, recode=())), agreed
    samples = stacked_tables([one.samples for one in agreed.values()])
    owners = np.repeat([key.rpartition(": ")[2] for key in agreed], [one.shape[0] for one in agreed.values()])
    samples = with_column(samples, "(cohort)", pa.array(owners))
    return agreed_outcome(samples, replace(settings, cohort="(cohort)"), lambda _: True)[0], agreed


def _prevalence_as_typed(prevalence: Any) -> Any:
    """A prevalence as the command takes it, which for a dict is a list of "class=share"."""
    if isinstance(prevalence, Mapping):
        return [f"{label}={share}" for label, share in prevalence.items()]
    return prevalence


def _origin(cohorts: list[Dataset], asked: Mapping[str, Any], made: list[Decision]) -> Origin:
    """How the cohorts were read, with the run's options and its decisions."""
    origins = [one._origin for one in cohorts]
    options = {"model": IN_MEMORY} | origins[0].options
    options["data"] = [name for one in origins for name in one.options["data"]]
    if any(one.options.get("samples") != options.get("samples") for one in origins):
        options["samples"] = [one.options.get("samples", IN_MEMORY) for one in origins]
    stamps = {name: stamp for one in origins for name, stamp in one.stamps.items()} | stamps_of([asked["against"]])
    decisions = [decision for one in origins for decision in one.decisions]
    decisions += [one._replace(evidence=reworded(one.evidence)) for one in made]
    return Origin(options | stated(asked), {}, stamps, tuple(decisions))
