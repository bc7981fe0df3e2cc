"""What a model asks of new data: notes and errors on a file, and reasons to give a sample no call."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import MISSING_CALL, Array, blocks, is_genotypes, is_missing
from ..base.columns import as_text
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..base.protocols import Unbridged
from ..data.dataset import Dataset
from ..data.matching import Matched
from ..study.fitting import Fit
from ..study.roles import Roles

MOST_ABSENT_WEIGHT = 0.1
"""The share of the model's weight that features absent from a file may carry."""
MOST_MISSING_WEIGHT = 0.5
"""The share that one sample's own gaps may carry before it gets no call."""
LEAST_KEPT = 0.25
"""The share of the score's variance that a thinner chip must account for."""


class AbsentFeatures(GenoframeError):
    """The data lack too much of the signature for the model as it is."""


def absent_features(
    features: pa.Table,
    kind: str,
    used: Array,
    shares: Array,
    matched: Matched,
    data: Dataset,
    kept: float | None = None,
) -> list[Note]:
    """`kept` is the share of the score's variance that linkage recovers, if the model knows any."""
    present, causes = matched.present, "".join(f" {note}" for note in matched.notes if "as absent" in note)
    absent = used[~present[used]]
    names = listing(features["feature_id"].take(absent).to_pylist(), 12)
    share = float(shares[absent].sum())
    if not present.any() and kind == "genotypes":
        remedy = causes or " Use the same SNP ids, or positions on the same genome build."
        raise GenoframeError(
            f"None of the model's SNPs ({names}) is in the data ({listing(data.feature_ids[:3])}, ...).{remedy}"
        )
    if not present.any():
        raise GenoframeError(
            f"None of the model's features ({listing(features['feature_id'][:3].to_pylist())}, ...) is in the "
            f"data ({listing(data.feature_ids[:3])}, ...). For another platform, map both to gene symbols with "
            "--annotation, and train with --common-with."
        )
    if kept is not None and kept >= LEAST_KEPT:
        text = (
            f"The data lack {len(absent):,} of the model's {counted(len(used), 'SNP')} ({names}). They are imputed "
            "from "
            f"linked ones, which keeps {kept:.0%} of the variance of the score; any reliability is lower by as much."
        )
        return [Note(text, warning=kept < 0.9)] if len(absent) else []
    if kept is not None:
        raise AbsentFeatures(
            f"The data lack {len(absent):,} of the model's {counted(len(used), 'SNP')}, and the others account for "
            "only "
            f"{kept:.0%} of the variance of its score: {names}. Add them, or train again with --common-with.{causes}"
        )
    if share > MOST_ABSENT_WEIGHT:
        raise AbsentFeatures(
            f"The data lack {counted(len(absent), 'feature')} with {share:.0%} of the model's weight, and at most "
            f"{MOST_ABSENT_WEIGHT:.0%} can be imputed: {names}. Add them, or train again with --common-with."
            + (
                " For another platform, also give --annotation for both; `adapt` can do without more."
                if kind == "expression"
                else causes
            )
        )
    text = f"Absent, and imputed from the training data ({share:.1%} of the model's weight): {names}."
    return [Note(text, warning=True)] if len(absent) else []


def without_infinity(X: Array) -> tuple[Array, list[str | None]]:
    infinite: Array = np.asarray(np.isinf(X).any(axis=1)) if X.dtype.kind == "f" else np.zeros(len(X), bool)
    reason = "it has infinite values, as the logarithm of 0 gives"
    return np.where(np.isinf(X), np.nan, X) if infinite.any() else X, [reason if bad else None for bad in infinite]


def heavy_gaps(shares: Array, X: Array) -> list[str | None]:
    used = np.flatnonzero(shares)
    missing = np.concatenate([is_missing(X[rows][:, used]) @ shares[used] for rows in blocks(*X.shape)])
    return [
        f"its missing values carry {share:.0%} of the model's weight" if share > MOST_MISSING_WEIGHT else None
        for share in missing
    ]


def too_thin(kept: Array) -> list[str | None]:
    return [
        f"its calls account for only {share:.0%} of the variance of the score" if share < LEAST_KEPT else None
        for share in kept
    ]


def foreign_calls(provenance: dict[str, Any], X: Array) -> list[str | None]:
    """Values beyond the training markers' own show another coding or ploidy."""
    low, high = provenance["marker_range"] or (-np.inf, np.inf)
    outside = np.fmax.reduce(X, axis=1) > high
    if provenance["marker_range"] and not is_genotypes(X):
        outside |= np.fmin.reduce(X, axis=1) < low
    reason = f"it has calls outside {low} to {high}, which is how the model's markers are coded"
    return [reason if is_outside else None for is_outside in outside]


def unseen_levels(fit: Fit, roles: Roles) -> list[str | None]:
    if roles.covariates is None or not roles.covariates.num_columns:
        return [None] * len(roles)
    return fit.coding.covariates.objections(roles.covariates)


def covariate_notes(names: Iterable[str], kind: str, data: Dataset) -> list[Note]:
    notes = []
    for name in names:
        if name in data.samples.column_names:
            if gaps := as_text(data.samples[name]).count(None):
                notes.append(Note(f"'{name}' is missing for {counted(gaps, 'sample')}, which get its average."))
        elif kind == "genotypes":
            notes.append(Note(f"The samples have no '{name}', so predictions are free of its effect."))
        else:
            raise GenoframeError(f"The model needs the covariate '{name}'. Give a sample sheet (--samples) with it.")
    return notes


def batch_notes(fit: Fit, data: Dataset) -> list[Note]:
    """Stop if a step must have the batch of new samples, and they have none."""
    name = fit.coding.columns.get("batch")
    if not name or name in data.samples.column_names:
        return []
    if fit.pipeline.needs_batch:
        raise GenoframeError(f"The model needs each sample's batch. Give a sample sheet (--samples) with '{name}'.")
    return [Note(f"The samples have no '{name}', so each is taken as of a new batch.")]


def needed_shares(fit: Fit) -> Array:
    """Each input's part of the weight, among those that the model's laboratory measures."""
    shares = fit.pipeline.shares()
    if fit.laboratory and fit.reference:
        shares[fit.reference.columns[fit.laboratory.gains == 0]] = 0
        shares /= max(shares.sum(), 1e-300)
    return shares


def objections(fit: Fit, X: Array, roles: Roles, shares: Array | None) -> list[str | None]:
    """For each sample, the first reason to give it no call, or None. Without `shares`, gaps are no reason."""
    found = [] if shares is None else [heavy_gaps(np.where(fit.pipeline.expected_gaps, 0, shares), X)]
    # A breeding value does not depend on the herd or the season, which is new for every new generation.
    if fit.kind != "genotypes":
        found.append(unseen_levels(fit, roles))
    found.append(screened := fit.pipeline.screen(fit.readable(X), **fit.keywords(roles)))
    for row, reason in enumerate(screened):
        if fit.laboratory and (reason is None or isinstance(reason, Unbridged)):
            # What the screen says of the laboratory's own samples is no reason to refuse one like them.
            is_unlike = fit.laboratory.unbridged == (reason is None)
            screened[row] = "it is unlike the samples that the model was adapted to" if is_unlike else None
    return [next(filter(None, reasons), None) for reasons in zip(*found, strict=True)]


def blanked(X: Array, refused: Array) -> Array:
    """Whatever is wrong with a sample must not reach the steps, where it could stop the others."""
    if refused.any():
        X = X.copy()
        X[refused] = MISSING_CALL if is_genotypes(X) else np.nan
    return X
