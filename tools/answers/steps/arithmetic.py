"""Arithmetic that a model asks for and code does."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal, DecimalException

_MAX_CHARS = 200
_OPERATORS: dict[type[ast.operator], Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_REFERENCE = re.compile(r"#(\d+)")


def calculate(expression: str, values: Mapping[int, Decimal]) -> str | None:
    """Fill in and evaluate an expression, so that "#1 - #2" becomes "12 - 5 = 7".

    Returns None for anything but + - * / over known values.
    """
    references = [int(number) for number in _REFERENCE.findall(expression[:_MAX_CHARS])]
    if len(expression) > _MAX_CHARS or not references or not all(each in values for each in references):
        return None
    filled = _REFERENCE.sub(lambda match: _plain(values[int(match[1])]), expression.strip())
    try:
        return f"{filled} = {_plain(round(_evaluate(ast.parse(filled, mode='eval').body), 4))}"
    except (SyntaxError, ValueError, DecimalException):
        return None


def _evaluate(node: ast.expr) -> Decimal:
    match node:
        case ast.Constant(value=int() | float() as number):
            return Decimal(str(number))
        case ast.UnaryOp(op=ast.USub()):
            return -_evaluate(node.operand)
        case ast.BinOp() if type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)](_evaluate(node.left), _evaluate(node.right))
    raise ValueError("Not arithmetic.")


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}"
