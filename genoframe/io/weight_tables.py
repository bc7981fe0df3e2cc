"""Somebody else's signature as a table: a row for each feature, with a weight or a sign, and perhaps an intercept."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, is_number, repeated, word_set, words_of
from ..base.errors import GenoframeError, listing
from .files import blaming
from .names import SAMPLE_IDS, feature_roles, is_id_name, is_summary, plain
from .tables import read_table
from .weight_columns import Weights, holds_numbers, levels_of, numbers_in, sign_of, signs_in, weights_in

ID_WORDS = word_set("id ids entrez ensembl symbol symbols cpg cpgs cpgmarker probe marker rsid term variable")
LIST_WORDS = ID_WORDS | word_set("gene genes probes markers features name names list signature proteins snps")
"""The words that show the first cell of a list to be its heading."""
INTERCEPTS = word_set("constant const cons bias offset b0 beta0 \N{GREEK SMALL LETTER BETA}0")
"""What statistical programs and papers call the intercept, beside any name with that word in it."""
SCORING_FILE_ROLES = {
    "allele": word_set("effectallele riskallele ea"),
    "other_allele": word_set("noneffectallele nonriskallele nea oa"),
    "chromosome": word_set("chrname"),
    "position": word_set("chrposition"),
}
"""Headings in lists of SNP effects, which take precedence over those that files of genotypes have."""
FURTHER_ID = "other_id_"
"""Starts the names of the feature columns that hold the table's further kinds of id."""
_UNORDERED_ALLELES = ("ref", "alt", "a1", "a2")
"""Headings of alleles, either of which may be the effect allele."""
_NO_HEADING = re.compile(r"column_\d+|Unnamed: \d+|x|V\d|0")


class WeightTable(NamedTuple):
    """A signature as read from a table, with its features in the order of their ids.

    `features` has `feature_id`, any further ids, and any symbol, position and alleles.
    """

    features: pa.Table
    weights: Array
    intercept: float | None
    reading: str
    """A sentence on where the weights come from."""


def read_weights(source: Any, column: str | None = None) -> WeightTable:
    """Read a signature's table. `column` names the weights, where the headings leave that open."""
    table = read_table(source)
    with blaming(source):
        _refuse_other_tables(table)
        table = _without_blank_rows(_with_headings(_as_one_list(table)))
        roles = _roles(table)
        names = _id_columns(table, column, roles)
        ids = _ids(table, names, roles)
        is_intercept = np.array([_is_intercept(name or "") for name in ids])
        others = [name for name in table.column_names if name not in (*names, *roles) and not _is_intercept(name)]
        weights = weights_in(table, others, column, bool(is_intercept.any()))
        intercept = _intercept(table, weights, is_intercept)
        rows = _feature_rows(ids, weights.values, is_intercept)
        features = _features(table.take(rows), names, roles, [ids[row] for row in rows])
    return WeightTable(features, weights.values[rows], intercept, weights.reading)


def _refuse_other_tables(table: pa.Table) -> None:
    """Stop at a table that is not one additive signature, and say what it is."""
    if {"role", "definition"} <= set(table.column_names):
        raise GenoframeError("It is the formula of a genoframe model. Give that run's model.gfm instead.")
    first = table.column_names[0]
    if plain(first) in SAMPLE_IDS - {"id", "taxa"}:
        raise GenoframeError(f"Its rows are samples ('{first}'), and a signature has a row for each feature.")
    if "members" in table.column_names:
        raise GenoframeError("It holds gene sets. Give the genes of one in a column, with up or down beside each.")
    for name in table.column_names:
        found = levels_of(table[name])
        is_title = plain(name) in ("signature", "signaturename", "signatureid", "geneset")
        if is_title and 1 < len(found) < len(table) and signs_in(table[name]) is None:
            raise GenoframeError(f"It holds several signatures ({listing(sorted(found))}). Keep the rows of one.")
        if plain(name) in ("isdominant", "isrecessive", "isinteraction") and "true" in map(str.lower, found):
            raise GenoframeError(f"Some of its effects are not additive ('{name}'). Remove those rows.")


