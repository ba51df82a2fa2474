"""Loaders for public data sets, read in their publishers' schemas from one folder of folders.

The labels are the publishers'; docs/search.md credits them. Nothing here is shipped with the data.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.tools.tickets import TOPICS, labelled_queries, ticket_log
from memory.text import Span

_PAPERS_PER_DOCUMENT = 7
_ARTICLES_PER_DOCUMENT = 128
_LOCOMO_KINDS = {1: "multi_hop", 2: "temporal", 3: "open_domain", 4: "single_hop"}
_BEAM_UNSCORED = ("abstention", "summarization", "event_ordering")

XQUAD_LANGUAGES = ("en", "ar", "de", "es", "hi", "ru", "th", "tr", "vi", "zh")

_TICKET_LINE = re.compile(r"^(T-\d+): (.*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    answer: str = ""
    kind: str = ""
    messages: tuple[str, ...] = ()
    """In a chat, the ids of the messages that hold the evidence. Empty where recall is not scored."""
    spans: tuple[Span, ...] = ()
    """In a document, where the evidence is."""


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    role: str
    text: str
    name: str | None
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Chat:
    name: str
    messages: Sequence[Utterance]
    questions: Sequence[Question]


@dataclass(frozen=True, slots=True)
class Text:
    name: str
    text: str
    questions: Sequence[Question]
    summary: str = ""
    """A reference summary of the whole, where the set has one."""
    suffix: str = ".txt"


def locomo(data: Path) -> list[Chat]:
    """Two people over months. Questions of categories 1 to 4 whose evidence resolves."""
    chats = []
    for sample in _read(data / "locomo/locomo.json"):
        messages = list(_locomo_messages(sample["conversation"]))
        known = {message.id for message in messages}
        questions = [
            Question(qa["question"], str(qa["answer"]), _LOCOMO_KINDS[qa["category"]], evidence)
            for qa in sample["qa"]
            if qa["category"] in _LOCOMO_KINDS
            and (evidence := tuple(sorted(known & set(re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))))))
        ]
        chats.append(Chat(f"locomo-{sample['sample_id']}", messages, questions))
    return chats


def beam(data: Path, unscored: Sequence[str] = _BEAM_UNSCORED) -> list[Chat]:
    """A user and an assistant that writes at length. Unscored kinds of question have no `messages`."""
    chats = []
    for folder in sorted((data / "beam").iterdir(), key=lambda folder: int(folder.name)):
        questions = [
            Question(
                each["question"],
                str(each.get("answer", "")),
                kind,
                () if kind in unscored else tuple(dict.fromkeys(_leaves(each["source_chat_ids"]))),
            )
            for kind, group in _read(folder / "probing_questions.json").items()
            for each in group
        ]
        chats.append(
            Chat(f"beam-{folder.name}", list(_beam_messages(_read(folder / "chat.json"))), questions)
        )
    return chats


def limit_small(data: Path) -> list[Chat]:
    """46 lists of likes, as messages a day apart. Each query has two relevant ones."""
    folder, start = data / "limit-small", datetime(2024, 1, 1, tzinfo=UTC)
    relevant = defaultdict(list)
    for row in _read_lines(folder / "qrels.jsonl"):
        relevant[row["query-id"]].append(row["corpus-id"].replace(" ", "-"))
    messages = [
        Utterance(row["_id"].replace(" ", "-"), "user", row["text"], None, start + timedelta(days=day))
        for day, row in enumerate(_read_lines(folder / "corpus.jsonl"))
    ]
    questions = [
        Question(row["text"], messages=tuple(relevant[row["_id"]]))
        for row in _read_lines(folder / "queries.jsonl")
    ]
    return [Chat("limit-small", messages, questions)]


def covidqa(data: Path) -> list[Text]:
    """Research papers, joined seven to a document."""
    papers = [
        paper for entry in _read(data / "covidqa/covidqa.json")["data"] for paper in entry["paragraphs"]
    ]
    return [
        _join(f"covidqa-{number}", papers[at : at + _PAPERS_PER_DOCUMENT])
        for number, at in enumerate(range(0, len(papers), _PAPERS_PER_DOCUMENT))
    ]


def policyqa(data: Path) -> list[Text]:
    """Privacy policies. A question recurs within one, so its answers are merged."""
    return [
        _join(f"policyqa-{policy['title']}", policy["paragraphs"], every_answer=True)
        for policy in _read(data / "policyqa/dev.json")["data"]
    ]


def cmrc(data: Path) -> list[Text]:
    """Chinese encyclopaedia articles under their titles, joined 128 to a document."""
    articles = [
        paragraph | {"heading": f"# {article['title']}\n\n"}
        for article in _read(data / "cmrc2018/cmrc2018_trial.json")["data"]
        for paragraph in article["paragraphs"]
    ]
    return [
        _join(f"cmrc-{number}", articles[at : at + _ARTICLES_PER_DOCUMENT], suffix=".md")
        for number, at in enumerate(range(0, len(articles), _ARTICLES_PER_DOCUMENT))
    ]


def xquad(data: Path, text_language: str, question_language: str) -> Text:
    """Encyclopaedia articles in one language as one document, with their questions in that or another."""

    def paragraphs(language: str) -> list[dict[str, Any]]:
        # As the product's reader does, which would otherwise move the offsets.
        written = json.dumps(_read(data / f"xquad/xquad.{language}.json"), ensure_ascii=False)
        articles = json.loads(unicodedata.normalize("NFC", written.replace("\ufeff", "")))["data"]
        return [paragraph for article in articles for paragraph in article["paragraphs"]]

    asked = {qa["id"]: qa["question"] for each in paragraphs(question_language) for qa in each["qas"]}
    translated = [
        each | {"qas": [qa | {"question": asked[qa["id"]]} for qa in each["qas"]]}
        for each in paragraphs(text_language)
    ]
    return _join(f"xquad-{text_language}", translated)


def qmsum(data: Path) -> list[Text]:
    """Meeting transcripts, a turn to a line. `answer` is the reference summary for a query."""
    texts = []
    for number, meeting in enumerate(_read_lines(data / "qmsum/val.jsonl")):
        lines = [f"{turn['speaker']}: {turn['content']}".strip() for turn in meeting["meeting_transcripts"]]
        starts = [0]
        for line in lines:
            starts.append(starts[-1] + len(line) + 1)
        questions = [
            Question(
                query["query"],
                query["answer"],
                spans=tuple(
                    (starts[int(first)], starts[min(int(last) + 1, len(lines))] - 1)
                    for first, last in query["relevant_text_span"]
                ),
            )
            for query in meeting["specific_query_list"]
        ]
        texts.append(
            Text(f"qmsum-{number}", "\n".join(lines), questions, meeting["general_query_list"][0]["answer"])
        )
    return texts


def small_talk(data: Path) -> list[str]:
    """The distinct user turns of the Schema-Guided Dialogues that only thank or say goodbye."""
    turns = (turn for dialogue in _read(data / "sgd/dialogues_020.json") for turn in dialogue["turns"])
    acts = (
        (turn["utterance"], {action["act"] for frame in turn["frames"] for action in frame["actions"]})
        for turn in turns
        if turn["speaker"] == "USER"
    )
    return sorted(
        {text for text, own in acts if own - {"NEGATE"} and own <= {"THANK_YOU", "GOODBYE", "NEGATE"}}
    )


def tickets(data: Path) -> list[Text]:
    """Logs of BANKING77's queries, each asked for one intent. Unlike elsewhere, the evidence is scattered.

    The intents that the counting benchmarks ask about are left out, so that no weight is fitted on them.
    """
    texts = []
    for seed, intent in enumerate(sorted({intent for _, intent in labelled_queries(data)} - TOPICS.keys())):
        log = ticket_log(data, intent, "a ticket a line", seed, tickets=200, wanted=10)
        # Each ticket stands once, because search leaves repeats out on purpose.
        text = "\n".join(dict.fromkeys(log.text.split("\n")))
        lines = _TICKET_LINE.finditer(text)
        spans = tuple(line.span(2) for line in lines if line[1] in log.wanted)
        question = Question(log.question.replace("How many", "Which"), spans=spans)
        texts.append(Text(f"tickets-{seed}", text, [question]))
    return texts


def ticket_chats(data: Path) -> list[Chat]:
    """The ticket logs as one user's messages, five hours apart, so that neighbours are unrelated."""
    chats, start = [], datetime(2024, 1, 1, tzinfo=UTC)
    for log in tickets(data):
        [asked], lines = log.questions, list(_TICKET_LINE.finditer(log.text))
        messages = [
            Utterance(line[1], "user", line[2], None, start + timedelta(hours=5 * place))
            for place, line in enumerate(lines)
        ]
        wanted = tuple(line[1] for line in lines if line.span(2) in asked.spans)
        question = Question(asked.text.replace("Which tickets are", "What did I ask"), messages=wanted)
        chats.append(Chat(log.name, messages, [question]))
    return chats


