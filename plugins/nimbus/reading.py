"""Opens text and YAML files so that every fault becomes an error with its place."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import yaml

import genoframe as gf

# PyYAML has the C parser only where it was built with libyaml.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
LONGEST_ALIASED_TEXT = 1000


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file as one of the run's inputs, with a message for the user if it cannot be read."""
    gf.note_input(path)
    try:
        with path.open(encoding="utf-8-sig") as stream:
            yield stream
    except OSError as error:
        raise gf.GenoframeError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
    except UnicodeDecodeError as error:
        raise gf.GenoframeError(f"{path} is not UTF-8 text. Unpack it, or save it as UTF-8.") from error


def read_text(path: Path, most_characters: int) -> str:
    with opened(path) as stream:
        text = stream.read(most_characters + 1)
    if len(text) > most_characters:
        raise gf.GenoframeError(f"{path} is longer than the limit of {most_characters:,} characters. Check the name.")
    return text


def yaml_events(text: str, path: Path, most_depth: int) -> Iterator[Any]:
    """The scalars and the starts and ends of collections. Nothing is constructed, so no tag has any effect.

    An alias may stand only for a short scalar, which keeps the content in proportion to the file.
    """
    scalars: dict[str | None, yaml.ScalarEvent] = {}
    depth = n_documents = 0
    try:
        for event in yaml.parse(text, LOADER):
            if isinstance(event, yaml.ScalarEvent):
                if event.anchor and len(event.value) <= LONGEST_ALIASED_TEXT:
                    scalars[event.anchor] = event
                yield event
            elif isinstance(event, yaml.CollectionStartEvent | yaml.CollectionEndEvent):
                depth += 1 if isinstance(event, yaml.CollectionStartEvent) else -1
                if depth > most_depth:
                    raise fault(
                        path, event, f"This is nested more than {most_depth:,} deep. Check the name of the file"
                    )
                yield event
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in scalars:
                    raise fault(path, event, "An alias may stand only for a single short value. Write this one out")
                yield scalars[event.anchor]
            elif isinstance(event, yaml.DocumentStartEvent):
                n_documents += 1
                if n_documents > 1:
                    raise fault(path, event, "A second YAML document starts here. Keep only one")
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise gf.GenoframeError(f"{path} is not valid YAML: {problem}. Mend it there.") from error


def fault(path: Path, event: Any, sentences: str) -> gf.GenoframeError:
    """The error for a fault at a YAML event, with the file and the line."""
    return gf.GenoframeError(f"{path}, line {event.start_mark.line + 1}: {sentences}.")
