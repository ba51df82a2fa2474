"""The body of an Outlook mail as compressed RTF, which is often the only copy that has its formatting."""

from collections.abc import Iterator
from contextlib import suppress
from html import escape

from compressed_rtf import decompress

from tools.readers.mail.message import body_text
from tools.readers.word import rtf
from tools.readers.word.rtf_syntax import Control, Group, encoding_of, fonts_of, parse

_TABLES = ("fonttbl", "colortbl", "stylesheet", "info", "pict")
_SIGNS = {"par": "\n", "line": "\n", "tab": "\t", "~": "\xa0", "_": "-", "bullet": "•"}
_SIGNS |= {"emdash": "—", "endash": "–", "lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”"}


def rtf_body(compressed: bytes) -> str | None:
    """Return the text of the body, or None if it is damaged."""
    with suppress(Exception):  # The library raises no narrower class.
        document = parse(data := decompress(compressed))
        if "fromhtml" not in document.values():
            return rtf.read(data).text
        html = "".join(_WrappedHtml(document).pieces(document, encoding_of(document)))
        # Emoji come as two halves.
        html = html.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return body_text(html.encode(), "utf-8", is_html=True)
    return None


class _WrappedHtml:
    """The HTML in Outlook's RTF. Tags stand in `htmltag` groups, and `htmlrtf` marks what only RTF shows."""

    def __init__(self, document: Group) -> None:
        self._fonts, self._tag_encoding = fonts_of(document), encoding_of(document)
        self._fallback_bytes = document.values().get("uc", 1)

    def pieces(self, group: Group, encoding: str, *, is_muted: bool = False) -> Iterator[str]:
        skipped = 0
        for each in group:
            match each:
                case Group(name="htmltag"):
                    yield from self.pieces(each, self._tag_encoding)
                case Group() if not each.is_optional and each.name not in _TABLES:
                    yield from self.pieces(each, encoding, is_muted=is_muted)
                case Control("htmlrtf", value):
                    is_muted = value != 0
                case Control("f", int(number)) if number in self._fonts:
                    encoding = self._fonts[number].encoding
                case Control("u", int(unit)) if not is_muted:
                    yield chr(unit % 2**16)
                case Control(name) if not is_muted:
                    yield _SIGNS.get(name, "")
                case bytes() if not is_muted:
                    text = each[skipped:].decode(encoding, "replace")
                    yield text if group.name == "htmltag" else escape(text)
            skipped = self._fallback_bytes if isinstance(each, Control) and each.name == "u" else 0
