"""What key info holds after a real model has digested SGD dialogues, against their final slot values."""

import argparse
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Sequence

from assistant.models import ModelSettings, open_models
from assistant.ops.schema import migrate
from benchmarks.memory.key_info.capture import sgd_dialogues
from memory.errors import BadModelReply
from memory.key_info.cache import KeyInfoCache
from memory.llm.budget import Budget
from memory.llm.model import Model
from memory.messages.log import MessageLog, NewMessage
from memory.store.database import Database
from memory.summaries.digest import digest

_SAID, _ACCEPTED, _IMPLIED = "said by the user", "said only by the assistant", "in nobody's words"


async def run(options: argparse.Namespace) -> None:
    dialogues = sgd_dialogues(options.data, options.part)
    sample = dialogues[:: max(len(dialogues) // options.dialogues, 1)][: options.dialogues]
    async with open_models(ModelSettings(**{"model": options.model} if options.model else {})) as models:
        await measure(models.cheap, sample, show=options.show)


async def measure(model: Model, dialogues: Sequence[dict], *, show: bool) -> None:
    counts: Counter[str] = Counter()
    started = time.monotonic()
    for dialogue in dialogues:
        try:
            facts = await _key_info_after(model, dialogue)
        except BadModelReply:
            facts = []
            counts["digests refused"] += 1
        counts.update(_score(dialogue, [value for _, value in facts], show=show))
        if show:
            print(dialogue["dialogue_id"], facts, flush=True)
    print(f"{model.info.name}, {len(dialogues)} dialogues, {time.monotonic() - started:.0f} s")
    for name, count in sorted(counts.items()):
        print(f"  {name:<55}{count:>5}")


async def _key_info_after(model: Model, dialogue: dict) -> list[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/threadkeep.db")
        try:
            migrate(database)
            key_info = KeyInfoCache(database)
            turns = [
                NewMessage(str(at), "user" if turn["speaker"] == "USER" else "assistant", turn["utterance"])
                for at, turn in enumerate(dialogue["turns"])
            ]
            stored = (await MessageLog(database, key_info).import_messages("owner", "chat", turns)).stored
            known = await database.read(key_info.known, stored[0].owner_pk, stored)
            read = await digest(model, stored, known, Budget(model.info.budget).one_summary)
            await database.write(key_info.store_reading, stored[0].owner_pk, stored, read.facts)
            return [(fact.current.key, fact.current.value) for fact in await key_info.facts("owner")]
        finally:
            database.close()


def _score(dialogue: dict, values: Sequence[str], *, show: bool) -> Counter[str]:
    final, ever = {}, []
    for frame in (frame for turn in dialogue["turns"] for frame in turn["frames"] if "state" in frame):
        final[frame["service"]] = frame["state"]["slot_values"]
        ever += [form for forms in frame["state"]["slot_values"].values() for form in forms]
    slots = [forms for service in final.values() for forms in service.values()]
    current = [form for forms in slots for form in forms]
    by_user = [turn["utterance"] for turn in dialogue["turns"] if turn["speaker"] == "USER"]
    by_anyone = [turn["utterance"] for turn in dialogue["turns"]]

    counts: Counter[str] = Counter()
    for forms in slots:
        source = _SAID if _holds(by_user, forms) else _ACCEPTED if _holds(by_anyone, forms) else _IMPLIED
        counts[f"final values {source}"] += 1
        counts[f"final values {source}: held"] += _holds(values, forms)
        if show and source == _SAID and not _holds(values, forms):
            print("  missed", forms)
    for value in values:
        counts["facts"] += 1
        counts["facts: unsupported"] += not _holds(by_user, [value])
        counts["facts: stale"] += _holds([value], ever) and not _holds([value], current)
        counts["facts: no slot's value"] += not _holds([value], ever)
    return counts


def _holds(texts: Iterable[str], forms: Sequence[str]) -> bool:
    """Return whether any text has any of the forms, as whole words."""
    return any(_words(form) in _words(text) for text in texts for form in forms)


def _words(text: str) -> str:
    words = [word for word in re.findall(r"\w+", text.lower()) if word != "the"]
    return f" {' '.join(words)} "
