"""Providers that speak OpenAI's chat completions, each with rules of its own."""

import json
from dataclasses import dataclass

from aiohttp import web

from tests.support.model_server import pairs_tool_calls, schema_in
from tests.support.providers.base import Asked, StandIn, events, halves, require


class ChatCompletions(StandIn):
    def routes(self):
        return [web.post("/{prefix:.*}chat/completions", self.chat)]

    def check(self, body):
        """Raise `Refused` for what this provider refuses."""

    def effort(self, body):
        return body.get("reasoning_effort")

    def thinking_parts(self, written):
        return [{"reasoning_content": half} for half in halves(written.thought)]

    def check_carried(self, message):
        """Raise `Refused` unless the message that called tools came back with its reasoning."""
        require(message.get("reasoning_content") == self.last_round.thought, "The reasoning is missing.")

    async def chat(self, request):
        body = await request.json()
        messages = body["messages"]
        require(pairs_tool_calls(messages), "Each tool call must be followed by its result.")
        self.check(body)
        if has_results := messages[-1]["role"] == "tool":
            asking = next(each for each in reversed(messages) if each["role"] == "assistant")
            require(len(asking["tool_calls"]) == len(self.last_round.calls), "Parallel calls were split.")
            self.check_carried(asking)
        cap = body.get("max_completion_tokens") or body["max_tokens"]
        asked = Asked(
            text_of(messages), cap, self.effort(body), body.get("stream"), "tools" in body, has_results
        )
        asked.schema = schema_in(body) or _schema_in_prompt(asked.text)
        return self._respond(body, asked, self.write(asked))

    def _respond(self, body, asked, written):
        calls = [{"tool_calls": [call.as_json() | {"index": at}]} for at, call in enumerate(written.calls)]
        parts = [*self.thinking_parts(written), *({"content": half} for half in halves(written.text)), *calls]
        reason = "length" if written.cut_off else "tool_calls" if calls else "stop"
        envelope = {"id": "chatcmpl-1", "created": 1, "model": body["model"]}
        usage = {"prompt_tokens": written.input_tokens, "completion_tokens": written.output_tokens}
        usage["total_tokens"] = written.input_tokens + written.output_tokens
        if asked.stream:
            choices = [{"delta": {"role": "assistant"} | part} for part in parts]
            choices += [{"delta": {}, "finish_reason": reason}]
            chunks = [envelope | {"choices": [{"index": 0} | choice]} for choice in choices]
            return events(*chunks, envelope | {"choices": [], "usage": usage}, done=True)
        message = {"content": ""}
        for name, value in (item for part in parts for item in part.items()):
            message[name] = message[name] + value if name in message else value
        choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": reason}
        return web.json_response(
            envelope | {"object": "chat.completion", "choices": [choice], "usage": usage}
        )


def text_of(messages):
    contents = [message.get("content") or "" for message in messages]
    parts = [[{"text": content}] if isinstance(content, str) else content for content in contents]
    return "\n".join(part.get("text", "") for some in parts for part in some)


def _schema_in_prompt(text):
    _, found, rest = text.partition('Reply in JSON: {"')
    return json.JSONDecoder().raw_decode('{"' + rest)[0] if found else None


class DeepSeek(ChatCompletions):
    def check(self, body):
        require(not schema_in(body), "This response_format type is unavailable now")
        wants_json = body.get("response_format", {}).get("type") == "json_object"
        require(not wants_json or "json" in text_of(body["messages"]).lower(), "Prompt must contain 'json'")
        replies = [each for each in body["messages"] if each["role"] == "assistant"]
        require(
            "tools" not in body or all(each.get("reasoning_content") for each in replies),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )

    def effort(self, body):
        return "none" if body.get("thinking") == {"type": "disabled"} else None


class OpenRouter(ChatCompletions):
    def check(self, body):
        require(
            self.effort(body) != "none", "Reasoning is mandatory for this endpoint and cannot be disabled."
        )

    def thinking_parts(self, written):
        block = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        texts = [
            {"reasoning": half, "reasoning_details": [block | {"text": half}]}
            for half in halves(written.thought)
        ]
        return [*texts, {"reasoning_details": [block | {"signature": written.signature}]}]

    def check_carried(self, message):
        blocks = [(each.get("text"), each.get("signature")) for each in message.get("reasoning_details", ())]
        expected = [(self.last_round.thought, self.last_round.signature)]
        require(blocks == expected, "Invalid `signature` in `thinking` block")


@dataclass
class Local(ChatCompletions):
    """A server whose chat template insists on one system message and on alternating roles."""

    window: int = 8192
    calls_tools: bool = True

    def check(self, body):
        roles = [
            each["role"] for each in body["messages"] if each["role"] != "tool" and not each.get("tool_calls")
        ]
        roles = roles[roles[0] == "system" :]
        require(
            roles == [("user", "assistant")[at % 2] for at in range(len(roles))],
            "Conversation roles must alternate user/assistant/user/assistant/...",
        )

    def effort(self, body):
        return "none" if body.get("chat_template_kwargs") == {"enable_thinking": False} else None


@dataclass
class Vllm(Local):
    """vLLM without a reasoning parser, so that thinking stays in the content."""

    opening: str = "<think>\n"
    lists_window: bool = True

    def routes(self):
        return [*super().routes(), *[web.get("/v1/models", self.models)] * self.lists_window]

    async def models(self, request):
        return web.json_response({"data": [{"id": "local", "max_model_len": self.window}]})

    def check(self, body):
        super().check(body)
        require(
            self.calls_tools or "tools" not in body,
            '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
        )
        tokens = Asked(text_of(body["messages"]), 0, None, False, False, False).tokens
        require(
            tokens + body["max_tokens"] <= self.window,
            f"'max_tokens' or 'max_completion_tokens' is too large: {body['max_tokens']}. This model's "
            f"maximum context length is {self.window} tokens and your request has {tokens} input tokens.",
        )

    def thinking_parts(self, written):
        closing = [] if written.cut_off else halves("\n</think>\n\n")
        pieces = [*halves(self.opening), written.thought, *closing] if written.thought else []
        return [{"content": piece} for piece in pieces]


@dataclass
class LlamaCpp(Local):
    sees: bool = False

    def routes(self):
        return [*super().routes(), web.get("/props", self.props)]

    async def props(self, request):
        template = {"supports_tools": True, "supports_tool_calls": self.calls_tools}
        settings = {"n_ctx": self.window}
        props = {"chat_template_caps": template, "default_generation_settings": settings}
        return web.json_response(props | {"modalities": {"vision": self.sees}})

    def check(self, body):
        super().check(body)
        # The real one would take them, and then write the model's calls into its reply.
        require(self.calls_tools or "tools" not in body, "Calls would come back as text.")
