"""Numbers in a sample column that are not the quantities that they seem: typing errors, and codes for categories.

Outliers are a few values that lie several ranges beyond all others, on a log scale too. Zeros far from all other values
stop the run. Codes are shared whole numbers that are named like `herd` or `plate`, or whose mean outcomes fit no smooth
curve.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from ..base.arrays import Array
from ..base.columns import word_set, words_of
from ..base.decisions import decide
from ..base.errors import GenoframeError, listing
from ..base.outputs import Note
from ..io.codes import stray_codes

FEWEST_VALUES = 12
_OR_KEEP = " or give --drop-outliers none"
CODE_WORDS = word_set(
    "herd flock farm hys batch plate site centre center hospital pen cage tank block location loc environment env "
    "family region trial rep replicate sire dam breed line code id lab operator group race ethnicity"
)
QUANTITY_WORDS = word_set("size count number n age density mean history")


def strays(values: Array) -> Array:
    """A mask of up to 5% of the values, or two, that lie apart from the others by over 3.5 times their whole range.

    A skewed trait has such outliers too, but not on a log scale. Usual codes for a missing value, such as 999, are
    marked however many they are.
    """
    known = np.sort(values[np.isfinite(values)])
    is_stray = np.isin(values, [code for code in stray_codes(known) if abs(code) >= 99 and code not in (99, 99.9)])
    known = np.sort(values[np.isfinite(values) & ~is_stray])
    if len(known) < FEWEST_VALUES or len(np.unique(known)) < 5:
        return is_stray
    most = max(2, len(known) // 20)
    for sign, ordered in ((1, known), (-1, -known[::-1])):
        for count in range(most, 0, -1):
            # A stray value at the other end must not widen the range.
            rest, nearest = ordered[most:-count], ordered[-count]
            is_apart = nearest - rest[-1] > 3.5 * np.ptp(rest) > 0
            if is_apart and sign > 0 and known[0] >= 0:
                logs = np.log(rest[rest > 0])
                is_apart = len(logs) > len(rest) / 2 and np.log(nearest) - logs[-1] > 0.7 * np.ptp(logs)
            if is_apart:
                is_stray |= sign * values >= nearest
                break
    return is_stray


def zeros_apart(values: Array) -> bool:
    """Whether some values are 0 and all the others lie farther from it than their range and five deviations."""
    rest = values[np.isfinite(values) & (values != 0)]
    if not (values == 0).any() or len(np.unique(rest)) < FEWEST_VALUES:
        return False
    return bool(rest.min() > max(np.ptp(rest), 5 * rest.std()))


def are_codes(name: str, values: Array, residuals: Array) -> bool:
    """Whether whole numbers stand for levels: by their name, or as no smooth curve fits their outcomes (p < 0.0001)."""
    known = np.isfinite(values)
    levels, codes = np.unique(values[known], return_inverse=True)
    if not 2 < len(levels) <= known.sum() / 3 or (levels != np.rint(levels)).any():
        return False
    words = set(words_of(name))
    if not words.isdisjoint(CODE_WORDS) and words.isdisjoint(QUANTITY_WORDS):
        return True
    # A lack-of-fit F test: the levels' means against a line or a cubic in their ranks, and a line in their values.
    residuals = np.c_[residuals][known]
    ranks = (codes - codes.mean()) / codes.std()
    curve = np.vander(ranks, 2 if len(levels) <= 5 else 4)
    if len(levels) > 3:
        curve = np.c_[curve, values[known] - values[known].mean()]
    means = np.array([np.bincount(codes, column) / np.bincount(codes) for column in residuals.T]).T[codes]
    fitted, _, rank, _ = np.linalg.lstsq(curve, means)
    misfit_df = len(levels) - rank
    if misfit_df <= 0:
        return False
    error_df = len(codes) - len(levels)
    misfit = ((means - curve @ fitted) ** 2).sum() / misfit_df
    pure_error = ((residuals - means) ** 2).sum() / error_df
    return bool(fdtrc(misfit_df, error_df, misfit / max(pure_error, 1e-300)) < 1e-4)


def outliers(values: Array, name: str, stated: Sequence[str]) -> Array:
    """A mask of the `strays` of a target or a covariate, unless the setting `drop_outliers` has `stated` otherwise."""
    if name in stated:
        return strays(values)
    if "none" in stated:
        return np.zeros(len(values), bool)
    if (apart := strays(values)).any():
        evidence = (
            f"These values lie far from all the others: {listing(f'{one:g}' for one in np.unique(values[apart]))}."
        )
        decide(f"outliers of '{name}'", [name], evidence, "drop_outliers")
    decide("other outliers", ["none"], "No other value lies far from the rest.", "drop_outliers", is_routine=True)
    return apart


def far_from_others(
    values: Array, ids: Array, name: str, doubt_zeros: bool, notes: list[Note], stated: Sequence[str] | None = None
) -> Array:
    """A mask of the `outliers` of a target, which are noted. Zeros that may mean no record stop the run.

    `stated` is None where the user has no such setting.
    """
    if doubt_zeros and zeros_apart(values):
        raise GenoframeError(
            f"'{name}' is 0 for {listing(ids[values == 0], 5)}, far from all its other values. "
            f"If 0 means a missing value, give --missing {name}=0; if it is a true value, give --outcome number."
        )
    if (apart := outliers(values, name, stated or ())).any():
        named = listing((f"{ids[row]} ({values[row]:g})" for row in np.flatnonzero(apart)), 20)
        text = (
            f"Left out, as their '{name}' lies far from all the others: {named}. "
            f"Correct those values or, if they are true, take logarithms{'' if stated is None else _OR_KEEP}."
        )
        notes.append(Note(text, warning=True))
    return apart
