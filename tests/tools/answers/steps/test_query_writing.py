"""Finding the query in a model's reply."""

import pytest

from tools.answers.steps.query_writing import query_in

REFUNDED = "SELECT count(*) FROM orders WHERE status = 'refunded'"


@pytest.mark.parametrize(
    "reply",
    [
        "{sql}",
        "{sql};\nThis counts them.",
        "Here is the query to select them:\n```sql\n{sql}\n```\nIt counts rows.",
        '{{"why": "SELECT counts rows", "sql": "{sql}"}}',
        '```json\n{{"name": "query_table", "arguments": {{"query": "{sql};"}}}}\n```',
        "Use `{sql}`.",
    ],
)
def test_a_query_is_found_in_any_wrapping(reply):
    assert query_in(reply.format(sql=REFUNDED)) == REFUNDED
