"""Finding an embedded model's files, and converting them."""

import json

import gguf
import numpy as np
import pytest

from assistant.models.embedded import conversion, loading, weights
from assistant.models.embedded.gguf_header import read_header
from memory.errors import ModelError

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_attention_heads": 8,
    "num_hidden_layers": 1,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-5,
    "vocab_size": 5,
}
TOKENIZER = {
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
    "added_tokens": [{"id": 3, "content": "<end>", "special": True}],
    "pre_tokenizer": {"type": "ByteLevel"},
}
QUERIES = np.random.default_rng(0).normal(size=(32, 32)).astype(np.float32)


def write_model(folder, stored_as="F32", **config):
    folder.mkdir()
    settings = {"eos_token": "<end>", "chat_template": "{{ messages }}"}
    for name, content in (
        ("config", CONFIG | config),
        ("tokenizer", TOKENIZER),
        ("tokenizer_config", settings),
    ):
        (folder / f"{name}.json").write_text(json.dumps(content))
    halves = (QUERIES.view(np.uint32) >> 16).astype(np.uint16)
    data = {"F32": QUERIES, "F16": QUERIES.astype(np.float16), "BF16": halves}[stored_as].tobytes()
    entry = {"dtype": stored_as, "shape": QUERIES.shape, "data_offsets": [0, len(data)]}
    header = json.dumps({"model.layers.0.self_attn.q_proj.weight": entry}).encode()
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    return folder


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "cached_assets_path", lambda *names: tmp_path)


@pytest.mark.parametrize(
    ("kind", "stored_as", "head", "four_bits"),
    [
        ("llama", "BF16", [0, 2, 1, 3], False),
        ("smollm3", "F16", [0, 2, 1, 3], True),
        ("qwen3", "F32", [0, 1, 2, 3], True),
    ],
)
def test_weights_keep_their_values_in_the_order_that_the_engine_expects(
    tmp_path, monkeypatch, kind, stored_as, head, four_bits
):
    monkeypatch.setattr(conversion, "FOUR_BITS_ABOVE", 0 if four_bits else 10**9)

    file = loading.as_gguf(write_model(tmp_path / "model", stored_as, model_type=kind), print)

    [tensor] = gguf.GGUFReader(file).tensors
    assert (tensor.name, tensor.tensor_type.name) == ("blk.0.attn_q.weight", "Q4_0" if four_bits else "Q8_0")
    expected = QUERIES.reshape(8, 4, 32)[:, head].reshape(32, 32)
    error = np.abs(gguf.dequantize(tensor.data, tensor.tensor_type) - expected).mean()
    assert error < (0.1 if four_bits else 0.01)
    header = read_header(file)
    assert header["tokenizer.ggml.tokens"] == ["a", "b", "ab", "<end>", "[unused 4]"]
    assert (header["tokenizer.ggml.eos_token_id"], header[f"{kind}.context_length"]) == (3, 64)


def test_the_converted_form_is_saved_once_and_only_when_whole(tmp_path):
    folder, notices = write_model(tmp_path / "model"), []
    whole = (shard := folder / "model.safetensors").read_bytes()
    shard.write_bytes(whole[:-1])
    with pytest.raises(ValueError, match="cut short"):
        loading.as_gguf(folder, print)
    assert not [*tmp_path.glob("*.gguf"), *tmp_path.glob("*.partial")]

    shard.write_bytes(whole)
    assert loading.as_gguf(folder, notices.append) == loading.as_gguf(folder, notices.append)
    assert len(notices) == 1


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "mamba"}, "its architecture, mamba"),
        ({"quantization_config": {"bits": 4}}, "quantised"),
    ],
)
def test_a_model_that_cannot_be_converted_is_refused_with_a_way_out(tmp_path, config, cause):
    with pytest.raises(ModelError, match=f"{cause}.*Name a GGUF file"):
        weights.fetch(str(write_model(tmp_path / "model", **config)))


def test_a_whole_model_in_the_cache_needs_no_hub(monkeypatch):
    folder = weights.fetch(SMALL_MODEL)
    monkeypatch.setattr(weights, "_download", pytest.fail)

    assert weights.fetch(SMALL_MODEL) == folder


def test_a_gguf_file_is_found_on_disk_or_by_its_place_on_the_hub(tmp_path, monkeypatch):
    (file := tmp_path / "model.gguf").touch()
    monkeypatch.setattr(weights, "hf_hub_download", lambda *place: {("a/b", "c/d.gguf"): file}[place])

    assert weights.fetch(str(file)) == weights.fetch("a/b/c/d.gguf") == file
    for missing in ("other.gguf", str(tmp_path / "other.gguf")):
        with pytest.raises(ModelError, match="is no folder or file"):
            weights.fetch(missing)
