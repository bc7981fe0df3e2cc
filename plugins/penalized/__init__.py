"""Penalized regression: the lasso, the fused lasso, ridge and the penalized Cox model."""

import genoframe as gf

LASSO = "Tibshirani R (1996). Regression shrinkage and selection via the lasso. J R Stat Soc B 58:267-288."


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component(
            "regressor",
            "lasso",
            "Sparse linear regression that tunes its own penalty",
            "genoframe_plugins.penalized.estimators:Lasso",
            LASSO,
        ),
        gf.Component(
            "regressor",
            "ridge",
            "Ridge regression that tunes its own penalty",
            "genoframe_plugins.penalized.estimators:Ridge",
            (
                "Hoerl AE, Kennard RW (1970). Ridge regression: biased estimation for nonorthogonal problems. "
                "Technometrics 12:55-67."
            ),
        ),
        gf.Component(
            "regressor",
            "fused-lasso",
            "A lasso that draws the effects of neighbouring features together",
            "genoframe_plugins.penalized.estimators:FusedLasso",
            "Tibshirani R et al. (2005). Sparsity and smoothness via the fused lasso. J R Stat Soc B 67:91-108.",
        ),
        gf.Component(
            "predictor",
            "penalized-cox",
            "Cox regression with a lasso, elastic-net or ridge penalty, tuned on inner folds",
            "genoframe_plugins.penalized.cox:PenalizedCox",
            (
                "Simon N, Friedman J, Hastie T, Tibshirani R (2011). Regularization paths for Cox's proportional "
                "hazards model via coordinate descent. J Stat Softw 39(5):1-13."
            ),
        ),
    ]
