"""What kind of question a query is."""

from datetime import UTC, datetime

import pytest

from memory.search.query import read_query

WEDNESDAY = datetime(2025, 6, 18, 15, tzinfo=UTC)


def test_who_is_asked_about():
    def asks_assistant(text):
        return read_query(text, None, WEDNESDAY).asks_assistant

    assert all(
        map(asks_assistant, ["Which book did you recommend?", "the hotel you suggested", "你上次推荐的书"])
    )
    assert not any(map(asks_assistant, ["Can you remind me what I said?", "Do you need my address?"]))


@pytest.mark.parametrize("text", ["总结你之前推荐的书", "總結你之前推薦的書"])
def test_both_chinese_scripts_are_read_alike(text):
    query = read_query(text, None, WEDNESDAY)
    assert query.wants_topic and query.asks_assistant
