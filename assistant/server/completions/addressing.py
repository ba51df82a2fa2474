"""Whom a request in OpenAI's format is for, and whether memory or the bare model answers it."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Request
from pydantic import BeforeValidator

from assistant.access.keys import Caller
from assistant.delivery.hub import ConversationAddress
from assistant.server.auth import acting_for, named_owner, quotas_of
from assistant.server.completions.open_webui import skips_memory, untangled
from assistant.server.completions.remembered import as_resent
from assistant.server.completions.request import CompletionRequest
from assistant.server.dependencies import CallerDep, Id, ServiceDep, TimeZoneDep
from assistant.service import Service
from memory.errors import Forbidden
from memory.resent.request import Resent

# Read as UTF-8, so that a header names the same thing as a path or a frame does.
_IdHeader = Annotated[
    Id | None, BeforeValidator(lambda value: value.encode("latin-1").decode() or None), Header()
]


@dataclass(frozen=True, slots=True)
class Addressing:
    """A request's caller, and the owner and conversation that it names. Headers come before the body."""

    service: Service
    caller: Caller
    request: Request
    zone: str | None
    user_header: str | None
    conversation_header: str | None
    open_webui_chat: str | None
    open_webui_task: str | None

    def admit(self, user: str | None) -> str | None:
        """Count the request against the owner that it names, and return that name."""
        named = self.user_header or user or None
        if named and not (self.caller.owner or named_owner(self.request)):  # Otherwise the gate has.
            quotas_of(self.request).count_request(self.caller, named)
        return named

    def owner(self, named: str | None) -> str:
        """Return the owner to act for, or raise if there is none or the caller may not."""
        return acting_for(self.caller, named, "X-User-Id or `user`")

    def conversation(self, in_body: str | None) -> str | None:
        return self.conversation_header or self.open_webui_chat or in_body

    async def as_meant(self, body: CompletionRequest) -> CompletionRequest:
        """Return the request with what its front end added set apart from what the user wrote."""
        if not self.open_webui_chat:
            return body
        return await asyncio.to_thread(untangled, body, self.service.models.main.info)

    def memory_for(
        self, body: CompletionRequest, named: str | None, conversation: str | None
    ) -> ConversationAddress | None:
        """Return where the request is a turn, or None if the bare model is to answer it."""
        chat = self.open_webui_chat
        if conversation and not (chat and (self.open_webui_task or skips_memory(chat, body))):
            return self.owner(named), conversation
        if self.caller.kind != "service":
            raise Forbidden("Only the service key may use the bare model. Send X-Conversation-Id.")
        return None

    async def resent(self, address: ConversationAddress, body: CompletionRequest) -> Resent:
        """Convert a request to a turn of the conversation at `address`."""
        # Open WebUI streams a chat with all of its history. Another conversation may span several chats.
        is_whole = address[1] == self.open_webui_chat and bool(body.stream)
        return await as_resent(
            self.service,
            self.caller,
            address,
            body,
            self.request.headers,
            is_whole=is_whole,
            time_zone=self.zone,
        )


async def _addressing(
    service: ServiceDep,
    caller: CallerDep,
    request: Request,
    zone: TimeZoneDep,
    x_conversation_id: _IdHeader = None,
    x_user_id: _IdHeader = None,
    x_openwebui_chat_id: _IdHeader = None,
    x_openwebui_user_id: _IdHeader = None,
    x_openwebui_task: _IdHeader = None,
) -> Addressing:
    user = x_user_id or x_openwebui_user_id
    return Addressing(
        service, caller, request, zone, user, x_conversation_id, x_openwebui_chat_id, x_openwebui_task
    )


AddressingDep = Annotated[Addressing, Depends(_addressing)]
