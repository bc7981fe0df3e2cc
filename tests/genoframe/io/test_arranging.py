"""Orientation, columns that are no measurements, ids and sample sheets."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import genoframe as gf

SAMPLES, GENES = [f"{i:03}" for i in range(12)], [f"G{j}" for j in range(60)]
X = np.random.default_rng(0).normal(8, 1, (12, 60)).astype(np.float32)


@pytest.fixture
def frame():
    return pd.DataFrame(X, SAMPLES, GENES)


@pytest.fixture(params=["samples-in-rows", "samples-in-columns"])
def save(request, tmp_path):
    def save(frame):
        (frame if request.param == "samples-in-rows" else frame.astype(object).T).to_csv(tmp_path / "data.csv")
        return tmp_path / "data.csv"

    save.orientation = request.param
    return save


def assert_matrix(data):
    assert (data.sample_ids, data.feature_ids) == (SAMPLES, GENES)
    np.testing.assert_array_equal(data.X, X)


def noted(data, text):
    return any(text in note for note in data.notes)


def test_each_clue_settles_the_orientation(frame, save):
    assert_matrix(gf.read(save(frame), orientation=save.orientation))
    assert_matrix(gf.read(save(frame), {"id": SAMPLES[:3], "dose": [1, 2, 3]}))
    assert_matrix(gf.read(save(frame), expected_features=pa.table({"feature_id": GENES[:3]})))
    data = gf.read(save(frame.assign(protein=np.arange(12) / 7)), target="protein")
    assert_matrix(data)
    assert data.column("protein").to_pylist() == list(np.arange(12) / 7)


def test_with_no_clue_the_error_names_the_option(frame, save):
    with pytest.raises(gf.GenoframeError, match="--orientation samples-in-rows or samples-in-columns"):
        gf.read(save(frame))


def test_what_is_no_measurement_is_set_apart_and_named(frame, save):
    facts = {"tissue": ["gut", "skin"] * 6, "Age_years": np.arange(12) + 40.5, "cv": [1, 2, 3] * 4, "y": X[:, 0]}
    data = gf.read(save(frame.assign(**facts)), orientation=save.orientation)
    assert_matrix(data)
    assert data.column("cv").to_pylist() == facts["cv"]
    assert noted(data, "tissue, Age_years, cv, y")


def test_a_number_with_an_odd_name_is_pointed_out_until_it_is_named(frame, save):
    path = save(frame.assign(GLU=X[:, 0] + 1))
    assert noted(gf.read(path, orientation=save.orientation), "unlike the other features: GLU")
    assert_matrix(gf.read(path, sample_columns=["GLU"]))


def test_gene_length_is_no_sample(frame, save):
    frame.loc["Length"] = np.arange(60) + 500
    data = gf.read(save(frame), {"id": SAMPLES, "dose": range(12)})
    assert_matrix(data)
    assert data.features["Length"].to_pylist() == list(range(500, 560))


@pytest.mark.parametrize("names", [["OS-9", "SET", "MAX", "GC"], [f"response_{j}" for j in range(40)]])
def test_features_that_only_sound_like_facts_stay(frame, save, names):
    frame.columns = [*names, *GENES[len(names) :]]
    frame.index = [f"patient_{i}" for i in range(12)]
    np.testing.assert_array_equal(gf.read(save(frame), orientation=save.orientation).X, X)


def test_a_feature_of_the_model_is_always_a_feature(frame, save):
    frame.columns = ["age", *GENES[1:]]
    np.testing.assert_array_equal(gf.read(save(frame), expected_features=pa.table({"feature_id": frame.columns})).X, X)


def test_the_id_column_may_stand_anywhere(frame, tmp_path):
    frame.assign(sample=SAMPLES).to_csv(tmp_path / "last.csv", index=False)
    assert_matrix(gf.read(tmp_path / "last.csv"))
    frame.assign(tube=SAMPLES).to_csv(tmp_path / "odd.csv", index=False)
    assert_matrix(gf.read(tmp_path / "odd.csv", id_column="tube", orientation="samples-in-rows"))


def test_repeated_genes_are_merged_whatever_their_order_and_dates_are_named(frame, save):
    frame.columns = ["1-Mar", "1-Mar", "2006-09-02", *GENES[3:]]
    for columns in (slice(None), slice(None, None, -1)):
        data = gf.read(save(frame.iloc[:, columns]), orientation=save.orientation)
        np.testing.assert_array_equal(data.X[:, data.feature_ids.index("1-Mar")], X[:, :2].max(axis=1))
        assert noted(data, "1 repeated id")
        assert noted(data, "turned 3 gene names into dates")


def test_a_sheet_joins_by_text_and_the_unmatched_are_named(frame, tmp_path):
    (tmp_path / "sheet.csv").write_text("dose,code,label\n1.5,007, case \n2,7,control\n3,001,NA\n")
    data = gf.read(frame, tmp_path / "sheet.csv")
    assert data.column("label").to_pylist() == [None] * 7 + ["case"] + [None] * 4
    assert data.column("dose").drop_null().to_pylist() == [3, 1.5]
    assert noted(data, "no row for 10 samples: 000, 002")
    assert noted(data, "no sample for 1 row of the sheet: 7.")


def test_ids_that_r_has_respelled_still_join(frame):
    frame.index = [f"X{name}.A" for name in SAMPLES]
    data = gf.read(frame, {"id": [f"{name}-A" for name in SAMPLES], "dose": range(12)})
    assert data.column("dose").to_pylist() == list(range(12))
    assert noted(data, "another spelling")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n1,a\n2,b\n", "None of its ids.*leading zeros"),
        ("id,label\n001,a\n001,b\n", "repeated in its column 'id': 001"),
        ("000,a\n001,b\n002,a\n", "has no header"),
        ("id,label,label\n001,a,b\n", "More than one column is called label"),
    ],
)
def test_a_bad_sheet(frame, tmp_path, text, message):
    (tmp_path / "sheet.csv").write_text(text)
    with pytest.raises(gf.GenoframeError, match=rf"sheet\.csv: .*{message}"):
        gf.read(frame, tmp_path / "sheet.csv")


def test_frames_tables_and_anndata_go_there_and_back(frame):
    labelled = frame.assign(label=pd.Categorical(["a", "b"] * 6))
    table = gf.Dataset(labelled).to_arrow()
    assert table.column_names == ["sample_id", "label", *GENES]
    for source in (labelled, table, pa.table(labelled), pl.from_arrow(table), gf.Dataset(table).to_anndata()):
        for data in (gf.read(source), gf.Dataset(source)):
            assert_matrix(data)
            assert data.X.dtype == np.float32
            assert data.column("label").to_pylist() == ["a", "b"] * 6


def test_a_frame_without_ids_keeps_its_first_column_of_counts():
    counts = pd.DataFrame({"G1": [10, 20, 30], "G2": [5, 5, 7]})
    assert gf.read(counts).X.tolist() == [[10, 5], [20, 5], [30, 7]]
    assert gf.Dataset(counts, ["a", "b", "c"]).sample_ids == ["a", "b", "c"]


def test_missing_calls_are_null_in_arrow():
    data = gf.Dataset(np.array([[0, gf.MISSING_CALL], [2, 1]], np.int8))
    assert data.to_arrow()["feature_2"].to_pylist() == [None, 1]
    np.testing.assert_array_equal(gf.read(data.to_arrow()).X, data.X, strict=True)


def read_pairs(path):
    return gf.Reading(
        np.array([[1.5, 2]]), pa.table({"sample_id": [path.read_text()]}), pa.table({"feature_id": ["a", "b"]})
    )


def test_a_plugin_can_add_a_format(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pairs", SimpleNamespace(read_pairs=read_pairs))
    record = gf.Component("reader", "pairs", "Pairs", "pairs:read_pairs", suffixes=(".pairs",))
    registry = gf.Registry()
    registry.register(SimpleNamespace(genoframe_components=gf.hookimpl(lambda: [record])))
    (tmp_path / "a.pairs").write_text("007")
    with gf.use_registry(registry):
        assert gf.read(tmp_path / "a.pairs", {"id": ["007"], "dose": [3]}).column("dose").to_pylist() == [3]


def test_reading_does_not_import_scikit_learn(frame, tmp_path):
    frame.to_csv(tmp_path / "data.csv", index_label="sample_id")
    code = "import sys, genoframe as gf; gf.read('data.csv'); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "False"


def panel(frame, names):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("BCDFGHJKLMNPQ"), 5)) for _ in GENES]
    frame.columns = [names.format(word, word.title(), word.lower()) for word in words]
    return frame


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "name"),
    [
        ("{0}", "PSA"),
        ("{0}", "CREATININE"),
        ("{1}.{2}.1", "DEAD.box.protein.19B"),
        ("{1}_{2}", "Eubacterium_hallii_group"),
    ],
)
@pytest.mark.parametrize("place", [0, 30, 60])
def test_values_tell_an_analyte_from_a_clinical_number_of_its_name(frame, save, names, name, place):
    frame = panel(frame, names)
    frame.insert(place, name, X[::-1, 0])
    assert gf.read(save(frame), orientation=save.orientation).feature_ids == list(frame)
    for clinical in (X[::-1, 0].round(1), np.arange(12) % 3):
        data = gf.read(save(frame.assign(**{name: clinical})), orientation=save.orientation)
        assert data.samples.column_names == ["sample_id", name]


@pytest.mark.parametrize("name", ["AGE", "OS", "OS_MONTHS", "tumour_purity", "DAYS_IN_ICU", "psa"])
def test_the_name_decides_where_the_values_could_be_either(frame, save, name):
    data = gf.read(save(panel(frame, "{0}").assign(**{name: X[::-1, 0]})), orientation=save.orientation)
    assert data.samples.column_names == ["sample_id", name]


def test_a_plain_word_at_the_edge_is_a_feature_if_others_are_named_and_valued_so(frame, save):
    frame = panel(frame, "{0}")
    frame.columns = ["resistin", *frame.columns[1:30], "ghrelin", *frame.columns[31:]]
    data = gf.read(save(frame.assign(glucose=X[::-1, 0].round(1))), orientation=save.orientation)
    assert (data.feature_ids, data.samples.column_names) == (list(frame), ["sample_id", "glucose"])
