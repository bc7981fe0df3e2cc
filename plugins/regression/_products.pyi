from genoframe import Array

GROUP: int
WORD: int
IS_AVAILABLE: bool

def add_products(a: Array, b: Array, a_offsets: Array, b_offsets: Array, out: Array) -> None: ...