CHATS: dict[str, Callable[[Path], list[Chat]]] = {
    "locomo": locomo,
    "beam": beam,
    "ticket-chats": ticket_chats,
    "limit": limit_small,
}
TEXTS: dict[str, Callable[[Path], list[Text]]] = {
    "covidqa": covidqa,
    "policyqa": policyqa,
    "qmsum": qmsum,
    "cmrc": cmrc,
    "tickets": tickets,
}


def _locomo_messages(conversation: dict[str, Any]) -> Iterator[Utterance]:
    for session in (key for key in conversation if re.fullmatch(r"session_\d+", key)):
        when = conversation[f"{session}_date_time"]
        start = datetime.strptime(when, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for second, turn in enumerate(conversation[session]):
            text = f"{turn['text']} {turn.get('blip_caption', '')}".strip()
            role = "user" if turn["speaker"] == conversation["speaker_a"] else "assistant"
            yield Utterance(turn["dia_id"], role, text, turn["speaker"], start + timedelta(seconds=second))


def _beam_messages(batches: list[dict[str, Any]]) -> Iterator[Utterance]:
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    for message in (message for batch in batches for turn in batch["turns"] for message in turn):
        if anchor := message.get("time_anchor"):
            moment = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC)
        moment += timedelta(seconds=30)
        text = message["content"].rpartition("->->")[0] or message["content"]
        yield Utterance(str(message["id"]), message["role"], text.strip(), None, moment)


