"""The settings of a run. Each is declared here once, and the keywords, options, checks and help follow from that.

The command line imports this module to build its options, so whatever needs NumPy is imported where it is used.
"""

# ruff: noqa: RUF009 (`described` makes a field, not a shared default)

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass
from typing import Any, Self

from ..base.declarations import Option, Range, Setting, declarations, with_parameters
from ..base.errors import GenoframeError, suggest
from ..base.locations import file_name, is_location
from ..base.registry import current_registry

COUNT = Range(0, 2**32 - 1)
METRIC_HELP = "Also report this metric, or this scikit-learn scorer. Repeat it, or use commas."


def _source_name(source: Any) -> str | None:
    """How a file or a table that was given as a setting is recorded."""
    if source is None:
        return None
    return file_name(source) if is_location(source) else "a table"


def _splitter_name(splitter: Any) -> Any:
    """How a splitter is recorded: by its name or its text, on one short line."""
    return splitter and " ".join(str(getattr(splitter, "__name__", splitter)).split())[:200]


@dataclass(frozen=True)
class Settings:
    """The keywords of `train`, `evaluate`, `analyze` and `compare`, once they have been checked.

    A result holds those of its run as `settings`. A "column" is one of the Dataset's `samples` or `records`.

    Parameters
    ----------

    Examples
    --------
    >>> settings = gf.Settings.of(target="label", covariates="age", threshold=0.3)
    >>> settings.covariates, settings.outcome_options, settings.folds
    (('age',), {'threshold': 0.3}, 5)
    """

    # The order of the fields is that of `settings` in summary.json.
    target: str = Setting(default=MISSING, column="plain").described(
        "The column to predict.",
        Option("Options", "COLUMN", "The sample column to predict. Repeat it for several traits."),
    )
    positive: Any = Setting().described(
        "The label of the positive class. With more than two classes, it is set against all the others.",
        Option("Samples", "LABEL", "The positive class, against all others."),
        takes="str",
    )
    outcome: str | None = Setting().described(
        """Either "classes" for classification, "number" for regression, or the name of a plugin's outcome. By default
        the target's values decide.""",
        Option("Samples", "NAME", "classes (classification), number (regression) or a plugin's outcome."),
    )
    outcome_options: Mapping[str, Any] = Setting(factory=dict, record=None).described(
        "The keywords that belong to the outcome, such as `event` and `threshold`.", takes="dict"
    )
    group: str | None = Setting(column="role").described(
        """A column such as patient, family or site. Samples with the same value stay on one side of every split.
        Without it, donors and families are looked for; "sample_id" declares the samples independent. Copies and
        technical replicates are kept together in any case.""",
        Option("Samples", "COLUMN", "Samples that share this (patient, family) are never split."),
    )
    keep_together: Sequence[str] = Setting(default=(), column="split").described(
        """Further columns whose levels stay on one side of every split; or "clusters" or "relatives", for those that
        the data show. "none" among them says that no others are to be looked for.""",
        Option("Samples", "COLUMN", "Further groups: columns, clusters or relatives. 'none' seeks no others."),
    )
    batch: str | None = Setting(column="role").described(
        """The column of the technical batch. The outcome is checked for confounding with it, and `auto-normalize`
        removes its effect from expression values.""",
        Option("Samples", "COLUMN", "Remove its effect, and check that the outcome is not confounded with it."),
    )
    cohort: str | None = Setting(column="role").described(
        """The column of the study that each sample comes from. `auto-normalize` brings the cohorts to one scale, and
        unless other splits are asked for, each is held out in turn in place of folds.""",
        Option("Samples", "COLUMN", "The study that each sample comes from. Each is held out in turn."),
    )
    recode: Sequence[str] = Setting(default=()).described(
        """A cohort's own labels or unit for a column of the outcome, as in "label@b:1=0,2=1", "time@b:days=months" or
        "weight@b:/1000". Cohorts that seem to differ in those stop the run, unless "none" declares that they agree.""",
        Option(
            "Samples", "COLUMN@COHORT:OLD=NEW", "A cohort's own labels or unit: label@b:1=0,2=1 or t@b:days=months."
        ),
    )
    covariates: Sequence[str] = Setting(default=(), column="plain").described(
        "Columns to predict from beside the features. They are also scored alone, as a baseline.",
        Option("Samples", "COLUMN", "Predict from these too. Repeat it, or use commas."),
    )
    factors: Sequence[str] = Setting(default=(), column="plain").described(
        """Categorical covariates that are written as numbers, such as herds. They need not be listed in `covariates`
        too. "none" among them says that no other covariate is one.""",
        Option("Samples", "COLUMN", "Covariates whose numbers are codes, such as herds. 'none' guesses no others."),
    )
    follows_outcome: Sequence[str] = Setting(default=(), column="plain").described(
        """Columns that follow from the outcome, such as a stage or a treatment, and so cannot confound it. Any other
        unused column of categories is tested.""",
        Option("Samples", "COLUMN", "Columns that follow from the outcome, and so are no confounders."),
    )
    drop_outliers: Sequence[str] = Setting(default=()).described(
        """The targets and covariates whose values are dropped if they lie far from all the others. By default that is
        all of them; "none" among these says that no other is.""",
        Option("Samples", "COLUMN", "Drop this column's outliers. 'none' keeps those of all others."),
    )
    scale: str | None = Setting().described(
        """What the measurements are: read counts, linear intensities, logarithms, methylation beta values or qPCR Ct
        values. By default it is detected, except for "ct". This and the next two need a step such as
        `auto-normalize`.""",
        Option("Measurements", "SCALE", "counts, linear, log, beta or ct, if the values mislead."),
        takes='{"counts", "linear", "log", "beta", "ct"}',
    )
    normalize: bool | None = Setting().described(
        "False keeps the differences in level and distribution between samples. By default the data decide.",
        Option("Measurements", None, "Make the samples alike in level and distribution."),
    )
    missing_values: str | None = Setting().described(
        """Whether missing measurements lay below the detection limit, or are missing at random. By default the data
        decide.""",
        Option("Measurements", "KIND", "low (below detection) or random. By default, the data decide."),
        takes='{"low", "random"}',
    )
    weight: str | None = Setting(column="role").described(
        "The column of how much each sample or record counts, in fitting and in the metrics. All must be above 0.",
        Option("Samples", "COLUMN", "How much each sample counts, in fitting and in the metrics."),
    )
    environment: str | None = Setting(column="crossed").described(
        """The column of each record's site, year or herd. It has a fixed effect, and in mixed models it interacts with
        genotype. "site:year" has a level for each pair. With repeated records, such columns are found by their
        names, and another column that acts like one is an error. "none" says that there are no environments.""",
        Option("Trials", "COLUMN", "The site, year or herd of each record; or site:year."),
    )
    random: Sequence[str] = Setting(default=(), column="crossed").described(
        """Columns of further random effects, such as cage or litter. "site:block" has a level for each pair. They need
        a mixed model, such as the recipe `gblup`.""",
        Option("Trials", "COLUMN", "Further random effects, such as cage, or site:block."),
    )
    pedigree: Any = Setting(record=_source_name).described(
        """Each individual with its sire and dam, through which the records of ungenotyped relatives count. It needs
        genotypes and a mixed model.""",
        Option("Trials", "FILE", "Individual, sire and dam, so that the ungenotyped count."),
        takes="path, URI, file object or table",
    )
    pedigree_columns: Sequence[str] = Setting(default=()).described(
        """The pedigree's columns of the individual, its sire and its dam, by name or by number from 1. "none" stands
        for a parent that has no column. By default they are found by their names and content.""",
        Option("Trials", "ID,SIRE,DAM", "The pedigree's columns, by name or number."),
    )
    parents: Sequence[str] = Setting(default=(), column="plain").described(
        """The two columns of the records that name a hybrid's parents, which are the genotyped samples. The run is then
        of the hybrids: it gives combining abilities, and ranks the untested crosses.""",
        Option("Trials", "FEMALE,MALE", "The records are of hybrids, whose parents these columns name."),
    )
    within: str | None = Setting(column="plain").described(
        """The column of the family. Families are then split across the folds, and the verdict and the ranking of
        recipes rest on the correlation within families.""",
        Option("Trials", "COLUMN", "The family: judge the ranking within each."),
    )
    forward: str | None = Setting(column="plain", validation="refuse").described(
        """A column of years or dates. Each of the last periods, at most `folds` of them, is predicted from those
        before.""",
        Option("Trials", "COLUMN", "Years or dates: predict each of the last from those before."),
    )
    new_environments: bool = Setting(default=False, validation="refuse").described(
        """Hold out environments instead of individuals, to see how well tested lines are predicted elsewhere. It needs
        `environment`.""",
        Option("Trials", None, "Predict tested lines in held-out environments."),
    )
    sparse_testing: bool = Setting(default=False, validation="refuse").described(
        """Hold out some of each line's environments, to see how well it is predicted where it was not grown. It needs
        `environment`.""",
        Option("Trials", None, "Predict lines in the environments where they were not grown."),
    )
    top_fraction: float = Setting(default=0.1, range=Range(0, 0.9, above=True), validation="refuse").described(
        """The share of candidates that would be selected, at most 0.9. It sets the metric `top_overlap`, which
        regression on genotypes reports.""",
        Option("Trials", "SHARE", "The share that would be selected."),
    )
    split_column: str | None = Setting(column="split", validation="refuse").described(
        'A column that holds "train" and "test", or the names of folds, each of which is held out in turn.',
        Option("Validation", "COLUMN", "Use this column's train and test, or folds."),
    )
    folds: int = Setting(default=5, range=COUNT, validation="warn").described(
        "The number of cross-validation folds, 2 or more. With 0, `analyze` trains without validating.",
        Option("Validation", "N", "Cross-validation folds. 0 fits without validating."),
    )
    repeats: int | None = Setting(range=Range(1, COUNT.high, optional=True), validation="warn").described(
        """How often the cross-validation is repeated. By default it is the Pipeline's `repeats`, which is 10 unless the
        recipe is costly, and in `compare` at most 3.""",
        Option("Validation", "N", "Repeats. The default is 10, or fewer where that is costly."),
    )
    test_size: float | None = Setting(range=Range(0, 0.9, above=True, optional=True), validation="refuse").described(
        "Use `repeats` random splits in place of folds, each of which holds out this share, at most 0.9.",
        Option("Validation", "SHARE", "Use random splits that hold out this share."),
    )
    splitter: Any = Setting(validation="refuse", record=_splitter_name).described(
        "The name of a registered splitter, a function like one, or an object with `split`.",
        Option("Validation", "NAME", "Take the splits from this registered splitter."),
        takes="str, callable or scikit-learn splitter",
    )
    metrics: Mapping[str, Any] = Setting(factory=dict, validation="refuse").described(
        "Metrics to report beside the outcome's own: names, `Metric` objects or scikit-learn scorers.",
        Option("Validation", "NAME", METRIC_HELP, name="metric"),
        takes="list or dict",
    )
    against: Any = Setting(validation="refuse", record=_source_name).described(
        """A published signature, as `published` takes or gives it. It is scored on the same samples, with a paired
        difference and what the model adds to it. Only `analyze` takes it.""",
        Option("Validation", "TABLE", "Set this published signature beside the model, on the same samples."),
        takes="path, URI, table or Model",
    )
    subgroup: Sequence[str] = Setting(default=(), column="plain", validation="refuse").described(
        """Columns such as sex, site or treatment. The scores, calibration and operating points are given for each
        value, with a test of their difference. It changes no fit and no verdict. Only `analyze` takes it.""",
        Option("Validation", "COLUMN", "Also give the results by this (sex, site), and test their difference."),
    )
    permutations: int | None = Setting(range=Range(0, COUNT.high, optional=True), validation="refuse").described(
        """The number of shuffled outcomes in a permutation test of the whole pipeline. 0 runs no test. By default a
        short one is run where the intervals of a small study leave doubt.""",
        Option("Validation", "N", "Shuffles that test chance. By default up to 49, if in doubt."),
    )
    seed: int = Setting(default=0, range=COUNT).described(
        "The seed of the splits and of the methods.",
        Option("Validation", "N", "The seed of the splits and of the methods."),
    )
    n_jobs: int = Setting(default=-1, range=Range(-(2**16), optional=True), record=None).described(
        "The number of cores; -1 is all, and -2 all but one. It changes no result.",
        Option("Validation", "N", "Cores to use; -1 is all.", name="jobs"),
    )
    scheduler: Any = Setting(validation="warn", record=None).described(
        "The address of a Dask scheduler, or a client, on whose cluster to run the folds. It changes no result.",
        Option("Validation", "ADDRESS", "Run the folds on this Dask cluster."),
        takes="str or distributed.Client",
    )
    checkpoint: str | os.PathLike[str] | None = Setting(validation="warn", record=None).described(
        "A folder that keeps finished folds, from which an interrupted run resumes.", takes="path"
    )
    progress: Callable[[str, int, int], None] | None = Setting(record=None).described(
        "Called as `progress(task, done, total)` in your thread. Raise from it to cancel the run.", takes="callable"
    )

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Check a run's keywords, and gather them.

        Parameters
        ----------
        **keywords
            Any of the fields, and the options of registered outcomes. `target` may be a list of traits.

        Returns
        -------
        Settings
            With the outcome's keywords in `outcome_options`.

        Raises
        ------
        GenoframeError
            If a keyword is unknown or out of range, or two contradict each other.
        """
        offered = [name for record in current_registry().registered("outcome") for name, _ in record.options]
        options = dict(keywords.pop("outcome_options", {}))
        for name in sorted(keywords.keys() - SETTINGS.keys()):
            if name not in offered:
                raise GenoframeError(f"There is no setting '{name}'. {suggest(name, [*SETTINGS, *offered])}")
            options[name] = keywords.pop(name)
        if isinstance(targets := keywords.get("target"), list | tuple) and targets:
            keywords["target"] = targets[0]
            options["traits"] = tuple(targets[1:]) or None
        keywords["outcome_options"] = {name: value for name, value in options.items() if value is not None}
        keywords["metrics"] = metrics_by_name(keywords.get("metrics"))
        keywords |= {name: _names(keywords.get(name)) for name, one in SETTINGS.items() if one.is_list}
        keywords["covariates"] += tuple(
            name for name in keywords["factors"] if name not in (*keywords["covariates"], "none")
        )
        for trait in options.get("traits") or ():
            _checked(SETTINGS["target"], trait)
        keywords = {name: _checked(one, keywords[name]) for name, one in SETTINGS.items() if name in keywords}
        keywords |= {name: tuple(dict.fromkeys(keywords[name])) for name in ("random", "subgroup")}
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.folds != 0 and self.folds < 2:
            raise GenoframeError("Folds must be 2 or more (or 0, to fit without validating).")
        if self.n_jobs == 0:
            raise GenoframeError("Jobs must be 1 or more, or -1 for all cores.")
        if self.split_column and self.test_size:
            raise GenoframeError("Give a split column or a test size, not both.")
        if len(set(self.targets)) < len(self.targets):
            raise GenoframeError("A target is given twice.")
        roles = {"covariate": self.covariates, "random effect": self.random}
        roles |= {role: [getattr(self, role)] for role in ("cohort", "weight", "environment")}
        for target in self.targets:
            for role, columns in (roles | {"subgroup": self.subgroup}).items():
                if target in columns:
                    raise GenoframeError(f"The target '{target}' cannot be its own {role}.")
        if self.new_environments and not self.environment:
            raise GenoframeError("To predict new environments, name their column with --environment.")
        if self.parents and (len(self.parents) != 2 or len(set(self.parents)) != 2 or self.pedigree is not None):
            raise GenoframeError("--parents takes two columns, as in --parents female,male, and no --pedigree.")
        if self.sparse_testing and (not self.environment or self.forward or self.new_environments or self.split_column):
            raise GenoframeError("--sparse-testing needs --environment, and makes its own splits. Ask for no others.")
        if (self.forward or self.new_environments) and (self.split_column or self.test_size):
            raise GenoframeError(
                "--forward and --new-environments make their own splits. Leave out the split column or the test size."
            )

    @property
    def targets(self) -> tuple[str, ...]:
        """The target, and any traits that are predicted with it."""
        return self.target, *self.outcome_options.get("traits", ())

    @property
    def options(self) -> dict[str, Any]:
        """The outcome's keywords: `outcome_options`, and `positive` if it was given."""
        return {**self.outcome_options, **({} if self.positive is None else {"positive": self.positive})}

    @property
    def preparation(self) -> dict[str, Any]:
        """Those of `scale`, `normalize` and `missing_values` that were given, for the steps with such parameters."""
        given = {name: getattr(self, name) for name in ("scale", "normalize", "missing_values")}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def named_columns(self) -> set[str]:
        """The sample columns that have a role, other than the split column."""
        from ..base.columns import column_and_values

        named = {*self.targets, *(column_and_values(str(value))[0] for value in self.outcome_options.values())}
        for name, one in SETTINGS.items():
            if one.column and one.column != "split":
                named.update(filter(None, _names(getattr(self, name))))
        return named

    @property
    def role_columns(self) -> dict[str, str]:
        """The column of each of "group", "batch", "cohort" and "weight" that was given."""
        roles = (name for name, one in SETTINGS.items() if one.column == "role")
        return {role: column for role in roles if (column := getattr(self, role))}

    def refuse_validation(self, remedy: str) -> None:
        """Refuse the settings of validation, in a run that trains on all samples and validates nothing.

        Parameters
        ----------
        remedy : str
            The sentence that ends the error message.

        Raises
        ------
        GenoframeError
            If a setting such as `test_size` or `permutations` was given.
        """
        for name, one in SETTINGS.items():
            # A table has no truth value.
            value = self.against is not None if name == "against" else getattr(self, name)
            if one.validation == "refuse" and value and value != one.default:
                raise GenoframeError(
                    f"'{name}' is a setting of validation, and this run trains on all samples. {remedy}"
                )

    def _refuse_reporting(self, run: str) -> None:
        """Refuse the settings that add to the report of one model, in a run that makes none."""
        for name, is_given in (("against", self.against is not None), ("subgroup", self.subgroup)):
            if is_given:
                raise GenoframeError(
                    f"'{name}' adds to the report of one model, which {run} does not make. "
                    "Give it to `genoframe train`, gf.analyze or validate."
                )

    def recorded(self) -> dict[str, Any]:
        """Give the settings that can change a result, as a model's provenance and summary.json record them.

        Returns
        -------
        dict
            Plain values by name, with the outcome's keywords among them. A pedigree is given by its file's name, and a
            splitter and the metrics by theirs.
        """
        values = {name: one.record(getattr(self, name)) for name, one in SETTINGS.items() if one.record}
        return values | {name: list(value) if name == "traits" else str(value) for name, value in self.options.items()}


