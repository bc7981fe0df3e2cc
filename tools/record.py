"""Records what every recipe and outcome gives, so that a refactoring can be shown to change no result.

    python tools/record.py write before.json        with the old code installed
    python tools/record.py write after.json         with the new
    python tools/record.py compare before.json after.json

It uses only public names, so it runs on any release from 0.3.0.
"""

import argparse
import inspect
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import genoframe as gf
from genoframe.testing import simulate_expression, simulate_genotypes

SMALL = {"trees": 20, "sweeps": 50, "gene_sets": {"first": ["GENE0", "GENE1", "GENE2"], "last": ["GENE6", "GENE7"]}}
OUTCOMES: dict[str, dict[str, Any]] = {
    "classes": {"target": "label"},
    "grades": {"target": "grade"},
    "number": {"target": "value", "covariates": "age"},
    "survival": {"target": "time", "event": "event"},
    "traits": {"target": ["value", "second"]},
}
DESIGNS: dict[str, dict[str, Any]] = {
    "batch": {"batch": "plate"},
    "cohort": {"cohort": "plate"},
    "group": {"group": "patient"},
    "split": {"split_column": "split"},
    "covariates": {"covariates": ["age", "plate"]},
    "weight": {"weight": "age"},
    "permutations": {"permutations": 5},
}
TOLERANCE = 1e-6


def described(data: gf.Dataset) -> gf.Dataset:
    """With a column for each kind of outcome, and a few missing values."""
    rng, value = np.random.default_rng(0), data.column("value").to_numpy()
    signal = (value - value.mean()) / value.std()
    columns = {
        "grade": np.array(["low", "mid", "high"])[signal.argsort().argsort() * 3 // len(signal)],
        "time": rng.exponential(np.exp(-signal)),
        "event": (np.arange(len(signal)) % 5 > 0).astype(int),
        "second": signal + rng.normal(size=len(signal)),
        "plate": np.array(list("pqr"))[np.arange(len(signal)) // 2 % 3],
    }
    X = data.X.copy()
    X[rng.random(X.shape) < 0.01] = gf.MISSING_CALL if gf.is_genotypes(X) else np.nan
    return gf.Dataset(X, data.samples.to_pydict() | columns, data.features, data.kind)


def studies() -> Iterator[tuple[str, gf.Pipeline, gf.Dataset, dict[str, Any]]]:
    expression, genotypes = described(simulate_expression(90, 60)), described(simulate_genotypes(120, 150))
    for record in gf.current_registry().components("recipe"):
        options = {key: value for key, value in SMALL.items() if key in inspect.signature(record.load()).parameters}
        data = genotypes if ".genomic:" in record.path else expression
        for outcome, settings in OUTCOMES.items():
            yield f"{record.name} {outcome}", gf.recipe(record.name, **options), data, settings
    counts = gf.Dataset(np.rint(2**expression.X), expression.samples, expression.features)
    defaults = {
        "signature": (gf.recipe("signature"), expression),
        "array": (gf.recipe("signature"), described(simulate_expression(60, 1200))),
        "panel": (gf.recipe("signature", panel=True, max_genes=12), counts),
        "genomic": (gf.recipe("genomic"), genotypes),
    }
    for name, (pipeline, data) in defaults.items():
        for outcome in ("classes", "number", "survival"):
            for design, settings in DESIGNS.items():
                yield f"{name} {outcome} {design}", pipeline, data, OUTCOMES[outcome] | settings
        yield f"{name} threshold", pipeline, data, {"target": "label", "threshold": "sensitivity=0.8"}
    yield "demo", gf.recipe("signature"), gf.read(gf.DEMO_DATA), {"target": "label"}


def elsewhere(data: gf.Dataset) -> gf.Dataset:
    """As another laboratory or a thinner chip would give it."""
    if data.kind == "genotypes":
        return data.take(features=np.arange(data.shape[1]) % 8 < 7)
    factors = np.random.default_rng(0).uniform(0.9, 1.2, data.shape[1])
    return gf.Dataset(data.X * factors, data.samples, data.features)


def results(pipeline: gf.Pipeline, data: gf.Dataset, settings: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    is_new = np.arange(data.shape[0]) // 6 % 3 == 0
    analysis = gf.analyze(pipeline, data.take(~is_new), **settings, folds=3, repeats=1, n_jobs=1)
    model, new = analysis.model, data.take(is_new)
    assert analysis.evaluation
    yield "summary", analysis.summary() | {"versions": None}
    yield "signature", analysis.signature.to_pydict()
    yield "inputs", model.inputs["feature_id"].to_pylist()
    yield "held out", analysis.evaluation.predictions.to_pydict()
    yield "predictions", model.rank(new).to_pydict()
    yield "formula", model.formula and [model.formula.intercept, *model.formula.weights.tolist()]
    check = gf.validate(model, elsewhere(new))
    yield "validation", check.summary() | {"versions": None, "predictions": check.predictions.to_pydict()}
    yield "explanation", model.explain(new.take([0, 1]), top=5).to_pydict()
    yield "adapted", model.adapt(elsewhere(new), target=model.outcome.name).predict(elsewhere(data)).to_pydict()


def write(path: Path, only: str) -> None:
    found: dict[str, dict[str, Any]] = {}
    for name, pipeline, data, settings in studies():
        if only in name:
            found[name] = {}
            try:
                found[name].update(results(pipeline, data, settings))
            except gf.GenoframeError as error:
                found[name]["refusal"] = str(error)
    path.write_text(json.dumps(found))


def differences(old: Any, new: Any, place: str) -> Iterator[str]:
    """Each place at which they differ. Of a list, only the first."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key, "(absent)"), new.get(key, "(absent)"), f"{place} / {key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        found = (text for pair in zip(old, new, strict=True) for text in differences(*pair, place))
        yield from filter(None, [next(found, None)])
    elif isinstance(old, float) and isinstance(new, float):
        if not math.isclose(old, new, rel_tol=TOLERANCE, abs_tol=TOLERANCE) and str(old) != str(new):
            yield f"{place}: {old} became {new}"
    elif old != new:
        yield f"{place}: {old!s:.200} became {new!s:.200}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["write", "compare"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--only", default="", help="record only the studies with this in their name")
    arguments = parser.parse_args()
    if arguments.action == "write":
        write(arguments.files[0], arguments.only)
        return
    old, new = (json.loads(path.read_text()) for path in arguments.files)
    found = [text for name in new for text in differences(old.get(name), new[name], name)]
    print(*found, f"{len(found)} differences in {len(new)} studies", sep="\n")
    raise SystemExit(bool(found))


if __name__ == "__main__":
    main()
