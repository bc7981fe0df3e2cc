import os
import pickle
import platform
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from bed_reader import to_bed

import genoframe as gf
from genoframe import cli
from genoframe.io import Source, checksums
from genoframe.matrix import packed, streaming
from genoframe_plugins.formats import arrow_ipc, parquet, plink_bed


def calls(shape, seed=0):
    return np.random.default_rng(seed).choice(np.array([0, 1, 2, gf.MISSING_CALL], np.int8), shape)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (7, 65), (128, 9), (203, 131)])
def test_any_view_has_the_calls_and_the_moments_of_the_array(shape, order):
    X, rng = calls(shape).copy(order), np.random.default_rng(1)
    whole = gf.PackedMatrix.of([X], *shape)
    for rows in (slice(None), slice(shape[0] // 3, None), rng.permutation(shape[0]), rng.integers(shape[0], size=3)):
        columns = rng.permutation(shape[1])[: 1 + shape[1] // 2]
        view, expected = whole.take(rows, columns), X[rows][:, columns]
        np.testing.assert_array_equal(view.to_array(), expected)
        np.testing.assert_array_equal(gf.PackedMatrix.of([view], *view.shape).by_snp(), expected)
        floats = gf.as_floats(expected)
        masked = np.ma.masked_invalid(floats.astype(float))
        for moments in (view.moments(), gf.as_matrix(floats).moments()):
            np.testing.assert_array_equal(moments.counts, masked.count(axis=0))
            np.testing.assert_allclose(moments.means, masked.mean(axis=0).filled(0), atol=1e-12)
            np.testing.assert_allclose(moments.variances, masked.var(axis=0).filled(0), atol=1e-12)
            np.testing.assert_array_equal(moments.highs, masked.max(axis=0).filled(np.nan))


def test_a_streamed_file_travels_as_its_path_and_must_not_change(tmp_path, monkeypatch):
    monkeypatch.setattr(plink_bed, "STREAMED_BYTES", 0)
    to_bed(tmp_path / "x.bed", X := calls((2000, 500)))
    sent = pickle.dumps(gf.read(tmp_path / "x.bed").matrix)
    assert len(sent) < X.size / 16
    np.testing.assert_array_equal(pickle.loads(sent).to_array(), X)
    to_bed(tmp_path / "x.bed", X[:100])
    with pytest.raises(gf.GenoframeError, match="has changed since it was read"):
        pickle.loads(sent).to_array()


@pytest.mark.parametrize("recipe", ["gblup", "genomic"])
def test_streaming_changes_no_prediction(tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(plink_bed, "STREAMED_BYTES", 0)
    X = np.where(calls((90, 200), 1) < 0, calls((90, 200)), calls((90, 200), 2).clip(0))
    to_bed(tmp_path / "x.bed", X)
    streamed = gf.read(
        tmp_path / "x.bed",
        {"IID": [f"iid{row + 1}" for row in range(90)], "y": X[:, :20].clip(0) @ np.cos(np.arange(20))},
    )
    held = gf.Dataset(X, streamed.samples, streamed.features)
    first, second = (gf.evaluate(recipe, data, "y", repeats=1, n_jobs=1).predictions for data in (streamed, held))
    assert first.equals(second)


CHANGED = "has changed since it was read"
CALLS = calls((203, 400))


@pytest.fixture
def bed(tmp_path, monkeypatch):
    """A streamed file, beside other.bed, which has the same size and time."""
    monkeypatch.setattr(plink_bed, "STREAMED_BYTES", 0)
    for name, X in (("x.bed", CALLS), ("other.bed", calls(CALLS.shape, 1))):
        to_bed(tmp_path / name, X, {"pheno": np.cos(np.arange(len(X))).round(3)})
        os.utime(tmp_path / name, (1e9, 1e9))
    # File times may advance in steps of a hundredth of a second.
    time.sleep(0.02)
    return tmp_path / "x.bed"


def cut_short(path):
    os.truncate(path, 0)


def rewrite(path):
    shutil.copy2(path.with_name("other.bed"), path)


def swap(path):
    path.with_name("other.bed").replace(path)


CHANGES = pytest.mark.parametrize("change", [cut_short, rewrite, swap, Path.unlink])


@pytest.mark.parametrize(("gap", "buffer"), [(0, 1), (8, 900), (200, 9000), (8192, 1 << 20)])
def test_any_view_of_a_streamed_file_has_its_calls(bed, monkeypatch, gap, buffer):
    monkeypatch.setattr(streaming, "GAP_BYTES", gap)
    monkeypatch.setattr(streaming, "BUFFER_BYTES", buffer)
    matrix, rng = gf.read(bed).matrix, np.random.default_rng(0)
    for rows in (slice(None), slice(101, 150), slice(202, None), rng.permutation(203), [70, 61, 70], slice(0)):
        for columns in (slice(None), slice(None, None, -3), rng.integers(400, size=60), [399, 399], slice(0)):
            view, expected = matrix.take(rows, columns), CALLS[rows][:, columns]
            np.testing.assert_array_equal(view.to_array(), expected)
            np.testing.assert_array_equal(view.by_snp(), expected)
            if expected.size:
                np.testing.assert_array_equal(view.packed(), gf.as_matrix(expected).packed())


@CHANGES
@pytest.mark.parametrize("machine", [platform.node(), "another"])
def test_a_change_is_noticed_here_and_by_workers(bed, monkeypatch, change, machine):
    matrix = gf.read(bed).matrix
    sent = pickle.dumps(matrix)
    monkeypatch.setattr(platform, "node", lambda: machine)
    early = pickle.loads(sent)
    early.to_array()
    change(bed)
    for copy in (matrix, early, pickle.loads(sent)):
        with pytest.raises(gf.GenoframeError, match=CHANGED):
            copy.to_array()


def test_another_machine_may_see_other_inodes_and_coarser_times(bed, monkeypatch):
    sent = pickle.dumps(gf.read(bed).matrix)
    shutil.copyfile(bed, bed.with_name("other.bed"))
    swap(bed)
    os.utime(bed, (1e9 + 0.5, 1e9 + 0.5))
    monkeypatch.setattr(platform, "node", lambda: "another")
    np.testing.assert_array_equal(pickle.loads(sent).to_array(), CALLS)


@CHANGES
def test_a_change_in_the_middle_of_a_read_exits_2(bed, monkeypatch, capsys, change):
    read_into, pending = streaming._read_into, [change]

    def interrupted(*arguments):
        while pending:
            pending.pop()(bed)
        read_into(*arguments)

    monkeypatch.setattr(streaming, "_read_into", interrupted)
    options = ["--target", "phenotype", "--recipe", "gblup", "--folds", "0", "--json"]
    assert cli.run(["train", str(bed), *options, "--out", str(bed.parent / "out")]) == 2
    assert CHANGED in capsys.readouterr().out


def test_a_plugins_memory_map_only_shows_the_place(bed):
    def load(path):
        return np.memmap(path, np.uint8, "r", 1)[2:].reshape(400, -1)[10:]

    matrix = gf.PackedMatrix(source := Source(None, bed, load), 203, 390)
    np.testing.assert_array_equal(matrix.to_array(), CALLS[:, 10:])
    assert not isinstance(source(), np.memmap)


def test_calls_that_a_worker_loads_again_must_be_the_same(bed, monkeypatch):
    monkeypatch.setattr(packed, "STREAMED_BYTES", 0)
    rows, watched = np.fromfile(bed, np.uint8, offset=3).reshape(400, -1), bed.with_suffix(".fam")
    sent = pickle.dumps(Source(rows, watched, rows_beside))
    np.testing.assert_array_equal(pickle.loads(sent)(), rows)
    rewrite(bed)
    with pytest.raises(gf.GenoframeError, match=CHANGED):
        pickle.loads(sent)()


def rows_beside(path):
    return np.fromfile(path.with_suffix(".bed"), np.uint8, offset=3).reshape(400, -1)


@pytest.mark.parametrize(("name", "reader"), [("x.parquet", parquet), ("x.arrow", arrow_ipc)])
@pytest.mark.parametrize("change", [cut_short, swap])
def test_a_file_that_changes_while_it_is_loaded_is_refused(bed, monkeypatch, name, reader, change):
    gf.read(bed).save(path := bed.with_name(name))
    shutil.copy2(path, bed.with_name("other.bed"))
    monkeypatch.setattr(reader, "verify_checksum", change)
    with pytest.raises(gf.GenoframeError, match=CHANGED):
        gf.read(path)


@pytest.mark.parametrize("piece", [1, 7, 100])
def test_a_checksum_does_not_depend_on_the_pieces_read(tmp_path, monkeypatch, piece):
    (path := tmp_path / "x").write_bytes(b"a" * 95 + checksums.MARK + b"0" * 8 + b"end")
    checksums.seal(path)
    monkeypatch.setattr(checksums, "_PIECE", piece)
    checksums.verify_checksum(path)
    path.write_bytes(path.read_bytes() + b"!")
    with pytest.raises(gf.GenoframeError, match="checksum does not match"):
        checksums.verify_checksum(path)
