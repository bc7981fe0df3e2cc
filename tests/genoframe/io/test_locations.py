"""Files at URIs, behind file objects, and under names that say nothing."""

import gzip
import io
import os
import pickle
import shutil
import tempfile
import threading
import uuid
import zipfile

import fsspec
import numpy as np
import pytest
from bed_reader import to_bed

import genoframe as gf
from genoframe.base.locations import beside, fetched, shown
from genoframe.data.pedigree_files import read_parents
from genoframe.testing import simulate_expression
from genoframe_plugins.formats import plink_bed

MATRIX, SHEET = "gene,a,b,ç\nTP53,7.5,8.1,6\nMYC,9.25,6.5,7\n", "id,label\nb,x\na,y\nç,x\n"
CALLS = np.random.default_rng(0).integers(3, size=(9, 20)).astype(np.int8)


@pytest.fixture(params=["memory", "file"])
def remote(request, tmp_path):
    """The URI of an empty folder."""
    (tmp_path / "remote").mkdir()
    return f"memory://{uuid.uuid4().hex}" if request.param == "memory" else f"file://{tmp_path}/remote"


def put(uri, content):
    with fsspec.open(uri, "wb") as file:
        file.write(content)
    return uri


@pytest.fixture
def plink(tmp_path):
    to_bed(tmp_path / "herd.bed", CALLS)
    return {end: tmp_path / f"herd.{end}" for end in ("bed", "bim", "fam")}


@pytest.fixture(scope="module")
def model():
    return gf.train("signature", simulate_expression(), "label", n_jobs=1)


def is_the_study(data):
    return data.X.tolist()[0] == [7.5, 9.25] and data.column("label").to_pylist() == ["y", "x", "x"]


@pytest.mark.parametrize(
    "opened",
    [
        io.StringIO,
        lambda text: io.BytesIO(text.encode("utf-16")),
        lambda text: io.BytesIO(gzip.compress(text.encode())),
        lambda text: io.TextIOWrapper(io.BytesIO(text.encode("cp1252")), "cp1252"),
    ],
)
def test_data_and_sheets_can_be_file_objects(opened):
    assert is_the_study(gf.read(stream := opened(MATRIX), opened(SHEET)))
    assert not stream.closed


def test_data_and_sheets_can_be_uris(remote):
    assert is_the_study(gf.read(put(f"{remote}/x.csv", MATRIX.encode()), put(f"{remote}/y.csv", SHEET.encode())))


def test_a_named_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=(MATRIX, "utf-8"), daemon=True).start()
    assert is_the_study(gf.read(pipe, io.StringIO(SHEET)))


@pytest.mark.parametrize("name", ["study.parquet", "study.arrow", "study.dat"])
def test_a_dataset_goes_to_a_uri_and_back(remote, name):
    (data := simulate_expression()).save(f"{remote}/{name}")
    assert gf.read(f"{remote}/{name}").to_arrow().equals(data.to_arrow())


def test_models_datasets_and_tables_go_through_streams(model):
    data, model_file, data_file, table = simulate_expression(), io.BytesIO(), io.BytesIO(), io.StringIO()
    model.save(model_file)
    data.save(data_file)
    found = gf.load(io.BytesIO(model_file.getvalue())).predict(gf.read(io.BytesIO(data_file.getvalue())))
    assert found.equals(model.predict(data))
    gf.write_table(found, table)
    assert table.getvalue().startswith("sample_id\tprediction")
    with pytest.raises(gf.GenoframeError, match="not text"):
        model.save(io.StringIO())


def test_a_model_goes_to_a_uri_and_back(model, remote):
    model.save(f"{remote}/lab.dat")
    assert gf.load(f"{remote}/lab.dat").signature.equals(model.signature)
    with pytest.raises(gf.GenoframeError, match="is a model, not data"):
        gf.read(f"{remote}/lab.dat")


def test_a_plink_set_at_a_uri_outlives_its_copy(plink, remote, monkeypatch):
    monkeypatch.setattr(plink_bed, "STREAMED_BYTES", 0)
    for path in plink.values():
        put(f"{remote}/{path.name}", path.read_bytes())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(gf.read(f"{remote}/herd.bed"))).X, CALLS)


def test_a_plink_set_within_an_archive(plink, tmp_path):
    with zipfile.ZipFile(tmp_path / "herd.bed.zip", "w") as archive:
        for path in plink.values():
            archive.write(path, path.name)
    np.testing.assert_array_equal(gf.read(f"zip://herd.bed::file://{tmp_path}/herd.bed.zip").X, CALLS)


