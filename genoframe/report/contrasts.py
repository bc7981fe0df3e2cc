"""How a report shows a published signature beside the model, and the model's results by subgroup."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ..base.errors import counted, listing
from ..base.outputs import GUIDE, Figure, Note, Output, Section, Table, short
from ..outcomes.protocol import Outcome
from ..stats.scores import Scores
from ..stats.stratified import WithinCohorts
from ..validation.against import Contrast
from ..validation.subgroups import Subgroups
from .verdict import with_limits

DIFFERS_BELOW = 0.05
MOST_PANELS = 4
MOST_SUBGROUP_COLUMNS = 4


def is_reversed(scores: Scores) -> bool:
    """Whether the whole interval of the headline metric is worse than chance."""
    metric = scores.headline
    limits = scores.intervals.get(metric.name, ())
    return bool(limits) and all(metric.direction * (limit - (metric.chance or 0)) < 0 for limit in limits)


def direction_sentence(name: str, outcome: Outcome) -> str:
    return (
        f"A higher score of {name} is taken to mean {outcome.higher_means}, and that is never reversed to suit the "
        f"data. If its authors claim the opposite, change the signs of its weights."
    )


def _judgement(contrast: Contrast) -> str:
    """Whether the model is better or worse than the signature, by the interval of their paired difference."""
    limits = [contrast.ours.headline.direction * limit for limit in contrast.difference[1:]]
    if min(limits) > 0:
        if is_reversed(contrast.theirs):
            return "better, but only than a signature that points the wrong way"
        return "clearly better"
    if max(limits) < 0:
        return "clearly worse"
    return "not clearly different"


def contrast_sentences(contrast: Contrast, outcome: Outcome) -> list[str]:
    """How the model compares with the published signature, and whether it adds to it."""
    metric, name = contrast.ours.headline, contrast.rival.model.pipeline.name
    judgement = _judgement(contrast)
    sentences = [
        f"On the same {counted(contrast.n_samples, 'sample')}, the {metric.title} of {name} is "
        f"{contrast.theirs.describe(metric.name)}, and the model's is {contrast.ours.describe(metric.name)}. "
        f"The difference is {with_limits(contrast.difference)}, so the model is {judgement}."
    ]
    if metric.direction * (contrast.theirs.metrics[metric.name] - (metric.chance or 0)) < 0:
        sentences.append(f"The signature scores below chance. {direction_sentence(name, outcome)}")
    if contrast.added:
        sentences.append(
            f"Adjusted for the signature, the correlation r between the model's score and the outcome is "
            f"{with_limits(contrast.added)}: the model "
            f"{'clearly adds' if contrast.added[1] > 0 else 'does not clearly add'} to it."
        )
    return sentences


def contrast_table(contrast: Contrast) -> pa.Table:
    """The rows of against.tsv."""
    sides = {"model": contrast.ours, contrast.rival.model.pipeline.name: contrast.theirs}
    rows = []
    for name in contrast.theirs.metrics:
        rows += [(side, name, one.metrics[name], *one.intervals[name]) for side, one in sides.items()]
    rows.append(("model minus signature", contrast.ours.headline.name, *contrast.difference))
    if contrast.added:
        rows.append(("model, adjusted for signature", "partial_r", *contrast.added))
    return pa.table(
        [list(column) for column in zip(*rows, strict=True)], ["score", "measure", "estimate", "low", "high"]
    )


def contrast_section(contrast: Contrast, outcome: Outcome) -> Section:
    caption = "Low and high are 95% confidence limits. The difference is paired, and is of the same samples."
    items: list[Output] = [
        Note(" ".join(contrast_sentences(contrast, outcome))),
        Table("against", "", contrast_table(contrast), caption),
        Note(contrast.rival.model.how_scored),
        *contrast.rival.notes,
    ]
    return Section("How does it compare with the published signature?", items)


def subgroup_sentence(by_column: Subgroups) -> str:
    """Whether the model's results differ between the subgroups of one column."""
    if by_column.p_value is None:
        return f"Too few samples share a '{by_column.column}' to test whether the model differs with it."
    differing = [
        f"{by_column.measures[name].title} (p = {p_value:.2g})"
        for name, p_value in by_column.p_values.items()
        if p_value < DIFFERS_BELOW
    ]
    if differing:
        return f"The results differ with '{by_column.column}' in: {listing(differing)}."
    return (
        f"The results do not clearly differ with '{by_column.column}' (p = {by_column.p_value:.2g}). "
        "The intervals show how large a difference may have been missed."
    )


