"""Measures besides the outcome's own: r within families, and those of the assay."""

from dataclasses import replace

import numpy as np

from ..stats.metrics import Metric
from ..stats.number_metrics import R
from ..stats.prediction import HeldOut
from ..study.study import Study
from .baselines import net_of
from .design import Design
from .folds import Result

WITHIN = replace(R, name="r_within", title="r within families")


def within_rounds(study: Study, plan: Design, results: list[Result], trait: int | None = None) -> list[HeldOut]:
    """The outcome and the scores as deviations from their family's, net of covariates."""
    return net_of(study, plan, results, [one for one in study.confounders if one.kind == "families"], trait)


def selection_measures(
    study: Study, plan: Design, results: list[Result], rounds: list[HeldOut], fraction: float
) -> list[tuple[Metric, list[HeldOut]]]:
    """Those that apply, each with the rounds that it is measured on."""
    found, outcome = [], study.outcome
    if study.roles.families is not None:
        found.append((WITHIN, within_rounds(study, plan, results)))
        for trait, name in enumerate(outcome.columns if outcome.measured(study.y) is not None else ()):
            metric = replace(WITHIN, name=f"{WITHIN.name}_{name}", title=f"{WITHIN.title} of {name}")
            found.append((metric, within_rounds(study, plan, results, trait)))
    if not outcome.is_quantity or outcome.measured(study.y) is not None:
        return found

    def net() -> list[HeldOut]:
        is_plain = study.roles.covariates is None and study.roles.periods is None
        return rounds if is_plain else net_of(study, plan, results)

    heritability = float(np.mean([fit.heritability for fit in results]))
    return found + study.assay.measures(rounds, net, heritability, fraction)
