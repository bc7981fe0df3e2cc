"""Bioconductor's containers, which hold matrices of features by samples and a table about each side.

They are known by their slots, so any class that inherits from one is read too.

SummarizedExperiment
    `assays` lists the matrices, and `colData` describes the samples. The features are in `NAMES` and `elementMetadata`,
    or in `rowRanges` if they have places on a genome.
eSet, such as ExpressionSet
    `assayData` holds the matrices, beside `phenoData` and `featureData`.
phyloseq
    `otu_table` lies either way round, beside `sam_data` and `tax_table`.
MultiAssayExperiment
    `ExperimentList` holds any of those, or bare matrices. `colData` has a row for each patient, and `sampleMap` gives
    the patient (`primary`) of each column (`colname`) of each experiment (`assay`).
"""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading, is_id_name, labels, plain, with_standard_names

from .experiments import by_patient, split_layer
from .lineages import joined_lineages
from .r_objects import Column, Names, RObject, texts_of

_CHANNELS = ({"Meth", "Unmeth"}, {"Green", "Red"}, {"R", "G"})
"""Pairs of matrices of which neither is a measurement by itself."""


@dataclass
class _Side:
    """What a container says about its samples, or about its features."""

    names: Names = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)

    @classmethod
    def of(cls, table: RObject) -> "_Side":
        return cls(table.names(0), table.columns())


def is_experiment(item: RObject) -> bool:
    """Whether an R object has the slots of one of Bioconductor's containers."""
    return is_multi_assay(item) or any(name in item.slots for name in ("assays", "assayData", "otu_table"))


def is_multi_assay(item: RObject) -> bool:
    return "sampleMap" in item.slots and "ExperimentList" in item.slots


def read_experiment(item: RObject, layer: str | None) -> Reading | dict[str, Reading]:
    """What a container holds. `layer` names one of its matrices, or one of several experiments."""
    if not is_multi_assay(item):
        return _read_one(item, layer)
    experiments = dict(item.slot("ExperimentList").items())
    chosen, inner = split_layer(layer, experiments)
    readings, notes = {}, []
    wanted = list(experiments) if chosen is None else [chosen]
    for name in wanted:
        try:
            readings[name] = _read_one(experiments[name], inner, name)
        except _NoNumbers as error:
            if chosen is not None:
                raise
            notes.append(f"Left out the experiment '{name}'. {error}")
    sample_map: dict[str, list[Any]] = {name: texts_of(cells) for name, cells in item.slot("sampleMap").columns()}
    patients: dict[str, dict[str, str]] = {name: {} for name in experiments}
    for name, patient, column in zip(sample_map["assay"], sample_map["primary"], sample_map["colname"], strict=True):
        if name in patients:
            patients[name][column] = patient
    parts = by_patient(readings, sample_table(item), patients, chosen, notes)
    return parts if chosen is None else parts[chosen]


def sample_table(item: RObject) -> pa.Table:
    """A container's table of samples, or a MultiAssayExperiment's table of patients."""
    table = item.slot("colData") or item.slot("phenoData", "data") or item.slot("sam_data")
    if not table:
        raise gf.GenoframeError(f"Its {item.class_name} has no table of samples. Give the sheet as a file of its own.")
    return _side_table("sample", _Side.of(table), [], table.shape[0], [])


class _NoNumbers(gf.GenoframeError):
    """The values are text, ranges or in another file."""


def _read_one(item: RObject, layer: str | None, experiment: str | None = None) -> Reading:
    """Read one matrix of a container. `experiment` is the container's name within a MultiAssayExperiment."""
    matrices, samples, features = _contents(item)
    notes: list[str] = []
    name = _chosen_matrix(list(matrices), layer, experiment, notes)
    matrix = matrices[name]
    if (values := matrix.matrix()) is None:
        raise _NoNumbers(
            f"Its values ({matrix.class_name}) are not a matrix of numbers that is stored in the file. In R, make them "
            "one, as with as.matrix(), and save it again."
        )
    feature_axis = 0
    if matrix.slot("taxa_are_rows") and not matrix.slot("taxa_are_rows").numbers()[0]:
        feature_axis = 1
    X = values if feature_axis else values.T
    sample_rows = _side_table("sample", samples, matrix.names(1 - feature_axis), X.shape[0], notes)
    feature_rows = _side_table("feature", features, matrix.names(feature_axis), X.shape[1], notes)
    has_ranks = {"phylum", "genus"} <= set(map(plain, feature_rows.column_names))
    if has_ranks and "taxonomy" not in feature_rows.column_names:
        feature_rows = feature_rows.append_column("taxonomy", pa.array(joined_lineages(feature_rows), pa.string()))
    has_taxa = has_ranks or "otu_table" in item.slots
    # A few shallow counts may all be 0, 1 or 2, as genotypes are.
    is_measured = has_taxa or name in ("counts", "exprs")
    return Reading(
        X,
        sample_rows,
        with_standard_names(feature_rows),
        "expression" if is_measured else None,
        notes,
        assay="microbiome" if has_taxa else None,
    )


