"""Reads the data files of a study, each with its own sheet and options, and pools them."""

from collections.abc import Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from ..assays.matching import common_with
from ..assays.pooling import concat
from ..base.errors import GenoframeError
from ..base.inputs import listing_inputs
from ..base.locations import file_name, identity, is_location, local_path, shown
from ..data.dataset import Dataset
from ..data.origin import Origin, place_of, stamps_of, stated
from ..data.reading import read
from ..io.names import feature_roles, plain
from ..io.options import FOR_EACH_SHEET, sharing_options
from .plan import joined
from .settings import SETTINGS, split_names

Options = Mapping[str, Any]


def read_chosen(path: Any, options: Options, **more: Any) -> Dataset:
    """`options` are the user's keywords of `read`, and `where`. `more` are those that the run adds."""
    conditions, own = _conditions(options.get("where")), list(options.get("sample_columns") or ())
    keywords = {name: value for name, value in options.items() if name != "where"}
    keywords |= {name: value for name, value in more.items() if value is not None}
    keywords["sample_columns"] = [*own, *conditions, *(more.get("sample_columns") or ())]
    data = read(path, **keywords)
    for name in own:
        # A misspelt name would leave the real column among the features.
        if name not in data.features.column_names + data.samples.column_names and not (
            feature_roles([name]) or plain(name) == "fid"
        ):
            raise GenoframeError(f"{shown(path)} has no column or row '{name}'. Correct --sample-columns.")
    return data.where(conditions) if conditions else data


def _conditions(where: Sequence[str] | None) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for condition in where or ():
        column, equals, value = (part.strip() for part in condition.partition("="))
        if not column or not equals:
            raise GenoframeError(f"--where takes COLUMN=VALUE, such as split=train, not '{condition}'.")
        conditions.setdefault(column, []).append(value)
    return conditions


def read_cohorts(
    paths: Sequence[Any], options: Options, by_file: Mapping[str, Options] | None = None, **more: Any
) -> dict[str, Dataset]:
    """Each file by a short name of its own. `by_file` has further options for some, by their full paths."""
    sheets = options.get("samples") or []
    is_each = len(sheets) > 1 and len(paths) > 1
    if is_each and len(sheets) != len(paths):
        raise GenoframeError(f"Give --samples once for all {len(paths)} data files, or once for each, in their order.")
    if len(paths) > 1 and (options.get("bim") or options.get("fam")):
        raise GenoframeError("--bim and --fam go with one data file. Run genoframe convert on each set first.")
    cohorts = {}
    for index, (name, path) in enumerate(zip(_short_names(paths), paths, strict=True)):
        given = {**options, "samples": sheets[index : index + 1] if is_each else sheets}
        for key in FOR_EACH_SHEET if is_each else ():
            if len(values := options.get(key) or ()) == len(sheets) + len(options.get("records") or ()):
                given[key] = [values[index], *values[len(sheets) :]]
        own = (by_file or {}).get(place_of(path), {})
        given |= {key: joined(key, given.get(key), value) for key, value in own.items()}
        if "sample_columns" in own:
            kept = given.get("feature_columns") or ()
            given["sample_columns"] = [column for column in given["sample_columns"] if column not in kept]
        cohorts[name] = read_chosen(path, given, **more)
    return cohorts


def _short_names(paths: Sequence[Any]) -> list[str]:
    numbered = [f"cohort {number}" for number in range(1, len(paths) + 1)]
    if not all(map(is_location, paths)):
        return numbered
    if len(set(map(identity, paths))) < len(paths):
        raise GenoframeError("A data file is given twice. Each is a cohort of its own.")
    choices = (
        [file_name(path).partition(".")[0] for path in paths],
        [(local_path(path) or Path(shown(path))).resolve().parent.name for path in paths],
        [*map(shown, paths)],
        numbered,
    )
    return next(names for names in choices if len(set(filter(None, names))) == len(paths))


def _named_columns(settings: Options) -> list[str]:
    """The sample columns that the settings may name."""
    # A comma may separate targets, or be part of one's name.
    columns = split_names(settings["target"])
    for name, value in settings.items():
        if name in SETTINGS and SETTINGS[name].column and value:
            names = [value] if isinstance(value, str) else value
            columns += names
            if SETTINGS[name].column == "crossed":
                columns += [part for crossed in names for part in crossed.split(":")]
    columns += [str(value).partition("=")[0].strip() for value in settings["outcome_options"].values()]
    return list(filter(None, columns))


def read_study(
    paths: Sequence[Any],
    options: Options,
    settings: Options,
    other: Any = None,
    by_file: Mapping[str, Options] | None = None,
) -> tuple[Dataset, dict[str, Any]]:
    """The pooled files, on the features that any `other` file has too, and the settings that depend on them."""
    target, cohort = settings["target"], settings.get("cohort")
    kind = "expression" if settings.get("scale") else None
    with listing_inputs() as files, sharing_options(lambda option: len(paths) if options.get(option) else 1):
        cohorts = read_cohorts(
            paths, options, by_file, kind=kind, target=target[0], sample_columns=_named_columns(settings)
        )
        data = next(iter(cohorts.values()))
        known = [
            {key for table in (one.samples, *one.tables.values()) for key in table.column_names}
            for one in cohorts.values()
        ]
        targets = target if set(target) <= set().union(*known) else split_names(target)
        if len(cohorts) > 1:
            for path, names in zip(paths, known, strict=True):
                if names.isdisjoint(targets):
                    raise GenoframeError(
                        f"The samples of {shown(path)} have no '{targets[0]}'. Give their sheet with --samples."
                    )
            taken = {name for one in cohorts.values() for name in one.samples.column_names}
            choices = chain([cohort, "study"], map("file{}".format, count(1)))
            column = next(name for name in choices if name and name not in taken)
            data, cohort = concat(cohorts, column), cohort or column
        if other is not None:
            data = common_with(data, read(other, annotation=options.get("annotation"), expected_features=data.features))
    given = stated({"data": list(paths), **options, "common_with": other})
    own = {name: dict(values) for name, values in (by_file or {}).items() if name in given["data"]}
    made = tuple(one for part in cohorts.values() for one in part._origin.decisions)
    data._origin = Origin(given, own, stamps_of(files), made)
    return data, {"cohort": cohort, "target": targets or target}
