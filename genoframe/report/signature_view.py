"""A signature as it is shown to a reader: by gene, and without the columns that say nothing."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.errors import counted
from ..display.page import MOST_ROWS
from ..model.model import Model
from ..validation.evaluation import Evaluation
from ..validation.folds import LARGEST_SIGNATURE


def rows_by_gene(model: Model) -> list[list[int]]:
    """The rows of `model.signature` that measure each gene, the gene with the largest share first.

    A feature with no symbol stands alone, and so does every SNP, and every feature of a model that is no short list.
    """
    table = model.signature
    is_by_gene = "symbol" in table.column_names and not model.fit.assay.is_heritable
    if not is_by_gene or len(table) > LARGEST_SIGNATURE:
        return [[row] for row in range(len(table))]
    genes = defaultdict(list)
    for row, feature in enumerate(table.to_pylist()):
        genes[feature.get("assay"), feature["symbol"] or row].append(row)
    shares = table["share"].to_numpy()
    return sorted(genes.values(), key=lambda rows: -shares[rows].sum())


def signature_size(model: Model) -> str:
    """Such as "12 taxa", or "28 genes (30 features)" where some genes have several probes."""
    n_features, n_genes = len(model.signature), len(rows_by_gene(model))
    features = model.fit.assay.counted(n_features)
    return features if n_genes == n_features else f"{counted(n_genes, 'gene')} ({features})"


def shown_signature(model: Model, signature: pa.Table, evaluation: Evaluation | None = None) -> pa.Table:
    """The model's `signature`, with any further columns, for display: a gene's probes become one row of sums."""
    genes = rows_by_gene(model)
    if len(genes) < len(signature):
        probes = signature.to_pylist()
        rows = [_as_one_gene([probes[row] for row in gene]) for gene in genes]
        if evaluation:
            for row, gene in zip(rows, genes, strict=True):
                row["chosen_in_folds"] = _share_of_folds(evaluation, model.signature_columns[gene[0]])
        signature = pa.Table.from_pylist(rows)
        signature = signature.select(["symbol", *(name for name in signature.column_names if name != "symbol")])
    if "chosen_in_folds" in signature.column_names and len(signature) > LARGEST_SIGNATURE:
        # A model of all features chooses none.
        signature = signature.drop_columns("chosen_in_folds")
    return _with_largest_weights(signature)


def _as_one_gene(probes: list[dict[str, Any]]) -> dict[str, Any]:
    """One row for the rows of a gene's probes, of which the first has the most weight."""
    gene = dict(probes[0])
    gene["feature_id"] = ", ".join(probe["feature_id"] for probe in probes)
    for name in gene:
        if name in ("share", "importance") or name.startswith("weight"):
            gene[name] = sum(probe[name] for probe in probes)
    return gene


def _share_of_folds(evaluation: Evaluation, column: int) -> float:
    """The share of the folds that chose any probe of this feature's gene."""
    features = evaluation.study.features
    is_same_gene: Array = np.arange(len(features)) == column
    if symbol := features["symbol"][column].as_py():
        is_same_gene = features["symbol"].to_numpy() == symbol
        if "assay" in features.column_names:
            is_same_gene &= features["assay"].to_numpy() == features["assay"][column].as_py()
    return float(np.mean([is_same_gene[result.used].any() for result in evaluation.results]))


def _with_largest_weights(table: pa.Table) -> pa.Table:
    """The table, with its columns of weights by class replaced by one that names each shown row's two largest."""
    names = [name for name in table.column_names if name.startswith("weight_")]
    if not names:
        return table
    texts = [""] * len(table)
    for index, row in enumerate(table.select(names).slice(0, MOST_ROWS).to_pylist()):
        largest = sorted(row.items(), key=lambda item: -abs(item[1]))[:2]
        texts[index] = ", ".join(f"{name.removeprefix('weight_')} {weight:+.2g}" for name, weight in largest if weight)
    return table.drop_columns(names).add_column(table.column_names.index(names[0]), "largest_weights", pa.array(texts))
