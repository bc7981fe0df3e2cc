"""The keywords that `evaluate`, `train`, `analyze` and `compare` share."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ..base.columns import column_and_values, repeated
from ..base.errors import GenoframeError, suggest
from ..base.protocols import Progress
from ..base.registry import current_registry
from ..io.files import is_path
from ..learn.inputs import check_number

ROLES = ("group", "batch", "cohort", "weight")
TRIAL_ROLES = ("environment", "within", "forward")


@dataclass(frozen=True)
class Settings:
    """Names are those of sample columns."""

    target: str
    """The column to predict. A run also takes a list of numeric ones, which are predicted together."""
    positive: Any = None
    """The positive class. With more than two classes, it is set against all the others."""
    outcome: str | None = None
    """"classes" or "number", where the target could be either, or the name of a plugin's outcome."""
    outcome_options: Mapping[str, Any] = field(default_factory=dict)
    """The keywords that a plugin's outcome takes, which are given like any other."""
    group: str | None = None
    """Samples with the same value (patient, family, site) are never split."""
    batch: str | None = None
    cohort: str | None = None
    """The study that each sample comes from. Each is normalised on its own terms, and held out whole by default."""
    covariates: Sequence[str] = ()
    factors: Sequence[str] = ()
    """Covariates whose numbers are codes, such as herds. They need not be among `covariates` too."""
    scale: str | None = None
    """"counts", "linear", "log", "beta" or "ct", where the values mislead."""
    normalize: bool | None = None
    """False leaves the differences in level and distribution between samples."""
    missing_values: str | None = None
    """"low" if missing measurements lay below detection, or "random". None decides by the data."""
    weight: str | None = None
    """How much each sample counts, in fitting and in the metrics."""
    environment: str | None = None
    """The site, year or herd of each record. It has a fixed effect, and in mixed models interacts with genotype."""
    random: Sequence[str] = ()
    """Further random effects, such as cage or litter. "site:block" has a level for each pair."""
    pedigree: Any = None
    """A file or a table of each individual with its sire and dam, through which relatives with no genotypes count."""
    within: str | None = None
    """The family. Folds then divide each one, and the verdict rests on the ranking within families."""
    forward: str | None = None
    """Years or dates. Each of the last periods is predicted from those before it."""
    new_environments: bool = False
    """Hold out environments, not individuals: how well are tested lines predicted elsewhere?"""
    top_fraction: float = 0.1
    """The share of candidates that would be selected, for the metric `top_overlap`."""
    split_column: str | None = None
    """Holds "train" and "test", or fold names, each held out in turn."""
    folds: int = 5
    repeats: int | None = None
    """None leaves the number to the Pipeline."""
    test_size: float | None = None
    """Gives `repeats` Monte Carlo splits, each holding out this share, in place of folds."""
    splitter: Any = None
    """The name of a registered splitter, a function like one, or a scikit-learn splitter."""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    """Metrics besides the outcome's own: names, `Metric`s or scikit-learn scorers, in a list or by name."""
    permutations: int = 0
    seed: int = 0
    n_jobs: int = -1
    scheduler: Any = None
    """The address of a Dask scheduler, or a `distributed.Client`."""
    checkpoint: str | os.PathLike[str] | None = None
    """A folder that keeps finished folds, from which a killed run resumes."""
    progress: Progress | None = None

    @classmethod
    def of(cls, **keywords: Any) -> Settings:
        """From a run's keywords, each of which is checked."""
        known = [setting.name for setting in fields(cls)]
        offered = [name for record in current_registry().registered("outcome") for name, _ in record.options]
        options = dict(keywords.pop("outcome_options", {}))
        for name in sorted(keywords.keys() - known):
            if name not in offered:
                raise GenoframeError(f"There is no setting '{name}'. {suggest(name, known + offered)}")
            options[name] = keywords.pop(name)
        if isinstance(targets := keywords.get("target"), list | tuple) and targets:
            keywords["target"], options["traits"] = targets[0], tuple(targets[1:]) or None
        keywords["outcome_options"] = {name: value for name, value in options.items() if value is not None}
        keywords["metrics"] = metrics_by_name(keywords.get("metrics"))
        covariates, factors, random = (
            () if given is None else (given,) if isinstance(given, str) else tuple(given)
            for given in (keywords.pop(key, None) for key in ("covariates", "factors", "random"))
        )
        names = (*covariates, *(name for name in factors if name not in covariates))
        columns = [(key, keywords.get(key)) for key in ("target", *ROLES, *TRIAL_ROLES, "split_column")]
        columns += [("target", name) for name in options.get("traits") or ()] + [("random", name) for name in random]
        for key, column in columns + [("covariates", name) for name in names]:
            if not isinstance(column, str | None):
                raise GenoframeError(f"{key} takes the name of a sample column. Put the values in the sample table.")
        for name, low in (("folds", 0), ("repeats", 1), ("permutations", 0), ("seed", 0)):
            if name in keywords and (name, keywords[name]) != ("repeats", None):
                keywords[name] = check_number(name, keywords[name], low, 2**32 - 1, whole=True)
        if keywords.get("n_jobs") is not None:
            keywords["n_jobs"] = check_number("n_jobs", keywords["n_jobs"], -(2**16), whole=True)
        if keywords.get("test_size") is not None:
            keywords["test_size"] = check_number("test_size", keywords["test_size"], 0, 0.9, above=True)
        if "top_fraction" in keywords:
            keywords["top_fraction"] = check_number("top_fraction", keywords["top_fraction"], 0, 0.9, above=True)
        return cls(covariates=names, factors=factors, random=tuple(dict.fromkeys(random)), **keywords)

    def __post_init__(self) -> None:
        for holds, rule in (
            (self.folds == 0 or self.folds >= 2, "folds must be 2 or more (or 0, to fit without validating)"),
            (self.n_jobs != 0, "jobs must be 1 or more, or -1 for all cores"),
            (not (self.split_column and self.test_size), "give a split column or a test size, not both"),
            (len(set(self.targets)) == len(self.targets), "a target is given twice"),
            *(
                (target not in columns, f"the target '{target}' cannot be its own {role}")
                for target in self.targets
                for role, columns in (
                    ("covariate", self.covariates),
                    ("random effect", self.random),
                    *((role, [getattr(self, role)]) for role in ("cohort", "weight", "environment")),
                )
            ),
            (
                self.environment or not self.new_environments,
                "to predict new environments, name their column with --environment",
            ),
            (
                not (self.forward or self.new_environments) or not (self.split_column or self.test_size),
                "forward and new_environments make their own splits: leave out the split column or the test size",
            ),
        ):
            if not holds:
                raise GenoframeError(f"{rule[0].upper()}{rule[1:]}.")

    @property
    def targets(self) -> tuple[str, ...]:
        """The target, and any traits that are predicted with it."""
        return self.target, *self.outcome_options.get("traits", ())

    @property
    def options(self) -> dict[str, Any]:
        """All that is said about the outcome."""
        return {**self.outcome_options, **({} if self.positive is None else {"positive": self.positive})}

    @property
    def preparation(self) -> dict[str, Any]:
        """What is said about the measurements, for the steps that have parameters of these names."""
        given = {name: getattr(self, name) for name in ("scale", "normalize", "missing_values")}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def named_columns(self) -> set[str]:
        """The sample columns that have a role, other than the split column."""
        return {
            *self.targets,
            *self.role_columns.values(),
            *filter(None, (getattr(self, role) for role in TRIAL_ROLES)),
            *self.random,
            *self.covariates,
            *(column_and_values(str(value))[0] for value in self.outcome_options.values()),
        }

    @property
    def role_columns(self) -> dict[str, str]:
        """The column of each role, other than the covariates, that has one."""
        return {role: column for role in ROLES if (column := getattr(self, role))}

    def refuse_validation(self, remedy: str) -> None:
        """For a run that validates nothing: stop at a setting that would suggest that it did."""
        for name in ("split_column", "test_size", "splitter", "metrics", "permutations", "forward", "new_environments"):
            if getattr(self, name):
                raise GenoframeError(
                    f"'{name}' is a setting of validation, and this run trains on all samples. {remedy}"
                )

    def recorded(self) -> dict[str, Any]:
        """Those that can change a result, as plain values."""
        unrecorded = ("outcome_options", "n_jobs", "scheduler", "checkpoint", "progress")
        values = {
            setting.name: getattr(self, setting.name) for setting in fields(self) if setting.name not in unrecorded
        }
        splitter = self.splitter and " ".join(str(getattr(self.splitter, "__name__", self.splitter)).split())[:200]
        plain = {
            "covariates": list(self.covariates),
            "factors": list(self.factors),
            "random": list(self.random),
            "pedigree": None
            if self.pedigree is None
            else Path(self.pedigree).name
            if is_path(self.pedigree)
            else "a table",
            "metrics": list(self.metrics),
            "splitter": splitter,
        }
        return (
            values
            | plain
            | {name: list(value) if name == "traits" else str(value) for name, value in self.options.items()}
        )


def metrics_by_name(given: Any) -> dict[str, Any]:
    """The keyword `metrics`, which may be one metric, a list or a dict, as a dict."""
    if not isinstance(given, Mapping):
        listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
        # A scorer that make_scorer made is known by its function.
        given = [
            (
                one
                if isinstance(one, str)
                else getattr(one, "name", None) or getattr(getattr(one, "_score_func", one), "__name__", "score"),
                one,
            )
            for one in listed
        ]
        if clashes := repeated(name for name, one in given if not isinstance(one, str)):
            raise GenoframeError(
                f"Two metrics are named '{clashes[0]}'. Give `metrics` as a dict, with a name for each."
            )
    return dict(given)
