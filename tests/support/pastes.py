"""Long messages in many shapes, from what people paste to what only a stuck key would type."""

import base64
import json
import random

_WORDS = """
    the tenant shall pay rent on first day of each month and landlord keeps roof in good repair while river
    floods valley when snow melts our team lost final by two points after committee voted against proposal
""".split()  # noqa: SIM905


def _sentence(rng):
    return " ".join(rng.choices(_WORDS, k=rng.randint(5, 25))).capitalize() + "."


def _day(rng):
    return f"20{rng.randint(10, 30)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def _characters(first, last, count):
    return lambda rng: "".join(chr(rng.randint(first, last)) for _ in range(count))


_PIECES = {
    "prose": lambda rng: _sentence(rng) + rng.choice(["  ", " ", " ", "\n\n"]),
    "csv": lambda rng: f"{rng.randrange(10**6)},{_day(rng)},{rng.choice(_WORDS)},{rng.random() * 999:.2f}\n",
    "json": lambda rng: json.dumps({"id": rng.randrange(10**6), "tags": rng.choices(_WORDS, k=2)}) + ",",
    "log": lambda rng: f"{_day(rng)} 10:{rng.randint(10, 59)} WARN req-{rng.randrange(10**6)} timed out\n",
    "base64": lambda rng: base64.b64encode(rng.randbytes(57)).decode(),
    "digits": _characters(0x30, 0x39, 50),
    "spaced digits": "1 ",
    "column of numbers": lambda rng: f"{rng.randrange(100)}\n",
    "dates": lambda rng: f"{_day(rng)} 8 May 2023 yesterday ",
    "contacts": lambda rng: f"u{rng.randrange(10**6)}@example.org +44 20 7946 {rng.randint(1000, 9999)} ",
    "one word": _characters(0x61, 0x7A, 50),
    "one letter": "a",
    "spaces": " ",
    "newlines": "\n",
    "short lines": "a\n",
    "short sentences": "A b. ",
    "initials": "A. ",
    "dots": ".",
    "punctuation": lambda rng: "".join(rng.choices("!?.,;:-_/@#*", k=50)),
    "quotes": "\"a\" 'b' “c” ",
    "brackets": "<([{",
    "headings": lambda rng: f"## {rng.choice(_WORDS).title()} {rng.randrange(10**6)}\n\nText.\n\n",
    "numbered": lambda rng: "".join(f"{n}. {rng.choice(_WORDS).title()}\n\n" for n in range(1, 99)),
    "transcript": lambda rng: f"{rng.choice(['Ann', 'Bo'])}: {rng.choice(_WORDS)}\n",
    "chinese": lambda rng: _characters(0x4E00, 0x5DFF, rng.randint(5, 30))(rng) + "。",
    "unbroken chinese": _characters(0x4E00, 0x9FA5, 50),
    "full stops": "。",
    "emoji": _characters(0x1F600, 0x1F64F, 50),
    "combining marks": _characters(0x300, 0x36F, 50),
    "ligatures": "\ufdfa",
}
SHAPES = list(_PIECES)


def paste(shape, chars, seed=0):
    """Return exactly `chars` characters of that shape. The first is a letter, as blank text is refused."""
    piece, rng = _PIECES[shape], random.Random(seed)
    if isinstance(piece, str):
        return ("x" + piece * (chars // len(piece) + 1))[:chars]
    pieces, length = ["x"], 1
    while length < chars:
        pieces.append(piece(rng))
        length += len(pieces[-1])
    return "".join(pieces)[:chars]
