import gzip
import tracemalloc

import cyvcf2
import numpy as np
import pytest
from bed_reader import to_bed
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import genoframe as gf

NO = gf.MISSING_CALL
HEADER = (
    '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"
)


def vcf_text(*records, samples="a b c"):
    rows = [f"1 {place} . . . GT {calls}" for place, calls in records]
    return HEADER + "".join("\t".join(row.split()) + "\n" for row in [samples, *rows])


def write_set(folder, X):
    """The calls as copies of G against A, in every format."""
    samples, snps = [f"s{i}" for i in range(len(X))], [f"rs_{j}" for j in range(X.shape[1])]
    pedigree = [f"f {name} 0 0 0 -9" for name in samples]

    def spelt(rows, spellings):
        return [" ".join(spellings[min(3, abs(call))] for call in row) for row in rows.tolist()]

    def lines(*columns):
        return "".join(" ".join(cells) + "\n" for cells in zip(*columns, strict=True))

    counts = spelt(X, ["0", "1", "2", "NA"])
    records = [(f"{j + 1} rs_{j} A G", calls) for j, calls in enumerate(spelt(X.T, ["0/0", "1|0", "1/1", "./."]))]
    texts = {
        "raw": f"FID IID PAT MAT SEX PHENOTYPE {' '.join(f'{snp}_G(/A)' for snp in snps)}\n" + lines(pedigree, counts),
        "txt": f"sample_id {' '.join(snps)}\n" + lines(samples, counts),
        "ped": lines(pedigree, spelt(X, ["A A", "G A", "G G", "0 0"])),
        "map": "".join(f"1 {snp} 0 {j + 1}\n" for j, snp in enumerate(snps)),
        "vcf": vcf_text(*records, samples=" ".join(samples)),
    }
    for ending, text in texts.items():
        (folder / f"set.{ending}").write_text(text)
    alleles = {"allele_1": ["G"] * len(snps), "allele_2": ["A"] * len(snps)}
    to_bed(folder / "set.bed", X, {"iid": samples, "sid": snps, **alleles}, num_threads=1)
    return folder / "set.bed"


@pytest.mark.slow
@given(arrays(np.int8, array_shapes(min_dims=2, max_dims=2, max_side=6), elements=st.sampled_from([0, 1, 2, NO])))
def test_every_format_gives_the_same_calls(tmp_path_factory, X):
    bed = write_set(tmp_path_factory.mktemp("set"), X)
    wanted = gf.read(bed).features
    for ending in ("bed", "raw", "txt", "ped", "vcf"):
        data = gf.read(bed.with_suffix(f".{ending}"))
        assert (data.kind, data.X.dtype) == ("genotypes", np.int8)
        np.testing.assert_array_equal(gf.match_features(data, wanted, "genotypes").X, X)


@pytest.fixture
def bed(tmp_path):
    return write_set(tmp_path, np.array([[0, 1], [2, NO], [1, 1]], np.int8))


@pytest.mark.parametrize(
    ("codes", "expected"),
    [("1.5 -9 NA", [1.5, None, None]), ("2 0 1", [2, None, 1]), ("0 1 -9", [0, 1, None])],
)
def test_missing_phenotypes(bed, codes, expected):
    bed.with_suffix(".fam").write_text("".join(f"f s{i} 0 0 {i} {code}\n" for i, code in enumerate(codes.split())))
    data = gf.read(bed)
    assert data.column("phenotype").to_pylist() == expected
    assert data.column("sex").to_pylist() == [None, 1, 2]


def test_a_sheet_joins_on_iid_and_on_fid_where_iids_repeat(bed, tmp_path):
    sheet = tmp_path / "pheno.txt"
    sheet.write_text("FID IID milk\nother s2 5\nother s0 -9\n")
    assert gf.read(bed, sheet).column("milk").to_pylist() == [None, None, 5]
    bed.with_suffix(".fam").write_text("x 1 0 0 0 -9\ny 1 0 0 0 -9\ny 2 0 0 0 -9\n")
    sheet.write_text("#FID IID milk\ny 1 7\ny 2 8\nx 1 9\n")
    data = gf.read(bed, sheet)
    assert (data.sample_ids, data.column("milk").to_pylist()) == (["x_1", "y_1", "y_2"], [9, 7, 8])
    with pytest.raises(gf.GenoframeError, match="needs a column FID"):
        gf.read(bed, {"IID": ["1", "2"], "milk": [1, 2]})


@pytest.mark.parametrize(
    ("ending", "change", "message"),
    [
        (".bed", lambda content: content[:-1], "has 4 bytes, but .* need 5"),
        (".bed", lambda content: b"chr1\t5\t9\n", "not a PLINK .bed"),
        (".bim", lambda content: content[:-5], r"set\.bim: Line 2 has 4 cells"),
        (".fam", lambda content: b"", r"set\.fam: The file is empty"),
    ],
)
def test_a_damaged_plink_set(bed, ending, change, message):
    bed.with_suffix(ending).write_bytes(change(bed.with_suffix(ending).read_bytes()))
    with pytest.raises(gf.GenoframeError, match=message):
        gf.read(bed)