def test_a_folder_at_a_uri(remote):
    for number, name in enumerate(("one", "two")):
        rows = "".join(f"t{k}\t900\t700\t1.5\t{10 * k + number}\n" for k in range(5))
        put(f"{remote}/{name}/quant.sf", f"Name\tLength\tEffectiveLength\tTPM\tNumReads\n{rows}".encode())
    data = gf.read(remote)
    assert (data.sample_ids, data.X[:, 1].tolist()) == (["one", "two"], [10, 11])


def test_plinks_files_can_be_named_apart(plink, tmp_path):
    bed, bim, fam = (shutil.move(path, tmp_path / f"dataset_{n}.dat") for n, path in enumerate(plink.values()))
    with open(fam) as individuals:
        np.testing.assert_array_equal(gf.read(bed, bim=bim, fam=individuals).X, CALLS)
    with pytest.raises(gf.GenoframeError, match="name it with --fam"):
        gf.read(bed, bim=bim)
    with pytest.raises(gf.GenoframeError, match=r"no file .*nowhere.*--fam"):
        gf.read(bed, bim=bim, fam=tmp_path / "nowhere")
    with pytest.raises(gf.GenoframeError, match="no use for --bim"):
        gf.read(io.StringIO(MATRIX), bim=bim)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("FID IID PAT MAT SEX PHENOTYPE rs1_A rs2_C\nf a 0 0 1 2 0 1\nf b 0 0 2 1 2 NA\n", (2, 2)),
        ("#1.2\n2\t3\nName\tDescription\ta\tb\tc\ng\tna\t1.5\t2\t3\nh\tna\t4\t5\t6\n", (3, 2)),
    ],
)
def test_text_formats_are_known_by_content(tmp_path, text, shape):
    (tmp_path / "dataset_1.dat").write_text(text)
    assert gf.read(tmp_path / "dataset_1.dat").shape == shape


def test_classes_are_known_by_content():
    assert is_the_study(gf.read(io.StringIO(MATRIX), io.StringIO("3 2 1\n# y x\n0 1 1\n")))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("memory://nothing/here.csv", "^memory://nothing/here.csv: There is no such file"),
        ("nonsense://a/b.csv", "^nonsense://a/b.csv: .*Protocol not known"),
        (io.BytesIO(), "^<stream>: The file is empty"),
    ],
)
def test_what_cannot_be_fetched_is_named(source, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.read(source)


def test_a_uri_is_shown_without_its_secrets():
    assert shown("ftp://me:s3cr@t@host/x.csv") == "ftp://host/x.csv"
    assert shown("https://host/x.csv?X-Amz-Credential=a/b/c&token=d") == "https://host/x.csv"


@pytest.mark.parametrize(
    ("uri", "other"),
    [
        ("memory://a.bed/a.bed", "memory://a.bed/a.fam"),
        ("memory://a.bed", "memory://a.fam"),
        ("memory://x/a.bed?name=y/a.bed", "memory://x/a.fam?name=y/a.bed"),
        ("zip://a.bed.d/a.bed::memory://a.bed.zip", "zip://a.bed.d/a.fam::memory://a.bed.zip"),
    ],
)
def test_only_the_files_own_name_changes_beside_a_uri(uri, other):
    assert beside(uri, "a.fam") == other


@pytest.mark.parametrize("name", ["herd", "herd.bim", "herd.fam"])
def test_a_plink_set_at_a_uri_goes_by_any_of_its_names(plink, remote, name):
    for path in plink.values():
        put(f"{remote}/{path.name}", path.read_bytes())
    np.testing.assert_array_equal(gf.read(f"{remote}/{name}").X, CALLS)


def test_a_file_uri_may_be_percent_encoded(tmp_path):
    (path := tmp_path / "my study é.csv").write_text(MATRIX, "utf-8")
    assert is_the_study(gf.read(path.as_uri(), io.StringIO(SHEET)))


def quant(n_transcripts):
    rows = "".join(f"t{k}\t900\t700\t1.5\t{10 * k}\n" for k in range(n_transcripts))
    return f"Name\tLength\tEffectiveLength\tTPM\tNumReads\n{rows}".encode()


def test_a_lone_quant_file_is_named_by_its_own_folder(remote):
    uri = put(f"{remote}/patient7/quant.sf", quant(5))
    assert gf.read(uri).sample_ids == ["patient7"]
    with fsspec.open(uri) as stream:
        assert gf.read(stream).sample_ids == ["patient7"]


def test_errors_name_no_temporary_copy(remote):
    put(f"{remote}/one/quant.sf", quant(5))
    put(f"{remote}/two/quant.sf", quant(4))
    with pytest.raises(gf.GenoframeError, match=r": two.quant.sf lists 4 .* 5 of one.quant.sf"):
        gf.read(remote)
    with pytest.raises(gf.GenoframeError, match=r"^Nothing in <stream> or other\.$"), fetched(io.BytesIO(b"x")) as copy:
        raise gf.GenoframeError(f"Nothing in {copy} or {copy.with_name('other')}.")


def test_a_stream_at_its_end_is_not_called_empty():
    simulate_expression().save(stream := io.BytesIO())
    with pytest.raises(gf.GenoframeError, match=r"seek\(0\)"):
        gf.read(stream)


def test_temporary_text_files_are_text_streams():
    with tempfile.NamedTemporaryFile("w+", encoding="cp1252") as file:
        gf.write_table(gf.read_table(io.StringIO(SHEET)), file)
        file.seek(0)
        assert is_the_study(gf.read(io.StringIO(MATRIX), file, samples_encoding="cp1252"))


def test_text_given_in_place_of_a_path_is_refused():
    with pytest.raises(gf.GenoframeError, match="no such file"):
        gf.read(MATRIX * 100)


def test_an_archive_is_not_written_to(tmp_path):
    with pytest.raises(gf.GenoframeError, match="can only be read"):
        simulate_expression().save(f"zip://a.parquet::file://{tmp_path}/new.zip")


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        ("bim", "1 rs1 0.5 100 A G\n1 rs2 1.5 200 0 C\n"),
        ("map", "1\trs1\t0.5\t100\n1\trs2\t1.5\t200\n"),
        ("fam", "f a 0 0 1 2\nf b 0 0 2 1\ng c 0 0 0 -9\n"),
        ("sample", "ID_1 ID_2 missing sex height\n0 0 0 D P\nf a 0 1 1.5\nf b 0 2 NA\n"),
    ],
)
def test_the_text_files_of_a_set_are_known_by_content(tmp_path, ending, text):
    (path := tmp_path / f"herd.{ending}").write_text(text)
    assert gf.read_table(io.StringIO(text)).equals(gf.read_table(path))
    with pytest.raises(gf.GenoframeError, match="beside it"):
        gf.read(io.StringIO(text), orientation="samples-in-rows")