def _contents(item: RObject) -> tuple[dict[str, RObject], _Side, _Side]:
    """The matrices by name, the default first; the samples; and the features."""
    if "otu_table" in item.slots:
        return {"otu_table": item.slot("otu_table")}, _Side.of(item.slot("sam_data")), _Side.of(item.slot("tax_table"))
    if "assayData" in item.slots:
        # An environment has no order.
        listed = sorted(item.slot("assayData").items(), key=lambda pair: pair[0] not in ("betas", "exprs"))
        return dict(listed), _Side.of(item.slot("phenoData", "data")), _Side.of(item.slot("featureData", "data"))
    if "RaggedExperiment" in item.classes or not {"assays", "colData"} <= item.slots.keys():
        return {"": item}, _Side(), _Side()
    assays = item.slot("assays")
    # Before Bioconductor 3.10 the list was the field of a reference class.
    fields = dict((assays.slot(".xData") or assays).items())
    listed = (assays.slot("data") or fields.get(".->data") or fields.get("data") or assays).items()
    matrices = {name or str(number): matrix for number, (name, matrix) in enumerate(listed, 1)}
    return matrices, _Side.of(item.slot("colData")), _features_of(item)


def _features_of(item: RObject) -> _Side:
    """The names and annotations of a SummarizedExperiment's features, with any places on the genome."""
    if not (ranges := item.slot("rowRanges")):
        return _Side(item.slot("NAMES").texts(), item.slot("elementMetadata").columns())
    names = (ranges.slot("partitioning", "NAMES") or ranges.slot("ranges", "NAMES")).texts()
    columns = ranges.slot("elementMetadata").columns()
    # Only a GRanges has one place for each feature.
    if start := ranges.slot("ranges", "start"):
        end = pc.subtract(pc.add(start.vector(), ranges.slot("ranges", "width").vector()), 1)
        place = {"seqnames": ranges.slot("seqnames").vector(), "start": start.vector(), "end": end}
        columns += [(name, cells) for name, cells in place.items() if name not in dict(columns)]
    return _Side(names, columns)


def _chosen_matrix(names: list[str], layer: str | None, experiment: str | None, notes: list[str]) -> str:
    """The name of the matrix to read: `layer`, or else the first, unless that is a raw channel."""
    if layer is not None:
        if layer not in names:
            raise gf.GenoframeError(f"It has no matrix '{layer}'. {gf.suggest(layer, names)}")
        return layer
    if not names:
        raise _NoNumbers("It has no matrix of values. Check that it is the right object.")
    if any(pair <= set(names) and names[0] in pair for pair in _CHANNELS):
        raise _NoNumbers(
            f"It holds raw channels: {gf.listing(names)}. In R, turn them into ratios, as with minfi's getBeta(), or "
            "choose one with --layer."
        )
    if len(names) > 1:
        if experiment is None:
            evidence = f"Read the matrix '{names[0]}', and not {gf.listing(names[1:])} (--layer)."
            notes.append(gf.decide("layer", names[0], evidence, "layer"))
        else:
            notes.append(f"Read '{names[0]}' of '{experiment}', and not {gf.listing(names[1:])}.")
    return names[0]


def _side_table(noun: str, side: _Side, own_names: Names, length: int, notes: list[str]) -> pa.Table:
    """The table of samples or of features, as `noun` says, with the ids first.

    The ids are the container's names, or else the matrix's `own_names`, a column of ids, or numbers.
    """
    facts: dict[str, pa.Array] = {}
    for name, cells in side.columns:
        while name in facts or name == f"{noun}_id":
            name += "_2"
        facts[name] = cells
    ids = side.names or own_names
    if not ids:
        candidates = [name for name, cells in side.columns if is_id_name(name) and len(cells.unique()) == length]
        if candidates:
            ids = texts_of(dict(side.columns)[candidates[0]])
            notes.append(f"The {noun}s have no names, so their column '{candidates[0]}' gives the ids.")
        else:
            ids = [f"{noun}_{number}" for number in range(1, length + 1)]
            notes.append(f"The {noun}s have no names, so they are numbered.")
    facts = {name: labels(cells) if cells.type == pa.string() else cells for name, cells in facts.items()}
    return pa.table({f"{noun}_id": pa.array([name and name.strip() for name in ids], pa.string()), **facts})
