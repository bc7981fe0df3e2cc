"""NanoString's RCC: the counts of a lane's endogenous and housekeeping genes. A PlexSet lane holds eight samples."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading

from .layout import find_body
from .matrices import numbers_in, read_columns
from .text import Line, read_lines

_GENE = re.compile(r"(Endogenous|Housekeeping)(?:(\d)s|\d*)")


def read_rcc(path: Path, name: str, decimal: str | None = None) -> Reading:
    """Read one lane as the sample `name`, or a PlexSet lane as `name_1` to `name_8`.

    The Reading's one note says what was read, as a phrase for the note about the whole folder.
    """
    sections: dict[str, list[Line]] = {}
    current: list[Line] = []
    for number, text in read_lines(path):
        if tag := re.match(r"\W*?<(/?\w+)>", text):
            current = sections.setdefault(tag[1], [])
        else:
            current.append((number, text))
    if "/Code_Summary" not in sections or "Code_Summary" not in sections:
        raise gf.GenoframeError("It is cut short: it has no whole <Code_Summary>. Copy it again.")
    body = find_body(lambda: iter(sections["Code_Summary"]))
    wanted = [body.required(column) for column in ("CodeClass", "Name", "Count")]
    classes, genes, cells = read_columns(body, wanted)
    counts: dict[str, dict[tuple[str, str], float]] = {}
    for kind, gene, count in zip(
        classes.to_pylist(), genes.to_pylist(), numbers_in(body, wanted[2], cells, decimal), strict=True
    ):
        if match := _GENE.fullmatch(kind.strip()):
            code_class, plex_set = match.groups()
            own = counts.setdefault(f"{name}_{plex_set}" if plex_set else name, {})
            # A gene may have several probes.
            key = gene.strip(), code_class
            own[key] = own.get(key, 0) + count
    if not counts:
        raise gf.GenoframeError("It counts no endogenous genes. Check that it is the right file.")
    ids = sorted(counts)
    probes = sorted({probe for sample in counts.values() for probe in sample})
    X = np.array([[counts[sample].get(probe, np.nan) for probe in probes] for sample in ids], np.float32)
    samples = {"sample_id": ids}
    for _, text in sections.get("Lane_Attributes", ()):
        if cartridge := re.match(r'\W*CartridgeID\W+([^,;\t"]+)', text):
            samples["cartridge"] = [cartridge[1].strip()] * len(ids)
    features = pa.table(list(map(list, zip(*probes, strict=True))), ["feature_id", "code_class"])
    return Reading(X, pa.table(samples), features, notes=["the genes' counts, without the controls,"])
