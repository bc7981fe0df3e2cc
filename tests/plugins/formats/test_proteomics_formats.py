import numpy as np
import pandas as pd
import pytest

import genoframe as gf
from genoframe.io import choose_reader
from genoframe_plugins.formats import arrow_csv, matrices

NAN = np.nan
VALUES = [[10.5, NAN], [30.5, 40.5]]


def write(path, text, encoding="utf-8"):
    path.write_text(text.replace(" ", "\t").replace("~", " ").replace("¶", "\n"), encoding)
    return path


def check(data, features=("P1;P2", "P3"), X=VALUES, samples=("a", "b")):
    assert (data.sample_ids, data.feature_ids, data.assay) == (list(samples), list(features), "proteomics")
    np.testing.assert_array_equal(data.X, X)


WIDE = {
    "pg_matrix": "Protein.Group Genes N.Sequences N.Later D:\\raw\\a.raw /runs/b.mzML.dia¶"
    "P1;P2 A;B 3 1 10.5 30.5¶P3 C 4 1  40.5¶Cont_P9 KRT1 4 1 7 7¶",
    "renamed pg_matrix": "Protein.Group Genes N.Sequences a b¶P1;P2 A;B 3 10.5 30.5¶P3 C 4 0 40.5¶",
    "combined_protein": "Protein Protein~ID Gene Combined~Spectral~Count a~Spectral~Count b~Spectral~Count "
    "a~Intensity b~Intensity a~MaxLFQ~Intensity b~MaxLFQ~Intensity Indistinguishable~Proteins¶"
    "sp|P1|X P1 A;B 9 4 5 1 1 10.5 30.5 sp|P2|Y¶sp|P3|X P3 C 9 4 5 1 1 0.0 40.5¶contam_sp|P9|X P9 K 9 4 5 1 1 7 7 ¶",
    "combined_protein without MaxLFQ": "Protein Protein~ID Gene a~Intensity b~Intensity a~MaxLFQ~Intensity "
    "b~MaxLFQ~Intensity¶sp|P1|X P1 A;B 10.5 30.5 0.0 0.0¶sp|P3|X P3 C 0 40.5 0.0 0.0¶",
    "TMT": "Index NumberPSM Gene MaxPepProb ReferenceIntensity a b RefInt_plex1¶"
    "P1 3 A;B 1 20 10.5 30.5 20¶P3 3 C 1 20 NA 40.5 20¶",
    "pivot": "PG.ProteinGroups PG.Genes PG.Qvalue [1]~a.raw.PG.RunEvidenceCount [2]~b.d.PG.RunEvidenceCount "
    "[1]~a.raw.PG.Quantity [2]~b.d.PG.Quantity¶P1;P2 A;B 0 3 3 10,5 30,5¶P3 C 0 0 3 Filtered 40,5¶",
    "pivot from R": "PG.ProteinGroups PG.Genes X.1..a.htrms.PG.Quantity X.2..b.wiff.PG.Quantity¶"
    "P1;P2 A;B 10.5 30.5¶P3 C NaN 40.5¶",
    "pivot of peptides": "PG.ProteinGroups PG.Genes PEP.GroupingKey [1]~a.PG.Quantity [2]~b.PG.Quantity¶"
    + "P1;P2 A;B AK 10.5 30.5¶" * 12
    + "P3 C CK NaN Filtered¶P3 C DK NaN 40.5¶",
    "pg_matrix with remarks": "Protein.Group Genes a b Remarks¶P1;P2 A;B 10.5 30.5 checked¶P3 C 0 40.5 ¶",
    "renamed pivot": "PG.ProteinAccessions PG.Genes PG.Cscore a b¶P1;P2 A;B 9 10.5 30.5¶P3 C 9 NaN 40.5¶",
    "proteinGroups": "Protein~IDs Gene~names Peptides LFQ~intensity~a LFQ~intensity~b Reverse id Sites¶"
    "P1;P2 A;B 3 10.5 30.5  0¶P3 C 3 0 40.5  1 7¶P9 K 3 7 7 + 2¶",
}


