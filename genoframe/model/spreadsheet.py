"""Computes a spreadsheet formula on arrays, so that what is published can be tried."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: np.divide,
    ast.Pow: np.float_power,
    ast.USub: operator.neg,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ABS": np.abs,
    "AND": lambda *parts: reduce(np.logical_and, parts),
    "ASIN": np.arcsin,
    "ASINH": np.arcsinh,
    "EXP": np.exp,
    "IF": np.where,
    "LN": np.log,
    "LOG": lambda value, base=10: np.log(value) / np.log(base),
    "LOG10": np.log10,
    "MAX": lambda *parts: reduce(np.maximum, parts),
    "OR": lambda *parts: reduce(np.logical_or, parts),
    "POWER": np.float_power,
    "SIGN": np.sign,
    "SQRT": np.sqrt,
}


class UnknownFormula(ValueError):
    """The formula has a function or a form that cannot be computed here."""


def compute(formula: str, names: Mapping[str, Any]) -> Any:
    """The formula's value, element by element. It is NaN where a spreadsheet would show an error."""

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return number
            case ast.Name(id=name) if name in names or name == "TRUE":
                return names.get(name, True)
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return OPERATORS[type(op)](value_of(operand))
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return OPERATORS[type(op)](value_of(left), value_of(right))
            case ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
                return OPERATORS[type(op)](value_of(left), value_of(right))
            case ast.Call(ast.Name(id=name), arguments) if name in FUNCTIONS:
                return FUNCTIONS[name](*map(value_of, arguments))
        raise UnknownFormula(f"'{ast.unparse(node)}' in the formula '{formula}' cannot be computed")

    try:
        tree = ast.parse(re.sub(r"(?<![<>])=", "==", formula).replace("^", "**"), mode="eval")
    except SyntaxError:
        raise UnknownFormula(f"'{formula}' is no spreadsheet formula") from None
    with np.errstate(all="ignore"):
        return value_of(tree.body)
