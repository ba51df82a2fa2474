"""A stand-in for a model that reads perfectly. It sees only the request, as a real one would."""

import json
import re
from dataclasses import dataclass

from memory.llm.model import Completion, Usage
from memory.llm.tokens import clip, count_tokens


@dataclass
class Asked:
    """One request of a strategy, taken apart."""

    instructions: str
    text: str
    question: str
    schema: dict | None

    @classmethod
    def of(cls, messages, schema):
        def inside(tag):
            match = re.search(rf"<{tag}>\n(.*)\n</{tag}>", messages[-1]["content"], re.DOTALL)
            return match[1] if match else ""

        return cls(messages[0]["content"], inside("text"), inside("question"), schema)

    @property
    def kind(self):
        """The step of a strategy that made the request, judged by its schema or its instructions."""
        fields = self.schema["properties"] if self.schema else ()
        kinds = {"findings": "map", "score": "rerank", "parts": "plan", "claims": "judge"}
        starts = {"Summarise": "summary", "Shorten": "collapse", "You are reading": "refine"}
        named = [kind for field, kind in kinds.items() if field in fields]
        named += [kind for start, kind in starts.items() if self.instructions.startswith(start)]
        return named[0] if named else "write"


class Reader:
    """A script for `FakeModel`. It finds every match of `pattern`, whose first group is the item's name.

    Any kind of request can be taken over: `reader.on["write"] = lambda asked: "..."`. Returning None
    from there leaves the request to the reader.
    """

    def __init__(self, pattern=r"(?!)", reply_tokens=1000):
        self.pattern = re.compile(pattern)
        self.reply_tokens = reply_tokens
        self.on = {}
        self.seen = []

    def __call__(self, request):
        reply = self.reply(Asked.of(request.messages, request.schema))
        if (
            isinstance(reply, dict)
            and count_tokens(text := json.dumps(reply, ensure_ascii=False)) > self.reply_tokens
        ):
            usage = Usage(1, request.count_tokens(), self.reply_tokens)
            return Completion(clip(text, self.reply_tokens), usage, cut_off=True)
        return reply

    def over_http(self, body):
        """Reply to a request's body. Use this method as a script for `ModelServer`."""
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        return self.reply(Asked.of(body["messages"], schema))

    def calls(self, kind):
        """Return the requests of that kind that have been seen."""
        return [asked for asked in self.seen if asked.kind == kind]

    def reply(self, asked):
        self.seen.append(asked)
        if asked.kind in self.on and (reply := self.on[asked.kind](asked)) is not None:
            return reply
        matches = list(self.pattern.finditer(asked.text))
        found = " ".join(dict.fromkeys(match[0] for match in matches))
        match asked.kind:
            case "map":
                return {"findings": [{"quote": each[0], "name": each[1] or ""} for each in matches]}
            case "rerank":
                quote = matches[0][0] if matches else ""
                return {"quote": quote, "answer": quote, "score": 90 if matches else 0}
            case "plan":
                return {"parts": [], "calculation": ""}
            case "judge":
                return {"claims": []}
            case "summary" | "collapse":
                return found or "Nothing of note."
        return found or "No answer."