@pytest.mark.parametrize(("name", "encoding"), [("a.tsv", "utf-8"), ("a.xls", "utf-16")])
@pytest.mark.parametrize("form", WIDE)
def test_a_table_with_a_column_for_each_run(tmp_path, form, name, encoding):
    data = gf.read(write(tmp_path / name, WIDE[form], encoding), {"id": ["b", "a"], "arm": ["x", "y"]})
    is_grouped = form not in ("TMT", "proteinGroups") and "combined" not in form
    check(data, ["P1;P2" if is_grouped else "P1", "P3"])
    assert (data.features["symbol"].to_pylist(), data.column("arm").to_pylist()) == (["A;B", "C"], ["y", "x"])


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("Genes C:\\a.d C:\\b.d¶A 10.5 30.5¶C  40.5¶", ["A", "C"]),
        ("Genes N.Sequences N.Proteotypic.Sequences a b¶A 1 1 10.5 30.5¶C 1 1  40.5¶", ["A", "C"]),
        (
            "Protein.Group Proteotypic Precursor.Charge Precursor.Id a.raw b.raw¶"
            "P1 1 2 AK2 10.5 30.5¶P1 1 3 AK3 0 40.5¶",
            ["AK2", "AK3"],
        ),
        ("Protein.Group a b¶P1;P2 10.5 30.5¶P1 0 40.5¶", ["P1;P2", "P1"]),
    ],
)
def test_every_row_of_a_matrix_stays_a_feature(tmp_path, text, features):
    check(gf.read(write(tmp_path / "a.tsv", text)), features)


def test_the_user_may_name_the_column_of_ids(tmp_path):
    check(gf.read(write(tmp_path / "a.tsv", WIDE["pg_matrix"]), id_column="Genes"), ["A;B", "C"])


def test_a_workbook_is_read_as_its_text_is(tmp_path):
    pd.read_csv(write(tmp_path / "a.tsv", WIDE["pg_matrix"]), sep="\t").to_excel(tmp_path / "a.xlsx", index=False)
    check(gf.read(tmp_path / "a.xlsx"))


@pytest.mark.parametrize("heading", ["Protein.Group", "PG.ProteinGroups"])
def test_a_long_table_of_the_user_stays_one(tmp_path, heading):
    path = write(tmp_path / "a.tsv", f"sample {heading} intensity¶a P1 1.5¶a P2 2.5¶b P1 3.5¶b P2 4.5¶")
    assert choose_reader(path).name == "csv"


def test_zero_is_a_value_among_tmt_ratios_but_not_among_intensities(tmp_path):
    header = "Index NumberPSM ProteinID MaxPepProb ReferenceIntensity a b¶"
    check(gf.read(write(tmp_path / "a.tsv", header + "A 3 P1 1 20 0 -1.5¶")), ["A"], [[0], [-1.5]])
    check(gf.read(write(tmp_path / "a.tsv", header + "A 3 P1 1 9000 0 8000.5¶")), ["A"], [[NAN], [8000.5]])


def test_runs_join_a_sheet_of_paths_and_keep_folders_that_tell_them_apart(tmp_path):
    sheet = {"file": ["E:\\copy\\b.raw", "E:\\copy\\a.raw"], "arm": ["x", "y"]}
    assert gf.read(write(tmp_path / "a.tsv", WIDE["pg_matrix"]), sheet).column("arm").to_pylist() == ["y", "x"]
    path = write(tmp_path / "a.tsv", "Protein.Group /one/a.raw /two/a.raw¶P1 10.5 30.5¶")
    assert gf.read(path).sample_ids == ["/one/a.raw", "/two/a.raw"]


@pytest.mark.parametrize("run", ["D:\\raw\\{}.raw", "/runs/{}.d", "/runs/{}.d/", "{}.mzML.gz", "{}.wiff", "{}.raw.dia"])
def test_a_plain_table_of_runs_joins_a_sheet(tmp_path, run):
    path = write(tmp_path / "a.tsv", f"x {run.format('a')} {run.format('b')}¶P1 10.5 30.5¶")
    assert gf.read(path, {"id": ["b", "a"], "arm": ["x", "y"]}).column("arm").to_pylist() == ["y", "x"]


def diann_report():
    rows = [
        ("a", "P1;P2", "A;B", "AK2", 10.5, 1.5, 0.001, 0.001),
        ("a", "P1;P2", "A;B", "CK2", 10.5, 2.5, 0.001, 0.001),
        ("a", "P3", "C", "DK2", 20.5, 3.5, 0.2, 0.001),
        ("b", "P3", "C", "DK2", 40.5, 4.5, 0.05, 0.001),
        ("b", "P1;P2", "A;B", "AK2", 30.5, 5.5, 0.001, 0.001),
        ("b", "P4", "D", "EK2", 50.5, 6.5, 0.001, 0.02),
        ("b", "P5", "E", "FK2", 0, 0, 0.001, 0.001),
    ]
    names = "Run Protein.Group Genes Precursor.Id PG.MaxLFQ Precursor.Normalised PG.Q.Value Global.PG.Q.Value"
    return pd.DataFrame(rows, columns=names.split()).assign(**{"Lib.PG.Q.Value": 0.0, "Channel": ""})


def save(frame, path):
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, sep="\t", index=False)
    return path


