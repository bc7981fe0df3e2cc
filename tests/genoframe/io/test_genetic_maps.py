import numpy as np
import pytest

import genoframe as gf

COLUMNS = {
    "marker": [f"m{row}" for row in range(30)],
    "chromosome": [str(1 + row // 10) for row in range(30)],
    "cm": [2.5 * (row % 10) for row in range(30)],
    "position": [1000 * (1 + row % 10) for row in range(30)],
}


def some(*names):
    return {name: COLUMNS[name] for name in names}


def features(genetic_map, **own):
    data = gf.Dataset(np.ones((1, 30), np.int8), features={"feature_id": COLUMNS["marker"], **own})
    found = gf.read(data, genetic_map=genetic_map).features.to_pydict()
    return {name: found[name] for name in COLUMNS if name in found}


@pytest.mark.parametrize("names", [(), ("cm",), ("position",), ("cm", "position")])
@pytest.mark.parametrize("own", [{}, {"chromosome": ["0"] * 30}])
def test_every_column_of_a_map_reaches_the_features(names, own):
    order = np.random.default_rng(0).permutation(30)
    shuffled = {name: np.array(cells)[order] for name, cells in some("marker", "chromosome", *names).items()}
    assert features(shuffled, **own) == some("chromosome", *names)


@pytest.mark.parametrize(("given", "own"), [("position", "chromosome"), ("chromosome", "position")])
def test_a_map_completes_the_data(given, own):
    assert features(some("marker", given, "cm"), **some(own)) == some("chromosome", "cm", "position")


def test_markers_and_chromosomes_are_known_by_what_they_hold():
    table = {"id": list(range(30)), "Locus": COLUMNS["marker"], "LG": COLUMNS["chromosome"], "cM": COLUMNS["cm"]}
    assert features(table) == some("chromosome", "cm")


@pytest.mark.parametrize("along", ["cm", "position"])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_chromosomes_that_nothing_names_are_not_laid_on_one(along, is_sorted):
    order = np.argsort(COLUMNS[along]) if is_sorted else np.arange(30)
    with pytest.raises(gf.GenoframeError, match="Add a column 'chromosome'"):
        features({name: np.array(cells)[order] for name, cells in some("marker", along).items()})


def test_one_chromosome_needs_no_name():
    assert features(some("marker") | {"cm": list(range(30))}) == {"cm": list(range(30))}


def test_a_marker_takes_no_cm_from_another_chromosome():
    table = some("marker", "cm") | {"chr": ["LG3"] + [f"LG{name}" for name in COLUMNS["chromosome"][1:]]}
    assert features(table, **some("chromosome", "position"))["cm"] == [None, *COLUMNS["cm"][1:]]
    with pytest.raises(gf.GenoframeError, match="on other chromosomes"):
        features(table | {"chr": ["1", "2"] * 15}, **some("chromosome", "position"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (some("marker", "chromosome") | {"pos": COLUMNS["cm"]}, "unit of its column 'pos'"),
        (some("marker", "chromosome", "position") | {"bp": list(range(30))}, "position.*bp could each"),
        ({"marker": ["m1", "m1"], "chr": [1, 2], "cm": [1, 2]}, "several places for m1"),
    ],
)
def test_an_ambiguous_map_is_refused(table, message):
    with pytest.raises(gf.GenoframeError, match=message):
        features(table)
