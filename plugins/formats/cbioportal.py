"""cBioPortal's files.

A clinical table lies below four lines of comments. A matrix has a row for each feature, named by `Hugo_Symbol` or
`Entrez_Gene_Id`, by `Composite.Element.REF` (a gene and an antibody) or by `ENTITY_STABLE_ID`, and a column for each
sample. Discrete copy number, from -2 to 2, may also be long, with the columns `Sample_Id` and `Value`. What a file
data_X.txt measures is stated in the meta_X.txt beside it.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Grid, Reading, companion, describes_features, labels

from .delimited import read_delimited
from .layout import Body, find_body, head_of
from .long_reports import Key, Report
from .matrices import read_grid, read_sheet
from .text import line_source, read_lines

_IDS = ("Hugo_Symbol", "Entrez_Gene_Id", "Composite.Element.REF", "ENTITY_STABLE_ID")
_ABOUT_GENES = (*_IDS, "Cytoband", "Locus ID", "Gene ID")
_ABOUT_ENTITIES = ("NAME", "DESCRIPTION", "URL", "TRANSCRIPT_ID", "CONFIDENCE_STATEMENT")
_ASSAYS = {
    "mrna|mirna|expression|rna.seq": "expression",
    "methylation": "methylation",
    "protein|rppa": "proteomics",
    "copy.number|(?<![a-z])cna(?![a-z])|gistic|generic.assay|geneset": "generic",
}
"""The assay that goes with the words of a meta file's `genetic_alteration_type`, or of a data file's name."""
_ASSAY_OF_ID_COLUMN = {"ENTITY_STABLE_ID": "generic", "Composite.Element.REF": "proteomics"}
_COPY_NUMBER_LEVELS = (-2, -1.5, -1, 0, 1, 2)


def read_cbioportal(
    path: Path,
    as_table: bool = False,
    named: Collection[str] = (),
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
) -> Reading | Grid | pa.Table:
    """Read cBioPortal's matrices, such as `data_mrna_*` and `data_cna*`, and its clinical tables (`data_clinical_*`).

    Genes are named by `Hugo_Symbol`, or by `Entrez_Gene_Id` where they have no symbol. The assay is that of the meta
    file beside the data, or else of the file's name; copy number is `generic`. In long copy number, a gene that is not
    listed for a sample is missing. A clinical table is a sample sheet, and the comments above its header are skipped.

    Parameters
    ----------
    path : Path
        The text file.
    as_table : bool, default False
        Whether to return the file as a sheet, as `gf.read_table` asks.
    named : collection of str, optional
        With `as_table`, the columns that stay text.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.
    delimiter : str, optional
        One character, "tab" or "space". By default it is detected.
    header_row : int, optional
        The line of the header, counted from 1. By default titles and comments are skipped.

    Returns
    -------
    Reading, Grid or pyarrow.Table
        The values, or the clinical table. A table that has only the heading `Hugo_Symbol` in common with cBioPortal's
        is read as any other.
    """
    lines = line_source(path)
    is_header = re.compile(r'(?i)(?![\s"]*#).*(Hugo.Symbol|Entrez|Composite.Element|(STABLE|PATIENT|SAMPLE).ID)').match
    header = header_row or next((number for number, text in head_of(lines()) if is_header(text)), None)
    body = find_body(lines, delimiter, header)
    if as_table:
        return read_sheet(body, named, decimal)
    if body.column(*_IDS) is None:
        raise gf.GenoframeError("It is cBioPortal's clinical table. Give it with --samples, beside the data.")
    implied = (assay for heading, assay in _ASSAY_OF_ID_COLUMN.items() if body.column(heading) is not None)
    assay = _stated_assay(path) or next(implied, None)
    if body.column("Sample_Id") is not None and body.column("Value") is not None:
        return _read_long(body, decimal, assay or "generic")
    about = {*map(body.column, _ABOUT_GENES), *(j for j, name in enumerate(body.names) if describes_features(name))}
    if body.column("ENTITY_STABLE_ID") is not None:
        about.update(map(body.column, _ABOUT_ENTITIES))
    columns = [j for j, name in enumerate(body.names) if name and j not in about]
    n_gene_ids = sum(body.column(name) is not None for name in ("Hugo_Symbol", "Entrez_Gene_Id"))
    if assay in (None, "expression") and n_gene_ids == 1:
        # A user's own table may have one such heading too, so it is read as any other unless it is copy number.
        grid = cast(Grid, read_delimited(path, False, named, decimal, delimiter, header_row))
        is_bare = not grid.rows and not grid.decode and about >= grid.columns.keys()
        if assay or not is_bare or not are_copy_number_calls(grid.values):
            return grid
    else:
        grid = read_grid(body, decimal=decimal, measured=columns)
    X = gf.gather(grid.values, np.arange(len(grid.values)), np.array(columns, np.intp))
    if assay is None and are_copy_number_calls(X):
        assay = "generic"
    samples = pa.table({"sample_id": [body.names[j] for j in columns]})
    features = _features({name: grid.columns[j] for name in _IDS if (j := body.column(name)) is not None})
    return Reading(X.T, samples, features, "expression", body.notes, assay=assay)


def _stated_assay(path: Path) -> str | None:
    """The assay that the meta file beside a file data_X states, or else that the file's name shows."""
    name = path.name.removesuffix(".gz")
    if not name.startswith("data_"):
        return None
    meta = companion(path, name.replace("data_", "meta_", 1))
    types = []
    if meta:
        types = [text for _, text in read_lines(meta) if re.match(r"\w+_(alteration|assay)_type", text)]
    for text in (" ".join(types), name):
        for words, assay in _ASSAYS.items():
            if re.search(words, text, re.IGNORECASE):
                return assay
    return None


