"""The tables and lines that the benchmark prints."""

from collections import Counter, defaultdict
from statistics import mean

from benchmarks.harness import print_table


def describe(record, verdict, *, in_full):
    """Return a line about one exchange. Only `in_full` gives away what it says."""
    line = f"{record['id']}: prompt {'INSUFFICIENT' if verdict.prompt_faults else 'sufficient'}"
    faults = verdict.prompt_faults
    if not record["is_scripted"]:
        line += f", reply {'WRONG' if verdict.reply_faults else 'right'}"
        faults = faults + verdict.reply_faults
    if not in_full:
        return line
    calls = [f"called {each['name']}" for each in record["tool_results"]]
    return "\n    ".join([line, record["message"], *calls, repr(record["reply"]), *faults])


def print_scores(judged):
    """Print a table of (group, record, verdict), with a row for each group and one for all."""
    groups = defaultdict(list)
    for group, *outcome in judged:
        groups[group].append(outcome)
    groups = dict(sorted(groups.items())) | {"all": [outcome for _, *outcome in judged]}
    print_table([{"Exchanges": group} | _scores(outcomes) for group, outcomes in groups.items()])


def print_upkeep(preparations):
    tokens = sum(each["conversation_tokens"] for each in preparations)
    if not tokens:
        return
    spent = sum((Counter(each["upkeep_tokens"]) for each in preparations), Counter())
    models = " and ".join(sorted({each["model"] for each in preparations}))
    print(
        f"Upkeep by {models} read {spent['input']:,} tokens ({spent['cached']:,} cached) and wrote "
        f"{spent['output']:,}, for conversations of {tokens:,}: "
        f"{(spent['input'] + spent['output']) / tokens:.1f} times as many."
    )


def _scores(outcomes):
    prompts = [not verdict.prompt_faults for _, verdict in outcomes]
    replies = [not verdict.reply_faults for record, verdict in outcomes if not record["is_scripted"]]
    return {
        "Prompt sufficient": f"{sum(prompts)} of {len(prompts)}",
        "Reply right": f"{sum(replies)} of {len(replies)}" if replies else "-",
        "Mean prompt tokens": round(mean(record["prompt_tokens"] for record, _ in outcomes)),
    }
