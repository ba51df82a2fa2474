"""Options that several commands share.

None has a default here, since that would override the environment variable.
"""

from pathlib import Path
from typing import Annotated

from typer import Option

DataDir = Annotated[
    Path | None, Option(help="Where the database and the key are kept.", show_default="~/.threadkeep")
]
DatabaseUrl = Annotated[
    str | None, Option(help="A postgresql:// URL.", show_default="SQLite in the data folder")
]
ModelName = Annotated[
    str | None,
    Option(
        help="The model that replies: a litellm name, or embedded/<hub name or folder>.",
        show_default="embedded",
    ),
]
CheapModelName = Annotated[
    str | None, Option(help="The model for upkeep and map steps.", show_default="--model")
]
BaseModelName = Annotated[
    str | None, Option(help="The model behind --model, if that is a deployment with a name of its own.")
]
ApiBase = Annotated[str | None, Option(help="The address of the model's server.")]
McpFile = Annotated[
    Path | None, Option(help="A JSON file that lists MCP servers, whose tools the model may call.")
]
ContextTokens = Annotated[
    int | None,
    Option(help="The most that one model request may hold.", show_default="what fits, up to 16,000"),
]