def are_copy_number_calls(values: gf.Array) -> bool:
    """Whether all values are levels of discrete copy number, which no expression is."""
    # The first rows rule out most tables without a pass over the whole.
    return all((np.isin(part, _COPY_NUMBER_LEVELS) | gf.is_missing(part)).all() for part in (values[:10], values))


def _features(ids: dict[str, pa.Array]) -> pa.Table:
    """The feature table, from whichever of cBioPortal's columns of ids the file has."""
    ids = {name: labels(cells) for name, cells in ids.items()}
    # A gene that has no symbol goes by its Entrez id.
    order = ("ENTITY_STABLE_ID", "Composite.Element.REF", "Hugo_Symbol", "Entrez_Gene_Id")
    features = {"feature_id": pc.coalesce(*(ids[name] for name in order if name in ids))}
    if "Composite.Element.REF" in ids:
        genes = pc.replace_substring_regex(ids["Composite.Element.REF"], r"\|.*", "")
        features["symbol"] = labels(pc.replace_substring(genes, " ", ";"))
    if "Entrez_Gene_Id" in ids:
        features["Entrez_Gene_Id"] = ids["Entrez_Gene_Id"]
    return pa.table(features)


def _read_long(body: Body, decimal: str | None, assay: str) -> Reading:
    """Read a table with a row for each sample and gene."""
    report, value = Report.of_text(body, decimal), body.required("Value")
    ids = {name: j for name in _IDS for j in report.present(name)}
    samples, genes = Key([body.required("Sample_Id")]), Key(list(ids.values()))
    values = report.read(samples, genes, [value])[value]
    X = report.matrix(samples, genes, values, np.ones(len(values), bool), value)
    notes = list(body.notes)
    if n_gaps := int(np.isnan(X).sum()):
        notes.append(f"It has no value for {n_gaps:,} of its {X.size:,} pairs of sample and gene, which are missing.")
    features = _features({name: genes.fact(j) for name, j in ids.items()})
    return Reading(X, pa.table({"sample_id": samples.ids}), features, "expression", notes, assay=assay)
