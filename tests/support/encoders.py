"""Encoders for tests: the default one, and toy ones that are built in a moment."""

import asyncio
from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from assistant.settings import DEFAULT_ENCODER
from memory.search.encoder import load_encoder
from tests.support import require


@cache
def _loading():
    return asyncio.ensure_future(load_encoder(DEFAULT_ENCODER))


async def default_encoder():
    return require(await _loading(), DEFAULT_ENCODER)


async def toy_encoder(folder, synonyms, dimensions=96):
    """Build and load an ONNX encoder to which the words of each string in `synonyms` mean the same."""
    groups = [["[UNK]"], *(group.split() for group in synonyms)]
    meanings = np.random.default_rng(0).standard_normal((len(groups), dimensions), np.float32)
    meanings[0] /= 100
    words = [word for group in groups for word in group]
    tokenizer = Tokenizer(models.WordLevel({word: id for id, word in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["vectors"])],
        "toy",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "tokens"])],
        [helper.make_tensor_value_info("vectors", TensorProto.FLOAT, ["batch", "tokens", dimensions])],
        [numpy_helper.from_array(np.repeat(meanings, list(map(len, groups)), axis=0), "table")],
    )
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx")
    return await load_encoder(str(folder))
