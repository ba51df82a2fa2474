import pytest

from tools.answers.citations import narrow


@pytest.mark.parametrize(
    ("reply", "cited"),
    [
        ("Ducks like eating grass.", ["Ducks eat grass."]),
        ("Indeed. [2]", ["Geese fly south. 鹅在冬天飞往南方。"]),
        ("Ducks eat grass [2].", ["Ducks eat grass.", "Geese fly south. 鹅在冬天飞往南方。"]),
        ("Ducks eat grass [9].", ["Ducks eat grass."]),
        ("它们冬天飞往南方。", ["鹅在冬天飞往南方。"]),
    ],
)
def test_citations_follow_marks_and_words(reply, cited):
    texts = ["Ponds are cold. Ducks eat grass.", "Geese fly south. 鹅在冬天飞往南方。"]
    shown = [{"number": at + 1, "quote": text, "start": 100 * at} for at, text in enumerate(texts)]
    assert [each["quote"] for each in narrow(reply, shown)] == cited
