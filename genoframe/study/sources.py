"""Reads the data files of a study, each with its own sheet and options, and pools or combines them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..assays.matching import common_with
from ..assays.pooling import concat
from ..base.columns import stacked_tables
from ..base.decisions import decide, deciding
from ..base.errors import GenoframeError, check_choice
from ..base.inputs import listing_inputs
from ..base.locations import file_name, identity, is_location, local_path, shown
from ..data.dataset import Dataset
from ..data.multi_assay import COMBINED, assay_columns, combine, own_features
from ..data.origin import Origin, place_of, stamps_of, stated
from ..data.reading import read
from ..io.names import feature_roles, plain
from ..io.options import FOR_EACH_SHEET, sharing_options
from .file_groups import FILES_ARE, are_assays, cohorts_apart, has_column, linked, n_shared
from .parts import availability
from .plan import joined
from .settings import SETTINGS, split_names

Options = Mapping[str, Any]


def read_chosen(path: Any, options: Options, **more: Any) -> Dataset:
    """Read the samples of one file that `where` chooses.

    `options` are the user's keywords of `read`, and `where`. `more` are those that the run adds.
    """
    conditions = _conditions(options.get("where"))
    own = list(options.get("sample_columns") or ())
    keywords = {name: value for name, value in options.items() if name not in ("where", "files_are")}
    keywords |= {name: value for name, value in more.items() if value is not None}
    keywords["sample_columns"] = [*own, *conditions, *(more.get("sample_columns") or ())]
    data = read(path, **keywords)
    for name in own:
        # A misspelt name would leave the real column among the features.
        if name not in data.features.column_names + data.samples.column_names and not (
            feature_roles([name]) or plain(name) == "fid"
        ):
            raise GenoframeError(f"{shown(path)} has no column or row '{name}'. Correct --sample-columns.")
    return _chosen(data, conditions)


def _chosen(data: Dataset, conditions: Mapping[str, list[str]]) -> Dataset:
    """The samples that meet the conditions, without any assay that none of them has."""
    if not conditions:
        return data
    data = data.where(conditions)
    assays = assay_columns(data.features)
    is_held = [column.any() for column in availability(data.matrix, assays).T]
    if all(is_held):
        return data
    lacking = np.concatenate([columns for columns, held in zip(assays.values(), is_held, strict=True) if not held])
    return data.take(features=np.delete(np.arange(data.shape[1]), lacking))


def _conditions(where: Sequence[str] | None) -> dict[str, list[str]]:
    """The values that `where` allows, by column."""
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
    """Each file by a short name of its own. `by_file` has further options for some, by their full paths.

    `where` is left to `_combined`, since one assay's file may say which samples are wanted of all.
    """
    more["sample_columns"] = [*_conditions(options.get("where")), *(more.get("sample_columns") or ())]
    options = {**options, "where": None}
    sheets = options.get("samples") or []
    is_each = len(sheets) > 1 and len(paths) > 1
    if is_each and len(sheets) != len(paths):
        raise GenoframeError(f"Give --samples once for all {len(paths)} data files, or once for each, in their order.")
    if len(paths) > 1 and (options.get("bim") or options.get("fam")):
        raise GenoframeError("--bim and --fam go with one data file. Run genoframe convert on each set first.")
    cohorts = {}
    assays = split_names([options["assay"]]) if options.get("assay") else []
    if len(assays) not in (0, 1, len(paths)):
        raise GenoframeError(f"Give --assay one name for all {len(paths)} data files, or one for each, in their order.")
    for index, (name, path) in enumerate(zip(_short_names(paths), paths, strict=True)):
        given = {**options, "samples": sheets}
        if len(assays) > 1:
            given["assay"] = assays[index]
        if is_each:
            given["samples"] = sheets[index : index + 1]
            # An option that is given once for each sheet keeps this file's value, and those of the records.
            for key in FOR_EACH_SHEET:
                values = options.get(key) or ()
                if len(values) == len(sheets) + len(options.get("records") or ()):
                    given[key] = [values[index], *values[len(sheets) :]]
        own = (by_file or {}).get(place_of(path), {})
        given |= {key: joined(key, given.get(key), value) for key, value in own.items()}
        if "sample_columns" in own:
            kept = given.get("feature_columns") or ()
            given["sample_columns"] = [column for column in given["sample_columns"] if column not in kept]
        cohorts[name] = read_chosen(path, given, **more)
    return cohorts


def read_for_model(
    paths: Sequence[Any], options: Options, expected_features: pa.Table, **more: Any
) -> dict[str, Dataset]:
    """Each cohort by name. For a model of several assays, the files that share samples are one cohort."""
    features, assays = expected_features, assay_columns(expected_features)
    if assays:
        features = stacked_tables([own_features(features.take(columns)) for columns in assays.values()])
    elif _files_are(options) == "assays":
        raise GenoframeError("The model is of a single assay. Give only that file, and leave out --files-are.")
    files = read_cohorts(paths, options, expected_features=features, **more)
    if not assays:
        return _combined(paths, files, [[i] for i in range(len(files))], options)
    groups = linked(list(files.values()), _link(_files_are(options), n_shared))
    if _files_are(options) is None:
        groups = cohorts_apart(files, groups, [more["target"]] if more.get("target") else [])
    # Even a single file is given its name, which may be all that tells two assays of the same genes apart.
    return _combined(paths, files, groups, options, is_always=True)


def _files_are(options: Options) -> str | None:
    if (choice := options.get("files_are")) is not None:
        check_choice("way to join files", choice, FILES_ARE)
    return choice


def _link(choice: str | None, otherwise: Callable[[Dataset, Dataset], object]) -> Callable[[Dataset, Dataset], object]:
    """The test of whether two files are assays of one cohort: as the user's `choice` says, or else `otherwise`."""
    if choice is None:
        return otherwise
    if choice == "assays":
        return n_shared
    return lambda first, second: False


