"""Score one model's answers to the same LoCoMo questions, with four contexts of the same budget.

All contexts have the same instructions, and stand in a turn before the question. For Threadkeep's, the model
itself compacts the conversation. The score is token F1 against the publishers' answers, with a 95% bootstrap
interval. Evidence counts as shown if the first 60 characters of its turn are in the prompt.

Answers are kept in `--folder`, so an interrupted run resumes.
"""

import argparse
import asyncio
import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from assistant.service import open_service
from assistant.settings import load_settings
from benchmarks.harness import print_table
from benchmarks.memory.search.baselines import Baselines
from benchmarks.memory.search.evidence import collections
from memory.llm.model import ModelRequest, complete
from memory.llm.tokens import count_tokens
from memory.messages.log import NewMessage
from memory.prompt.layout import with_notes
from memory.search.encoder import load_encoder
from memory.store.leases import claim
from memory.text import quote

OWNER = "reader"
_ASK = "Answer in a few words, from the conversation. {question}"
_ANSWER_TOKENS = 24
_OPENING_CHARS = 60
_RESAMPLES = 10_000


def token_f1(answer, reference):
    def words(text):
        return Counter(word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the"))

    given, expected = words(answer), words(reference)
    return 2 * (given & expected).total() / max(given.total() + expected.total(), 1)


def interval(scores):
    """Format the mean and its 95% bootstrap interval, in points."""
    means = np.random.default_rng(0).choice(scores, (_RESAMPLES, len(scores))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5]) * 100
    return f"{np.mean(scores) * 100:.1f} ({low:.1f} to {high:.1f})"


class Contexts:
    """The four ways to build the prompt for a question. All have the same instructions and wording."""

    def __init__(self, service, chat, encoder, conversation):
        self._service, self._conversation = service, conversation
        self._lines = [f"[{each.created_at:%Y-%m-%d}] {each.name}: {each.text}" for each in chat.messages]
        self._texts = [each.text for each in chat.messages]
        self._evidence = {
            question.text: [at for at, each in enumerate(chat.messages) if each.id in question.messages]
            for question in chat.questions
        }
        self._costs = [count_tokens(line) + 1 for line in self._lines]
        self._search = Baselines(
            [f"{each.name}: {each.text}" for each in chat.messages], encoder, self._costs
        )

    async def recent(self, question):
        fitting = int(np.searchsorted(np.cumsum(self._costs[::-1]), self._room(question), side="right"))
        return self._prompt(self._lines[-fitting:], question)

    async def hybrid(self, question):
        found = sorted(self._search.search(question, self._room(question)))
        return self._prompt([self._lines[place] for place in found], question)

    async def evidence(self, question):
        """Build a prompt of only the labelled turns, which is the best that any search could do."""
        return self._prompt([self._lines[place] for place in self._evidence[question]], question)

    def share_of_evidence(self, question, messages):
        prompt = "\n".join(message["content"] for message in messages)
        return np.mean(
            [self._texts[place][:_OPENING_CHARS] in prompt for place in self._evidence[question]] or 0
        )

    async def threadkeep(self, question):
        history = await self._service.conversations.preview_history(OWNER, self._conversation, question)
        *earlier, last = (await self._service.assistant.preview(history)).messages
        return [
            *earlier,
            last | {"content": last["content"].removesuffix(question) + _ASK.format(question=question)},
        ]

    def _prompt(self, lines, question):
        notes, asked = quote("recall", "\n".join(lines)) + "\n\n", _ASK.format(question=question)
        return [
            {"role": "system", "content": self._service.assistant.instructions},
            *with_notes(notes, asked, apart=self._service.models.main.info.is_small),
        ]

    def _room(self, question):
        budget = self._service.conversations.budget.total
        return budget - ModelRequest(self._prompt([], question), "reply").count_tokens()


async def remember(service, chat, *, upkeep):
    """Import the chat, and wait until it is indexed and, with `upkeep`, compacted."""
    new = [NewMessage(each.id, each.role, each.text, each.name, each.created_at) for each in chat.messages]
    stored = await service.log.import_messages(OWNER, chat.name, new)
    if not upkeep:
        # The job is paused, as it is after a failure.
        lease = await service.database.write(claim, f"compact:{stored.conversation.pk}")
        await service.database.write(lease.postpone, 24 * 3600)
    await service.upkeep.finish()


async def main(options):
    chat = collections(options.data, "locomo", options.part)[options.conversation]
    questions = random.Random(options.seed).sample(chat.questions, options.questions)
    settings = load_settings(
        data_dir=options.folder, model=options.model, api_base=options.api_base, context_tokens=options.budget
    )
    kept = settings.data_path("answers.json")
    answers = json.loads(kept.read_text()) if kept.exists() else {}
    shown = defaultdict(list)
    async with open_service(settings) as service:
        if "threadkeep" in options.methods:
            await remember(service, chat, upkeep=options.upkeep)
        asked_in = chat.name if options.upkeep else "new"
        contexts = Contexts(service, chat, await load_encoder(settings.encoder), asked_in)
        for method in options.methods:
            done = answers.setdefault(method, {})
            for question in (each.text for each in questions):
                messages = await getattr(contexts, method)(question)
                shown[method].append(contexts.share_of_evidence(question, messages))
                if question in done:
                    continue
                request = ModelRequest(messages, "reply", _ANSWER_TOKENS, sampling={"temperature": 0})
                reply = await complete(service.models.main, request)
                done[question] = {"text": reply.text, "tokens": request.count_tokens()}
                kept.write_text(json.dumps(answers, indent=1))

    scores = {
        method: np.array([token_f1(answers[method][each.text]["text"], each.answer) for each in questions])
        for method in options.methods
    }
    print_table(
        [
            {
                "Context": method,
                "Token F1": interval(scores[method]),
                "Last one's lead, paired": interval(scores[options.methods[-1]] - scores[method]),
                "Evidence shown": f"{np.mean(shown[method]):.0%}",
                "Mean prompt tokens": round(
                    np.mean([answers[method][each.text]["tokens"] for each in questions])
                ),
            }
            for method in options.methods
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds locomo/locomo.json")
    parser.add_argument("--folder", type=Path, required=True, help="for the database and the answers")
    parser.add_argument("--model")
    parser.add_argument("--api-base")
    parser.add_argument("--budget", type=int, default=1024)
    parser.add_argument("--questions", type=int, default=60)
    parser.add_argument("--part", default="held_out", help="held_out is what the ranker was not fitted on")
    parser.add_argument("--conversation", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--no-upkeep",
        dest="upkeep",
        action="store_false",
        help="spare a slow model the summaries, and ask in a new conversation, which relies on recall",
    )
    parser.add_argument("--methods", nargs="+", default=["recent", "hybrid", "evidence", "threadkeep"])
    asyncio.run(main(parser.parse_args()))
