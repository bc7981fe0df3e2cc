import numpy as np
import pandas as pd
import pytest

import genoframe as gf

MICE, WHEAT = "genotypes/mice/mice", "genotypes/wheat/wheat"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sheet", "shape", "first"),
    [
        ("formats/COREAD_CMS13_gex.csv", "formats/COREAD_CMS13_subtypes.csv", (121, 500), 21.19567),
        ("formats/SRP029880.raw_counts.tsv", "formats/SRP029880.colData.tsv", (10, 19_719), 776_426),
        ("formats/GSE19161_series_matrix.txt.gz", "formats/GSE19161.cls", (61, 658), 10.035593),
        ("formats/all_aml_train.gct", "formats/all_aml_train.cls", (38, 7129), -214),
        ("formats/mini_gctoo_for_testing.gct", None, (6, 6), 1),
        ("formats/test_v1point2_n5x10.gct", None, (5, 10), 11.3819),
        ("formats/featureCounts.txt", None, (6, 1378), 0),
        ("formats/gene_expression.xlsx", None, (48, 461), 13.976432),
        ("formats/anndata_v0.7.8.h5ad", None, (30, 20), None),
        ("formats/krumsiek11_augmented_v0-8.h5ad", None, (640, 11), None),
        ("expression/golub_leukemia.parquet", None, (72, 7129), -214),
        ("expression/khan_srbct.parquet", None, (83, 2308), None),
        ("expression/subramanian_p53.parquet", None, (50, 10_100), None),
        (f"{MICE}.bed", f"{MICE}.pheno.tsv", (1814, 10_346), None),
        (f"{WHEAT}.genotypes.parquet", f"{WHEAT}.phenotypes.parquet", (599, 1279), None),
        ("genotypes/vcf/1000g_chr4_region.vcf.gz", None, (95, 571), 1),
    ],
)
def test_shape_and_first_value(shared_data, name, sheet, shape, first):
    data = gf.read(shared_data / name, sheet and shared_data / sheet)
    assert data.X.shape == shape
    assert data.kind == ("genotypes" if name.startswith("genotypes") else "expression")
    assert first is None or data.X[0, 0] == pytest.approx(first)
    assert not any("no row for" in note for note in data.notes)


def test_the_geo_file_with_no_values(shared_data):
    with pytest.raises(gf.GenoframeError, match="12 samples but holds no values"):
        gf.read(shared_data / "formats/GSE99709_series_matrix.txt.gz")


@pytest.mark.parametrize("ending", ["vcf.gz", "raw", "ped"])
def test_pinf_has_the_same_calls_in_every_format(shared_data, ending):
    bed, other = (gf.read(shared_data / f"genotypes/vcf/pinf.{end}") for end in ("bed", ending))
    matched = gf.match_features(other, bed.features, "genotypes")
    assert other.sample_ids == bed.sample_ids
    assert matched.present.all()
    np.testing.assert_array_equal(matched.X, bed.X)


def test_a_hapmap_style_genetic_map(shared_data):
    folder = shared_data / "genotypes/vcf"
    cm = gf.read(folder / "1000g_chr4_region.vcf.gz", genetic_map=folder / "chr4-geneticmap.txt").features["cm"]
    assert (np.diff(cm) >= 0).all()
    assert 90.6 < cm[0].as_py() < cm[-1].as_py() < 93


def test_two_affymetrix_platforms_meet_on_symbols(shared_data):
    platforms = [shared_data / "annotation" / name for name in ("hgu95av2.tsv", "hgu133a.tsv")]
    first, second = (
        gf.read(shared_data / name, annotation=platforms)
        for name in ("expression/chiaretti_bcrabl.parquet", "formats/GSE19161_series_matrix.txt.gz")
    )
    common = gf.common_with(first, second)
    assert len(common.feature_ids) > 400
    assert gf.match_features(second, common.features, "expression").present.all()
    np.testing.assert_array_equal(gf.match_features(first, common.features, "expression").X, common.X)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("ERR188021.genes.results.gz", "^expected_count"),
        ("salmon_quant.sf.gz", "^NumReads"),
        ("cbioportal_expression.txt", "^TCGA"),
        ("proteinGroups.txt.gz", "^LFQ"),
    ],
)
def test_values_agree_with_pandas(shared_data, name, columns):
    table = pd.read_csv(shared_data / "formats" / name, sep="\t", low_memory=False)
    if "protein" in name:
        table = table[~(table[["Reverse", "Potential.contaminant", "Only.identified.by.site"]] == "+").any(axis=1)]
        table = table[~table["Protein.IDs"].str.match("REV__|CON__")].replace(0, np.nan)
    np.testing.assert_allclose(gf.read(shared_data / "formats" / name).X.T, table.filter(regex=columns), rtol=1e-6)


def test_a_plexset_lane(shared_data):
    path = shared_data / "formats/salmon_01_01.RCC"
    data = gf.read(path)
    rows = [line.split(",") for line in path.read_text().splitlines() if line.startswith(("Endog", "Housek"))]
    assert data.X.size == len(rows)
    assert all(data.X[int(row[0][-2]) - 1, data.feature_ids.index(row[1])] == int(row[3]) for row in rows)


def test_the_maize_hapmap_agrees_with_gapits_numbers(shared_data):
    folder = shared_data / "genotypes/maize"
    letters = gf.read(folder / "mdp_genotype_test.hmp.txt.gz", shared_data / "formats/tassel_traits.txt")
    numbers = gf.read(
        folder / "mdp_numeric.txt.gz", folder / "mdp_traits.txt", genetic_map=folder / "mdp_SNP_information.txt"
    )
    numbers = numbers.take([numbers.sample_ids.index(name) for name in letters.sample_ids])
    assert (letters.sample_ids, letters.features["position"]) == (numbers.sample_ids, numbers.features["position"])
    assert letters.column("EarDia") == numbers.column("EarDia")
    # GAPIT writes a heterozygote as a homozygote where a marker has no other.
    absent = np.isin(letters.X, (1, gf.MISSING_CALL))
    assert (
        ((letters.X == numbers.X) | absent).all(axis=0) | ((letters.X == 2 - numbers.X) | absent).all(axis=0)
    ).mean() > 0.999
