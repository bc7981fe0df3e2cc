"""Which values of a column say that the event happened, and the default horizon.

The event is 1, true, or a word such as `Dead`. The default horizon is a round time by which about two thirds of the
events have happened, while a tenth of the samples are still followed.
"""

import re
import shlex
from collections.abc import Collection

import numpy as np

import genoframe as gf

_NO_EVENT = re.compile(
    r"(0|n|no|f|false|none|alive|living|censor(ed)?|ned|awd|remission|(no|non|not|without) .*|.* ?free|alive .*"
    r"|.* (0|no|false|absent|negative))"
)
_EVENT = re.compile(
    r"(1|y|yes|t|true|dod|(dead|deceased|died|death|event|relapsed?|recurred|recurrence|progressed|progression|metastas[ei]s"
    r"|failed|failure|culled|expired)( .*)?)"
)
# A death of another cause is an event for overall survival, and a censoring for that of the disease.
_DOUBTFUL = re.compile(
    r"unknown|unclear|suspected|possible"
    r"|(dead|deceased|died|death) .*(other|unrelated|without|free|non? )"
    r"|(non|other) .*death|.*free (0|no|false)"
)
_BARE = frozenset(("0", "1", "n", "y", "no", "yes", "f", "t", "false", "true"))
# In a column of such a name, some studies write 1 for the event and others for its absence.
_NAMES_THE_OPPOSITE = re.compile(r"(?i)cens|cnsr|alive|living|surviv(ed|or)|free[\W_]*$|^(no|non|not)[\W_]")
FEWEST_EVENTS = 3
# Customary horizons, for times that seem to be in days and in months.
DAYS = (30, 90, 180, 365, 730, 1095, 1825, 3650)
MONTHS = (3, 6, 12, 24, 36, 60, 120, 180)


def _words(label: str) -> str:
    """A label's words in lower case, without a leading code such as that of cBioPortal's `1:DECEASED`."""
    if label[0] == "-":
        return label
    without_number = re.sub(r"^\d\s*[:=-]\s*(?=[A-Za-z])", "", label)
    return " ".join(re.findall(r"[^\W_]+", without_number.lower()))


def are_bare(labels: Collection[str]) -> bool:
    """Whether the labels only say yes and no, so that their meaning rests on the column's name."""
    return _BARE.issuperset(map(_words, labels))


def named_labels(named: list[str], labels: Collection[str], column: str) -> list[str]:
    """The labels that the values of `COLUMN=VALUE,VALUE` stand for. A label may hold commas itself."""
    matched = []
    start = 0
    parts = {tuple(part.strip() for part in label.split(",")): label for label in labels}
    while start < len(named):
        # Take the longest run of values that spells a label. A value that starts none stands alone, and is refused.
        end = len(named)
        while end > start + 1 and tuple(named[start:end]) not in parts:
            end -= 1
        matched.append(parts.get(tuple(named[start:end]), named[start]))
        gf.check_choice(f"value of '{column}' that is", matched[-1], sorted(labels))
        start = end
    return matched


def naming_remedy(column: str) -> str:
    """The sentence that says how to name the events. It suggests no value, since a wrong one would invert them."""
    return f"Name them, as in --event {shlex.quote(f'{column}=VALUE')}, with commas between several."


def event_labels(labels: Collection[str], column: str) -> list[str]:
    """Those of a column's labels that mean the event. Labels that do not say so clearly are refused."""
    events = clear_events(labels, column)
    if events is None:
        raise gf.GenoframeError(
            f"It is not clear which values of '{column}' ({gf.listing(sorted(labels), 12)}) mean that the event "
            f"happened. {naming_remedy(column)}"
        )
    return events


def clear_events(labels: Collection[str], column: str) -> list[str] | None:
    """Those of a column's labels that mean the event, or None if one of them could mean either."""
    words = {label: _words(label) for label in sorted(labels)}
    events = [label for label, text in words.items() if _EVENT.fullmatch(text) and not _NO_EVENT.fullmatch(text)]
    unclear = [label for label, text in words.items() if label not in events and not _NO_EVENT.fullmatch(text)]
    unclear += [label for label, text in words.items() if _DOUBTFUL.search(text)]
    # "Survival: yes" is no event, though 1 is one in a column of that name.
    is_survival_in_words = column.lower() == "survival" and not "".join(labels).isdecimal()
    is_opposite = _NAMES_THE_OPPOSITE.search(column) or is_survival_in_words
    if unclear or (is_opposite and not _BARE.isdisjoint(words.values())):
        return None
    return events


def usual_horizon(y: gf.Array) -> float:
    """The round time nearest to that by which two thirds of the events happen, while a tenth are still followed."""
    times = y["time"]
    longest = times.max()
    aim = float(np.quantile(times[y["event"]], 2 / 3)) or float(longest) / 2
    latest = float(np.quantile(times[times < longest], 0.9)) or float(longest) / 2
    unit = 10.0 ** np.floor(np.log10(min(aim, latest)))
    usual: tuple[float, ...] = ()
    if 500 < longest < 15_000:
        usual = DAYS
    elif 35 < longest <= 500:
        usual = MONTHS
    rounded = [time for time in usual if time <= latest]
    if not rounded:
        rounded = [unit * step for step in (1, 2, 3, 5, 10) if unit * step <= latest]
    nearest = min(rounded, key=lambda time: abs(np.log(time / aim)))
    return float(f"{nearest:g}")
