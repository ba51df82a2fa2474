"""An encoder that is published as safetensors is converted once, and computes what BERT computes."""

import asyncio
import json
import math
from functools import partial
from hashlib import sha256

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from memory.search import encoder_files
from memory.search.encoder import load_encoder

WORDS = ["[UNK]", "the", "dog", "bit", "a", "man"]
WIDTH, HEADS, LAYERS = 32, 4, 2


def random_bert(folder):
    random = np.random.default_rng(0)
    tensors = {
        f"embeddings.{name}_embeddings.weight": random.normal(size=(rows, WIDTH))
        for name, rows in (("word", len(WORDS)), ("position", 64), ("token_type", 2))
    }
    shapes = {"embeddings.LayerNorm": (WIDTH,)}
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            shapes[f"{layer}.attention.{name}"] = (WIDTH, WIDTH)
        shapes[f"{layer}.intermediate.dense"] = (2 * WIDTH, WIDTH)
        shapes[f"{layer}.output.dense"] = (WIDTH, 2 * WIDTH)
        shapes[f"{layer}.attention.output.LayerNorm"] = shapes[f"{layer}.output.LayerNorm"] = (WIDTH,)
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = random.normal("LayerNorm" in name, 0.2, shape)
        tensors[f"{name}.bias"] = random.normal(0, 0.2, shape[0])
    folder.mkdir()
    save_file({name: each.astype(np.float32) for name, each in tensors.items()}, folder / "model.safetensors")
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12}
    config |= {"hidden_size": WIDTH, "num_attention_heads": HEADS, "num_hidden_layers": LAYERS}
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return tensors


def forward(tensors, ids):
    def dense(name, values):
        return values @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]

    def normalise(name, values):
        scaled = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
        return scaled * tensors[f"{name}.LayerNorm.weight"] + tensors[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": range(len(ids)), "token_type": 0}
    hidden = sum(tensors[f"embeddings.{name}_embeddings.weight"][at] for name, at in rows.items())
    hidden = normalise("embeddings", hidden)
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        query, key, value = (
            dense(f"{layer}.attention.self.{part}", hidden).reshape(len(ids), HEADS, -1)
            for part in ("query", "key", "value")
        )
        odds = np.exp(np.einsum("qhd,khd->hqk", query, key) / math.sqrt(WIDTH / HEADS))
        mixed = np.einsum("hqk,khd->qhd", odds / odds.sum(axis=2, keepdims=True), value).reshape(len(ids), -1)
        attended = dense(f"{layer}.attention.output.dense", mixed)
        hidden = normalise(f"{layer}.attention.output", attended + hidden)
        wide = dense(f"{layer}.intermediate.dense", hidden)
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        hidden = normalise(f"{layer}.output", dense(f"{layer}.output.dense", wide) + hidden)
    return hidden


@pytest.fixture
def converted(tmp_path, monkeypatch):
    (folder := tmp_path / "converted").mkdir()
    monkeypatch.setattr(encoder_files, "cached_assets_path", lambda *_: folder)
    return folder


async def test_the_graph_agrees_with_a_plain_forward_pass(tmp_path, converted):
    tensors = random_bert(tmp_path / "bert")
    encoders = await asyncio.gather(*(load_encoder(str(tmp_path / "bert")) for _ in range(2)))

    assert len(list(converted.glob("*.onnx"))) == 1
    for encoder, text in zip(encoders, ["the dog bit a man", "man"], strict=True):
        expected = forward(tensors, [WORDS.index(word) for word in text.split()])
        assert np.abs(encoder.run(text)[0] - expected).mean() < 0.06 * np.abs(expected).mean()


async def test_a_mirror_may_deny_a_file_with_a_plain_404(tmp_path, converted, monkeypatch):
    random_bert(tmp_path / "bert")

    async def serve(request):
        if not (file := tmp_path / "bert" / request.match_info["file"]).exists():
            return web.Response(status=404)
        headers = {"ETag": sha256(file.read_bytes()).hexdigest(), "X-Repo-Commit": "0" * 40}
        return web.Response(body=file.read_bytes(), headers=headers)

    app = web.Application()
    app.router.add_get("/some/bert/resolve/{revision}/{file:.+}", serve)
    async with TestServer(app) as mirror:
        download = partial(hf_hub_download, endpoint=str(mirror.make_url("")), cache_dir=tmp_path / "hub")
        monkeypatch.setattr(encoder_files, "hf_hub_download", download)
        assert await load_encoder("some/bert")


async def test_damaged_weights_are_reported_and_leave_no_graph(tmp_path, converted, caplog):
    random_bert(tmp_path / "bert")
    (tmp_path / "bert/model.safetensors").write_bytes(b"cut short")

    assert await load_encoder(str(tmp_path / "bert")) is None
    assert "could not be converted" in caplog.text
    assert {file.suffix for file in converted.iterdir()} <= {".lock"}
