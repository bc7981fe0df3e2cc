"""Metabolites and lipids."""

import re

import pyarrow as pa

import genoframe as gf

from ..shared.measurements.ids import MatchedById, evidence_for
from ..shared.measurements.intensities import Intensities


def _spelling(name: str) -> str:
    """HMDB's ids once had five digits, and now have seven. Names differ in case and punctuation."""
    return re.sub(r"[\W_]+", ".", re.sub(r"^HMDB0*", "HMDB", name).lower()).strip(".")


class Metabolomics(MatchedById, Intensities):
    """Intensities or concentrations of metabolites and lipids, linear or as logarithms.

    Linear values are log-transformed, and samples are then normalised as for expression. Missing values and zeros lie
    below the limit of detection, unless the values are log ratios. Metabolites match by id, in any case and
    punctuation.

    Attributes
    ----------
    reference_, laboratory_ : dict or None
        As for `expression`.
    """

    plural, singular = "metabolites", "metabolite"
    remedy = "Name the metabolites in one way in both, such as by their HMDB ids."

    @classmethod
    def recognises(cls, data: gf.Dataset) -> str:
        return evidence_for("metabolomics", data)

    def locate(self, wanted: pa.Table, offered: pa.Table) -> tuple[gf.Array, list[str]]:
        return self.located_by(_spelling, wanted, offered)
