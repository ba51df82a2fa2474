from tools.routing.focus import agrees


def test_consent_is_a_plain_yes():
    assert all(map(agrees, ["yes", "Yes, please!", "OK, go ahead", "好的，继续"]))
    assert not any(map(agrees, ["no", "yes, but only chapter 2", "thanks", "yesterday", "", "不可以"]))
