"""10x Genomics' Matrix Market files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.io import mminfo, mmread

import genoframe as gf
from genoframe.io import Reading, blaming, check_size, companion, stripped

from .layout import headless_body
from .matrices import read_columns
from .text import line_source


def read_mtx(path: Path) -> Reading:
    """Read 10x Genomics' Matrix Market counts, with each cell as a sample.

    `features.tsv` or `genes.tsv`, and `barcodes.tsv`, must be beside the matrix. Any of the three may be gzipped.
    Features other than gene expression are left out, and the matrix is made dense.

    Parameters
    ----------
    path : Path
        The file `matrix.mtx`.

    Returns
    -------
    Reading
        The counts, with gene symbols.
    """
    genes, barcodes = _read_companion(path, "features", "genes"), _read_companion(path, "barcodes")
    n_features, n_cells, n_values = mminfo(path)[:3]
    check_size(n_cells, n_features, 4)
    if (len(genes[0]), len(barcodes[0])) != (n_features, n_cells) or n_values > n_features * n_cells:
        raise gf.GenoframeError(
            f"It has {n_features:,} rows and {n_cells:,} columns, but there are {len(genes[0]):,} features and "
            f"{len(barcodes[0]):,} barcodes beside it. Give those files one line for each, and no header."
        )
    matrix = mmread(path, spmatrix=False)
    if not isinstance(matrix, np.ndarray):
        # A sparse matrix's own astype would sort it first.
        matrix.data = matrix.data.astype(np.float32)
        matrix = matrix.toarray()
    X = matrix.T
    features = pa.table(genes[:2], ["feature_id", "symbol"][: len(genes)])
    notes = []
    if len(genes) > 2:
        is_gene = np.asarray(pc.equal(genes[2], "Gene Expression"))
        if is_gene.any() and not is_gene.all():
            X, features = X[:, is_gene], features.filter(is_gene)
            notes.append(f"Left out {gf.counted(int(np.sum(~is_gene)), 'feature')} other than gene expression.")
    return Reading(X, pa.table({"sample_id": barcodes[0]}), features, "expression", notes)


def _read_companion(path: Path, *nouns: str) -> list[pa.Array]:
    """The columns of the first file NOUN.tsv beside the matrix, with or without the matrix's own prefix."""
    prefix = path.name.removesuffix(".gz").removesuffix(".mtx").removesuffix("matrix")
    names = [f"{start}{noun}.tsv{end}" for start in (prefix, "") for noun in nouns for end in ("", ".gz")]
    found = next(filter(None, (companion(path, name) for name in names)), None)
    if found is None:
        raise gf.GenoframeError(
            f"A Matrix Market file names no rows or columns, so it needs {nouns[0]}.tsv beside it. Give the folder "
            "that holds matrix.mtx and its two lists."
        )
    with blaming(found.name):
        return list(map(stripped, read_columns(headless_body(line_source(found), "\t"))))
