"""Measure how dates are read: on held-out messages, on questions that name hardly any, and for speed.

python -m benchmarks.memory.dates DATA_FOLDER [--show]
"""

import argparse
import json
import re
import time
import tomllib
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from memory.language.dates import periods_in, spell_out
from memory.language.periods import Period
from memory.language.terms import fold

_NOW = datetime(2025, 6, 18, 15, tzinfo=UTC)


def latest_period(question: str) -> str:
    periods = [
        [datetime.fromtimestamp(at, UTC).date() for at in each] for each in periods_in(fold(question), _NOW)
    ]
    return str(Period(*max(periods))) if periods else ""


def meanings(message: str) -> str:
    return "; ".join(each.partition(" = ")[2] for each in spell_out(fold(message), _NOW))


def held_out(show: bool) -> None:
    right, total = Counter[str](), Counter[str]()
    languages = tomllib.loads(Path(__file__).with_name("held_out.toml").read_text())
    for cases in languages.values():
        for kind, read in (("questions", latest_period), ("messages", meanings)):
            for text, expected in cases[kind].items():
                group = f"{kind} {'with' if expected else 'without'} a date"
                total[group] += 1
                right[group] += (found := read(text)) == expected
                if show and found != expected:
                    print(f"{text}: {found or 'nothing'}, not {expected or 'nothing'}")
    for group in sorted(total):
        print(f"Held-out {group}, {len(languages)} languages: {right[group]} of {total[group]} right")


def false_alarms(data: Path, show: bool) -> None:
    """Count the questions in which a time is read although their English original has no word for one."""
    questions = {path.name.split(".")[1]: _questions(path) for path in sorted(data.glob("xquad/*.json"))}
    dated = re.compile(
        rf"\d{{4}}|{'|'.join(f'{_NOW.replace(month=n):%B}' for n in range(1, 13))}|today|ago\b"
    )
    undated = [id for id, text in questions["en"].items() if not dated.search(text)]
    for language, texts in questions.items():
        alarms = [texts[id] for id in undated if latest_period(texts[id]) or meanings(texts[id])]
        print(f"XQuAD {language}: a time is read in {len(alarms)} of {len(undated)} questions without one")
        if show:
            print(*(f"  {text} {latest_period(text)} {meanings(text)}\n" for text in alarms), end="")
    everything = [fold(text) for texts in questions.values() for text in texts.values()]
    joined = " ".join(everything)
    for name, texts in (("a question", everything), ("2,000 characters", re.findall("(?s).{2000}", joined))):
        started = time.process_time()
        for text in texts:
            periods_in(text, _NOW)
        print(f"Mean time for {name}: {1000 * (time.process_time() - started) / len(texts):.2f} ms")


def _questions(path: Path) -> dict[str, str]:
    paragraphs = (each for article in json.loads(path.read_text())["data"] for each in article["paragraphs"])
    return {each["id"]: each["question"] for paragraph in paragraphs for each in paragraph["qas"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true", help="Print each mistake.")
    options = parser.parse_args()
    held_out(options.show)
    false_alarms(options.data, options.show)


if __name__ == "__main__":
    main()
