"""Bioconductor's objects and MuData, on the files that files/make.R and files/make.py write."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import genoframe as gf
from genoframe.io import run_reader

FILES = Path(__file__).parent / "files"
NAN = np.nan
COUNTS = np.array([[10, 11, 12], [13, 14, 15], [16, 17, 18], [19, 20, NAN]])
WHOLE = np.nan_to_num(COUNTS)
ABOUT = {
    "arm": ["late", "early", None, "late"],
    "stage": ["3", "1", "2", "1"],
    "age": [61, None, 47, 55],
    "dose": [0.5, None, None, 2],
    "smoker": [True, None, False, True],
    "seen": ["2020-02-29", None, "1969-12-31", "2021-01-01"],
    "drawn": ["2020-06-01 00:30:00", None, None, None],
    "site": ["Tromsø", "Göteborg", None, "Oslo"],
    "code": ["7", None, "9", "10"],
    "rank": [4, 3, 2, 1],
}


@pytest.mark.parametrize(
    ("name", "layer", "X"),
    [
        ("summarized.rds", None, COUNTS),
        ("summarized.rds", "halves", COUNTS / 2),
        ("deseq.rds", None, WHOLE),
        ("single_cell.rds", None, WHOLE),
        ("derived.rds", None, WHOLE),
        ("eset.rda", None, WHOLE),
        ("eset.rda", "calls", WHOLE * 2),
        ("two.rda", "eset", WHOLE),
        ("two.rda", "summarized$halves", COUNTS / 2),
    ],
)
def test_a_container_gives_its_matrix_and_both_tables(name, layer, X):
    data = gf.read(FILES / name, layer=layer)
    # Arithmetic on R's own NA would warn.
    np.testing.assert_array_equal(data.X * 1.0, X)
    assert (data.sample_ids, data.feature_ids) == (list("abcd"), ["g1", "g2", "g3"])
    assert data.samples.select(list(ABOUT)).to_pydict() == ABOUT
    assert data.features["symbol"].to_pylist() == ["TP53", None, "MYC"]


def test_runs_are_expanded_and_nested_columns_flattened():
    samples = gf.read(FILES / "summarized.rds").samples.drop_columns(["sample_id", *ABOUT])
    assert samples.to_pydict() == {
        "plate": ["p1", "p1", "p2", "p2"],
        "os.time": [5, 6, 7, 8],
        "os.status": [1, 0, 1, 0],
        "reads": [5_000_000_000, None, 1, 2],
    }


def test_ranges_place_the_features():
    features = gf.read(FILES / "deseq.rds").features.select(["chromosome", "start", "end"])
    assert features.to_pydict() == {"chromosome": ["chr1", "chr1", "chrX"], "start": [5, 50, 500], "end": [14, 59, 509]}


def test_a_container_with_no_names():
    data = gf.read(FILES / "nameless.rds")
    assert (data.sample_ids, data.feature_ids) == (list("4321"), ["feature_1", "feature_2", "feature_3"])


def test_phyloseq_with_taxa_in_columns():
    data = gf.read(FILES / "phyloseq.rds")
    assert (data.assay, data.X.tolist(), data.column("arm").to_pylist()) == ("microbiome", WHOLE.tolist(), ABOUT["arm"])
    assert data.features["taxonomy"].to_pylist()[1:] == ["k__Bacteria; p__Firmicutes; g__Dorea", "k__Bacteria"]


def test_a_plain_matrix_and_its_sheet():
    data = gf.read(FILES / "tables.rda", FILES / "tables.rda")
    np.testing.assert_array_equal(data.X, COUNTS)
    assert data.samples.select(list(ABOUT)).to_pydict() == ABOUT


@pytest.mark.parametrize("layer", ["counts", "triplets"])
def test_a_sparse_matrix_with_a_container_as_its_sheet(layer):
    data = gf.read(FILES / "sparse.rds", FILES / "eset.rda", layer=layer)
    assert (data.X.tolist(), data.column("age").to_pylist()) == (WHOLE.tolist(), ABOUT["age"])


def test_experiments_are_named_by_patient():
    parts = run_reader(FILES / "multi.rds")
    assert {name: part.samples.to_pydict() for name, part in parts.items()} == {
        "rna": {
            "sample_id": ["p4", "p3", "p2", "p1"],
            "response": ["no", "yes", "no", "yes"],
            "rna:batch": [1, 1, 2, 2],
        },
        "protein": {"sample_id": ["p5", "p1"], "response": ["no", "yes"], "protein:batch": [7, 8]},
        "scores": {"sample_id": ["p2", "p1"], "response": ["no", "yes"]},
    }
    assert [part.X.tolist() for part in parts.values()] == [WHOLE.tolist(), [[1.5, 2.5], [3.5, 4.5]], [[0.25], [0.75]]]
    assert "Left out the experiment 'calls'" in parts["rna"].notes[0]


def test_one_experiment_and_the_table_of_patients():
    data = gf.read(FILES / "multi.rds", layer="rna/halves")
    assert (data.sample_ids, data.X.tolist()) == (["p4", "p3", "p2", "p1"], (WHOLE / 2).tolist())
    assert gf.read_table(FILES / "multi.rds")["response"].to_pylist() == ["yes", "no", "yes", "no", "no"]


def test_samples_of_one_patient_stay_apart():
    data = gf.read(FILES / "replicates.rds", layer="rna")
    assert (data.sample_ids, data.column("patient").to_pylist()) == (list("abcd"), ["p4", "p3", "p1", "p1"])
    assert data.column("response").to_pylist() == ["no", "yes", "yes", "yes"]


def test_modalities_share_their_table():
    parts = run_reader(FILES / "both.h5mu")
    assert {name: part.samples.to_pydict() for name, part in parts.items()} == {
        "rna": {"sample_id": ["p1", "p2", "p3"], "response": ["yes", "no", "yes"], "rna:batch": [1, 1, 2]},
        "protein": {"sample_id": ["p4", "p1"], "response": ["no", "yes"], "protein:batch": [7, 8]},
    }
    assert list(parts) == ["rna", "protein"]
    assert parts["rna"].X.tolist() == [[1.5, 0], [3.5, 4.5], [0, 6.5]]
    np.testing.assert_array_equal(parts["protein"].X, [[10.5], [NAN]])
    data = gf.read(FILES / "both.h5mu", layer="rna/counts")
    assert (data.X.tolist(), data.features["symbol"].to_pylist()) == ([[3, 0], [7, 9], [0, 13]], ["TP53", "MYC"])
    assert gf.read_table(FILES / "both.h5mu").shape == (4, 2)


@pytest.mark.parametrize(("values", "assay"), [([0, 1], "generic"), ([-1, 2], "generic"), ([0, 2], "genotypes")])
def test_mutations_and_copy_number_are_not_genotypes(tmp_path, values, assay):
    with h5py.File(path := shutil.copy(FILES / "both.h5mu", tmp_path), "a") as file:
        file["mod/protein/X"][:, 0] = values
    data = gf.read(path, layer="protein")
    assert (data.assay, data.X[:, 0].tolist()) == (assay, values)


def test_cohorts_in_mudata_are_not_taken_for_assays(tmp_path):
    with h5py.File(path := shutil.copy(FILES / "both.h5mu", tmp_path), "a") as file:
        file.attrs["axis"] = 1
    with pytest.raises(gf.GenoframeError, match="share their features"):
        run_reader(path)


@pytest.mark.parametrize(
    ("name", "layer", "message"),
    [
        ("two.rda", None, "several tables: eset, summarized. Choose one with --layer"),
        ("summarized.rds", "half", "no matrix 'half'.*halves"),
        ("channels.rds", None, "raw channels: Meth, Unmeth"),
        ("raw_bytes.rds", None, r"metadata\(x\) <- list\(\)"),
        ("multi.rds", "calls", "not a matrix of numbers"),
        ("multi.rds", "rnaseq", "no assay 'rnaseq'"),
        ("replicates.rds", None, "'rna' has several samples of 1 patient: p1"),
        ("both.h5mu", "rna/tpm", "no layer 'tpm'"),
    ],
)
def test_what_is_unclear_is_refused(name, layer, message):
    with pytest.raises(gf.GenoframeError, match=message):
        run_reader(FILES / name, layer=layer)


# In R, with m the matrix and s the samples: sum(m * outer(1:nrow(m), sqrt(1:ncol(m)))), ncol(s) and table(s[[column]]).
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "checksum", "n_columns", "column", "counts"),
    [
        ("ICB_small_Hugo.rda", (27, 1801), 307866468.361, 48, "response", {"NR": 13, "R": 14}),
        ("ICB_small_Van_Allen.rda", (42, 1761), 383528036.556, 69, "response", {"NR": 30, "R": 9, None: 3}),
        ("GSE2630_eset.rda", (16, 12_982), 38464790184.3, 59, "recurrence_status", {"norecurrence": 10}),
        ("MethylationDataExample55.rda", (16, 27_578), 4984264036.78, 0, "sample_id", {"GSM946048": 1}),
    ],
)
def test_values_agree_with_r(shared_data, name, shape, checksum, n_columns, column, counts):
    data = gf.read(shared_data / "formats" / name)
    assert (data.shape, data.samples.num_columns) == (shape, n_columns + 1)
    weights = np.outer(np.sqrt(np.arange(1, shape[0] + 1)), np.arange(1, shape[1] + 1))
    assert np.nansum(data.X * weights) == pytest.approx(checksum, rel=1e-10)
    assert {label: data.column(column).to_pylist().count(label) for label in counts} == counts


@pytest.mark.slow
def test_the_methylation_example_joins_its_sheet(shared_data):
    folder = shared_data / "formats"
    data = gf.read(folder / "MethylationDataExample55.rda", folder / "SampleAnnotationExample55.csv")
    assert (data.column("Age").to_pylist()[:3], data.column("Age").null_count) == ([60, 39, 28], 0)