def test_a_renamed_fam_is_the_same_pedigree():
    rows = "1 11 13 14 1 2\n1 12 13 14 2 1\n1 13 0 0 1 1\n1 14 0 0 2 1\n"
    expected = {"11": ("13", "14"), "12": ("13", "14"), "13": (None, None), "14": (None, None)}
    assert read_parents(io.StringIO(rows)) == expected
    # These six columns are the id, the sire, the dam, a year, the sex and a trait.
    assert (
        read_parents(io.StringIO("11 13 14 2020 1 2\n12 13 14 2021 2 1\n13 0 0 2018 1 1\n14 0 0 2018 2 1\n"))
        == expected
    )


def test_a_fam_with_no_parents_is_no_pedigree(tmp_path):
    (path := tmp_path / "herd.fam").write_text("f a 0 0 1 2\nf b 0 0 2 1\n")
    for source in (path, io.StringIO(path.read_text()), io.StringIO("#FID IID SEX\nf a 1\nf b 2\n")):
        with pytest.raises(gf.GenoframeError, match="names no parent"):
            read_parents(source)


def test_a_file_of_another_kind_of_set_is_not_misread(plink):
    psam = "#IID PAT MAT SEX height weight\n" + "".join(f"cow{k} 0 0 2 1.{k} 50{k}\n" for k in range(9))
    assert gf.read(plink["bed"], fam=io.StringIO(psam)).sample_ids[:2] == ["cow0", "cow1"]
    # With its two lines of header, this would fit the padding of the .bed.
    sample = "ID_1 ID_2 missing sex a b\n0 0 0 D P P\n" + "".join(f"f cow{k} 0 2 1 1\n" for k in range(9))
    with pytest.raises(gf.GenoframeError, match="Oxford"):
        gf.read(plink["bed"], fam=io.StringIO(sample))
    pvar = "#CHROM\tPOS\tID\tREF\tALT\n" + "".join(f"1\t{k + 1}\t.\tA\tG\n" for k in range(20))
    with pytest.raises(gf.GenoframeError, match=r"is a \.pvar file"):
        gf.read(plink["bed"], bim=io.StringIO(pvar))


def test_a_bed_in_the_order_of_the_samples_is_known_by_content(plink):
    to_bed(plink["bed"], CALLS, major="individual")
    found = gf.read(io.BytesIO(plink["bed"].read_bytes()), bim=plink["bim"], fam=plink["fam"])
    np.testing.assert_array_equal(found.X, CALLS)
