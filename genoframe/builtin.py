"""Registers the core's own outcomes, metrics, splitters and report sections, through the hook that plugins use."""

from .base.registry import Component, hookimpl

METRICS = {
    "class_metrics": {
        "auc": "Area under the ROC curve",
        "brier": "Squared error of the probabilities",
        "mcc": "Matthews correlation of the predicted classes",
        "balanced_accuracy": "Mean share of each class that is classified correctly",
        "accuracy": "Share of the samples that are classified correctly",
        "sensitivity": "Share of the positive class that is classified correctly",
        "specificity": "Share of the negative class that is classified correctly",
    },
    "number_metrics": {
        "r": "Correlation of observed and predicted",
        "rmse": "Root mean squared error",
        "r2": "Share of the variance that is predicted",
        "slope": "Slope of observed on predicted",
    },
}
SPLITTERS = {
    "k-fold": "Stratified cross-validation with whole groups",
    "monte-carlo": "Random splits that hold out --test-size",
    "by-cohort": "Each cohort held out in turn",
    "forward": "Each of the last periods of --forward, predicted from those before it",
    "by-environment": "Folds of whole environments, for --new-environments",
    "sparse-testing": "Some of each line's environments, for --sparse-testing",
    "by-column": "The splits that --split-column gives",
}
# In the order of the report.
SECTIONS = {
    "recipes": "The recipes of a comparison side by side",
    "accuracy": "Held-out metrics beside the baselines, and the outcome's figures",
    "selection": "The measures by which breeders judge a ranking",
    "hybrids": "The best untested crosses, and combining abilities",
    "added": "What the features add to the covariates",
    "assays": "What each of several assays gives alone, and what it adds",
    "against": "A published signature beside the model",
    "subgroups": "The scores, calibration and operating points by subgroup",
    "cohorts": "Each cohort's score, and each feature's effect in each cohort",
    "candidates": "Predictions for the samples that have no outcome",
    "features": "The features that the model rests on",
    "utility": "The decision curve, the predictive values, and the samples that are always misclassified",
    "sizes": "The held-out score of shorter lists",
    "formula": "A linear model in full",
    "luck": "Stability, random features and the permutation test",
    "details": "The methods' own tables and figures",
    "samples": "The flow of samples, and their characteristics",
    "checks": "The checks before fitting, and the notes",
}


@hookimpl
def genoframe_components() -> list[Component]:
    """Every component of the core. None is imported until it is used."""
    positive = ("positive", "The positive class, against all others.")
    return [
        Component(
            "outcome",
            "classes",
            "Classification into two or more classes",
            "genoframe.outcomes.classification:Classification",
            options=(
                positive,
                ("threshold", "sensitivity=0.9, specificity=0.9 or a probability. Two leave an indeterminate zone."),
                ("prevalence", "The positive class's share where the test will be used, for PPV, NPV and risk."),
            ),
        ),
        Component(
            "outcome", "number", "Regression of a quantitative target", "genoframe.outcomes.regression:Regression"
        ),
        *(
            Component("metric", name, summary, f"genoframe.stats.{module}:{name.upper()}")
            for module, metrics in METRICS.items()
            for name, summary in metrics.items()
        ),
        *(
            Component("splitter", name, summary, f"genoframe.stats.splitters:{name.replace('-', '_')}")
            for name, summary in SPLITTERS.items()
        ),
        *(
            Component("section", name, summary, f"genoframe.report.sections:{name}")
            for name, summary in SECTIONS.items()
        ),
    ]
