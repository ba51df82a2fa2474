"""Converting a safetensors model to llama.cpp's GGUF form, a few rows at a time so that memory stays low."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import MODEL_ARCH, GGMLQuantizationType, GGUFWriter
from numpy.typing import NDArray

from assistant.models.embedded.vocabulary import add_vocabulary
from memory.llm.model import Json

VERSION = 1
"""Raise it when the output changes, so that models are converted again."""
FOUR_BITS_ABOVE = 10**9
"""A number of weights. A smaller model gets eight bits for each: it is quick, and four would cripple it."""

ARCHITECTURES = {
    "granite": MODEL_ARCH.GRANITE,
    "llama": MODEL_ARCH.LLAMA,
    "mistral": MODEL_ARCH.LLAMA,
    "qwen2": MODEL_ARCH.QWEN2,
    "qwen3": MODEL_ARCH.QWEN3,
    "smollm3": MODEL_ARCH.SMOLLM3,
}
# For these, llama.cpp rotates neighbouring rows of a head, where transformers pairs its two halves.
_ROTATES_NEIGHBOURS = {MODEL_ARCH.GRANITE, MODEL_ARCH.LLAMA, MODEL_ARCH.SMOLLM3}
_STORED_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_Floats = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class _Tensor:
    """Where a tensor lies in a safetensors file."""

    file: Path
    offset: int
    type: str
    shape: tuple[int, ...]

    def rows(self, at_once: int) -> Iterator[_Floats]:
        with self.file.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, self.shape[0], at_once):
                shape = (min(at_once, self.shape[0] - start), *self.shape[1:])
                stored = np.fromfile(file, _STORED_TYPES[self.type], math.prod(shape)).reshape(shape)
                # numpy has no bfloat16, which is the upper half of a float32.
                widened = (stored.astype(np.uint32) << 16).view(np.float32) if self.type == "BF16" else stored
                yield widened.astype(np.float32, copy=False)


def read_config(folder: Path) -> Json:
    """Read a model's `config.json`. Raises `ValueError` for a model that cannot be converted."""
    config: Json = json.loads((folder / "config.json").read_bytes())
    if (kind := config.get("model_type")) not in ARCHITECTURES:
        raise ValueError(f"its architecture, {kind}, is none of {', '.join(ARCHITECTURES)}")
    if config.get("quantization_config"):
        raise ValueError("it is already quantised for another engine")
    config["head_dim"] = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    return config


def shards_of(folder: Path) -> list[Path]:
    """Return the paths of the safetensors files that hold a model's weights."""
    index = folder / "model.safetensors.index.json"
    names = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return [folder / name for name in sorted(set(names))]


def convert(folder: Path, target: Path) -> None:
    """Write the model in `folder` to `target`, as a quantised GGUF file."""
    config = read_config(folder)
    architecture = ARCHITECTURES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = _find_tensors(shards_of(folder), names)
    is_large = sum(math.prod(tensor.shape) for tensor in tensors.values()) > FOUR_BITS_ABOVE
    kinds = {name: _precision(name, tensor.shape, is_large) for name, tensor in tensors.items()}

    writer = GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    try:
        _add_dimensions(writer, config)
        add_vocabulary(writer, folder, config)
        computed = _add_rotation(writer, config)
        for name, values in computed.items():
            writer.add_tensor_info(name, values.shape, values.dtype, values.nbytes)
        for name, tensor in tensors.items():
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kinds[name]))
            writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kinds[name])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for values in computed.values():
            writer.write_tensor_data(values)
        for name, tensor in tensors.items():
            heads = tensor.rows(config["head_dim"])
            if architecture in _ROTATES_NEIGHBOURS and name.split(".")[-2] in ("attn_q", "attn_k"):
                heads = map(_interleave_halves, heads)
            writer.write_tensor_data(np.concatenate([gguf.quantize(rows, kinds[name]) for rows in heads]))
    finally:
        writer.close()


def _find_tensors(shards: list[Path], names: gguf.TensorNameMap) -> dict[str, _Tensor]:
    """Locate every tensor in the shards, and return them by their GGUF names."""
    tensors = {}
    for shard in shards:
        with shard.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            if length > shard.stat().st_size:
                raise ValueError(f"{shard.name} is damaged")
            header = json.loads(file.read(length))
        for name, entry in header.items():
            if name == "__metadata__" or name.endswith(".inv_freq"):
                continue
            renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
            if renamed is None or entry["dtype"] not in _STORED_TYPES:
                raise ValueError(f"its tensor {name} is of an unknown kind")
            start, end = (8 + length + offset for offset in entry["data_offsets"])
            if end > shard.stat().st_size:
                raise ValueError(f"{shard.name} is cut short")
            tensors[renamed] = _Tensor(shard, start, entry["dtype"], tuple(entry["shape"]))
    return tensors


def _precision(name: str, shape: tuple[int, ...], is_large: bool) -> GGMLQuantizationType:
    if len(shape) == 1 or shape[-1] % gguf.GGML_QUANT_SIZES[GGMLQuantizationType.Q8_0][0]:
        return GGMLQuantizationType.F32
    # The vocabulary's weights and attention's keys and values are few, and suffer most from rounding.
    is_delicate = name.split(".")[-2] in ("token_embd", "output", "attn_k", "attn_v")
    return GGMLQuantizationType.Q4_0 if is_large and not is_delicate else GGMLQuantizationType.Q8_0


def _interleave_halves(head: _Floats) -> _Floats:
    return np.stack(np.split(head, 2), axis=1).reshape(head.shape)


def _add_dimensions(writer: GGUFWriter, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_rotation(writer: GGUFWriter, config: Json) -> dict[str, _Floats]:
    """Write the settings of the rotary position encoding, and return any tensor that it needs."""
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    base, size = rope.get("rope_theta") or config.get("rope_theta", 10_000), config["head_dim"]
    writer.add_rope_freq_base(base)
    writer.add_rope_dimension_count(size)
    match rope.get("rope_type") or rope.get("type") or "default":
        case "default":
            return {}
        case "linear" | "yarn" as kind:
            writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
            writer.add_rope_scaling_factor(rope["factor"])
            if trained := rope.get("original_max_position_embeddings"):
                writer.add_rope_scaling_orig_ctx_len(trained)
            return {}
        case "llama3":  # Slow rotations are slowed further by the factor, and quick ones are left alone.
            turns = rope["original_max_position_embeddings"] / (
                math.tau * base ** (np.arange(0, size, 2) / size)
            )
            speed = np.interp(
                turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [1 / rope["factor"], 1]
            )
            return {"rope_freqs.weight": (1 / speed).astype(np.float32)}
        case kind:
            raise ValueError(f"its position encoding, {kind}, is unknown")