def subgroup_table(by_column: Subgroups) -> pa.Table:
    """The results as text: a row for each measure and a column for each subgroup or, with many, the transpose."""
    sizes = [
        f"{one.n_samples:,}" + "".join(f" ({count:,} {name})" for name, count in list(one.counts.items())[1:2])
        for one in by_column.levels.values()
    ]
    rows = [["Measure", *(f"{by_column.column} = {level}" for level in by_column.levels), "p"], ["Samples", *sizes, ""]]
    for name, (title, form) in by_column.measures.items():
        figures = [one.figures.get(name) for one in by_column.levels.values()]
        texts = [f"{one[0]:{form}} ({one[1]:{form}} to {one[2]:{form}})" if one else "" for one in figures]
        rows.append([title, *texts, f"{by_column.p_values[name]:.2g}" if name in by_column.p_values else ""])
    if len(by_column.levels) <= MOST_SUBGROUP_COLUMNS:
        return pa.table([list(column) for column in zip(*rows[1:], strict=True)], rows[0])
    rows[0][0] = "Subgroup"
    kept = [*rows[:3], *(row for row in rows[3:] if row[-1])]
    return pa.table([row[1:] for row in kept], [row[0] for row in kept])


def _forest(by_column: Subgroups, chance: float | None) -> Figure:
    """A forest plot of the subgroups, with a panel for the headline measure and for the first that were tested."""
    headline = next(iter(by_column.measures))
    names = list(dict.fromkeys([headline, *by_column.p_values]))[:MOST_PANELS]

    def draw(figure: Any) -> None:
        panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
        for axes, name in zip(panels, names, strict=True):
            for place, level in enumerate(by_column.levels.values()):
                if figures := level.figures.get(name):
                    axes.plot(figures[1:], [place, place], color="C0")
                    axes.plot(figures[0], place, "o", color="C0")
            if name.startswith("calibration"):
                axes.axvline(0, **GUIDE)
            elif name == headline and chance is not None:
                axes.axvline(chance, **GUIDE)
            title = by_column.measures[name].title.replace("Observed minus predicted ", "Observed - predicted\n")
            axes.set_xlabel("\n".join(short(title.split("\n"), 24)))
        panels[0].set_yticks(range(len(by_column.levels)), short(list(by_column.levels), 18))
        panels[0].set_ylim(len(by_column.levels) - 0.5, -0.5)

    size = 1.2 + 1.8 * len(names), 1.1 + 0.3 * len(by_column.levels)
    return Figure(
        f"subgroups-{by_column.column}", f"By {by_column.column}", draw, "With 95% confidence intervals.", size
    )


def subgroups_section(subgroups: Mapping[str, Subgroups], chance: float | None) -> Section:
    caption = (
        "Ranges are 95% confidence intervals. p tests whether the subgroups differ, and allows for the number of "
        "measures tested. The others depend on the mix of outcomes. Calibration differs wherever the outcome is more "
        "common in one subgroup than the features show."
    )
    items: list[Output] = []
    for by_column in subgroups.values():
        shown = Table("subgroups", "", subgroup_table(by_column), caption, written=False, whole=True)
        items += [Note(subgroup_sentence(by_column)), shown]
        if by_column.measures:
            items.append(_forest(by_column, chance))
    return Section("Does it hold in each subgroup?", items)


def subgroups_table(subgroups: Mapping[str, Subgroups]) -> pa.Table | None:
    """The rows of subgroups.tsv."""
    return pa.concat_tables([by_column.table for by_column in subgroups.values()]) if subgroups else None


def contrasts_summary(contrast: Contrast | None, subgroups: Mapping[str, Subgroups]) -> dict[str, Any]:
    return {
        "against": contrast and contrast.as_json(),
        "subgroups": {column: by_column.as_json() for column, by_column in subgroups.items()},
    }


def stratified_methods(scores: Scores) -> list[str]:
    """A sentence for the methods paragraph, if the measures are those within cohorts."""
    text = "A measure within cohorts is the mean of the cohorts' own, weighted by their numbers of samples."
    return [text] if isinstance(scores.headline, WithinCohorts) else []


def contrasts_methods(contrast: Contrast | None, subgroups: Mapping[str, Subgroups]) -> list[str]:
    """Sentences for the methods paragraph."""
    sentences = []
    if contrast:
        model = contrast.rival.model
        terms = "its published formula" if model.is_formula else "the weighted sum of z-scores within each cohort"
        sentences.append(
            f"A published signature of {counted(len(model.features), 'feature')} ({model.pipeline.name}) was scored on "
            f"the same samples by {terms}. It was compared with the model by the paired difference, and by the partial "
            "correlation of the model's score with the outcome, adjusted for the signature. Samples that the "
            "signature could not score were left out of the comparison."
        )
        sentences += stratified_methods(contrast.ours)
    if subgroups:
        sentences.append(
            f"Performance was also measured in subgroups by {listing(subgroups)}. Differences between them were tested "
            "by Welch's analysis of variance of the estimates, with the larger of their jackknife variance and that of "
            "resampled subgroups of the same size, and with Holm's adjustment for the number of measures."
        )
    return sentences
