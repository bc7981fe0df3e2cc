"""From transcripts to genes.

Each gene's transcripts are summed, with no correction for length. Data that list the table's genes already are left as
they are, and a transcript with two genes is an error.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ..base.arrays import Array, as_floats
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing, suggest
from ..io.files import blaming
from ..io.ids import positions
from ..io.names import plain, respelled
from ..io.orientation import id_texts
from ..io.tables import read_table
from ..matrix.scales import LINEAR, detect_scale
from .dataset import Dataset

# A table with no header has its first ids in the header's place.
_TRANSCRIPTS = re.compile(r"transcript|isoform|^tx(name|id)?$|^targetid$|^ens[a-z]*t\d|^[nx][mr]\d{6}")


def summed_to_genes(data: Dataset, tx2gene: Any, gene_column: str | None = None) -> Dataset:
    """`data` with the sum of each gene's transcripts. `tx2gene` is a table of both, with or without a header."""
    from scipy.sparse import csr_array

    table = read_table(tx2gene)
    columns = {name: [name, *id_texts(table[name])] for name in table.column_names if not name.startswith("column_")}
    # GENCODE's ids go on after a bar.
    wanted = [respelled(name.partition("|")[0]) for name in data.feature_ids]
    found = {name: positions(wanted, [cell and respelled(cell) for cell in cells]) for name, cells in columns.items()}
    own = max(found, key=lambda name: int(np.sum(found[name] >= 0)))
    rows = found[own]
    others = [name for name in columns if name != own]
    n_mapped = int(np.sum(rows >= 0)) if others else 0
    with blaming(tx2gene):
        if gene_column not in (None, *columns):
            raise GenoframeError(f"It has no column '{gene_column}'. {suggest(str(gene_column), columns)}")
        if 2 * n_mapped < len(rows):
            raise GenoframeError(
                f"It gives a gene to only {n_mapped:,} of the data's {len(rows):,} transcripts "
                f"({listing(data.feature_ids, 3)}). Give the table of transcripts and genes that belongs to the "
                "quantifier's index."
            )
    chosen = gene_column or min(others, key=lambda name: _rank_as_genes(name, columns[name], len(table)))
    if own == chosen or _holds_genes(own, chosen, columns):
        note = f"Its features, such as {data.feature_ids[0]}, are genes of --tx2gene already, so none were summed."
        return data.described(data.samples, data.features, [*data.notes, note])
    X = as_floats(data.X)
    if X.size > 1000 and detect_scale(X) not in LINEAR and np.mean(X == 0) < 0.02:
        raise GenoframeError("Only counts or TPM can be summed to genes, and these values look like logarithms.")
    genes = columns[chosen]
    with blaming(tx2gene):
        _check_one_gene_each(columns[own], genes, rows)
    owners = [genes[row] if row >= 0 else None for row in rows.tolist()]
    ids = list(dict.fromkeys(filter(None, owners)))
    places = positions(owners, ids)
    kept = np.flatnonzero(places >= 0)
    members = csr_array((np.ones(len(kept), X.dtype), (places[kept], kept)), (len(ids), len(places)))
    left = f", and left out {len(places) - len(kept):,} that the map lacks" if len(kept) < len(places) else ""
    note = f"Summed {counted(len(kept), 'transcript')} to {counted(len(ids), 'gene')}, such as {ids[0]}{left}."
    if not gene_column:
        decide("column of genes", chosen, note, "gene_column", is_routine=len(others) == 1)
    return Dataset((members @ X.T).T, data.samples, ids, "expression", [*data.notes, note], data.assay)


def _rank_as_genes(name: str, cells: list[Any], n_rows: int) -> tuple[bool, ...]:
    """A sort key for a table's columns that puts genes' ids first, then their names, and descriptions last."""
    heading = plain(name)
    has_few_values = 50 * len(set(cells)) < n_rows
    is_description = bool(re.search("type|length|description|transcript", heading)) or has_few_values
    is_gene_id = bool(re.search("gene(stable)?id|^ensg", heading))
    is_gene_name = "gene" in heading or "symbol" in heading
    return is_description, not is_gene_id, not is_gene_name, name.isdecimal()


def _holds_genes(own: str, chosen: str, columns: dict[str, list[Any]]) -> bool:
    """Whether the column `own`, which has the data's ids, is of genes. `chosen` is the best other column for genes."""
    if _TRANSCRIPTS.search(plain(own)):
        return False
    # A gene has several transcripts, and a transcript one gene. Counting the pairs shows which way round that is.
    n_own = len(set(columns[own]))
    for cells in columns.values():
        pairs = {pair for pair in zip(cells, columns[own], strict=True) if all(pair)}
        n_others = len({cell for cell, _ in pairs})
        if len(pairs) == n_others and n_others > len({name for _, name in pairs}):
            return True
    # With one transcript for each gene, only the names can tell.
    is_named = _TRANSCRIPTS.search(plain(chosen)) or re.search(r"gene|^ens[a-z]*g\d", plain(own))
    return bool(is_named) and len(set(columns[chosen])) == n_own


def _check_one_gene_each(transcripts: list[Any], genes: list[Any], rows: Array) -> None:
    """Refuse a table that gives two genes to a transcript of the data, whose `rows` these are."""
    used = {transcripts[row]: genes[row] for row in rows.tolist() if row >= 0}
    for transcript, gene in zip(transcripts, genes, strict=True):
        if gene and used.get(transcript) and used[transcript] != gene:
            raise GenoframeError(
                f"It gives the transcript {transcript} to both {gene} and {used[transcript]}. Keep one row for it."
            )
