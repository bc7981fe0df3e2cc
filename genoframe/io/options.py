"""An option for reading is used or refused. One that several files share needs only one of them to use it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ..base.arguments import as_list
from ..base.decisions import Decision, decide
from ..base.errors import GenoframeError, counted

READER_OPTIONS = ("worksheet", "layer", "min_depth", "delimiter", "header_row")
"""The options that only some readers take."""
SHEET_OPTIONS = ("worksheet", "delimiter", "header_row", "encoding", "decimal")
"""The options of the data file that have a twin for the sheets, whose name starts with `samples_`."""
FOR_EACH_SHEET = ("sheet_id", *(f"samples_{name}" for name in SHEET_OPTIONS))


def _refuse(option: str, reason: str, remedy: str) -> None:
    raise GenoframeError(f"{reason} --{option.replace('_', '-')}. {remedy}")


_on_unused: ContextVar[Callable[[str, str, str], None]] = ContextVar("on_unused", default=_refuse)


def unused(option: str, reason: str, remedy: str = "Leave that out.") -> None:
    """Refuse an option, unless another file may yet use it. The `reason` is a sentence that ends with the option."""
    _on_unused.get()(option, reason, remedy)


@contextmanager
def sharing_options(n_users: Callable[[str], int], prefix: str = "") -> Iterator[None]:
    """Within the block, an option is unused only once all the files that it is given to have found it so."""
    outer = _on_unused.get()
    counts = Counter[str]()

    def count(option: str, reason: str, remedy: str) -> None:
        counts[option] += 1
        if counts[option] >= n_users(option):
            outer(prefix + option, reason, remedy)

    token = _on_unused.set(count)
    try:
        yield
    finally:
        _on_unused.reset(token)


def for_each_sheet(option: str, given: Any, n_sheets: int) -> list[Any]:
    """An option's value for each sheet, or None where it is empty or 0."""
    if not (values := as_list(given)):
        return [None] * n_sheets
    if not n_sheets:
        unused(option, "No sample sheet is given, so there is no use for", "Give one with --samples.")
    elif len(values) not in (1, n_sheets):
        raise GenoframeError(
            f"--{option.replace('_', '-')} is given {len(values)} times for {counted(n_sheets, 'sheet')}. Give it once "
            "for all, or once for each: those of --samples first, and then those of --records."
        )
    return [value or None for value in values * (n_sheets // len(values))]


def report_of_sheets(made: Sequence[list[Decision]], given: dict[str, list[Any]], has_decimal: bool) -> None:
    """Report what was decided in reading each sheet, as the options `samples_...` would state it."""
    for option in SHEET_OPTIONS:
        blank = 0 if option == "header_row" else ""
        decisions, values = [], []
        for of_sheet, value in zip(made, given[option], strict=True):
            decision = next((one for one in of_sheet if one.option == option and one.is_fixed), None)
            if decision:
                decisions.append(decision)
                values.append(decision.value)
            else:
                values.append(value or blank)
        stated = values[0] if len(set(values)) == 1 else values
        if decisions:
            evidence = " ".join(dict.fromkeys(one.evidence for one in decisions))
            is_routine = all(one.is_routine for one in decisions)
            decide(f"sheet's {decisions[0].subject}", stated, evidence, f"samples_{option}", is_routine=is_routine)
        elif option == "decimal" and has_decimal and made:
            # A sheet would otherwise take the data's mark.
            decide("sheet's decimal mark", stated, "No one mark holds for it.", "samples_decimal", is_routine=True)
