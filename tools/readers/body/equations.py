"""Writing equations on one line, as in `(a+b)/2` and `10⁶`, from Word's OMML and from MathML."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from tools.readers.marks import lowered, raised, struck

OMML = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
UNREAD_EQUATION = "[An equation that could not be read.]"
"""What stands for an object of the old Equation Editor."""

_ONE_TERM = re.compile(r"(?:\d+(?:[.,]\d+)*|[^\W\d]+|\W|\([^()]*\)|\[[^\[\]]*\])")
_STYLED_LETTER = re.compile("[\U0001d400-\U0001d7ff\u210e]")
_INVISIBLE_OPERATORS = str.maketrans("\u2061\u2064", "  ", "\u2062\u2063")
_ROOT_SIGNS = {"": "√", "2": "√", "3": "∛", "4": "∜"}
_ACCENTS = dict(zip("¯‾^ˆ~˜˙¨→", "\u0305\u0305\u0302\u0302\u0303\u0303\u0307\u0308\u20d7", strict=True))


class _Fraction(str):
    """A written fraction, which needs brackets where it touches another term."""


def from_omml(element: Any) -> str:
    return _tidied(_omml(element))


def from_mathml(element: Any) -> str:
    return _tidied(_mathml(element))


def _omml(element: Any) -> str:
    """Write an OMML element. Its properties are children whose names end in `Pr`."""
    name = _name(element)

    def part(name: str) -> str:
        return _sequence(map(_omml, element.iterchildren(OMML + name)))

    def parts(name: str) -> list[str]:
        return [_omml(child) for child in element.iterchildren(OMML + name)]

    def option(option: str, default: str) -> str:
        found = element.find(f"{OMML}{name}Pr/{OMML}{option}")
        return default if found is None else str(found.get(OMML + "val", ""))

    forms: dict[str, Callable[[], str]] = {
        "t": lambda: element.text or "",
        "f": lambda: _fraction(part("num"), part("den"), has_bar=option("type", "bar") != "noBar"),
        "sPre": lambda: _scripted("", part("sub"), part("sup")) + part("e"),
        "limLow": lambda: _scripted(part("e"), part("lim"), "") + " ",
        "limUpp": lambda: _scripted(part("e"), "", part("lim")),
        "rad": lambda: _root(part("e"), part("deg")),
        "nary": lambda: f"{_scripted(option('chr', '∫'), part('sub'), part('sup'))} {part('e')}",
        "d": lambda: option("begChr", "(") + option("sepChr", "|").join(parts("e")) + option("endChr", ")"),
        "func": lambda: f"{part('fName')} {part('e')}",
        "acc": lambda: _accented(part("e"), option("chr", "^")),
        "bar": lambda: _accented(part("e"), "¯"),
        "m": lambda: "; ".join(parts("mr")),
        "mr": lambda: ", ".join(parts("e")),
        "eqArr": lambda: "; ".join(parts("e")).replace("&", ""),
        "oMathPara": lambda: "; ".join(parts("oMath")),
    }
    if name.endswith("Pr"):
        return ""
    if name in ("sSub", "sSup", "sSubSup"):
        return _scripted(part("e"), part("sub"), part("sup"))
    return forms[name]() if name in forms else _sequence(map(_omml, element))


def _mathml(element: Any) -> str:
    name = _name(element)
    if name in ("annotation", "annotation-xml", "mphantom"):
        return ""
    parts = [_mathml(child) for child in element]
    first, second, third, *_ = [*parts, "", "", ""]
    forms: dict[str, Callable[[], str]] = {
        "mfrac": lambda: _fraction(first, second, has_bar=element.get("linethickness") not in ("0", "0px")),
        "msub": lambda: _scripted(first, second, ""),
        "msup": lambda: _scripted(first, "", second),
        "msubsup": lambda: _scripted(first, second, third),
        "munder": lambda: _scripted(first, second, "") + " ",
        "mover": lambda: _accented(first, second),
        "munderover": lambda: _scripted(first, second, third) + " ",
        "mmultiscripts": lambda: _multiscripts([_name(child) for child in element], parts),
        "msqrt": lambda: _root(_sequence(parts), ""),
        "mroot": lambda: _root(first, second),
        "mfenced": lambda: element.get("open", "(") + ", ".join(parts) + element.get("close", ")"),
        "menclose": lambda: (struck if "strike" in element.get("notation", "") else str)(_sequence(parts)),
        "mtable": lambda: "; ".join(parts),
        "mtr": lambda: ", ".join(parts),
        "mspace": lambda: " ",
        "mtext": lambda: "".join(element.itertext()),
    }
    return forms[name]() if name in forms else _sequence([(element.text or "").strip(), *parts])


def _name(element: Any) -> str:
    """Return a tag's name without its namespace, or without the prefix that an HTML parser leaves."""
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _sequence(parts: Iterable[str]) -> str:
    """Join terms. A fraction is set off from a term that it touches, or 2½ would read as 21/2."""
    terms = [part for part in parts if part]
    if len(terms) == 1:
        return terms[0]
    text = ""
    for index, term in enumerate(terms):
        following = terms[index + 1].lstrip("\u2062")[:1] if index + 1 < len(terms) else ""
        if isinstance(term, _Fraction):
            if text[-1:].isdecimal() and term.replace("/", "").isdecimal():
                term = f" {term}"
            elif text[-1:].isalnum() or text.endswith(("/", "÷")) or following.isalnum() or following == "(":
                term = f"({term})"
        text += term
    return text


def _grouped(text: str) -> str:
    """Put brackets around text, unless it is one term."""
    return text if not text or _ONE_TERM.fullmatch(text.strip()) else f"({text.strip()})"


def _fraction(above: str, below: str, *, has_bar: bool) -> str:
    return _Fraction(f"{_grouped(above)}/{_grouped(below)}") if has_bar else f"{above}; {below}"


def _scripted(base: str, below: str, above: str) -> str:
    return _grouped(base) + lowered(below.strip()) + raised(above.strip())


def _multiscripts(names: list[str], parts: list[str]) -> str:
    """Write a base with pairs of lower and upper scripts. Those after `mprescripts` stand before it."""
    split = names.index("mprescripts") if "mprescripts" in names else len(names)
    before, after = parts[split + 1 :], parts[1:split]
    base = _scripted("".join(parts[:1]), "".join(after[::2]), "".join(after[1::2]))
    return _scripted("", "".join(before[::2]), "".join(before[1::2])) + base


def _root(base: str, degree: str) -> str:
    return _ROOT_SIGNS.get(degree, f"{raised(degree)}√") + _grouped(base)


def _accented(base: str, accent: str) -> str:
    accent = _ACCENTS.get(accent, accent)
    is_accent = len(accent) == 1 and unicodedata.combining(accent)
    return _grouped(base) + accent if is_accent else _scripted(base, "", accent)


def _tidied(text: str) -> str:
    """Write italic and bold letters as ordinary ones, with single spaces."""
    text = _STYLED_LETTER.sub(lambda letter: unicodedata.normalize("NFKC", letter[0]), text)
    return " ".join(text.translate(_INVISIBLE_OPERATORS).split())
