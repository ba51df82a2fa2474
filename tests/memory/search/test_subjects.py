"""Whose words a query is after."""

from memory.search.query import read_query
from memory.search.subjects import Subject
from memory.store.tables import now
from tests.support.encoders import default_encoder

UNSEEN = {
    Subject.user: ["Onde eu moro?", "Which framework am I using for the dashboard?", "我用的是哪个数据库"],
    Subject.assistant: [
        "Bana hangi kitabı önerdin?",
        "which router did you say was best",
        "總結你之前推薦的書",
    ],
    Subject.both: ["Di cosa abbiamo parlato ieri?"],
    Subject.other: ["locker code", "Wann wurde die Brücke gebaut?"],
}


async def test_the_subject_is_read_in_new_wordings_and_languages():
    encoder = await default_encoder()
    for subject, texts in UNSEEN.items():
        for text in texts:
            assert read_query(text, encoder, now()).subjects[subject] > 0.5, text
