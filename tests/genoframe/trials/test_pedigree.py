import numpy as np
import pytest
from breeding import genotyped, herd

import genoframe as gf
from genoframe.data.pedigree import read_parents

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
