import pytest

from tools.document import Document
from tools.readers.formats import read
from tools.readers.plain import outlined
from tools.routing.scopes import interpret, named_section, section_called

PARTS = {
    "I": "ARTICLE I\n\nSection 1.1 Term. It lasts a year.\n\n",
    "II": "ARTICLE II\n\n",
    "2.1": "Section 2.1 Governing Law. Ours applies.\n\n(a) Courts sit in town.\n\n",
    "2.2": "Section 2.2 The buyer pays on time, as it always has.\n\n",
    "A": "EXHIBIT A\n\n1. Goods\n\nNuts and bolts, by the box.\n\n2. Prices\n\nAs they were last year.\n\n",
    "B-1": "EXHIBIT B-1\n\nThe first form is blank.\n\n",
    "B-2": "EXHIBIT B-2\n\nThe second form is too.\n\n",
    "Schedule": "SCHEDULE 2.2\n\nIt lists the due dates.\n\n",
    "3": "第 三 條\n\n押金為二個月租金。\n\n",
    "3-1": "第三條之一\n\n押金應於期滿時返還。\n\n",
    "附件": "附件二\n\n收據如下。",
}


def document_of(*names):
    return Document(1, 1, "d", "d.txt", "v", 1, outlined("".join(PARTS[name] for name in names)))


CONTRACT = document_of("I", "II", "2.1", "2.2", "A", "B-1", "B-2", "Schedule")
LEASE = document_of("3", "3-1", "附件")


@pytest.mark.parametrize(
    ("document", "question", "part"),
    [
        (CONTRACT, "Summarise Exhibit A", "A"),
        (CONTRACT, "what does exhibit a say?", "A"),
        (CONTRACT, "Summarise Exhibit B-2", "B-2"),
        (CONTRACT, "What does Section 2.1(a) say?", "2.1"),
        (CONTRACT, "Summarise section 2.2", "2.2"),
        (CONTRACT, "Summarise Schedule 2.2", "Schedule"),
        (LEASE, "第三條說了什麼？", "3"),
        (LEASE, "總結第三條之一", "3-1"),
        (LEASE, "總結第3-1條", "3-1"),
        (LEASE, "總結附件二", "附件"),
    ],
)
def test_a_question_about_one_part_gets_that_part(reader, document, question, part):
    route, [scope] = interpret(reader, question, [document])
    assert (route.intent, scope.text) == ("summary", PARTS[part])


@pytest.mark.parametrize("question", ["Do the goods exhibit a defect?", "Is there a section I should read?"])
def test_ordinary_words_name_no_part(reader, question):
    assert not interpret(reader, question, [CONTRACT])[1][0].is_section


@pytest.mark.parametrize(("name", "parts"), [("II", ["II", "2.1", "2.2"]), ("governing law", ["2.1"])])
def test_a_caller_names_a_part_by_its_number_or_title_alone(name, parts):
    assert section_called(name, CONTRACT).text == "".join(PARTS[part] for part in parts)


def test_a_count_in_several_documents_keeps_to_the_part_named(reader):
    documents = [CONTRACT, document_of("I", "A"), LEASE]
    _, scopes = interpret(reader, 'How often does "year" occur in Article I?', documents)
    assert [scope.text for scope in scopes] == [PARTS["I"]] * 2
    _, scopes = interpret(reader, "Does the lease agree with Article I?", documents)
    assert [scope.is_section for scope in scopes] == [False] * 3


@pytest.mark.parametrize("number", ["2024 ", "Section 3-101 ", "1000 ", "8-", "4.1 ", "IV. ", ""])
def test_a_section_can_be_named_without_its_number(number):
    content = read("markdown", f"## Outlook\n\nFair.\n\n## {number}Results\n\nThey rose.".encode())
    assert "They rose." in section_called("Results", Document(1, 1, "d", "d.md", "v", 1, content)).text


REPORT = Document(
    1,
    1,
    "d",
    "list-all.md",
    "v",
    1,
    read("markdown", b"# Report\n\nAll.\n\n# Outlook\n\nFair.\n\n# Fees\n\nLow.\n\n# Article 2\n\nNone."),
)


@pytest.mark.parametrize(
    ("question", "intent", "title"),
    [
        ("Summarise Outlook", "summary", "Outlook"),
        ("What does the section on fees say?", "summary", "Fees"),
        ("Fasse das Kapitel Outlook zusammen", "summary", "Outlook"),
        ("How many risks are mentioned in the Outlook section?", "count", "Outlook"),
        ("Summarise the report", "summary", None),
        ("Summarise what it says about fees", "topic", None),
        ("Who pays the fees?", "look_up", None),
        ("Who pays the fees in list-all.md?", "look_up", None),
    ],
)
def test_a_title_limits_a_question_only_where_it_is_meant_as_one(reader, question, intent, title):
    route, [scope] = interpret(reader, question, [REPORT])
    assert route.intent == intent
    assert (scope.text.strip("# ").partition("\n")[0] if scope.is_section else None) == title


def test_what_refers_to_a_section_is_looked_for_outside_it(reader):
    assert named_section(reader, "How many clauses refer to Article 2?", REPORT) is None
    assert "None." in named_section(reader, "How many fees are in Article 2?", REPORT)[0].text


@pytest.mark.parametrize("question", ["tl;dr", "Summarise list-all.md"])
def test_a_note_of_the_shared_file_is_no_part_of_the_question(reader, question):
    route, [scope] = interpret(reader, f"{question}\n(Shared list-all.md)", [REPORT])
    assert (route.intent, scope.is_section) == ("summary", False)
