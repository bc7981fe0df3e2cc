import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import genoframe as gf

NO = gf.MISSING_CALL
HAPMAP = [
    "rs#",
    "alleles",
    "chrom",
    "pos",
    "strand",
    "assembly#",
    "center",
    "protLSID",
    "assayLSID",
    "panelLSID",
    "QCcode",
]
VCF = "##fileformat=VCFv4.2\n##contig=<ID=1>\n" + "".join(
    f'##FORMAT=<ID={name},Number={n},Type={kind},Description="">\n'
    for name, n, kind in (("GT", 1, "String"), ("DS", "A", "Float"), ("GP", "G", "Float"))
)
calls = arrays(np.int8, st.tuples(st.integers(1, 6), st.integers(2, 12)), elements=st.sampled_from([0, 1, 2, NO]))


def lines(rows, mark="\t"):
    return "".join(mark.join(map(str, row)) + "\n" for row in rows)


def vcf(folder, samples, *records):
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
    (folder / "g.vcf").write_text(VCF + lines([header, *(record.split() for record in records)]))
    return folder / "g.vcf"


def texts(X):
    """Copies of G against A (or of B), in each format that spells them: the file's text and the counted allele."""
    samples, snps = [f"s{i}" for i in range(len(X))], [f"AX-{j}" for j in range(X.shape[1])]

    def spelled(*words):
        return np.array(words)[np.where(X == NO, 3, X)]

    def by_marker(cells, *facts):
        return [[snp, *facts, *column] for snp, column in zip(snps, cells.T, strict=True)]

    def hapmap(*words):
        return lines([HAPMAP + samples, *by_marker(spelled(*words), "A/G", 1, 5, "+", *["NA"] * 6)])

    long = [[snp, name, *cell] for name, row in zip(samples, spelled("AA", "AB", "BB", "--"), strict=True)
            for snp, cell in zip(snps, row, strict=True)]  # fmt: skip
    return {
        "hapmap": (hapmap("AA", "GA", "GG", "NN"), "G"),
        "iupac": (hapmap("A", "R", "G", "N"), "G"),
        "report": (
            lines([["[Header]"], ["[Data]"], ["SNP Name", "Sample ID", "Allele1 - AB", "Allele2 - AB"], *long]),
            "B",
        ),
        "matrix": (lines([["[Header]"], ["[Data]"], ["", *samples], *by_marker(spelled("AA", "AB", "BB", "--"))]), "B"),
        "axiom": (lines([["probeset_id", *samples], *by_marker(spelled("AA", "AB", "BB", "NoCall"))]), "B"),
        "numbers": (lines([["#%x=1"], ["probeset_id", *samples], *by_marker(spelled("0", "1", "2", "-1"))]), "B"),
        "letters": (lines([["marker", *samples], *by_marker(spelled("A/A", "A/G", "G/G", "NA"))], ","), "G"),
    }


@pytest.mark.parametrize("form", texts(np.zeros((1, 1), np.int8)))
@settings(max_examples=15)
@given(X=calls)
def test_spelled_calls_come_back(tmp_path_factory, form, X):
    X[0, 0] = 1
    text, allele = texts(X)[form]
    (path := tmp_path_factory.mktemp("calls") / "g.txt").write_text(text)
    data = gf.read(path)
    wanted = {"feature_id": data.feature_ids, "allele": [allele] * X.shape[1], "other_allele": ["A"] * X.shape[1]}
    assert data.sample_ids == [f"s{i}" for i in range(len(X))]
    np.testing.assert_array_equal(gf.match_features(data, gf.read_table(wanted), "genotypes").X, X)


@given(X=arrays(np.int8, (3, 12), elements=st.sampled_from([0, 1, 2, NO])))
def test_blupf90(tmp_path_factory, X):
    rows = [[f"cow{i}", " " * i, "".join(map(str, row))] for i, row in enumerate(np.where(X == NO, 5, X))]
    (path := tmp_path_factory.mktemp("calls") / "snp.dat").write_text(lines(rows, " "))
    np.testing.assert_array_equal(gf.read(path).X, X)


def test_a_cross_with_a_trait_among_its_letters(tmp_path):
    (tmp_path / "f2.csv").write_text("sample_id,bolting,m1,m2,m3\na,1.5,A,H,B\nb,2,B,-,H\nc,0,H,A,A\n")
    data = gf.read(tmp_path / "f2.csv")
    assert data.X.tolist() == [[0, 1, 2], [2, NO, 1], [1, 0, 0]]
    assert data.column("bolting").to_pylist() == [1.5, 2, 0]


