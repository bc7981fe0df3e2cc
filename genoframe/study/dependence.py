"""Which samples are not independent, going by unused columns and by the data, and so must stay together.

- A column gives groups if its many small levels are alike in their data and outcome. A name such as `patient` or
  `family` suffices, unless a person's column has a few large levels that are alike in neither.
- With no group known, clusters are groups if nearly all samples fall into separate ones that are not the classes,
  batches or cohorts. Technical replicates are found in sets of up to 12.
- Families from genotypes are kept whole if they are small, or explain nearly all of the outcome. Others are split,
  since a breeder's candidates are usually sibs of tested lines. They are also split where the user chooses the groups
  or the splits, and breeds that are the classes are no families. Finding them takes 100 markers and, if chromosomes are
  named, three chromosomes.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..assays.protocol import Assay
from ..base.arrays import Array
from ..base.columns import as_text, cells_of, folded, sample_column, word_set, words_of
from ..base.decisions import decide
from ..base.errors import counted, listing
from ..base.outputs import Note
from ..outcomes.classification import NEGATIVE_LABEL
from ..outcomes.protocol import Outcome
from ..stats.effects import less_means
from .categories import Categories, Likeness, between_share, is_nested, unused_categories
from .parts import Part, among_all, repeats_in_any
from .roles import Roles
from .settings import Settings
from .similarity import merged

PERSONS = word_set(
    "patient pt donor subject individual participant person animal mouse case cases bcr usubjid subjid pid patid "
    "cellline"
)
FAMILIES = frozenset(("fid", "family", "fam", "pedigree", "sibship", "cross"))
SUFFIXES = word_set(
    "id no nr num number code name barcode submitter identifier uuid label ch characteristics factor value full "
    "half sib fullsib halfsib"
)
CLUSTERS, RELATIVES = "clusters", "relatives"
FEWEST_FAMILIES = 4
SMALL_FAMILY = 5
MOST_IN_DOMINANT_SETS = 0.4
"""Sets are too large to hold out if more than this share of the samples lie in one that is most of a class."""
# Above this share of the outcome's variance between families, too little is left to judge a model within them.
FAMILY_TRAIT = 0.85
SHARED_OUTCOME = 0.1
"""With less of the outcome's variance between sets, to recognise a sample's set tells a model little."""


class Dependence(NamedTuple):
    roles: Roles
    """With the groups joined, and any families."""
    repeated_ids: list[list[str]]
    unusable: dict[str, Array]
    """The labels of columns of persons or families that are too few to hold out."""
    other_columns: dict[str, Categories]
    """The unused columns of categories, less those of persons or families."""


def names_one_of(name: str, nouns: Collection[str], suffixes: Collection[str] = SUFFIXES) -> bool:
    """Whether a column's name is such a noun, as `patient`, `DonorID` and `case_submitter_id` are."""
    words = {
        word if word in nouns or word in suffixes else word.removesuffix("id")
        for word in words_of(re.sub(r"(?i)cell.?line", "cellline", name))
    }
    return not words.isdisjoint(nouns) and words <= {*nouns, *suffixes}


