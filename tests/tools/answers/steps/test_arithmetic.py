from decimal import Decimal

import pytest

from tools.answers.steps.arithmetic import calculate


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("(#1 - #2) / #2 * 100", "(0.3 - 0.1) / 0.1 * 100 = 200"),
        *[
            (bad, None)
            for bad in ("#1 / 0", "#1 ** 999", "#3 + 1", "2 + 2", "open(#1)", "#1 +", "#1 * 1e999")
        ],
    ],
)
def test_arithmetic_is_exact_and_nothing_more(expression, result):
    assert calculate(expression, {1: Decimal("0.3"), 2: Decimal("0.1")}) == result
