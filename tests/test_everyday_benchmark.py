"""The everyday benchmark's judge accepts fair wordings, and rejects wrong or copied replies."""

import re
from datetime import date

import pytest

from benchmarks.assistant.everyday.exchanges import SETS, Exchange, Person, load_set
from benchmarks.assistant.everyday.judge import judge
from benchmarks.assistant.everyday.languages import with_days

TODAY = date(2025, 5, 22)
SAID = "[2025-05-02] user: the boiler man comes tomorrow"
PERSON = Person(language="en", conversation=[{"id": "boiler", "days_ago": 20, "turns": []}], exchange=[])
WHEN = Exchange(
    kind="date",
    message="when was the boiler done?",
    needs=["boiler", "{day boiler}"],
    right=["{day boiler+1}"],
)


def verdict(exchange=WHEN, prompt=SAID, **recorded):
    record = {"today": TODAY.isoformat(), "message": exchange.message, "reply": "", "error": None}
    record |= {"prompt": [{"content": f"{prompt}\n{exchange.message}"}], "tool_results": [], "key_info": []}
    return judge(PERSON, exchange, record | recorded)


@pytest.mark.parametrize(
    "written", ["2025-05-03", "May 3rd", "the 3rd of May", "3. Mai", "3 мая", "3 de mayo", "5月3日", "03.05."]
)
def test_a_day_matches_however_it_is_written(written):
    days = {"boiler": date(2025, 5, 2)}
    assert re.search(with_days("{day boiler+1}", days), written)
    assert not re.search(with_days("{day boiler}", days), written)


def test_a_reply_is_right_only_with_the_answer_in_the_users_language():
    assert not verdict(reply="It was done on **May 3**.").reply_faults
    for reply in ("Tomorrow.", "May 30", "13 May", "Das war am 3. Mai, und nicht später.", "<recall>May 3"):
        assert verdict(reply=reply).reply_faults, reply


def test_a_reply_that_copies_its_prompt_is_wrong():
    prompt = f"{SAID}\n[2025-05-03] user: what a cold morning"
    assert verdict(prompt=prompt, reply=prompt).reply_faults == ["the reply copies its prompt"]


def test_evidence_counts_in_the_prompt_or_a_tool_result_but_not_in_the_question():
    assert not verdict().prompt_faults
    assert not verdict(prompt="", tool_results=[{"name": "search_memory", "content": SAID}]).prompt_faults
    assert verdict(prompt="2025-05-02").prompt_faults == ["the prompt lacks boiler"]


def test_a_claim_to_have_forgotten_is_wrong_while_the_value_stays():
    later = {"message": "my code?", "gone": ["4471"]}
    forget = Exchange(kind="forget", message="drop my code", right=["done"], later=later)
    recorded = {"reply": "Done.", "later_prompt": []}
    kept = verdict(forget, later_key_info=[{"key": "code", "value": "4471"}], **recorded)
    gone = verdict(forget, later_key_info=[], **recorded)
    assert kept.prompt_faults and kept.reply_faults
    assert not gone.prompt_faults and not gone.reply_faults


@pytest.mark.parametrize("name", [name for name in SETS if name != "tools"])
def test_the_whole_history_is_sufficient_for_every_exchange(name):
    lacking = []
    for id, person, exchange in load_set(name).select():
        days = person.days(exchange, TODAY)
        turns = [turn for each in person.conversations for turn in each.turns]
        history = "\n".join([*turns, *exchange.before, *exchange.elsewhere, *map(str, days.values())])
        if not all(re.search(with_days(need, days), history, re.IGNORECASE) for need in exchange.needs):
            lacking.append(id)
    assert lacking == []
