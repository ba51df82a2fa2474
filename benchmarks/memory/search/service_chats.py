"""Histories made of the Schema-Guided Dialogues, with questions that are derived by rule from their slots."""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.datasets import Chat, Question, Utterance

_HISTORIES = 8
_QUESTIONS_A_DIALOGUE = 5
_DAYS_APART = 9
_ROLES = {"USER": "user", "SYSTEM": "assistant"}
_NAMES = {"user": "Ada", "assistant": "Bo"}
_UNNAMED = {"user": "I", "assistant": "you"}


def service_chats(data: Path) -> list[Chat]:
    """Deal the dialogues into histories, days apart. In half of them the two speakers have names."""
    dialogues = json.loads((data / "sgd/dialogues_020.json").read_bytes())
    descriptions = {
        (service["service_name"], slot["name"]): slot["description"].lower().rstrip(".")
        for service in json.loads((data / "sgd/schema.json").read_bytes())
        for slot in service["slots"]
    }
    chats = []
    for number in range(_HISTORIES):
        names = _NAMES if number < _HISTORIES // 2 else {}
        messages, questions = [], []
        for place, dialogue in enumerate(dialogues[number::_HISTORIES]):
            day = datetime(2024, 1, 8, 12, tzinfo=UTC) + timedelta(days=_DAYS_APART * place)
            for turn, each in enumerate(dialogue["turns"]):
                role, moment = _ROLES[each["speaker"]], day + timedelta(seconds=turn)
                id = f"{dialogue['dialogue_id']}-{turn}"
                messages.append(Utterance(id, role, each["utterance"], names.get(role), moment))
            questions += _questions(dialogue, day, descriptions, names or _UNNAMED)
        chats.append(Chat(f"sgd-{number}", messages, questions))
    return chats


def _questions(
    dialogue: dict[str, Any], day: datetime, descriptions: Mapping[Any, str], names: Mapping[str, str]
) -> Iterator[Question]:
    """Ask for slots' values. The day, or the value of another slot, says which dialogue is meant."""
    choose = random.Random(dialogue["dialogue_id"])
    said = defaultdict(list)
    for turn, each in enumerate(dialogue["turns"]):
        for frame in each["frames"]:
            for span in frame["slots"]:
                value = each["utterance"][span["start"] : span["exclusive_end"]]
                said[frame["service"], span["slot"]].append((turn, _ROLES[each["speaker"]], value))
    for slot in choose.sample(list(said), min(_QUESTIONS_A_DIALOGUE, len(said))):
        turn, role, value = said[slot][0]
        others = [each[0][2] for each in said.values() if each[0][2] != value and each[0][2][0].isupper()]
        which = f"for {choose.choice(others)}" if others and choose.random() < 0.8 else f"on {day:%d %B %Y}"
        text = f"What did {names[role]} say was the {descriptions[slot]} {which}?"
        # People also ask about their own affairs without knowing who said it.
        if names is _UNNAMED and choose.random() < 0.5:
            text = f"What was my {descriptions[slot]} {which}?"
        yield Question(text, value, messages=(f"{dialogue['dialogue_id']}-{turn}",))
