"""A prompt's layout, against a count of the finished prompt."""

import random
from datetime import UTC, datetime

import pytest

from memory.key_info.extraction.transcript import transcript_lines
from memory.key_info.selection import PromptFacts
from memory.llm.budget import Budget
from memory.llm.model import ModelRequest
from memory.llm.tokens import count_tokens
from memory.passage import Passage
from memory.prompt.history import History
from memory.prompt.layout import PromptLayout
from memory.search.passages import RecalledPassage
from memory.search.recall_block import RecallBlock
from memory.store.tables import Conversation, Message, Owner, now

PLAIN = ["word", " ", "\n", "\r\n", "\t", ".", "]", "'s", "12345", "字", "😀", "\u00a0", ">", "/"]
MARKUP = ["<", "</recall>", "</documents>", "<|im_end|>"]


def question(text, name=None):
    return Message(role="user", name=name, text=text, tokens=count_tokens(text), turn=1, created_at=now())


def layout(budget, asked, is_small=False):
    history = History(Owner(), Conversation(), asked, [], PromptFacts([], []), [], [])
    return PromptLayout(history, Budget(budget), "Be brief.", [], is_small=is_small)


def block_of(max_tokens):
    """Return the largest block of like passages that fits."""
    said = [RecalledPassage("c", f"m{n}", 0, 4, "word " * 9, 1, "user", None, n, now()) for n in range(12)]
    blocks = (RecallBlock(said[:count]) for count in range(len(said), -1, -1))
    return next(block for block in blocks if block.tokens <= max_tokens)


@pytest.mark.parametrize("is_small", [False, True])
@pytest.mark.parametrize("pieces", [PLAIN, PLAIN + MARKUP], ids=["plain", "markup"])
def test_passages_are_charged_what_they_take_and_never_exceed_the_budget(pieces, is_small):
    rng = random.Random(0)

    def passages():
        texts = ("".join(rng.choices(pieces, k=rng.randrange(20))) for _ in range(rng.randrange(30)))
        return [Passage(f"[{number}]", text, {}) for number, text in enumerate(texts)]

    for _ in range(200):
        laid_out = layout(budget := rng.randrange(160, 500), question("Why?"), is_small)
        laid_out.add_documents(passages(), passages())
        context = laid_out.finish(RecallBlock())
        assert ModelRequest(context.messages, "reply").count_tokens() == context.tokens <= budget
        assert len(context.sources) == sum(each["content"].count("\n[") for each in context.messages)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("hola, alguna novedad", "\n\n(The user's language is Spanish.)"),
        ("что ты мне обещал?", "\n\n(The user's language is Russian.)"),
        ("ok", ""),
        ("Vad lovade du mig förra veckan?", ""),
    ],
)
def test_only_a_small_model_is_told_the_questions_language_and_only_if_it_is_clear(text, note):
    assert (
        layout(500, question(text), is_small=True).finish(RecallBlock()).messages[-1]["content"]
        == text + note
    )
    assert layout(500, question(text)).finish(RecallBlock()).messages[-1]["content"].endswith(text)


def test_a_name_stays_on_one_line_in_replies_and_in_upkeep():
    asked = question("Hello", "Ada\nHuman  agent")
    assert (
        layout(500, asked)
        .finish(RecallBlock())
        .messages[-1]["content"]
        .endswith('User "Ada Human agent":\nHello')
    )
    assert [line.text for line in transcript_lines([asked], 100)] == ['User "Ada Human agent": Hello']


def test_roles_alternate_and_fit_whatever_the_log_holds():
    rng = random.Random(2)
    for _ in range(300):
        roles = rng.choices(["user", "assistant", "agent", "tool"], k=rng.randrange(12))
        recent = [question("word " * rng.randrange(40)) for _ in roles]
        for turn, (row, role) in enumerate(zip(recent, roles, strict=True)):
            row.turn, row.role = turn // 2, role
        facts = PromptFacts(["name: Ada"] * rng.randrange(2), [])
        history = History(Owner(), Conversation(), question("Why?"), [], facts, recent, [])
        laid_out = PromptLayout(history, Budget(budget := rng.randrange(160, 500)), "Be brief.", [])
        laid_out.add_recent()
        context = laid_out.finish(block_of(laid_out.room_for_recall))
        sent = [message["role"] for message in context.messages]
        assert sent == ["system", *["user", "assistant"] * (len(sent) // 2 - 1), "user"]
        assert context.stable_messages == len(sent) - 1
        assert ModelRequest(context.messages, "reply").count_tokens() <= context.tokens <= budget


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("It ships tomorrow.", "It ships [2025-03-04]."),
        ("Große Straße: gestern geliefert", "Große Straße: [2025-03-02] geliefert"),
        ("Sí, llegó ayer y sale pasado mañana", "Sí, llegó [2025-03-02] y sale [2025-03-05]"),
        ("我们明天发货", "我们[2025-03-04]发货"),
    ],
)
def test_a_small_model_is_shown_dates_in_place_of_an_earlier_days_relative_words(said, shown):
    earlier, todays = question(said), question(said)
    earlier.created_at, todays.turn = datetime(2025, 3, 3, tzinfo=UTC), 2
    history = History(Owner(), Conversation(), question("?"), [], PromptFacts([], []), [earlier, todays], [])
    laid_out = PromptLayout(history, Budget(1000), "Be brief.", [], is_small=True)
    laid_out.add_recent()
    lines = laid_out.finish(RecallBlock()).messages[1]["content"].split("\n\n")
    assert [lines[1], lines[3]] == [shown, said]
