"""Gene symbols for probes, so that the features of two platforms can be matched.

Expression is matched by id, and then by id without an Ensembl version or R's respelling. If that finds under half of
the smaller set, the rest are matched by symbol. A gene takes each sample's largest value among its probes, and a probe
that is shared between genes counts only for one that has none of its own. A probe's symbols may have a row each, or be
joined by ` /// `.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from ..base.columns import cells_of, with_column
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing, suggest
from ..io.cells import NO_NUMBER
from ..io.files import blaming
from ..io.names import FEATURE_IDS, feature_column, plain, respelled
from ..io.orientation import id_texts
from ..io.tables import read_table
from .dataset import Dataset

SEPARATOR = " /// "
_BETWEEN_SYMBOLS = re.compile(r"\s*(?:///|[;,|])\s*")


def annotate(data: Dataset, annotation: Any, symbol_column: str | None = None) -> Dataset:
    """Add gene symbols to the features, so that they can be matched to another platform's.

    Parameters
    ----------
    data : Dataset
        Expression data whose features are probes or gene ids.
    annotation : path, URI, file object or table
        A table with a column of those ids and a column of symbols. A probe's symbols may have a row each, or share a
        cell with `///`, a semicolon, a comma or a bar between them.
    symbol_column : str, optional
        The column of symbols. By default it is the one with a usual name, such as `Gene Symbol`, or the second of two.

    Returns
    -------
    Dataset
        The same values, with the feature column `symbol`. Several symbols are joined by ` /// `. A feature that the
        annotation lacks keeps any symbol that it had.

    Raises
    ------
    GenoframeError
        If the annotation has no column of symbols, or none of the data's ids.

    Examples
    --------
    >>> data = gf.Dataset([[7.0, 9.0]], features=["1_at", "2_at"])
    >>> data = gf.annotate(data, {"probe": ["2_at", "1_at"], "symbol": ["EGFR", "TP53"]})
    >>> data.features["symbol"].to_pylist()
    ['TP53', 'EGFR']
    """
    lookup = symbol_lookup(annotation, symbol_column)
    if set(map(respelled, lookup)).isdisjoint(map(respelled, data.feature_ids)):
        with blaming(annotation):
            raise GenoframeError(
                f"The annotation's ids ({listing(lookup, 3)}) match none of the data's "
                f"({listing(data.feature_ids, 3)}). Give the annotation of the data's platform."
            )
    notes = list(data.notes)
    return data.described(data.samples, add_symbols(data.features, [lookup], notes), notes)


def symbol_lookup(annotation: Any, stated: str | None = None, is_sole: bool = False) -> dict[str, set[str]]:
    """Read an annotation: each probe's symbols, from one cell or from a row each.

    `stated` is the column of symbols that the user named. A guess at it is reported only if this `is_sole` annotation,
    since a plan can state just one.
    """
    table = read_table(annotation)
    names = table.column_names
    symbol = stated or feature_column("symbol", names)
    if not symbol and len(names) == 2:
        symbol = names[1]
    if symbol is None or symbol not in names or len(names) < 2:
        with blaming(annotation):
            raise GenoframeError(
                f"An annotation needs a column of ids and one called '{symbol or 'symbol'}'; this has "
                f"{listing(names, 30)}. Name the column of symbols with --symbol-column."
            )
    if is_sole and not stated:
        evidence = "It has a usual name, or is the second of two."
        decide("annotation's symbols", symbol, evidence, "symbol_column", is_routine=True)
    others = [name for name in names if name != symbol]
    probe = next((name for name in others if plain(name) in FEATURE_IDS | {"id"}), others[0])
    lookup: dict[str, set[str]] = {}
    for name, cell in zip(id_texts(table[probe]), id_texts(table[symbol]), strict=True):
        if name:
            lookup.setdefault(name, set()).update(_symbols_in(cell))
    return lookup


def _symbols_in(cell: str | None) -> list[str]:
    """The gene symbols that one cell of an annotation lists."""
    if cell and " // " in cell:
        # Affymetrix's gene_assignment has an accession, the symbol and more for each transcript.
        cell = ";".join(part.split(" // ")[1] for part in cell.split(SEPARATOR) if " // " in part)
    return [symbol for symbol in _BETWEEN_SYMBOLS.split(cell or "") if symbol not in NO_NUMBER]


def add_symbols(features: pa.Table, lookups: Sequence[dict[str, set[str]]], notes: list[str]) -> pa.Table:
    """The features with `symbol` filled in, from the annotation that knows the most of them first."""
    ids = cells_of(features, "feature_id")
    symbols: list[str | None] = [None] * len(ids)
    for lookup in sorted(lookups, key=lambda lookup: -len(lookup.keys() & ids)):
        unnamed = [i for i, symbol in enumerate(symbols) if symbol is None]
        if not unnamed:
            break
        loose = {respelled(name): genes for name, genes in lookup.items()}
        for i in unnamed:
            genes = lookup[ids[i]] if ids[i] in lookup else loose.get(respelled(ids[i]), set())
            symbols[i] = SEPARATOR.join(sorted(genes)) or None
    named = len(ids) - symbols.count(None)
    notes.append(f"The annotation gives a symbol to {named:,} of {counted(len(ids), 'feature')}.")
    if not named:
        return features
    symbols = [new or old for new, old in zip(symbols, cells_of(features, "symbol"), strict=True)]
    return with_column(features, "symbol", pa.array(symbols, pa.string()))


def genes_of(features: pa.Table) -> list[list[str]]:
    """List the genes of each feature.

    Parameters
    ----------
    features : pyarrow.Table
        A feature table. With no `symbol` column, the ids are taken to be symbols.

    Returns
    -------
    list of list of str
        Each feature's symbols, of which it may have none or several.
    """
    if "symbol" not in features.column_names:
        return [[name] for name in cells_of(features, "feature_id")]
    return [_symbols_in(cell) for cell in cells_of(features, "symbol")]


def probes_by_gene(features: pa.Table) -> dict[str, list[int]]:
    """Find the features of each gene. Those shared with other genes count only if it has none of its own.

    Parameters
    ----------
    features : pyarrow.Table
        A feature table.

    Returns
    -------
    dict of str to list of int
        By symbol, the positions of the gene's features.
    """
    own: dict[str, list[int]] = {}
    shared: dict[str, list[int]] = {}
    for position, genes in enumerate(genes_of(features)):
        probes = own if len(genes) == 1 else shared
        for gene in genes:
            probes.setdefault(gene, []).append(position)
    return shared | own


def named_features(features: pa.Table, names: Iterable[str], required: bool = True) -> list[list[int]]:
    """Find the features that a user has named, by id or by gene symbol.

    Parameters
    ----------
    features : pyarrow.Table
        A feature table, with `feature_id` and perhaps `symbol`.
    names : iterable of str
        Ids or symbols. An exact id comes first. Failing that, symbols and ids match in any case, and Ensembl ids
        without their version.
    required : bool, default True
        Whether a name that matches no feature is an error.

    Returns
    -------
    list of list of int
        For each distinct name, the positions of its features.

    Raises
    ------
    GenoframeError
        If a name is `required` and matches no feature.

    Examples
    --------
    >>> import pyarrow as pa
    >>> features = pa.table({"feature_id": ["1_at", "2_at", "3_at"], "symbol": ["TP53", "TP53", "EGFR"]})
    >>> gf.named_features(features, ["tp53", "3_at"])
    [[0, 1], [2]]
    """
    ids = cells_of(features, "feature_id")
    by_id = {name: [position] for position, name in enumerate(ids)}
    by_gene: dict[str, list[int]] = {}
    for position, genes in enumerate(genes_of(features)):
        unversioned = ids[position]
        if unversioned.startswith("ENS"):
            unversioned = unversioned.partition(".")[0]
        for gene in {*genes, unversioned}:
            by_gene.setdefault(gene.upper(), []).append(position)
    found = {name: by_id.get(name) or by_gene.get(name.upper(), []) for name in names}
    absent = [name for name, positions in found.items() if not positions]
    if required and absent:
        raise GenoframeError(f"No feature has the id or the symbol {listing(absent)}. {suggest(absent[0], by_gene)}")
    return list(found.values())
