"""The command `threadkeep serve`."""

from typing import Annotated

from typer import Context, Option

from assistant.cli import options


def serve(
    context: Context,
    host: Annotated[str | None, Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, Option(help="The port to listen on.", show_default="8765")] = None,
    workers: Annotated[int | None, Option(help="Processes to run; more than one needs PostgreSQL.")] = None,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
    model: options.ModelName = None,
    cheap_model: options.CheapModelName = None,
    fallback_model: Annotated[str | None, Option(help="The model to ask when another fails.")] = None,
    base_model: options.BaseModelName = None,
    api_base: options.ApiBase = None,
    context_tokens: options.ContextTokens = None,
    mcp_file: options.McpFile = None,
) -> None:
    """Run the server. Each option is also an environment variable, such as THREADKEEP_DATA_DIR."""
    from assistant.server.launch import launch
    from assistant.settings import load_settings

    launch(load_settings(**context.params))
