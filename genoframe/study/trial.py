"""The records behind a study's samples, and what a fit may see of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from ..base.arrays import Array
from ..base.columns import as_text
from ..data.pedigree import Pedigree
from ..learn.records import Kin, Records
from ..matrix.protocol import Matrix
from ..stats.adjustment import adjust, indicators, replicated_weights
from ..stats.environment_scales import on_one_scale
from .covariates import Covariates
from .incomplete import are_worth_fitting, completeness, design_of, empty_cells


class Means(NamedTuple):
    values: Array
    """A column for each target, net of environments and of the records' own covariates."""
    precisions: Array


@dataclass(frozen=True)
class Trial:
    """The records, such as plots or lactations, behind a study's samples. Arrays and tables have a row for each."""

    ids: Array
    entries: Array
    """The position in the study, or -1 for an individual who has no genotypes."""
    values: Array
    """A column for each target, with NaN."""
    weights: Array
    environments: Array | None
    own: pa.Table
    """The covariates that belong to an individual."""
    varying: pa.Table
    """The covariates that differ between an individual's records."""
    random: dict[str, Array]
    periods: Array | None
    groupings: list[Array]
    """Labels, such as the family, by which the ungenotyped are held out with the genotyped."""
    pedigree: Pedigree | None = None
    relatives: dict[str, int] = field(default_factory=dict)
    """The matrix rows of the genotyped individuals who have no record."""
    tested: Array | None = None
    """For a record that stands for a genotyped parent, and has that parent's entry, the parent's id; otherwise ""."""
    are_hybrids: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def has_repeats(self) -> bool:
        return len(np.unique(self.ids)) < len(self)

    @property
    def is_uneven(self) -> bool:
        """Whether individuals' means differ in precision, even if no weights were given."""
        return self.has_repeats or self.tested is not None or bool(empty_cells(self.own))

    @property
    def of_progeny(self) -> Array:
        """A mask of the records that stand for a parent."""
        return np.zeros(len(self), bool) if self.tested is None else np.asarray(self.tested != "")

    @cached_property
    def comparable(self) -> Array:
        """The values, with every environment's on one scale."""
        if self.environments is None:
            return self.values
        return np.column_stack([on_one_scale(y, self.environments) for y in self.values.T])

    @cached_property
    def precisions(self) -> Array:
        """The weights, lowered where a covariate is empty."""
        columns = {name: table[name] for table in (self.own, self.varying) for name in table.column_names}
        if (shares := completeness(self.comparable, pa.table(columns), self.environments)) is None:
            return self.weights
        # What is unknown of an individual is the same error in all its records, and does not average out.
        owners = np.unique(self.ids, return_inverse=True)[1]
        is_shared = np.any([np.zeros(len(self), bool), *empty_cells(self.own).values()], axis=0)
        counts = np.where(is_shared, np.bincount(owners)[owners], 1)
        return np.asarray(self.weights / (1 + counts * (1 / shares - 1)))

    def take(self, rows: Array, homes: Array | None = None) -> Trial:
        """Some records. With `homes`, each passes to the individual who has the record of that position."""
        homes = rows if homes is None else homes
        return replace(
            self,
            ids=self.ids[homes],
            entries=self.entries[homes],
            values=self.values[rows],
            weights=self.weights[rows],
            environments=None if self.environments is None else self.environments[rows],
            own=self.own.take(homes) if self.own.num_columns else self.own,
            varying=self.varying.take(rows) if self.varying.num_columns else self.varying,
            random={name: codes[rows] for name, codes in self.random.items()},
            periods=None if self.periods is None else self.periods[rows],
            groupings=[labels[homes] for labels in self.groupings],
            tested=None if self.tested is None else self.tested[homes],
        )

    def permuted(self, donors: Array) -> Trial:
        """The trial in which each entry has the records of its donor, for a permutation test."""
        order = np.argsort(self.entries, kind="stable")
        others, *owned = np.split(order, np.searchsorted(self.entries[order], np.arange(len(donors))))
        homes = [np.resize(own, len(owned[donor])) for own, donor in zip(owned, donors, strict=True)]
        return self.take(
            np.concatenate([others, *(owned[donor] for donor in donors)]), np.concatenate([others, *homes])
        )

    def training(self, train: Array) -> Trial:
        """What a fit to those entries may see: nothing later than they are, and nothing of a group that is held out."""
        is_own, is_other = np.isin(self.entries, train), self.entries < 0
        is_held = ~is_own & ~is_other
        for labels in self.groupings:
            held_out_groups = np.setdiff1d(labels[is_held], [*np.unique(labels[is_own]), ""])
            is_other &= ~np.isin(labels, held_out_groups)
        kept = is_own | is_other
        if self.periods is not None:
            firsts = self.first_periods
            later = firsts[firsts > firsts[train].max()]
            if len(later):
                kept &= self.periods < later.min()
        return self.take(np.flatnonzero(kept))

    @property
    def first_periods(self) -> Array:
        """For each entry, the earliest period in which it has a record."""
        assert self.periods is not None
        firsts, is_entry = np.full(self.entries.max() + 1, self.periods.max()), self.entries >= 0
        np.minimum.at(firsts, self.entries[is_entry], self.periods[is_entry])
        return firsts

    @property
    def nuisance(self) -> Any:
        """The sparse design of the environments and the varying covariates."""
        parts = [sparse.csr_array((len(self), 0))]
        if self.environments is not None:
            parts.append(indicators(self.environments))
        parts += [design_of(self.varying[name], name) for name in self.varying.column_names]
        return sparse.hstack(parts, "csr")

    def means(self, owners: Array, count: int) -> Means:
        """The adjusted means of `count` owners. A record whose owner is -1 only helps to estimate the environments."""
        nuisance = self.nuisance
        covariates = self._coded(Covariates.fit(self.own))
        parts = []
        holders = self.ids if self.tested is None else np.where(self.of_progeny, self.tested, self.ids)
        # A parent passes on half of its value.
        scales = 1 + (np.bincount(owners + 1, self.of_progeny, count + 1) > 0)
        for y in self.comparable.T:
            known = ~np.isnan(y)
            if not known.any():
                parts.append((np.full(count, np.nan), np.zeros(count)))
                continue
            y, ids, fixed = y[known], holders[known], (nuisance[known], covariates[known])
            places = None if self.environments is None else self.environments[known]
            weights = replicated_weights(y, ids, self.precisions[known], *fixed, places)
            means, precisions = adjust(y, ids, weights, *fixed).means(owners[known] + 1, weights, count + 1)
            if self.tested is not None:
                means, precisions = y.mean() + scales * (means - y.mean()), precisions / scales**2
            parts.append((means[1:], precisions[1:]))
        values, precisions = np.transpose(parts, (1, 2, 0))
        return Means(values, precisions.max(axis=1))

    def _coded(self, coding: Covariates) -> Array:
        """The individuals' own covariates as numbers, with a row for each record."""
        coded = coding.transform(self.own) if self.own.num_columns else None
        return np.empty((len(self), 0)) if coded is None else coded

    def records(self, owners: Array, ids: list[str], coding: Covariates, matrix: Matrix) -> Records:
        """The keyword for a fit to the samples `ids`, into which `owners` point."""
        owners = np.where(self.of_progeny, -1, owners)
        others, places = np.unique(self.ids[owners < 0], return_inverse=True)
        individuals = owners.copy()
        individuals[owners < 0] = len(ids) + places
        nuisance = [self.nuisance]
        for name, levels in coding.levels.items():
            # A herd in which none is genotyped still has an effect.
            if levels is not None:
                texts = np.array([text or "" for text in as_text(self.own[name])])
                nuisance.append(indicators(np.r_[[""], np.where(np.isin(texts, levels), "", texts)])[1:, 1:])
        kin = None
        if pedigree := self.pedigree:
            X = matrix.take(np.array([*self.relatives.values()], np.intp)).to_array()
            kin = Kin(pedigree, pedigree.positions([*ids, *self.relatives]), X, pedigree.positions(others.tolist()))
        y = self.comparable[:, 0] if self.values.shape[1] == 1 else self.comparable
        fixed = self._coded(coding), sparse.hstack(nuisance, "csr")
        records = Records(
            len(ids), individuals, y, self.precisions, *fixed, self.environments, self.random, kin, self.are_hybrids
        )
        if self.has_repeats:
            return records
        is_kept = are_worth_fitting(self.precisions / self.weights)
        return records if is_kept.all() else records.where(is_kept)
