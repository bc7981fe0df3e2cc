"""Genomic best linear unbiased prediction (GBLUP) of one trait.

    y = covariates + g + e,    g ~ N(0, Vg G),    e ~ N(0, Ve I)

G is ZZ' of the centred genotypes, scaled to a mean diagonal of 1. That is VanRaden's (2008) matrix under Hardy-Weinberg
equilibrium, and also suits inbred lines and 0/1 markers. A missing call counts as the training mean. Each variance
keeps a thousandth of the trait's, so individuals are still ranked when the heritability is about 0. Reliabilities take
the fitted variances as true. Time grows as samples^2 x SNPs, plus samples^3.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..shared.linear.calls import compact
from ..shared.linear.model import FixedEffects, linear_scores
from ..shared.linear.plink import plink_weights
from ..shared.linear.relationship import TILE, column_products, cross_products
from ..shared.mixed.animal_model import AnimalModel
from ..shared.mixed.lanczos import solve_iteratively
from ..shared.mixed.liability import flattening
from ..shared.mixed.loci import find_loci
from ..shared.mixed.mixed_model import SINGLE_STEP_SENTENCE, MixedModel
from ..shared.mixed.observations import MOST_DIMENSIONS, fixed_design
from ..shared.mixed.reml import MixedFit
from ..shared.mixed.scan import described
from . import DOMINANCE_PAPER, SINGLE_STEP, SUSIE, VANRADEN
from .dominance import Dominance, DominanceKernels
from .mixture import prior_means
from .reliability import Probes
from .training_reliability import own_reliabilities

ITERATIVE_PROBES = 4


def _probes(model: AnimalModel, fit: MixedFit) -> Probes:
    """The weights per SNP from which new samples' reliabilities are estimated."""
    drawn = None if fit.draws is None else model.gather(fit.draws).astype(np.float32)
    return Probes.of(model.kinship, model.precision(fit), model.records.n_samples, fit.variances[0], drawn)


