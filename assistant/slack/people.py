"""Looking up the names, time zones and roles of people in Slack."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from cachetools import TTLCache

from assistant.slack.api import Refused, SlackApi, Unavailable
from assistant.slack.markup import MENTION, name_people
from memory.language.time_zones import offset_name, parse_zone
from memory.llm.model import Json

_NAME_CHARS = 80
_ZONE_SECONDS = 2


class _Profile(NamedTuple):
    name: str
    time_zone: str | None


class People:
    """Slack's user directory, with names and zones cached for an hour."""

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._profiles: TTLCache[str, _Profile] = TTLCache(10_000, ttl=3600)

    async def name(self, user: str) -> str:
        return (await self._profile(user)).name

    async def speaker(self, user: str) -> str:
        """Return the name to store on a person's messages, such as `Ada (U123)`.

        The id keeps namesakes apart, and stops anybody from taking over another's facts by renaming.
        """
        return await self.name(user) + speaker_suffix(user)

    async def time_zone(self, user: str) -> str | None:
        """Return a person's time zone, or None if Slack cannot tell it promptly."""
        with suppress(Unavailable, TimeoutError):
            if self._is_at_hand(user):
                async with asyncio.timeout(_ZONE_SECONDS):
                    return (await self._profile(user)).time_zone
        return None

    async def name_mentions(self, text: str) -> str:
        """Replace mentions with names, as far as the cache and the spare rate limit allow.

        A message that names a crowd must not use up the look-ups that other people's messages need.
        """
        names = {
            user: (await self._profile(user)).name for user in MENTION.findall(text) if self._is_at_hand(user)
        }
        return name_people(text, names)

    async def is_admin(self, user: str) -> bool:
        return bool((await self._look_up(user)).get("is_admin"))

    def _is_at_hand(self, user: str) -> bool:
        return user in self._profiles or self._api.has_spare("users.info")

    async def _profile(self, user: str) -> _Profile:
        if (profile := self._profiles.get(user)) is None:
            found = await self._look_up(user)
            name = found.get("real_name") or found.get("name") or user
            profile = self._profiles[user] = _Profile(" ".join(name.split())[:_NAME_CHARS], _zone_in(found))
        return profile

    async def _look_up(self, user: str) -> Json:
        try:
            return dict((await self._api.call("users.info", user=user))["user"])
        except Refused:
            return {}  # People from other organisations may be hidden.


def _zone_in(user: Json) -> str | None:
    """Return the name of a user's zone or, if this server does not know that name, its present offset."""
    with suppress(ValueError):
        parse_zone(zone := user.get("tz") or "")
        return zone
    if (seconds := user.get("tz_offset")) is None:
        return None
    return offset_name(timedelta(seconds=seconds))


def speaker_suffix(user: str) -> str:
    return f" ({user})"
