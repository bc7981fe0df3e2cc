"""Somebody else's signature as a table: a row for each feature, with a weight or a sign, and perhaps an intercept."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, is_number, looks_numeric, numbers_of, repeated, word_set, words_of
from ..base.errors import GenoframeError, listing, suggest
from .files import blaming
from .names import SAMPLE_IDS, describes_features, feature_roles, is_id_name, plain
from .tables import read_table

WEIGHT_WORDS = word_set(
    "weight weights coef coefs coeff coefficient coefficients beta betas estimate loading logfc log2fc "
    "log2foldchange lfc loghr logor"
)
OTHER_WORDS = word_set("p pval pvalue padj fdr q qvalue se sd error ci lower upper rank hr or ratio fold fc exp")
"""Numbers that stand beside weights, and ratios, whose sign is in their logarithm."""
ID_WORDS = word_set("id ids entrez ensembl symbol cpg cpgmarker probe marker rsid term variable")
INTERCEPTS = word_set("intercept constant")
SIGNS = {
    **dict.fromkeys(("+", "up", "upregulated", "pos", "positive"), 1.0),
    **dict.fromkeys(("-", "\N{MINUS SIGN}", "down", "dn", "downregulated", "neg", "negative"), -1.0),
}
FURTHER_ID = "other_id_"
"""Starts the names of the feature columns that hold the table's further kinds of id."""


class WeightTable(NamedTuple):
    """`features` has `feature_id`, any further ids, and any symbol, position and alleles, in the order of the ids."""

    features: pa.Table
    weights: Array
    intercept: float | None
    weight_column: str | None
    """None for a plain list, in which every weight is 1."""


def read_weights(source: Any, column: str | None = None) -> WeightTable:
    """`column` names the weights, where the headings leave that open."""
    table = _with_headings(read_table(source))
    with blaming(source):
        if {"role", "definition"} <= set(table.column_names):
            raise GenoframeError("It is the formula of a genoframe model. Give that run's model.gfm instead.")
        if plain(first := table.column_names[0]) in SAMPLE_IDS - {"id", "taxa"}:
            raise GenoframeError(f"Its rows are samples ('{first}'), and a signature has a row for each feature.")
        _refuse_several(table)
        column = _weight_column(table, column)
        weights, names = _weights(table, column), _id_columns(table, column)
        ids = [next(filter(None, row), None) for row in zip(*(as_text(table[name]) for name in names), strict=True)]
        is_intercept = np.array([plain(name or "") in INTERCEPTS for name in ids])
        for row in range(len(ids)):
            if (ids[row] is None) != np.isnan(weights[row]) or np.isinf(weights[row]):
                raise GenoframeError(f"Row {row + 1} ({ids[row] or 'no id'}) lacks an id or a weight. Fill it in.")
        if is_intercept.sum() > 1 or (is_intercept.any() and column is None):
            raise GenoframeError("A formula has one intercept, and a column of weights. Correct the table.")
        rows = np.flatnonzero(~is_intercept & (np.nan_to_num(weights) != 0))
        if not len(rows):
            raise GenoframeError("No feature has a weight other than 0. Check that it is the right table.")
        rows = rows[np.argsort([str(ids[row]) for row in rows], kind="stable")]
        features = _features(table.take(rows), names, [ids[row] for row in rows])
    intercept = float(weights[is_intercept][0]) if is_intercept.any() else None
    return WeightTable(features, weights[rows], intercept, column)


def _with_headings(table: pa.Table) -> pa.Table:
    """A bare list has no header, so its first row was taken for one."""
    names = table.column_names
    is_name = names[0].isupper() or any(map(str.isdigit, names[0]))
    is_list = len(names) == 1 and is_name and not _names_ids(names[0])
    if not (is_list or (len(names) == 2 and (is_number(names[1]) or names[1].lower() in SIGNS))):
        return table
    columns = [pa.array([name, *as_text(table[name])], pa.string()) for name in names]
    return pa.table(columns, ["feature_id", "weight"][: len(names)])


def _levels(column: pa.ChunkedArray) -> set[str]:
    return set(filter(None, as_text(column)))


def _refuse_several(table: pa.Table) -> None:
    for name in table.column_names:
        is_title = plain(name) in ("signature", "signaturename", "signatureid", "geneset")
        if is_title and 1 < len(found := _levels(table[name])) < len(table) and _signs(table[name]) is None:
            raise GenoframeError(f"It holds several signatures ({listing(sorted(found))}). Keep the rows of one.")


