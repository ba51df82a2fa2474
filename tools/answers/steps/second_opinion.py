"""Having the cheap model name the kind of a question, where the routing heads are unsure."""

from contextlib import suppress

from memory.errors import ModelError, RateLimited
from memory.llm.examples import TaskByExample
from memory.llm.model import Json, complete
from memory.text import quote
from tools.answers.run import Plan, Run, ready
from tools.routing.routes import QuestionKind

_REPLY_TOKENS = 6
_EXAMPLES: tuple[tuple[str, QuestionKind], ...] = (
    ("How many days' notice must I give?", "look_up"),
    ("worum geht's?", "summary"),
    ("any red flags?", "review"),
    ("How many tickets are about fees?", "count"),
    ("¿qué plazos hay en total?", "list"),
    ("Quem fundou a empresa?", "look_up"),
    ("how often is the word shall used", "occurrences"),
    ("提取关键信息", "key_information"),
    ("do any clauses conflict", "contradictions"),
    ("sum up all it says about tax", "topic"),
    ("How does the plot unfold?", "development"),
    ("qu'est-ce qui a changé dans cette version ?", "changes"),
    ("total sales by region", "calculation"),
    ("tldr, and how many are open?", "compound"),
    ("is there anything in it about pets", "look_up"),
)
_KINDS = {kind.replace("_", " "): kind for _, kind in _EXAMPLES}
_TASK = TaskByExample(
    f"A user asks about a file. Do not answer. Name the kind of request, one of: {', '.join(_KINDS)}.",
    *((quote("request", text), kind.replace("_", " ")) for text, kind in _EXAMPLES),
)


async def plan(run: Run) -> Plan[QuestionKind | None]:
    """Plan asking for the kind of the run's question. The result is None if the model fails or names none.

    A reply is stored, so that later estimates and runs agree with this one, and cost nothing.
    """
    request = _TASK.request(quote("request", run.question), _REPLY_TOKENS, "answer")
    # Given a free choice, a small model overrules a right guess more often than a wrong one.
    allowed = run.route.rivals if run.cheap.info.is_small else set(_KINDS.values())
    if not allowed or request.count_tokens() > run.cheap.info.budget:
        return ready(None)

    async def ask() -> Json:
        reply = await complete(run.cheap, request)
        name = reply.text.strip().rstrip(".").lower().replace("_", " ")
        # For a compound request, a model tends to name both kinds.
        return {"kind": "compound" if sum(each in name for each in _KINDS) > 1 else _KINDS.get(name)}

    async def execute() -> QuestionKind | None:
        kind: QuestionKind | None = None
        with suppress(ModelError, RateLimited):
            kind = (await run.step(request, run.scopes[0], ask))["kind"]
        return kind if kind in allowed else None

    return Plan(await run.estimate([request]), execute)
