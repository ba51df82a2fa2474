"""The CSV and TSV reader. Each record becomes one line, whatever the delimiter and the quoting were."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from memory.errors import InvalidInput
from tools.document import Content
from tools.readers import limits
from tools.readers.decoding import decode
from tools.readers.headings.outline import on_one_line
from tools.readers.writer import row_text
from tools.tables.headers import has_figures

_DELIMITERS = "\t;,|"
_DECLARED = re.compile(r'"?sep=([^"\n])"?\n')
_DECIMAL_COMMA_COLUMN = re.compile(r"[^\n,]++(?:\n++[^\w\n,]*+[\d. ]++(?:,[\d.]++)*+[^\w\n,]*+)++")
_SAMPLE_CHARS = 100_000
_SAMPLE_ROWS = 200
_reader = partial(csv.reader, skipinitialspace=True)


def read(data: bytes) -> Content:
    text = decode(data)
    csv.field_size_limit(limits.TEXT_CHARS)
    if declared := _DECLARED.match(text):
        text, delimiter = text[declared.end() - 1 :], declared[1]  # Lines keep their numbers.
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _regularity(text[:_SAMPLE_CHARS], each))
    return Content("\n".join(_lines(_records(text, delimiter))))


def _lines(records: Iterable[list[str]]) -> Iterator[str]:
    """Yield a line for each record. Empty rows are dropped, except between figures and a new header."""
    above: list[str] = []
    follows_a_gap = False
    for record in records:
        if not any(cells := [on_one_line(cell) for cell in record]):
            follows_a_gap = True
            continue
        if follows_a_gap and has_figures(above) and not has_figures(cells):
            yield ""
        yield row_text(cells)
        above, follows_a_gap = cells, False


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    """Yield the records, and raise `InvalidInput` if a stray quote runs across lines.

    Within a line it is forgiven. Across lines it would turn many records into one.
    """
    lines, first = io.StringIO(text).readlines(), 0
    reader = _reader(lines, delimiter=delimiter)
    for record in reader:
        if reader.line_num > first + 1:
            try:
                next(_reader(lines[first : reader.line_num], delimiter=delimiter, strict=True))
            except csv.Error:
                raise InvalidInput(
                    f'Line {first + 1} opens a quote (") that does not close at the end of a field.',
                    code="damaged_document",
                ) from None
        first = reader.line_num
        yield record


def _non_empty(records: Iterable[list[str]]) -> Iterator[list[str]]:
    return (record for record in records if any(map(str.strip, record)))


def _regularity(sample: str, delimiter: str) -> int:
    """Count the records that have the usual number of fields when split at `delimiter`.

    `csv.Sniffer` is not used because prose and title rows mislead it.
    """
    records = _non_empty(_reader(io.StringIO(sample), delimiter=delimiter))
    widths = Counter(map(len, islice(records, _SAMPLE_ROWS)))
    usual = max(widths, key=widths.__getitem__, default=1)
    # In a single column of decimal commas, the header is not split, and every other record is.
    if delimiter == "," and _DECIMAL_COMMA_COLUMN.fullmatch(sample[: sample.rfind("\n")].strip()):
        return -1
    return widths[usual] if usual > 1 else 0
