"""Turns sample columns into a centred, scaled matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, folded, labels_of, looks_numeric, numbers_of
from ..io.codes import USUAL_CODES

UNUSUAL, IMPLAUSIBLE = 3, 12
"""Distances from a covariate's training mean, in standard deviations."""


@dataclass(frozen=True)
class Covariates:
    """The coding learned from training samples. A missing value, or a level never seen, counts as the average."""

    levels: dict[str, list[str] | None]
    """For each column, its levels, or None for a number. The first level has no column of its own."""
    means: Array
    scales: Array

    @classmethod
    def fit(cls, table: pa.Table) -> Covariates:
        levels = {
            name: None if looks_numeric(table[name]) else sorted(set(filter(None, labels_of(table[name], name))))
            for name in table.column_names
        }
        raw = np.ma.masked_invalid(_design(table, levels))
        scales = raw.std(axis=0).filled(0)
        return cls(levels, raw.mean(axis=0).filled(0), np.where(scales > 1e-12, scales, np.inf))

    @property
    def owners(self) -> list[str]:
        """The covariate behind each coded column."""
        owners = []
        for name, levels in self.levels.items():
            n_columns = 1 if levels is None else len(levels[1:])
            owners += [name] * n_columns
        return owners

    def transform(self, table: pa.Table) -> Array | None:
        """The centred, scaled design, or None if it has no columns. A column that the table lacks counts as missing."""
        if not len(self.means):
            return None
        return np.asarray(np.nan_to_num((_design(table, self.levels) - self.means) / self.scales))

    def suspected_codes(self, table: pa.Table, unclear: Mapping[str, list[float]]) -> list[str | None]:
        """For each sample, a number that may stand for a missing value, as a reason for giving it no prediction.

        One new sample's -9 has no column around it to show that it is a code. Neither reading of it is safe. `unclear`
        has the numbers that would have been read as codes among the training values.
        """
        reasons: list[str | None] = [None] * len(table)
        for name, mean, scale in zip(self.owners, self.means, self.scales, strict=True):
            if self.levels[name] is not None or name not in table.column_names:
                continue
            values = numbers_of(table[name], name)
            distances = np.abs(values - mean) / scale
            has_wrong_sign = (values < 0) & (mean > scale) & (distances > UNUSUAL)
            is_far = np.isin(values, USUAL_CODES) & (has_wrong_sign | (distances > IMPLAUSIBLE))
            for row in np.flatnonzero(is_far | np.isin(values, unclear.get(name, []))):
                reasons[row] = (
                    f"its {name} is {values[row]:g}, far from the training values; give --missing {name}="
                    f"{values[row]:g} if that stands for a missing value, or --missing none if it is true"
                )
        return reasons

    def unseen_levels(self, table: pa.Table) -> list[str | None]:
        """For each sample, a level that training never saw, as a reason for giving it no prediction."""
        reasons: list[str | None] = [None] * len(table)
        for name, levels in self.levels.items():
            if levels is not None and name in table.column_names:
                for row, text in enumerate(as_text(table[name])):
                    if text and folded(text) not in map(folded, levels):
                        reasons[row] = f"its {name} is '{text}', which no training sample had"
        return reasons


def _design(table: pa.Table, levels_by_name: dict[str, list[str] | None]) -> Array:
    """A column for each numeric covariate, and an indicator for each level but the first. NaN where it is unknown."""
    columns: list[Any] = []
    for name, levels in levels_by_name.items():
        column = table[name] if name in table.column_names else pa.nulls(len(table))
        if levels is None:
            columns.append(numbers_of(column, name))
        else:
            known = {folded(level): code for code, level in enumerate(levels)}
            codes = np.array([known.get(folded(text or ""), -1) for text in as_text(column)])
            columns += [np.where(codes < 0, np.nan, codes == code) for code in range(1, len(levels))]
    return np.array(columns, float).reshape(len(columns), len(table)).T
