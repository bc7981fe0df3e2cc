"""The flow of samples, and a table of who they are."""

from collections import Counter

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, is_number_type
from ..base.outputs import Table, short
from ..io.names import is_id_name

MOST_COLUMNS, MOST_LEVELS = 25, 8


def flow(n_read: int, left_out: dict[str, int], kept: dict[str, int]) -> Table:
    rows = (
        {"Read": n_read}
        | {f"Left out: {why[0].lower()}{why[1:]}": count for why, count in left_out.items() if count}
        | kept
    )
    return Table("flow", "Flow of samples", pa.table({"stage": list(rows), "samples": list(rows.values())}))


def characteristics(samples: pa.Table, sides: dict[str, Array], first: list[str], gaps: Array | None = None) -> Table:
    """A column for all samples, and one for the rows of each side. `first` are the sample columns that matter most."""
    sides = {"All": np.arange(len(samples))} | (sides if 1 < len(sides) <= MOST_LEVELS else {})
    rows = [["Samples", *(f"{len(own):,}" for own in sides.values())]]
    names = [
        name
        for name in dict.fromkeys([*first, *samples.column_names])
        if name in samples.column_names and (name in first or not is_id_name(name))
    ]
    described = (found for name in names if (found := _describe(name, samples[name], list(sides.values()))))
    for _, found in zip(range(MOST_COLUMNS), described, strict=False):
        rows += found
    if gaps is not None:
        rows.append(
            ["Measurements missing", *(f"{gaps[own].mean():.1%}" if len(own) else "" for own in sides.values())]
        )
    header = ["characteristic", *(f"{name} " * (place > 0) or name for place, name in enumerate(sides))]
    caption = "Numbers are the median with the quartiles, and categories the count with its share of the known."
    return Table(
        "characteristics",
        "Characteristics",
        pa.table(list(map(list, zip(*rows, strict=True))), header),
        caption,
        whole=True,
    )


def _describe(name: str, column: pa.ChunkedArray, sides: list[Array]) -> list[list[str]]:
    texts, (title,) = np.array(as_text(column), object), short([name], 40)
    known, levels = texts.astype(bool), Counter(filter(None, texts))
    if is_number_type(column.type) and len(levels) > 4:
        values = column.to_numpy().astype(float)
        quartiles = [
            np.quantile(values[own[known[own]]], [0.5, 0.25, 0.75]) if known[own].any() else None for own in sides
        ]
        rows = [[title, *("" if found is None else "{:.4g} ({:.4g} to {:.4g})".format(*found) for found in quartiles)]]
    elif 0 < len(levels) <= min(MOST_LEVELS, len(texts) / 2):
        rows = [
            [
                f"{title}: {short([level], 30)[0]}",
                *(
                    f"{(count := np.sum(texts[own] == level)):,} ({count / max(known[own].sum(), 1):.0%})"
                    for own in sides
                ),
            ]
            for level in sorted(levels)
        ]
    else:
        return []
    return rows + [[f"{title}: missing", *(f"{np.sum(~known[own]):,}" for own in sides)]] * (not known.all())
