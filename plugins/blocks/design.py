"""The SNPs as the sampler reads them: in genome order, packed, with their partners and the prior's links.

Distances are in kb if a recombination rate is given, or else in cM if there are any. Otherwise the rate is fitted to
the decay of r^2 with distance, as 1/n + h / (1 + d rate): a rough figure, meant only for the prior. SNPs with no place
are independent.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

import genoframe as gf

from . import _sampler

TILE = 128
"""Samples per tile; see ext/block_columns.h."""
WINDOW = 128
"""Partners are sought this many SNPs to each side."""
N_PARTNERS = 12
OFFSETS = 2 ** np.arange(8)
"""The decay of linkage disequilibrium is measured between SNPs this many places apart."""
LEAST_HEIGHT = 0.2
"""Under this r^2 at no distance, it is the rate that explains weak linkage."""
LEAST_RECOMBINATION = 0.1
"""The floor under distance times rate, without which SNPs at one place would be a single SNP to the prior."""


@dataclass
class Design:
    """Columns are centred, and signed so that the first value that is not 0 is positive, whichever allele counts."""

    n_samples: int
    calls: gf.Array
    """Shape (n_snps, 8 * n_tiles), uint32; or no rows, if the values are not calls."""
    levels: gf.Array
    """Shape (n_snps, 4): the value of the codes 0, 1, 2 and missing."""
    dense: gf.Array
    """Shape (n_snps, TILE * n_tiles), float32; or no rows, if there are calls."""
    factors: gf.Array
    """What each centred input column was multiplied by."""
    means: gf.Array
    inverse_norms: gf.Array
    band: gf.Array
    """Shape (n_snps, BAND): the product of each SNP with itself and with those before it."""
    partners: gf.Array
    """Shape (N_PARTNERS, n_snps): the nearby SNPs that correlate most with each."""
    signs: gf.Array
    """The sign of each of those correlations."""
    linkage: gf.Array
    """Shape (len(OFFSETS), n_snps): r^2 with the SNP that many places on."""
    stay: gf.Array
    """Shape (n_snps + 1,): q, the chance that the prior keeps the state of the SNP before."""
    linked: gf.Array
    """Shape (n_snps + 1,): 0 where a chromosome starts."""

    def link(self, layout: gf.Layout, rate: float) -> None:
        """Tie neighbours together, at a recombination rate per unit of the layout."""
        self.linked[:-1] = ~layout.starts
        recombination = np.maximum(rate * np.diff(layout.places, prepend=0), LEAST_RECOMBINATION)
        self.stay[:-1] = np.where(layout.starts, 0, np.exp(-recombination))

    def columns(self, snps: slice | gf.Array) -> gf.Array:
        """Those SNPs as rows of floats."""
        if len(self.dense):
            return self.dense[snps]
        return _sampler.unpack(self.calls[snps], self.levels[snps])


def padded(values: gf.Array, fill: int = 0) -> gf.Array:
    """The values, with their last axis lengthened to whole tiles."""
    result = np.full((*values.shape[:-1], -(-values.shape[-1] // TILE) * TILE), fill, values.dtype)
    result[..., : values.shape[-1]] = values
    return result


def _holds_calls(X: gf.Array | gf.Matrix) -> bool:
    if isinstance(X, gf.Matrix):
        return X.holds_calls
    parts = (X[rows] for rows in gf.blocks(len(X), X.shape[1], 1 << 18))
    return all(((part == 0) | (part == 1) | (part == 2) | gf.is_missing(part)).all() for part in parts)


def _leading_signs(rows: gf.Array) -> gf.Array:
    """The sign of the first value in each row that is not 0."""
    return np.asarray(np.sign(rows[np.arange(len(rows)), (rows != 0).argmax(axis=1)]), float)


def _pack(X: gf.Array) -> tuple[gf.Array, gf.Array, gf.Array, gf.Array]:
    """The calls, levels, factors and means of some columns."""
    missing = gf.is_missing(X).T
    codes = np.where(missing, 3, X.T).astype(np.uint8, order="C")
    n_missing = missing.sum(axis=1)
    known = len(X) - n_missing
    sums = codes.sum(axis=1, dtype=np.int64) - 3 * n_missing
    # A whole numerator gives the other allele exactly the opposite levels.
    levels = (np.outer(known, [0, 1, 2, 0]) - np.outer(sums, [1, 1, 1, 0])) / known[:, None]
    # The first call that is not at the SNP's mean decides its sign. Only a heterozygote can be at the mean.
    code_at_mean = np.where(levels[:, 1] == 0, 1, 3).astype(np.uint8)
    leading = (~missing & (codes != code_at_mean[:, None])).argmax(axis=1)
    snps = np.arange(len(codes))
    factors = np.sign(levels[snps, codes[snps, leading]])
    fields = padded(codes, 3).reshape(len(codes), -1, 4, 4, 8)
    quartets = fields[:, :, :, 0] | fields[:, :, :, 1] << 2 | fields[:, :, :, 2] << 4 | fields[:, :, :, 3] << 6
    calls = np.ascontiguousarray(quartets.swapaxes(2, 3)).reshape(len(codes), -1).view("<u4").astype(np.uint32)
    return calls, (levels * factors[:, None]).astype(np.float32), factors, sums / known


def build_design(X: gf.Array | gf.Matrix, order: gf.Array, n_jobs: int | None = None) -> Design:
    """The design of the columns `order`, which must all vary, with no links yet."""
    n_snps = len(order)
    chunks = list(gf.blocks(n_snps, len(X), 1 << 19))
    if _holds_calls(X):
        parts = gf.thread_map(lambda snps: _pack(X[:, order[snps]]), chunks, n_jobs)
        calls, levels, factors, means = map(np.concatenate, zip(*parts, strict=True))
        dense = np.empty((0, 1), np.float32)
    else:
        means = gf.column_means(X)[order]
        rows = gf.centred(X[:, order], means).T
        # One scale for all keeps the prior on effects free of the units, and leaves the columns as they compare.
        factors = _leading_signs(rows) / rows.std()
        dense = padded((rows * factors[:, None]).astype(np.float32))
        calls, levels = np.empty((0, 1), np.uint32), np.empty((0, 4), np.float32)
    n_partners = min(N_PARTNERS, max(n_snps - 1, 1))
    design = Design(
        n_samples=len(X),
        calls=calls,
        levels=levels,
        dense=dense,
        factors=factors,
        means=means,
        inverse_norms=np.empty(n_snps),
        band=np.empty((n_snps, _sampler.BAND), np.float32),
        partners=np.empty((n_partners, n_snps), np.int32),
        signs=np.empty((n_partners, n_snps), np.int8),
        linkage=np.zeros((len(OFFSETS), n_snps), np.float32),
        stay=np.zeros(n_snps + 1),
        linked=np.zeros(n_snps + 1, np.uint8),
    )
    gf.thread_map(lambda snps: _correlate(design, snps), gf.blocks(n_snps, 1, WINDOW), n_jobs)
    return design


def with_columns(design: Design, rows: gf.Array, n_samples: int) -> Design:
    """The design with other values for its SNPs, a row for each, and the same links."""
    calls, levels = np.empty((0, 1), np.uint32), np.empty((0, 4), np.float32)
    filled = {name: getattr(design, name).copy() for name in ("inverse_norms", "band", "partners", "signs", "linkage")}
    dense = padded(rows.astype(np.float32))
    changed = replace(design, n_samples=n_samples, calls=calls, levels=levels, dense=dense, **filled)
    for snps in gf.blocks(len(rows), 1, WINDOW):
        _correlate(changed, snps)
    return changed


def _correlate(design: Design, snps: slice) -> None:
    """Fill in the norms, band, partners and linkage of some SNPs."""
    first = max(0, snps.start - WINDOW)
    around = design.columns(slice(first, snps.stop + WINDOW))
    own = np.arange(snps.start, snps.stop) - first
    rows = own - own[0]
    inverse_norms = np.maximum(np.einsum("ij,ij->i", around, around), 1e-30) ** -0.5
    middle = around[own[0] : own[-1] + 1]
    design.inverse_norms[snps] = np.maximum(np.einsum("ij,ij->i", middle, middle, dtype=float), 1e-30) ** -0.5
    products = middle @ around.T
    design.band[snps] = products[rows[:, None], np.maximum(own[:, None] - np.arange(_sampler.BAND), 0)]
    correlations = products * inverse_norms * inverse_norms[own, None]
    design.linkage[:, snps] = correlations[rows, np.minimum(own + OFFSETS[:, None], len(around) - 1)] ** 2
    # Rounding hides how the processor summed; among equals, the nearest win.
    strengths = np.abs(correlations).round(3) - 1e-6 * np.abs(np.arange(len(around)) - own[:, None] - 0.25)
    strengths[rows, own] = -1
    best = np.argsort(-strengths, axis=1)[:, : len(design.partners)].T
    design.partners[:, snps] = best + first
    design.signs[:, snps] = np.where(correlations[rows, best] < -1e-4, -1, 1)


def estimate_rate(design: Design, layout: gf.Layout) -> float:
    """The rate, per unit of the layout, at which h / (1 + distance * rate) best fits r^2 beyond chance.

    Alleles of unlike frequency have a low r^2 at any distance. Hence the height h, and hence only the more variable
    half of the SNPs count, if those suffice.
    """
    n_snps = len(layout.order)
    later = np.arange(n_snps) + OFFSETS[:, None]
    paired = later < n_snps
    later = np.minimum(later, n_snps - 1)
    distances = layout.places[later] - layout.places
    paired &= (layout.chromosomes[later] == layout.chromosomes) & (distances > 0)
    common = design.inverse_norms <= np.median(design.inverse_norms)
    if (paired & common & common[later]).any():
        paired &= common & common[later]
    if not paired.any():
        return 0.0
    distances, excess = distances[paired], design.linkage[paired].round(5) - 1 / design.n_samples
    typical = np.median(distances)

    def misfit(log_rate: float) -> float:
        decay = 1 / (1 + distances * np.exp(log_rate) / typical)
        height = np.clip(decay @ excess / (decay @ decay), LEAST_HEIGHT, 1)
        return float(np.sum((height * decay - excess) ** 2))

    log_rate = minimize_scalar(misfit, bounds=(-8, 10), method="bounded").x
    # Three digits are more than the data say, and hide the rounding of the sums.
    return float(f"{np.exp(log_rate) / typical:.3g}")
