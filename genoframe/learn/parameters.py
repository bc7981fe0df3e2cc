"""Names for the steps of a Pipeline, by which `get_params` and `set_params` reach them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..base.registry import current_registry


def by_name(estimators: Iterable[Any]) -> dict[str, list[Any]]:
    """A registered name, or a class in lower case, stands for all its instances; `name-2` for the second alone."""
    found = defaultdict(list)
    for estimator in estimators:
        record = current_registry().record_of(estimator)
        found[record.name if record else type(estimator).__name__.lower()].append(estimator)
    singly = {
        f"{name}-{number}": [estimator]
        for name, same in found.items()
        if len(same) > 1
        for number, estimator in enumerate(same, 1)
    }
    return found | singly
