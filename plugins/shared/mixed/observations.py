"""Records as the solver sees them: with unit noise, and in no more dimensions than the effects have.

Many records of few individuals are rotated, so that all contrasts but a few hold noise alone. That loses nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, cho_solve, cholesky, get_lapack_funcs, lapack, solve_triangular

import genoframe as gf

from ..linear.relationship import mirror

PERMANENT, INTERACTION = "permanent environment", "genotype by environment"
MOST_DIMENSIONS = 25_000
LARGE_ENVIRONMENT = 500
DEPENDENT = 1e-10
"""A column is a sum of others if they leave less than this share of its sum of squares."""


def check_dimensions(count: int) -> None:
    if count > MOST_DIMENSIONS:
        raise gf.GenoframeError(
            f"The mixed model would have {count:,} equations, over the limit of {MOST_DIMENSIONS:,}. "
            "Use fewer individuals, traits or levels of random effects."
        )


class Triangle(NamedTuple):
    """Loadings that are upper triangular for the `recorded` individuals, and zero elsewhere.

    That shape saves from half to three quarters of the work of each product.
    """

    upper: gf.Array
    recorded: gf.Array
    n_individuals: int
    n_observations: int

    def times(self, values: gf.Array) -> gf.Array:
        product = np.zeros((self.n_observations, *values.shape[1:]))
        product[: len(self.upper)] = self._product(values[self.recorded], False)
        return product

    def transposed_times(self, values: gf.Array) -> gf.Array:
        product = np.zeros((self.n_individuals, *values.shape[1:]))
        product[self.recorded] = self._product(values[: len(self.upper)], True)
        return product

    def _product(self, values: gf.Array, is_transposed: bool) -> gf.Array:
        columns = values.reshape(len(values), -1)
        return np.asarray(blas.dtrmm(1.0, self.upper, columns, trans_a=is_transposed)).reshape(values.shape)

    def around(self, kernel: gf.Array) -> gf.Array:
        """The covariance L K L' that a kernel K gives the observations, in the kernel's precision."""
        own = kernel[self.recorded].take(self.recorded, axis=1).T
        product = get_lapack_funcs("sygst", [own])(own, self.upper.astype(own.dtype), 2, lower=False, overwrite_a=True)
        return self._symmetric(product[0])

    def squared(self) -> gf.Array:
        """The product L L' of the loadings with their transpose."""
        return self._symmetric(lapack.dlauum(self.upper)[0])

    def _symmetric(self, upper: gf.Array) -> gf.Array:
        """The symmetric matrix of all the observations, from the upper triangle of its first block."""
        whole = np.zeros((self.n_observations,) * 2, upper.dtype)
        whole[: len(upper), : len(upper)] = upper
        mirror(whole)
        return whole


@dataclass(frozen=True)
class Observations:
    """The records, scaled or rotated so that their residuals are independent and have one variance."""

    y: gf.Array
    design: gf.Array
    """The design matrix of the fixed effects."""
    loadings: Any
    """Takes the individuals' values to the observations: sparse, a `Triangle`, or None if they are the same."""
    kernels: dict[str, Any]
    """The covariance of each random effect other than the genetic value."""
    by_environment: Callable[[gf.Array], gf.Array]
    """Sums residuals as the noise weighs them, into a row per environment and a column per individual."""
    pure_error: tuple[float, int] = (0.0, 0)
    """The sum of squares and the number of the contrasts that hold nothing but residuals."""
    log_determinant: float = 0.0
    """The log determinant of the covariance that was turned into the identity."""

    @cached_property
    def _decomposed(self) -> tuple[gf.Array, gf.Array, gf.Array]:
        """The singular value decomposition of the design, without its redundant directions."""
        lengths = np.linalg.norm(self.design, axis=0)
        lengths = np.where(lengths > 1e-10 * lengths[0], lengths, np.inf)
        left, singular, right = np.linalg.svd(self.design / lengths, full_matrices=False)
        kept = singular > 1e-7
        return left[:, kept], singular[kept], right[kept] / lengths

    @property
    def basis(self) -> gf.Array:
        """Orthonormal columns that span the fixed effects."""
        return self._decomposed[0]

    @property
    def constant(self) -> float:
        """What the solver's log likelihood lacks, if it is to be compared with that of other observations."""
        kept = gf.independent_columns(self.design.T @ self.design)[1]
        return -float(self.log_determinant + np.linalg.slogdet(kept @ kept.T)[1]) / 2

    def solve(self, fixed_part: gf.Array) -> gf.Array:
        """The fixed effects. Redundant ones share theirs."""
        left, singular, right = self._decomposed
        return np.asarray(fixed_part @ left / singular @ right)

    @property
    def is_explained(self) -> bool:
        """Whether the fixed effects leave nothing but rounding."""
        left = self.y - self.basis @ (self.basis.T @ self.y)
        return bool(left @ left <= 1e-24 * (self.y @ self.y))

    def lift(self, values: gf.Array) -> gf.Array:
        """Map values of the individuals to the observations."""
        if isinstance(self.loadings, Triangle):
            return self.loadings.times(values)
        return values if self.loadings is None else np.asarray(self.loadings @ values)

    def gather(self, values: gf.Array) -> gf.Array:
        """The transpose of `lift`."""
        if isinstance(self.loadings, Triangle):
            return self.loadings.transposed_times(values)
        return values if self.loadings is None else np.asarray(self.loadings.T @ values)

    def lifted(self, kernel: gf.Array) -> gf.Array:
        """Map a covariance of the individuals to one of the observations."""
        if isinstance(self.loadings, Triangle):
            return self.loadings.around(kernel)
        return self.lift(self.lift(kernel).T).T


