"""Population structure, found as what the chromosomes say in common about the samples, and a random effect for it.

Families and populations can differ in a trait for reasons that no SNP causes. The relationships absorb only part of
that, and less once the tested chromosome is left out of them. A locus shows on one chromosome and structure on all, so
the directions on which chromosomes agree can stay in the model of every test, and hide no locus. They are those of
Carroll's (1968) generalised canonical correlation, with a ridge. A single cross has none, and nor have the unrelated.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh, inv, qr

import genoframe as gf

from .animal_model import ADDITIVE, AnimalModel, variances_by_name
from .kinship import Kinship

STRUCTURE, HAPLOTYPES = " population structure", " shared haplotypes"
N_STRETCHES = 3
"""A single chromosome, or SNPs with no map, are cut into as many stretches, which stand in for chromosomes."""
LARGE_CHROMOSOME = 0.4
"""If there is structure, and a chromosome has more than this share of the SNPs, shared haplotypes get an effect too."""
MOST_SNPS, MOST_OF_A_PART = 4000, 400
"""No more are used, in all and on one chromosome. They are evenly spaced."""
LEAST_RIDGE, SAMPLES_PER_DIMENSION = 0.1, 6
"""The ridge leaves a chromosome a dimension for so many samples. With more it would agree with anything."""
MOST_DIRECTIONS, N_ITERATIONS = 64, 8
DECAY = 1.5
"""Two samples at the mean squared distance have effects with a correlation of exp(-1.5)."""


class Structure(NamedTuple):
    """The random effects for the structure of a sample."""

    kernels: dict[str, gf.Array]
    """Their covariances by name, as an `AnimalModel` takes them. There may be none."""
    reliability: float = 1.0
    """The share of the structure that the SNPs measure."""

    def missed_variance(self, model: AnimalModel) -> float:
        """How much of the model's additive variance may be due to the part of the structure that is not measured."""
        assert model.fit
        variances = variances_by_name(model.components(model.fit))
        # One or two chromosomes miss whole families, which the reliability of what they do find cannot show.
        if HAPLOTYPES in variances and variances[HAPLOTYPES] + variances[STRUCTURE] > 0:
            return variances[ADDITIVE]
        return variances.get(STRUCTURE, 0.0) * (1 - self.reliability)


def find_structure(kinship: Kinship, layout: gf.Layout, parts: gf.Array) -> Structure:
    """The random effects for any structure. `parts` codes each column's chromosome, as `parts_left_out` does."""
    order, codes = layout.order, parts[layout.order]
    kernels = {}
    chromosomes = [order[codes == code] for code in np.unique(codes[codes >= 0])]
    if len(chromosomes) < 2 or np.mean(codes < 0) > 0.5:
        chromosomes = np.array_split(order, min(N_STRETCHES, len(order)))
    coordinates, reliability = structure_coordinates(kinship.X, kinship.means, chromosomes)
    if coordinates.size:
        coordinates = kinship.spread(coordinates)
        coordinates /= np.sqrt(coordinates.var(axis=0).sum())
        kernels[STRUCTURE] = _gaussian_kernel(coordinates @ coordinates.T)
        if np.bincount(layout.chromosomes).max() > LARGE_CHROMOSOME * len(order):
            kernels[HAPLOTYPES] = _haplotype_kernel(kinship.matrix)
    return Structure(kernels, reliability)


def _haplotype_kernel(related: gf.Array) -> gf.Array:
    """How alike two samples are in the kinds of haplotype that they carry, whatever the amounts.

    One or two chromosomes show only some of the families by their agreement. So the genotypes are whitened, which
    gives a family's own alleles as much weight as the common ones, and only their direction counts.
    """
    identity = np.eye(len(related))
    products = identity - inv(related + identity, overwrite_a=True, check_finite=False)
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-9))
    return _gaussian_kernel(products / lengths / lengths[:, None])


