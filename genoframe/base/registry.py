"""Finds components through the `genoframe` entry points, and imports each on first use."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from itertools import product
from pkgutil import resolve_name
from typing import Any

import pluggy

from .errors import GenoframeError, listing, suggest
from .hook import ask_plugin

LEARNING_KINDS = ("preprocessor", "enhancer", "selector", "classifier", "regressor", "coder", "predictor")
"""The kinds of component that are steps of a Pipeline."""
KINDS = (*LEARNING_KINDS, "reader", "recipe", "command", "assay", "outcome", "metric", "splitter", "section", "mapper")
"""Every kind of component, in the order in which they are listed."""

hookimpl = pluggy.HookimplMarker("genoframe")
"""The decorator that marks a plugin's `genoframe_components` function."""


@dataclass(frozen=True)
class Component:
    """A plugin's record of one thing that it offers. The code itself is imported only on first use.

    Parameters
    ----------
    kind : str
        For a step of a pipeline: "preprocessor", "enhancer", "selector", "classifier", "regressor", "coder" or
        "predictor". Otherwise "reader", "recipe", "command", "assay", "outcome", "metric", "splitter", "section" or
        "mapper".
    name : str
        Lower case with hyphens, or for a metric with underscores. The kinds of step share one set of names, and every
        other kind has its own. Stored models hold the name, so it must not change.
    summary : str
        One line, for `genoframe plugins`.
    path : str
        Where the code is, as "package.module:Object".
    citation : str, default=""
        A reference, which reports list when the component is used.
    suffixes : tuple of str, default=()
        For a reader: the endings of the file names that it takes, in lower case.
    starts : tuple of bytes or re.Pattern, default=()
        For a reader: how its files begin, which identifies them when the ending does not.
    compared_on : tuple of str, default=()
        For a recipe: the assays, such as "expression" or "genotypes", on which `compare` includes it when no recipe is
        named. Those two also stand for every assay of their kind.
    origin : str, default=""
        The distribution that offers it. The registry fills this in.
    default_on : tuple of str, default=()
        For a recipe: the assays on which it is the default. If several recipes claim an assay, the first registered
        wins. An assay that none claims gets the default of its kind.
    options : tuple of (str, str), default=()
        For an outcome: the name and the help text of each keyword that it takes from a run.
    column_options : tuple of str, default=()
        Those of the `options` that name a sample column and are also a field of the outcome. New samples may have such
        a column under another name.
    pattern : bytes, default=b""
        For a reader of text: a regular expression for the first lines of its files. It is tried when neither the ending
        nor `starts` has chosen a more specific reader than that of plain tables.

    Examples
    --------
    >>> record = gf.Component("classifier", "tree", "A decision tree", "sklearn.tree:DecisionTreeClassifier")
    >>> record.call(max_depth=2)
    DecisionTreeClassifier(max_depth=2)
    """

    kind: str
    name: str
    summary: str
    path: str
    citation: str = ""
    suffixes: tuple[str, ...] = ()
    starts: tuple[bytes | re.Pattern[bytes], ...] = ()
    compared_on: tuple[str, ...] = ()
    origin: str = ""
    default_on: tuple[str, ...] = ()
    options: tuple[tuple[str, str], ...] = ()
    column_options: tuple[str, ...] = ()
    pattern: bytes = b""

    def load(self) -> Any:
        """Import the component's code.

        Returns
        -------
        object
            The class, function or other object that `path` names.

        Raises
        ------
        GenoframeError
            If the import fails in any way.
        """
        try:
            return resolve_name(self.path)
        except (Exception, SystemExit) as error:
            raise GenoframeError(
                f"The {self.kind} '{self.name}' of {self.origin} cannot be imported from {self.path} "
                f"({type(error).__name__}: {error}). Reinstall or upgrade {self.origin}."
            ) from error

    def call(self, **parameters: Any) -> Any:
        """Import the component's class or function, and run it with keywords.

        Parameters
        ----------
        **parameters : dict
            Its keyword arguments.

        Returns
        -------
        object
            The new instance, or what the function returns.

        Raises
        ------
        GenoframeError
            If a keyword is unknown or a required one is lacking. The message lists the parameters.
        """
        code = self.load()
        try:
            inspect.signature(code).bind(**parameters)
        except TypeError as error:
            known = listing(inspect.signature(code).parameters, 30) or "none"
            raise GenoframeError(f"The {self.kind} '{self.name}': {error}. Its parameters: {known}.") from error
        return code(**parameters)


