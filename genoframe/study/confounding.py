"""Possible confounders of the outcome: batches, unused columns, families and technical measures.

Categories are tested against the outcome by the chi-squared or the F test. Depth or intensity, the number of detected
features and the share of missing values are tested within cohorts, over up to 4,000 features and at least 50. They must
also differ without the 30% of features that best predict the outcome, so that real markers do not set them off.

One with p < 0.05 is a suspect, unless it is held out whole. A result above chance is `confounded` if:

- r between score and outcome, adjusted for all suspects, has lost over a third, and its interval reaches 0;
- too few samples are left to compute that; or
- a batch or a technical measure has p < 0.01 and an association above 0.75, which leaves too little to judge by.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.special import fdtrc

from ..assays.protocol import Assay
from ..base.arrays import Array, as_floats, centred, column_means, varies
from ..base.columns import numbers_of, word_set
from ..base.decisions import decide
from ..matrix.protocol import Matrix
from ..outcomes.protocol import Outcome
from ..stats.effects import correlations, less_means
from .categories import Categories, Likeness, is_nested
from .dependence import SUFFIXES, names_one_of
from .outliers_and_codes import are_codes
from .parts import Part

SUSPECT_BELOW, CLEAR_BELOW = 0.05, 0.01
BATCHES = word_set(
    "batch plate run lane flowcell chip slide sentrix kit lot site centre center lab laboratory study cohort "
    "dataset series platform instrument operator scan hybridization hybridisation"
)
BATCH_SUFFIXES = SUFFIXES | word_set(
    "date day seq sequencing processing extraction library prep rna dna source tissue collection genotyping"
)
SURELY_A_BATCH = re.compile(r"(?i)ba?tch|(?<![a-z])(plate|flow.?cell|lane|plex|hyb|sentrix)(?![a-z])")
FEWEST_MEASURED = 50
SPARED = 0.3
"""A difference is technical only if it remains without this share of the features, the most predictive ones."""
MOST_VALUES = 8_000_000


@dataclass(frozen=True)
class Confounder:
    """A batch, another column, the families or a technical measure, and its association with the outcome."""

    name: str
    """As it stands in a sentence."""
    kind: str
    """"batch", "families", "measurement", or "column", which is a suspect only if the scores depend on it."""
    values: Array
    """For each record, a code or a measurement."""
    association: float
    """How strongly the outcome is associated with it, from 0 to 1."""
    p_value: float
    is_held_out: bool = False
    """Whether no value of it is on both sides of a split, so that a model cannot have learned it."""
    is_level: bool = False
    """Whether normalisation removes it."""

    @property
    def has_levels(self) -> bool:
        """Whether it is a column of the sample table."""
        return self.kind in ("batch", "column")

    @property
    def has_many_levels(self) -> bool:
        """Whether it is an unused column with more levels than samples in each."""
        return self.kind == "column" and Categories(self.values, False).are_many

    @property
    def is_suspect(self) -> bool:
        return self.p_value < SUSPECT_BELOW and not self.is_held_out

    @property
    def is_clear(self) -> bool:
        return self.p_value < CLEAR_BELOW and not self.is_held_out

    @property
    def figures(self) -> str:
        return f"association {self.association:.2f} of 1, p = {self.p_value:.1g}"


def of_labels(
    name: str, kind: str, labels: Array, outcome: Outcome, y: Array, groupings: Iterable[Array]
) -> Confounder:
    """Test a column of labels against the outcome. Each of `groupings` labels sets of samples that no split divides."""
    codes = np.unique(labels, return_inverse=True)[1]
    # The code -1 marks samples with no relatives, which are not one family.
    rows = np.flatnonzero(labels != -1) if kind == "families" else slice(None)
    is_held_out = any(
        len(set(zip(codes[rows].tolist(), whole[rows].tolist(), strict=True))) == len(set(codes[rows].tolist()))
        for whole in groupings
    )
    association, p_value = 0.0, 1.0
    if 0 < codes.max() < len(y) - 1:
        association, p_value = outcome.association(y, codes)
    return Confounder(name, kind, codes, association, p_value, is_held_out)


def of_unused_columns(
    samples: pa.Table,
    columns: dict[str, Categories],
    profiles: Array,
    outcome: Outcome,
    y: Array,
    groupings: Collection[Array],
) -> list[Confounder]:
    """A confounder for each of the unused `columns`, except those that only restate the outcome."""
    residuals, strata = outcome.residuals(y), outcome.strata(y)
    found, restating = [], []
    for name, column in columns.items():
        if len(np.unique(column.codes)) > len(y) / 2:
            continue
        # Content cannot tell a subtype from a plate that holds one class, nor plates from a count. The name can.
        is_batch = SURELY_A_BATCH.search(name) or names_one_of(name, BATCHES, BATCH_SUFFIXES)
        is_large = column.are_numbers and column.are_many
        if is_large and not (is_batch or are_codes(name, numbers_of(samples[name], name), residuals)):
            continue
        one = of_labels(f"'{name}'", "batch" if is_batch else "column", column.codes, outcome, y, groupings)
        if is_batch or one.is_held_out or not is_nested(column.codes, residuals, strata):
            found.append(one)
        elif outcome.labels and _divides_each_class(column.codes, strata, profiles):
            found.append(replace(one, kind="batch"))
        else:
            restating.append(name)
    if restating:
        evidence = "Each level lies within one class or range of the outcome. Name a true batch with --batch."
        decide("columns that restate the outcome", restating, evidence, "follows_outcome")
    return found


def _divides_each_class(codes: Array, strata: Array, profiles: Array) -> bool:
    """Whether each class has several levels, and those differ in the data, so that the classes may do so likewise."""
    classes = np.unique(np.c_[codes, strata][codes >= 0], axis=0)[:, 1]
    has_several = np.bincount(classes, minlength=strata.max() + 1) > 1
    return bool(has_several.all() and Likeness(profiles, strata).excess(codes))


def _correlation_test(summary: Array, residuals: Array, cohort: Array) -> tuple[float, float]:
    """The multiple correlation with the outcome within cohorts, and its p-value."""
    summary, residuals = (less_means(np.c_[one], cohort) for one in (summary, residuals))
    if summary.std() < 1e-9:
        return 0.0, 1.0
    fitted, _, rank, _ = np.linalg.lstsq(residuals, summary, rcond=1e-9)
    r_squared = min((residuals @ fitted).var() / summary.var(), 1 - 1e-12)
    residual_df = len(summary) - rank - cohort.max() - 1
    if not rank or residual_df <= 0:
        return 0.0, 1.0
    f_statistic = r_squared / rank / ((1 - r_squared) / residual_df)
    return r_squared**0.5, float(fdtrc(rank, residual_df, f_statistic))


def technical_differences(
    matrix: Matrix, assay: Assay, scale: str | None, residuals: Array, cohorts: Collection[Array]
) -> list[Confounder]:
    """The technical measures that differ with the outcome, and do so across the features and not in a few markers."""
    n_samples, n_features = matrix.shape
    if n_features < FEWEST_MEASURED:
        return []
    n_read = int(np.clip(MOST_VALUES // n_samples, 200, 4000))
    step = -(-n_features // n_read)
    cohort = np.zeros(n_samples, int)
    summaries: dict[tuple[str, bool], Array] = defaultdict(lambda: np.zeros((2, n_samples)))
    for code, rows in enumerate(cohorts or [np.arange(n_samples)]):
        cohort[rows] = code
        values = as_floats(matrix.take(rows, slice(None, None, step)).to_array())
        missing = np.isnan(values)
        measures = [("missingness", missing, False)] if missing.any() else []
        measures += assay.technical_measures(values, scale)
        for name, trace, is_level in measures:
            trace = trace.astype(np.float32, copy=False)
            trace = trace[:, varies(trace)]
            trace = centred(trace, column_means(trace), np.float32)
            if trace.shape[1] < FEWEST_MEASURED / 2:
                continue
            strengths = np.abs(correlations(trace, residuals[rows])).max(axis=1)
            is_weak = strengths <= np.quantile(strengths, 1 - SPARED)
            both = np.array([trace.mean(axis=1), trace[:, is_weak].mean(axis=1)])
            summaries[name, is_level][:, rows] = both / np.maximum(both.std(axis=1, keepdims=True), 1e-6)
    found = []
    for (name, is_level), (over_all, over_weak) in summaries.items():
        association, p_over_all = _correlation_test(over_all, residuals, cohort)
        _, p_over_weak = _correlation_test(over_weak, residuals, cohort)
        p_value = max(p_over_all, p_over_weak)
        if p_value < SUSPECT_BELOW:
            found.append(Confounder(name, "measurement", over_all, association, p_value, is_level=is_level))
    return found


def technical_differences_in_any(parts: list[Part], scale: str | None, residuals: Array) -> Iterator[Confounder]:
    """The `technical_differences` of each assay, among the samples that have it."""
    for part in parts:
        for found in technical_differences(part.matrix, part.assay, scale, residuals[part.rows], part.cohorts):
            values = np.full(len(residuals), found.values.mean())
            values[part.rows] = found.values
            yield replace(found, name=f"{found.name} in {part.name}" if part.name else found.name, values=values)
