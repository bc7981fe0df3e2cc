import numpy as np
import pytest
from breeding import genotyped, herd

import genoframe as gf
from genoframe.data.pedigree_files import read_parents

ANIMALS = herd(4, 60, 500)
Y = ANIMALS.value + np.random.default_rng(0).normal(size=240)
HAS_CALLS = np.arange(240) % 4 == 0
PARENTS = {"007": (None, None), "b": (None, None), "1.10": ("007", "b"), "d": ("1.10", None)}


@pytest.mark.parametrize(
    "text",
    [
        "007 0 0\nb 0 0\n1.10 007 b\nd 1.10 0\n",
        "1.10\t007\tb\n007\tNA\tNA\nb\t\t\nd\t1.10\t-3\nd\t1.10\t0\n",
        '"","ID","Dam","Sire","born"\n"1","007",NA,NA,2001\n"2","b",.,.,2001\n"3","1.10","b","007",2002\n"4","d",,"1.10",2003\n',
        "Herd book, spring\n\nTier;Father;Mother\n007;00;00\nb;*;*\n1.10;007;b\nd;1.10;unknown\n",
    ],
)
def test_pedigrees_as_people_write_them(tmp_path, text):
    (tmp_path / "pedigree.txt").write_text(text)
    assert read_parents(tmp_path / "pedigree.txt") == PARENTS


def analyze(pedigree=ANIMALS.pedigree, y=Y, **settings):
    sheet = {"id": ANIMALS.ids, "y": y, "year": ANIMALS.year, "litter": ANIMALS.family}
    data = gf.read(genotyped(ANIMALS, HAS_CALLS), sheet)
    return gf.analyze("gblup", data, "y", pedigree=pedigree, **{"repeats": 1, "n_jobs": 1} | settings)


def with_sire(row, sire):
    columns = ANIMALS.pedigree.to_pydict()
    columns["sire"][row] = sire
    return columns


def test_a_loop_and_a_second_set_of_parents_are_named():
    child = ANIMALS.parents.index(next(pair for pair in ANIMALS.parents if pair[0] == 1))
    with pytest.raises(gf.GenoframeError, match=f"loop.*a0001.*{ANIMALS.ids[child]}|loop.*{ANIMALS.ids[child]}.*a0001"):
        analyze(with_sire(1, ANIMALS.ids[child]))
    with pytest.raises(gf.GenoframeError, match="different parents for x"):
        analyze({"id": ["x", "x"], "sire": ["a", "b"], "dam": ["c", "c"]})


def test_only_a_wrong_parent_is_contradicted():
    assert not [note for note in analyze(folds=0).notes if "contradict" in note.text]
    (note,) = (note.text for note in analyze(with_sire(200, "a0040"), folds=0).notes if "contradict" in note.text)
    assert "a0040 of a0200" in note
    assert note.count(" of a0") == 1


def test_inbred_lines_are_judged_by_both_parents():
    rng = np.random.default_rng(0)
    founders = 2 * rng.integers(2, size=(3, 300))
    X = np.r_[founders, np.where(rng.random((30, 300)) < 0.5, founders[0], founders[1])].astype(np.int8)
    ids = [f"line{row:02}" for row in range(33)]
    pedigree = {"line": ids[3:], "parent1": ["line00"] * 30, "parent2": ["line02"] + ["line01"] * 29}
    found = gf.analyze(
        "gblup", gf.Dataset(X, {"sample_id": ids, "y": rng.normal(size=33)}), "y", pedigree=pedigree, folds=0
    )
    (note,) = (note.text for note in found.notes if "contradict" in note.text)
    assert note.count(" of line") == note.count(" of line03") > 0


@pytest.mark.slow
def test_the_records_of_the_ungenotyped_raise_the_accuracy():
    def accuracy(found):
        table = found.evaluation.predictions
        return np.corrcoef(
            table["prediction"], ANIMALS.value[ANIMALS.ids.searchsorted(table["sample_id"].to_pylist())]
        )[0, 1]

    assert accuracy(analyze(group="sample_id")) > accuracy(analyze(None, group="sample_id")) + 0.1


