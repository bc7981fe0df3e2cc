"""Where the sweeps spend their time. That changes how fast the chains mix, and not their posterior."""

import numpy as np

import genoframe as gf

from . import _sampler
from .design import Design
from .trait import Trait

SNPS_TRIED, LEAST_RATE, LEAST_TRIES = 300, 1 / 64, 30
"""A SNP that is out is tried often enough for that many a sweep, that share of the sweeps, and that many a stretch."""
RATE_PER_PROBABILITY = 10
"""A SNP that is out is also tried at a rate of at least this multiple of its inclusion probability so far."""
MOST_COLLAPSED, LEAST_PROBABILITY = 1000, 0.002
"""The likeliest SNPs also move with the background integrated out, since a draw of it holds their effects in place."""
LEAST_FREE = 1e-3
"""A SNP is not collapsed if the background leaves less than this share of its squares: too little for float32."""
MOST_FREE = 0.95
"""If the background leaves more than this share of every SNP's squares, it holds none in place."""


class Focus:
    """Learns from the inclusion probabilities that all chains have found so far."""

    rates: gf.Array
    """A SNP that is out is tried with the chance (rate + 1) / 2^16, and so is a segment that it starts."""
    slots: gf.Array
    """Each SNP's row in the arrays below, or -1 if it moves only given the background."""
    projected: gf.Array
    """P x, for each of those SNPs x."""
    band: gf.Array
    """x'P x with itself and with those in the rows before."""
    collapses: bool
    """Whether it is worth moving those SNPs with the background integrated out."""

    def __init__(self, design: Design, trait: Trait) -> None:
        self.design, self.root = design, trait.root
        self.inclusions, self.n_sweeps = np.zeros(len(design.means)), 0
        self.slots, self.projected = np.full(len(design.means), -1, np.int32), trait.root[:0]

    def count(self, inclusions: gf.Array, n_sweeps: int) -> None:
        """Add how often each SNP was included in that many sweeps, as the mean of the chains."""
        self.inclusions += inclusions
        self.n_sweeps += n_sweeps

    def adapt(self, stretch: int) -> None:
        """Prepare for part of a stretch of that many sweeps."""
        probabilities = self.inclusions / max(self.n_sweeps, 1)
        least = max(SNPS_TRIED / len(probabilities), LEAST_RATE, LEAST_TRIES / stretch)
        rates = np.maximum(RATE_PER_PROBABILITY * probabilities, least)
        self.rates = np.minimum(rates * 2**16, 2**16 - 1).astype(np.uint16)
        # With no background there is nothing to integrate out.
        most = MOST_COLLAPSED if len(self.root) else 0
        likeliest = np.argsort(-probabilities, kind="stable")[:most]
        self._collapse(np.sort(likeliest[probabilities[likeliest] >= LEAST_PROBABILITY]))

    def _collapse(self, snps: gf.Array) -> None:
        """Prepare these SNPs to move with the background integrated out, reusing the projections that are known."""
        columns, is_new = self.design.columns(snps), self.slots[snps] < 0
        projected = np.empty_like(columns)
        projected[~is_new] = self.projected[self.slots[snps[~is_new]]]
        projected[is_new] = columns[is_new] - columns[is_new] @ self.root.T @ self.root
        free = np.einsum("ij,ij->i", columns, projected) * self.design.inverse_norms[snps] ** 2
        is_free = free > LEAST_FREE
        self.collapses = bool((free[is_free] < MOST_FREE).any())
        snps, columns, self.projected = snps[is_free], columns[is_free], projected[is_free]
        self.slots[:] = -1
        self.slots[snps] = np.arange(len(snps))
        self.band = np.zeros((len(snps), _sampler.BAND), np.float32)
        for rows in gf.blocks(len(snps), 1, 2 * _sampler.BAND):
            first = max(rows.start - _sampler.BAND, 0)
            own = np.arange(rows.start, rows.stop)[:, None]
            products = self.projected[rows] @ columns[first : rows.stop].T
            self.band[rows] = products[own - rows.start, np.maximum(own - first - np.arange(_sampler.BAND), 0)]
