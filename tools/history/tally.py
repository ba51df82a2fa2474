"""Counting and listing checked quotes. Code does it, so no model can miscount."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from memory.llm.tokens import clip, count_tokens
from memory.speakers import defuse_memory_tags
from tools.answers.run import Run
from tools.answers.steps.mapping import Finding
from tools.answers.steps.merging import merge
from tools.history.lines import FRAME_TOKENS, LABEL_TOKENS, MessageLine, quoted
from tools.history.task import ReadingTask
from tools.history.transcript import Transcript, occasion_of
from tools.tool import ToolResult

_QUOTE_TOKENS = range(12, 61)
_MORE_TOKENS = 20
_NAME_TOKENS = 10


@dataclass(frozen=True, slots=True)
class _Entry:
    """One thing that is counted, with the quotes that show it."""

    quotes: Sequence[MessageLine]
    name: str = ""

    def spoken_for(self, task: ReadingTask) -> "_Entry":
        """Return it with only the quotes of the speaker whom the task asks about."""
        return replace(self, quotes=[quote for quote in self.quotes if task.is_spoken_by(quote.role)])


def tally(
    run: Run,
    task: ReadingTask,
    transcript: Transcript,
    findings: Sequence[Finding],
    asking: Collection[Hashable],
    room: int,
) -> ToolResult:
    """Count the occasions or the things that were found, as the run's intent says, and list their quotes.

    Only the task's speaker counts, if they spoke of it at all, so that the other's echo is never a second
    time. The turns in `asking` were questions about the history, and are no part of what they ask about.
    """
    quotes = {
        finding.excerpt: line
        for finding in findings
        for line in _longest(transcript.lines_in(finding.excerpt.start, finding.excerpt.end))
        if (line.conversation, line.turn) not in asking
    }
    items = merge([finding for finding in findings if finding.excerpt in quotes], run.question)
    things = [_Entry([quotes[each] for each in item.mentions], item.name) for item in items]
    if run.route.intent == "list":
        entries, unit = things, "different items"
    elif len(transcript.whole.document.content.outline) > 1:
        entries, unit = _grouped(quotes.values(), occasion_of), "separate days or conversations"
    else:
        entries, unit = _grouped(quotes.values(), lambda line: line.pk), "separate messages"
    own = [spoken for entry in entries if (spoken := entry.spoken_for(task)).quotes]
    others = [entry for entry in entries if not entry.spoken_for(task).quotes]
    counted = own or others
    is_users = bool(counted) and counted[0].quotes[0].role == "user"

    account = run.account
    if not (entries or account.complete):  # That is not a count of zero.
        return ToolResult(f"Nothing was found. {_reliability(run, transcript)}")
    bound = "" if account.complete else "about " if account.is_rough else "at least "
    whose = "by the user" if is_users else "by the assistant or an agent" if counted else "in all"
    notes = [f"Count: {bound}{len(counted)} ({unit}, {whose})."]
    if run.route.intent == "count":
        messages = len({quote.pk for entry in counted for quote in entry.quotes})
        notes += [f"Messages that mention it: {messages}."] * (messages != len(counted))
    if echoes := others if own and is_users else []:
        notes.append(f"Not counted, as only the assistant or an agent spoke of it: {len(echoes)}.")
    notes.append(_reliability(run, transcript))
    heading = " ".join(notes)

    # Each entry gets a quote before any gets its second.
    first = [(entry.quotes[0], entry.name) for entry in (*counted, *echoes)]
    further = [(quote, "") for entry in counted for quote in entry.quotes[1:] if run.route.intent == "count"]
    shown = _fitting([*first, *further], room - count_tokens(heading) - FRAME_TOKENS - _MORE_TOKENS)
    if (left_out := len(first) + len(further) - len(shown)) > 0:
        heading += f" Quotes that there is no room for: {left_out}."
    shown.sort(key=lambda each: (each[0].sent_at, each[0].pk, each[0].start))
    text = "\n".join([heading, quoted(line for _, line in shown)]) if shown else heading
    return ToolResult(text, [quote.source for quote, _ in shown], {"count": len(counted)})


def _longest(lines: Iterable[MessageLine]) -> list[MessageLine]:
    """Return the line that holds most of a quote, or nothing if only a label was quoted."""
    return sorted(lines, key=lambda line: -len(line.text))[:1]


def _grouped(quotes: Iterable[MessageLine], key: Callable[[MessageLine], Hashable]) -> list[_Entry]:
    groups = defaultdict(list)
    for quote in dict.fromkeys(quotes):
        groups[key(quote)].append(quote)
    return [_Entry(group) for group in groups.values()]


def _reliability(run: Run, transcript: Transcript) -> str:
    if run.account.is_rough:
        judged = f"{len(run.account.read)} of {transcript.message_count:,} messages"
        return f"A small model judged the likeliest {judged}, and may have missed some."
    dropped = f" Findings without a true quote were left out: {run.account.dropped}."
    return transcript.coverage_note(run.coverage) + (dropped if run.account.dropped else "")


def _fitting(quotes: Sequence[tuple[MessageLine, str]], room: int) -> list[tuple[MessageLine, str]]:
    """Return the first quotes that fit, each with its line. The more there are, the shorter each is cut."""
    share = room // max(len(quotes), 1) - LABEL_TOKENS
    longest = min(max(share, _QUOTE_TOKENS[0]), _QUOTE_TOKENS[-1])
    shown = []
    for whole, name in quotes:
        quote = whole.clipped(longest)
        line = quote.render() + ("" if quote == whole else "…")
        if name.casefold() not in quote.text.casefold():
            line += f" ({defuse_memory_tags(clip(name, _NAME_TOKENS))})"
        if (room := room - count_tokens(line) - 1) < 0:
            break
        shown.append((quote, line))
    return shown
