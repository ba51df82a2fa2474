"""Finding which documents, and which section of one, a question means."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from memory.language.patterns import any_of
from memory.language.quotes import phrase_pattern
from memory.language.section_numbers import PartReference, references_in, title_number
from memory.text import Span
from tools.document import Document, Section
from tools.documents.excerpts import Excerpt, whole_documents
from tools.routing.router import CHINESE_TEXT_NOUN, TEXT_NOUN, route
from tools.routing.routes import WHOLE_TEXT_INTENTS, Route
from tools.search.references import referenced_spans

_POINTS_AT_ONE = any_of(
    rf"\b(?:this|attached|uploaded|pasted) (?:[\w-]+ )?{TEXT_NOUN}\b"
    r"|\b(?:the|that|my|our) (?:[\w-]+ )?(?:doc|document|file|attachment|upload|pdf|docx|csv)\b"
    rf"|\b{TEXT_NOUN} (?:that )?(?:I|we) (?:just )?(?:sent|attached|uploaded|pasted|shared)\b"
    rf"|[这该此那][份篇个本部]?(?!.{{0,4}}(?:聊天|对话)).{{0,4}}(?:{CHINESE_TEXT_NOUN})|文档|附件|全文|本文|文中"
)
_POINTS_AT_SEVERAL = any_of(
    rf"\b(?:both|these|those|the two|each of|across)(?: of)?(?: the| my| these)? {TEXT_NOUN}(?<=s)\b"
    r"|\b(?:all|the|my) (?:docs|documents|files|attachments)\b"
    rf"|(?:这些|两[份篇个]|所有的?|几[份篇个])(?:{CHINESE_TEXT_NOUN})"
)
_ONLY_TWO = any_of(r"\b(?:both|two)\b|两")
# The words that can mark a title. "Schedule" is not one: "the payment schedule" names no section "Payment".
_KINDS = "section|chapter|article|part|appendix|annex|clause"
_CITES = any_of(
    r"\b(?:refer(?:s|ring|ences?)? to|cit(?:es?|ing)|mention(?:s|ing)?|references?) $"
    r"|(?:引用|提到|提及)了?$"
)
_AFTER_A_NUMBER = " -–—.:：、)"
_LABEL_BEFORE = rf"\b(?:{_KINDS}) (?:on |about |called |titled )?"
_LABEL_AFTER = rf"[\"”」》]?(?: (?:{_KINDS})\b|一?[章节]|部分)"
_MAY_NAME_A_TITLE = any_of(rf"\b(?:{_KINDS}|summar\w+)\b|章|节|部分|总结|概括")
_BEFORE_A_TITLE = any_of(rf"(?:{_LABEL_BEFORE}|\b(?:summari[sz]e|summary of) (?:the )?|总结|概括)[\"“「《]?$")
_AFTER_A_TITLE = re.compile(_LABEL_AFTER, re.IGNORECASE)
_TITLE_GOES_ON = re.compile(r" (?!(?:of|in|from|for|please|says?|and|cover|mean|about)\b)\w")
_OPENING = re.compile(rf"(?:\bthe )?(?:{_LABEL_BEFORE})?[\"“「《]?$", re.IGNORECASE)
_CLOSING = re.compile(rf"^(?:{_LABEL_AFTER}|[\"”」》])", re.IGNORECASE)
_NO_ORDINARY_WORD = re.compile(r"[^\W\d][-_ ]?\d|\w[-_ ]\w|[^\x00-\x7f]")
_MIN_NAME_CHARS = 3


def named_documents(text: str, documents: Sequence[Document]) -> list[Document]:
    """Return the documents that the text names by file name or id."""
    return [document for document in documents if _name_in(text, document)]


def points_at_a_document(text: str) -> bool:
    """Return whether the text speaks of a document without naming it, as in "this file"."""
    return bool(_POINTS_AT_ONE.search(text) or _POINTS_AT_SEVERAL.search(text))


def how_many_meant(text: str, available: int) -> int:
    """Return how many of the `available` documents the text points at: one, two or all."""
    if not _POINTS_AT_SEVERAL.search(text):
        return 1
    return 2 if _ONLY_TWO.search(text) else available


def may_name_a_section(text: str) -> bool:
    """Return whether the text is worth checking against a document with `named_section`."""
    return bool(_single_references(text) or _MAY_NAME_A_TITLE.search(text))


def asks_within_a_part(text: str) -> bool:
    """Return whether the text limits itself to numbered parts, be they in the document or not."""
    first = next((each for each in _references(text) if not each.is_ambiguous), None)
    return first is not None and not _is_cited(text, first)


def named_section(text: str, document: Document) -> tuple[Excerpt, Span] | None:
    """Return the one section that the text names by number or title, and the span of the naming words."""
    # In "can I book 2 rooms under section 3?", the words that name the section are the last.
    first = min(_single_references(text), key=lambda each: each.is_ambiguous, default=None)
    if first and _is_cited(text, first):
        return None
    if first and (spans := referenced_spans(document.content, text)):
        return (Excerpt(document, *spans[0]), first.span) if len(set(spans)) == 1 else None
    if not _MAY_NAME_A_TITLE.search(text):
        return None
    titled = [
        (Excerpt(document, section.start, section.end), match.span())
        for section in document.content.outline
        if (match := _title_in(text, section))
    ]
    return max(titled, key=lambda found: found[1][1] - found[1][0], default=None)


def section_called(name: str, document: Document) -> Excerpt | None:
    """Return the section for a caller who gives only its number or its title."""
    for section in document.content.outline:
        if name.strip().casefold() in (section.title.casefold(), _bare_title(section).casefold()):
            return Excerpt(document, section.start, section.end)
    found = next(
        filter(None, (named_section(f"{word}{name}", document) for word in ("", "§ ", "section "))), None
    )
    return found[0] if found else None


def interpret(question: str, documents: Sequence[Document]) -> tuple[Route, list[Excerpt]]:
    """Return the route for a question, and the parts of the documents that it is about.

    Names of files and sections are taken out before routing, so that "list-all.txt" asks for no list.
    """
    plain = question
    for document in documents:
        if match := _name_in(plain, document):
            plain = _as_this_document(plain, match.span())
    scopes = whole = whole_documents(documents)
    if found := [section for document in documents if (section := named_section(plain, document))]:
        rest = _as_this_document(plain, found[0][1])
        # Of several documents, one may be compared with a section of another. A count or summary is of each.
        if len(documents) == 1 or (plain == question and route(rest).intent in WHOLE_TEXT_INTENTS):
            scopes, plain = [excerpt for excerpt, _ in found], rest
    chosen = route(plain, [scope.text for scope in scopes])
    if chosen.phrase and chosen.phrase not in " ".join(question.split()):
        # The words to count were themselves a name or a title.
        return route(question), whole
    return chosen, scopes


def _references(text: str) -> Iterator[PartReference]:
    # "Paragraph 2" may count the paragraphs, so it is not trusted to limit what is read.
    return (
        each for each in references_in(text) if all(number.word != "paragraph" for number in each.numbers)
    )


def _single_references(text: str) -> list[PartReference]:
    return [each for each in _references(text) if not each.is_plural]


def _is_cited(text: str, reference: PartReference) -> bool:
    """Return whether the question asks what refers to a section. That is found outside the section."""
    return bool(_CITES.search(text[: reference.span[0]]))


def _as_this_document(text: str, name: Span) -> str:
    """Replace the name of a file or section, with the words that introduce it, by "this document"."""
    before = _OPENING.sub("", text[: name[0]])
    after = _CLOSING.sub("", text[name[1] :])
    is_chinese = not (before[-1:] + after[:1]).isascii()
    return before + ("这份文档" if is_chinese else "this document") + after


def _name_in(text: str, document: Document) -> re.Match[str] | None:
    """Find a file's whole name, or a stem or id that is no ordinary word, as "RFC 6749" for rfc6749.txt."""
    stem = PurePosixPath(document.filename).stem
    names = [document.filename] if stem != document.filename else []
    names += [name for name in (stem, document.id) if _NO_ORDINARY_WORD.search(name)]
    lowered = text.lower()
    for name in names:
        # This runs for every document on every turn, so rule most out before compiling a pattern.
        pieces = re.findall(r"[^\W\d_]+|\d+", name.lower())
        if len(name) >= _MIN_NAME_CHARS and all(piece in lowered for piece in pieces):
            pattern = phrase_pattern(" ".join(pieces))
            if pattern and (match := pattern.search(text)):
                return match
    return None


def _bare_title(section: Section) -> str:
    """Return a section's title without its number."""
    number = title_number(section.title)
    rest = section.title[len(number.label) :].lstrip(_AFTER_A_NUMBER) if number else section.title
    return rest.strip(" .（）") or section.title


def _title_in(text: str, section: Section) -> re.Match[str] | None:
    """Find a section's title in the text, where it is marked as one. Titles are ordinary words too."""
    title = _bare_title(section)
    if title.lower() not in text.lower() or not (pattern := phrase_pattern(title)):
        return None
    if not (match := pattern.search(text)):
        return None
    before, after = text[: match.start()], text[match.end() :]
    is_introduced = _BEFORE_A_TITLE.search(before) and not _TITLE_GOES_ON.match(after)
    if re.fullmatch(TEXT_NOUN, title, re.IGNORECASE):
        is_introduced = False  # "Summarise the report" means all of it, whatever its sections are called.
    return match if is_introduced or _AFTER_A_TITLE.match(after) else None
