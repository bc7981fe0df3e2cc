import sys

import anndata
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import genoframe as gf

GCT = "#1.2\n2\t3\nName\tDescription\ta\tb\tc\ng1\tfirst\t1.5\t\t3\ng2\t\t4\t5\t6\n"
GCT_13 = (
    "#1.3\n2\t3\t1\t1\nid\tpr_gene_symbol\ta\tb\tc\ndose\tna\t1\t-666\t3\ng1\tTP53\t1.5\tNaN\t3\ng2\t-666\t4\t5\t6\n"
)
GEO = (
    '!Series_title\t"A "quoted" study"\n\n!Sample_title\t"one"\t"two"\t"three"\n!Sample_geo_accession\t"a"\t"b"\t"c"\n'
    '!Sample_characteristics_ch1\t"age: 40"\t"er: +"\t"age: 60"\n!Sample_characteristics_ch1\t"er: -"\t""\t"er: +"\n'
    '!series_matrix_table_begin\n"ID_REF"\t"a"\t"b"\t"c"\n"g1"\t1.5\tnull\t3\n"g2"\t4\t5\t6\n!series_matrix_table_end\n'
)
VALUES = np.array([[1.5, 4], [np.nan, 5], [3, 6]], np.float32)
TEXT_FILES = {"a.gct": GCT, "b.gct": GCT_13, "a_series_matrix.txt": GEO, "renamed.txt": GEO}


def write(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def assert_values(data):
    assert (data.sample_ids, data.feature_ids) == (["a", "b", "c"], ["g1", "g2"])
    np.testing.assert_array_equal(data.X, VALUES)


@pytest.mark.parametrize("name", TEXT_FILES)
def test_values(tmp_path, name):
    assert_values(gf.read(write(tmp_path, name, TEXT_FILES[name])))


def test_gct_13_describes_samples_and_features(tmp_path):
    data = gf.read(write(tmp_path, "a.gct", GCT_13))
    assert data.column("dose").to_pylist() == [1, None, 3]
    assert data.features["symbol"].to_pylist() == ["TP53", None]


def test_geo_characteristics_go_by_key_not_by_line(tmp_path):
    data = gf.read(write(tmp_path, "a_series_matrix.txt", GEO))
    assert data.column("age").to_pylist() == [40, None, 60]
    assert data.column("er").to_pylist() == ["-", "+", "+"]


def test_a_geo_file_with_no_values_serves_as_the_sheet(tmp_path):
    geo = write(tmp_path, "a_series_matrix.txt", GEO.replace('"g1"\t1.5\tnull\t3\n"g2"\t4\t5\t6\n', ""))
    with pytest.raises(gf.GenoframeError, match="3 samples but holds no values"):
        gf.read(geo)
    data = gf.read(write(tmp_path, "counts.tsv", "three\tone\ng1\t5\t9\n"), geo)
    assert data.column("age").to_pylist() == [60, 40]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3 2 1\n# ALL AML\n0 1 0\n", {"label": ["ALL", "AML", "ALL"]}),
        ("3 2 1\n#ALL AML\nAML ALL\nAML\n", {"label": ["AML", "ALL", "AML"]}),
        ("3 2 1\n# ALL AML\nx y x\n", {"label": ["ALL", "AML", "ALL"]}),
        ("#numeric\n#dose\n1 2.5 NA\n\n#age\n4 5 6\n", {"dose": [1, 2.5, None], "age": [4, 5, 6]}),
    ],
)
def test_cls(tmp_path, text, expected):
    data = gf.read(write(tmp_path, "a.gct", GCT), write(tmp_path, "a.cls", text))
    assert data.samples.drop_columns("sample_id").to_pydict() == expected


def test_a_cls_of_another_study_is_refused(tmp_path):
    with pytest.raises(gf.GenoframeError, match=r"a\.cls: It describes 2 samples, but the data has 3"):
        gf.read(write(tmp_path, "a.gct", GCT), write(tmp_path, "a.cls", "2 2 1\n# x y\n0 1\n"))


