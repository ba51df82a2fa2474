"""What the assistant is doing for a reply, in words that every client can show to a person."""

import re

# While it runs, and once it has finished. A call may fail or be refused, so none claims a result.
_OWN_TOOLS = {
    "ask_for_a_person": ("Asking for a person", "Asked for a person"),
    "forget": ("Looking for what to forget", "Took a request to forget"),
    "query_table": ("Working through the table", "Worked through the table"),
    "read_history": ("Reading earlier messages", "Read earlier messages"),
    "read_whole_document": ("Reading the document", "Read the document"),
    "remember": ("Noting that down", "Took a request to remember"),
    "search_documents": ("Searching the documents", "Searched the documents"),
    "search_memory": ("Searching earlier messages", "Searched earlier messages"),
    "summarize_document": ("Summarising the document", "Summarised the document"),
}
_STRATEGY = _OWN_TOOLS["read_whole_document"]
_STEPS = {
    "collapse": "Combining findings",
    "map": "Reading",
    "merge": "Combining summaries",
    "plan": "Planning",
    "query": "Working through the table",
    "refine": "Reading in order",
    "summarize": "Summarising",
    "write": "Writing",
}
_BETWEEN_WORDS = re.compile(r"[_.-]+|(?<=[a-z])(?=[A-Z][a-z])")


def activity_label(tool: str | None, step: str = "", *, is_finished: bool = False) -> str:
    """Return words for a tool's call or, given None, for a strategy that reads a document.

    An operator's tool goes by its name. Its `step` is a remark of its own, and is in words already.
    """
    if own := _STRATEGY if tool is None else _OWN_TOOLS.get(tool):
        return own[1] if is_finished else _STEPS.get(step, own[0])
    words = [word.lower() if word.istitle() else word for word in _BETWEEN_WORDS.split(tool or "") if word]
    name = " ".join(words) or "a tool"
    return f"Used {name}" if is_finished else step or f"Using {name}"
