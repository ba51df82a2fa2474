"""Fonts such as Symbol and Wingdings, which show signs in the place of letters."""

import re

_PRIVATE_OFFSET = 0xF000
"""Windows keeps such a font's codes in the private use area, from here on."""
# A PDF puts six letters before a font's name, and LibreOffice a number after it.
_FONT_NAME = re.compile(
    r"(?:[a-z]{6}\+)?(symbol|wingdings[23]?|webdings|zapfdingbats)(?:mt|ps|-?regular|\d+)?"
)


def _table(stretches: dict[int, str], default: str) -> dict[int, str]:
    """Build a font's table from stretches of signs, each given with the code of its first."""
    signs = dict.fromkeys(range(0x21, 0x100), default) | {0x20: " "}
    for first, stretch in stretches.items():
        signs.update(enumerate(stretch, first))
    return signs | {code + _PRIVATE_OFFSET: sign for code, sign in signs.items()}


# Of a picture font, only the signs that can carry meaning are listed. Its ornaments read as bullets.
_TABLES = {
    "symbol": _table(
        {
            0x21: "!∀#∃%&∋()∗+,−./0123456789:;<=>?",
            0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_",
            0x60: "‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼",
            0xA0: " ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵",
            0xC0: "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓",
            0xE0: "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪€⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
        },
        "\ufffd",
    ),
    "wingdings": _table(
        {
            0x21: "✏✂✁",
            0x28: "☎✆✉✉",
            0x36: "⌛⌨",
            0x43: "👍👎☜☞☝☟✋☺😐☹💣☠⚐⚑✈☼💧❄",
            0x6C: "●○■☐☐☐☐⬧⧫◆❖⬥☒",
            0x80: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
            0xA0: " ○○○◉◎○▪☐▲✦★",
            0xD7: "◄➢▲▼",
            0xDF: "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⇔⇕",
            0xFB: "✗✓☒☑",
        },
        "•",
    ),
    "wingdings2": _table({0x4F: "✗✓☒☑☒☒", 0x69: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿", 0x98: "●○", 0xA2: "■☐"}, "•"),
    "wingdings3": _table({0x21: "←→↑↓", 0x66: "←→↑↓", 0x70: "▲▼△▽◀▶"}, "•"),
    "webdings": _table({0x33: "◀▶▲▼", 0x61: "✓", 0x63: "☐", 0x67: "■", 0x72: "✗"}, "•"),
    "zapfdingbats": _table({0x33: "✓✔✕✖✗✘", 0x48: "★", 0x6C: "●○■☐☐☐☐▲▼◆", 0xD4: "➔→↔↕"}, "•"),
}


def as_shown(text: str, font: str) -> str:
    """Return the signs that a font shows for the text: `m` in Symbol is `µ`. Other fonts change nothing."""
    name = font and _FONT_NAME.fullmatch(font.lower().replace(" ", ""))
    return text.translate(_TABLES[name[1]]) if name else text
