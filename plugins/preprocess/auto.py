"""Brings any kind of expression values to comparable logs."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

import genoframe as gf

from . import BOLSTAD, JOHNSON
from .base import LINEAR, Preprocessor, without_gaps
from .bridge import Bridge
from .columns import variances
from .combat import ComBat
from .detection import low_values
from .envelope import Envelope
from .lists import allowed, best_probes
from .probes import assayable
from .quantile import Quantile
from .ranks import elementwise, has_gaps
from .references import ReferenceGenes
from .values import CountsPerMillion, floored_log

# With fewer features, real differences between samples would shift the ranks of the others.
FEWEST_FOR_QUANTILES = 1000
FEWEST_FOR_DEPTH = 50
# Nearer to 0 or 1, the logit would blow up background noise.
LEAST_BETA = 0.01
LAST_CYCLE = 40


def _noise_floor(X: gf.Array) -> float:
    """The level below which ratios of intensities are noise."""
    values = gf.sample_values(X)
    negative = values[values < 0]
    if len(negative) > 0.01 * len(values):
        return float(-np.median(negative))
    return float(np.quantile(values[values > 0], 0.1))


def _logs(X: gf.Array, named: str | None) -> gf.Array:
    """One cohort on a log scale, by its own kind of values."""
    scale = gf.detect_scale(X, named)
    return floored_log(X, 1.0 if scale == "counts" else _noise_floor(X)) if scale in LINEAR else X


def _on_one_scale(X: gf.Array, cohort: gf.Array, named: str | None) -> gf.Array:
    """Each cohort's logs, with no missing values, at the level and the spread of the middle one's."""
    parts = [without_gaps(_logs(X[cohort == code], named)) for code in np.unique(cohort)]
    levels, spreads = np.array([(part.mean(), np.median(part.std(axis=1)) or part.std() or 1) for part in parts]).T
    pooled = np.empty_like(X)
    for code, part, level, spread in zip(np.unique(cohort), parts, levels, spreads, strict=True):
        pooled[cohort == code] = (part - level) * (np.median(spreads) / spread) + np.median(levels)
    return pooled


class AutoNormalize(Preprocessor):
    """Detects the training data's scale (`scale_`), takes logs if it is linear, and normalises between samples.

    That reads all of a sample's features. Given `n_references`, it reads only that many reference genes (0 for none),
    as a targeted assay must, and flattens control probes and each gene's spare ones. Given `cohort` or `batch`, it then
    removes their differences. Genotypes and dosages pass through, and methylation becomes M-values.

    `scale` names the scale outright, and `normalize=False` leaves the differences between samples. `missing_values` is
    "low" if they lay below detection, or "random"; None decides by the data.

    With `n_references`, `reference_genes` names them. Otherwise they are chosen from `only`, less `exclude` and
    `force`. The probes that those lists ask for are not flattened.
    """

    takes_genotypes = True
    takes_matrix = True
    needs_batch = False
    state_version = 2

    def __init__(
        self,
        n_references: int | None = None,
        scale: str | None = None,
        normalize: bool | None = None,
        missing_values: str | None = None,
        reference_genes: Sequence[str] | None = None,
        only: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        force: Sequence[str] | None = None,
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
        """Version 1 refused what `bridge_` mends, by its `envelope_`, and knew only expression of one batch."""
        if state is not None:
            state.update(bridge_=None, cohorts_=None, batches_=None, top_=None, lows_=None, flat_=None)

    @property
    def looked_at_outcome_(self) -> bool:
        return getattr(self, "_looked", False)

    def fit(self, X: Any, y: Any = None, cohort: Any = None, batch: Any = None, features: Any = None) -> Self:
        X = self.training_input(X)
        if self.missing_values is not None:
            gf.check_choice("kind of missing values", self.missing_values, ("low", "random"))
        self.scale_ = gf.detect_scale(X, self.scale)
        self.top_: float | None = None
        self.lows_: gf.Array | None = None
        self.flat_: gf.Array | None = None
        self._read_outcome = self._looked = False
        self.normalizer_: Quantile | CountsPerMillion | None = None
        self.offset_: float | None = None
        self.references_: ReferenceGenes | None = None
        self.envelope_: dict[str, Any] | None = None
        self.bridge_: dict[str, Any] | None = None
        self.cohorts_: ComBat | None = None
        self.batches_: ComBat | None = None
        if self.scale_ in ("genotypes", "dosages"):
            return self
        is_pooled = cohort is not None and len(np.unique(cohort)) > 1
        is_plain = self._takes_quantiles(X) and self.scale_ != "beta values" and not is_pooled
        # Quantiles alone can do without the values themselves.
        X = X if is_plain else np.asarray(X)
        if self.scale_ == "Ct values" and is_pooled:
            raise gf.GenoframeError("Cohorts of Ct values share one scale. Give their column as the batch.")
        missing_values = self.missing_values or ("low" if self.scale_ == "Ct values" else None)
        if self.scale_ == "beta values":
            # Hypomethylation of much of the genome is biology, so samples are not made alike.
            self.top_ = 1.0 if np.nanmax(X) <= 1 else 100.0
        elif is_pooled:
            self._learn_pooled(_on_one_scale(X, np.asarray(cohort), self.scale))
        else:
            self._learn(X)
        if missing_values or (has_gaps(X) and not (is_pooled or self.scale_ in ("log ratios", "beta values"))):
            self.lows_, self._read_outcome = low_values(np.asarray(self._apply(X)), y, missing_values)
            self._looked = missing_values is None
        self._looked |= is_pooled or batch is not None
        if self.n_references is not None:
            self._design_panel(X, gf.feature_table(features, X.shape[1]))
        if is_pooled:
            self.cohorts_ = ComBat(match_unseen=self.n_references is None).fit(self._apply(X), y, cohort)
        if batch is not None and not (is_pooled and np.array_equal(batch, cohort)):
            self.batches_ = ComBat(match_unseen=self.n_references is None).fit(self.transform(X, cohort), y, batch)
        return self

    def _design_panel(self, X: gf.Array, features: pa.Table) -> None:
        logs = self._apply(X)
        named, forced = best_probes(features, self.reference_genes, gf.column_means(logs)), np.zeros(X.shape[1], bool)
        forced[best_probes(features, self.force, variances(logs)) if self.force else []] = True
        permitted = allowed(features, self.only, self.exclude)
        kept = assayable(logs, features, permitted) | forced
        kept[named] = True
        self.flat_ = None if kept.all() else np.where(kept, np.nan, gf.column_means(logs))
        if len(named):
            self.references_ = ReferenceGenes(len(named))
            self.references_.use(logs, named)
        # In a short list, the steadiest gene may well be a marker.
        elif (
            self.n_references and permitted.sum() >= FEWEST_FOR_DEPTH and self.normalize is not False and not self.top_
        ):
            logs, references = self._apply(X), ReferenceGenes(self.n_references)
            references.choose(logs, permitted & ~forced)
            self.references_ = references

    def _takes_quantiles(self, X: gf.Array) -> bool:
        return self.n_references is None and self.normalize is not False and X.shape[1] >= FEWEST_FOR_QUANTILES

    def _learn(self, X: gf.Array) -> None:
        between_samples = self.n_references is None and self.normalize is not False
        if self._takes_quantiles(X):
            self.normalizer_ = Quantile().fit(X)
        elif between_samples and self.scale_ == "counts" and X.shape[1] >= FEWEST_FOR_DEPTH:
            self.normalizer_ = CountsPerMillion().fit(X)
        if self.scale_ == "linear intensities":
            self.offset_ = _noise_floor(X)
        elif self.scale_ == "counts":
            # One read of a typical library, in the normaliser's unit.
            is_per_million = isinstance(self.normalizer_, CountsPerMillion)
            self.offset_ = 1e6 / max(1.0, float(np.median(np.nansum(X, axis=1)))) if is_per_million else 1.0
        if not isinstance(self.normalizer_, Quantile) and self.normalize is not False:
            self.bridge_ = Bridge.of(self._usual(X), pooled=False)._asdict()

    def _learn_pooled(self, logs: gf.Array) -> None:
        if self.normalize is False:
            raise gf.GenoframeError(
                "Cohorts must be normalised to be pooled. If they share one scale, give them as the batch."
            )
        self.scale_ = "several cohorts"
        if self.n_references is None and logs.shape[1] >= FEWEST_FOR_QUANTILES:
            self.normalizer_ = Quantile().fit(logs)
            # The cohorts share no one profile for a sample to be unlike.
            self.normalizer_.likeness_, self.normalizer_.ratios_ = 0.0, None
        else:
            self.bridge_ = Bridge.of(logs, pooled=True)._asdict()

    @property
    def label_free(self) -> bool:  # type: ignore[override]
        steps = (step for name in ("cohorts_", "batches_") if (step := getattr(self, name, None)))
        return all(step.label_free for step in steps) and not getattr(self, "_read_outcome", False)

    @property
    def expected_gaps(self) -> gf.Array | None:
        return None if self.lows_ is None else ~np.isnan(self.lows_)

    @property
    def reads_whole_sample(self) -> bool:
        return self.normalizer_ is not None or (self.bridge_ is not None and self.n_references is None)

    @property
    def wants_inputs_only(self) -> bool:
        return self.bridge_ is not None and self.n_references is not None

    def transform(self, X: Any, cohort: Any = None, batch: Any = None) -> gf.Array:
        X = self.new_input(X)
        X = self._apply(
            X if isinstance(self.normalizer_, Quantile) or self.scale_ in ("genotypes", "dosages") else np.asarray(X)
        )
        X = self.cohorts_.transform(X, cohort) if self.cohorts_ else X
        return self.batches_.transform(X, batch) if self.batches_ else X

    def _usual(self, X: gf.Array) -> gf.Array:
        if self.top_:
            shares = np.clip(X / self.top_, LEAST_BETA, 1 - LEAST_BETA)
            return np.asarray(np.log2(shares / (1 - shares)))
        X = self.normalizer_.transform(X) if self.normalizer_ else X
        if self.scale_ == "Ct values":
            return np.asarray(np.maximum(LAST_CYCLE - np.asarray(X), 0))
        return X if self.offset_ is None else elementwise(partial(floored_log, offset=self.offset_), X)

    def _bridged(self, X: gf.Array) -> tuple[gf.Array, list[str | None]]:
        usual = self._usual(X)
        if self.bridge_ is None:
            return usual, [None] * len(X)
        return Bridge(**self.bridge_).apply(X, usual, self.offset_ is not None, bool(self.n_references))

    def _apply(self, X: gf.Array) -> gf.Array:
        X = self._bridged(X)[0]
        X = self.references_.transform(X) if self.references_ else X
        if self.lows_ is not None:
            X = np.where(np.isnan(X := np.asarray(X)), self.lows_.astype(X.dtype), X)
        return X if self.flat_ is None else np.where(np.isnan(self.flat_), X, self.flat_.astype(X.dtype))

    @property
    def levels_samples(self) -> bool:
        """Whether a difference in overall intensity or depth is removed."""
        return bool(self.normalizer_ or self.references_)

    def units(self) -> gf.Units | None:
        """None unless each value is transformed alone, and then at most shifted by reference genes."""
        if (
            self.bridge_ is None
            or self.normalizer_
            or any(step and step.match_unseen for step in (self.cohorts_, self.batches_))
        ):
            return None
        formula = "value"
        if self.scale_ == "Ct values":
            formula = f"({LAST_CYCLE}-value+ABS({LAST_CYCLE}-value))/2"
        elif self.offset_ is not None:
            formula = f"LN((value+ABS(value))/2+{self.offset_!r})/LN(2)"
        means = self.bridge_["means"].copy()
        if self.references_:
            means[self.references_.references_] = self.references_.levels_
        return gf.Units(formula, means, self.bridge_["variances"])

    def method(self, features: pa.Table | None = None) -> gf.Method:
        if self.scale_ in ("genotypes", "dosages"):
            return gf.Method("")
        actions = ["brought to a log scale and to a common level and spread, cohort by cohort"] * bool(self.cohorts_)
        if is_quantile := isinstance(self.normalizer_, Quantile):
            actions.append("quantile-normalised to the training samples' mean distribution (Bolstad et al. 2003)")
        elif self.normalizer_:
            actions.append("scaled to counts per million")
        actions += ["converted to M-values"] * bool(self.top_) + [f"subtracted from {LAST_CYCLE}"] * (
            self.scale_ == "Ct values"
        )
        actions += [f"transformed as log2(x + {self.offset_:.3g})"] if self.offset_ is not None else []
        if self.references_:
            chosen = gf.feature_table(features, self.n_features_in_).take(self.references_.references_).to_pylist()
            origin = "named beforehand" if self.reference_genes else "the steadiest of the most expressed quarter"
            names = gf.listing((row.get("symbol") or row["feature_id"] for row in chosen), 50)
            actions.append(f"normalised by the mean of the reference genes ({origin}: {names})")
        text = (
            f"{'Measurements' if self.cohorts_ else 'The ' + self.scale_} were "
            f"{', then '.join(actions) or 'used as they were'}."
        )
        if self.lows_ is not None and not np.isnan(self.lows_).all():
            text += " Blank values that were taken to lie below detection got half the feature's least value."
        if removed := " and ".join(
            name for name, step in (("cohorts", self.cohorts_), ("batches", self.batches_)) if step
        ):
            text += f" Differences between {removed} were removed by ComBat (Johnson et al. 2007)."
        return gf.Method(text, (BOLSTAD * is_quantile, JOHNSON * bool(removed)))

    def trace(self, weights: gf.Array) -> gf.Array:
        return self.references_.trace(weights) if self.references_ else weights

    def remarks(self) -> dict[int, str]:
        return self.references_.remarks() if self.references_ else {}

    def screen(self, X: gf.Array) -> list[str | None]:
        X = np.asarray(X)
        reasons: list[str | None] = self.normalizer_.screen(X) if self.normalizer_ else [None] * len(X)
        if self.bridge_ is not None:
            # Negative values are no counts, but may be their logs.
            logs, faults = self._bridged(X)
            if self.references_:
                raw, is_ct = X[:, self.references_.references_], self.scale_ == "Ct values"
                if is_ct:
                    # An undetermined reference was not measured.
                    logs = np.where((raw < LAST_CYCLE).any(axis=1, keepdims=True), logs, np.nan)
                # Other platforms may differ as much as a failure does, but for its zero.
                failures = self.references_.faults(logs, is_ct | (raw == 0).any(axis=1))
                faults = [one or other for one, other in zip(faults, failures, strict=True)]
            found = zip(reasons, faults, np.fmin.reduce(X, axis=1) < 0, strict=True)
            return [bridged if has_negatives else reason or bridged for reason, bridged, has_negatives in found]
        if self.top_:
            lowest, highest = np.fmin.reduce(X, axis=1), np.fmax.reduce(X, axis=1)
            is_off = (lowest < -0.01) | (highest > 1.01 * self.top_) | (highest <= self.top_ / 100)
            return [f"its values are not methylation from 0 to {self.top_:g}" if off else None for off in is_off]
        if self.envelope_ is None:
            return reasons
        envelope = Envelope(**self.envelope_)
        off_scale = f"its values lie outside the training data's {self.scale_}; give them on the same scale"
        pairs = zip(reasons, self._apply(X), strict=True)
        return [reason or (None if envelope.holds(row) else off_scale) for reason, row in pairs]

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        if self.scale_ in ("genotypes", "dosages"):
            return
        actions = []
        if isinstance(self.normalizer_, Quantile):
            actions.append("mapped onto the training set's mean quantiles")
        elif self.normalizer_ is not None:
            actions.append("turned into counts per million")
        if self.top_:
            actions.append("taken to M-values, log2(beta / (1 - beta)), and not normalised")
        if self.scale_ == "Ct values":
            actions.append(f"subtracted from {LAST_CYCLE}, so that higher means more")
        if self.offset_ is not None:
            actions.append(f"taken to log2(x + {self.offset_:.3g})")
        if self.bridge_ is not None:
            actions.append("brought to the training level and scale if it is clearly off them")
        if self.references_:
            names = gf.feature_table(features, self.n_features_in_)["feature_id"]
            actions.append(
                f"levelled by the reference genes {gf.listing(names.take(self.references_.references_).to_pylist())}"
            )
        opening = "The data are" if self.cohorts_ else "The data look like"
        yield gf.Note(f"{opening} {self.scale_}. Each sample is {' and '.join(actions) or 'used as it is'}.")
        if self.lows_ is not None:
            yield gf.Note(
                "Missing values are taken to lie below detection, and get half the feature's least value. If they "
                "are missing at random, give --missing-values random."
            )
        if self.flat_ is not None:
            yield gf.Note(
                "Not considered for the panel, as controls, as a gene's spare probes or by a list: "
                f"{gf.counted(int(np.isfinite(self.flat_).sum()), 'feature')}."
            )
        if isinstance(self.normalizer_, Quantile):
            text = "".join(f"{value!r}\n" for value in self.normalizer_.reference_.tolist())
            yield gf.File("quantiles.txt", "the values that a sample's features take, in their order of size", text)
        yield from self.cohorts_.outputs("cohort", "cohorts") if self.cohorts_ else ()
        yield from self.batches_.outputs() if self.batches_ else ()
