"""A test of each SNP in the mixed model: GEMMA's Wald test, with the variance ratio fitted again for each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.linalg import cholesky, eigh, solve_triangular
from scipy.special import chdtri, stdtr

import genoframe as gf

from ..linear.relationship import mirror
from .animal_model import AnimalModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RATIOS = np.logspace(-5, 5, 101)
"""The ratios of the genetic variance to the other variances that are tried for each SNP."""
LEAST_P = 1e-300
INFLATED = 1.2


class Scan(NamedTuple):
    """NaN for a SNP that does not vary, or that the covariates explain."""

    effects: gf.Array
    errors: gf.Array
    p_values: gf.Array


def _contrasts(model: AnimalModel) -> tuple[gf.Array, gf.Array]:
    """Rows that are free of the fixed effects and independent, and the genetic variance of each over its other one."""
    assert model.fit
    kernel, basis, root = model.terms[0].matrix.astype(float), model.observations.basis, None
    if len(model.terms) > 2:
        rest = np.zeros_like(kernel)
        for term, variance in zip(model.terms[1:], model.fit.variances[1:] / model.fit.variances[-1], strict=True):
            term.add_to(rest, variance)
        mirror(rest)
        root = cholesky(rest)
        kernel = solve_triangular(root, solve_triangular(root, kernel, trans="T").T, trans="T")
        basis = np.linalg.qr(solve_triangular(root, basis, trans="T"))[0]
    kernel -= basis @ (basis.T @ kernel)
    # The fixed effects get the eigenvalue -1, and so come first.
    kernel -= (kernel @ basis + basis) @ basis.T
    values, vectors = (part[..., basis.shape[1] :] for part in eigh(kernel, driver="evd", overwrite_a=True))
    return (vectors if root is None else solve_triangular(root, vectors)).T, np.maximum(values, 0)


def scan(model: AnimalModel) -> Scan:
    X, means = model.kinship.X, model.kinship.means
    contrasts, values = _contrasts(model)
    y, (squares, n_pure) = contrasts @ model.observations.y, model.observations.pure_error
    weights, freedom = 1 / (1 + RATIOS[:, None] * values), len(y) + n_pure - 1
    total, spread = (weights @ y**2 + squares)[:, None], -np.log(weights).sum(axis=1, keepdims=True)
    rotation = model.gather(contrasts.T).T.astype(np.float32)

    def test(columns: slice) -> gf.Array:
        Z = gf.centred(X[:, columns], means[columns], np.float32)
        rotated, snps = (rotation @ Z).astype(float), np.arange(Z.shape[1])
        own = np.maximum(weights @ rotated**2, 1e-300)
        effects = (weights * y) @ rotated / own
        left = np.maximum(total - effects**2 * own, 1e-12 * total)
        deviances = spread + np.log(own) + freedom * np.log(left)
        near = deviances.argmin(axis=0).clip(1, len(RATIOS) - 2) + np.arange(-1, 2)[:, None]
        # A parabola through the best three ratios gives the best one, and the statistics at it.
        low, middle, high = deviances[near, snps]
        place = ((low - high) / np.maximum(2 * (low - 2 * middle + high), 1e-12)).clip(-1, 1)
        shares = np.array([place * (place - 1) / 2, 1 - place**2, place * (place + 1) / 2])
        effect, variance = (
            (part[near, snps] * shares).sum(axis=0) for part in (effects, np.log(left / own / max(freedom, 1)))
        )
        is_testable = (rotated**2).sum(axis=0) > 1e-8 * (Z**2).sum(axis=0) * np.abs(rotation).max() ** 2 + 1e-20
        return np.where(is_testable, [effect, np.exp(variance / 2)], np.nan)

    effects, errors = np.hstack(gf.thread_map(test, gf.blocks(X.shape[1], 1, 512), model.kinship.n_jobs))
    return Scan(effects, errors, np.maximum(2 * stdtr(max(freedom, 1), -np.abs(effects / errors)), LEAST_P))


def scan_outputs(found: Scan, features: pa.Table, liability_slope: float | None) -> Iterator[gf.Output]:
    if not (tested := ~np.isnan(found.p_values)).any():
        return
    p_values, threshold = found.p_values[tested], 0.05 / tested.sum()
    inflation = chdtri(1, np.median(p_values)) / chdtri(1, 0.5)
    text = (
        f"The mixed-model scan has {gf.counted(int((p_values < threshold).sum()), 'SNP')} of {tested.sum():,} under "
        f"Bonferroni's threshold of {threshold:.2g}. The genomic inflation factor is {inflation:.2f}."
    )
    if inflation > INFLATED:
        text += " That is high. If relatives share an environment, such as a cage or a litter, name it with --random."
    yield gf.Note(text)
    columns = {"effect": found.effects, "standard_error": found.errors, "p_value": found.p_values}
    if liability_slope:
        columns["liability_effect"] = found.effects / liability_slope
    table = described(features)
    for name, values in columns.items():
        table = table.append_column(name, pa.array(values, from_pandas=True))
    caption = "Each SNP on its own, beside a polygenic term. The effect is per copy of the allele."
    yield gf.Table("scan", "Mixed-model scan", table.take(np.argsort(found.p_values, kind="stable")), caption)
    draw = partial(_manhattan, gf.lay_out(features).keep(tested), found.p_values, threshold)
    yield gf.Figure("manhattan", "Manhattan plot", draw, "The dotted line is Bonferroni's threshold for 5%.")
    caption = f"SNPs with no effect follow the dotted line. The inflation factor is {inflation:.2f}."
    yield gf.Figure("qq", "QQ plot", partial(_quantiles, p_values), caption, (3.8, 3.4))


def described(features: pa.Table) -> pa.Table:
    """The columns that say which SNP a row is."""
    return features.select(
        [name for name in ("feature_id", "chromosome", "position", "cm", "allele") if name in features.schema.names]
    )


def _manhattan(layout: gf.Layout, p_values: gf.Array, threshold: float, figure: Figure) -> None:
    axes = figure.subplots()
    layout.draw(axes, -np.log10(p_values))
    axes.axhline(-np.log10(threshold), **gf.GUIDE)
    axes.set(ylabel="-log10 p", ylim=0)


def _quantiles(p_values: gf.Array, figure: Figure) -> None:
    axes, count = figure.subplots(), len(p_values)
    ranks = np.unique(np.r_[np.arange(min(count, 200)), np.geomspace(1, count, 300).astype(int) - 1])
    axes.plot(-np.log10((ranks + 0.5) / count), -np.log10(np.sort(p_values)[ranks]), ".", markersize=3)
    axes.axline((0, 0), slope=1, **gf.GUIDE)
    axes.set(xlabel="Expected -log10 p", ylabel="Observed -log10 p")
