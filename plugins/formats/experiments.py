"""What the files of several assays share: a MultiAssayExperiment's experiments, and MuData's modalities.

Samples are named by patient, and a column in which the experiments differ gets their names, as `rna:batch`. An
experiment of only 0 and 1, or of losses and gains, is `generic`; one that is no matrix of numbers is left out. If a
patient has several samples in an experiment, that can only be read alone, and its column `patient` keeps them together.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading

from .cbioportal import are_copy_number_calls


def split_layer(layer: str | None, names: Collection[str]) -> tuple[str | None, str | None]:
    """The member that a layer names, and what follows it in `rna/counts` or `rna$counts`."""
    if layer is None or layer in names:
        return layer, None
    for name in sorted(names, key=len, reverse=True):
        if layer.startswith((f"{name}/", f"{name}$")):
            return name, layer[len(name) + 1 :]
    raise gf.GenoframeError(f"It has no assay '{layer}'. {gf.suggest(layer, names)}")


def by_patient(
    readings: Mapping[str, Reading],
    shared: pa.Table,
    patients: Mapping[str, Mapping[str, str]],
    chosen: str | None,
    notes: list[str],
) -> dict[str, Reading]:
    """The readings with their samples named by patient, and described by one table.

    `shared` has a row for each patient. `patients` maps each experiment's samples to those; a sample that it lacks is
    its own patient. `chosen` is the experiment that the user asked for alone, and `notes` are about the whole file.
    """
    if not readings:
        raise gf.GenoframeError(" ".join(["It holds no assay that can be read.", *notes]))
    owners = {
        name: [patients.get(name, {}).get(sample, sample) for sample in gf.cells_of(reading.samples, "sample_id")]
        for name, reading in readings.items()
    }
    parts: dict[str, Reading] = {}
    for name, reading in readings.items():
        repeats = [patient for patient, count in Counter(owners[name]).items() if count > 1]
        if repeats and chosen is None:
            raise gf.GenoframeError(
                f"Its assay '{name}' has several samples of {gf.counted(len(repeats), 'patient')}: "
                f"{gf.listing(repeats)}. They may be replicates, or a tumour and normal tissue. Keep or merge them "
                "into one for each patient, as mergeReplicates() does in R, or read one assay with --layer."
            )
        ids = pa.array(owners[name], pa.string())
        samples = shared.take(pc.index_in(ids, shared["sample_id"])).drop_columns("sample_id")
        # The notes about the whole file go with its first assay only.
        own_notes = list(reading.notes) if parts else [*notes, *reading.notes]
        if repeats:
            kept = [column for column in samples.column_names if column != "patient"]
            samples = samples.select(kept).append_column("patient", ids)
            ids = reading.samples["sample_id"]
            own_notes.append(
                f"Its samples keep their own names, since some are of one patient, as of {gf.listing(repeats, 3)}. "
                "The column 'patient' keeps those together."
            )
        for column in reading.samples.drop_columns("sample_id").column_names:
            cells = reading.samples[column]
            if column in samples.column_names and _agree(samples[column], cells):
                continue
            is_plain = column not in samples.column_names and _is_about_patients(column, readings, owners)
            heading = column if is_plain else f"{name}:{column}"
            if heading not in samples.column_names:
                samples = samples.append_column(heading, cells)
        columns = dict(zip(samples.column_names, samples.columns, strict=True))
        parts[name] = replace(reading, samples=pa.table({"sample_id": ids, **columns}), notes=own_notes)
        if reading.kind is None and _are_alterations(reading.X):
            parts[name].kind, parts[name].assay = "expression", "generic"
    return parts


def _are_alterations(X: gf.Array) -> bool:
    """Whether the values are mutations (0 and 1) or losses and gains, which would otherwise pass for genotypes."""
    return are_copy_number_calls(X) and (bool(np.any(X < 0)) or not np.any(X == 2))


def _agree(shared: pa.ChunkedArray, own: pa.ChunkedArray) -> bool:
    """Whether each value that an experiment's `own` column has is that of the `shared` column."""
    return all(mine in (None, theirs) for theirs, mine in zip(shared.to_pylist(), own.to_pylist(), strict=True))


def _is_about_patients(column: str, readings: Mapping[str, Reading], owners: Mapping[str, list[str]]) -> bool:
    """Whether no two experiments give a patient different values in a column, as they may for a batch."""
    seen: dict[str, Any] = {}
    holders = [name for name, reading in readings.items() if column in reading.samples.column_names]
    if len(holders) < 2:
        return True
    for name in holders:
        for patient, value in zip(owners[name], readings[name].samples[column].to_pylist(), strict=True):
            if value is not None and seen.setdefault(patient, value) != value:
                return False
    return True
