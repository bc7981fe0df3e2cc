"""Tables of taxa, in any unit, at any rank and with any list of taxa."""

import numpy as np
import pytest

import genoframe as gf

N_TAXA = 80
SPECIES = [f"k__Bacteria|p__P{j % 2}|g__G{j // 4}x{j % 2}|s__G{j // 4}x{j % 2}_sp{j}" for j in range(N_TAXA)]


def stool(n_samples=80, seed=0, prefix="s"):
    """Counts of very different depths. Five scarce species are raised in cases, and one dominates some people."""
    rng, labels = np.random.default_rng(seed), np.arange(n_samples) % 2
    logs = np.linspace(-3, 3, N_TAXA) + rng.normal(0, 1.5, (n_samples, N_TAXA))
    logs[:, 20:25] += 2 * labels[:, None]
    logs[::7, -1] = 11
    shares = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    counts = rng.poisson(shares * 10 ** rng.uniform(4, 5.5, (n_samples, 1))).astype(float)
    samples = {"sample_id": [f"{prefix}{i:03}" for i in range(n_samples)], "label": np.where(labels, "case", "control")}
    return gf.Dataset(counts, samples, SPECIES)


def changed(data, X=None, features=None):
    return gf.Dataset(data.X if X is None else X, data.samples, data.features if features is None else features)


def risks(model, data):
    return model.predict(data)["probability_case"].to_numpy()


def all_ranks(data):
    names = sorted({"|".join(name.split("|")[:depth]) for name in SPECIES for depth in range(1, 5)})
    members = np.array([[f"{species}|".startswith(f"{name}|") for name in names] for species in SPECIES])
    return changed(data, data.X @ members, names)


@pytest.fixture(scope="module")
def model():
    return gf.train("signature", stool(), "label", n_jobs=1)


def test_scarce_markers_are_found_and_a_dominant_taxon_makes_no_repeats():
    analysis = gf.analyze("signature", stool(), "label", repeats=1, n_jobs=1)
    assert analysis.study.repeated_ids == []
    assert analysis.model.score(stool(seed=1)).metrics["auc"] > 0.85
    assert "80 taxa" in analysis.methods.paragraph
    assert "share x of its sample" in analysis.methods.paragraph


@pytest.mark.parametrize("whole", [1, 100])
def test_counts_fractions_and_percentages_give_one_result(model, whole):
    training, new = (changed(d, whole * d.X / d.X.sum(axis=1, keepdims=True)) for d in (stool(), stool(seed=1)))
    expected = risks(model, stool(seed=1))
    np.testing.assert_allclose(risks(model, new), expected, atol=1e-6)
    np.testing.assert_allclose(risks(gf.train("signature", training, "label"), new), expected, atol=1e-6)


def test_an_unlisted_or_blank_taxon_is_a_zero(model):
    new = stool(seed=1)
    is_kept = ~np.isin(np.arange(N_TAXA), [0, 20, 21, 22])
    expected = risks(model, changed(new, new.X * is_kept))
    np.testing.assert_allclose(risks(model, new.take(features=is_kept)), expected)
    np.testing.assert_allclose(risks(model, changed(new, np.where(is_kept, new.X, np.nan))), expected)


def test_a_samples_total_takes_in_the_taxa_outside_the_signature():
    small, new = gf.train(gf.recipe("signature", max_genes=3), stool(), "label"), stool(seed=1)
    assert len(small.inputs) == N_TAXA
    is_other = ~np.isin(SPECIES, small.signature["feature_id"].to_pylist())
    assert np.abs(risks(small, changed(new, new.X * (1 + 9 * is_other))) - risks(small, new)).max() > 0.1


def test_cohorts_are_pooled_on_all_their_taxa_and_a_held_out_one_is_as_new_data():
    first, second = stool().take(features=slice(5, None)), stool(seed=1, prefix="t").take(features=slice(-3))
    pooled = gf.concat({"first": first, "second": second})
    assert sorted(pooled.feature_ids) == sorted(SPECIES)
    assert not pooled.where(study="first").X[:, np.isin(pooled.feature_ids, SPECIES[:5])].any()
    alone, padded = (gf.train("signature", one, "label") for one in (first, pooled.where(study="first")))
    np.testing.assert_allclose(risks(alone, second), risks(padded, pooled.where(study="second")), atol=1e-6)


