"""MuData's .h5mu files: HDF5 with an AnnData object for each modality in the group `mod`.

The modalities share observations by name, and the file's own `obs` describes them all. It may repeat a modality's
columns, as `rna:batch`. With the attribute `axis` at 1 they share variables instead, and are cohorts of one assay.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading, from_anndata

from .experiments import by_patient, split_layer
from .h5ad import opened, read_element, read_group


def read_h5mu(path: Path, as_table: bool = False, layer: str | None = None) -> Reading | dict[str, Reading] | pa.Table:
    """Read a MuData file (.h5mu), which needs the extra `anndata`.

    Parameters
    ----------
    path : Path
        The .h5mu file.
    as_table : bool, default False
        Whether to return only the shared table of samples, as `gf.read_table` asks.
    layer : str, optional
        One modality, such as "rna", or one of its layers, such as "rna/counts". By default `X` is read of each.

    Returns
    -------
    dict of str to Reading, Reading or pyarrow.Table
        Each modality under its name, or the one that `layer` names, with the shared `obs` and its own.
    """
    with opened(path, "Reading an .h5mu file") as file:
        if "mod" not in file:
            raise gf.GenoframeError("It is an HDF5 file, but not MuData. If it is AnnData, give --format anndata.")
        obs = read_element(file["obs"])
        no_values = SimpleNamespace(X=np.empty((len(obs), 0)), layers={}, obs=obs, var=obs.iloc[:0, :0])
        shared = from_anndata(no_values).samples
        if as_table:
            return shared
        listed = [name for name in map(str, file["mod"].attrs.get("mod-order", ())) if name in file["mod"]]
        names = list(dict.fromkeys([*listed, *file["mod"]]))
        chosen, inner = split_layer(layer, names)
        if chosen is None and file.attrs.get("axis", 0) != 0:
            raise gf.GenoframeError(
                f"Its parts ({gf.listing(names)}) share their features, so they are not different assays. "
                "Choose one with --layer."
            )
        readings = {name: read_group(file["mod"][name], inner) for name in ([chosen] if chosen else names)}
    parts = by_patient(readings, shared, {}, chosen, [])
    return parts if chosen is None else parts[chosen]
