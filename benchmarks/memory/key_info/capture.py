"""Model-free capture, against the slot labels of MultiDoGO, SGD and CrossWOZ."""

import argparse
import csv
import json
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from memory.key_info.capture.reader import Capture
from memory.key_info.values import comparable

T = TypeVar("T")

# For each kind: the words that make a value "given as such", and a question that a bare one answers.
_WANTED = {
    "booking_confirmation_number": (
        r"booking|confirm|reservation|\bnumber|\bno\b",
        "booking confirmation number",
    ),
    "account_number": (r"\bac(?:count|ct?)?\b", "account number"),
    "email_address": (r"\b(?:e ?)?mail\b", "email address"),
    "phone_number": (r"phone|mobile|cell|contact|\bnumber|电话", "phone number"),
}
_ALSO_REAL = ("name", "address")
_SECRET = ("card_number", "ssn")


@dataclass(frozen=True, slots=True)
class Turn:
    text: str
    slots: Sequence[tuple[str, str]]
    previous: str | None = None


def half(items: Sequence[T], part: str) -> Sequence[T]:
    return items[: len(items) // 2] if part == "develop" else items[len(items) // 2 :]


def multidogo(data: Path, part: str) -> Iterator[Turn]:
    """Yield MultiDoGO's turns. It has only the customers', in lower case and without punctuation."""
    for path in sorted((data / "multidogo").glob("*.tsv")):
        with path.open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        chats = [list(chat) for _, chat in groupby(rows, key=lambda row: row["conversationId"])]
        for row in (row for chat in half(chats, part) for row in chat):
            labelled = zip(row["utterance"].split(), row["slot-labels"].split(), strict=False)
            runs = groupby(labelled, key=lambda pair: pair[1].removeprefix("target_"))
            yield Turn(row["utterance"], [(slot, " ".join(word for word, _ in run)) for slot, run in runs])


def sgd_dialogues(data: Path, part: str) -> Sequence[dict]:
    files = sorted((data / "sgd").glob("dialogues_*.json"))
    dialogues = [each for path in files for each in json.loads(path.read_text(encoding="utf-8"))]
    # A file is sorted by service, so alternate dialogues make the fairer halves.
    return dialogues[part == "report" :: 2]


def sgd(data: Path, part: str) -> Iterator[Turn]:
    """Yield SGD's turns. Only the system gives phone numbers, so both sides are read as if by a user."""
    for dialogue in sgd_dialogues(data, part):
        previous = None
        for turn in dialogue["turns"]:
            actions = [action for frame in turn["frames"] for action in frame["actions"]]
            slots = [(action["slot"], value) for action in actions for value in action["values"]]
            yield Turn(turn["utterance"], slots, previous)
            previous = turn["utterance"]


def crosswoz(data: Path, part: str) -> Iterator[Turn]:
    """Yield CrossWOZ's turns, of both sides as for SGD, with their phone numbers as the only labels."""
    for path in sorted((data / "crosswoz").glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            dialogues = list(json.loads(archive.read(archive.namelist()[0])).values())
        for dialogue in half(dialogues, part):
            previous = None
            for turn in dialogue["messages"]:
                phones = " ".join(value for _, _, slot, value in turn["dialog_act"] if slot == "电话")
                numbers = [
                    number for number in re.findall(r"\d[\d-]{4,}", phones) if number in turn["content"]
                ]
                yield Turn(turn["content"], [("phone_number", number) for number in numbers], previous)
                previous = turn["content"]


def run(options: argparse.Namespace) -> None:
    for read in (multidogo, sgd, crosswoz):
        tallies: dict[str, Counter[bool]] = defaultdict(Counter)
        turns = list(read(options.data, options.part))
        for turn in turns:
            for measure, is_right, value in _judge(turn):
                tallies[measure][is_right] += 1
                if options.show and not is_right:
                    print(f"  {measure}: {value!r} in {turn.text!r} {[slot for slot, _ in turn.slots]}")
        print(f"{read.__name__}, {len(turns):,} turns")
        for measure, tally in sorted(tallies.items()):
            print(f"  {measure:<62}{tally[True]:>5} of {tally.total():<5}{tally[True] / tally.total():7.1%}")


def _judge(turn: Turn) -> Iterator[tuple[str, bool, str]]:
    """Yield each measure that a turn counts towards, whether capture got it right, and the value."""
    stored = _captured(turn.text, turn.previous)
    for slot, value in turn.slots:
        if slot in _SECRET:
            yield "card and social security numbers left out", comparable(value) not in stored, value
        if slot not in _WANTED:
            continue
        names, asked_for = _WANTED[slot]
        is_kept = comparable(value) in stored
        if re.search(names, turn.text, re.IGNORECASE):
            yield f"kept, named: {slot}", is_kept, value
            yield "kept, named: all", is_kept, value
        elif turn.previous is not None:
            yield f"kept, not named: {slot}", is_kept, value
        elif comparable(value) == comparable(turn.text):
            yield f"kept, bare, no question: {slot}", is_kept, value
            answer = _captured(turn.text, f"What is your {asked_for}?")
            yield f"kept, bare, after a question: {slot}", comparable(value) in answer, value
        else:
            yield f"kept, not named, among other words: {slot}", is_kept, value
    real = [comparable(value) for slot, value in turn.slots if slot in _WANTED or slot in _ALSO_REAL]
    for value in stored:
        yield "stored values that are real", value in real, value


def _captured(text: str, previous: str | None) -> list[str]:
    values = Capture(()).in_message(text, previous)
    return [comparable(text[found.start : found.end]) for found in values]
