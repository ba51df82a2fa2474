"""CSV and its kin. Each record becomes one line, whatever the delimiter and the quoting were."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from tools.document import Content
from tools.readers import limits
from tools.readers.decoding import decode
from tools.readers.writer import row_text

_DELIMITERS = "\t;,|"
_DECLARED = re.compile(r'"?sep=([^"\n])"?\n')
_SAMPLE_CHARS = 100_000
_SAMPLE_ROWS = 200


def read(data: bytes) -> Content:
    text = decode(data)
    csv.field_size_limit(limits.TEXT_CHARS)
    if declared := _DECLARED.match(text):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _regularity(text[:_SAMPLE_CHARS], each))
    return Content("\n".join(map(row_text, _records(text, delimiter))))


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    records = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return (record for record in records if any(map(str.strip, record)))


def _regularity(sample: str, delimiter: str) -> int:
    """How many records have the usual number of fields. `csv.Sniffer` is misled by prose and by titles."""
    widths = Counter(len(record) for record in islice(_records(sample, delimiter), _SAMPLE_ROWS))
    usual = max(widths, key=widths.__getitem__, default=1)
    return widths[usual] if usual > 1 else 0
