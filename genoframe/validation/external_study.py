"""The new samples that a model is scored on, as a Study, after the checks that training samples get."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..assays.protocol import Assay, assay_named
from ..base.columns import as_text, stacked_tables, with_column
from ..base.decisions import decide
from ..base.errors import GenoframeError
from ..base.outputs import Note
from ..matrix.dense import DenseMatrix
from ..matrix.protocol import Matrix
from ..model.model import Model
from ..outcomes.protocol import Outcome
from ..study.confounding import Confounder
from ..study.preparation import FEWEST_SAMPLES, examine
from ..study.roles import training_roles
from ..study.settings import Settings
from ..study.study import Study
from .external import Attempt


def reworded(text: str) -> str:
    """Reword what the checks say of samples that are not independent, for a run that has no splits."""
    return text.replace("kept on one side of every split", "counted as one in the intervals")


def _pooled(model: Model, assay: Assay, attempts: list[Attempt]) -> tuple[Matrix, pa.Table]:
    """The scored samples' values, on the first cohort's features or else on the model's, which all cohorts have."""
    first = attempts[0]
    if len(attempts) == 1:
        return first.data.matrix.take(np.flatnonzero(first.scored)), first.data.features
    features = first.data.features
    parts = [assay.match(one.data, features) for one in attempts]
    if not all(part.present.any() for part in parts):
        features, parts = model.features, [model.match(one.data) for one in attempts]
    X = np.concatenate([np.asarray(part.X)[one.scored] for part, one in zip(parts, attempts, strict=True)])
    return DenseMatrix(X), features


def _with_training_roles(model: Model, samples: pa.Table, settings: Settings) -> tuple[pa.Table, Settings]:
    """The samples and settings with training's group and batch columns in those roles, unless others are named."""
    for role in ("group", "batch"):
        name = model.fit.coding.columns.get(role, "")
        # That the training samples were independent says nothing of these.
        if getattr(settings, role) or name not in samples.column_names[1:] or not any(as_text(samples[name])):
            continue
        if role == "group":
            texts = [text or f"(sample {row})" for row, text in enumerate(as_text(samples[name]))]
            # A model that was tested between sites is often validated in a single one.
            if len(set(texts)) in (1, len(texts)):
                continue
            samples = with_column(samples, name, pa.array(texts))
        decide(role, name, f"'{name}' was the {role} in training.", role)
        settings = replace(settings, **{role: name})  # type: ignore[arg-type]
    return samples, settings


def external_study(model: Model, outcome: Outcome, attempts: Mapping[str, Attempt], settings: Settings) -> Study:
    """The Study of the scored samples, cohort after cohort. Its covariates are those of `settings`, not the model's."""
    parts = list(attempts.values())
    y = np.concatenate([one.y[one.scored] for one in parts])
    if len(y) < 2:
        seen = sum(int((one.known & one.seen).sum()) for one in parts)
        cause = f"the model has learned from {seen:,} of them" if seen else f"they lack a usable '{outcome.name}'"
        raise GenoframeError(
            f"Fewer than two of the {sum(len(one.y) for one in parts):,} samples can be scored: {cause}. "
            "Give other samples, or their outcomes (--samples, --target)."
        )
    assay, notes = assay_named(parts[0].data.assay), list[Note]()
    matrix, features = _pooled(model, assay, parts)
    samples = stacked_tables([one.data.samples.filter(one.scored) for one in parts])
    for column in settings.follows_outcome:
        if column not in samples.column_names:
            parts[0].data.column(column)  # Raises the usual error for an unknown column.
    samples, settings = _with_training_roles(model, samples, settings)
    roles = training_roles(samples, np.arange(len(y)), outcome.residuals(y), replace(settings, cohort=None), notes)
    if not np.ptp(roles.units):
        raise GenoframeError(f"All samples have the same '{settings.group}', which leaves no interval. Leave it out.")
    if parts[0].roles.weights is not None:
        roles = replace(roles, weights=np.concatenate([one.roles.weights_or_ones[one.scored] for one in parts]))
    if len(parts) > 1:
        roles = replace(roles, cohort=np.repeat(list(attempts), [one.scored.sum() for one in parts]))
    named = roles.groups
    repeated_ids: list[list[str]] = []
    confounders: list[Confounder] = []
    # The columns that the model reads have a role, and so do those that the outcome was read from.
    read = *model.fit.coding.covariates.levels, *outcome.columns, model.fit.coding.columns.get("weight")
    read += tuple(model.provenance.get("settings", {}).get("parents", ()))
    used = replace(settings, follows_outcome=(*settings.follows_outcome, *filter(None, read)))
    if len(y) >= FEWEST_SAMPLES:
        roles, repeated_ids, confounders = examine(roles, samples, matrix, assay, features, outcome, y, used, notes)
    return Study(
        matrix=matrix,
        assay=assay,
        features=features,
        sample_ids=samples["sample_id"].to_pylist(),
        outcome=outcome,
        y=y,
        roles=roles,
        role_columns=settings.role_columns,
        named_groups=named,
        split_labels=None,
        unlabelled=np.empty(0, int),
        repeated_ids=repeated_ids,
        batch_check=confounders[0] if confounders and roles.batch is not None else None,
        confounders=confounders,
        preparation={},
        seed=0,
        samples=samples,
        left_out={
            "No outcome": sum(int(np.sum(~one.known)) for one in parts),
            "Used to train or recalibrate the model": sum(int(np.sum(one.known & one.seen)) for one in parts),
        },
        notes=[replace(note, text=reworded(note.text)) for note in notes],
    )