def test_gmt(tmp_path):
    sets = gf.read_table(write(tmp_path, "sets.txt", "one\tabout\tA\tB\tA\t\t\r\n\ntwo\t\tC \n"), format="gmt")
    assert sets.to_pydict() == {"name": ["one", "two"], "description": ["about", ""], "members": [["A", "B"], ["C"]]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gct", GCT[: GCT.index("g2")], "promises 2 features, but there are 1"),
        ("a.gct", GCT.replace("2\t3", "2\t4", 1), "promises 4 samples"),
        ("a.gct", GCT.replace("2\t3", "900000000\t3", 1), "over the limit"),
        ("a.gct", GCT.replace("\t5\t", "\tfive\t"), "Line 5 has 'five' in the column 'b'"),
        ("a.gct", "gene\ta\ng\t1\n", "--format csv"),
        ("a_series_matrix.txt", GEO[: GEO.index('"g2"')], "cut short"),
        ("a.cls", "3 2 1\n# x y\n0 1\n", "promises 3 samples"),
        ("a.gmt", "one,about,A,B\n", "Line 1 is not a gene set"),
        *((f"a.{ending}", "gene,a\ng,1\n", "cannot be read as") for ending in ("parquet", "arrow", "xlsx", "h5ad")),
    ],
)
def test_bad_files(tmp_path, name, text, message):
    with pytest.raises(gf.GenoframeError, match=message):
        (gf.read_table if name.endswith(("cls", "gmt")) else gf.read)(write(tmp_path, name, text))


DAMAGEABLE = {
    **TEXT_FILES,
    "a.csv": 'gene,a,b\n"g1",1.5,2\ng2,3,NA\n',
    "a.raw": "FID IID PAT MAT SEX PHENOTYPE r_A s_G\nf a 0 0 1 2 0 NA\nf b 0 0 2 1 2 1\n",
    "a.cls": "3 2 1\n# x y\n0 1 0\n",
    "b.cls": "#numeric\n#x\n1 2\n",
    "a.gmt": "one\tabout\tA\tB\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DAMAGEABLE)
@given(place=st.floats(0, 1), removed=st.sampled_from([0, 1, 5, 999]), inserted=st.text('\t\n ,"#x0-.', max_size=3))
def test_damage_is_read_or_explained_but_never_breaks_a_parser(tmp_path_factory, name, place, removed, inserted):
    text = DAMAGEABLE[name]
    start = int(place * len(text))
    path = write(tmp_path_factory.getbasetemp(), name, text[:start] + inserted + text[start + removed :])
    message = str(path)
    try:
        (gf.read_table if name.endswith(("cls", "gmt")) else gf.read)(path)
    except gf.GenoframeError as error:
        message = str(error)
    assert message.startswith(str(path))
    assert "cannot be read as" not in message
    assert "\n" not in message


@pytest.mark.parametrize("form", ["parquet", "file", "stream"])
def test_a_table_with_a_column_per_gene(tmp_path, form):
    table = pa.table({"g1": pa.array([1.5, None, 3], pa.float32()), "sample_id": ["a", "b", "c"], "g2": [4, 5, 6]})
    path = tmp_path / ("a.parquet" if form == "parquet" else "a.arrow")
    writers = {"parquet": pq.ParquetWriter, "file": pa.ipc.new_file, "stream": pa.ipc.new_stream}
    with writers[form](str(path), table.schema) as writer:
        writer.write_table(table)
    assert_values(gf.read(path))


@pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_matrix])
def test_h5ad(tmp_path, store):
    cells = anndata.AnnData(store(VALUES), layers={"doubled": store(2 * VALUES)})
    cells.obs_names, cells.var_names = ["a", "b", "c"], ["g1", "g2"]
    cells.obs["label"] = ["x", "y", "x"]
    cells.write_h5ad(path := tmp_path / "a.h5ad")
    assert_values(data := gf.read(path))
    assert data.column("label").to_pylist() == ["x", "y", "x"]
    np.testing.assert_array_equal(gf.read(path, layer="doubled").X, 2 * VALUES)
    with pytest.raises(gf.GenoframeError, match="Did you mean 'doubled'"):
        gf.read(path, layer="double")


def test_an_h5ad_that_claims_too_much_is_refused(tmp_path):
    anndata.AnnData(scipy.sparse.csr_matrix(VALUES)).write_h5ad(path := tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file["X"].attrs["shape"] = (10**6, 10**6)
    with pytest.raises(gf.GenoframeError, match="over the limit"):
        gf.read(path)


@pytest.mark.parametrize(("module", "name", "extra"), [("anndata", "a.h5ad", "anndata"), ("cyvcf2", "a.vcf", "vcf")])
def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(gf.GenoframeError, match=rf'pip install "genoframe\[{extra}\]"'):
        gf.read(write(tmp_path, name, "x"))
