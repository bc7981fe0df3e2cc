"""Which columns of a table of records give the environment, where the user has named none.

Those are columns named like `site`, `trial` or `year`, in which an individual's records differ. Another column that
shifts the records as an environment does stops the run, unless it is a block, a set, a row or another trait.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.linalg import lsmr
from scipy.special import fdtrc

from ..base.arrays import Array
from ..base.columns import as_text, is_number_type, numbers_of, word_set, words_of
from ..base.decisions import decide
from ..base.errors import GenoframeError, listing
from ..base.outputs import Note
from ..data.records import per_individual
from ..stats.adjustment import indicators
from .dependence import SUFFIXES, names_one_of
from .settings import Settings

NO_ENVIRONMENT = "none"
ENVIRONMENTS = word_set("environment environ env location loc site trial study experiment year season")
LAYOUT = word_set("plot row range col column rep replicate replication block subblock iblock set")
"""Words for the parts of one field, whose effects are no environments'."""
RIVAL_SHARE, RIVAL_P = 0.1, 1e-4
"""A column acts like an environment if it explains this share of the residual variance, with this p-value."""


def find_environment(table: pa.Table, values: Array, settings: Settings, notes: list[Note]) -> str | None:
    """The environment as the setting would name it, or None. `values` has a column for each target.

    Sites and years that were left in would pass for the merit of the lines that were grown there. So columns with such
    names are taken, and any other column that shifts the records as an environment does stops the run.
    """
    owners = _cells(table, ["sample_id"])
    used = {*settings.targets, *settings.covariates, *settings.random, settings.weight}
    unused = [
        name
        for name in table.column_names[1:]
        if name not in used and per_individual(table[name], owners, len(table)) is None
    ]
    names = [name for name in unused if names_one_of(name, ENVIRONMENTS, {*SUFFIXES, "db"})]
    n_cells = _cells(table, names).max() + 1
    for name in names[::-1]:
        # A trial's name implies its site and year.
        rest = [other for other in names if other != name]
        if _cells(table, rest).max() + 1 == n_cells:
            names = rest
    if n_cells > len(table) / 2:
        names = []
    others = [name for name in unused if name not in names and LAYOUT.isdisjoint(words_of(name))]
    if rivals := [name for name in others if _acts_as_environment(table, name, names, values, settings)]:
        beyond = f", beyond {_quoted(names)}" if names else ""
        raise GenoframeError(
            f"The environment is unclear: an individual's records differ with {listing(map(repr, rivals))}{beyond}. "
            f"Choose, as with --environment {':'.join([*names, rivals[0]])} or "
            f"--environment {':'.join(names) or NO_ENVIRONMENT}. To validate a model, which takes no such option, "
            "call the column 'environment' or remove it."
        )
    if not names:
        decide("environment", NO_ENVIRONMENT, "No column is named like an environment, or acts as one.", "environment")
        return None
    evidence = f"Took {_quoted(names)} as the environment. No other column acts as one."
    notes.append(Note(decide("environment", ":".join(names), evidence, "environment")))
    return ":".join(names)


def _quoted(names: Sequence[str]) -> str:
    return " by ".join(map(repr, names))


def _cells(table: pa.Table, names: Sequence[str]) -> Array:
    """A code from 0 for each combination of the columns' values. A blank is a value of its own."""
    codes = np.zeros(len(table), np.intp)
    for name in names:
        levels = np.unique([text or "" for text in as_text(table[name])], return_inverse=True)[1]
        codes = np.unique(codes * (levels.max() + 1) + levels, return_inverse=True)[1]
    return codes


def _acts_as_environment(table: pa.Table, name: str, taken: list[str], values: Array, settings: Settings) -> bool:
    """An F test of a column's levels within the environments that are `taken`, given individuals and covariates."""
    cells, finer = _cells(table, taken), _cells(table, [*taken, name])
    if not cells.max() < finer.max() < len(table) / 2:
        return False
    terms = [indicators(_cells(table, ["sample_id"]))]
    if is_number_type(table[name].type):
        numbers = numbers_of(table[name], name)
        if (numbers != np.rint(numbers)).any():
            return False
        if len(np.unique(numbers)) > 2:
            # Another trait goes with the target along a line, and the codes of trials do not.
            terms.append(sparse.csr_array(_centred(numbers)))
    for other in (*settings.covariates, *settings.random):
        is_slope = other in table.column_names and other not in (*settings.factors, *settings.random)
        if is_slope and is_number_type(table[other].type):
            terms.append(sparse.csr_array(_centred(numbers_of(table[other], other))))
        elif set(parts := other.split(":")) <= set(table.column_names):
            terms.append(indicators(_cells(table, parts)))
    without, with_it = (sparse.hstack([*terms, indicators(codes)], "csr") for codes in (cells, finer))
    for y in values.T:
        known = np.isfinite(y)
        rss_before, df_before = _residual(without[known], y[known])
        rss_after, df_after = _residual(with_it[known], y[known])
        if not df_before > df_after > 0:
            continue
        variance = rss_after / df_after
        if not variance < (1 - RIVAL_SHARE) * rss_before / df_before:
            continue
        f_statistic = (rss_before - rss_after) / (df_before - df_after) / max(variance, 1e-300)
        if fdtrc(df_before - df_after, df_after, f_statistic) < RIVAL_P:
            return True
    return False


def _centred(numbers: Array) -> Array:
    """The numbers as a column with mean 0, and 0 where one is missing."""
    known = numbers[np.isfinite(numbers)]
    centred: Array = np.nan_to_num(numbers - (known.mean() if len(known) else 0))
    return centred[:, None]


def _residual(design: Any, y: Array) -> tuple[float, int]:
    """The residual sum of squares, and its degrees of freedom if only the overall mean is in the design twice."""
    if len(y) < 2:
        return 0, 0
    norms = np.sqrt(design.multiply(design).sum(axis=0))
    scaled = design[:, norms > 0].multiply(1 / norms[norms > 0]).tocsr()
    y = y - y.mean()
    errors = y - scaled @ lsmr(scaled, y, atol=1e-9, btol=1e-9, maxiter=500)[0]
    # What is left of an exact fit is the solver's rounding.
    return max(float(errors @ errors), 1e-10 * float(y @ y)), len(y) - scaled.shape[1] + 1
