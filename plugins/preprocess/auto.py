"""Brings any kind of expression values to comparable logs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf

from .base import Preprocessor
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


class AutoNormalize(Preprocessor):
    """Detects the training data's scale (`scale_`), takes logs if it is linear, and normalises between samples.

    That reads all of a sample's features. Given `n_references`, it reads only that many reference genes (0 for none),
    as a targeted assay must. Genotypes and dosages pass through.
    """

    takes_genotypes = True

    def __init__(self, n_references: int | None = None) -> None:
        self.n_references = n_references

    def _learn(self, X: gf.Array) -> None:
        self.scale_ = gf.detect_scale(X)
        self.normalizer_: Quantile | CountsPerMillion | None = None
        self.offset_: float | None = None
        self.references_: ReferenceGenes | None = None
        self.envelope_: dict[str, Any] | None = None
        if self.scale_ in ("genotypes", "dosages"):
            return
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
        if self.n_references and X.shape[1] >= FEWEST_FOR_DEPTH:
            self.references_ = ReferenceGenes(self.n_references).fit(self._apply(X))
        if not isinstance(self.normalizer_, Quantile):
            self.envelope_ = Envelope.of(self._apply(X))._asdict()

    @property
    def reads_whole_sample(self) -> bool:
        return self.normalizer_ is not None

    def _apply(self, X: gf.Array) -> gf.Array:
        X = self.normalizer_.transform(X) if self.normalizer_ else X
        X = X if self.offset_ is None else floored_log(X, self.offset_)
        return self.references_.transform(X) if self.references_ else X

    def trace(self, weights: gf.Array) -> gf.Array:
        return self.references_.trace(weights) if self.references_ else weights

    def remarks(self) -> dict[int, str]:
        return self.references_.remarks() if self.references_ else {}

    def screen(self, X: gf.Array) -> list[str | None]:
        reasons: list[str | None] = self.normalizer_.screen(X) if self.normalizer_ else [None] * len(X)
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
        if self.references_:
            names = gf.feature_table(features, self.n_features_in_)["feature_id"]
            actions.append(
                f"levelled by the reference genes {gf.listing(names.take(self.references_.references_).to_pylist())}"
            )
        yield gf.Note(f"The data look like {self.scale_}. Each sample is {' and '.join(actions) or 'used as it is'}.")
