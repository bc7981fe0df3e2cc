"""A run's plan: its files, its options and its decisions, and the file study.toml that holds them."""

import hashlib
import os
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .. import __version__
from ..base.arguments import as_list
from ..base.decisions import Decision
from ..base.errors import GenoframeError, suggest
from ..base.locations import local_path
from ..base.stamps import stamp_of
from ..base.writing import atomic_path
from ..data.origin import FILE_OPTIONS, IN_MEMORY, Origin, place_of, stamps_of, stated
from .premises import PREMISES
from .settings import SETTINGS, Settings

if TYPE_CHECKING:
    import pyarrow as pa

FILE_NAME = "study.toml"
OF_THE_STUDY = ""
"""In `Origin.by_file`, the key of the choices that are about no one file."""
ADDITIVE = (
    *("missing", "sample_columns", "feature_columns", "leave_out", "map_columns"),
    *("factors", "drop_outliers", "keep_together", "follows_outcome"),
)
"""A decision adds to what these options list, unless they have "none". Any other option takes its place."""
HEADING = (
    f"A plan of genoframe {__version__}. Repeat the run with: genoframe train --plan {FILE_NAME} --out DIR",
    "The keys are the command's options. Paths start from this file's folder.",
)


@dataclass(frozen=True, repr=False)
class Plan:
    """What a run reads, the options that it is given, and all that it decides by itself.

    `plan` makes one without fitting anything. An `Analysis` and a `Comparison` hold theirs as `plan`.

    Parameters
    ----------
    origin : object
        The files, the options and the decisions.

    Attributes
    ----------
    decisions : pyarrow.Table
        A row for each choice that was left open, but for routine ones such as a delimiter: its `subject`, `value`,
        `evidence` and the `option` that overrules it.

    Examples
    --------
    >>> plan = gf.plan(gf.DEMO_DATA, target="label")
    >>> plan.decisions.column_names
    ['subject', 'value', 'evidence', 'option']
    """

    origin: Origin

    @classmethod
    def _of(cls, origin: Origin, settings: Settings, recipes: Iterable[Any]) -> Self:
        """The plan of a run. A recipe that was built in Python cannot be named, since its options are unknown."""
        names = [name if isinstance(name, str) else IN_MEMORY for name in recipes]
        options = origin.options | {"recipe": names[0] if len(names) == 1 else names} | _stated_settings(settings)
        # These columns are named anyway, and may be in the sheet.
        others = [name for name in options.pop("sample_columns", ()) if name not in settings.named_columns]
        return cls(replace(origin, options=options | stated({"sample_columns": others})))

    def _with(self, options: Mapping[str, Any], files: Iterable[Any], decided: dict[str, Any] | None = None) -> Self:
        """A copy with other options, of which None removes one; further files; and an earlier plan's choices."""
        origin = self.origin
        kept = {name: value for name, value in origin.options.items() if options.get(name, value) is not None}
        by_file = origin.by_file | {OF_THE_STUDY: decided or {}}
        return type(self)(Origin(kept | stated(options), by_file, stamps_of(files) | origin.stamps, origin.decisions))

    @property
    def decisions(self) -> "pa.Table":
        """The choices that were left open, with their evidence."""
        import pyarrow as pa

        columns = ("subject", "value", "evidence", "option")
        return pa.Table.from_pylist(
            rows_of(self.origin.decisions), pa.schema([(name, pa.string()) for name in columns])
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan as TOML, which `genoframe train --plan` runs.

        Parameters
        ----------
        path : path
            A local file, usually study.toml. An existing one is replaced.
        """
        if (place := local_path(path)) is None:
            raise GenoframeError("A plan names its files from its own folder, so it needs a local path.")
        text = self._text(place.parent)
        with atomic_path(place) as temporary:
            temporary.write_text(text, encoding="utf-8")

    def _text(self, folder: Path) -> str:
        """The plan as TOML, with paths that start from `folder`."""
        import tomlkit

        origin, base = self.origin, os.path.realpath(folder)

        def relative(name: str) -> str:
            is_local = os.path.isabs(name) and Path(name).anchor == Path(base).anchor
            return Path(os.path.relpath(name, base)).as_posix() if is_local else name

        def table_of(file: str | None) -> Any:
            """The decisions about one file or, for None, about the study, each under a comment with its evidence."""
            table = tomlkit.table()
            earlier = origin.by_file.get(file or OF_THE_STUDY, {})
            table.update(_moved(earlier, relative) if file else earlier)
            made = [one for one in origin.decisions if one.file == file]
            values = options_of(made)
            for option in dict.fromkeys([*(one.option for one in made), *values]):
                for one in (one for one in made if one.option == option):
                    found = "" if one.is_fixed else f" ({one.text}; each run finds it again, unless {option} is given)"
                    table.add(tomlkit.comment(_one_line(f"{one.subject}{found}: {one.evidence}")))
                if option in values:
                    table[option] = joined(option, earlier.get(option), values[option])
            return table

        document = tomlkit.document()
        for line in HEADING:
            document.add(tomlkit.comment(line))
        document.update(_moved(origin.options, relative))
        document["decided"] = table_of(None)
        about = tomlkit.inline_table()
        about.update(_moved({name: origin.options[name] for name in PREMISES if name in origin.options}, relative))
        document["decided"].add(
            tomlkit.comment("The decisions rest on these options. Change one above, and those are made afresh.")
        )
        document["decided"]["about"] = about
        files = {relative(name): table_of(name) for name in origin.options["data"] if name != IN_MEMORY}
        if files:
            document["file"] = files
        now = stamps_of(origin.stamps)
        document["sha256"] = {
            relative(name): checksum(name) if now[name] == stamp else "changed during the run"
            for name, stamp in origin.stamps.items()
            if name in now
        }
        return tomlkit.dumps(document)

    def __repr__(self) -> str:
        rows = rows_of(self.origin.decisions)
        lines = [f"{row['subject']}: {row['value']} ({row['option']}). {row['evidence']}" for row in rows]
        return "\n".join(lines or ["Nothing is left to decide."])


def rows_of(decisions: Iterable[Decision]) -> list[dict[str, str]]:
    """The decisions as users see them, without the routine ones. Among several files, the subject names its own."""
    decisions = list(decisions)
    is_pooled = len({one.file for one in decisions} - {None}) > 1
    return [
        {
            "subject": f"{one.subject} of {Path(one.file).name}" if one.file and is_pooled else one.subject,
            "value": one.text,
            "evidence": one.evidence,
            "option": one.flag,
        }
        for one in decisions
        if not one.is_routine
    ]


def rows_in_brief(decisions: Iterable[Decision]) -> list[dict[str, str]]:
    """The rows of `rows_of`, with one for a decision that was made alike for several files."""
    decisions = list(decisions)
    alike: dict[tuple[str, ...], list[dict[str, str]]] = {}
    for one, row in zip([one for one in decisions if not one.is_routine], rows_of(decisions), strict=True):
        alike.setdefault((one.subject, one.text, one.evidence), []).append(row)
    merged = []
    for (subject, *_), rows in alike.items():
        n_files = len({row["subject"] for row in rows})
        merged.append(rows[0] | {"subject": f"{subject} of {n_files} files"} if n_files > 1 else rows[0])
    return merged


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def options_of(made: Iterable[Decision]) -> dict[str, Any]:
    """The options that state these decisions, which are about one file or about the study."""
    values: dict[str, Any] = {}
    for one in made:
        if not one.is_fixed:
            continue
        value = stated({one.option: one.value}).get(one.option, [])
        if one.option in ADDITIVE:
            distinct = dict.fromkeys([*values.get(one.option, ()), *value])
            # "none" goes last, and the others keep their order.
            value = sorted(distinct, key="none".__eq__)
        values[one.option] = value
    return values


def joined(option: str, given: Any, decided: Any) -> Any:
    """The value of an option that was both given and decided. Either may be None."""
    if given is None or given in ([], ()):
        return decided
    if decided is None or option not in ADDITIVE or "none" in as_list(given):
        return given
    return list(dict.fromkeys([*as_list(given), *as_list(decided)]))


def _stated_settings(settings: Settings) -> dict[str, Any]:
    """The settings that can change a result and are not at their defaults, and the seed, as a plan's options."""
    values = {name: getattr(settings, name) for name, one in SETTINGS.items() if one.record}
    values = {name: value for name, value in values.items() if name in FILE_OPTIONS or value != SETTINGS[name].default}
    metrics = [one if isinstance(one, str) else IN_MEMORY for one in settings.metrics.values()]
    values |= {"target": settings.targets, "metrics": metrics, "seed": settings.seed}
    for name, value in settings.outcome_options.items():
        if name != "traits":
            parts = [f"{key}={one}" for key, one in value.items()] if isinstance(value, Mapping) else as_list(value)
            values[name] = ",".join(map(str, parts))
    return stated(values)


def _moved(options: Mapping[str, Any], move: Callable[[str], str], folder: Path | None = None) -> dict[str, Any]:
    """The options, with `move` applied to each file's name.

    Any option of a recipe may name a file in `folder`, or a full path.
    """

    def moved_value(name: str, value: Any) -> Any:
        if not isinstance(value, str) or value in ("-", IN_MEMORY) or local_path(value) is None:
            return value
        file, colon, attribute = value.rpartition(":")
        if name == "recipe":
            return move(file) + colon + attribute if file.endswith(".py") else value
        is_file = name in FILE_OPTIONS or (name not in SETTINGS and os.path.isfile(Path(folder or "", value)))
        return move(value) if is_file else value

    return {
        name: [moved_value(name, one) for one in value] if isinstance(value, list) else moved_value(name, value)
        for name, value in options.items()
    }


def with_full_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe and its options, whose files are named from the working folder."""
    return _moved(options, place_of)


def checksum(name: str) -> str:
    """A file's SHA-256. It is cached, as a run that follows a plan asks twice: for changes, and for its own plan."""
    return _checksum(name, stamp_of(Path(name)))


@lru_cache(maxsize=4096)
def _checksum(name: str, stamp: object) -> str:
    """A file's SHA-256. `stamp` only keys the cache, so that a changed file is read again."""
    with open(name, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class SavedPlan:
    """What a plan's file holds, with full paths."""

    path: Path | None = None
    options: dict[str, Any] = field(default_factory=dict)
    decided: dict[str, Any] = field(default_factory=dict)
    by_file: dict[str, dict[str, Any]] = field(default_factory=dict)
    checksums: dict[str, Any] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            options = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise GenoframeError(f"Cannot read the plan {path}: {reason}. It must be TOML, in UTF-8.") from error
        folder = Path(os.path.realpath(path)).parent

        def full(name: str) -> str:
            return place_of(folder / name) if local_path(name) and name != "-" else name

        def table(name: str, value: Any) -> dict[str, Any]:
            if not isinstance(value, dict):
                raise GenoframeError(f"In the plan {path}, '{name}' must be a table, under a heading in brackets.")
            return value

        decided, files, sums = (table(name, options.pop(name, {})) for name in ("decided", "file", "sha256"))
        by_file = {full(name): _moved(table(name, own), full, folder) for name, own in files.items()}
        checksums = {full(name): value for name, value in sums.items()}
        about = _moved(table("about", decided.pop("about", options)), full, folder)
        return cls(path, _moved(options, full, folder), decided, by_file, checksums, about)

    def check_keys(self, options: Collection[str], of_study: Collection[str], of_reading: Collection[str]) -> None:
        """Refuse a key that is none of the command's `options`, or is under the wrong heading."""
        tables: list[tuple[Collection[str], list[str]]]
        tables = [(self.options, [*options, "decided", "file", "sha256"]), (self.decided, list(of_study))]
        # A line that is added at the end of the file falls among the checksums.
        tables.append(({Path(name).name for name in self.checksums} & set(options), []))
        tables += [(own, list(of_reading)) for own in self.by_file.values()]
        for given, known in tables:
            for key in given:
                if key in known:
                    continue
                advice = "Move it above the first heading." if key in options else suggest(key, known)
                raise GenoframeError(f"The plan {self.path} has the key '{key}', which is no option there. {advice}")
        for name in self.by_file.keys() - set(as_list(self.options.get("data"))):
            raise GenoframeError(
                f"The plan {self.path} has a table for the file {name}, which is not in its `data`. "
                "Correct the table's heading, or delete the table."
            )

    def changed(self) -> list[str]:
        """The files whose content is not what it was when the plan was made."""
        return [name for name in stamps_of(self.checksums) if checksum(name) != self.checksums[name]]
