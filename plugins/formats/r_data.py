"""R's .rds files, which hold one object, and its .RData or .rda files, which hold any number under their names."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Grid, Reading, check_table_size

from .bioconductor import is_experiment, read_experiment, sample_table
from .r_objects import RObject, parse, texts_of


def read_r_data(
    path: Path, as_table: bool = False, layer: str | None = None
) -> Grid | pa.Table | Reading | dict[str, Reading]:
    """Read a table or a Bioconductor object that R saved (.rds, .RData or .rda), which needs the extra `r`.

    A SummarizedExperiment, an ExpressionSet, a phyloseq object or anything that inherits from one comes with its tables
    of samples and features. A MultiAssayExperiment gives each of its experiments, with the samples named by patient. A
    matrix, dense or sparse, or a data frame may be an item of a list, such as edgeR's DGEList. Among several tables,
    the one of numbers is the data and the other is the sheet.

    Parameters
    ----------
    path : Path
        The file.
    as_table : bool, default False
        Whether to return the table as a sheet, as `gf.read_table` asks.
    layer : str, optional
        The object, experiment or matrix to read, such as "counts", or "y$counts" within `y`. By default it is a
        container's first matrix, or `exprs`.

    Returns
    -------
    Grid, pyarrow.Table, Reading or dict of str to Reading
        A table, whose ids and orientation the core settles; a container's content; or that of each experiment.
    """
    content = parse(path)
    objects = dict(_objects("", content))
    if not objects:
        raise gf.GenoframeError(
            "It holds no matrix with names, data frame, SummarizedExperiment, ExpressionSet or MultiAssayExperiment. "
            "In R, take the matrix out of the object, and save that with saveRDS."
        )
    name, inner = _choose(objects, layer, as_table)
    item = objects[name]
    if is_experiment(item):
        return sample_table(item) if as_table else read_experiment(item, inner)
    check_table_size(item.shape[0], item.shape[1], 8)
    rows, columns = item.names(0), item.names(1)
    if not item.is_matrix_of_numbers or as_table:
        return _as_table(item)
    values = np.empty((item.shape[0], item.shape[1] + 1))
    values[:, 1:] = item.matrix()
    if not rows:
        return pa.table(list(values.T[1:]), names=[name or "" for name in columns])
    header = [name or "" for name in columns] or [str(j) for j in range(item.shape[1])]
    return Grid(["", *header], values, {0: pa.array([name or "" for name in rows])}, decimal=".")


def _objects(name: str, item: RObject) -> Iterator[tuple[str, RObject]]:
    """The containers and tables, also those within named lists."""
    is_table = item.is_frame or item.is_matrix_of_numbers or (item.type == "STR" and len(item.shape) == 2)
    if is_experiment(item) or (is_table and (item.names(1) or item.names(0))):
        yield name, item
    elif item.type != "ENV":
        for key, inner in item.items():
            if key:
                yield from _objects(f"{name}${key}" if name else key, inner)


def _choose(objects: dict[str, RObject], layer: str | None, as_table: bool) -> tuple[str, str | None]:
    """The object to read, and the layer within it."""
    containers = [name for name, item in objects.items() if is_experiment(item)]
    if layer is not None:
        if layer in objects:
            return layer, None
        for name in containers:
            if name and layer.startswith((f"{name}$", f"{name}/")):
                return name, layer[len(name) + 1 :]
        if len(containers) == 1:
            return containers[0], layer
        raise gf.GenoframeError(f"It has no table '{layer}'. {gf.suggest(layer, objects)}")
    # Beside its sample sheet, the data is the one container or table of numbers.
    fitting = [name for name, item in objects.items() if (name in containers or _holds_measurements(item)) != as_table]
    names = fitting or list(objects)
    if len(names) > 1:
        remedy = "Save the sheet alone, with saveRDS" if as_table else "Choose one with --layer"
        raise gf.GenoframeError(f"It holds several tables: {gf.listing(names, 10)}. {remedy}.")
    return names[0], None


def _holds_measurements(table: RObject) -> bool:
    """Whether a table is a matrix of numbers, or a data frame with enough columns of them to be the data."""
    if not table.is_frame:
        return table.is_matrix_of_numbers
    numeric = [item.type in ("REAL", "INT") and not item.classes for _, item in table.items()]
    return sum(numeric) >= max(0.8 * len(numeric), 5)


def _as_table(item: RObject) -> pa.Table:
    """The columns, after the row names if those are ids."""
    columns, rows = item.columns(), item.names(0)
    if not columns:
        raise gf.GenoframeError("Its table has no columns of numbers or text. Check that it is the right file.")
    if not rows or item.slot("row.names").type == "INT":
        # Such row names are numbers of rows, unless they are all the ids that there are.
        heading, first = columns[0]
        is_number = pa.types.is_integer(first.type) or pa.types.is_floating(first.type)
        if re.fullmatch(r"(?i)entrez\w*|\w*id", heading):
            columns[0], rows = (heading, pa.array(texts_of(first), pa.string())), []
        elif not is_number or rows == [str(number + 1) for number in range(len(rows))]:
            rows = []
    if rows:
        columns.insert(0, ("", pa.array(rows, pa.string())))
    return pa.table([cells for _, cells in columns], names=[name for name, _ in columns])
