"""Proteins."""

import re

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..shared.measurements.ids import ACCESSION, evidence_for
from ..shared.measurements.intensities import Intensities


def _members(name: str) -> list[str]:
    """The proteins of a group, the leading one first."""
    return re.findall(rf"(?:^|[;|, ])({ACCESSION})(?=$|[;|, ])", name)


class Proteomics(Intensities):
    """Protein intensities from mass spectrometry or affinity assays, linear or as logarithms.

    Linear values are log-transformed, and samples are then normalised as for expression. Missing values and zeros lie
    below the limit of detection, unless the values are log ratios. Protein groups match by a shared accession and,
    between platforms, by gene symbol.

    Attributes
    ----------
    reference_, laboratory_ : dict or None
        As for `expression`.
    """

    plural, singular = "proteins", "protein"
    remedy = "Name the proteins by UniProt accession in both, or map both to gene symbols with --annotation."

    @classmethod
    def recognises(cls, data: gf.Dataset) -> str:
        return evidence_for("proteomics", data)

    def locate(self, wanted: pa.Table, offered: pa.Table) -> tuple[gf.Array, list[str]]:
        columns, notes = super().locate(wanted, offered)
        if (columns >= 0).all():
            return columns, notes
        # Each search groups the proteins that it cannot tell apart in its own way.
        ids, offered_ids = gf.cells_of(wanted, "feature_id"), gf.cells_of(offered, "feature_id")
        ranked = sorted(
            (place, name, member, column)
            for column, name in enumerate(offered_ids)
            for place, member in enumerate(_members(name))
        )
        groups = {member: column for _, _, member, column in reversed(ranked)}
        rest = np.flatnonzero(columns < 0)
        columns[rest] = [next((groups[one] for one in _members(ids[row]) if one in groups), -1) for row in rest]
        if len(found := rest[columns[rest] >= 0]):
            example = f"'{offered_ids[columns[found[0]]]}' to '{ids[found[0]]}'"
            notes.append(f"Matched {gf.counted(len(found), 'protein group')} by a shared accession, such as {example}.")
        return columns, notes
