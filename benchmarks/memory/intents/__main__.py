"""How often the intent classifier is right, on model-written messages that it was not fitted on.

python -m benchmarks.memory.intents [--mistakes]
"""

import argparse
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from memory.intents.intent import Intent, read_examples
from memory.search.intent_reader import IntentReader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mistakes", action="store_true", help="also print each message that it got wrong")
    add_encoder_options(parser)
    options = parser.parse_args()
    reader = IntentReader(encoder := open_encoder(options))
    results = []
    for intent, texts in read_examples(Path(__file__).with_name("held_out.toml")).items():
        for text in texts:
            intents = reader.read(text, encoder)
            results.append((intent, likeliest := max(intents, key=intents.get, default=None)))
            if options.mistakes and likeliest != intent:
                print(f"{intent} taken for {likeliest} ({intents.get(likeliest, 0):.2f}): {text}")
    print_table(
        [
            {
                "Intent": f"`{intent}`",
                "Messages": sum(wanted == intent for wanted, _ in results),
                "Recognised": results.count((intent, intent)),
                "Others taken for it": sum(wanted != intent == found for wanted, found in results),
            }
            for intent in Intent
        ]
    )


if __name__ == "__main__":
    main()
