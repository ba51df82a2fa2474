import pytest

from memory.errors import ModelError
from memory.store.owners import lock_owner
from tests.support.reader import Reader
from tools.answers.answerer import Question

UNCLEAR = "Mistä tässä on kyse?"
"""Without an encoder, the heads know nothing of Finnish."""


def opining(opinion):
    reader, asked = Reader(), []

    def script(request):
        if "Name the kind" not in request.messages[0]["content"]:
            return reader(request)
        asked.append(request)
        if isinstance(opinion, Exception):
            raise opinion
        return opinion

    return script, asked


async def test_the_cheap_model_decides_once_and_an_estimate_never_asks(bench, chapters):
    script, asked = opining("summary")
    bench.use(script)
    document = await bench.upload(chapters("", "", "", ""))
    owner, question = await bench.database.write(lock_owner, "ada"), Question(UNCLEAR, [document])

    assert (await bench.answerer.estimate(owner, question)).intent != "summary"
    assert not asked
    assert (await bench.ask(UNCLEAR, document)).strategy == "summarize"
    assert (await bench.answerer.estimate(owner, question)).intent == "summary"
    assert len(asked) == 1


@pytest.mark.parametrize("opinion", ["It is hard to say.", ModelError("down")])
async def test_without_an_opinion_the_heads_guess_stands(bench, chapters, opinion):
    script, asked = opining(opinion)
    bench.use(script)
    document = await bench.upload(chapters("", "", "", ""))
    owner = await bench.database.write(lock_owner, "ada")
    guess = (await bench.answerer.estimate(owner, Question(UNCLEAR, [document]))).intent

    assert (await bench.ask(UNCLEAR, document)).intent == guess
    assert asked


async def test_a_small_model_cannot_name_a_kind_that_the_heads_rule_out(bench, chapters):
    bench.use(opining("key information")[0], is_small=True)
    answer = await bench.ask(UNCLEAR, await bench.upload(chapters("", "", "", "")))
    assert answer.intent != "key_information"
