"""The line of text that shows a citation to a person, in the terminal or in Slack.

The terminal chat imports this at its start, so it must load no library.
"""

from collections.abc import Callable, Mapping
from typing import Any

from memory.text import ellipsise

_NAME_CHARS = 80
_QUOTE_CHARS = 160


def citation_label(
    citation: Mapping[str, Any],
    *,
    with_quote: bool = True,
    escape: Callable[[str], str] = str,
    link: Callable[[str, str], str] = "{} <{}>".format,
) -> str:
    """Return a line such as `[2] terms.pdf, Fees, page 3: “Pay now.”`, without the parts that are unknown.

    `escape` is applied to each part that comes from the document, after it has been shortened. `link` joins
    the document's name and its URL.
    """
    title = citation.get("title")
    # People know their own files by name, and two drafts share a title.
    filename = None if title and citation.get("library") else citation["filename"]
    names = dict.fromkeys((filename, title, citation.get("section")))
    place = [escape(ellipsise(name, _NAME_CHARS)) for name in names if name]
    if url := citation.get("url"):
        place[0] = link(place[0], url)
    if page := citation.get("page"):
        place.append(f"page {page}")
    mark = f"[{citation['number']}] " if citation["number"] else ""
    quote = f": “{escape(ellipsise(citation['quote'], _QUOTE_CHARS))}”" if with_quote else ""
    return f"{mark}{', '.join(place)}{quote}"
