"""Quantile normalisation, frozen on the training set."""

from functools import cache, partial
from typing import Any

import numpy as np

import genoframe as gf

from ..shared.scales import LINEAR
from . import _ranks
from .base import Preprocessor, mean_imputed
from .profile_check import Ratios, typical_likeness, unlike
from .ranks import Mapped, ranking_of

SKETCH_POINTS = 8
FEWEST_FEATURES = 200


class Quantile(gf.Deferring, Preprocessor):
    """Quantile normalisation to the mean distribution of the training samples.

    Each sample is mapped by its own ranks, so other new samples do not affect it. Tied values share the mean of their
    quantiles, but ties at a sample's minimum, which mean "not detected", all get the lowest. A sample that lacks some
    features is mapped onto the distribution that the features it has took in training.

    Attributes
    ----------
    reference_ : ndarray of shape (n_features,)
        The reference distribution, ascending.
    owners_ : ndarray of shape (8 * n_features,)
        For each entry of `reference_`, eight features whose training values lie there. It serves incomplete samples.
    profile_ : ndarray of shape (n_features,)
        Each feature's typical normalised value, with which new samples are compared.

    Examples
    --------
    >>> quantile = gf.create("quantile").fit([[1.0, 2.0, 6.0], [3.0, 8.0, 4.0]])
    >>> quantile.transform([[500.0, 10.0, 70.0]]).tolist()
    [[7.0, 2.0, 3.0]]
    """

    reads_whole_sample = True
    takes_matrix = True
    state_version = 2

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 did not tell intensities from ratios, and compared linear profiles as they were."""
        if state is not None:
            state.update(ratios_=None, floor_=None)

    def _learn(self, X: Any) -> None:
        filled = gf.as_matrix(X)
        ranking, rows = ranking_of(filled)
        if ranking.has_missing[rows].any():
            filled = gf.as_matrix(mean_imputed(np.asarray(X)))
            self.reference_ = np.sort(filled.to_array()).mean(axis=0, dtype=float)
        else:
            self.reference_ = ranking.mean_ordered(rows)
        # A few dozen samples are enough to sketch each feature's range. Most folds never ask for that.
        some = filled.take(slice(None, None, max(1, len(X) // 24)))
        # A step that referred to itself would keep its fold's samples until the next search for cycles.
        twin = Quantile()
        twin.reference_ = self.reference_
        sketch = cache(partial(twin._sketch, some))
        for name in ("owners_", "floor_", "profile_", "likeness_", "ratios_"):
            self.defer(name, partial(lambda name: sketch()[name], name))

    def _sketch(self, some: gf.Matrix) -> dict[str, Any]:
        """The deferred fitted attributes by name, from some of the training samples."""
        raw, mapped = some.to_array(), np.asarray(self._apply(some))
        points = ((np.arange(SKETCH_POINTS) + 0.5) * len(mapped) / SKETCH_POINTS).astype(int)
        owners = np.argsort(np.sort(mapped, axis=0)[points], axis=None) % mapped.shape[1]
        # On a linear scale, a few highly expressed genes would decide whether two profiles are alike.
        is_linear = gf.detect_scale(raw) in LINEAR and (self.reference_ > 0).any()
        self.floor_ = float(np.quantile(self.reference_[self.reference_ > 0], 0.1)) if is_linear else None
        mapped = self._comparable(mapped)
        profile, ratios = mapped.mean(axis=0), Ratios.of(raw, mapped)
        return {
            "owners_": owners.astype(np.int32),
            "floor_": self.floor_,
            "profile_": profile,
            "likeness_": typical_likeness(mapped, profile),
            "ratios_": ratios and ratios._asdict(),
        }

    def _comparable(self, mapped: gf.Array) -> gf.Array:
        """Normalised values on the scale on which profiles are compared: as logarithms, if they are linear."""
        return mapped if self.floor_ is None else np.asarray(np.log2(np.maximum(mapped, self.floor_)))

    def _apply(self, X: Any) -> Any:
        ranking, rows = ranking_of(gf.as_matrix(X))
        mapped, incomplete = Mapped(ranking, rows, self.reference_), np.flatnonzero(ranking.has_missing[rows])
        if isinstance(X, gf.Matrix) and not len(incomplete):
            return mapped
        values = mapped.to_array()
        if len(incomplete):
            # The kernel checks no bounds, and a stored model may be damaged.
            owners, width = np.ascontiguousarray(self.owners_, np.int32), X.shape[1]
            if len(self.reference_) != width or not 0 <= owners.min() <= owners.max() < width <= len(owners):
                raise gf.GenoframeError("The stored quantiles are damaged. Use another copy of the model.")
            for row, known in zip(incomplete, ~np.isnan(np.ascontiguousarray(X[incomplete])), strict=True):
                codes = ranking.codes[rows[row]]
                _ranks.map_incomplete(codes, known.view(np.uint8), ranking.ties, owners, self.reference_, values[row])
        return values

    def screen(self, X: gf.Array) -> list[str | None]:
        X = np.asarray(X)
        return [self._objection(raw, mapped) for raw, mapped in zip(X, self._comparable(self._apply(X)), strict=True)]

    def _objection(self, raw: gf.Array, mapped: gf.Array) -> str | None:
        known = ~np.isnan(raw)
        needed = min(FEWEST_FEATURES, (len(raw) + 1) // 2)
        if known.sum() < needed:
            return (
                f"normalisation needs {needed} of the model's features and it has {known.sum()}; "
                "for a small assay, train with --panel"
            )
        if raw[known].min() == raw[known].max():
            return "all its values are equal"
        return unlike(raw, mapped, self.profile_, self.likeness_, self.ratios_)
