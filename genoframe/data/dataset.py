"""A matrix of measurements with the tables that describe its rows and columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array, as_floats, gather, is_missing
from ..base.columns import as_text, match_value, numbered, repeated, sample_column
from ..base.decisions import decide
from ..base.errors import GenoframeError, check_choice, import_extra, listing
from ..base.locations import Location
from ..base.registry import current_registry
from ..io.limits import check_size
from ..io.loading import read_frame
from ..io.reader_results import Reading
from ..io.storage import save_dataset
from ..matrix.calls import are_dosages, as_calls, first_non_call, first_non_dosage, stated_ploidy
from ..matrix.dense import as_matrix
from ..matrix.packed import PackedMatrix
from ..matrix.protocol import Matrix
from .origin import Origin

KINDS = ("expression", "genotypes")
"""The kinds of data that a Dataset can hold."""


class Dataset:
    """A matrix of samples by features, with the tables that describe its rows and columns.

    `gf.read` makes one from files. Use the constructor for values that are already in memory.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features), or table
        The values. Missing ones are NaN or, in integer genotypes, `gf.MISSING_CALL`. Without `features`, a pandas or
        polars frame, an Arrow table or AnnData is split into ids, sample columns and measurements, as by `gf.read`.
    samples : list of str, or table, optional
        The ids of the samples, or a table with a column `sample_id` and a row for each row of `X`. If `X` is a frame
        with ids, the table is joined by id. By default the samples are numbered.
    features : list of str, or table, optional
        The ids of the features, or a table with a column `feature_id`. By default they are numbered.
    kind : {"expression", "genotypes"}, optional
        By default, values that are all 0, 1 or 2, or that look like allele dosages, are genotypes.
    notes : iterable of str, optional
        Remarks to keep with the data.
    assay : str, optional
        The name of a registered assay, which also settles `kind`. By default it is the one that recognises the data,
        or else the one that is named like their `kind`.

    Attributes
    ----------
    samples : pyarrow.Table
        A row for each sample. The first column is `sample_id`, which is unique text.
    features : pyarrow.Table
        A row for each feature. The first column is `feature_id`, which is unique text. Where known, it has `symbol`,
        `chromosome`, `position`, `cm`, `allele` (the one counted) and `other_allele`. Genotypes with a column `ploidy`
        are dosages from 0 to that number, whatever they look like.
    kind : str
        How the values are stored: "expression" for any measurements, or "genotypes".
    assay : str
        What was measured, which decides how the data are matched, checked and adapted to.
    notes : tuple of str
        What was decided or left out while the data was read.
    records : pyarrow.Table or None
        Any number of rows for each `sample_id`, including those of relatives who are not in `X`.
    ungenotyped : pyarrow.Table or None
        The rows of the sample sheet that match no genotypes, for use with a pedigree.

    Raises
    ------
    GenoframeError
        If `X` is not a matrix of numbers, a table does not fit it, or an id is missing or repeated.

    Examples
    --------
    >>> samples = {"sample_id": ["a", "b", "c"], "site": ["Oslo", "Lima", "Oslo"]}
    >>> data = gf.Dataset([[7.5, 9.2], [8.1, 6.5], [6.0, 7.0]], samples, ["TP53", "MYC"])
    >>> data
    Dataset: 3 samples x 2 features (expression); sample columns: site
    >>> data.where(site="Oslo").sample_ids
    ['a', 'c']
    """

    records: pa.Table | None = None
    ungenotyped: pa.Table | None = None
    # Set by `missing="none"`: the user has said that no number in the sample table stands for a missing value.
    _has_no_codes = False
    _origin = Origin()

    def __init__(
        self,
        X: Any,
        samples: Any = None,
        features: Any = None,
        kind: str | None = None,
        notes: Iterable[str] = (),
        assay: str | None = None,
    ) -> None:
        kind = kind_of(assay, kind)
        if features is None and any(hasattr(X, name) for name in ("columns", "var_names")):
            source = read_frame(X, samples, kind)
            X, samples, features, kind = source.X, source.samples, source.features, source.kind
            notes = (*source.notes, *notes)
        matrix: Any = X
        if not isinstance(X, Matrix):
            matrix = np.asarray(X)
        elif kind == "expression" or not isinstance(X, PackedMatrix):
            matrix = as_floats(X)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise GenoframeError(
                f"X must be a matrix of numbers, samples by features; this has shape {matrix.shape} "
                f"and type {matrix.dtype}."
            )
        if kind is not None:
            check_choice("kind of data", kind, KINDS)
        self.samples: pa.Table = _id_table(samples, "sample", matrix.shape[0])
        self.features: pa.Table = _id_table(features, "feature", matrix.shape[1])
        self.notes: tuple[str, ...] = tuple(notes)
        genotypes = None if kind == "expression" else self._as_genotypes(matrix, kind == "genotypes")
        self.kind: str = "expression" if genotypes is None else "genotypes"
        self._values: Array | PackedMatrix = _as_measurements(matrix) if genotypes is None else genotypes
        self.assay: str = self.kind
        self.assay = assay or self._recognised()

    def _as_genotypes(self, X: Any, declared: bool) -> Any:
        """The values as calls or dosages. If they are neither, None, or an error if they were `declared` genotypes."""
        if isinstance(X, Matrix):
            return X
        ploidy = stated_ploidy(self.features)
        stray = first_non_call(X)
        # Calls are of diploids, so polyploids stay dosages even if none has over two copies.
        if not stray and (ploidy is None or not (ploidy > 2).any()):
            return as_calls(X)
        dosages = _as_measurements(as_floats(X))
        if ploidy is not None:
            stray = first_non_dosage(dosages, ploidy)
        if not stray or (ploidy is None and are_dosages(dosages, declared)):
            return dosages
        if not declared:
            return None
        found = f"Sample '{self.sample_ids[stray[0]]}' has the value {X[stray]:g} at '{self.feature_ids[stray[1]]}'"
        remedy = "If that value stands for a missing call, give it with --missing."
        if ploidy is not None and ploidy[stray[1]] > 0:
            raise GenoframeError(f"{found}, whose ploidy is {ploidy[stray[1]]:g}. {remedy} If not, correct it.")
        raise GenoframeError(
            f"{found}. Genotypes must be 0, 1, 2, dosages or missing. {remedy} If it counts a polyploid's alleles, "
            "give --kind genotypes --missing none. If these are not genotypes, give --kind expression."
        )

    def _recognised(self) -> str:
        """The name of the one assay that claims these data, or else of their kind. A claim adds a note."""
        records = [record for record in current_registry().registered("assay") if record.name not in KINDS]
        claims = {}
        for record in records:
            assay = record.load()
            if assay.kind != self.kind:
                continue
            if why := assay.recognises(self):
                claims[record.name] = f", because {why}" if isinstance(why, str) else ""
        if len(claims) > 1:
            rivals = "; or ".join(name + why for name, why in claims.items())
            raise GenoframeError(f"These data may be of the assay {rivals}. Name one with --assay.")
        if claims:
            name, why = claims.popitem()
            evidence = decide("assay", name, f"The data were recognised as {name}{why} (--assay).", "assay")
            self.notes = (*self.notes, evidence)
            return name
        if self.kind == "expression":
            decide("assay", self.kind, "Neither the ids nor the values are those of another assay.", "assay")
        return self.kind

    @property
    def X(self) -> Array:
        """The values, as an array of shape (n_samples, n_features).

        Expression and dosages are float32 or float64, with NaN for missing values. Calls are int8, with
        `gf.MISSING_CALL`. Calls from a binary file take two bits each until this is first read, and a byte each after
        that; `shape` and `matrix` do not unpack them.
        """
        if isinstance(self._values, PackedMatrix):
            check_size(*self._values.shape, 1)
            self._values = self._values.by_snp()
        return self._values

    @X.setter
    def X(self, values: Array) -> None:
        self._values = values

    @property
    def matrix(self) -> Matrix:
        """The values as a lazy `gf.Matrix`, through which studies and models read them."""
        return as_matrix(self._values)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of features."""
        return self._values.shape[0], self._values.shape[1]

    @property
    def tables(self) -> dict[str, pa.Table]:
        """Those of `records` and `ungenotyped` that are not None, by name."""
        tables = {"records": self.records, "ungenotyped": self.ungenotyped}
        return {name: table for name, table in tables.items() if table is not None}

    def with_tables(self, tables: Mapping[str, pa.Table]) -> Dataset:
        """Replace `records` and `ungenotyped`.

        Parameters
        ----------
        tables : mapping of str to pyarrow.Table
            The new tables by name. One that is left out becomes None.

        Returns
        -------
        Dataset
            A Dataset that shares this one's matrix.
        """
        other = copy(self)
        other.records, other.ungenotyped = tables.get("records"), tables.get("ungenotyped")
        return other

    @property
    def sample_ids(self) -> list[str]:
        """The ids of the samples, in the order of the rows."""
        return list(self.samples["sample_id"].to_pylist())

    @property
    def feature_ids(self) -> list[str]:
        """The ids of the features, in the order of the columns."""
        return list(self.features["feature_id"].to_pylist())

    def column(self, name: str) -> pa.ChunkedArray:
        """Get a column of the sample table.

        Parameters
        ----------
        name : str
            The column's name.

        Returns
        -------
        pyarrow.ChunkedArray
            A value for each sample, or null where it is missing.

        Raises
        ------
        GenoframeError
            If there is no such column.
        """
        return sample_column(self.samples, name)

    def take(self, samples: Any = None, features: Any = None) -> Dataset:
        """Select samples and features by position.

        Parameters
        ----------
        samples : array-like of int or bool, or slice, optional
            The rows to keep, as positions or as a mask. By default, all.
        features : array-like of int or bool, or slice, optional
            The columns to keep, likewise.

        Returns
        -------
        Dataset
            The selected part, of the same `kind`. The records of the samples that were left out are dropped.
        """
        rows = np.arange(self.shape[0])[slice(None) if samples is None else samples]
        columns = np.arange(self.shape[1])[slice(None) if features is None else features]
        # A part keeps the type of the whole, whatever its own values look like.
        part = copy(self)
        if isinstance(self._values, Matrix):
            part._values = self._values.take(rows, columns)
        else:
            part._values = gather(self._values, rows, columns)
        if self.records is not None:
            gone = np.delete(np.array(self.sample_ids), rows)
            part.records = self.records.filter(pc.invert(pc.is_in(self.records["sample_id"], pa.array(gone))))
        return part.described(self.samples.take(rows), self.features.take(columns), self.notes)

    def where(self, conditions: Mapping[str, Any] | None = None, /, **more: Any) -> Dataset:
        """Select the samples, or the records, whose columns have the given values.

        Parameters
        ----------
        conditions : mapping, optional
            For each column, a value, or a list of values of which any will do. All columns must match.
        **more : object
            Further conditions, as keywords.

        Returns
        -------
        Dataset
            The samples that meet the conditions. A condition on a column that only `records` has selects records, and
            keeps all samples.

        Raises
        ------
        GenoframeError
            If a column or a value does not occur, or nothing meets all the conditions.

        Examples
        --------
        >>> gf.read(gf.DEMO_DATA).where(label="NEG").shape
        (42, 12625)
        """
        keep = np.ones(self.shape[0], bool)
        tables = self.tables
        record_columns = [] if self.records is None else self.records.column_names
        for name, wanted in {**(conditions or {}), **more}.items():
            of_records = name in record_columns and name not in self.samples.column_names
            texts = as_text(self.records[name] if self.records and of_records else self.column(name))
            choices = wanted if isinstance(wanted, list) else [wanted]
            values = [match_value(value, texts, name) for value in choices]
            if not of_records:
                keep &= [text in values for text in texts]
            for key, table in tables.items():
                if name in table.column_names:
                    stays = np.array([text in values for text in as_text(table[name])], bool)
                    if not of_records:
                        # A sample's own value speaks for its records, which `take` drops with it.
                        stays |= np.asarray(pc.is_in(table["sample_id"], self.samples["sample_id"]))
                    tables[key] = table.filter(stays)
        if not keep.any() or ("records" in tables and not len(tables["records"])):
            raise GenoframeError("No sample meets all the conditions at once. Drop one of them.")
        return self.with_tables(tables).take(keep)

    def described(self, samples: Any, features: Any, notes: Iterable[str]) -> Dataset:
        """Replace the sample table, the feature table and the notes.

        Parameters
        ----------
        samples : list of str, or table
            The new ids or sample table, in the order of the rows.
        features : list of str, or table
            The new ids or feature table, in the order of the columns.
        notes : iterable of str
            The new notes.

        Returns
        -------
        Dataset
            A Dataset that shares this one's matrix, which is neither copied nor checked again.
        """
        other = copy(self)
        other.samples = _id_table(samples, "sample", self.shape[0])
        other.features = _id_table(features, "feature", self.shape[1])
        other.notes = tuple(notes)
        other._origin = self._origin.altered()
        return other

    def save(self, path: Location) -> None:
        """Write one file that `gf.read` gives back exactly.

        Parameters
        ----------
        path : path, URI or file object
            A name that ends in .parquet, .pq or .dat gives Parquet, and .arrow, .feather or .ipc gives Arrow IPC. A
            binary file object gets Parquet unless its name has one of Arrow's endings. An existing file is replaced.

        Raises
        ------
        GenoframeError
            If the name has another ending, the Dataset is empty, or the file cannot be written.
        """
        save_dataset(
            Reading(self._values, self.samples, self.features, self.kind, [*self.notes], True, self.tables, self.assay),
            path,
        )

    def to_arrow(self) -> pa.Table:
        """Convert to one wide table.

        Returns
        -------
        pyarrow.Table
            A row for each sample: the sample columns, and then a column for each feature, with null for missing values.

        Raises
        ------
        GenoframeError
            If a sample column has the name of a feature.
        """
        ids = self.feature_ids
        if clashes := set(self.samples.column_names).intersection(ids):
            raise GenoframeError(f"{listing(sorted(clashes))} names both a sample column and a feature. Rename one.")
        columns = [pa.array(values, mask=is_missing(values)) for values in np.ascontiguousarray(self.X.T)]
        return pa.table([*self.samples.columns, *columns], names=[*self.samples.column_names, *ids])

    def to_anndata(self) -> Any:
        """Convert to AnnData, which needs the extra `anndata`.

        Returns
        -------
        anndata.AnnData
            The samples as `obs` and the features as `var`. Genotypes become floats with NaN.
        """
        anndata = import_extra("anndata", "anndata", "Making an AnnData object")
        import pandas as pd

        # By default, true and false with missing values become objects, which AnnData cannot write.
        obs, var = (
            table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get).set_index(table.column_names[0])
            for table in (self.samples, self.features)
        )
        return anndata.AnnData(as_floats(self.X), obs=obs, var=var)

    def __repr__(self) -> str:
        n_samples, n_features = self.shape
        columns = listing(self.samples.column_names[1:]) or "none"
        head = f"Dataset: {n_samples:,} samples x {n_features:,} features ({self.assay}); sample columns: {columns}"
        if self.records is not None:
            head += f"; {len(self.records):,} records of {listing(self.records.column_names[1:])}"
        return "\n".join([head, *self.notes])


