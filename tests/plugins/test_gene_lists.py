import numpy as np
import pytest

import genoframe as gf

VALUES = np.random.default_rng(0).normal(8, 1, (40, 60))
DATA = gf.Dataset(
    VALUES,
    {"sample_id": [f"s{row}" for row in range(40)], "y": np.where(VALUES[:, :4].sum(axis=1) > 32, "case", "control")},
    {"feature_id": [f"{j}_at" for j in range(60)], "symbol": [*(f"G{j}" for j in range(59)), "Actb"]},
)
TABLE = "gene,log2fc,remark\nG1,1.5,replaces G0\nG2,1.2,G0\nG3,0.5,new\n"


def listed(tmp_path, text):
    (tmp_path / "genes.csv").write_text(text)
    model = gf.train(gf.recipe("signature", force_genes=tmp_path / "genes.csv"), DATA, "y")
    return sorted(row["symbol"] for row in model.signature.to_pylist() if row["remark"] == "forced in")


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "Rang;Gen;Wert;Bemerkung\n1;G1;1,5;ersetzt G0\n2;G2;1,2;G0\n3;G3;0,5;neu\n",
        "My list,,\n\n" + TABLE,
        "Gen\nG1\nG2\nG3\n",
        "Gene Symbol\nG1\nG2\nG3\n",
        "G1\t1.5\treplaces G0\nG2\t1.2\tnew\nG3\t0.5\tnew\n",
        "# from G0\nG1 # replaces G0\nG2\nG3\n",
        "G1, G2\nG3\n",
        "G1 G2 G3",
        "logFC P\nG1 1.5 0.1\nG2 1.2 0.1\nG3 0.5 0.2\n",
        "gene_id,gene_name\nENSG1,G1\nENSG2,G2\nENSG3,G3\n",
        "probe,symbol\n1_at,G1\n2_at,G2\n3_at,G3\n",
        "replaces,gene\nG4,G1\nG5,G2\nG6,G3\n",
    ],
)
def test_only_the_column_of_genes_is_read(tmp_path, text):
    assert listed(tmp_path, text) == ["G1", "G2", "G3"]


def test_a_gene_that_looks_like_a_heading_is_kept(tmp_path):
    assert listed(tmp_path, "Actb\nG1\nG2\n") == ["Actb", "G1", "G2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("up,down\nG1,G4\nG2,G5\n", "'up'.*'down'"),
        ("G1 replaces G0\nG2\nG3\n", "'G1'.*'G0'"),
        ("gene,remark\nH1,G0\nH2,\nH3,\n", "'remark'.*'gene'"),
        (TABLE.replace("G3", "G333"), "No feature has the id or the symbol G333"),
    ],
)
def test_a_rival_column_or_an_unknown_gene_is_named(tmp_path, text, message):
    with pytest.raises(gf.GenoframeError, match=message):
        listed(tmp_path, text)


@pytest.mark.parametrize("option", ["only_genes", "exclude_genes", "force_genes", "reference_genes"])
def test_a_table_gives_the_model_that_its_genes_give(tmp_path, option):
    (tmp_path / "genes.csv").write_text(TABLE)
    plain, *others = (
        gf.train(gf.recipe("signature", max_genes=5, **{option: genes}), DATA, "y")
        for genes in ("G1,G2,G3", tmp_path / "genes.csv", gf.read_table(tmp_path / "genes.csv"))
    )
    for model in others:
        model.save(tmp_path / "model.gfm")
        assert gf.load(tmp_path / "model.gfm").predict(DATA) == plain.predict(DATA)
