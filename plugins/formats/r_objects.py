"""R's serialised objects, seen through the tree that `rdata` parses.

Only what is asked for is converted. A Bioconductor object also holds functions, formulas and promises, which have no
form in Python and no bearing on its values.

Factors and dates become text, a column that is a table gives columns such as `os.time`, and columns of lists are left
out. Values must be in the file, and not in an HDF5 file beside it. An object that holds raw bytes, as DNA sequences
are, cannot be read until those are removed.
"""

import warnings
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from scipy import sparse

import genoframe as gf
from genoframe.io import check_table_size

Names: TypeAlias = list[str | None]
Column: TypeAlias = tuple[str, pa.Array]

_LATIN1 = 1 << 2  # The flag of a string that R has marked as Latin-1.
_NULL_SLOT = "\x01NULL\x01"
"""The symbol that stands for NULL in a slot."""
_NUMBERS = ("REAL", "INT", "LGL")
_SPARSE = {f"{values}g{layout}Matrix" for values in "dln" for layout in "CRT"}


def parse(path: Path) -> "RObject":
    """The object of an .rds file, or the named list of those in an .RData file."""
    rdata = gf.import_extra("rdata", "r", "Reading an R data file")
    with warnings.catch_warnings():
        # rdata warns if the ending is not that of the content, which it reads all the same.
        warnings.simplefilter("ignore")
        try:
            parsed = rdata.parser.parse_file(path, extension=path.suffix, expand_altrep=False)
        except NotImplementedError as error:
            if "RObjectType" not in str(error):
                raise
            raise gf.GenoframeError(
                f"It holds a kind of R object that cannot be read ({error}), such as DNA sequences. In R, remove those "
                "and the metadata, as with metadata(x) <- list(), and save it again."
            ) from error
    return RObject(parsed.object, parsed.extra.encoding or "utf-8")


def texts_of(cells: pa.Array) -> Names:
    """A column as R would print it, so that the id 7 is not 7.0."""
    if pa.types.is_floating(cells.type):
        return [None if value is None else f"{value:.15g}" for value in cells.to_pylist()]
    return list(cells.cast(pa.string()).to_pylist())