def _sets(codes: Array) -> list[Array]:
    """The rows of each code that several samples share, in the order of their first rows."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order])) + 1
    return sorted((rows for rows in np.split(order, starts) if len(rows) > 1), key=min)


def _is_most_of_a_class(codes: Array, strata: Array) -> Array:
    """For each sample, whether its set holds so much of a class that little is left when it is held out."""
    _, pairs, sizes = np.unique(codes * (strata.max() + 1) + strata, return_inverse=True, return_counts=True)
    is_most = (sizes[pairs] > np.bincount(strata)[strata] / 2) & (sizes[pairs] > 2)
    return np.isin(codes, codes[is_most])


def _column_codes(samples: pa.Table, name: str, cohort: Array | None) -> Array | None:
    """Codes for a column of persons or families. None if it pairs no samples, or says yes or no."""
    # PLINK writes 0 for a sample with no family.
    texts = [None if text == "0" and name == "FID" else text for text in as_text(samples[name])]
    labels = set(filter(None, texts))
    n_filled = len(texts) - texts.count(None)
    is_yes_or_no = len(labels) == 2 and any(map(NEGATIVE_LABEL.search, labels))
    if len(labels) in (0, 1, n_filled) or is_yes_or_no:
        return None
    keys = []
    for row, text in enumerate(texts):
        if text is None:
            keys.append(f"{row}")
        elif cohort is not None and len(text) < 6:
            # Every study has a patient 1, so a short id holds only within its cohort.
            keys.append(f"{cohort[row]} {folded(text)}")
        else:
            keys.append(f" {folded(text)}")
    codes = np.unique(keys, return_inverse=True)[1]
    return codes if codes.max() + 1 < len(codes) else None


def _may_be_persons(codes: Array, profiles: Array, outcome: Outcome, y: Array) -> bool:
    """Whether the content allows what the name says. A few large sets must be alike, or share their outcome."""
    strata = outcome.strata(y)
    if Categories(codes, False).are_many or is_nested(codes, outcome.residuals(y), strata):
        return True
    return between_share(outcome.residuals(y), codes) > SHARED_OUTCOME or bool(Likeness(profiles, strata).excess(codes))


def find_dependence(
    roles: Roles,
    samples: pa.Table,
    values: Array,
    parts: list[Part],
    outcome: Outcome,
    y: Array,
    settings: Settings,
    notes: list[Note],
    treatment: str,
) -> Dependence:
    """Join dependent samples in groups. `samples` and the profiles in `values` have a row for each record."""
    strata = outcome.strata(y)
    ids = np.array(cells_of(samples, "sample_id"))
    columns = unused_categories(samples, settings)
    stated = settings.keep_together
    family = roles.families
    joins = [roles.units]
    unusable = {}
    # By giving each sample a group of its own, the user declares them independent.
    is_open = roles.groups is None or roles.groups.max() + 1 < len(y)
    is_guessing = is_open and "none" not in stated
    has_own_splits = bool(settings.split_column or settings.splitter or roles.cohorts)
    has_own_splits |= bool(settings.forward or settings.within or settings.new_environments or settings.sparse_testing)

    def join(name: str, codes: Array, text: str, warning: bool = False) -> None:
        joins.append(codes)
        notes.append(Note(text, warning=warning))
        if name not in stated:
            subject = f"groups of {name}" if name in (CLUSTERS, RELATIVES) else f"groups by '{name}'"
            decide(subject, [name], text, "keep_together")

    def join_column(name: str, codes: Array, reason: str = "") -> None:
        text = f"Samples that share a '{name}' {reason}are {treatment}."
        join(name, codes, text if name in stated else f"{text} If they are independent, give --group sample_id.")

    # First, the columns that the user names, and those that are named like persons or families.
    pending = [name for name in dict.fromkeys(stated) if name not in ("none", CLUSTERS, RELATIVES)]
    for name in samples.column_names[1:]:
        is_family = names_one_of(name, FAMILIES)
        if name in settings.named_columns or not (is_family or names_one_of(name, PERSONS)):
            continue
        if (codes := _column_codes(samples, name, roles.cohort)) is None:
            continue
        if not (is_family or name in stated or _may_be_persons(codes, values, outcome, y)):
            continue
        columns.pop(name, None)
        if family is None and is_open and is_family and codes.max() + 1 >= FEWEST_FAMILIES:
            family = codes
        together = merged(*joins, codes)
        if name in pending:
            pending.remove(name)
            join_column(name, codes)
        elif not is_open or (is_family and (has_own_splits or settings.group)):
            continue
        elif _is_most_of_a_class(together, strata).mean() > MOST_IN_DOMINANT_SETS or (is_family and family is None):
            unusable[name] = codes
        elif is_guessing and together.max() < merged(*joins).max():
            join_column(name, codes)
    for name in pending:
        join_column(name, Categories.of(sample_column(samples, name), name).sets)

    # Failing those, any column whose levels are alike in the data. Relatives are told from the genotypes below,
    # whatever the columns say.
    is_genetic = len(parts) == 1 and parts[0].assay.is_heritable
    is_unclear = is_guessing and merged(*joins).max() + 1 == len(y) and not (has_own_splits or is_genetic)
    if is_unclear and (found := _grouping_column(columns, values, outcome, y)):
        join_column(found, columns[found].sets, "are alike in their data and outcome, and ")

    # Then copies and technical replicates, which are kept together whatever the user declares.
    copies, replicates = repeats_in_any(parts, len(y))
    own_codes = np.arange(len(y)) + len(y)
    repeats = merged(copies, np.where(_is_most_of_a_class(replicates, strata), own_codes, replicates))
    known = merged(*joins)
    sets = _sets(repeats)
    if new := [rows for rows in sets if np.ptp(known[rows]) or not np.ptp(copies[rows])]:
        named = listing((" = ".join(ids[rows[:6]]) for rows in new), 5)
        notes.append(Note(f"Repeated or nearly identical samples, {treatment}: {named}.", warning=True))
    if n_conflicting := sum(np.ptp(strata[rows]) > 0 for rows in _sets(copies)):
        notes.append(Note(f"In {counted(n_conflicting, 'set')} of repeated samples the labels disagree.", warning=True))
    is_unknown = is_guessing and known.max() + 1 == len(y)
    joins.append(repeats)

    # Last, the clusters and the relatives that only the data show.
    codes = _donors_in_any(parts, roles, outcome, y) if is_unknown or CLUSTERS in stated else None
    if codes is not None and merged(*joins, codes).max() < merged(*joins).max():
        text = (
            f"The samples fall into {len(_sets(codes)):,} separate clusters, as samples from the same donor or "
            f"library do, and each cluster is {treatment}. Name the true groups with --group, "
            "or give --group sample_id if the samples are independent."
        )
        join(CLUSTERS, codes, text, warning=True)
    if family is None and (family := _families_in_any(parts, len(y))) is not None:
        related = np.bincount(family)[family] > 1
        is_constant = not np.ptp(strata[related]) and len(np.unique(y[related])) < 2
        is_family_trait = is_constant or between_share(outcome.residuals(y)[related], family[related]) > FAMILY_TRAIT
        are_small = np.median(np.bincount(family)[family[related]]) < SMALL_FAMILY
        are_too_large = _is_most_of_a_class(family, strata).mean() > MOST_IN_DOMINANT_SETS
        if RELATIVES not in stated and are_too_large and is_family_trait:
            # The classes are the breeds or populations themselves.
            family = None
        elif RELATIVES in stated or (is_unknown and not has_own_splits and (are_small or is_family_trait)):
            text = (
                f"The markers show {counted(len(_sets(family)), 'set')} of relatives, each of which is "
                f"{treatment}. If they are independent, give --group sample_id."
            )
            join(RELATIVES, family, text)
    elif RELATIVES in stated:
        notes.append(
            Note("No sets of relatives are known from the data alone, so none are kept together.", warning=True)
        )
    if CLUSTERS in stated and codes is None:
        notes.append(Note("The samples fall into no separate clusters, so none are kept together.", warning=True))
    if is_guessing:
        decide("other groups", ["none"], "Neither the columns nor the data show any.", "keep_together", is_routine=True)
    if family is not None and not settings.within:
        family = np.where(np.bincount(family)[family] > 1, family, -1)
    groups = roles.groups if len(joins) == 2 and not sets else merged(*joins)
    repeated_ids = [ids[rows].tolist() for rows in sets]
    return Dependence(replace(roles, groups=groups, families=family), repeated_ids, unusable, columns)


def _grouping_column(columns: dict[str, Categories], values: Array, outcome: Outcome, y: Array) -> str | None:
    """Of the columns whose many levels could each give their outcome away, that whose samples are most alike."""
    strata, residuals = outcome.strata(y), outcome.residuals(y)
    possible = {
        name: column
        for name, column in columns.items()
        if column.are_many
        and not _is_most_of_a_class(column.sets, strata).any()
        and (is_nested(column.codes, residuals, strata) or between_share(residuals, column.sets) > SHARED_OUTCOME)
    }
    if not possible:
        return None
    likeness = Likeness(values, strata)
    excess = {name: likeness.of_sets(column) for name, column in possible.items()}
    return max(excess, key=excess.__getitem__) if any(excess.values()) else None


def _families_in_any(parts: list[Part], n_samples: int) -> Array | None:
    """Codes of the families that the first assay to show any finds, or None."""
    for part in parts:
        if (codes := part.assay.families(part.profiles, part.features)) is not None:
            return among_all(part, codes, n_samples)
    return None


def _donors_in_any(parts: list[Part], roles: Roles, outcome: Outcome, y: Array) -> Array | None:
    """Codes that join the samples which any assay clusters as if they had one donor, or None."""
    strata, residuals, found = outcome.strata(y), outcome.residuals(y), []
    for part in parts:
        codes = _clusters(part.assay, part.profiles, roles.take(part.rows))
        if codes is not None and _may_be_donors(codes, residuals[part.rows], strata[part.rows]):
            found.append(among_all(part, codes, len(y)))
    return merged(*found) if found else None


def _clusters(assay: Assay, values: Array, roles: Roles) -> Array | None:
    """The assay's clusters of samples, once the means of batches and cohorts, which are clusters too, are removed."""
    if (labels := roles.joint_strata()) is not None:
        values = less_means(np.nan_to_num(values), labels).astype(np.float32)
    return assay.donors(values)


def _may_be_donors(codes: Array, residuals: Array, strata: Array) -> bool:
    """Whether the clusters may be donors, rather than the classes themselves.

    One that is most of a class is a donor only if, like donors, all have one outcome.
    """
    share = _is_most_of_a_class(codes, strata).mean()
    return bool(share == 0 or (share <= 0.2 and is_nested(codes, residuals, strata)))