def test_a_missing_companion_is_named(bed):
    bed.with_suffix(".bim").unlink()
    with pytest.raises(gf.GenoframeError, match=r"needs set\.bim"):
        gf.read(bed)


@pytest.mark.slow
def test_a_bed_stays_at_two_bits(tmp_path):
    X = np.zeros((8000, 6000), np.int8, order="F")
    to_bed(tmp_path / "large.bed", X, {"sid": ["repeated"] * 6000}, num_threads=1)
    gf.read(tmp_path / "large.bed")
    tracemalloc.start()
    gf.read(tmp_path / "large.bed", {"IID": ["iid1"], "milk": [1]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * X.nbytes


def test_a_dosage_table_with_a_trait_and_minus_nine(tmp_path):
    X = np.random.default_rng(0).choice([0, 1, 2, -9], (12, 20))
    rows = [["sample_id", "milk", *(f"m{j}" for j in range(20))], *([f"s{i}", i + 0.1, *X[i]] for i in range(12))]
    (tmp_path / "doses.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    data = gf.read(tmp_path / "doses.csv")
    np.testing.assert_array_equal(data.X, np.where(X == -9, NO, X))
    assert data.column("milk").to_pylist() == [i + 0.1 for i in range(12)]


ODD_RECORDS = vcf_text(("5 . A G,T", "0/1 1/2 2|2"), ("7 rs7 C T", "1 0 ./1"), ("9 . C .", "0/0 . 0/0"))


@pytest.mark.parametrize("form", ["plain", "gzip", "bare", "edited", "bcf"])
def test_vcf_rules(tmp_path, capfd, form):
    path = tmp_path / "calls.vcf"
    text = {"bare": ODD_RECORDS[ODD_RECORDS.index("#CHROM") :], "edited": ODD_RECORDS.replace("\n", " \r\n\r\n")}
    path.write_bytes((gzip.compress if form in ("gzip", "bare") else bytes)(text.get(form, ODD_RECORDS).encode()))
    if form == "bcf":
        source, path = cyvcf2.VCF(path), path.with_suffix(".bcf")
        writer = cyvcf2.Writer(str(path), source)
        for record in source:
            writer.write_record(record)
        writer.close()
    data = gf.read(path)
    assert data.feature_ids == ["1:5:G", "1:5:T", "rs7", "1:9"]
    assert data.features["allele"].to_pylist() == ["G", "T", "T", None]
    assert data.X.T.tolist() == [[1, NO, NO], [NO, NO, 2], [2, 0, NO], [0, NO, 0]]
    assert any("Split 1 multi-allelic record" in note for note in data.notes)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ODD_RECORDS[:-7], "record after 1:7"),
        (vcf_text(), "no variants"),
        (vcf_text(("5 . A G", "0/3 0/0 0/0")), "allele that it does not list"),
        (vcf_text(("5 . A G", "0.1 1 2")).replace("\tGT\t", "\tGQ\t"), "no calls"),
        (vcf_text(("5 . A G", "0/1 0/0"), samples="a a"), "names no sample twice"),
        ("gene,a\ng,1\n", "not a VCF"),
    ],
)
def test_a_bad_vcf(tmp_path, text, message):
    (tmp_path / "calls.vcf").write_text(text)
    with pytest.raises(gf.GenoframeError, match=message):
        gf.read(tmp_path / "calls.vcf")


def test_a_packed_vcf_that_is_cut_short(tmp_path):
    (tmp_path / "calls.vcf.gz").write_bytes(gzip.compress(ODD_RECORDS.encode())[:-10])
    with pytest.raises(gf.GenoframeError, match="cut short"):
        gf.read(tmp_path / "calls.vcf.gz")


def test_a_dosage_table_with_snps_in_rows_keeps_places_and_alleles(tmp_path):
    (tmp_path / "set.traw").write_text("CHR\tSNP\t(C)M\tPOS\tCOUNTED\tALT\ta\tb\n1\trs1\t0.5\t9\tG\tA\t2\tNA\n")
    data = gf.read(tmp_path / "set.traw")
    assert data.X.tolist() == [[2], [NO]]
    assert data.features.to_pylist() == [
        {"feature_id": "rs1", "chromosome": "1", "cm": 0.5, "position": 9, "allele": "G", "other_allele": "A"}
    ]


def test_a_name_with_a_space_in_a_bim_file_is_named_as_the_cause(bed):
    bim = bed.with_suffix(".bim")
    bim.write_text(bim.read_text().replace("rs_0", "rs 0"))
    with pytest.raises(gf.GenoframeError, match=r"set\.bim: Line 1 .* White space"):
        gf.read(bed)


def test_missing_dosages_in_a_vcf_hide_no_other_value(tmp_path):
    def read(field, cells):
        (path := tmp_path / "a.vcf").write_text(vcf_text(("5 rs1 A G", cells)).replace("\tGT\t", f"\t{field}\t"))
        return gf.read(path)

    # The signalling NaN that htslib gives would make these NaN.
    assert np.nanmax(read("DS", "1.5 . 0.5").X) == np.fmax.reduce(read("DS", "1.5 0.5 .").X, axis=None) == 1.5
    with pytest.raises(gf.GenoframeError, match="GP at 1:5"):
        read("GP", "0,30,50 . .")
