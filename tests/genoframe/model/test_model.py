import json
import zipfile
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import genoframe as gf
from genoframe.model import file as model_file
from genoframe.testing import simulate_expression, simulate_genotypes
from support import register, with_columns


@pytest.fixture(scope="module")
def data():
    return simulate_expression(60, 40)


@pytest.fixture(scope="module")
def model(data):
    return gf.train(gf.Pipeline([gf.create("scale"), gf.create("logistic", C=0.1)]), data, "label")


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model.gfm")
    return tmp_path / "model.gfm"


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    contents = json.loads(members["model.json"])
    change(contents)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(contents)}).items():
            archive.writestr(name, content)
    return path


def test_predictions_have_the_fixed_columns_and_the_labels_own_type(model, data):
    assert model.predict(data).column_names == ["sample_id", "prediction", "probability_A", "probability_B"]
    numbered = with_columns(data, label=[7 if label == "A" else 12 for label in data.samples["label"].to_pylist()])
    assert set(gf.train("signature", numbered, "label").predict(numbered)["prediction"].to_pylist()) == {7, 12}


def test_light_absent_features_are_imputed_and_heavy_ones_refused(model, data):
    light, heavy = model.signature_columns[-2:], model.signature_columns[:2]
    scoring = model.score(data.take(features=np.setdiff1d(range(40), light)))
    assert data.feature_ids[light[0]] in " ".join(note.text for note in scoring.notes)
    assert scoring.n_called == 60
    with pytest.raises(gf.GenoframeError, match=f"at most 10% .* {data.feature_ids[heavy[0]]}"):
        model.predict(data.take(features=np.setdiff1d(range(40), heavy)))


def test_a_bad_sample_gets_no_call_and_leaves_the_others_alone(model, data):
    X = data.X.copy()
    X[0, :30], X[1, 3] = np.nan, -np.inf
    rows = model.predict(with_columns(data, X)).to_pylist()
    assert [row["prediction"] for row in rows[:2]] == [None, None]
    assert "missing values" in rows[0]["no_call_reason"]
    assert "infinite" in rows[1]["no_call_reason"]
    assert rows[2] == model.predict(data).to_pylist()[2] | {"no_call_reason": None}


def test_ranking_warns_of_absent_features_as_predicting_does(model, data, caplog):
    lightest = model.signature_columns[-1]
    model.rank(data.take(features=np.setdiff1d(range(40), lightest)))
    assert data.feature_ids[lightest] in caplog.text


@pytest.mark.parametrize("method", ["predict", "score", "rank", "adapt", "explain", "explanation"])
def test_an_array_is_refused_with_a_remedy(model, data, method):
    with pytest.raises(gf.GenoframeError, match="takes a Dataset, not a ndarray"):
        getattr(model, method)(data.X)


@pytest.mark.parametrize("top", [0, "3"])
def test_top_must_be_a_positive_count(model, data, top):
    with pytest.raises(gf.GenoframeError, match="top"):
        model.explain(data, top)


def test_a_label_that_the_model_never_saw_is_not_scored(model, data):
    scoring = model.score(with_columns(data, label=["C", None, *data.samples["label"].to_pylist()[2:]]))
    assert scoring.n_scored == 58
    assert any("labelled C" in note.text for note in scoring.notes)


def test_covariates_are_needed_for_expression_and_optional_for_genotypes(data):
    model = gf.train("signature", data, "label", covariates=["age", "split"])
    with pytest.raises(gf.GenoframeError, match="covariate 'age'"):
        model.predict(gf.Dataset(data.X, data.sample_ids, data.features))
    assert "'elsewhere'" in model.predict(with_columns(data, split=["elsewhere"] * 60))["no_call_reason"][0].as_py()
    herd = simulate_genotypes()
    model = gf.train("gblup", herd, "value", covariates="age")
    free = model.predict(gf.Dataset(herd.X, herd.sample_ids, herd.features)).sort_by([("prediction", "descending")])
    assert model.rank(herd)["genetic_value"].to_pylist() == pytest.approx(free["prediction"].to_pylist())


def test_the_file_is_json_and_arrays_with_its_provenance(saved):
    with zipfile.ZipFile(saved) as archive:
        assert {name.rsplit(".")[-1] for name in archive.namelist()} == {"json", "npy"}
    provenance = gf.load(saved).provenance
    assert (provenance["seed"], len(provenance["checksum"])) == (0, 64)
    assert provenance["versions"]["genoframe"] == gf.__version__


