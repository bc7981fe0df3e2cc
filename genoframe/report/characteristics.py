"""The flow of samples, and a table of who they are."""

from itertools import islice

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, is_number_type
from ..base.outputs import Table, short
from ..io.names import is_id_name

MOST_COLUMNS = 25
MOST_LEVELS = 8
MOST_CODES = 4
"""A numeric column with no more distinct values than this is described as categories."""


def flow(n_read: int, left_out: dict[str, int], kept: dict[str, int]) -> Table:
    """How many samples were read, left out for each reason, and kept."""
    reasons = {f"Left out: {why[0].lower()}{why[1:]}": count for why, count in left_out.items() if count}
    rows = {"Read": n_read} | reasons | {stage: count for stage, count in kept.items() if count}
    return Table("flow", "Flow of samples", pa.table({"stage": list(rows), "samples": list(rows.values())}))


def characteristics(
    samples: pa.Table, subsets: dict[str, Array], first: list[str], missing: Array | None = None
) -> list[Table]:
    """A paper's "Table 1", with a column for all samples and one for the rows of each subset, such as a class.

    `first` are the sample columns that matter most, and `missing` is each sample's share of missing measurements.
    The list is empty if there is nothing to describe.
    """
    subsets = subsets if 1 < len(subsets) <= MOST_LEVELS else {}
    members = [np.arange(len(samples)), *subsets.values()]
    rows = [["Samples", *(f"{len(own):,}" for own in members)]]
    names = [
        name
        for name in dict.fromkeys([*first, *samples.column_names])
        if name in samples.column_names and (name in first or not is_id_name(name))
    ]
    descriptions = (_describe(name, samples[name], members) for name in names)
    for description in islice(filter(None, descriptions), MOST_COLUMNS):
        rows += description
    if missing is not None and missing.any():
        rows.append(["Measurements missing", *(f"{missing[own].mean():.1%}" if len(own) else "" for own in members)])
    if len(rows) == 1:
        return []
    # The space keeps a class or a cohort from taking the name of another column.
    header = ["characteristic", "All", *(f"{name} " for name in subsets)]
    table = pa.table([list(column) for column in zip(*rows, strict=True)], header)
    caption = (
        "Numeric variables are given as the median (lower to upper quartile), and categories as the count (percentage "
        "of the samples with a known value)."
    )
    return [Table("characteristics", "Characteristics", table, caption, whole=True)]


def _quartiles(values: Array) -> str:
    return "{:.4g} ({:.4g} to {:.4g})".format(*np.quantile(values, [0.5, 0.25, 0.75])) if len(values) else ""


def _frequency(level: str, texts: Array) -> str:
    count = np.sum(texts == level)
    return f"{count:,} ({count / max(len(texts), 1):.0%})"


def _describe(name: str, column: pa.ChunkedArray, members: list[Array]) -> list[list[str]]:
    """The rows of one sample column, or none if it is neither numeric nor of a few categories."""
    texts = np.array(as_text(column), object)
    title = short([name], 40)[0]
    is_known = texts.astype(bool)
    levels = set(filter(None, texts))
    known = [own[is_known[own]] for own in members]
    if is_number_type(column.type) and len(levels) > MOST_CODES:
        values = column.to_numpy().astype(float)
        rows = [[title, *(_quartiles(values[own]) for own in known)]]
    elif 1 < len(levels) <= min(MOST_LEVELS, len(texts) / 2):
        rows = [
            [f"{title}: {short([level], 30)[0]}", *(_frequency(level, texts[own]) for own in known)]
            for level in sorted(levels)
        ]
    else:
        return []
    if not is_known.all():
        rows.append([f"{title}: missing", *(f"{np.sum(~is_known[own]):,}" for own in members)])
    return rows
