"""Finding sentences that say what a fact says in other words, with recall and the encoder."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial

from memory.erasure.descriptions import sentence_vector
from memory.erasure.retellings.scan import MessageAddress
from memory.language.sentences import sentences
from memory.language.terms import words_of
from memory.search.encoder import Encoder
from memory.search.recall import Recall
from memory.text import Span

_SEARCHED_TOKENS = 4000
_LEAST_SIMILARITY = 0.45
"""Set for the default encoder, with `benchmarks.memory.forgetting`."""
_MOST_RIVALS = 50
_MOST_TOKENS_A_WORD = 1.7


class Paraphrases:
    """Searches an owner's messages for a fact by its meaning. With no encoder it finds nothing."""

    def __init__(self, recall: Recall, encoder: Encoder | None) -> None:
        self._recall, self._encoder = recall, encoder

    async def find(self, owner: str, claim: str, rivals: Sequence[str]) -> dict[MessageAddress, list[Span]]:
        """Return, by message, the sentences near `claim` in meaning, unless a rival is nearer."""
        encoder = self._encoder
        if encoder is None or not await asyncio.to_thread(_understands, encoder, claim):
            return {}
        await self._recall.index(owner)
        passages = await self._recall.search(owner, claim, _SEARCHED_TOKENS)

        vector = cache(partial(sentence_vector, encoder))

        def is_paraphrase(sentence: str) -> bool:
            similarity = float(vector(sentence) @ vector(claim)) if encoder.reads(sentence) else 0
            return similarity >= _LEAST_SIMILARITY and all(
                vector(sentence) @ vector(rival) < similarity for rival in rivals[:_MOST_RIVALS]
            )

        def compare() -> dict[MessageAddress, list[Span]]:
            found = defaultdict(list)
            for passage in passages:
                for start, end in sentences(passage.text):
                    if is_paraphrase(passage.text[start:end]):
                        address = (passage.conversation, passage.message_id)
                        found[address].append((passage.start + start, passage.start + end))
            return found

        return await asyncio.to_thread(compare)


def _understands(encoder: Encoder, text: str) -> bool:
    """Return whether the encoder knows the text's language. An unknown one splits into many tokens."""
    tokens = [span for span in encoder.encode(text)[1] if text[slice(*span)].strip().isalnum()]
    return encoder.reads(text) and len(tokens) <= _MOST_TOKENS_A_WORD * len(words_of(text))
