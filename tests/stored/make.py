"""Stores Datasets and a model of every recipe, outcome and assay: python tests/stored/make.py NEW_FOLDER

Run it once for each release that changes a format or what a component stores. Never remake an existing folder.
"""

import inspect
import json
import sys
from pathlib import Path

import numpy as np

import genoframe as gf
from genoframe.study.preparation import outcome_of
from genoframe.testing import simulate_expression, simulate_genotypes

SMALL = {"trees": 10, "sweeps": 50, "gene_sets": {"first": ["GENE0", "GENE1", "GENE2"], "last": ["GENE6", "GENE7"]}}


def pipelines():
    """Each name with its pipeline and kind of data."""
    for record in gf.current_registry().components("recipe"):
        options = {key: value for key, value in SMALL.items() if key in inspect.signature(record.load()).parameters}
        yield (
            record.name,
            gf.recipe(record.name, **options),
            "genotypes" if ".genomic:" in record.path else "expression",
        )
    # These are in no recipe, or not on so few features.
    steps = ("log", "cpm", "quantile", "knn-impute", "near-zero-variance", "correlation-filter", "univariate-filter")
    members = [gf.create(coder, estimator=gf.create("logistic")) for coder in ("oao", "ecoc")]
    last = gf.ByOutcome(classes=gf.create("mean", estimators=members))
    yield "others", gf.Pipeline([*map(gf.create, steps), last]), "expression"


# Each kind of outcome, by the end of its models' names.
OUTCOMES = {
    "label": {"target": "label"},
    "grade": {"target": "grade"},
    "value": {"target": "value"},
    "survival": {"target": "time", "event": "event"},
    "traits": {"target": ["value", "second"]},
}


def with_outcomes(data):
    rng, value = np.random.default_rng(0), data.column("value").to_numpy()
    signal = (value - value.mean()) / value.std()
    columns = {
        "label": np.where(signal > np.median(signal), "B", "A"),
        "grade": np.array(["low", "mid", "high"])[signal.argsort().argsort() * 3 // len(signal)],
        "time": rng.exponential(np.exp(-signal)),
        "event": (np.arange(len(signal)) % 5 > 0).astype(int),
        "second": signal + rng.normal(size=len(signal)),
    }
    return gf.Dataset(data.X, data.samples.to_pydict() | columns, data.features, data.kind)


def trial(data):
    """Each sample at two sites."""
    value, noise = data.column("value").to_numpy(), np.random.default_rng(0).normal(size=2 * data.shape[0])
    plots = {"sample_id": data.sample_ids * 2, "site": np.repeat(["north", "south"], len(value))}
    return gf.read(data, records=plots | {"yield": np.r_[value, value + 5] + noise})


def other_assays(expression):
    """The same samples as each of the other assays would have measured them, and as two together."""
    z = (expression.X - expression.X.mean(axis=0)) / expression.X.std(axis=0)
    forms = {
        "microbiome": (np.round(200 * np.exp(z)), "k__Bacteria|g__Genus{}"),
        "proteomics": (np.where(z < -1.7, np.nan, 2 ** (20 + z)), "P1000{}"),
        "metabolomics": (np.where(z < -1.7, np.nan, 2 ** (12 + z)), "HMDB000000{}"),
        "methylation": (1 / (1 + np.exp(-2 * z)), "cg0000000{}"),
        "generic": (z, "score{}"),
    }
    found = {
        assay: gf.Dataset(X, expression.samples, [name.format(column) for column in range(X.shape[1])], assay=assay)
        for assay, (X, name) in forms.items()
    }
    return found | {"combined": gf.combine({"rna": expression, "protein": found["proteomics"]})}


def crosses(genotypes):
    """Hybrids of the first six samples, as inbred lines, with the next six."""
    lines = gf.Dataset(2 * (genotypes.X[:12] > 0).astype(np.int8), genotypes.sample_ids[:12], genotypes.features)
    females, males = np.repeat(np.arange(6), 6), np.tile(np.arange(6, 12), 6)
    value = (lines.X[females] + lines.X[males])[:, :3].sum(axis=1) + np.random.default_rng(0).normal(size=36)
    ids = np.array(lines.sample_ids)
    return gf.read(lines, records={"female": ids[females], "male": ids[males], "yield": value})


def models(datasets):
    """Each name with its model and the settings of its run."""
    for name, pipeline, kind in pipelines():
        for outcome, settings in OUTCOMES.items():
            settings = settings | {"covariates": "age"}
            if pipeline.predicts(outcome_of(datasets[kind], gf.Settings.of(**settings)).problem):
                yield f"{name}-{outcome}", gf.train(pipeline, datasets[kind], **settings), settings
    expression, settings = datasets["expression"], {"target": "label", "threshold": "sensitivity=0.8"}
    yield "signature-threshold", gf.train("signature", expression, **settings), settings
    settings = {"target": "label", "cohort": "split"}
    yield "signature-cohorts", gf.train("signature", expression, **settings), settings
    yield "signature-adapted", gf.train("signature", expression, "label").adapt(expression), {"target": "label"}
    settings = {"target": "yield", "environment": "site"}
    yield "genomic-trial", gf.train("genomic", datasets["genotypes"], **settings), settings
    for assay in sorted(datasets.keys() - {"expression", "genotypes"}):
        model = gf.train("signature", datasets[assay], "label")
        yield f"{assay}-label", model, {"target": "label"}
        yield f"{assay}-adapted", model.adapt(datasets[assay]), {"target": "label"}


def save_special_models(folder, datasets):
    """Models that are not retrained or tested as the others are, each with its Dataset and its predictions."""
    folder.mkdir()
    hybrids, expression = crosses(datasets["genotypes"]), datasets["expression"]
    signs = {"gene": ["GENE0", "GENE1", "GENE6"], "direction": ["up", "up", "down"]}
    for name, model, data in (
        ("hybrids", gf.train("genomic", hybrids, "yield", parents=("female", "male")), hybrids),
        ("published", gf.published(signs).adapt(expression), expression),
    ):
        model.save(folder / f"{name}.gfm")
        data.save(folder / f"{name}.parquet")
        (folder / f"{name}.json").write_text(json.dumps(model.predict(data).slice(0, 3).to_pylist()) + "\n")


def main(folder):
    folder.mkdir()
    datasets = {
        "expression": with_outcomes(simulate_expression(36, 8)),
        "genotypes": trial(with_outcomes(simulate_genotypes(36, 8))),
    }
    datasets |= other_assays(datasets["expression"])
    save_special_models(folder / "special", datasets)
    for assay, data in datasets.items():
        data.save(folder / f"{assay}.parquet")
    datasets["expression"].save(folder / "expression.arrow")
    expected = {}
    for name, model, settings in models(datasets):
        model.save(folder / f"{name}.gfm")
        expected[name] = {
            "predictions": model.predict(datasets[model.assay]).slice(0, 3).to_pylist(),
            "signature": sorted(model.signature["feature_id"].to_pylist()),
            "first_values": np.nan_to_num(datasets[model.assay].X[0]).tolist(),
            "settings": settings,
        }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
