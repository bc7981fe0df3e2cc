"""A model keeps its training data's codes for missing covariates, and guesses none from new samples."""

import numpy as np
import pytest

import genoframe as gf
from genoframe.testing import simulate_expression

ALL = simulate_expression(110, 30)
DATA = ALL.take(slice(80))


def with_nodes(data, nodes, **options):
    return gf.read(data, {"sample_id": data.sample_ids, "nodes": nodes}, **options)


def trained(first, tmp_path, **options):
    nodes = np.where(np.array(DATA.column("label")) == "B", 6, 0) + np.arange(80) % 8
    data = with_nodes(DATA, [first, *nodes[1:].tolist()], **options)
    gf.train("ridge", data, "label", covariates="nodes").save(tmp_path / "model.gfm")
    return gf.load(tmp_path / "model.gfm")


def test_a_value_that_looks_like_a_code_among_new_samples_is_a_value(tmp_path):
    model, nodes = trained(0, tmp_path), [0, 1, 2, 3] * 5 + [9]
    new = with_nodes(DATA.take(slice(21)), nodes)
    assert new.column("nodes").null_count == 1
    assert model.predict(new).equals(model.predict(with_nodes(DATA.take(slice(21)), nodes, missing="none")))


@pytest.mark.parametrize(("code", "options"), [(-999, {}), (77, {"missing": "nodes=77"}), (77, {"missing": 77})])
def test_a_code_of_training_is_missing_in_a_single_sample(code, options, tmp_path):
    model, two = trained(code, tmp_path, **options), DATA.take([0, 1])
    expected = model.predict(with_nodes(two, [None, 2])).slice(0, 1)
    assert model.predict(with_nodes(two.take([0]), [code]))["probability_B"][0].as_py() == pytest.approx(
        expected["probability_B"][0].as_py()
    )


def test_a_new_code_is_a_no_call_with_or_without_company(tmp_path):
    model = trained(0, tmp_path)
    new = with_nodes(ALL.take(slice(80, None)), [-999, *range(1, 30)])
    assert "--missing nodes=-999" in model.predict(new)["no_call_reason"][0].as_py()
    with pytest.raises(gf.GenoframeError, match="--missing nodes=-999"):
        model.adapt(new)
    assert gf.validate(model, new).predictions["no_call_reason"].null_count == 29


def test_a_nine_beside_levels_of_one_to_three_is_a_no_call():
    model = gf.train("ridge", with_nodes(DATA, 1 + np.arange(80) % 3), "label", covariates="nodes")
    assert model.predict(with_nodes(DATA.take([0, 1]), [9, 4]))["prediction"].is_valid().to_pylist() == [False, True]
