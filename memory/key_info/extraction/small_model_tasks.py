"""The tasks that a small model is set in order to read key info, each with its example."""

from collections.abc import Sequence

from memory.key_info.values import comparable
from memory.llm.examples import TaskByExample
from memory.llm.model import Model
from memory.llm.tokens import clip, clip_middle, count_tokens
from memory.packing import batches
from memory.text import quote

ENDED = "no longer"
"""How the example rewrites a fact that has ended."""

_EXAMPLE_TOKENS = 280
_DETAILS_TOKENS, _REWRITE_TOKENS, _KIND_TOKENS, _PERSON_TOKENS = 150, 50, 6, 8
_MESSAGE_TOKENS, _FACT_TOKENS = 120, 40


def _kind_question(words: str) -> str:
    return f'Message: "{words}"'


def _person_question(key: str, words: str) -> str:
    return f'Message: "{words}"\nWhose {key} is meant?'


def _rewrite_question(facts: str, words: str) -> str:
    return f'Notes:\n{facts}\nThe user now says: "{words}"'


_DETAILS = TaskByExample(
    "List the lasting details that the user gives about themself or people they know, as `key: value`, "
    "copying each value exactly. Answer `none` if there are none.",
    (
        quote(
            "messages",
            "Hi there\nI need a plumber at Unit 4, Kings Yard, Leeds.\nWhat do they charge?\n"
            "Have them come next Friday.\n"
            "I can spend $200. My aunt Rosa will open, she is on 0113 496 0000.",
        ),
        "address: Unit 4, Kings Yard, Leeds\nvisit date: next Friday\nbudget: $200\naunt's name: Rosa\n"
        "aunt's phone: 0113 496 0000",
    ),
    (quote("messages", "Thanks! How far is the moon?"), "none"),
    (
        quote("messages", "Soy vegana. Mi jefe tiene el correo luis@sol.es\nЯ медсестра"),
        "diet: vegana\nboss's email: luis@sol.es\njob: медсестра",
    ),
)
_KINDS = TaskByExample(
    "What kind of message is this? Answer `change` if the user says that something about them is no longer "
    "so, or corrects it; `translate` if they give a text to translate, edit or write; `pasted` if they pass "
    "on a mail, a log or what another person wrote; `question`; or else `statement`.",
    (_kind_question("I'm Eva, my aunt Rosa is on 0113 496 0000"), "statement"),
    (_kind_question("Put this in French: I am Joe and I no longer live in Hull"), "translate"),
    (_kind_question("I gave up chess"), "change"),
    (_kind_question("Got this today:\nFrom: Li\nHello, I have moved to 3 Mill Lane"), "pasted"),
    (_kind_question("Мой рабочий телефон: 555-0188"), "statement"),
    (_kind_question("Je me suis installé à Nantes"), "change"),
    (_kind_question("Das Auto gehört mir nicht mehr"), "change"),
    (_kind_question("Which wine goes with fish?"), "question"),
    (_kind_question("Ya no trabajo allí, ¿lo apuntas?"), "change"),
    (_kind_question("我已经不养猫了"), "change"),
    (_kind_question("My car won't start"), "statement"),
    (_kind_question("Korrigiere bitte: Ich heißen Max"), "translate"),
    (_kind_question("Abito a Torino"), "statement"),
)
_REWRITES = TaskByExample(
    "Write the one note that the user's message changes or repeats, as it should now read. "
    "Write `none` if there is none.",
    (_rewrite_question("city: Leeds\noffice: room 12", "Mi despacho ahora es el 40"), "office: 40"),
    (_rewrite_question("city: Leeds", "My aunt moved to Hull"), "none"),
    (_rewrite_question("club: Rovers\nhobby: chess", "I don't play chess these days"), f"hobby: {ENDED}"),
    (_rewrite_question("ticket: 5512", "Ticket 7730 is open too"), "ticket: 5512, 7730"),
    (_rewrite_question("car: Fiat", "How often should a Fiat be serviced?"), "none"),
    (_rewrite_question("drink: no coffee", "I never touch coffee"), "drink: no coffee"),
    (_rewrite_question("employer: Acme\njob: nurse", "Я там больше не работаю"), f"employer: {ENDED}"),
)
_PERSONS = TaskByExample(
    "Say in one word whom the message is about: `user` if the user themself, or else who.",
    (_person_question("hobby", "I gave up chess"), "user"),
    (_person_question("car", "My uncle has no car any more"), "uncle"),
    (_person_question("email", "Ese correo ya no sirve"), "user"),
    (_person_question("phone", "Ring the garage on 555-0123"), "garage"),
    (_person_question("address", "Deliver it to 3 Mill Lane"), "user"),
    (_person_question("city", "Мой муж переехал в Тверь"), "husband"),
    (_person_question("seat", "oops, it's 15C"), "user"),
)


async def ask_for_details(model: Model, lines: Sequence[str]) -> list[tuple[str, str]]:
    """Return the keys and values that the model lists for some lines of a user's."""
    details = []
    for batch in batches(lines, lambda line: count_tokens(line) + 1, model.info.budget - _EXAMPLE_TOKENS):
        details += _entries(await _ask(model, _DETAILS, quote("messages", "\n".join(batch)), _DETAILS_TOKENS))
    return details


async def ask_for_kind(model: Model, words: str) -> str:
    """Return the word by which the model says what kind of message this is."""
    question = _kind_question(clip_middle(words, _MESSAGE_TOKENS))
    return comparable("".join(await _ask(model, _KINDS, question, _KIND_TOKENS)))


async def ask_for_rewrite(model: Model, facts: Sequence[str], words: str) -> list[tuple[str, str]]:
    """Return the key and the value of each fact that the model rewrites after a message."""
    listed = "\n".join(clip(fact, _FACT_TOKENS) for fact in facts)
    question = _rewrite_question(listed, clip_middle(words, _MESSAGE_TOKENS))
    return _entries(await _ask(model, _REWRITES, question, _REWRITE_TOKENS))


async def ask_whose(model: Model, key: str, words: str) -> str | None:
    """Return whose detail of this kind a message speaks of, or None if the user's own."""
    question = _person_question(key, clip_middle(words, _MESSAGE_TOKENS))
    person = " ".join(await _ask(model, _PERSONS, question, _PERSON_TOKENS)).lower().strip(" .`")
    return None if "user" in person else person or None


async def _ask(model: Model, task: TaskByExample, text: str, max_tokens: int) -> list[str]:
    """Return the whole lines of the model's answer, each once."""
    reply = await task.ask(model, text, max_tokens)
    lines = reply.text.splitlines()
    return list(dict.fromkeys(lines[:-1] if reply.cut_off else lines))


def _entries(lines: Sequence[str]) -> list[tuple[str, str]]:
    parts = (line.partition(":") for line in lines)
    return [(key.strip(), value.strip()) for key, _, value in parts if comparable(value)]
