"""Genotyped parents that have no records of their own, and are judged by those of their ungenotyped progeny.

They are scored if under 20 genotyped individuals have records, and more have recorded progeny. A parent's observed
value is the overall mean plus twice its progeny's mean deviation, and its progeny are held out with it.
"""

from collections import Counter
from dataclasses import replace
from io import BytesIO, StringIO

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.errors import GenoframeError, counted, listing
from ..base.locations import is_stream
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..data.pedigree_files import read_parents
from ..io.relatives import parent_columns
from .settings import Settings

ENOUGH_RECORDED = 20
"""With so many genotyped individuals that have records, those alone are scored, as their values are more alike."""


def with_pedigree_kept(settings: Settings) -> Settings:
    """The settings with a streamed pedigree held in memory, since it may be read twice."""
    stream = settings.pedigree
    if not is_stream(stream):
        return settings
    content = stream.read()
    if not content:
        return settings
    kept = StringIO(content) if isinstance(content, str) else BytesIO(content)
    if hasattr(stream, "name"):
        kept.name = stream.name
    return replace(settings, pedigree=kept)


def progeny_tested(data: Dataset, records: pa.Table, settings: Settings, notes: list[Note]) -> Array | None:
    """For each record, the genotyped parent that it stands for, or "". None if the genotyped have enough of their own.

    A record stands for one parent only, that with more progeny, so that it is held out with it.
    """
    ids, genotyped = records["sample_id"].to_pylist(), set(data.sample_ids)
    recorded = genotyped.intersection(ids)
    if settings.pedigree is None or len(recorded) >= min(ENOUGH_RECORDED, len(genotyped)):
        return None
    parents = read_parents(settings.pedigree, sorted({*ids, *genotyped}), [], settings.pedigree_columns)
    unrecorded = genotyped - recorded
    if is_stream(settings.pedigree):
        settings.pedigree.seek(0)
    candidates = {name: sorted(unrecorded.intersection(parents.get(name, ()))) for name in set(ids) - genotyped}
    n_progeny = Counter(parent for own in candidates.values() for parent in own)
    tested = np.array([max(candidates.get(name, ()), key=n_progeny.__getitem__, default="") for name in ids], str)
    count = len(set(tested.tolist()) - {""})
    if count <= len(recorded):
        if not recorded:
            raise GenoframeError(
                f"No record ({listing(ids, 3)}) is of a genotyped individual ({listing(data.sample_ids, 3)}) or, by "
                "the pedigree, of an offspring of one. Make the ids agree."
            )
        return None
    text = (
        f"{counted(count, 'genotyped parent')} with no records are scored by their progeny's: a parent's observed "
        "value is the overall mean, plus twice their mean deviation from it."
    )
    notes.append(Note(text))
    return tested


def unlinked(data: Dataset, records: pa.Table) -> GenoframeError:
    """The error for records of which none is of a sample, in a run that has nothing to link them by."""
    if parents := parent_columns(records, set(data.sample_ids)):
        return GenoframeError(
            f"Several columns of the records match the samples' ids: {listing(map(repr, parents))}. If the records "
            f"are of hybrids, give --parents {','.join(parents)}. If not, choose with "
            f"{' or '.join(f'--sheet-id {name}' for name in parents)}."
        )
    return GenoframeError(
        f"None of the records' ids ({listing(dict.fromkeys(records['sample_id'].to_pylist()), 3)}) is among the data's "
        f"samples ({listing(data.sample_ids, 3)}). Make the ids agree, name their column with --sheet-id, or check "
        "--orientation. If the records are of the samples' progeny, give --pedigree."
    )
