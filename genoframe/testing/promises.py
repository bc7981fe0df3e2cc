"""Checks that a pipeline keeps genoframe's promises, such as that no held-out sample leaks into training."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from ..api.evaluation import evaluate
from ..api.model import load, train
from ..base.arrays import Array
from ..base.boundary import name_of
from ..base.errors import GenoframeError
from ..base.outputs import Figure, File, Note, Table
from ..base.protocols import names, walk
from ..base.registry import current_registry
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..learn.predictor import MANY_CLASSES, NUMBER, TWO_CLASSES
from ..learn.protocol import ANSWERING, Properties, methods_of
from ..learn.recipes import recipe
from ..model.model import Model
from ..stats import splits
from ..stats.effects import correlations
from ..study.preparation import outcome_of
from ..study.settings import Settings
from .checking import require
from .declarations import check_declarations, check_names
from .simulate import simulate_expression, simulate_genotypes

TOLERANCE = 1e-5
"""The relative and absolute difference within which two predictions count as the same."""
Run: TypeAlias = dict[str, Any]
"""The keywords that say what to predict."""


def _require_same(first: pa.Table, second: pa.Table, promise: str) -> None:
    """Require two tables to agree within `TOLERANCE`, in whatever order their rows are."""
    # This column is there only if some sample of the batch is refused.
    first, second = (t.select([name for name in t.column_names if name != "no_call_reason"]) for t in (first, second))
    require(first.column_names == second.column_names and len(first) == len(second), promise)
    first, second = first.sort_by(first.column_names[0]), second.sort_by(first.column_names[0])
    for name in first.column_names:
        if pa.types.is_floating(first[name].type):
            same = np.allclose(first[name].to_numpy(), second[name].to_numpy(), TOLERANCE, TOLERANCE, equal_nan=True)
        else:
            same = first[name].equals(second[name])
        require(same, f"{promise} (the column '{name}' differs)")


def _with(data: Dataset, X: Any = None, **columns: Any) -> Dataset:
    """The data with other values `X`, or with these sample columns added or replaced."""
    samples = data.samples.to_pydict() | columns
    return Dataset(data.X if X is None else X, samples, data.features, assay=data.assay)


def _check_order(pipeline: Pipeline, model: Model, data: Dataset, run: Run) -> None:
    """Shuffled rows and columns, and a second thread, give the same model."""
    rng = np.random.default_rng(0)
    shuffled = data.take(rng.permutation(data.X.shape[0]), rng.permutation(data.X.shape[1]))
    # Another number of threads, too.
    again = train(pipeline, shuffled, **run, n_jobs=2)
    promise = "Neither the order of rows and columns nor the number of threads may change a result"
    _require_same(model.predict(data), again.predict(shuffled), promise)
    _require_same(model.signature, again.signature, promise)


def _check_held_out(pipeline: Pipeline, data: Dataset, run: Run) -> None:
    """Changing one test sample's outcome and values changes no other sample's prediction."""
    target = run["target"]
    changed = data.samples["split"].to_pylist().index("test")
    outcome = data.samples[target].to_pylist()
    X = data.X.copy()
    outcome[changed] = next(value for value in outcome if value != outcome[changed])
    X[changed] = X[changed, ::-1]
    before, after = (
        evaluate(pipeline, version, **run, split_column="split", permutations=0, n_jobs=1)
        for version in (data, _with(data, X, **{target: outcome}))
    )
    promise = "A held-out sample's label and values must not change its fold's model"
    require(before.folds[0].selected == after.folds[0].selected, promise)
    _require_same(before.predictions.slice(1), after.predictions.slice(1), promise)


def _check_alone(model: Model, data: Dataset) -> None:
    """A sample gets the same prediction alone as among others."""
    together = model.predict(data)
    for row in (0, len(data.X) - 1):
        promise = "A sample's prediction must not depend on the samples that come with it"
        _require_same(together.slice(row, 1), model.predict(data.take([row])), promise)


def _check_alleles(pipeline: Pipeline, model: Model, data: Dataset, run: Run, in_training: bool) -> None:
    """Counting the other allele changes no prediction: in new samples or, if `in_training`, in training too."""
    swap = np.arange(data.X.shape[1]) % 2 == 0
    features = data.features.to_pydict() | {
        "allele": np.where(swap, "G", "A"),
        "other_allele": np.where(swap, "A", "G"),
    }
    swapped = Dataset(np.where(swap & (data.X >= 0), 2 - data.X, data.X), data.samples, features, assay=data.assay)
    promise = "Swapping which allele a file counts must change no prediction"
    _require_same(model.predict(data), model.predict(swapped), promise)
    if in_training:
        _require_same(model.predict(data), train(pipeline, swapped, **run, n_jobs=1).predict(data), promise)


def _check_groups(pipeline: Pipeline, data: Dataset, run: Run) -> None:
    """Every inner split is given the groups."""
    with patch.object(splits, "_class_counts", wraps=splits._class_counts) as splitter:
        train(pipeline, data, **run, group="patient", n_jobs=1)
    have_groups = all(call.args[1] is not None for call in splitter.call_args_list)
    require(have_groups, "Inner folds must keep groups whole: name `groups` in fit, and pass it to gf.kfold")


def _check_weights(pipeline: Pipeline, model: Model, data: Dataset, run: Run) -> None:
    """Sample weights either change the model, or are refused with a message that names them."""

    def changes(weights: Array) -> bool:
        weighted = train(pipeline, _with(data, weight=weights), **run, weight="weight", n_jobs=1)
        return not weighted.predict(data).equals(model.predict(data))

    steps = np.arange(len(data.X)) % 7
    try:
        # A model that fits every sample, as an SVM can, shows its weights only when some are tiny.
        require(changes(1.0 + steps) or changes(10.0**-steps), "Sample weights must be used or refused")
    except GenoframeError as error:
        require("weight" in str(error), f"A refusal of weights must say so, which this does not: {error}")


def _check_saving(model: Model, data: Dataset) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.gfm"))
        loaded = load(Path(folder, "model.gfm"))
    require(loaded.predict(data).equals(model.predict(data)), "A loaded model must predict exactly as it did")
    _require_same(model.signature, loaded.signature, "A loaded model must keep its signature")
    outputs = loaded.outputs()
    require([*map(type, outputs)] == [*map(type, model.outputs())], "A loaded model must keep its outputs")
    for output in outputs:
        require(isinstance(output, Note | Table | File | Figure), f"outputs gave {output!r}, which is no gf.Output")
        if isinstance(output, Figure):
            output.render()


def _check_inputs_suffice(model: Model, data: Dataset) -> None:
    is_input = np.isin(data.feature_ids, model.inputs["feature_id"].to_pylist())
    if is_input.any():
        promise = (
            "A model's `inputs` must be enough for its predictions: check `weigh`, `trace` and `reads_whole_sample`"
        )
        _require_same(model.predict(data), model.predict(data.take(features=is_input)), promise)


def _check_published(model: Model, data: Dataset) -> None:
    """The formula and the explanation give the predictions."""
    require(model._checks.complete, "A linear model's formula must give its predictions: check `units` and `trace`")
    few = data.take(slice(3))
    answers = model.answer(few)
    scores = np.c_[answers.prediction.scores]
    try:
        table = model.explain(few)
    except GenoframeError:
        # It has said that it cannot.
        return
    totals = table.group_by("sample_id", use_threads=False).aggregate([("contribution", "sum")])["contribution_sum"]
    own = scores[:, 0] if scores.shape[1] == 1 else scores[np.arange(len(scores)), answers.prediction.values]
    require(np.allclose(totals, own[answers.called], TOLERANCE, TOLERANCE), "Contributions must sum to the score")


def _check_without_batch(pipeline: Pipeline, model: Model, data: Dataset, run: Run) -> None:
    """A model that reads batches, but declares that it does not need them, predicts samples that have none."""
    if model.pipeline.needs_batch or not any(names(one, "batch") for one in methods_of(walk(pipeline), ANSWERING)):
        return
    batched = train(pipeline, _with(data, plate=np.arange(len(data.X)) // 2 % 2), **run, batch="plate", n_jobs=1)
    is_called = batched.predict(data)["prediction"].null_count < len(data.X)
    require(is_called, "A step that declares `needs_batch = False` must predict samples that have no batch")


def _noise(data: Dataset, seed: int) -> Dataset:
    """The samples with values that say nothing about the outcome, and enough features to fit it all the same."""
    simulate = simulate_genotypes if data.kind == "genotypes" else simulate_expression
    other = simulate(len(data.X), 4 * len(data.X))
    X = np.random.default_rng(seed).permuted(other.X, axis=0)
    return Dataset(X, data.samples, other.features, data.kind)


def _check_on_noise(pipeline: Pipeline, data: Dataset, run: Run) -> None:
    """What a predictor says of its own merit must show none."""
    model = train(pipeline, data, **run, n_jobs=1)
    fitted, name = model.pipeline, name_of(model.pipeline.steps_[-1])
    y = model.outcome.encode(data.samples)[0][np.argsort(data.sample_ids)]
    residuals = np.c_[model.outcome.residuals(y)][:, -1]
    held_out = {"held_out_scores": fitted.held_out_scores()}
    if model.classes:
        held_out["held_out_probabilities"] = fitted.held_out_probabilities()
    for method, found in held_out.items():
        if found is not None:
            merit = correlations(np.c_[found][:, -1:], residuals).item()
            require(merit < 0.55, f"`{method}` of {name} must come from fits that did not see the samples")
    if model.classes and fitted.calibrated:
        chances = fitted.predict_proba(model.match(_noise(data, seed=2)).X)[:, 1]
        require(
            np.mean((chances - y.mean()) ** 2) < 0.06,
            f"{name} declares `calibrated`, but is sure of samples that are pure noise",
        )
        merit = Properties(fitted.steps_[-1]).discrimination
        require(merit < 0.4, f"`discrimination` of {name} must be that on new samples, and is {merit:.2f} on noise")


def _studies(
    pipeline: Pipeline,
    kinds: tuple[str, ...],
    most_classes: int,
    changed: Callable[[Dataset], Dataset] = lambda data: data,
) -> Iterator[tuple[Dataset, Run]]:
    """A simulated study for each kind of data and each outcome that the pipeline predicts, passed through `changed`."""
    for kind in kinds:
        simulate = simulate_genotypes if kind == "genotypes" else simulate_expression
        for target, n_classes, problem in (("label", 2, TWO_CLASSES), ("value", 0, NUMBER), ("label", 3, MANY_CLASSES)):
            if n_classes <= most_classes and pipeline.predicts(problem):
                yield changed(simulate(n_classes=n_classes or 2)), {"target": target}
        for record in current_registry().registered("outcome"):
            if example := example_of(record.name, changed(simulate())):
                data, run = example
                if pipeline.predicts(outcome_of(data, Settings.of(**run)).problem):
                    yield example


def example_of(outcome: str, data: Dataset) -> tuple[Dataset, Run] | None:
    """Simulated data with the outcome's own example of itself, if it has one."""
    signal = data.samples["value"].to_numpy()
    found = current_registry().get(outcome, "outcome").load().example((signal - signal.mean()) / signal.std())
    if not found:
        return None
    columns, run = found
    return _with(data, **columns), run


