"""Which column of a signature's table says how each feature counts, and the weights that it gives.

A table is a plain list only if none of its columns could say so. One that might, and cannot be read, stops the run.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, is_number, numbers_of, word_set, words_of
from ..base.errors import GenoframeError, listing, suggest
from .names import describes_features, plain

COEFFICIENTS = word_set("weight weights coef coefs coeff coefficient coefficients beta betas estimate loading")
LOG_RATIOS = word_set("logfc log2fc log2foldchange logfoldchange lfc loghr lnhr loghazardratio logor lnor logoddsratio")
RATIOS = word_set("hr hazardratio or oddsratio expcoef expb")
STATISTICS = word_set("p pval pvalue padj fdr q qvalue se sd error ci lower upper rank mean average molecular")
"""Numbers that stand beside weights."""
UNLOGGED = word_set("hr or ratio fold fc exp")
DIRECTIONS = word_set("sign signs direction directions regulation")
_UP = r"up(?:\W?regulat\w+)?|over\W?express\w+|increased?|higher|induced|pos(?:itive)?"
_DOWN = r"(?:down|dn)(?:\W?regulat\w+)?|under\W?express\w+|decreased?|lower|repressed|neg(?:ative)?"
_SIGN = re.compile(rf"(?i)(?:(?P<up>[+↑▲]$|(?:{_UP})(?![^\W_]))|[-↓▼]$|(?:{_DOWN})(?![^\W_]))(?P<rest>.*)")
_DASHES = str.maketrans(dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}", "-"))
_ERROR_IN_BRACKETS = re.compile(r"(?i)\s*[(\[][^(\[]*\b(ci|se|sd|log)\b[^(\[]*[)\]]$")
_AFTER_A_NUMBER = re.compile(r"(?<=\d)\s*(\*+|±.*|[(\[].*[)\]]\**)$")


class Weights(NamedTuple):
    """A weight for each row, or NaN."""

    values: Array
    columns: list[str]
    """The columns that the weights were read from. There are none in a plain list."""
    reading: str
    """A sentence on where they come from."""


def sign_of(text: str) -> tuple[float, str] | None:
    """The sign (1 or -1) and the rest of a text that starts with a direction, such as "Up in responders"; or None."""
    found = _SIGN.fullmatch(text.translate(_DASHES))
    if not found:
        return None
    sign = 1.0 if found["up"] else -1.0
    return sign, plain(found["rest"])


def levels_of(column: pa.ChunkedArray) -> set[str]:
    """The distinct texts of a column, other than blanks."""
    return set(filter(None, as_text(column)))


def _undecorated(column: pa.ChunkedArray) -> list[str | None]:
    """A column's texts without what a journal sets around a number: a long dash, stars, or an interval."""
    return [text and _AFTER_A_NUMBER.sub("", text.translate(_DASHES)) for text in as_text(column)]


def holds_numbers(column: pa.ChunkedArray) -> bool:
    """Whether most of the column's filled cells are numbers."""
    texts = [text for text in _undecorated(column) if text]
    return 2 * sum(is_number(text.replace(",", ".")) for text in texts) > len(texts)


def signs_in(column: pa.ChunkedArray) -> Array | None:
    """A column's words as 1 and -1. None unless all are directions of one thing, unlike "up in A" and "up in B"."""
    texts = as_text(column)
    signs = {}
    for text in set(filter(None, texts)):
        if (sign := sign_of(text)) is None:
            return None
        signs[text] = sign
    if len({rest for _, rest in signs.values()}) != 1:
        return None
    return np.array([signs[text][0] if text else np.nan for text in texts])


def numbers_in(table: pa.Table, name: str) -> Array:
    """A column as floats, with 1 and -1 for words that give directions."""
    signs = signs_in(table[name])
    if signs is not None:
        return signs
    return numbers_of(pa.chunked_array([_undecorated(table[name])], pa.string()), name)


def _heading(name: str) -> str:
    """A column's name without a remark such as the "(95% CI)" after "HR", and with the Greek beta spelled out."""
    return _ERROR_IN_BRACKETS.sub("", name).replace("\N{GREEK SMALL LETTER BETA}", " beta ")


def _gives_directions(table: pa.Table, name: str) -> bool:
    """Whether a column's name or its words say up or down. The + and - of a DNA strand do not."""
    words = set(words_of(name))
    return bool(words & DIRECTIONS) or (signs_in(table[name]) is not None and not words & {"strand", "orientation"})


