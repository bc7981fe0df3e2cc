"""Keeps fitted label-free steps, so that permutations and compared recipes need not fit them again."""

from collections import OrderedDict
from collections.abc import Hashable
from pickle import PicklingError
from threading import Lock
from typing import Any, NamedTuple

import joblib
import numpy as np
import pyarrow as pa

from ..base.arrays import Array

MOST_BYTES = 256 << 20
BYTES_PER_FEATURE = 100
"""A rough size of a fitted step's state."""


class FittedTransformer(NamedTuple):
    """A fitted step, and what it gives the next."""

    step: Any
    fill: Array | None
    X: Any
    features: pa.Table
    column_map: str

    @property
    def nbytes(self) -> int:
        return BYTES_PER_FEATURE * len(self.features) + (self.X.nbytes if isinstance(self.X, np.ndarray) else 0)


class Memo:
    """A cache of fitted transformers. Beyond `MOST_BYTES`, the least recently used are dropped."""

    def __init__(self) -> None:
        self._transformers, self._lock = OrderedDict[Hashable, FittedTransformer](), Lock()

    @staticmethod
    def key(before: Hashable, step: Any) -> tuple[Any, ...] | None:
        """The key of an unfitted step that follows the key `before`. None if that is None, or if hashing fails."""
        try:
            return (before, type(step), str(joblib.hash(step.get_params(deep=False)))) if before else None
        except (PicklingError, TypeError, AttributeError):
            # These are the ways in which pickle refuses a value.
            return None

    def get(self, key: Hashable) -> FittedTransformer | None:
        with self._lock:
            if key in self._transformers:
                self._transformers.move_to_end(key)
            return self._transformers.get(key)

    def put(self, key: Hashable, fitted: FittedTransformer) -> None:
        with self._lock:
            self._transformers[key] = fitted
            while sum(one.nbytes for one in self._transformers.values()) > MOST_BYTES:
                self._transformers.popitem(last=False)
