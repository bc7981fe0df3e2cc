"""Fitted attributes that are worked out only if they are wanted."""

from collections.abc import Callable
from typing import Any

from .protocols import Saveable
from .threads import one_blas_thread


class Deferring(Saveable):
    """A `Saveable` mixin for fitted attributes that are computed only when they are first needed.

    It suits costly results that validation never asks for, such as reliabilities.
    """

    def defer(self, name: str, make: Callable[[], Any]) -> None:
        """Put off computing an attribute until it is read, or until the component is saved or pickled.

        Parameters
        ----------
        name : str
            The attribute, such as "reliabilities_". Any present value is dropped, and one that is set later wins.
        make : callable
            A function of no arguments that computes it. It runs with one BLAS thread.
        """
        vars(self).pop(name, None)
        vars(self)["_deferred"] = vars(self).get("_deferred", {}) | {name: make}

    def __getattr__(self, name: str) -> Any:
        make = vars(self).get("_deferred", {}).get(name)
        if make is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        with one_blas_thread():
            return vars(self).setdefault(name, make())

    def _settle(self, private_too: bool) -> None:
        """Compute the deferred attributes now: the public ones, and with `private_too` all."""
        for name in vars(self).get("_deferred", ()):
            if private_too or not name.startswith("_"):
                getattr(self, name)

    def get_state(self) -> dict[str, Any]:
        self._settle(private_too=False)
        return dict(sorted(super().get_state().items()))

    def __getstate__(self) -> Any:
        self._settle(private_too=True)
        vars(self).pop("_deferred", None)
        return super().__getstate__()
