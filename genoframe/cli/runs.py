"""What `plan`, `train` and `compare` share: following a saved plan, reading the study, and making the new plan."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

import typer

from ..base.arguments import as_list
from ..base.errors import GenoframeError, listing
from ..base.inputs import listing_inputs, note_input
from ..base.outputs import Note
from ..study.settings import SETTINGS, split_names
from .console import current, progress_bars, show_decisions, show_notes
from .files import source
from .outcomes import OutcomeOptions
from .read_options import NAME_LISTS, ReadOptions
from .recipes import RECIPE_PANEL, RecipeOptions, values_of
from .study import StudyOptions

if TYPE_CHECKING:
    from ..data.dataset import Dataset
    from ..study.plan import Plan, SavedPlan

PlanOption = Annotated[
    Path | None, typer.Option("--plan", metavar="FILE", help="Follow this study.toml. Other options overrule it.")
]


def saved_plan(arguments: Sequence[str]) -> "SavedPlan | None":
    """The plan that a command line names. It is read before the options are, since it gives their defaults."""
    if not (names := values_of("--plan", arguments)):
        return None
    from ..study.plan import SavedPlan

    note_input(names[-1])
    return SavedPlan.read(Path(names[-1]))


def defaults_of(saved: "SavedPlan", parameters: dict[str, Any], recipes: list[str]) -> dict[str, Any]:
    """The plan's options, as a command with these parameters takes them. It names any `recipes` of its own."""
    renamed = {name: one.option.name for name, one in SETTINGS.items() if one.option and one.option.name}
    of_study = [name for name, one in SETTINGS.items() if one.option and one.kind not in (bool, int, float)]
    of_study += [one.name for one in OutcomeOptions.parameters(())]
    options = {*parameters, *renamed} - {"plan", "as_json", "quiet"}
    saved.check_keys(options, of_study, [one.name for one in fields(ReadOptions)])
    given = {renamed.get(name, name): value for name, value in saved.options.items()}
    if recipes and recipes != _as_typed(saved, "recipe", given.get("recipe", []), True):
        # Those are the options of the plan's recipe.
        given = {name: value for name, value in given.items() if _panel(parameters[name]) != RECIPE_PANEL}
    defaults = {
        name: _as_typed(saved, name, value, _option_shape(parameters[name])[0]) for name, value in given.items()
    }
    # The command cuts these at commas, but an entry of a plan's list is one name.
    for name, value in given.items():
        takes_commas = name in NAME_LISTS or (name in SETTINGS and SETTINGS[name].is_list)
        if takes_commas and isinstance(value, list):
            defaults[name] = [text.replace(",", "\\,") for text in defaults[name]]
    return defaults


def _option_shape(annotation: Any) -> tuple[bool, Any]:
    """Whether an option of this type may be repeated, and the type of one value."""
    kind = annotation
    while get_origin(kind) in (Annotated, UnionType):
        kind = get_args(kind)[0]
    return (True, get_args(kind)[0]) if get_origin(kind) is list else (False, kind)


def _panel(annotation: Any) -> str | None:
    return getattr(get_args(annotation)[-1], "rich_help_panel", None)


def refuse_unnamed(saved: "SavedPlan | None", values: dict[str, Any]) -> None:
    """Stop if the command line has not replaced what the plan could not name."""
    if saved:
        from ..data.origin import IN_MEMORY

        for name, value in values.items():
            if IN_MEMORY in str(value):
                raise GenoframeError(
                    f"The plan {saved.path} was made from Python objects. Give its {name} in the command."
                )


def _as_typed(saved: "SavedPlan", name: str, value: Any, is_list: bool) -> Any:
    """A plan's value as the text that a user would type, which is then checked like the command line's."""
    values = as_list(value)
    if any(isinstance(one, dict | list) for one in values):
        raise GenoframeError(f"In the plan {saved.path}, '{name}' must be a value, or a list of values.")
    texts = [str(one).lower() if isinstance(one, bool) else str(one) for one in values]
    return texts if is_list else ",".join(texts)


def _for_reading(saved: "SavedPlan", name: str, value: Any) -> Any:
    """An option for reading, of the type that the command line would give it."""
    is_list, kind = _option_shape(ReadOptions.__annotations__[name])
    if kind is not int:
        return _as_typed(saved, name, value, is_list)
    if not all(isinstance(one, int) for one in (as_list(value) if is_list else [value])):
        raise GenoframeError(f"In the plan {saved.path}, '{name}' must be a whole number.")
    return as_list(value) if is_list else value