@pytest.mark.parametrize("design", [{"forward": "year"}, {"group": "litter"}])
def test_the_ungenotyped_are_held_out_with_their_year_or_group(design):
    before = analyze(**design).evaluation
    tested = ANIMALS.ids.searchsorted(before.folds[0].test)
    unseen = (
        ANIMALS.year >= ANIMALS.year[tested].min()
        if "forward" in design
        else np.isin(ANIMALS.family, ANIMALS.family[tested])
    )
    after = analyze(y=Y + unseen * np.cos(np.arange(240)), **design).evaluation
    assert before.predictions["prediction"][: len(tested)] == after.predictions["prediction"][: len(tested)]


@pytest.mark.slow
def test_two_classes_and_nothing_of_the_animals_in_the_model(tmp_path):
    found = analyze(y=np.where(Y > 0, "ill", "healthy"), threshold="sensitivity=0.8")
    assert len(found.breeding_values) == 240
    found.model.save(tmp_path / "model.gfm")
    assert gf.load(tmp_path / "model.gfm").pipeline.steps_[-1].pedigree_details() is None


def test_parents_that_became_floats_are_still_found(tmp_path):
    (tmp_path / "pedigree.csv").write_text("id,sire,dam\n0125,,\n7,125.0,30.0\n")
    assert read_parents(tmp_path / "pedigree.csv") == {"0125": (None, None), "7": ("0125", "30")}


@pytest.mark.parametrize(
    "text",
    [
        "Tier;Jahr;Vater;Mutter\na;2010;0;0\nb;2010;0;0\nc;2011;a;b\nd;2012;a;c\n",
        ",Tier,Vater,Mutter\n1,a,0,0\n2,b,0,0\n3,c,a,b\n4,d,a,c\n",
        "id,herd,milk\na,x,1.5\nb,x,2.25\nc,y,3.5\n",
    ],
)
def test_columns_that_are_no_parents_are_refused(tmp_path, text):
    (tmp_path / "pedigree.csv").write_text(text)
    with pytest.raises(gf.GenoframeError, match="call those columns id, sire and dam"):
        read_parents(tmp_path / "pedigree.csv")


TREES = [f"Tree{row}" for row in range(24)]
FAMILIES = {tree: (f"Father{row % 3}", f"Mother{row % 4}") for row, tree in enumerate(TREES)}


