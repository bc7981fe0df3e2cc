"""What a fitted forest has to say in a report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf


def forest_outputs(forest: Any) -> Iterator[gf.Output]:
    yield gf.Note(" ".join(_sentences(forest)))
    errors = forest.tree_errors_
    if np.isfinite(errors).any():
        measure = "misclassification rate" if hasattr(forest, "classes_") else "mean squared error"
        yield gf.Table(
            "tree_errors",
            "Out-of-bag error of each tree",
            pa.table({"tree": np.arange(1, len(errors) + 1), "oob_error": pa.array(errors, from_pandas=True)}),
            f"Each tree's {measure} on the samples left out of its bag. One tree is much worse than the forest.",
        )


def _sentences(forest: Any) -> Iterator[str]:
    """The sentences of the note on the forest's size and its out-of-bag error."""
    yield (
        f"The forest has {gf.counted(len(forest.tree_errors_), 'tree')} and tries {forest.max_features_:,} of "
        f"{gf.counted(forest.n_features_in_, 'feature')} at each node."
    )
    if not hasattr(forest, "oob_error_"):
        return
    if np.isnan(forest.oob_error_):
        yield "No sample could be left out of a bag, so there is no out-of-bag error and no importance."
        return
    if hasattr(forest, "classes_"):
        values = forest.oob_decision_function_[:, 0]
        yield f"Out of bag, its error rate is {forest.oob_error_:.1%}."
    else:
        values = forest.oob_prediction_
        fit = f" and R squared is {forest.oob_score_:.3f}" if np.isfinite(forest.oob_score_) else ""
        yield f"Out of bag, its RMSE is {np.sqrt(forest.oob_error_):.4g}{fit}."
    if n_unscored := int(np.isnan(values).sum()):
        yield f"That leaves out {gf.counted(n_unscored, 'sample')} that no tree could score."
    if forest.n_groups_ is None:
        yield "Samples were bootstrapped one by one, so relatives or replicates would make this figure optimistic."
    else:
        yield f"Each of the {forest.n_groups_:,} groups was in or out of a bag as a whole."
    if len(forest.max_features_tried_) > 1:
        yield f"The out-of-bag error also chose among {gf.listing(forest.max_features_tried_)} features per node."
    yield "Any step before the forest was fitted to all samples, so report the validated result instead."