def _signs(column: pa.ChunkedArray) -> Array | None:
    """Words such as up and down as 1 and -1, or None if the column holds anything else."""
    texts = [text and (plain(text) or text) for text in as_text(column)]
    if not any(texts) or not set(filter(None, texts)) <= SIGNS.keys():
        return None
    return np.array([SIGNS.get(text or "", np.nan) for text in texts])


def _names_ids(name: str) -> bool:
    return is_id_name(name) or not ID_WORDS.isdisjoint(words_of(name))


def _sign_columns(table: pa.Table) -> list[str]:
    found = []
    for name in table.column_names:
        is_named = not {"sign", "signs", "direction"}.isdisjoint(words_of(name)) and looks_numeric(table[name])
        if is_named or (plain(name) != "strand" and _signs(table[name]) is not None):
            found.append(name)
    return found


def _weight_column(table: pa.Table, given: str | None) -> str | None:
    names = table.column_names
    if given is not None:
        if given not in names:
            raise GenoframeError(f"It has no column '{given}'. {suggest(given, names)}")
        return given
    possible = [name for name in names if not _names_ids(name) and OTHER_WORDS.isdisjoint(words_of(name))]
    named = [name for name in names if plain(name) in WEIGHT_WORDS]
    named += [name for name in possible if name not in named and not WEIGHT_WORDS.isdisjoint(words_of(name))]
    # Without a heading to go by, only numbers of both signs are surely weights.
    signed = [
        name
        for name in possible
        if looks_numeric(table[name]) and np.nanmin(values := numbers_of(table[name], name)) < 0 < np.nanmax(values)
    ]
    found = [name for name in names if plain(name) == "weight"] or named or _sign_columns(table) or signed
    if len(found) == 1:
        return found[0]
    # A column that divides the features, or gives each a number, may say how they count.
    unclear = found or [
        name
        for name in names[1:]
        if not (_names_ids(name) or describes_features(name))
        and (looks_numeric(table[name]) or 1 < len(_levels(table[name])) < len(table))
    ]
    if unclear:
        raise GenoframeError(
            f"It is not clear where the weights are: it has {listing(f'{name!r}' for name in unclear)}. Give their "
            "column the heading 'weight'. It takes numbers, or up and down; of a ratio, give the logarithm."
        )
    return None


def _numbers(table: pa.Table, name: str) -> Array:
    signs = _signs(table[name])
    if signs is not None:
        return signs
    texts = [text and text.replace("\N{MINUS SIGN}", "-") for text in as_text(table[name])]
    return numbers_of(table[name] if looks_numeric(table[name]) else pa.chunked_array([texts], pa.string()), name)


def _weights(table: pa.Table, column: str | None) -> Array:
    if column is None:
        return np.where([bool(any(row)) for row in zip(*map(as_text, table.columns), strict=True)], 1.0, np.nan)
    weights = _numbers(table, column)
    # Sizes in one column and their directions in another.
    directions = [name for name in _sign_columns(table) if name != column]
    if directions and not (weights < 0).any():
        return np.asarray(weights * np.sign(np.nan_to_num(_numbers(table, directions[0]), nan=1)))
    return weights


def _id_columns(table: pa.Table, weights: str | None) -> list[str]:
    """Those whose headings say so or, failing those, the first column of words. The most distinct comes first."""
    names = [name for name in table.column_names if name != weights]
    named = [name for name in names if _names_ids(name) or feature_roles([name]).get(name) == "symbol"]
    words = [name for name in names if not looks_numeric(table[name]) and 2 * len(_levels(table[name])) > len(table)]
    # Row numbers under the heading "id" would match the features of data that go by Entrez ids.
    counting = {str(row + 1) for row in range(len(table))}
    named = [name for name in named if _levels(table[name]) not in (set(), counting)]
    if not (found := named or words[:1] or (names if len(names) == 1 else [])):
        raise GenoframeError(f"None of its columns ({listing(names)}) names the features. Give one the heading 'id'.")
    return sorted(found, key=lambda name: (-len(_levels(table[name])), looks_numeric(table[name]), name))


def _features(table: pa.Table, names: list[str], ids: list[str | None]) -> pa.Table:
    if twice := repeated(ids):
        raise GenoframeError(f"It lists {listing(twice)} more than once. Keep one row for each feature.")
    columns, roles = {"feature_id": pa.array(ids, pa.string())}, feature_roles(table.column_names)
    for name, role in roles.items():
        columns[role] = table[name] if role in ("position", "cm") else pa.array(as_text(table[name]), pa.string())
    for number, name in enumerate(name for name in names[1:] if name not in roles):
        columns[f"{FURTHER_ID}{number + 1}"] = pa.array(as_text(table[name]), pa.string())
    return pa.table(columns)
