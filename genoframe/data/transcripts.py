"""From transcripts to genes."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ..base.arrays import as_floats
from ..base.errors import GenoframeError, counted, listing
from ..io.files import blaming
from ..io.ids import positions
from ..io.names import plain, respelled
from ..io.orientation import id_texts
from ..io.tables import read_table
from ..matrix.scales import LINEAR, detect_scale
from .dataset import Dataset


def summed_to_genes(data: Dataset, tx2gene: Any) -> Dataset:
    """`data` with the sum of each gene's transcripts. `tx2gene` is a table of both, with or without a header."""
    from scipy.sparse import csr_array

    table = read_table(tx2gene)
    columns = {name: [name, *id_texts(table[name])] for name in table.column_names if not name.startswith("column_")}
    # GENCODE's ids go on after a bar.
    wanted = [respelled(name.partition("|")[0]) for name in data.feature_ids]
    found = {name: positions(wanted, [cell and respelled(cell) for cell in cells]) for name, cells in columns.items()}
    own = max(found, key=lambda name: int(np.sum(found[name] >= 0)))
    rows, others = found[own], [name for name in columns if name != own]
    n_mapped = int(np.sum(rows >= 0)) if others else 0
    with blaming(tx2gene):
        if 2 * n_mapped < len(rows):
            raise GenoframeError(
                f"It gives a gene to only {n_mapped:,} of the data's {len(rows):,} transcripts "
                f"({listing(data.feature_ids, 3)}). Give the table of transcripts and genes that belongs to the "
                "quantifier's index."
            )
    X = as_floats(data.X)
    if X.size > 1000 and detect_scale(X) not in LINEAR and np.mean(X == 0) < 0.02:
        raise GenoframeError("Only counts or TPM can be summed to genes, and these values look like logarithms.")
    distinct = {name: len(set(columns[name])) for name in others}
    chosen = min(
        others,
        key=lambda name: (
            bool(re.search("type|length|description|transcript", plain(name))) or 50 * distinct[name] < len(table),
            not re.search("gene(stable)?id|^ensg", plain(name)),
            "gene" not in plain(name) and "symbol" not in plain(name),
            name.isdecimal(),
        ),
    )
    genes = columns[chosen]
    owners = [genes[row] if row >= 0 else None for row in rows.tolist()]
    ids = list(dict.fromkeys(filter(None, owners)))
    places = positions(owners, ids)
    kept = np.flatnonzero(places >= 0)
    members = csr_array((np.ones(len(kept), X.dtype), (places[kept], kept)), (len(ids), len(places)))
    left = f", and left out {len(places) - len(kept):,} that the map lacks" if len(kept) < len(places) else ""
    note = f"Summed {counted(len(kept), 'transcript')} to {counted(len(ids), 'gene')}, such as {ids[0]}{left}."
    return Dataset((members @ X.T).T, data.samples, ids, "expression", [*data.notes, note], data.assay)