class RObject:
    """One R object. An attribute, slot or item that it lacks is NULL, which is false and has none of its own.

    Attributes
    ----------
    type : str
        R's name for its storage, such as "REAL", "STR", "VEC" or "S4"; or "NULL".
    """

    def __init__(self, node: Any, encoding: str) -> None:
        while node is not None and node.info.type.name == "REF":
            node = node.referenced_object
        self._node, self._encoding = node, encoding
        self.type: str = "NULL" if node is None else node.info.type.name
        self._value: Any = None if node is None else node.value
        self._attributes: Any = None if node is None else node.attributes
        if self.type == "ALTREP":
            self._expand()
        if self.type in ("NIL", "NILVALUE") or (self.type == "SYM" and self._text(self._value) == _NULL_SLOT):
            self.type = "NULL"

    def _expand(self) -> None:
        """Expand an ALTREP object: R's compact form of 1:n, of numbers yet to become text, or of a sorted vector."""
        info, state, self._attributes = self._value
        form = self._text(self._child(info.value[0])._value) or ""
        if form.startswith("compact_"):
            length, start, step = state.value
            self.type, self._value = "REAL", start + step * np.arange(int(length))
            if form == "compact_intseq":
                self.type, self._value = "INT", self._value.astype(np.int32)
        elif form == "deferred_string":
            self.type, self._value = "DEFERRED", self._child(state.value[0])
        elif form.startswith("wrap_"):
            inner = self._child(state.value[0])
            self.type, self._value = inner.type, inner._value

    def _child(self, node: Any) -> "RObject":
        return RObject(node, self._encoding)

    def _text(self, node: Any) -> str | None:
        """The decoded text of a string's node, or None for NA."""
        if node.value is None:
            return None
        content: bytes = node.value
        if node.info.gp & _LATIN1:
            return content.decode("cp1252", "replace")
        try:
            return content.decode()
        except UnicodeDecodeError:
            # Unmarked text is in the encoding of the session that saved it.
            return content.decode("cp1252" if self._encoding.lower() == "utf-8" else self._encoding, "replace")

    def _pairs(self, node: Any) -> Iterator[tuple[str, "RObject"]]:
        """The names and values of a pairlist, with "" where one has no name."""
        while node is not None and node.info.type.name == "LIST":
            name = "" if node.tag is None else self._text(self._child(node.tag)._value)
            yield name or "", self._child(node.value[0])
            node = node.value[1]

    def __bool__(self) -> bool:
        return self.type != "NULL"

    @cached_property
    def slots(self) -> dict[str, "RObject"]:
        """Its attributes, which include an S4 object's slots."""
        return dict(self._pairs(self._attributes))

    def slot(self, *path: str) -> "RObject":
        """A slot, or with several names a slot of a slot."""
        item = self
        for name in path:
            item = item.slots.get(name) or self._child(None)
        return item

    @property
    def classes(self) -> Names:
        return self.slot("class").texts()

    @property
    def class_name(self) -> str:
        return next(filter(None, self.classes), f"{self.type.lower()} object")

    def items(self) -> list[tuple[str, "RObject"]]:
        """The members of a list, of S4Vectors' List or of an environment, with "" where one has no name."""
        if "listData" in self.slots:
            return self.slot("listData").items()
        if self.type == "VEC":
            names = self.slot("names").texts() or [None] * len(self._value)
            return [(name or "", self._child(node)) for name, node in zip(names, self._value, strict=True)]
        if self.type == "ENV":
            table = self._child(self._value.hash_table)
            chains = [self._value.frame, *(table._value if table else ())]
            return sorted((pair for chain in chains for pair in self._pairs(chain)), key=lambda pair: pair[0])
        if self.type == "LIST":
            return list(self._pairs(self._node))
        return []

    # Vectors

    def texts(self) -> Names:
        """A vector's values as R's `as.character` gives them. Empty for anything but a vector."""
        if self.type == "STR":
            return list(map(self._text, self._value))
        if self.type == "DEFERRED":
            return list(self._value.texts())
        cells = self.vector()
        return [] if cells is None else texts_of(cells)

    def numbers(self) -> gf.Array:
        """The stored numbers, with no regard to their class. NA is NaN, and makes whole numbers floats."""
        if np.ma.is_masked(self._value):
            return np.asarray(self._value.astype(np.float64).filled(np.nan))
        if self.type == "REAL" and (is_na := np.isnan(self._value)).any():
            # R's NA is a signalling NaN, of which NumPy would warn in every calculation.
            return np.where(is_na, np.nan, self._value)
        return np.asarray(self._value)

    def vector(self) -> pa.Array | None:
        """A column's values, with factors and dates as text, as a sheet would have them. None if it is no vector."""
        if {"values", "lengths"} <= self.slots.keys():
            # S4Vectors' Rle, a run-length encoding.
            runs = self.slot("values").vector()
            lengths = self.slot("lengths").numbers().astype(np.intp)
            check_table_size(int(lengths.sum()), 1, 8)
            return None if runs is None else runs.take(np.repeat(np.arange(len(runs)), lengths))
        if self.type in ("STR", "DEFERRED"):
            return pa.array(self.texts(), pa.string())
        if self.type not in _NUMBERS:
            return None
        if "integer64" in self.classes:
            # Its doubles hold the bits of integers.
            whole = self._value.view(np.int64)
            return pa.array(whole, mask=whole == np.iinfo(np.int64).min)
        values = np.ma.getdata(self._value)
        cells = pa.array(values, mask=np.isnan(values) if self.type == "REAL" else np.ma.getmaskarray(self._value))
        if "levels" in self.slots and self.type == "INT":
            # A factor's codes count from 1.
            return pa.array([None, *self.slot("levels").texts()], pa.string()).take(cells)
        if "Date" in self.classes or "POSIXct" in self.classes:
            return pa.array(map(self._moment, cells.to_pylist()), pa.string())
        return cells.cast(pa.int64()) if self.type == "INT" else cells

    def _moment(self, value: float | None) -> str | None:
        """A Date's days or a POSIXct's seconds since 1970, as text."""
        if value is None or np.isinf(value):
            return None
        if "Date" in self.classes:
            return str(date(1970, 1, 1) + timedelta(days=value))
        zone = next(iter(self.slot("tzone").texts()), None)
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=value)
        return moment.astimezone(ZoneInfo(zone) if zone and "/" in zone else UTC).strftime("%Y-%m-%d %H:%M:%S")

    # Tables

    @property
    def is_frame(self) -> bool:
        """Whether it is a data.frame, or S4Vectors' DataFrame."""
        return (self.type == "VEC" and "row.names" in self.slots) or {"listData", "nrows"} <= self.slots.keys()

    @property
    def shape(self) -> tuple[int, ...]:
        """The dimensions of a matrix or a data frame. Anything else has none."""
        if not self.is_frame:
            size = self.slot("dim") or self.slot("Dim")
            return tuple(map(int, size.numbers())) if size else ()
        names = self.slot("nrows") or self.slot("row.names")
        if "nrows" in self.slots or names._counts_rows:
            return abs(int(names.numbers()[-1])), len(self.items())
        return len(names.texts()), len(self.items())

    @property
    def _counts_rows(self) -> bool:
        """Whether these `row.names` are NA and a count of rows, as in a data frame with no row names."""
        return self.type == "INT" and len(self._value) == 2 and bool(np.isnan(self.numbers()[0]))

    def names(self, axis: int) -> Names:
        """The names of the rows (0) or columns (1) of a matrix or a data frame, if it has any."""
        if not self.is_frame:
            sides = (self.slot("dimnames") or self.slot("Dimnames")).items()
            return sides[axis][1].texts() if sides else []
        if axis:
            return [name for name, _ in self.items()]
        names = self.slot("rownames") or self.slot("row.names")
        return [] if names._counts_rows else names.texts()

    def columns(self) -> list[Column]:
        """The columns of a matrix or a data frame. A table in a column gives `outer.inner`; lists are left out."""
        if not self.is_frame:
            cells = self.vector() if len(self.shape) == 2 else None
            if cells is None:
                return []
            n_rows, n_columns = self.shape
            names = self.names(1) or [None] * n_columns
            return [(name or str(j + 1), cells[j * n_rows : (j + 1) * n_rows]) for j, name in enumerate(names)]
        columns = []
        for name, item in self.items():
            if len(item.shape) == 2:
                inner = item.columns()
                # `scale` turns a column into a matrix of one.
                columns += [(f"{name}.{own}" if len(inner) > 1 else name, cells) for own, cells in inner]
            elif len(item.shape) < 2 and (cells := item.vector()) is not None:
                columns.append((name, cells))
        return columns

    @property
    def is_matrix_of_numbers(self) -> bool:
        return len(self.shape) == 2 and (self.type in _NUMBERS or self.class_name in (*_SPARSE, "dgeMatrix"))

    def matrix(self) -> gf.Array | None:
        """The numbers of a matrix, dense or sparse, or of a data frame of numbers. None for anything else."""
        if self.class_name == "DelayedMatrix" and len(self.slot("seed").shape) == 2:
            return self.slot("seed").matrix()
        if self.is_frame:
            items = [item for _, item in self.items()]
            if not items or any(item.type not in _NUMBERS or item.classes for item in items):
                return None
            return np.column_stack([item.numbers() for item in items]).astype(np.float64)
        if not self.is_matrix_of_numbers:
            return None
        check_table_size(self.shape[0], self.shape[1], 8)
        if self.class_name in _SPARSE:
            return self._densified()
        return (self.slot("x") or self).numbers().astype(np.float64, copy=False).reshape(self.shape, order="F")

    def _densified(self) -> gf.Array:
        """A sparse matrix of the package Matrix, in triplets or compressed columns or rows, as a dense array."""
        index = (self.slot("i") or self.slot("j")).numbers()
        values = self.slot("x").numbers().astype(np.float64) if self.slot("x") else np.ones(len(index))
        if not self.slot("p"):
            return np.asarray(sparse.coo_array((values, (index, self.slot("j").numbers())), self.shape).toarray())
        layout = sparse.csc_array if self.slot("i") else sparse.csr_array
        matrix = layout((values, index, self.slot("p").numbers()), self.shape)
        matrix.check_format()
        return np.asarray(matrix.toarray())
