"""Metabolites and lipids."""

import re

import pyarrow as pa

import genoframe as gf

from ..shared.measurements.ids import MatchedById, named_like
from ..shared.measurements.intensities import Intensities

_FORMS = (
    (r"^(HMDB\d{5}|CHEBI[:_]\d+|LM[A-Z]{2}[0-9A-Z]{8}|[A-Z]{14}-[A-Z]{10}-[A-Z])", "the ids of compounds"),
    (r"^(M\d{2,4}T\d+|\d+\.\d+_\d+\.\d+(m/z|n))(_\d+)?$", "mass and retention time"),
    (
        # Endings of compounds' names, and the shorthand for lipids.
        r"(?i)[a-z]{3}(ate|ine|ose|itol|erol|anol|one|amide|ic[ _]acid)($|[*,]|[ _]?[(\d]|[ _][a-z]{1,2}\d)"
        r"|^[a-z]{2,6}[ (][a-z]?-?\d\d:\d",
        "the names of compounds",
    ),
)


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
        return next(filter(None, (named_like(data, *form) for form in _FORMS)), "")

    def locate(self, wanted: pa.Table, offered: pa.Table) -> tuple[gf.Array, list[str]]:
        return self.located_by(_spelling, wanted, offered)