def structure_coordinates(X: Any, means: gf.Array, parts: list[gf.Array]) -> tuple[gf.Array, float]:
    """The samples' places along each direction on which the parts agree more than by chance, and their reliability.

    Each of the `parts` holds the columns of a chromosome, in their order on it. The reliability is Cronbach's alpha,
    with the parts as the items.
    """
    most, n_samples = min(MOST_OF_A_PART, MOST_SNPS // len(parts)), len(X)
    blocks = []
    for snps in parts:
        spaced = snps[np.unique(np.linspace(0, len(snps) - 1, most).astype(int))]
        Z = gf.centred(X[:, spaced], means[spaced])
        if Z.any():
            blocks.append(Z)
    if len(blocks) < 2:
        return np.empty((n_samples, 0)), 0.0
    whitened, spectra = zip(*map(_whitened, blocks), strict=True)
    agreements, directions = _leading_directions(np.hstack(whitened))
    # The largest eigenvalue of chance strays from its limit by a share of the order of n ** (-2 / 3).
    floor = max(_chance_agreement(spectra, n_samples) * (1 + 2 * n_samples ** (-2 / 3)), agreements[0])
    is_clear = agreements > floor
    if not is_clear.any():
        return np.empty((n_samples, 0)), 0.0
    excess = agreements[is_clear] - floor
    alpha = len(blocks) / (len(blocks) - 1) * (1 - 1 / np.average(agreements[is_clear], weights=excess))
    return directions[:, is_clear] * np.sqrt(excess), float(np.clip(alpha, 0, 1))


def _whitened(Z: gf.Array) -> tuple[gf.Array, gf.Array]:
    """B, where BB' gives the fitted values of a ridge regression on the SNPs; and the eigenvalues of BB'."""
    Z /= np.sqrt(np.sum(Z**2) / len(Z))
    Z = Z.astype(np.float32)
    values, vectors = eigh(Z.T @ Z, driver="evd")
    values = values.clip(0)
    count = max(len(Z) // SAMPLES_PER_DIMENSION, 1)
    ridge = LEAST_RIDGE + values[:-count].sum() / count
    # The symmetric root keeps a column for each SNP, whose sign alone depends on the counted allele.
    root = (vectors / np.sqrt(values + ridge)) @ vectors.T
    return Z @ root, (values / (values + ridge)).astype(float)[-len(Z) :]


def _leading_directions(B: gf.Array) -> tuple[gf.Array, gf.Array]:
    """The largest eigenvalues of BB', in rising order, and their vectors, by subspace iteration."""
    basis = B[:, np.unique(np.linspace(0, B.shape[1] - 1, MOST_DIRECTIONS).astype(int))]
    for _ in range(N_ITERATIONS):
        basis = qr(B @ (B.T @ basis), mode="economic", check_finite=False)[0]
    projected = (B.T @ basis).astype(float)
    values, rotation = eigh(projected.T @ projected)
    return values, basis @ rotation


def _chance_agreement(spectra: tuple[gf.Array, ...], n_samples: int) -> float:
    """The largest eigenvalue of a sum of matrices with those eigenvalues and with unrelated eigenvectors.

    The R-transforms of such matrices add up (Voiculescu 1986), and the spectrum ends at the least of R(g) + 1 / g.
    """
    grid = np.geomspace(0.01, 100, 400)
    total = 1 / grid
    for values in spectra:
        points = values.max() + np.geomspace(100, 1e-5, 200)
        cauchy = ((1 / (points[:, None] - values)).sum(axis=1) + (n_samples - len(values)) / points) / n_samples
        total += np.interp(grid, cauchy, points - 1 / cauchy)
    return float(total.min())


def _gaussian_kernel(products: gf.Array) -> gf.Array:
    """A covariance under which a cluster shares one effect, and a cline has a smooth one.

    It and the samples' inner `products` are centred, and have a mean diagonal of 1.
    """
    kernel = DECAY * products
    halves = kernel.diagonal() / 2
    kernel -= halves
    kernel -= halves[:, None]
    np.exp(kernel, out=kernel)
    kernel -= kernel.mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    kernel /= kernel.diagonal().mean()
    return kernel
