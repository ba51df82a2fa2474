from memory.search.recall import Recall
from tests.support import sqlite_only
from tests.support.encoders import default_encoder
from tools.answers.consent import agrees

PLAIN = ["yes", "Yes, go ahead", "Go ahead!", "好的，继续", "go for it", "OK", "Yes, please!"]
PLAIN += ["y", "👍🏽", "ok 😊"]
FOREIGN = [
    "yes thanks",
    "Sí, por favor",
    "klar, leg los",
    "да, конечно",
    "はい、どうぞ",
    "ठीक है",
]
OTHERS = [
    "no",
    "yes, but only chapter 2",
    "thanks",
    "yesterday",
    "ok?",
    "ok 👎",
    "🤔",
    "n",
    "",
    "不可以",
    "nein danke",
    "sí pero solo mayo",
]


@sqlite_only
async def test_consent_is_a_plain_yes_in_any_language_that_the_encoder_reads(database):
    for encoder, wanted in ((None, PLAIN), (await default_encoder(), PLAIN + FOREIGN)):
        recall = Recall(database, encoder)
        assert [text for text in PLAIN + FOREIGN + OTHERS if await agrees(recall, text)] == wanted
