"""Converting Slack's markup to plain text, and preparing Markdown for Slack."""

import re
import string
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from memory.llm.model import Json
from memory.text import ellipsise
from tools.answers.citation_labels import citation_label

# chat.update takes 4,000 characters. The rest is room for closing a code block.
PAGE_CHARS = 3900
_FENCE_CHARS = 40
_SOURCES_SHOWN = 10

MENTION = re.compile(r"<@([A-Z0-9]{2,30})(?:\|[^<>]*)?>")
_TOKEN = re.compile(r"<([^<>|@][^<>|]*)(?:\|([^<>]*))?>")
# HTML in a code block is spared, as Slack may show an entity there as it is written.
_OPENS_MENTION = re.compile(r"<(?=\\?(?:[@#]|!(?!--|doctype|\[CDATA)))", re.IGNORECASE)
_BARE_BROADCAST = re.compile(r"(?<![a-z0-9])@(?=(?:channel|here|everyone|group)(?![a-z0-9]))", re.IGNORECASE)
_FENCE = re.compile(r"^ *(`{3,}+|~{3,}+)([^`\n]*)$", re.MULTILINE)
_MARKDOWN_SIGN = re.compile(r"[\\`*_~\[\]]")
_SAFE_IN_LINKS = "%/:?#&=+,;!$'"
_WORD_CHARACTERS = string.ascii_letters + string.digits + string.punctuation


def to_plain(text: str) -> str:
    """Convert Slack's markup to the text that its writer saw. Mentions of people stay as `<@ID>`."""
    return _TOKEN.sub(_as_shown, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def name_people(text: str, names: Mapping[str, str]) -> str:
    """Replace each `<@ID>` with `@name`, or with `@ID` if the name is not given."""
    return MENTION.sub(lambda mention: "@" + names.get(mention[1], mention[1]), text)


def disable_mentions(markdown: str) -> str:
    """Change Markdown so that it reads the same but cannot notify anybody."""
    return _BARE_BROADCAST.sub("@\u2060", _OPENS_MENTION.sub("&lt;", markdown))


def without_last_word(draft: str) -> str:
    """Drop the last word of an unfinished reply, which the next piece could yet turn into a mention."""
    return draft.rstrip(_WORD_CHARACTERS)


def literal_markdown(text: str, max_chars: int) -> str:
    """Turn text into one short line of Markdown, with no formatting of its own."""
    return _escape_markdown(ellipsise(text, max_chars))


def escape(text: str) -> str:
    """Escape text for a notice's `text` field, which Slack reads as its own markup and not as Markdown."""
    return disable_mentions(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def with_sources(reply: str, sources: Sequence[Json]) -> str:
    """Append a list of the document passages that the reply rests on, if there are any."""
    cited = [each for each in sources if each["kind"] == "document" and each.get("matched", True)]
    if not cited:
        return reply
    lines = [
        f"- {citation_label(source, escape=_escape_markdown, link=_link)}"
        for source in cited[:_SOURCES_SHOWN]
    ]
    if len(cited) > _SOURCES_SHOWN:
        lines.append(f"- and {len(cited) - _SOURCES_SHOWN} more")
    return "\n".join([reply + _closing_fence(_open_fence(reply)), "", "**Sources**", *lines])


def paginate(markdown: str) -> list[str]:
    """Split Markdown into messages that are short enough for Slack and notify nobody.

    A code block that is cut goes on in the next message.
    """
    text, pages, start, reopened = disable_mentions(markdown), [], 0, ""
    while len(reopened) + len(text) - start > PAGE_CHARS:
        end = _page_end(text, start, start + PAGE_CHARS - len(reopened))
        page = reopened + text[start:end]
        fence = _open_fence(page)
        pages.append(page.removesuffix("\n") + _closing_fence(fence) if fence else page)
        start, reopened = end, f"{fence[0].strip()[:_FENCE_CHARS]}\n" if fence else ""
    # Disabled again, because a cut can put an "@here" at the start of a word.
    return [disable_mentions(page) for page in [*pages, reopened + text[start:]] if page.strip()]


def split_verbatim(text: str) -> list[str]:
    """Split plain text into messages that are short enough for Slack, changing nothing in it."""
    pages, start = [], 0
    while len(text) - start > PAGE_CHARS:
        end = _page_end(text, start, start + PAGE_CHARS)
        pages.append(text[start:end])
        start = end
    return [page for page in [*pages, text[start:]] if page.strip()]


def _as_shown(token: re.Match[str]) -> str:
    """Return the text that Slack shows for a link, a channel or a broadcast in angle brackets."""
    target, label = token[1], token[2]
    if target.startswith("#"):
        return "#" + (label or target[1:])
    if target.startswith("!"):
        return label or "@" + target[1:]
    if target.startswith(("mailto:", "tel:")):
        return label or target.partition(":")[2]
    if label and target.partition("://")[2].rstrip("/") != label.rstrip("/") and label != target:
        return f"{label} ({target})"
    return label or target


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SIGN.sub(r"\\\g<0>", text).replace("<", "&lt;")


def _link(label: str, url: str) -> str:
    """Return a Markdown link. The signs that could end it, or make a mention within it, are encoded."""
    return f"[{label}]({quote(url, safe=_SAFE_IN_LINKS)})"


def _page_end(text: str, start: int, end: int) -> int:
    """Return where to end a page: at the strongest break in the second half of the range, or at its end."""
    for separator in ("\n\n", "\n", "。", ". ", " "):
        if (at := text.rfind(separator, (start + end) // 2, end)) >= 0:
            return at + len(separator)
    return end


def _open_fence(markdown: str) -> re.Match[str] | None:
    """Return the line that opened the code block in which `markdown` ends, if it ends in one."""
    opening = None
    for fence in _FENCE.finditer(markdown):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            opening = None
    return opening


def _closing_fence(fence: re.Match[str] | None) -> str:
    return "\n" + fence[1][:_FENCE_CHARS] if fence else ""