def _as_one_list(table: pa.Table) -> pa.Table:
    """Lists that stand side by side under the headings "Up" and "Down", as one list with signs."""
    signs = [sign_of(name) for name in table.column_names]
    if not all(signs) or any(map(holds_numbers, table.columns)):
        return table
    rows = []
    for (sign, _), column in zip(filter(None, signs), table.columns, strict=True):
        rows += [{"feature_id": text, "direction": sign} for text in as_text(column) if text]
    return pa.Table.from_pylist(rows) if rows else table


def _is_heading(name: str) -> bool:
    """Whether the first cell of a list is no feature. ID1 is a gene."""
    words = words_of(name) if re.fullmatch(r"\D+", name) else re.split(r"[\W_]+", name.lower())
    return is_id_name(name) or not LIST_WORDS.isdisjoint(words) or " " in name or bool(_NO_HEADING.fullmatch(name))


def _with_headings(table: pa.Table) -> pa.Table:
    """The table with its first row put back among the others, if it is a bare list that had no header."""
    names = table.column_names
    first, *others = names
    has_value = any(is_number(name) or (sign_of(name) and signs_in(table[name]) is not None) for name in others)
    if _is_heading(first) or (others and not has_value):
        return table
    if len(others) > 1:
        raise GenoframeError(f"Its first line ({listing(names, 4)}) is no header. Add one that names the columns.")
    columns = [pa.array([name, *as_text(table[name])], pa.string()) for name in names]
    return pa.table(columns, ["feature_id", "weight"][: len(names)])


def _without_blank_rows(table: pa.Table) -> pa.Table:
    return table.filter([any(row) for row in zip(*map(as_text, table.columns), strict=True)])


def _names_ids(name: str) -> bool:
    """Whether a column's heading says that it holds ids."""
    return is_id_name(name) or not ID_WORDS.isdisjoint(words_of(name))


def _is_intercept(name: str) -> bool:
    return plain(name) in INTERCEPTS or "intercept" in words_of(name)


def _roles(table: pa.Table) -> dict[str, str]:
    """The role of each column that gives the symbol, the place or an allele, by the column's name."""
    own = {}
    for name in table.column_names:
        for role, headings in SCORING_FILE_ROLES.items():
            if plain(name) in headings:
                own[name] = role
    usual = feature_roles([name for name in table.column_names if name not in own])
    # Either of REF and ALT may be the effect allele, and then the other allele is not known by its heading.
    if "allele" in own.values():
        usual = {name: role for name, role in usual.items() if plain(name) not in _UNORDERED_ALLELES}
    return own | {name: role for name, role in usual.items() if role not in own.values()}


def _may_be_ids(column: pa.ChunkedArray) -> bool:
    """Whether a column holds words other than directions, or whole numbers other than those of the rows.

    Row numbers under the heading "id" would match the features of data that go by Entrez ids.
    """
    texts = levels_of(column)
    if not all(map(is_number, texts)):
        return signs_in(column) is None
    return all(map(str.isdecimal, texts)) and texts not in (set(), {str(row + 1) for row in range(len(column))})


def _id_columns(table: pa.Table, weights: str | None, roles: dict[str, str]) -> list[str]:
    """The columns of ids, by their headings or else the one column of words. The most distinct comes first."""
    names = [name for name in table.column_names if name != weights and roles.get(name, "symbol") == "symbol"]
    names = [name for name in names if _may_be_ids(table[name])]
    found = [name for name in names if _names_ids(name) or name in roles]
    if not found and not {"chromosome", "position"} <= set(roles.values()):
        words = [name for name in names if not holds_numbers(table[name])]
        found = [name for name in words if 2 * len(levels_of(table[name])) > len(table)] or words
        # Descriptions have spaces.
        found = [name for name in found if not any(" " in text for text in levels_of(table[name]))] or found[:1]
        if table.num_columns == 1:
            found = names
        if len(found) != 1:
            raise GenoframeError(
                f"It is not clear which of its columns ({listing(found or table.column_names)}) names the features. "
                "Give that one the heading 'id'."
            )
    return sorted(found, key=lambda name: (-len(levels_of(table[name])), holds_numbers(table[name]), name))


