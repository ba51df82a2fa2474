"""One server's entry in the `mcpServers` form, with the spellings that other programs give its keys."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from assistant.mcp_client.credentials import credentials_in
from memory.errors import InvalidInput
from memory.llm.model import Json

Transport = Literal["stdio", "http", "sse"]

COMMENT_MARKS = ("//", "#", "_", "$")
"""People write comments under keys that start with these."""
_SPELLINGS = {
    "transport": "type",
    "transportType": "type",
    "serverUrl": "url",
    "httpUrl": "url",
    "tools": "allowedTools",
    "includeTools": "allowedTools",
    "excludeTools": "disabledTools",
}
_OTHER_PROGRAMS_KEYS = (
    *("alwaysAllow", "autoApprove", "trust", "dev", "watchPaths"),
    *("name", "description", "comment", "version", "gallery", "source"),
)
_TYPES = {"local": "stdio", "streamable-http": "http", "streamable_http": "http", "streamablehttp": "http"}
_LONGEST_IN_SECONDS = 3600
"""Some programs give `timeout` in seconds, up to this, and others in milliseconds."""
_VARIABLE = re.compile(r"\$\{(?:(env|input):(?!-))?([^{}:]+)(?::-([^{}]*))?\}")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~\t]*", re.ASCII)


@dataclass
class _Variables:
    """Expands variables such as ${NAME}, and notes what it takes from the environment."""

    folder: Path
    taken: dict[str, str] = field(default_factory=dict)

    def expand(self, value: Any) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        return _VARIABLE.sub(self._value, value) if isinstance(value, str) else value

    def _value(self, found: re.Match[str]) -> str:
        kind, name, default = found.groups()
        editors = {
            "workspaceFolder": self.folder,
            "userHome": Path.home(),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        if kind == "input":  # VS Code asks its user for these, and nobody can be asked here.
            name = re.sub(r"\W", "_", name).upper()
        if kind is None and name in editors:
            return str(editors[name])
        if default is not None and not os.environ.get(name):
            return str(default)
        if name not in os.environ:
            raise InvalidInput(f"the environment variable {name} is not set.")
        return self.taken.setdefault(name, os.environ[name])


_Expanded = BeforeValidator(lambda value, info: info.context.expand(value))
_Text = Annotated[str, _Expanded]
_Path = Annotated[Path, _Expanded, AfterValidator(lambda path, info: info.context.folder / path.expanduser())]
_Type = Annotated[Transport, BeforeValidator(lambda name: _TYPES.get(str(name).lower(), str(name).lower()))]
_Seconds = Annotated[float, Field(gt=0), AfterValidator(lambda t: t / 1000 if t > _LONGEST_IN_SECONDS else t)]


class _Keys(BaseModel):
    """The keys of an entry, with their variables expanded."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    type: _Type | None = None
    command: _Text = ""
    args: list[_Text] = Field([], repr=False)
    env: dict[str, _Text | None] = Field({}, repr=False)
    env_file: _Path | None = None
    cwd: _Path = Field(Path(), validate_default=True)
    url: Annotated[HttpUrl, _Expanded] | None = Field(None, repr=False)
    headers: dict[str, _Text] = Field({}, repr=False)
    allowed_tools: list[str] = ["*"]
    disabled_tools: list[str] = []
    owners: list[str] = ["*"]
    send_owner: bool = False
    timeout: _Seconds | None = None
    disabled: Literal[False] = False
    enabled: Literal[True] = True


