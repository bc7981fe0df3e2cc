"""AnnData's .h5ad files: HDF5 with the matrix `X`, other `layers`, and the tables `obs` and `var`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import genoframe as gf
from genoframe.io import Reading, check_size, from_anndata


def read_h5ad(path: Path, layer: str | None = None) -> Reading:
    """Read an AnnData file (.h5ad), which needs the extra `anndata`.

    Observations are the samples, and variables the features. Only the chosen matrix is loaded, and a sparse one is made
    dense.

    Parameters
    ----------
    path : Path
        The .h5ad file.
    layer : str, optional
        A layer to read in place of `X`, or "raw".

    Returns
    -------
    Reading
        The matrix, with `obs` as the sample table and `var` as the feature table.
    """
    with opened(path, "Reading an .h5ad file") as file:
        for group, reader in (("mod", "mudata"), ("observation", "biom")):
            if group in file:
                raise gf.GenoframeError(f"It is an HDF5 file, but not AnnData. Give --format {reader}.")
        if "obs" not in file or "var" not in file:
            raise gf.GenoframeError(
                "It is an HDF5 file, but not AnnData. From 10x, give the folder of matrix.mtx; from kallisto, "
                "abundance.tsv; save any other with AnnData's write_h5ad."
            )
        return read_group(file, layer)


@contextmanager
def opened(path: Path, purpose: str) -> Iterator[Any]:
    """The HDF5 file, within which `read_element` and `read_group` can be used."""
    gf.import_extra("anndata", "anndata", purpose)
    h5py = gf.import_extra("h5py", "anndata", purpose)
    with h5py.File(path) as file, warnings.catch_warnings():
        # anndata warns of old layouts, which it reads all the same.
        warnings.simplefilter("ignore")
        yield file


def read_element(element: Any) -> Any:
    """A matrix or a table of an open file, as anndata decodes it."""
    from anndata.io import read_elem

    return read_elem(element)


def read_group(group: Any, layer: str | None) -> Reading:
    """The AnnData object that a file or one of its groups holds."""
    # Only the chosen matrix is read: embeddings and the other layers can be far larger.
    layers = dict.fromkeys(group.get("layers", ()))
    is_raw = layer == "raw" and layer not in layers and "raw/X" in group
    if "raw/X" in group:
        layers["raw"] = None
    if is_raw:
        stored = group.get("raw/X")
    elif layer is None:
        stored = group.get("X")
    else:
        stored = group.get(f"layers/{layer}")
    matrix = None
    if stored is not None:
        n_samples, n_features = map(int, stored.shape if hasattr(stored, "shape") else stored.attrs["shape"])
        check_size(n_samples, n_features, 4)
        matrix = read_element(stored)
    obs = read_element(group["obs"])
    var = read_element(group["raw/var" if is_raw else "var"])
    return from_anndata(SimpleNamespace(X=matrix, layers=dict.fromkeys(layers, matrix), obs=obs, var=var), layer)
