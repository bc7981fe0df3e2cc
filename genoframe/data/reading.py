"""`read`: from a user's files to a Dataset."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from ..base.arguments import as_list
from ..base.columns import cells_of, stacked_tables
from ..base.decisions import Decision, deciding, report
from ..base.errors import GenoframeError, check_choice, listing
from ..base.locations import Location, is_location
from ..io.cells import spelling_missing
from ..io.codes import MissingCodes, blanked_cells, without_codes
from ..io.files import blaming
from ..io.ids import MERGES
from ..io.loading import read_content, settled
from ..io.options import for_each_sheet, report_of_sheets, sharing_options, unused
from ..io.orientation import Clues
from ..io.reader_results import ORIENTATIONS, SAMPLES_IN_ROWS, Reading
from ..io.relatives import of_relatives, possible_parents
from ..io.sheets import ID_MATCHINGS, Joining, id_columns, join_records, join_sheet
from ..io.tables import table_in
from .annotation import add_symbols, genes_of, symbol_lookup
from .dataset import KINDS, Dataset, kind_of, tidied
from .genetic_maps import mapped
from .multi_assay import COMBINED, combine
from .origin import Origin, with_origin
from .records import side_by_side, with_shared_columns
from .transcripts import summed_to_genes


@with_origin
def read(
    path: Location | Any,
    samples: Any = None,
    *,
    records: Any = None,
    bim: Location | None = None,
    fam: Location | None = None,
    kind: str | None = None,
    assay: str | None = None,
    rank: str | None = None,
    target: str | None = None,
    sample_columns: Iterable[str | None] = (),
    expected_features: pa.Table | None = None,
    annotation: Any = None,
    genetic_map: Any = None,
    orientation: str | None = None,
    format: str | None = None,
    id_column: str | None = None,
    sheet_id: str | Sequence[str] | None = None,
    worksheet: str | None = None,
    samples_worksheet: str | Sequence[str] | None = None,
    layer: str | None = None,
    decimal: str | None = None,
    missing: Any = None,
    feature_columns: Iterable[str] = (),
    min_depth: int | None = None,
    symbol_column: str | None = None,
    tx2gene: Any = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    encoding: str | None = None,
    samples_delimiter: str | Sequence[str] | None = None,
    samples_header_row: int | Sequence[int] | None = None,
    samples_encoding: str | Sequence[str] | None = None,
    samples_decimal: str | Sequence[str] | None = None,
    leave_out: str | Iterable[str] = (),
    long_columns: str | Sequence[str] = (),
    repeated_features: str | None = None,
    id_matching: str | None = None,
    map_columns: str | Sequence[str] = (),
    gene_column: str | None = None,
) -> Dataset:
    r"""Read gene expression or genotypes into a Dataset, and join the sample sheet.

    The format is told from the file's ending or its first lines, and the orientation from the sample sheet or the
    headings. Whatever was decided or left out is recorded in the result's `notes`. An option that the file has no
    use for is refused. The manual's page "Reading files" describes each format, and "Plans and decisions"
    each guess.

    Parameters
    ----------
    path : path, URI, file object or table
        The data: a file, a folder with a file for each sample, a pandas or polars frame, an Arrow table, a dict of
        columns, AnnData or a Dataset. A PLINK set may be given by the name that its files share.
    samples : path, URI, file object, table or list of these, optional
        The sample sheet, with a header and a row for each sample. It is joined by id, as text. A sample with no row is
        kept, with missing values in the sheet's columns.
    records : path, URI, file object, table or list of these, optional
        A sheet with any number of rows for a sample, such as the plots of a field trial. It becomes `Dataset.records`.
    bim : path, URI or file object, optional
        The file of variants (.bim, .pvar or .map), if it is not beside the genotypes under the same name.
    fam : path, URI or file object, optional
        The file of individuals (.fam, .psam, .tfam or Oxford's .sample), if it is not beside the genotypes under the
        same name.
    kind : {"expression", "genotypes"}, optional
        What the values are. By default the format decides, and a plain table is genotypes if it holds calls or dosages.
    assay : str, optional
        What was measured: the name of a registered assay. By default it is recognised, or else is named like `kind`.
    rank : str, optional
        The taxonomic rank to use of a microbiome, such as "genus". Of a table of all ranks, the default is species.
    target : str, optional
        The outcome's column. If it is in the data file, it becomes a sample column and never a feature.
    sample_columns : iterable of str, optional
        Other columns or rows of the data file that describe the samples, and are not measurements.
    expected_features : pyarrow.Table, optional
        A model's feature table. Its ids and symbols show which way round the data lies, and are always read as
        features.
    annotation : path, URI, file object, table or list of these, optional
        Tables of probe ids and gene symbols, which fill the feature column `symbol`.
    genetic_map : path, URI, file object or table, optional
        A table of markers or positions with their centimorgans, which fills the feature column `cm`. It also gives
        chromosomes and positions to data that has none.
    orientation : {"samples-in-rows", "samples-in-columns"}, optional
        Which way round a table lies. If nothing shows this, a file is refused, and a table in memory has its samples in
        rows.
    format : str, optional
        The name of the data's reader, such as "csv" or "plink-ped", where the file's name and content mislead.
    id_column : str, optional
        The data's column of ids. By default it is found by its name or its place.
    sheet_id : str or list of str, optional
        The column of ids in the sheets, or one for each sheet: those of `samples`, then those of `records`. By default
        it is the one that matches the samples, and rival columns are an error.
    worksheet : str, optional
        The worksheet that holds the data. By default it is the first visible one with a table.
    samples_worksheet : str or list of str, optional
        The worksheet that holds the sample sheet. This and the other options of sheets may be lists, as `sheet_id` may.
    layer : str, optional
        Which values to read of a file that has several, such as an AnnData layer, "DS" in a VCF file, "TPM" in salmon's
        output or a long table's column of values.
    decimal : {".", ","}, optional
        The decimal mark of the data and the sheets. It is needed only if every number could be read both ways, as 1,234
        can.
    missing : str, number or list of these, optional
        Further codes for a missing value. `CODE` holds everywhere, and `"COLUMN=CODE"` in one sample column, or as
        `"features=CODE"` in the measurements. "none" stops usual codes, such as -9 and 999, from being recognised.
    feature_columns : iterable of str, optional
        Columns or rows that are measurements, whatever their names and values look like.
    min_depth : int, optional
        In a VCF file, calls whose depth (DP) is below this are read as missing.
    symbol_column : str, optional
        The annotation's column of gene symbols, if it has no usual name such as `Gene Symbol`.
    tx2gene : path, URI, file object or table, optional
        A table of transcripts and their genes. The transcripts of each gene are summed. Data that list the table's
        genes are left as they are.
    delimiter : str, optional
        The data's delimiter: one character, "tab" or "space". By default it is detected.
    header_row : int, optional
        The line of the data's header, counted from 1. By default titles and comments are skipped.
    encoding : str, optional
        The data's text encoding. UTF-8, UTF-16, UTF-32 and Windows-1252 are detected.
    samples_delimiter : str or list of str, optional
        As `delimiter`, for the sheets.
    samples_header_row : int or list of int, optional
        As `header_row`, for the sheets.
    samples_encoding : str or list of str, optional
        As `encoding`, for the sheets.
    samples_decimal : str or list of str, optional
        As `decimal`, where the sheets differ from the data.
    leave_out : iterable of str, optional
        Rows or columns of the data to drop, such as totals. In formats other than tables, they must be features.
    long_columns : list of str, optional
        The columns of the samples, the features and perhaps the values, in a table with a row for each sample and
        feature. "none" says that the table is not of that kind.
    repeated_features : {"sum", "largest"}, optional
        How measurements with one id are merged. By default counts and TPM are summed.
    id_matching : {"exact", "loose"}, optional
        By default, as with "loose", a sheet's ids that match no sample are tried again in another letter case, as R
        respells them, and without a file's folder and ending.
    map_columns : list of str, optional
        The genetic map's columns, as in `["marker=Locus", "chromosome=LG", "cm=Pos"]`; `position` is in base pairs.
        By default those that are not given are found by their names and content; "none" in the list stops that.
    gene_column : str, optional
        The column of `tx2gene` to sum by. By default it is the one that is named like genes' ids.

    Returns
    -------
    Dataset
        The matrix of samples by features, with the sheet's columns in its sample table.

    Raises
    ------
    GenoframeError
        If a file is missing, damaged, ambiguous or over the size limits, or if the sheet matches no sample. The message
        names the file and the remedy.

    Examples
    --------
    >>> gf.read(gf.DEMO_DATA).shape
    (79, 12625)

    Here the sheet's ids show that the samples are in columns.

    >>> from io import StringIO
    >>> counts = StringIO("gene,a,b,c\nTP53,75,81,60\nMYC,925,650,700\n")
    >>> data = gf.read(counts, samples={"id": ["c", "b", "a"], "label": ["tumour", "tumour", "normal"]})
    >>> data.sample_ids, data.feature_ids
    (['a', 'b', 'c'], ['TP53', 'MYC'])
    >>> data.column("label").to_pylist()
    ['normal', 'tumour', 'tumour']
    """
    for noun, choice, known in (
        ("kind", kind, KINDS),
        ("orientation", orientation, ORIENTATIONS),
        *(("decimal mark", mark or None, (".", ",")) for mark in (decimal, *as_list(samples_decimal))),
        ("way to merge features", repeated_features, MERGES),
        ("way to match ids", id_matching, ID_MATCHINGS),
    ):
        if choice is not None:
            check_choice(noun, choice, known)
    kind = kind_of(assay, kind)
    named = frozenset(filter(None, [target, *_names(sample_columns)]))
    for option, value, needed, source in (
        ("symbol_column", symbol_column, "annotation", annotation),
        ("gene_column", gene_column, "table of transcripts", tx2gene),
        ("map_columns", map_columns, "genetic map", genetic_map),
        ("id_matching", id_matching, "sample sheet", [*as_list(samples), *as_list(records)]),
    ):
        if value and not as_list(source):
            unused(option, f"No {needed} is given, so there is no use for")

    # The first `n_sheets` of these are sample sheets, and the rest are tables of records.
    sources = [*as_list(samples), *as_list(records)]
    n_sheets = len(as_list(samples))
    chosen = for_each_sheet("sheet_id", sheet_id, len(sources))
    given = {
        "worksheet": samples_worksheet,
        "delimiter": samples_delimiter,
        "header_row": samples_header_row,
        "encoding": samples_encoding,
        "decimal": samples_decimal if as_list(samples_decimal) or not sources else decimal,
    }
    layouts = {name: for_each_sheet(f"samples_{name}", value, len(sources)) for name, value in given.items()}
    sheets = _read_sheets(sources, chosen, layouts)
    lookups = [symbol_lookup(source, symbol_column, len(as_list(annotation)) == 1) for source in as_list(annotation)]
    codes = MissingCodes.of(missing)
    expected = set(_names(feature_columns)).union(*lookups)
    if expected_features is not None:
        expected.update(cells_of(expected_features, "feature_id"), *genes_of(expected_features))
    clues = Clues(
        orientation=orientation,
        usual_orientation=None if is_location(path) else SAMPLES_IN_ROWS,
        id_column=id_column,
        kind=kind,
        named=named,
        sheet_ids=frozenset[str]().union(*(sheet.ids for sheet in sheets)),
        sheet_columns=frozenset(name for sheet in sheets for name in sheet.table.column_names),
        parent_ids=possible_parents(sheet.table for sheet in sheets[n_sheets:]),
        expected=frozenset(expected),
        missing=codes,
        left_out=frozenset(_names(leave_out)).difference(named, _names(feature_columns)),
        long_columns=tuple(_names(long_columns)),
        repeated_features=repeated_features,
    )
    with blaming(path), spelling_missing(codes.everywhere), deciding() as made:
        content = read_content(
            path,
            format,
            clues,
            bim=bim,
            fam=fam,
            worksheet=worksheet,
            layer=layer,
            decimal=decimal,
            min_depth=min_depth,
            missing=codes.everywhere,
            transcripts=tx2gene is not None,
            delimiter=delimiter,
            header_row=header_row,
            encoding=encoding,
        )
        if isinstance(content, dict):
            data = _combined(content, clues, assay)
            is_settled = False
        else:
            data = _dataset(content, assay)
            is_settled = content.is_settled
    report(made)
    report_of_sheets([sheet.decisions for sheet in sheets], layouts, any(one.option == "decimal" for one in made))

    if tx2gene is not None:
        data = summed_to_genes(data, tx2gene, gene_column)
    data = tidied(data, rank, expected_features)
    notes = list(data.notes)
    sample_table, features = data.samples, data.features

    keys = [""] * len(sheets)
    joining = Joining(notes, codes, named, target, id_matching)
    # A sheet of patients may need the sheet of samples to have been joined.
    for i in sorted(range(n_sheets), key=lambda i: sheets[i].ids.isdisjoint(data.sample_ids)):
        with blaming(sources[i]):
            sample_table, keys[i] = join_sheet(sample_table, sheets[i].table, chosen[i], joining)
    parts = []
    for i in range(n_sheets, len(sheets)):
        with blaming(sources[i]):
            part, keys[i] = _join_records_or_relatives(data, sample_table, sheets[i].table, chosen[i], joining)
        parts.append(part)
    joining.report(keys, chosen)

    tables = data.tables
    unmatched = side_by_side(joining.unmatched) if data.kind == "genotypes" else None
    if unmatched:
        tables["ungenotyped"] = without_codes(unmatched, codes.among(unmatched), [])
    if parts:
        stacked = stacked_tables(parts)
        tables["records"] = without_codes(stacked, codes.among(stacked), notes)
        sample_table = with_shared_columns(sample_table, tables["records"])
        codes = codes.among(sample_table, tables["records"])
    # A stored Dataset comes back as it was saved.
    is_stored = is_settled and not sheets
    declared = without_codes(sample_table, replace(codes, guessed=False), notes)
    sample_table = declared if is_stored else without_codes(declared, codes, notes)
    data._origin = Origin(blanked=blanked_cells(declared, sample_table))
    codes.report()
    if lookups:
        features = add_symbols(features, lookups, notes)
    if genetic_map is not None:
        features = mapped(features, genetic_map, notes, _names(map_columns))
    data._has_no_codes = not codes.guessed
    return data.with_tables(tables).described(sample_table, features, dict.fromkeys(notes))


def _join_records_or_relatives(
    data: Dataset, samples: pa.Table, sheet: pa.Table, chosen: str | None, joining: Joining
) -> tuple[pa.Table, str]:
    """A table of records, and its column of ids. That is "" if they are of the genotyped samples' relatives."""
    try:
        return join_records(samples, sheet, chosen, joining)
    except GenoframeError:
        if data.kind != "genotypes":
            raise
        records = of_relatives(data.sample_ids, sheet, chosen, joining.needed, joining.notes)
        if records is None:
            raise
        return records, ""


def _dataset(content: Reading, assay: str | None) -> Dataset:
    fields = content.X, content.samples, content.features, content.kind, content.notes
    return Dataset(*fields, assay or content.assay).with_tables(content.tables)


def _combined(contents: dict[str, Reading], clues: Clues, assay: str | None) -> Dataset:
    """The several assays of one file, each settled on its own, as one Dataset."""
    if assay not in (None, COMBINED):
        raise GenoframeError(f"It holds the assays {listing(contents)}. To give --assay, pick one with --layer.")
    parts = {}
    for name, content in contents.items():
        with deciding() as made:
            parts[name] = tidied(_dataset(settled(content, clues), None), None, None)
        # An option holds for the whole file, so a plan cannot state these.
        report([one._replace(subject=f"{one.subject} of {name}", is_fixed=False) for one in made])
    return combine(parts)


class _Sheet(NamedTuple):
    """A sample sheet or a table of records, read but not yet joined, with the decisions made in reading it."""

    table: pa.Table
    ids: set[str]
    """The cells of every column that may hold the ids."""
    decisions: list[Decision]


def _read_sheets(sources: list[Any], chosen: list[str | None], layouts: dict[str, list[Any]]) -> list[_Sheet]:
    """Read each sheet. `chosen` has their columns of ids, and `layouts` each option's value for each sheet."""
    sheets = []
    with sharing_options(lambda option: sum(map(bool, layouts.get(option, ()))), "samples_"):
        for i, source in enumerate(sources):
            with deciding() as made:
                table = table_in(source, None, chosen[i], **{name: values[i] for name, values in layouts.items()})
            with blaming(source):
                ids = {name for ids in id_columns(table, chosen[i]).values() for name in ids if name}
            sheets.append(_Sheet(table, ids, made))
    return sheets


def _names(given: Iterable[Any] | None) -> list[Any]:
    """An option that takes one name or several, as a list."""
    return [given] if isinstance(given, str) else list(given or ())
