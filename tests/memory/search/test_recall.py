import asyncio
import random
from datetime import timedelta
from itertools import count

import pytest
from sqlmodel import select

from memory.derived.hiding import hide_spans
from memory.derived.search_index import MessageIndex
from memory.erasure.eraser import erase_batch
from memory.key_info.cache import KeyInfoCache
from memory.llm.tokens import count_tokens
from memory.messages.log import MessageLog, NewMessage
from memory.search.recall import Recall
from memory.search.recall_block import LEFT_OUT
from memory.speakers import user_label
from memory.store.owners import find_owner, lock_owner
from memory.store.tables import Message, now
from tests.support import sqlite_only
from tests.support.encoders import default_encoder, toy_encoder

IDS = count()
FILLER = [
    f"The {thing} {state}."
    for thing in ("printer", "kettle", "garden gate", "bus", "radio", "ceiling lamp")
    for state in ("makes a strange noise", "looked fine to everyone", "needs cleaning", "was painted twice")
]


class History:
    def __init__(self, database, encoder=None):
        self.database = database
        self.recall = Recall(database, encoder)
        self._log = MessageLog(database, KeyInfoCache(database))

    async def add(
        self, *texts, role="user", name=None, days_ago=0, conversation="c", owner="ada", index=True, **fields
    ):
        moment = now() - timedelta(days_ago)
        messages = [NewMessage(f"m{next(IDS)}", role, text, name, moment, **fields) for text in texts]
        stored = (await self._log.import_messages(owner, conversation, messages)).stored
        if index:
            await self.recall.index(owner)
        return stored

    async def search(self, query, max_tokens=60, owner="ada", **options):
        return [found.text for found in await self.recall.search(owner, query, max_tokens, **options)]

    async def turn(self, *arguments, **options):
        return list((await self.block(*arguments, **options)).passages)

    async def block(self, text, recent=(), max_tokens=200):
        [question] = await self.add(text, index=False)
        owner = await self.database.read(find_owner, "ada")
        return await self.recall.for_turn(owner, question, recent, max_tokens)


@pytest.fixture(params=["keywords", "vectors"])
async def history(request, database):
    history = History(database, await default_encoder() if request.param == "vectors" else None)
    await history.add(*FILLER, days_ago=400)
    return history


@sqlite_only
async def test_identifiers_are_found_exactly(history):
    near_misses = [f"Where is my order A-8821{digit}? The order is late." for digit in (0, 1, 2, 4, 5)]
    wanted = {
        "ａ－８８２１３": "订单A-88213已发货",
        "err_conn_42": "It says ERR_CONN_42.",
        "BO@x.org": "Ask bo@x.org.",
    }
    await history.add(
        *near_misses, "ERR_CONN_43 and conn err 42", "Is bo at x.org? Try al@x.org", *wanted.values()
    )
    for identifier, text in wanted.items():
        assert (await history.search(f"where is my order {identifier}"))[0] == text


@sqlite_only
async def test_words_are_found_in_any_form_and_script(history):
    wanted = {
        "buying bicycles": "I bought a bicycle.",
        "cafe": "See you at the Café.",
        "过敏": "我对花生过敏，请记住。",
        "ラーメン": "昨夜ラーメンを食べた",
        "서울": "저는 서울에서 일해요",
        "🎸": "Look 🎸",
    }
    await history.add("他很敏感，过去的事不提了。", *wanted.values())
    for query, text in wanted.items():
        assert (await history.search(query))[0] == text


@sqlite_only
async def test_speakers_and_dates_in_the_query_count(history):
    for name, days_ago in (("Ann Lee", 90), ("Bo", 60), ("Cy", 1)):
        await history.add("Hello", "Nice weather", f"I cooked dish {days_ago}.", name=name, days_ago=days_ago)
    assert (await history.search("What did Ann cook?"))[0] == "I cooked dish 90."
    assert (await history.search("What did Bo cook?"))[0] == "I cooked dish 60."
    assert (await history.search("what was cooked yesterday?"))[0] == "I cooked dish 1."
    assert "I cooked dish 1." in await history.search("昨天聊了什么", 15)


@sqlite_only
async def test_both_parties_can_be_asked_about(database):
    history = History(database, await default_encoder())
    await history.add(*FILLER, days_ago=400)
    await history.add("I like the novel Emma.")
    await history.add("A fine novel is Middlemarch.", role="assistant")
    assert (await history.search("Which novel did you suggest?"))[0] == "A fine novel is Middlemarch."
    assert (await history.search("Which novel did I mention?"))[0] == "I like the novel Emma."


@sqlite_only
async def test_an_answer_comes_with_its_question(history):
    await history.add("What is your locker code?", role="assistant")
    await history.add("4471", *FILLER)
    assert "4471" in await history.search("locker code", 20)


@sqlite_only
async def test_a_later_change_comes_with_the_statement(history):
    await history.add("The launch party budget is 500 dollars.", *FILLER[:9], days_ago=30)
    await history.add(*(f"The launch party needs {thing}." for thing in ["cake", "music", "chairs", "hats"]))
    await history.add(*FILLER[9:], "Actually, raise the budget to 800.", days_ago=2)
    found = await history.search("launch party budget in dollars", 32)
    assert {"The launch party budget is 500 dollars.", "Actually, raise the budget to 800."} <= set(found)


