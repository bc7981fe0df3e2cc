from genoframe import Array

def argsort(values: Array, order: Array, scratch: Array) -> None: ...
def encode(ordered: Array, order: Array, codes: Array, ties: Array, first: int) -> int:
    """Give each value its rank or, if it is tied, a code from `first` on. Returns the number of `ties`: start, stop."""

def look_up(codes: Array, rows: Array, columns: Array, table: Array, out: Array) -> None: ...
