"""Nimbus's config.yml: an `input` and a `forest` section. Values are read as written, so `no` can name a class.

A configuration may have a million characters, and a YAML alias may refer only to a single value.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

import genoframe as gf

from .reading import read_text, yaml_events

KEYS = {
    "input": ("training", "testing", "forest", "classes"),
    "forest": ("forest_size", "SNP_sample_size_mtry", "SNP_total_count", "node_min_size", "var_importances"),
}
EMPTY = ("", "~", "null")
SWITCHES = dict.fromkeys(("yes", "true", "on", "1"), True) | dict.fromkeys(("no", "false", "off", "0"), False)
FOREST_FILE = "random_forest.yml"


@dataclass(frozen=True)
class Config:
    """The settings of config.yml, with the files' paths joined to its folder and the defaults filled in."""

    path: Path
    training: Path | None
    testing: Path | None
    forest: Path | None
    classes: list[str]
    """Empty for regression."""
    n_trees: int
    mtry: int | None
    n_snps: int | None
    node_min_size: int
    importances: bool
    notes: list[str]


def read_config(given: Path | None) -> Config:
    """Read the file, or config.yml if there is one."""
    path = given or Path("config.yml")
    values, notes = _settings(path) if given or path.exists() else ({}, [])
    training, testing, forest = _files(path, values)
    switch = _text(path, values, "forest.var_importances") or "yes"
    if switch.lower() not in SWITCHES:
        raise gf.GenoframeError(f"{path}: forest.var_importances is '{switch}'. Write yes or no.")
    return Config(
        path,
        training,
        testing,
        forest,
        _classes(path, values.get("input.classes", [])),
        n_trees=_count(path, values, "forest.forest_size") or 300,
        mtry=_count(path, values, "forest.SNP_sample_size_mtry"),
        n_snps=_count(path, values, "forest.SNP_total_count"),
        node_min_size=_count(path, values, "forest.node_min_size") or 5,
        importances=SWITCHES[switch.lower()],
        notes=notes,
    )


def _settings(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The values by "section.key", and a note for each key that means nothing."""
    text = read_text(path, 1_000_000)
    # This pass refuses deep nesting and large aliases before the loader can build them.
    for _ in yaml_events(text, path, most_depth=20):
        pass
    try:
        document = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise gf.GenoframeError(f"{path} is not valid YAML: {' '.join(str(error).split())}. Mend it there.") from error
    values, notes = {}, []
    for name, section in _mapping(path, document, "the file").items():
        if name not in KEYS:
            notes.append(f"{path}: the section '{name}' is ignored. {gf.suggest(name, KEYS)}")
            continue
        for key, value in _mapping(path, section, f"'{name}'").items():
            if key not in KEYS[name]:
                notes.append(f"{path}: {name}.{key} is ignored. {gf.suggest(key, KEYS[name])}")
            elif value not in EMPTY:
                values[f"{name}.{key}"] = value
    return values, notes


def _mapping(path: Path, value: Any, what: str) -> dict[str, Any]:
    """The file or one of its sections, as `what` says, checked to be a mapping. An empty one gives {}."""
    if value is None or value in EMPTY:
        return {}
    if not isinstance(value, dict):
        raise gf.GenoframeError(f"{path}: {what} must hold lines of the form 'key: value'. See the manual's example.")
    return value


def _text(path: Path, values: dict[str, Any], key: str) -> str | None:
    """The setting `key`, checked to be a single value, or None if it is not set."""
    value = values.get(key)
    if value is not None and not (isinstance(value, str) and "\0" not in value):
        raise gf.GenoframeError(f"{path}: {key} is not a single value. Write it as '{key.split('.')[1]}: value'.")
    return value


def _count(path: Path, values: dict[str, Any], key: str) -> int | None:
    """The setting `key` as a positive whole number, or None if it is not set."""
    if (text := _text(path, values, key)) is None:
        return None
    digits = text.replace("_", "").removesuffix(".0")
    if not (digits.isdecimal() and len(digits) < 10 and int(digits) > 0):
        raise gf.GenoframeError(f"{path}: {key} is '{text}'. Give a whole number of at least 1.")
    return int(digits)


def _classes(path: Path, labels: Any) -> list[str]:
    """The labels of input.classes, checked to be distinct single words."""
    if not (isinstance(labels, list) and all(isinstance(label, str) and len(label.split()) == 1 for label in labels)):
        raise gf.GenoframeError(f"{path}: input.classes must be a list of labels without blanks, such as [0, 1].")
    classes = [label.strip() for label in labels]
    if repeated := [label for label, count in Counter(classes).items() if count > 1]:
        raise gf.GenoframeError(f"{path}: input.classes repeats {gf.listing(repeated)}. Name each class once.")
    return classes


def _files(path: Path, values: dict[str, Any]) -> tuple[Path | None, Path | None, Path | None]:
    """The training, testing and forest files: those named, or if none is, those with the customary names."""

    def if_present(name: str) -> Path | None:
        return path.parent / name if (path.parent / name).exists() else None

    names = [_text(path, values, f"input.{key}") for key in ("training", "testing", "forest")]
    if any(names):
        training, testing, forest = (path.parent / name if name else None for name in names)
    else:
        training, testing, forest = map(if_present, ("training.data", "testing.data", "forest.yml"))
    if not training and not testing:
        raise gf.GenoframeError(
            f"There is nothing to do. Name input.training or input.testing in {path}, "
            "or put training.data or testing.data in its folder."
        )
    if not training and not forest:
        forest = if_present(FOREST_FILE)
    if not training and not forest:
        raise gf.GenoframeError(f"There is no forest to predict with. Name input.training or input.forest in {path}.")
    if not testing:
        forest = None  # A stored forest serves only to predict.
    return training, testing, forest
