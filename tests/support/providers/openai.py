"""OpenAI and Azure, whose current models take tools only through the Responses API."""

from dataclasses import dataclass

from aiohttp import web

from tests.support.providers.base import Asked, events, halves, require
from tests.support.providers.chat import ChatCompletions


@dataclass
class OpenAI(ChatCompletions):
    efforts: tuple = (None, "low")

    def routes(self):
        return [*super().routes(), web.post("/{prefix:.*}responses", self.responses)]

    def check(self, body):
        require(
            "max_tokens" not in body,
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
        )
        require(
            "tools" not in body or self.effort(body) == "none",
            "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        )
        self._check_sampling(body, self.effort(body))

    def _check_sampling(self, body, effort):
        require("chat_template_kwargs" not in body, "Unknown parameter: 'chat_template_kwargs'.")
        require(effort in self.efforts, f"Unsupported value: 'reasoning_effort' does not support '{effort}'.")
        require(
            effort == "none" or body.get("temperature", 1) == 1,
            "Unsupported value: 'temperature' does not support 0 with this model.",
        )

    def thinking_parts(self, written):
        return []

    async def responses(self, request):
        body = await request.json()
        effort, items = body.get("reasoning", {}).get("effort"), body["input"]
        self._check_sampling(body, effort)
        require(body.get("store") is False, "The conversation would be kept for 30 days.")
        if has_results := items[-1].get("type") == "function_call_output":
            kinds = [item.get("type") for item in items[-5:]]
            require(kinds == ["reasoning", *["function_call"] * 2, *["function_call_output"] * 2], str(kinds))
            require(items[-5].get("encrypted_content") == self.last_round.signature, "Item rs_1 not found.")
        contents = [item.get("content") or [] for item in items if item.get("type") != "reasoning"]
        texts = [
            each if isinstance(each, str) else "".join(part.get("text", "") for part in each)
            for each in contents
        ]
        asked = Asked(
            "\n".join([body.get("instructions", ""), *texts]),
            body["max_output_tokens"],
            effort,
            body.get("stream"),
            "tools" in body,
            has_results,
            body.get("text", {}).get("format", {}).get("schema"),
        )
        response = _response(body, self.write(asked))
        return events(*_streamed(response), named=True) if asked.stream else web.json_response(response)


class Azure(OpenAI):
    path = ""


def _response(body, written):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": []}
    if "reasoning.encrypted_content" in body.get("include", ()):
        reasoning["encrypted_content"] = written.signature
    output = [reasoning]
    for call in written.calls:
        item = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "status": "completed"}
        output.append(item | call.as_json()["function"])
    if written.text:
        content = [{"type": "output_text", "text": written.text, "annotations": []}]
        output.append(
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        )
    usage = {"input_tokens": written.input_tokens, "output_tokens": written.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    usage["output_tokens_details"] = {"reasoning_tokens": written.thinking_tokens}
    ending = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    envelope = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"]}
    return (
        envelope
        | {"output": output, "usage": usage}
        | (ending if written.cut_off else {"status": "completed"})
    )


def _streamed(response):
    yield {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        emptied = {name: type(item[name])() for name in ("arguments", "content") if name in item}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | emptied}
        for half in halves(item.get("arguments", "")):
            yield {"type": "response.function_call_arguments.delta", "delta": half} | place
        for half in halves(item["content"][0]["text"] if "content" in item else ""):
            yield {"type": "response.output_text.delta", "content_index": 0, "delta": half} | place
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}
