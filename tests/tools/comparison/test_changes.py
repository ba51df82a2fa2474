"""Every difference between two drafts is found, and layout is none."""

import random
import textwrap

import pytest
import regex

from tests.support.prose import prose
from tools.comparison import alignment
from tools.comparison.alignment import equal_runs
from tools.comparison.changes import compare_texts
from tools.document import Content
from tools.readers.formats import format_of, read

CLAUSES = {
    "Term": "The lease runs for twelve months. It renews unless either party gives notice.",
    "Rent": "The rent is 900 euros a month. It is due on the first working day.",
    "Repairs": "The landlord pays for all repairs. The tenant reports any damage within a week.",
    "Pets": "The tenant may keep one cat. Dogs need the written consent of the landlord.",
    "Law": "Dutch law governs this lease. Disputes go to the court in Utrecht.",
}


def markdown(text):
    return read(format_of("a.md", text.encode()), text.encode())


def lease(clauses):
    return markdown(
        "".join(f"# {at}. {title}\n\n{body}\n\n" for at, (title, body) in enumerate(clauses.items(), 1))
    )


def found(old, new, **options):
    """Return each change's kind, and then its edits, or else the text that it is about."""
    old, new = (Content(each) if isinstance(each, str) else each for each in (old, new))
    return [
        (
            change.kind,
            [(old.text[slice(*before)], new.text[slice(*after)]) for before, after in change.edits]
            or (old.text[slice(*change.old)] if change.kind == "removed" else new.text[slice(*change.new)]),
        )
        for change in compare_texts(old, new, **options).changes
    ]


@pytest.mark.parametrize(
    ("old", "new", "edit"),
    [
        ("The fee is 1,500.00 euros.", "The fee is 1.500,00 euros.", ("1,500.00", "1.500,00")),
        ("It is refundable.", "It is not refundable.", ("", "not")),
        ("Keep it at 20 C.", "Keep it at -20 C.", ("", "-")),
        ("About 10⁶ cells.", "About 10⁷ cells.", ("⁶", "⁷")),
        ("The client may retry.", "The client MAY retry.", ("may", "MAY")),
        ("She will re-sign today.", "She will resign today.", ("re-sign", "resign")),
        ("1.5 million is due.", "2.5 million is due.", ("1.5", "2.5")),
        ("租金为每月三千元。押金另计。", "租金为每月五千元。押金另计。", ("三", "五")),
        ("Pets allowed?\n\nYes\n\nSigned.", "Pets allowed?\n\nNo\n\nSigned.", ("Yes", "No")),
    ],
)
def test_the_smallest_edit_is_a_change(old, new, edit):
    assert found(old, new) == [("changed", [edit])]


def test_an_added_section_renumbers_those_after_it():
    items = list(CLAUSES.items())
    longer = dict([*items[:2], ("Deposit", "A deposit of two months is held."), *items[2:]])
    numbers = [("# 3.", "# 4."), ("# 4.", "# 5."), ("# 5.", "# 6.")]
    section = "# 3. Deposit\n\nA deposit of two months is held."
    assert found(lease(CLAUSES), lease(longer)) == [("added", section), ("renumbered", numbers)]
    assert ("removed", section) in found(lease(longer), lease(CLAUSES))


def test_a_section_that_is_moved_and_edited_is_neither_removed_nor_added():
    moved = {title: body for title, body in CLAUSES.items() if title != "Rent"}
    moved["Rent"] = CLAUSES["Rent"].replace("900", "950")
    changes = dict(listed := found(lease(CLAUSES), lease(moved)))
    assert sorted(kind for kind, _ in listed) == ["changed", "moved", "renumbered"]
    assert changes["changed"] == [("900", "950")]
    assert changes["moved"] == f"# 5. Rent\n\n{moved['Rent']}"


def test_rows_are_paired_by_their_first_cell_however_they_are_sorted():
    rows = [f"{number} | paid | {number % 7}" for number in range(100, 200)]
    others = [row.replace("150 | paid", "150 | refunded") for row in rows if not row.startswith("120")]
    random.Random(0).shuffle(others)
    changes = found(*("\n".join(["id | status | amount", *each]) for each in (rows, others)))
    assert sorted(kind for kind, _ in changes) == ["changed", "moved", "removed"]
    assert ("changed", [("paid", "refunded")]) in changes
    assert ("removed", rows[20]) in changes