def test_any_damage_is_refused_or_harmless(saved, model, data):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    versions = [whole[:size] for size in (0, 10, len(whole) // 2, len(whole) - 5)]
    versions += [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in rng.integers(len(whole), size=150)]
    refused = 0
    for content in versions:
        saved.write_bytes(content)
        try:
            loaded = gf.load(saved)
        except gf.GenoframeError:
            refused += 1
        else:
            assert loaded.predict(data).equals(model.predict(data))
    assert refused > 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda contents: contents.update(version=99), "newer genoframe"),
        (lambda contents: contents.pop("features"), "damaged"),
        (
            lambda contents: contents["pipeline"]["component"].update(name="os.system", origin="acme"),
            "distribution acme",
        ),
    ],
)
def test_a_file_that_cannot_be_used_says_why(saved, change, message):
    with pytest.raises(gf.GenoframeError, match=message):
        gf.load(rewritten(saved, change))


def test_the_file_follows_its_schema_and_more_keys_do_no_harm(saved, model, data):
    def extend(contents):
        jsonschema.validate(contents, json.loads(Path(gf.__file__).with_name("model.schema.json").read_text()))
        for part in (
            contents,
            *(contents[key] for key in ("provenance", "outcome", "decision_rule", "roles", "covariates")),
        ):
            part["added_later"] = 1
        contents["pipeline"]["component"]["added_later"] = 1

    assert gf.load(rewritten(saved, extend)).predict(data).equals(model.predict(data))


class Shift(gf.Transformer):
    def fit(self, X, y=None):
        self.by_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.by_


def test_a_components_state_is_upgraded_and_a_newer_one_refused(data, genoframe_registry, monkeypatch, tmp_path):
    register(genoframe_registry, "preprocessor", "shift", Shift)
    model = gf.train(gf.Pipeline([Shift(), gf.create("lda")]), data, "label")
    model.save(tmp_path / "old.gfm")
    expected = model.predict(data)

    def upgrade(cls, version, parameters, state):
        if state is not None:
            state["means_"] = state.pop("by_")

    with monkeypatch.context() as later:
        later.setattr(Shift, "state_version", 2)
        later.setattr(Shift, "upgrade_state", classmethod(upgrade))
        later.setattr(Shift, "transform", lambda self, X: X - self.means_)
        loaded = gf.load(tmp_path / "old.gfm")
        assert loaded.predict(data).equals(expected)
        loaded.save(tmp_path / "new.gfm")
    with pytest.raises(gf.GenoframeError, match="'shift' as a newer release of acme"):
        gf.load(tmp_path / "new.gfm")


def test_a_file_that_unpacks_past_the_limit_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(model_file, "MOST_BYTES", 1000)
    with pytest.raises(gf.GenoframeError, match="past the limit"):
        gf.load(saved)


def test_an_unsavable_step_is_announced_before_fitting(data, tmp_path, caplog):
    heard = []
    pipeline = gf.Pipeline([gf.create("scale"), LogisticRegression()])
    analysis = gf.analyze(pipeline, data, "label", repeats=1, progress=lambda *_: heard.append(caplog.text))
    assert "LogisticRegression is not a registered component" in heard[0]
    with pytest.raises(gf.GenoframeError, match="cannot be saved"):
        analysis.model.save(tmp_path / "model.gfm")
    assert not list(tmp_path.iterdir())


def test_markers_coded_0_and_2_get_no_call_from_a_model_of_0_and_1():
    herd = simulate_genotypes()
    model = gf.train("gblup", gf.Dataset(herd.X > 0, herd.samples), "value")
    assert [model.score(gf.Dataset(code * (herd.X > 0), herd.samples)).n_called for code in (1, 2)] == [48, 0]


@pytest.mark.parametrize("simulate", [simulate_expression, simulate_genotypes])
def test_training_samples_do_not_flatter_a_score(simulate):
    cohort = simulate(60, 250)
    model = gf.train(gf.recipe("ridge"), cohort.take(np.arange(40)), "value")
    mixed, new = model.score(cohort.take(features=np.arange(250)[::-1])), model.score(cohort.take(np.arange(40, 60)))
    assert (mixed.n_called, mixed.n_scored, mixed.metrics) == (60, 20, pytest.approx(new.metrics))
    (warning,) = (note.text for note in model.score(cohort.take(np.arange(30))).notes if note.warning)
    assert "trained on 30 of the 30" in warning
    namesakes = with_columns(cohort, np.roll(cohort.X, 1, axis=1))
    assert model.score(namesakes).n_scored == 60


def test_a_model_of_few_features_keeps_no_hash_of_a_sample(data):
    model = gf.train("ridge", data.take(features=slice(3)), "label")
    assert not model.knows_its_samples
    assert not any(map(len, model._recognition))


def test_the_signature_marks_a_panels_reference_genes():
    model = gf.train(gf.recipe("signature", panel=True, max_genes=8), simulate_expression(60, 200), "label")
    marked = [row["feature_id"] for row in model.signature.to_pylist() if "reference" in row["remark"]]
    references = model.pipeline.steps_[0].references_.references_
    assert sorted(marked) == sorted(model.features["feature_id"].take(references).to_pylist())
