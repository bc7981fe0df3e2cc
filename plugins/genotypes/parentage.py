"""Checks a pedigree against the genotypes.

A conflict is a marker, of up to 10,000, at which parent and offspring are opposite homozygotes. A parent is
contradicted by four conflicts or more, if they are over 1% of the markers and over a quarter of what an unrelated
individual would have. For an inbred offspring both parents must be opposite to it, and then both are dropped.
"""

from collections.abc import Mapping

import numpy as np

import genoframe as gf

MOST_MARKERS = 10_000
LEAST_CONFLICTS, ERROR_RATE = 4, 0.01
"""Genotyping errors explain fewer conflicts than this, or a smaller share of the markers."""


def contradicted(
    parents: Mapping[str, tuple[str | None, str | None]], matrix: gf.Matrix, ids: list[str]
) -> list[tuple[str, int, float]]:
    """Each child, the side of its parent, and the share of markers at which that parent cannot have given it half."""
    children = sorted(name for name in ids if name in parents)
    places: dict[str | None, int] = {name: row for row, name in enumerate(ids)}
    rows = np.array([places.get(name, -1) for child in children for name in (child, *parents[child])], np.intp)
    rows = rows.reshape(-1, 3)
    matrix = matrix.take(columns=slice(None, None, 1 + matrix.shape[1] // MOST_MARKERS))
    some = gf.as_floats(matrix.take(np.argsort(ids)[:: 1 + len(ids) // 500]).to_array())
    low, span = np.nanmin(some), max(np.nanmax(some) - np.nanmin(some), 1e-9)
    lows, highs = (
        gf.column_means(np.where(np.isnan(some), np.nan, np.abs(some - end) < span / 8)) for end in (low, low + span)
    )
    # The mean of 2p(1 - p) over the markers.
    expected_heterozygosity = float(np.mean(1 - (1 - 2 * gf.column_means((some - low) / span)) ** 2)) / 2
    wrong = []
    for block in gf.blocks(len(rows), 3 * matrix.shape[1]):
        values = (gf.as_floats(matrix.take(np.maximum(rows[block].ravel(), 0)).to_array()) - low) / span
        values[rows[block].ravel() < 0] = np.nan
        child, pair = values[::3, None], values.reshape(-1, 3, values.shape[1])[:, 1:]
        is_known, apart = ~np.isnan(child - pair), np.abs(child - pair) > 0.75
        # Against a stranger, each homozygote of the child meets the opposite one this often.
        by_chance = (child < 1 / 8) * highs + (child > 7 / 8) * lows
        # An inbred line has all its copies from one parent, so only both together can fail it.
        heterozygosity = (np.abs(child - 0.5) < 0.3).mean(axis=2, keepdims=True)
        is_inbred = heterozygosity < expected_heterozygosity / 3
        apart = np.where(is_inbred, apart.all(axis=1, keepdims=True), apart)
        expected = (np.where(is_inbred, by_chance * (np.abs(child - pair) > 0.75), by_chance) * is_known).sum(axis=2)
        conflicts: gf.Array = apart.sum(axis=2)
        rates = conflicts / np.maximum(is_known.sum(axis=2), 1)
        is_contradicted = (conflicts >= LEAST_CONFLICTS) & (rates > ERROR_RATE) & (conflicts > expected / 4)
        for row, side in np.argwhere(is_contradicted):
            wrong.append((children[block.start + row], int(side), float(rates[row, side])))
    return wrong
