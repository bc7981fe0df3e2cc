"""Each guess in reading can be stated and overruled, and an option is used or refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import genoframe as gf
from genoframe.study.plan import options_of

SAMPLES, GENES = [f"s{i}" for i in range(12)], [f"G{j}" for j in range(30)]
FRAME = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (30, 12)).round(3), pd.Index(GENES, name="gene"), SAMPLES)
SHEET = pd.DataFrame({"id": SAMPLES, "dose": np.arange(12) / 4, "town": "Málaga"})
LONG = FRAME.reset_index().melt("gene", var_name="sample")
VCF = (
    "##fileformat=VCFv4.2\n##contig=<ID=1>\n"
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n1\t5\tv\tA\tG\t.\t.\t.\tGT\t0/1\t1/1\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv")
    SHEET.to_csv("sheet.csv", index=False)


def stated(*files, **options):
    """The data and the options of its decisions, once those have been seen to give the same with no guess."""
    data = gf.read(*files, **options)
    found = options_of(data._origin.decisions)
    again = gf.read(*files, **options | found)
    assert again._origin.decisions == ()
    np.testing.assert_array_equal(again.X, data.X, strict=True)
    assert (again.samples, again.features, again.kind) == (data.samples, data.features, data.kind)
    return data, found


def test_how_each_file_was_saved_is_stated_and_not_shown():
    Path("data.txt").write_text("Run 7\n\n" + FRAME.to_csv(sep=";", decimal=","), "utf-16")
    Path("second.tsv").write_text("# ages\n" + SHEET.rename(columns={"dose": "age"}).to_csv(sep="\t"), "cp1252")
    data, found = stated("data.txt", ["sheet.csv", "second.tsv"])
    expected = {"format": "csv", "encoding": "utf-16", "delimiter": ";", "header_row": 3, "decimal": ","}
    expected |= {"samples_delimiter": [",", "tab"], "samples_header_row": [1, 2], "samples_decimal": "."}
    assert found.items() >= (expected | {"samples_encoding": ["utf-8", "cp1252"]}).items()
    assert data.column("age").to_pylist() == list(SHEET["dose"])
    assert all(one.is_routine for one in data._origin.decisions if one.option in expected)


def test_a_sheet_with_two_decimal_marks_does_not_take_the_datas():
    Path("sheet.csv").write_text("id;a;b\n" + "".join(f"{name};1,5;2.25\n" for name in SAMPLES))
    data, found = stated("data.csv", "sheet.csv")
    assert (found["samples_decimal"], data.column("a")[0].as_py(), data.column("b")[0].as_py()) == ("", 1.5, 2.25)


def test_worksheets_are_stated_beside_a_sheet_that_has_none():
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("book.xlsx") as book:
        FRAME.to_excel(book, sheet_name="values")
        SHEET.to_excel(book, sheet_name="patients", index=False)
    assert stated("book.xlsx", ["book.xlsx", "sheet.csv"], samples_worksheet="patients")[1]["worksheet"] == "values"
    with pytest.raises(gf.GenoframeError, match="takes no --layer"):
        gf.read("book.xlsx", layer="TPM")


def test_totals_annotations_and_repeats_are_stated_and_overruled():
    table = pd.concat([FRAME, FRAME[:1] + 1]).assign(Length=range(500, 531))
    table.loc["Total"] = table.sum()
    table.to_csv("data.csv")
    data, found = stated("data.csv")
    assert (
        found.items() >= {"leave_out": ["Total"], "sample_columns": ["Length"], "repeated_features": "largest"}.items()
    )
    assert (data.feature_ids, data.sample_ids) == (GENES, SAMPLES)
    other = gf.read("data.csv", repeated_features="sum", feature_columns="Total", leave_out=["G1", "s0"])
    assert (other.feature_ids, other.sample_ids) == (["G0", *GENES[2:], "Total"], SAMPLES[1:])
    np.testing.assert_allclose(other.X[:, 0], 2 * FRAME.iloc[0, 1:] + 1, rtol=1e-6)


def test_a_long_tables_columns_are_stated_under_any_names():
    LONG.to_csv("long.csv", index=False)
    data, found = stated("long.csv")
    assert found["long_columns"] == ["sample", "gene", "value"]
    LONG.set_axis(["Gen", "Tier", "Wert"], axis=1).assign(Fehler=LONG["value"] / 9).to_csv("long.csv", index=False)
    for options in ({"long_columns": ["Tier", "Gen", "Wert"]}, {"long_columns": ["Tier", "Gen"], "layer": "Wert"}):
        np.testing.assert_array_equal(gf.read("long.csv", **options).X, data.X)


def test_other_spellings_of_ids_are_stated_and_can_be_forbidden():
    sheet = SHEET.assign(id=["S0", *SAMPLES[1:]])
    data, found = stated("data.csv", sheet)
    assert (found["id_matching"], data.column("dose")[0].as_py()) == ("loose", 0)
    assert gf.read("data.csv", sheet, id_matching="exact").column("dose")[0].as_py() is None


def test_the_kind_of_a_polyploids_dosages_is_stated():
    dosages = np.random.default_rng(0).integers(0, 5, (30, 12))
    pd.DataFrame(dosages, FRAME.index, SAMPLES).to_csv("data.csv")
    assert stated("data.csv")[1]["kind"] == "genotypes"


def test_whole_positions_that_may_be_centimorgans_need_their_unit():
    pd.DataFrame(np.random.default_rng(0).integers(0, 3, (30, 12)), FRAME.index, SAMPLES).to_csv("data.csv")
    places = {"Locus": GENES, "LG": np.arange(30) // 10 + 1, "position": np.arange(30) % 10 * 12}
    with pytest.raises(gf.GenoframeError, match=r"centimorgans or in base pairs.*--map-columns cm=position"):
        gf.read("data.csv", genetic_map=places)
    data, found = stated("data.csv", genetic_map=places, map_columns="cm=position")
    assert found["map_columns"] == ["marker=Locus", "chromosome=LG", "cm=position", "none"]
    assert data.features["cm"].to_pylist() == places["position"].tolist()
    assert "position" not in data.features.column_names


def test_the_column_to_sum_transcripts_by_is_stated():
    table = {"tx": GENES, "gene_id": [f"E{j // 3}" for j in range(30)], "gene_name": [f"N{j // 3}" for j in range(30)]}
    assert stated("data.csv", tx2gene=table)[1]["gene_column"] == "gene_id"
    assert gf.read("data.csv", tx2gene=table, gene_column="gene_name").feature_ids[0] == "N0"


@pytest.mark.parametrize(
    ("source", "options"),
    [
        *((source, {"layer": "TPM"}) for source in ("data.csv", "table.parquet", "stored.parquet", FRAME.T)),
        *((source, {"min_depth": 5}) for source in ("data.csv", "calls.vcf", FRAME.T)),
        *((source, {"worksheet": "one"}) for source in ("data.csv", FRAME.T)),
        *((source, {"leave_out": "Totla"}) for source in ("data.csv", "stored.parquet")),
        ("stored.parquet", {"id_column": "symbol"}),
        ("data.csv", {"samples_worksheet": "one", "samples": "sheet.csv"}),
        *(("data.csv", {option: "id"}) for option in ("sheet_id", "symbol_column", "gene_column", "map_columns")),
    ],
)
def test_an_option_with_no_use_is_refused(source, options):
    if isinstance(source, str) and source.endswith(".vcf"):
        pytest.importorskip("cyvcf2")
    FRAME.to_parquet("table.parquet")
    gf.read("data.csv").save("stored.parquet")
    Path("calls.vcf").write_text(VCF)
    with pytest.raises(gf.GenoframeError, match=f"--{next(iter(options)).replace('_', '-')}"):
        gf.read(source, **options)


def test_one_cohorts_use_of_an_option_is_enough():
    LONG.assign(sample=LONG["sample"] + "b", error=1 / LONG["value"]).to_csv("long.csv", index=False)
    sheet = {"id": [*SAMPLES, *(f"{name}b" for name in SAMPLES)], "y": ["a", "b"] * 12}
    assert gf.plan(["data.csv", "long.csv"], sheet, target="y", layer="value").decisions.num_rows
    with pytest.raises(gf.GenoframeError, match="takes no --min-depth"):
        gf.plan(["data.csv", "long.csv"], sheet, target="y", min_depth=3)
