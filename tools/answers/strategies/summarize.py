"""The `summarize` strategy: build a tree of summaries over the outline. Its nodes are stored for reuse."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from memory.errors import ContextOverflow, ModelError
from memory.language.patterns import any_of
from memory.language.sentences import sentences
from memory.llm.tokens import clip, count_tokens
from memory.summaries.tree import SummaryNode
from tools.answers.citations import cite, content_words
from tools.answers.fixed_sentences import fixed_sentence
from tools.answers.prompts import ONLY_DATA, Prompt
from tools.answers.run import Plan, Run, UncheckedAnswer
from tools.answers.steps.collapsing import collapse, collapse_estimate, merge_to_fit, shorten
from tools.answers.steps.mapping import Piece, chunk_tokens, grouped_chunks, require_something_read
from tools.answers.steps.writing import answer_prompt, for_prompt, no_answer, write_text, writing_estimate
from tools.documents.excerpts import Excerpt

_NODE_TOKENS = 240
_MAX_ROOT_TOKENS = 4000
_STRETCHES = 6
_WRITE = (
    "The text holds summaries of all parts of a document, in order. Write what the question asks for, in its "
    f"language, covering every part from the first to the last. {ONLY_DATA}"
)
_STATES_A_LENGTH = any_of(
    r"\b(?:sentences?|words|lines?|bullets?|paragraphs?|brief(?:ly)?|short|tl;? ?dr)\b"
    r"|句话|字以?内|简[短要单]"
)


async def plan(run: Run) -> Plan[UncheckedAnswer]:
    room = min(answer_prompt(run, _WRITE).room(run.main), _MAX_ROOT_TOKENS)
    share = max(room // len(run.scopes), min(room, 2 * _NODE_TOKENS))
    trees = [await plan_tree(run, scope, share) for scope in run.scopes]

    async def execute() -> UncheckedAnswer:
        parts = []
        for scope, tree in zip(run.scopes, trees, strict=True):
            name = f"({scope.document.filename}) " if len(trees) > 1 else ""
            parts += [name + summary.text for summary in await tree.execute()]
        if not parts:
            return no_answer(run)
        text = await write_text(run, await collapse(run, parts, "every document's main points", room), _WRITE)
        if not _STATES_A_LENGTH.search(run.question) and (missed := _left_out(text, parts)):
            text += "\n\n" + "\n".join(
                [fixed_sentence("also", run.question), *(f"- {part}" for part in missed)]
            )
        return await asyncio.to_thread(cite_whole_text, run, text)

    writing = writing_estimate(run, min(room, sum(scope.tokens for scope in run.scopes) // 5))
    return Plan(sum((tree.estimate for tree in trees), writing), execute)


async def plan_tree(run: Run, scope: Excerpt, target: int) -> Plan[list[SummaryNode]]:
    """Plan summaries of all of `scope`, in order, that together take at most `target` tokens."""
    limit = _node_tokens(run)
    prompt = _prompt(limit)
    leaves = await asyncio.to_thread(grouped_chunks, scope, chunk_tokens(run, prompt))
    merging = merging_prompt(run, target)

    async def execute() -> list[SummaryNode]:
        read = await run.each("summarize", leaves, lambda leaf: _summarise_leaf(run, prompt, leaf))
        require_something_read(run)
        nodes = [node for some in read for node in some]
        if sum(node.tokens for node in nodes) > target:
            nodes = await _merge_by_chapter(run, scope, nodes, merging)
        return await merge_to_fit(run, nodes, merging, target, scope)

    long_leaves = (leaf for leaf in leaves if count_tokens(for_prompt(leaf)) > limit)
    estimate = await run.estimate(prompt.request(for_prompt(leaf)) for leaf in long_leaves)
    # Merges are stored too, so there are none to pay for unless some leaf is new.
    merges = collapse_estimate(run, len(leaves) * limit if estimate.calls else 0, target)
    return Plan(estimate + merges, execute)


def cite_whole_text(run: Run, text: str) -> UncheckedAnswer:
    """Return `text` as an answer that rests on the whole document, citing the sentences closest to it."""
    sources = [passage for scope in run.scopes for passage in scope.passages()]
    evidence = [scope.text for scope in run.scopes] + [scope.document.filename for scope in run.scopes]
    return UncheckedAnswer(text, cite(text, run.question, sources, numbered=False), evidence=evidence)


def merging_prompt(run: Run, target: int) -> Prompt:
    """Return the prompt that merges summaries until together they take at most `target` tokens."""
    return _prompt(min(_node_tokens(run), target // 2))


def _node_tokens(run: Run) -> int:
    return min(_NODE_TOKENS, run.cheap.info.budget // 14, run.cheap.info.reply_tokens)


def _prompt(max_tokens: int) -> Prompt:
    instructions = (
        f"Summarise all of the text in at most {max_tokens // 2} words, in its own language. "
        f"Keep the main points, names and figures. {ONLY_DATA}"
    )
    return Prompt(instructions, max_tokens=max_tokens)


async def _summarise_leaf(run: Run, prompt: Prompt, leaf: Excerpt) -> list[SummaryNode]:
    """Summarise a chunk as one node: more if it overflows the model's window, none if the model fails."""
    try:
        summary = await shorten(run, prompt, for_prompt(leaf), leaf)
    except ModelError as error:
        if isinstance(error, ContextOverflow) and (halves := Piece([leaf]).halves()):
            return [node for half in halves for node in await _summarise_leaf(run, prompt, half.source)]
        run.account.unread.append(leaf)
        return []
    run.account.read.append(leaf)
    return [SummaryNode(summary, leaf.start, leaf.end)] if summary else []


