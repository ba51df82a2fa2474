"""Rewriting a query where SQL's own rules would give a result that a spreadsheet's user takes for wrong."""

import re
from collections.abc import Callable, Sequence

from tools.tables.columns import TEXT, Column
from tools.tables.syntax import MATCHING_FUNCTIONS, Node, arguments, columns_in, nodes, operands

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN")
_ON_TEXT = MATCHING_FUNCTIONS | {"substr", "substring", "left", "right", "split_part"}
_MIDPOINTS = ("median", "quantile_cont")
_TEMPORAL = ("DATE", "TIMESTAMP", "TIME")
_HOLE = "operand"


def rewrite(query: Node, columns: Sequence[Column], parse: Callable[[str], Node]) -> None:
    """Wrap operands of the query in place, so that it follows these rules. `parse` reads an expression.

    - An empty cell of text equals `''`, and so differs from any other text, where NULL would do neither.
    - A day stands for all of that day, not for its first instant.
    - A date can be matched and cut as text.
    - A median is not rounded to its column's decimals.
    """
    aliased = [node for node in nodes(query) if "class" in node and node["alias"]]
    # Under such a name, an operand may be of another type than the column.
    aliases = {
        each["alias"].lower() for each in aliased if each.get("column_names", [""])[-1] != each["alias"]
    }

    def named_by(operand: Node) -> list[Column]:
        name = columns_in(operand)[0] if operand["type"] == "COLUMN_REF" else None
        return [each for each in columns if each.name == name and name not in aliases]

    for node in list(nodes(query)):
        if node.get("function_name") in _MIDPOINTS:
            ordered = [each["expression"] for each in node["order_bys"]["orders"]]
            for operand in (ordered or arguments(node))[:1]:
                types = {each.type for each in columns if each.name in columns_in(operand)}
                if any(type.startswith("DECIMAL") for type in types):
                    _wrap(operand, parse(f"{_HOLE}::DOUBLE"))
        for operand in (compared := operands(node)):
            texts = [_literal(each) for each in compared if each is not operand]
            if (meant := named_by(operand)) and (form := _form(node, meant, texts)):
                _wrap(operand, parse(form))


def _form(node: Node, meant: Sequence[Column], texts: Sequence[str | None]) -> str | None:
    """Return what a column becomes in a comparison or call. `texts` are the other operands, if literal."""
    types, function = {each.type for each in meant}, node.get("function_name")
    if types <= {*_TEMPORAL} and function in _ON_TEXT:
        return f"{_HOLE}::TEXT"
    if types == {"TIMESTAMP"} and not function and all(_DAY.fullmatch(text or "") for text in texts):
        return f"{_HOLE}::DATE"
    is_match = (node["type"] in _EQUALITIES or function in MATCHING_FUNCTIONS) and None not in texts
    if types == {TEXT} and is_match and any(each.blanks for each in meant):
        return f"coalesce({_HOLE}, '')"
    return None


def _literal(operand: Node) -> str | None:
    """Return the text of a literal such as `'paid'` or `DATE '2024-01-31'`."""
    if operand["type"] == "OPERATOR_CAST" and operand["type_expr"]["type_name"].lower() == "date":
        operand = operand["child"]
    literal = operand.get("literal", {})
    return str(literal["text"]) if literal.get("kind") == "STRING" else None


def _wrap(operand: Node, template: Node) -> None:
    """Put the operand in the place of the template's column, and the result in the operand's place."""
    inner = dict(operand)
    filled = {"child": inner} if "child" in template else {"children": [inner, *template["children"][1:]]}
    operand.clear()
    operand.update(template | filled)
