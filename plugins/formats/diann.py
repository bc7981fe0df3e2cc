"""DIA-NN's main report and its matrices.

The main report, in text or Parquet, has a row for each run and precursor, on which it repeats the quantities of the
precursor's protein group (`PG.`) and genes (`Genes.`). It is filtered less strictly than the matrices.

A matrix has columns that describe protein groups (pg_matrix), gene groups (gg_matrix, unique_genes_matrix) or
precursors (pr_matrix), and then one for each run, headed by the path of its file.
"""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading, plain, sample_name

from .headers import sample_columns
from .layout import Body, find_body
from .long_reports import Key, Report
from .proteins import chosen_quantity, proteome, read_wide, run_names
from .text import line_source

_FACTS = {"protein": "Protein.Group", "symbol": "Genes", "description": "First.Protein.Description"}
_ANNOTATIONS = (
    *_FACTS.values(),
    *("Protein.Ids", "Protein.Names", "N.Sequences", "N.Proteotypic.Sequences", "Proteotypic"),
    *("Stripped.Sequence", "Modified.Sequence", "Precursor.Charge", "Precursor.Id"),
)
_QUANTITY = re.compile(r"(?i).*(MaxLFQ(.Unique)?|Quantity|Normalised|TopN|Area|Translated)")
_LEVELS = {"pg": "Protein.Group", "genes": "Genes"}
_RUN_LIMITS = {"Q.Value": 0.01, "PG.Q.Value": 0.05, "Channel.Q.Value": 0.01, "Decoy": 0}
_EXPERIMENT_LIMIT = 0.01


def read_diann(
    path: Path,
    named: Collection[str] = (),
    id_column: str | None = None,
    layer: str | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
) -> Reading:
    """Read one of DIA-NN's matrices, or its main report.

    A run is named by its file, without folder and ending. 0 is missing, and
    tagged contaminants are left out. The main report is filtered as DIA-NN advises: `Q.Value` up to 0.01, `PG.Q.Value`
    up to 0.05, and up to 0.01 in the library's q-values or, if it has none, in the global ones. Each channel of a
    multiplexed run is a sample.

    Parameters
    ----------
    path : Path
        The text file. A report in Parquet is recognised by the reader `parquet`.
    named : collection of str, optional
        A matrix's columns that are not measurements.
    id_column : str, optional
        The column that names the features of a matrix, in place of the program's own ids.
    layer : str, optional
        The main report's quantity, by default "PG.MaxLFQ". With "Genes.MaxLFQ" the features are genes, and with
        "Precursor.Normalised" precursors.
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
    if body.column("Run", "File.Name") is not None:
        return read_report(Report.of_text(body, decimal), layer)
    if layer not in (None, "PG.MaxLFQ"):
        raise gf.GenoframeError(f"A matrix has one quantity, and no '{layer}'. Leave out --layer.")
    return _read_matrix(body, named, id_column, decimal)


def is_report(names: Collection[str]) -> bool:
    """Whether a table with these columns is DIA-NN's main report."""
    keys = set(map(plain, names))
    return "proteingroup" in keys and "run" in keys


def _read_matrix(body: Body, named: Collection[str], id_column: str | None, decimal: str | None) -> Reading:
    """Read a matrix with a column for each run, such as pg_matrix."""
    runs = sample_columns(body, list(map(body.column, _ANNOTATIONS)), named)
    notes = []
    # Each release adds annotations, and all of them come before the first run.
    first = next((j for j, name in runs.items() if re.search(r"[/\\]", name) and sample_name(name) != name), 0)
    unknown = [name for j, name in runs.items() if j < first]
    runs = {j: name for j, name in runs.items() if j >= first}
    if unknown:
        notes.append(f"Left out the columns before the first run: {gf.listing(unknown)}.")
    features = {name: body.column(heading) for name, heading in _FACTS.items()}
    features["feature_id"] = body.required("Precursor.Id", "Protein.Group", "Genes")
    return read_wide(body, runs, features, named, id_column, decimal, notes)


def read_report(report: Report, layer: str | None) -> Reading:
    """Read the main report, whatever kind of file holds it."""
    header, notes = report.header, list(report.header.notes)
    offered = filter(_QUANTITY.fullmatch, header.names)
    name = chosen_quantity(offered, ("PG.MaxLFQ", "PG.Normalised", "PG.Quantity"), layer, notes)
    quantity = header.required(name)
    level = _LEVELS.get(re.split("[._ ]", name.lower())[0], "Precursor.Id")
    # Two folders may hold runs of one name, which only File.Name shows.
    run = header.required("File.Name", "Run")
    channel = report.present("Channel")
    samples = Key([run, *channel])
    features = Key([header.required(level)], report.present(*_FACTS.values()))
    library = report.present("Lib.Q.Value", "Lib.PG.Q.Value")
    overall = report.present("Global.Q.Value", "Global.PG.Q.Value")
    limits = {j: limit for heading, limit in _RUN_LIMITS.items() for j in report.present(heading)}
    numbers = report.read(samples, features, [quantity, *limits, *library, *overall])

    # A library that matching between runs has made carries the q-values of the experiment. A predicted one has zeros.
    is_matched = any(np.any(numbers[j] > 0) for j in library)
    limits |= dict.fromkeys(library if is_matched else overall, _EXPERIMENT_LIMIT)
    kept = np.ones(len(numbers[quantity]), bool)
    for j, limit in limits.items():
        # Written as a negation, so that a row with no q-value is kept.
        kept &= ~(numbers[j] > np.float32(limit))
    if not kept.all():
        rules = gf.listing((f"{header.names[j]} {limit:g}" for j, limit in limits.items()), 10)
        notes.append(f"Left out {gf.counted(int(np.sum(~kept)), 'row')} over these limits: {rules}.")
    X = report.matrix(samples, features, numbers[quantity], kept & (numbers[quantity] != 0), quantity)

    names = run_names(samples.fact(run).to_pylist())
    if channel:
        channels = samples.fact(channel[0]).to_pylist()
        names = [f"{name}_{label}" if label else name for name, label in zip(names, channels, strict=True)]
    facts = {name: features.fact(j) for name, heading in _FACTS.items() for j in report.present(heading)}
    return proteome(X, pa.table({"sample_id": names}), {"feature_id": features.ids, **facts}, notes)