@pytest.mark.parametrize("name", ["report.tsv", "report.parquet"])
def test_the_main_report_is_filtered_by_its_q_values(tmp_path, name):
    report = diann_report()
    data = gf.read(path := save(report, tmp_path / name))
    check(data)
    assert data.features["symbol"].to_pylist() == ["A;B", "C"]
    check(gf.read(path, layer="Precursor.Normalised"), ["AK2", "CK2", "DK2"], [[1.5, 2.5, NAN], [5.5, NAN, 4.5]])
    report["Lib.PG.Q.Value"] = np.where(report["Protein.Group"] == "P3", 0.02, 0.001)
    check(gf.read(save(report, path)), ["P1;P2", "P4"], [[10.5, NAN], [30.5, 50.5]])


def test_each_channel_is_a_sample(tmp_path):
    report = diann_report().rename(columns={"Run": "Channel", "Channel": "Run"}).assign(Run="plex")
    check(gf.read(save(report, tmp_path / "report.parquet")), samples=["plex_a", "plex_b"])


def test_a_large_report_is_read_by_columns(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 900, (5, 100)) + 0.5
    rows = [(f"D:\\Müller\\s{i}.raw", f"P{j}", X[i, j]) for i, j in np.ndindex(X.shape) for _ in range(2)]
    report = pd.DataFrame(rows, columns=["File.Name", "Protein.Group", "PG.MaxLFQ"]).sample(frac=1, random_state=0)
    report.insert(0, "Empty", "")
    report = report.join(pd.DataFrame(0, report.index, [f"Score.{k}" for k in range(70)]))
    monkeypatch.setattr(arrow_csv, "_BLOCK_BYTES", 5000)
    monkeypatch.setattr(matrices, "cell_blocks", lambda *arguments: pytest.fail("It was read row by row."))
    data = gf.read(save(report, tmp_path / "report.tsv"))
    places = [[int(name[1:]) for name in ids] for ids in (data.sample_ids, data.feature_ids)]
    assert (data.shape, data.X.tolist()) == (X.shape, X[np.ix_(*places)].tolist())


SPECTRONAUT = (
    "R.Condition R.FileName PG.ProteinGroups PG.Genes PG.Quantity EG.IsDecoy¶ill a P1;P2 A;B 10,5 False¶"
    "ill a P1;P2 A;B 10,5 False¶ill a P3 C NaN False¶ill a P9 D 7 True¶well b P3 C 40,5 False¶"
    "well b P1;P2 A;B 30,5 False¶"
)


@pytest.mark.parametrize("is_parquet", [False, True])
def test_a_normal_report_of_spectronaut(tmp_path, is_parquet):
    path = write(tmp_path / "a.tsv", SPECTRONAUT)
    if is_parquet:
        frame = pd.read_csv(path, sep="\t", decimal=",").rename(columns=lambda name: name.replace(".", "_"))
        path = save(frame, tmp_path / "a.parquet")
    data = gf.read(path)
    check(data)
    assert data.samples.column(1).to_pylist() == ["ill", "well"]


ADAT = (
    '!Checksum 1¶^HEADER¶!Title "x¶^COL_DATA¶!Name SeqId EntrezGeneSymbol¶'
    "^ROW_DATA¶!Name PlateId SampleId¶^TABLE_BEGIN¶"
    "     SeqId 100-1_3 200-2_3¶     EntrezGeneSymbol A~B¶     Type Protein Spuriomer¶"
    "PlateId PlatePosition SampleId SampleType Age¶"
    "1 A1 007 Sample 61  10.5 20.5¶1 A2 170 Calibrator   1 1¶1 A3 170 Calibrator   1 1¶1 A4 b Sample 47  30.5 40.5¶"
    "1 A5 q QC   1 1¶1 A6 w Buffer   1 1¶"
)


def test_adat(tmp_path):
    data = gf.read(write(tmp_path / "a.adat", ADAT))
    check(data, ["100-1", "200-2"], [[10.5, 20.5], [30.5, 40.5]], ["007", "b"])
    assert data.samples.drop_columns("sample_id").to_pydict() == {
        "PlateId": ["1", "1"],
        "PlatePosition": ["A1", "A4"],
        "Age": [61, 47],
    }
    assert data.features.select(["symbol", "Type"]).to_pydict() == {
        "symbol": ["A;B", None],
        "Type": ["Protein", "Spuriomer"],
    }
    twice = gf.read(write(tmp_path / "a.txt", ADAT.replace("007", "b")))
    assert (twice.sample_ids, twice.column("SampleId").to_pylist()) == (["b_1_A1", "b_1_A4"], ["b", "b"])


