"""How soon an upload can be found, how reading grows with a file, and how stable chunks are.

python -m benchmarks.tools.reading [--encoder NAME] [FILE ...]
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import textwrap
import time
from pathlib import Path

from assistant.settings import DEFAULT_ENCODER
from memory.errors import ThreadkeepError
from tests.support.files import PdfPage, pdf, word_file
from tests.support.model_server import ModelServer
from tests.support.server import ServerProcess
from tools.document import Content
from tools.documents.chunks import chunk
from tools.readers.formats import format_of, read

NEEDLE = "quokka"
CHUNK_TOKENS = 1000


def paragraphs(count: int, seed: int = 0) -> list[str]:
    """Make paragraphs of about 75 made-up words, of which a few are common, as in a real language."""
    rng = random.Random(seed)
    words = ["".join(rng.choices("etaoinshrdlucm", k=rng.randrange(2, 9))) for _ in range(5000)]

    def sentence() -> str:
        return " ".join(words[int(len(words) ** rng.random()) - 1] for _ in range(rng.randrange(8, 22)))

    return [" ".join(f"{sentence().capitalize()}." for _ in range(5)) for _ in range(count)]


def report_pdf(pages: int, seed: int = 0) -> bytes:
    """Make a PDF with about 525 words a page, running lines and no bookmarks. The last page has `NEEDLE`."""
    texts, made = iter(paragraphs(7 * pages, seed)), []
    for number in range(1, pages + 1):
        page = PdfPage(y=60).put("Annual report", 72, 30).put(str(number), 300, 775)
        page.add(f"{(number - 1) // 10 + 1}.{(number - 1) % 10 + 1} Findings", size=14)
        for _ in range(7):
            page.add(*textwrap.wrap(next(texts), 100))
        made.append(page)
    made[-1].add(f"A {NEEDLE} was seen.")
    return pdf(*made)


def samples(pages: int) -> dict[str, bytes]:
    """Make a file of about `pages` pages in each format, by file name."""
    texts = paragraphs(7 * pages)
    parts = [(f"Section {at // 7 + 1} Findings", texts[at : at + 7]) for at in range(0, len(texts), 7)]

    def joined(heading: str, paragraph: str = "{}\n\n") -> bytes:
        return "".join(
            heading.format(title) + "".join(map(paragraph.format, body)) for title, body in parts
        ).encode()

    def fill(document) -> None:
        for title, body in parts:
            document.add_heading(title)
            for text in body:
                document.add_paragraph(text)

    return {
        "a.pdf": report_pdf(pages),
        "a.docx": word_file(fill),
        "a.html": joined("<h1>{}</h1>", "<p>{}</p>"),
        "a.md": joined("# {}\n\n"),
        "a.rst": joined("{}\n" + "=" * 30 + "\n\n"),
        "a.txt": joined("{}\n\n"),
        "a.csv": joined("{},text\n", "1,{}\n"),
    }


def reading_seconds(name: str, data: bytes) -> float:
    started = time.process_time()
    read(format_of(name, data), data)
    return time.process_time() - started


def growth() -> None:
    """Print the CPU time that reading takes in each format, at 100 and at 1,000 pages."""
    print("| Format | CPU seconds, 100 pages | 1,000 pages |\n|---|---|---|")
    small, large = samples(100), samples(1000)
    for name in small:
        reading_seconds(name, small[name])  # Imports its library.
        seconds = " | ".join(f"{reading_seconds(name, files[name]):.2f}" for files in (small, large))
        print(f"| {name[2:]} | {seconds} |")


def stability(name: str, content: Content) -> None:
    """Insert a paragraph at 20 places, one at a time, and count the chunks that are new."""

    def texts(text: str) -> list[str]:
        return [text[each.start : each.end] for each in chunk(Content(text), CHUNK_TOKENS)]

    before, text, changed = texts(content.text), content.text, []
    for place in range(20):
        at = text.find("\n", len(text) * place // 20) + 1
        changed.append(len(set(texts(f"{text[:at]}{paragraphs(1, place)[0]}\n{text[at:]}")) - set(before)))
    fill = statistics.mean(each.tokens for each in chunk(content, CHUNK_TOKENS)) / CHUNK_TOKENS
    print(
        f"{name}: chunks are {fill:.0%} full. Without its outline it has {len(before)}, and an edit", end=" "
    )
    print(f"changes {statistics.mean(changed):.1f} on average, {max(changed)} at most.")


async def findable(encoder: str, runs: int) -> None:
    """Time a real server from the first byte of an upload to a search that returns its last page."""
    with tempfile.TemporaryDirectory() as folder:
        async with (
            ModelServer() as model,
            ServerProcess(Path(folder) / "data", model, encoder=encoder) as server,
        ):
            seconds = []
            for run in range(runs):
                data, path = report_pdf(300, run), f"/v1/documents/report-{run}"
                started = time.perf_counter()
                (await server.http.put(path, content=data, params={"filename": "a.pdf"})).raise_for_status()
                search = {"query": NEEDLE, "max_tokens": 300}
                while (found := await server.http.post(f"{path}/find", json=search)).status_code == 409:
                    await asyncio.sleep(0.05)
                seconds.append(time.perf_counter() - started)
                assert NEEDLE in found.raise_for_status().json()["passages"][0]["text"]
                await server.http.delete(path)
    print(
        f"A 300-page PDF is findable after {statistics.median(seconds):.2f} s (worst {max(seconds):.2f} s)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="documents on which to measure chunks")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["findable", "growth", "chunks"])
    options = parser.parse_args()
    if options.only in (None, "findable"):
        asyncio.run(findable(options.encoder, options.runs))
    if options.only in (None, "growth"):
        growth()
    for file in options.files if options.only in (None, "chunks") else ():
        data = file.read_bytes()
        try:
            stability(file.name, read(format_of(file.name, data), data))
        except ThreadkeepError as error:
            print(f"{file.name}: {error.message}")


if __name__ == "__main__":
    main()
