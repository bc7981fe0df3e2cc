"""Tables with several columns for each sample: MaxQuant's protein groups, and Illumina's signals and p-values."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading, describes_features, labels, plain, stripped

from .headers import padded
from .layout import Body, find_body
from .matrices import read_grid
from .text import line_source

_QUANTITIES = (
    "LFQ intensity",
    "Reporter intensity corrected",
    "Reporter intensity",
    "Ratio H/L normalized",
    "Intensity",
    "iBAQ",
)
_QUALIFIERS = {
    "reporterintensity": r"(corrected|not.corrected|count)",
    "ratio[hml]{2}": r"(normali[sz]ed|variability|count|iso.count|type)",
    "ibaq": "peptides",
}
"""The words that make another quantity of a quantity's name, and so are not the start of a sample's."""
_FLAGS = ("Reverse", "Potential contaminant", "Contaminant", "Only identified by site")
_SIGNAL = re.compile(r"(?i)[\W_]*AVG[\W_]?(Signal|Beta)[\W_]*")
_DETECTION = re.compile(r"(?i)[\W_]*(Detection([\W_]?P[\W_]?(val(ue)?)?)?|(?<![a-z])p[\W_]?val(ue)?)[\W_]*")


def read_protein_groups(path: Path, layer: str | None = None, decimal: str | None = None) -> Reading:
    """Read the intensities in MaxQuant's proteinGroups.txt.

    A group is named by its leading protein, and an intensity of 0 is missing. Decoys, contaminants and groups that were
    identified only by a modified site are left out.

    Parameters
    ----------
    path : Path
        The file.
    layer : str, optional
        The quantity to read, such as "Intensity L". By default it is the first that the file has of "LFQ intensity",
        "Reporter intensity corrected", "Reporter intensity", "Ratio H/L normalized", "Intensity" and "iBAQ".
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.

    Returns
    -------
    Reading
        The intensities, of the assay `proteomics`, with the gene names as symbols.
    """
    body = find_body(line_source(path))
    offered = {}
    for name in filter(None, (*_QUANTITIES, layer)):
        if columns := _samples_of(body, name):
            offered[name] = columns
    quantity = layer or next(iter(offered), _QUANTITIES[0])
    if quantity not in offered:
        raise gf.GenoframeError(f"It has no columns '{quantity}' for its samples. {gf.suggest(quantity, offered)}")
    columns = offered[quantity]
    # Some versions leave the empty cells off the end of a line.
    grid = read_grid(padded(body, max(columns) + 1), decimal=decimal, measured=list(columns))
    features = {"feature_id": labels(grid.columns[body.required("Majority protein IDs", "Protein IDs")])}
    # Which proteins form a group differs between searches, and the leading one least.
    features["feature_id"] = pc.replace_substring_regex(features["feature_id"], ";.*", "")
    if (symbol := body.column("Gene names")) is not None:
        features["symbol"] = labels(grid.columns[symbol])
    flagged = np.array(pc.match_substring_regex(features["feature_id"], "^(REV|CON)__").fill_null(False))
    for j in map(body.column, _FLAGS):
        if j is not None:
            flagged |= np.asarray(pc.equal(stripped(grid.columns[j]), "+"))
    X = gf.as_floats(gf.gather(grid.values, np.flatnonzero(~flagged), np.array(list(columns))))
    X[X == 0] = np.nan
    left = gf.counted(int(flagged.sum()), "flagged protein group")
    note = f"Read MaxQuant's '{quantity}' (--layer) with 0 as missing, and left out {left}."
    if layer is None:
        gf.decide("layer", quantity, note, "layer")
    samples = pa.table({"sample_id": list(columns.values())})
    table = pa.table(features).filter(~flagged)
    return Reading(X.T, samples, table, "expression", [*body.notes, note], assay="proteomics")


def _prefixed(body: Body, start: str) -> dict[int, str]:
    """The columns whose names go on after these words, with what follows. R writes dots for spaces."""
    pattern = re.compile(r"[ ._/]".join(map(re.escape, re.split("[ ._/]", start))) + r"[ ._](.+)", re.IGNORECASE)
    return {j: match[1] for j, name in enumerate(body.names) if (match := pattern.fullmatch(name))}


def _without(columns: dict[int, str], pattern: str) -> dict[int, str]:
    """The columns whose names do not match `pattern`, whatever their case."""
    return {j: name for j, name in columns.items() if not re.fullmatch(pattern, name, re.IGNORECASE)}


def _samples_of(body: Body, quantity: str) -> dict[int, str]:
    """A quantity's columns, with their samples. A name is the quantity, any label or channel, and the experiment."""
    columns = _prefixed(body, quantity)
    for name, qualifier in _QUALIFIERS.items():
        if re.fullmatch(name, plain(quantity)):
            columns = _without(columns, rf"{qualifier}([ ._].*)?")
    if plain(quantity).startswith("reporter"):
        # With several experiments, a bare channel is the total over them.
        return _without(columns, r"\d+") or columns
    if _is_labelled(body):
        # So is a bare label. The labels of an experiment are samples only if no column has their sum.
        return _without(columns, "[LMH]([ ._].*)?") or _without(columns, "[LMH]") or columns
    return columns