@pytest.mark.parametrize(
    ("text", "layer", "message"),
    [
        (SPECTRONAUT + "ill a P1;P2 A;B 11,5 False¶", None, "'P1;P2' in 'a' more than one PG.Quantity: 10.5 and 11.5"),
        (SPECTRONAUT + "ill a P4 D high False¶", None, "Row 7 below the header has 'high'"),
        (SPECTRONAUT + "ill a P4", None, "Line 8 has 3 cells"),
        (SPECTRONAUT, "PG.IBAQ", "no quantity 'PG.IBAQ'"),
        (WIDE["pg_matrix"] + "P5 E 4 1 7", None, "Line 5 has 5 cells"),
        (WIDE["proteinGroups"] + "P5 E 3 7", None, "Line 5 has 4 cells"),
        (ADAT + "1 A7 c Sample 50  1", None, "Line 19 has 7 cells"),
        (ADAT[:60], None, "no table"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, text, layer, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.read(write(tmp_path / "a.txt", text), layer=layer)


CALLS = [[-2, 0], [1, 2]]
LONG_CALLS = "Hugo_Symbol Entrez_Gene_Id Sample_Id Value cbp_driver¶A 1 a -2 x¶ 9 a 0 ¶ 9 b 2 ¶A 1 b 1 ¶"


@pytest.mark.parametrize(
    ("name", "text", "assay", "features", "X"),
    [
        ("a.txt", LONG_CALLS, "generic", ["A", "9"], CALLS),
        ("a.txt", "Sample_Id Hugo_Symbol Value¶a A -2¶b A 1¶b B 2¶", "generic", ["A", "B"], [[-2, NAN], [1, 2]]),
        ("a.txt", "Hugo_Symbol a b¶A -2 1¶B 0 2¶", "generic", ["A", "B"], CALLS),
        ("a.txt", "Hugo_Symbol Entrez_Gene_Id Cytoband a b¶A 1 1p -2 1¶B 2 2q 0 2¶", "generic", ["A", "B"], CALLS),
        ("data_cna.txt", "Hugo_Symbol a b¶A 0 1¶B 0 2¶", "generic", ["A", "B"], [[0, 0], [1, 2]]),
        ("data_log2_cna.txt", "Entrez_Gene_Id a b¶7 0.25 -1.25¶", "generic", ["7"], [[0.25], [-1.25]]),
        ("data_x.txt", "Hugo_Symbol a b¶A 0.25 0.5¶", "methylation", ["A"], [[0.25], [0.5]]),
        ("a.txt", "ENTITY_STABLE_ID NAME URL a b¶e1 x u 0.25 7.5¶", "generic", ["e1"], [[0.25], [7.5]]),
        ("a.txt", "Composite.Element.REF a b¶A|A_pS4 0.25 -1.5¶", "proteomics", ["A|A_pS4"], [[0.25], [-1.5]]),
        ("a.txt", "Hugo_Symbol a b¶label x y¶A 7.5 8.5¶", "expression", ["A"], [[7.5], [8.5]]),
    ],
)
def test_the_matrices_of_cbioportal(tmp_path, name, text, assay, features, X):
    write(tmp_path / "meta_x.txt", "genetic_alteration_type:~METHYLATION¶")
    data = gf.read(write(tmp_path / name, text))
    assert (data.sample_ids, data.feature_ids, data.assay) == (["a", "b"], features, assay)
    np.testing.assert_array_equal(data.X, X)


def test_fragpipe_agrees_with_pandas(shared_data):
    data = gf.read(path := shared_data / "formats/fragpipe_combined_proteins.tsv")
    table = pd.read_csv(path, sep="\t")
    X = table.filter(like="Razor Intensity").replace(0, NAN).T.astype(np.float32)
    check(data, table["Protein ID"], X, [f"S{i}" for i in range(1, 21)])
    assert data.features["symbol"].to_pylist() == list(table["Gene Names"])


def test_spectronaut_agrees_with_pandas(shared_data):
    data = gf.read(path := shared_data / "formats/spectronaut_long.tsv.gz")
    table = pd.read_csv(path, sep="\t").pivot_table(
        "PG.Quantity", "R.FileName", "PG.ProteinGroups", "first", sort=False
    )
    check(data, table.columns, table.astype(np.float32), table.index)


def test_somascan_agrees_with_pandas(shared_data):
    data = gf.read(path := shared_data / "formats/example_data10.adat")
    lines = path.read_text().splitlines()
    table = pd.DataFrame([line.split("\t") for line in lines[lines.index("^TABLE_BEGIN") + 1 :]])
    wells = table[table[7] == "Sample"]
    check(data, table.iloc[0, 35:], wells.iloc[:, 35:].astype(np.float32), wells[6])
    assert (data.shape, data.column("Age").to_pylist()) == ((9, 5284), list(wells[32].astype(int)))
