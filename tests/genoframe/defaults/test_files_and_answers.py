"""What a stored file holds, and answers that must agree."""

import io
import zipfile

import numpy as np
import pytest

import genoframe as gf
from genoframe.cli import run
from genoframe.testing import simulate_expression, simulate_genotypes
from support import dataset, population, siblings, with_columns


def renamed(data, X=None):
    return with_columns(data, X, sample_id=[f"GSM{row}" for row in range(len(data.X))])


@pytest.mark.parametrize(
    "change",
    [
        renamed,
        lambda data: renamed(data, data.X.round(1)),
        lambda data: renamed(data, 2**data.X),
        lambda data: renamed(data).take(features=np.arange(data.X.shape[1]) % 40 != 30),
    ],
)
def test_training_samples_are_known_again(change):
    model = gf.train("signature", data := population(60, 1, 0, 400), "label")
    assert model.seen(model.match(changed := change(data)).X, changed.sample_ids)[0].all()
    assert model.score(change(population(500, 1, 1, 400))).n_scored == 500


@pytest.mark.parametrize(("n_snps", "jitter"), [(60, 0), (600, 0), (600, 0.05)])
def test_training_genotypes_are_known_again_and_their_siblings_are_not(n_snps, jitter):
    X, rng = siblings(50, 4, n_snps)[0], np.random.default_rng(0)
    X = (X + jitter * rng.normal(size=X.shape)).clip(0, 2)
    data = dataset(X, y=rng.normal(size=200))
    model = gf.train("gblup", data.take(np.arange(200) % 2 == 0), "y")
    lightest = model.shares.argmin()
    assert model.score(renamed(data, X.round(1)).take(features=np.arange(n_snps) != lightest)).n_scored == 100


def arrays_of(model, path):
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        return [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")]


@pytest.mark.parametrize("target", ["label", "value"])
@pytest.mark.parametrize(
    ("recipe", "simulate"),
    [("genomic", simulate_genotypes), ("gblup", simulate_genotypes), ("signature", simulate_expression)],
)
def test_a_default_model_holds_nothing_per_sample(tmp_path, recipe, simulate, target):
    model = gf.train(recipe, simulate(97, 300), target)
    assert not any(97 in array.shape for array in arrays_of(model, tmp_path / "model.gfm"))
    assert not model.privacy_notes


@pytest.mark.parametrize(
    ("recipe", "options"), [("knn", {}), ("radial-svm", {}), ("vote", {}), ("gblup", {"exact_reliability": True})]
)
def test_a_model_that_holds_samples_says_so_when_it_is_trained(caplog, recipe, options):
    gf.train(gf.recipe(recipe, **options), simulate_genotypes(), "label")
    assert "holds the values of training samples" in caplog.text


@pytest.mark.parametrize(("recipe", "simulate"), [("signature", simulate_expression), ("genomic", simulate_genotypes)])
def test_a_candidate_has_the_probability_that_predict_gives(recipe, simulate):
    data = simulate()
    data = with_columns(data, label=[None] * 5 + data.column("label").to_pylist()[5:])
    analysis = gf.analyze(recipe, data, "label", covariates="age", folds=0)
    expected = analysis.model.predict(data.take(np.arange(5)))["probability_B"]
    assert analysis.candidates.sort_by("sample_id")["probability_B"].equals(expected)


@pytest.mark.parametrize("seasons", [["Y1", "Y2", "Y3"], [2019, 2020, 2021]])
def test_a_new_season_blocks_no_breeding_value(seasons):
    data = simulate_genotypes()
    model = gf.train("genomic", with_columns(data, hy=seasons[:2] * 24), "value", factors="hy")
    found = model.predict(with_columns(data, hy=seasons[2:] * 48))
    assert found["breeding_value"].equals(model.predict(data)["breeding_value"])


def test_predict_fails_when_no_sample_gets_a_call(tmp_path):
    gf.train("signature", data := population(40, 1, 0), "label").save(tmp_path / "model.gfm")
    with_columns(data, np.full(data.X.shape, 3.5)).save(tmp_path / "flat.parquet")
    assert (
        run(
            [
                "predict",
                *(str(tmp_path / name) for name in ("model.gfm", "flat.parquet")),
                "--out",
                str(tmp_path / "p.tsv"),
            ]
        )
        == 3
    )
    assert "no_call_reason" in (tmp_path / "p.tsv").read_text()


@pytest.mark.parametrize("name", ["data.arrow", "data.parquet"])
@pytest.mark.parametrize("simulate", [simulate_expression, simulate_genotypes])
def test_a_flipped_bit_never_loads_as_other_data(tmp_path, name, simulate):
    (data := simulate(12, 10)).save(path := tmp_path / name)
    sound, n_refused = path.read_bytes(), 0
    for place in range(0, len(sound), 13):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1 << place % 8]) + sound[place + 1 :])
        try:
            found = gf.read(path)
        except gf.GenoframeError:
            n_refused += 1
        else:
            assert (found.X.tolist(), found.samples, found.features) == (data.X.tolist(), data.samples, data.features)
    assert n_refused > len(sound) / 14
