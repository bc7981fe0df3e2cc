"""Block-regularized regression, after Kim and Xing (2008), and the same model with independent SNPs.

The formulas and priors are our own. The trait is scaled to variance 1 after the covariates are removed. SNP j has an
effect b, an indicator c, and a distance d from the SNP before it:

    y = X b + background + residual of variance v
    b = 0 if c = 0, and otherwise Laplace with scale 2 lambda v
    P(c | c before) = q [c = c before] + (1 - q) Pi[c before, c],    q = exp(-max(d rate, 0.1))

The floor of 0.1 lets SNPs at one place differ. v is inverse gamma (1/2, 1/2), lambda is inverse gamma (1, 1), Pi[0, 1]
is Beta(1, R) and Pi[1, 1] is Beta(1, R/10). R is half the sum of 1 - q, and at least 10, so the prior expects a few
blocks however long the genome is.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.utils import check_random_state

import genoframe as gf

from ..shared.linear.model import linear_scores
from ..shared.mixed.animal_model import AnimalModel
from ..shared.mixed.mixed_model import MixedModel
from ..shared.mixed.reml import MixedFit
from ..shared.mixed.scan import described, is_one_region
from . import findings
from .background import background
from .chains import Chains
from .design import Design, build_design, estimate_rate
from .trait import Trait

FIRST_SWEEPS, MOST_SWEEPS = 2000, 64_000
"""Without `n_iter`, a run starts with the first of these per chain, and doubles until it converges or has the most."""


class BernoulliRegression(MixedModel, gf.Selector):
    """Bayesian variable selection in which each SNP is included independently, sampled by MCMC.

    An effect is either 0 or has a Laplace prior (spike and slab). The model serves as a regressor and as a selector.

    Besides `X` and `y`, `fit` takes the table `features` (for the SNPs' places), `covariates` (fixed effects),
    `families` (a random effect), `sample_weight` (precisions), `records`, `prevalence` and `progress`.

    Parameters
    ----------
    n_iter : int or None, default None
        The sweeps to keep per chain. None starts with 2,000, and doubles them until the chains converge or have 64,000;
        or 128,000, if by then they agree.
    burn_in : int, default 1000
        The sweeps that each chain discards first.
    n_chains : int, default 4
        The number of Markov chains.
    max_features : int or None, default None
        As a selector, keep this many of the most probable SNPs. None keeps those whose inclusion probability is 0.5 or
        more, and at least one.
    n_jobs : int or None, default None
        The number of threads, and so of chains that run at once. None is 1, and -1 is all cores. The result does not
        depend on it.
    random_state : int, RandomState or None, default None
        Seeds the chains.
    polygenic : bool, default True
        Whether all SNPs also get a small effect, which corrects for population structure. It is left out anyway if the
        SNPs lie in one region of under 10 Mb or 10 cM.

    Attributes
    ----------
    inclusion_probabilities_ : ndarray of shape (n_snps,)
        The posterior probability that each SNP has an effect beyond the polygenic one.
    effects_ : ndarray of shape (n_snps,)
        The posterior means of those effects, per copy of the counted allele.
    coef_ : ndarray of shape (n_snps,)
        `effects_` plus the polygenic effects. Predictions use these.
    blocks_ : pyarrow.Table
        The runs of neighbouring SNPs that hold an effect with a probability of 0.5 or more. It is empty unless the
        chains converged.
    converged_ : bool
        Whether every row of `convergence_` passed.
    convergence_ : pyarrow.Table
        The split R-hat and the effective sample size of the quantities that are monitored.
    n_sweeps_ : int
        The sweeps that were kept per chain.
    scan_ : dict or None
        A mixed-model test of each SNP: arrays of `effects`, `errors` and `p_values`.
    support_ : ndarray of bool, of shape (n_snps,)
        The SNPs that are kept when it serves as a selector.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> X, y = data.X, data.samples["value"].to_numpy()
    >>> model = gf.create("bernoulli-regression", n_iter=200, burn_in=100, random_state=0).fit(X, y)
    >>> (model.inclusion_probabilities_ > 0.9).nonzero()[0].tolist()
    [0, 1, 2]
    """

    state_version = 3

    def __init__(
        self,
        n_iter: int | None = None,
        burn_in: int = 1000,
        n_chains: int = 4,
        max_features: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        polygenic: bool = True,
    ) -> None:
        self.n_iter = n_iter
        self.burn_in = burn_in
        self.n_chains = n_chains
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.polygenic = polygenic

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 had no polygenic term, and version 2 had one residual variance."""
        if version == 2:
            if state is not None:
                state["residual_variances_"] = None
            return
        parameters["polygenic"] = False
        if state is not None:
            state.update(effects_=state["coef_"].copy(), varying_=state["coef_"] != 0)
            state.update(scan_=None, environments_=None, liability_slope_=None)

    def _lay_out(self, features: pa.Table) -> gf.Layout:
        return gf.lay_out(features)

    def _link(self, design: Design, layout: gf.Layout) -> None:
        """Independent SNPs need no links."""

    def fit(
        self,
        X: Any,
        y: Any,
        features: Any = None,
        covariates: Any = None,
        families: Any = None,
        progress: gf.Progress | None = None,
        sample_weight: Any = None,
        records: gf.Records | None = None,
        prevalence: float | None = None,
    ) -> Self:
        """Fit the background by REML, and sample the SNPs' effects.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_snps)
            Allele counts or dosages, with NaN (or `gf.MISSING_CALL` in int8) for a missing call.
        y : array-like of shape (n_samples,)
            The trait. Two text labels are coded as 0 and 1, in alphabetical order.
        features : pyarrow.Table, optional
            A row for each SNP. `chromosome`, `position` (in base pairs) and `cm` place it on the genome.
        covariates : array-like of shape (n_samples, n_covariates), optional
            Numeric fixed effects, which are not shrunk.
        families : array-like of shape (n_samples,), optional
            Integer codes of families, each of which gets a random effect. -1 is no family.
        progress : Progress, optional
            Called with the task, the steps done and their total.
        sample_weight : array-like of shape (n_samples,), optional
            Precisions: a sample's residual variance is divided by its weight.
        records : Records, optional
            The records behind the samples, with their environments, random effects and pedigree.
        prevalence : float, optional
            For a 0/1 trait, the share of cases in the population. It corrects liabilities for ascertainment.

        Returns
        -------
        Self
            The fitted estimator.
        """
        gf.check_number("burn_in", self.burn_in, 0, whole=True)
        gf.check_number("n_chains", self.n_chains, 1, whole=True)
        for name in ("n_iter", "max_features"):
            if getattr(self, name) is not None:
                gf.check_number(name, getattr(self, name), 1, whole=True)
        X, y, fixed = self._begin_fit(X, _as_numeric(y), covariates, sample_weight)
        table = gf.feature_table(features, X.shape[1])
        layout = self._lay_out(table).keep(gf.varies(X))
        self.effects_, self.inclusion_probabilities_ = np.zeros((2, X.shape[1]))
        self.blocks_, self.convergence_ = pa.table({}), pa.table({})
        self.converged_, self.n_sweeps_ = True, 0
        context = {"sample_weight": sample_weight, "records": records, "prevalence": prevalence, "progress": progress}
        if model := self._animal_model(X, y, fixed, context, rounded=True):
            model, fit = background(model, families, self.polygenic and not is_one_region(layout))
            self._defer_scan(model, table)
            self._sample(model, fit, float(fixed.remove(y).std()), table, layout, progress)
            fit = model.solved(fit, linear_scores(model.kinship.X, self.means_, self.effects_))
            self.coef_ = self.effects_ + self._polygenic_effects(model, fit)
            self._defer_relatives(model, fit)
            self._keep_fixed(model, fit, y, fixed)
            # The effects were fitted to all samples, so the error is too low by twice their posterior variance (Stein).
            fitted = self.inclusion_probabilities_.sum() / len(y)
            self.error_variance_ = model.error_variance(fit, None) + 2 * self.noise_variance_ * min(fitted, 1)

        ranked = np.r_[layout.order, np.setdiff1d(np.arange(X.shape[1]), layout.order)]
        ranked = ranked[np.argsort(-self.inclusion_probabilities_[ranked], kind="stable")]
        self.support_ = np.zeros(X.shape[1], bool)
        n_probable = int(np.sum(self.inclusion_probabilities_ >= 0.5))
        n_kept = self.max_features or max(1, n_probable)
        self.support_[ranked[:n_kept]] = True
        return self

    def _sample(
        self,
        model: AnimalModel,
        fit: MixedFit,
        unit: float,
        features: pa.Table,
        layout: gf.Layout,
        progress: gf.Progress | None,
    ) -> None:
        """Run the chains beside the background, and set the effects, probabilities, blocks and diagnostics."""
        design = build_design(model.kinship.X, layout.order, self.n_jobs)
        self._link(design, layout)
        seeds = check_random_state(self.random_state).randint(1, 2**64, (self.n_chains, 4), np.uint64)
        chains = Chains(design, Trait.beside(model, fit, unit), seeds, self.n_jobs, progress)
        chains.burn_in(self.burn_in)
        sampled = findings.sample_until_converged(
            chains, layout, self.n_iter or FIRST_SWEEPS, self.n_iter or MOST_SWEEPS
        )
        draws, self.convergence_, self.converged_, blocks = sampled
        self.n_sweeps_ = draws.traces.shape[1]
        self.blocks_ = findings.block_table(blocks, layout, features)
        self.inclusion_probabilities_[layout.order] = draws.probabilities
        self.effects_[layout.order] = draws.effects * design.factors * unit
        self.noise_variance_ = float(draws.traces[:, :, 0].mean()) * unit**2

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        if not self.n_sweeps_:
            yield gf.Note("No blocks were sought: the trait or the SNPs do not vary.", warning=True)
            return
        features = gf.feature_table(features, len(self.coef_))
        layout = self._lay_out(features)
        if self.converged_:
            yield from findings.block_outputs(self.blocks_)
        else:
            yield gf.Note(
                f"The sampler has not converged in {self.n_sweeps_:,} sweeps per chain, so no blocks are reported and "
                f"the inclusion probabilities are unreliable. Try --sweeps {max(4 * self.n_sweeps_, 10_000)}.",
                warning=True,
            )
        yield findings.probability_figure(layout, self.inclusion_probabilities_, self.converged_)
        snps = described(features).append_column("inclusion_probability", [self.inclusion_probabilities_])
        snps = snps.append_column("effect", [self.effects_])
        if self.liability_slope_:
            snps = snps.append_column("liability_effect", [self.effects_ / self.liability_slope_])
        ranked = layout.order[np.argsort(-self.inclusion_probabilities_[layout.order], kind="stable")]
        yield gf.Table(
            "snps",
            "SNPs" if self.converged_ else "SNPs (not converged)",
            snps.take(ranked),
            "The effect is the posterior mean per copy of the allele, in the trait's units, beyond any polygenic one.",
        )
        yield gf.Table(
            "convergence",
            "Convergence",
            self.convergence_,
            f"From {gf.counted(self.n_chains, 'chain')} of {self.n_sweeps_:,} sweeps. The first three rows need an "
            f"R-hat of at most {findings.MAX_R_HAT} and an effective sample size of {findings.LEAST_EFFECTIVE_SIZE} or "
            "more. A block needs that R-hat, or a Monte Carlo error in its probability of at most "
            f"{findings.MAX_PROBABILITY_ERROR}.",
        )
        yield from self._environment_outputs()
        yield from self._scan_outputs(features)
        yield from super().outputs(features)


class BlockRegression(BernoulliRegression):
    """Bayesian variable selection of blocks of neighbouring SNPs, after Kim and Xing (2008).

    It is `bernoulli-regression` with a prior under which a SNP tends to be included if its neighbour is, the more so
    the less recombination there is between them. Give the SNPs' places as `fit(X, y, features=table)`. It has the
    attributes of `bernoulli-regression`, such as `blocks_` and `inclusion_probabilities_`, and those below.

    Parameters
    ----------
    n_iter : int or None, default None
        The sweeps to keep per chain. None starts with 2,000, and doubles them until the chains converge or have 64,000;
        or 128,000, if by then they agree.
    burn_in : int, default 1000
        The sweeps that each chain discards first.
    n_chains : int, default 4
        The number of Markov chains.
    recombination_rate : float or None, default None
        The population recombination rate, 4Nr per kb. None fits it to the decay of linkage disequilibrium, per cM where
        the feature table has a genetic map, and otherwise per kb.
    max_features : int or None, default None
        As a selector, keep this many of the most probable SNPs. None keeps those whose inclusion probability is 0.5 or
        more, and at least one.
    n_jobs : int or None, default None
        The number of threads, and so of chains that run at once. None is 1, and -1 is all cores. The result does not
        depend on it.
    random_state : int, RandomState or None, default None
        Seeds the chains.
    polygenic : bool, default True
        Whether all SNPs also get a small effect, which corrects for population structure. It is left out anyway if the
        SNPs lie in one region of under 10 Mb or 10 cM.

    Attributes
    ----------
    rate_ : float
        The recombination rate that was used, per `distance_unit_`.
    distance_unit_ : str
        "kb" or "cM".
    n_unplaced_ : int
        The number of SNPs without a position, which can join no block.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> X, y = data.X, data.samples["value"].to_numpy()
    >>> model = gf.create("block-regression", recombination_rate=0.01, random_state=0)
    >>> model.fit(X, y, features=data.features).blocks_["snps"][0].as_py()[:3]
    ['snp00000', 'snp00001', 'snp00002']
    """

    def __init__(
        self,
        n_iter: int | None = None,
        burn_in: int = 1000,
        n_chains: int = 4,
        recombination_rate: float | None = None,
        max_features: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        polygenic: bool = True,
    ) -> None:
        super().__init__(n_iter, burn_in, n_chains, max_features, n_jobs, random_state, polygenic)
        self.recombination_rate = recombination_rate

    def _lay_out(self, features: pa.Table) -> gf.Layout:
        if self.recombination_rate is not None:
            gf.check_number("recombination_rate", self.recombination_rate, 0)
        return gf.lay_out(features, physical=self.recombination_rate is not None)

    def _link(self, design: Design, layout: gf.Layout) -> None:
        given = self.recombination_rate
        self.rate_ = estimate_rate(design, layout) if given is None else float(given)
        self.distance_unit_ = layout.unit
        self.n_unplaced_ = int(np.isnan(layout.places).sum())
        design.link(layout, self.rate_)

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        if self.n_sweeps_ and self.n_unplaced_:
            yield gf.Note(f"{gf.counted(self.n_unplaced_, 'SNP')} without a position could join no block.")
        if self.n_sweeps_ and self.rate_ and self.recombination_rate is None:
            yield gf.Note(
                "The recombination rate, fitted to the decay of linkage disequilibrium, "
                f"is {self.rate_:g} per {self.distance_unit_}."
            )
        yield from super().outputs(features)


def _as_numeric(y: Any) -> Any:
    """Two labels that are text become 0 and 1, in alphabetical order."""
    if y is None or not all(isinstance(label, str) for label in np.asarray(y).flat):
        return y
    labels, codes = np.unique(y, return_inverse=True)
    if len(labels) > 2:
        raise gf.GenoframeError(
            f"The trait must be numeric or have two classes, but it has {len(labels)} classes. "
            "Code it as numbers, or as one class against the others."
        )
    return codes
