"""Which columns are samples, and which rows are one gene, in SOFT, MaxQuant's and quantifiers' files."""

import numpy as np
import pytest

import genoframe as gf

NAN = np.nan


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(" ", "\t").replace("~", " ").replace("|", "\n"))
    return path


def family(folder, *samples):
    text = "^SERIES~=~GSE1|"
    for name, rows in (("GPL1", "1 A|2 B|3 C"), ("GPL2", "1 C|2 B|3 A")):
        text += f"^PLATFORM~=~{name}|!platform_table_begin|ID Gene~Symbol|{rows}|!platform_table_end|"
    for i, (name, rows) in enumerate(samples):
        text += f"^SAMPLE~=~GSM{i}|!Sample_platform_id~=~{name}|"
        text += f"!sample_table_begin|ID_REF VALUE|{rows}|!sample_table_end|"
    return write(folder / "a.soft", text)


def test_two_platforms_with_the_same_probe_ids(tmp_path):
    with pytest.raises(gf.GenoframeError, match=r"several platforms \(GPL1 and GPL2\)"):
        gf.read(family(tmp_path, ("GPL1", "1 0.5|2 1.5"), ("GPL2", "1 0.5|2 1.5")))


def test_samples_have_all_probes_and_their_own_platforms_symbols(tmp_path):
    data = gf.read(family(tmp_path, ("GPL2", "1 0.5"), ("GPL2", "3 3.5|2 2.5|1 1.5"), ("GPL2", "2 4.5")))
    assert (data.feature_ids, data.features["symbol"].to_pylist()) == (["1", "3", "2"], ["C", "A", "B"])
    np.testing.assert_array_equal(data.X, [[0.5, NAN, NAN], [1.5, 3.5, 2.5], [NAN, NAN, 4.5]])


def test_every_row_of_a_repeated_probe_counts(tmp_path):
    data = gf.read(family(tmp_path, ("GPL1", "1 0.5|1 2.5|2 1.5"), ("GPL1", "2 3.5|1 4.5|1 1.5")))
    assert (data.feature_ids, data.X.tolist()) == (["1", "2"], [[2.5, 1.5], [4.5, 3.5]])


TMT = [f"Reporter intensity{kind} {rest}" for kind in (" corrected", "", " count") for rest in ("1", "1 a", "2 a")]
SILAC = [
    f"{name}{label}{run}" for name in ("Intensity", "iBAQ") for run in ("", " a", " b") for label in ("", " L", " H")
]
RATIOS = [f"Ratio H/L{kind}{run}" for run in ("", " a") for kind in ("", " normalized", " variability [%]", " count")]


@pytest.mark.parametrize("mark", [" ", "."])
@pytest.mark.parametrize(
    ("columns", "layer", "quantity", "samples"),
    [
        (TMT, "Reporter intensity", "Reporter intensity", ["1 a", "2 a"]),
        (TMT, None, "Reporter intensity corrected", ["1 a", "2 a"]),
        (TMT[3:], None, "Reporter intensity", ["1 a", "2 a"]),
        (SILAC, "Intensity", "Intensity", ["a", "b"]),
        (SILAC, "Intensity H", "Intensity H", ["a", "b"]),
        ([*SILAC, "iBAQ peptides"], "iBAQ", "iBAQ", ["a", "b"]),
        (SILAC + RATIOS, "Ratio H/L", "Ratio H/L", ["a"]),
        (["Intensity L", "Intensity H", "Intensity H 2"], None, "Intensity", ["L", "H", "H 2"]),
    ],
)
def test_a_maxquant_layer_is_one_quantity(tmp_path, mark, columns, layer, quantity, samples):
    header = "\t".join(["Protein IDs", "Peptide counts (all)", *columns]).replace(" ", mark)
    values = [100 + j for j in range(len(columns))]
    (tmp_path / "a.txt").write_text(header + "\nP1\t3\t" + "\t".join(map(str, values)) + "\n")
    data = gf.read(tmp_path / "a.txt", layer=layer)
    assert data.sample_ids == [name.replace(" ", mark) for name in samples]
    assert data.X.ravel().tolist() == [values[columns.index(f"{quantity} {name}")] for name in samples]


