import numpy as np
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

import genoframe as gf


def sampler(**parameters):
    return gf.create("block-regression", **{"random_state": 0, **parameters})


def named(outputs):
    return {getattr(output, "name", "note"): output for output in outputs}


@pytest.mark.slow
def test_finds_the_block_and_reports_it(population):
    X, y, features = population(300, missing=0.03)
    X[:, 20], X[:, 21] = 1, gf.MISSING_CALL
    model = sampler().fit(X, y, features=features)
    (block,) = model.blocks_.to_pylist()
    assert model.converged_
    assert block["probability"] == 1
    assert {"snp010", "snp011", "snp012"} <= set(block["snps"]) <= {f"snp{snp:03}" for snp in range(8, 15)}
    assert not model.inclusion_probabilities_[20:22].any()
    assert model.coef_[10:13].sum() == pytest.approx(1.8, abs=0.3)
    np.testing.assert_array_equal(model.transform(X), X[:, model.inclusion_probabilities_ >= 0.5])

    outputs = named(model.outputs(features))
    assert outputs["blocks.bed"].text == f"1\t{block['start'] - 1}\t{block['end']}\tblock_1\t1000\n"
    assert outputs["snps"].table["feature_id"][0].as_py() in block["snps"]
    figure = Figure()
    outputs["inclusion_probabilities"].draw(figure)
    assert sum(len(line.get_xdata()) for line in figure.axes[0].lines) == 60


def test_a_run_that_has_not_converged_shows_no_blocks(population):
    X, y, features = population()
    model = sampler(n_iter=12, burn_in=0).fit(X, y, features=features)
    outputs = list(model.outputs(features))
    assert not model.converged_
    assert len(model.blocks_) == 0
    assert not {"blocks", "blocks.bed"} & named(outputs).keys()
    assert any(isinstance(note, gf.Note) and note.warning and "not converged" in note.text for note in outputs)


@pytest.mark.slow
def test_noise_seldom_has_a_block(population):
    X, _, features = population()
    noises = np.random.default_rng(5).normal(size=(20, len(X)))
    models = [sampler(n_chains=2).fit(X, noise, features=features) for noise in noises]
    assert all(model.converged_ for model in models)
    assert sum(len(model.blocks_) for model in models) <= 2


def test_a_block_ends_with_its_chromosome(population):
    X, y, features = population(400)
    model = sampler().fit(X, y + X[:, 29] + X[:, 30], features=features)
    assert sorted(block["chromosome"] for block in model.blocks_.to_pylist()) == ["1", "1", "2"]


def test_threads_and_the_type_of_the_matrix_change_nothing(population):
    X, y, features = population(missing=0.05)
    expected = sampler(n_iter=200, burn_in=50).fit(X, y, features=features).coef_
    threaded = sampler(n_iter=200, burn_in=50, n_jobs=3).fit(np.asfortranarray(gf.as_floats(X)), y, features=features)
    np.testing.assert_allclose(threaded.coef_, expected, 1e-9)
    assert (sampler(n_iter=200, burn_in=50, random_state=1).fit(X, y, features=features).coef_ != expected).any()


def test_two_labels_are_zero_and_one(population):
    X, y, _ = population()
    high = y > np.median(y)
    by_label = sampler(n_iter=50, max_features=4).fit(X, np.where(high, "yes", "no"))
    np.testing.assert_array_equal(by_label.coef_, sampler(n_iter=50).fit(X, high * 1.0).coef_)
    assert by_label.get_support().sum() == 4


def test_an_error_in_the_progress_callback_stops_the_chains(population):
    def interrupt(task, done, total):
        raise KeyboardInterrupt

    X, y, features = population()
    with pytest.raises(KeyboardInterrupt):
        sampler(burn_in=2_000_000, n_chains=1).fit(X, y, features=features, progress=interrupt)


def test_the_fitted_rate_follows_the_decay_of_linkage(population):
    rates = [
        sampler(n_iter=1, burn_in=0).fit(*population(300, 200, switch=switch)).rate_ for switch in (0.01, 0.05, 0.3)
    ]
    assert rates[0] < rates[1] / 2 < rates[2] / 4


def test_layout_takes_each_chromosome_in_the_unit_that_it_has():
    features = pa.table(
        {
            "feature_id": list("abcdefgh"),
            "chromosome": ["X", "10", "chr2", "X", "2", "10", "0", None],
            "position": [0, 9000, 5000, 0, 1000, 1000, 7, None],
            "cm": [3.0, 0, 2, 1, 0, 0, 0, None],
        }
    )
    genetic, physical = gf.lay_out(features), gf.lay_out(features, physical=True)
    assert genetic.order.tolist() == physical.order.tolist() == [4, 2, 5, 1, 3, 0, 6, 7]
    assert genetic.starts.tolist() == [True, False, True, False, True, False, True, True]
    assert (genetic.unit, genetic.places[:6].tolist()) == ("cM", [0, 2, 0.5, 4.5, 1, 3])
    assert (physical.unit, physical.places[:6].tolist()) == ("kb", [1, 5, 1, 9, 2, 6])


@pytest.mark.parametrize(
    "parameters", [{"n_iter": 0}, {"burn_in": -1}, {"n_chains": 1.5}, {"recombination_rate": float("nan")}]
)
def test_a_bad_parameter_is_named(population, parameters):
    with pytest.raises(gf.GenoframeError, match=next(iter(parameters))):
        sampler(**parameters).fit(*population())


@pytest.mark.slow
def test_the_default_run_converges_on_the_mice(mice):
    male = np.array(mice.column("GENDER").to_pylist()) == "M"
    model = sampler(n_jobs=2).fit(mice.X, mice.column("Obesity.BodyLength").to_numpy(), mice.features, male)
    assert model.converged_
    assert model.distance_unit_ == "cM"
    # A haplotype on chromosome 4 is in about half the draws, and the polygenic term can stand in for it.
    assert model.n_sweeps_ <= 4000


@pytest.mark.slow
def test_the_albino_locus_leads_on_the_mice(mice):
    albino = np.array(mice.column("CoatColour").to_pylist()) == "albino"
    best = sampler(n_jobs=2).fit(mice.X, albino, mice.features).blocks_.to_pylist()[0]
    assert (best["chromosome"], best["probability"]) == ("7", 1)
    assert 49.4 - 3 <= best["start_cm"] <= best["end_cm"] <= 49.4 + 3
