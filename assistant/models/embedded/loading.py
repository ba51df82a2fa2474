"""Loading an embedded model into llama.cpp's server, converted first if it is in safetensors form."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import xllamacpp
from gguf import TokenType
from huggingface_hub import cached_assets_path

from assistant.models.embedded import conversion
from assistant.models.embedded.chat_template import with_tool_calls
from assistant.models.embedded.gguf_header import read_header
from memory.cached_files import made_once
from memory.llm.model import Json

BATCH_TOKENS = 64
"""How much of a prompt is read at a time, and so how much another request may have to wait for."""
CALL_BIAS = {"smollm3": {"<tool_call>": 3.0}}
"""SmolLM3 underrates the token that opens a call: unaided, it misses half of the calls it should make."""


def as_gguf(model: Path, notify: Callable[[str], None]) -> Path:
    """Return the model's GGUF file, converting a folder of safetensors first.

    The converted file is cached, and appears whole or not at all.
    """
    if model.is_file():
        return model
    files = sorted(file for file in model.iterdir() if file.suffix in (".json", ".jinja", ".safetensors"))
    identity = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    key = hashlib.sha256(repr([identity, conversion.VERSION]).encode()).hexdigest()[:16]
    saved = cached_assets_path("threadkeep", "models", "converted") / f"{key}.gguf"

    def convert(target: Path) -> None:
        notify("Converting the model. This happens once, and takes about a minute.")
        conversion.convert(model, target)

    return made_once(saved, convert)


def serve(file: Path, window: int, slots: int, key: str) -> tuple[xllamacpp.Server, Json]:
    """Start the server on a loopback port. Returns it, and the fields of an `engine.Abilities`."""
    header = read_header(file)
    if not (template := header.get("tokenizer.chat_template")):
        raise ValueError("it has no chat template")
    template = with_tool_calls(template)
    architecture = header["general.architecture"]
    window = min(window, header.get(f"{architecture}.context_length", window))

    options = xllamacpp.CommonParams()
    options.model.path, options.model_alias, options.chat_template = str(file), {"embedded"}, template
    options.n_parallel, options.n_ctx = slots, slots * window
    options.n_batch = options.n_ubatch = BATCH_TOKENS
    options.hostnames, options.port, options.api_keys = ["127.0.0.1"], 0, [key]
    options.ui = options.endpoint_slots = options.warmup = options.fit_params = False
    options.enable_reasoning = 0
    options.prefill_assistant = False
    # This second cache would hand any owner's prompt to any slot, and grow to 8 GB.
    options.cache_ram_mib = 0
    # The weights are rearranged for the processor, so a mapped file would hold them in memory twice.
    options.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    options.verbosity = 0
    abilities = {
        "window": window,
        "calls_tools": "tool_calls" in template and "tools" in template,
        "call_bias": CALL_BIAS.get(architecture, {}),
        "control_tokens": _control_tokens(header),
    }
    return xllamacpp.Server(options), abilities


def _control_tokens(header: Json) -> list[str]:
    """Return the strings that the model reads as markup, such as a turn's end or a call's start."""
    tokens = zip(header["tokenizer.ggml.tokens"], header["tokenizer.ggml.token_type"], strict=True)
    return [
        text
        for text, kind in tokens
        if (kind in (TokenType.CONTROL, TokenType.UNKNOWN) and text)
        or (kind == TokenType.USER_DEFINED and text.startswith(("<", "[")))
    ]
