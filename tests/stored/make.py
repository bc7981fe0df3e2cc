"""Stores Datasets and a model of every recipe in the present format: python tests/stored/make.py NEW_FOLDER

Run it once for each release that changes a format or what a component stores. Never remake an existing folder.
"""

import inspect
import json
import sys
from pathlib import Path

import genoframe as gf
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


def main(folder):
    folder.mkdir()
    datasets = {"expression": simulate_expression(24, 8, 3), "genotypes": simulate_genotypes(24, 8)}
    for kind, data in datasets.items():
        data.save(folder / f"{kind}.parquet")
    datasets["expression"].save(folder / "expression.arrow")
    expected = {}
    for name, pipeline, kind in pipelines():
        for target in ("label", "value") if pipeline.predicts(gf.NUMBER) else ("label",):
            model = gf.train(pipeline, datasets[kind], target, covariates="age")
            model.save(folder / f"{name}-{target}.gfm")
            expected[f"{name}-{target}"] = {
                "predictions": model.predict(datasets[kind]).slice(0, 3).to_pylist(),
                "signature": sorted(model.signature["feature_id"].to_pylist()),
                "first_values": datasets[kind].X[0].tolist(),
            }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
