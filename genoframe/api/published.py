"""`published`: somebody else's signature as a Model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..base.errors import GenoframeError
from ..base.locations import file_name, is_location
from ..data.dataset import Dataset
from ..data.origin import stamps_of
from ..io.ids import positions
from ..io.weight_tables import read_weights
from ..model.model import Model
from ..model.published import PublishedModel
from ..study.roles import labels_in
from ..study.settings import Settings
from ..study.study import Study
from ..validation.against import Rival, refuse_outcome_by_cohort, refuse_several_scores
from ..validation.subgroups import subgroup_labels
from .model import load


def published(table: Any, *, weights: str | None = None) -> Model:
    """Make a Model of somebody else's signature, from a table of features with weights or signs.

    A table with a row "(Intercept)" is a formula of the values as they are read. Any other is a sum of z-scores, which
    need a cohort: `validate` and `against` standardise on theirs, and `adapt` makes the model that then predicts each
    sample alone. The score is no probability, and its direction is never changed.

    Parameters
    ----------
    table : path, URI, file object or table
        A row for each feature. Columns with headings such as `gene`, `probe` or `entrez_id` name it, and the one that
        finds the most features in the data is used. A column such as `weight`, `coefficient` or `direction` holds
        numbers, or up and down; one of hazard or odds ratios gives their logarithms. In a plain list every weight is 1.
        SNPs need an `effect_allele`.
    weights : str, optional
        The column of the weights, if its heading does not show it.

    Returns
    -------
    Model
        Its `prediction` is the score. It can be saved, and has no classes and no decision rule.

    Raises
    ------
    GenoframeError
        If it is not clear which column holds the weights, or a feature has two weights or none.

    See Also
    --------
    validate : Test it on a cohort.

    Examples
    --------
    >>> data = gf.read(gf.DEMO_DATA)
    >>> model = gf.published({"gene": ["ABL1", "KLF9"], "sign": ["up", "up"]})
    >>> gf.validate(model, data, target="label").metrics["auc"] > 0.8
    True
    >>> model.adapt(data).predict(data.take([0])).column_names
    ['sample_id', 'prediction']
    """
    name = file_name(table) if is_location(table) else ""
    return PublishedModel.of(read_weights(table, weights), name or "the signature")


def as_published(given: Any) -> PublishedModel:
    """What the keyword `against` takes: such a Model, its file, or its table."""
    if is_location(given) and file_name(given).lower().endswith(".gfm"):
        given = load(given)
    model = given if isinstance(given, Model) else published(given)
    if not isinstance(model, PublishedModel):
        raise GenoframeError(
            "--against takes a published signature, which is a table of features with weights or signs. "
            "Test a trained model with `validate`."
        )
    return model


def with_requests(study: Study, data: Dataset, settings: Settings) -> tuple[Study, Rival | None]:
    """Check `subgroup` and score `against`, before anything is fitted. The study's origin gains that file."""
    for column in settings.subgroup:
        subgroup_labels(study.samples, column)
    if settings.against is None:
        return study, None
    refuse_several_scores(study.outcome, study.y)
    cohorts = [data]
    if settings.cohort:
        labels = labels_in(data.samples, settings.cohort)
        cohorts = [data.take(labels == name) for name in study.roles.cohorts]
    rival = Rival.of(as_published(settings.against), cohorts, settings.scale)
    refuse_outcome_by_cohort(rival.model, study)
    rows = positions(study.sample_ids, [name for one in cohorts for name in one.sample_ids])
    origin = replace(study.origin, stamps=study.origin.stamps | stamps_of([settings.against]))
    return replace(study, origin=origin), rival.take(np.asarray(rows))
