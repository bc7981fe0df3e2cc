"""Every command that uses a model which failed its validation says so."""

import json

import numpy as np
import pytest

import genoframe as gf
from genoframe import cli


def noise(seed):
    samples = {"sample_id": [f"s{seed}-{row}" for row in range(40)], "label": ["case", "control"] * 20}
    X = np.random.default_rng(0).normal(8, 2, 50) + np.random.default_rng(seed).normal(size=(40, 50))
    return gf.Dataset(X, samples, {"feature_id": [f"g{column}" for column in range(50)]})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("failed")
    gf.analyze("signature", noise(1), "label", folds=3, repeats=1).model.save(place / "model.gfm")
    noise(2).save(place / "new.parquet")
    return place


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    "command", ["predict", "explain", "adapt", "inspect", pytest.param("validate", marks=pytest.mark.slow)]
)
def test_it_says_so_once(folder, tmp_path, capsys, command, as_json):
    more = [] if command == "inspect" else [str(folder / "new.parquet"), "--out", str(tmp_path / "out")]
    assert cli.run([command, str(folder / "model.gfm"), *more, "--quiet", *["--json"] * as_json]) == 0
    out, err = capsys.readouterr()
    if as_json:
        assert json.loads(out)["training_verdict"] == "nothing"
        assert "This model failed its validation" in out
    else:
        assert (out + err).count("This model failed its validation") == 1
