"""How a setting is declared: as a field of a dataclass, with its help, its checks and its command-line option."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from inspect import cleandoc
from math import inf
from textwrap import indent
from types import UnionType
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

# In the order of a command's help.
Panel: TypeAlias = Literal["Options", "Samples", "Trials", "Measurements", "Reading", "Validation"]


class Option(NamedTuple):
    """A setting on the command line. Unless `name` is given, its flag is the keyword with hyphens."""

    panel: Panel
    metavar: str | None
    help: str
    name: str | None = None


class Range(NamedTuple):
    """The numbers that a setting takes, whole if it is an int. `above` refuses `low`, and `optional` allows None."""

    low: float
    high: float = inf
    above: bool = False
    optional: bool = False


def _plain(value: Any) -> Any:
    """A setting's value as results record it: a tuple, a list or a mapping's keys become a list."""
    return list(value) if isinstance(value, tuple | list | Mapping) else value


@dataclass(frozen=True)
class Setting:
    """All that is known of one setting. It is declared as `name: type = Setting(...).described(...)`."""

    # MISSING makes it required. A `factory` makes a mutable default, which a run's signature shows as None.
    default: Any = None
    factory: Callable[[], Any] | None = None
    range: Range | None = None
    # If it names sample columns: a role follows each sample into the steps, and a crossed one may be "site:year".
    # One that only shapes the splits is still tested like an unused column.
    column: Literal["plain", "role", "crossed", "split"] | None = None
    # If it is a setting of validation: what `train` does with it.
    validation: Literal["refuse", "warn"] | None = None
    # Gives the plain value that results record. It is None if the setting can change no result.
    record: Callable[[Any], Any] | None = _plain
    # `described` and `declarations` fill in the rest.
    text: str = ""
    option: Option | None = None
    takes: str | None = None
    name: str = ""
    annotation: Any = Any

    def described(self, text: str, option: Option | None = None, takes: str | None = None) -> Any:
        """The dataclass field. `text` is for docstrings, and so is `takes`, where the annotation is no guide."""
        metadata = {"setting": replace(self, text=text, option=option, takes=takes)}
        if self.factory:
            return field(default_factory=self.factory, metadata=metadata)
        return field(default=self.default, metadata=metadata)

    @property
    def is_list(self) -> bool:
        """Whether it holds any number of names."""
        return bool(self.annotation == Sequence[str])

    @property
    def kind(self) -> Any:
        """Its type, or the first of several."""
        return get_args(self.annotation)[0] if isinstance(self.annotation, UnionType) else self.annotation

    def numpydoc(self) -> str:
        """Its entry in a docstring's section of parameters."""
        takes = self.takes or ("str or list of str" if self.is_list else self.kind.__name__)
        if self.default in (None, ()):
            takes += ", optional"
        elif self.default is not MISSING:
            takes += f", default {self.default!r}"
        return f"{self.name} : {takes}\n{indent(cleandoc(self.text), '    ')}\n"


def declarations(cls: Any) -> dict[str, Setting]:
    """The settings of a dataclass by name, in the order of its fields. Its annotations must not be postponed."""
    return {one.name: replace(one.metadata["setting"], name=one.name, annotation=one.type) for one in fields(cls)}


def with_parameters(docstring: str | None, settings: Iterable[Setting], more: str = "") -> str:
    """The docstring with an entry for each setting, and then `more`, at the end of its section of parameters."""
    opening, heading, rest = cleandoc(docstring or "").partition("Parameters\n----------")
    # The section ends at its first blank line.
    own, _, closing = rest.partition("\n\n")
    entries = "".join(one.numpydoc() for one in settings)
    return f"{opening}{heading}{own}\n{entries}{more}\n{closing}"