class GBLUP(MixedModel):
    """Genomic best linear unbiased prediction, with its variances fitted by REML.

    Every SNP has a small additive effect. `predict` gives the expected trait, and `predict_details` the breeding value
    and its reliability. With over 25,000 samples the model is solved iteratively, and then has no reliabilities and no
    loci of large effect; `records` and `scan` are refused at that size.

    Besides `X` and `y`, `fit` takes `covariates` (fixed effects), `sample_weight` (precisions), `records`, `groups`,
    `prevalence` and `progress`.

    Parameters
    ----------
    reliability : bool or "exact", default True
        True estimates reliabilities from weights per SNP, so that the model holds no sample. "exact" keeps the training
        genotypes in the model to compute them exactly. False gives none.
    n_jobs : int or None, default None
        The number of threads. None is 1, and -1 is all cores. The result does not depend on it.
    large_effects : bool, default False
        Whether to fit up to 20 loci of large effect, and a heavy-tailed prior for the other SNPs, so that the larger
        effects are shrunk less.
    scan : bool, default False
        Whether also to test each SNP in the mixed model, as in a genome-wide association study.

    Attributes
    ----------
    coef_ : ndarray of shape (n_snps,)
        The additive effect of one copy of each counted allele, in the trait's units.
    means_ : ndarray of shape (n_snps,)
        The training means, from which the genotypes are centred. A missing call counts as the mean.
    covariate_coef_ : ndarray of shape (n_covariates,)
        The covariates' effects.
    heritability_ : float
        The genomic heritability of one record: the markers' share of the variance that the fixed effects leave.
    heritability_error_ : float or None
        Its standard error, or None if the trait or the markers do not vary.
    liability_heritability_ : float or None
        For a binary trait or an ordered score, the heritability on the liability scale.
    genetic_variance_, noise_variance_ : float
        The additive variance, and the residual variance of a record of weight 1.
    variance_components_ : pyarrow.Table or None
        Each `component` with its `variance` and `standard_error`. None after an iterative fit.
    error_variance_ : float
        The mean squared error to expect of a new sample, from leaving out one sample or group at a time.
    loci_ : dict or None
        With `large_effects`, the loci found: arrays of the lead `snps` (columns of `X`), `probability` and `effect`.
    dominance_ : dict or None
        If the records are of hybrids, the `effects` of each SNP's heterozygosity, which `predict` includes.
    residual_variances_ : pyarrow.Table or None
        Each `environment` with its `residual_variance`, if those differ.
    scan_ : dict or None
        With `scan`, each SNP's `effects`, `errors` and `p_values`, with NaN where it cannot be tested.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> X, y = data.X, data.samples["value"].to_numpy()
    >>> model = gf.create("gblup").fit(X[:150], y[:150])
    >>> bool(model.heritability_ > 0.5), sorted(model.coef_.argsort()[-3:].tolist())
    (True, [0, 1, 2])
    >>> list(model.predict_details(X[150:]))
    ['breeding_value', 'reliability']
    """

    state_version = 3
    takes_matrix = True
    probes_: dict[str, Any] | None
    dominance_: dict[str, Any] | None

    def __init__(
        self, reliability: bool | str = True, n_jobs: int | None = None, large_effects: bool = False, scan: bool = False
    ) -> None:
        self.reliability = reliability
        self.n_jobs = n_jobs
        self.large_effects = large_effects
        self.scan = scan

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 kept the training genotypes for reliabilities, and knew of one record for each sample.

        Version 2 had no dominance, and one residual variance.
        """
        if state is not None:
            state.update(dominance_=None, residual_variances_=None)
        if state is not None and version == 1:
            names = (
                "probes scan environments liability_slope loci variance_components mean_heritability "
                "liability_heritability"
            )
            state.update({f"{name}_": None for name in names.split()}, has_pedigree_=False)

    @property
    def keeps_samples(self) -> bool:
        return getattr(self, "training_", None) is not None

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
        """Fit the variances by REML, and then the effects.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_snps)
            Allele counts or dosages, with NaN (or `gf.MISSING_CALL` in int8) for a missing call.
        y : array-like of shape (n_samples,)
            The trait value of each sample.
        groups : array-like of shape (n_samples,), optional
            Labels of samples that are left out together when `error_variance_` is estimated.
        covariates : array-like of shape (n_samples, n_covariates), optional
            Numeric fixed effects, which are not shrunk.
        progress : Progress, optional
            Called with the task, the steps done and their total.
        sample_weight : array-like of shape (n_samples,), optional
            Precisions: a sample's residual variance is divided by its weight.
        records : Records, optional
            The records behind the samples, with their environments, random effects and pedigree.
        prevalence : float, optional
            For a 0/1 trait, the share of cases in the population. It corrects liabilities for ascertainment.
        features : pyarrow.Table, optional
            A row for each SNP. The scan leaves the tested SNP's `chromosome` out of the relationships.
        families : array-like of shape (n_samples,), optional
            Integer codes of families, each of which gets a random effect in the scan. -1 is no family.

        Returns
        -------
        Self
            The fitted estimator.
        """
        X, y, fixed = self._begin_fit(X, y, covariates, sample_weight)
        self.heritability_ = self.genetic_variance_ = 0.0
        self.heritability_error_: float | None = None
        self.mean_heritability_: float | None = None
        self.liability_heritability_: float | None = None
        self.training_: gf.Array | None = None
        self.projection_: gf.Array | None = None
        self.variance_components_: pa.Table | None = None
        self.loci_: dict[str, gf.Array] | None = None
        self.probes_ = self.dominance_ = None
        self.has_pedigree_ = bool(records and records.kin)
        self._dominance: DominanceKernels | None = None
        context = {"sample_weight": sample_weight, "records": records, "prevalence": prevalence, "progress": progress}
        if len(X) > MOST_DIMENSIONS and records is None and not self.scan:
            if self._fit_without_markers(X, y, fixed, y, prevalence):
                self._fit_iteratively(compact(X, np.inf), y, fixed, progress)
        else:
            model = self._animal_model(X, y, fixed, context)
            if model and model.fit:
                self._keep_variances(model, model.fit)
                self._fit_effects(model, model.fit, y, fixed, groups)
                if self.scan:
                    self._defer_scan(model, features, families, groups)
        self._dominance = None
        return self

    @property
    def _only_predicts(self) -> bool:
        return not self.scan and self.reliability != "exact"

    def _further_kernels(self, X: gf.Array, records: gf.Records) -> dict[str, gf.Array]:
        self._dominance = DominanceKernels(X, self.n_jobs) if records.are_hybrids else None
        return self._dominance.kernels if self._dominance else {}

    def _genetic_values(self, X: gf.Array) -> gf.Array:
        values = self._count_values(X)
        return values + Dominance(**self.dominance_).values(X) if self.dominance_ else values

    def _count_values(self, X: gf.Array) -> gf.Array:
        """The part of the genetic values that is fitted to the allele counts."""
        return self.level_ + linear_scores(X, self.means_, self.coef_, self.n_jobs)

    def _fit_iteratively(self, X: Any, y: gf.Array, fixed: FixedEffects, progress: gf.Progress | None) -> None:
        """Fit the variances and the effects by Lanczos, without forming the relationship matrix."""
        moments = gf.as_matrix(X).moments()
        self.scale_ = float(moments.variances @ moments.counts / len(X))

        def effects(rows: gf.Array) -> gf.Array:
            return column_products(X, self.means_, rows * fixed.roots / self.scale_, self.n_jobs)

        def related(rows: gf.Array) -> gf.Array:
            return np.asarray(linear_scores(X, self.means_, effects(rows).T, self.n_jobs).T * fixed.roots)

        fit = solve_iteratively(related, fixed.basis, fixed.roots * y, ITERATIVE_PROBES, progress)
        self.genetic_variance_, self.noise_variance_ = fit.variances.tolist()
        self.heritability_ = self.genetic_variance_ / fit.variances.sum()
        self.heritability_error_ = fit.share_error
        self.coef_ = self.genetic_variance_ * effects(fit.weights) * self.varying_
        self.error_variance_ = float(np.mean(fit.weights**2) / fit.precision**2)
        self._fit_fixed(fixed, y - linear_scores(X, self.means_, self.coef_, self.n_jobs))

    def _keep_variances(self, model: AnimalModel, fit: MixedFit) -> None:
        """Set the variances and heritabilities, and what the reliabilities will need."""
        self.scale_, self.variance_components_ = model.kinship.scale, model.components(fit)
        self.genetic_variance_ = float(fit.variances[0])
        self.noise_variance_ = float(fit.variances[-1] * model.mean_weight)
        self.heritability_, self.heritability_error_ = model.heritability(fit)
        self.mean_heritability_ = model.mean_heritability(fit)
        if self.reliability and self.reliability != "exact":
            self.defer("_exact", lambda: {"reliability": own_reliabilities(model, fit)})
        if slope := self.liability_slope_:
            expected = fixed_design(model.records) @ model.observations.solve(fit.fixed_part)
            share = self.genetic_variance_ / (slope * flattening(*self._levels, expected)) ** 2
            # The conversion is of first order, and fails for a rare class.
            self.liability_heritability_ = share if share <= 1 else None
        if self.reliability == "exact":
            self.training_, self.projection_ = np.asarray(model.kinship.X), model.precision(fit)
        elif self.reliability:
            self.defer("probes_", lambda: _probes(model, fit)._asdict())

    def _fit_effects(self, model: AnimalModel, fit: MixedFit, y: gf.Array, fixed: FixedEffects, groups: Any) -> None:
        """Set the effects of the SNPs, of any loci and dominance, and of the covariates; and `error_variance_`."""
        loci = None
        large = loci_effects = np.zeros(len(self.coef_))
        if self.large_effects:
            loci, fit = find_loci(model, fit.rough or fit)
            if loci:
                loci_effects = loci.effects
            large = loci_effects + prior_means(model, fit)
            fit = model.solved(fit, linear_scores(model.kinship.X, self.means_, large))
        self.coef_ = large + self._polygenic_effects(model, fit)
        if loci and len(loci.leads):
            self.loci_ = {"snps": loci.leads, "probability": loci.probabilities, "effect": loci.effects[loci.leads]}
        self._defer_relatives(model, fit)
        fit = self._whole_fit(model, fit, loci_effects)
        dominance_variances = fit.variances[-1 - len(model.shared) : -1]
        if self._dominance and dominance_variances.any():
            self.dominance_ = self._dominance.fitted(dominance_variances, model.gather(fit.weights))._asdict()
        # The loci were fitted to all samples, so the error is too low by twice their posterior variance (Stein).
        self.error_variance_ = model.error_variance(fit, groups) + 2 * (loci.uncertainty if loci else 0)
        self._keep_fixed(model, fit, y, fixed)

    def _whole_fit(self, model: AnimalModel, additive: MixedFit, large: gf.Array) -> MixedFit:
        """The fit of the whole genetic value. The `additive` variances are of what the `large` loci leave."""
        return additive

    def _kinships(self, X: gf.Array) -> Iterator[tuple[gf.Array, gf.Array]]:
        """For one batch of new samples after another: their relationship to the training samples, and to themselves."""
        assert self.training_ is not None
        for rows in gf.blocks(len(X), 1, TILE):
            products, squares = cross_products(X[rows], self.training_, self.means_, self.varying_)
            yield products / self.scale_, squares / self.scale_

    def predict_details(self, X: Any) -> dict[str, gf.Array]:
        """Predict breeding values and their reliabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_snps)
            The genotypes of the samples to predict.

        Returns
        -------
        dict of str to ndarray of shape (n_samples,)
            `breeding_value`, as a deviation from the training mean. Where they apply, also `liability` (the same on the
            liability scale), `reliability` (the squared correlation that the model expects between the estimate and the
            true value) and `in_<environment>` (the prediction in each environment).
        """
        X = self.new_input(X)
        details = self._on_both_scales(linear_scores(X, self.means_, self.coef_, self.n_jobs))
        if self.projection_ is not None:
            shares = [
                np.einsum("ij,ij->i", kinship @ self.projection_, kinship) / np.maximum(own, 1e-12)
                for kinship, own in self._kinships(X)
            ]
            details["reliability"] = np.clip(self.genetic_variance_ * np.concatenate(shares), 0, 1)
        elif self.probes_:
            details["reliability"] = Probes(**self.probes_).reliabilities(X, self.means_, self.varying_, self.n_jobs)
        return details | self._in_environments(X)

    def weigh(self) -> gf.Weights:
        return gf.Weights(self.coef_[None], self.varying_ & (self.genetic_variance_ > 0))

    def method(self) -> gf.Method:
        names = self.variance_components_["component"].to_pylist()[1:-1] if self.variance_components_ else []
        further = f" and further random effects of {gf.listing(names, 20)}" if names else ""
        sentences = [f"The model was GBLUP (VanRaden 2008), with variances by REML{further}."]
        citations = [VANRADEN]
        if self.has_pedigree_:
            sentences.append(SINGLE_STEP_SENTENCE)
            citations.append(SINGLE_STEP)
        if self.residual_variances_ is not None:
            sentences.append("Each environment had its own residual variance, shrunk by empirical Bayes.")
        if self.dominance_:
            sentences.append("Dominance was fitted as effects of each SNP's heterozygosity (Su et al. 2012).")
            citations.append(DOMINANCE_PAPER)
        if self.large_effects and self.variance_components_ is not None:
            sentences.append(
                "Loci of large effect were fitted as a sum of single effects (Wang et al. 2020), and the others under "
                "a mixture of two normal priors."
            )
            citations.append(SUSIE)
        if self.scan:
            sentences.append("Each SNP was also given a Wald test, with its chromosome left out of the relationships.")
        return gf.Method(" ".join(sentences), tuple(citations))

    def _heritability_note(self, standard_error: float) -> gf.Note:
        error = f"{standard_error:.2f}" if standard_error < 1 else "over 1"
        text = f"Genomic heritability: {self.heritability_:.2f} (standard error {error}). That is for a single record."
        of_means = self.mean_heritability_
        if of_means and of_means > self.heritability_ + 0.005:
            lasting = "dominance and any permanent effect" if self.dominance_ else "its permanent effect"
            text += f" For an individual's mean over its records, including {lasting}, it is {of_means:.2f}."
        if self.liability_heritability_ is not None:
            text += f" On the liability scale it is {self.liability_heritability_:.2f}."
        if not self.variance_components_ and self.probes_ is None and self.training_ is None:
            text += " The model is additive, and gives no reliabilities."
        return gf.Note(text)

    def _variance_outputs(self, features: pa.Table | None) -> Iterator[gf.Output]:
        if self.heritability_error_ is None:
            yield gf.Note("No heritability can be estimated: the trait or the markers do not vary.", warning=True)
            return
        yield self._heritability_note(self.heritability_error_)
        if self.variance_components_:
            caption = (
                "Estimated by REML. 'additive' is the variance that the markers explain, and 'noise' is the residual "
                "variance of one record of weight 1."
            )
            yield gf.Table("variances", "Variance components", self.variance_components_, caption)
        yield from self._environment_outputs()
        if self.loci_:
            table = described(gf.feature_table(features, len(self.coef_))).take(self.loci_["snps"])
            for name in ("probability", "effect"):
                table = table.append_column(name, [self.loci_[name]])
            caption = (
                "The lead SNP of each locus, the probability that the effect is its own and not a neighbour's, and "
                "its effect beyond the polygenic one. These loci serve prediction; to find a trait's loci, use "
                "genoframe map."
            )
            yield gf.Table("loci", "Loci of large effect", table, caption)
        yield from self._scan_outputs(features)

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        yield from self._variance_outputs(features)
        yield from plink_weights(
            features, self.coef_, self.means_, "breeding values" if self.dominance_ else "predictions"
        )
