"""Evidence recall in a specification, whose sections refer to one another and hold lists of terms.

python -m benchmarks.memory.search.specification DATA_FOLDER [--half development]
"""

import argparse
import asyncio
import tomllib
from pathlib import Path
from statistics import mean

from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.retrieval import temporary_product
from tools.document import Document
from tools.search.references import referenced_spans
from tools.search.section_finder import FoundPassage

_QUESTIONS = Path(__file__).with_suffix(".toml")
_SEARCHES = {"1,000 tokens": (1000, False), "as in a turn": (1350, True)}


def share_found(document: Document, found: list[FoundPassage], section: str, phrases: list[str]) -> float:
    """Return the share of the phrases that were returned from that section."""
    [(start, end)] = referenced_spans(document.content, f"section {section}")

    def words(first: int, last: int) -> str:
        return " ".join(document.content.text[max(first, start) : min(last, end)].split())

    if missing := [phrase for phrase in phrases if phrase not in words(start, end)]:
        raise ValueError(f"Section {section} does not hold {missing}.")
    return mean(any(phrase in words(each.start, each.end) for each in found) for phrase in phrases)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=["development", "held_out"], default="held_out")
    parser.add_argument("--keywords-only", action="store_true")
    add_encoder_options(parser)
    options = parser.parse_args()
    with temporary_product(None if options.keywords_only else open_encoder(options)) as product:
        data = (options.data / "documents/rfc6749.txt").read_bytes()
        await product.documents.put("reader", "d", "rfc6749.txt", data)
        await product.finder.index(document := await product.documents.wait("reader", "d"))
        for name, search in _SEARCHES.items():
            shares = [
                share_found(
                    document, await product.finder.find([document], question, *search), section, phrases
                )
                for question, section, *phrases in tomllib.loads(_QUESTIONS.read_text())[options.half]
            ]
            print(f"{name}: {mean(shares):.1%}  ({' '.join(f'{share:.1f}' for share in shares)})")


if __name__ == "__main__":
    asyncio.run(main())
