import datetime
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import genoframe as gf
from genoframe.io import storage


def dataset(dtype):
    X = np.array([[0, 1, 2], [2, gf.MISSING_CALL, 0]], dtype)
    if dtype != np.int8:
        X = np.array([[0.1, np.nan, -0.0], [np.inf, 1e-30, 2]], dtype)
    samples = {
        "sample_id": ["007", " =1+1"],
        "label": pa.array(["NA", None]).dictionary_encode(),
        "seen": pa.array([datetime.datetime(2020, 1, 2), None], pa.timestamp("s")),
    }
    features = {"feature_id": ["age", "1-Mar", "é"], "position": [5, None, 7]}
    return gf.Dataset(X, samples, features, notes=["A note."])


@pytest.mark.parametrize("name", ["data.parquet", "data.arrow"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
@pytest.mark.parametrize("in_parts", [False, True])
def test_a_dataset_comes_back_exactly(tmp_path, monkeypatch, name, dtype, in_parts):
    if in_parts:
        monkeypatch.setattr(storage, "blocks", lambda length, size: gf.blocks(length, size, 4))
    data = dataset(dtype)
    data.save(tmp_path / name)
    again = gf.read(tmp_path / name)
    assert (again.X.dtype, again.X.tobytes()) == (data.X.dtype, data.X.tobytes())
    assert (again.samples, again.features) == (data.samples, data.features)
    assert (again.kind, again.notes) == (data.kind, data.notes)


def test_the_kind_is_stored_not_guessed(tmp_path):
    gf.Dataset(np.eye(2), kind="expression").save(tmp_path / "data.parquet")
    assert gf.read(tmp_path / "data.parquet").kind == "expression"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade genoframe"),
        ({"n_features": 10**12}, "over the limit"),
        ({"n_features": 4}, "3 of its 4"),
    ],
)
def test_a_header_that_cannot_be_honoured(tmp_path, change, message):
    dataset(np.float32).save(path := tmp_path / "data.parquet")
    table = pq.read_table(path)
    header = json.loads(table.schema.metadata[b"genoframe.dataset"]) | change
    pq.write_table(table.replace_schema_metadata({"genoframe.dataset": json.dumps(header)}), path)
    with pytest.raises(gf.GenoframeError, match=message):
        gf.read(path)


@pytest.mark.parametrize("damage", ["cut", "changed"])
def test_a_damaged_file_is_refused(tmp_path, damage):
    gf.Dataset(np.random.default_rng(0).normal(size=(50, 50))).save(path := tmp_path / "data.parquet")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content[:-20] if damage == "cut" else content)
    with pytest.raises(gf.GenoframeError, match="cut short or damaged"):
        gf.read(path)


def test_other_endings_are_refused(tmp_path):
    with pytest.raises(gf.GenoframeError, match=r"\.parquet or \.arrow"):
        dataset(np.int8).save(tmp_path / "data.csv")
    assert not list(tmp_path.iterdir())
