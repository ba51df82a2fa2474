import pytest

from memory.key_info.cache import KeyInfoCache
from memory.llm.tokens import count_tokens
from memory.search.associations import expected_answer
from memory.search.coefficients import Coefficients, shipped
from memory.search.encoder import unit_length
from memory.search.index.corpus import Corpus
from memory.search.query import read_query
from memory.search.ranking import ranker
from memory.search.units import analyse
from memory.store.tables import now
from tests.support import sqlite_only
from tests.support.encoders import default_encoder, toy_encoder
from tools.documents.store import Documents
from tools.documents.tables import LIBRARY
from tools.search.section_finder import SectionFinder

CLAUSES = {
    "1 Delivery": "Goods are shipped by road. The period is ten days. See section 4.1.2 for section rules.",
    "2 Warranty": "Defects are repaired free of charge. The period is two years. Wear is not covered.",
    "3 Governing Law": "The statutes of Ohio apply. Disputes go to the courts of Dayton.",
    "4.1.2 Notices": "Letters must be signed. They take effect on arrival.",
    "5 Audit": "An accountant should review and mark the relevant parts of this contract. Details follow.",
}
CONTRACT = (
    "# Supply Agreement\n\nMade between Acme Ltd and Borealis GmbH.\n\n"
    + "".join(f"## {title}\n\n{body}\n\n" for title, body in CLAUSES.items())
    + "".join(
        f"## Annex item {n}\n\nCrate {n} holds bolts of size {n * 3}. It weighs {n + 7} kilos.\n\n"
        for n in range(40)
    )
)


async def upload(database, text, id="d", owner="ada"):
    documents = Documents(database, KeyInfoCache(database))
    await documents.put(owner, id, f"{id}.md", text.encode())
    return await documents.wait(owner, id)


@sqlite_only
@pytest.mark.parametrize("vectors", [False, True])
async def test_finding_in_a_contract(database, vectors):
    finder = SectionFinder(database, await default_encoder() if vectors else None)
    await finder.index(document := await upload(database, CONTRACT))

    async def best(query, max_tokens=200):
        return (await finder.find([document], query, max_tokens))[0]

    assert (await best("warranty period")).section == "2 Warranty"
    assert CLAUSES["2 Warranty"] in (await best("is wear covered?")).text
    assert CLAUSES["4.1.2 Notices"] in (await best("What does section 4.1.2 say?", 30)).text
    framed = 'Mark the relevant parts of this contract on "Governing Law" for review. Which courts decide?'
    assert (await best(framed)).section == "3 Governing Law"
    assert any("Borealis" in each.text for each in await finder.find([document], "Who are the parties?", 200))

    for budget in (8, 25, 100, 400):
        found = await finder.find([document], "how heavy is the crate of bolts?", budget)
        assert budget - 10 < sum(count_tokens(each.text) for each in found) <= budget
        assert all(document.content.text[each.start : each.end] == each.text for each in found)

    assert await finder.find([document], "Explain quantum chromodynamics", 200, only_relevant=True) == []
    assert await finder.find([document], "how long is the warranty?", 200, only_relevant=True)

    spans = [(section.start, section.end) for section in document.content.outline[1:4]]
    delivery, warranty, law = await finder.score_spans(document, "courts for disputes", spans)
    assert law == 1 > 10 * max(delivery, warranty)


@sqlite_only
async def test_an_owners_documents_and_the_library_are_searched_together(database):
    finder = SectionFinder(database, None)
    own = await upload(database, "My lease ends in May. The refund of the deposit is slow.")
    library = [
        await upload(database, text, f"page{number}", LIBRARY)
        for number, text in enumerate(
            ["Shipping is free.", "A refund takes five days.", "退款需要五天。发货免费。"]
        )
    ]
    for query, document in (
        ("when does my lease end", own),
        ("how many days for a refund", library[1]),
        ("退款", library[2]),
    ):
        assert (await finder.find([own, *library], query, 50, only_relevant=True))[0].document is document
    assert all(each.document is not own for each in await finder.find(library, "lease deposit refund", 50))
    assert await finder.find([], "refund", 50) == []


async def test_vectors_follow_keywords_and_a_new_encoder(database, tmp_path):
    document = await upload(database, CONTRACT)
    for name, synonyms, section in (
        ("a", "letters mail", "4.1.2 Notices"),
        ("b", "defects mail", "2 Warranty"),
    ):
        finder = SectionFinder(database, await toy_encoder(tmp_path / name, [synonyms, "crate", "bolts"]))
        assert (await finder.find([document], "Dayton", 50))[0].section == "3 Governing Law"
        assert await finder.find([document], "mail", 50) == []
        [job] = await database.read(finder.job_kind.pending)
        await finder.job_kind.run(job, None)
        assert await database.read(finder.job_kind.pending) == []
        assert (await finder.find([document], "mail", 50))[0].section == section


async def test_a_document_that_is_deleted_meanwhile_is_no_error(database, tmp_path):
    finder = SectionFinder(database, await toy_encoder(tmp_path / "toy", ["crate"]))
    await finder.index(document := await upload(database, CONTRACT))
    await finder.find([document], "退款", 50)
    await Documents(database, KeyInfoCache(database)).delete("ada", "d")
    await finder.index(document)
    assert "Crate" in (await finder.find([document], "crate", 50))[0].text
    assert await database.read(finder.job_kind.pending) == []


