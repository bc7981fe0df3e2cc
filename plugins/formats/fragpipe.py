"""FragPipe's tables of all samples.

combined_protein.tsv has a row for each protein, and for each sample several columns, such as `S1 Spectral Count` and
`S1 MaxLFQ Intensity`. 0 is a protein that was not quantified. The combined tables of peptides and ions are alike.

TMT-Integrator's abundance_*.tsv and ratio_*.tsv have a gene, protein, peptide or site in `Index`, annotations up to
`ReferenceIntensity`, and then a column for each sample. The values are usually logarithms, so 0 is a value. Columns
`RefInt_*` and `RefDInt_*` are each plex's reference channel.
"""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

import genoframe as gf
from genoframe.io import Reading, plain

from .headers import padded, sample_columns
from .layout import Body, find_body
from .proteins import chosen_quantity, read_wide
from .text import line_source

_PREFERRED_QUANTITIES = (
    *("MaxLFQ Intensity", "MaxLFQ Razor Intensity", "MaxLFQ Unique Intensity", "MaxLFQ Total Intensity"),
    *("Intensity", "Razor Intensity", "Unique Intensity", "Total Intensity"),
    *("Spectral Count", "Razor Spectral Count"),
)
# R writes dots for spaces. The shortest name leaves the longest quantity.
_SAMPLE_HEADING = re.compile(
    r"(?i)(?P<sample>.+?)([ ._])(?P<quantity>(Max\2?LFQ\2)?((Razor|Unique|Total)\2)?(Intensity|Spectral\2Count))"
)
_NOT_SAMPLES = ("combined", "summarized", "razor", "unique", "total")
_TMT_ANNOTATIONS = ("Index", "NumberPSM", "MaxPepProb", "Spectrum Number", "ReferenceIntensity")
_GENES = ("Gene", "Gene Name", "Gene Names")


def read_fragpipe(
    path: Path,
    named: Collection[str] = (),
    id_column: str | None = None,
    layer: str | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
) -> Reading:
    """Read FragPipe's combined_protein.tsv, or a table of abundances or ratios from its TMT-Integrator.

    Decoys, contaminants and reference channels are left out. 0 is missing, except among logarithms.

    Parameters
    ----------
    path : Path
        The text file.
    named : collection of str, optional
        The columns that are not measurements.
    id_column : str, optional
        The column that names the features, in place of the program's own ids.
    layer : str, optional
        A combined table's quantity, such as "Unique Intensity". By default it is the first that the file has, and that
        is not all 0, of "MaxLFQ Intensity", "Intensity" and "Spectral Count", or their razor, unique or total forms.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.
    delimiter : str, optional
        One character, "tab" or "space". By default it is detected.
    header_row : int, optional
        The line of the header, counted from 1. By default titles and comments are skipped.

    Returns
    -------
    Reading
        The quantities, of the assay `proteomics`, with the genes as symbols.
    """
    body = find_body(line_source(path), delimiter, header_row)
    if (reference := body.column("ReferenceIntensity")) is None:
        return _read_combined(body, named, id_column, layer, decimal)
    if layer is not None:
        raise gf.GenoframeError(f"A TMT table has one quantity, and no '{layer}'. Leave out --layer.")
    about = set(map(body.column, _TMT_ANNOTATIONS))
    if body.required("Index") == body.column(*filter(None, body.names)):
        # The annotations differ between releases, but in the program's order all of them come first.
        about.update(range(reference))
    samples = sample_columns(body, about, named)
    samples = {j: name for j, name in samples.items() if not re.match("RefD?Int_", name)}
    features = {"feature_id": body.required("Index"), "symbol": body.column(*_GENES)}
    features["protein"] = body.column("Protein", "ProteinID")
    reading = read_wide(body, samples, features, named, id_column, decimal, [], are_logs=True)
    # No logarithm of an intensity is so large.
    if np.nanmax(reading.X, initial=0) > 100:
        reading.X[reading.X == 0] = np.nan
    return reading


def _read_combined(
    body: Body, named: Collection[str], id_column: str | None, layer: str | None, decimal: str | None
) -> Reading:
    """Read one quantity of a combined table, which has several columns for each sample."""
    offered: dict[str, dict[int, str]] = {}
    for j, name in enumerate(body.names):
        match = _SAMPLE_HEADING.fullmatch(name)
        if match and match["sample"].lower() not in _NOT_SAMPLES:
            offered.setdefault(match["quantity"], {})[j] = match["sample"]
    if not offered:
        raise gf.GenoframeError(
            "It has no columns such as 'S1 Intensity'. Give combined_protein.tsv, or if it is a plain table, "
            "--format csv."
        )
    features = {"feature_id": _id_column(body), "symbol": body.column(*_GENES), "protein": body.column("Protein")}
    features["description"] = body.column("Description", "Protein Description")
    body = padded(body, max(j for columns in offered.values() for j in columns) + 1)
    usual = [name for quantity in _PREFERRED_QUANTITIES for name in offered if plain(name) == plain(quantity)]
    if layer is None and len(usual) > 1:
        # A search that quantified nothing still writes the columns, full of zeros.
        usual = [next((quantity for quantity in usual if _has_values(body, offered[quantity])), usual[0])]
    notes: list[str] = []
    quantity = chosen_quantity(offered, usual or _PREFERRED_QUANTITIES, layer, notes)
    return read_wide(body, offered[quantity], features, named, id_column, decimal, notes)


def _id_column(body: Body) -> int:
    """The position of the column that names a combined table's sites, peptides or proteins."""
    if body.column("Charge") is not None:
        raise gf.GenoframeError("It is a table of ions. Give combined_protein.tsv or combined_peptide.tsv.")
    return body.required("Index", "Modified Sequence", "Peptide Sequence", "Sequence", "Protein ID", "Protein")


def _has_values(body: Body, columns: Collection[int]) -> bool:
    """Whether any cell of these columns has a digit other than 0."""
    rows = (row.split(body.delimiter) for _, row in body.rows())
    return any(re.search("[1-9]", cells[j]) for cells in rows for j in columns if j < len(cells))
