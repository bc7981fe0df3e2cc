import os
import subprocess
import sys
import zipfile

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import genoframe as gf
from genoframe.io import limits


def frame(*ids):
    return {"sample_id": list(ids), "A": [5.5] * len(ids), "B": [7.5] * len(ids)}


def test_barcodes_join_their_patients():
    ids = "TCGA-AA-0001-01A-11R", "TCGA.AA.0001.11A", "TCGA-AA-0002-01"
    data = gf.read(frame(*ids), {"case": ["TCGA-AA-0002", "TCGA-AA-0001"], "stage": [2, 1]})
    assert data.column("stage").to_pylist() == [1, 1, 2]
    assert data.column("patient").to_pylist() == ["TCGA-AA-0001", "TCGA-AA-0001", "TCGA-AA-0002"]
    assert data.column("sample_type").to_pylist() == ["01", "11", "01"]


def test_patients_join_through_the_sheet_of_samples(tmp_path):
    (patients := tmp_path / "p.txt").write_text(
        "#Who\tAge\n#Who\tAge\n#STRING\tNUMBER\n#1\t1\nPATIENT_ID\tAGE\nP1\t60\n"
    )
    data = gf.read(frame("P1-a", "P1-b"), [patients, {"PATIENT_ID": ["P1", "P1"], "SAMPLE_ID": ["P1-a", "P1-b"]}])
    assert data.column("AGE").to_pylist() == [60, 60]
    with pytest.raises(gf.GenoframeError, match="beginnings"):
        gf.read(frame("P1-a", "P1-b"), patients)


def test_repeated_rows_keep_what_they_agree_on():
    sheet = {"id": list("aabb"), "status": ["dead", "'--", "alive", "alive"], "therapy": ["x", "y", "x", "y"]}
    assert gf.read(frame("a", "b"), sheet).samples.to_pydict() == {"sample_id": ["a", "b"], "status": ["dead", "alive"]}
    with pytest.raises(gf.GenoframeError, match="differ in therapy"):
        gf.read(frame("a", "b"), sheet, target="therapy")


def test_symbols_with_entrez_ids_meet_symbols():
    piped = gf.read({"sample_id": ["s"], "A|1": [5.5], "?|2": [6.5], "B|3": [7.5]})
    assert gf.common_with(piped, gf.read(frame("t"))).feature_ids == ["A", "B"]


@pytest.mark.parametrize("index", [pd.Index([7, 3, 9]), pd.RangeIndex(1, 4), pd.RangeIndex(3, name="animal")])
def test_a_pandas_index_in_parquet_names_the_samples(tmp_path, index):
    pd.DataFrame({"A": [5.5, 6, 7], "B": [1.5, 2, 3]}, index).to_parquet(tmp_path / "a.parquet")
    data = gf.read(tmp_path / "a.parquet", orientation="samples-in-rows")
    assert (data.sample_ids, data.feature_ids) == (list(map(str, index)), ["A", "B"])


def test_anndata_with_raw_counts_and_gaps_in_a_flag(tmp_path):
    data = gf.Dataset([[5.0, 7], [6, 9]], {"sample_id": ["a", "b"], "flag": [True, None]}).to_anndata()
    data.raw = data
    data[:, :1].copy().write_h5ad(tmp_path / "a.h5ad")
    for source in (tmp_path / "a.h5ad", anndata.read_h5ad(tmp_path / "a.h5ad")):
        assert gf.read(source, layer="raw").X.tolist() == [[5, 7], [6, 9]]
        assert gf.read(source).column("flag").to_pylist() == [True, None]


def test_merged_cells_true_numbers_and_a_stray_cell(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "label", "dose"], ["a", "x", 1.234], ["b", None, "2,5"], [], ["end"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "a.xlsx")
    for decimal in (",", None):
        table = gf.read_table(tmp_path / "a.xlsx", decimal=decimal)
        assert table.to_pydict() == {"id": ["a", "b"], "label": ["x", "x"], "dose": [1.234, 2.5]}
    book.active["C900000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(gf.GenoframeError, match="stray cells"):
        gf.read_table(tmp_path / "a.xlsx")


def test_the_layout_can_be_stated(tmp_path):
    (tmp_path / "a.txt").write_text("x:y:z\ngene:\u816b\u760d:b\nA:5.5:#REF!\n", "shift_jis")
    data = gf.read(tmp_path / "a.txt", delimiter=":", header_row=2, encoding="shift_jis")
    assert data.sample_ids == ["\u816b\u760d", "b"]
    np.testing.assert_array_equal(data.X, [[5.5], [np.nan]])
    data.save(tmp_path / "a.parquet")
    with pytest.raises(gf.GenoframeError, match="takes no --delimiter"):
        gf.read(tmp_path / "a.parquet", delimiter=":")


def test_output_that_is_not_utf8(tmp_path):
    (tmp_path / "a.csv").write_text("sample_id,label,A\ns,ER\N{GREEK SMALL LETTER ALPHA},5.5\n", "utf-8")
    command = [sys.executable, "-m", "genoframe", "inspect", tmp_path / "a.csv"]
    assert b"ER?" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})


@pytest.mark.parametrize("limit", ["0::/job/step", "4:memory:/job/step", "slurm"])
def test_a_container_or_a_job_limits_the_size(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    if limit == "slurm":
        monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    else:
        (tmp_path / "own").write_text(limit)
        file = tmp_path / ("memory/job/memory.limit_in_bytes" if "memory" in limit else "job/memory.max")
        file.parent.mkdir(parents=True)
        file.write_text(str(100 << 20))
    limits.check_size(1000, 20_000, 4)
    with pytest.raises(gf.GenoframeError, match=r"limit of 0\.1 GB"):
        limits.check_size(1000, 30_000, 4)


def test_small_files_that_stand_for_much_are_refused(tmp_path):
    column = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["a" * 10_000])
    pq.write_table(pa.table({"sample_id": column}), tmp_path / "a.parquet", store_schema=False)
    with pytest.raises(gf.GenoframeError, match="unpacks"):
        gf.read(tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "a.gfm", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", "[" + "[]," * 2_000_000 + "[]]")
    with pytest.raises(gf.GenoframeError, match="lists and objects"):
        gf.load(tmp_path / "a.gfm")


def test_a_normal_sample_does_not_get_its_tumours_row():
    sheet = {"patient_id": ["TCGA-AA-0001"], "sample": ["TCGA-AA-0001-01"], "label": ["tumour"]}
    assert gf.read(frame("TCGA-AA-0001-01A", "TCGA-AA-0001-11A"), sheet).column("label").to_pylist() == ["tumour", None]


def test_row_numbers_beside_numbered_samples_are_ambiguous(tmp_path):
    (tmp_path / "s.csv").write_text('"","cow","y"\n"2",1,10\n"1",2,20\n')
    with pytest.raises(gf.GenoframeError, match="--sheet-id cow"):
        gf.read(frame("1", "2"), tmp_path / "s.csv")
