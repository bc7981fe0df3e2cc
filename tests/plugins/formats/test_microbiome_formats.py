import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import genoframe as gf
from genoframe.io import run_reader

FILES = Path(__file__).parent / "files"
CLADES = ["k__A", "k__A|s__b", "k__A|s__c"]
HEADER = "#mpa_vJun23_CHOCOPhlAnSGB_202403/#metaphlan~a.fq,b.fq~-o~x/#99~reads~processed/#SampleID {}/"
PROFILE = HEADER + "#clade_name NCBI_tax_id relative_abundance additional_species/"


def write(path, text, delimiter="\t"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(" ", delimiter).replace("~", " ").replace("/", "\n"))
    return path


def content(reading):
    return gf.cells_of(reading.samples, "sample_id"), gf.cells_of(reading.features, "feature_id"), reading.X.tolist()


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "text",
    [
        "ID a b/#SampleID Metaphlan2_Analysis Metaphlan2_Analysis/k__A 100.0 100/k__A|s__b 60.5 0/k__A|s__c 39.5 100/",
        "#SampleID a b/k__A 100.0 100/k__A|s__b 60.5 0/k__A|s__c 39.5 100/",
        "#mpa_v30/clade_name NCBI_tax_id a b/k__A 2 100 100/k__A|s__b 2|7 60.5 0/k__A|s__c 2| 39.5 100/",
        "#mpa_vJan21/clade_name a b/k__A 100 100/k__A|s__b 60.5 /k__A|s__c 39.5 100/",
    ],
)
def test_merged_tables_of_every_version(tmp_path, text, delimiter):
    reading = run_reader(write(tmp_path / "merged.txt", text, delimiter))
    assert content(reading) == (["a", "b"], CLADES, [[100, 60.5, 39.5], [100, 0, 100]])
    assert reading.assay == "microbiome"


@pytest.mark.parametrize(
    ("text", "sample"),
    [
        ("#SampleID Metaphlan2_Analysis/UNCLASSIFIED 12.5/k__A 87.5/", "s1"),
        (PROFILE.format("Metaphlan_Analysis") + "UNCLASSIFIED -1 12.5 /k__A 2 87.5 k__B,k__C/", "s1"),
        (PROFILE.format("stool_7") + "UNCLASSIFIED -1 12.5/k__A 2 87.5/", "stool_7"),
        (
            HEADER.format("x") + "#clade_name clade_taxid relative_abundance coverage reads/"
            "UNCLASSIFIED -1 12.5 - 10/k__A 2 87.5 0.3 70/",
            "x",
        ),
    ],
)
def test_one_profile(tmp_path, text, sample):
    reading = run_reader(write(tmp_path / "s1_profile.txt", text))
    assert content(reading) == ([sample], ["UNCLASSIFIED", "k__A"], [[12.5, 87.5]])


@pytest.fixture
def profiles(tmp_path):
    start = PROFILE.format("Metaphlan_Analysis")
    write(tmp_path / "a_profile.txt", start + "k__A 2 100 /k__A|s__b 2|7 100 /")
    write(tmp_path / "b_profile.txt", start + "k__A 2 100 /k__A|s__c 2|8 100 /")
    write(tmp_path / "c_profile.txt", start + "UNKNOWN -1 100.0 /")
    write(tmp_path / "merged.txt", "#mpa_vJun23/clade_name a b/k__A 100 100/")
    write(tmp_path / "a.bowtie2out.txt", "read1 marker7/read2 marker9/read3 marker9/")
    return tmp_path


def test_a_clade_that_a_profile_does_not_list_is_zero(profiles):
    reading = run_reader(profiles)
    X = [[100, 100, 0, 0], [100, 0, 100, 0], [0, 0, 0, 100]]
    assert content(reading) == (["a", "b", "c"], [*CLADES, "UNKNOWN"], X)
    assert reading.features["ncbi_tax_id"].to_pylist() == ["2", "2|7", "2|8", "-1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PROFILE.replace("Jun23", "Jan21") + "k__A 2 100 /", "different databases"),
        (PROFILE, "d_profile.txt: It has a header but no clades"),
        ("", "d_profile.txt is named like the other files"),
    ],
)
def test_an_odd_profile_stops_the_folder(profiles, text, message):
    write(profiles / "d_profile.txt", text)
    with pytest.raises(gf.GenoframeError, match=message):
        gf.read(profiles)


@pytest.mark.parametrize("heading", ["clade_name", "#OTU~ID"])
def test_an_added_outcome_is_no_taxon(tmp_path, heading):
    path = write(tmp_path / "a.tsv", f"{heading} a b/age 61 47/k__A 100 100/")
    with pytest.raises(gf.GenoframeError, match="'age' describes the samples"):
        gf.read(path)


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("title", ["", "#~Constructed~from~biom~file/"])
def test_the_classic_table(tmp_path, title, delimiter):
    text = title + "#OTU~ID 007 b taxonomy/01 1.0 0.0 d__Bacteria;~p__X;~g__Y/2e5 2.0 1.0 D_0__Archaea;D_1__Z/c 0 0/"
    data = gf.read(write(tmp_path / "feature-table.tsv", text, delimiter))
    assert content(data) == (["007", "b"], ["01", "2e5", "c"], [[1, 2, 0], [0, 1, 0]])
    assert (data.kind, data.assay) == ("expression", "microbiome")
    assert data.features.select(["kingdom", "phylum", "genus"]).to_pydict() == {
        "kingdom": ["Bacteria", "Archaea", None],
        "phylum": ["X", "Z", None],
        "genus": ["Y", None, None],
    }