def fixed_design(records: gf.Records) -> Any:
    """The intercept, the centred covariates, and the nuisance effects."""
    dense = np.c_[np.ones(len(records.y)), records.covariates - records.covariates.mean(axis=0)]
    parts = [sparse.csr_array(dense)]
    if records.nuisance is not None:
        parts.append(records.nuisance)
    return sparse.hstack(parts, "csr")


def members(codes: gf.Array, count: int) -> Any:
    """A sparse column for each of `count` codes. A code of -1 is in none."""
    rows = np.flatnonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), count))


def random_designs(records: gf.Records) -> dict[str, Any]:
    """A sparse design matrix for each further random effect. A record with the code -1 is in no level."""
    return {name: gf.indicators(np.r_[-1, codes])[1:, 1:] for name, codes in records.random.items()}


def environment_codes(records: gf.Records) -> gf.Array:
    """Each record's environment. All are 0 if no individual is in several, since no interaction can then be fitted."""
    if records.environments is not None:
        codes = np.unique(records.environments, return_inverse=True)[1]
        cells = records.individuals * (codes.max() + 1) + codes
        if len(np.unique(cells)) > len(np.unique(records.individuals)):
            return codes
    return np.zeros(len(records.y), int)


def n_effects(records: gf.Records) -> int:
    """The number of fixed effects, individuals and levels of further random effects."""
    levels = (len(np.unique(codes)) for codes in (records.individuals, *records.random.values()))
    return int(fixed_design(records).shape[1] + sum(levels))


def as_they_are(records: gf.Records, kinship: gf.Array) -> Observations:
    """An observation for each record."""
    check_dimensions(len(records.y))
    roots = np.sqrt(records.weights)
    count = len(kinship)
    places = environment_codes(records)
    scaled = sparse.diags_array(roots)
    loadings = scaled @ members(records.individuals, count)
    designs = {PERMANENT: loadings} if len(np.unique(records.individuals)) < len(roots) else {}
    designs |= {name: scaled @ design for name, design in random_designs(records).items()}
    kernels = {name: (design @ design.T).tocoo() for name, design in designs.items()}
    if places.any():
        kernels[INTERACTION] = loadings @ (loadings @ kinship).T * (places[:, None] == places)
    is_plain = np.array_equal(records.individuals, np.arange(count)) and (roots == 1).all()
    return Observations(
        roots * records.y,
        (scaled @ fixed_design(records)).toarray(),
        None if is_plain else loadings,
        kernels,
        lambda residuals: (members(places, places.max() + 1).T @ sparse.diags_array(residuals) @ loadings).toarray(),
    )


