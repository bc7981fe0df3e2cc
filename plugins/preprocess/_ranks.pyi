from genoframe import Array

def argsort(values: Array, order: Array, scratch: Array) -> None: ...
def encode(ordered: Array, order: Array, codes: Array, ties: Array, first: int) -> int:
    """Give each value its rank or, if it is tied, a code from `first` on. Returns the number of `ties`: start, stop."""

def add_rows(values: Array, rows: Array, sums: Array) -> None: ...
def add_moments(codes: Array, rows: Array, table: Array, moments: Array) -> None:
    """`moments` has rows for the origins, the sums of deviations from those and of their squares, and the bounds."""

def map_incomplete(codes: Array, known: Array, ties: Array, owners: Array, reference: Array, out: Array) -> None:
    """Map one sample onto the part of the reference that its `known` features own. `owners` are not checked."""

def look_up(codes: Array, rows: Array, columns: Array, table: Array, out: Array) -> None: ...