def _join(
    name: str, paragraphs: Sequence[dict[str, Any]], *, every_answer: bool = False, suffix: str = ".txt"
) -> Text:
    """SQuAD-style paragraphs as one document."""
    text = ""
    found: dict[tuple[str, int], list[Span]] = defaultdict(list)
    for number, paragraph in enumerate(paragraphs):
        text += paragraph.get("heading", "")
        for qa in paragraph["qas"]:
            for answer in qa["answers"] if every_answer else qa["answers"][:1]:
                if qa["question"].strip() and (
                    span := _locate(paragraph["context"], str(answer["text"]).strip(), answer["answer_start"])
                ):
                    key = (qa["question"].strip(), 0 if every_answer else number)
                    found[key].append((len(text) + span[0], len(text) + span[1]))
        text += paragraph["context"] + "\n\n"
    questions = [
        Question(question, text[slice(*spans[0])], spans=tuple(sorted(set(spans))))
        for (question, _), spans in found.items()
    ]
    return Text(name, text, questions, suffix=suffix)


def _locate(context: str, answer: str, near: int) -> Span | None:
    """Some published offsets are wrong, so take the answer's nearest occurrence."""
    starts = [match.start() for match in re.finditer(re.escape(answer), context)] if answer else []
    start = min(starts, key=lambda start: abs(start - near), default=None)
    return None if start is None else (start, start + len(answer))


def _leaves(ids: Any) -> Iterable[str]:
    if isinstance(ids, dict | list):
        return [leaf for each in (ids.values() if isinstance(ids, dict) else ids) for leaf in _leaves(each)]
    return [str(ids)]


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _read_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]
