"""What the estimators that rest on an animal model share: fixed effects, reliabilities, environments and relatives.

Genotype by environment has the covariance G within an environment, and none between them. In a replicated trial it is
kept only if it raises the log likelihood by 1. With up to 100 environments, each gets a column of predictions.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..linear.model import FixedEffects, LinearModel, linear_scores
from .animal_model import ADDITIVE, AnimalModel, records_of, square_root, variances_by_name
from .environments import fit_trial, variance_outputs, with_interaction
from .kinship import SingleStep, kinship_of
from .liability import liability_slope
from .observations import INTERACTION, environment_codes, fixed_design
from .reml import MixedFit
from .scan import Scan, scan, scan_outputs

MOST_ENVIRONMENTS = 100
"""With more environments than this, there are no predictions per environment."""
SINGLE_STEP_SENTENCE = "Ungenotyped relatives entered through the single-step matrix H (Legarra et al. 2009)."


class WithRelatives(gf.Deferring):
    """A step that can give the breeding values of ungenotyped relatives."""

    def pedigree_details(self) -> dict[str, gf.Array] | None:
        """Just after a fit with a pedigree: the breeding values of all who have no genotypes. They are not saved.

        Training samples and parents that have no records of their own are there too, with their exact reliabilities.
        """
        return getattr(self, "_relatives", None)

    def training_details(self) -> dict[str, gf.Array] | None:
        """Just after a fit: the training samples' exact reliabilities. They are not saved."""
        return getattr(self, "_exact", None)


def of_relatives(kinship: SingleStep, records: gf.Records, details: Mapping[str, gf.Array]) -> dict[str, gf.Array]:
    """Columns over the whole pedigree, cut down to the ungenotyped and the samples known only by their progeny."""
    tested = kinship.genotyped[np.setdiff1d(np.arange(records.n_samples), records.individuals)]
    tested = np.r_[tested, np.intersect1d(kinship.genotyped[records.n_samples :], kinship.pedigree.parents)]
    columns = {"sample_id": np.array(kinship.pedigree.ids), **details}
    return {name: values[np.r_[kinship.ungenotyped, tested]] for name, values in columns.items()}


def by_environment(model: AnimalModel) -> dict[str, Any] | None:
    """Each environment's level and marker effects, as deviations from the trial's average, and the variances."""
    if not (fit := model.fit) or model.records.environments is None:
        return None
    names, codes = np.unique(model.records.environments, return_inverse=True)
    fixed = model.observations.solve(fit.fixed_part)
    fixed[: 1 + model.records.covariates.shape[1]] = 0
    shifts = fixed_design(model.records) @ fixed
    counts = np.bincount(codes)
    effects = model.interactions(fit) if len(names) <= MOST_ENVIRONMENTS else None
    if effects is not None:
        effects = (effects - np.average(effects, axis=0, weights=counts)).astype(np.float32)
    return {
        "names": names.tolist(),
        "levels": np.bincount(codes, shifts) / counts - shifts.mean(),
        "effects": effects,
        "variances": model.components(fit),
    }


