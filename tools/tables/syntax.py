"""Reading a query's syntax tree, in the JSON form that DuckDB gives it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tools.tables.names import identifier

Node = dict[str, Any]

_LIKE = {"~~", "~~*", "!~~", "!~~*", "~~~", "like_escape", "ilike_escape"}
MATCHING_FUNCTIONS = _LIKE | {"contains", "instr", "strpos", "position", "regexp_matches", "starts_with"}
_TEXT_FUNCTIONS = MATCHING_FUNCTIONS | {"count", "lower", "upper", "length", "string_agg"}
_TEXT_OPERATORS = frozenset(
    [
        "COMPARE_EQUAL",
        "COMPARE_NOTEQUAL",
        "COMPARE_IN",
        "COMPARE_NOT_IN",
        "OPERATOR_IS_NULL",
        "OPERATOR_IS_NOT_NULL",
    ]
)


def nodes(tree: Any) -> Iterator[Node]:
    """Yield every object in a tree, outermost first."""
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(child)


def of_type(tree: Any, type: str) -> list[Node]:
    return [node for node in nodes(tree) if node.get("type") == type]


def arguments(call: Node) -> list[Node]:
    return [each["expression"] for each in call.get("arguments", ())]


def operands(node: Node) -> list[Node]:
    """Return what a comparison compares, or the arguments of a call. Any other node has none."""
    if not str(node.get("type")).startswith(("COMPARE_", "OPERATOR_IS_")):
        return arguments(node)
    sides = [node[side] for side in ("left", "right", "input", "lower", "upper") if side in node]
    return sides or list(node["children"])


def resolve_names(query: Node, tables: Mapping[str, str], columns: Mapping[str, str]) -> None:
    """Replace other spellings, such as `"Order ID"` and `"orders.csv"`, by the names that the engine knows.

    `tables` maps each name that a table goes by to its main one, and `columns` does so in lower case.
    """

    def column(name: str) -> str:
        return columns.get(name.lower()) or columns.get(identifier(name), name)

    temporary = temporary_tables(query)
    for node in nodes(query):
        if node.get("type") == "BASE_TABLE" and node["table_name"].lower() not in temporary:
            path = node["qualified_name"]["path"]
            if name := tables.get(identifier("_".join(path))):
                node["alias"] = node["alias"] or (path[0] if path[0].lower() != name else "")
                node |= {"table_name": name, "schema_name": "", "qualified_name": {"path": [name]}}
        elif "class" in node:
            node["alias"] = column(node["alias"])
        if "column_names" in node:
            node["column_names"][-1] = column(node["column_names"][-1])
        if "using_columns" in node:
            node["using_columns"] = list(map(column, node["using_columns"]))


def temporary_tables(query: Node) -> set[str]:
    """Return the names that a query defines with `WITH`."""
    return {entry["key"].lower() for node in nodes(query) for entry in node.get("cte_map", {}).get("map", ())}


def columns_in(tree: Any) -> list[str]:
    """Return the column that each reference in a tree names."""
    return [_column(node) for node in of_type(tree, "COLUMN_REF")]


def column_uses(query: Node, columns: Collection[str]) -> tuple[set[str], set[str]]:
    """Return the columns that a query does more with than show, and those of them that it computes with.

    To match, group or count a column is not to compute with it.
    """
    shown = [each for each in query.get("select_list", ()) if each["type"] in ("COLUMN_REF", "STAR")]
    sorted_by = [each["expression"] for node in of_type(query, "ORDER_MODIFIER") for each in node["orders"]]
    aliases = {each["alias"].lower() for each in shown}
    # A sort by position or by alias does not name its column.
    if any(each["class"] in ("CONSTANT", "STAR") or aliases & {*columns_in(each)} for each in sorted_by):
        if any(each["type"] == "STAR" for each in shown):
            return set(columns), set(columns)
        shown = []
    if any(each["columns"] for each in of_type(query, "STAR") if each not in sorted_by):
        return set(columns), set(columns)
    only_shown = set(map(id, shown))
    as_text = {id(operand) for node in nodes(query) for operand in _text_operands(node)}
    used = [node for node in of_type(query, "COLUMN_REF") if id(node) not in only_shown]
    joined = {name.lower() for node in nodes(query) for name in node.get("using_columns", ())}
    return {*map(_column, used), *joined}, {_column(node) for node in used if id(node) not in as_text}


def searched_columns(query: Node) -> set[str]:
    """Return the columns in which a query looks for a pattern."""
    calls = [node for node in of_type(query, "FUNCTION") if node["function_name"] in MATCHING_FUNCTIONS]
    return set(columns_in(calls))


def sort_keys(query: Node) -> list[Node]:
    """Return what a SELECT sorts by, with each position and alias replaced by what it stands for."""
    selected = query.get("select_list", [])
    by_alias = {each["alias"].lower(): each for each in selected}
    keys = []
    for order in (
        each for node in of_type(query["modifiers"], "ORDER_MODIFIER")[:1] for each in node["orders"]
    ):
        key = order["expression"]
        if position := whole_number(key):
            key = selected[position - 1] if selected and not of_type(selected[:position], "STAR") else None
        elif len(key.get("column_names", ())) == 1:
            key = by_alias.get(_column(key), key)
        if not (selected and key) or key["type"] == "STAR":
            return []
        keys.append(key | {"alias": ""})
    return keys


def whole_number(node: Node | None) -> int | None:
    literal = (node or {}).get("literal", {})
    return int(literal["text"]) if literal.get("kind") == "INTEGER" else None


def _column(reference: Node) -> str:
    return str(reference["column_names"][-1]).lower()


def _text_operands(node: Node) -> list[Node]:
    if node.get("function_name") in _TEXT_FUNCTIONS or str(node.get("type")) in _TEXT_OPERATORS:
        return operands(node)
    return list(node.get("group_expressions", ()))