def test_one_rank_is_taken_from_a_table_of_all(model, tmp_path):
    gf.write_table(all_ranks(stool()).to_arrow(), path := tmp_path / "clades.tsv")
    decisions = {row["subject"]: row for row in gf.plan(path, target="label").decisions.to_pylist()}
    assert (decisions["taxonomic rank"]["value"], decisions["assay"]["value"]) == ("species", "microbiome")
    assert sorted(gf.read(path, target="label").feature_ids) == sorted(SPECIES)
    assert gf.read(path, target="label", rank="genus").shape[1] == 40
    np.testing.assert_allclose(risks(model, all_ranks(stool(seed=1))), risks(model, stool(seed=1)))
    with pytest.raises(gf.GenoframeError, match="has no family"):
        gf.read(path, target="label", rank="family")


def test_a_plan_repeats_the_choice_of_rank(tmp_path):
    gf.write_table(all_ranks(stool()).to_arrow(), path := tmp_path / "clades.tsv")
    gf.plan(path, target="label").save(tmp_path / "study.toml")
    assert 'rank = "species"' in (tmp_path / "study.toml").read_text()


def test_an_ancestor_that_holds_only_unassigned_reads_is_no_rank_of_its_own():
    data = stool()
    names = ["k__Bacteria", "k__Bacteria|p__P0|g__G5x0", *SPECIES[2:]]
    assert gf.read(changed(data, features=names)).shape == data.shape


def test_finer_taxa_are_summed_for_a_model_of_genera():
    by_genus = gf.train("signature", gf.read(stool(), rank="genus"), "label")
    new = stool(seed=1)
    expected = risks(by_genus, gf.read(new, rank="genus"))
    variants = {"feature_id": [f"ASV{j}" for j in range(N_TAXA)], "taxonomy": [n.replace("|", "; ") for n in SPECIES]}
    for version in (new, all_ranks(new), changed(new, features=variants)):
        np.testing.assert_allclose(risks(by_genus, version), expected)


@pytest.mark.parametrize(
    "respell",
    [
        lambda name: name.replace("p__P", "p__Renamed").replace("|", ";"),
        lambda name: name.replace("|", "."),
        lambda name: name.split("s__")[1].replace("_", " "),
    ],
)
def test_taxa_match_under_other_spellings_and_higher_ranks(model, respell):
    new = stool(seed=1)
    np.testing.assert_allclose(risks(model, changed(new, features=[*map(respell, SPECIES)])), risks(model, new))


def test_variants_that_were_numbered_afresh_are_refused():
    ids = [f"OTU_{j}" for j in range(N_TAXA)]
    first, second = (changed(stool(), features={"feature_id": ids, "taxonomy": t}) for t in (SPECIES, SPECIES[::-1]))
    with pytest.raises(gf.GenoframeError, match=r"same ids stand for other taxa.*--rank genus"):
        gf.train("signature", first, "label").predict(second)


def test_foreign_empty_and_transformed_samples_get_no_call(model):
    new = stool(4, seed=1)
    X = np.c_[new.X, [0, 1e9, 0, 0]]
    X[2], X[3] = 0, np.log(X[3] + 0.5)
    table = model.predict(changed(new, X, [*SPECIES, "k__Bacteria|s__Other_thing"]))
    assert table["prediction"].is_valid().to_pylist() == [True, False, False, False]
    assert "negative" in table["no_call_reason"][3].as_py()
    with pytest.raises(gf.GenoframeError, match="None of the model's taxa"):
        model.predict(changed(new, features=[f"s__Unknown_{j}" for j in range(N_TAXA)]))


def test_transformed_abundances_and_options_without_a_use_are_refused():
    data = stool()
    with pytest.raises(gf.GenoframeError, match="--assay generic"):
        gf.train("signature", gf.Dataset(np.log(data.X + 0.5), data.samples, SPECIES, assay="microbiome"), "label")
    with pytest.raises(gf.GenoframeError, match="--normalize"):
        gf.train("signature", data, "label", normalize=False)
    with pytest.raises(gf.GenoframeError, match="no ranks"):
        gf.read(data, assay="generic", rank="genus")
