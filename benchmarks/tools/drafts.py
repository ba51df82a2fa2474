"""Plant changes in real documents, and measure how many reach the model and the answer, and at what cost.

python -m benchmarks.tools.drafts DATA_FOLDER

The new draft has words replaced, inserted and deleted at random, a paragraph moved and its lines rewrapped.
The model is a stand-in that explains nothing.
"""

import argparse
import asyncio
import random
import time
from pathlib import Path

import regex

from benchmarks.memory.search.retrieval import Product, temporary_product
from memory.store.owners import lock_owner
from tests.support.fake_model import FakeModel
from tools.answers.answerer import Answerer, Question
from tools.comparison.changes import compare_texts

_FILES = ("pep-0008.rst", "rfc6749.txt", "zh-ecommerce-law.txt")
_COUNTS = (3, 30, 300)
_WORD = regex.compile(r"(?<= )[a-z]{4,}(?= )|\p{Han}{2}(?=[，。])")
_WRAP = regex.compile(r"(?<=[a-z,])\n(?= *[a-z])")


def planted(text: str, count: int, chance: random.Random) -> tuple[str, str, list[str]]:
    """Return two drafts of a text, and the words that only one of them has."""
    words = sorted(chance.sample([each.span() for each in _WORD.finditer(text)], count), reverse=True)
    drafts, marks = [text, text], []
    for start, end in words:
        marks.append(mark := "".join(chance.choices("bcdfghjklmnpqrstvwxz", k=8)))
        word = text[start:end]
        sides = chance.choice([(word, mark), (word, f"{word} {mark}"), (f"{word} {mark}", word)])
        drafts = [draft[:start] + side + draft[end:] for draft, side in zip(drafts, sides, strict=True)]
    paragraphs = _WRAP.sub(" ", drafts[1]).split("\n\n")
    paragraphs.insert(len(paragraphs) // 2, paragraphs.pop(len(paragraphs) // 3))
    return drafts[0], "\n\n".join(paragraphs), marks


async def measure(product: Product, path: Path, count: int) -> str:
    *texts, marks = planted(path.read_text(), count, random.Random(count))
    drafts = []
    for id, text in zip(("old", "new"), texts, strict=True):
        await product.documents.put("ada", id, path.name, str(text).encode())
        drafts.append(await product.documents.wait("ada", id))
    model = FakeModel(lambda request: "Some things changed.", budget=8000)
    answerer = Answerer(product.database, product.finder, None, model, model, 100)
    owner = await product.database.write(lock_owner, "ada")
    answer = await answerer.ask(owner, Question("What changed?", drafts, intent="changes"))
    started = time.process_time()
    compare_texts(drafts[0].content, drafts[1].content)
    seconds = time.process_time() - started
    sent = " ".join(message["content"] for request in model.requests for message in request.messages)
    found = (sum(mark in text for mark in marks) for text in (sent, answer.answer))
    usage = (answer.usage.calls, sum(request.count_tokens() for request in model.requests))
    figures = (drafts[0].tokens, count, *found, answer.count, *usage)
    return f"| {path.name} | {' | '.join(f'{each:,}' for each in figures)} | {seconds:.2f} |"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "documents"
    print("| File | Tokens | Planted | Sent to the model | In the answer | Listed | Calls | Input | CPU s |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    with temporary_product(None) as product:
        for name in _FILES:
            for count in _COUNTS:
                print(await measure(product, folder / name, count), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