def _is_labelled(body: Body) -> bool:
    """Whether L, M and H are SILAC's labels. They may also begin the names of label-free experiments."""
    if any(re.match("ratio(hl|ml|hm)", plain(name)) for name in body.names):
        return True
    totals, light, heavy = (set(_prefixed(body, f"Intensity{label}").values()) for label in ("", " L", " H"))
    return {"L", "H"} <= totals and bool(totals & light & heavy)


def read_signals(path: Path, decimal: str | None = None) -> Reading:
    """Read Illumina expression or methylation signals that stand beside their detection p-values.

    The columns `AVG_Signal` or `AVG_Beta` are read. Failing those, the signals are the columns that share a name with
    the p-values, or that alternate with them. The p-values are not used.

    Parameters
    ----------
    path : Path
        A GenomeStudio export, or a non-normalized table from GEO.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.

    Returns
    -------
    Reading
        The signals, with gene symbols if the file has them.
    """
    body = find_body(line_source(path))
    detections = [j for j, name in enumerate(body.names) if j and _DETECTION.search(name)]
    columns = _signal_columns(body.names, detections)
    if (
        not columns
        or (0 in columns and body.column("PROBE_ID", "ID_REF", "ProbeID") is None)
        or len(detections) not in (0, len(columns))
        or not all(columns.values())
        or re.search("(?i)methylated|signal.[AB]\\b", " ".join(columns.values()))
    ):
        raise gf.GenoframeError(
            "Its signals cannot be paired with its detection p-values and samples. Keep the probes' ids and a column "
            "of signals for each sample, headed by its id. If it is a plain table, give --format csv."
        )
    grid = read_grid(body, decimal=decimal, measured=list(columns))
    probe = body.column("PROBE_ID", "ID_REF", "ProbeID")
    features = {"feature_id": labels(grid.columns[probe or 0])}
    # TargetID holds the symbols only where a later column holds the probes.
    symbols = ("SYMBOL", "ILMN_GENE", "TargetID") if probe else ("SYMBOL", "ILMN_GENE")
    if (symbol := body.column(*symbols)) is not None:
        features["symbol"] = labels(grid.columns[symbol])
    X = gf.gather(grid.values, np.arange(len(grid.values)), np.array(list(columns)))
    note = f"Read Illumina's signals of {gf.counted(len(columns), 'sample')}, and not their other columns."
    return Reading(
        X.T, pa.table({"sample_id": list(columns.values())}), pa.table(features), "expression", [*body.notes, note]
    )


def _signal_columns(names: list[str], detections: list[int]) -> dict[int, str]:
    """The columns of signals with their samples, given the positions of the p-values. Empty if they are not found."""
    columns = {j: _SIGNAL.sub("", name) for j, name in enumerate(names) if _SIGNAL.search(name)}
    if columns or not detections:
        return columns
    stems = [_DETECTION.sub("", names[j]) for j in detections]
    if all(stem and stem in names for stem in stems):
        return {names.index(stem): stem for stem in stems}

    # Otherwise they must alternate. A signal comes before its p-value, unless a p-value directly follows the ids.
    first, last = detections[0], detections[-1]
    step = 1 if first == 1 else -1
    do_alternate = set(np.diff(detections)) <= {2} and last + step < len(names)
    # Outside the p-values' span there may be only the ids, one signal and annotations.
    n_outside = len(names) - (last - first + 1)
    if do_alternate and n_outside <= 2 + sum(map(describes_features, names[1:])):
        return {j + step: names[j + step] for j in detections}
    return {}