def read_rows(tmp_path, rows, samples=TREES):
    (tmp_path / "pedigree.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    return read_parents(tmp_path / "pedigree.csv", samples)


def rows_of(parents):
    return [(name, sire or "0", dam or "0") for name, (sire, dam) in parents.items()]


@pytest.mark.parametrize(
    "header",
    [
        "",
        "Tier,Vater,Mutter",
        "個体,父,母",
        "V1,V2,V3",
        "sep=,\nTier,Vater,Mutter",
        "id,père,mère",
        "Stammbaum,,\nTier,Vater,Mutter",
    ],
)
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_a_header_in_any_language_is_no_individual(tmp_path, header, order):
    rows = [[row[place] for place in order] for row in rows_of(FAMILIES)]
    assert read_rows(tmp_path, [[header], *rows]) == FAMILIES


def test_a_workbook_needs_no_header(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows_of(FAMILIES):
        book.active.append(row)
    book.save(tmp_path / "pedigree.xlsx")
    assert read_parents(tmp_path / "pedigree.xlsx", TREES) == FAMILIES


@pytest.mark.parametrize(
    "parents",
    [
        dict.fromkeys(TREES, ("P1", "P2")),
        {"F1": ("P1", "P2")} | dict.fromkeys(TREES, ("F1", "Line2")),
        dict.fromkeys(TREES, ("Steptoe", "Morex")),
        {tree: ("B73", f"CML{row % 4}") for row, tree in enumerate(TREES)},
        {tree: (f"Line{row % 4}",) * 2 for row, tree in enumerate(TREES)},
        {"Bella": ("Max", "Daisy"), **FAMILIES},
        {"Tester": (None, None)} | {tree: ("Tester", dam) for tree, (_, dam) in FAMILIES.items()},
    ],
)
def test_real_parents_are_neither_headings_nor_placeholders(tmp_path, parents):
    assert read_rows(tmp_path, rows_of(parents), [*TREES, "Bella"]) == parents


@pytest.mark.parametrize("word", ["OP", "unbekannt", "open pollinated", "9999", "UNK000", "不明"])
@pytest.mark.parametrize("n_unknown", [3, 24])
def test_a_placeholder_is_not_taken_for_one_sire(tmp_path, word, n_unknown):
    parents = FAMILIES | {tree: (word, FAMILIES[tree][1]) for tree in TREES[:n_unknown]}
    with pytest.raises(gf.GenoframeError, match=f"'{word}' .{n_unknown} offspring"):
        read_rows(tmp_path, [("id", "sire", "dam"), *rows_of(parents)])


def test_a_group_of_unknown_parents_is_not_taken_for_one_founder():
    columns = {
        name: ["UPG1" if text == "0" else text for text in cells]
        for name, cells in ANIMALS.pedigree.to_pydict().items()
    }
    with pytest.raises(gf.GenoframeError, match=r"'UPG1' .60 offspring"):
        analyze(columns)


def test_a_second_row_with_unknown_parents_adds_nothing(tmp_path):
    founders = [(tree, "0", "0") for tree in TREES[:5]]
    assert read_rows(tmp_path, [*founders, *rows_of(FAMILIES), *founders]) == FAMILIES
    with pytest.raises(gf.GenoframeError, match="different parents for x"):
        read_rows(tmp_path, [("x", "a", "0"), ("x", "0", "a")])


def test_a_sample_called_0_can_be_a_parent(tmp_path):
    rows = [("id", "sire", "dam"), ("0", "NA", "NA"), ("1", "NA", "NA"), ("2", "0", "1")]
    assert read_rows(tmp_path, rows, ["0", "1", "2"])["2"] == ("0", "1")
    with pytest.raises(gf.GenoframeError, match="'0' may be the sample"):
        read_rows(tmp_path, [rows[0], ("0", "5", "6"), ("1", "0", "0")], ["0", "1"])


def test_a_parent_under_an_unknown_heading_is_not_dropped(tmp_path):
    complete = dict.fromkeys(sorted({name for pair in FAMILIES.values() for name in pair}), (None, None)) | FAMILIES
    assert read_rows(tmp_path, [("id", "pollen", "mother"), *rows_of(complete)]) == complete
    with pytest.raises(gf.GenoframeError, match="'mother' holds one parent, and pollen may"):
        read_rows(tmp_path, [("id", "pollen", "mother"), *rows_of(FAMILIES)])


def test_rival_columns_of_parents_are_named(tmp_path):
    rows = [(name, "wm"[row % 2], *pair) for row, (name, pair) in enumerate(FAMILIES.items())]
    with pytest.raises(gf.GenoframeError, match="may be in Mutter"):
        read_rows(tmp_path, [("Tier", "Geschlecht", "Vater", "Mutter"), *rows])
    with pytest.raises(gf.GenoframeError, match=r"male.*sire could each"):
        read_rows(tmp_path, [("id", "male", "sire", "dam"), *rows])


def test_a_sheet_with_only_dams_is_a_pedigree(tmp_path):
    rows = [(tree, f"plot{row % 3}", "Tree90", "1.5") for row, tree in enumerate(TREES)]
    assert read_rows(tmp_path, [("id", "loc", "dam", "y"), *rows]) == dict.fromkeys(TREES, (None, "Tree90"))


@pytest.mark.parametrize(("stem", "has_rows"), [("OP", False), ("Unknown_", False), ("Gruppe", True)])
def test_numbered_placeholders_are_not_taken_for_sires(tmp_path, stem, has_rows):
    founders = dict.fromkeys([name for pair in FAMILIES.values() for name in pair if has_rows], (None, None))
    parents = founders | FAMILIES | {tree: (f"{stem}{1 + row % 2}", "Mother0") for row, tree in enumerate(TREES[:6])}
    with pytest.raises(gf.GenoframeError, match=f"'{stem}1' .3 offspring., '{stem}2'"):
        read_rows(tmp_path, [("id", "sire", "dam"), *rows_of(parents)])