def _ids(table: pa.Table, names: list[str], roles: dict[str, str]) -> list[str | None]:
    """Each row's first id or, for a SNP that has none, its place. An intercept may be named in any of the columns."""
    columns = [as_text(table[name]) for name in names]
    of_role = {role: name for name, role in roles.items()}
    if {"chromosome", "position"} <= of_role.keys():
        places = zip(as_text(table[of_role["chromosome"]]), as_text(table[of_role["position"]]), strict=True)
        columns.append([chromosome and position and f"{chromosome}:{position}" for chromosome, position in places])
    rows = [[text for text in row if text] for row in zip(*columns, strict=True)]
    return [max(row, key=_is_intercept, default=None) for row in rows]


def _intercept(table: pa.Table, weights: Weights, is_intercept: Array) -> float | None:
    """The intercept, from a row of its own or from a column that repeats it. None if the table has none."""
    found = weights.values[is_intercept].tolist()
    if len(weights.columns) > 1:
        # A column of directions has none for it.
        found = numbers_in(table, weights.columns[0])[is_intercept].tolist()
    for name in filter(_is_intercept, table.column_names):
        found += [value for value in np.unique(numbers_in(table, name)).tolist() if not np.isnan(value)]
    if not found:
        return None
    if len(found) > 1 or not weights.columns or not np.isfinite(found[0]):
        raise GenoframeError("A formula has one intercept, and a column of weights. Correct the table.")
    headings = set(map(plain, table.column_names)) - set(map(plain, weights.columns))
    if headings & {"mean", "center", "centre"} and headings & {"sd", "std", "scale"}:
        raise GenoframeError(
            "It has an intercept, which makes it a formula of the values, but also a mean and a spread for each "
            "feature. If the weights are for z-scores, remove the intercept; if not, remove those two columns."
        )
    return float(found[0])


def _feature_rows(ids: list[str | None], weights: Array, is_intercept: Array) -> Array:
    """The rows of the features whose weight is not 0, in the order of their ids."""
    is_feature = ~is_intercept & [not is_summary(name or "") for name in ids]
    for row in np.flatnonzero(is_feature):
        name = ids[row]
        if name is None or not np.isfinite(weights[row]):
            raise GenoframeError(
                f"Row {row + 1} ({name or 'no id'}) lacks an id or a weight. Fill it in, or remove it."
            )
        # A cell such as "Up" or "Downregulated genes".
        sign = sign_of(name)
        if sign and not sign[1].removesuffix("genes"):
            raise GenoframeError(f"Row {row + 1} ({name}) is a subheading. Give the directions a column of their own.")
    rows = np.flatnonzero(is_feature & (weights != 0))
    if not len(rows):
        raise GenoframeError("No feature has a weight other than 0. Check that it is the right table.")
    # A list names a gene once for each of its probes. Weights of other sizes might have to be added, or averaged.
    if (np.abs(weights[rows]) == 1).all():
        last_rows = {(ids[row], weights[row]): row for row in rows}
        rows = np.array(list(last_rows.values()))
    if twice := repeated([ids[row] for row in rows]):
        raise GenoframeError(f"It lists {listing(twice)} more than once. Keep one row for each feature.")
    return rows[np.argsort([str(ids[row]) for row in rows], kind="stable")]


def _features(table: pa.Table, names: list[str], roles: dict[str, str], ids: list[str | None]) -> pa.Table:
    """The feature table: the `ids`, the columns that have `roles`, and the further columns of ids among `names`."""
    columns = {"feature_id": pa.array(ids, pa.string())}
    for name, role in roles.items():
        columns[role] = table[name] if role in ("position", "cm") else pa.array(as_text(table[name]), pa.string())
    sides = [as_text(table[name]) for name in table.column_names if plain(name) in _UNORDERED_ALLELES]
    if "allele" in columns and "other_allele" not in columns and sides:
        rows = zip(columns["allele"].to_pylist(), *sides, strict=True)
        others = [next((side for side in row if side != allele), None) for allele, *row in rows]
        columns["other_allele"] = pa.array(others, pa.string())
    for number, name in enumerate(name for name in names[1:] if name not in roles):
        columns[f"{FURTHER_ID}{number + 1}"] = pa.array(as_text(table[name]), pa.string())
    return pa.table(columns)
