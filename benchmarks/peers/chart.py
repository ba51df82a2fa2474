"""Draw a row of bar charts as SVG, with the first system highlighted."""

from html import escape

_NAMES, _PANEL, _BAR, _ROW, _TOP = 100, 230, 170, 26, 44


def bar_chart(rows, titles):
    """Return the SVG. `titles` maps each column of `rows` that gets a panel to its heading."""
    width, height = _NAMES + _PANEL * len(titles), _TOP + _ROW * len(rows) + 26
    shapes = [_text(12, _TOP + _ROW * at + 14, row["System"]) for at, row in enumerate(rows)]
    for panel, (column, title) in enumerate(titles.items()):
        left, longest = _NAMES + _PANEL * panel, max(row[column] for row in rows)
        shapes.append(_text(left, 28, title, 'font-weight="600"'))
        for at, row in enumerate(rows):
            top, length = _TOP + _ROW * at, max(round(_BAR * row[column] / longest), 1)
            colour = "#a8b0bb" if at else "#2563eb"
            shapes.append(f'<rect x="{left}" y="{top}" width="{length}" height="18" rx="2" fill="{colour}"/>')
            shapes.append(_text(left + length + 6, top + 14, f"{row[column]:.3g}"))
    shapes.append(
        _text(_NAMES, height - 10, "Shorter is better. LangChain recalls nothing.", 'fill="#59636e"')
    )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
            'font-family="sans-serif" font-size="13" fill="#1f2328">',
            f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _text(x, y, words, style=""):
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'
