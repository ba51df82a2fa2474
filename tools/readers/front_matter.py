"""The block of YAML or TOML with which a Markdown article can open, and the title and URL in it."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any

import yaml

from tools.document import short_title, web_url

MAX_CHARS = 10_000
# A rule followed by prose is no front matter, so YAML must open with a field or a comment.
_YAML = re.compile(
    rf"---[ \t]*\n\s*(?=[\w\"'-]+[ \t]*:|#)(.{{0,{MAX_CHARS}}}?)\n(?:---|\.\.\.)[ \t]*(?=\n|\Z)", re.DOTALL
)
_TOML = re.compile(rf"\+\+\+[ \t]*\n(.{{0,{MAX_CHARS}}}?)\n\+\+\+[ \t]*(?=\n|\Z)", re.DOTALL)
_PLAIN_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*)$", re.MULTILINE)
_URL_FIELDS = ("url", "canonical_url", "canonical", "permalink", "html_url", "source_url", "link")


@dataclass(frozen=True, slots=True)
class FrontMatter:
    length: int = 0
    """The characters that it takes, with its two fences."""
    title: str | None = None
    url: str | None = None


def front_matter_of(text: str) -> FrontMatter:
    """Return the front matter that `text` opens with, which is empty if there is none."""
    if (block := _YAML.match(text) or _TOML.match(text)) is None:
        return FrontMatter()
    fields = {name.lower(): value for name, value in _fields(block).items() if isinstance(value, str)}
    urls = (web_url(fields.get(name)) for name in _URL_FIELDS)
    return FrontMatter(block.end(), short_title(fields.get("title")), next(filter(None, urls), None))


def _fields(block: re.Match[str]) -> dict[str, Any]:
    try:
        # The base loader builds nothing but strings, lists and maps.
        fields = yaml.load(block[1], yaml.BaseLoader) if block.re is _YAML else tomllib.loads(block[1])
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError):
        # People write `title: Refunds: how long they take`, which is not YAML.
        return {name: value.strip().strip("\"'") for name, value in _PLAIN_FIELD.findall(block[1])}
    return fields if isinstance(fields, dict) else {}