@dataclass(frozen=True)
class Failure:
    """A plugin, or one of its components, that could not be registered."""

    plugin: str
    origin: str
    reason: str

    def __str__(self) -> str:
        return f"The plugin '{self.plugin}' of {self.origin} {self.reason}."


def _key(kind: str, name: str) -> tuple[str, str]:
    """A component's key in the registry: the set of names that its kind belongs to, and its name."""
    # `create` takes a bare name, so the learning kinds share one set of names.
    return ("component" if kind in LEARNING_KINDS else kind, name)


class Registry:
    """The components that plugins offer, by kind and name.

    A new registry is empty. `Registry.discover` makes one of the installed plugins, and `current_registry` gives the
    one in use.

    Attributes
    ----------
    failures : list of Failure
        The plugins and components that could not be registered, each with its `plugin`, `origin` and `reason`. A faulty
        plugin affects no other.
    """

    def __init__(self) -> None:
        self._components: dict[tuple[str, str], Component] = {}
        self.failures: list[Failure] = []

    @classmethod
    def discover(cls) -> Registry:
        """Make a registry of every plugin in the entry-point group `genoframe`.

        Returns
        -------
        Registry
            A new registry. The built-in components come first, so that no plugin can take their names.
        """
        registry = cls()
        found = [(point.dist.name if point.dist else point.module, point) for point in entry_points(group="genoframe")]
        # Built-ins go first, so that no other distribution can take their names.
        for origin, point in sorted(found, key=lambda pair: (pair[0] != "genoframe", pair[0], pair[1].name)):
            registry._admit(point.load, point.name, origin)
        return registry

    def register(self, plugin: object, origin: str = "this program") -> None:
        """Add a plugin that is not installed as a distribution.

        Parameters
        ----------
        plugin : module or object
            Anything with a function `genoframe_components` that is marked with `hookimpl`.
        origin : str, default="this program"
            The name under which messages and stored models know the plugin.

        Raises
        ------
        GenoframeError
            If the plugin or one of its components is faulty. Its sound components are still registered.
        """
        before = len(self.failures)
        self._admit(lambda: plugin, getattr(plugin, "__name__", type(plugin).__name__), origin)
        if len(self.failures) > before:
            raise GenoframeError(" ".join(map(str, self.failures[before:])))

    def _admit(self, load: Callable[[], object], plugin: str, origin: str) -> None:
        """Load a plugin and register its sound components. Whatever goes wrong is added to `failures`."""
        try:
            records = ask_plugin(load())
        except GenoframeError as error:
            self.failures.append(Failure(plugin, origin, str(error)))
        except (Exception, SystemExit) as error:
            self.failures.append(Failure(plugin, origin, f"failed to load ({type(error).__name__}: {error})"))
        else:
            for record in records:
                if fault := self._fault(record):
                    self.failures.append(Failure(plugin, origin, fault))
                else:
                    self._components[_key(record.kind, record.name)] = replace(record, origin=origin)

    def _fault(self, record: object) -> str | None:
        """Why a record cannot be registered, in words that follow the plugin's name; or None if it can."""
        if not isinstance(record, Component):
            return f"returns a {type(record).__name__} where a genoframe.Component belongs"
        if not all(isinstance(text, str) for text in (record.name, record.summary, record.path, record.citation)):
            return f"gives '{record.name}' a name, summary, path or citation that is not text"
        if record.kind not in KINDS:
            return f"gives '{record.name}' the unknown kind '{record.kind}' (the kinds: {listing(KINDS, 20)})"
        # A metric's name is also a key of `metrics` and a column of tables.
        joiner, words = ("_", "underscores") if record.kind == "metric" else ("-", "hyphens")
        if not re.fullmatch(rf"[a-z0-9]+({joiner}[a-z0-9]+)*", record.name):
            return f"offers '{record.name}', but names are lower case with {words}"
        if holder := self._components.get(_key(record.kind, record.name)):
            return f"offers '{record.name}', a name that {holder.origin} already uses"
        return None

    def components(self, *kinds: str) -> list[Component]:
        """List the components.

        Parameters
        ----------
        *kinds : str
            The kinds to list, such as "recipe". With none, every kind is listed.

        Returns
        -------
        list of Component
            Sorted by kind, and then by name.
        """
        chosen = (record for record in self._components.values() if not kinds or record.kind in kinds)
        return sorted(chosen, key=lambda record: (KINDS.index(record.kind), record.name))

    def registered(self, kind: str) -> list[Component]:
        """List the components of one kind in the order of their registration.

        Parameters
        ----------
        kind : str
            The kind, such as "section".

        Returns
        -------
        list of Component
            The built-in ones come first.
        """
        return [record for record in self._components.values() if record.kind == kind]

    def get(self, name: str, kind: str = "component") -> Component:
        """Find a component by name.

        Parameters
        ----------
        name : str
            Its registered name.
        kind : str, default="component"
            Its kind, such as "recipe" or "reader". The default, like any kind of step, finds a step of any kind.

        Returns
        -------
        Component
            Its record. The code is not imported.

        Raises
        ------
        GenoframeError
            If there is none. The message suggests a name, and lists the plugins that failed to load.
        """
        family, _ = _key(kind, name)
        if record := self._components.get((family, name)):
            return record
        known = sorted(other for other_family, other in self._components if other_family == family)
        sentences = [f"There is no {family} named '{name}'.", suggest(name, known), *map(str, self.failures)]
        raise GenoframeError(" ".join(sentences))

    def default_recipe(self, kind: str, assay: str | None = None) -> str:
        """Find the recipe that runs when none is named.

        Parameters
        ----------
        kind : {"expression", "genotypes"}
            The kind of data.
        assay : str, optional
            Their assay.

        Returns
        -------
        str
            The name of the first registered recipe that has the assay in `default_on`, or else the kind.

        Raises
        ------
        GenoframeError
            If there is none.
        """
        for name, record in product((assay, kind), self.registered("recipe")):
            if name in record.default_on:
                return record.name
        raise GenoframeError(" ".join([f"No recipe is the default for {kind}. Name one.", *map(str, self.failures)]))

    def record_of(self, estimator: object) -> Component | None:
        """Find the record under which an object's class is registered.

        Parameters
        ----------
        estimator : object
            An instance of a learning component, an assay or an outcome.

        Returns
        -------
        Component or None
            None if its exact class is not registered. A subclass does not count.
        """
        cls = type(estimator)
        for record in self.components(*LEARNING_KINDS, "assay", "outcome"):
            # Comparing names first avoids importing every plugin.
            if re.split(r"[.:]", record.path)[-1] == cls.__name__:
                try:
                    if record.load() is cls:
                        return record
                except GenoframeError:
                    continue
        return None


