import pytest

from memory.language.small_talk import is_small_talk


@pytest.mark.parametrize("text", ["thanks!", "Hi, how are you?", "ok 👍", "谢谢你！", "謝謝你！", "", "..."])
def test_greetings_and_thanks_are_small_talk(text):
    assert is_small_talk(text) and is_small_talk(text, strict=True)


@pytest.mark.parametrize("text", ["thanks, and my order?", "thanks, cancel my order", "北京", "thanks 42"])
def test_questions_and_requests_are_not(text):
    assert not is_small_talk(text) and not is_small_talk(text, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        "Thanks, I'm vegan",
        "I work nights",
        "tomorrow",
        "I love Go",
        "晚上",
        "I am Ty",
        "Mornings, please",
        "Wells",
        "多多",
    ],
)
def test_what_could_be_a_fact_is_not_strictly_small_talk(text):
    assert is_small_talk(text) and not is_small_talk(text, strict=True)
