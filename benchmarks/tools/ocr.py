"""How many words OCR reads rightly, and what a page costs. It needs the extra `ocr`.

python -m benchmarks.tools.ocr [--photo] [--show] FILE.pdf:PAGE[,PAGE...] ...

Each page of a PDF with text is turned into a scan, and its text layer says what the scan should read as.
"""

import argparse
import io
import re
import time
import unicodedata
from collections import Counter

import numpy
import pypdfium2
from PIL import Image, ImageFilter
from rapidfuzz.distance import LCSseq

from memory.errors import ThreadkeepError
from tests.support.scans import saved
from tools.readers.formats import read

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+(?:[.,]\d+)*")
_NOTICE = re.compile(r"\[This text was read by OCR.*\]")


def words(text: str) -> list[str]:
    """Split a text into words and whole numbers. Each Chinese or Japanese character counts as a word."""
    return _WORD.findall(unicodedata.normalize("NFKC", _NOTICE.sub("", text)))


def scan_of(page: pypdfium2.PdfPage, *, is_photo: bool) -> bytes:
    """Return a JPEG at 200 dots to the inch that is askew, blurred and grainy.

    A photo also lies on its side on a dark table, in perspective and in uneven light.
    """
    sheet = page.render(scale=200 / 72).to_pil().convert("L")
    if is_photo:
        across, down = sheet.size
        corners = (-160, -80, -40, down + 60, across + 50, down + 90, across + 170, -50)
        sheet = sheet.transform(sheet.size, Image.QUAD, corners, Image.BICUBIC, fillcolor=60)
    sheet = sheet.rotate(93 if is_photo else 1, Image.BICUBIC, expand=True, fillcolor=60 if is_photo else 255)
    light = numpy.linspace(0.55 if is_photo else 0.95, 0.95, sheet.width)
    pixels = numpy.asarray(sheet.filter(ImageFilter.GaussianBlur(0.7))) * light
    pixels += numpy.random.default_rng(0).normal(0, 8, pixels.shape)
    return saved("JPEG", Image.fromarray(pixels.clip(0, 255).astype("uint8")), quality=60)


def text_of(file: pypdfium2.PdfDocument, index: int) -> str:
    single, data = pypdfium2.PdfDocument.new(), io.BytesIO()
    single.import_pages(file, [index])
    single.save(data)
    return read("pdf", data.getvalue()).text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+")
    parser.add_argument("--photo", action="store_true")
    parser.add_argument("--show", action="store_true", help="print what was read")
    options = parser.parse_args()
    for path, _, numbers in (each.rpartition(":") for each in options.pages):
        file, totals = pypdfium2.PdfDocument(path), Counter[str]()
        indexes = [int(number) - 1 for number in numbers.split(",")]
        for index in indexes:
            scan, start = scan_of(file[index], is_photo=options.photo), time.process_time()
            try:
                text = read("picture", scan).text
            except ThreadkeepError as refusal:
                text = ""
                print(f"{path}, page {index + 1}: {refusal.message}")
            totals["milliseconds"] += round(1000 * (time.process_time() - start))
            wanted, found = words(text_of(file, index)), words(text)
            totals["words"] += len(wanted)
            totals["right"] += (Counter(wanted) & Counter(found)).total()
            totals["in order"] += LCSseq.similarity(wanted, found)
            if options.show:
                print(text)
        print(
            f"{path}: {totals['words']} words, {totals['right'] / totals['words']:.1%} right, "
            f"{totals['in order'] / totals['words']:.1%} also in order, "
            f"{totals['milliseconds'] / len(indexes) / 1000:.1f} CPU seconds a page"
        )


if __name__ == "__main__":
    main()
