from tools.answers.checks import unsupported_details


def test_numbers_are_compared_by_value():
    source = "Twenty-one of 1,200 paid 3.50 under 4.1.2, within 三十五 days."
    assert unsupported_details("1. 21 of 1200 paid 3.5 [7], see 4.1.\n2. It took ３５ days.", [source]) == []
    assert unsupported_details("200 paid 3.05 or 12.", [source]) == ["200", "3.05", "12"]