def test_what_a_format_writes_its_own_way_is_no_change():
    source = markdown(
        "# Fees\n\nThe **well-known** fee isn’t _final_.\n\n- one\n- two\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n"
    )
    printed = "Fees\n\nThe wellknown fee isn't\n\nﬁ-\nnal.\n\n• one\n\n• two\n\na | b\n1 | 2"
    assert found(source, Content(printed, page_starts=[0, 30]), across_formats=True) == []
    changed = Content(printed.replace("| 2", "| 3"), page_starts=[0, 30])
    assert found(source, changed, across_formats=True) == [("changed", [("2", "3")])]


@pytest.mark.parametrize(
    ("old", "new"),
    [("Pay 5 - 3 now.", "Pay 5 + 3 now."), ("> 5 kg is free.", "5 kg is free."), ("Use C#.", "Use C.")],
)
def test_a_sign_that_is_no_markup_counts_across_formats(old, new):
    assert [kind for kind, _ in found(Content(old), Content(new), across_formats=True)] == ["changed"]


@pytest.mark.parametrize("seed", range(40))
def test_every_random_edit_is_found_and_nothing_else(seed):
    chance = random.Random(seed)
    paragraphs = [
        regex.findall(r"\p{Han}|[^\s\p{Han}]+", prose(chance, 40)) for _ in range(3 if seed % 4 == 0 else 30)
    ]
    old = (paragraphs * 10)[:30]  # Some texts only repeat themselves.
    new, words = [list(each) for each in old], []
    for number, paragraph in enumerate(chance.sample(range(30), 5)):
        at, word = chance.randrange(len(old[paragraph])), f"zq{'x' * number}z"
        side = chance.choice([old, new])
        side[paragraph] = [*side[paragraph][:at], word, *side[paragraph][at + chance.randrange(2) :]]
        words.append(word)

    def wrapped(draft):
        width = chance.choice([30, 72, 1000])
        return Content("\n\n".join(textwrap.fill(" ".join(each), width) for each in draft))

    assert found(wrapped(old), wrapped(old)) == []
    changes = found(wrapped(old), wrapped(new))
    assert [word for word in words if word not in str(changes)] == []
    assert seed % 4 == 0 or all("zq" in str(change) for change in changes)


@pytest.mark.parametrize("seed", range(20))
def test_no_edit_hides_among_moved_copied_and_dropped_sections(seed):
    chance = random.Random(seed)
    sections = [(f"Part {prose(chance, 2)}", [prose(chance, 12) for _ in range(4)]) for _ in range(10)]
    kept = chance.sample(sections, 8)
    drafts = [[(title, list(body)) for title, body in each] for each in (sections, [*kept, kept[0]])]
    marks = {f"zq{'x' * number}z": chance.randrange(2) for number in range(8)}
    for mark, side in marks.items():
        body, at = chance.choice(drafts[side])[1], chance.randrange(4)
        body[at] = chance.choice(
            [f"{mark} {body[at]}", f"{body[at]} {mark}.", f"{body[at]} Do not {mark} it."]
        )
    texts = [
        markdown(
            "".join(f"# {at}. {title}\n\n{' '.join(body)}\n\n" for at, (title, body) in enumerate(each, 1))
        )
        for each in drafts
    ]
    changes = [each for each in compare_texts(*texts).changes if each.kind not in ("moved", "renumbered")]
    for mark, side in marks.items():
        assert any(mark in texts[side].text[slice(*(each.old, each.new)[side])] for each in changes)


@pytest.mark.parametrize("alphabet", [2, 50, 100_000])
@pytest.mark.parametrize("edits", [3, 60])
def test_long_sequences_are_aligned_nearly_as_well_as_short_ones(monkeypatch, alphabet, edits):
    monkeypatch.setattr(alignment, "_MAX_EXACT_CELLS", 10_000)
    monkeypatch.setattr(alignment, "_MAX_BAND", 20)
    chance = random.Random(alphabet)
    old = chance.choices(range(alphabet), k=3000)
    new = list(old)
    for _ in range(edits):
        at = chance.randrange(len(new))
        new[at : at + chance.randrange(3)] = chance.choices(range(alphabet), k=chance.randrange(3))
    runs = equal_runs(old, new)
    pairs = [(run.old + at, run.new + at) for run in runs for at in range(run.size)]
    assert all(old[first] == new[second] for first, second in pairs)
    assert all(list(side) == sorted(set(side)) for side in zip(*pairs, strict=True))
    assert len(pairs) >= len(old) - 4 * edits


def test_unrelated_texts_share_little():
    other = "Whisk the eggs with the sugar. Fold in the flour, and bake the cake for an hour."
    assert compare_texts(lease(CLAUSES), Content(other)).shared < 0.1
