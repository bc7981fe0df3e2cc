"""The fixture that pytest finds wherever genoframe is installed."""

from collections.abc import Iterator

import pytest

from .base.registry import Registry, use_registry


@pytest.fixture
def genoframe_registry() -> Iterator[Registry]:
    """The installed plugins, in a registry that lasts for one test. Add others with its `register`."""
    with use_registry(Registry.discover()) as registry:
        yield registry