class Reduction:
    """Calling it with the interaction's variance, as a multiple of the noise's, gives the rotated observations."""

    def __init__(self, records: gf.Records, kinship: gf.Array) -> None:
        check_dimensions(n_effects(records))
        self.kinship = kinship
        self.level = records.y.mean()
        places = environment_codes(records)
        self.random = random_designs(records)
        self.recorded = np.unique(records.individuals)
        parts = [gf.indicators(records.individuals), fixed_design(records), *self.random.values()]
        self.edges = np.cumsum([part.shape[1] for part in parts])
        self.n_records = len(records.y)
        columns = sparse.hstack([*parts, records.y[:, None] - self.level], "csr")
        # A cell is one individual in one environment. Cells are sorted by environment.
        cells, codes = np.unique(places * len(kinship) + records.individuals, return_inverse=True)
        self.individuals = cells % len(kinship)
        self.totals = np.bincount(codes, records.weights)
        self.means = (
            sparse.diags_array(1 / self.totals)
            @ members(codes, len(cells)).T
            @ sparse.diags_array(records.weights)
            @ columns
        )
        self.within_determinant = np.log(self.totals).sum() - np.log(records.weights).sum()
        within = columns - self.means[codes]
        self.within = (within.T @ sparse.diags_array(records.weights) @ within).toarray()
        environment_starts = np.flatnonzero(np.diff(cells // len(kinship))) + 1
        self.environments = np.split(np.arange(len(cells)), environment_starts)

    def _factor(self, cells: gf.Array, ratio: float) -> gf.Array:
        """The Cholesky factor of the covariance of the cells' means, whose condition single precision can bear."""
        own = self.individuals[cells]
        dtype = np.float32 if len(cells) > LARGE_ENVIRONMENT else np.float64
        covariance = np.multiply(self.kinship[own].take(own, axis=1), ratio, dtype=dtype)
        covariance.flat[:: len(cells) + 1] += 1 / self.totals[cells]
        return np.asarray(cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False))

    def _products(self, ratio: float) -> tuple[gf.Array, float]:
        """The cross products of the design and y under the inverse covariance, and the cell means' log determinant."""
        if not ratio:
            between = self.means.T @ sparse.diags_array(self.totals) @ self.means
            return self.within + between.toarray(), -np.log(self.totals).sum()
        products, log_determinant = self.within.copy(), 0.0
        for cells in self.environments:
            factor = self._factor(cells, ratio)
            log_determinant += 2 * np.log(factor.diagonal(), dtype=float).sum()
            inverse = get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)[0].T
            mirror(inverse)
            means = self.means[cells].T.tocsr()
            products += means @ np.ascontiguousarray((means @ inverse).T)
        return products, log_determinant

    def __call__(self, ratio: float) -> Observations:
        products, log_determinant = self._products(ratio)
        # The individuals' columns are independent, so only what they leave of the others needs pivots.
        count, size = len(self.recorded), len(products)
        upper = cholesky(products[:count, :count].T, check_finite=False)
        above = solve_triangular(upper, products[:count, count:], trans="T", check_finite=False)
        left = products[count:, count:] - above.T @ above
        pivots, below = _independent(left[:-1, :-1], products.diagonal()[count:-1])
        corner = below[:, pivots]
        y = np.r_[above[:, -1], _solve_upper(corner, left[pivots, -1], "T")]
        design, *others = np.hsplit(np.r_[above[:, :-1], below], self.edges[1:-1] - count)
        loadings = Triangle(upper, self.recorded, len(self.kinship), len(y))
        kernels = {name: one @ one.T for name, one in zip(self.random, others, strict=True)}

        def by_environment(residuals: gf.Array) -> gf.Array:
            effects = np.r_[np.zeros(size - 1), 1]
            sums = np.zeros((len(self.environments), len(self.kinship)))
            effects[count + pivots] = rest = _solve_upper(corner, (residuals - y)[count:], "N")
            effects[:count] = solve_triangular(upper, (residuals - y)[:count] - above[:, pivots] @ rest)
            errors = self.means @ effects
            for row, cells in zip(sums, self.environments, strict=True):
                row[self.individuals[cells]] = cho_solve((self._factor(cells, ratio), True), errors[cells])
            return sums

        return Observations(
            y + self.level * design[:, 0],
            design,
            loadings,
            {PERMANENT: loadings.squared()} | kernels,
            by_environment,
            (max(products[-1, -1] - y @ y, 0.0), self.n_records - len(y)),
            log_determinant + self.within_determinant,
        )


def _independent(left: gf.Array, squares: gf.Array) -> tuple[gf.Array, gf.Array]:
    """As `gf.independent_columns`, for what is `left` of the products of columns with these sums of `squares`."""
    scales = np.sqrt(np.maximum(squares, 1e-300))
    scaled = left / scales / scales[:, None]
    # LAPACK always takes the first pivot.
    if scaled.diagonal().max() <= DEPENDENT:
        return np.zeros(0, int), np.zeros((0, len(left)))
    factor, order, rank, _ = lapack.dpstrf(scaled, tol=DEPENDENT)
    return order[:rank] - 1, np.triu(factor[:rank])[:, np.argsort(order)] * scales


def _solve_upper(upper: gf.Array, values: gf.Array, trans: str) -> gf.Array:
    """Solve a triangular system, which may be empty."""
    return np.asarray(solve_triangular(upper, values, trans=trans)) if len(values) else values