def check_pipeline(
    pipeline: Pipeline,
    kinds: tuple[str, ...] = ("expression", "genotypes"),
    most_classes: int = 3,
    allele_blind: bool = False,
) -> None:
    """Check that a pipeline keeps genoframe's promises, on simulated data with each kind of outcome that it predicts.

    The order of rows and columns, and the number of threads, must change no result. A held-out sample must not change
    its fold's model, and a prediction must not depend on the other new samples, or on which allele their file counts.
    Inner folds must keep groups whole, sample weights must be used or refused, and a saved model must load and predict
    exactly as before. Its `inputs` must be enough for its predictions, and its formula and explanation must give them.
    All that a step declares is tried, and a name that is nearly one of the protocol's is an error.

    Parameters
    ----------
    pipeline : Pipeline
        An unfitted pipeline. Its steps must be registered, so that it can be saved.
    kinds : tuple of str, default=("expression", "genotypes")
        The kinds of data to try.
    most_classes : int, default=3
        The most classes to try. Give 2 for a method that handles only two.
    allele_blind : bool, default=False
        Whether also to require the same predictions when the training file counts the other allele.

    Raises
    ------
    AssertionError
        If a promise is broken. The message says which.

    Examples
    --------
    >>> from genoframe.testing import check_pipeline
    >>> check_pipeline(gf.Pipeline([gf.create("lda")]), kinds=("expression",), most_classes=2)
    """
    studies = list(_studies(pipeline, kinds, most_classes))
    require(studies, "The pipeline must do classification or regression, or predict an outcome that has an example")
    for data, run in studies:
        check_promises(pipeline, data, run, allele_blind)
    for data, run in _studies(pipeline, kinds[:1], 2, partial(_noise, seed=1)):
        _check_on_noise(pipeline, data, run)


