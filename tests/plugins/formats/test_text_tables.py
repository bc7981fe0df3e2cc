import csv
import gzip
import io
import unicodedata

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import genoframe as gf
from genoframe_plugins.formats import matrices

CLEAN = "gene,007,Müller,S3\nTP53,1.5,-2.25,1200\nHLA-A,NA,0.5,7\nMYC,3,4e-3,8.125\n"
VALUES = np.array([[1.5, np.nan, 3], [-2.25, 0.5, 4e-3], [1200, 7, 8.125]], np.float32)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "delimiter line": "sep=;\n" + SEMICOLONS,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": "Expression of three genes\n\n" + CLEAN,
    "padded title": "Table S1,,,\nExported:,today,,\n,,,\n" + CLEAN,
    "comments": '# made by "tool", version 2\n' + CLEAN.replace("MYC", "# a remark\nMYC"),
    "footer": CLEAN + ",,,\nSource: our own data,,,\n",
    "totals": CLEAN + "Total,4.5,-1.7,1215\n",
    "blank rows": CLEAN.replace("\n", "\n\n , , ,\n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "unicode minus": CLEAN.replace("-2", "\N{MINUS SIGN}2"),
    "formula id": CLEAN.replace("007", '="007"'),
    **{f"missing as {word!r}": CLEAN.replace("NA", word) for word in ("", "NaN", "#N/A", "null", "n/a", ".", "-")},
}


def write(folder, content, name="table.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_clean(data):
    assert (data.sample_ids, data.feature_ids) == (["007", "Müller", "S3"], ["TP53", "HLA-A", "MYC"])
    np.testing.assert_array_equal(data.X, VALUES)


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, way):
    assert_clean(gf.read(write(tmp_path, SAVED_AS[way])))


@pytest.mark.parametrize("header", ['"","007","Müller","S3"', '"007","Müller","S3"'])
@pytest.mark.parametrize("delimiter", [",", "\t", " "])
def test_r_gives_the_row_names_no_heading(tmp_path, header, delimiter):
    text = (header + CLEAN[CLEAN.index("\n") :]).replace(",", delimiter)
    assert_clean(gf.read(write(tmp_path, text), orientation="samples-in-columns"))


def test_r_writes_a_sheet_of_one_column_with_a_lone_heading(tmp_path):
    sheet = write(tmp_path, "group\n007\tcase\nMüller\tcontrol\nS3\tcase\n", "sheet.tsv")
    assert gf.read(write(tmp_path, CLEAN), sheet).column("group").to_pylist() == ["case", "control", "case"]


def test_featurecounts(tmp_path):
    text = (
        '# Program:featureCounts v2; Command:"featureCounts" "-a" "genes.gtf"\n'
        "Geneid\tChr\tStart\tEnd\tStrand\tLength\t/runs/a.bam\t/runs/b.sorted.bam\n"
        "G1\t1\t5\t90\t+\t86\t10\t20\nG2\tX;X\t1;9\t4;20\t-;-\t16\t0\t33\n"
    )
    data = gf.read(write(tmp_path, text, "counts.txt"), {"id": ["b", "a"], "dose": [2, 1]})
    assert data.X.tolist() == [[10, 0], [20, 33]]
    assert data.column("dose").to_pylist() == [1, 2]
    assert data.features["Length"].to_pylist() == [86, 16]


def test_a_column_whose_text_starts_late_is_kept_whole(tmp_path):
    rows = "".join(f"g{i},{'kinase' * (i > 250)},{i}.5\n" for i in range(300))
    data = gf.read(write(tmp_path, "gene,remark,s1\n" + rows))
    assert data.sample_ids == ["s1"]
    assert data.features["remark"].to_pylist() == [None] * 251 + ["kinase"] * 49


def test_calls_become_floats_when_a_later_block_has_other_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK_CHARACTERS", 1)
    data = gf.read(write(tmp_path, "gene,a,b\ng1,0,NA\ng2,5.5,1\ng3,NA,2\n"))
    np.testing.assert_array_equal(data.X, [[0, 5.5, np.nan], [np.nan, 1, 2]])


