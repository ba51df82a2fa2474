import codecs
import io
import json
import random
import tracemalloc
import zipfile

import pytest

from assistant.transfer.moving_in import records
from assistant.transfer.moving_in.foreign import Omission
from assistant.transfer.moving_in.history import is_foreign, read_history
from assistant.transfer.sources import open_source
from memory.errors import InvalidInput, TooLarge
from memory.text import clean
from tests.support.exports import chatgpt, claude, memory, said, zipped

HELLO = chatgpt("a", "Hello")


@pytest.fixture
def read(tmp_path):
    """Reads bytes, a JSON value or a folder. Returns the owners, the messages and what was left out."""

    def read(export, owner="ada"):
        if (path := export) != tmp_path:
            path = tmp_path / "export"
            path.write_bytes(export if isinstance(export, bytes) else json.dumps(export).encode())
        with open_source(path) as source, read_history(source.name, source.files, owner) as history:
            owners, messages = zip(*history, strict=True)
            return owners, messages, +history.omitted

    return read


def lines(messages):
    return [f"{each.sent_at:%d %H:%M} {each.role}: {each.text}" for each in messages]


def test_chatgpt_is_read_as_the_user_saw_it(read):
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"}
    speech = {"content_type": "audio_transcription", "text": "Which tram?", "direction": "in"}
    files = [{"name": "map.png", "mime_type": "image/png"}, {"name": "plan.pdf", "mime_type": None}]
    files.append({"name": "older.png", "mimeType": "image/png"})
    cited = (
        'Take the 28 in \ue200entity\ue202["city","Lisbon","Portugal"]\ue201.'
        "\ue200cite\ue202turn0search1\ue201\ue203 See "
        "\ue200url\ue202Carris\ue202turn0search2\ue201\ue204.【4:0†source】"
    )
    chat = chatgpt(
        "a",
        said("system", ""),
        said("user", "I am terse", metadata={"is_visually_hidden_from_conversation": True}),
        said(
            "user",
            content={"content_type": "multimodal_text", "parts": [picture, None, speech, {"format": "wav"}]},
            metadata={"attachments": files},
        ),
        said("assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        said("assistant", content={"content_type": "code", "text": "search()"}, recipient="python"),
        said("tool", content={"content_type": "execution_output", "text": "28"}),
        said("assistant", content={"content_type": "hologram"}),
        said("assistant", cited, create_time=None),
        said("assistant", '{"name": "Plan", "content": "Day one"}', recipient="canmore.create_textdoc"),
    )
    chat["mapping"]["edited"] = {"parent": "n1", "message": said("user", "Which bus?", create_time=2e9)}
    _, messages, omitted = read([chat, chatgpt("empty")])
    assert lines(messages) == [
        "01 09:02 user: [not imported: a picture]\n\nWhich tram?\n\n[not imported: plan.pdf]",
        "01 09:06 assistant: Take the 28 in Lisbon. See Carris.",
        "01 09:08 assistant: Day one",
    ]
    once = (Omission.BRANCH, Omission.REASONING, Omission.UNKNOWN, Omission.EMPTY)
    assert omitted == dict.fromkeys(once, 1) | {Omission.HIDDEN: 2, Omission.TOOL: 2, Omission.FILE: 2}
    assert read([chatgpt("b", "Hello", said("critic", "Too short"))])[2] == {Omission.UNKNOWN: 1}
    assert [each.text for each in read(chat | {"current_node": None})[1]] == ["Which bus?"]
    chat["mapping"]["root"]["parent"] = "n8"
    assert read(chat)[1] == messages


def test_claude_is_read_as_the_user_saw_it(read):
    attached = {"file_name": "lease.txt", "extracted_content": "Rent is 900."}
    blocks = [
        {"type": "thinking", "thinking": "Hm"},
        {"type": "tool_use", "name": "web_search", "input": {"content": "rents"}},
        {"type": "tool_result", "name": "web_search", "content": [{"type": "text", "text": "High"}]},
        {"type": "text", "text": "Here is a letter."},
        {"type": "tool_use", "name": "artifacts", "input": {"command": "create", "content": "Dear landlord"}},
    ]
    files = [{"file_name": "lease.txt"}, {"file_name": "door.jpg"}]
    chat = claude(
        "a",
        {"text": "Help", "attachments": [attached], "files": files},
        "A first try.",
        {"sender": "assistant", "parent_message_uuid": "m0", "text": "Hm Here is", "content": blocks},
    )
    _, messages, omitted = read([chat, claude("empty"), claude("blank", "", " ")])
    assert lines(messages) == [
        "01 09:00 user: Help\n\n[not imported: door.jpg]",
        "01 09:00 tool: Attached file lease.txt:\n\nRent is 900.",
        "01 09:02 assistant: Here is a letter.\n\nDear landlord",
    ]
    once = (Omission.BRANCH, Omission.REASONING, Omission.FILE)
    assert omitted == dict.fromkeys(once, 1) | {Omission.TOOL: 2, Omission.EMPTY: 2}
    for message in chat["chat_messages"]:
        del message["parent_message_uuid"]
    assert len(read([chat])[1]) == 4


@pytest.mark.parametrize("is_linked", [True, False])
def test_claudes_messages_are_put_in_the_order_that_they_were_sent(read, is_linked):
    chat = claude("a", "One", "Two", "Three", "Four", {"text": "Again", "sender": "assistant"})
    one, two, three, four, again = chat["chat_messages"]
    two["created_at"], again["parent_message_uuid"] = one["created_at"], three["uuid"]
    chat["chat_messages"] = [again, three, two, one, four]
    if not is_linked:
        for message in chat["chat_messages"]:
            del message["parent_message_uuid"]
    replaced = [] if is_linked else ["Four"]
    assert [each.text for each in read([chat])[1]] == ["One", "Two", "Three", *replaced, "Again"]


def test_reasoning_in_the_text_of_claudes_reply_is_left_out(read):
    text = "Sure.\n\n<antThinking>Is it\n<long>?</antThinking>\n\nDear landlord <antThinking>"
    _, messages, omitted = read([claude("a", text, text)])
    assert [each.text for each in messages] == [text, "Sure.\n\nDear landlord <antThinking>"]
    assert omitted == {Omission.REASONING: 1}


def test_mem0_is_read_in_every_form(read):
    older = memory("b", "Has a dog")
    newer = memory("a", "Lives in Porto", updated_at="2024-05-03T09:00:00Z")
    camel = {"id": "b", "memory": "Has a dog", "userId": "ada", "createdAt": older["created_at"]}
    pages = [{"count": 2, "next": None, "results": [each]} for each in (newer, older)]
    for export in (
        {"results": [newer, older], "relations": []},
        [newer, camel],
        pages,
        codecs.BOM_UTF8 + "\r\n".join(map(json.dumps, pages)).encode(),
    ):
        owners, messages, _ = read(export, None)
        assert owners == ("ada", "ada")
        assert lines(messages) == ["01 09:00 user: Has a dog", "03 09:00 user: Lives in Porto"]


def test_people_are_never_mixed(read):
    expired = memory("d", "Is in Rome", expiration_date="2024-06-01")
    memories = [memory("a", "One"), memory("b", "Two", "bob", day=2), memory("c", "Three", None), expired]
    owners, _, omitted = read(memories, None)
    assert (owners, omitted) == (("ada", "bob"), {Omission.OWNERLESS: 1, Omission.EXPIRED: 1})
    team = [claude("a", "One"), claude("b", "Two", account="account-2")]
    assert sorted(read(team, None)[0]) == ["account-1", "account-2"]
    for export in (memories, team):
        with pytest.raises(InvalidInput, match="2 people"):
            read(export)
    for export in ([HELLO], team[:1], memories[2:]):
        with pytest.raises(InvalidInput, match="with --user"):
            read(export, None)


def test_a_download_is_read_zipped_nested_or_unpacked(read, tmp_path):
    project = {"uuid": "p", "name": "Garden", "prompt_template": "Be brief", "docs": []}
    remembered = {"conversations_memory": "Gardens", "memory_files": [{"path": "/a.md", "content": "Bees"}]}
    files = {
        "export/conversations-000.json": [chatgpt("b", "Later", start=1.8e9)],
        "export/conversations-001.json": [HELLO, HELLO],
        "export/shared_conversations.json": b"not read",
        "__MACOSX/export/._conversations-000.json": b"not read",
        "memories-000.zip": zipped({"memories/account-1.json": remembered}),
        "projects.json": [project, project | {"uuid": "example", "is_starter_project": True}],
    }
    zipfile.ZipFile(io.BytesIO(zipped(files))).extractall(tmp_path / "unpacked")
    for export in (tmp_path, zipped(files)):
        texts = [each.text for each in read(export)[1]]
        assert texts == ["Gardens", "Bees", "Be brief", "Hello", "Later"]


def test_a_folder_of_zips_is_read_whatever_their_names(read, tmp_path):
    for number in (0, 1):
        export = zipped({"conversations.json": [claude(str(number), f"Batch {number}")]})
        (tmp_path / f"data-batch-{number}.zip").write_bytes(export)
    assert [each.text for each in read(tmp_path)[1]] == ["Batch 0", "Batch 1"]
    (tmp_path / "conversations.json").write_text(json.dumps([HELLO]))
    assert [each.text for each in read(tmp_path)[1]] == ["Hello"]


def test_a_long_text_is_split_and_not_lost(read, monkeypatch):
    monkeypatch.setattr("assistant.transfer.moving_in.history.MAX_MESSAGE_CHARS", 3)
    assert [(each.id, each.text) for each in read([HELLO])[1]] == [("n0", "Hel"), ("n0-part-2", "lo")]


def test_a_bad_file_gets_an_error_that_names_the_place(read, monkeypatch):
    monkeypatch.setattr(records, "RECORD_BYTES", 2**20)
    start, whole = json.dumps([HELLO]).encode()[:-1] + b",", zipped({"conversations.json": [HELLO]})
    for export, error in (
        (start + b'{"title": "Cut', "export, record 2: not JSON"),
        (start + b'"\xff"]', "record 2: not JSON in UTF-8"),
        (start + b"9" * 5000 + b"]", "not JSON"),
        (start + b"[" * 500_000, "record 2: nested too deeply"),
        (start + b'"' + b"a" * 2**21, "record 2: one conversation or memory may take"),
        ([HELLO, HELLO | {"create_time": "soon"}], "record 2: create_time"),
        ([HELLO | {"id": "a/b"}], "record 1: id"),
        ({"results": []}, "Found no conversations"),
        ({"total_files": 1, "data_files": []}, "Download them"),
        (whole[:-30], "export: the zip is damaged"),
        (whole[:60] + bytes(20) + whole[80:], "conversations.json, record 1: the zip is damaged"),
        (zipped({"notes.txt": b"Hello"}), "Found no conversations"),
        (zipped({"conversations.json": bytes(17 * 2**20)}), "over 200 times its size"),
        (zipped({"conversations.json": [HELLO]}, zipfile.ZIP_BZIP2), "oddly compressed"),
        (zipped({"conversations.zip": zipped({"conversations.zip": whole})}), "nested too deeply"),
    ):
        with pytest.raises((InvalidInput, TooLarge), match=error):
            read(export)


def test_our_own_formats_are_not_taken_for_another_products():
    for own in (
        {"threadkeep_export": 1},
        [{"role": "user", "content": "Hi", "memory": 1}],
        [{"messages": []}],
    ):
        assert not is_foreign(json.dumps(own).encode())


def test_any_text_is_read_as_json_reads_it_wherever_a_chunk_ends(monkeypatch):
    rng = random.Random(1)
    for size in range(1, 40):
        monkeypatch.setattr(records, "_CHUNK_BYTES", size)
        texts = ["".join(rng.choices(["\ud83d", "\ude00", "\\", "ud83d", "é", " "], k=12)) for _ in range(9)]
        data = json.dumps(texts).encode()
        assert list(records.read_records(io.BytesIO(data))) == list(map(clean, json.loads(data)))


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = tmp_path / "conversations.json"
    path.write_text(json.dumps([chatgpt(str(number), "word " * 20_000) for number in range(200)]))
    tracemalloc.start()
    with open_source(path) as source, read_history(source.name, source.files, "ada") as history:
        count, peak = sum(1 for _ in history), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < path.stat().st_size / 4
