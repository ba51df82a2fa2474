"""Writing a query's result into an answer. Code does it, so no model can miscopy a figure."""

import re
from collections.abc import Iterable, Sequence

from memory.llm.model import Json
from memory.text import ellipsise
from tools.answers.fixed_sentences import fixed_sentence
from tools.documents.table_queries import CitedResult

_CITATION_OR_WORD = re.compile(r"(\[[\d, ，]{1,100})\]|(?:(?!\[[\d, ，]{1,100}\])\S)++")
_MARKUP = re.compile(r"[\\\[<*`]|~~|\b_|\$[^\W\d]")
_QUOTED_CHARS = 80


def result_text(cited: CitedResult, question: str, most_rows: int) -> str:
    """Return the result as a lone value or a Markdown table, above its query and the notes on it."""
    result = cited.result
    rows = result.written_rows()[:most_rows]
    if result.is_empty:
        parts = [fixed_sentence("no_rows", question)]
    elif result.total == len(result.columns) == 1:
        parts = [_as_text(rows[0][0])]
    else:
        parts = ["\n".join(map(_table_line, [result.columns, ["---"] * len(result.columns), *rows]))]
    if rows and len(rows) < result.total:
        parts.append(fixed_sentence("more", question, count=result.total - len(rows)))
    marks = "".join(f" [{number}]" for number in range(1, len(cited.rows) + 1))
    remarks = _as_text(" ".join(notes(cited, question))) + marks
    return "\n\n".join(filter(None, [*parts, _code_block(cited.sql), remarks.strip()]))


def notes(cited: CitedResult, question: str) -> list[str]:
    """Return the sentences that say how the table was read, and how many rows matched."""
    result = cited.result
    said = [fixed_sentence("unit", question, column=column, unit=unit) for column, unit in result.units]
    said += [
        fixed_sentence("read_as", question, column=column, cell=cell, reading=reading)
        for column, cell, reading in result.assumed
    ]
    said += [
        fixed_sentence("no_value", question, column=column, cell=cell, count=count)
        for column, cell, count in result.missing
    ]
    said += [
        fixed_sentence("blanks", question, column=column, count=count) for column, count in result.blanks
    ]
    if result.tied:
        said.append(fixed_sentence("tied", question, count=result.tied))
    if result.currencies:
        said.append(fixed_sentence("currencies", question, currencies=", ".join(result.currencies)))
    if left_out := cited.left_out:
        last = ellipsise(left_out[-1].text, _QUOTED_CHARS)
        said.append(fixed_sentence("rows_left_out", question, count=len(left_out), row=last))
    if cited.alike:
        said.append(fixed_sentence("tables_alike", question, tables=cited.alike))
    if result.matched is not None:
        said.append(fixed_sentence("matching_rows", question, count=result.matched))
    return said


def missing_queries(text: str, citations: Iterable[Json]) -> list[str]:
    """Return a code block for each query that found one of the citations, and that the text does not show."""
    queries = dict.fromkeys(each["query"] for each in citations if "query" in each)
    return [_code_block(sql) for sql in queries if sql not in text]


def _code_block(sql: str) -> str:
    fence = _backticks_around(sql, 3)
    return f"{fence}sql\n{sql}\n{fence}"


def _table_line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(_as_text(cell).replace("|", r"\|") for cell in cells) + " |"


def _as_text(value: str) -> str:
    """Return Markdown that shows `value` as it is.

    A word with markup in it becomes code, since clients keep a backslash that could be part of a path.
    """
    return _CITATION_OR_WORD.sub(_shown_literally, value)


def _shown_literally(part: re.Match[str]) -> str:
    if part[1]:
        return rf"\{part[1]}\]"
    if not _MARKUP.search(word := part[0]):
        return word
    ticks, gap = _backticks_around(word, 1), " " * ("`" in word)
    return f"{ticks}{gap}{word}{gap}{ticks}"


def _backticks_around(code: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", code))])