def test_numbers_that_read_both_ways_need_the_option(tmp_path):
    path = write(tmp_path, "gene\ta\tb\ng1\t1,234\t12\n")
    with pytest.raises(gf.GenoframeError, match=r"1,234.*--decimal"):
        gf.read(path)
    assert gf.read(path, decimal=".").X[0, 0] == 1234
    assert gf.read(path, decimal=",").X[0, 0] == np.float32(1.234)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n", "no table"),
        ("gene,a,b\n", "header but no values"),
        (CLEAN[:-12], "Line 4 has 2 cells where 4"),
        (CLEAN.replace(",7", ""), "Line 3 has 3 cells where 4"),
        (CLEAN.replace(",7", ",7,7"), "Line . has . cells"),
        (CLEAN.replace("0.5", "O.5"), "Line 3 has 'O.5' in the column 'Müller'"),
        (CLEAN.replace("MYC", '"MYC'), "Line 4 opens a quotation mark"),
        (CLEAN.replace("S3", "007"), "repeated: 007"),
        (CLEAN[CLEAN.index("\n") :], "where the header belongs"),
        ("sample_id,rs1,rs2\na,low,high\nb,high,low\n", "no measurements"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"gene,a\n\0\0\0\0\1\2", "binary data|not text"),
        ("<!DOCTYPE html><html>Not found</html>", "web page"),
        (b"PAR1....PAR1", "starts like parquet.*--format parquet"),
        ("#1.2\n1\t1\nName\tDescription\ta\ng\t\t1\n", "--format gct"),
    ],
)
def test_a_bad_file_gets_one_paragraph_with_its_name(tmp_path, content, message):
    with pytest.raises(gf.GenoframeError, match=message) as error:
        gf.read(write(tmp_path, content))
    assert str(error.value).startswith(str(tmp_path / "table.csv"))
    assert "\n" not in str(error.value)


def test_a_file_that_unpacks_too_far_is_refused(tmp_path):
    with pytest.raises(gf.GenoframeError, match="unpacks to more than"):
        gf.read(write(tmp_path, gzip.compress(b"gene,a\n" + b"\n" * 20_000_000), "table.csv.gz"))


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("genoframe_plugins.shared.lines.MAX_LINE", 500_000)
    with pytest.raises(gf.GenoframeError, match="Line 2 is over the limit"):
        gf.read(write(tmp_path, "gene,a\n" + "7" * 1_000_000))


ids = st.lists(st.text("abZ09é ,;\"'=+", max_size=5).map(lambda text: f"k{text}k"), min_size=2, max_size=6, unique=True)


@given(st.data(), ids, ids, st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-16"]), st.booleans())
def test_any_matrix_that_csv_writes_is_read_back(tmp_path_factory, draw, samples, genes, delimiter, encoding, is_wide):
    X = draw.draw(arrays(np.float32, (len(samples), len(genes)), elements=st.floats(allow_infinity=False, width=32)))
    corner, rows, columns, values = ("sample_id", samples, genes, X) if is_wide else ("gene", genes, samples, X.T)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerows([[corner, *columns], *([name, *row.tolist()] for name, row in zip(rows, values, strict=True))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrices, "BLOCK_CHARACTERS", draw.draw(st.sampled_from([1, 50, 1 << 20])))
        path = write(tmp_path_factory.mktemp("csv"), text.getvalue().encode(encoding))
        data = gf.read(path, kind="expression", decimal=".")
    assert (data.sample_ids, data.feature_ids) == (samples, genes)
    np.testing.assert_array_equal(data.X, X)


def test_a_sheet_keeps_codes_as_text_and_types_the_rest(tmp_path):
    text = 'id;site;age;ratio;er;remark\nNA;01;40;0,5;-;"two\nlines; one cell"\n1.10;02;NA;1;+; \n'
    assert gf.read_table(write(tmp_path, text)).to_pydict() == {
        "id": ["NA", "1.10"],
        "site": ["01", "02"],
        "age": [40, None],
        "ratio": [0.5, 1.0],
        "er": ["-", "+"],
        "remark": ["two lines; one cell", None],
    }


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["Supplementary tables"])
    values, clinical = book.create_sheet("values"), book.create_sheet("clinical")
    for row in (["A title"], [], ["gene", "007", "Müller", "S3"]):
        values.append(row)
    for gene, row in zip(["TP53", "HLA-A", "MYC"], VALUES.T.tolist(), strict=True):
        values.append([gene, *(value if value == value else "#N/A" for value in row)])
    for row in (["id", "dose"], ["S3", 2], ["007", 1]):
        clinical.append(row)
    return book


def test_a_workbook_can_hold_the_data_and_the_sheet(tmp_path, book):
    book.save(path := tmp_path / "study.xlsx")
    data = gf.read(path, path, samples_worksheet="clinical")
    assert_clean(data)
    assert data.column("dose").to_pylist() == [1, None, 2]
    assert any("Read the worksheet 'values'" in note for note in data.notes)
    with pytest.raises(gf.GenoframeError, match="Did you mean 'values'"):
        gf.read(path, worksheet="value")


def test_a_workbook_with_a_far_away_cell_is_refused_before_it_is_loaded(tmp_path, book):
    book["values"]["XFD1048576"] = 1
    book.save(tmp_path / "study.xlsx")
    with pytest.raises(gf.GenoframeError, match="column XFD and row 1,048,576"):
        gf.read(tmp_path / "study.xlsx")
