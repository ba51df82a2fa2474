"""Text on its way from Slack and to it."""

import re
import string
from collections.abc import Mapping, Sequence

from memory.llm.model import Json
from tools.answers.citation_labels import citation_label, ellipsise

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
_WORD_CHARACTERS = string.ascii_letters + string.digits + string.punctuation


def to_plain(text: str) -> str:
    """What the writer saw on the screen, except that people are still `<@ID>`."""
    return _TOKEN.sub(_as_shown, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def name_people(text: str, names: Mapping[str, str]) -> str:
    return MENTION.sub(lambda mention: "@" + names.get(mention[1], mention[1]), text)


def defuse(markdown: str) -> str:
    """The same text to a reader, but unable to notify anybody."""
    return _BARE_BROADCAST.sub("@\u2060", _OPENS_MENTION.sub("&lt;", markdown))


def whole_words(draft: str) -> str:
    """A draft without its last word, which the next piece could yet turn into a mention."""
    return draft.rstrip(_WORD_CHARACTERS)


def literal(text: str, max_chars: int) -> str:
    """Turn text into one short line of Markdown, with no formatting of its own."""
    return _escape_markdown(ellipsise(text, max_chars))


def escape(text: str) -> str:
    """For the `text` of a notice, which Slack reads as its own markup and not as Markdown."""
    return defuse(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def with_sources(reply: str, sources: Sequence[Json]) -> str:
    cited = [each for each in sources if each["kind"] == "document" and each.get("matched", True)]
    if not cited:
        return reply
    lines = [f"- {citation_label(source, escape=_escape_markdown)}" for source in cited[:_SOURCES_SHOWN]]
    if len(cited) > _SOURCES_SHOWN:
        lines.append(f"- and {len(cited) - _SOURCES_SHOWN} more")
    return "\n".join([reply + _closing(_open_fence(reply)), "", "**Sources**", *lines])


def paginate(markdown: str) -> list[str]:
    """Defused messages that Slack accepts. A code block that is cut goes on in the next one."""
    text, pages, start, reopened = defuse(markdown), [], 0, ""
    while len(reopened) + len(text) - start > PAGE_CHARS:
        end = _cut(text, start, start + PAGE_CHARS - len(reopened))
        page = reopened + text[start:end]
        fence = _open_fence(page)
        pages.append(page.removesuffix("\n") + _closing(fence) if fence else page)
        start, reopened = end, f"{fence[0].strip()[:_FENCE_CHARS]}\n" if fence else ""
    # Defused again, because a cut can put an "@here" at the start of a word.
    return [defuse(page) for page in [*pages, reopened + text[start:]] if page.strip()]


def _as_shown(token: re.Match[str]) -> str:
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


def _cut(text: str, start: int, end: int) -> int:
    for separator in ("\n\n", "\n", "。", ". ", " "):
        if (at := text.rfind(separator, (start + end) // 2, end)) >= 0:
            return at + len(separator)
    return end


def _open_fence(markdown: str) -> re.Match[str] | None:
    """The line that opened the code block in which `markdown` ends."""
    opening = None
    for fence in _FENCE.finditer(markdown):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            opening = None
    return opening


def _closing(fence: re.Match[str] | None) -> str:
    return "\n" + fence[1][:_FENCE_CHARS] if fence else ""