class ServerEntry(_Keys):
    """How to reach one server, and which of its tools to offer to whom."""

    name: str
    environment: dict[str, str] = Field({}, repr=False)
    """A child's variables, from `env` and `envFile`."""
    credentials: list[str] = Field([], repr=False)

    @property
    def transports(self) -> tuple[Transport, ...]:
        """Those to try, in order."""
        return (self.type,) if self.type else ("http", "sse") if self.url else ("stdio",)

    @property
    def serves_tokens(self) -> bool:
        """Whether a token's holder, who may be any customer, is served. The operator must have chosen."""
        return not self.model_fields_set.isdisjoint({"allowed_tools", "owners"})

    def serves(self, owner: str, *, by_token: bool) -> bool:
        """Return whether this owner's turn is offered the server's tools."""
        return (self.serves_tokens or not by_token) and any(matches(owner, each) for each in self.owners)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.command.strip()) == bool(self.url):
            raise InvalidInput("it needs either a command or a url.")
        if self.type and (self.type == "stdio") == bool(self.url):
            raise InvalidInput(f"the type {self.type} needs a {'command' if self.url else 'url'}.")
        self.headers = {key: value.strip() for key, value in self.headers.items()}
        for key, value in self.headers.items():
            if not _HEADER.fullmatch(f"{key}:{value}"):
                name = re.split(r"[:\s]", key.strip())[0]  # A whole header may have been written as the name.
                raise InvalidInput(
                    f"headers: the name or the value of {name!r} holds a character that HTTP does not allow."
                )
        return self


def matches(name: str, pattern: str) -> bool:
    """Return whether a name fits a pattern, in which only `*` is special: owners' names may hold anything."""
    return fnmatchcase(name, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def read_entry(name: str, written: Any, folder: Path) -> ServerEntry | None:
    """Return a server's entry, or None if it is turned off. Raises `InvalidInput`, and quotes no value."""
    if not isinstance(written, dict):
        raise InvalidInput("it must be an object with a command or a url.")
    if written.get("disabled") is True or written.get("enabled") is False:
        return None
    variables = _Variables(folder)
    try:
        entry = ServerEntry.model_validate(_known_keys(written) | {"name": name}, context=variables)
    except ValidationError as error:
        raise InvalidInput.naming_fields(error.errors()) from None
    entry.command, *entry.args = _command_line(entry)
    entry.environment = {
        key: value for key, value in (_read_env_file(entry.env_file) | entry.env).items() if value is not None
    }
    named = [*entry.environment.items(), *variables.taken.items()]
    entry.credentials = credentials_in(named, entry.headers, entry.args, str(entry.url or ""))
    return entry


def _known_keys(written: Json) -> Json:
    """Return the keys under our spelling. An unknown one is refused, since it may be meant to limit tools."""
    ours, known = [to_camel(name) for name in _Keys.model_fields], {}
    for key, value in written.items():
        if key in _OTHER_PROGRAMS_KEYS or key.startswith(COMMENT_MARKS):
            continue
        if (meant := _SPELLINGS.get(to_camel(key), to_camel(key))) not in ours:
            guess = get_close_matches(key, ours, 1)
            advice = f"Did you mean {guess[0]}?" if guess else f"The keys are {', '.join(ours)}."
            raise InvalidInput(f"{key} is not a key. {advice}")
        if meant in known:
            raise InvalidInput(f"{key} means the same as another of its keys. Keep one, as {meant}.")
        if value is not None or meant in ("allowedTools", "owners"):
            known[meant] = value
    return known


def _command_line(entry: ServerEntry) -> list[str]:
    """Return the program and its arguments. Some people write both in `command`."""
    program = os.path.expanduser(entry.command.strip())  # noqa: PTH111 - `Path` would drop a leading "./"
    if " " not in program or entry.args or shutil.which(program) or os.path.lexists(entry.cwd / program):
        return [program, *entry.args]
    try:
        return shlex.split(program, posix=os.name == "posix")
    except ValueError:
        raise InvalidInput("command: it has an unclosed quote. Put the arguments in args.") from None


def _read_env_file(path: Path | None) -> dict[str, str | None]:
    if path is None:
        return {}
    try:
        with path.open(encoding="utf-8-sig") as lines:
            return dotenv_values(stream=lines)
    except (OSError, UnicodeDecodeError):
        raise InvalidInput(f"envFile: {path} cannot be read as UTF-8 text.") from None
