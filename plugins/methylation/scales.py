"""The three scales of methylation."""

from typing import Any

import numpy as np

import genoframe as gf

BETAS, PERCENTAGES, M_VALUES = "beta values", "percentages", "M-values"
OVERSHOOT = 0.25
"""How far past 0 and 1 normalisation may push a beta value."""
LARGEST_M = 20.0
FEWEST_TO_TELL = 10
RANGES = {
    BETAS: (-OVERSHOOT, 1 + OVERSHOOT),
    PERCENTAGES: (-100 * OVERSHOOT, 100 * (1 + OVERSHOOT)),
    M_VALUES: (-5 * LARGEST_M, 5 * LARGEST_M),
}


def scale_of(X: Any, named: str | None = None) -> str:
    """The scale of an array or a Matrix. `named` is the run's setting."""
    if named not in (None, "beta", "log"):
        raise gf.GenoframeError(
            f"Methylation is given as beta values (--scale beta) or M-values (--scale log), not as {named}. "
            "For other values, give --assay generic."
        )
    if named == "log":
        return M_VALUES
    values = gf.sample_values(X[:: 1 + len(X) // 50, :: 1 + X.shape[1] // 2000])
    low, high = np.quantile(values, [0.001, 0.999]) if len(values) else (0, 1)
    if high <= 1 + OVERSHOOT and (low >= -OVERSHOOT or named):
        return BETAS
    if high <= LARGEST_M and not named:
        return M_VALUES
    if low >= -100 * OVERSHOOT and high <= 100 * (1 + OVERSHOOT):
        return PERCENTAGES
    raise gf.GenoframeError(
        f"Values from {low:g} to {high:g} are not beta values, percentages or M-values. Give the share of methylation "
        "at each CpG or, to use these values as they are, --assay generic."
    )


def to_betas(values: gf.Array, scale: str) -> gf.Array:
    if scale == M_VALUES:
        return np.asarray(1 / (1 + np.exp2(-values.clip(-100, 100))))
    return values / 100 if scale == PERCENTAGES else values


def _scale_of_sample(row: gf.Array, usual: str) -> str:
    """The `usual` scale, unless the sample's values show another."""
    row = row[~np.isnan(row)]

    def lies_within(low: float, high: float) -> bool:
        return int(np.count_nonzero((row < low) | (row > high))) <= len(row) // 1000

    if lies_within(-OVERSHOOT, 1 + OVERSHOOT):
        # A few M-values or percentages may all be that small.
        return BETAS if len(row) >= FEWEST_TO_TELL else usual
    if not lies_within(-LARGEST_M, LARGEST_M):
        return PERCENTAGES if lies_within(*RANGES[PERCENTAGES]) else usual
    # One stray beta value does not make M-values of the others.
    are_m_values = np.mean((row < -OVERSHOOT) | (row > 1 + OVERSHOOT)) > 0.2 and row.min() < -OVERSHOOT
    return M_VALUES if are_m_values else usual


def on_scale(row: gf.Array, scale: str, sample: gf.Array) -> gf.Array:
    """Some of a `sample`'s values, on another scale."""
    if (own := _scale_of_sample(sample[:: 1 + len(sample) // 20_000], scale)) == scale:
        return row
    betas = to_betas(row, own)
    if scale == M_VALUES:
        betas = betas.clip(1e-6, 1 - 1e-6)
        return np.asarray(np.log2(betas / (1 - betas)))
    return betas * 100 if scale == PERCENTAGES else betas
