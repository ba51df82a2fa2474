"""A CommonMark reader, such as Slack or the terminal, takes only markup out of a reply."""

import html
import random
import re

import pytest
from markdown_it import MarkdownIt

from assistant.delivery.literal_marks import escape_literal_marks
from assistant.slack.markup import without_last_word
from tests.support.markdown import AWKWARD_CELLS, LITERALS, query_table

PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("entity")
MARKED = {"*one two*": "one two", "**one**": "one", "_one_": "one", "`a*b\\_`": "a*b\\_", r"\$5": "$5"}


def shown(reply):
    return html.unescape(re.sub("<[^>]*>", "", PARSER.render(escape_literal_marks(reply)))).strip()


def mixes(count):
    """Yield replies, each with the text that it should show."""
    meant = {literal: literal for literal in LITERALS} | MARKED
    chance = random.Random(1)
    for pieces in [[piece] for piece in meant] + [chance.choices(list(meant), k=6) for _ in range(count)]:
        gap = chance.choice((" and then some ", ", or ", "\nor "))
        yield f"See {gap.join(pieces)}", f"See {gap.join(meant[piece] for piece in pieces)}"


def test_any_mix_of_code_sums_paths_and_markup_loses_only_the_markup():
    for reply, meant in mixes(1000):
        assert shown(reply) == meant


def test_an_escaped_draft_only_grows_so_that_slack_can_stream_it():
    for reply, _ in mixes(30):
        whole = escape_literal_marks(reply)
        for end in range(len(reply)):
            assert whole.startswith(escape_literal_marks(without_last_word(reply[:end]))), reply[:end]


@pytest.mark.parametrize(
    "reply",
    [
        "# Hi\n\n* a\n* **b:** *c*\n\n---\n***\n> d [e](https://a.test/_f_) https://a.test/_g_",
        "```py\n2*3*4 __init__ a\\_b\n```\n\n    2*3*4\n\n1. a\n   ~~~\n   \\*",
        "| a |\n|-|\n| b \\| c |",
    ],
)
def test_markup_and_code_are_untouched(reply):
    assert escape_literal_marks(reply) == reply


@pytest.mark.parametrize("line", [">= 3", ">>> f()", "* * * * * job", "make \\\nall"])
def test_a_line_that_only_looks_like_a_block_stays_whole(line):
    assert shown(line) == line


def test_the_cells_of_a_querys_result_are_shown_as_they_are():
    assert shown(query_table()).splitlines()[-len(AWKWARD_CELLS) :] == list(AWKWARD_CELLS)
