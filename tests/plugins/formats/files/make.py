"""Writes the invented HDF5 files in this folder with the formats' own libraries, biom-format and mudata."""

import anndata
import biom
import h5py
import mudata
import numpy as np
import pandas as pd
from scipy import sparse

lineages = [["k__Bacteria", "p__Firmicutes", "g__Blautia"], ["k__Bacteria", "p__"], ["Unassigned"]]
table = biom.Table(
    np.array([[5, 0], [0, 7], [1, 30]]),
    ["t1", "t2", "t3"],
    ["007", "b"],
    [{"taxonomy": lineage} for lineage in lineages],
    [{"site": "gut", "mg/l": "1.5"}, {"site": "skin", "mg/l": "NA"}],
    type="OTU table",
)
with h5py.File("table.biom", "w") as file:
    table.to_hdf5(file, "make.py", compress=False)

rna = anndata.AnnData(
    sparse.csr_matrix([[1.5, 0], [3.5, 4.5], [0, 6.5]]),
    pd.DataFrame({"batch": [1, 1, 2]}, ["p1", "p2", "p3"]),
    pd.DataFrame({"gene_name": ["TP53", "MYC"]}, ["g1", "g2"]),
    layers={"counts": np.array([[3, 0], [7, 9], [0, 13]])},
)
protein = anndata.AnnData(
    np.array([[10.5], [np.nan]]), pd.DataFrame({"batch": [7, 8]}, ["p4", "p1"]), pd.DataFrame(index=["P1"])
)
with mudata.set_options(pull_on_update=False):
    both = mudata.MuData({"rna": rna, "protein": protein})
    both.obs["response"] = pd.Series({"p1": "yes", "p2": "no", "p3": "yes", "p4": "no"}, dtype="category")
    both.write("both.h5mu")
