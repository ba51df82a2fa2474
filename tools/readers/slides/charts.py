"""A chart as its titles and a table of its data, from the copy of the data that the chart keeps."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from tools.readers.body.content import one_line_text
from tools.readers.body.grid import SpanningCell, placed
from tools.readers.body.parts import Part
from tools.readers.slides.text import paragraphs, plain_paragraph
from tools.readers.workbook.number_formats import number_text

_Points = dict[int, str]


def chart_parts(chart: Any) -> Iterator[Part]:
    """Yield a line with the titles of the chart and its axes, and a table for each set of categories."""
    titles = (one_line_text(paragraphs(each)) or each.findtext(".//{*}v") for each in chart.iter("{*}title"))
    named = "; ".join(filter(None, titles))
    yield plain_paragraph(f"Chart: {named}" if named else "Chart:")
    for labels, group in groupby(_series(chart), key=lambda series: series[0]):
        columns = [("Category", labels), *((name, values) for _, name, values in group)]
        indexes = sorted({index for _, points in columns for index in points})
        rows = [
            [name for name, _ in columns],
            *([points.get(at, "") for _, points in columns] for at in indexes),
        ]
        yield placed(
            ([SpanningCell([plain_paragraph(text)], 1, 1) for text in row], row is rows[0]) for row in rows
        )


def _series(chart: Any) -> Iterator[tuple[_Points, str, _Points]]:
    """Yield the categories, the name and the values of each series."""
    for series in chart.iter("{*}ser"):
        name = series.findtext("{*}tx//{*}v") or "Value"
        labels = _points(series, "{*}cat", "{*}xVal")
        yield labels, name, _points(series, "{*}val", "{*}yVal")
        if sizes := _points(series, "{*}bubbleSize"):
            yield labels, f"{name} size", sizes
    # The newer kinds, such as waterfalls, keep their data apart from their series.
    for series, data in zip(chart.iter("{*}series"), chart.iter("{*}data"), strict=False):
        yield (
            _points(data, "{*}strDim"),
            series.findtext("{*}tx//{*}v") or "Value",
            _points(data, "{*}numDim"),
        )


def _points(series: Any, *tags: str) -> _Points:
    """Return the text of each point by its index. A category starts with those that it is a part of."""
    source = next(series.iterchildren(*tags), None)
    if source is None:
        return {}
    points, *outer = (_level(each) for each in list(source.iter("{*}lvl")) or [source])
    for level in outer:
        label = ""
        for index in sorted(points):
            label = level.get(index, label)
            points[index] = f"{label} {points[index]}"
    return points


def _level(source: Any) -> _Points:
    code = source.findtext(".//{*}formatCode", source.get("formatCode"))
    points = {}
    for point in source.iter("{*}pt"):
        text = point.findtext("{*}v", point.text) or ""
        if code is not None:
            with suppress(ValueError):  # An error such as #N/A stays as it is.
                text = number_text(float(text), code)
        points[int(point.attrib["idx"])] = text
    return points
