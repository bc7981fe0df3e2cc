"""Columns of the sample and feature tables: their values as text or as numbers, and their ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from .arrays import Array
from .errors import GenoframeError, listing, suggest

MOST_NUMBERED_CLASSES = 10
"""A column with more distinct numbers than this holds quantities, not class labels."""
NOT_STATED = (
    r"(?i)^(\[(not [a-z]+|unknown|discrepancy|pending|completed)\]|'?---?|missing|unknown|unk|n\.a\.?|no data"
    r"|not[ _](available|applicable|reported|evaluated|evaluable|assessed|recorded|known|done|determined|collected"
    r"|provided|performed|tested))$"
)
"""How portals and case report forms say that there is no value."""
_is_not_stated = re.compile(NOT_STATED).match


def is_number_type(kind: pa.DataType) -> bool:
    """Whether an Arrow type is an integer, a float or a decimal."""
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def folded(label: str) -> str:
    """One key for the spellings of a label that differ in case or spacing."""
    return "".join(normalize("NFKC", label).split()).casefold()


def as_text(column: pa.ChunkedArray | pa.Array) -> list[str | None]:
    """A column's values as a user would type them (1.0 is "1"), with None for missing and blank."""
    return [_text(value) for value in column.to_pylist()]


def _text(value: object) -> str | None:
    """One value as a user would type it, or None if it is null, NaN, blank or a word such as "unknown"."""
    if value is None or value != value or (isinstance(value, str) and _is_not_stated(value.strip())):
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() or None


def match_value(value: object, texts: Iterable[str | None], column: str) -> str:
    """The one of a column's `texts` that the user means by `value`."""
    known = sorted({text for text in texts if text is not None})
    wanted = _text(value) or ""
    for candidate in (wanted, wanted.removesuffix(".0")):
        if candidate in known:
            return candidate
    raise GenoframeError(f"No sample has '{value}' in the column '{column}'. {suggest(wanted, known)}")


def cells_of(table: pa.Table, name: str) -> list[Any]:
    """Get a column that a table may lack, such as the features' `allele`.

    Parameters
    ----------
    table : pyarrow.Table
        Any table.
    name : str
        The name of the column.

    Returns
    -------
    list
        Its values, or None for each row if there is no such column.
    """
    return list(table[name].to_pylist()) if name in table.column_names else [None] * table.num_rows


def with_column(table: pa.Table, name: str, column: Any) -> pa.Table:
    """The table with this column replaced, or added at the end."""
    if name in table.column_names:
        return table.set_column(table.column_names.index(name), name, column)
    return table.append_column(name, column)


def repeated(ids: Iterable[str | None]) -> list[str]:
    """The ids that occur more than once."""
    return [name for name, count in Counter(ids).items() if count > 1 and name is not None]


def numbered(noun: str, length: int) -> list[str]:
    """Ids for things that have none. Padding makes the order of the ids the order of the matrix."""
    width = len(str(length))
    return [f"{noun}_{i + 1:0{width}}" for i in range(length)]


def labels_of(column: pa.ChunkedArray, name: str) -> list[str | None]:
    """A column as text. Spellings that differ only in case or spacing are refused."""
    texts = as_text(column)
    spellings = defaultdict(set)
    for text in filter(None, texts):
        spellings[folded(text)].add(text)
    clashes = [" and ".join(f"'{text}'" for text in sorted(same)) for same in spellings.values() if len(same) > 1]
    if clashes:
        raise GenoframeError(
            f"The column '{name}' has labels that differ only in case or spacing: {listing(clashes, 4)}. "
            "Spell them alike if they mean the same, or rename one if they do not."
        )
    return texts


def is_number(text: str) -> bool:
    """Say whether a text is a decimal number. Unlike `float`, this refuses "nan", "inf" and "1_000".

    Parameters
    ----------
    text : str
        A cell or an option's value, with no spaces around it.

    Returns
    -------
    bool
        True for such texts as "2", "-0.5" and "1e-3".
    """
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text))


def numbers_of(column: pa.ChunkedArray, name: str) -> Array:
    """A column as floats, with NaN where it is empty."""
    texts = as_text(column)
    if words := sorted({f"'{text}'" for text in texts if text and not is_number(text)}):
        raise GenoframeError(
            f"The column '{name}' should hold numbers, but has {listing(words, 5)}. Correct those cells or empty them."
        )
    return np.array([float(text or "nan") for text in texts])


