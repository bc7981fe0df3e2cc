"""Joins the breeding values that a pedigree gives to those of the genotyped samples."""

import pyarrow as pa
import pyarrow.compute as pc

from ..base.columns import with_column
from ..data.records import rows_of


def with_exact_reliabilities(samples: pa.Table, relatives: pa.Table) -> pa.Table:
    """The samples, with the reliabilities that the pedigree gives to any that are among the relatives."""
    rows = rows_of(relatives, samples["sample_id"])
    exact = relatives.take(pa.array(rows, mask=rows < 0))
    for name in samples.column_names:
        if name.startswith("reliability") and name in exact.column_names:
            samples = with_column(samples, name, pc.coalesce(exact[name], samples[name]))
    return samples


def apart_from_samples(samples: pa.Table, relatives: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The samples with the pedigree's reliabilities, and those of the relatives that are not among the samples."""
    return with_exact_reliabilities(samples, relatives), relatives.filter(rows_of(samples, relatives["sample_id"]) < 0)
