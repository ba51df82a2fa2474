import pytest

from memory.intents.cues import Cue
from tests.support.encoders import default_encoder
from tools.search.section_finder import SectionFinder

DECLINING = ["The document does not mention the rent.", "The passages do not say when it ends."]
ANSWERING = ["The lease does not allow pets.", "No, never.", "The text does not say who, but it was in May."]


@pytest.mark.parametrize("reply", ["no answer", *DECLINING, *ANSWERING])
async def test_only_a_reply_that_declines_is_no_answer(bench, reply):
    bench.use(lambda request: reply)
    answer = await bench.ask("Who pays?", await bench.upload("Pets are forbidden."), intent="look_up")
    assert answer.answered == (reply in ANSWERING)


async def test_a_reply_may_decline_in_any_language(database):
    cues = SectionFinder(database, await default_encoder()).cues
    declining = [*DECLINING, "Il testo non fornisce questa informazione.", "Dat staat niet in het document."]
    answering = [*ANSWERING, "Non è consentito fumare.", "Er zijn geen kosten."]
    assert [each for each in declining + answering if cues.has_cue(each, Cue.no_answer)] == declining
