"""The tokens that all upkeep sends to a stand-in model, over those of a conversation with many facts."""

import argparse
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from unittest.mock import patch

from assistant.ops.schema import migrate
from assistant.settings import DEFAULT_ENCODER
from assistant.upkeep import Upkeep
from benchmarks.datasets import locomo
from memory.erasure.descriptions import sentence_vector
from memory.key_info import early_reader
from memory.key_info.cache import KeyInfoCache
from memory.key_info.extraction.known import Embed
from memory.llm.budget import Budget
from memory.llm.model import ModelRequest
from memory.llm.tokens import clip
from memory.messages.log import MessageLog, NewMessage
from memory.search.encoder import load_encoder
from memory.store.database import Database
from memory.summaries.compactor import Compactor
from tests.support.fake_model import FakeModel

_MESSAGES = 400
_LAST_WORDS = re.compile(r"(\w+ \w+ \w+)\W*$", re.MULTILINE)


async def run(options: argparse.Namespace) -> None:
    encoder = await load_encoder(DEFAULT_ENCODER)
    assert encoder, "the benchmark needs the default encoder"
    texts = [each.text for each in locomo(options.data)[0].messages[:_MESSAGES]]
    # No pause is waited for, as if the user paused after every message.
    with patch.object(early_reader, "QUIET", timedelta()):
        for budget, is_small in ((8000, False), (4096, False), (4096, True)):
            model = FakeModel(_reply, budget=budget, is_small=is_small)
            total, early = await _converse(model, texts, lambda text: sentence_vector(encoder, text))
            sent = Counter[str]()
            for request in model.requests:
                sent[" ".join(request.messages[0]["content"].split()[:4])] += request.count_tokens()
            shares = {task: round(tokens / total, 2) for task, tokens in sent.items()}
            print(
                f"budget {budget}, small {is_small}: {total} tokens, upkeep {sent.total() / total:.2f} times"
            )
            print(f"  of which early reading {early / total:.2f}; by task {shares}", flush=True)


def _reply(request: ModelRequest) -> object:
    """Summarise at half the allowed length, and make a fact of the last words of two lines."""
    text = request.messages[-1]["content"]
    values = _LAST_WORDS.findall(text.rpartition("</known>")[2])[:4:2]
    summary = clip(text, 60)
    if request.schema:
        return {"summary": summary, "facts": [{"key": "topic", "value": each, "line": 1} for each in values]}
    if len(request.messages) == 2:
        return summary
    return "\n".join(f"topic: {each}" for each in values) if text.startswith("<messages>") else "statement"


async def _converse(model: FakeModel, texts: Sequence[str], embed: Embed) -> tuple[int, int]:
    """Add the texts turn by turn. Returns the conversation's tokens, and those spent on early reading."""
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/threadkeep.db")
        migrate(database)
        key_info, upkeep = KeyInfoCache(database, embed=embed), Upkeep(database)
        log = MessageLog(database, key_info)
        upkeep.add(Compactor(database, key_info, model, Budget(model.info.budget), 10**6).job_kind)
        upkeep.add(early_reader.EarlyReader(database, key_info, model).job_kind)
        total = 0
        async with upkeep.running():
            for at, text in enumerate(texts):
                message = NewMessage(str(at), "assistant" if at % 2 else "user", text)
                appended = await log.import_messages("owner", "chat", [message])
                total += appended.stored[0].tokens
                await upkeep.finish()
        database.close()
    return total, appended.conversation.early_reading_tokens
