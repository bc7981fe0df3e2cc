"""Long reports, with a row for each sample and feature or finer still, of which only a few columns are wanted.

They run to many gigabytes, so they are read a block at a time, and of each row only codes and numbers are kept.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Levels, parse_numbers, spread, stripped

from .layout import Body
from .matrices import column_blocks, decimal_of


@dataclass
class Report:
    """A long table in a text or a Parquet file."""

    header: Body
    blocks: Callable[[Sequence[int]], Iterable[list[pa.Array]]]
    """Gives those columns, some rows at a time."""
    decimal: str | None = None

    @classmethod
    def of_text(cls, body: Body, decimal: str | None) -> "Report":
        return cls(body, lambda wanted: column_blocks(body, wanted), decimal)

    @classmethod
    def of_parquet(cls, file: Any) -> "Report":
        names = file.schema_arrow.names

        def blocks(wanted: Sequence[int]) -> Iterator[list[pa.Array]]:
            for batch in file.iter_batches(columns=[names[j] for j in wanted]):
                yield [batch.column(names[j]) for j in wanted]

        return cls(Body(names, lambda: iter(()), "\t"), blocks, ".")

    def present(self, *names: str) -> list[int]:
        """The positions of the columns `names`, leaving out any that the report lacks."""
        return [j for j in map(self.header.column, names) if j is not None]

    def read(self, samples: "Key", features: "Key", numbers: Sequence[int]) -> dict[int, gf.Array]:
        """Go through the rows once, filling in the two keys. Returns the columns of `numbers`."""
        wanted = sorted({*samples.columns, *samples.about, *features.columns, *features.about, *numbers})
        parts: dict[int, list[gf.Array]] = {j: [] for j in numbers}
        n_rows = 0
        for block in self.blocks(wanted):
            cells = dict(zip(wanted, block, strict=True))
            samples.add(cells)
            features.add(cells)
            for j, arrays in parts.items():
                arrays.append(self._numbers(j, cells[j], n_rows))
            n_rows += len(block[0])
        if not n_rows:
            raise gf.GenoframeError("It has a header but no values. If it is cut short, copy or export it again.")
        return {j: np.concatenate(arrays) for j, arrays in parts.items()}

    def _numbers(self, column: int, cells: pa.Array, n_above: int) -> gf.Array:
        """One block of a column, as numbers. `n_above` counts the rows before the block, for the error."""
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            return np.asarray(cells.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False))
        cells = cells.cast(pa.string())
        self.decimal = self.decimal or decimal_of(self.header, cells)
        values, words = parse_numbers(cells, self.decimal)
        if words.any():
            # A flag, such as that of decoys, counts as 0 or 1.
            flags = pc.index_in(pc.utf8_lower(stripped(cells)), pa.array(["false", "true"]))
            values = np.where(words, flags.to_numpy(zero_copy_only=False), values).astype(np.float32)
            words = words & np.isnan(values)
            if words.any():
                row = int(words.argmax())
                raise gf.GenoframeError(
                    f"Row {n_above + row + 1:,} below the header has '{cells[row].as_py()[:40]}' in the column "
                    f"'{self.header.names[column]}', where a number belongs. Correct it or write NA; for another "
                    "decimal mark, give --decimal."
                )
        return values

    def matrix(self, samples: "Key", features: "Key", values: gf.Array, kept: gf.Array, column: int) -> gf.Array:
        """Samples by features, from the `kept` rows that have a value. Rows for one pair must agree in it.

        The keys are cut down to the features that have a value, and the samples that had one before `kept` applied.
        """
        is_whole = samples.is_named() & features.is_named() & ~np.isnan(values)
        kept = kept & is_whole
        rows = samples.keep(is_whole)[kept]
        columns = features.keep(kept)[kept]
        values = values[kept]
        places = rows.astype(np.int64) * len(features.ids) + columns
        _, firsts, owners = np.unique(places, return_index=True, return_inverse=True)
        differs = values != values[firsts][owners]
        if differs.any():
            row = int(differs.argmax())
            raise gf.GenoframeError(
                f"It gives '{features.ids[columns[row]]}' in '{samples.ids[rows[row]]}' more than one "
                f"{self.header.names[column]}: {values[firsts[owners[row]]]:g} and {values[row]:g}. If it was put "
                "together from several files, keep each sample in one of them."
            )
        return spread(rows[firsts], columns[firsts], values[firsts], (samples.ids, features.ids), np.nan)


@dataclass
class Key:
    """The samples or the features of a report: the distinct texts in some columns, in order of first appearance."""

    columns: Sequence[int]
    about: Sequence[int] = ()
    """Columns that describe them, of which each one's first row is kept."""
    _levels: Levels = field(default_factory=Levels)
    _codes: list[gf.Array] = field(default_factory=list)
    _facts: list[dict[int, pa.Array]] = field(default_factory=list)
    _is_kept: gf.Array = field(init=False)

    def add(self, cells: dict[int, pa.Array]) -> None:
        """Take in a block of rows: each row's code, and the descriptions of the ids that are new."""
        n_known = len(self._levels.known)
        parts = [pc.utf8_trim_whitespace(cells[j].cast(pa.string()).fill_null("")) for j in self.columns]
        codes = self._levels.codes(pc.binary_join_element_wise(*parts, " ") if len(parts) > 1 else parts[0])
        self._codes.append(codes)
        new = np.flatnonzero(codes >= n_known)
        firsts = new[np.unique(codes[new], return_index=True)[1]]
        self._facts.append({j: cells[j].take(firsts).cast(pa.string()) for j in (*self.columns, *self.about)})

    def is_named(self) -> gf.Array:
        """Which rows have an id."""
        return np.asarray(pc.not_equal(self._levels.known, "").take(np.concatenate(self._codes)))

    def keep(self, rows: gf.Array) -> gf.Array:
        """Keep the ids of the rows in a mask. Returns each such row's position among them."""
        codes = np.concatenate(self._codes)
        self._is_kept = np.bincount(codes[rows], minlength=len(self._levels.known)) > 0
        return np.asarray((np.cumsum(self._is_kept) - 1)[codes])

    @property
    def ids(self) -> pa.Array:
        return stripped(self._levels.known.filter(self._is_kept))

    def fact(self, column: int) -> pa.Array:
        """The text of one of its columns for each id."""
        return stripped(pa.concat_arrays([part[column] for part in self._facts]).filter(self._is_kept).fill_null(""))
