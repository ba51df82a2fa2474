"""A small model is asked closed questions about promises."""

from memory.commitments.small_model import report_commitments
from memory.key_info.extraction.transcript import transcript_lines
from memory.store.tables import Message, now
from tests.support.fake_model import FakeModel


def lines_of(*texts):
    roles = ["user", "assistant"] * len(texts)
    said = [
        Message(pk=seq, seq=seq, role=roles[seq], text=text, created_at=now())
        for seq, text in enumerate(texts)
    ]
    return transcript_lines(said, 500)


def labelling(request):
    asked = request.messages[-1]["content"]
    if asked.startswith("<promise>"):
        return "yes" if "came" in asked else "no"
    return "\n".join(
        f"{line.split()[0]} {'promise' if 'will' in line else 'fact'}" for line in asked.splitlines()
    )


async def test_only_promises_of_replies_that_the_chat_does_not_keep_are_owed():
    model = FakeModel(labelling, is_small=True)
    lines = lines_of(
        "I will sue.",
        "We will send a cable. We will ring you.",
        "the cable came",
        "Good.",
        "ring soon",
        "Yes.",
    )
    report = await report_commitments(model, lines, [])
    assert report.owed == ["We will ring you."]


async def test_only_the_ends_of_a_long_reply_are_read():
    model = FakeModel(labelling, is_small=True)
    reply = " ".join(f"Step {number} is next." for number in range(40)) + " I will check on you."
    report = await report_commitments(model, lines_of("how?", reply), [])
    [request] = model.requests
    assert report.owed == ["I will check on you."]
    assert len(request.messages[-1]["content"].splitlines()) == 4