LINEAGES = [["k__Bacteria", "p__Firmicutes", "g__Blautia"], ["k__Bacteria", "p__"], ["Unassigned"]]
OBSERVATIONS = [{"taxonomy": lineage} for lineage in LINEAGES]
SAMPLES = [{"site": "gut", "mg/l": 1.5}, {"site": "skin", "mg/l": None}]


def write_biom(folder, form):
    path = folder / "table.biom"
    if form in ("dense", "sparse"):
        entries = [[0, 0, 5], [1, 1, 7], [2, 0, 1], [2, 1, 30]]
        table = {
            "format": "Biological Observation Matrix 1.0.0",
            "rows": [{"id": f"t{i}", "metadata": one} for i, one in enumerate(OBSERVATIONS, 1)],
            "columns": [{"id": name, "metadata": one} for name, one in zip(["007", "b"], SAMPLES, strict=True)],
            "matrix_type": form,
            "shape": [3, 2],
            "data": entries if form == "sparse" else [[5, 0], [0, 7], [1, 30]],
        }
        path.write_text(json.dumps(table))
        return path
    if form == "qza":
        with zipfile.ZipFile(path := folder / "table.qza", "w") as archive:
            root = "5b0f9a52-1111-4222-8333-444455556666"
            archive.writestr(f"{root}/metadata.yaml", "type: FeatureTable[Frequency]")
            archive.write(FILES / "table.biom", f"{root}/data/feature-table.biom")
        return path
    path.write_bytes((FILES / "table.biom").read_bytes())
    if form == "2.0":
        with h5py.File(path, "a") as file:
            for side, records in (("observation", OBSERVATIONS), ("sample", SAMPLES)):
                del file[side]["metadata"]
                file[side]["metadata"] = [json.dumps(records)]
    return path


@pytest.mark.parametrize("form", ["dense", "sparse", "2.0", "2.1", "qza"])
def test_every_form_of_biom(tmp_path, form):
    data = gf.read(write_biom(tmp_path, form))
    assert (*content(data), data.assay) == (["007", "b"], ["t1", "t2", "t3"], [[5, 0, 1], [0, 7, 30]], "microbiome")
    assert data.samples.select(["site", "mg/l"]).to_pylist() == SAMPLES
    assert data.features["taxonomy"].to_pylist() == list(map("; ".join, LINEAGES))
    assert data.features["genus"].to_pylist() == ["Blautia", None, None]


def test_an_artifact_of_another_type_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.qza", "w") as archive:
        archive.writestr("5b0f9a52-1111-4222-8333-444455556666/metadata.yaml", "type: FeatureData[Taxonomy]")
    with pytest.raises(gf.GenoframeError, match=r"FeatureData\[Taxonomy\]"):
        gf.read(tmp_path / "a.qza")


@pytest.mark.parametrize("heading", ["sample-id", "#SampleID", "id"])
def test_qiime_metadata(tmp_path, heading):
    text = (
        f"#~A~study/{heading} plate ph/#q2:types categorical Numeric/#q2:missing blank INSDC:missing/"
        "#c 1 1/b 2 restricted~access/007 1 6.5/"
    )
    data = gf.read(FILES / "table.biom", write(tmp_path / "metadata.tsv", text))
    assert data.samples.select(["plate", "ph"]).to_pydict() == {"plate": ["1", "2"], "ph": [6.5, None]}
    assert not any("no sample for" in note for note in data.notes)


@pytest.mark.parametrize("form", ["cg{:08}", "ENSG{:011}", "k__Bacteria;g__Taxon{}", "{}_s_at"])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_the_form_of_ids_shows_the_orientation(tmp_path, form, is_transposed):
    frame = pd.DataFrame(np.arange(6).reshape(2, 3) / 7, ["a", "b"], [form.format(j) for j in range(3)])
    (frame.T if is_transposed else frame).to_csv(tmp_path / "a.tsv", sep="\t")
    np.testing.assert_allclose(gf.read(tmp_path / "a.tsv").X, frame, rtol=1e-6)


def test_public_files_agree_with_pandas(shared_data):
    folder = shared_data / "formats"
    data = gf.read(folder / "HMP2_taxonomy.tsv", folder / "HMP2_metadata.tsv")
    table, sheet = (
        pd.read_csv(folder / f"HMP2_{name}.tsv", sep="\t", index_col=0) for name in ("taxonomy", "metadata")
    )
    assert (data.sample_ids, data.feature_ids) == (list(table.index), list(table.columns))
    np.testing.assert_allclose(data.X, table, rtol=1e-6)
    assert data.column("diagnosis").to_pylist() == list(sheet.diagnosis[table.index])

    dense, sparse = (gf.read(folder / f"rich_{form}_otu_table.biom") for form in ("dense", "sparse"))
    assert dense.X.T.tolist() == json.loads((folder / "rich_dense_otu_table.biom").read_text())["data"]
    entries = pd.DataFrame(json.loads((folder / "rich_sparse_otu_table.biom").read_text())["data"])
    np.testing.assert_array_equal(sparse.X, entries.pivot_table(2, 1, 0, fill_value=0))
    assert sparse.column("BODY_SITE").to_pylist() == ["gut"] * 3 + ["skin"] * 3
