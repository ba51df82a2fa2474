"""Looking up the names and roles of people in Slack."""

from cachetools import TTLCache

from assistant.slack.api import Refused, SlackApi
from assistant.slack.markup import MENTION, name_people
from memory.llm.model import Json

_NAME_CHARS = 80


class People:
    """Slack's user directory, with names cached for an hour."""

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._names: TTLCache[str, str] = TTLCache(10_000, ttl=3600)

    async def speaker(self, user: str) -> str:
        """Return the name to store on a person's messages, such as `Ada (U123)`.

        The id keeps namesakes apart, and stops anybody from taking over another's facts by renaming.
        """
        return await self._name(user) + speaker_suffix(user)

    async def name_mentions(self, text: str) -> str:
        """Replace mentions with names, as far as the cache and the spare rate limit allow.

        A message that names a crowd must not use up the look-ups that other people's messages need.
        """
        names = {
            user: await self._name(user)
            for user in MENTION.findall(text)
            if user in self._names or self._api.has_spare("users.info")
        }
        return name_people(text, names)

    async def is_admin(self, user: str) -> bool:
        return bool((await self._look_up(user)).get("is_admin"))

    async def _name(self, user: str) -> str:
        if (name := self._names.get(user)) is None:
            found = await self._look_up(user)
            name = found.get("real_name") or found.get("name") or user
            name = self._names[user] = " ".join(name.split())[:_NAME_CHARS]
        return name

    async def _look_up(self, user: str) -> Json:
        try:
            return dict((await self._api.call("users.info", user=user))["user"])
        except Refused:
            return {}  # People from other organisations may be hidden.


def speaker_suffix(user: str) -> str:
    return f" ({user})"