@sqlite_only
@pytest.mark.parametrize("speakers", [("Chair: ", "Designer: "), ("", "")])
async def test_transcript_weights_rank_only_broad_questions_about_transcripts(
    database, monkeypatch, speakers
):
    lines = [f"Crate {number} holds bolts of size {number * 3}." for number in range(60)]
    lines[20], lines[22] = "The battery lasts a week.", "Shall we go on?"
    text = "\n".join(speakers[number % 2] + line for number, line in enumerate(lines))
    finder, document = SectionFinder(database, None), await upload(database, text)
    questions_first = Coefficients(with_vectors={}, keywords_only={"form.asks": 100.0})
    monkeypatch.setattr(
        ranker, "shipped", lambda kind: questions_first if kind == "transcripts" else shipped(kind)
    )

    async def best(query):
        return (await finder.find([document], query, 10))[0].text

    assert lines[20] in await best("battery lasts")
    assert lines[22 if speakers[0] else 20] in await best("battery charger cable prices")


@sqlite_only
@pytest.mark.parametrize("vectors", [False, True])
async def test_scattered_matches_all_score_well_even_as_questions(database, vectors):
    wanted = ["My card was stolen yesterday.", "Can you block my lost card?", "Somebody stole my card."]
    others = ["What is the exchange rate for euros?", "How do I change my PIN?"]
    text = "# May\n\n{0}\n{3}\n{1}\n{4}\n\n# June\n\n{2}\n".format(*wanted, *others)
    finder = SectionFinder(database, await default_encoder() if vectors else None)
    await finder.index(document := await upload(database, text))
    spans = [(text.index(line), text.index(line) + len(line)) for line in wanted + others]
    scores = await finder.score_spans(document, "a lost or stolen card", spans)
    assert min(scores[:3]) > max(0.05, *scores[3:])


@pytest.mark.parametrize(("speakers", "expected"), [(3, True), (60, False)])
def test_labels_make_a_transcript_only_if_they_recur(speakers, expected):
    corpus = Corpus()
    for line in range(60):
        corpus.extend(analyse("The card was declined.", [(0, 22)], [f"T{line % speakers}"]))
    assert corpus.reading_order.is_transcript == expected


@sqlite_only
async def test_in_a_long_spreadsheet_only_free_text_gets_vectors_and_later(database, monkeypatch):
    monkeypatch.setattr("tools.search.section_index._LONG_SPREADSHEET_TOKENS", 10)
    notes = [f"Only {count} bolts were packed for us this time" for count in range(20)]
    notes[7], notes[15] = "Discourteous courier", "The courier was extremely rude to my grandmother"
    rows = "id,note\n" + "".join(f"A-{at},{note}\n" for at, note in enumerate(notes))
    documents = Documents(database, KeyInfoCache(database))
    await documents.put("ada", "d", "notes.csv", rows.encode())
    document, finder = await documents.wait("ada", "d"), SectionFinder(database, await default_encoder())
    assert not await finder.make_searchable(document)
    assert "A-7 |" in (await finder.find([document], "discourteous", 30))[0].text
    assert await finder.find([document], "impolite delivery driver", 30) == []
    await finder.job_kind.run(*await database.read(finder.job_kind.pending), None)
    assert await database.read(finder.job_kind.pending) == []
    best = (await finder.find([document], "impolite delivery driver", 30))[0].text
    assert "grandmother" in best and "A-7 |" not in best


FILLER = "".join(
    f"## {n} Crate {n}\n\nThe courier may reject crate {n} if its bolts of size {n * 3} are loose.\n\n"
    for n in range(10, 70)
)


@sqlite_only
@pytest.mark.parametrize(
    ("text", "query", "wanted"),
    [
        (
            "## 1 Disputes\n\nA complaint about an invoice is settled as set out in Section 2.\n\n"
            f"{FILLER}## 2 Mediation\n\nBoth sides first meet in Dayton.\n",
            "How is a complaint about an invoice settled?",
            ["meet in Dayton"],
        ),
        (
            f"## 1 Returns\n\n{'Keep the receipt at hand. ' * 20}\n\n"
            "The courier may reject a parcel for these reasons:\n\n"
            f"- damp\n- a torn label\n- no stamp\n\n{FILLER}",
            "For what reasons may the courier reject a parcel?",
            ["damp", "torn label", "no stamp"],
        ),
    ],
    ids=["a section that is referred to", "a list"],
)
async def test_a_hit_brings_the_text_that_it_points_to(database, text, query, wanted):
    finder = SectionFinder(database, None)
    found = await finder.find([await upload(database, text)], query, 100, only_relevant=True)
    assert [each for each in wanted if not any(each in passage.text for passage in found)] == []


@sqlite_only
async def test_a_term_comes_with_its_definition(database):
    terms = {"lapsed_key": "Nobody has used it for a year.", "spent_quota": "The month's calls are used up."}
    text = "".join(f"   {term}\n         {meaning}\n\n" for term, meaning in terms.items())
    documents = Documents(database, KeyInfoCache(database))
    await documents.put("ada", "d", "d.txt", f"Replies follow.\n\n{text}{FILLER.replace('## ', '')}".encode())
    found = await SectionFinder(database, None).find([await documents.wait("ada", "d")], "lapsed_key", 20)
    assert terms["lapsed_key"] in found[0].text


async def test_associations_serve_only_their_own_questions_and_encoder():
    encoder = await default_encoder()
    asked = read_query("Do I have any say in how my data is used?", encoder, now()).vectors
    answers = ["Click the link in any email to unsubscribe.", "We log the type of your browser."]
    right, wrong = (unit_length(encoder.encode(each)[0].sum(axis=0)) @ asked.answer for each in answers)
    assert right > wrong
    assert expected_answer("another encoder", asked.pooled) is None
    assert read_query("Who pays for repairs to the boiler?", encoder, now()).vectors.answer is None
