"""Key info and the log on a real database, without a server."""

import re
from datetime import UTC, datetime, timedelta
from itertools import count

from memory.key_info.cache import KeyInfoCache
from memory.key_info.editing import remember_said
from memory.messages.log import MessageLog, NewMessage
from memory.store.owners import lock_owner
from memory.summaries.digest import digest
from tests.support.fake_model import FakeModel

START = datetime(2025, 3, 3, tzinfo=UTC)


def number_of(value, prompt):
    """Return the number under which a request lists the known fact with this value."""
    return int(re.search(rf"^(\d+) [^:]*: {re.escape(value)}", prompt, re.MULTILINE)[1])


async def pin_words(database, message, words, owner="ada"):
    start = message.text.index(words)
    return await remember_said(database, owner, message, (start, start + len(words)))


class Speaker:
    """One owner, who sends messages and reads back the key info that they give."""

    def __init__(self, database, owner="ada", key_phrases=(), **options):
        self.database, self.owner = database, owner
        self.key_info = KeyInfoCache(database, key_phrases, **options)
        self.log = MessageLog(database, self.key_info)
        self._ids = count(1)

    async def say(self, *texts, day=0, name=None, conversation="c"):
        """Store messages and return them. Each is the text of a user's message, or a `(role, text)` pair."""
        messages = [
            NewMessage(f"m{next(self._ids)}", role, text, name, START + timedelta(days=day))
            for role, text in (each if isinstance(each, tuple) else ("user", each) for each in texts)
        ]
        return (await self.log.import_messages(self.owner, conversation, messages)).stored

    async def extract(self, messages, *claims):
        """Digest messages with a model that reports these facts, each a dict or `(key, value, line)`.

        A dict's `of` holds values, in place of the numbers under which the model is shown them.
        """

        def report(request):
            known = request.messages[1]["content"].partition("</known>")[0]
            facts = [
                each | {"of": [number_of(value, known) for value in each.get("of", ())]}
                if isinstance(each, dict)
                else dict(zip(("key", "value", "line"), each, strict=True))
                for each in claims
            ]
            return {"summary": "ok", "facts": facts}

        await self.read(messages, FakeModel(report))

    async def replace(self, old, text, key, value):
        """Say a text, and have a model find that its value replaces an old one."""
        new = {"key": key, "value": value, "line": 1, "change": "replace", "of": [old]}
        await self.extract(await self.say(text), new)

    async def note(self, text, words):
        """Say a text, pin some of its words as a note, and return the message."""
        [message] = await self.say(text)
        await pin_words(self.database, message, words, self.owner)
        return message

    async def read(self, messages, model):
        """Digest messages with a model, and store what it makes of key info."""
        owner_pk = await self.pk()
        known = await self.database.read(self.key_info.known, owner_pk, messages)
        read = await digest(model, messages, known, 40)
        await self.database.write(self.key_info.store_reading, owner_pk, messages, read.facts)

    async def pk(self):
        return (await self.database.write(lock_owner, self.owner)).pk

    async def values(self):
        return sorted(f"{fact.current.key}={fact.current.value}" for fact in await self.facts())

    async def facts(self):
        return await self.key_info.facts(self.owner)

    async def id_of(self, value):
        return next(fact.current.fact_id for fact in await self.facts() if fact.current.value == value)

    async def newest(self):
        """Return the key of the owner's newest statement."""
        return await self.database.read(self.key_info.newest_pk, await self.pk())

    async def prompt(self, question="", through=0, max_tokens=300, asking=None):
        """Return the key info that a prompt for this question would hold."""
        owner_pk = await self.pk()
        return await self.database.read(
            self.key_info.for_prompt, owner_pk, question, through, max_tokens, asking
        )