@dataclass
class Run:
    """The options of one command, and what reading adds to them."""

    paths: list[str]
    study: StudyOptions
    reading: ReadOptions
    outcome_options: OutcomeOptions
    settings: dict[str, Any] = field(default_factory=dict)
    files: list[Any] = field(default_factory=list)
    followed: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """For each decision that was taken from a plan: what the option was given, and what was decided."""
    warnings: list[Note] = field(default_factory=list)

    @contextmanager
    def started(self, out: str | None = None) -> Iterator[None]:
        """Finished folds wait in the output folder until the block ends without error."""
        from ..report.results_folder import check_folder

        checkpoint = None if out is None else check_folder(out) / ".resume"
        with progress_bars() as progress, listing_inputs() as self.files:
            self.settings = self.study.values | {
                "pedigree": source(self.study.values["pedigree"]),
                "outcome_options": dict(self.outcome_options),
                "checkpoint": checkpoint,
                "progress": progress,
            }
            yield
        with suppress(OSError):
            if checkpoint:
                for file in checkpoint.glob("*.npz"):
                    file.unlink()
                checkpoint.rmdir()

    def read(self, shows_decisions: bool = True) -> "Dataset":
        """The pooled files. The settings are then complete."""
        from ..study.sources import read_study

        by_file = self.follow(saved) if (saved := current.get().plan) else {}
        paths, other = [*map(source, self.paths)], source(self.study.common_with)
        data, found = read_study(paths, self.reading.keywords(), self.settings, other, by_file)
        self.settings |= found
        if shows_decisions:
            show_decisions(data._origin.decisions, data.notes)
            show_notes(data.notes)
        return data

    def follow(self, saved: "SavedPlan") -> dict[str, dict[str, Any]]:
        """Add the plan's decisions to the settings, and give those about reading."""
        from ..study.plan import joined
        from ..study.premises import is_stale

        if changed := saved.changed():
            text = f"Changed since the plan was made: {listing(changed, 20)}. Its decisions are applied all the same."
            self.warnings.append(Note(text, warning=True))
            show_notes(self.warnings)
        changed_premises = self._changed_premises(saved)
        stale: set[str] = set()

        def still_valid(table: dict[str, Any], is_of_file: bool) -> dict[str, Any]:
            """The decisions whose premises are unchanged. The names of the others are added to `stale`."""
            stale.update(name for name in table if is_stale(name, is_of_file, changed_premises))
            return {name: value for name, value in table.items() if not is_stale(name, is_of_file, changed_premises)}

        for name, value in still_valid(saved.decided, False).items():
            decided = _as_typed(saved, name, value, name in SETTINGS and SETTINGS[name].is_list)
            place = self.settings if name in SETTINGS else self.settings["outcome_options"]
            # "status=dead" completes "status".
            is_completed = str(decided).startswith(f"{place.get(name)}=")
            given = place.get(name)
            place[name] = decided if is_completed else joined(name, given, decided)
            if place[name] != given:
                self.followed[name] = given, decided
        by_file = {
            file: {name: _for_reading(saved, name, value) for name, value in still_valid(own, True).items()}
            for file, own in saved.by_file.items()
        }
        if stale:
            text = f"The plan was made with another {listing(changed_premises)}, so these are decided afresh"
            show_notes([f"{text}: {listing(sorted(stale), 20)}."])
        return by_file

    def _changed_premises(self, saved: "SavedPlan") -> list[str]:
        """The options that decisions rest on, and that the command or an edit has changed."""
        from ..data.origin import stated
        from ..study.premises import PREMISES

        values = vars(self.reading) | self.settings | self.settings["outcome_options"] | {"data": self.paths}
        now = stated({name: values.get(name) or None for name in [*PREMISES, "factors"]})

        def parts(options: dict[str, Any], name: str) -> list[str]:
            found: list[str] = _as_typed(saved, name, options.get(name) or None, True)
            found = split_names(found) if name in SETTINGS else found
            # A factor is a covariate too, whether it is listed there or not.
            return sorted({*found, *parts(options, "factors")} - {"none"}) if name == "covariates" else found

        return [name for name in PREMISES if parts(now, name) != parts(saved.about, name)]

    def completed(self, plan: "Plan", recipes: Sequence[str], options: RecipeOptions) -> "Plan":
        """The plan with what only the command knows: the recipes, the files read, and the options as given."""
        from ..study.plan import with_full_paths

        recipe = with_full_paths({"recipe": recipes[0] if len(recipes) == 1 else list(recipes), **options})
        # With several files, the column of cohorts is made by the run.
        options_given = recipe | {"cohort": self.study.values["cohort"]}
        options_given |= {name: given or None for name, (given, _) in self.followed.items()}
        return plan._with(options_given, self.files, {name: decided for name, (_, decided) in self.followed.items()})