async def _merge_by_chapter(
    run: Run, scope: Excerpt, nodes: Sequence[SummaryNode], prompt: Prompt
) -> list[SummaryNode]:
    """Merge within each of the outermost sections first, so that no summary straddles two."""
    content = scope.document.content

    def chapter_of(node: SummaryNode) -> tuple[int, str]:
        inner = [each for each in content.path_at(node.start) if each.end - each.start < scope.length * 0.9]
        return (inner[0].start, inner[0].title) if inner else (-1, "")

    async def merged(chapter: tuple[str, list[SummaryNode]]) -> list[SummaryNode]:
        title, children = chapter
        if not title:
            return children
        source = scope.at(children[0].start, children[-1].end)
        # Each chapter's share of the summary grows with its length.
        target = (prompt.max_tokens or 0) * max(2, len(children) // 4)
        first, *rest = await merge_to_fit(run, children, prompt, target, source)
        return [SummaryNode(f"{clip(title, 20)}: {first.text}", first.start, first.end, (first,)), *rest]

    def chapters() -> list[tuple[str, list[SummaryNode]]]:
        return [(title, list(children)) for (_, title), children in groupby(nodes, chapter_of)]

    return [
        node for some in await run.each("merge", await asyncio.to_thread(chapters), merged) for node in some
    ]


def _left_out(summary: str, parts: Sequence[str]) -> list[str]:
    """Return the opening sentences of each stretch of `parts` that `summary` says nothing of.

    Small models tend to stop after the first stretch.
    """
    size = -(-len(parts) // _STRETCHES)
    stretches = [" ".join(parts[at : at + size]) for at in range(0, len(parts), size)]
    words = [content_words(stretch) for stretch in stretches]
    uses = Counter(word for some in words for word in some)
    summary_words = content_words(summary)
    missed = []
    for stretch, some in zip(stretches, words, strict=True):
        own = {word for word in some if uses[word] == 1}
        if len(stretches) > 1 and len(own & summary_words) < min(len(own) / 8, 3):
            opening = list(sentences(stretch))[:2]
            missed.append(" ".join(stretch[: opening[-1][1]].split()))
    return missed
