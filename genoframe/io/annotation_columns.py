"""Finds the few columns of a matrix that are not measurements of its kind, such as clinical numbers among genes.

Those are text, numbers other than calls among genotypes, names that no assay has (`age`, `OS.time`), and plain words
before or after the features. A name that may be a feature's, such as `PSA`, stays one if it is written as the features'
are and its values are like theirs. Another name with odd digits or size stops the run.
"""

import re
from collections import Counter

import numpy as np

from ..base.arrays import Array, as_floats, blocks, gather, is_genotypes, is_missing
from ..matrix.calls import first_non_call
from ..matrix.scales import LARGEST_LOG

MOST_ODD_ONES = 30
"""More features than this that differ from the rest are a kind of measurement, not stray annotations."""
FEWEST_SAMPLES, MOST_SAMPLES = 10, 200
"""Fewer samples say too little about a feature's values, and more are not needed."""
_FLOAT32_ERROR = 2e-7


def _most_annotations(n_features: int) -> int:
    """The largest number of these features that can still be stray annotations."""
    return min(MOST_ODD_ONES, n_features // 5)


def odd_features(values: Array, kept: Array, across: Array, names: list[str], kind: str | None) -> Array:
    """A mask of the `kept` features that are annotations: numbers among calls, or words at the matrix's edge.

    `values` has a row for each feature, and the samples in the columns `across`. `names` are those of `kept`.
    """
    few = _most_annotations(len(kept))
    odd = np.zeros(len(kept), bool)
    if len(across) >= FEWEST_SAMPLES and kind != "expression" and first_non_call(values):
        odd = _not_calls(values, kept, across, kind)
        odd &= odd.sum() <= few
    unlike = set(named_unlike(names))
    are_words = np.array([name in unlike and bool(re.match(r"_?[a-z]{2}|.* ", name)) for name in names], bool)
    # People put their own columns before or after the genes, and not among them.
    at_edge = np.zeros(len(kept), bool)
    for edge in (np.arange(few), len(kept) - 1 - np.arange(few)):
        suspects = (odd | are_words)[edge]
        if not suspects.all():
            n_before_first_feature = suspects.argmin()
            at_edge[edge[:n_before_first_feature]] = True
    if at_edge.any() and (are_words & ~at_edge & ~odd).any():
        # Features are named so too, as resistin is among proteins' symbols. Then only the values can tell.
        own = as_floats(gather(values, kept[at_edge], across)).astype(float)
        at_edge[at_edge] = ~could_be_measured(own, values, kept[~at_edge & ~odd], across)
    return np.asarray(odd | at_edge)


def _not_calls(values: Array, kept: Array, across: Array, kind: str | None) -> Array:
    """A mask of the `kept` features that mostly hold other numbers than calls, if all the rest are genotypes."""
    # The first few samples show whether the whole matrix needs a look.
    first_samples = values[:, across[:FEWEST_SAMPLES]][kept]
    if _is_call(first_samples).all(axis=1).mean() >= 0.8:
        parts = (gather(values, kept[part], across) for part in blocks(len(kept), len(across)))
        call_shares = np.concatenate([_is_call(part).mean(axis=1) for part in parts])
        are_mixed = (call_shares >= 0.5) & (call_shares < 1)
        if kind == "genotypes" or not are_mixed.any():
            return call_shares < 0.5
    return np.zeros(len(kept), bool)


def doubtful_features(values: Array, kept: Array, across: Array, names: list[str]) -> Array:
    """The positions in `kept` of the few that are named unlike the rest, and also differ in their digits or size.

    Neither shows what a column means: the most abundant protein is large, and whole if few digits are written. So this
    is a reason to ask, and never to set a feature apart.
    """
    if len(across) < FEWEST_SAMPLES or is_genotypes(values):
        return np.empty(0, np.intp)
    styles = [_letter_case(name) for name in names]
    counts = Counter(styles)
    is_rare = np.array([style is not None and counts[style] <= MOST_ODD_ONES for style in styles])
    if not 0 < is_rare.sum() <= len(kept) // 5:
        return np.empty(0, np.intp)
    own = gather(values, kept[is_rare], across[:MOST_SAMPLES]).astype(float)
    return np.flatnonzero(is_rare)[_unlike_the_rest(own, _subsample(values, kept[~is_rare], across))]


def _letter_case(name: str) -> tuple[bool, bool] | None:
    """Whether a name is in upper case, and whether in lower case. None if it is blank or has a digit."""
    if re.search(r"\d|^$|^unnamed$", name):
        return None
    return name.isupper(), name.islower()


def written_alike(names: list[str], others: list[str]) -> list[bool]:
    """For each name, whether more than a few of the `others` share its use of capitals, digits and separators."""

    def style(name: str) -> tuple[bool, ...]:
        return name.isupper(), name.islower(), bool(re.search(r"\d", name)), bool(re.search(r"[\W_]", name))

    others = others[:: 1 + len(others) // 2000]
    counts = Counter(map(style, others))
    return [counts[style(name)] > min(MOST_ODD_ONES, len(others) // 20) for name in names]


def could_be_measured(own: Array, values: Array, rest: Array, across: Array) -> Array:
    """Which rows of `own` are numbers such as the features in the rows `rest` of `values` hold."""
    others = _subsample(values, rest, across)
    own = own[:, :MOST_SAMPLES]
    if _is_call(others).mean() > 0.98:
        return np.asarray(_is_call(own).all(axis=1))
    has_few_levels = 2 * _n_levels(own) < np.quantile(_n_levels(others), 0.05)
    return np.asarray(~has_few_levels & ~_unlike_the_rest(own, others))


def _subsample(values: Array, rows: Array, across: Array) -> Array:
    """Up to 500 evenly spaced `rows` of `values`, in the first of the columns `across`, as float64."""
    return as_floats(gather(values, rows[:: 1 + len(rows) // 500], across[:MOST_SAMPLES])).astype(float)


def _n_levels(lines: Array) -> Array:
    """The number of distinct values in each row."""
    return np.asarray((np.diff(np.sort(lines)) > 0).sum(axis=1) + 1)


def _unlike_the_rest(own: Array, others: Array) -> Array:
    """Which rows of `own` have another number of decimals than all the others, or lie off their log scale."""
    usual = _decimals(others, FEWEST_SAMPLES - 2)
    usual = usual[usual >= 0]
    if not len(usual):
        return np.zeros(len(own), bool)
    decimals = _decimals(own, 2)
    are_coarser = (decimals < usual.min()) & (decimals <= 2)
    are_fractions_among_counts = (usual.max() == 0) & (decimals > 0)
    unlike = (decimals >= 0) & (are_coarser | are_fractions_among_counts)
    highest = np.nanmax(np.abs(others))
    if highest <= LARGEST_LOG:
        unlike |= (np.abs(own) > 2 * highest + 1).mean(axis=1) > 0.3
    return np.asarray(unlike)


def _decimals(lines: Array, fewest: int) -> Array:
    """The decimals that each row needs, up to 3; or -1 if it has under `fewest` different values."""
    needed = np.zeros(len(lines), int)
    for digits in range(3):
        is_changed = np.abs(lines - lines.round(digits)) > _FLOAT32_ERROR * np.abs(lines)
        needed += is_changed.any(axis=1)
    return np.where(_n_levels(lines) >= fewest, needed, -1)


def _is_call(values: Array) -> Array:
    """Which values are 0, 1 or 2, missing, or a usual code for a missing call."""
    return np.asarray(np.isin(values, (0, 1, 2, -9, -1, 5, 9)) | is_missing(values))


def named_unlike(names: list[str]) -> list[str]:
    """The few names that break a pattern which all the others follow."""
    few = _most_annotations(len(names))
    if not few:
        return []
    some_names = names[:: max(1, len(names) // 100)]
    stems = Counter(re.split(r"\d", name)[0] for name in some_names)
    stem = stems.most_common(1)[0][0]
    # The features may be one numbered series, such as rs1, rs2..., or Affymetrix's probe sets.
    for series in map(re.compile, (rf"^{re.escape(stem)}\d", r"_[as]t(__\d+)?$|^AFFX")):
        unlike = [name for name in names if not series.search(name)]
        # A name such as P02768 or hsa-let-7a is of a second series, and so a measurement too.
        if len(unlike) <= few and not any(re.match(r"[A-Z_].*\d|.*-\d", name) for name in unlike):
            break
    else:
        unlike = [name for name in names if name.islower() and not re.search(r"\d", name) and len(name) > 1]
    if len(unlike) > few:
        return []
    return [name for name in unlike if name not in ("", "unnamed")]
