"""GBLUP plus Gaussian kernels."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

from ..shared.linear.model import FixedEffects, linear_scores
from ..shared.linear.plink import plink_weights
from ..shared.linear.relationship import TILE
from ..shared.mixed.animal_model import AnimalModel
from ..shared.mixed.loci import find_loci
from ..shared.mixed.reml import ROUGHLY, MixedFit
from . import KERNELS, fourier
from .gblup import GBLUP
from .mixture import prior_means

APPROXIMATION = 2e-4
"""The variance of the error that a kernel's random features may add to a prediction, as a share of the trait's."""


def _order_of_ids(features: Any) -> gf.Array | None:
    """The order that sorts the columns by id, or None if they are in it."""
    if features is None:
        return None
    order = pc.sort_indices(pa.table(features)["feature_id"]).to_numpy().astype(int)
    return order if (np.diff(order) != 1).any() else None


class GaussianKernel(GBLUP):
    """GBLUP plus a random effect for each of some Gaussian kernels, for non-additive genetic effects.

    A kernel is `exp(-bandwidth * d)`, where `d` is the squared distance between two samples' genotypes over its mean in
    the training set. REML weighs the kernels. Their effects are stored as weights of random Fourier features, so the
    model holds no sample. They are left out if they do not raise the likelihood, with a pedigree, and with over
    25,000 samples.

    `predict` gives the whole genetic value. `predict_details` and the attributes that are shared with `gblup`, such as
    `coef_` and `heritability_`, are those of the additive model, since only that part is passed on to offspring. `fit`
    takes the keywords of `gblup`, and the table `features`, whose ids make the result independent of the SNPs' order.

    Parameters
    ----------
    bandwidths : sequence of float, default (1.0, 4.0)
        One positive number for each kernel. With a larger one, only closer relatives count as similar.
    n_jobs : int or None, default None
        The number of threads. None is 1, and -1 is all cores. The result does not depend on it.
    large_effects : bool, default False
        Whether to fit up to 20 loci of large effect, and a heavy-tailed prior for the other SNPs, so that the larger
        effects are shrunk less.

    Attributes
    ----------
    variances_ : ndarray of shape (len(bandwidths) + 2,)
        The additive variance, that of each kernel (0 if it is not used), and the residual variance.
    expansions_ : list of dict or None
        For each kernel that is used, its weights on the SNPs and on the Fourier features.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> X, y = data.X, data.samples["value"].to_numpy()
    >>> model = gf.create("gaussian-kernel", bandwidths=[2.0]).fit(X[:150], y[:150])
    >>> model.variances_.shape, model.predict(X[150:]).shape
    ((3,), (50,))
    """

    state_version = 3
    reliability, scan = True, False
    exact_: dict[str, gf.Array]

    def __init__(
        self, bandwidths: Sequence[float] = (1.0, 4.0), n_jobs: int | None = None, large_effects: bool = False
    ) -> None:
        self.bandwidths = bandwidths
        self.n_jobs = n_jobs
        self.large_effects = large_effects

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 weighed the training samples' exact kernels, and version 2 was fitted to Fourier features."""
        if state is not None:
            state["expansions_"] = None
        super().upgrade_state(version, parameters, state)
        if version == 1 and state is not None:
            exact = {name: state.pop(f"{name}_", None) for name in ("own_kinships", "sample_weights")}
            state.update(exact_=exact, fourier_weights_=None, additive_weights_=None, signs_=None, order_=None)

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        covariates: Any = None,
        progress: gf.Progress | None = None,
        sample_weight: Any = None,
        records: gf.Records | None = None,
        prevalence: float | None = None,
        features: Any = None,
        families: Any = None,
    ) -> Self:
        bandwidths = np.asarray(self.bandwidths)
        if bandwidths.ndim != 1 or bandwidths.dtype.kind not in "iuf" or not all(0 < h < np.inf for h in bandwidths):
            raise gf.GenoframeError(f"bandwidths must be a list of positive numbers, not {self.bandwidths!r}.")
        self.order_, self.exact_ = _order_of_ids(features), {}
        self.fourier_weights_: gf.Array | None = None
        self.expansions_: list[dict[str, Any]] | None = None
        self.additive_weights_: gf.Array | None = None
        self.signs_: gf.Array | None = None
        self.variances_ = np.zeros(len(bandwidths) + 2)
        return super().fit(X, y, groups, covariates, progress, sample_weight, records, prevalence)

    def _fit_iteratively(self, X: Any, y: gf.Array, fixed: FixedEffects, progress: gf.Progress | None) -> None:
        super()._fit_iteratively(X, y, fixed, progress)
        self.variances_[[0, -1]] = self.genetic_variance_, self.noise_variance_

    def _whole_fit(self, model: AnimalModel, additive: MixedFit, large: gf.Array) -> MixedFit:
        X, G = model.kinship.X, model.kinship.genomic
        count = len(self.bandwidths)
        self.variances_[[0, -1]] = additive.variances[[0, -1]]
        if self.has_pedigree_ or not count:
            return additive
        explained = linear_scores(X, self.means_, large)
        own = G.diagonal().copy()
        kernels = self._gaussians(G, own, own)
        fit = model.refit(explained, kernels, additive, ROUGHLY)
        if fit.likelihood < additive.likelihood + ROUGHLY:
            return additive
        if self.large_effects:
            # After the kernels, or the resemblance of close relatives would pass for loci and heavy tails.
            if large.any():
                loci, fit = find_loci(model, fit, kernels)
                if loci:
                    large = loci.effects
                else:
                    large = 0 * large
                    fit = model.refit(None, kernels, fit.variances, ROUGHLY)
            large = large + prior_means(model, fit)
            fit = model.solved(fit, linear_scores(X, self.means_, large), kernels)
        self.variances_ = fit.variances[[*range(1 + count), -1]]
        self.additive_weights_ = large + self._polygenic_effects(model, fit)
        self.signs_ = fourier.orientation(X, self.means_)
        samples = fourier.folded(X, self.means_, self.signs_, self.order_)
        weights = model.gather(fit.weights)
        self.expansions_ = []
        for index in np.flatnonzero(self.variances_[1:-1]).tolist():
            kernel = fourier.Kernel(self.bandwidths[index] / (2 * self.scale_), str(index))
            own = weights * self.variances_[1 + index]
            tolerance = APPROXIMATION * self.variances_.sum()
            expansion = kernel.expanded(X, self.means_, samples, own, tolerance, self.n_jobs)
            self.expansions_.append(expansion._asdict())
        return fit

    def _gaussians(self, kinship: gf.Array, own: gf.Array, others: gf.Array) -> list[gf.Array]:
        """A kernel for each bandwidth, from two sets' relationships and each sample's relationship to itself."""
        kernels = [np.empty_like(kinship) for _ in self.bandwidths]
        for rows in gf.blocks(len(kinship), len(others), 1 << 16):
            nearness = kinship[rows] - own[rows, None] / 2 - others / 2
            for kernel, bandwidth in zip(kernels, self.bandwidths, strict=True):
                np.exp(float(bandwidth) * nearness, out=kernel[rows])
        return kernels

    def _count_values(self, X: gf.Array) -> gf.Array:
        if self.training_ is not None:
            return np.concatenate([self.level_ + self._exact_values(*batch) for batch in self._kinships(X)])
        if self.additive_weights_ is None or self.signs_ is None:
            return super()._count_values(X)
        values = self.level_ + linear_scores(X, self.means_, self.additive_weights_)
        for rows in gf.blocks(len(X), 1, TILE):
            samples = fourier.folded(X[rows], self.means_, self.signs_, self.order_)
            for stored in self.expansions_ or ():
                values[rows] += fourier.Expansion(**stored).values(X[rows], self.means_, samples)
            if self.fourier_weights_ is not None:
                values[rows] += self._feature_values(samples, self.fourier_weights_)
        return values

    def _feature_values(self, samples: gf.Array, weights: gf.Array) -> gf.Array:
        """The kernels' part in a stored model of state version 2."""
        values = np.zeros(len(samples))
        for index in np.flatnonzero(self.variances_[1:-1]).tolist():
            rate = self.bandwidths[index] / (2 * self.scale_)
            for block, own in enumerate(weights[index]):
                values += fourier.block_values(samples, rate, f"{index} {block}", own)
        return values

    def _exact_values(self, kinship: gf.Array, own: gf.Array) -> gf.Array:
        """The genetic values of a stored model of state version 1."""
        kernels = [kinship, *self._gaussians(kinship, own, self.exact_["own_kinships"])]
        return np.asarray(self.variances_[:-1] @ [kernel @ self.exact_["sample_weights"] for kernel in kernels])

    def method(self) -> gf.Method:
        text, citations = super().method()
        if not self.variances_[1:-1].any():
            return gf.Method(text, citations)
        more = (
            "Gaussian kernels of the genetic distance (de los Campos et al. 2010) were added, "
            "as random Fourier features."
        )
        return gf.Method(f"{text} {more}", (*citations, KERNELS))

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        yield from self._variance_outputs(features)
        if self.variances_[1:-1].any():
            share = self.variances_[1:-1].sum() / self.variances_[:-1].sum()
            yield gf.Note(
                f"Gaussian kernels, for non-additive effects, have {share:.0%} of the genetic variance in the "
                "prediction. The heritability, the weights and the breeding values are from an additive fit."
            )
        yield from plink_weights(features, self.coef_, self.means_, "breeding values")
