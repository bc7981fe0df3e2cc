"""What the outputs of mass spectrometry's programs share: runs named by their files, and groups of proteins."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading, describes_features, labels, sample_name, typed

from .headers import refuse_sample_rows
from .layout import Body
from .matrices import read_grid

_NOT_OF_THE_SAMPLE = r"(?i)^(sp\||tr\|)?(rev_|decoy_|con__|cont_|contam_|crap-)"
"""How the programs and the usual databases of contaminants tag an accession."""


def run_names(paths: Sequence[str]) -> list[str]:
    """The runs without their folders and endings, unless only those tell some of them apart."""
    names = [sample_name(path) for path in paths]
    return names if all(names) and len(set(names)) == len(set(paths)) else list(paths)


def chosen_quantity(offered: Iterable[str], usual: Sequence[str], layer: str | None, notes: list[str]) -> str:
    """The quantity that `layer` names, or else the first of the `usual` ones that the file has."""
    offered = list(offered)
    spellings = Body(offered, lambda: iter(()), "\t")
    if (position := spellings.column(*([layer] if layer else usual))) is None:
        wanted = layer or usual[0]
        remedy = gf.suggest(wanted, offered) if layer else "Export it with that, or name another with --layer."
        raise gf.GenoframeError(f"It has no quantity '{wanted}'. {remedy}")
    notes.append(f"Read the quantity '{offered[position]}' (--layer), with 0 as missing.")
    if layer is None:
        gf.decide("layer", offered[position], "It is the program's best estimate of a protein's amount.", "layer")
    return offered[position]


def other_columns(body: Body, about: Collection[int | None], named: Collection[str]) -> dict[int, str]:
    """The columns that are left for samples, beside those `about` the features."""
    return {
        j: name
        for j, name in enumerate(body.names)
        if name and j not in about and name not in named and not describes_features(name)
    }


def read_wide(
    body: Body,
    samples: Mapping[int, str],
    features: Mapping[str, int | None],
    named: Collection[str],
    decimal: str | None,
    notes: list[str],
    are_logs: bool = False,
) -> Reading:
    """Read a table with a column for each run. `features` gives the place of each column that `proteome` takes."""
    if not samples:
        raise gf.GenoframeError(f"It has no column for a sample, only {gf.listing(body.names)}. Export it again.")
    grid = read_grid(body, decimal=decimal, measured=list(samples))
    facts = {name: grid.columns[j] for name, j in features.items() if j is not None}
    refuse_sample_rows(labels(next(iter(facts.values()))).drop_null().to_pylist(), named)
    X = gf.as_floats(grid.values[:, list(samples)]).T
    table = pa.table({"sample_id": run_names(list(samples.values()))})
    return proteome(X, table, facts, [*body.notes, *notes], are_logs)


def proteome(
    X: gf.Array, samples: pa.Table, facts: Mapping[str, pa.Array], notes: list[str], are_logs: bool = False
) -> Reading:
    """The Reading of intensities, without decoys and contaminants, and with 0 as missing unless they `are_logs`.

    The `facts` are columns of text about the features. With no `feature_id`, the features are the `protein_group`s.
    Any `protein` is the full accession, which may carry a tag that the other columns lack.
    """
    columns = {name: labels(cells) for name, cells in facts.items()}
    is_kept = np.ones(X.shape[1], bool)
    for name in columns.keys() & {"feature_id", "protein_group", "protein"}:
        is_kept &= ~np.asarray(pc.match_substring_regex(columns[name], _NOT_OF_THE_SAMPLE).fill_null(False))
    if not is_kept.all():
        notes = [*notes, f"Left out {gf.counted(int(np.sum(~is_kept)), 'decoy or contaminant')}."]
        X, columns = X[:, is_kept], {name: cells.filter(is_kept) for name, cells in columns.items()}
    if not are_logs:
        X = np.where(X == 0, np.float32("nan"), X)
    ids = columns.pop("feature_id") if "feature_id" in columns else _leading(columns["protein_group"])
    features = {name: cells if name == "symbol" else typed(cells) for name, cells in columns.items()}
    features = {name: cells for name, cells in features.items() if cells.null_count < len(cells)}
    return Reading(X, samples, pa.table({"feature_id": ids, **features}), "expression", notes, assay="proteomics")


def _leading(groups: pa.Array) -> pa.Array:
    """Which proteins form a group differs between searches, so it goes by its first, unless that leads another too."""
    leaders = pc.replace_substring_regex(groups, ";.*", "")
    counts = pc.value_counts(leaders)
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return pc.if_else(pc.is_in(leaders, shared), groups, leaders)