def _directions(table: pa.Table, name: str) -> Array:
    """1 or -1 for each row. Codes such as 0 and 1, or 1 and 2, do not say which is up."""
    if signs_in(table[name]) is not None or holds_numbers(table[name]):
        signs = numbers_in(table, name)
        levels = set(signs[~np.isnan(signs)].tolist())
        if levels == {1} or min(levels) < 0:
            return signs
    raise GenoframeError(
        f"The column '{name}' has {listing(sorted(levels_of(table[name])), 4)}, which are not clearly directions. "
        "Write them as up and down, or 1 and -1."
    )


def _has_both_signs(column: pa.ChunkedArray) -> bool:
    return len({text.startswith("-") for text in _undecorated(column) if text and is_number(text)}) == 2


def _candidates(table: pa.Table, names: list[str], has_intercept: bool) -> list[str]:
    """The columns with the strongest claim to hold the weights."""
    words = {name: set(words_of(_heading(name))) for name in names}
    possible = [name for name in names if not words[name] & (STATISTICS | UNLOGGED)]
    numeric = [name for name in possible if holds_numbers(table[name])]
    # From the strongest claim to the weakest.
    claims = (
        [name for name in names if plain(_heading(name)) == "weight"],
        [name for name in possible if words[name] & COEFFICIENTS],
        [name for name in names if plain(_heading(name)) in LOG_RATIOS | RATIOS or words[name] & LOG_RATIOS],
        [name for name in names if _gives_directions(table, name)],
        # With no heading to go by, it takes numbers of both signs, or an intercept among them.
        [name for name in numeric if has_intercept or _has_both_signs(table[name])],
    )
    return next(filter(None, claims), [])


def _may_say_how_features_count(table: pa.Table, name: str) -> bool:
    """Whether a column gives each feature a number or a direction, or divides the features into groups."""
    texts = as_text(table[name])
    are_row_numbers = texts == [str(row + 1) for row in range(len(texts))]
    if describes_features(name) or "strand" in words_of(name) or are_row_numbers:
        return False
    are_groups = 1 < len(set(texts)) < len(texts)
    return holds_numbers(table[name]) or are_groups or all(sign_of(one or "") for one in texts)


def weights_in(table: pa.Table, names: list[str], given: str | None, has_intercept: bool) -> Weights:
    """Find the weights among the columns `names`, which identify no feature. `given` is the user's choice."""
    if given is not None and given not in table.column_names:
        raise GenoframeError(f"It has no column '{given}'. {suggest(given, table.column_names)}")
    found = [given] if given else _candidates(table, names, has_intercept)
    if len(found) != 1:
        if unclear := found or [name for name in names if _may_say_how_features_count(table, name)]:
            raise GenoframeError(
                f"It is not clear where the weights are: it has {listing(f'{name!r}' for name in unclear)}. Give their "
                "column the heading 'weight'. It takes numbers, or up and down; of a ratio, give the logarithm. If "
                "all features count alike, keep only the column that names them."
            )
        return Weights(np.ones(len(table)), [], "The table is a plain list, so every weight is 1.")
    (column,) = found
    directions = [name for name in names if _gives_directions(table, name)]
    if column in directions and COEFFICIENTS.isdisjoint(words_of(_heading(column))):
        return Weights(_directions(table, column), found, f"The weights are the signs in the column '{column}'.")
    values = numbers_in(table, column)
    directions = [name for name in directions if name != column]
    if plain(_heading(column)) in RATIOS:
        return _log_ratios(table, column, values, directions)
    if (values < 0).any() or not directions:
        return Weights(values, found, f"The weights are those in the column '{column}'.")
    if len(directions) > 1:
        raise GenoframeError(f"The signs could be in any of {listing(directions)}. Keep one of those columns.")
    reading = f"The weights are the sizes in the column '{column}', with the signs in '{directions[0]}'."
    return Weights(values * np.sign(_directions(table, directions[0])), [*found, *directions], reading)


def _log_ratios(table: pa.Table, column: str, ratios: Array, directions: list[str]) -> Weights:
    """The logarithms of hazard or odds ratios, which must agree with any columns of `directions`."""
    if (ratios <= 0).any():
        raise GenoframeError(f"'{column}' is not always above 0, as a ratio is. Give weights the heading 'weight'.")
    for name in directions:
        if (np.log(ratios) * _directions(table, name) < 0).any():
            raise GenoframeError(f"'{column}' and '{name}' disagree on a sign. Give one of them the heading 'weight'.")
    return Weights(np.log(ratios), [column], f"The weights are the logarithms of the ratios in the column '{column}'.")