def test_the_loci_of_a_gene_are_summed(tmp_path):
    header = "Gene~ID Gene~Name Reference Strand Start End Coverage FPKM TPM|"
    for i, rows in enumerate(["A 1.5|B 4.5|A 2.25", "B 7.5|A 0.5|A 0.25", "A 3.5|B 1.5|B 1.25"]):
        write(tmp_path / f"s{i}.tab", header + rows.replace(" ", " name 1 + 1 9 1 1 ") + "|")
    data = gf.read(tmp_path)
    assert (data.feature_ids, data.X.tolist()) == (["A", "B"], [[3.75, 4.5], [0.75, 7.5], [3.5, 2.75]])
    assert gf.read(tmp_path / "s0.tab").X.tolist() == [[3.75, 4.5]]


def test_the_probes_of_a_nanostring_gene_are_summed(tmp_path):
    rows = "CodeClass,Name,Accession,Count|Endogenous,A,x,5|Endogenous,A,y,7"
    path = write(tmp_path / "a.RCC", f"<Header>|</Header>|<Code_Summary>|{rows}|</Code_Summary>|")
    assert gf.read(path).X.tolist() == [[12]]


def salmon(path, rows):
    return write(path, "Name Length EffectiveLength TPM NumReads|" + rows.replace(" ", " 9 8 1 ") + "|")


@pytest.fixture
def run(tmp_path):
    for name in "ab":
        salmon(tmp_path / "run" / name / "quant.sf", "t1 10|t2 20|t3 40")
        salmon(tmp_path / "run" / name / "quant.genes.sf", "g1 30|g2 40")
    return tmp_path / "run"


@pytest.mark.parametrize(
    "table",
    [
        "t1 g1|t2 g1|t3 g2|",
        "g1 t1|g1 t2|g2 t3|",
        "TXNAME GENEID|t1 g1|t2 g1|t3 g2|",
        "transcript_id gene_id gene_name|t1 g1 A|t2 g1 A|t3 g2 A|",
    ],
)
@pytest.mark.parametrize("part", ["", "a/quant.sf", "a/quant.genes.sf"])
def test_tx2gene_gives_genes_from_either_file(tmp_path, run, table, part):
    data = gf.read(run / part, tx2gene=write(tmp_path / "map.tsv", table))
    assert (data.feature_ids, data.X[0].tolist()) == (["g1", "g2"], [30, 40])


def test_tx2gene_reads_the_transcripts_beside_other_genes(run):
    assert gf.read(run, tx2gene={"tx": ["t1", "t2", "t3"], "symbol": list("ABB")}).X.tolist() == [[10, 60]] * 2


def test_genes_with_one_transcript_each_stay_genes(run):
    table = {"transcript_id": ["t1", "t3"], "gene_id": ["g1", "g2"]}
    assert gf.read(run / "a/quant.genes.sf", tx2gene=table).feature_ids == ["g1", "g2"]


def test_a_transcript_with_two_genes(run):
    with pytest.raises(gf.GenoframeError, match="t1 to both g1 and g2"):
        gf.read(run, tx2gene={"tx": ["t1", "t2", "t3", "t1"], "gene": ["g1", "g1", "g2", "g2"]})


def test_a_sample_with_no_file_of_genes_is_not_dropped(run):
    (run / "b/quant.genes.sf").unlink()
    with pytest.raises(gf.GenoframeError, match=r"quant\.sf has no file of genes"):
        gf.read(run)


def test_a_maxquant_flag_counts_in_the_first_column(tmp_path):
    header = "Only~identified~by~site Protein~IDs Peptide~counts~(all) LFQ~intensity~a LFQ~intensity~b|"
    path = write(tmp_path / "proteinGroups.txt", header + " P1 3 100 200|+ P2 3 300 400| P3 3 500 600|")
    assert gf.read(path).feature_ids == ["P1", "P3"]