@sqlite_only
async def test_repeats_are_returned_once_and_small_differences_are_kept(history):
    await history.add(
        "My flight is on Monday.", "my flight is on monday!!", "My flight is on Friday.", days_ago=9
    )
    await history.add("My flight is not on Monday.", "So, my flight is on Monday")
    assert {text for text in await history.search("flight", 200) if "flight" in text} == {
        "My flight is on Friday.",
        "My flight is not on Monday.",
        "So, my flight is on Monday",
    }


@sqlite_only
async def test_many_copies_do_not_crowd_out_the_rest(database):
    history = History(database)
    await history.add("The parcel was left with a neighbour.", *["Parcel late, parcel late!"] * 600)
    assert len(await history.search("parcel late")) == 2


@sqlite_only
async def test_results_are_exact_slices_that_fill_any_budget(history):
    choose = random.Random(5)
    needle = "The vault opens with the word marzipan."
    long = " ".join([*choose.choices(FILLER, k=90), needle, *choose.choices(FILLER, k=90)])
    [message] = await history.add(long)
    for budget in (1, 12, 40, 100, 333, 1000):
        found = await history.recall.search("ada", "vault word", budget)
        spent = sum(count_tokens(each.text) for each in found)
        assert budget - 12 < spent <= budget
        assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
        assert budget == 1 or needle in found[0].text
        for each in found:
            assert each.text.startswith("The") and each.text.endswith(".")
            assert each.message_id != message.id or long[each.start : each.end] == each.text


@sqlite_only
async def test_a_turn_recalls_only_what_is_relevant_and_not_in_its_prompt(history):
    await history.add(
        "thanks!", "My sister Ines lives in Porto.", "My sister plays chess.", conversation="old"
    )
    recent = await history.add("My sister plays chess!", "My sister is a vet.")
    assert await history.turn("Explain quantum chromodynamics", recent) == []
    block = await history.block("Where does my sister live?", recent, 60)
    assert f"\n[{now():%Y-%m-%d}] user: My sister Ines lives in Porto.\n" in block.text
    assert block.sources[0] | {"message_id": ""} == {
        "kind": "message", "conversation": "old", "message_id": "", "start": 0, "end": 30
    }  # fmt: skip
    assert count_tokens(block.text) <= 60
    assert not any(word in block.text for word in ("chess", "vet", "Where"))


@sqlite_only
async def test_a_turn_does_not_see_later_turns(history):
    question, _ = await history.add("What is the wifi password?", "The wifi password is tulip.")
    owner = await history.database.read(find_owner, "ada")
    assert (await history.recall.for_turn(owner, question, [], 200)).text == ""


@sqlite_only
async def test_a_follow_up_is_searched_with_its_context(history):
    await history.add("The Alfama hotel costs 90 euros a night.", *FILLER, conversation="old")
    recent = await history.add("Tell me about the Baixa hotel and the Alfama hotel.")
    is_classified = await history.recall.intents("ada", "hello")
    for text in ("and the second one?", "und das zweite?") if is_classified else ("and the second one?",):
        assert "90 euros" in (await history.turn(text, recent))[0].text


@sqlite_only
async def test_meaning_is_found_without_shared_words(database):
    history = History(database, await default_encoder())
    await history.add(*FILLER, "I work as a nurse at the city hospital.", *FILLER)
    assert "nurse" in (await history.turn("what is my job?"))[0].text


async def test_keywords_work_at_once_and_vectors_follow_each_encoder(database, tmp_path):
    first = History(
        database, await toy_encoder(tmp_path / "a", ["dog puppy", "cat kitten", "printer", "bus"])
    )
    await first.add(*FILLER, "Our dog barks.", "Our cat sleeps.", *FILLER[:3], "", index=False)
    await first.add("A dog rule", role="system", index=False)
    assert await first.search("dog", 5) == ["Our dog barks."]
    assert await first.search("puppy") == []

    second = History(
        database, await toy_encoder(tmp_path / "b", ["dog kitten", "cat puppy", "printer", "bus"])
    )
    for history, meant in ((first, "Our dog barks."), (second, "Our cat sleeps.")):
        assert len(await database.read(history.recall.job_kind.pending)) == 1
        await asyncio.gather(history.recall.index("ada"), history.recall.index("ada"))
        assert await database.read(history.recall.job_kind.pending) == []
        assert (await history.search("puppy"))[0] == meant

    # A node whose encoder did not load keeps the vectors that are there.
    await second.add("A late parrot.", index=False)
    assert (await second.search("parrot"))[0] == "A late parrot."
    await Recall(database, None).index("ada")
    await database.caches.drop_erased((await database.read(find_owner, "ada")).pk)
    assert (await second.search("puppy"))[0] == "Our cat sleeps."


