"""Getting key info out of a small model.

Asked for a summary and facts at once, it lists what the assistant said, and then repeats itself. So it is
shown only the users' lines, after an example, and asked for plain `key: value` lines.
"""

from collections.abc import Sequence

from memory.key_info.extraction.claims import Claim
from memory.key_info.extraction.transcript import TranscriptLine
from memory.language.small_talk import is_small_talk
from memory.llm.model import ChatMessage, Model, ModelRequest, complete
from memory.packing import batches
from memory.text import quote

_EXAMPLE: list[ChatMessage] = [
    {
        "role": "system",
        "content": "List every detail in the quoted messages as `key: value`, copying each value exactly.",
    },
    {
        "role": "user",
        "content": quote(
            "messages",
            "I need a plumber in Leeds.\nWhat do they charge?\nHave them come next Friday at half past 9.\n"
            "It is a Bosch boiler, and I can spend $200.\nBook 2 visits for my aunt Rosa.",
        ),
    },
    {
        "role": "assistant",
        "content": "service: plumber\ncity: Leeds\nvisit date: next Friday\nvisit time: half past 9\n"
        "boiler brand: Bosch\nbudget: $200\nnumber of visits: 2\naunt's name: Rosa",
    },
]
_EXAMPLE_TOKENS = 200
_REPLY_TOKENS = 150


async def list_claims(model: Model, lines: Sequence[TranscriptLine]) -> list[Claim]:
    """Ask the model for the details in the users' lines, and return those whose value a line holds."""
    sources = [line for line in lines if line.is_source]
    worth_reading = [line for line in sources if not is_small_talk(line.words, strict=True)]
    claims = []
    for batch in batches(worth_reading, lambda line: line.tokens, model.info.budget - _EXAMPLE_TOKENS):
        for entry in await _ask_for_entries(model, batch):
            key, _, value = (part.strip() for part in entry.partition(":"))
            said_in = [
                number for number, line in enumerate(sources, 1) if value.lower() in line.words.lower()
            ]
            if value and said_in:
                claims.append(Claim(key=key, value=value, line=said_in[-1]))
    return claims


async def _ask_for_entries(model: Model, lines: Sequence[TranscriptLine]) -> list[str]:
    """Ask the model about one batch. Returns the whole lines of its reply, each once."""
    asked = {"role": "user", "content": quote("messages", "\n".join(line.words for line in lines))}
    request = ModelRequest([*_EXAMPLE, asked], "upkeep", _REPLY_TOKENS, sampling={"temperature": 0})
    reply = await complete(model, request)
    entries = reply.text.splitlines()
    return list(dict.fromkeys(entries[:-1] if reply.cut_off else entries))
