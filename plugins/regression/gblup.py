"""GBLUP, and its extension by Gaussian kernels."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

from . import fourier
from .linear import FixedEffects, LinearModel, linear_scores
from .mixed import fit_mixed, multiply
from .plink import plink_weights
from .relationship import TILE, column_products, cross_products, relationships
from .reliability import Probes

# Each block is 8,192 features for one kernel. Their cost grows with the square of the samples, so many get fewer.
MOST_BLOCKS, FEATURE_BUDGET = 3, 2500


class GBLUP(LinearModel):
    """Genomic best linear unbiased prediction, with its variances fitted by REML.

    `heritability_` is the markers' share of the variance that covariates leave. The model holds no sample, and
    estimates reliabilities from weights per SNP. With `reliability="exact"` it keeps the training genotypes for them
    (not a copy: leave `X` unchanged), and with False it gives none.
    """

    state_version = 2
    probes_: dict[str, Any] | None

    def __init__(self, reliability: bool | str = True, n_jobs: int | None = None) -> None:
        self.reliability = reliability
        self.n_jobs = n_jobs

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 kept the training genotypes for reliabilities and kernels."""
        if state is not None:
            state.update(probes_=None, fourier_weights_=None)

    @property
    def keeps_samples(self) -> bool:
        return getattr(self, "training_", None) is not None

    def _probes(self) -> Probes | None:
        # Validation asks for no reliability, so they are made when first wanted.
        if make := self.__dict__.pop("_make_probes", None):
            self.probes_ = make()._asdict()
        return Probes(**self.probes_) if self.probes_ else None

    def get_state(self) -> dict[str, Any]:
        self._probes()
        return super().get_state()

    def __getstate__(self) -> Any:
        if hasattr(self, "probes_"):
            self._probes()
        return super().__getstate__()

    def fit(
        self, X: Any, y: Any, groups: Any = None, covariates: Any = None, progress: gf.Progress | None = None
    ) -> Self:
        X, y, fixed = self._begin_fit(X, y, covariates)
        self.varying_ = gf.varies(X)
        self.coef_ = np.zeros(X.shape[1])
        self.heritability_ = self.genetic_variance_ = 0.0
        self.heritability_error_: float | None = None
        self.noise_variance_ = self.error_variance_ = float(fixed.remove(y).var())
        self.training_: gf.Array | None = None
        self.projection_: gf.Array | None = None
        self.probes_ = None
        self.fourier_weights_: gf.Array | None = None
        self.__dict__.pop("_make_probes", None)
        if not self.varying_.any() or fixed.explains(y):
            self._fit_fixed(fixed, y)
            return self
        kernel = relationships(X, self.means_, self.n_jobs, progress)
        # A mean diagonal of 1 gives the genetic variance of these samples, whether outbred or inbred, 0/1 or 0/1/2.
        self.scale_ = float(kernel.diagonal().mean(dtype=float))
        kernel /= self.scale_
        self._fit_kernel(X, y, fixed, kernel, groups)
        return self

    def _fit_kernel(self, X: gf.Array, y: gf.Array, fixed: FixedEffects, kernel: gf.Array, groups: Any) -> None:
        fit = fit_mixed([kernel], fixed, y)
        genetic, noise = fit.variances.tolist()
        self.genetic_variance_, self.noise_variance_ = genetic, noise
        self.heritability_ = genetic / (genetic + noise)
        slopes = np.array([noise, -genetic]) / (genetic + noise) ** 2
        self.heritability_error_ = float(np.sqrt(slopes @ fit.covariance @ slopes))
        self.error_variance_ = fit.error_variance(groups)
        self.coef_ = column_products(X, self.means_, fit.weights * genetic / self.scale_, self.n_jobs) * self.varying_
        self._fit_fixed(fixed, y - genetic * multiply(kernel, fit.weights))
        if self.reliability == "exact":
            self.training_, self.projection_ = X, fit.projection
        elif self.reliability:
            self._make_probes = partial(Probes.of, X, self.means_, kernel, fit, self.scale_)

    def _kinships(self, X: gf.Array) -> Iterator[tuple[gf.Array, gf.Array]]:
        """For one batch of new samples after another: their relationship to the training samples, and to themselves."""
        assert self.training_ is not None
        for rows in gf.blocks(len(X), 1, TILE):
            products, squares = cross_products(X[rows], self.training_, self.means_, self.varying_)
            yield products / self.scale_, squares / self.scale_

    def predict_details(self, X: Any) -> dict[str, gf.Array]:
        """The breeding value, as a deviation from the training mean, and its reliability.

        Reliability is the squared correlation that the model expects between the estimate and the true value.
        """
        X = self.new_input(X)
        details = {"breeding_value": linear_scores(X, self.means_, self.coef_)}
        if self.projection_ is not None:
            shares = [
                np.einsum("ij,ij->i", kinship @ self.projection_, kinship) / np.maximum(own, 1e-12)
                for kinship, own in self._kinships(X)
            ]
            details["reliability"] = np.clip(self.genetic_variance_ * np.concatenate(shares), 0, 1)
        elif probes := self._probes():
            details["reliability"] = probes.reliabilities(X, self.means_, self.varying_)
        return details

    def weigh(self) -> gf.Weights:
        return gf.Weights(self.coef_[None], self.varying_ & (self.genetic_variance_ > 0))

    def _notes(self) -> Iterator[gf.Note]:
        if self.heritability_error_ is None:
            yield gf.Note("No heritability can be estimated: the trait or the markers do not vary.", warning=True)
            return
        error = f"{self.heritability_error_:.2f}" if self.heritability_error_ < 1 else "over 1"
        yield gf.Note(f"Genomic heritability: {self.heritability_:.2f} (standard error {error}).")

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        yield from self._notes()
        yield from super().outputs(features)


