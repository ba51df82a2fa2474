"""A seeded agent that does all that clients do to a loop, checked against what it was told."""

import itertools
import json
import random
from dataclasses import dataclass, field

import pytest

from tests.support.agent import only_replies, refusal, result, user
from tests.support.model_server import Call, Status, Stream

RETRY = {"x-stainless-retry-count": "1"}


@dataclass
class Turn:
    messages: list
    """As the client holds them."""
    results: list = field(default_factory=list)
    """The text of each tool's row in the log, the server's too."""
    said: list = field(default_factory=list)

    @property
    def rows(self):
        reply = [f"assistant: {' '.join(self.said)}"] if self.said else []
        return [f"user: {self.messages[0]['content']}", *(f"tool: {each}" for each in self.results), *reply]


class Loop:
    def __init__(self, agent, seed):
        self.agent, self.rng, self.turns = agent, random.Random(seed), []
        self.word = map("w{}".format, itertools.count()).__next__

    async def play_turn(self):
        rng, question, must_send = self.rng, user(self.word()), 0
        # Going back needs a history that says where to.
        if len(self.turns) > 1 and len(self.turns[-2].messages) > 1 and rng.random() < 0.3:
            dropped, must_send = self.turns.pop(), 1
            question = rng.choice([question, dropped.messages[0]])
        window = rng.choice([99, 99, 2, must_send])
        earlier = [each for turn in self.turns[::-1][:window][::-1] for each in turn.messages]
        self.turns.append(turn := Turn([question]))
        sent = [*earlier, question]
        while calls := await self.request(turn, sent):
            if rng.random() < 0.15:  # The client leaves the calls unanswered.
                turn.results = [each or "The client sent no result." for each in turn.results]
                return
            answers = [result(call, self.word()) | {"usage": {}} for call in calls]
            texts = (each["content"] for each in answers)
            turn.results = [each or next(texts) for each in turn.results]
            turn.messages += rng.sample(answers, len(answers))
            sent = rng.choice([[*earlier, *turn.messages], turn.messages, answers])
            if rng.random() < 0.15:  # It sends the results only with its next message.
                await self.next_message_brings_results()
                return

    async def next_message_brings_results(self):
        self.turns.append(turn := Turn([user(self.word())]))
        await self.request(turn, [*self.turns[-2].messages, *turn.messages], ends=True)

    async def request(self, turn, sent, *, ends=False):
        """Send a request, perhaps more than once, and return the calls that it gets."""
        rng, agent = self.rng, self.agent
        agent.stream = rng.random() < 0.5
        if rng.random() < 0.15:
            agent.script(Status(401))
            assert (await refusal(agent.ask(*sent)))[0] == 502
        replies = self.plan_replies(turn, ends or rng.random() < 0.4)
        agent.server.model.script = only_replies(lambda body: replies.pop(0))
        message = await agent.ask(*sent)
        assert replies == []
        turn.said += (message["content"] or "").split()
        assert "stock" not in json.dumps(message)
        if rng.random() < 0.3:
            agent.stream = not agent.stream
            assert await agent.ask(*sent, headers=RETRY) == message
        turn.messages.append(message)
        return message.get("tool_calls")

    def plan_replies(self, turn, ends):
        """Return the model's replies to one request, and note the rows that they lead to."""
        rng = self.rng
        rounds = [["stock"]] * rng.choice([0, 0, 1])
        if not ends:
            rounds.append(["weather", *rng.sample(["book", "stock"], rng.randint(0, 2))])
            rng.shuffle(rounds[-1])
        turn.results += ["7 left" if name == "stock" else None for names in rounds for name in names]
        replies = [Stream(*[self.word()][: rng.randint(0, 1)], *map(Call, names)) for names in rounds]
        return [*replies, self.word()] if ends else replies


@pytest.mark.parametrize(
    ("database_url", "seed"), [("sqlite", 2), ("postgresql", 5)], indirect=["database_url"]
)
async def test_the_log_holds_each_message_result_and_reply_of_any_loop_once(agent, seed):
    agent.add_servers_tool()
    loop = Loop(agent, seed)
    for _ in range(14):
        await loop.play_turn()
    loop.turns.append(last := Turn([user("The end.")]))
    await loop.request(last, last.messages[:], ends=True)

    log = [" ".join(row.split()) for row in await agent.log()]
    assert log == [row for turn in loop.turns for row in turn.rows]
    assert not {"pending", "waiting"} & {each["status"] for each in await agent.server.messages()}