def looks_numeric(column: pa.ChunkedArray) -> bool:
    """Whether a column is one of numbers, perhaps with a few stray words in it. A factor is not."""
    if pa.types.is_dictionary(column.type):
        return False
    distinct = set(filter(None, as_text(column)))
    numbers = set(filter(is_number, distinct))
    are_quantities = len(numbers) > MOST_NUMBERED_CLASSES or sum("." in number for number in numbers) > 2
    return is_number_type(column.type) or (are_quantities and len(numbers) > 0.7 * len(distinct))


def sample_column(samples: pa.Table, name: str) -> pa.ChunkedArray:
    """A column of a sample table, or an error that lists the columns."""
    if name not in samples.column_names:
        others = samples.column_names[1:]
        remedy = suggest(name, others) if others else "Give a sample sheet (--samples) that has it."
        raise GenoframeError(f"The samples have no column '{name}'. {remedy}")
    return samples[name]


def words_of(name: str) -> list[str]:
    """The words of a column's name, in lower case: `OS.time`, `patientID` and `days_to_death` have two or more."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def column_texts(samples: pa.Table, name: str) -> list[str | None]:
    """Read a column of a sample table as labels.

    Parameters
    ----------
    samples : pyarrow.Table
        The sample table, such as `Dataset.samples`.
    name : str
        The name of the column.

    Returns
    -------
    list of str or None
        Each value as a user would type it, so that 1.0 is "1". Blanks, and words such as "unknown" or "not reported",
        are None.

    Raises
    ------
    GenoframeError
        If there is no such column, or if two labels differ only in case or spacing.

    Examples
    --------
    >>> import pyarrow as pa
    >>> gf.column_texts(pa.table({"stage": ["II ", "not reported", "I"]}), "stage")
    ['II', None, 'I']
    """
    return labels_of(sample_column(samples, name), name)


def column_numbers(samples: pa.Table, name: str) -> Array:
    """Read a column of a sample table as numbers.

    Parameters
    ----------
    samples : pyarrow.Table
        The sample table, such as `Dataset.samples`.
    name : str
        The name of the column, which may hold numbers as text.

    Returns
    -------
    ndarray of shape (n_samples,)
        Floats. Blanks, and words such as "unknown" or "not reported", are NaN.

    Raises
    ------
    GenoframeError
        If there is no such column, or if it holds any other text.
    """
    return numbers_of(sample_column(samples, name), name)


def column_and_values(option: str, samples: pa.Table | None = None) -> tuple[str, list[str]]:
    """Split an option of the form `COLUMN=VALUE,VALUE`.

    Parameters
    ----------
    option : str
        The option as the user gave it. A bare column name is allowed.
    samples : pyarrow.Table, optional
        The sample table. If it has a column named as the whole option, "=" included, the option is not split.

    Returns
    -------
    column : str
        The name of the column, which is not checked.
    values : list of str
        The values, or an empty list for a bare name.

    Examples
    --------
    >>> gf.column_and_values("status=dead, relapsed")
    ('status', ['dead', 'relapsed'])
    """
    if "=" not in option or (samples is not None and option in samples.column_names):
        return option, []
    name, _, values = option.partition("=")
    return name.strip(), [value.strip() for value in values.split(",")]


def word_set(text: str) -> frozenset[str]:
    """The words of a text, as a compact way to write a vocabulary."""
    return frozenset(text.split())


def _with_text_column(table: pa.Table, name: str) -> pa.Table:
    """The table with this column as text, if it has the column."""
    if name not in table.column_names:
        return table
    return with_column(table, name, pa.array(as_text(table[name]), pa.string()))


def stacked_tables(tables: list[pa.Table]) -> pa.Table:
    """The rows of all the tables, with every column of any of them. A column whose types differ becomes text."""
    for name in {name for table in tables for name in table.column_names}:
        types = {table[name].type for table in tables if name in table.column_names} - {pa.null()}
        if len(types) > 1 and not all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in types):
            tables = [_with_text_column(table, name) for table in tables]
    return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