def kind_of(assay: str | None, kind: str | None) -> str | None:
    """The kind of data that an assay has, which must be any that was asked for."""
    if assay is None:
        return kind
    own = assay if assay in KINDS else str(current_registry().get(assay, "assay").load().kind)
    if kind not in (None, own):
        raise GenoframeError(f"The assay '{assay}' is of the kind {own}, not {kind}. Leave out --kind.")
    return own


def tidied(data: Dataset, rank: str | None, expected: pa.Table | None) -> Dataset:
    """The data with only the features that their assay chooses, where the table holds several taxonomic ranks."""
    if rank is None and data.assay in KINDS:
        return data
    chosen: Dataset = current_registry().get(data.assay, "assay").load().tidied(data, rank, expected)
    return chosen


def _id_table(table: Any, noun: str, length: int) -> pa.Table:
    """A checked sample or feature table (`noun`) with its ids first, made from a table, a list of ids or None."""
    id_name = f"{noun}_id"
    if table is None:
        table = {id_name: numbered(noun, length)}
    elif isinstance(table, list | tuple | np.ndarray):
        table = {id_name: table}
    table = pa.table(table)
    if id_name not in table.column_names:
        raise GenoframeError(f"The {noun} table needs a column '{id_name}'; it has {listing(table.column_names)}.")
    if table.num_rows != length:
        raise GenoframeError(f"X has {length:,} {noun}s, but the {noun} table has {table.num_rows:,} rows.")
    ids = table[id_name].cast(pa.string())
    if ids.null_count:
        raise GenoframeError(f"{ids.null_count:,} {noun}s have no id. Give each one an id of its own.")
    if pc.count_distinct(ids).as_py() < length:
        clashes = listing(repeated(ids.to_pylist()))
        raise GenoframeError(f"These {noun} ids are repeated: {clashes}. Give each one an id of its own.")
    return table.drop_columns(id_name).add_column(0, id_name, ids)


def _as_measurements(X: Array) -> Array:
    """The values as float32 or float64, without a copy if they are already."""
    return X if X.dtype in (np.float32, np.float64) else X.astype(np.result_type(X.dtype, np.float32))
