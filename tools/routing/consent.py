"""Telling whether a user agrees to the cost of a run."""

from memory.intents.cues import Cue
from memory.language.patterns import any_of
from memory.search.recall import Recall

_MOST_CHARS = 60
# The user is told that these words count, so they need no encoder.
_PLAIN_YES = any_of(
    r"(?:\W*+(?:yes|yeah|yep|y|sure|ok(?:ay)?|please|go (?:ahead|on)|do it|run it|proceed|continue|"
    r"confirm(?:ed)?|是的?|好的?|对|可以|行|请?继续|确认|吧)){1,4}\W*+"
)


async def agrees(recall: Recall, text: str) -> bool:
    """Return whether a message says yes, in any language, with nothing added."""
    if len(text) >= _MOST_CHARS:
        return False
    return bool(_PLAIN_YES.fullmatch(text)) or await recall.has_cue(text, Cue.consent)
