"""A Dataset made ready for fitting."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from ..base.arrays import Array, blocks
from ..base.columns import is_number
from ..base.errors import counted, listing
from ..base.outputs import Note
from ..matrix.protocol import Matrix
from ..outcomes.protocol import Outcome
from .confounding import Confounder
from .roles import Roles


@dataclass(frozen=True)
class Study:
    """The samples that have an outcome, and the features, both in the order of their ids.

    Working in that order is what makes the order of a file irrelevant. `matrix` is a view with every row of the
    Dataset, into which `roles.rows` points. `y`, `sample_ids` and the roles have an entry per record.
    """

    matrix: Matrix
    kind: str
    features: pa.Table
    sample_ids: list[str]
    outcome: Outcome
    y: Array
    roles: Roles
    """Its groups also join repeated samples."""
    role_columns: dict[str, str]
    named_groups: Array | None
    """The groups as the user gave them."""
    split_labels: list[str | None] | None
    unlabelled: Array
    """The Dataset's rows that have no outcome."""
    repeated_ids: list[list[str]]
    batch_check: Confounder | None
    """That of the named batch."""
    confounders: list[Confounder]
    """All that were checked, or for technical measures those that differ with the outcome."""
    preparation: dict[str, Any]
    seed: int
    samples: pa.Table
    """The sample table's rows for the records."""
    left_out: dict[str, int]
    """How many of the Dataset's samples were not used, by the reason."""
    notes: list[Note]

    @property
    def size(self) -> str:
        """As in "79 samples (42 NEG, 37 BCR/ABL)"."""
        name = self.outcome.name
        parts = (
            f"{count:,} with {name} = {label}"
            if is_number(label) or label in ("True", "False")
            else f"{count:,} {label}"
            for label, count in self.outcome.counts(self.y).items()
        )
        counts = listing(parts, 50)
        return counted(len(self.y), "sample") + (f" ({counts})" if counts else "")

    def values(self, records: Array | slice = slice(None)) -> Array:
        """A new matrix of some of the records."""
        return self.matrix.take(self.roles.rows[records]).to_array()

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the ids, the outcome and the values, whatever their order in the file."""
        digest = hashlib.sha256(repr((self.sample_ids, self.features["feature_id"].to_pylist())).encode())
        y = self.y if self.y.dtype.names else self.y.astype("<f8")
        digest.update(repr(self.outcome.labels).encode() + y.tobytes())
        for block in blocks(len(self.y), len(self.features), 1 << 25):
            digest.update(self.values(block).data)
        return digest.hexdigest()
