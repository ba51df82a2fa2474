import json

import pytest

from assistant.mcp_client.credentials import hide
from assistant.mcp_client.server_list import load_servers
from memory.errors import InvalidInput

SECRET = "open/sesame"
FILES = {"command": "npx", "args": ["-y", "files"]}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)

    def read(document, name="mcp.json", encoding="utf-8"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(document if isinstance(document, str) else json.dumps(document), encoding)
        return load_servers(path)

    return read


def listing(**entry):
    return {"mcpServers": {"shop": entry}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "document",
    [
        {"globalShortcut": "", "preferences": {}, "mcpServers": {"files": FILES}},
        {"inputs": [], "servers": {"files": FILES | {"type": "stdio", "dev": {"watch": "*"}}}},
        {"editor.fontSize": 12, "mcp": {"servers": {"files": FILES}}},
        {"files": FILES, "//": "Ours"},
        {
            "mcpServers": {
                "files": {"command": "npx -y files", "env": None, "autoApprove": [], "disabled": False}
            }
        },
        {"mcpServers": {"files": FILES, "off": {"url": "${UNSET}", "disabled": True}}},
        '// A\r\n{"mcpServers": {"files": {/* "a" */ "command": "npx", "args": ["-y", "files",], // b\n},}}',
    ],
)
def test_the_forms_that_other_programs_write_are_read(read, document, encoding):
    [entry] = read(document, encoding=encoding)
    assert (entry.name, entry.command, entry.args, entry.serves_tokens) == (
        "files",
        "npx",
        ["-y", "files"],
        False,
    )


def test_variables_are_expanded_and_paths_start_from_the_workspace(read, tmp_path):
    (tmp_path / ".env").write_text("A=from the file\nB=overridden\n")
    arguments = ["${workspaceFolder}${/}a", "${UNSET:-b}", "$HOME", "http://a/*,]*/", 8080]
    env = {"B": "${env:SHOP_TOKEN}", "C": "<${input:shop-token}>", "D": True, "E": 1, "F": None}
    [entry] = read(listing(command="./run", args=arguments, env=env, envFile=".env"), ".vscode/mcp.json")
    assert [entry.command, *entry.args] == ["./run", f"{tmp_path}/a", "b", "$HOME", "http://a/*,]*/", "8080"]
    assert entry.environment == {"A": "from the file", "B": SECRET, "C": f"<{SECRET}>", "D": "true", "E": "1"}
    assert entry.cwd == tmp_path


@pytest.mark.parametrize(
    ("keys", "transports"),
    [
        ({"url": "https://shop.example"}, ("http", "sse")),
        ({"serverUrl": "https://shop.example", "type": "streamable-http"}, ("http",)),
        ({"url": "https://shop.example", "transport": "sse"}, ("sse",)),
    ],
)
def test_an_address_is_tried_as_its_type_says(read, keys, transports):
    assert read(listing(**keys))[0].transports == transports


@pytest.mark.parametrize("key", ["allowedTools", "allowed_tools", "includeTools", "tools"])
def test_the_list_of_allowed_tools_has_several_spellings(read, key):
    assert read(listing(**FILES, **{key: ["a"]}))[0].allowed_tools == ["a"]


@pytest.mark.parametrize(("timeout", "seconds"), [(60, 60), (1800, 1800), (30_000, 30)])
def test_a_time_limit_is_in_seconds_or_milliseconds(read, timeout, seconds):
    assert read(listing(**FILES, timeout=timeout))[0].timeout == seconds


def test_only_a_star_is_special_in_the_name_of_an_owner(read):
    [entry] = read(listing(**FILES, owners=["a[bc]?", "staff-*"], alwaysAllow=["a"], _note="Ours"))
    owners = ["a[bc]?", "ab1", "staff-1", "Staff-1", "my-staff-1"]
    assert [each for each in owners if entry.serves(each, by_token=True)] == ["a[bc]?", "staff-1"]


@pytest.mark.parametrize(
    ("document", "named"),
    [
        (
            listing(**FILES, alowedTools="a"),
            "server shop: alowedTools is not a key. Did you mean allowedTools?",
        ),
        (listing(**FILES, whitelist=["a"]), "whitelist is not a key.*allowedTools"),
        (listing(**FILES, allow="a"), "allow is not a key"),
        (listing(**FILES, allowedTools=None), "allowedTools: Input should be a valid list"),
        (listing(**FILES, allowedTools=["a"], tools=["*"]), "tools means the same"),
        (listing(**FILES) | {"allowedTools": ["a"]}, "allowedTools belongs in the entry"),
        (listing(**FILES) | {"allowedTools": {"shop": ["a"]}}, "allowedTools belongs in the entry"),
        (listing(**FILES, disable=True), "Did you mean disabled?"),
        (listing(args=[SECRET]), "either a command or a url"),
        (listing(**FILES, type="http"), "the type http needs a url"),
        (listing(url="wss://shop.example", type="ws"), "'stdio', 'http' or 'sse'"),
        (listing(url=f"shop.example/?key={SECRET}"), "url: Input should be a valid URL"),
        (
            listing(url="http://a", headers={"A": f"{SECRET}\nB: c"}),
            "headers: the name or the value of 'A' holds",
        ),
        (listing(command="a", args=SECRET), "args: Input should be a valid list"),
        (listing(command="a", env={"A": "${UNSET}"}), "variable UNSET is not set"),
        (listing(command="a", env={"A": "${input:shop-key}"}), "variable SHOP_KEY is not set"),
        (listing(**FILES, **{" allowedTools": ["a"]}), "Did you mean allowedTools?"),
        (listing(command="a", envFile="none.env"), "none.env cannot be read"),
        ({"mcpServers": {"shop": "npx"}}, "server shop: it must be an object"),
        ({"mcpServer": {"shop": FILES}}, "must have the form"),
        ('{"mcpServers": {"a": {"command": "b"}, "a": {"command": "c"}}}', "a stands twice"),
        ('/* a\nb */ {"mcpServers":\n{"a": {"command": "C:\\Users"}}}', "line 3, column 22"),
        ("", "not JSON at line 1"),
    ],
)
def test_a_mistake_is_named_without_any_value(read, document, named):
    with pytest.raises(InvalidInput, match=named) as raised:
        read(document)
    assert "mcp.json" in raised.value.message and SECRET not in raised.value.message


@pytest.mark.parametrize(
    "entry",
    [
        {"url": "https://a.example", "headers": {"X-Shop": f"Bearer {SECRET}"}},
        {"url": "https://me:open%2Fsesame@a.example"},
        {"url": "https://a.example/mcp?profile=northern&apiKey=open%2Fsesame"},
        {"command": "a", "env": {"GITHUB_PAT": SECRET, "GIT_AUTHOR_NAME": "northern"}},
        {"command": "a", "env": {"DATABASE": "postgresql://me:open%2Fsesame@db/northern"}},
        {"command": "a", "args": ["--api-key", SECRET, "northern"]},
        {"command": "a", "args": [f"--token={SECRET}"]},
        {"command": "a", "args": ["--header", f"Authorization: Bearer {SECRET}"]},
        {"command": "a", "args": ["${SHOP_TOKEN}"]},
    ],
)
def test_a_credential_is_hidden_and_other_values_are_not(read, entry):
    [entry] = read(listing(**entry))
    assert hide(f"northern {SECRET} open%2Fsesame", entry.credentials) == "northern [hidden] [hidden]"
    assert SECRET not in repr(entry)
