"""Escapes the signs in a reply that are not meant as Markdown, for Slack and the terminal.

Both read CommonMark, which takes characters out of `2*3*4`, `__init__.py` and Windows paths. Each sign is
judged without looking past its own word, so the escaped text of a growing reply only grows.
"""

import re

_CODE_BLOCK = r"^[ >]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+$(?s:.*?)(?:^[ >]*+(?P=fence)[`~]*+ *+$|\Z)"
_INDENTED_CODE = r"(?:\A|(?<=\n\n))(?:(?: {4}|\t)(?![ \t]*+(?:[-*+] |\d++[.)] |```|~~~)).*+\n?)++"
# One that is still open counts to the end of the text, where its closing mark is yet to come.
_CODE_SPAN = r"(?P<ticks>(?<!`)`++)(?:.{0,2000}?(?:(?<!`)(?P=ticks)(?!`)|\Z))?"
_ADDRESS = r"https?://[^\s<>*`\\]++"
# The same shapes as in the page's markdown/escapes.js.
_ESCAPE = r"""
    ^\ {0,8}(?: \\[-+*>](?=\ ) | \\\# | \d{1,9}\\[.)](?=\ |$) )
  | \\\$(?=\d) | (?<=\d)\\\*(?=\d)
  | (?<![^\W_])(?<![\\:.)]) (?P<pair>(?:\\[*_~`$]){1,3}) [^\W_](?:[^\W_]|\ ){0,80} (?P=pair) (?![^\W_])
  | \\\[ [^\W_](?:[^\W_]|[\ ,，]){0,80} \\?\]
"""
_MEANT = "|".join((_CODE_BLOCK, _INDENTED_CODE, _CODE_SPAN, _ADDRESS, f"(?x:{_ESCAPE})"))
_LITERAL = r"""(?x:
    \\(?!\*\*|`|\|)[!-/:-@\[-_{-~] | \\(?=[*`]|$)   # a backslash that is no escape
  | (?<!\w)(?: __[^\W_]\w{0,80}?__(?!_) | _(?=[^\W_]{1,80}_[^\W_]) )   # a name
  | (?<!\*)(?: \*args | \*\*kwargs )(?![\w*])
  | ^>(?=[=\d]|>>\ ) | ^\*(?=\ \*[\ /][*\ ]*+[^*\ \n])   # a comparison, a prompt or a crontab
  | (?<=\])\((?!<?(?:https?://|mailto:|$))          # a call, and no link
)"""
_PART = re.compile(rf"(?P<meant>{_MEANT})|(?P<literal>{_LITERAL})|(?P<pipe>\\\|)|\*++|_++", re.MULTILINE)
_SIGN = re.compile(r"[\\*_>(]")

_BOLD_ITALIC = 3
_BEFORE_OPENING = re.compile(r"""[\s(\[*_~>]|(?<!\w)"|[^\x00-\x7f\w°]""")
_CANNOT_START = re.compile(r"[\s.,;:)\]}/=\\{^-]")
_CANNOT_END = re.compile(r"[\s(\[{,/=^\\]")
_GOES_ON = re.compile(r"[\w({\[/√-]|\.[A-Za-z]")
_POWER_OR_PATTERN = re.compile(r"[A-Za-z\d)\]]\*\*[A-Za-z\d(]|\s\*\*/|/\*\*[^\w$]")


def escape_literal_marks(reply: str) -> str:
    """Return Markdown that CommonMark shows with all the characters of its sums, names and paths."""
    opened: set[str] = set()

    def escaped(part: re.Match[str]) -> str:
        if part["pipe"]:
            # In a table's row, this is how a cell holds a "|".
            return part[0] if reply[reply.rfind("\n", 0, part.start()) + 1] == "|" else r"\\|"
        if part["meant"] or not (part["literal"] or _is_literal(part, opened)):
            return part[0]
        return _SIGN.sub(r"\\\g<0>", part[0])

    return _PART.sub(escaped, reply)


def _is_literal(run: re.Match[str], opened: set[str]) -> bool:
    """Return whether a run of "*" or "_" is text that CommonMark might take for emphasis.

    `opened` is kept up to date with the marks whose last run opened emphasis. Only those can close it.
    """
    marks, text, start, end = run[0], run.string, run.start(), run.end()
    before, after = text[start - 1] if start else " ", text[end : end + 2] or " "
    is_in_name = marks[0] == "_" and before.isalnum() and after[0].isalnum()
    if is_in_name or (before + after[0]).isspace():
        return False
    if len(marks) > _BOLD_ITALIC or (before == after[0] and before in "\"'"):
        return True
    if marks == "**":
        return bool(_POWER_OR_PATTERN.match(before + marks + after))
    was_open = marks[0] in opened
    opened.discard(marks[0])
    # Between two signs, as in "(.*?)", CommonMark would let it open too.
    is_between_signs = before in ".|)]" and not after[0].isspace()
    if was_open and not (_CANNOT_END.match(before) or _GOES_ON.match(after) or is_between_signs):
        return False
    if (not start or _BEFORE_OPENING.match(text, start - 1)) and not _CANNOT_START.match(after):
        opened.add(marks[0])
        return False
    return marks != "***"
