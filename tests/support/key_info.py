"""Key info and the log on a real database, without a server."""

from datetime import UTC, datetime, timedelta
from itertools import count

from memory.key_info.cache import KeyInfoCache
from memory.messages.log import MessageLog, NewMessage
from memory.store.owners import lock_owner
from memory.summaries.digest import digest
from tests.support.fake_model import FakeModel

START = datetime(2025, 3, 3, tzinfo=UTC)


class Speaker:
    """One owner, who sends messages and reads back the key info that they give."""

    def __init__(self, database, owner="ada", key_phrases=()):
        self.database, self.owner = database, owner
        self.key_info = KeyInfoCache(database, key_phrases)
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
        """Digest messages with a model that makes these `(key, value, line)` claims."""
        facts = [dict(zip(("key", "value", "line"), claim, strict=True)) for claim in claims]
        read = await digest(FakeModel(lambda _: {"summary": "ok", "facts": facts}), messages, [], 40)
        await self.database.write(self.key_info.store_extracted, await self.pk(), read.facts)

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
