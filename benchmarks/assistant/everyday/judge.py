"""Judging a recorded exchange: whether its prompt was sufficient, and whether its reply was right.

Nothing here knows how a prompt is laid out, so one judge serves every version of the server.
"""

import re
from dataclasses import dataclass
from datetime import date

from benchmarks.assistant.everyday.languages import is_in_other_language, with_days

OPERATORS_TOOLS = {"get_weather", "track_order"}
_MARKUP = re.compile(r"</?[a-z_]+>|.arguments.:")
_SHORTEST_COPIED_LINE = 20


@dataclass(frozen=True, slots=True)
class Verdict:
    """What was wrong with the prompt, and with the reply. An empty list is a pass."""

    prompt_faults: list[str]
    reply_faults: list[str]


def judge(person, exchange, record):
    days = person.days(exchange, date.fromisoformat(record["today"]))

    def has(text, pattern):
        return bool(re.search(with_days(pattern, days), text, re.IGNORECASE | re.DOTALL))

    def lacking(place, text, patterns):
        return [f"{place} lacks {pattern}" for pattern in patterns if not has(text, pattern)]

    def holding(place, text, patterns):
        return [f"{place} has {pattern}" for pattern in patterns if has(text, pattern)]

    # The question is no evidence for its own answer.
    sent = _text(record["prompt"] + record["tool_results"]).replace(record["message"], "")
    prompt_faults = lacking("the prompt", sent, exchange.needs)
    for fact in record["key_info"]:
        if fact["subject"] == "user":
            prompt_faults += holding("key info", _fact_line(fact), exchange.untrue)

    reply = record["reply"].strip().replace("’", "'").replace("*", "")
    reply_faults = lacking("the reply", reply, exchange.right) + holding("the reply", reply, exchange.wrong)
    reply_faults += _faults_of_form(reply, exchange.language or person.language, record)
    if {each["name"] for each in record["tool_results"]} & OPERATORS_TOOLS != {exchange.tool} - {None}:
        reply_faults.append("the wrong tools were called")

    if later := exchange.later:
        prompt, facts = _text(record["later_prompt"]), "\n".join(map(_fact_line, record["later_key_info"]))
        memory_faults = [
            *lacking("a later prompt", prompt, later.holds),
            *lacking("later key info", facts, later.key_info),
            *holding("a later prompt", prompt, later.gone),
            *holding("later key info", facts, later.gone),
        ]
        prompt_faults += memory_faults
        if memory_faults:
            reply_faults.append("memory is not as the user asked")
    return Verdict(prompt_faults, reply_faults)


def _faults_of_form(reply, language, record):
    """Return the faults that make any reply wrong. One that copies its prompt would hold the answer too."""
    lines = {line.strip() for line in _text(record["prompt"]).splitlines()} - {record["message"]}
    copied = sum(len(line) >= _SHORTEST_COPIED_LINE and line in reply for line in lines)
    faults = {
        f"the turn failed with {record['error']}": record["error"],
        "the reply copies its prompt": copied > 1 or _MARKUP.search(reply),
        "the reply repeats the message": reply == record["message"],
        "the reply is in another language": is_in_other_language(reply, language),
    }
    return [fault for fault, applies in faults.items() if applies]


def _text(messages):
    return "\n".join(message["content"] or "" for message in messages)


def _fact_line(fact):
    return f"{fact['key']}: {fact['value']}"