def check_promises(pipeline: Pipeline, data: Dataset, run: Run, allele_blind: bool = False) -> None:
    """The promises for one study, whose samples have the columns of the simulated ones."""
    model = train(pipeline, data, **run, n_jobs=1)
    in_signature = set(model.signature["feature_id"].to_pylist())
    require(in_signature <= set(data.feature_ids), "The predictor's weights must trace back to input features")
    check_names(model.pipeline)
    _check_order(pipeline, model, data, run)
    _check_held_out(pipeline, data, run)
    _check_alone(model, data)
    _check_groups(pipeline, data, run)
    _check_weights(pipeline, model, data, run)
    check_declarations(model, data)
    _check_inputs_suffice(model, data)
    _check_published(model, data)
    _check_without_batch(pipeline, model, data, run)
    _check_saving(model, data)
    if data.kind == "genotypes":
        _check_alleles(pipeline, model, data, run, allele_blind)


def check_recipe(
    name: str, kinds: tuple[str, ...] = ("expression", "genotypes"), most_classes: int = 3, **options: Any
) -> None:
    """Run `check_pipeline` on a registered recipe, which must also not depend on the allele counted in training.

    Parameters
    ----------
    name : str
        The recipe's registered name.
    kinds : tuple of str, default=("expression", "genotypes")
        The kinds of data to try.
    most_classes : int, default=3
        The most classes to try. Give 2 for a recipe that handles only two.
    **options : dict
        The recipe's options, such as smaller ones that make the check quick.

    Raises
    ------
    AssertionError
        If a promise is broken. The message says which.
    """
    check_pipeline(recipe(name, **options), kinds, most_classes, allele_blind=True)
