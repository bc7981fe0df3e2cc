"""The keywords that `evaluate`, `train`, `analyze` and `compare` share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..base.errors import GenoframeError, suggest
from ..base.protocols import Progress
from ..learn.inputs import check_number


@dataclass(frozen=True)
class Settings:
    """Names are those of sample columns."""

    target: str
    positive: Any = None
    """The positive class. With more than two classes, it is set against all the others."""
    outcome: str | None = None
    """"classes" or "number", where the target could be either."""
    group: str | None = None
    """Samples with the same value (patient, family, site) are never split."""
    batch: str | None = None
    covariates: Sequence[str] = ()
    split_column: str | None = None
    """Holds "train" and "test", or fold names, each held out in turn."""
    folds: int = 5
    repeats: int | None = None
    """None leaves the number to the Pipeline."""
    test_size: float | None = None
    """Gives `repeats` Monte Carlo splits, each holding out this share, in place of folds."""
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
        known = [field.name for field in fields(cls)]
        for name in sorted(keywords.keys() - known):
            raise GenoframeError(f"There is no setting '{name}'. {suggest(name, known)}")
        covariates = keywords.pop("covariates", None)
        names = () if covariates is None else (covariates,) if isinstance(covariates, str) else tuple(covariates)
        columns = [(key, keywords.get(key)) for key in ("target", "group", "batch", "split_column")]
        for key, column in columns + [("covariates", name) for name in names]:
            if not isinstance(column, str | None):
                raise GenoframeError(f"{key} takes the name of a sample column. Put the values in the sample table.")
        for name, low in (("folds", 0), ("repeats", 1), ("permutations", 0), ("seed", 0)):
            if name in keywords and (name, keywords[name]) != ("repeats", None):
                keywords[name] = check_number(name, keywords[name], low, 2**32 - 1, whole=True)
        if keywords.get("test_size") is not None:
            keywords["test_size"] = check_number("test_size", keywords["test_size"], 0, 0.9, above=True)
        return cls(covariates=names, **keywords)

    def __post_init__(self) -> None:
        for holds, rule in (
            (self.folds == 0 or self.folds >= 2, "folds must be 2 or more (or 0, to fit without validating)"),
            (self.n_jobs != 0, "jobs must be 1 or more, or -1 for all cores"),
            (self.outcome in (None, "classes", "number"), "the outcome is 'classes' or 'number'"),
            (self.outcome != "number" or self.positive is None, "a number has no positive class"),
            (not (self.split_column and self.test_size), "give a split column or a test size, not both"),
            (self.folds > 0 or not self.permutations, "a permutation test needs validation, so folds cannot be 0"),
            (self.target not in self.covariates, f"the target '{self.target}' cannot be its own covariate"),
        ):
            if not holds:
                raise GenoframeError(f"{rule[0].upper()}{rule[1:]}.")

    def recorded(self) -> dict[str, Any]:
        """Those that can change a result."""
        unrecorded = ("n_jobs", "scheduler", "checkpoint", "progress")
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in unrecorded}
        return values | {
            "covariates": list(self.covariates),
            "positive": None if self.positive is None else str(self.positive),
        }
