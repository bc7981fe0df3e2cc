"""GBLUP of several traits at once, with their genetic and residual covariances."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, combinations_with_replacement, pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.linalg import block_diag
from scipy.optimize import minimize

import genoframe as gf

from ..shared.linear.model import linear_scores
from ..shared.mixed.animal_model import AnimalModel, records_of, square_root
from ..shared.mixed.environments import fit_trial, variance_outputs
from ..shared.mixed.kinship import Kinship, SingleStep, kinship_of
from ..shared.mixed.mixed_model import SINGLE_STEP_SENTENCE, WithRelatives, of_relatives
from ..shared.mixed.observations import check_dimensions, members, random_designs
from ..shared.mixed.reml import LEAST_SHARE, MixedFit, Term, fit_mixed
from ..shared.mixed.scan import described
from . import DOMINANCE_PAPER, SINGLE_STEP, VANRADEN
from .dominance import HETEROSIS, Dominance, DominanceKernels
from .reliability import Probes
from .training_reliability import exact_reliabilities
from .trait_means import Means, means_of


def _matrices(entries: gf.Array, n_traits: int) -> gf.Array:
    """Symmetric matrices, from their upper triangles laid end to end."""
    rows, columns = np.triu_indices(n_traits)
    matrices = np.zeros((len(entries) // len(rows), n_traits, n_traits))
    matrices[:, rows, columns] = matrices[:, columns, rows] = entries.reshape(len(matrices), -1)
    return matrices


def semidefinite(n_traits: int, root: gf.Array, target: gf.Array) -> gf.Array:
    """The `Step` for covariance matrices: each is LL', and the first and the last keep a floor."""
    rows, columns = np.triu_indices(n_traits)
    floors = np.zeros((len(target) // len(rows), n_traits, n_traits))
    floors[[0, -1]] = LEAST_SHARE * np.eye(n_traits)
    free = np.linalg.solve(root, target)
    values, vectors = np.linalg.eigh(_matrices(free, n_traits) - floors)
    if values.min() >= 0:
        return np.asarray(free)

    def entries(factors: gf.Array) -> gf.Array:
        return np.asarray((floors + factors @ factors.swapaxes(1, 2))[:, rows, columns].ravel())

    def misfit(flat: gf.Array) -> tuple[float, gf.Array]:
        factors = flat.reshape(floors.shape)
        errors = root @ entries(factors) - target
        gradient = _matrices(errors @ root, n_traits) * (1 + np.eye(n_traits)) @ factors
        return errors @ errors / 2, gradient.ravel()

    start = vectors * np.sqrt(np.maximum(values, LEAST_SHARE))[:, None]
    best = minimize(misfit, start.ravel(), jac=True, method="BFGS", options={"gtol": 1e-7}).x
    return entries(best.reshape(floors.shape))


class MultiTraitGBLUP(WithRelatives, gf.Step):
    """GBLUP of several traits at once, with unstructured genetic and residual covariances fitted by REML.

    An individual may lack any of the traits, and correlated traits inform one another. `predict_details` gives
    `breeding_value_<trait>` and `reliability_<trait>`.

    `y` is a structured array with a float field for each trait, and NaN where one is missing. `fit` also takes
    `covariates` (fixed effects), `sample_weight` (precisions), `records` and `progress`.

    Parameters
    ----------
    reliability : bool, default True
        Whether to estimate the reliability of each breeding value. The model holds no sample either way.
    n_jobs : int or None, default None
        The number of threads. None is 1, and -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    traits_ : list of str
        The names of the traits, in the order of the rows and columns below.
    coef_ : ndarray of shape (n_traits, n_snps)
        The effect of one copy of each counted allele, in each trait's units.
    genetic_covariance_, residual_covariance_ : ndarray of shape (n_traits, n_traits)
        The additive covariances, and the residual covariances of a record of weight 1.
    heritabilities_ : ndarray of shape (n_traits,)
        The genomic heritability of a single record of each trait.
    heritability_errors_ : ndarray of shape (n_traits,)
        Their standard errors.
    shares_in_means_ : ndarray of shape (n_traits,)
        That of an individual's mean over its records, counting its permanent effect as genetic.
    permanent_covariance_ : ndarray of shape (n_traits, n_traits) or None
        With repeated records, the covariances of what an individual's records share beyond the markers.
    dominance_ : list of dict or None
        If the records are of hybrids, each trait's `effects` of each SNP's heterozygosity, which `predict` includes.
    correlations_ : pyarrow.Table
        For each pair of traits, the `genetic` and `residual` correlations with their standard errors.

    Examples
    --------
    >>> import numpy as np
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> X, y = data.X, data.samples["value"].to_numpy()
    >>> traits = np.rec.fromarrays([y, X[:, 0] + np.sin(np.arange(200))], names=["protein", "oil"])
    >>> model = gf.create("multi-trait-gblup").fit(X, traits)
    >>> model.traits_, model.predict(X[:3]).shape
    (['protein', 'oil'], (3, 2))
    """

    takes_genotypes = True
    takes_gaps = True
    probes_: list[dict[str, Any]]
    state_version = 3
    heritability_errors_: gf.Array | None
    shares_in_means_: gf.Array | None
    permanent_covariance_: gf.Array | None
    residual_variances_: pa.Table | None
    dominance_: list[dict[str, Any]] | None

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 was fitted to the means of the records, and version 2 had no dominance."""
        if state is not None:
            state.update(dominance_=None)
        if state is not None and version == 1:
            state.update(heritability_errors_=None, shares_in_means_=None)
            state.update(permanent_covariance_=None, residual_variances_=None)

    def __init__(self, reliability: bool = True, n_jobs: int | None = None) -> None:
        self.reliability = reliability
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        covariates: Any = None,
        sample_weight: Any = None,
        records: gf.Records | None = None,
        progress: gf.Progress | None = None,
    ) -> Self:
        """Fit each trait alone, and from that start all of them together.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_snps)
            Allele counts or dosages, with NaN (or `gf.MISSING_CALL` in int8) for a missing call.
        y : structured array of shape (n_samples,)
            A float field for each trait, with NaN where it is missing.
        covariates : array-like of shape (n_samples, n_covariates), optional
            Numeric fixed effects, which are not shrunk.
        sample_weight : array-like of shape (n_samples,), optional
            Precisions: a sample's residual variance is divided by its weight.
        records : Records, optional
            The records behind the samples, with their environments, random effects and pedigree.
        progress : Progress, optional
            Called with the task, the steps done and their total.

        Returns
        -------
        Self
            The fitted estimator.

        Raises
        ------
        GenoframeError
            If a trait has fewer than three values, no marker varies, or there are over 25,000 trait values in all.
        """
        X, values = self.training_input(X), gf.trait_values(y)
        covariates = gf.covariate_matrix(covariates, len(X))
        records = records_of(values, covariates, sample_weight, records)
        self.traits_, self.means_, self.varying_ = list(y.dtype.names), gf.column_means(X), gf.varies(X)
        counts = np.sum(~np.isnan(values), axis=0)
        if lacking := [name for name, count in zip(self.traits_, counts, strict=True) if count < 3]:
            raise gf.GenoframeError(
                f"The training samples have fewer than 3 values of {gf.listing(lacking)}. "
                "Leave that trait out, or change the splits."
            )
        if not self.varying_.any():
            raise gf.GenoframeError("No marker varies in the training samples.")
        if records.random and len(np.unique(records.individuals)) < len(records.y):
            raise gf.GenoframeError(
                "With several traits, repeated records are averaged for each individual, so --random cannot be used. "
                "Give those columns with --factors, or fit one trait at a time."
            )
        check_dimensions(sum(len(np.unique(records.individuals[~np.isnan(y)])) for y in records.y.T))
        kinship = kinship_of(X, self.means_, records, self.n_jobs, progress)
        dominance = DominanceKernels(X, self.n_jobs) if records.are_hybrids else None
        shared = dominance.kernels if dominance else {}
        trials = [fit_trial(kinship, replace(records, y=y).where(~np.isnan(y)), shared) for y in records.y.T]
        means, alone = means_of(records, trials), [trial.model for trial in trials]
        if means.records is not records and all(model.fit for model in alone):
            alone = [
                AnimalModel(kinship, replace(means.records, y=y, weights=weights).where(~np.isnan(y)), shared)
                for y, weights in zip(means.records.y.T, means.weights.T, strict=True)
            ]
        if idle := [name for name, model in zip(self.traits_, alone, strict=True) if not model.fit]:
            raise gf.GenoframeError(
                f"The fixed effects explain all the variation in {gf.listing(idle)}. Leave that trait out."
            )
        self._fit_together(kinship, means, alone, dominance)
        tables = [
            table.add_column(0, "trait", [[name] * len(table)])
            for name, (_, _, table) in zip(self.traits_, trials, strict=True)
            if table is not None
        ]
        self.residual_variances_ = pa.concat_tables(tables) if tables else None
        self.covariate_means_ = covariates.mean(axis=0)
        if records.kin or records.nuisance is not None:
            # The levels are those of the adjusted means.
            self.levels_ += np.nanmean(values - self.predict(X, covariates), axis=0)
        return self

    def _fit_together(
        self, kinship: Kinship, means: Means, alone: Sequence[AnimalModel], dominance: DominanceKernels | None
    ) -> None:
        """Fit the covariances of all traits by REML, starting from the fits `alone`, and set the effects.

        The last covariance matrix is the residual one, or for traits with repeats that of the permanent effects.
        """
        records, known = means.records, ~np.isnan(means.records.y)
        count = len(alone)
        singles = np.array([model.fit.variances for model in alone if model.fit])
        spreads = np.sqrt(singles.sum(axis=1))
        spans = [slice(*ends) for ends in pairwise(np.r_[0, known.sum(axis=0).cumsum()])]
        # Each takes the records to one trait's observations.
        picks = [
            sparse.diags_array(np.sqrt(model.records.weights)) @ members(np.flatnonzero(mask), len(mask))
            for model, mask in zip(alone, known.T, strict=True)
        ]
        loadings = [pick @ members(records.individuals, len(kinship.matrix)) for pick in picks]
        pairs = list(combinations_with_replacement(range(count), 2))

        def related(kernel: gf.Array, is_linked: gf.Array) -> list[Term]:
            """A term for each pair of traits, for an effect with that covariance among the individuals."""
            return [
                Term(loadings[a] @ (loadings[b] @ kernel).T * is_linked[a, b], spans[a], spans[b]) for a, b in pairs
            ]

        def grouped(design: Any) -> list[Term]:
            """A term for each pair of traits, for an effect with independent levels and that design."""
            return [Term((picks[a] @ design @ (picks[b] @ design).T).tocoo(), spans[a], spans[b]) for a, b in pairs]

        # Heterosis is one number for each trait, which can show no covariance.
        every = np.ones((count, count), bool)
        links = [np.eye(count, dtype=bool) if name == HETEROSIS else every for name in alone[0].shared]
        # In the order of a single trait's variances.
        kinds = [related(kinship.matrix, every), *map(grouped, random_designs(records).values())]
        kinds += [*map(related, alone[0].shared.values(), links), grouped(sparse.eye_array(len(known), format="csr"))]
        terms = [term for kind in kinds for term in kind]
        n_shared = len(alone[0].shared)
        y = np.concatenate([model.observations.y for model in alone]) / np.repeat(spreads, known.sum(axis=0))
        errors = means.errors / np.outer(spreads, spreads)
        mean_errors = np.array([errors[mask, a, a].mean() for a, mask in enumerate(known.T)])
        offset = sparse.block_array(
            [[picks[a] @ sparse.diags_array(errors[:, a, b]) @ picks[b].T for b in range(count)] for a in range(count)]
        )
        shares = singles.T / spreads**2
        shares[-1] = np.maximum(shares[-1] - mean_errors, LEAST_SHARE)
        start = np.concatenate([np.diag(one)[np.triu_indices(count)] for one in shares])
        basis = block_diag(*(model.observations.basis for model in alone))
        fit = fit_mixed(terms, basis, y, start, step=partial(semidefinite, count), errors=offset.tocoo())
        genetic, *others, last = _matrices(fit.variances, count)
        self.genetic_covariance_ = genetic * np.outer(spreads, spreads)
        units = spreads * np.sqrt([model.mean_weight for model in alone])
        is_single = means.residual.diagonal() == 0
        last = last * np.outer(units, units)
        self.residual_covariance_ = means.residual + last * np.outer(is_single, is_single)
        self.permanent_covariance_ = None if is_single.all() else last * ~np.outer(is_single, is_single)
        noise = means.residual / np.outer(spreads, spreads)
        self._keep_heritabilities(fit, noise.diagonal(), mean_errors, n_shared)
        self.correlations_ = self._correlations(fit, known, noise, means.freedom)

        def recorded(trait: int) -> Any:
            """Takes weights on the observations to those that give the trait's values, among the recorded."""
            return sparse.vstack([one * share for one, share in zip(loadings, genetic[trait], strict=True)]).T.tocsr()

        weights = np.array([recorded(trait) @ fit.weights for trait in range(count)]) * spreads[:, None]
        self.coef_ = kinship.marker_effects(kinship.gather(weights.T).T) * self.varying_
        self.dominance_ = None
        if dominance and n_shared:
            by_trait = np.array([one.T @ fit.weights[span] for one, span in zip(loadings, spans, strict=True)])
            covariances = np.array(others[-n_shared:]) * links * spreads[:, None]
            self.dominance_ = [
                dominance.of_several(covariances[:, trait], by_trait)._asdict() for trait in range(count)
            ]
        effects = [
            model.observations.solve(fit.fixed_part[span]) * spread
            for model, span, spread in zip(alone, spans, spreads, strict=True)
        ]
        self.covariate_coef_ = np.array([one[1 : 1 + records.covariates.shape[1]] for one in effects])
        self.levels_ = np.array(
            [
                one[0] - model.records.covariates.mean(axis=0) @ slopes
                for one, model, slopes in zip(effects, alone, self.covariate_coef_, strict=True)
            ]
        )

        def precision(trait: int) -> gf.Array:
            return np.asarray(recorded(trait) @ (recorded(trait) @ fit.projection).T / genetic[trait, trait])

        def among_genotyped() -> Iterator[gf.Array]:
            if not self.reliability:
                return
            for trait in range(count):
                yield kinship.gather(kinship.gather(precision(trait)).T)

        def probes() -> list[dict[str, Any]]:
            return [Probes.of(kinship, one, records.n_samples)._asdict() for one in among_genotyped()]

        def exact() -> dict[str, gf.Array]:
            return {
                f"reliability_{name}": exact_reliabilities(kinship, one, records.n_samples)
                for name, one in zip(self.traits_, among_genotyped(), strict=False)
            }

        def relatives() -> dict[str, gf.Array] | None:
            if not isinstance(kinship, SingleStep):
                return None
            base = kinship.base * kinship.gather(weights.T).sum(axis=0)
            values = kinship.of_everyone(weights.T, base + linear_scores(kinship.X, self.means_, self.coef_.T)) - base
            reliabilities = [kinship.reliabilities(square_root(precision(trait))) for trait in range(count)]
            return of_relatives(kinship, records, self._named(values, reliabilities))

        self.has_pedigree_ = records.kin is not None
        self.defer("probes_", probes)
        self.defer("_exact", exact)
        self.defer("_relatives", relatives)

    def _keep_heritabilities(self, fit: MixedFit, noise: gf.Array, mean_errors: gf.Array, n_shared: int) -> None:
        """Set the heritabilities of a record and of a mean, and the former's standard errors.

        `noise` and `mean_errors` are the variances that replicates show, of a record and of a mean.
        The `n_shared` variances before the last are of dominance.
        """
        places = _matrices(np.arange(len(fit.variances)), len(self.traits_)).astype(int).diagonal(axis1=1, axis2=2)
        variances = fit.variances[places]
        totals = variances.sum(axis=0) + noise
        self.heritabilities_ = variances[0] / totals
        slopes = ((np.arange(len(places)) == 0)[:, None] - self.heritabilities_) / totals
        self.heritability_errors_ = np.sqrt(
            [own @ fit.covariance[np.ix_(used, used)] @ own for own, used in zip(slopes.T, places.T, strict=True)]
        )
        lasting = variances[0] + variances[-1 - n_shared : -1].sum(axis=0) + variances[-1] * (noise > 0)
        self.shares_in_means_ = lasting / (variances.sum(axis=0) + mean_errors)

    def _correlations(self, fit: MixedFit, known: gf.Array, noise: gf.Array, freedom: gf.Array) -> pa.Table:
        """Each pair's genetic and residual correlations. The latter is of one record, with any permanent effect."""
        count, rows = len(self.traits_), []
        places = _matrices(np.arange(len(fit.variances)), count).astype(int)
        for a, b in combinations(range(count), 2):
            row: dict[str, Any] = {"trait": self.traits_[a], "other_trait": self.traits_[b]}
            cells = [a, b, a], [a, b, b]
            for name, matrix, added in (("genetic", places[0], 0 * noise), ("residual", places[-1], noise)):
                used = matrix[cells]
                first, second, both = fit.variances[used] + added[cells]
                row[name] = both / np.sqrt(first * second)
                slopes = np.array([-row[name] / first / 2, -row[name] / second / 2, (first * second) ** -0.5])
                variance = slopes @ fit.covariance[np.ix_(used, used)] @ slopes
                if freedom[a, b]:
                    variance += (1 - row[name] ** 2) ** 2 / freedom[a, b] * added[a, a] * added[b, b] / first / second
                row[f"{name}_error"] = np.sqrt(variance)
            if not (known[:, a] & known[:, b]).any():
                # No individual has both traits, so their residual correlation cannot be estimated.
                row |= {"residual": None, "residual_error": None}
            rows.append(row)
        return pa.Table.from_pylist(rows)

    def predict(self, X: Any, covariates: Any = None) -> gf.Array:
        """Predict every trait.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples to predict. A missing value counts as the training mean.
        covariates : array-like of shape (n_samples, n_covariates), optional
            The samples' covariates. By default they are held at their training means.

        Returns
        -------
        ndarray of shape (n_samples, n_traits)
            The expected value of each trait.
        """
        X = self.new_input(X)
        fixed = gf.covariate_matrix(covariates, len(X), self.covariate_means_) @ self.covariate_coef_.T
        values = self.levels_ + linear_scores(X, self.means_, self.coef_.T) + fixed
        for trait, stored in enumerate(self.dominance_ or ()):
            values[:, trait] += Dominance(**stored).values(X)
        return np.asarray(values)

    def _named(self, values: gf.Array, reliabilities: Sequence[gf.Array]) -> dict[str, gf.Array]:
        """The columns `breeding_value_<trait>`, and `reliability_<trait>` if there are reliabilities."""
        details = {f"breeding_value_{name}": column for name, column in zip(self.traits_, values.T, strict=True)}
        return details | {
            f"reliability_{name}": column for name, column in zip(self.traits_, reliabilities, strict=False)
        }

    def predict_details(self, X: Any) -> dict[str, gf.Array]:
        """Each trait's breeding value and its reliability."""
        X = self.new_input(X)
        reliabilities = [Probes(**one).reliabilities(X, self.means_, self.varying_) for one in self.probes_]
        return self._named(linear_scores(X, self.means_, self.coef_.T), reliabilities)

    def weigh(self) -> gf.Weights:
        """The SNPs' effects in genetic standard deviations, so that no trait's units decide the shares."""
        return gf.Weights(self.coef_ / np.sqrt(self.genetic_covariance_.diagonal())[:, None], self.varying_)

    def method(self) -> gf.Method:
        text = (
            "The model was multi-trait GBLUP (VanRaden 2008), "
            "with unstructured genetic and residual covariances by REML."
        )
        if self.dominance_:
            more = "Dominance was fitted as effects of each SNP's heterozygosity (Su et al. 2012)."
            return gf.Method(f"{text} {more}", (VANRADEN, DOMINANCE_PAPER))
        if self.has_pedigree_:
            return gf.Method(f"{text} {SINGLE_STEP_SENTENCE}", (VANRADEN, SINGLE_STEP))
        return gf.Method(text, (VANRADEN,))

    def _heritability_note(self) -> gf.Note:
        shares = [f"{name} {share:.2f}" for name, share in zip(self.traits_, self.heritabilities_, strict=True)]
        if self.heritability_errors_ is None or self.shares_in_means_ is None:
            return gf.Note(
                f"Genomic heritabilities: {gf.listing(shares, 20)}. With repeated records, they are of means."
            )
        errors = (f"{error:.2f}" if error < 1 else "over 1" for error in self.heritability_errors_)
        shares = [f"{share} (standard error {error})" for share, error in zip(shares, errors, strict=True)]
        text = f"Genomic heritabilities: {gf.listing(shares, 20)}. They are for a single record."
        if self.permanent_covariance_ is not None:
            means = (f"{name} {share:.2f}" for name, share in zip(self.traits_, self.shares_in_means_, strict=True))
            text += (
                " For an individual's mean over its records, including its permanent effect, they are "
                f"{gf.listing(means, 20)}."
            )
        return gf.Note(text)

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        yield self._heritability_note()
        pairs = (
            f"{row['trait']} and {row['other_trait']} {row['genetic']:z.2f}" for row in self.correlations_.to_pylist()
        )
        yield gf.Note(f"Genetic correlations: {gf.listing(pairs, 10)}.")
        columns = {
            "additive": self.genetic_covariance_.diagonal(),
            "permanent": None if self.permanent_covariance_ is None else self.permanent_covariance_.diagonal(),
            "noise": self.residual_covariance_.diagonal(),
            "heritability": self.heritabilities_,
            "standard_error": self.heritability_errors_,
            "heritability_of_means": None if self.permanent_covariance_ is None else self.shares_in_means_,
        }
        yield gf.Table(
            "variances",
            "Variance components",
            pa.table({"trait": self.traits_} | {name: list(one) for name, one in columns.items() if one is not None}),
        )
        yield from variance_outputs(self.residual_variances_)
        yield gf.Table(
            "correlations", "Genetic and residual correlations", self.correlations_, "With their standard errors."
        )
        effects = described(gf.feature_table(features, len(self.means_)))
        for name, row in zip(self.traits_, self.coef_, strict=True):
            effects = effects.append_column(f"effect_{name}", [row])
        yield gf.Table("marker_effects", "Marker effects", effects, "Per copy of the allele, in each trait's units.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "traits"
        return tags
