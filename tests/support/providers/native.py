"""Providers with formats of their own: Anthropic, Google and Ollama."""

import json
from dataclasses import dataclass

from aiohttp import web

from tests.support.providers.base import Asked, StandIn, events, halves, require


class Claude(StandIn):
    """Anthropic's API. It always thinks, and a thinking block is bound to everything that came before it."""

    path = ""

    def routes(self):
        return [web.post("/v1/messages", self.messages)]

    async def messages(self, request):
        body = await request.json()
        messages, kind = body["messages"], body.get("thinking", {}).get("type")
        require("temperature" not in body, "`temperature` is deprecated for this model.")
        require(kind != "disabled", '"thinking.type.disabled" is not supported for this model.')
        require(messages[0]["role"] == "user", 'messages: first message must use the "user" role')
        if has_results := messages[-1]["content"][0]["type"] == "tool_result":
            require("tools" in body, "Requests with `tool_use` blocks must define `tools`.")
            thinking, *calls = messages[-2]["content"]
            signed = self.last_round
            require(len(calls) == len(signed.calls), "`thinking` blocks cannot be modified.")
            require(
                (thinking.get("thinking"), thinking.get("signature")) == (signed.thought, signed.signature)
                and _prefix(body, messages[:-2]) == self._signed_prefix,
                "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
            )
        config = body.get("output_config", {})
        blocks = [*body.get("system", ()), *(block for each in messages for block in each["content"])]
        asked = Asked(
            "\n".join(block.get("text", "") for block in blocks),
            body["max_tokens"],
            "none" if kind == "between_tools" else config.get("effort"),
            body.get("stream"),
            "tools" in body,
            has_results,
            (body.get("output_format") or config.get("format", {})).get("schema"),
        )
        if (written := self.write(asked)).calls:
            self._signed_prefix = _prefix(body, messages)
        message = _claude_message(body, written)
        return events(*_claude_events(message), named=True) if asked.stream else web.json_response(message)


def _prefix(body, messages):
    prefix = json.dumps([body.get("system"), body.get("tools"), messages])
    return json.loads(prefix, object_hook=lambda fields: fields | {"cache_control": None})


def _claude_message(body, written):
    content = [{"type": "thinking", "thinking": written.thought, "signature": written.signature}]
    content = content * bool(written.thought) + [{"type": "text", "text": written.text}] * bool(written.text)
    content += [
        {"type": "tool_use", "id": each.id, "name": each.name, "input": each.arguments}
        for each in written.calls
    ]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": "max_tokens" if written.cut_off else "tool_use" if written.calls else "end_turn",
        "usage": {"input_tokens": written.input_tokens, "output_tokens": written.output_tokens},
    }


def _claude_events(message):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        emptied = {name: type(block[name])() for name in block.keys() - {"type", "id", "name"}}
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        deltas = [
            {"type": f"{name}_delta", name: half}
            for name in ("thinking", "text")
            for half in halves(block.get(name))
        ]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        if "input" in block:
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"]},
        "usage": message["usage"],
    }
    yield {"type": "message_stop"}


class Gemini(StandIn):
    path = ""

    def routes(self):
        return [web.post("/models/{call}", self.generate)]

    async def generate(self, request):
        body = json.loads(await request.text(), object_hook=_with_plain_keys)
        contents, config = body["contents"], body["generationconfig"]
        require(contents[0]["role"] == "user", "The first turn must be the user's.")
        if has_results := "functionresponse" in contents[-1]["parts"][0]:
            calls = [part for part in contents[-2]["parts"] if "functioncall" in part]
            require(
                len(calls) == len(self.last_round.calls) == len(contents[-1]["parts"]), "Calls were split."
            )
            require(
                calls[0].get("thoughtsignature") == self.last_round.signature,
                "Function call is missing a thought_signature in functionCall parts.",
            )
        turns = [body.get("systeminstruction", {"parts": []}), *contents]
        original = (await request.json())["generationConfig"]
        asked = Asked(
            "\n".join(part.get("text", "") for turn in turns for part in turn["parts"]),
            config["maxoutputtokens"],
            config.get("thinkingconfig", {}).get("thinkinglevel"),
            "stream" in request.match_info["call"],
            "tools" in body,
            has_results,
            next((value for name, value in original.items() if name.lower().endswith("schema")), None),
        )
        written = self.write(asked)
        parts = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in written.calls]
        parts += [{"text": written.text}] * bool(written.text)
        for first in parts[:1]:
            first["thoughtSignature"] = written.signature
        reason = "MAX_TOKENS" if written.cut_off else "STOP"
        response = {
            "candidates": [
                {"content": {"role": "model", "parts": parts}, "finishReason": reason, "index": 0}
            ],
            "usageMetadata": {
                "promptTokenCount": written.input_tokens,
                "candidatesTokenCount": written.output_tokens - written.thinking_tokens,
                "thoughtsTokenCount": written.thinking_tokens,
                "totalTokenCount": written.input_tokens + written.output_tokens,
            },
        }
        return events(response) if asked.stream else web.json_response(response)


def _with_plain_keys(fields):
    """Lower-case the keys and drop their underscores, since Google takes snake case and camel case."""
    return {name.replace("_", "").lower(): value for name, value in fields.items()}


@dataclass
class Ollama(StandIn):
    capabilities: tuple = ("completion", "tools", "thinking")
    path = ""

    def routes(self):
        return [web.post("/api/chat", self.chat), web.post("/api/show", self.show)]

    def error(self, refused):
        return {"error": refused.message}

    async def show(self, request):
        return web.json_response({"capabilities": self.capabilities})

    async def chat(self, request):
        body = await request.json()
        messages, options = body["messages"], body["options"]
        require("tools" in self.capabilities or "tools" not in body, "local does not support tools")
        if has_results := messages[-1]["role"] == "tool":
            require(messages[-3].get("thinking") == self.last_round.thought, "The thinking is missing.")
        asked = Asked(
            "\n".join(each.get("content", "") for each in messages),
            options["num_predict"],
            None if body.get("think", "thinking" in self.capabilities) else "none",
            body["stream"],
            "tools" in body,
            has_results,
            body.get("format"),
        )
        # The real one would cut the prompt without a word.
        require(asked.tokens + asked.cap <= options.get("num_ctx", 4096), "The window is too small.")
        written = self.write(asked)
        calls = [{"function": {"name": call.name, "arguments": call.arguments}} for call in written.calls]
        parts = [
            {"thinking": written.thought},
            {"content": written.text},
            {"tool_calls": calls} if calls else {},
        ]
        ending = {
            "done": True,
            "done_reason": "length" if written.cut_off else "stop",
            "prompt_eval_count": written.input_tokens,
            "eval_count": written.output_tokens,
        }

        def line(part, **fields):
            message = {"role": "assistant", "content": ""} | part
            return json.dumps({"model": body["model"], "message": message, "done": False} | fields) + "\n"

        if asked.stream:
            return web.Response(text="".join(map(line, parts)) + line({}, **ending))
        return web.Response(
            text=line(parts[0] | parts[1] | parts[2], **ending), content_type="application/json"
        )
