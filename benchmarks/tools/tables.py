"""Measure questions about a table of 100,000 generated orders.

`accuracy` puts questions to a real model, and compares each answer with a figure that Python computes from
the records. The questions are model-written. The prompt was tuned on the `tuning` set only.
`speed` uploads the file to a real server, whose scripted model replies at once.
"""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from assistant.models import open_models
from assistant.settings import DEFAULT_ENCODER, Settings
from benchmarks.harness import cpu_seconds, print_table, threadkeep
from benchmarks.tools.questions import scratch_documents
from memory.search.encoder import load_encoder
from tests.support.model_server import Call, ModelServer
from tools.answers.answerer import Question

READ = "(declines)"
COUNTRIES = ("Spain", "Germany", "France", "Japan", "Brazil")
STATUSES = ("shipped", "pending", "refunded")
REMARKS = ("The parcel came a week late and wet", "Friendly people, I will order again", "", "", "")
_REFUNDED = "SELECT sum(amount) FROM orders WHERE status = 'refunded'"


class Order(NamedTuple):
    id: str
    day: date
    country: str
    status: str
    quantity: int
    amount: Decimal
    remark: str


def make_orders(count):
    rng = random.Random(0)
    return [
        Order(
            f"O-{100_000 + at}",
            date(2023, 1, 1) + timedelta(rng.randrange(730)),
            rng.choice(COUNTRIES),
            rng.choice(STATUSES),
            rng.randrange(1, 20),
            Decimal(rng.randrange(100, 900_000)).scaleb(-2),
            rng.choice(REMARKS),
        )
        for at in range(count)
    ]


def as_csv(orders):
    """Write the orders as a German spreadsheet exports them, with a title and a total."""

    def money(amount):
        return f"{amount:,} €".translate(str.maketrans(",.", ".,"))

    lines = ["Orders;;;;;;", "", "Order ID;Date;Country;Status;Quantity;Amount;Comment"]
    lines += [
        f"{each.id};{each.day:%d/%m/%Y};{each.country};{each.status};{each.quantity};{money(each.amount)};"
        + each.remark
        for each in orders
    ]
    return "\n".join([*lines, f"Total;;;;;{money(sum(each.amount for each in orders))};"]).encode()


def questions(orders):
    """Return each set of questions, with the value that a right answer holds."""

    def having(**values):
        return [each for each in orders if all(getattr(each, name) == values[name] for name in values)]

    def total(some):
        return sum(each.amount for each in some)

    def in_month(year, month):
        return [each for each in orders if (each.day.year, each.day.month) == (year, month)]

    refunds = Counter(each.country for each in having(status="refunded"))
    return {
        "tuning": {
            "how many orders were refunded?": len(having(status="refunded")),
            "what's the total amount?": total(orders),
            "Wie viele Bestellungen gab es im März 2024?": len(in_month(2024, 3)),
            "¿Cuál es el importe total de los pedidos de España?": total(having(country="Spain")),
            "how many customers complain about delivery?": READ,
            "Summarise this file": READ,
            "how much was O-100777?": orders[777].amount,
        },
        "held_out": {
            "number of pending orders from Japan pls": len(having(status="pending", country="Japan")),
            "which country has the most refunds": refunds.most_common(1)[0][0],
            "biggest single order amount?": max(each.amount for each in orders),
            "what did we take in during July 2023": total(in_month(2023, 7)),
            "Combien de commandes dépassent 8000 € ?": sum(each.amount > 8000 for each in orders),
            "Wie hoch ist die Summe aller erstatteten Bestellungen?": total(having(status="refunded")),
            "¿Cuántas unidades se vendieron en Alemania?": sum(
                each.quantity for each in having(country="Germany")
            ),
            "Quantos pedidos do Brasil foram enviados?": len(having(country="Brazil", status="shipped")),
            "Qual è lo stato dell'ordine O-100042?": orders[42].status,
            "法国的订单总金额是多少？": total(having(country="France")),
            "Сколько заказов было в 2023 году?": sum(each.day.year == 2023 for each in orders),
            "保留中の注文は何件ありますか？": len(having(status="pending")),
            "How many buyers sound happy?": READ,
            "Combien de commentaires parlent d'un colis abîmé ?": READ,
        },
    }


async def accuracy(orders, options):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(**{"data_dir": folder} | ({"model": options.model} if options.model else {}))
        async with (
            scratch_documents(await load_encoder(settings.encoder)) as local,
            open_models(settings) as models,
        ):
            document = await local.read("orders", "orders.csv", as_csv(orders))
            answerer = local.answerer(models.main, models.cheap, settings.max_cost)
            for text, expected in list(questions(orders)[options.set].items())[options.skip :][
                : options.take
            ]:
                # With the strategy named, a question that the model declines is not then read.
                answer = await answerer.ask(local.owner, Question(text, [document], strategy="query"))
                table = answer.table or {"rows": [[READ]], "query": answer.answer}
                is_exact = len(table["rows"]) == 1 and str(expected) in table["rows"][0]
                tokens = answer.usage.input_tokens + answer.usage.output_tokens
                query = " ".join(table["query"].split())
                rows.append({"Question": text, "Exact": is_exact, "Tokens": tokens, "Query": query})
                print(*rows[-1].values(), sep="\t", file=sys.stderr)
    print_table(rows)


def _scripted_reply(body):
    last = body["messages"][-1]
    if last["role"] == "tool":
        return last["content"].split("\n")[2]
    return Call("query_table", {"sql": _REFUNDED}) if body.get("tools") else _REFUNDED


async def speed(orders, options):
    data, rows = as_csv(orders), []
    expected = str(sum(each.amount for each in orders if each.status == "refunded"))
    question = "what is the total of the refunded orders?"
    async with ModelServer() as model, threadkeep(model, encoder=options.encoder) as server:

        async def measure(step, request):
            cpu, started = cpu_seconds(server.process.pid), time.monotonic()
            result = await request
            usage = result["usage"] if isinstance(result, dict) else Counter()
            rows.append(
                {
                    "Step": step,
                    "CPU seconds": cpu_seconds(server.process.pid) - cpu,
                    "Seconds": time.monotonic() - started,
                    "Calls": usage["calls"],
                    "Tokens": usage["input_tokens"] + usage["output_tokens"],
                }
            )
            return result

        await server.say("Hello", "warming")
        model.script = _scripted_reply
        url = "/v1/documents/d?filename=orders.csv&wait=true"
        (await measure("Upload", server.http.put(url, content=data, timeout=None))).raise_for_status()
        for step in ("First /ask", "Second /ask"):
            answer = await measure(step, server.post("/v1/documents/d/ask", question=question))
            assert answer["answer"].startswith(expected), answer["answer"]
        done = await measure("Chat, with the tool", server.say("Add up the amounts of the refunded orders."))
        assert done["message"]["text"].startswith(expected), done["message"]["text"]
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "speed"])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--model", help="by default, the embedded one")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="for `speed`; `none` makes no vectors")
    parser.add_argument("--set", choices=["tuning", "held_out"], default="held_out")
    parser.add_argument("--skip", type=int, default=0, help="leave out this many of the first questions")
    parser.add_argument("--take", type=int, help="ask only this many")
    arguments = parser.parse_args()
    asyncio.run(
        {"accuracy": accuracy, "speed": speed}[arguments.measure](make_orders(arguments.rows), arguments)
    )