def _combined(
    paths: Sequence[Any],
    files: Mapping[str, Dataset],
    groups: list[list[int]],
    options: Options,
    is_always: bool = False,
) -> dict[str, Dataset]:
    """A cohort for each group of files, which are its assays, with the samples that `where` chooses."""
    conditions = _conditions(options.get("where"))
    names, datasets = list(files), list(files.values())
    cohorts = {}
    is_always |= len(groups) < len(files)
    for group in groups:
        assay_names = _short_names([paths[i] for i in group], "assay")
        own = {name: datasets[i] for name, i in zip(assay_names, group, strict=True)}
        first = datasets[group[0]]
        is_whole = len(group) == 1 and (first.assay == COMBINED or not is_always)
        data = first if is_whole else combine(own)
        # A column on which the assays disagree, such as each one's quality, chooses within each.
        apart = {key: values for key, values in conditions.items() if not has_column(data, [key])}
        if holders := [name for name, one in own.items() if apart and all(has_column(one, [key]) for key in apart)]:
            data = combine(own | {name: own[name].where(apart) for name in holders})
        shared = {key: values for key, values in conditions.items() if not (holders and key in apart)}
        cohorts["+".join(names[i] for i in group)] = _chosen(data, shared)
    return cohorts


def _grouped(
    paths: Sequence[Any], files: Mapping[str, Dataset], options: Options, targets: Sequence[str]
) -> dict[str, Dataset]:
    """The cohorts of a study, once it is decided which of its files are assays of the same samples."""
    if len(files) == 1 and options.get("files_are"):
        raise GenoframeError("There is one data file, so there is no use for --files-are. Leave that out.")
    choice = _files_are(options)
    has_one_sheet = len(options.get("samples") or options.get("records") or ()) == 1
    link = _link(choice, partial(are_assays, targets=targets, has_one_sheet=has_one_sheet))
    groups = linked(list(files.values()), link)
    if choice is None:
        groups = cohorts_apart(files, groups, targets)
    if choice == "assays" and len(groups) == len(files) > 1:
        raise GenoframeError("The files share no sample, so they cannot be assays. Give a sample one id in all.")
    if choice is None and len(groups) < len(files):
        evidence = "They have the same samples, and either other features or one outcome between them."
        decide("files", "assays", evidence, "files_are", is_fixed=groups == linked(list(files.values()), n_shared))
    elif choice is None and len(files) > 1:
        decide("files", "cohorts", "They have other samples, or each has its own outcomes.", "files_are")
    cohorts = _combined(paths, files, groups, options)
    for group, (name, data) in zip(groups, cohorts.items(), strict=True):
        if has_column(data, targets) or len(cohorts) == len(files) == 1:
            continue
        if any(has_column(list(files.values())[i], targets) for i in group):
            raise GenoframeError(
                f"The files {name} share sample ids, but disagree on their '{targets[0]}'. If they are assays of the "
                "same samples, correct it. If they are cohorts, give --files-are cohorts."
            )
        raise GenoframeError(
            f"The samples of {shown(paths[group[0]])} have no '{targets[0]}'. Give their sheet with --samples."
        )
    return cohorts


