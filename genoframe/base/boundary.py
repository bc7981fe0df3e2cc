"""Checks on what a plugin returns. Each error names the plugin, the method and what it should have given."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from .arrays import Array, is_matrix
from .errors import GenoframeError
from .outputs import Output
from .registry import current_registry


class PluginFault(GenoframeError):
    """A component broke its protocol. Unlike a refusal of the data, this is never passed over."""


def name_of(component: object) -> str:
    """A registered component with its distribution, or else its class."""
    record = current_registry().record_of(component)
    return f"'{record.name}' of {record.origin}" if record else type(component).__name__


def _described(value: object) -> str:
    """Words for a returned value in an error: an array's shape and type, or anything else's class."""
    if isinstance(value, np.ndarray):
        return f"the shape {value.shape} and the type {value.dtype}"
    return "None" if value is None else f"a {type(value).__name__}"


def wrong_return(component: object, method: str, given: object, wanted: str) -> GenoframeError:
    """The error for a method's result. `given` is the result, or words for what is wrong with it."""
    found = given if isinstance(given, str) else _described(given)
    return PluginFault(f"The component {name_of(component)} returned {found} from {method}; it must give {wanted}.")


def returned_numbers(
    component: object, method: str, given: Any, shape: tuple[int | None, ...], wanted: str, *, finite: bool = True
) -> Array:
    """Check that a component's method returned numbers of the right shape.

    Parameters
    ----------
    component : object
        The step or other component, which an error names.
    method : str
        The name of its method.
    given : object
        What the method returned.
    shape : tuple of (int or None)
        The shape that it must have, in which None stands for any length.
    wanted : str
        The words that follow "it must give" in an error, such as "a column per trait".
    finite : bool, default=True
        Whether to refuse missing and infinite values.

    Returns
    -------
    ndarray
        The result as an array. If `finite` is False, a `Matrix` is left as it is.

    Raises
    ------
    GenoframeError
        If the result is anything else.
    """
    try:
        array: Any = given if is_matrix(given) and not finite else np.asarray(given)
        if array.ndim and array.dtype.hasobject:
            array = array.astype(float)
    except (TypeError, ValueError):
        raise wrong_return(component, method, given, wanted) from None
    fits = array.ndim == len(shape) and all(size in (None, own) for size, own in zip(shape, array.shape, strict=True))
    if not fits or array.dtype.kind not in "biuf":
        raise wrong_return(component, method, array if array.ndim else given, wanted)
    if finite and not np.isfinite(array).all():
        raise wrong_return(component, method, "missing or infinite values", wanted)
    return cast("Array", array)


def returned_outputs(component: object, method: str, given: Any) -> list[Output]:
    """A method's result as a list of notes, tables, files and figures."""
    outputs: list[Any] = list(given) if isinstance(given, Iterable) else [None]
    for output in outputs:
        if not isinstance(output, Output):
            raise wrong_return(component, method, _described(output), "a gf.Note, gf.Table, gf.File or gf.Figure each")
    return outputs
