"""Gathers a report's sections from the registry.

A section is a function that returns a `Section` or None. It is passed those of `RESULTS` that it names, and is passed
over where one that it requires is not at hand. One that requires `methods` is a closing section: it follows the methods
of a written report, and no other kind is part of an external validation's.
"""

import logging
from typing import Any

from ..base.errors import GenoframeError, listing
from ..base.outputs import Figure, Note, Output, Section
from ..base.protocols import call, required
from ..base.registry import Component, current_registry

logger = logging.getLogger(__name__)

RESULTS = ("evaluation", "model", "analysis", "comparison", "validation", "methods")


def assemble(**results: Any) -> list[Section]:
    """The built-in sections, and then those of plugins: with `methods` the closing ones, and otherwise the rest."""
    sections = []
    for record in current_registry().registered("section"):
        if _is_closing(record) != ("methods" in results):
            continue
        try:
            sections += section_of(record, results)
        except Exception as error:
            if record.origin == "genoframe":
                raise
            # The results of a long run must not be lost to one section.
            cause = str(error) if isinstance(error, GenoframeError) else f"{type(error).__name__}: {error}"
            text = f"The section '{record.name}' of {record.origin} failed ({cause})."
            logger.warning(text)
            sections.append(Section(record.summary, [Note(text, warning=True)]))
    return sections


def _is_closing(record: Component) -> bool:
    """Whether a section requires `methods`, and so comes at the end of a written report."""
    try:
        return "methods" in required(record.load())
    except (TypeError, ValueError):
        # It cannot be imported, or is no function. That is reported once, among the results.
        return False


def section_of(record: Component, results: dict[str, Any]) -> list[Section]:
    """The section that one component makes of the results, checked; or none."""
    function = record.load()
    needs = required(function)
    if unknown := set(needs) - set(RESULTS):
        raise GenoframeError(f"it requires {listing(sorted(unknown))}, and may name only {listing(RESULTS)}")
    if "validation" in needs and "methods" not in needs:
        raise GenoframeError("it requires validation, and so must require methods too")
    if any(results.get(name) is None for name in needs):
        return []
    section = call(function, **results)
    if section is None:
        return []
    if not (
        isinstance(section, Section)
        and isinstance(section.items, list)
        and all(isinstance(item, Output) for item in section.items)
    ):
        raise GenoframeError("it must return None, or a gf.Section with a list of notes, tables, files and figures")
    if record.origin != "genoframe":
        for item in section.items:
            if isinstance(item, Figure):
                item.render()
    return [section]