_override: ContextVar[Registry | None] = ContextVar("genoframe_registry", default=None)
_installed = cache(Registry.discover)


def current_registry() -> Registry:
    """Get the registry in use.

    Returns
    -------
    Registry
        That of the enclosing `use_registry` block, or else that of the installed plugins, which are discovered once.

    Examples
    --------
    >>> gf.current_registry().get("lda").kind
    'classifier'
    """
    return _override.get() or _installed()


@contextmanager
def use_registry(registry: Registry) -> Iterator[Registry]:
    """Use another registry within a `with` block, in the current thread.

    Parameters
    ----------
    registry : Registry
        The registry in which names are to be looked up.

    Yields
    ------
    Registry
        The same registry.
    """
    token = _override.set(registry)
    try:
        yield registry
    finally:
        _override.reset(token)


def create(name: str, /, **parameters: Any) -> Any:
    """Make a learning component by its registered name, as a step for a `Pipeline`.

    The command `genoframe plugins` lists the names and their parameters.

    Parameters
    ----------
    name : str
        The component's name, such as "variance-filter" or "lda".
    **parameters : dict
        Parameters of its constructor.

    Returns
    -------
    estimator
        A new, unfitted scikit-learn estimator.

    Raises
    ------
    GenoframeError
        If the name or a parameter is unknown.

    Examples
    --------
    >>> step = gf.create("variance-filter", max_features=500)
    >>> step.max_features
    500
    >>> pipeline = gf.Pipeline([step, gf.create("lda")])
    """
    return current_registry().get(name).call(**parameters)
