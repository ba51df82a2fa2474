"""How much of what matters key info keeps, and how much of what it keeps is real.

    python -m benchmarks.memory.key_info capture DATA [--part develop]
    python -m benchmarks.memory.key_info extract DATA [--dialogues 12] [--model NAME]
    python -m benchmarks.memory.key_info changes [--part develop] [--cases 0:8] [--model NAME]
    python -m benchmarks.memory.key_info upkeep DATA
    python -m benchmarks.memory.key_info speed

Each set is cut in two by conversation: rules and prompts are developed on the first half, and figures
are reported on the second. The labels are the publishers'.
"""

import argparse
import asyncio
from pathlib import Path

from benchmarks.memory.key_info import capture, changes, extraction, speed, upkeep


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["capture", "extract", "changes", "upkeep", "speed"])
    parser.add_argument("data", type=Path, nargs="?", help="holds multidogo/, sgd/, crosswoz/ and locomo/")
    parser.add_argument("--part", choices=["develop", "report"], default="report")
    parser.add_argument("--dialogues", type=int, default=12)
    parser.add_argument("--cases", type=lambda text: slice(*map(int, text.split(":"))), default=slice(None))
    parser.add_argument("--model", help="a litellm name; by default, the embedded model")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    options = parser.parse_args()
    if options.measure == "speed":
        asyncio.run(speed.run())
    elif options.measure == "changes":
        asyncio.run(changes.run(options))
    elif options.data is None:
        parser.error("name the data folder")
    elif options.measure == "capture":
        capture.run(options)
    elif options.measure == "upkeep":
        asyncio.run(upkeep.run(options))
    else:
        asyncio.run(extraction.run(options))


if __name__ == "__main__":
    main()
