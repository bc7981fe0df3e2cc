"""What a model asks of new data: notes and errors on a file, and reasons to make a sample a no-call."""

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
"""The share that one sample's missing values may carry before it is a no-call."""
LEAST_KEPT = 0.25
"""The share of the score's variance that the markers of a lower-density chip must account for."""


class AbsentFeatures(GenoframeError):
    """The data lack too much of the signature for the model as it is."""


def check_samples(data: object) -> None:
    """Refuse anything but a Dataset that has samples."""
    if not isinstance(data, Dataset):
        raise GenoframeError(f"A model takes a Dataset, not a {type(data).__name__}. Use gf.read or gf.Dataset.")
    if not data.shape[0]:
        raise GenoframeError("The data have no samples to predict.")


def absent_features(
    features: pa.Table,
    kind: str,
    used: Array,
    shares: Array,
    matched: Matched,
    data: Dataset,
    kept: float | None = None,
) -> list[Note]:
    """Notes on the `used` features that the data lack, or an error if they lack too many.

    `kept` is the share of the score's variance that is left after imputing by linkage, for a model that can.
    """
    present, causes = matched.present, "".join(f" {note}" for note in matched.notes if "absent" in note)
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
    if kept is not None:
        lack = f"The data lack {len(absent):,} of the model's {counted(len(used), 'SNP')}"
        if kept < LEAST_KEPT:
            raise AbsentFeatures(
                f"{lack}, and the others account for only {kept:.0%} of the variance of its score: {names}. Add them, "
                f"or train again with --common-with.{causes}"
            )
        text = (
            f"{lack} ({names}). They are imputed from linked SNPs, which keeps {kept:.0%} of the variance of the "
            "score. Any reliability is multiplied by that share."
        )
        return [Note(text, warning=kept < 0.9)] if len(absent) else []
    if share > MOST_ABSENT_WEIGHT:
        platforms = " For another platform, also give --annotation for both. `adapt` tolerates more absent features."
        raise AbsentFeatures(
            f"The data lack {counted(len(absent), 'feature')} with {share:.0%} of the model's weight, and at most "
            f"{MOST_ABSENT_WEIGHT:.0%} can be imputed: {names}. Add them, or train again with --common-with."
            + (platforms if kind == "expression" else causes)
        )
    text = f"Features that are absent, and imputed from the training data ({share:.1%} of the model's weight): {names}."
    return [Note(text, warning=True)] if len(absent) else []


def without_infinity(X: Array) -> tuple[Array, list[str | None]]:
    """The values with NaN for infinity, and a reason to refuse each sample that had any."""
    infinite: Array = np.asarray(np.isinf(X).any(axis=1)) if X.dtype.kind == "f" else np.zeros(len(X), bool)
    if infinite.any():
        X = np.where(np.isinf(X), np.nan, X)
    reason = "it has infinite values, such as the logarithm of 0"
    return X, [reason if is_infinite else None for is_infinite in infinite]


def _too_many_missing(shares: Array, X: Array) -> list[str | None]:
    used = np.flatnonzero(shares)
    missing = np.concatenate([is_missing(X[rows][:, used]) @ shares[used] for rows in blocks(*X.shape)])
    return [
        f"its missing values carry {share:.0%} of the model's weight" if share > MOST_MISSING_WEIGHT else None
        for share in missing
    ]


def too_few_markers(kept: Array) -> list[str | None]:
    """A reason to refuse each sample whose own genotypes account for too little of the score's variance."""
    return [
        f"its genotype calls account for only {share:.0%} of the variance of the score" if share < LEAST_KEPT else None
        for share in kept
    ]


def miscoded_genotypes(provenance: dict[str, Any], X: Array) -> list[str | None]:
    """A reason to refuse each sample with values outside the training range, which shows another coding or ploidy."""
    low, high = provenance["marker_range"] or (-np.inf, np.inf)
    outside = np.fmax.reduce(X, axis=1) > high
    if provenance["marker_range"] and not is_genotypes(X):
        outside |= np.fmin.reduce(X, axis=1) < low
    reason = f"it has calls outside {low} to {high}, which is how the model's markers are coded"
    return [reason if is_outside else None for is_outside in outside]


def unseen_levels(fit: Fit, roles: Roles) -> list[str | None]:
    """For each sample, any covariate level that training did not have, in words."""
    if roles.covariates is None or not roles.covariates.num_columns:
        return [None] * len(roles)
    return fit.coding.covariates.unseen_levels(roles.covariates)


def covariate_notes(names: Iterable[str], kind: str, data: Dataset) -> list[Note]:
    """Notes on missing covariates. Only a genotype model can do without a whole column."""
    notes = []
    for name in names:
        if name in data.samples.column_names:
            if n_missing := as_text(data.samples[name]).count(None):
                text = f"'{name}' is missing for {counted(n_missing, 'sample')}, so its training average is used."
                notes.append(Note(text))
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
    return [Note(f"The samples have no '{name}', so each is treated as coming from a new batch.")]


def needed_shares(fit: Fit) -> Array:
    """Each feature's share of the weight. An adapted model gives none to those that its laboratory lacks."""
    shares = fit.pipeline.shares()
    if fit.laboratory and fit.reference:
        shares[fit.reference.columns[fit.laboratory.gains == 0]] = 0
        shares /= max(shares.sum(), 1e-300)
    return shares


def objections(fit: Fit, X: Array, roles: Roles, shares: Array | None) -> list[str | None]:
    """For each sample, the first reason for a no-call, or None. Without `shares`, missing values are no reason."""
    found = [] if shares is None else [_too_many_missing(np.where(fit.pipeline.expected_gaps, 0, shares), X)]
    # A breeding value does not depend on the herd or the season, which is new for every new generation.
    if fit.kind != "genotypes":
        found.append(unseen_levels(fit, roles))
    screened = fit.pipeline.screen(fit.readable(X), **fit.keywords(roles))
    for row, reason in enumerate(screened):
        if fit.laboratory and (reason is None or isinstance(reason, Unbridged)):
            # If the screen refused all of the laboratory's samples, the odd one is that which it accepts.
            is_unlike = fit.laboratory.unbridged == (reason is None)
            screened[row] = "it is unlike the samples that the model was adapted to" if is_unlike else None
    return first_reasons(*found, screened)


def first_reasons(*checks: Iterable[str | None]) -> list[str | None]:
    """For each sample, the reason that the earliest of the checks gives, or None."""
    return [next(filter(None, reasons), None) for reasons in zip(*checks, strict=True)]


def blanked(X: Array, refused: Array) -> Array:
    """The values with those of refused samples set to missing, since they could make a step fail for all samples."""
    if refused.any():
        X = X.copy()
        X[refused] = MISSING_CALL if is_genotypes(X) else np.nan
    return X
