"""Building an 8-bit ONNX graph from a BERT model's safetensors, without PyTorch.

Run as `python -m memory.search.bert_graph FOLDER TARGET`, so that the memory that it takes is given back.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

_Array = NDArray[Any]

_RUNTIME = "com.microsoft"
"""The domain of onnxruntime's fused operators."""
# Processors without VNNI add pairs of products in 16 bits, which weights of a full 8 bits can overflow.
_LARGEST_WEIGHT = 63
_LARGEST_EMBEDDING = 127


class _BertGraph:
    """Collects the nodes and constants of a graph that encodes one unpadded text."""

    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        tensors = load_file(folder / "model.safetensors")
        self._tensors = {name.removeprefix("bert."): tensor for name, tensor in tensors.items()}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def build(self) -> onnx.ModelProto:
        hidden = self._embed("input_ids")
        for number in range(self._config["num_hidden_layers"]):
            hidden = self._layer(f"encoder.layer.{number}", hidden)
        ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
        shape: list[int | str] = [1, "tokens", self._config["hidden_size"]]
        vectors = helper.make_tensor_value_info(hidden, TensorProto.FLOAT, shape)
        graph = helper.make_graph(self._nodes, "bert", [ids], [vectors], self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, ir_version=8, opset_imports=operators)

    def _embed(self, ids: str) -> str:
        table, scales = _quantise(self._tensor("embeddings.word_embeddings.weight"), _LARGEST_EMBEDDING)
        rows = self._node("Cast", self._node("Gather", table, ids), to=TensorProto.FLOAT)
        words = self._node("Mul", rows, self._node("Gather", scales[:, None], ids))
        places = self._tensor("embeddings.position_embeddings.weight")
        places = places + self._tensor("embeddings.token_type_embeddings.weight")[0]
        used = self._node("Slice", places, np.zeros(1, np.int64), self._node("Shape", ids, start=1))
        return self._add_and_normalise("embeddings", words, used)

    def _layer(self, name: str, hidden: str) -> str:
        projected = [
            self._dense(f"{name}.attention.self.{part}", hidden) for part in ("query", "key", "value")
        ]
        heads = self._config["num_attention_heads"]
        mixed = self._node("MultiHeadAttention", *projected, domain=_RUNTIME, num_heads=heads)
        attended = self._dense(f"{name}.attention.output.dense", mixed)
        hidden = self._add_and_normalise(f"{name}.attention.output", attended, hidden)
        wide = self._node("Gelu", self._dense(f"{name}.intermediate.dense", hidden), domain=_RUNTIME)
        return self._add_and_normalise(f"{name}.output", self._dense(f"{name}.output.dense", wide), hidden)

    def _dense(self, name: str, values: str) -> str:
        weights, scales = _quantise(self._tensor(f"{name}.weight"), _LARGEST_WEIGHT)
        bias, no_zero_point = self._tensor(f"{name}.bias"), ""
        return self._node(
            "DynamicQuantizeMatMul", values, weights.T, scales, no_zero_point, bias, domain=_RUNTIME
        )

    def _add_and_normalise(self, name: str, first: str, second: str) -> str:
        scale, bias = (self._tensor(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        total = self._node("Add", first, second)
        return self._node("LayerNormalization", total, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _node(self, operator: str, *inputs: str | _Array, **attributes: Any) -> str:
        """Add a node, whose inputs are the names of values or constant arrays. Returns its output's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, values: _Array) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant_{len(self._constants)}"))
        return self._constants[-1].name

    def _tensor(self, name: str) -> _Array:
        return np.asarray(self._tensors.pop(name), np.float32)


def _quantise(matrix: _Array, largest: int) -> tuple[_Array, _Array]:
    """Return the matrix as whole numbers up to `largest`, and the scale of each row. Overwrites `matrix`."""
    scales = np.maximum(matrix.max(axis=1), -matrix.min(axis=1)).clip(1e-12) / np.float32(largest)
    matrix /= scales[:, None]
    return matrix.round(out=matrix).astype(np.int8), scales


def write_graph(folder: Path, target: Path) -> None:
    """Write the BERT model in `folder` to `target`, as an ONNX file."""
    target.write_bytes(_BertGraph(folder).build().SerializeToString())


if __name__ == "__main__":
    write_graph(*map(Path, sys.argv[1:]))
