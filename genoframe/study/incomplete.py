"""How much a record counts if one of its covariates is empty, so that the covariate's effect stays in it as noise.

Its weight is lowered by the variance of that effect. A single record that keeps under a third of its weight is not
fitted.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.linalg import lsmr

from ..base.arrays import Array, centred, column_means
from ..base.columns import as_text, looks_numeric, numbers_of
from ..base.outputs import Note
from ..stats.adjustment import indicators

NOISE_SHARE = 0.5
"""The share of the variance left by the covariates that is taken to be noise. The weights depend little on it."""
LEAST_WEIGHT, FEWEST_LEFT = 1 / 3, 30


def design_of(column: pa.ChunkedArray, name: str) -> Any:
    """A covariate's sparse design, in which the records where it is empty have a mean of their own."""
    if not looks_numeric(column):
        return indicators(np.array([text or "" for text in as_text(column)]))
    values = numbers_of(column, name)[:, None]
    columns = [centred(values, column_means(values))]
    is_empty = np.isnan(values)
    if is_empty.any():
        columns.append(is_empty)
    return sparse.csr_array(np.hstack(columns))


def empty_cells(covariates: pa.Table | None) -> dict[str, Array]:
    """For each covariate that is empty in some rows but not in all, a mask of those."""
    if covariates is None:
        return {}
    masks = {name: np.array([not text for text in as_text(covariates[name])]) for name in covariates.column_names}
    return {name: mask for name, mask in masks.items() if mask.any() and not mask.all()}


def completeness(values: Array, covariates: pa.Table | None, environments: Array | None = None) -> Array | None:
    """Each record's weight: the noise's variance, over that plus the variance of the effects that stay in it.

    `values` has a column for each trait, of which the most affected decides. None if no covariate is empty.
    """
    if covariates is None or not (empty := empty_cells(covariates)):
        return None
    parts = {name: design_of(covariates[name], name) for name in covariates.column_names}
    places = indicators(np.zeros(len(values)) if environments is None else environments)
    design = sparse.hstack([*parts.values(), places], "csr")
    design = design @ sparse.diags_array(1 / np.sqrt(design.power(2).sum(axis=0)).clip(1e-12))
    edges = np.cumsum([0, *(part.shape[1] for part in parts.values())])
    spans = {name: slice(*edges[place : place + 2]) for place, name in enumerate(parts)}
    is_complete = ~np.any([*empty.values()], axis=0)
    ratios = np.zeros(len(values))
    for y in values.T:
        known = ~np.isnan(y)
        if not known.any():
            continue
        y = y - y[known].mean()
        effects = lsmr(design[known], y[known], atol=1e-10, btol=1e-10, maxiter=1000)[0]
        # The residual variance is that of the complete records, if they outnumber the effects.
        scored = known & is_complete
        if scored.sum() <= len(effects):
            scored = known
        residual_variance = np.sum((y - design @ effects)[scored] ** 2) / max(scored.sum() - len(effects), 1)
        excess = np.zeros(len(y))
        for name, mask in empty.items():
            contributions = design[:, spans[name]] @ effects[spans[name]]
            # Estimated effects vary by their errors too.
            chance = residual_variance * (parts[name].shape[1] - 1) / (~mask).sum()
            excess += mask * max(contributions[~mask].var() - chance, 0)
        noise = max(NOISE_SHARE * residual_variance, 1e-6 * y[known].var(), 1e-300)
        ratios = np.maximum(ratios, excess / noise)
    return 1 / (1 + ratios)


def are_worth_fitting(shares: Array) -> Array:
    """A mask of the single records that a model is to be fitted to, given their `completeness`.

    One with a small weight says little of its individual, and would draw the heritability toward `NOISE_SHARE`.
    """
    is_kept = shares >= LEAST_WEIGHT
    return np.asarray(is_kept | (is_kept.sum() < FEWEST_LEFT))


def incomplete_notes(covariates: pa.Table | None) -> Iterator[Note]:
    for name, mask in empty_cells(covariates).items():
        yield Note(
            f"The effect of '{name}' cannot be taken out where it is empty, in {mask.sum():,} of {len(mask):,} "
            "records. So those count for less or, if it explains much of the trait, not at all."
        )
