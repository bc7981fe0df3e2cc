"""Brings any kind of expression values to comparable logs."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa

import genoframe as gf

from .base import LINEAR, Preprocessor, without_gaps
from .bridge import Bridge
from .combat import ComBat
from .envelope import Envelope
from .quantile import Quantile
from .references import ReferenceGenes
from .values import CountsPerMillion, floored_log

# With fewer features, real differences between samples would shift the ranks of the others.
FEWEST_FOR_QUANTILES = 1000
FEWEST_FOR_DEPTH = 50


def _noise_floor(X: gf.Array) -> float:
    """The level below which ratios of intensities are noise."""
    values = gf.sample_values(X)
    negative = values[values < 0]
    if len(negative) > 0.01 * len(values):
        return float(-np.median(negative))
    return float(np.quantile(values[values > 0], 0.1))


def _logs(X: gf.Array) -> gf.Array:
    """One cohort on a log scale, by its own kind of values."""
    scale = gf.detect_scale(X)
    return floored_log(X, 1.0 if scale == "counts" else _noise_floor(X)) if scale in LINEAR else X


def _on_one_scale(X: gf.Array, cohort: gf.Array) -> gf.Array:
    """Each cohort's logs, with no missing values, at the level and the spread of the middle one's."""
    parts = [without_gaps(_logs(X[cohort == code])) for code in np.unique(cohort)]
    levels, spreads = np.array([(part.mean(), np.median(part.std(axis=1)) or part.std() or 1) for part in parts]).T
    pooled = np.empty_like(X)
    for code, part, level, spread in zip(np.unique(cohort), parts, levels, spreads, strict=True):
        pooled[cohort == code] = (part - level) * (np.median(spreads) / spread) + np.median(levels)
    return pooled


class AutoNormalize(Preprocessor):
    """Detects the training data's scale (`scale_`), takes logs if it is linear, and normalises between samples.

    That reads all of a sample's features. Given `n_references`, it reads only that many reference genes (0 for none),
    as a targeted assay must. Given `cohort` or `batch`, it then removes their differences. Genotypes and dosages pass
    through.
    """

    takes_genotypes = True
    needs_batch = False
    state_version = 2

    def __init__(self, n_references: int | None = None) -> None:
        self.n_references = n_references

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 refused what `bridge_` mends, by its `envelope_`, and knew no cohorts or batches."""
        if state is not None:
            state.update(bridge_=None, cohorts_=None, batches_=None)

    def fit(self, X: Any, y: Any = None, cohort: Any = None, batch: Any = None) -> Self:
        X = self.training_input(X)
        self.scale_ = gf.detect_scale(X)
        self.normalizer_: Quantile | CountsPerMillion | None = None
        self.offset_: float | None = None
        self.references_: ReferenceGenes | None = None
        self.envelope_: dict[str, Any] | None = None
        self.bridge_: dict[str, Any] | None = None
        self.cohorts_: ComBat | None = None
        self.batches_: ComBat | None = None
        if self.scale_ in ("genotypes", "dosages"):
            return self
        if is_pooled := cohort is not None and len(np.unique(cohort)) > 1:
            self._learn_pooled(_on_one_scale(X, np.asarray(cohort)))
        else:
            self._learn(X)
        if self.n_references and X.shape[1] >= FEWEST_FOR_DEPTH:
            self.references_ = ReferenceGenes(self.n_references).fit(self._apply(X))
        if is_pooled:
            self.cohorts_ = ComBat(match_unseen=self.n_references is None).fit(self._apply(X), y, cohort)
        if batch is not None and not (is_pooled and np.array_equal(batch, cohort)):
            self.batches_ = ComBat(match_unseen=self.n_references is None).fit(self.transform(X, cohort), y, batch)
        return self

    def _learn(self, X: gf.Array) -> None:
        if self.n_references is None and X.shape[1] >= FEWEST_FOR_QUANTILES:
            self.normalizer_ = Quantile().fit(X)
        elif self.n_references is None and self.scale_ == "counts" and X.shape[1] >= FEWEST_FOR_DEPTH:
            self.normalizer_ = CountsPerMillion().fit(X)
        if self.scale_ == "linear intensities":
            self.offset_ = _noise_floor(X)
        elif self.scale_ == "counts":
            # One read of a typical library, in the normaliser's unit.
            depth = max(1.0, float(np.median(np.nansum(X, axis=1))))
            self.offset_ = 1e6 / depth if isinstance(self.normalizer_, CountsPerMillion) else 1.0
        if not isinstance(self.normalizer_, Quantile):
            self.bridge_ = Bridge.of(self._usual(X), pooled=False)._asdict()

    def _learn_pooled(self, logs: gf.Array) -> None:
        self.scale_ = "several cohorts"
        if self.n_references is None and logs.shape[1] >= FEWEST_FOR_QUANTILES:
            self.normalizer_ = Quantile().fit(logs)
            # The cohorts share no one profile for a sample to be unlike.
            self.normalizer_.likeness_, self.normalizer_.ratios_ = 0.0, None
        else:
            self.bridge_ = Bridge.of(logs, pooled=True)._asdict()

    @property
    def label_free(self) -> bool:  # type: ignore[override]
        return all(step.label_free for name in ("cohorts_", "batches_") if (step := getattr(self, name, None)))

    @property
    def reads_whole_sample(self) -> bool:
        return self.normalizer_ is not None or (self.bridge_ is not None and self.n_references is None)

    @property
    def wants_inputs_only(self) -> bool:
        return self.bridge_ is not None and self.n_references is not None

    def transform(self, X: Any, cohort: Any = None, batch: Any = None) -> gf.Array:
        X = self._apply(self.new_input(X))
        X = self.cohorts_.transform(X, cohort) if self.cohorts_ else X
        return self.batches_.transform(X, batch) if self.batches_ else X

    def _usual(self, X: gf.Array) -> gf.Array:
        X = self.normalizer_.transform(X) if self.normalizer_ else X
        return X if self.offset_ is None else floored_log(X, self.offset_)

    def _bridged(self, X: gf.Array) -> tuple[gf.Array, list[str | None]]:
        usual = self._usual(X)
        if self.bridge_ is None:
            return usual, [None] * len(X)
        return Bridge(**self.bridge_).apply(X, usual, self.offset_ is not None, bool(self.n_references))

    def _apply(self, X: gf.Array) -> gf.Array:
        X = self._bridged(X)[0]
        return self.references_.transform(X) if self.references_ else X

    def trace(self, weights: gf.Array) -> gf.Array:
        return self.references_.trace(weights) if self.references_ else weights

    def remarks(self) -> dict[int, str]:
        return self.references_.remarks() if self.references_ else {}

    def screen(self, X: gf.Array) -> list[str | None]:
        reasons: list[str | None] = self.normalizer_.screen(X) if self.normalizer_ else [None] * len(X)
        if self.bridge_ is not None:
            # Negative values are no counts, but may be their logs.
            found = zip(reasons, self._bridged(X)[1], np.fmin.reduce(X, axis=1) < 0, strict=True)
            return [bridged if has_negatives else reason or bridged for reason, bridged, has_negatives in found]
        if self.envelope_ is None:
            return reasons
        envelope = Envelope(**self.envelope_)
        off_scale = f"its values lie outside the training data's {self.scale_}; give them on the same scale"
        pairs = zip(reasons, self._apply(X), strict=True)
        return [reason or (None if envelope.holds(row) else off_scale) for reason, row in pairs]

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        if self.scale_ == "genotypes":
            return
        actions = []
        if isinstance(self.normalizer_, Quantile):
            actions.append("mapped onto the training set's mean quantiles")
        elif self.normalizer_ is not None:
            actions.append("turned into counts per million")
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
        yield from self.cohorts_.outputs("cohort", "cohorts") if self.cohorts_ else ()
        yield from self.batches_.outputs() if self.batches_ else ()
