"""What a model asks of new data: notes and errors on a file, and reasons to make a sample a no-call."""

from __future__ import annotations

import numpy as np

from ..assays.records import Matched
from ..base.arrays import MISSING_CALL, Array, is_genotypes, is_missing
from ..base.columns import as_text
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..base.protocols import Unbridged
from ..data.dataset import Dataset
from ..learn.running import first_reasons
from ..matrix.dense import as_matrix
from ..study.fit import Fit
from ..study.roles import Roles

MOST_ABSENT_WEIGHT = 0.1
"""The share of the model's weight that features absent from a file may carry."""
MOST_MISSING_WEIGHT = 0.5
"""The share that one sample's missing values may carry before it is a no-call."""


class AbsentFeatures(GenoframeError):
    """The data lack too much of the signature for the model as it is."""


def check_samples(data: object) -> None:
    """Refuse anything but a Dataset that has samples."""
    if not isinstance(data, Dataset):
        raise GenoframeError(f"A model takes a Dataset, not a {type(data).__name__}. Use gf.read or gf.Dataset.")
    if not data.shape[0]:
        raise GenoframeError("The data have no samples to predict.")


def check_presence(fit: Fit, matched: Matched, data: Dataset) -> None:
    """Refuse data that have none of the model's features."""
    if not matched.present.any():
        raise GenoframeError(
            f"None of the model's {fit.assay.plural} ({listing(fit.features['feature_id'][:3].to_pylist())}, ...) is "
            f"in the data ({listing(data.feature_ids[:3])}, ...). {matched.remedy} Train with --common-with to use "
            "only those that both have."
        )


def absent_features(fit: Fit, matched: Matched, used: Array, shares: Array) -> list[Note]:
    """A note on the `used` features that the data lack, or an error if they lack too many."""
    absent = np.flatnonzero(used & ~matched.present & ((shares > 0) | (fit.laboratory is None)))
    if not len(absent):
        return []
    absent = absent[np.argsort(-shares[absent], kind="stable")]
    names = listing(fit.features["feature_id"].take(absent).to_pylist(), 12)
    share = float(shares[absent].sum())
    if share > MOST_ABSENT_WEIGHT:
        adapting = " `adapt` tolerates more absent features." if fit.training_scores else ""
        raise AbsentFeatures(
            f"The data lack {counted(len(absent), 'feature')} with {share:.0%} of the model's weight, and at most "
            f"{MOST_ABSENT_WEIGHT:.0%} can be imputed: {names}. Add them, or train again with --common-with. "
            f"{matched.remedy}{adapting}"
        )
    text = f"Features that are absent, and imputed from the training data ({share:.1%} of the model's weight): {names}."
    return [Note(text, warning=True)]


def without_infinity(X: Array) -> tuple[Array, list[str | None]]:
    """The values with NaN for infinity, and a reason to refuse each sample that had any."""
    infinite: Array = np.asarray(np.isinf(X).any(axis=1)) if X.dtype.kind == "f" else np.zeros(len(X), bool)
    if infinite.any():
        X = np.where(np.isinf(X), np.nan, X)
    reason = "it has infinite values, such as the logarithm of 0"
    return X, [reason if is_infinite else None for is_infinite in infinite]


def _too_many_missing(shares: Array, X: Array) -> list[str | None]:
    """For each sample, a reason for a no-call if its missing values carry too much of the model's weight."""
    matrix = as_matrix(X)
    missing = np.zeros(len(X))
    wanted = np.flatnonzero((shares > 0) & (matrix.moments().counts < len(X)))
    for rows, columns, values in matrix.take(columns=wanted).blocks():
        missing[rows] += is_missing(values) @ shares[wanted[columns]]
    return [
        f"its missing values carry {share:.0%} of the model's weight" if share > MOST_MISSING_WEIGHT else None
        for share in missing
    ]


def unseen_levels(fit: Fit, roles: Roles) -> list[str | None]:
    """For each sample, any covariate level that training did not have, in words."""
    if roles.covariates is None or not roles.covariates.num_columns:
        return [None] * len(roles)
    return fit.coding.covariates.unseen_levels(roles.covariates)


def covariate_notes(fit: Fit, data: Dataset) -> list[Note]:
    """Notes on missing covariates. Only a model of genetic values can do without a whole column."""
    notes = []
    for name in fit.coding.covariates.levels:
        if name in data.samples.column_names:
            if n_missing := as_text(data.samples[name]).count(None):
                text = f"'{name}' is missing for {counted(n_missing, 'sample')}, so its training average is used."
                notes.append(Note(text))
        elif fit.assay.is_heritable:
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
    if fit.laboratory:
        shares[np.isin(fit.features["feature_id"].to_pylist(), fit.laboratory.facts["lost_features"])] = 0
        shares /= max(shares.sum(), 1e-300)
    return shares


def objections(fit: Fit, X: Array, roles: Roles, shares: Array | None) -> list[str | None]:
    """For each sample, the first reason for a no-call, or None. Without `shares`, missing values are no reason."""
    found = []
    if shares is not None:
        found.append(_too_many_missing(np.where(fit.pipeline.expected_gaps, 0, shares), X))
    # A breeding value does not depend on the herd or the season, which is new for every new generation.
    if not fit.assay.is_heritable:
        found.append(unseen_levels(fit, roles))
    screened = fit.pipeline.screen(fit.readable(X), **fit.keywords(roles))
    for row, reason in enumerate(screened):
        if fit.laboratory and (reason is None or isinstance(reason, Unbridged)):
            # If the screen refused all of the laboratory's samples, the odd one is that which it accepts.
            is_unlike = fit.laboratory.unbridged == (reason is None)
            screened[row] = "it is unlike the samples that the model was adapted to" if is_unlike else None
    return first_reasons(*found, screened)


def blanked(X: Array, refused: Array) -> Array:
    """The values with those of refused samples set to missing, since they could make a step fail for all samples."""
    if refused.any():
        X = np.array(X)
        X[refused] = MISSING_CALL if is_genotypes(X) else np.nan
    return X
