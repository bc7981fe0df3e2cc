"""What the outputs of mass spectrometry's programs share: runs named by their files, and groups of proteins."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading, labels, largest, sample_name, typed

from .headers import refuse_sample_rows
from .layout import Body
from .matrices import read_grid
from .missing import nonempty_columns

_DECOY_OR_CONTAMINANT = r"(?i)^(sp\||tr\|)?(rev_|decoy_|con__|cont_|contam_|crap-)"
"""How the programs and the usual databases of contaminants tag an accession."""


def run_names(paths: Sequence[str]) -> list[str]:
    """The runs without their folders and endings, unless only those tell some of them apart."""
    names = [sample_name(path) for path in paths]
    return names if all(names) and len(set(names)) == len(set(paths)) else list(paths)


def chosen_quantity(offered: Iterable[str], usual: Sequence[str], layer: str | None, notes: list[str]) -> str:
    """The quantity that `layer` names, or else the first of the `usual` ones that the file has."""
    offered = list(offered)
    spellings = Body(offered, lambda: iter(()), "\t")
    position = spellings.column(layer) if layer else spellings.column(*usual)
    if position is None:
        wanted = layer or usual[0]
        remedy = gf.suggest(wanted, offered) if layer else "Export it with that, or name another with --layer."
        raise gf.GenoframeError(f"It has no quantity '{wanted}'. {remedy}")
    notes.append(f"Read the quantity '{offered[position]}' (--layer), with 0 as missing.")
    if layer is None:
        gf.decide("layer", offered[position], "It is the program's best estimate of a protein's amount.", "layer")
    return offered[position]


def read_wide(
    body: Body,
    samples: Mapping[int, str],
    features: Mapping[str, int | None],
    named: Collection[str],
    id_column: str | None,
    decimal: str | None,
    notes: list[str],
    are_logs: bool = False,
) -> Reading:
    """Read a table with a column for each run. `features` gives the place of each column that `proteome` takes."""
    if id_column is not None:
        features = {**features, "feature_id": body.required(id_column)}
    grid = read_grid(body, decimal=decimal, measured=list(samples))
    facts = {name: grid.columns[j] for name, j in features.items() if j is not None}
    refuse_sample_rows(labels(facts["feature_id"]).drop_null().to_pylist(), named, are_genes=True)
    X = gf.as_floats(grid.values[:, list(samples)]).T
    table = pa.table({"sample_id": run_names(list(samples.values()))})
    return proteome(X, table, facts, [*body.notes, *notes], are_logs)


def proteome(
    X: gf.Array, samples: pa.Table, facts: Mapping[str, pa.Array], notes: list[str], are_logs: bool = False
) -> Reading:
    """The Reading of intensities, without decoys and contaminants, and with 0 as missing unless they `are_logs`.

    The `facts` are columns of text about the features. One is `feature_id`, and any `protein` has the accessions,
    which may carry a tag that the ids lack.
    """
    columns = {name: labels(cells) for name, cells in facts.items()}
    is_kept = np.ones(X.shape[1], bool)
    for name in columns.keys() & {"feature_id", "protein"}:
        is_kept &= ~np.asarray(pc.match_substring_regex(columns[name], _DECOY_OR_CONTAMINANT).fill_null(False))
    if not is_kept.all():
        notes = [*notes, f"Left out {gf.counted(int(np.sum(~is_kept)), 'decoy or contaminant')}."]
        X, columns = X[:, is_kept], {name: cells.filter(is_kept) for name, cells in columns.items()}
    if not are_logs:
        X = np.where(X == 0, np.float32("nan"), X)
    ids = columns.pop("feature_id")
    features = {name: cells if name == "symbol" else typed(cells) for name, cells in columns.items()}
    X, table = _without_repeats(X, pa.table({"feature_id": ids, **nonempty_columns(features)}))
    return Reading(X, samples, table, "expression", notes, assay="proteomics")


def _without_repeats(X: gf.Array, features: pa.Table) -> tuple[gf.Array, pa.Table]:
    """Keep each id once, if all its repeats agree in their values.

    A table with a row for each peptide repeats its protein's quantity on each.
    """
    rows: dict[str | None, list[int]] = {}
    for row, name in enumerate(gf.cells_of(features, "feature_id")):
        rows.setdefault(name, []).append(row)
    groups = list(rows.values())
    if len(groups) == len(features):
        return X, features
    highest, lowest = largest(X, groups), -largest(-X, groups)
    if not np.array_equal(highest, lowest, equal_nan=True):
        return X, features
    return highest, features.take([group[0] for group in groups])
