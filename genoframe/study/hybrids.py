"""From the genotypes of lines, and a table of their crosses, to the genotypes of the hybrids."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..assays.protocol import assay_named
from ..base.arrays import MISSING_CALL, Array, as_floats, blocks
from ..base.columns import folded, repeated, with_column
from ..base.errors import GenoframeError, counted, listing, suggest
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..data.records import with_shared_columns
from ..io.orientation import id_texts
from ..io.relatives import cross_id

logger = logging.getLogger(__name__)

MOST_EXCESS = 0.05
"""Parents are not inbred if the crosses' heterozygosity is overstated by more than this share."""


def listed_crosses(lines: Dataset, parents: Sequence[str]) -> Array:
    """For each record, the rows of its two parents among the lines, with -1 for one that is not there."""
    if not assay_named(lines.assay).is_heritable:
        raise GenoframeError(f"--parents goes with genotypes, and these data are read as {lines.assay}. Check --kind.")
    if lines.records is None:
        raise GenoframeError("--parents names two columns of the hybrids' records. Give that table with --records.")
    ids = lines.sample_ids
    unclear = set(repeated(map(folded, ids)))
    loose = {folded(name): row for row, name in enumerate(ids) if folded(name) not in unclear}
    exact = {name: row for row, name in enumerate(ids)}
    rows = []
    for column in parents:
        rows.append([exact.get(text, loose.get(folded(text), -1)) for text in _parent_ids(lines, column)])
    return np.array(rows, int).T


def _parent_ids(lines: Dataset, name: str) -> list[str]:
    assert lines.records is not None
    if (column := _column_of(lines, name)) is None:
        raise GenoframeError(f"The records have no column '{name}'. {suggest(name, lines.records.column_names[1:])}")
    return [text or "" for text in id_texts(lines.records[column])]


def _column_of(lines: Dataset, name: str) -> str | None:
    """What the records now call the column `name`, or None if they lack it.

    With few testers, the other parent's column passes for the records' own ids, and has become `sample_id`.
    """
    if lines.records is None:
        return None
    if name in lines.records.column_names:
        return name
    origin = lines._origin
    keys = [origin.options.get("sheet_id"), *(one.value for one in origin.decisions if one.option == "sheet_id")]
    for key in keys:
        if name == key or (isinstance(key, list) and name in key):
            return "sample_id"
    return None


def _gametes(lines: Dataset, rows: Array, step: int = 1) -> Array:
    """The chance that each line passes on the counted allele, at one SNP in every `step`."""
    values = as_floats(lines.matrix.take(rows, slice(None, None, step)).to_array())
    # Inbred lines that are coded 0 and 1 give a gamete of that value.
    return values / 2 if lines.matrix.moments().highs.max() > 1 else values


def _inbreeding_notes(lines: Dataset, pairs: Array) -> list[Note]:
    """An expected genotype of 1 is read as a heterozygote, but two heterozygous parents give one only half the time."""
    some = pairs[:: 1 + len(pairs) // 500]
    first, second = (_gametes(lines, rows, 1 + lines.shape[1] // 2000) for rows in some.T)
    read, expected = np.nansum(1 - np.abs(first + second - 1)), np.nansum(first + second - 2 * first * second)
    if not read > (1 + MOST_EXCESS) * expected > 0:
        return []
    text = (
        "Dominance assumes inbred parents, and these are not. Where both are heterozygous, all their offspring are "
        f"taken to be, which overstates the crosses' heterozygosity by {read / expected - 1:.0%}. Any heterosis and "
        "specific combining abilities are approximate."
    )
    return [Note(text, warning=True)]


def hybrids_of(lines: Dataset, pairs: Array, parents: Sequence[str]) -> Dataset:
    """A sample for each pair of rows, with its expected genotypes, and its parents in two columns."""
    used, places = np.unique(pairs, return_inverse=True)
    places = places.reshape(pairs.shape)
    gametes = _gametes(lines, used)
    are_calls = lines.matrix.holds_calls and not (gametes % 1 > 0).any()
    X = np.empty((len(pairs), lines.shape[1]), np.int8 if are_calls else np.float32)
    for rows in blocks(*X.shape):
        sums = gametes[places[rows, 0]] + gametes[places[rows, 1]]
        X[rows] = np.nan_to_num(sums, nan=MISSING_CALL) if are_calls else sums
    females, males = np.array(lines.sample_ids)[pairs.T].tolist()
    samples = {"sample_id": [*map(cross_id, females, males)], parents[0]: females, parents[1]: males}
    return Dataset(X, samples, lines.features, lines.kind, lines.notes, lines.assay)


def crossed(lines: Dataset, parents: Sequence[str], notes: list[Note]) -> Dataset:
    """The hybrids that the records are of, with those records."""
    pairs, records = listed_crosses(lines, parents), lines.records
    assert records is not None
    is_known = (pairs >= 0).all(axis=1)
    if not is_known.all():
        written = np.array([_parent_ids(lines, name) for name in parents]).T
        lacking = listing(sorted({text or "an empty cell" for text in written[pairs < 0].tolist()}))
        if not is_known.any():
            raise GenoframeError(
                f"No cross has both its parents among the genotyped lines ({listing(lines.sample_ids, 3)}). These are "
                f"not there: {lacking}. Make the ids agree, or check --parents."
            )
        count = counted(int((~is_known).sum()), "record")
        notes.append(Note(f"Left out {count} of crosses with a parent that has no genotypes: {lacking}.", warning=True))
    pairs, owners = np.unique(pairs[is_known], axis=0, return_inverse=True)
    hybrids = hybrids_of(lines, pairs, parents)
    notes += _inbreeding_notes(lines, pairs)
    records = records.filter(is_known)
    for name in ("sample_id", *parents):
        records = with_column(records, name, hybrids.samples[name].take(owners.ravel()))
    samples = with_shared_columns(hybrids.samples, records)
    return hybrids.with_tables({"records": records}).described(samples, hybrids.features, hybrids.notes)


def as_trained(run: Mapping[str, Any], data: Dataset) -> Dataset:
    """New data as a model's training `run` had its own: for a model of hybrids, the crosses that the records list."""
    parents = run.get("parents")
    if not parents or not isinstance(data, Dataset) or _are_hybrids(data, parents):
        return data
    if data.records is None:
        logger.warning(
            "The model is of hybrids, and takes these samples for such. To predict crosses between them, list those "
            "with --records, in the columns %s.",
            " and ".join(parents),
        )
        return data
    notes: list[Note] = []
    hybrids = crossed(data, parents, notes)
    for note in notes:
        logger.warning(note.text)
    return hybrids


def _are_hybrids(data: Dataset, parents: Sequence[str]) -> bool:
    """Whether the samples are hybrids already: each has its parents named, or the records name none of them as one."""
    if data.records is not None and not any(_column_of(data, name) == name for name in parents):
        return not set(data.sample_ids).isdisjoint(data.records["sample_id"].to_pylist())
    if not set(parents) <= set(data.samples.column_names):
        return False
    named = (id_texts(data.samples[name]) for name in parents)
    if data.sample_ids == [*map(cross_id, *named)] or data.records is None:
        return True
    return bool((listed_crosses(data, parents) < 0).all())


def parents_of(samples: pa.Table, parents: Sequence[str]) -> Array:
    """A code for each hybrid's two parents, shape (n_samples, 2). A line has one code in both roles."""
    names = np.array([samples[name].to_pylist() for name in parents]).T
    return np.unique(names, return_inverse=True)[1].reshape(names.shape)
