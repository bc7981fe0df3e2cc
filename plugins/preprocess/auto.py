"""Brings any kind of expression values to comparable logs."""

from collections.abc import Iterator
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..shared.gene_lists import GeneList
from .base import Preprocessor, variances
from .bridge import Bridge
from .combat import ComBat
from .detection_limit import low_values
from .envelope import Envelope
from .lists import allowed, best_probes
from .logs import LAST_CYCLE, log_abundances, m_values, noise_floor, on_one_scale
from .methods_text import FitSummary
from .probes import assayable
from .quantile import Quantile
from .ranks import elementwise, has_missing
from .references import ReferenceGenes
from .values import CountsPerMillion, floored_log

# With fewer features, real differences between samples would shift the ranks of the others.
FEWEST_FOR_QUANTILES = 1000
# With fewer, the total count or the most stable gene may well follow the outcome.
FEWEST_FOR_DEPTH = 50
MARKERS = ("genotypes", "dosages")
POOLED = "several cohorts"
OF_THE_ASSAY = "measurements"


class AutoNormalize(Preprocessor):
    """Detects the scale of the training data, takes logarithms if needed, and normalises between samples.

    With 1,000 features or more, samples are quantile-normalised. With fewer, counts of 50 genes or more become counts
    per million, and a sample is corrected only if its level or spread is clearly unlike the training samples'.
    Methylation beta values become M-values, and Ct values are subtracted from 40. Genotypes and dosages pass through.

    An assay that has a `transformer` of its own uses that in place of all this. If the assay `has_sample_effects`, the
    result is then normalised as log values are.

    If `fit` is given `cohort` or `batch`, the differences between those are then removed by ComBat.

    Parameters
    ----------
    n_references : int, optional
        Prepares a targeted assay: samples are normalised by this many reference genes (0 for none), and not by all
        their features. Control probes, and all but one probe of each gene, are made constant so that no later step
        picks them. No reference genes are chosen from fewer than 50 features.
    scale : {"counts", "linear", "log", "beta", "ct"}, optional
        The scale of the values. By default it is detected, but Ct values never are.
    normalize : bool, optional
        False leaves the differences between samples as they are. Logarithms are still taken.
    missing_values : {"low", "random"}, optional
        `"low"` means below the limit of detection: such a value is imputed as half the feature's lowest. `"random"`
        leaves missing values to a later step. By default, their pattern in the training data decides.
    reference_genes : list of str, optional
        With `n_references`, the ids or symbols of the reference genes. By default, stable and highly expressed genes
        are chosen.
    only, exclude : list of str, optional
        With `n_references`, the only genes that the assay may use, and those that it must not use.
    force : list of str, optional
        With `n_references`, genes that must stay available to later steps. They are never chosen as reference genes.

    Attributes
    ----------
    scale_ : str
        The scale of the training data, such as `"counts"`, `"log values"` or `"several cohorts"`.
    normalizer_ : estimator or None
        The fitted `quantile` or `cpm` step.
    transformer_ : estimator or None
        The assay's own step, fitted.
    offset_ : float or None
        The pseudo-count of the logarithm, or None if none is taken.
    references_ : estimator or None
        The fitted `reference-genes` step.
    cohorts_, batches_ : estimator or None
        The fitted `combat` steps.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> gf.create("auto-normalize").fit(data.X).scale_
    'log values'
    >>> gf.create("auto-normalize").fit(2**data.X).scale_
    'linear intensities'
    """

    takes_genotypes = True
    takes_matrix = True
    needs_batch = False
    state_version = 3

    def __init__(
        self,
        n_references: int | None = None,
        scale: str | None = None,
        normalize: bool | None = None,
        missing_values: str | None = None,
        reference_genes: GeneList | None = None,
        only: GeneList | None = None,
        exclude: GeneList | None = None,
        force: GeneList | None = None,
    ) -> None:
        self.n_references = n_references
        self.scale = scale
        self.normalize = normalize
        self.missing_values = missing_values
        self.reference_genes = reference_genes
        self.only = only
        self.exclude = exclude
        self.force = force

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 refused the samples that `bridge_` corrects, by its `envelope_`, and had no batches."""
        if state is not None and version == 1:
            state.update(bridge_=None, cohorts_=None, batches_=None, top_=None, lows_=None, flat_=None)
        if state is not None:
            state["transformer_"] = None

    @property
    def looked_at_outcome_(self) -> bool:
        return getattr(self, "_looked_at_outcome", False)

    def fit(
        self, X: Any, y: Any = None, cohort: Any = None, batch: Any = None, features: Any = None, assay: Any = None
    ) -> Self:
        X = self.training_input(X)
        if self.missing_values is not None:
            gf.check_choice("kind of missing values", self.missing_values, ("low", "random"))
        self.transformer_ = assay and assay.transformer()
        if self.transformer_ is None:
            self.scale_ = gf.detect_scale(X, self.scale)
        else:
            self._fit_transformer(X, features, cohort, assay)
            X = self._transformed(X)
            self.scale_ = gf.detect_scale(X, "log") if assay.has_sample_effects else OF_THE_ASSAY
        are_ratios = self.scale_ == "log ratios"
        if assay and assay.kind == "genotypes" and self.scale is None and self.scale_ not in (*MARKERS, OF_THE_ASSAY):
            # The dosages of rare alleles do not look like dosages.
            self.scale_ = "dosages"
        self.top_: float | None = None
        self.lows_: gf.Array | None = None
        self.flat_: gf.Array | None = None
        self._read_outcome = self._looked_at_outcome = False
        self.normalizer_: Quantile | CountsPerMillion | None = None
        self.offset_: float | None = None
        self.references_: ReferenceGenes | None = None
        self.envelope_: dict[str, Any] | None = None
        self.bridge_: dict[str, Any] | None = None
        self.cohorts_: ComBat | None = None
        self.batches_: ComBat | None = None
        if self.scale_ in MARKERS:
            return self
        is_pooled = cohort is not None and len(np.unique(cohort)) > 1
        is_normalised_here = self.scale_ not in ("beta values", OF_THE_ASSAY)
        takes_plain_quantiles = self._takes_quantiles(X) and is_normalised_here and not is_pooled
        is_done = self.scale_ == OF_THE_ASSAY and self.missing_values is None and not assay.has_detection_limit
        # Quantile normalisation works from shared ranks, so it needs no copy of a lazy Matrix.
        if not (takes_plain_quantiles or is_done):
            X = np.asarray(X)
        if self.scale_ == "Ct values" and is_pooled:
            raise gf.GenoframeError(
                "Ct values are on one scale already, so their cohorts are not normalised separately. "
                "Give the column of cohorts with --batch instead of --cohort."
            )
        missing_values = self.missing_values
        if missing_values is None and self.scale_ == "Ct values":
            missing_values = "low"
        if self.scale_ == "beta values":
            # Hypomethylation of much of the genome is biology, so samples are not normalised to each other.
            self.top_ = 1.0 if np.nanmax(X) <= 1 else 100.0
        elif is_pooled and self.scale_ != OF_THE_ASSAY:
            named_scale = "log" if self.transformer_ else self.scale
            self._learn_pooled(on_one_scale(X, np.asarray(cohort), named_scale))
        elif self.scale_ != OF_THE_ASSAY:
            self._learn(X)
        may_have_detection_limit = not (is_done or are_ratios or self.top_)
        if missing_values or (may_have_detection_limit and has_missing(X)):
            has_detection_limit = bool(assay and assay.has_detection_limit)
            logs = np.asarray(self._apply(X))
            self.lows_, self._read_outcome = low_values(logs, y, missing_values, has_detection_limit, cohort)
            self._looked_at_outcome = missing_values is None and not has_detection_limit
        self._looked_at_outcome |= is_pooled or batch is not None
        if self.n_references is not None:
            self._design_panel(np.asarray(X), gf.feature_table(features, X.shape[1]))
        if is_pooled:
            self.cohorts_ = ComBat(match_unseen=self.n_references is None).fit(self._apply(X), y, cohort)
        if batch is not None and not (is_pooled and np.array_equal(batch, cohort)):
            self.batches_ = ComBat(match_unseen=self.n_references is None).fit(self._corrected(X, cohort), y, batch)
        return self

    def _fit_transformer(self, X: Any, features: Any, cohort: Any, assay: gf.Assay) -> None:
        """Fit the assay's own step, after refusing the options that it cannot honour."""
        step = self.transformer_
        if self.scale is not None and "scale" not in signature(step.fit).parameters:
            raise gf.GenoframeError("The assay transforms its own values. Leave out --scale, or give another --assay.")
        is_normalised = gf.Properties(step).levels_samples
        if self.normalize not in (None, is_normalised) and not assay.has_sample_effects:
            raise gf.GenoframeError(
                "The assay settles whether its samples are normalised. Leave out --normalize, or give another --assay."
            )
        gf.call(step.fit, gf.input_for(step, X), features=features, cohort=cohort, scale=self.scale)

    def _transformed(self, X: Any) -> Any:
        """The values after the assay's own step, if it has one."""
        return X if self.transformer_ is None else self.transformer_.transform(gf.input_for(self.transformer_, X))

    def _design_panel(self, X: gf.Array, features: pa.Table) -> None:
        """Choose the reference genes, and make constant the features that a targeted assay should not measure."""
        logs = self._apply(X)
        named = best_probes(features, self.reference_genes, gf.column_means(logs))
        forced = np.zeros(X.shape[1], bool)
        if self.force:
            forced[best_probes(features, self.force, variances(logs))] = True
        permitted = allowed(features, self.only, self.exclude)
        kept = assayable(logs, features, permitted) | forced
        kept[named] = True
        self.flat_ = None if kept.all() else np.where(kept, np.nan, gf.column_means(logs))
        can_choose = permitted.sum() >= FEWEST_FOR_DEPTH and self.normalize is not False and not self.top_
        if len(named):
            self.references_ = ReferenceGenes(len(named))
            self.references_.use(logs, named)
        elif self.n_references and can_choose:
            logs = self._apply(X)  # Again, now that the features left out are constant.
            references = ReferenceGenes(self.n_references)
            references.choose(logs, permitted & ~forced)
            self.references_ = references

    def _takes_quantiles(self, X: gf.Array) -> bool:
        return self.n_references is None and self.normalize is not False and X.shape[1] >= FEWEST_FOR_QUANTILES

    def _learn(self, X: gf.Array) -> None:
        """Fit the normaliser, the pseudo-count and the bridge to the values of one cohort."""
        between_samples = self.n_references is None and self.normalize is not False
        if self._takes_quantiles(X):
            self.normalizer_ = Quantile().fit(X)
        elif between_samples and self.scale_ == "counts" and X.shape[1] >= FEWEST_FOR_DEPTH:
            self.normalizer_ = CountsPerMillion().fit(X)
        if self.scale_ == "linear intensities":
            self.offset_ = noise_floor(X)
        elif self.scale_ == "counts":
            self.offset_ = 1.0
            if isinstance(self.normalizer_, CountsPerMillion):
                # One read of a typical library, in the normaliser's unit.
                library_size = float(np.median(np.nansum(X, axis=1)))
                self.offset_ = 1e6 / max(1.0, library_size)
        if not isinstance(self.normalizer_, Quantile) and self.normalize is not False:
            self.bridge_ = Bridge.of(self._to_logs(X), pooled=False)._asdict()

    def _learn_pooled(self, logs: gf.Array) -> None:
        """Fit the normaliser or the bridge to the logs of several cohorts, which are at one level and spread."""
        if self.normalize is False:
            raise gf.GenoframeError(
                "Cohorts cannot be pooled with normalisation switched off. "
                "If they are on one scale already, give their column with --batch instead of --cohort."
            )
        self.scale_ = POOLED
        if self.n_references is None and logs.shape[1] >= FEWEST_FOR_QUANTILES:
            self.normalizer_ = Quantile().fit(logs)
            # The cohorts have no common profile with which to compare a new sample.
            self.normalizer_.likeness_, self.normalizer_.ratios_ = 0.0, None
        else:
            self.bridge_ = Bridge.of(logs, pooled=True)._asdict()

    @property
    def label_free(self) -> bool:  # type: ignore[override]
        steps = [getattr(self, name, None) for name in ("cohorts_", "batches_")]
        return all(step.label_free for step in steps if step) and not getattr(self, "_read_outcome", False)

    @property
    def expected_gaps(self) -> gf.Array | None:
        return None if self.lows_ is None else ~np.isnan(self.lows_)

    @property
    def reads_whole_sample(self) -> bool:
        if self.bridge_ is not None and self.normalizer_ is None:
            return self.n_references is None
        return self.normalizer_ is not None or gf.Properties(self.transformer_).reads_whole_sample

    @property
    def wants_inputs_only(self) -> bool:
        return self.bridge_ is not None and self.n_references is not None

    def transform(self, X: Any, cohort: Any = None, batch: Any = None) -> gf.Array:
        return self._corrected(self._transformed(self.new_input(X)), cohort, batch)

    def _corrected(self, X: Any, cohort: Any = None, batch: Any = None) -> gf.Array:
        """Normalised log values, less the effects of cohorts and batches."""
        can_stay_lazy = isinstance(self.normalizer_, Quantile) or self.scale_ in (*MARKERS, OF_THE_ASSAY)
        X = self._apply(X if can_stay_lazy else np.asarray(X))
        if self.cohorts_:
            X = self.cohorts_.transform(X, cohort)
        return self.batches_.transform(X, batch) if self.batches_ else X

    def _to_logs(self, X: gf.Array) -> gf.Array:
        """Normalised log values, for samples that are on the training samples' scale."""
        if self.top_:
            return m_values(X, self.top_)
        if self.normalizer_:
            X = self.normalizer_.transform(X)
        if self.scale_ == "Ct values":
            return log_abundances(X)
        return X if self.offset_ is None else elementwise(partial(floored_log, offset=self.offset_), X)

    def _bridged(self, X: gf.Array) -> tuple[gf.Array, list[str | None]]:
        """Normalised log values for samples at any level or on any scale, and any reason to refuse each sample."""
        logs = self._to_logs(X)
        if self.bridge_ is None:
            return logs, [None] * len(X)
        return Bridge(**self.bridge_).apply(X, logs, self.offset_ is not None, bool(self.n_references))

    def _apply(self, X: gf.Array) -> gf.Array:
        """Normalised log values, with low values imputed and the features that a panel leaves out made constant."""
        X = self._bridged(X)[0]
        if self.references_:
            X = self.references_.transform(X)
        if self.lows_ is not None:
            X = np.asarray(X)
            X = np.where(np.isnan(X), self.lows_.astype(X.dtype), X)
        return X if self.flat_ is None else np.where(np.isnan(self.flat_), X, self.flat_.astype(X.dtype))

    @property
    def levels_samples(self) -> bool:
        """Whether a difference in overall intensity or depth is removed."""
        return bool(self.normalizer_ or self.references_) or gf.Properties(self.transformer_).levels_samples

    def units(self) -> gf.Units | None:
        """None unless each value is transformed alone, and then at most shifted by reference genes."""
        matches_batches = any(step and step.match_unseen for step in (self.cohorts_, self.batches_))
        assay_units = gf.Properties(self.transformer_).units
        if self.scale_ == OF_THE_ASSAY:
            if not assay_units or matches_batches or self.references_:
                return None
            return assay_units()
        if self.bridge_ is None or self.normalizer_ or matches_batches:
            return None
        formula = "value"
        check = Bridge(**self.bridge_).check(bool(self.n_references))
        if self.transformer_ is not None:
            units = assay_units() if assay_units else None
            if not units:
                return None
            formula = units.formula
            check = f"AND({units.check},{check})"
        if self.scale_ == "Ct values":
            formula = f"({LAST_CYCLE}-value+ABS({LAST_CYCLE}-value))/2"
        elif self.offset_ is not None:
            formula = f"LN((value+ABS(value))/2+{self.offset_!r})/LN(2)"
        means = self.bridge_["means"].copy()
        if self.references_:
            means[self.references_.references_] = self.references_.levels_
        return gf.Units(formula, means, self.bridge_["variances"], check)

    def trace(self, weights: gf.Array) -> gf.Array:
        return self.references_.trace(weights) if self.references_ else weights

    def remarks(self) -> dict[int, str]:
        return self.references_.remarks() if self.references_ else {}

    def screen(self, X: gf.Array) -> list[str | None]:
        screen = gf.Properties(self.transformer_).screen
        assay_reasons: list[str | None] = list(screen(np.asarray(X))) if screen else [None] * len(X)
        if self.scale_ in (*MARKERS, OF_THE_ASSAY):
            return assay_reasons
        scale_reasons = self._objections(np.asarray(self._transformed(X)))
        return [first or second for first, second in zip(assay_reasons, scale_reasons, strict=True)]

    def _objections(self, X: gf.Array) -> list[str | None]:
        """For each sample, the reason why its values cannot be brought to the training scale, or None."""
        reasons: list[str | None] = self.normalizer_.screen(X) if self.normalizer_ else [None] * len(X)
        if self.bridge_ is not None:
            # Negative values are not counts, but may be their logs, so then the bridge alone decides.
            per_sample = zip(reasons, self._bridging_faults(X), np.fmin.reduce(X, axis=1) < 0, strict=True)
            return [fault if has_negatives else (reason or fault) for reason, fault, has_negatives in per_sample]
        if self.top_:
            lowest, highest = np.fmin.reduce(X, axis=1), np.fmax.reduce(X, axis=1)
            is_off = (lowest < -0.01) | (highest > 1.01 * self.top_) | (highest <= self.top_ / 100)
            off_scale = f"its values are not methylation beta values from 0 to {self.top_:g}"
            return [off_scale if off else None for off in is_off]
        if self.envelope_ is None:
            return reasons
        envelope = Envelope(**self.envelope_)
        off_scale = f"its values lie outside the training data's {self.scale_}; give them on the same scale"
        pairs = zip(reasons, self._apply(X), strict=True)
        return [reason or (None if envelope.holds(row) else off_scale) for reason, row in pairs]

    def _bridging_faults(self, X: gf.Array) -> list[str | None]:
        """For each sample, the reason why the bridge or the reference genes cannot normalise it, or None."""
        logs, faults = self._bridged(X)
        if not self.references_:
            return faults
        raw = X[:, self.references_.references_]
        is_ct = self.scale_ == "Ct values"
        if is_ct:
            # An undetermined reference was not measured.
            logs = np.where((raw < LAST_CYCLE).any(axis=1, keepdims=True), logs, np.nan)
        # Another platform can shift the references as far apart as a failed reaction does, but gives no zero.
        failures = self.references_.faults(logs, is_ct | (raw == 0).any(axis=1))
        return [fault or failure for fault, failure in zip(faults, failures, strict=True)]

    def _summary(self, features: pa.Table | None) -> FitSummary:
        references: list[dict[str, Any]] = []
        if self.references_:
            references = gf.feature_table(features, self.n_features_in_).take(self.references_.references_).to_pylist()
        return FitSummary(
            scale=self.scale_,
            is_pooled=self.scale_ == POOLED,
            normalizer=self.normalizer_,
            offset=self.offset_,
            rescales=self.bridge_ is not None,
            references=references,
            references_were_named=bool(self.reference_genes),
            lows=self.lows_,
            n_left_out=0 if self.flat_ is None else int(np.isfinite(self.flat_).sum()),
            cohorts=self.cohorts_,
            batches=self.batches_,
            transformer=self.transformer_,
        )

    def method(self, features: pa.Table | None = None) -> gf.Method:
        return gf.Method("") if self.scale_ in MARKERS else self._summary(features).method()

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        if self.scale_ not in MARKERS:
            yield from self._summary(features).outputs()
        if outputs := gf.Properties(self.transformer_).outputs:
            yield from gf.call(outputs, features=features)