class GaussianKernel(GBLUP):
    """An additive effect plus one effect for each Gaussian kernel `exp(-bandwidth * d)`, weighted by REML.

    `d` is the squared distance between two samples' genotypes, over its mean in the training set. `predict` gives
    the whole genetic value. `coef_`, `heritability_` and `predict_details` are those of plain GBLUP, since only the
    additive part is passed on to offspring. The Gaussian kernels are those of random Fourier features, so the model
    holds a weight for each of those, and no sample.
    """

    reliability = True
    exact_: dict[str, gf.Array]

    def __init__(self, bandwidths: Sequence[float] = (1.0, 4.0), n_jobs: int | None = None) -> None:
        self.bandwidths = bandwidths
        self.n_jobs = n_jobs

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 weighed the training samples' exact kernels, and had no Fourier features."""
        super().upgrade_state(version, parameters, state)
        if state is not None:
            exact = {name: state.pop(f"{name}_", None) for name in ("own_kinships", "sample_weights")}
            state.update(exact_=exact, additive_weights_=None, signs_=None, n_blocks_=0, order_=None)

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        covariates: Any = None,
        progress: gf.Progress | None = None,
        features: Any = None,
    ) -> Self:
        order = (
            np.arange(0)
            if features is None
            else pc.sort_indices(pa.table(features)["feature_id"]).to_numpy().astype(int)
        )
        self.order_ = order if (np.diff(order) != 1).any() else None
        self.exact_ = {}
        return super().fit(X, y, groups, covariates, progress)

    def _fit_kernel(self, X: gf.Array, y: gf.Array, fixed: FixedEffects, kernel: gf.Array, groups: Any) -> None:
        bandwidths = np.asarray(self.bandwidths)
        if bandwidths.ndim != 1 or bandwidths.dtype.kind not in "iuf" or not all(0 < h < np.inf for h in bandwidths):
            raise gf.GenoframeError(f"bandwidths must be a list of positive numbers, not {self.bandwidths!r}.")
        super()._fit_kernel(X, y, fixed, kernel, groups)
        self.signs_ = fourier.orientation(X, self.means_)
        self.n_blocks_ = int(np.clip(FEATURE_BUDGET // len(X), 1, MOST_BLOCKS))
        samples, kernels = fourier.folded(X, self.means_, self.signs_, self.order_), [kernel]
        for index in range(len(self.bandwidths)):
            kernels.append(np.asarray(sum(part @ part.T / self.n_blocks_ for part in self._features(samples, index))))
        fit = fit_mixed(kernels, fixed, y)
        self.variances_, self.error_variance_ = fit.variances, fit.error_variance(groups)
        self._fit_fixed(fixed, y - self._effects(kernels, fit.weights))
        self.additive_weights_ = (
            column_products(X, self.means_, fit.weights * fit.variances[0] / self.scale_, self.n_jobs) * self.varying_
        )
        self.fourier_weights_ = np.zeros((len(self.bandwidths), self.n_blocks_, 2 * fourier.WIDTH), np.float32)
        for index in np.flatnonzero(fit.variances[1:-1]).tolist():
            weights = fit.weights * fit.variances[1 + index] / self.n_blocks_
            self.fourier_weights_[index] = [
                weights.astype(np.float32) @ part for part in self._features(samples, index)
            ]

    def _features(self, samples: gf.Array, index: int) -> Iterator[gf.Array]:
        rate = self.bandwidths[index] / (2 * self.scale_)
        return (fourier.features(samples, rate, f"{index} {block}") for block in range(self.n_blocks_))

    def _effects(self, kernels: Iterable[gf.Array], weights: gf.Array) -> gf.Array:
        return np.asarray(self.variances_[:-1] @ [multiply(kernel, weights) for kernel in kernels])

    def _genetic_values(self, X: gf.Array) -> gf.Array:
        if self.training_ is not None:
            return np.concatenate(
                [
                    self.level_ + self._effects(self._exact_kernels(*batch), self.exact_["sample_weights"])
                    for batch in self._kinships(X)
                ]
            )
        if self.fourier_weights_ is None:
            return super()._genetic_values(X)
        values = self.level_ + linear_scores(X, self.means_, self.additive_weights_)
        for rows in gf.blocks(len(X), 1, TILE):
            samples = fourier.folded(X[rows], self.means_, self.signs_, self.order_)
            for index in np.flatnonzero(self.variances_[1:-1]).tolist():
                for part, weights in zip(self._features(samples, index), self.fourier_weights_[index], strict=True):
                    values[rows] += multiply(part, weights.astype(float))
        return values

    def _exact_kernels(self, kinship: gf.Array, own: gf.Array) -> Iterator[gf.Array]:
        """Those of a stored model of state version 1."""
        yield kinship
        for bandwidth in self.bandwidths:
            yield np.exp(bandwidth * (kinship - own[:, None] / 2 - self.exact_["own_kinships"] / 2))

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        yield from self._notes()
        if self.heritability_error_ is not None:
            names = ["additive", *(f"Gaussian, bandwidth {bandwidth:g}" for bandwidth in self.bandwidths), "noise"]
            yield gf.Table(
                "variance_components",
                "Variance components",
                pa.table({"component": names, "variance": self.variances_}),
                "The prediction uses all components. The kernels absorb additive effects too, so the heritability, the "
                "weights and the breeding values come from a separate, additive fit.",
            )
        yield from plink_weights(features, self.coef_, self.means_, "breeding values")