def test_a_qtl2_control_file(tmp_path):
    for name, text in {
        "ril.yaml": "crosstype: riself\ngeno: g.csv\npheno: p.csv\ngmap: m.csv\ngenotypes:\n  L: 1\n  N: 2\n",
        "g.csv": "# note, with a comma\nid,m1,m2\n1,L,N\n2,N,-\n",
        "p.csv": "id,angle\n2,7.5\n1,3\n",
        "m.csv": "marker,chr,pos\nm2,1,4.5\nm1,1,0\n",
    }.items():
        (tmp_path / name).write_text(text)
    data = gf.read(tmp_path / "ril.yaml")
    assert data.X.tolist() == [[0, 2], [2, NO]]
    assert (data.column("angle").to_pylist(), data.features["cm"].to_pylist()) == ([3, 7.5], [0, 4.5])


@pytest.mark.parametrize(
    "traits",
    ["<Trait>\theight\t\nb\t-999\na\t2.5\n", "<Phenotype>\ntaxa data\nTaxa height\na 2.5\nb NaN\n"],
)
def test_tassel_and_a_map_of_places(tmp_path, traits):
    (tmp_path / "g.txt").write_text("<Numeric>\n<Marker>\tm1\tm2\na\t0\t0.5\nb\t1\tNA\n")
    (tmp_path / "t.txt").write_text(traits)
    places = {"SNP": ["m2", "m1"], "Chromosome": [2, 1], "Position": [20, 10]}
    data = gf.read(tmp_path / "g.txt", tmp_path / "t.txt", genetic_map=places)
    assert (data.X.tolist(), data.column("height").to_pylist()) == ([[0, 1], [2, NO]], [2.5, None])
    assert data.features.to_pylist()[0] == {"feature_id": "m1", "chromosome": "1", "position": 10}


def test_vcf_dosages_far_places_and_stand_ins(tmp_path):
    records = [
        "1 5000000000 a A G . . . DS 0.25 .",
        "1 6 b A G . . . GP 0,0.5,0.5 0.25,0.75",
        "1 7 c A G,<NON_REF> . . . GT:DS 0/1:0.5,0 0/2:0,1",
        "1 8 d A <NON_REF> . . . GT 0/0 0/0",
    ]
    data = gf.read(vcf(tmp_path, "xy", *records))
    assert (data.feature_ids, data.features["position"][0].as_py()) == (list("abc"), 5_000_000_000)
    np.testing.assert_array_equal(data.X.T, [[0.25, np.nan], [1.5, 1.5], [1, np.nan]])
    assert gf.read(vcf(tmp_path, "xy", records[2]), layer="DS").X.ravel().tolist() == [0.5, 0]


def test_tetraploid_calls_become_dosages(tmp_path):
    X = np.random.default_rng(0).integers(0, 5, (20, 30))
    words = np.array(["/".join("0" * (4 - n) + "1" * n) for n in range(5)])[X]
    records = [f"1 {j + 1} m{j} A G . . . GT {' '.join(column)}" for j, column in enumerate(words.T)]
    np.testing.assert_array_equal(gf.read(vcf(tmp_path, [f"s{i}" for i in range(20)], *records)).X, X)


