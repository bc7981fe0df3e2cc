"""What a run decides by itself, with the evidence. Whoever makes a guess reports it with `decide`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Decision(NamedTuple):
    """One choice that the user left open. `cohort` names the file that it is about, among several."""

    subject: str
    value: Any
    evidence: str
    option: str
    cohort: str | None = None


_current: ContextVar[list[Decision] | None] = ContextVar("decisions", default=None)


@contextmanager
def deciding() -> Iterator[list[Decision]]:
    """Collect the decisions that are made within the block."""
    made: list[Decision] = []
    token = _current.set(made)
    try:
        yield made
    finally:
        _current.reset(token)


def decide(subject: str, value: Any, evidence: str, option: str) -> str:
    """Report a choice that the user left open, so that the run shows it and its plan holds it.

    Call it while a file is read or a study is checked, and only if the option was not given. Elsewhere it does nothing.

    Parameters
    ----------
    subject : str
        What was decided, in a few words, such as "sheet's ids".
    value : str, number, bool or list of str
        The choice, as `option` would take it. Giving the option this value must give the same result.
    evidence : str
        A sentence on what in the data shows it.
    option : str
        The keyword of `read`, of a run or of an outcome that overrules it.

    Returns
    -------
    str
        The evidence, which may serve as a note too.

    Examples
    --------
    >>> gf.decide("layer", "TPM", "It is the only column of abundances.", "layer")
    'It is the only column of abundances.'
    """
    decision = Decision(subject, value, evidence, option)
    if (made := _current.get()) is not None and decision not in made:
        made.append(decision)
    return evidence