class MixedModel(WithRelatives, LinearModel):
    """A linear model whose effects come from an `AnimalModel`."""

    n_jobs: int | None
    scan_: dict[str, gf.Array] | None
    environments_: dict[str, Any] | None
    residual_variances_: pa.Table | None = None

    @property
    def _only_predicts(self) -> bool:
        """Whether no SNP will be tested, so that a large model can do with a rough inverse."""
        return False

    def _fit_without_markers(
        self, X: gf.Array, y: gf.Array, fixed: FixedEffects, scores: gf.Array, prevalence: float | None
    ) -> bool:
        """Fit the fixed effects alone, and return whether they leave the markers anything to explain."""
        self.varying_, self.coef_ = gf.varies(X), np.zeros(X.shape[1])
        self.scan_ = self.environments_ = self.residual_variances_ = self._relatives = self._exact = None
        self.liability_slope_ = liability_slope(scores, prevalence)
        self._levels = np.unique(scores if self.liability_slope_ else [], return_counts=True)
        self.noise_variance_ = self.error_variance_ = float(fixed.remove(y).var())
        self._fit_fixed(fixed, y)
        return bool(self.varying_.any()) and not fixed.explains(y)

    def _animal_model(
        self, X: gf.Array, y: gf.Array, fixed: FixedEffects, context: Mapping[str, Any], rounded: bool = False
    ) -> AnimalModel | None:
        """The fitted model; or None, with the fixed effects alone fitted, if it has nothing to explain.

        `rounded` relationships are the very same whichever allele is counted.
        """
        records = records_of(y, fixed.covariates, context["sample_weight"], context["records"])
        if not self._fit_without_markers(X, y, fixed, records.y, context["prevalence"]):
            return None
        kinship = kinship_of(X, self.means_, records, self.n_jobs, context["progress"])
        kinship.only_predicts = self._only_predicts
        if rounded:
            kinship.matrix = kinship.matrix.astype(np.float32)
        trial = fit_trial(kinship, records, self._further_kernels(X, records))
        model, records, self.residual_variances_ = trial
        if not model.fit:
            return None
        if environment_codes(records).any():
            self.defer("environments_", lambda: by_environment(with_interaction(trial)))
        return model

    def _further_kernels(self, X: gf.Array, records: gf.Records) -> dict[str, gf.Array]:
        """The covariances among the samples of any genetic effects beside the additive."""
        return {}

    def _defer_scan(self, model: AnimalModel, features: Any, families: Any = None, groups: Any = None) -> None:
        self.defer("scan_", lambda: scan(model, features, families, groups)._asdict())

    def _scan_outputs(self, features: pa.Table | None) -> Iterator[gf.Output]:
        if self.scan_:
            yield from scan_outputs(
                Scan(**self.scan_), gf.feature_table(features, len(self.coef_)), self.liability_slope_
            )

    def _polygenic_effects(self, model: AnimalModel, fit: MixedFit) -> gf.Array:
        """The SNP effects that give the fit's additive values."""
        return np.asarray(model.kinship.marker_effects(fit.variances[0] * model.gather(fit.weights)) * self.varying_)

    def _keep_fixed(self, model: AnimalModel, fit: MixedFit, y: gf.Array, fixed: FixedEffects) -> None:
        """Set the level and the covariates' effects, once the genetic values can be predicted."""
        records, effects = model.records, model.observations.solve(fit.fixed_part)
        self.level_, self.covariate_means_ = float(effects[0]), records.covariates.mean(axis=0)
        self.covariate_coef_ = effects[1 : 1 + len(self.covariate_means_)].copy()
        if len(effects) > 1 + len(self.covariate_means_) or records.kin:
            # The level is that of the adjusted means.
            samples = gf.as_matrix(model.kinship.X).take(slice(len(y)))
            self.level_ += fixed.solve(y - self.predict(samples, fixed.covariates))[0]

    def _defer_relatives(self, model: AnimalModel, fit: MixedFit) -> None:
        """With a pedigree, arrange for the relatives' values and reliabilities to be computed on first use."""
        if not isinstance(kinship := model.kinship, SingleStep):
            return

        def details() -> dict[str, gf.Array]:
            assert model.fit
            observations = model.observations
            weights = fit.variances[0] * model.observations.gather(fit.weights)
            base = kinship.base * kinship.gather(weights).sum()
            values = kinship.of_everyone(
                weights[:, None], base + linear_scores(kinship.X, self.means_, self.coef_)[:, None]
            )
            root = square_root(
                model.fit.variances[0] * observations.gather(observations.gather(model.fit.projection).T)
            )
            columns = self._on_both_scales(values[:, 0] - base) | {"reliability": kinship.reliabilities(root)}
            return of_relatives(kinship, model.records, columns)

        self.defer("_relatives", details)

    def _on_both_scales(self, values: gf.Array) -> dict[str, gf.Array]:
        """The column `breeding_value`, and for a disease or a score also `liability`."""
        details = {"breeding_value": values}
        if self.liability_slope_:
            details["liability"] = values / self.liability_slope_
        return details

    def _in_environments(self, X: gf.Array) -> dict[str, gf.Array]:
        """A column `in_<environment>` of predictions for each environment, if the markers' effects differ."""
        environments = self.environments_
        if not environments or environments["effects"] is None:
            return {}
        values = (
            linear_scores(X, self.means_, environments["effects"].T * self.varying_[:, None]) + environments["levels"]
        )
        values += self._genetic_values(X)[:, None]
        return {f"in_{name}": column for name, column in zip(environments["names"], values.T, strict=True)}

    def _environment_outputs(self) -> Iterator[gf.Output]:
        yield from variance_outputs(self.residual_variances_)
        if not (environments := self.environments_):
            return
        variances = variances_by_name(environments["variances"])
        correlation = variances[ADDITIVE] / (variances[ADDITIVE] + variances[INTERACTION])
        yield gf.Note(
            f"Genotype by environment: the genetic correlation between two environments is {correlation:.2f}."
        )
        caption = (
            "From a second fit, in which the markers have further effects in each environment. It gives the columns "
            "in_<environment>."
        )
        # This is not the additive variance of the main fit, and must not pass for it.
        names = ["common to all environments" if name == ADDITIVE else name for name in variances]
        table = environments["variances"].set_column(0, "component", [names])
        yield gf.Table("interaction", "Genotype by environment", table, caption)
