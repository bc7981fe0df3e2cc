"""`map_trait`: from genotypes and a trait to loci, as the `map` command does."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..assays.protocol import assay_named
from ..base.arrays import Array
from ..base.boundary import PluginFault
from ..base.declarations import declarations
from ..base.errors import GenoframeError, listing, suggest
from ..base.outputs import Note
from ..base.protocols import call, takes
from ..base.registry import current_registry
from ..base.threads import one_blas_thread, thread_count
from ..data.dataset import Dataset
from ..learn.predictor import NUMBER, TWO_CLASSES
from ..report.trait_map import LOCUS_COLUMNS, Findings, TraitMap
from ..study.fitting import Evidence
from ..study.mapping import DEFAULT_MAPPER, MAP_OUTCOME_OPTIONS, MAP_SETTINGS, own_keywords
from ..study.preparation import prepare
from ..study.roles import RoleCoding
from ..study.settings import Settings
from ..study.study import Study
from .keywords import Keywords

NEEDED_BY = {
    "covariates": ("covariates", "batch", "cohort"),
    "groups": ("group",),
    "sample_weight": ("weight",),
    "records": ("random", "pedigree"),
}
"""For each keyword of a mapper, the settings that would be lost on one that does not name it."""


def map_trait(data: Dataset, target: str, *, mapper: str = DEFAULT_MAPPER, **options: Any) -> TraitMap:
    """Find the loci that affect a trait, each with a 95% credible set, and test every SNP, as `genoframe map` does.

    Parameters
    ----------
    data : Dataset
        Genotypes, with the trait among their samples' columns or their records. Samples that lack it are left out.
    target : str
        The column of the trait: numbers, or two classes.
    mapper : str, default "mixed-model"
        The registered method.
    **options
        These keywords of `Settings`: `covariates`, `factors`, `batch` and `cohort`, which are all fixed effects;
        `random` and `group`, which are random effects; and `environment`, `weight`, `pedigree`, `positive`, `outcome`,
        `prevalence`, `recode`, `follows_outcome`, `seed`, `n_jobs` and `progress`. Also the mapper's own, which are
        `min_maf`, `min_call_rate` and `blocks` for the default. Any other is refused.

    Returns
    -------
    TraitMap
        Its `loci` and `scan` are tables, and its `write` makes the report.

    Raises
    ------
    GenoframeError
        If the data are not genotypes, or the trait is of another kind, such as a survival time.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> found = gf.map_trait(simulate_genotypes(300), target="value")
    >>> sorted(found.loci["lead"].to_pylist())
    ['snp00000', 'snp00001', 'snp00002']
    """
    record = current_registry().get(mapper, "mapper")
    function = record.load()
    own = {name: options.pop(name) for name in own_keywords(function) if name in options}
    settings = _settings(target, options, function, mapper)
    if isinstance(data, Dataset) and not assay_named(data.assay).is_heritable:
        raise GenoframeError(f"Mapping needs genotypes, and these data are read as {data.assay}. Check --kind.")
    study = prepare([], data, settings, "given a shared random effect")
    _check_trait(study)
    study = replace(study, notes=[*study.notes, *_unused_columns(study)])
    X, y, keywords = _inputs(study, settings)
    with one_blas_thread():
        findings = call(function, X, y, **keywords, **own)
    if not isinstance(findings, Findings) or not set(LOCUS_COLUMNS) <= set(findings.loci.column_names):
        raise PluginFault(f"The mapper '{mapper}' must return a gf.Findings, whose loci have {listing(LOCUS_COLUMNS)}.")
    return TraitMap(study, settings, record, own, findings)


def _settings(target: Any, options: dict[str, Any], function: Callable[..., Any], mapper: str) -> Settings:
    """The Settings of a mapping run. Any option that mapping, or this mapper, has no use for is refused."""
    given = options.pop("outcome_options", {}) | options
    taken, declared = [*MAP_SETTINGS, *MAP_OUTCOME_OPTIONS], declarations(Keywords)
    for name in given:
        if name in taken:
            continue
        if name in declared:
            raise GenoframeError(f"'{name}' is a setting of prediction, and mapping has no use for it. Leave it out.")
        raise GenoframeError(f"Mapping has no setting '{name}'. {suggest(name, [*taken, *own_keywords(function)])}")
    if not isinstance(target, str) and len(target) != 1:
        raise GenoframeError("Map one trait at a time: give a single target.")
    settings = Settings.of(target=target, **given)
    for keyword, names in NEEDED_BY.items():
        for name in names:
            is_given = getattr(settings, name) not in (None, ())
            if is_given and not takes(function, keyword):
                raise GenoframeError(f"The mapper '{mapper}' has no use for the setting '{name}'. Leave it out.")
    return settings


def _check_trait(study: Study) -> None:
    outcome = study.outcome
    if outcome.problem not in (NUMBER, TWO_CLASSES):
        raise GenoframeError(
            f"The target '{outcome.name}' {outcome.reading}, but mapping takes numbers or two classes. Set one class "
            "against the others with --positive, or give --outcome number if the values are a score."
        )


def _unused_columns(study: Study) -> Iterator[Note]:
    """A note on any sample columns that are associated with the trait but are not in the model."""
    if names := [one.name for one in study.confounders if one.kind == "column" and one.is_clear]:
        yield Note(
            f"The trait differs with {listing(names, 12)}, which the model leaves out. Add any that is a cause, as sex "
            "or a cage can be, with --covariates or --random: it can hide loci, or pass for one."
        )


def _inputs(study: Study, settings: Settings) -> tuple[Any, Array, dict[str, Any]]:
    """The genotypes, the trait as numbers, and the keywords that a mapper may name."""
    evidence = Evidence.of(study, np.arange(len(study.y)))
    roles, y = study.roles.take(evidence.entries), evidence.y.astype(float)
    coding = RoleCoding.fit(roles, study.role_columns)
    keywords = coding.keywords(roles)
    # A batch or a cohort can shift the trait and the allele frequencies together, so each has a fixed effect.
    codes = [keywords.pop("batch"), keywords.pop("cohort")]
    indicators = [(one[:, None] == np.unique(one)[1:]).astype(float) for one in codes if one is not None]
    if indicators:
        keywords["covariates"] = np.hstack([one for one in (keywords["covariates"], *indicators) if one is not None])
    if evidence.precisions is not None:
        keywords["sample_weight"] = evidence.precisions / evidence.precisions.mean()
    if trial := evidence.trial:
        ids = [study.sample_ids[entry] for entry in evidence.entries]
        records = trial.records(trial.entries, ids, coding.covariates, study.matrix)
        # The record of an individual with no row here takes the mean row, which is put last.
        rows = np.minimum(records.individuals, len(y))
        of_records = [np.vstack([one, one.mean(axis=0)])[rows] for one in indicators]
        keywords["records"] = replace(records, covariates=np.hstack([records.covariates, *of_records]))
    keywords |= {"features": study.features, "prevalence": getattr(study.outcome, "prevalence", None)}
    keywords |= {"seed": settings.seed, "n_jobs": thread_count(settings.n_jobs), "progress": settings.progress}
    return study.view(evidence.entries), y, keywords
