"""What the core asks of the measurements, however they are stored."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

from ..base.arrays import Array


class Matrix(ABC):
    """Samples by features. A subset is a view: nothing is read or copied until its values are asked for."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of features."""

    @property
    @abstractmethod
    def holds_calls(self) -> bool:
        """Whether values come as int8 calls, not as floats. Variants may also come as floats: their dosages."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The size of `to_array()`."""

    @abstractmethod
    def take(self, rows: Array | slice = slice(None), columns: Array | slice = slice(None)) -> Self:
        """A view of these rows and columns, in this order."""

    @abstractmethod
    def to_array(self) -> Array:
        """The values, as a new C-ordered array."""

    @abstractmethod
    def blocks(self) -> Iterator[tuple[slice, slice, Array]]:
        """Rows, columns and their values, in parts that are small and that follow the storage. Do not write to them."""
