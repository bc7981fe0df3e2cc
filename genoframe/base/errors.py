"""The one exception that a user's mistake raises, and help with wording its messages."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class GenoframeError(ValueError):
    """A mistake in the input or the settings. The message gives the cause, the place and the remedy.

    It is a `ValueError`. The command line prints its message with no traceback, so a plugin should raise it for
    anything that the user can mend.
    """


def listing(names: Iterable[object], limit: int = 8) -> str:
    """List the first few items for a message, and count the rest.

    Parameters
    ----------
    names : iterable
        The items, each shown by `str`.
    limit : int, default=8
        The most items to show.

    Returns
    -------
    str
        The items, with commas between.

    Examples
    --------
    >>> gf.listing("abcde", limit=2)
    'a, b and 3 more'
    """
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:limit])
    return f"{shown} and {len(texts) - limit:,} more" if len(texts) > limit else shown


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, in the singular or the plural.

    Parameters
    ----------
    count : int
        How many there are.
    noun : str
        The singular. Its plural must be regular: "es" is added after "s" or "ch", and otherwise "s".

    Returns
    -------
    str
        The count, with commas between thousands, and the noun.

    Examples
    --------
    >>> gf.counted(1, "sample"), gf.counted(1200, "batch")
    ('1 sample', '1,200 batches')
    """
    if count != 1:
        noun += "es" if noun.endswith(("s", "ch")) else "s"
    return f"{count:,} {noun}"


def suggest(name: str, known: Iterable[str]) -> str:
    """Write a sentence that helps with a misspelt name.

    Parameters
    ----------
    name : str
        The name that the user gave.
    known : iterable of str
        The valid names.

    Returns
    -------
    str
        A sentence that offers the closest name, ignoring case. If none is close, it lists up to 30 of them.

    Examples
    --------
    >>> gf.suggest("stauts", ["age", "status"])
    "Did you mean 'status'?"
    """
    by_lower_case = {option.lower(): option for option in known}
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    if not by_lower_case:
        return "There is none to choose from."
    return f"Choose from: {listing(by_lower_case.values(), 30)}."


def check_choice(noun: str, choice: object, known: Collection[str]) -> None:
    """Refuse a parameter that is not one of the allowed words.

    Parameters
    ----------
    noun : str
        What the parameter is, for the message: "kernel" gives "There is no kernel 'x'."
    choice : object
        The value that was given.
    known : collection of str
        The allowed values.

    Raises
    ------
    GenoframeError
        If `choice` is not among them. The message suggests the closest.
    """
    if not isinstance(choice, str) or choice not in known:
        raise GenoframeError(f"There is no {noun} '{choice}'. {suggest(str(choice), known)}")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it.

    Parameters
    ----------
    module : str
        The module to import, such as "xgboost".
    extra : str
        The extra of genoframe that installs it, as in `pip install "genoframe[xgboost]"`.
    purpose : str
        What needs it, as the subject of the message, such as "Reading a VCF file".

    Returns
    -------
    module
        The imported module.

    Raises
    ------
    GenoframeError
        If it cannot be imported.
    """
    try:
        return import_module(module)
    except ImportError as error:
        raise GenoframeError(
            f'{purpose} needs the package {module}. Install it with: pip install "genoframe[{extra}]" '
            f'(in a clone: pip install ".[{extra}]")'
        ) from error
