"""Reads a sample column as classes or as a number."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, folded, is_number_type, match_value
from ..base.errors import GenoframeError, listing

MOST_CLASSES = 50
MOST_NUMBERED_CLASSES = 10
NEGATIVE_LABEL = re.compile(
    r"^(0|-1|n|hc|rest|other)$|-$|^non|(^|[^a-z])(no|not|neg|negative|false|controls?|ctrl|normal|healthy|benign|wt"
    r"|wild.?type|unaffected|untreated|alive|living|censored|good)($|[^a-z])",
    re.IGNORECASE,
)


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


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text))


def numbers_of(column: pa.ChunkedArray, name: str) -> Array:
    """A column as floats, with NaN where it is empty."""
    texts = as_text(column)
    if strays := sorted({f"'{text}'" for text in texts if text and not _is_number(text)}):
        raise GenoframeError(
            f"The column '{name}' should hold numbers, but has {listing(strays, 5)}. Correct those cells or empty them."
        )
    return np.array([float(text or "nan") for text in texts])


def looks_numeric(column: pa.ChunkedArray) -> bool:
    """Whether a column is one of numbers, perhaps with a few stray words in it."""
    distinct = set(filter(None, as_text(column)))
    numbers = set(filter(_is_number, distinct))
    are_quantities = len(numbers) > MOST_NUMBERED_CLASSES or sum("." in number for number in numbers) > 2
    return is_number_type(column.type) or (are_quantities and len(numbers) > 0.7 * len(distinct))


@dataclass(frozen=True)
class Outcome:
    """What a model predicts. With two classes, the second is the positive one."""

    name: str
    classes: tuple[str, ...] = ()
    """Empty for a number."""
    pooled: bool = False
    """Whether the first class stands for every label but the positive one."""
    label_type: str = "string"
    """The Arrow type that labels are given back in."""

    @property
    def positive(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    @classmethod
    def of(cls, column: pa.ChunkedArray, name: str, positive: Any = None, kind: str | None = None) -> Outcome:
        """Numbers are classes if there are two of them, or up to ten whole ones. `kind` overrules that."""
        labels = labels_of(column, name)
        counts = Counter(filter(None, labels))
        if len(counts) < 2:
            found = f"only '{next(iter(counts))}'" if counts else "no values"
            raise GenoframeError(
                f"The target '{name}' has {found} among these samples; at least two different values are needed."
            )
        whole = is_number_type(column.type) and all(re.fullmatch(r"-?\d{1,18}", label) for label in counts)
        few = len(counts) == 2 or (whole and len(counts) <= min(MOST_NUMBERED_CLASSES, counts.total() / 2))
        if kind == "number" or (kind is None and positive is None and looks_numeric(column) and not few):
            return cls(name)
        if positive is not None and len(counts) > 2:
            chosen = match_value(positive, labels, name)
            return cls(name, (f"not {chosen}", chosen), pooled=True)
        if len(counts) > MOST_CLASSES or len(counts) > max(2, 0.75 * counts.total()):
            raise GenoframeError(
                f"The target '{name}' has {len(counts):,} different labels in {counts.total():,} samples "
                f"({listing(counts, 4)}). Choose a column with at most {MOST_CLASSES} classes that samples share."
            )
        classes = sorted(counts, key=int) if whole else sorted(counts, key=folded)
        if positive is not None:
            classes.sort(key=match_value(positive, labels, name).__eq__)
        elif len(classes) == 2:
            classes.sort(key=lambda label: not NEGATIVE_LABEL.search(label))
        return cls(name, tuple(classes), label_type="int64" if whole else "bool" if column.type == "bool" else "string")

    def encode(self, column: pa.ChunkedArray) -> Array:
        """Floats: the number, or the class's position. NaN where it is missing or no class of this outcome."""
        if not self.classes:
            return numbers_of(column, self.name)
        codes = {folded(label): code for code, label in enumerate(self.classes)}
        default = 0 if self.pooled else np.nan
        return np.array([codes.get(folded(text), default) if text else np.nan for text in as_text(column)], float)

    def decode(self, values: Array, mask: Array | None = None) -> pa.Array:
        """Codes as labels, or numbers as they are. `mask` marks those to leave empty."""
        if not self.classes:
            return pa.array(values, pa.float64(), mask=mask)
        return pa.array(self.classes).cast(self.label_type).take(pa.array(values.astype(int), mask=mask))

    def columns(
        self, predictions: Array, probabilities: Array | None, mask: Array | None = None
    ) -> dict[str, pa.Array]:
        """`prediction`, and `probability_<class>` for each class."""
        columns = {"prediction": self.decode(predictions, mask)}
        for label, values in zip(self.classes, () if probabilities is None else probabilities.T, strict=True):
            columns[f"probability_{label}"] = pa.array(np.ascontiguousarray(values), mask=mask)
        return columns
