import gzip

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import genoframe as gf
from genoframe_plugins.formats import arrow_csv

GENES = ["ENSG01", "ENSG02", "ENSG03"]
PROGRAMS = {
    "{}/quant.sf": ("Name Length EffectiveLength TPM NumReads|", "{} 9 8 1.5 {}|"),
    "{}/abundance.tsv": ("target_id length eff_length est_counts tpm|", "{} 9 8 {} 1.5|"),
    "{}.genes.results": (
        "gene_id transcript_id(s) length effective_length expected_count TPM FPKM|",
        "{} t,u 9 8 {} 1 1|",
    ),
    "{}_ReadsPerGene.out.tab": ("N_unmapped 5 5 5|N_noFeature 1 9999 1|", "{} 7777 0 {}|"),
    "x/{}.rna_seq.augmented_star_gene_counts.tsv": (
        "#gene-model|gene_id gene_name gene_type unstranded stranded_first|N_unmapped   5 5|",
        "{} A coding {} 1|",
    ),
    "{}.htseq.counts.gz": ("", "{} {}|"),
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = text.replace(" ", "\t").replace("~", " ").replace("|", "\n").encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def write_samples(folder, name, X):
    header, row = PROGRAMS[name]
    for i, counts in enumerate(X):
        pairs = list(zip(GENES, counts, strict=True))[:: -1 if i else 1]
        write(folder / name.format(f"s{i}"), header + "".join(row.format(*pair) for pair in pairs))
    return folder


@pytest.mark.parametrize("name", PROGRAMS)
@settings(max_examples=5)
@given(X=arrays(int, (2, 3), elements=st.integers(1, 5000)))
def test_a_folder_or_one_file_gives_the_counts(tmp_path_factory, name, X):
    folder = write_samples(tmp_path_factory.mktemp("run"), name, X)
    data = gf.read(folder, write(folder / "sheet.tsv", "sample label|s1 1|s0 0|"))
    assert (data.sample_ids, data.feature_ids, data.X.tolist()) == (["s0", "s1"], GENES, X.tolist())
    one = gf.read(folder / name.format("s0"))
    assert (one.sample_ids, one.X.tolist()) == (["s0"], X[:1].tolist())


def test_transcripts_are_summed_and_a_layer_is_chosen(tmp_path):
    folder = write_samples(tmp_path / "run", "{}/quant.sf", [[1, 2, 4], [8, 16, 32]])
    data = gf.read(folder, tx2gene=write(tmp_path / "map.tsv", "ENSG01.7 A|ENSG02 B|ENSG03 A|"))
    assert (data.feature_ids, data.X.tolist()) == (["A", "B"], [[5, 2], [40, 16]])
    assert (gf.read(folder, layer="TPM").X == 1.5).all()


@pytest.mark.parametrize(("kept", "message"), [(0, "is empty"), (2, "cut short")])
def test_an_unfinished_sample_stops_the_folder(tmp_path, kept, message):
    file = write_samples(tmp_path, "{}/quant.sf", [[1, 2, 4], [8, 16, 32]]) / "s1/quant.sf"
    file.write_text("".join(file.read_text().splitlines(True)[:kept]))
    with pytest.raises(gf.GenoframeError, match=message):
        gf.read(tmp_path)


@pytest.mark.parametrize(
    ("text", "samples", "features", "X"),
    [
        (
            "<Header>|</Header>|<Code_Summary>|CodeClass,Name,Accession,Count|Positive,P,x,9|Endogenous,A,x,5|</Code_Summary>|",
            ["a"],
            ["A"],
            [[5]],
        ),
        (
            "ID_REF s1 Detection~Pval s2 Detection~Pval|ILMN_1 5.5 0.1 6.5 0.2|",
            ["s1", "s2"],
            ["ILMN_1"],
            [[5.5], [6.5]],
        ),
        ("ProbeID AVG_Signal-s1 BEAD_STDERR-s1|10 5.5 3|11 7 3|", ["s1"], ["10", "11"], [[5.5, 7]]),
        (
            "Protein~IDs Peptides Intensity~a LFQ~intensity~a Reverse|P1;P2 3 9 5 |P3 3 9 0 |P4 1 1 1 +|",
            ["a"],
            ["P1", "P3"],
            [[5, np.nan]],
        ),
        ("Hugo_Symbol Entrez_Gene_Id s1| 9 1.5|A 8 2.5|", ["s1"], ["9", "A"], [[1.5, 2.5]]),
        (
            "^DATASET~=~GDS1|!dataset_table_begin|ID_REF IDENTIFIER GSM1|p A 2.5|!dataset_table_end|",
            ["GSM1"],
            ["p"],
            [[2.5]],
        ),
        (
            "^SAMPLE~=~GSM1|!sample_table_begin|ID_REF VALUE CALL|p 2.5 P|q|!sample_table_end|",
            ["GSM1"],
            ["p", "q"],
            [[2.5, np.nan]],
        ),
        (
            "SampleID OlinkID Assay LOD NPX|a O1 IL6 1 3.5|a O2 IL6 2 4|b O1 IL6 1 5|b O2 IL6 2 NA|CONTROL_SAMPLE O1 "
            "IL6 1 1|"
            "CONTROL_SAMPLE O1 IL6 1 2|",
            ["a", "b"],
            ["O1", "O2"],
            [[3.5, 4], [5, np.nan]],
        ),
        ("taxa m1 m2|1 a 0.5 7|2 b 3 9|", ["a", "b"], ["m1", "m2"], [[0.5, 7], [3, 9]]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_format_is_known_by_its_first_lines(tmp_path, text, samples, features, X, encoding):
    path = write(tmp_path / "a.txt", text)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    data = gf.read(path)
    assert (data.sample_ids, data.feature_ids) == (samples, features)
    np.testing.assert_array_equal(data.X, X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene baseMean log2FoldChange lfcSE stat pvalue padj|A 1 1 1 1 1 1|", "differential expression"),
        ("@r1|ACGT|+|IIII|", "FASTQ"),
        ("ENSG01 5 7|ENSG02 0 3|ENSG03 9 9|", "where the header belongs"),
        ("who what how|a x 1|a y 2|b x 3|b y 4|", "long table"),
        ("sample gene count|a x 1|a x 2|b x 3|b y 4|", "several rows for the sample 'a'"),
    ],
)
def test_what_is_no_matrix_is_named(tmp_path, text, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.read(write(tmp_path / "a.txt", text), orientation="samples-in-columns")


@pytest.mark.parametrize("is_large", [False, True])
@settings(max_examples=10)
@given(X=arrays(int, (3, 4), elements=st.integers(3, 99)), order=st.permutations(range(12)), gap=st.integers(0, 12))
def test_a_long_table_in_any_order(tmp_path_factory, is_large, X, order, gap):
    frame = pd.DataFrame([(f"g{j}", f"s{i}", X[i, j], f"arm{i % 2}") for i, j in np.ndindex(3, 4)]).iloc[list(order)]
    frame.columns = ["gene", "sample", "count", "arm"]
    lines = frame.to_csv(index=False).splitlines(True)
    (path := tmp_path_factory.mktemp("long") / "a.csv").write_text(
        "".join([*lines[: gap + 1], ",,,\n", *lines[gap + 1 :]])
    )
    with pytest.MonkeyPatch.context() as patch:
        if is_large:
            patch.setattr(arrow_csv, "_SMALL_FILE", 0)
            patch.setattr(arrow_csv, "_BLOCK_BYTES", 20)
        for data in (gf.read(path), gf.read(frame.reset_index(drop=True))):
            rows, columns = np.argsort(data.sample_ids), np.argsort(data.feature_ids)
            np.testing.assert_array_equal(data.X[rows][:, columns], X)
            assert data.column("arm").take(rows).to_pylist() == ["arm0", "arm1", "arm0"]


def test_matrix_market(tmp_path):
    write(tmp_path / "x_matrix.mtx.gz", "%%MatrixMarket~matrix~coordinate~integer~general|2~2~2|1~2~4|2~1~7|")
    write(tmp_path / "x_features.tsv.gz", "E1 A Gene~Expression|C1 CD3 Antibody~Capture|")
    write(tmp_path / "x_barcodes.tsv", "AC-1|AG-1|")
    data = gf.read(tmp_path)
    assert (data.sample_ids, data.feature_ids, data.X.tolist()) == (["AC-1", "AG-1"], ["E1"], [[0], [4]])


def test_r_tables(tmp_path):
    # rdata cannot write the type that pandas 3 gives to text.
    counts = pd.DataFrame(np.arange(12.0).reshape(2, 6), pd.Index(["A", "B"], object), list("uvwxyz"))
    sheet = pd.DataFrame({"id": ["v", "u"], "arm": ["p", "q"]}, dtype=object)
    rdata.write_rda(tmp_path / "a.RData", {"counts": counts, "sheet": sheet})
    data = gf.read(tmp_path / "a.RData", tmp_path / "a.RData")
    assert (data.X.T.tolist(), data.column("arm").to_pylist()[:2]) == (counts.values.tolist(), ["q", "p"])


def test_geo_characteristics(tmp_path):
    cells = '"age: 50; drug: a (dose: 1, max: 2); drug: b"\t"age: 6\r1, drug: c, d"'
    (tmp_path / "a_series_matrix.txt").write_bytes(
        f"!Sample_geo_accession\tG1\tG2\n!Sample_characteristics_ch1\t{cells}\n".encode()
    )
    table = gf.read_table(tmp_path / "a_series_matrix.txt").drop_columns("sample_id").to_pydict()
    assert table == {"age": ["50", "6 1"], "drug": ["a (dose: 1, max: 2)", "c, d"], "drug_2": ["b", None]}


def test_a_platform_with_its_symbols_in_a_named_column(tmp_path):
    platform = write(
        tmp_path / "GPL1.txt", "^PLATFORM~=~GPL1|!platform_table_begin|ID X ORF X|p 1 A 1|q 1|!platform_table_end|"
    )
    data = gf.read(write(tmp_path / "a.tsv", "probe s|p 5.5|q 6.5|"), annotation=platform, symbol_column="ORF")
    assert data.features["symbol"].to_pylist() == ["A", None]


def test_codes_out_of_order_in_a_cls_file_are_ambiguous(tmp_path):
    with pytest.raises(gf.GenoframeError, match=r"GSEA.*GenePattern"):
        gf.read_table(write(tmp_path / "a.cls", "3~2~1|#~a~b|1~0~1|"))


@pytest.mark.parametrize(
    "text",
    [
        ",101,102|G1,5,7|G2,6,8|G3,9,9|",
        "probeset_id a b|AFFX-BioB-5_at 5.5 7|1_at 6 8|2_at 9 9|",
        "miRNA 101 102|G1 5 7|G2 6 8|G3 9 9|",
    ],
)
def test_a_plain_table_is_left_to_its_own_reader(tmp_path, text):
    assert gf.read(write(tmp_path / "a.txt", text), orientation="samples-in-columns").X.shape == (2, 3)


def test_a_melted_table_has_its_samples_in_the_other_column():
    data = gf.read({"gene": list("ABAB"), "variable": list("sstt"), "value": [5.5, 6, 7, 8]})
    assert (data.sample_ids, data.X.tolist()) == (["s", "t"], [[5.5, 6], [7, 8]])


def test_biotypes_are_not_genes(tmp_path):
    table = {"ensembl_transcript_id": GENES, "gene_biotype": ["coding"] * 3, "ensembl_gene_id": list("AAB")}
    assert gf.read(write_samples(tmp_path, "{}/quant.sf", [[1, 2, 4]]), tx2gene=table).X.tolist() == [[3, 4]]


def test_bead_counts_are_not_signals(tmp_path):
    path = write(tmp_path / "a.txt", "ID_REF s s.Avg_NBEADS s.Detection~Pval|ILMN_1 5.5 30 0.1|")
    assert gf.read(path).X.tolist() == [[5.5]]
