"""GenePattern CLS: one value per sample, in the order of the data file.

Classes: a line `samples classes 1`, a line `# NAME NAME ...`, and a line of labels. A label is a name, a number that
counts from 0 into the names, or any other text, which takes the names in order of first appearance.
Where those two rules differ for numbers, the file is ambiguous.
Numbers: a line `#numeric`, then for each variable a line `#NAME` and its values.
"""

from pathlib import Path

import pyarrow as pa

import genoframe as gf
from genoframe.io import BY_POSITION, parse_numbers

from .text import Line, read_lines


def read_cls(path: Path, as_table: bool = False) -> pa.Table:
    """Read a GenePattern or GSEA CLS file as a sample sheet.

    It has no ids, so its values go to the samples in the order of the data file. Class codes that first appear out of
    order are refused, since GSEA and GenePattern read them differently.

    Parameters
    ----------
    path : Path
        The .cls file.
    as_table : bool, default False
        Must be true, since the file holds no measurements.

    Returns
    -------
    pyarrow.Table
        The column `label`, or a column for each variable of a `#numeric` file.
    """
    if not as_table:
        raise gf.GenoframeError("A CLS file holds outcomes, not measurements. Give it with --samples, beside the data.")
    lines = [(number, text.strip()) for number, text in read_lines(path) if text.strip()]
    if lines and lines[0][1].lower() == "#numeric":
        return pa.table(_numbers(lines[1:]), metadata=BY_POSITION)
    return pa.table({"label": _classes(lines)}, metadata=BY_POSITION)


def _classes(lines: list[Line]) -> list[str]:
    """The name of each sample's class, from all the lines of a categorical file."""
    counts = lines[0][1].split() if len(lines) >= 3 else []
    if len(counts) not in (2, 3) or not all(map(str.isdecimal, counts)) or not lines[1][1].startswith("#"):
        raise gf.GenoframeError(
            "A CLS file has a line of counts, a line of class names that starts with #, and a line of labels. "
            "Correct the file, or copy it again."
        )
    names = lines[1][1].lstrip("#").split()
    labels = [label for _, text in lines[2:] for label in text.split()]
    seen = list(dict.fromkeys(labels))
    if [len(labels), len(set(names))] != [int(count) for count in counts[:2]] or len(seen) > len(names):
        raise gf.GenoframeError(
            f"Line {lines[0][0]} promises {counts[0]} samples in {counts[1]} classes, but there are "
            f"{gf.counted(len(labels), 'label')} of {gf.counted(len(seen), 'kind')}, and "
            f"{gf.counted(len(set(names)), 'name')}. Correct the file, or copy it again."
        )
    if set(seen) <= set(names):
        return labels
    for first_code in (0, 1):
        by_code = {str(code): name for code, name in enumerate(names, first_code)}
        if set(seen) <= by_code.keys():
            if [by_code[label] for label in seen] != names[: len(seen)]:
                raise gf.GenoframeError(
                    f"Its first label is {labels[0]}, and the codes are out of order: GSEA gives them the names in "
                    f"order of appearance ({gf.listing(names[: len(seen)])}), but GenePattern by their number "
                    f"({gf.listing(by_code[label] for label in seen)}). Write the names in place of the codes."
                )
            return [by_code[label] for label in labels]
    return [names[seen.index(label)] for label in labels]


def _numbers(lines: list[Line]) -> dict[str, pa.Array]:
    """The values of each variable, from the lines below `#numeric`."""
    columns: dict[str, list[float]] = {}
    for number, text in lines:
        if text.startswith("#"):
            columns[text.lstrip("#").strip()] = []
            continue
        values, words = parse_numbers(pa.array(text.split()), precise=True)
        if words.any() or not columns:
            raise gf.GenoframeError(f"Line {number} must be numbers, below a line #NAME. Correct it.")
        columns[next(reversed(columns))] += values.tolist()
    if len(set(map(len, columns.values()))) != 1:
        raise gf.GenoframeError("Each variable needs one number for every sample. Correct the file, or copy it again.")
    return {name: pa.array(values, pa.float64(), from_pandas=True) for name, values in columns.items()}
