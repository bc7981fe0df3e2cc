"""Time order, for validation that never trains on the future.

Times may be numbers, seasons such as 2019/20, or dates whose day and month cannot be confused. The test periods are the
last `folds` distinct times that have a fifth of the individuals before them. With over 30 distinct times, the later
half of the individuals is cut into equal parts. An individual is tested in the period of its first record, and the fit
sees no record from then or later.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array
from ..base.columns import as_text, cells_of, is_number, sample_column
from ..base.errors import GenoframeError, listing

DATES = ("%Y-%m-%d", "%Y-%m", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%Y")
MOST_SEASONS = 30
"""With more distinct times than this, they are dates, and are cut into periods."""
LEAST_TRAINING_SHARE = 0.2


def times_of(table: pa.Table, name: str) -> Array:
    """Numbers, dates or seasons such as 2019/20, as numbers in their order."""
    texts = as_text(sample_column(table, name))
    if blank := [one for one, text in zip(cells_of(table, "sample_id"), texts, strict=True) if text is None]:
        raise GenoframeError(
            f"The time '{name}' is empty for {listing(dict.fromkeys(blank))}. Fill it in, or leave those out."
        )
    if all(is_number(str(text)) for text in texts):
        return np.array(texts, float)
    without_clock = pc.replace_substring_regex(pa.array(texts), r"[ T]\d+:.*", "")
    days = pc.replace_substring_regex(without_clock, r"[./ ]+", "-")
    # Seasons such as 2019/20, and months such as 2019-03, sort as text.
    if pc.all(pc.match_substring_regex(days, r"^\d{4}-(\d\d){1,2}$")).as_py():
        return np.asarray(np.unique(days, return_inverse=True)[1], float)
    readings = [pc.strptime(days, form, "s", error_is_null=True).cast(pa.int64()) for form in DATES]
    has_years = pc.all(pc.match_substring_regex(days, r"\d{4}")).as_py()
    # Several formats may fit. That is harmless if all put the dates in the same order.
    orders = {
        tuple(np.unique(one, return_inverse=True)[1].tolist()) for one in readings if has_years and not one.null_count
    }
    if len(orders) != 1:
        cause = "could have the day or the month first" if orders else "are not numbers or dates"
        raise GenoframeError(
            f"The times in '{name}' ({listing(dict.fromkeys(texts), 3)}) {cause}. Write them as 2021 or 2021-03-28."
        )
    return np.array(orders.pop(), float)


def periods_of(times: Array, units: Array, is_testable: Array, name: str, folds: int) -> Array:
    """Each record's period: 0 for those that only train, and then one for each split.

    A unit, an individual or an environment, is tested in the period of its first record.
    """
    codes = np.unique(units[is_testable], return_inverse=True)[1]
    firsts = np.full(codes.max() + 1, np.inf)
    np.minimum.at(firsts, codes, times[is_testable])
    firsts, distinct = np.sort(firsts), np.unique(firsts)
    if len(distinct) < 2:
        raise GenoframeError(
            f"Every individual has its first record at the same '{name}', so none is new later. "
            "To predict the same lines in later seasons, also give --environment and --new-environments."
        )
    if len(distinct) > MOST_SEASONS:
        # The later half of the units is cut into periods of equal size.
        positions = len(firsts) * np.linspace(0.5, 1, folds, endpoint=False)
        starts = np.unique(firsts[positions.astype(int)])
    else:
        n_earlier = np.searchsorted(firsts, distinct)
        starts = distinct[n_earlier >= LEAST_TRAINING_SHARE * len(firsts)][-folds:]
    starts = starts[starts > distinct[0]]
    return np.searchsorted(starts if len(starts) else distinct[-1:], times, "right")
