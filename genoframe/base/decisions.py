"""What a run decides by itself, with the evidence. Whoever makes a guess reports it with `decide`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Decision(NamedTuple):
    """One choice that the user left open. A choice in reading has the data `file` that it is about."""

    subject: str
    value: Any
    evidence: str
    option: str
    is_fixed: bool = True
    is_routine: bool = False
    file: str | None = None

    @property
    def text(self) -> str:
        """The value in words."""
        if isinstance(self.value, list | tuple):
            return ", ".join(map(str, self.value)) or "none"
        return str(self.value)

    @property
    def flag(self) -> str:
        """The `option` as it is written on the command line."""
        return f"--{self.option.replace('_', '-')}"

    def says(self, note: str) -> bool:
        """Whether a note only repeats the evidence. Pooling puts the cohort's name before a note."""
        texts = [note]
        if self.file and ": " in note:
            texts.append(note.partition(": ")[2])
        # The full stop in front makes a text match only from the start of a sentence.
        return not self.is_routine and any(f". {text}" in f". {self.evidence}" for text in texts)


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


def report(decisions: Iterable[Decision]) -> None:
    """Hand decisions to the block that collects them, if there is one."""
    if (made := _current.get()) is not None:
        made += [one for one in decisions if one not in made]


def decide(
    subject: str, value: Any, evidence: str, option: str, is_fixed: bool = True, *, is_routine: bool = False
) -> str:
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
    is_fixed : bool, default=True
        False if `value` only describes the choice. A plan then cannot state it, and each run finds it again.
    is_routine : bool, default=False
        True if nobody would care to see it, as with a comma for a delimiter. It then appears only in study.toml.

    Returns
    -------
    str
        The evidence, which may serve as a note too. A run that shows the decision then leaves the note out.

    Examples
    --------
    >>> gf.decide("layer", "TPM", "It is the only column of abundances.", "layer")
    'It is the only column of abundances.'
    """
    report([Decision(subject, value, evidence, option, is_fixed, is_routine)])
    return evidence
