"""Finds a model's assays among those of new data."""

import numpy as np

import genoframe as gf

from .parts import Part


def offered_assays(data: gf.Dataset, wanted: dict[str, Part]) -> dict[str, gf.Dataset]:
    """The assays of the data. One table is a single assay, unless its ids start with the names of several."""
    if parts := gf.separate(data):
        return parts
    ids = data.feature_ids
    for name in wanted:
        if columns := [column for column, one in enumerate(ids) if one.startswith(f"{name}:")]:
            part = data.take(features=columns)
            parts[name] = part.described(part.samples, [ids[column][len(name) + 1 :] for column in columns], ())
    return parts or {"the data": data}


def paired(wanted: dict[str, Part], offered: dict[str, gf.Dataset]) -> dict[str, str]:
    """For each wanted assay that is on offer, the name that it has there. Names decide first, and then features."""
    pairs = {name: name for name in wanted if name in offered}
    unnamed = {name: part for name, part in wanted.items() if name not in offered}
    for source in [name for name in offered if name not in wanted]:
        for name in _held_by(source, offered[source], unnamed):
            if name in pairs:
                raise gf.GenoframeError(
                    f"Both {pairs[name]} and {source} have the features of the model's assay {name}. "
                    f"Give only one, or call the right one {name}."
                )
            pairs[name] = source
    return pairs


def _held_by(source: str, data: gf.Dataset, wanted: dict[str, Part]) -> list[str]:
    """The assays whose features a table has. Of two that share ids, as RNA and proteins may, the closer is taken."""
    found, jaccard = {}, {}
    for name, part in wanted.items():
        columns = part.new_assay().locate(part.features, data.features)[0]
        columns = columns[columns >= 0]
        if len(columns):
            found[name] = columns
            jaccard[name] = len(columns) / (len(part.columns) + data.shape[1] - len(columns))
    held: list[str] = []
    for name in sorted(found, key=lambda name: -jaccard[name]):
        rivals = [other for other in held if np.isin(found[name], found[other]).any()]
        if not rivals:
            held.append(name)
        elif jaccard[name] == jaccard[rivals[0]]:
            raise gf.GenoframeError(
                f"The features of {source} are those of the model's assays {rivals[0]} and {name} alike. "
                "Name it as one of them: the file on the command line, or its key in gf.combine."
            )
    return held
