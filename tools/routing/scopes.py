"""Finding which documents, and which section of one, a question means."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from memory.language.quotes import phrase_pattern
from memory.language.section_numbers import PART_WORD, PartReference, references_in, title_number
from memory.language.terms import fold, stems_of, words_of
from memory.text import Span
from tools.document import Document, Section
from tools.documents.excerpts import Excerpt, whole_documents
from tools.routing.meaning import Meaning, MeaningReader
from tools.routing.router import QUOTED, phrase_in, route, route_as
from tools.routing.routes import WHOLE_TEXT_INTENTS, Route
from tools.search.references import referenced_spans

# The examples know files and sections by these names, so that the heads are not swayed by a real one.
_ANY_FILE, _ANY_SECTION = "file.pdf", "section 4"
_NOTE_OF_FILES = re.compile(rf"\n\((?=[^\n]*{re.escape(_ANY_FILE)})[^\n]*\)$", re.MULTILINE)
"""A line in brackets that names the files sent with a message, as Slack's intake adds. It asks nothing."""
_AFTER_A_NUMBER = " -–—.:：、)"
_PART_WORD = re.compile(PART_WORD)
_PART_WORD_BEFORE = re.compile(rf"\b{PART_WORD} (?:\w+ )?\W?$")
_PART_WORD_AFTER = re.compile(rf"\W{{0,2}}一?{PART_WORD}(?![a-z])")
_TITLE_SHARE = 0.55
"""How much of a subject a title must make up. The rest may be an article."""
_NO_ORDINARY_WORD = re.compile(r"[^\W\d][-_ ]?\d|\w[-_ ]\w|[^\x00-\x7f]")
_MIN_NAME_CHARS = 3


def named_documents(text: str, documents: Sequence[Document]) -> list[Document]:
    """Return the documents that the text names by file name or id."""
    return [document for document in documents if _name_in(text, document)]


def likeliest_by_name(text: str, documents: Sequence[Document]) -> list[Document]:
    """Return the documents whose file names share the most words with the text, if any shares one."""
    asked, names = stems_in(text), (PurePosixPath(each.filename).stem.replace("_", " ") for each in documents)
    shared = [len(asked & stems_in(name)) for name in names]
    most = max(shared, default=0)
    return [each for each, count in zip(documents, shared, strict=True) if count == most > 0]


def stems_in(text: str) -> set[str]:
    return set(stems_of(words_of(fold(text))))


def asks_within_a_part(text: str, subject: str | None) -> bool:
    """Return whether the text limits itself to numbered parts, be they in the document or not.

    A part that is named in its `subject` is what the text looks for, and no limit.
    """
    rest = text.replace(subject, "") if subject else text
    return any(not each.is_ambiguous for each in _references(rest))


def named_section(reader: MeaningReader, text: str, document: Document) -> tuple[Excerpt, Span] | None:
    """Return the one section that the text names by number or title, and the span of the naming words."""
    meaning = reader.read(text)
    # In "can I book 2 rooms under section 3?", the words that name the section are the last.
    first = min(_single_references(text), key=lambda each: each.is_ambiguous, default=None)
    if first and _is_looked_for(text[slice(*first.span)], meaning):
        return None
    if first and (spans := referenced_spans(document.content, text)):
        return (Excerpt(document, *spans[0]), first.span) if len(set(spans)) == 1 else None
    if not (_PART_WORD.search(text) or _summarised_name(meaning)):
        return None
    titled = [
        (Excerpt(document, section.start, section.end), span)
        for section in document.content.outline
        if (span := _title_in(text, section, meaning))
    ]
    return max(titled, key=lambda found: found[1][1] - found[1][0], default=None)


def section_called(name: str, document: Document) -> Excerpt | None:
    """Return the section for a caller who gives only its number or its title."""
    for section in document.content.outline:
        if name.strip().casefold() in (section.title.casefold(), _bare_title(section).casefold()):
            return Excerpt(document, section.start, section.end)
    for text in (name, f"§ {name}", f"section {name}"):
        if _single_references(text) and len(spans := set(referenced_spans(document.content, text))) == 1:
            return Excerpt(document, *spans.pop())
    titled = [each for each in document.content.outline if _bare_title(each).casefold() in name.casefold()]
    longest = max(titled, key=lambda each: len(each.title), default=None)
    return Excerpt(document, longest.start, longest.end) if longest and _PART_WORD.search(name) else None


