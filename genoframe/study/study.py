"""A Dataset made ready for fitting."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..assays.protocol import Assay
from ..base.arrays import Array, blocks
from ..base.columns import is_number
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..data.origin import Origin
from ..learn.memo import Memo
from ..matrix.dense import DenseMatrix
from ..matrix.packed import STREAMED_BYTES, PackedMatrix
from ..matrix.protocol import Matrix
from ..outcomes.protocol import Outcome
from .confounding import Confounder
from .roles import Roles
from .trial import Trial


@dataclass(frozen=True)
class Study:
    """The samples that have an outcome, and the features, both in the order of their ids.

    Working in that order is what makes the order of a file irrelevant. `matrix` is a view with every row of the
    Dataset, into which `roles.rows` points. `y`, `sample_ids` and the roles have an entry per record.
    """

    matrix: Matrix
    assay: Assay
    """Not fitted."""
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
    """The named batch's association with the outcome."""
    confounders: list[Confounder]
    """All that were checked, or for technical measures those that differ with the outcome."""
    preparation: dict[str, Any]
    seed: int
    samples: pa.Table
    """The sample table's rows for the records."""
    left_out: dict[str, int]
    """How many of the Dataset's samples were not used, by the reason."""
    notes: list[Note]
    origin: Origin = field(default_factory=Origin)
    """The Dataset's origin, with the files and the decisions of the checks too."""
    trial: Trial | None = None
    """The records that `y` sums up, if there are any."""
    is_within: bool = False
    """Whether it is the ranking within families that is asked for."""
    is_sparse: bool = False
    """Whether entries are to be predicted in their own environments, in which others have been trained on."""

    @property
    def size(self) -> str:
        """The number of samples and of each class, as in "79 samples (42 NEG, 37 BCR/ABL)"."""
        parts = []
        for label, count in self.outcome.counts(self.y).items():
            is_bare = is_number(label) or label in ("True", "False")
            parts.append(f"{count:,} with {self.outcome.name} = {label}" if is_bare else f"{count:,} {label}")
        counts = listing(parts, 50)
        return counted(len(self.y), "sample") + (f" ({counts})" if counts else "")

    @property
    def is_of_breeding(self) -> bool:
        """Whether it ranks individuals for selection: it has genotypes, and a quantitative trait or a trial."""
        has_trial_design = self.is_within or self.trial is not None
        return self.assay.is_heritable and (self.outcome.is_quantity or has_trial_design)

    def values(self, records: Array | slice = slice(None)) -> Array:
        """A new array of some of the records."""
        return self.view(records).to_array()

    def view(self, records: Array | slice = slice(None)) -> Matrix:
        """Some of the records as a Matrix. What rests on one sample, or one pair, is shared between all such views."""
        whole, places = self._individuals
        return whole.take(places[records])

    @cached_property
    def _individuals(self) -> tuple[Matrix, Array]:
        """The matrix of the study's individuals, in the order of the ids, and each record's row in it."""
        _, firsts, places = np.unique(self.sample_ids, return_index=True, return_inverse=True)
        whole = self.matrix.take(self.roles.rows[firsts])
        if whole.holds_calls and whole.size // 4 < STREAMED_BYTES:
            whole = PackedMatrix.of([whole], *whole.shape)
        elif whole.by_column and not whole.holds_calls:
            # Folds are sets of rows.
            whole = DenseMatrix(whole.to_array())
        return whole.sharing(), places

    @cached_property
    def memo(self) -> Memo:
        """The label-free steps that have been fitted to each training set."""
        return Memo()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_individuals", "memo")}

    def by_environment(self, is_sparse: bool = False) -> Study:
        """The study with an entry for each individual in each of its environments."""
        trial = self.trial
        assert trial
        assert trial.environments is not None
        names, codes = np.unique(trial.environments, return_inverse=True)
        if len(names) < 2:
            raise GenoframeError("There is only one environment, so none can be held out.")
        is_entry = trial.entries >= 0
        # A cell is one individual in one environment.
        cell_of_record = trial.entries * len(names) + codes
        entries = trial.entries.copy()
        cells, entries[is_entry] = np.unique(cell_of_record[is_entry], return_inverse=True)
        trial = replace(trial, entries=entries, groupings=[trial.environments])
        owners = cells // len(names)
        means = trial.means(entries, len(cells)).values
        roles = replace(
            self.roles.take(owners), groups=self.roles.units[owners], environments=names[cells % len(names)]
        )
        if trial.periods is not None:
            starts = np.full(len(names), trial.periods.max())
            np.minimum.at(starts, codes, trial.periods)
            trial = replace(trial, periods=starts[codes])
            roles = replace(roles, periods=trial.first_periods)
        if roles.weights is not None:
            roles = replace(roles, weights=np.bincount(entries[is_entry], trial.weights[is_entry]))
        return replace(
            self,
            sample_ids=[self.sample_ids[owner] for owner in owners],
            y=self.encoded(means),
            roles=roles,
            named_groups=None,
            confounders=[replace(one, values=one.values[owners], is_held_out=False) for one in self.confounders],
            samples=self.samples.take(owners),
            trial=trial,
            is_sparse=is_sparse,
        )

    def encoded(self, means: Array) -> Array:
        """`y`, from a column of numbers for each of the outcome's."""
        return self.outcome.encode(pa.table(dict(zip(self.outcome.columns, means.T, strict=True))))[0]

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the ids, the outcome and the values, whatever their order in the file."""
        digest = hashlib.sha256(repr((self.sample_ids, self.features["feature_id"].to_pylist())).encode())
        y = self.y if self.y.dtype.names else self.y.astype("<f8")
        digest.update(repr(self.outcome.labels).encode() + y.tobytes())
        whole = self._individuals[0]
        n_samples, n_features = whole.shape
        if whole.holds_calls:
            for columns in blocks(n_features, n_samples):
                digest.update(np.ascontiguousarray(whole.packed(columns)).data)
        else:
            for rows in blocks(n_samples, n_features):
                digest.update(np.ascontiguousarray(whole[rows]).data)
        return digest.hexdigest()
