"""Time to an event: the outcome, its metrics, Cox regression, and survival by any regressor."""

import genoframe as gf

PAUL = (
    "Paul D, Bair E, Hastie T, Tibshirani R (2008). Preconditioning for feature selection and regression in "
    "high-dimensional problems. Ann Stat 36:1595-1618."
)
COX = "Cox DR (1972). Regression models and life-tables. J R Stat Soc B 34:187-220."
OPTIONS = (
    ("event", "The column that says whether each time ended in the event; or COLUMN=VALUE, to say which value does."),
    ("event_time", "The column of the times of the events, if the target holds only the last follow-up."),
    ("horizon", "The times at which to predict survival, such as 60 or 60,24. Metrics use the first."),
    ("risk_groups", "How many risk groups of equal size to form in training; 2 by default."),
)
PREDICTORS = (
    ("cox", "Cox regression on a few features", "estimators:Cox", COX),
    (
        "stepwise-cox",
        "A short gene list that approximates a ridge score on all genes, tuned on inner folds",
        "stepwise:StepwiseCox",
        PAUL,
    ),
    (
        "survival-trait",
        "Survival prediction by any regressor, fitted to the martingale residuals",
        "estimators:SurvivalTrait",
        "",
    ),
)


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component(
            "outcome",
            "survival",
            "A time to an event, which may be censored",
            f"{__name__}.outcome:Survival",
            options=OPTIONS,
            column_options=("event", "event_time"),
        ),
        *(
            gf.Component("predictor", name, summary, f"{__name__}.{path}", citation)
            for name, summary, path, citation in PREDICTORS
        ),
    ]
