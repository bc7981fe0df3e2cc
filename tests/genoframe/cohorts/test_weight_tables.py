"""The tables of signatures, as papers and statistical programs write them."""

import io

import numpy as np
import pytest

import genoframe as gf
from genoframe.io.weight_tables import read_weights


def read(content):
    return read_weights(io.StringIO(content.replace("|", "\n").replace("~", "\N{EN DASH}") + "\n"))


def weights(content):
    table = read(content)
    return dict(zip(table.features["feature_id"].to_pylist(), table.weights, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "Gene,Change|MYC,↑|FOS,↓",
        "Gene,Direction|MYC,Up in responders|FOS,Down in responders",
        "Gene,Expression|MYC,Increased|FOS,Decreased",
        "gene,sign|MYC,+|FOS,~",
        "gene,sign|MYC,up|FOS,down|MYC,up",
        "Upregulated genes,Downregulated genes|MYC,FOS",
        "Gene,Beta (SE)|MYC,1.0 (0.2)|FOS,~1.0** ",
        "Gene,Weight (log OR),Chr strand|MYC,1,-|FOS,-1,+",
        "Gene,\N{GREEK SMALL LETTER BETA},HR,P|MYC,1,2.7,0.1|FOS,-1,0.37,0.2",
        "Gene,logFC,coef|MYC,-2,1|FOS,3,-1",
        "gene,weight,direction|MYC,1,higher|FOS,1,lower",
        "gene,weight|MYC,1|FOS,-1|Total,2",
        "gene,1|MYC,1|FOS,-1",
    ],
)
def test_signs_are_read(content):
    assert weights(content) == {"MYC": 1, "FOS": -1}


@pytest.mark.parametrize(
    "content",
    [
        "Gene,HR,95% CI,P|MYC,2,1.1-3,0.01|FOS,0.5,0.4-0.9,0.02",
        "Gene,HR (95% CI)|MYC,2.0 (1.1~3.0)|FOS,0.5 (0.4~0.9)",
        "Odds ratio,Gene|2,MYC|0.5,FOS",
    ],
)
def test_ratios_give_their_logarithms(content):
    assert weights(content) == pytest.approx({"MYC": np.log(2), "FOS": -np.log(2)})
    assert "logarithms" in read(content).reading


@pytest.mark.parametrize("first", ["Actb", "actb", "ID1", "7422"])
@pytest.mark.parametrize("header", ["", "Genes|", "x|", "EntrezID|", "Gene symbol|"])
def test_a_list_keeps_its_first_gene(header, first):
    assert weights(f"{header}{first}|Myc") == {first: 1, "Myc": 1}


@pytest.mark.parametrize(
    "content",
    [
        *(f"gene,coef|{name},2|MYC,1" for name in ("const", "_cons", "b0", "X.Intercept.", "Model intercept")),
        '"","s1"|"(Intercept)",2|"MYC",1|"FOS",0',
        "gene,coef,intercept|MYC,1,2|FOS,0,2",
        "gene,weight,direction|Intercept,2,|MYC,1,up",
    ],
)
def test_an_intercept_is_no_feature(content):
    assert (read(content).intercept, weights(content)) == (2, {"MYC": 1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Prognosis,Gene|good,MYC|good,FOS|poor,JUN", "'Prognosis'"),
        ("Gene,Higher in|MYC,up in A|FOS,up in B", "'Higher in'"),
        ("Gene,Univariable HR|MYC,2.0 (1.1-3.0)|FOS,0.5 (0.4-0.9)", "'Univariable HR'"),
        ("Gene,logFC,HR|MYC,1,0.5|FOS,-1,2", "'logFC', 'HR'"),
        ("Gene,HR,direction|MYC,0.5,up|FOS,2,down", "disagree"),
        ("Gene,Molecular weight|MYC,49|FOS,41", "not clear"),
        ("gene,direction|MYC,1|FOS,0", "not clearly directions"),
        ("gene,weight,direction|MYC,1,A|FOS,2,B", "not clearly directions"),
        ("gene,weight|MYC,|FOS,", "lacks an id or a weight"),
        ("gene,weight|MYC,0.5|MYC,0.5", "more than once"),
        ("Gene|Up-regulated|MYC|Down-regulated|FOS", "subheading"),
        ("Set A,Set B|MYC,FOS|JUN,ABL1", "which of its columns"),
        ("rs1 A 0.1|rs2 C -0.2|rs3 C 0.3", "no header"),
        ("gene,coef,mean,sd|(Intercept),2,,|MYC,1,5,2", "a mean and a spread"),
        ("rsID,effect_allele,effect_weight,is_dominant|rs1,A,1,True|rs2,C,1,False", "not additive"),
    ],
)
def test_what_may_say_how_features_count_is_never_ignored(content, message):
    with pytest.raises(gf.GenoframeError, match=message):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "SNP,REF,ALT,effect_allele,beta|1:100,A,G,A,0.1|1:200,C,T,T,-0.2",
        "SNP,EA,NEA,beta|1:100,A,G,0.1|1:200,T,C,-0.2",
        "chr_name,chr_position,effect_allele,other_allele,effect_weight|1,100,A,G,0.1|1,200,T,C,-0.2",
    ],
)
def test_snps_have_their_alleles(content):
    found = read(content).features.select(["feature_id", "allele", "other_allele"]).to_pydict()
    assert found == {"feature_id": ["1:100", "1:200"], "allele": ["A", "T"], "other_allele": ["G", "C"]}