@pytest.mark.parametrize(
    ("program", "options", "name"),
    [
        ("plink1.9", "--make-bed", "o.bed"),
        ("plink1.9", "--recode", "o.ped"),
        ("plink1.9", "--recode tab", "o.ped"),
        ("plink1.9", "--recode compound-genotypes", "o.ped"),
        ("plink1.9", "--recode transpose", "o.tped"),
        ("plink1.9", "--recode lgen", "o.lgen"),
        ("plink1.9", "--recode A include-alt", "o.raw"),
        ("plink1.9", "--recode A-transpose", "o.traw"),
        ("plink1.9", "--recode vcf", "o.vcf"),
        ("plink1.9", "--recode oxford", "o.gen"),
        ("plink2", "--make-pgen", "o.pgen"),
        ("plink2", "--make-pgen vzs", "o.pgen"),
        ("plink2", "--export bgen-1.1", "o.bgen"),
        ("plink2", "--export bgen-1.3", "o.bgen"),
        ("plink2", "--export ind-major-bed", "o.bed"),
    ],
)
def test_what_plink_writes(tmp_path, program, options, name):
    if not shutil.which(program):
        pytest.skip("PLINK is not installed")
    X = np.random.default_rng(0).choice([0, 1, 2, NO], (9, 7))
    words = np.array(["0/0", "0/1", "1/1", "./."])[np.where(X == NO, 3, X)]
    records = [f"1 {j + 1} rs{j} A G . . . GT {' '.join(column)}" for j, column in enumerate(words.T)]
    source = vcf(tmp_path, [f"s{i}" for i in range(9)], *records)
    command = [
        program,
        "--vcf",
        source,
        "--const-fid",
        "f",
        "--memory",
        "700",
        *options.split(),
        "--out",
        tmp_path / "o",
    ]
    subprocess.run(command, check=True, capture_output=True)
    data = gf.read(tmp_path / name, {"FID": ["f"] * 9, "IID": [f"s{i}" for i in range(9)], "y": list(range(10, 19))})
    found = gf.as_floats(gf.match_features(data, gf.read(source).features, "genotypes").X)
    np.testing.assert_allclose(found, np.where(X == NO, np.nan, X), atol=1e-4)
    assert data.column("y").to_pylist() == list(range(10, 19))


@pytest.mark.parametrize(
    ("options", "name"), [("--make-pgen", "o.pgen"), ("--export bgen-1.2", "o.bgen"), ("--export A", "o.raw")]
)
def test_dosages_through_plink2(tmp_path, options, name):
    if not shutil.which("plink2"):
        pytest.skip("PLINK 2 is not installed")
    source = vcf(tmp_path, "xyz", "1 5 a A G . . . DS 0.25 1.5 .", "1 6 b C T . . . DS 2 0 1")
    command = ["plink2", "--vcf", source, "dosage=DS", "--memory", "700", *options.split(), "--out", tmp_path / "o"]
    subprocess.run(command, check=True, capture_output=True)
    expected = gf.read(source)
    np.testing.assert_allclose(
        gf.match_features(gf.read(tmp_path / name), expected.features, "genotypes").X, expected.X, atol=1e-3
    )


def test_a_multiallelic_pgen_is_split_like_its_vcf(tmp_path):
    if not shutil.which("plink2"):
        pytest.skip("PLINK 2 is not installed")
    source = vcf(tmp_path, "xyz", "1 5 a A G,T . . . GT 0/1 2/2 ./.", "1 6 b C T . . . GT 0/0 1/1 0/1")
    subprocess.run(
        ["plink2", "--vcf", source, "--memory", "700", "--out", tmp_path / "o"], check=True, capture_output=True
    )
    found, expected = gf.read(tmp_path / "o.pgen"), gf.read(source)
    assert (found.features, found.X.tolist()) == (expected.features, expected.X.tolist())


def test_the_looser_forms_that_plink_loads(tmp_path):
    (tmp_path / "a.map").write_text("1 rs1 100\n1 rs2 -5\n1 rs3 300\n")
    (tmp_path / "a.ped").write_text("# typed in\nf a 0 0 1 1 AG CC TT\nf b 0 0 1 1 GG CC TT\nf c 0 0 1 1 GG CC TA\n")
    data = gf.read(tmp_path / "a.ped")
    assert (data.feature_ids, data.X.tolist()) == (["rs1", "rs3"], [[1, 0], [0, 0], [0, 1]])


def test_a_dash_is_an_allele_only_where_hapmap_lists_it(tmp_path):
    rows = [["m1", "C/T", *[1] * 9, "CC", "--", "CT"], ["m2", "A/-", *[1] * 9, "AA", "--", "A-"]]
    (tmp_path / "g.hmp.txt").write_text(lines([[*HAPMAP, *"abc"], *rows]))
    assert gf.read(tmp_path / "g.hmp.txt").X.T.tolist() == [[0, NO, 1], [0, 2, 1]]


def test_a_column_for_each_allele(tmp_path):
    (tmp_path / "g.csv").write_text("sample_id,m1_1,m1_2,m2_1,m2_2\na,A,G,C,C\nb,G,G,0,0\nc,A,A,T,C\n")
    data = gf.read(tmp_path / "g.csv")
    assert (data.feature_ids, data.X.T.tolist()) == (["m1", "m2"], [[1, 2, 0], [0, NO, 1]])
