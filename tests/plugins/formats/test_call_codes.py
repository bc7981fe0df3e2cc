"""The codes for calls that Axiom's, BLUPF90's and R/qtl2's files define."""

import numpy as np
import pytest

import genoframe as gf

NO = gf.MISSING_CALL
AXIOM = {"OTV_1": -4, "NoCall_1": -3, "NoCall": -1, "AA": 0, "AB": 1, "BB": 2, "ZeroCN": 3, "A": 4, "B": 5, "CC": 9}


def axiom(path, rows, codes=None):
    lines = [f"#%call-code-{k}={name}:{number}:2" for k, (name, number) in enumerate((codes or {}).items())]
    lines.append("probeset_id\t" + "\t".join(f"s{i}.CEL" for i in range(len(rows[0]))))
    for j, row in enumerate(rows):
        lines.append("\t".join([f"AX-{j}", *(str(codes[call]) if codes else call for call in row)]))
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("codes", [None, AXIOM, dict(zip(AXIOM, range(9, -1, -1), strict=True))])
def test_axiom_calls(tmp_path, codes):
    rows = [["A", "B", "AB", "NoCall_1"], ["ZeroCN", "OTV_1", "NoCall", "BB"], ["CC", "CC", "AA", "BB"]]
    data = gf.read(axiom(tmp_path / "a.txt", rows, codes))
    assert data.X.T.tolist() == [[0, 2, 1, NO], [NO, NO, NO, 2], [NO, NO, 0, 2]]
    assert data.features["allele"].to_pylist() == ["B"] * 3


def test_call_codes_mark_an_axiom_file_whatever_its_probes_are_called(tmp_path):
    path = axiom(tmp_path / "a.txt", [["A", "B", "AB"]], AXIOM)
    path.write_text(path.read_text().replace("AX-", "rs"))
    assert gf.read(path).X.ravel().tolist() == [0, 2, 1]


def test_axiom_calls_of_polyploids(tmp_path):
    data = gf.read(axiom(tmp_path / "a.txt", [["AAAB", "ABBB", "NoCall"]]))
    np.testing.assert_array_equal(data.X.ravel(), [1, 3, np.nan])


def test_axiom_bases_beside_nocall(tmp_path):
    data = gf.read(axiom(tmp_path / "a.txt", [["AA", "AG", "GG", "NoCall"]]))
    assert (data.X.ravel().tolist(), data.features["allele"].to_pylist()) == ([0, 1, 2, NO], ["G"])


def test_an_axiom_number_that_no_header_defines(tmp_path):
    with pytest.raises(gf.GenoframeError, match="has 4, which no line"):
        gf.read(axiom(tmp_path / "a.txt", [["0", "4"]]))


def test_an_axiom_file_with_no_probe_sets(tmp_path):
    (tmp_path / "a.txt").write_text("#%call-code-1=AA:0:2\na.CEL\tb.CEL\n0\t0\n")
    with pytest.raises(gf.GenoframeError, match="first column is not probeset_id"):
        gf.read(tmp_path / "a.txt")


def digits(folder, text):
    (folder / "a.txt").write_text(f"cow1 {text * 5}\ncow2 {text * 5}\n")
    return folder / "a.txt"


@pytest.mark.parametrize(
    ("text", "missing", "expected"),
    [("02345", None, [0, 2, 1, 1, NO]), ("01259", None, [0, 1, 2, NO, NO]), ("01237", [3, 7], [0, 1, 2, NO, NO])],
)
def test_strings_of_digits(tmp_path, text, missing, expected):
    assert gf.read(digits(tmp_path, text), missing=missing).X.tolist() == [expected * 5] * 2


@pytest.mark.parametrize(("text", "named"), [("01234", "3, 4"), ("01223", "3"), ("01227", "7"), ("0.503.00", "3")])
def test_digits_with_several_meanings(tmp_path, text, named):
    with pytest.raises(gf.GenoframeError, match=f"It has {named} among its calls"):
        gf.read(digits(tmp_path, text))


def cross(folder, control, **tables):
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text.replace("|", "\n"))
    (folder / "cross.yaml").write_text(f"{control}\ngeno: [{', '.join(f'{name}.csv' for name in tables)}]\n")
    return gf.read(folder / "cross.yaml")


@pytest.mark.parametrize(
    ("control", "expected"),
    [
        ("crosstype: risib\ngenotypes: {A: 1, B: 2}", [0, NO, 2]),
        ("crosstype: f2\ngenotypes: {A: 1, H: 2}", [0, 1, NO]),
        ("crosstype: f2", [0, 1, 2]),
        ("crosstype: f2\nna.strings: H", [0, NO, 2]),
    ],
)
def test_the_calls_of_a_cross(tmp_path, control, expected):
    data = cross(tmp_path, control, g="id,m1,m2,m3|a,A,H,B|")
    assert data.X.tolist() == [expected]
    assert any("1 call as missing" in note for note in data.notes) == ("genotypes" in control)


def test_a_cross_with_no_listed_call(tmp_path):
    with pytest.raises(gf.GenoframeError, match="leaves no call"):
        cross(tmp_path, "crosstype: f2", g="id,m1,m2|a,SS,SB|")


def test_a_title_is_no_header_of_a_cross(tmp_path):
    with pytest.raises(gf.GenoframeError, match="column with no name"):
        cross(tmp_path, "crosstype: f2", g="Title,,|id,m1,m2|a,A,B|")


def test_the_files_of_a_cross_are_joined_by_id(tmp_path):
    data = cross(tmp_path, "crosstype: f2", g="id,m1|a,A|b,H|", h="id,m2|c,A|a,B|")
    assert (data.sample_ids, data.X.tolist()) == (["a", "b", "c"], [[0, 2], [1, NO], [NO, 0]])
