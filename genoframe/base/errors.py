"""The one exception that a user's mistake raises, and help with wording its messages."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class GenoframeError(ValueError):
    """A mistake in the input or the settings. The message gives the place and the remedy."""


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Name the first few items and count the rest: "a, b and 40 more"."""
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:limit])
    return f"{shown} and {len(texts) - limit:,} more" if len(texts) > limit else shown


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 sample", "1,200 samples"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}{'es' if noun.endswith(('s', 'ch')) else 's'}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to `name`, or else lists the known ones."""
    by_lower_case = {option.lower(): option for option in known}
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    return f"Choose from: {listing(by_lower_case.values(), 30)}." if by_lower_case else "There is none to choose from."


def check_choice(noun: str, choice: object, known: Collection[str]) -> None:
    """Refuse a parameter that is none of the `known` words."""
    if not isinstance(choice, str) or choice not in known:
        raise GenoframeError(f"There is no {noun} '{choice}'. {suggest(str(choice), known)}")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise GenoframeError(
            f'{purpose} needs the package {module}. Install it with: pip install "genoframe[{extra}]" '
            f'(in a clone: pip install ".[{extra}]")'
        ) from error