async def test_erased_text_is_gone_on_every_node_and_owners_stay_apart(database, tmp_path):
    history = History(database, await toy_encoder(tmp_path / "toy", ["secret"]))
    deleted, hidden, _ = await history.add("secret walrus", "secret narwhal stays", "secret otter")
    await history.add("secret of bo", owner="bo")
    await history.add("secret elsewhere", conversation="other")
    assert await history.search("secret", owner="bo") == ["secret of bo"]
    assert await history.search("secret", conversation="other") == ["secret elsewhere"]
    assert (
        await history.search("secret", conversation="unknown")
        == await history.search("secret", owner="cy")
        == []
    )

    # This node's cache is not told.
    await database.write(
        lambda session: erase_batch(session, lock_owner(session, "ada"), Message.pk == deleted.pk)
    )
    await database.write(
        lambda session: hide_spans(session, lock_owner(session, "ada"), {hidden.pk: [(7, 14)]})
    )
    indexed = await database.read(lambda session: session.exec(select(MessageIndex.message_pk)).all())
    assert not {deleted.pk, hidden.pk} & set(indexed)
    for _ in ("before upkeep", "after it"):
        assert set(await history.search("secret walrus narwhal")) == {
            "secret ******* stays",
            "secret otter",
            "secret elsewhere",
        }
        await history.recall.index("ada")


@sqlite_only
async def test_a_long_history_is_indexed_in_batches_and_reads_the_same_after_a_restart(database):
    history = History(database)
    for batch in range(3):
        await history.add(
            *(f"{FILLER[n % 24]} Entry {batch}x{n} of the long shared list." for n in range(450))
        )
        assert f"Entry {batch}x7 " in (await history.search(f"{batch}x7"))[0]
    assert await History(database).search("kettle entry", 500) == await history.search("kettle entry", 500)


@sqlite_only
async def test_a_turn_is_told_what_yesterday_was(history):
    await history.add("I adopted a puppy yesterday.", days_ago=30)
    said, meant = (f"{now() - timedelta(days):%Y-%m-%d}" for days in (30, 31))
    assert f"[{said}; yesterday = {meant}] user: I" in (await history.block("Did I adopt a puppy?")).text


@sqlite_only
async def test_a_turn_recalls_as_much_as_its_message_needs(database):
    history = History(database, await default_encoder())
    await history.add(*FILLER, "Thanks for the help!", "The shed's padlock code is 7192.", *FILLER)
    for bed, crop in enumerate(["leeks", "beans", "kale", "onions", "carrots", "peas"] * 6):
        await history.add(f"I planted {crop} in bed {bed} of the allotment.", days_ago=bed, index=False)
    await history.recall.index("ada")

    async def ask(text, max_tokens=4800):
        question = Message(conversation_pk=0, turn=1, role="user", text=text, created_at=now())
        return await history.recall.for_turn(await database.read(find_owner, "ada"), question, [], max_tokens)

    for text in ("thanks for your help", "धन्यवाद", "ok bis später"):
        assert (await ask(text)).text == ""
    for text in ("whats the padlock code", "thanks, and the code of the padlock"):
        narrow = await ask(text)
        assert "7192" in narrow.passages[0].text and narrow.tokens < 300
    assert "7192" in (await ask("शेड के ताले का कोड क्या है")).passages[0].text
    wide = await ask("what things have i planted at the allotment")
    assert wide.text.count("I planted") == 36 and not wide.is_partial
    for max_tokens in (0, 30, 55, 150, 400):
        cut = await ask("what things have i planted at the allotment", max_tokens)
        assert cut.tokens <= max_tokens and (LEFT_OUT in cut.text) == (max_tokens > 50)


@sqlite_only
async def test_a_thought_that_was_typed_as_several_messages_is_recalled_whole(history):
    await history.add("so about the wedding venue", "went for the old barn", "way cheaper", days_ago=9)
    await history.add(*FILLER[:4], role="assistant", days_ago=9)
    assert "the old barn\n" in (await history.block("which wedding venue did i choose?")).text


async def test_a_question_waits_for_its_reply_to_be_indexed_with_it(database):
    history = History(database)
    await history.add("Said earlier.")
    [question] = await history.add("Where is the parrot?", status="pending", index=False)
    assert await database.read(history.recall.job_kind.pending) == []
    assert (await history.search("parrot"))[0] == question.text

    await history.add("On the roof.", role="assistant", index=False)
    assert len(await database.read(history.recall.job_kind.pending)) == 1


async def test_a_recalled_speaker_is_named_as_in_recent_turns(history):
    [said] = await history.add("The parrot is green.", name="Ada\n" + "of the long name " * 10)

    block = await history.block("What colour is the parrot?")

    assert f"] {user_label(said.name)}: The parrot" in block.text


@sqlite_only
async def test_a_turn_recalls_what_was_said_in_another_language(database):
    history = History(database, await default_encoder())
    await history.add(
        *FILLER, "I work as a nurse at the city hospital.", "У меня аллергия на арахис.", *FILLER
    )
    for question, word in {"Wo arbeite ich?": "nurse", "मुझे किस चीज़ से एलर्जी है?": "арахис"}.items():
        assert word in (await history.block(question)).text
