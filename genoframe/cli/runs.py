"""What `plan`, `train` and `compare` share: following a saved plan, reading the study, and making the new plan."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from ..base.errors import GenoframeError, listing
from ..base.inputs import listing_inputs, note_input
from ..base.outputs import Note
from ..study.settings import SETTINGS
from .console import current, progress_bars, show_decisions, show_notes
from .files import source
from .outcomes import OutcomeOptions
from .reading import ReadOptions
from .recipes import RECIPE_PANEL, RecipeOptions, values_of
from .study import StudyOptions

if TYPE_CHECKING:
    from ..data.dataset import Dataset
    from ..study.plan import Plan, SavedPlan

PlanOption = Annotated[
    Path | None, typer.Option("--plan", metavar="FILE", help="Follow this study.toml. Other options overrule it.")
]
OF_THE_DATA = ("data", "samples", "records", "target", "where")
"""A plan's decisions are about these. With others in their place, everything is decided afresh."""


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
    return {name: _as_typed(saved, name, value, "list[" in str(parameters[name])) for name, value in given.items()}


def _panel(annotation: Any) -> str | None:
    return getattr(get_args(annotation)[-1], "rich_help_panel", None)


def refuse_unnamed(saved: "SavedPlan | None", values: dict[str, Any]) -> None:
    """Stop if the command line has not replaced what the plan could not name."""
    if saved:
        from ..data.origin import IN_MEMORY

        for name in (name for name, value in values.items() if IN_MEMORY in str(value)):
            raise GenoframeError(f"The plan {saved.path} was made from Python objects. Give its {name} in the command.")


def _as_typed(saved: "SavedPlan", name: str, value: Any, is_list: bool) -> Any:
    """As text, which is then checked like the command line's."""
    values = value if isinstance(value, list) else [value]
    if any(isinstance(one, dict | list) for one in values):
        raise GenoframeError(f"In the plan {saved.path}, '{name}' must be a value, or a list of values.")
    texts = [str(one).lower() if isinstance(one, bool) else str(one) for one in values]
    return texts if is_list else ",".join(texts)


def _for_reading(saved: "SavedPlan", name: str, value: Any) -> Any:
    """An option for reading, of the type that the command line would give it."""
    kind = next(str(one.type) for one in fields(ReadOptions) if one.name == name)
    if not kind.startswith("typing.Annotated[int"):
        return _as_typed(saved, name, value, "list[" in kind)
    if not isinstance(value, int):
        raise GenoframeError(f"In the plan {saved.path}, '{name}' must be a whole number.")
    return value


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
        from ..report.results import check_folder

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

        by_file = self._follow(saved) if (saved := current.get().plan) else {}
        paths, other = [*map(source, self.paths)], source(self.study.common_with)
        data, found = read_study(paths, self.reading.keywords(), self.settings, other, by_file)
        self.settings |= found
        if shows_decisions:
            show_decisions(data._origin.decisions, data.notes)
            show_notes(data.notes)
        return data

    def _follow(self, saved: "SavedPlan") -> dict[str, dict[str, Any]]:
        """Add the plan's decisions to the settings, and give those about reading."""
        from ..data.origin import stated
        from ..study.plan import joined

        values = vars(self.reading) | self.settings | {"data": self.paths}
        now = stated({name: values[name] for name in OF_THE_DATA})
        then = stated({name: _as_typed(saved, name, saved.options.get(name, []), True) for name in OF_THE_DATA})
        if others := [name for name in OF_THE_DATA if now.get(name) != then.get(name)]:
            if saved.decided or saved.by_file:
                show_notes([f"The plan was made with other {listing(others)}, so its decisions are made afresh."])
            return {}
        if changed := saved.changed():
            text = f"Changed since the plan was made: {listing(changed, 20)}. Its decisions are applied all the same."
            self.warnings.append(Note(text, warning=True))
            show_notes(self.warnings)
        for name, decided in self._still_decided(saved).items():
            place = self.settings if name in SETTINGS else self.settings["outcome_options"]
            # "status=dead" completes "status".
            is_completed = str(decided).startswith(f"{place.get(name)}=")
            given = place.get(name)
            place[name] = decided if is_completed else joined(name, given, decided)
            if place[name] != given:
                self.followed[name] = given, decided
        return {
            file: {name: _for_reading(saved, name, own[name]) for name in own} for file, own in saved.by_file.items()
        }

    def _still_decided(self, saved: "SavedPlan") -> dict[str, Any]:
        """The plan's decisions about the study, less those whose premises the command or an edit has changed."""
        from ..study.plan import PREMISES

        values = self.settings | self.settings["outcome_options"]
        now = {name: _as_typed(saved, name, values.get(name) or [], True) for name in PREMISES}
        then = {name: _as_typed(saved, name, saved.about.get(name, []), True) for name in PREMISES}
        if others := [name for name in PREMISES if now[name] != then[name] and name != "covariates"]:
            show_notes([f"The plan was made with another {listing(others)}, so the outcome is decided afresh."])
            return {}
        decided = {
            name: _as_typed(saved, name, value, name in SETTINGS and SETTINGS[name].is_list)
            for name, value in saved.decided.items()
        }
        if "factors" in decided:
            # A factor is a covariate too, and must not bring back one that was removed. A new one is yet to be judged.
            kept = [*now["covariates"], *["none"] * (set(now["covariates"]) <= set(then["covariates"]))]
            decided["factors"] = [name for name in decided["factors"] if name in kept]
        return decided

    def completed(self, plan: "Plan", recipes: Sequence[str], options: RecipeOptions) -> "Plan":
        """With what only the command knows."""
        from ..study.plan import with_full_paths

        recipe = with_full_paths({"recipe": recipes[0] if len(recipes) == 1 else list(recipes), **options})
        # With several files, the column of cohorts is made by the run.
        options_given = recipe | {"cohort": self.study.values["cohort"]}
        options_given |= {name: given or None for name, (given, _) in self.followed.items()}
        return plan._with(options_given, self.files, {name: decided for name, (_, decided) in self.followed.items()})