def _short_names(paths: Sequence[Any], noun: str = "cohort") -> list[str]:
    """A distinct name for each file: its stem, its folder, both, its path or a number, whichever first serves."""
    numbered = [f"{noun} {number}" for number in range(1, len(paths) + 1)]
    if not all(map(is_location, paths)):
        return numbered
    if len(set(map(identity, paths))) < len(paths):
        raise GenoframeError("A data file is given twice. Each is a cohort of its own.")
    stems = [file_name(path).partition(".")[0] for path in paths]
    folders = [(local_path(path) or Path(shown(path))).resolve().parent.name for path in paths]
    choices = (
        stems,
        folders,
        # A plan has full paths, and must give the same names.
        [f"{folder}/{stem}" for folder, stem in zip(folders, stems, strict=True)],
        [*map(shown, paths)],
        numbered,
    )
    return next(names for names in choices if len(set(filter(None, names))) == len(paths))


def named_columns(settings: Options) -> list[str]:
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


def with_crosses_as_records(options: Options) -> Options:
    """The reading options for hybrids, whose sheet has no row for any of the genotyped lines."""
    return options if options.get("records") else {**options, "records": options.get("samples"), "samples": None}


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
    sheets = with_crosses_as_records(options) if settings.get("parents") else options
    with listing_inputs() as files, sharing_options(lambda option: len(paths) if options.get(option) else 1):
        each = read_cohorts(paths, sheets, by_file, kind=kind, target=target[0], sample_columns=named_columns(settings))
        is_whole = all(any(has_column(one, [name]) for one in each.values()) for name in target)
        targets = target if is_whole else split_names(target)
        # A plan states this with the first file.
        first = place_of(paths[0])
        choice = options.get("files_are") or (by_file or {}).get(first, {}).get("files_are")
        with deciding() as joining:
            cohorts = _grouped(paths, each, {**options, "files_are": choice}, targets)
        data = next(iter(cohorts.values()))
        if len(cohorts) > 1:
            taken = {name for one in cohorts.values() for name in one.samples.column_names}
            choices = chain([cohort, "study"], map("file{}".format, count(1)))
            column = next(name for name in choices if name and name not in taken)
            data = concat(cohorts, column)
            cohort = cohort or column
        if other is not None:
            data = common_with(data, read(other, annotation=options.get("annotation"), expected_features=data.features))
    given = stated({"data": list(paths), **options, "common_with": other})
    own = {name: dict(values) for name, values in (by_file or {}).items() if name in given["data"]}
    made = tuple(one for part in each.values() for one in part._origin.decisions)
    made += tuple(one._replace(file=first) for one in joining)
    data._origin = Origin(given, own, stamps_of(files), made)
    return data, {"cohort": cohort, "target": targets or target}
