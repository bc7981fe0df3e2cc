"""Collections of gene sets, and how they match a table of features."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

import genoframe as gf


def as_collection(source: Any) -> pa.Table:
    """A table of `name` and `members`, from a GMT file, a mapping of names to genes, or such a table."""
    if isinstance(source, pa.Table) and {"name", "members"} <= set(source.column_names):
        return source
    if isinstance(source, str | PathLike):
        return gf.read_table(source, format="gmt").select(["name", "members"]).replace_schema_metadata()
    if isinstance(source, Mapping) and not any(np.isscalar(genes) for genes in source.values()):
        members = pa.array([sorted(map(str, genes)) for genes in source.values()], pa.list_(pa.string()))
        return pa.table({"name": pa.array(map(str, source), pa.string()), "members": members})
    raise gf.GenoframeError(
        "gene_sets must be the path of a GMT file, or a mapping from each set's name to a list of its genes."
    )


class UsesGeneSets(gf.Transformer):
    """Holds the parameter `gene_sets` as a table, so that folds do not reread the file and a model does not name it."""

    gene_sets: pa.Table | None
    expected_failed_checks: ClassVar[dict[str, str]] = {
        "check_do_not_raise_errors_in_init_or_set_params": "gene sets are read at once, so that no path is kept",
    }

    def _keep_gene_sets(self, source: Any) -> None:
        self.gene_sets = None if source is None else as_collection(source)

    def set_params(self, **parameters: Any) -> Self:
        super().set_params(**parameters)
        self._keep_gene_sets(self.gene_sets)
        return self


def symbols_of(features: pa.Table) -> tuple[gf.Array, pa.Array]:
    """Every (feature position, gene symbol) pair, as two columns. Ids are used if there are no symbols."""
    column = features["symbol" if "symbol" in features.column_names else "feature_id"]
    lists = pc.split_pattern(column.cast(pa.string()).combine_chunks(), "///")
    symbols = pc.utf8_trim_whitespace(lists.flatten())
    named = pc.invert(pc.is_in(symbols, pa.array(["", "---"])))
    return lists.value_parent_indices().filter(named).to_numpy(), symbols.filter(named)


def match(collection: pa.Table, features: pa.Table) -> tuple[pa.Array, Any, Any]:
    """The measured genes, and two sparse matrices of 0 and 1: features by genes, and genes by sets."""
    positions, symbols = symbols_of(features)
    encoded = symbols.dictionary_encode()
    genes = encoded.dictionary
    lists = collection["members"].combine_chunks()
    members = lists.flatten().cast(pa.string())
    member_genes = pc.index_in(members, genes).fill_null(-1).to_numpy()
    measured = member_genes >= 0
    if not measured.any():
        raise gf.GenoframeError(_why_no_match(members, genes, "symbol" in features.column_names))
    sets = np.repeat(np.arange(len(lists)), lists.value_lengths().fill_null(0).to_numpy())
    return (
        genes,
        _incidence(positions, encoded.indices.to_numpy(), (len(features), len(genes))),
        _incidence(member_genes[measured], sets[measured], (len(genes), len(collection))),
    )


def _incidence(rows: gf.Array, columns: gf.Array, shape: tuple[int, int]) -> Any:
    """A sparse matrix with 1 at each (row, column) pair, however often the pair occurs."""
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape).sign()


def _why_no_match(members: pa.Array, genes: pa.Array, has_symbols: bool) -> str:
    """The message for gene sets that share no gene with the data, with the likeliest cause."""
    if not len(members):
        return "The gene sets hold no genes. Give a GMT file with a name, a description and genes on each line."

    def mostly(names: pa.Array, pattern: str) -> bool:
        return bool((pc.mean(pc.match_substring_regex(names, pattern)).as_py() or 0) > 0.5)

    if pc.any(pc.is_in(pc.utf8_upper(members), pc.utf8_upper(genes))).as_py():
        cause = "They differ in upper and lower case, as mouse and human symbols do. Use sets for the data's species."
    elif mostly(members, r"^\d+$"):
        cause = "The sets seem to hold Entrez ids. Use the collection's version with gene symbols."
    elif mostly(members, r"^ENS[A-Z]*G\d+"):
        cause = "The sets seem to hold Ensembl ids. Use the collection's version with gene symbols."
    elif not has_symbols:
        cause = "The features have no gene symbols. Give a table from their ids to symbols with --annotation."
    else:
        cause = "Check that the sets are for the data's species, and that both name genes in the same way."
    return (
        f"No gene of the gene sets is in the data: the sets name {gf.listing(members[:3].to_pylist())}, "
        f"and the data {gf.listing(genes[:3].to_pylist()) or 'no gene'}. {cause}"
    )