def without_file_names(text: str, documents: Sequence[Document]) -> str:
    """Put one name in place of each file's own, so that "list-all.txt" asks for no list."""
    patterns = [match.re for each in documents if (match := _name_in(text, each))]
    spans = sorted((match.span() for each in patterns for match in each.finditer(text)), reverse=True)
    limit = len(text)
    for start, end in spans:
        if end <= limit:
            text, limit = text[:start] + _ANY_FILE + text[end:], start
    return _NOTE_OF_FILES.sub("", text)


def interpret(
    reader: MeaningReader, question: str, documents: Sequence[Document], earlier: str | None = None
) -> tuple[Route, list[Excerpt]]:
    """Return the route for a question, and the parts of the documents that it is about.

    A follow-up such as "and pending?" takes its route from the `earlier` question, with a subject of its own.
    """
    if earlier:
        return _follow_up(reader, question, documents, earlier)
    plain = without_file_names(question, documents)
    scopes = whole = whole_documents(documents)
    if found := [section for each in documents if (section := named_section(reader, plain, each))]:
        start, end = found[0][1]
        rest = plain[:start] + _ANY_SECTION + plain[end:]
        # Of several documents, one may be compared with a section of another. A count or summary is of each.
        if len(documents) == 1 or (plain == question and reader.read(rest).kind in WHOLE_TEXT_INTENTS):
            scopes, plain = [excerpt for excerpt, _ in found], rest
    chosen = route(reader, plain, [scope.text for scope in scopes])
    if chosen.parts or (chosen.phrase and chosen.phrase not in question):
        # These hold the question's own words, which may themselves be a name or a title.
        return route(reader, question), whole if chosen.phrase else scopes
    return chosen, scopes


def _follow_up(
    reader: MeaningReader, question: str, documents: Sequence[Document], earlier: str
) -> tuple[Route, list[Excerpt]]:
    chosen, scopes = interpret(reader, earlier, documents)
    if part := chosen.repeatable_part:
        chosen = route_as(chosen.parts[part], reader.read(part))
    if found := [section[0] for each in documents if (section := named_section(reader, question, each))]:
        return chosen, found
    meaning = reader.read(question)
    if chosen.phrase:
        return replace(chosen, phrase=phrase_in(meaning) or meaning.subject or chosen.phrase), scopes
    if chosen.unit:
        return route_as("count", meaning), scopes
    return replace(chosen, subject=meaning.subject, is_negated=False, is_unsure=False), scopes


def _references(text: str) -> Iterator[PartReference]:
    # "Paragraph 2" may count the paragraphs, so it is not trusted to limit what is read.
    return (
        each for each in references_in(text) if all(number.word != "paragraph" for number in each.numbers)
    )


def _single_references(text: str) -> list[PartReference]:
    return [each for each in _references(text) if not each.is_plural]


def _is_looked_for(reference: str, meaning: Meaning) -> bool:
    """Return whether the question asks what refers to a section. That is found outside the section."""
    if meaning.kind == "occurrences":
        return any(reference in each[0] for each in QUOTED.finditer(meaning.text))
    return meaning.kind in ("count", "list") and reference in (meaning.subject or "")


def _summarised_name(meaning: Meaning) -> str | None:
    """Return the X of "summarise X", which may be a title. That of "what it says about X" is a topic."""
    forms = meaning.forms
    is_named = (
        meaning.kind in ("summary", "topic") and forms["named_topic"] + forms["summary"] > forms["topic"]
    )
    return meaning.subject if is_named else None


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


def _title_in(text: str, section: Section, meaning: Meaning) -> Span | None:
    """Find a section's title in the text, where it is meant as one. Titles are ordinary words too."""
    title = _bare_title(section)
    if title.lower() not in text.lower() or not (pattern := phrase_pattern(title)):
        return None
    if not (match := pattern.search(text)):
        return None
    start, end = match.span()
    if after := _PART_WORD_AFTER.match(text, end):
        return start, after.end()
    if before := _PART_WORD_BEFORE.search(text, 0, start):
        return before.start(), end
    name = _summarised_name(meaning) or ""
    return (start, end) if match[0] in name and len(match[0]) >= _TITLE_SHARE * len(name) else None