SETTINGS = declarations(Settings)
_OF_NEW_SAMPLES = (
    "outcome group keep_together batch cohort recode covariates factors follows_outcome drop_outliers scale metrics "
    "against subgroup"
)
OF_VALIDATE = tuple(name for name in SETTINGS if name in _OF_NEW_SAMPLES.split())
"""The settings that `validate` takes too: those of the checks and of the report."""
Settings.__doc__ = with_parameters(Settings.__doc__, SETTINGS.values())


def _checked(one: Setting, value: Any) -> Any:
    """The value, with a number as a plain int or float, if it is what the setting takes."""
    from ..learn.inputs import check_number

    if one.column:
        columns = value if one.is_list else [value]
        if not all(isinstance(column, str | None) for column in columns):
            raise GenoframeError(f"{one.name} takes the name of a sample column. Put the values in the sample table.")
    if one.range is None or (value is None and one.range.optional):
        return value
    return check_number(one.name, value, one.range.low, one.range.high, whole=one.kind is int, above=one.range.above)


def split_names(values: Sequence[str] | None) -> list[str]:
    """The names in an option that may be repeated, or hold commas. A comma after a backslash is part of a name."""
    parts = (name for names in values or () for name in re.split(r"(?<!\\),", names))
    return [name.strip().replace("\\,", ",") for name in parts if name.strip()]


def _names(given: Any) -> tuple[Any, ...]:
    """None, one name or several, as a tuple."""
    if given is None:
        return ()
    return (given,) if isinstance(given, str) else tuple(given)


def _metric_name(metric: Any) -> Any:
    if isinstance(metric, str):
        return metric
    # A scorer that make_scorer made is known by its function.
    return getattr(metric, "name", None) or getattr(getattr(metric, "_score_func", metric), "__name__", "score")


def metrics_by_name(given: Any) -> dict[str, Any]:
    """The keyword `metrics`, which may be one metric, a list or a dict, as a dict."""
    from ..base.columns import repeated

    if given is None:
        return {}
    if isinstance(given, Mapping):
        return dict(given)
    if not isinstance(given, list | tuple):
        given = [given]
    pairs = [(_metric_name(one), one) for one in given]
    if clashes := repeated(name for name, one in pairs if not isinstance(one, str)):
        raise GenoframeError(f"Two metrics are named '{clashes[0]}'. Give `metrics` as a dict, with a name for each.")
    return dict(pairs)
