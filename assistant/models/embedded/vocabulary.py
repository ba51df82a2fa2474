"""Writing a Hugging Face tokenizer and chat template into a GGUF file."""

import json
import re
from pathlib import Path

from gguf import GGUFWriter, TokenType

from memory.llm.model import Json

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")


def add_vocabulary(writer: GGUFWriter, folder: Path, config: Json) -> None:
    """Write the model's tokenizer and chat template to the GGUF file.

    Raises `ValueError` for a tokenizer that llama.cpp would read differently.
    """
    tokenizer, settings = (
        json.loads((folder / name).read_bytes()) for name in ("tokenizer.json", "tokenizer_config.json")
    )
    model = tokenizer["model"]
    if model["type"] != "BPE":
        raise ValueError(f"its tokenizer is of the kind {model['type']}")
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    ids = model["vocab"] | {text: token["id"] for text, token in added.items()}
    tokens = [f"[unused {id}]" for id in range(config["vocab_size"])]
    for text, id in ids.items():
        tokens[id] = text
    has_bytes = bool(model.get("byte_fallback"))

    def kind(text: str) -> TokenType:
        if text in added:
            return TokenType.CONTROL if added[text]["special"] else TokenType.USER_DEFINED
        if has_bytes and _BYTE_TOKEN.fullmatch(text):
            return TokenType.BYTE
        return TokenType.NORMAL if text in ids else TokenType.UNUSED

    writer.add_token_list(tokens)
    writer.add_token_types([kind(text) for text in tokens])
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
    if has_bytes:  # SentencePiece, which llama.cpp merges by score.
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(ranks.get(text, len(merges))) for text in tokens])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_word_splitter(tokenizer["pre_tokenizer"]))
        writer.add_token_merges([" ".join(pair) for pair in merges])

    for name, add in (("bos_token", writer.add_bos_token_id), ("eos_token", writer.add_eos_token_id)):
        if token := settings.get(name):
            add(ids[token if isinstance(token, str) else token["content"]])
    template = _chat_template(folder, settings)
    writer.add_chat_template(template)
    writer.add_add_bos_token("bos_token" in template)


def _word_splitter(pre_tokenizer: Json) -> str:
    """Return llama.cpp's name for the rule that splits text into words. The rules differ over numbers."""
    steps = pre_tokenizer.get("pretokenizers", [pre_tokenizer])
    match [step["type"] for step in steps]:
        case ["ByteLevel"]:
            return "gpt-2"
        case ["Digits", "ByteLevel"]:
            return "smollm"
        case ["Split", "ByteLevel"] if (pattern := steps[0]["pattern"].get("Regex", "")).startswith(
            "(?i:'s|"
        ):
            return "llama-bpe" if r"\p{N}{1,3}" in pattern else "qwen2"
    raise ValueError("its tokenizer splits words in an unknown way")


def _chat_template(folder: Path, settings: Json) -> str:
    if (file := folder / "chat_template.jinja").exists():
        return file.read_text(encoding="utf-8")
    template = settings.get("chat_template")
    if isinstance(template, list):
        template = next((each["template"] for each in template if each["name"] == "default"), None)
    if not isinstance(template, str):
        raise ValueError("it has no chat template")
    return template
